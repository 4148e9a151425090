"""Worked steps: a cell's expression with numbers where the formula has references."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cellgrad.engine.expressions import Cell, Expression, Leaf, Literal, expressions, spell
from cellgrad.engine.symbols import Input, Positions, Symbol


class WrittenOut:
    """A layout's cells, as if no two were side by side, so that every sum shows its terms."""

    def __init__(self, holds: Callable[[Symbol], bool]) -> None:
        self.holds = holds

    def range_shape(self, symbol: Symbol, lines: Positions) -> None:
        return None


def element(symbol: Symbol, position: int, cells: WrittenOut) -> Expression:
    return next(expressions(symbol, np.array([position]), cells))[1]


def number_text(value: Any) -> str:
    return value if isinstance(value, str) else f"{value + 0.0:.6g}".replace("-", "−")


def worked_step(symbol: Symbol, position: int, cells: WrittenOut) -> str:
    """Such as `1 × 0.8 + 1 × 0.2 = 1`; just the value, if the cell only repeats another."""

    def number(leaf: Leaf) -> tuple[list[Any], bool]:
        assert isinstance(leaf, Cell | Literal)
        shown = number_text(leaf.values[0] if isinstance(leaf, Literal) else leaf.symbol.value.flat[leaf.positions[0]])
        return [shown], shown.startswith("−")

    result = number_text(symbol.value.flat[position])
    if isinstance(symbol, Input):
        return result
    try:
        expression = element(symbol, position, cells)
    except LookupError:  # A look-up or a regression reads whole ranges, which cannot be written out.
        return result
    working = "".join(spell(expression, lambda operation: operation.printed, number)[0])
    return result if working == result else f"{working} = {result}"
