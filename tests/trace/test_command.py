"""`trace` as its users meet it: what it returns, shows and refuses, and what an edit leaves."""

import math

import numpy as np
import pytest
from networks import draw, read, retyped, softmax
from openpyxl import load_workbook
from support import ENGINES, all_cells, assert_proved, close, recalculated

import cellgrad
from cellgrad import InputError, name

X = np.array([[0.5, -1.5, 2.5], [1.0, 0.0, -2.0]])


def test_the_callers_arrays_are_neither_changed_nor_shared(tmp_path):
    def doubled(x):
        x *= 2
        return x

    x = X.copy()
    result = cellgrad.trace(doubled, x=x)
    assert x.tolist() == X.tolist()
    x[:] = 9
    result.to_excel(tmp_path / "a.xlsx")
    assert (result.values["x"].tolist(), result.values["result"].tolist()) == (X.tolist(), (2 * X).tolist())
    assert 9 not in all_cells(tmp_path / "a.xlsx").values()


def test_narrow_types_and_lists_are_taken(tmp_path):
    arrays = {"x": np.float32([0.1]), "pixels": np.uint8([255]), "scale": 3, "on": True, "shift": [0.5]}
    result = cellgrad.trace(lambda x, pixels, scale, on, shift: x * scale + pixels / 255 * on + shift, **arrays)
    result.to_excel(tmp_path / "a.xlsx")
    assert_proved(tmp_path / "a.xlsx")
    assert result.values["result"].tolist() == close([float(np.float32(0.1)) * 3 + 1.5])


def test_every_name_has_its_values_in_its_cells(tmp_path):
    def steps(x):
        rows = [name(row + 1, "row") for row in name(x, "again")]
        same = name(name(rows[0], "first") + 0, "same")
        return {"x": x, "pair": (rows[1] * same, np.ones(2)), "copy": x}

    result = cellgrad.trace(steps, x=X)
    result.to_excel(tmp_path / "a.xlsx")
    expected = {"x": X, "again": X, "row": X + 1, "first": X[0] + 1, "same": X[0] + 1, "x result": X, "copy": X}
    expected |= {"pair 1": (X[0] + 1) * (X[1] + 1), "pair 2": np.ones(2)}
    sheet = load_workbook(tmp_path / "a.xlsx", data_only=True)["Steps"]
    assert set(result.cells) == set(result.table["name"]) == set(expected)
    for key, values in expected.items():
        assert result.values[key].tolist() == values.tolist()
        assert [sheet[cell.split("!")[1]].value for cell in result.cells[key].flat] == values.ravel().tolist()


def test_equations_read_as_in_a_book(tmp_path):
    def loss(x, W, U):
        scores = name(x @ W @ x.T + np.triu(np.full((2, 2), -np.inf), 1), "scores")
        last, _ = cellgrad.scan(
            lambda h, row: (name(h @ U + row, "h"), None), np.zeros(2), softmax(scores)[[0, 1, 1, 1]]
        )
        return np.sum(name(np.pad(last, 1), "wide") ** 2, keepdims=True)

    result = cellgrad.trace(cellgrad.grad(loss, "W"), x=X, **draw(0, W=(3, 3), U=(2, 2)))
    result.to_excel(tmp_path / "a.xlsx")
    sheet = load_workbook(tmp_path / "a.xlsx")["Steps"]
    texts = {cell.value for row in sheet.iter_rows() for cell in row}
    assert {"= x · W", "= t1 · xᵀ + mask", "= next ∂/∂h · Uᵀ", "= h padded with 0"} <= texts
    assert any(str(text).startswith("= previous h · U + t") for text in texts)
    assert result.values["scores"][0, 1] == -np.inf
    # A format with conditions shows no minus sign unless it has one of its own.
    assert sheet[result.cells["scores"][0, 0].split("!")[1]].number_format == '[<-1E+290]"−∞";[<0]-0.0000;0.0000'


@pytest.mark.parametrize("engine", ENGINES)
def test_a_bad_edit_gives_words_that_name_its_cause(engine, tmp_path):
    def embedded(tokens, table, scale):
        return table[tokens].sum(axis=0) * scale ** (1 / 3)

    result = cellgrad.trace(embedded, tokens=[2, 0], table=X.T, scale=8)
    result.to_excel(path := tmp_path / "a.xlsx")
    edits = [
        *(
            ({"tokens": [token, 0]}, "out of range", "“tokens” must give whole numbers from 0 to 2")
            for token in (3, -1, 0.5)
        ),
        *(({"tokens": np.array([bad, 0], object)}, "not a number", "“tokens”") for bad in (None, "cat")),
        *(({"table": np.full((3, 2), bad)}, "not a number", "“table”") for bad in (None, "cat")),
        ({"scale": -8}, "undefined", "Type in the yellow cells"),
    ]
    copies = [retyped(result, path, **arrays) for arrays, _, _ in edits]
    for (_, cause, message), sheets in zip(edits, recalculated(*copies, engine=engine), strict=True):
        assert read(sheets, result, "result") == [cause] * 2
        assert message in sheets.value("Steps", 2, 2)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_typed_odd_root_of_a_negative_number_is_undefined_as_in_numpy(tmp_path, engine):
    result = cellgrad.trace(lambda base, power: base**power, base=[2.0, 2.0], power=[0.5, 0.5])
    copy = retyped(result, result.to_excel(tmp_path / "a.xlsx"), base=[-8, -2], power=[1 / 3, 3])
    (sheets,) = recalculated(copy, engine=engine)
    assert read(sheets, result, "result") == ["undefined", -8]


def changes_an_alias(x):
    alias = x
    x += 1
    return alias


def test_a_difference_that_the_given_numbers_hide_is_found():
    def layer(x, bias):
        sums = x
        sums += bias
        return sums * x

    with pytest.raises(InputError, match="in place"):
        cellgrad.trace(layer, x=X, bias=np.zeros(3))


def stores(x):
    x[0] = 1


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: np.round(x), "np.round"),
        (lambda x: x.round(1), r"\.round"),
        (lambda x: round(x.sum()), "np.round"),
        (lambda x: np.sort(x), "np.sort"),
        (lambda x: x.argsort(), r"\.argsort"),
        (lambda x: x.sum().item(), r"\.item"),
        (lambda x: x.flat[0], r"\.flat"),
        (lambda x: x // 2, "np.floor_divide"),
        (lambda x: np.add.outer(x, x), "np.add.outer"),
        (lambda x: x.sum(where=x > 0), "np.sum.*'where'"),
        (lambda x: np.exp(x, out=np.empty(x.shape)), "np.exp.*'out'"),
        (lambda x: np.where(x > 0), "np.where"),
        (lambda x: x.astype(np.float32), "float32"),
        (lambda x: x.T.ravel("K"), "order must be"),
        (lambda x: np.pad(x, 1, "mean"), "np.pad"),
        (lambda x: np.linalg.norm(x, 2), "ord must be"),
        (lambda x: np.tile(x, x.argmax()), "np.tile.*only its first argument"),
        (lambda x: np.split(x, x.argmax()), "np.split.*only its first argument"),
        (lambda x: x[x > 0], "Use np.where"),
        (lambda x: x[x.argmax(0), x.argmax(0)], "two symbols"),
        (lambda x: x[x.argmax(0) - 1], "whole numbers from 0 to 1"),
        (lambda x: x if x.sum() > 0 else -x, "Python `if`"),
        (lambda x: math.exp(x.sum()), "Python number"),
        (lambda x: np.asarray(x), "np.asarray"),
        (lambda x: np.array([x[0], x[1]]), "np.stack"),
        (lambda x: np.array([x[0, 0], x[1, 1]]), "np.stack"),
        (lambda x: np.eye(3)[x.argmax(1)], "one-hot"),
        (lambda x: stores(x) or x, "Assigning"),
        (changes_an_alias, "in place"),
        (lambda x: x + np.random.default_rng().random(), "random"),
        (lambda x: np.log(x), "ln gives inf or nan"),
        (lambda x: (np.sqrt(x) > 1).T, "sqrt gives inf or nan"),
        (lambda x: 1 / (1 + np.exp(1000 * x)), "exp gives inf or nan"),
        (lambda x: np.where(x.min() > 0, np.log(np.tile(x, 9)).sum(), 0), "Guard the terms"),
        (lambda x: None, "The result 'result' must be"),
        (lambda x: {}, "must return an array"),
        (lambda x: {"a b": x, "a": {"b": -x}}, "Two results are called 'a b'"),
        (lambda y: y, "missing a required argument: 'y'"),
        (lambda x: np.ones(1_100_000) * x[0, 0], "does not fit within Excel's 1,048,576 rows"),
        (
            lambda x: cellgrad.scan(lambda h, row: (name(h + row[0], "h"), None), np.ones(17000), x)[0],
            "“h” does not fit",
        ),
        (X, "trace takes a function"),
        (lambda x: np.zeros((2000, 2000)) + x[0, 0], "limit is 3,000,000"),
        (lambda x: np.tanh(np.ones((1800, 1800)) * x[0, 0]).sum(), "limit is 3,000,000"),
    ],
)
def test_what_cannot_be_a_sheet_is_refused_by_name(function, words):
    with pytest.raises(InputError, match=words):
        cellgrad.trace(function, x=X)


@pytest.mark.parametrize(
    ("x", "words"),
    [
        ("cat", "x must be one or more real numbers"),
        ([], "an empty array"),
        ([1j], "complex"),
        ([[1], [1, 2]], "rows differ in length"),
        ([np.nan], "x holds nan"),
        (np.ma.masked_equal([1, -999], -999), "x: some values are masked"),
        (np.zeros(3_000_001, bool), "3,000,001 cells"),
    ],
)
def test_a_bad_argument_is_named(x, words):
    with pytest.raises(InputError, match=words):
        cellgrad.trace(lambda x: x, x=x)
