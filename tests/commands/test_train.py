import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import ENGINES, FLOWERS, all_cells, asked, assert_proved, close, result_after, stored, sweep

import cellgrad
from cellgrad.commands.train.size import workbook_size
from cellgrad.maths.activations import ACTIVATIONS
from cellgrad.maths.losses import LOSSES
from cellgrad.maths.optimizers import OPTIMIZERS


def flowers(target="species", **options):
    return cellgrad.train(FLOWERS, target, **{"hidden": 3, "epochs": 3, **options})


def made_up(rows, columns):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))).add_prefix("f")
    return table.assign(kind=np.where(table["f0"] * table["f1"] > 0, "same", "differs"))


@sweep(
    ("name", "task"),
    [("iris", "classification"), ("wine", "classification"), ("diabetes", "regression")],
    quick=slice(1),
)
def test_the_defaults_learn_well_known_tables(name, task):
    """The yardstick is a linear model, which is as good as any on these."""
    table, gaps = getattr(datasets, f"load_{name}")(as_frame=True).frame, []
    x, y = table.drop(columns="target"), table["target"]
    for seed in range(5):
        result = cellgrad.train(table, "target", seed=seed)
        held = result.predictions["held_out"].to_numpy()
        peer = make_pipeline(StandardScaler(), LinearRegression() if task == "regression" else LogisticRegression())
        ours = result.scores["validation_r2" if task == "regression" else "validation_accuracy"]
        gaps.append(ours - peer.fit(x[~held], y[~held]).score(x[held], y[held]))
    assert (result.task, result.features) == (task, list(x))
    assert np.mean(gaps) > -0.05


@pytest.mark.slow
def test_the_default_run_on_a_thousand_rows_fits_and_learns(tmp_path):
    result = cellgrad.train(made_up(1000, 10), "kind", output=tmp_path / "a.xlsx")
    verified = cellgrad.verify(tmp_path / "a.xlsx")
    assert verified.passed
    assert verified.formulas <= 500_000
    assert result.scores["validation_accuracy"] > 0.85


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_every_optimizer_recalculates_even_in_a_chaotic_run(tmp_path, engine):
    for name, optimizer in OPTIMIZERS.items():
        options = {"optimizer": name, "learning_rate": max(optimizer.brisk_rate, 0.1), "l1": 0.01, "loss": "mae"}
        result = flowers("height cm", **options, epochs=17, batch_size=4, output=tmp_path / f"{name}.xlsx")
        assert stored(result.files[0], "final_loss") == [result.final_loss]
    assert_proved(*tmp_path.iterdir(), engine=engine)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_every_loss_activation_and_shape_recalculates_and_is_counted_beforehand(tmp_path, engine):
    runs = [
        {"loss": name, "target": "species" if loss.compares == "classes" else "height cm"}
        for name, loss in LOSSES.items()
    ]
    runs += [{"activation": name, "hidden": (4, 3), "dropout": (0.3, 0), "batch_size": 47} for name in ACTIVATIONS]
    runs += [{"hidden": 0}, {"hidden": 1, "batch_size": 1}, {"validation_split": 0, "epochs": 1}, {"loss": "mse"}]
    runs += [
        {"optimizer": "sgd", "momentum": 0.9, "batch_size": 999},
        {"validation_split": 0.01, "patience": 1, "target": "height cm"},
    ]
    results = [flowers(**options, output=tmp_path / f"{number}.xlsx") for number, options in enumerate(runs)]
    verified = cellgrad.verify(*(result.files[0] for result in results), engine=engine)
    assert (verified.passed, verified.errors) == (True, 0), str(verified)
    for result, counts in zip(results, verified.files, strict=True):
        assert not result.diverged
        assert 0 <= workbook_size(result._plan).formulas(result._plan.epochs) - counts.formulas < 1500


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_awkward_columns_and_labels(tmp_path, engine):
    table = made_up(40, 2).rename(columns={"f0": "=1+1"})
    table = table.assign(
        constant=0.1, big=1e9 + 0.1, year=2000.0 + np.arange(40) % 7, tiny=table["f1"] * 1e-20, huge=table["f1"] * 1e20
    )
    table["a<b&c"] = ["=2+2", "None", "NA", "a*", 'é "日本"'] * 8
    table["kind"] = table["kind"].map({"same": "=A1", "differs": "<&>"})
    results = [
        cellgrad.train(table, target, hidden=2, epochs=3, output=tmp_path / f"{number}.xlsx")
        for number, target in enumerate(("kind", "=1+1", "a<b&c", "huge"))
    ]
    assert_proved(*tmp_path.iterdir(), engine=engine)
    assert results[2].summary()["classes"] == ("=2+2", "NA", "None", "a*", 'é "日本"')
    for sheet in openpyxl.load_workbook(tmp_path / "0.xlsx"):
        assert {
            cell.data_type for row in sheet.iter_rows() for cell in row if cell.value in ("=1+1", "=2+2", "=A1")
        } <= {"s"}
    with zipfile.ZipFile(tmp_path / "0.xlsx") as archive:
        assert any(b"&lt;&amp;&gt;" in archive.read(name) for name in archive.namelist() if "charts/" in name)


def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path):
    table = pd.read_csv(FLOWERS).rename(columns=lambda name: f" {name.upper()} ")
    text = "My flowers\r\n\r\n" + table.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    (tmp_path / "a.csv").write_bytes(text.encode("utf-8-sig"))
    table.to_excel(tmp_path / "a.xlsx", startrow=3, startcol=2, index=False)
    losses = {
        cellgrad.train(source, "species").final_loss
        for source in (FLOWERS, tmp_path / "a.csv", tmp_path / "a.xlsx", table)
    }
    assert len(losses) == 1
    assert "id" in flowers().summary()["left_out"]


def test_held_out_rows_touch_neither_the_scaling_nor_the_weights():
    table = pd.read_csv(FLOWERS).astype({"height cm": float})
    result = cellgrad.train(table, "species")
    held = result.predictions["held_out"]
    assert list(table["species"][held].value_counts()) == [4, 4, 4]
    table.loc[held, "height cm"] *= 1.5
    assert list(cellgrad.train(table, "species").weights["value"]) == list(result.weights["value"])


@pytest.mark.parametrize("engine", ENGINES)
def test_early_stopping_is_live(tmp_path, engine):
    options = {"target": "height cm", "epochs": 30, "learning_rate": 0.1}
    early, late = flowers(**options, patience=1, output=tmp_path / "a.xlsx"), flowers(**options, patience=6)
    assert early.epochs < late.epochs < 30
    assert early.final_loss == flowers(**{**options, "epochs": early.epochs}).final_loss
    cells = all_cells(early.files[0])
    sheet, row, column = next(cell for cell, value in cells.items() if value == "patience")
    assert result_after(early.files[0], {(sheet, row + 1, column): 6}, "final_loss", engine) == close([late.final_loss])


@pytest.mark.parametrize("target", ["species", "height cm"])
@pytest.mark.slow
def test_the_prediction_sheet_takes_the_datas_own_units_and_labels(tmp_path, target):
    result = flowers(target, epochs=20, output=tmp_path / "a.xlsx")
    row = pd.read_csv(FLOWERS).iloc[7]
    places = {name: asked(result.files[0], name) for name in result.features}
    typed = {places[name]: row[name] for name in result.features}
    assert result_after(result.files[0], typed, "prediction") == close([result.predictions["predicted"][7]])
    slips = [("soil", "peat", "unknown label"), *(("leaf length cm", slip, "not a number") for slip in (None, "long"))]
    for name, slip, cause in slips:
        assert result_after(result.files[0], typed | {places[name]: slip}, "prediction") == [cause]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_a_run_that_blows_up_is_no_result(tmp_path, engine):
    for number, (optimizer, rate) in enumerate([("sgd", 2), ("sgd", 1e6), ("adam", 300), ("rmsprop", 20)]):
        options = {"target": "height cm", "optimizer": optimizer, "activation": "linear", "dropout": 0.1, "patience": 9}
        result = flowers(**options, learning_rate=rate, output=tmp_path / f"{number}.xlsx")
        assert (result.diverged, result.final_loss, len(result.table)) == (True, None, 0)
        assert stored(result.files[0], "final_loss") == ["blew up"]
        assert not flowers(**options, learning_rate=result.suggested_rate).diverged
    assert_proved(*tmp_path.iterdir(), engine=engine)
    calm = flowers("height cm", optimizer="sgd", activation="linear").to_excel(tmp_path / "calm.xlsx")
    assert result_after(calm, {"learning_rate": 50}, "final_loss", engine) == ["blew up"]


def test_the_workbook_is_the_same_through_either_door(tmp_path):
    assert (
        flowers(output=tmp_path / "a.xlsx").files[0].read_bytes()
        == flowers().to_excel(tmp_path / "b.xlsx").read_bytes()
    )


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_rounding_noise_outliers_and_wide_tables(tmp_path, engine):
    table = made_up(60, 3).drop(columns="kind")
    table["f2"] += table["f0"]
    held = cellgrad.train(table, "f2", epochs=1).predictions["held_out"]
    noisy = table.assign(total=(table["f0"] + 1 + table["f1"]) - table["f0"] - table["f1"])
    assert noisy["total"].nunique() > 1
    result = cellgrad.train(noisy, "f2", epochs=9, output=tmp_path / "noisy.xlsx")
    assert result.final_loss == close(cellgrad.train(table.assign(total=1.0), "f2", epochs=9).final_loss)
    table.loc[held.idxmax(), "f0"] = 1e9
    cellgrad.train(table, "f2", epochs=3, output=tmp_path / "outlier.xlsx")
    cellgrad.train(made_up(12, 400), "kind", hidden=2, epochs=2, output=tmp_path / "wide.xlsx")
    assert_proved(*tmp_path.iterdir(), engine=engine)


@pytest.mark.libreoffice
@pytest.mark.slow
def test_softmax_deep_in_a_run_survives_libreoffices_threads(tmp_path):
    """These runs read stale cells if no empty row parts the batches."""
    iris = datasets.load_iris(as_frame=True).frame
    for seed in range(4):
        options = {"hidden": 2, "activation": "softmax", "loss": "cosine", "optimizer": "sgd", "batch_size": 1}
        cellgrad.train(iris, "target", **options, epochs=2, seed=seed, output=tmp_path / f"{seed}.xlsx")
    assert_proved(*tmp_path.iterdir(), engine="libreoffice")


def test_r_squared_is_null_where_the_target_does_not_vary():
    assert flowers("height cm", validation_split=0.01).scores["validation_r2"] is None


def test_a_blow_up_early_in_a_long_run_is_told_without_making_the_run():
    result = flowers("height cm", optimizer="sgd", learning_rate=1000, batch_size=2, epochs=100_000)
    assert result.diverged_at <= 2
    assert len(result._trained.loop.largest_weights()) == 8
    assert f"--learning-rate {result.suggested_rate:g} works for the 2,000 steps that were tried." in str(result)


def test_a_fault_in_the_rows_to_predict_is_not_laid_on_the_training_table():
    with pytest.raises(cellgrad.InputError, match=r"In the rows to predict: Row 1, column 'soil': 'moon'"):
        flowers(predict=pd.read_csv(FLOWERS).head(1).assign(soil="moon"))


def test_a_run_of_which_not_one_epoch_fits_in_memory_is_told_what_to_shrink():
    table = pd.DataFrame(np.random.default_rng(0).random((7000, 2)), columns=["x", "y"])
    with pytest.raises(cellgrad.InputError, match="Use a smaller --hidden, or leave out --dropout"):
        cellgrad.train(table, "y", hidden=10_000, dropout=0.5, epochs=1)


def test_to_excel_takes_any_limit_on_formulas_that_train_does(tmp_path):
    table = pd.DataFrame({"x": [0.5, 1.5, 4.5], "y": [1.5, 2.5, 7.5]})
    result = cellgrad.train(table, "y", hidden=0, epochs=1, max_formulas=10**12)
    assert "Updates" in openpyxl.load_workbook(result.to_excel(tmp_path / "a.xlsx", max_formulas=10**12)).sheetnames
