import numpy as np
import pytest
from support import ENGINES, all_cells, assert_proved, close, recalculated

from cellgrad.engine.symbols import Input
from cellgrad.layout import theme
from cellgrad.layout.sheet import Workbook
from cellgrad.xlsx.writer import save

UNARY = [
    lambda a: -a,
    lambda a: a**2,
    np.square,
    np.tanh,
    np.abs,
    lambda a: np.exp(np.minimum(a, 3)),
    lambda a: np.log(1 + a * a),
    lambda a: np.sqrt(np.abs(a) + 0.5),
    lambda a: a.T,
    lambda a: a[::-1],
    lambda a: -2.5 * a,
    lambda a: 1 - a,
    lambda a: a - np.max(a, axis=1, keepdims=True),
    lambda a: np.sum(a, axis=0) + a,
    lambda a: a * np.mean(np.abs(a)),
    lambda a: a + np.sum(np.square(a)) / np.sum(np.abs(a) + 1),
]
BINARY = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b,
    lambda a, b: a / (1 + b**2),
    lambda a, b: a @ b,
    lambda a, b: a @ b.T,
    np.maximum,
    lambda a, b: np.where(a > 0.123, a, b),
    lambda a, b: np.where(np.eye(3, dtype=bool), a, b),
    lambda a, b: np.concatenate([a[:1], b[1:]]),
    lambda a, b: a - np.sum(a * b, axis=-1, keepdims=True),
]


def random_tree(random, depth):
    if depth == 0:
        leaf = random.integers(3)
        return lambda leaves: leaves[leaf]
    operation = (UNARY + BINARY)[random.integers(len(UNARY + BINARY))]
    parts = [random_tree(random, random.integers(depth)) for _ in range(1 + (operation in BINARY))]
    return lambda leaves: operation(*(part(leaves) for part in parts))


def put(sheet, symbol, top, left):
    down, across = np.indices(symbol.shape)
    return sheet.put(symbol, top + down, left + across, theme.CALCULATED)


@pytest.mark.parametrize("engine", ENGINES)
def test_random_trees_give_numpys_values(tmp_path, engine):
    random, workbook = np.random.default_rng(0), Workbook("Trees")
    sheet, expected = workbook.add_sheet("It's a sheet"), {}
    for number in range(300):
        arrays, tree = random.normal(size=(3, 3, 3)), random_tree(random, 4)
        leaves = [Input(array) for array in arrays]
        for place, symbol in enumerate([*leaves, tree(leaves)]):
            put(sheet, symbol, 1 + 4 * number, 1 + 4 * place)
        expected |= {
            (1 + 4 * number + row, 13 + column): value for (row, column), value in np.ndenumerate(tree(arrays))
        }
    path = save(workbook, tmp_path / "trees.xlsx")
    (result,) = recalculated(path, engine=engine)
    assert {cell: result.value(sheet.name, *cell) for cell in expected} == close(expected)
    assert_proved(path)


@pytest.mark.parametrize(
    ("calculate", "formula"),
    [
        (lambda m, rate: -(m**2), "=-(A1^2)"),
        (lambda m, rate: (-m) ** 2, "=(-A1)^2"),
        (lambda m, rate: (m**2) ** 2, "=(A1^2)^2"),
        (lambda m, rate: m - (m - rate), "=A1-(A1-$E$1)"),
        (lambda m, rate: m * -2, "=A1*(-2)"),
        (lambda m, rate: m / np.sum(m, axis=1, keepdims=True), "=A1/SUM($A1:$C1)"),
        (lambda m, rate: m - np.mean(m, axis=0), "=A1-AVERAGE(A$1:A$3)"),
        (lambda m, rate: m @ m.T, "=SUMPRODUCT($A1:$C1,$A$1:$C$1)"),
        (lambda m, rate: m @ m, "=$A1*A$1+$B1*A$2+$C1*A$3"),
        (lambda m, rate: m * np.sum(np.square(m)), "=A1*SUMSQ($A$1:$C$3)"),
        (lambda m, rate: m * np.sum(np.abs(m)), '=A1*(SUMIF($A$1:$C$3,">0")-SUMIF($A$1:$C$3,"<0"))'),
    ],
)
def test_formulas_are_as_a_person_would_type_them(tmp_path, calculate, formula):
    workbook, matrix, rate = Workbook("Forms"), Input(np.arange(1, 10).reshape(3, 3)), Input(0.1)
    sheet = workbook.add_sheet("S")
    put(sheet, matrix, 1, 1)
    sheet.put(rate, 1, 5, theme.EDITABLE)
    put(sheet, calculate(matrix, rate), 5, 1)
    assert all_cells(save(workbook, tmp_path / "forms.xlsx"))["S", 5, 1] == formula
