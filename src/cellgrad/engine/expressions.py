"""From a symbol to the expressions of its elements.

Elements that are calculated alike share one expression, whose leaves hold an array of positions, so
the work grows with the number of different formulas and not with the number of cells.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cellgrad.engine import operations
from cellgrad.engine.lineage import Linked, Recorded
from cellgrad.engine.operations import ATOM, Operation, Spelling
from cellgrad.engine.symbols import Applied, Constant, Positions, Rearranged, Symbol


class Cell(NamedTuple):
    symbol: Symbol
    positions: Positions


class Range(NamedTuple):
    first: Cell
    last: Cell


class Literal(NamedTuple):
    values: NDArray[Any]


class Call(NamedTuple):
    operation: Operation
    operands: "list[Expression]"


Expression: TypeAlias = Cell | Range | Literal | Call


class Cells(Protocol):
    """What a layout tells the engine, without giving away an address."""

    def holds(self, symbol: Symbol) -> bool:
        """Whether the symbol has cells, and so is referred to and not written out."""

    def range_shape(self, symbol: Symbol, lines: Positions) -> tuple[int, int] | None:
        """The rectangle that each row of positions fills, if they all fill one."""


class _Moment(NamedTuple):
    """Inside a run: which occurrence each element belongs to."""

    recorded: Mapping[Symbol, Recorded]
    steps: Positions


class _Found(NamedTuple):
    symbol: Symbol
    positions: Positions
    moment: _Moment | None
    is_cell: bool = False


class _Fork(Exception):
    """The elements in hand are not all calculated alike."""

    def __init__(self, choice: Positions) -> None:
        self.choice = choice


def expressions(symbol: Symbol, positions: Positions, cells: Cells) -> Iterator[tuple[Positions, Expression]]:
    """Group these elements by how they are calculated: (indices into `positions`, their expression)."""
    pending = [np.arange(len(positions))]
    while pending:
        chosen = pending.pop()
        try:
            yield chosen, _expand(_follow(symbol, positions[chosen], None, cells, defining=True), cells)
        except _Fork as fork:
            ordered, ends = chosen[fork.choice.argsort(kind="stable")], np.bincount(fork.choice).cumsum().tolist()
            pending += [ordered[begin:end] for begin, end in pairwise([0, *ends]) if begin < end]


def find_cells(symbol: Symbol, cells: Cells) -> Cell | None:
    """The cells that already hold this symbol's elements, if they all lie in one block."""
    try:
        found = _follow(symbol, np.arange(symbol.size), None, cells)
    except _Fork:
        return None
    return Cell(found.symbol, found.positions) if found.is_cell else None


def _follow(
    symbol: Symbol, positions: Positions, moment: _Moment | None, cells: Cells, defining: bool = False
) -> _Found:
    """Pass through everything that only moves values, up to a cell, a constant or a calculation."""
    while True:
        if not defining:
            if cells.holds(symbol):
                return _Found(symbol, positions, None, True)
            if moment and symbol in moment.recorded and cells.holds(moment.recorded[symbol]):
                return _Found(moment.recorded[symbol], moment.steps * symbol.size + positions, None, True)
        if isinstance(symbol, Recorded):
            steps, positions = np.divmod(positions, symbol.traced.size)
            moment, symbol = _Moment(symbol.siblings, steps), symbol.traced
            continue
        defining = False
        if isinstance(symbol, Rearranged):
            positions, source = symbol.positions[positions], 0
            if len(symbol.sources) > 1:
                source = _agreed(symbol.starts.searchsorted(positions, "right") - 1)
                positions = positions - symbol.starts[source]
            symbol = symbol.sources[source]
        elif isinstance(symbol, Linked) and moment:
            width = symbol.size // symbol.rows.shape[1]
            row, offset = np.divmod(positions, width)
            positions = symbol.rows[moment.steps, row] * width + offset
            symbol, moment = symbol.sources[_agreed(symbol.choice[moment.steps])], None
        else:
            return _Found(symbol, positions, moment)


def _agreed(choice: Positions) -> int:
    first: int = choice.item(0)
    if choice.size > 1 and np.count_nonzero(choice != first):
        raise _Fork(choice)
    return first


def _broadcast(shape: tuple[int, ...], target: tuple[int, ...], positions: Positions) -> Positions:
    """Which element of an operand each of these elements of the result reads."""
    if shape == target:
        return positions
    size = math.prod(shape)
    if size == 1:
        return np.zeros(positions.shape, np.intp)
    if shape == target[-len(shape) :]:
        return positions % size
    index = np.unravel_index(positions, target)[len(target) - len(shape) :]
    return np.asarray(np.ravel_multi_index(index, shape, mode="clip"))


def _operand(found: _Found, operand: Symbol, cells: Cells) -> _Found:
    return _follow(operand, _broadcast(operand.shape, found.symbol.shape, found.positions), found.moment, cells)


def _expand(found: _Found, cells: Cells) -> Expression:
    symbol = found.symbol
    if found.is_cell:
        return Cell(symbol, found.positions)
    if isinstance(symbol, Constant):
        return Literal(symbol.value.reshape(-1)[found.positions])
    if not isinstance(symbol, Applied):
        raise LookupError(f"An input of shape {symbol.shape} is used in a formula but has no cell.")
    if symbol.operation.ranges:
        return _expand_over_ranges(found, symbol, cells)
    operands = [_expand(_operand(found, operand, cells), cells) for operand in symbol.operands]
    # TRUE needs its arithmetic, even a factor of 1, to become a number.
    has_boolean = any(operand.dtype == bool for operand in symbol.operands)
    return Call(symbol.operation, operands) if has_boolean else _call(symbol.operation, operands)


def _is_always(expression: Expression, number: float) -> bool:
    if not isinstance(expression, Literal) or expression.values.dtype.kind != "f":
        return False
    return bool(_agreed((expression.values == number).astype(np.intp)))


def _call(operation: Operation, operands: list[Expression]) -> Expression:
    """Without the terms that are a written 0, or the factors that are a written 1."""
    if operation is operations.MULTIPLY:
        if zeros := [operand for operand in operands if _is_always(operand, 0)]:
            return zeros[0]
    elif operation is not operations.ADD:
        return Call(operation, operands)
    kept = [operand for operand in operands if not _is_always(operand, operation is operations.MULTIPLY)]
    return Call(operation, kept) if len(kept) > 1 else (kept or operands)[0]


class _Lines:
    """The last axis of an operand, for each element of a result."""

    def __init__(self, found: _Found, operand: Symbol, cells: Cells) -> None:
        self.operand, self.moment, self.cells = operand, found.moment, cells
        self.length = operand.shape[-1]
        self.lines = _broadcast(operand.shape[:-1], found.symbol.shape, found.positions)

    @cached_property
    def _distinct(self) -> tuple[Positions, Positions]:
        """One element for each line, and each element's place among those: a wide layer reads few lines many times."""
        keys = self.lines + (self.moment.steps * math.prod(self.operand.shape[:-1]) if self.moment else 0)
        each = np.arange(len(keys))
        if not np.count_nonzero(keys[1:] <= keys[:-1]):
            return each, each
        keys = keys - keys.min()
        if (span := keys.max() + 1) > 4 * len(keys):
            return np.unique(keys, return_index=True, return_inverse=True)[1:]
        readers = np.full(span, -1)  # Keys that lie close together need no sorting.
        readers[keys] = each
        return readers[readers >= 0], (np.cumsum(readers >= 0) - 1)[keys]

    def terms(self) -> list[Expression]:
        starts = self.lines * self.length
        found = (_follow(self.operand, starts + term, self.moment, self.cells) for term in range(self.length))
        return [_expand(term, self.cells) for term in found]

    def ranges(self, through: Operation | None = None) -> tuple[list[Expression], Any]:
        """The lines as a range, or as the ranges that `through` is applied to; and the ranges' one shape."""
        distinct, spread = self._distinct
        positions = self.lines[distinct, None] * self.length + np.arange(self.length)
        moment = self.moment and self.moment._replace(steps=self.moment.steps[distinct, None])
        try:
            found = [_follow(self.operand, positions, moment, self.cells)]
            if through:
                node = found[0].symbol
                if found[0].is_cell or not isinstance(node, Applied) or node.operation is not through:
                    return [], None
                found = [_operand(found[0], operand, self.cells) for operand in node.operands]
        except _Fork as fork:
            if (fork.choice != fork.choice[:, :1]).any():
                return [], None
            raise _Fork(fork.choice[spread, 0]) from None
        shapes = {self.cells.range_shape(one.symbol, one.positions) if one.is_cell else None for one in found}
        if len(shapes) > 1 or None in shapes:
            return [], None
        ends = [[Cell(one.symbol, one.positions[spread, end]) for end in (0, -1)] for one in found]
        return [Range(*pair) for pair in ends], shapes.pop()


def _expand_over_ranges(found: _Found, symbol: Applied, cells: Cells) -> Expression:
    operation = symbol.operation
    lines = {index: _Lines(found, symbol.operands[index], cells) for index in operation.ranges}
    if operation is operations.DOT:
        return _dot(lines[0], lines[1])
    if len(symbol.operands) == 1:
        return _reduction(operation, lines[0])
    operands = []
    for index, operand in enumerate(symbol.operands):
        operands += lines[index].ranges()[0] if index in lines else [_expand(_operand(found, operand, cells), cells)]
    if len(operands) < len(symbol.operands):
        raise LookupError(f"{operation.formula.opening}…) needs its values side by side in cells.")
    return Call(operation, operands)


def _combined(operation: Operation, terms: list[Expression]) -> Expression:
    return _call(operation, terms) if len(terms) > 1 else terms[0]


def _dot(left: _Lines, right: _Lines) -> Expression:
    if left.length > 2:
        (first, first_shape), (second, second_shape) = left.ranges(), right.ranges()
        # SUMPRODUCT of a row and a column is an error, so those are written out.
        if first_shape and first_shape == second_shape:
            return (
                Call(operations.SQUARE, first)
                if left.operand is right.operand
                else Call(operations.DOT, first + second)
            )
    pairs = zip(left.terms(), right.terms(), strict=True)
    return _combined(operations.ADD, [_call(operations.MULTIPLY, list(pair)) for pair in pairs])


def _reduction(operation: Operation, lines: _Lines) -> Expression:
    if lines.length > 1:
        if ranges := lines.ranges()[0]:
            return Call(operation, ranges)
        if operation is operations.SUM:
            if ranges := lines.ranges(operations.MULTIPLY)[0]:
                return Call(operations.DOT, ranges)
            if ranges := lines.ranges(operations.SQUARE)[0]:
                return Call(operations.SQUARE, ranges)
            # SUMPRODUCT(ABS(range)) is silently wrong in some programs.
            if ranges := lines.ranges(operations.ABSOLUTE)[0]:
                signs = [Literal(np.array([sign], object)) for sign in (">0", "<0")]
                return Call(operations.SUBTRACT, [Call(operations.SUM_IF, [*ranges, sign]) for sign in signs])
    if operation is operations.COUNT or operation is operations.COUNT_FILLED:
        return Call(operation, lines.terms())
    return _combined(operations.ADD if operation is operations.SUM else operation, lines.terms())


Leaf: TypeAlias = Cell | Range | Literal


def spell(
    expression: Expression, spelling: Callable[[Operation], Spelling], leaf: Callable[[Leaf], tuple[list[Any], bool]]
) -> tuple[list[Any], int, bool]:
    """An expression's pieces of text, its precedence and whether it opens with a minus sign.

    `leaf` gives a leaf's pieces and whether it is negative.
    """
    if not isinstance(expression, Call):
        pieces, negative = leaf(expression)
        return pieces, operations.MULTIPLICATION if negative else ATOM, negative
    form = spelling(expression.operation)
    pieces, negative = [form.opening], expression.operation is operations.NEGATE
    for position, operand in enumerate(expression.operands):
        inner, precedence, inner_negative = spell(operand, spelling, leaf)
        doubled_sign = inner_negative and position > 0 and operations.ADDITION <= form.precedence < ATOM
        if form.needs_brackets(position, precedence) or doubled_sign:
            inner = ["(", *inner, ")"]
        elif position == 0 and not form.opening:
            negative = inner_negative
        pieces += [form.separator, *inner] if position else inner
    return [*pieces, form.closing], form.precedence, negative


def leaves(expression: Expression) -> Iterator[Leaf]:
    if isinstance(expression, Call):
        for operand in expression.operands:
            yield from leaves(operand)
    else:
        yield expression
