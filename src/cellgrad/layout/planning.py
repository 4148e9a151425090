"""What gets cells and which way it lies, decided from a calculation alone.

A result gets cells if it is named, read more than once, broadcast, moved or summed over, or if writing it out would
make a formula long. It lies whichever way lets the first long sum over it be one range. Where that is too late, the
sum is split into parts that are ranges, such as a convolution's channels; or it reads a copy that lies its way.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from cellgrad.engine import operations
from cellgrad.engine.lineage import in_order, parents, viewed
from cellgrad.engine.simplified import undefined
from cellgrad.engine.symbols import (
    Applied,
    Array,
    Constant,
    Input,
    Positions,
    Rearranged,
    Symbol,
    apply,
    copy_of,
)
from cellgrad.errors import InputError
from cellgrad.layout.sheet import rectangle
from cellgrad.layout.tiles import Tiling, tilings

MOST_CELLS = 3_000_000
# In characters. They are upper bounds for a sheet of 100,000 rows and 700 columns.
_CELL, _RANGE, _NUMBER, _LONGEST = 10, 22, 22, 160
_WRITTEN_OUT_PRODUCTS, _WRITTEN_OUT_TERMS, _WRITTEN_OUT_PARTS = 4, 9, 2
_SPLITTABLE = (operations.DOT, operations.SUM, operations.LARGEST, operations.SMALLEST)
_COPY_COST = 3  # For each cell, against 1 for a partial sum: a copy shows nothing new.

Shape = tuple[int, int]


def check_cell_count(arrays: Iterable[Array]) -> None:
    if (count := sum(array.size for array in arrays)) > MOST_CELLS:
        raise InputError(f"That takes {count:,} cells or more, and the limit is {MOST_CELLS:,}. Use smaller arrays.")


class _Lines(NamedTuple):
    """The last axis of an operand, as positions in the symbol that will hold it."""

    operand: Symbol
    base: Symbol
    positions: Positions  # A row for each line.

    def shape_in(self, tiling: Tiling, length: int, lines: slice = slice(None)) -> Shape | None:
        """The rectangle that each part of this length fills."""
        parts = self.positions[lines].reshape(-1, length)
        return rectangle(tiling.cells[0][parts], tiling.cells[1][parts])


class _Way(NamedTuple):
    """To read some operands as ranges of one shape. An operand with no tiling is copied."""

    cost: float
    length: int
    shape: Shape
    tilings: Sequence[Tiling | None]


class Plan:
    """`tilings` has every symbol that gets cells, in an order to read them in. It alters the symbols' graph.

    What is `rowwise` must lie along one row.
    """

    def __init__(self, shown: Sequence[Symbol], rowwise: Iterable[Symbol] = ()) -> None:
        self._rowwise = set(rowwise)
        ordered = in_order(shown)
        self._held: dict[Symbol, Tiling | None] = dict.fromkeys(shown)
        self._lengths: dict[Symbol, int] = {}
        self.copies: set[Symbol] = set()
        self._undefined = undefined(ordered)
        # A number for each row of a matrix, such as its sum, stands as those rows do.
        self._upright = {
            one.sources[0]
            for one in ordered
            if isinstance(one, Rearranged) and one.shape == (one.size, 1) and one.sources[0].shape == (one.size,)
        }
        readers = Counter(parent for symbol in ordered for parent in parents(symbol))
        results = {parent for symbol in shown for parent in parents(symbol) if readers[parent] == 1}
        for symbol in ordered:
            if isinstance(symbol, Input) or symbol.label or (readers[symbol] > 1 and isinstance(symbol, Applied)):
                self._hold(symbol)
            is_elementwise = isinstance(symbol, Applied) and not symbol.operation.ranges
            # Where a move gets cells anyway, they can hold the formulas of what it moves.
            is_last_move = isinstance(symbol, Rearranged) and (symbol.label or symbol in results)
            for parent in parents(symbol):
                if isinstance(parent, Applied) and not (
                    (is_elementwise or is_last_move) and parent.size == symbol.size
                ):
                    self._hold(parent)
        check_cell_count(self._held)  # Before the slow part, which can only add cells.
        for symbol in ordered:
            self._lengths[symbol] = self._measure(symbol)
        named = sorted((one for one in ordered if one.label and not one.is_gradient), key=lambda one: one.turn)
        held = [symbol for symbol in in_order([*named, *shown]) if symbol in self._held]
        check_cell_count(held)
        if not undefined(in_order(shown)).keys().isdisjoint(held):
            raise InputError("A branch that np.where does not take sums over inf or nan. Guard the terms, not the sum.")
        self.tilings = {symbol: self._ways(symbol)[0] for symbol in held}

    def _hold(self, symbol: Symbol) -> None:
        # What is undefined in places, as the branch that an IF does not take may be, can only be written out.
        if symbol not in self._undefined:
            self._held.setdefault(symbol)

    def _ways(self, symbol: Symbol) -> list[Tiling]:
        if chosen := self._held.get(symbol):
            return [chosen]
        if symbol.moment or symbol in self._rowwise:
            return [Tiling(symbol.shape, None, None)]
        return tilings(symbol.shape)[:: -1 if symbol in self._upright and isinstance(symbol, Applied) else 1]

    def _length(self, symbol: Symbol) -> int:
        return _CELL if symbol in self._held else self._lengths[symbol]

    def _measure(self, symbol: Symbol) -> int:
        """The length of its formula, once its operands have been given whatever cells keep that short."""
        if isinstance(symbol, Constant):
            return len(repr(symbol.value.item())) + 2 if symbol.size == 1 else _NUMBER
        if not isinstance(symbol, Applied):
            return max(map(self._length, parents(symbol)), default=_CELL)
        operation = symbol.operation
        around = len(operation.formula.opening) + 2 + len(symbol.operands)
        if operation.ranges:
            around = self._arrange(symbol)
        others = [operand for place, operand in enumerate(symbol.operands) if place not in symbol.operation.ranges]
        for operand in sorted(others, key=self._length, reverse=True):
            is_calculation = isinstance(operand, Applied) or (
                isinstance(operand, Rearranged) and self._length(operand) > _NUMBER
            )
            if around + sum(map(self._length, others)) > _LONGEST and is_calculation:
                self._hold(operand)
        return around + sum(map(self._length, others))

    def _arrange(self, symbol: Applied) -> int:
        """Lay out the operands that are read as lines. Returns the length of their part of the formula."""
        operation = symbol.operation
        operands = [symbol.operands[place] for place in operation.ranges]
        count, is_look_up = operands[0].shape[-1], len(symbol.operands) > len(operands)
        if not is_look_up and count <= (_WRITTEN_OUT_PRODUCTS if len(operands) > 1 else _WRITTEN_OUT_TERMS):
            return count * sum(self._length(operand) + 1 for operand in operands) + _CELL
        lines = [_Lines(operand, *viewed(operand)) for operand in operands]
        lines = [one._replace(positions=one.positions.reshape(-1, count)) for one in lines]
        way = next(
            way
            for way in sorted(self._candidates(symbol, lines, is_look_up), key=lambda way: way.cost)
            if self._is_whole(lines, way)
        )
        read = {
            id(one.operand): self._settle(one, tiling, way, symbol)
            for one, tiling in zip(lines, way.tilings, strict=True)
        }
        symbol.operands = [read.get(id(operand), operand) for operand in symbol.operands]
        one_range = len(operation.formula.opening) + len(operands) * _RANGE
        if (parts := count // way.length) == 1:
            return one_range
        # Through a copy, since a constant that is reshaped becomes a new one, without its cells.
        split = (copy_of(operand).reshape(*operand.shape[:-1], parts, way.length) for operand in symbol.operands)
        partial = apply(operation, *split)
        symbol.operation, symbol.operands = operations.SUM if operation is operations.DOT else operation, [partial]
        if parts <= _WRITTEN_OUT_PARTS:
            return parts * one_range
        usual = tilings(symbol.shape)[0]
        is_few = parts <= _WRITTEN_OUT_TERMS and usual.across is not None and symbol not in self._rowwise
        self._rowwise.update([partial] * (symbol in self._rowwise))
        partial.moment = symbol.moment
        self._held[partial] = (
            Tiling(partial.shape, usual.down, usual.across) if is_few and not symbol.moment else self._ways(partial)[0]
        )
        return min(parts, _WRITTEN_OUT_TERMS) * (_CELL + 1) + _CELL

    def _candidates(self, symbol: Applied, lines: Sequence[_Lines], is_look_up: bool) -> Iterator[_Way]:
        """Judged by each operand's first line alone. The last, a copy of each, always works."""
        count = lines[0].positions.shape[1]
        lengths = [count]
        if symbol.operation in _SPLITTABLE:
            lengths += [length for length in range(count // 2, 3, -1) if count % length == 0]
        options = [[*self._ways(one.base), None] for one in lines]
        for length in lengths:
            parts = count // length
            shapes = [
                [way and one.shape_in(way, length, slice(1)) for way in ways]
                for one, ways in zip(lines, options, strict=True)
            ]
            for chosen in product(*(range(len(ways)) for ways in options)):
                ways = [options[side][place] for side, place in enumerate(chosen)]
                found = {shapes[side][place] for side, place in enumerate(chosen) if ways[side]} or {(1, length)}
                shape = found.pop()
                lies_two_ways = (
                    len(lines) > 1 and lines[0].base is lines[1].base and all(ways) and chosen[0] != chosen[1]
                )
                is_no_range = found or lies_two_ways or (parts > 1 and not all(ways))
                if is_no_range or not shape or (is_look_up and min(shape) > 1):
                    continue
                if shape[0] > 1 and any(one.base in self._rowwise for one in lines):
                    continue
                cost = 0.0 if parts == 1 else 1 if parts <= _WRITTEN_OUT_PARTS else parts * symbol.size
                for side, (one, way, place) in enumerate(zip(lines, ways, chosen, strict=True)):
                    is_new = way and one.base not in self._held
                    cost += _COPY_COST * one.operand.size if not way else (is_new and one.base.size) or 0
                    cost += 0.2 / (1 + side) * bool(way and place)  # Turn the weights sooner than the data.
                yield _Way(cost, length, shape, ways)

    @staticmethod
    def _is_whole(lines: Sequence[_Lines], way: _Way) -> bool:
        pairs = zip(lines, way.tilings, strict=True)
        return all(not tiling or one.shape_in(tiling, way.length) == way.shape for one, tiling in pairs)

    def _settle(self, lines: _Lines, tiling: Tiling | None, way: _Way, reader: Symbol) -> Symbol:
        """What the reader is to read in place of this operand."""
        if tiling:
            self._held[lines.base] = tiling
            return lines.operand
        copy = copy_of(lines.operand.reshape(-1, *way.shape))
        usual = Tiling(copy.shape, 0 if way.shape[0] == 1 else 1, 0 if way.shape[1] == 1 else 2)
        self._held[copy] = Tiling(copy.shape, None, None) if lines.base in self._rowwise else usual
        self.copies.add(copy)
        return copy.reshape(lines.operand.shape)
