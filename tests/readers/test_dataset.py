"""Which columns are used, which task is chosen, and what becomes of gaps."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from cellgrad.errors import InputError
from cellgrad.readers import dataset as reader
from cellgrad.readers.cases import read_cases
from cellgrad.readers.dataset import read_dataset, read_points
from cellgrad.readers.tables import Reading

ROWS = 30
SIZES = np.random.default_rng(0).normal(size=ROWS)


@pytest.fixture(params=["frame", "csv", "xlsx"])
def table(request, tmp_path):
    """Makes the same columns into each kind of source."""

    def make(**columns):
        frame = pd.DataFrame(columns)
        if request.param == "frame":
            return frame
        path = tmp_path / f"table.{request.param}"
        (frame.to_csv if request.param == "csv" else frame.to_excel)(path, index=False)
        return path

    return make


def names(dataset):
    return [column.name for column in dataset.features]


@pytest.mark.parametrize(
    ("name", "labels"), [("iris", (0, 1, 2)), ("wine", (0, 1, 2)), ("diabetes", None), ("digits", tuple(range(10)))]
)
def test_well_known_tables_keep_every_measurement(tmp_path, name, labels):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    frame.to_csv(tmp_path / "table.csv")
    dataset = read_dataset(tmp_path / "table.csv", "target")
    assert (dataset.target.labels, dataset.left_out) == (labels, {"column 1": "row numbers"})
    assert np.array_equal(np.array([c.values for c in dataset.features]).T, frame.drop(columns="target"))


@pytest.mark.parametrize(
    ("values", "task", "labels"),
    [
        (["NA", "None", " null ", "NA"], None, ("NA", "None", "null")),
        (["a<b&c", "猫", "猫", "a<b&c"], None, ("a<b&c", "猫")),
        ([True, False, True, True], None, ("False", "True")),
        (["TRUE", "false", "True", "FALSE"], None, ("False", "True")),
        ([0, 1, 1, 0], None, (0.0, 1.0)),
        ([0, 1, 1, 0], "regression", None),
        ([2, 4, 6, 8], None, None),
        ([0.5, 1.5, 0.5, 1.5], None, None),
        ([0.5, 1.5, 0.5, 1.5], "classification", (0.5, 1.5)),
        (["a", "b", "c", "d"], "classification", ("a", "b", "c", "d")),
    ],
)
def test_the_task_follows_the_target(table, values, task, labels):
    target = read_dataset(table(size=SIZES[:4], answer=values), "answer", task=task).target
    assert target.labels == labels
    assert target.values.dtype == (np.float64 if labels is None else object)
    assert labels is None or set(target.values) == set(labels)


def test_text_that_looks_like_a_formula_stays_text(tmp_path):
    (tmp_path / "table.csv").write_text("=1+1,kind\n1.5,=2+2\n2.5,b\n")
    dataset = read_dataset(tmp_path / "table.csv", "kind")
    assert (names(dataset), dataset.target.labels) == (["=1+1"], ("=2+2", "b"))


def test_identifiers_are_left_out_and_measurements_stay(table):
    identifiers = {
        "Unnamed: 0": (range(ROWS), "row numbers"),
        "n": (range(1, ROWS + 1), "row numbers"),
        "customer": (range(1001, 1001 + ROWS), "row numbers"),
        "shuffled": (np.argsort(SIZES), "row numbers"),
        "PassengerId": ([7, 9, 400] * 10, "an identifier"),
        "order no": (range(5, 95, 3), "a different code in every row"),
        "who": ([f"Person {n}" for n in range(ROWS)], "names, free text or codes (30 different values)"),
        "remark": ([f"about {n % 25}" for n in range(ROWS)], "names, free text or codes (25 different values)"),
        "note": (["rechecked"] + [None] * (ROWS - 1), "mostly empty (97%)"),
        "ticket": (
            [50 * n if n % 4 else f"PC {n}" for n in range(ROWS)],
            "names, free text or codes (30 different values)",
        ),
        "when": (list(pd.date_range("2024-01-01", periods=3)) * 10, "dates"),
        "day": (["1.2.2024", "13.2.2024"] * 15, "dates"),
        "start date": ([45293, 45335] * 15, "dates"),
        "blank": ([None] * ROWS, "empty"),
    }
    measurements = {
        "refractive index": SIZES,
        "humid": range(5, 95, 3),
        "year": range(1990, 1990 + ROWS),
        "constant": [7] * ROWS,
        "colour": ["red", "green", "None"] * 10,
    }
    source = table(**{name: values for name, (values, _) in identifiers.items()}, **measurements, y=SIZES)
    dataset = read_dataset(source, "y")
    assert dataset.left_out == {name: reason for name, (_, reason) in identifiers.items()}
    assert names(dataset) == list(measurements)
    assert [column.labels for column in dataset.features] == [None] * 4 + [("None", "green", "red")]
    forced = read_dataset(source, "y", features=["who", "n"])
    assert (len(forced.features[0].labels), forced.features[1].values[-1]) == (ROWS, ROWS)


def test_a_count_stays_when_there_is_nothing_else(table):
    dataset = read_dataset(table(id=range(10), hours=range(1, 11), score=SIZES[:10]), "score")
    assert (names(dataset), list(dataset.left_out)) == (["hours"], ["id"])


def test_a_categorical_dtype_gives_labels_and_the_frame_is_untouched():
    frame = pd.DataFrame({"zone": pd.Categorical([3, 1, None, 3]), "y": pd.array([1, 5, 7, 9], "Int64")})
    before = frame.copy()
    zone = read_dataset(frame, "y", missing="fill").features[0]
    assert (zone.labels, zone.values.tolist()) == ((1, 3), [3, 1, None, 3])
    pd.testing.assert_frame_equal(frame, before)


def test_gaps_are_refused_dropped_or_filled(table):
    source = table(size=[1, "NA", 2, 9, 4], colour=["red", "red", None, "blue", "red"], y=SIZES[:5])
    first = 1 if isinstance(source, pd.DataFrame) else 2
    with pytest.raises(InputError, match=f"Row {first + 1}, column 'size': .*one of 2.* --missing drop"):
        read_dataset(source, "y", missing="refuse")
    dropped = read_dataset(source, "y", missing="drop")
    assert (dropped.rows_read, dropped.dropped, dropped.filled) == (5, 2, 0)
    assert (dropped.row_numbers - first).tolist() == [0, 3, 4]
    assert dropped.features[0].values.tolist() == [1, 9, 4]
    filled = read_dataset(source, "y", missing="fill")
    assert (filled.rows_read, filled.dropped, filled.filled) == (5, 0, 2)
    np.testing.assert_array_equal(filled.features[0].values, [1, np.nan, 2, 9, 4])
    assert (filled.features[1].values[2], filled.features[1].labels) == (None, ("blue", "red"))
    assert filled.notes == ("Filled missing values: 1 in 'size', 1 in 'colour'.",)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"a": [1, 2, "two", 1]}, {"missing": "drop"}, "column 'a': 'two' is not a number"),
        ({"a": ["5 kg", "6 kg", "7 lb", "8 kg"]}, {}, "'7 lb' lacks the 'kg'"),
        ({"a": [1, 2, np.inf, 1]}, {}, "'inf' is too large"),
        ({"a": [1, 2, -1e101, 1]}, {}, "too large"),
        ({"a": ["red", "#REF!", "red", "b"]}, {}, "the error #REF!"),
        ({"a ": [4, 1, 1, 4]}, {}, "2 columns are called 'a'"),
        ({"a": ["p", "q", "r", "s"]}, {}, "No column is left .*'a': names.* --features"),
        ({}, {"features": ["b"]}, "no column called 'b'. Choose from: 'a', 'y'"),
        ({}, {"features": ["a", "Y"]}, "'y' is used twice"),
        ({"b": [None] * 4}, {"features": ["b"], "missing": "fill"}, "'b' has no values"),
        ({"y": ["p"] * 4}, {}, "one class only"),
        ({"y": ["p", "p", "p", "q"], "a": [1, 5, 2, None]}, {"missing": "drop"}, "one class only"),
        ({"y": ["p", "q", "r", "s"]}, {}, "too many to be classes"),
        ({"y": ["p", "q", "p", "q"]}, {"task": "regression"}, "--task regression needs numbers"),
        ({}, {"exclude": "y"}, "'y' is used twice"),
    ],
)
def test_refusals(table, columns, options, message):
    with pytest.raises(InputError, match=message):
        read_dataset(table(**{"a": SIZES[:4], "y": [0, 1, 1, 0]} | columns), "y", **options)


@pytest.mark.parametrize(
    ("columns", "given", "expected"),
    [
        (["Y", "other", "X"], {}, ["X", "Y"]),
        (["size", "price"], {}, ["size", "price"]),
        (["y", "size"], {}, ["size", "y"]),
        (["id", "size", "price"], {}, ["size", "price"]),
        (["size", "price"], {"x": "price"}, ["price", "size"]),
        (["x", "y"], {"y": "x"}, ["y", "x"]),
        (["a", "b", "c"], {"x": "c", "y": "a"}, ["c", "a"]),
    ],
)
def test_points_are_named_or_the_only_pair(table, columns, given, expected):
    points = read_points(table(**{name: [0, 1, 1, 0] for name in columns}, label=list("pqpq")), **given)
    assert [*names(points), points.target.name] == expected
    assert points.target.labels is None


def test_points_are_not_guessed(table):
    with pytest.raises(InputError, match=r"--x and --y\. The columns are: 'a', 'b', 'c'"):
        read_points(table(a=[1, 5], b=[2, 7], c=[3, 9]))
    with pytest.raises(InputError, match="column 'b': 'p' is not a number"):
        read_points(table(a=[1, 5], b=["p", "q"]))


@pytest.mark.parametrize(
    ("cells", "options", "labels"),
    [
        ("3.1 3.10 3.9", {"task": "classification"}, ("3.1", "3.10", "3.9")),
        ("3.1 3.10 3.9", {"labels": "y"}, ("3.1", "3.10", "3.9")),
        ("7 " * 150 + "007", {}, ("007", "7")),
        ("0 1 2 3+", {}, ("0", "1", "2", "3+")),
        ("0 1.0 1", {}, (0, 1)),
        ("0.5 1 2", {"labels": ["y"]}, (0.5, 1, 2)),
        ("Yes Yes yes No No no", {}, ("No", "Yes")),
        ("Yes yes", {"labels": "y"}, ("Yes", "yes")),
        ("AA Aa aa", {}, ("AA", "Aa", "aa")),
    ],
    ids=lambda value: str(value)[:20],
)
def test_labels_are_spelled_as_in_the_file(tmp_path, cells, options, labels):
    rows = "".join(f"{place % 7}.5,{cell}\n" for place, cell in enumerate(cells.split() * 3))
    (tmp_path / "table.csv").write_text("a,y\n" + rows)
    assert repr(read_dataset(tmp_path / "table.csv", "y", **options).target.labels) == repr(labels)


def test_text_cells_are_labels_unless_they_vary_like_a_measurement(tmp_path):
    frame = pd.DataFrame({"grade": ["1", "2", "3"] * 10, "size": np.abs(SIZES).round(3).astype(str), "y": SIZES})
    frame.to_excel(tmp_path / "table.xlsx", index=False)
    for source in (frame, tmp_path / "table.xlsx"):
        assert [column.labels for column in read_dataset(source, "y").features] == [("1", "2", "3"), None]


def test_rows_with_no_target_are_dropped(table):
    dataset = read_dataset(table(a=SIZES[:6], b=[None, 5, None, None, 7, 9], y=[1, None, 0, 1, "NA", 0]), "y")
    assert (dataset.rows_read, dataset.dropped, dataset.target.values.tolist()) == (6, 2, [1, 0, 1, 0])
    assert (list(dataset.left_out), dataset.notes) == (["b"], ("Dropped 2 rows with no 'y'.",))


def test_points_are_filled_with_the_median_and_rows_for_a_model_never(table):
    source = table(x=[1, None, 2, 9], y=[4, 1, 6, 2])
    assert read_points(source, missing="fill").features[0].values.tolist() == [1, 2, 2, 9]
    assert read_cases(source, [("", None, None)], Reading(), False, exclude="x").names == ["y"]
    with pytest.raises(InputError, match="column 'x': a value is missing"):
        read_cases(source, [("", None, None)] * 2, Reading(), False)


def test_an_option_can_name_a_column_that_holds_a_comma():
    frame = pd.DataFrame(dict.fromkeys(["a, b", "c", "d", "c,d", "y"], SIZES))
    for typed, expected in [("a, b,c", ["a, b", "c"]), ('"c,d", "a, b"', ["c,d", "a, b"]), ('"c","d"', ["c", "d"])]:
        assert names(read_dataset(frame, "y", features=typed)) == expected
    assert read_dataset(frame, "y", exclude="a, b").left_out == {"a, b": "excluded"}
    with pytest.raises(InputError, match='could mean "c,d" or "c","d"'):
        read_dataset(frame, "y", features="c,d")


def test_limits_on_classes_and_inputs(monkeypatch):
    frame = pd.DataFrame({"a": list("pq") * 502, "y": [f"kind {n % 251}" for n in range(1004)]})
    with pytest.raises(InputError, match="251 classes, and the limit is 250"):
        read_dataset(frame, "y")
    monkeypatch.setattr(reader, "MAX_ENCODED_CELLS", 2000)
    with pytest.raises(InputError, match=r"1,004 rows × 251 inputs .* limit of 2,000"):
        read_dataset(frame, "a", features="y")


def test_a_name_alone_does_not_make_counts_into_dates_or_codes(table):
    counts = np.random.default_rng(0).permutation(300)[:ROWS]
    assert read_dataset(table(**{"visitors to date": counts, "smoker_no": counts, "y": SIZES}), "y").left_out == {}


def test_what_marks_a_hole_among_numbers_marks_one_among_labels(tmp_path):
    (tmp_path / "a.csv").write_text("size,sex\n" + "1.5,f\n2.5,m\nNA,f\n3.5,NA\n4.5,?\n" * 3)
    dataset = read_dataset(tmp_path / "a.csv", "sex")
    assert (dataset.target.labels, dataset.dropped) == (("f", "m"), 6)


def test_units_that_look_like_numbers_and_the_accounting_zero(tmp_path):
    (tmp_path / "a.csv").write_text(
        "staff,floor,sales\nFTE,m2,£000\n3,10.5,$5.50\n7,30.5, $ -   \n4,8.5,$7.25\n9,7,$1.10\n", "utf-8"
    )
    assert read_dataset(tmp_path / "a.csv", "sales").target.values.tolist() == [5.5, 0, 7.25, 1.1]
