"""Tables as they really come: with holes, with columns that tell too much, and too large for formulas."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier
from support import ENGINES, FLOWERS, all_cells, asked, assert_proved, close, result_after, stored, sweep

import cellgrad
from cellgrad import InputError
from cellgrad.commands.train.size import workbook_size

SHORT = {"hidden": 3, "epochs": 3}


def holed():
    table = pd.read_csv(FLOWERS).drop(columns="id").astype({"height cm": float})
    table["bed"] = pd.Categorical(np.arange(60) % 3)
    table.loc[[1, 8, 9, 30, 31, 44], "height cm"] = np.nan
    table.loc[[2, 8, 50], "soil"] = None
    table.loc[[0, 7], "bed"] = np.nan
    return table


def filled_by_hand(table, held_out):
    training = table[~held_out.to_numpy()]
    commonest = {name: training[name].mode()[0] for name in ("soil", "bed")}
    return table.fillna({"height cm": training["height cm"].median(), **commonest})


def words_on(path, sheet):
    return " ".join(str(value) for (name, *_), value in all_cells(path, values=True).items() if name == sheet)


def place_of(path, sheet, words, down=0, across=0):
    _, row, column = next(
        cell for cell, value in all_cells(path, values=True).items() if (cell[0], value) == (sheet, words)
    )
    return sheet, row + down, column + across


@pytest.mark.parametrize("engine", ENGINES)
def test_holes_are_filled_in_formulas_from_the_training_rows_alone(tmp_path, engine):
    table = holed()
    result = cellgrad.train(table, "species", **SHORT, output=(path := tmp_path / "a.xlsx"))
    held = result.predictions["held_out"]
    assert result.final_loss == close(cellgrad.train(filled_by_hand(table, held), "species", **SHORT).final_loss)
    assert result.summary()["filled"] == 11
    assert all(note in words_on(path, "Summary") and note in str(result) for note in result.summary()["notes"])
    assert_proved(path, engine=engine)
    assert 0 <= workbook_size(result._plan).formulas(3) - cellgrad.verify(path).formulas < 1500

    stretched = table.assign(**{"height cm": table["height cm"] * np.where(held, 100, 1)})
    assert cellgrad.train(stretched, "species", **SHORT).final_loss == result.final_loss

    # A hole typed into a column that has holes is filled too, and one that is typed over is a hole no more.
    table.loc[[0, 1], "height cm"], table.loc[[2, 3], "soil"] = [np.nan, 77], ["clay", None]
    typed = {("Data", 4, 3): None, ("Data", 5, 3): 77, ("Data", 6, 6): "clay", ("Data", 7, 6): None}
    expected = cellgrad.train(filled_by_hand(table, held), "species", **SHORT).final_loss
    assert result_after(path, typed, "final_loss", engine) == close([expected])
    assert result_after(path, {("Data", 5, 3): "?"}, "final_loss", engine) == ["not a number"]
    assert result_after(path, {("Data", 6, 6): "peat"}, "final_loss", engine) == ["unknown label"]


def test_a_row_with_no_target_is_not_trained_on_and_refuse_refuses():
    table = pd.read_csv(FLOWERS)
    table.loc[[3, 4], "species"] = None
    result = cellgrad.train(table, "species", **SHORT)
    assert (result.summary()["dropped"], result.rows) == (2, 60)
    assert result.final_loss == cellgrad.train(table.dropna(), "species", **SHORT).final_loss
    with pytest.raises(InputError, match="a value is missing"):
        cellgrad.train(holed(), "species", missing="refuse")


def test_a_column_that_gives_the_target_away_is_named(tmp_path):
    table = pd.read_csv(FLOWERS)
    codes = table["species"].astype("category").cat.codes
    leaks = {
        "species": {"latin": table["species"] + "us", "code": codes * 7.5, "blurred": codes + np.arange(60) / 100},
        "height cm": {"inches": table["height cm"] / 2.54, "log": np.log(table["height cm"])},
    }
    for target, columns in leaks.items():
        assert cellgrad.train(table, target, epochs=1).giveaways == []
        result = cellgrad.train(table.assign(**columns), target, epochs=1, output=tmp_path / "a.xlsx")
        assert result.summary()["giveaways"] == list(columns)
        assert f"gives {target!r} away" in str(result)
        assert f"gives {target!r} away" in words_on(result.files[0], "Summary")
        assert cellgrad.train(table.assign(**columns), target, exclude=list(columns), epochs=1).giveaways == []


@sweep("max_formulas", [500_000, 9000], quick=[9000])
def test_predict_says_when_a_value_is_far_outside_the_training_range(tmp_path, max_formulas):
    path = cellgrad.train(FLOWERS, "species", epochs=9, max_formulas=max_formulas).to_excel(tmp_path / "a.xlsx")
    height, tallest = asked(path, "height cm"), pd.read_csv(FLOWERS)["height cm"].max()
    assert "far outside" not in words_on(path, "Predict")
    book = openpyxl.load_workbook(path)
    book.defined_names["note"] = openpyxl.workbook.defined_name.DefinedName("note", attr_text=f"Predict!$I${height[1]}")
    book.save(path)
    notes = [result_after(path, {height: value}, "note")[0] for value in (tallest + 1, 10 * tallest, -tallest)]
    assert notes == ["", "far outside the training range", "far outside the training range"]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_run_too_large_for_formulas_is_trained_in_full_and_recorded(tmp_path, engine):
    runs = [
        {"target": "species", "dropout": 0.2, "l2": 0.01, "patience": 3},
        {"target": "leaf length cm", "hidden": (4, 3), "optimizer": "adagrad"},
        {"target": "leaf length cm", "hidden": 0, "optimizer": "sgd", "loss": "poisson", "validation_split": 0},
        {"target": "species", "hidden": (70, 70), "epochs": 2, "optimizer": "nadam", "max_formulas": 500_000},
    ]
    for number, given in enumerate(runs):
        options = {"epochs": 30, "max_formulas": 9000, **given}
        result = cellgrad.train(holed(), **options, output=(path := tmp_path / f"{number}.xlsx"))
        assert result.scores == cellgrad.train(holed(), **options | {"max_formulas": 10**9}).scores
        assert (result.summary()["live"], stored(path, "final_loss")) == (False, [result.final_loss])
        assert "too large for formulas" in str(result)
        assert "too large for formulas" in words_on(path, "Summary")
        assert (
            cellgrad.verify(path).formulas <= workbook_size(result._plan).recorded_formulas <= options["max_formulas"]
        )
    assert_proved(*tmp_path.iterdir(), engine=engine)


def test_a_recorded_run_predicts_and_takes_its_real_first_step(tmp_path):
    table, options = pd.read_csv(FLOWERS), {"hidden": 3, "batch_size": 48, "optimizer": "rmsprop"}
    result = cellgrad.train(table, "height cm", **options, epochs=30, max_formulas=9000, output=tmp_path / "a.xlsx")
    path = result.files[0]
    typed = {asked(path, name): table.loc[7, name] for name in result.features}
    assert result_after(path, typed, "prediction") == close([result.predictions["predicted"][7]])

    one_step = cellgrad.train(table, "height cm", **options, epochs=1, learning_rate=0.005).weights["value"]
    _, top, column = place_of(path, "First step", "new weight", down=2)
    book, area = (
        openpyxl.load_workbook(path),
        f"'First step'!${chr(64 + column)}${top}:${chr(64 + column)}${top + len(one_step) - 1}",
    )
    book.defined_names["new"] = openpyxl.workbook.defined_name.DefinedName("new", attr_text=area)
    book.save(path)
    assert result_after(path, {"learning_rate": 0.005}, "new") == close(list(one_step))


def test_what_fits_no_workbook_at_all_is_refused_before_training(tmp_path):
    with pytest.raises(InputError, match=r"Even one step .* past the limit of 500"):
        cellgrad.train(FLOWERS, "species", max_formulas=500, output=tmp_path / "a.xlsx")
    options = {"optimizer": "sgd", "learning_rate": 0.9, "activation": "linear", "max_formulas": 5000}
    blown = cellgrad.train(FLOWERS, "height cm", **options, output=tmp_path / "a.xlsx")
    assert (blown.diverged, blown.files, list(tmp_path.iterdir())) == (True, [], [])
    assert "no workbook" in str(blown)


def test_thousands_of_classes_are_refused_at_once():
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=9000), "y": [f"c{n % 3000}" for n in range(9000)]})
    with pytest.raises(InputError, match="250"):
        cellgrad.train(table, "y")


@pytest.mark.parametrize("rows", [700, 1599, 5000])
@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.slow
def test_the_defaults_keep_up_with_scikit_learn_whatever_the_size(tmp_path, rows):
    x = np.random.default_rng(rows).normal(size=(rows, 6))
    y = np.digitize(x[:, 0] * x[:, 1] + np.abs(x[:, 2]) - x[:, 3], [-0.3, 0.8, 1.8])
    table, gaps = pd.DataFrame(x).add_prefix("f").assign(y=y), []
    for seed in range(2):
        result = cellgrad.train(table, "y", seed=seed)
        held = result.predictions["held_out"].to_numpy()
        peer = MLPClassifier((8,), max_iter=2000, random_state=seed).fit(x[~held], y[~held])
        gaps.append(result.scores["validation_accuracy"] - peer.score(x[held], y[held]))
    assert np.mean(gaps) > -0.03
    written = cellgrad.train(table, "y", seed=seed, output=tmp_path / "a.xlsx")
    assert written.summary() == result.summary() | {"files": [str(tmp_path / "a.xlsx")]}
    assert written.files[0].stat().st_size < 500_000
