import numpy as np
import pytest

from cellgrad.engine.functions import rounded
from cellgrad.engine.symbols import Input
from cellgrad.engine.worked import WrittenOut, worked_step


def test_the_same_expression_is_the_same_symbol():
    x = Input([1.0, 2.0])
    assert np.exp(x * 2)[1:] is np.exp(x * 2)[1:]
    assert x * 2 is not x * 3


@pytest.mark.parametrize("misuse", [lambda x: bool(x[0] > 0), np.sort, np.round, lambda x: x % 2, np.asarray])
def test_what_has_no_formula_raises(misuse):
    with pytest.raises(TypeError):
        misuse(Input([1.0, 2.0]))


@pytest.mark.parametrize(
    ("value", "decimals", "expected"),
    [
        (2.5, 0, 3),
        (-2.5, 0, -3),
        (2.675, 2, 2.68),
        (1.005, 2, 1.01),
        (1234.5, -1, 1230),
        (0.4999999999, 0, 0),
        (0, 10, 0),
    ],
)
def test_rounding_is_a_spreadsheets(value, decimals, expected):
    assert rounded(np.float64(value), decimals) == expected


def test_a_worked_step_has_numbers_for_references():
    x, w = Input([1, -2]), Input([[0.8], [0.2]])
    cells = WrittenOut(lambda symbol: isinstance(symbol, Input))
    assert worked_step(x @ w, 0, cells) == "1 × 0.8 + (−2 × 0.2) = 0.4"
    assert worked_step(x**2, 1, cells) == "(−2)² = 4"
