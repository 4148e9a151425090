"""Rows that sum up others are left out wherever they stand, and rows of data never are."""

import numpy as np
import pandas as pd
import pytest

from cellgrad.readers.dataset import read_dataset, read_points

DATA = pd.DataFrame(np.random.default_rng(0).uniform(1, 50, (30, 3)).round(1), columns=["a", "b", "y"])
DATA.insert(0, "name", [f"n{row}" for row in range(30)])
GROUPS = [DATA[:7], DATA[7:8], DATA[8:19], DATA[19:]]


def summary(rows, caption, how="sum"):
    return pd.DataFrame([{"name": caption, **rows[["a", "b", "y"]].agg(how).round(2)}])


def with_subtotals(caption, step=1):
    return [part for group in GROUPS for part in (group, summary(group, caption))[::step]]


LAYOUTS = {
    "last": lambda word: [DATA, summary(DATA, word)],
    "first": lambda word: [summary(DATA, word), DATA],
    "sorted into the middle": lambda word: [DATA[:12], summary(DATA, word), DATA[12:]],
    "average": lambda word: [DATA, summary(DATA, word, "mean")],
    "total and average": lambda word: [DATA, summary(DATA, word), summary(DATA, word, "mean")],
    "average and total": lambda word: [DATA, summary(DATA, word, "mean"), summary(DATA, word)],
    "with a ratio": lambda word: [DATA, summary(DATA, word).assign(b=3.3)],
    "of the target alone": lambda word: [DATA, summary(DATA, word).assign(a=np.nan, b=np.nan)],
    "subtotals": with_subtotals,
    "subtotals above": lambda word: with_subtotals(word, -1),
    "subtotals and total": lambda word: [*with_subtotals(word), summary(DATA, word)],
    "a pivot table": lambda word: [*with_subtotals(word, -1), summary(DATA, word)],
}


@pytest.mark.parametrize("caption", ["Total sales", "Yhteensä", None])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_summaries_are_left_out(tmp_path, layout, caption):
    pd.concat(layout(caption)).to_csv(tmp_path / "table.csv", index=False)
    dataset = read_dataset(tmp_path / "table.csv", "y")
    assert (dataset.target.values.tolist(), dataset.rows_read) == (DATA.y.tolist(), 30)
    assert "totals or averages" in dataset.notes[-1]


def test_the_note_gives_the_rows():
    dataset = read_dataset(pd.concat([DATA, summary(DATA, "Mean", "mean"), summary(DATA, "Median", "median")]), "y")
    assert dataset.notes == ("Left out rows 31, 32: totals or averages of other rows.",)


def test_a_row_that_is_only_called_total_is_data():
    films = DATA.replace({"n3": "Total Recall", "n29": "Mean Girls"})
    assert read_dataset(films, "y").rows_read == 30
    assert read_dataset(pd.concat([films, summary(films, "Total")]), "y").rows_read == 30


@pytest.mark.parametrize(
    "x",
    [
        [1, 2, 3],
        [1, 2, 3, 4, 5],
        [10, 20, 30, 60, 120],
        [1, 1, 2, 3, 5, 8, 13],
        [100 / 2**step for step in range(14)],
        [-1, 1, -1, 1, 0],
        [4, 4, 7, 7, 2, 2, 9, 9],
    ],
    ids=str,
)
def test_patterns_that_add_up_by_themselves_are_data(x):
    assert read_points(pd.DataFrame({"x": x, "y": np.multiply(x, 2)})).rows_read == len(x)


@pytest.mark.parametrize("grand_total", [False, True])
def test_totals_of_groups_that_are_mingled(grand_total):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"zone": random.choice(["north", "south", "west"], 40)})
    rows[["a", "y"]] = random.uniform(1, 9, (40, 2)).round(1)
    totals = rows.groupby("zone").sum().rename(index="Total {}".format)
    if grand_total:
        totals.loc["Grand total"] = totals.sum()
    dataset = read_dataset(pd.concat([rows, totals.reset_index()]), "y")
    assert dataset.target.values.tolist() == rows["y"].tolist()


def regions():
    random = np.random.default_rng(1)
    rows = pd.DataFrame({"name": [f"area {letter}" for letter in "abcdefghijklmnopqrst"]})
    rows[["a", "y"]] = random.integers(200, 900, (20, 2))
    rows[["rate", "share", "density"]] = random.uniform(1, 9, (20, 3)).round(1)
    return rows


def test_a_rounded_total_among_columns_of_rates():
    rows = regions()
    whole = {"name": "The country", "a": rows["a"].sum() + 2, "y": round(rows["y"].sum(), -1), "rate": 4, "share": 5}
    dataset = read_dataset(pd.concat([pd.DataFrame([whole]), rows]), "y")
    assert dataset.target.values.tolist() == rows["y"].tolist()


def test_other_statistics_below_an_average():
    rows = regions()
    foot = rows.drop(columns="name").agg(["mean", "std", "min", "max", "count"]).rename(index={"std": "SD"})
    dataset = read_dataset(pd.concat([rows, foot.reset_index(names="name")]), "y")
    assert dataset.target.values.tolist() == rows["y"].tolist()
