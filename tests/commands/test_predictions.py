"""The prediction sheet, for models of every shape and for `train`."""

import json
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.linear_model import SGDClassifier
from support import (
    ENGINES,
    FLOWERS,
    all_cells,
    asked,
    assert_proved,
    close,
    edited_in_libreoffice,
    named,
    result_after,
    stored,
    sweep,
)

import cellgrad
from cellgrad import InputError
from cellgrad.cli.main import run
from cellgrad.importers.model import Field, Model, numbered
from cellgrad.maths.layers import Window, convolve, embed, max_pool

RANDOM = np.random.default_rng(0)
KERNEL, DENSE, TABLE = RANDOM.normal(size=(2, 1, 3, 3)), RANDOM.normal(size=(18, 3)), RANDOM.normal(size=(5, 2))
IMAGES = RANDOM.random((3, 8, 8)).round(2)


def given(function, weights, fields, **rest):
    return SimpleNamespace(as_model=lambda: Model(function, weights, fields, 0, **rest))


def convolutional(**rest):
    def function(case, weights):
        sums = convolve(case.reshape(1, 1, 8, 8), weights["kernel"], None, Window((3, 3), (1, 1), (1, 1), [(0, 0)] * 2))
        pooled = max_pool(cellgrad.name(sums, "conv"), Window((2, 2), (2, 2), (1, 1), [(0, 0)] * 2))
        return cellgrad.name(pooled, "pool").reshape(-1) @ weights["dense"]

    return given(function, {"kernel": KERNEL, "dense": DENSE}, numbered(64), **rest)


def by_hand(image):
    sums = [[[np.sum(image[i : i + 3, j : j + 3] * kernel) for j in range(6)] for i in range(6)] for kernel in KERNEL]
    return list(np.reshape(sums, (2, 3, 2, 3, 2)).max(axis=(2, 4)).ravel() @ DENSE)


@pytest.fixture(scope="module")
def flowers():
    table = pd.read_csv(FLOWERS)
    table.loc[3, "soil"] = table.loc[5, "height cm"] = table.loc[[7, 9], "species"] = None
    return table


@pytest.mark.parametrize("engine", ENGINES)
def test_an_image_model_gets_a_grid_and_its_feature_maps(tmp_path, engine):
    result = cellgrad.export(convolutional(picture=(8, 8)), IMAGES, classes="cat,dog,=fox", output=tmp_path / "a.xlsx")
    (path,) = result.files
    assert_proved(path, engine=engine)
    assert stored(path, "outputs") == close([value for image in IMAGES for value in by_hand(image)])
    assert result.answers == [["cat", "dog", "=fox"][np.argmax(by_hand(image))] for image in IMAGES]
    powers = np.exp(result.outputs)
    assert list(result.table["probability"]) == close(list(powers.max(axis=1) / powers.sum(axis=1)))
    assert {"Feature maps of conv", "Feature maps of pool"} <= set(all_cells(path).values())
    other = next(
        image
        for image in RANDOM.normal(size=(99, 8, 8)) ** 3
        if np.argmax(by_hand(image)) != np.argmax(by_hand(IMAGES[0]))
    )
    drawing = dict(zip(named(path, "drawing"), other.flat, strict=True))
    assert result_after(path, drawing, "answer", engine) == [["cat", "dog", "=fox"][np.argmax(by_hand(other))]]
    assert result_after(path, {"drawing": "ink"}, "answer", engine) == ["not a number"]


@pytest.mark.uno
@pytest.mark.parametrize("picture", [(8, 8), None], ids=["in tiles", "in rows"])
@pytest.mark.slow
def test_sorted_filled_and_inserted_rows_are_right_or_say_why_not(tmp_path, picture):
    path = cellgrad.export(convolutional(picture=picture), IMAGES).to_excel(tmp_path / "a.xlsx")
    (_, top, left), right = named(path, "inputs")[0], openpyxl.load_workbook(path)["Predict"].max_column
    edits = [
        [("sort", "Predict", top, 1, top + 2, right, 1, False)],
        [("fill down", "Predict", top + 2, 1, top + 3, right), ("put", "Predict", top + 3, left + 9, 5)],
        [("insert", "Predict", top + 1), ("fill down", "Predict", top, 1, top + 1, right)],
        [("delete", "Predict", top + 1)],
    ]
    answered = []
    for found in edited_in_libreoffice(*((path, steps) for steps in edits)):
        rows = found["values"]["Predict"][top - 1 :]
        answered.append("".join("✓" if row[1] == "✓" else "-" for row in rows))
        for row in rows:
            image = np.reshape(row[left - 1 : left + 63], (8, 8))
            assert row[2:5] == (close(by_hand(image)) if row[1] == "✓" else ["no workings"] * 3)
    assert answered == (["✓✓✓", "✓✓✓-", "✓-✓✓", "✓✓"] if picture else ["✓✓✓", "✓✓✓✓", "✓✓✓✓", "✓✓"])


def test_each_image_in_the_workings_is_shaded(tmp_path):
    path = cellgrad.export(convolutional(picture=(8, 8)), IMAGES).to_excel(tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(path)["Workings"]
    scales = [found for found in sheet.conditional_formatting if found.rules[0].type == "colorScale"]
    shaded = [[cell.value for row in sheet[str(found.sqref)] for cell in row] for found in scales]
    images = [cells for cells in shaded if len(cells) == 64 and all(str(cell).startswith("=") for cell in cells)]
    assert len(images) == len(IMAGES) + 1  # The drawing has workings too.


@pytest.mark.parametrize("engine", ENGINES)
def test_a_bad_token_gives_words_in_its_own_row_alone(tmp_path, engine):
    model = given(lambda case, weights: embed(weights["table"], case).sum(axis=0), {"table": TABLE}, numbered(2))
    path = cellgrad.export(model, [[0, 4], [1, 2]]).to_excel(tmp_path / "a.xlsx")
    second = close(list(TABLE[1] + TABLE[2]))
    assert result_after(path, {"inputs": 3}, "outputs", engine) == close(list(TABLE[3] + TABLE[4])) + second
    for token, words in ((5, "out of range"), (1.5, "out of range"), (-1, "out of range"), (None, "not a number")):
        assert result_after(path, {"inputs": token}, "outputs", engine) == [words] * 2 + second
    with pytest.raises(InputError, match="from 0 to 4"):
        cellgrad.export(model, [[0, 4], [1, 5]])


@pytest.mark.parametrize("engine", ENGINES)
def test_labels_and_holes_in_the_datas_own_terms(tmp_path, engine):
    fields = [Field("size", fill=7.0), Field("colour", ("Red", "red", "a*")), Field("floor", (0.0, 2.0))]
    model = given(lambda case, _: case @ np.array([1, 10, 20, 30, 100, 200.0]), {}, fields, knows_names=True)
    table = pd.DataFrame({"floor": [0, 2], "other": ["x", "y"], "colour": ["red", "a*"], "size": [1.5, None]})
    result = cellgrad.export(model, table, output=(path := tmp_path / "a.xlsx"))
    assert_proved(path, engine=engine)
    assert stored(path, "outputs") == list(result.outputs.flat) == [121.5, 237]
    assert len(openpyxl.load_workbook(path)["Predict"].data_validations.dataValidation) == 2
    for name, value, expected in (
        ("size", None, 127),
        ("size", "12", "not a number"),
        ("colour", "Red", 111.5),
        ("colour", "ab", "unknown label"),
        ("floor", None, "empty label"),
        ("floor", 1, "unknown label"),
    ):
        assert result_after(path, {asked(path, name): value}, "outputs", engine) == [expected, 237]
    for wrong, cause in (
        (table.drop(columns="floor"), "reads 'floor', which the data lack"),
        (table.assign(colour=["red", "RED"]), "Row 2, column 'colour': 'RED' is not a label"),
        (table.assign(colour=["red", None]), "Row 2, column 'colour': a value is missing"),
    ):
        with pytest.raises(InputError, match=cause):
            cellgrad.export(model, wrong)


def test_columns_are_read_as_the_model_knows_them(tmp_path):
    fields = [Field("age"), Field("alone"), Field("off", ("10%", "20%"), "10%")]
    model = given(
        lambda case, _: case @ np.array([1, 100, 0, 1000.0]),
        {},
        fields,
        knows_names=True,
        columns=["id", "age", "alone", "off"],
    )
    table = pd.DataFrame({"off": ["20%", "?"], "alone": [True, False], "age": [3, 4]})
    table.to_csv(tmp_path / "a.csv", index=False)
    for data, options in (
        (tmp_path / "a.csv", {}),
        (table, {"features": ["alone", "off", "age"]}),
        (table.rename(columns={"age": "years"}), {"features": ["years", "alone", "off"]}),
        (table.to_dict("records"), {}),
        ([[7, 3, 1, "20%"], [8, 4, 0, None]], {}),
    ):
        assert cellgrad.export(model, data, **options).outputs.tolist() == [[1103], [4]]
    assert cellgrad.export(model, table.iloc[0]).outputs.tolist() == [[1103]]
    with pytest.raises(InputError, match="'50%' is not a label"):
        cellgrad.export(model, table.assign(off="50%"))
    with pytest.raises(InputError, match="reads 'age', which the data lack"):
        cellgrad.export(model, table.rename(columns={"age": "years"}), features=["alone", "years", "off"])


@sweep("loss", ["modified_huber", "log_loss"], quick=slice(1))
@pytest.mark.parametrize("engine", ENGINES)
def test_answers_are_scikit_learns_where_its_probabilities_tie(tmp_path, loss, engine):
    rows = np.random.default_rng(1).normal(size=(60, 2)) * 50
    for classes in (np.arange(60) % 3, np.arange(60) % 2 == 0):
        fitted = SGDClassifier(loss, random_state=0).fit(rows, classes)
        result = cellgrad.export(fitted, rows, output=tmp_path / "a.xlsx")
        assert result.answers == fitted.predict(rows).tolist()
        assert_proved(*result.files, engine=engine)


def test_a_model_that_the_original_contradicts_is_refused(tmp_path):
    def model(scale):
        return given(lambda case, _: case * 2, {}, numbered(2), original=lambda rows: rows * scale)

    assert cellgrad.export(model(2.00001), [[1, 2]]).difference == pytest.approx(2e-5)
    for data in ([[1, 2]], None):
        with pytest.raises(InputError, match="differ from the model's own"):
            cellgrad.export(model(2.01), data, output=tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "line"), [("m.joblib", "joblib.load"), ("m.PT", "torch.load")])
def test_a_pickle_is_never_opened(name, line):
    with pytest.raises(InputError, match=rf"(?s)is a pickle.*{line}.*cellgrad\.export"):
        cellgrad.export(name)


@pytest.mark.parametrize("classes", ["a,b", "a,a,b", "a,,b", "a"])
def test_class_names_must_fit(classes):
    with pytest.raises(InputError, match="--classes"):
        cellgrad.export(convolutional(), classes=classes)


def test_too_many_cases_are_refused_with_the_number_that_fits(tmp_path):
    with pytest.raises(InputError, match=r"Give --data at most 1\d,\d\d\d"):
        cellgrad.export(convolutional(), np.zeros((25_000, 64)), output=tmp_path / "a.xlsx")


@sweep("target", ["species", "leaf length cm"], quick=["species"])
@pytest.mark.parametrize("max_formulas", [500_000, 9000])
def test_new_rows_get_the_answers_that_they_got_in_training(flowers, tmp_path, target, max_formulas):
    new = flowers.iloc[:7, ::-1].set_axis(list("abcdefg"))
    result = cellgrad.train(
        flowers, target, epochs=12, predict=new, max_formulas=max_formulas, output=tmp_path / "a.xlsx"
    )
    expected = close(list(result.predictions["predicted"][:7]))
    assert list(result.predict(new)) == result.summary()["predictions"] == expected
    assert list(result.predict(new).index) == list("abcdefg")
    exported = cellgrad.export(result, new, output=tmp_path / "b.xlsx")
    assert (exported.answers or list(exported.outputs.flat)) == expected
    assert_proved(*tmp_path.iterdir())
    for path in tmp_path.iterdir():
        assert [all_cells(path, values=True)["Predict", row, 3] for row in range(6, 13)] == expected


def test_rows_with_no_target_are_predicted(flowers, tmp_path, capsys):
    table = flowers.copy()
    table.loc[9, "soil"] = "peat"
    table.to_csv(data := tmp_path / "a.csv", index=False)
    assert (
        run(["train", str(data), "--target", "species", "--epochs", "20", "-o", str(tmp_path / "a.xlsx"), "--json"])
        == 0
    )
    truth = pd.read_csv(FLOWERS)["species"][7]
    assert json.loads(capsys.readouterr().out)["unanswered"] == [
        {"row": 9, "predicted": truth},
        {"row": 11, "predicted": None},
    ]
    assert [all_cells(tmp_path / "a.xlsx", values=True)["Predict", row, 3] for row in (6, 7)] == [
        truth,
        "unknown label",
    ]
    assert_proved(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="Row 11, column 'soil': 'peat'"):
        cellgrad.train(data, "species", epochs=1).predict(data)


def test_no_row_to_predict_is_taken_for_a_total_or_a_note(tmp_path):
    table = pd.DataFrame({"kind": ["low", "high", "middle"] * 9, "x": np.arange(27.0) ** 0.5, "y": np.arange(27) * 1.5})
    for feature, values in (("kind", ["low", "high", "middle"]), ("x", [1.25, 2.5, 3.75])):
        result = cellgrad.train(table, "y", features=feature, epochs=1)
        (tmp_path / "one column.csv").write_text("\n".join(map(str, [feature, *values])))
        assert list(result.predict(tmp_path / "one column.csv")) == list(
            result.predict(pd.DataFrame({feature: values}))
        )
        assert len(cellgrad.export(result, np.array(values)[:, None]).outputs) == 3
    rows = pd.DataFrame({"kind": [*["low"] * 5, None, None], "x": [1, 2, 3, 4, 5, 15, None]})
    assert len(cellgrad.train(table, "y", epochs=1).predict(rows)) == 7


def test_new_rows_keep_their_holes_and_are_warned_about(tmp_path):
    new = pd.read_csv(FLOWERS)[:2].assign(**{"soil": [None, "clay"], "height cm": [None, 1e4]})
    result = cellgrad.train(FLOWERS, "species", epochs=2, predict=new, output=(path := tmp_path / "a.xlsx"))
    assert not {asked(path, "soil"), asked(path, "height cm")} & all_cells(path).keys()
    assert stored(path, "prediction") == result.summary()["predictions"][:1]
    assert ["far outside" in line for line in str(result).splitlines()[-3:-1]] == [False, True]
    assert_proved(path)


def test_a_hole_in_a_column_that_had_none_is_filled_from_the_training_rows():
    table = pd.read_csv(FLOWERS)
    result = cellgrad.train(table, "height cm", epochs=3, validation_split=0)
    usual = {"soil": table["soil"].mode()[0], "leaf length cm": table["leaf length cm"].median()}
    assert list(result.predict(table[:3].assign(**dict.fromkeys(usual)))) == close(
        list(result.predict(table[:3].assign(**usual)))
    )
