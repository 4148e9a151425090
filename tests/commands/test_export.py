import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.formula.translate import Translator
from support import ENGINES, KERAS, ROOT, assert_proved, named, recalculated, result_after, stored

import cellgrad
from cellgrad import InputError

MODEL = ROOT / "golden/model.keras"
ROWS, PREDICTIONS = np.reshape(KERAS["model"]["inputs"], (-1, 6)), np.array(KERAS["model"]["predictions"])


@pytest.mark.parametrize("engine", ENGINES)
def test_outputs_match_keras(tmp_path, engine):
    pd.DataFrame(ROWS).add_prefix("pixel").assign(name=list("abcd")).to_csv(tmp_path / "rows.csv")
    result = cellgrad.export(MODEL, tmp_path / "rows.csv", output=tmp_path / "a.xlsx")
    assert result.parameters == 7 * 5 + 5 * 4 + 5 * 3
    assert stored(result.files[0], "outputs") == pytest.approx(list(PREDICTIONS.flat), abs=1e-6)
    assert_proved(result.files[0], engine=engine)
    empty = cellgrad.export(MODEL).to_excel(tmp_path / "b.xlsx")
    typed = dict(zip(named(empty, "inputs"), ROWS[2], strict=True))
    assert result_after(empty, typed, "outputs", engine) == pytest.approx(list(PREDICTIONS[2]), abs=1e-6)


def test_true_and_false_are_one_and_zero():
    rows = pd.DataFrame({"size": [2.5, 4.0], "is_red": [True, False]})
    assert cellgrad.export([([[1], [10]], None, "linear")], rows).outputs.tolist() == [[12.5], [4.0]]


def test_a_lone_row_can_be_filled_down(tmp_path):
    path = cellgrad.export(MODEL, ROWS[:1]).to_excel(tmp_path / "a.xlsx")
    book, outputs = openpyxl.load_workbook(path), named(path, "outputs")
    for cell in book["Predict"][outputs[0][1]]:
        below = cell.offset(1)
        below.value = (
            Translator(cell.value, cell.coordinate).translate_formula(below.coordinate)
            if cell.data_type == "f"
            else cell.value
        )
    book.save(tmp_path / "b.xlsx")
    (result,) = recalculated(tmp_path / "b.xlsx")
    assert [result.value(sheet, row + 1, column) for sheet, row, column in outputs] == pytest.approx(
        list(PREDICTIONS[0]), abs=1e-6
    )


@pytest.mark.parametrize(
    ("model", "data", "cause"),
    [
        ([], None, "no layers"),
        ([(np.ones((2, 3)), np.ones(2), "relu")], None, "transpose"),
        ([(np.ones((2, 3)), None, "relu"), (np.ones((2, 1)), None, "relu")], None, "after a layer of 3"),
        ([(np.ones((2, 3)), None, "gelu")], None, "Choose from: linear"),
        ([(np.full((2, 3), np.nan), None, "relu")], None, "finite"),
        ([np.ones((2, 3))], None, r"\(kernel, bias, activation\)"),
        (MODEL, np.ones((2, 5)), "takes 6 inputs"),
        (MODEL, np.ma.masked_equal([[1, 2, 3, 4, 5, -999]], -999), "some values are masked"),
        (MODEL, pd.DataFrame(np.random.default_rng(0).random((3, 7))).add_prefix("f"), "--features"),
        (MODEL, pd.DataFrame([[1.5, 2, 3, 4, 5, None]] * 2 + [[1] * 6]).add_prefix("f"), "missing"),
    ],
)
def test_what_does_not_fit_is_refused(model, data, cause):
    with pytest.raises(InputError, match=cause):
        cellgrad.export(model, data)


def test_columns_cannot_be_chosen_without_a_table():
    with pytest.raises(InputError, match="Add --data"):
        cellgrad.export(MODEL, features="a,b")


def test_a_file_of_neither_kind_is_told_of_both():
    with pytest.raises(InputError, match=r"not a \.keras file, and its name does not end in \.onnx"):
        cellgrad.export(ROOT / "examples/flowers.csv")
