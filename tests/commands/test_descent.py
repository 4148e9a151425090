import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import ENGINES, all_cells, assert_proved, close, named, result_after, stored, sweep

import cellgrad
from cellgrad import InputError
from cellgrad.commands.descent.plan import DescentPlan
from cellgrad.layout import theme
from cellgrad.maths.optimizers import OPTIMIZERS


def points(rows=60, x_scale=1.0, y_scale=1.0):
    random = np.random.default_rng(rows)
    x = random.uniform(0, 5, rows)
    return pd.DataFrame({"x": x * x_scale, "y": (6 + 5 * x + random.normal(size=rows)) * y_scale})


def by_hand(table, rate, batch_size, epochs, nudge=None):
    a, b = 2.0, 3.0
    for _ in range(epochs):
        for begin in range(0, len(table), batch_size):
            x, y = table[begin : begin + batch_size].to_numpy().T
            miss = y - a - b * x
            deltas = [(miss**2 - (miss - nudge * z) ** 2) / nudge if nudge else 2 * miss * z for z in (1, x)]
            a, b = a + rate * deltas[0].sum(), b + rate * deltas[1].sum()
    return a, b


@pytest.mark.parametrize(("gradient", "nudge"), [("nudge", 0.01), ("exact", None)])
@pytest.mark.parametrize("batch_size", [1, 2, 7, 59, 1000])
def test_a_batchs_errors_are_summed(batch_size, gradient, nudge):
    result = cellgrad.descent(points(), learning_rate=0.0005, batch_size=batch_size, epochs=3, gradient=gradient)
    assert (result.final_a, result.final_b) == close(by_hand(points(), 0.0005, batch_size, 3, nudge))
    assert result.rows == 60


def test_the_table_has_a_column_for_each_state_variable():
    table = cellgrad.descent(optimizer="adam", gradient="exact", batch_size=4).table
    assert list(table)[6:] == [
        "power_1",
        "power_2",
        "rate",
        *(f"{name}_{letter}" for letter in "ab" for name in ("delta_error", "m", "v", "new")),
    ]
    assert list(table["new_a"].dropna().index) == list(table.index[table["x"].isna()]) == [4, 9, 12]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_every_optimizer_and_scale_recalculates(tmp_path, engine):
    runs = [
        {
            "data": points(),
            "optimizer": name,
            "learning_rate": 0.002 if name == "sgd" else 0.3,
            "batch_size": size,
            "gradient": gradient,
        }
        for name in OPTIMIZERS
        for size, gradient in ((1, "nudge"), (7, "exact"), (13, "nudge"))
    ]
    runs += [{"data": points(300, 400, 10_000), "learning_rate": 1e-8, "batch_size": size} for size in (1, 2, 16)]
    runs += [
        {
            "data": points(60, 1, 1e-6),
            "start": (0, 0),
            "gradient": "exact",
            "batch_size": 5,
            "momentum": 0.5,
            "learning_rate": 0.001,
        }
    ]
    runs += [{"data": points(1)}, {"data": points(9, 0)}, {"batch_size": 3, "learning_rate": 0.002}]
    results = [
        cellgrad.descent(**options, epochs=6, output=tmp_path / f"{number}.xlsx") for number, options in enumerate(runs)
    ]
    assert not any(result.diverged for result in results)
    assert_proved(*tmp_path.iterdir(), engine=engine)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_a_run_that_blows_up_is_ended_and_a_rate_is_said_to_work_only_if_it_does(tmp_path, engine):
    runs = [
        {"learning_rate": 0.05, "epochs": 5},
        {"learning_rate": 1e6},
        {"learning_rate": 0.04},
        {"learning_rate": 0.02, "batch_size": 2},
        {"learning_rate": 0.0026, "batch_size": 10, "epochs": 50},
        {"learning_rate": 0.02, "batch_size": 5, "epochs": 9},
        {"data": points(200, 100), "learning_rate": 0.01},
        {"data": points(200, 3), "batch_size": 32, "start": (2, 3)},
        {"data": points(), "optimizer": "adam", "learning_rate": 1e5},
    ]
    runs.append({"learning_rate": 0.05, "epochs": 400, "gradient": "exact"})
    mended = 0
    for number, options in enumerate(runs):
        result = cellgrad.descent(**options, output=tmp_path / f"{number}.xlsx")
        assert (result.diverged, result.final_a, result.final_b) == (True, None, None)
        assert f"step {result.steps}" in str(result)
        assert stored(result.files[0], "final_a") == ["blew up"]
        assert ("works" in str(result)) == bool(result.suggested_rate)
        if result.suggested_rate:
            assert cellgrad.descent(**{**options, "learning_rate": result.suggested_rate}).converged
            mended += 1
    assert mended
    assert_proved(*tmp_path.iterdir(), engine=engine)


def test_the_books_pass_at_too_high_a_rate_stays_whole(tmp_path):
    result = cellgrad.descent(learning_rate=0.05, output=tmp_path / "a.xlsx")
    assert (result.diverged, result.steps) == (False, 10)
    assert stored(tmp_path / "a.xlsx", "final_b") == close([result.final_b])
    assert any("blows up" in str(value) for value in all_cells(tmp_path / "a.xlsx", values=True).values())


@pytest.mark.parametrize("engine", ENGINES)
def test_a_typed_rate_is_followed_even_into_a_blow_up(tmp_path, engine):
    path = cellgrad.descent(points(), epochs=9, learning_rate=0.01).to_excel(tmp_path / "a.xlsx")
    expected = cellgrad.descent(points(), epochs=9, learning_rate=0.002).final_b
    assert result_after(path, {"learning_rate": 0.002}, "final_b", engine) == close([expected])
    assert result_after(path, {"learning_rate": 5}, "final_b", engine) == ["blew up"]


def test_a_nudge_too_coarse_for_the_data_gets_the_blame():
    options = {"data": points(y_scale=1e-5), "start": (0, 0), "epochs": 5}
    assert "nudge of 0.01 is too coarse" in str(cellgrad.descent(**options))
    assert cellgrad.descent(**options, gradient="exact").final_b == pytest.approx(5e-5, rel=0.2)


def test_the_data_file_is_never_replaced(tmp_path):
    points().to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(InputError, match="the data come from"):
        cellgrad.descent(tmp_path / "a.xlsx", output=tmp_path / "a.xlsx", force=True)


def test_a_nudge_too_small_to_register_is_refused():
    with pytest.raises(InputError, match="--gradient exact"):
        cellgrad.descent(points(y_scale=1e15), learning_rate=0.01)


def test_a_table_past_the_grid_is_refused_before_it_is_run(tmp_path):
    with pytest.raises(InputError, match="--epochs 104857 would fit"):
        cellgrad.descent(epochs=200_000, output=tmp_path / "a.xlsx")


@pytest.mark.libreoffice
@pytest.mark.slow
def test_long_columns_survive_libreoffices_threads(tmp_path):
    """At these lengths it reads a cell too early if a column is one unbroken run of like formulas."""
    for rows in (100, 101, 201, 401):
        cellgrad.descent(points(rows), gradient="exact", learning_rate=0.001, output=tmp_path / f"{rows}.xlsx")
    assert_proved(*tmp_path.iterdir(), engine="libreoffice")


def awkward_tables():
    """Any offset, scale and order of rows; bends, outliers and columns that barely go together."""
    random = np.random.default_rng(10)
    yield pd.DataFrame({"x": np.arange(1, 11) * 1e4, "y": 20_000 - np.arange(1, 11) * 1e3})
    yield pd.DataFrame({"x": [6.1e-7, 6.9e-7, 7.4e-7, 8.3e-7, 9e-7], "y": [-20.4, -23.7, -25.5, -29.3, -32]})
    yield pd.DataFrame({"x": [1, 2], "y": [5, 3]})
    yield pd.DataFrame({"x": np.arange(1, 33) * 1e8, "y": np.arange(1, 33) * 2e8})
    for number in range(24):
        rows = int(random.choice([3, 8, 32, 100, 101, 150]))
        x = (random.normal, random.lognormal, random.standard_cauchy)[number % 3](size=rows).round(2)
        y = random.choice([-2, 0, 0.1, 1]) * x + random.choice([0, 0.3]) * x**2 + random.normal(size=rows).round(2)
        order = np.argsort((x, -y, random.random(rows), x * x)[number % 4])
        scales, offsets = 10.0 ** random.integers(-14, 14, 2), random.choice([0, 0, 3, -2e3, 1e6, 1e8], 2)
        yield pd.DataFrame({"x": (x[order] + offsets[0]) * scales[0], "y": (y[order] + offsets[1]) * scales[1]})


def widest_gap(table, a, b):
    """To NumPy's own least squares, in standard deviations of y."""
    x, y = table["x"].to_numpy(float), table["y"].to_numpy(float)
    return np.abs(a + b * x - np.polynomial.Polynomial.fit(x, y, 1)(x)).max() / y.std()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_left_to_itself_it_finds_the_line_in_any_units(tmp_path, engine):
    for number, table in enumerate(awkward_tables()):
        result = cellgrad.descent(table, output=tmp_path / f"{number}.xlsx")
        assert result.summary()["converged"] is True
        assert widest_gap(table, result.final_a, result.final_b) < 0.01
        assert widest_gap(table, result.best_a, result.best_b) < 0.001
        assert stored(result.files[0], "final_b") + stored(result.files[0], "best_a") == [result.final_b, result.best_a]
    assert_proved(*tmp_path.iterdir(), engine=engine)


@sweep(
    "given",
    [
        *({"optimizer": name} for name in OPTIMIZERS),
        *({"batch_size": size} for size in (1, 7)),
        *({"epochs": count} for count in (1, 40)),
        {"momentum": 0.9},
        {"gradient": "exact"},
    ],
    ids=str,
    quick=slice(1),
)
def test_what_is_left_unset_is_chosen_to_suit_what_is_given(given):
    bent = points(40, 1000).sort_values("x").assign(y=lambda table: table["y"] ** 2)
    result = cellgrad.descent(bent, **given)
    assert result.converged
    assert widest_gap(bent, result.final_a, result.final_b) < 0.01
    assert all(getattr(result, name, value) == value for name, value in given.items())


def test_many_rows_take_few_epochs():
    table = points(30_000)
    result = cellgrad.descent(table)
    assert (result.epochs, result.converged) == (1, True)
    assert widest_gap(table, result.final_a, result.final_b) < 0.01


@pytest.mark.parametrize("engine", ENGINES)
def test_a_column_that_does_not_vary(tmp_path, engine):
    flat = cellgrad.descent(points(9).assign(y=1 / 3), output=tmp_path / "flat.xlsx")
    assert (flat.final_a, flat.final_b, flat.converged) == (1 / 3, 0, True)
    upright = cellgrad.descent(points(9).assign(x=0.1), output=tmp_path / "upright.xlsx")
    assert (upright.best_a, upright.best_b) == close((points(9)["y"].mean(), 0))
    assert "x does not vary" in str(upright)
    assert_proved(*tmp_path.iterdir(), engine=engine)


def test_every_run_stands_beside_the_best_line(tmp_path):
    book = cellgrad.descent()
    assert (book.best_a, book.best_b, book.converged) == (close(6), close(5), False)
    assert "has not reached the best line" in str(book)
    x = np.linspace(0.5, 12.6, 30)
    table = pd.DataFrame({"x": x, "y": 2.5 + 0.28 * x})
    worse = cellgrad.descent(table, learning_rate=0.0001, output=tmp_path / "a.xlsx")
    assert (worse.final_a, worse.final_b) == close(by_hand(table, 0.0001, 1, 1, 0.01))
    assert np.mean((table["y"] - worse.final_a - worse.final_b * x) ** 2) > table["y"].var()
    assert not worse.converged
    assert "worse than a flat one" in str(worse)
    assert "✗ This line is worse than a flat one, so it is no fit." in all_cells(worse.files[0], values=True).values()
    summary = openpyxl.load_workbook(worse.files[0])["Summary"]
    assert summary.cell(*named(worse.files[0], "final_b")[0][1:]).fill.fgColor.rgb != "FF" + theme.RESULT.fill
    assert "SLOPE(" in str(all_cells(worse.files[0]).values())


def test_a_wild_line_does_not_set_the_charts_scale(tmp_path):
    table = points(20, 100)
    path = cellgrad.descent(table, learning_rate=0.01).to_excel(tmp_path / "a.xlsx")
    chart = zipfile.ZipFile(path).read("xl/charts/chart1.xml").decode()
    heights = [
        float(value) for part in re.findall("<c:yVal>.*?</c:yVal>", chart) for value in re.findall("<c:v>(.*?)<", part)
    ]
    assert len(heights) == 24
    assert np.ptp(heights) <= 2.001 * np.ptp(table["y"])


@pytest.mark.parametrize("column", [[0.3, 0.1 + 0.2, 0.3, 0.3], 1e15 + np.arange(4)])
def test_variation_that_a_spreadsheet_cannot_see_is_refused(column):
    for name in "xy":
        with pytest.raises(InputError, match=f"Column '{name}' varies only past its 11th digit"):
            cellgrad.descent(points(4).assign(**{name: column}))


def test_a_blow_up_early_in_a_long_run_is_told_without_making_the_run(monkeypatch):
    steps, run = [], DescentPlan.run

    def counted(*arguments, **options):
        fit = run(*arguments, **options)
        steps.append(len(fit.lines))
        return fit

    monkeypatch.setattr(DescentPlan, "run", counted)
    result = cellgrad.descent(learning_rate=5, epochs=500_000)
    assert (result.diverged_at, result.suggested_rate) == (2, 0.004)
    assert "--learning-rate 0.004 works for the 100,000 steps that were tried." in str(result)
    assert sum(steps) < 110_000
