"""What an edit can break: for each block of inputs, the conditions under which the results mean something."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cellgrad.engine import operations
from cellgrad.engine.functions import if_error, overflows
from cellgrad.engine.symbols import Array, Input, Symbol, apply
from cellgrad.layout.addresses import Area
from cellgrad.layout.sheet import Block, Condition, Sheet

NOT_A_NUMBER, UNKNOWN_LABEL, OUT_OF_RANGE = "not a number", "unknown label", "out of range"
_WATCHED_BELOW = 1000  # Rows under a table in which new data would be noticed.


class Rank(IntEnum):
    """One edit can break several rules. The highest rank names its cause; the lower ones only follow from it."""

    ERROR = 0
    VALUE = 1
    TYPE = 2
    ORDER = 3
    SHAPE = 4


class Rule(NamedTuple):
    about: Sequence[Array]  # Whatever is calculated from one of these needs the rule to hold.
    holds: Array
    rank: Rank
    cause: str  # Short enough for a result's cell.
    message: str


class Limits(NamedTuple):
    low: float
    high: float
    below: bool = False  # Whether `high` itself is ruled out.
    not_zero: bool = False

    def __str__(self) -> str:
        upper = f"up to, but not at, {self.high:g}" if self.below else f"to {self.high:g}"
        return f"from {self.low:g} {upper}" + ", and not 0" * self.not_zero


class Limited(Input):
    """Inputs that make sense only within limits."""

    limits: Limits


class Fillable(Input):
    """Inputs of which any may be left empty."""


def limited(values: ArrayLike, limits: Limits) -> Limited:
    symbol = Limited(values)
    symbol.limits = limits
    return symbol


_SHARE, _SIZE = Limits(0, 1, below=True), Limits(0, 1e6)
SETTING_LIMITS = {
    **dict.fromkeys(("momentum", "rho", "beta_1", "beta_2", "decay", "dropout"), _SHARE),
    **dict.fromkeys(("learning_rate", "l1", "l2", "initial_total", "tolerance"), _SIZE),
    "epsilon": Limits(0, 1, not_zero=True),
    "nudge": Limits(1e-9, 1e9),
    "patience": Limits(1, 1e9),
}


def _named(block: Block) -> str:
    return f"“{block.label}” on {block.sheet.name}" if block.label else f"an input on {block.sheet.name}"


def _counted(operation: operations.Operation, sheet: Sheet, area: Area, value: float) -> Symbol:
    return apply(operation, sheet.region(area), value=np.array(value))


def has_holes(symbol: Symbol) -> bool:
    """Inputs that start with empty cells may have them anywhere."""
    return isinstance(symbol, Fillable) or (symbol.dtype == object and None in symbol.value.ravel().tolist())


def value_rules(block: Block) -> Iterator[Rule]:
    """A spreadsheet counts an empty cell as 0 without a word, and inside a SUMPRODUCT text too."""
    symbol, sheet, area = block.symbol, block.sheet, block.area()
    if symbol.value.dtype.kind == "f":
        holds = _counted(operations.COUNT, sheet, area, symbol.size) == symbol.size
        what = f"A cell of {_named(block)}" if symbol.size > 1 else f"The cell for {_named(block)}"
        yield Rule([symbol], holds, Rank.TYPE, NOT_A_NUMBER, f"{what} is empty or is not a number. Type a number.")
    elif has_holes(symbol) and str not in (kinds := list(map(type, symbol.value.flat))):
        counts = [_counted(how, sheet, area, kinds.count(float)) for how in (operations.COUNT, operations.COUNT_FILLED)]
        holds = counts[0] == counts[1]
        message = f"A cell of {_named(block)} is not a number. Type a number, or clear it."
        yield Rule([symbol], holds, Rank.TYPE, NOT_A_NUMBER, message)
    if isinstance(symbol, Limited):
        # In the order of their cells, they are one range whichever way the block lies.
        limits, cells = symbol.limits, symbol.reshape(-1)[np.lexsort((block.columns, block.rows))]
        lowest, highest = (np.min(cells), np.max(cells)) if symbol.size > 1 else (symbol.reshape(()),) * 2
        tests = [lowest >= limits.low, highest < limits.high if limits.below else highest <= limits.high]
        if limits.not_zero:
            zeros = apply(operations.COUNT_IF, cells, 0)
            tests.append(zeros == 0 if symbol.size > 1 else np.abs(lowest) > 0)
        message = f"A number is out of range: {_named(block)} must be {limits}."
        yield Rule([symbol], np.all(np.stack(tests), axis=0), Rank.VALUE, OUT_OF_RANGE, message)


def label_rule(block: Block, all_known: Array) -> Rule:
    message = f"A cell of {_named(block)} is empty or holds an unknown label. Pick one from its list."
    return Rule([block.symbol], all_known, Rank.VALUE, UNKNOWN_LABEL, message)


def shade_unknown(block: Block, labels: Sequence[str]) -> None:
    """Mark the cells that hold none of these labels, in any letter case."""
    is_unknown = "AND(" + ",".join(f'{{cell}}<>"{label}"' for label in labels) + ")"
    block.sheet.conditions.append(Condition([block.area()], is_unknown, "bad cell"))


def order_rule(sheet: Sheet, about: Sequence[Array]) -> Iterator[Rule]:
    """For a table that is read by position, and whose first column holds fixed numbers, such as 1, 2, 3."""
    keys = [block for block in sheet.blocks if isinstance(block.symbol, Input) and block.columns.max() == 1]
    if not keys or any(block.symbol.value.dtype.kind != "f" for block in keys):
        return
    rows = np.concatenate([block.rows for block in keys])
    top, bottom = int(rows.min()), int(rows.max())
    column = np.zeros(bottom - top + 1)
    column[rows - top] = np.concatenate([block.symbol.value.ravel() for block in keys])
    if len(column) > 1:
        # Any other order has other neighbours; and the reverse order, which has not, has another first row.
        upper, lower = (sheet.region(Area(top + shift, 1, bottom - 1 + shift, 1)) for shift in (0, 1))
        neighbours = apply(operations.DOT, upper, lower, value=column[:-1] @ column[1:])
        first = _counted(operations.SUM, sheet, Area(top, 1, top, 1), column[0])
        is_same = np.abs(neighbours - neighbours.value) <= 1e-13 * neighbours.value
        message = f"The rows on {sheet.name} have been sorted, and formulas read them by their places. Undo that."
        yield Rule(about, np.logical_and(first == column[0], is_same), Rank.ORDER, "rows sorted", message)


def column_rule(blocks: Sequence[Block], right: int) -> Rule:
    """For inputs with a column for each case, which are the only numbers in their rows as far as this column."""
    sheet, count = blocks[0].sheet, sum(block.symbol.size for block in blocks)
    area = blocks[0].area()._replace(bottom=max(block.area().bottom for block in blocks), right=right)
    holds = _counted(operations.COUNT, sheet, area, count) <= count
    message = f"A number was added beside the inputs on {sheet.name}, where no formula reads it. Undo that."
    return Rule([block.symbol for block in blocks], holds, Rank.ORDER, "column added", message)


def _stacks(placed: Sequence[tuple[Area, Block]]) -> list[list[Block]]:
    """Inputs of one row each that lie directly under one another, and so look like one table. From the top down."""
    by_end: dict[tuple[int, int], list[Block]] = {}
    for area, block in placed:
        if area.top == area.bottom:
            by_end[area.top, area.left] = [*by_end.pop((area.top - 1, area.left), []), block]
    return [stack for stack in by_end.values() if len(stack) > 1]


def _stack_rule(blocks: Sequence[Block]) -> Rule:
    """For inputs of one row each that stand on top of one another, and so look like one table."""
    sheet, first, bottom = blocks[0].sheet, blocks[0].area(), blocks[-1].area().bottom
    height = bottom - first.top + 1
    holds = _counted(operations.ROWS, sheet, first._replace(bottom=bottom), height) == height
    message = f"A row was inserted or deleted on {sheet.name}. Undo that."
    return Rule([block.symbol for block in blocks], holds, Rank.SHAPE, "rows changed", message)


def workings_rules(sheet: Sheet) -> Iterator[Rule]:
    """For a sheet that is one long table of formulas. Sums over its rows would pass over a lost or moved one."""
    about = [block.symbol for block in sheet.blocks if not isinstance(block.symbol, Input)]
    bottom = max(int(block.rows.max()) for block in sheet.blocks)
    holds = _counted(operations.ROWS, sheet, Area(3, 1, bottom, 1), bottom - 2) == bottom - 2
    yield Rule(about, holds, Rank.SHAPE, "rows changed", f"A row was inserted or deleted on {sheet.name}. Undo that.")
    yield from order_rule(sheet, about)


def formula_rule(outcome: Array, about: Array, where: str) -> Rule:
    """For workings that end in one number. Overflow passes: that is a run blowing up, which has its own words."""
    holds = np.logical_or(apply(operations.IS_NUMBER, outcome), overflows(outcome))
    message = f"The formulas {where} are broken: cells there were sorted, inserted, deleted or typed over. Undo that."
    return Rule([about], holds, Rank.ERROR, "broken formula", message)


def shape_rules(sheet: Sheet, blocks: Sequence[Block]) -> Iterator[Rule]:
    """A formula reads a fixed number of rows, and would pass over any more. Columns side by side share their rules."""
    placed = sorted(((block.area(), block) for block in blocks), key=lambda pair: (pair[0][::2], pair[0].left))
    yield from map(_stack_rule, _stacks(placed))
    for (top, bottom), members in groupby(placed, lambda pair: pair[0][::2]):
        tables: list[tuple[Area, list[Block]]] = []
        for area, block in members if bottom > top else ():
            if tables and tables[-1][0].right + 1 == area.left:
                tables[-1] = (tables[-1][0]._replace(right=area.right), [*tables[-1][1], block])
            else:
                tables.append((area, [block]))
        for area, columns in tables:
            yield from _row_rules(sheet, area, columns)


def _row_rules(sheet: Sheet, area: Area, blocks: Sequence[Block]) -> Iterator[Rule]:
    about, (last, free) = [block.symbol for block in blocks], _beneath(sheet, area)
    mend = "This workbook has formulas for a fixed number of rows: undo that, or make it again from the new data."
    whole = Area(area.top - 1, area.left, last, area.left)
    height = last - whole.top + 1
    holds = _counted(operations.ROWS, sheet, whole, height) == height
    yield Rule(about, holds, Rank.SHAPE, "rows changed", f"A row was inserted or deleted on {sheet.name}. {mend}")
    if free:
        # It starts on the last row, so that it stretches over a row inserted just below.
        right = area.left
        cells: list[object] = [0.0]
        if last == area.bottom:
            right = area.right
            cells = [cell for block in blocks for cell in block.symbol.value.ravel()[block.rows == last].tolist()]
        # A new row has numbers in it, whereas a note has none; unless the table has no numbers either.
        numbers = sum(isinstance(cell, float) for cell in cells)
        counting = operations.COUNT if numbers else operations.COUNT_FILLED
        count = numbers or len(cells) - cells.count(None)
        # Against the last row as it is now, since an empty cell in it may be filled.
        alone, stretched = (
            _counted(counting, sheet, Area(last, area.left, end, right), count) for end in (last, last + free)
        )
        holds = stretched <= alone
        message = f"Something was added below the inputs on {sheet.name}. {mend}"
        yield Rule(about, if_error(holds, True), Rank.SHAPE, "row added", message)


def _beneath(sheet: Sheet, area: Area) -> tuple[int, int]:
    """The last row of the numbers that carry on down the area's first column, and how many empty rows follow."""
    numbers: set[int] = set()
    taken = [area.bottom + _WATCHED_BELOW + 1]
    for block in sheet.blocks:
        below = (block.rows > area.bottom) & (block.columns >= area.left) & (block.columns <= area.right)
        taken += np.flatnonzero(np.bincount(block.rows[below])).tolist()  # Each row once.
        if block.symbol.value.dtype.kind == "f" and block.instead != "cause":  # A rule must not read what it gates.
            numbers.update(block.rows[below & (block.columns == area.left)].tolist())
    last = area.bottom
    while last + 1 in numbers:
        last += 1
    others = [Area(text.row, text.column, text.row, text.column) for text in sheet.texts]
    others += [*sheet.merges, *(place for place, _ in sheet.charts)]
    taken += [other.top for other in others if other.left <= area.right and other.right >= area.left]
    return last, min((row for row in taken if row > last), default=last + 1) - last - 1
