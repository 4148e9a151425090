"""Edits that a workbook follows, and causes that it tells apart. All are made in LibreOffice."""

import numpy as np
import pandas as pd
import pytest
from support import FLOWERS, KERAS, ROOT, all_cells, asked, close, edited_in_libreoffice, named

import cellgrad

pytestmark = pytest.mark.uno
TRAINING = {"hidden": 3, "epochs": 3}


def place_of(path, words, down=1, across=0):
    sheet, row, column = next(cell for cell, value in all_cells(path, values=True).items() if value == words)
    return sheet, row + down, column + across


def summary_of(found):
    return " ".join(value for row in found["values"]["Summary"] for value in row if isinstance(value, str))


@pytest.mark.slow
def test_sorting_or_filling_down_the_data_of_a_training_run(tmp_path):
    table = pd.read_csv(FLOWERS)
    result = cellgrad.train(table, "species", **TRAINING, output=(path := tmp_path / "a.xlsx"))
    table.loc[3:8, "height cm"] = table.loc[2, "height cm"]
    by_height, by_class, filled, reflagged, renumbered = edited_in_libreoffice(
        (path, [("sort", "Data", 4, 1, 63, 7, 3, False)]),
        (path, [("sort", "Data", 4, 1, 63, 7, 7, True)]),
        (
            path,
            [
                ("put", "Data", 66, 3, "A note"),
                *(("put", "Data", row, 3, float(table.loc[2, "height cm"])) for row in range(7, 13)),
            ],
        ),
        (path, [("put", "Data", 4, 2, float(result.predictions["held_out"][0]))]),
        (path, [("put", "Data", 4, 1, 9)]),
    )
    assert by_height["names"]["final_loss"] == by_class["names"]["final_loss"] == close([result.final_loss])
    assert filled["names"]["final_loss"] == close([cellgrad.train(table, "species", **TRAINING).final_loss])
    assert reflagged["names"]["final_loss"] == renumbered["names"]["final_loss"] == ["split changed"]


@pytest.mark.slow
def test_descent_finds_the_line_of_other_data_typed_over_its_own(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": np.arange(20.0), "y": random.normal(size=20)})
    path = cellgrad.descent(table).to_excel(tmp_path / "a.xlsx")
    x = random.normal(size=20) * 1e-9
    y = 5e6 - 3e14 * x + random.normal(size=20) * 1e5
    typed = [
        ("put", "Data", 5 + row, 1 + column, value) for column in (0, 1) for row, value in enumerate((x, y)[column])
    ]
    (found,) = edited_in_libreoffice((path, [*typed, ("sort", "Data", 5, 1, 24, 6, 2, True)]))
    (a,), (b,), (best_a,), (best_b,) = (found["names"][name] for name in ("final_a", "final_b", "best_a", "best_b"))
    assert [best_b, best_a] == close(list(np.polyfit(x, y, 1)))
    assert np.abs(a - best_a + (b - best_b) * x).max() < 0.01 * y.std()
    assert "It has reached the best line" in summary_of(found)


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.slow
def test_a_filled_down_row_of_an_export_is_a_case_of_its_own(tmp_path, rows):
    inputs, expected = np.reshape(KERAS["model"]["inputs"], (-1, 6)), KERAS["model"]["predictions"]
    path = cellgrad.export(ROOT / "golden/model.keras", inputs[:rows]).to_excel(tmp_path / "a.xlsx")
    places, outputs = named(path, "inputs")[-6:], named(path, "outputs")[-3:]
    row = places[0][1]
    edits = [("fill down", "Predict", row, 1, row + 2, 60)]
    edits += [("put", "Predict", row + 1, column, value) for (*_, column), value in zip(places, inputs[3], strict=True)]
    edits += [("put", "Predict", row + 2, places[2][2], None)]
    edits += [
        ("fill down", "Predict", row + 2, 1, row + 3, places[-1][2]),
        ("put", "Predict", row + 3, places[2][2], 1),
    ]
    edits += [("fill down", "Predict", row + 3, outputs[0][2], row + 4, places[-1][2])]
    (found,) = edited_in_libreoffice((path, edits))
    lines = found["values"]["Predict"][row - 1 :]
    last, new, holed, *partly_filled = ([line[column - 1] for *_, column in outputs] for line in lines)
    assert partly_filled == [["fill whole row"] * 3] * 2
    assert (last, new) == (pytest.approx(expected[rows - 1], abs=1e-6), pytest.approx(expected[3], abs=1e-6))
    assert holed == ["not a number"] * 3


@pytest.mark.slow
def test_labels_that_look_like_other_things_can_be_typed(tmp_path):
    sizes = ["1-5", "True", "6/10", "007", "5%"] * 6
    table = pd.DataFrame({"size": sizes, "x": np.random.default_rng(0).normal(size=30), "y": np.arange(30) % 5 * 1.5})
    result = cellgrad.train(table, "y", **TRAINING, output=(path := tmp_path / "a.xlsx"))
    size, x = asked(path, "size"), asked(path, "x")
    jobs = [
        [("type", *size, sizes[row]), ("put", *x, table["x"][row]), ("type", "Data", 4 + row, 3, sizes[row])]
        for row in range(5)
    ]
    for row, found in enumerate(edited_in_libreoffice(*((path, edits) for edits in jobs))):
        assert found["names"]["final_loss"] == close([result.final_loss])
        assert found["names"]["prediction"] == close([result.predictions["predicted"][row]])


@pytest.mark.slow
def test_a_blank_is_not_the_class_zero_and_predict_leaves_the_summary_alone(tmp_path):
    table = pd.read_csv(FLOWERS).assign(species=np.arange(60) % 3)
    result = cellgrad.train(table, "species", **TRAINING, output=(path := tmp_path / "a.xlsx"))
    blank, unknown, typed = edited_in_libreoffice(
        (path, [("put", "Data", 5, 7, None)]),
        (path, [("put", "Data", 5, 7, 7)]),
        (path, [("put", *asked(path, "soil"), None)]),
    )
    assert [found["names"]["final_loss"] for found in (blank, unknown)] == [["not a number"], ["unknown label"]]
    assert (typed["names"]["final_loss"], typed["names"]["prediction"]) == (
        close([result.final_loss]),
        ["empty label"],
    )


@pytest.mark.slow
def test_each_failure_gets_its_own_cause(tmp_path):
    net = cellgrad.train(FLOWERS, "height cm", **TRAINING, loss="poisson").to_excel(tmp_path / "net.xlsx")
    line = cellgrad.descent(epochs=3).to_excel(tmp_path / "line.xlsx")
    weight = next(
        cell for cell, value in all_cells(net).items() if cell[0] == "First step" and isinstance(value, float)
    )
    causes = {
        "“β₁” on Summary must be from 0 up to": (net, [("put", *place_of(net, "β₁"), 1)]),
        "“learning rate” on Summary must be from 0": (net, [("put", *place_of(net, "learning rate"), -0.1)]),
        "“height cm” on Data must be from 0": (net, [("put", "Data", 9, 7, -3)]),
        "“weights” on First step must be from -1000 to 1000": (net, [("put", *weight, 1e6)]),
        "formulas of the training run are broken": (net, [("put", "Updates", 8, 70, "oops")]),
        "inserted or deleted on Fit": (net, [("delete", "Fit", 8)]),
        "inserted or deleted on Forward and back": (net, [("delete", "Forward and back", 8)]),
        "rows on Fit have been sorted": (net, [("sort", "Fit", 6, 1, 65, 20, 3, False)]),
        "rows on Prepared have been sorted": (net, [("sort", "Prepared", 6, 1, 65, 20, 3, False)]),
        "inserted or deleted on Steps": (line, [("delete", "Steps", 9)]),
        "formulas on Data or Steps are broken": (line, [("sort", "Steps", 5, 1, 34, 13, 2, False)]),
        "blows up at this learning rate": (net, [("put", *place_of(net, "learning rate"), 900)]),
        "“nudge” on Summary must be": (line, [("put", *place_of(line, "nudge"), 0)]),
        "the nudge is too coarse": (line, [("put", *place_of(line, "nudge"), 500)]),
        "at this learning rate each step overshoots": (line, [("put", *place_of(line, "learning rate"), 1e6)]),
    }
    for cause, found in zip(causes, edited_in_libreoffice(*causes.values()), strict=True):
        assert cause in summary_of(found)
        assert ("blows up" in summary_of(found)) == ("this learning rate" in cause or "coarse" in cause)
        assert all(
            isinstance(value, str) for name in ("final_loss", "final_a") for value in found["names"].get(name, ())
        )


@pytest.mark.slow
def test_a_run_that_was_cut_short_is_never_taken_for_the_whole(tmp_path):
    options = {"optimizer": "sgd", "activation": "linear", "learning_rate": 5, **TRAINING}
    net = cellgrad.train(FLOWERS, "height cm", **options).to_excel(tmp_path / "net.xlsx")
    line = cellgrad.descent(learning_rate=0.5, epochs=3).to_excel(tmp_path / "line.xlsx")
    jobs = [(path, edits) for path in (net, line) for edits in ([], [("put", *named(path, "learning_rate")[0], 0.01)])]
    net_as_written, net_calm, line_as_written, line_calm = edited_in_libreoffice(*jobs)
    assert net_as_written["names"]["final_loss"] == line_as_written["names"]["final_a"] == ["blew up"]
    assert net_calm["names"]["final_loss"] == net_calm["names"]["prediction"] == ["cut short"]
    assert line_calm["names"]["final_a"] == line_calm["names"]["final_b"] == ["cut short"]
    for found in (net_calm, line_calm):
        assert "Run the command again" in summary_of(found)
        assert "blew up" not in summary_of(found)
        assert "blows up" not in summary_of(found)


@pytest.mark.slow
def test_lessons_name_their_own_causes(built):
    losses, network = built / "losses.xlsx", built / "NN.xlsx"
    causes = {
        "must be from 0 to 1.": (losses, [("put", "Probabilities", 6, 4, -1)]),
        "rows on Softmax descent, worked have been sorted": (
            network,
            [("sort", "Softmax descent, worked", 6, 1, 25, 9, 1, False)],
        ),
        "blows up at this learning rate": (network, [("put", "Repeat", 6, 2, 5)]),
    }
    for cause, found in zip(causes, edited_in_libreoffice(*causes.values()), strict=True):
        assert cause in str([rows for sheet, rows in found["values"].items() if sheet != "Checks"])
