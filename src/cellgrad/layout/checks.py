"""Honest when edited: every rule is tested in a cell, and whatever rests on a broken one gives way to words.

On a sheet that rests on a broken rule, the sentence under the title names the cause. Result boxes and captions
give it too, in their formulas. The workings keep the formulas that a person would have typed, and a conditional
format hides their numbers.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cellgrad.engine.expressions import find_cells
from cellgrad.engine.functions import if_error, look_up, text
from cellgrad.engine.lineage import lineage
from cellgrad.engine.symbols import Array, Constant, Input, Symbol, as_symbol
from cellgrad.layout import theme
from cellgrad.layout.addresses import Area
from cellgrad.layout.page import Page
from cellgrad.layout.rules import Limited, Rule, has_holes, shape_rules, value_rules, workings_rules
from cellgrad.layout.sheet import Block, Condition, Gate, Instead, Sheet, Workbook
from cellgrad.layout.tables import INDEX, Column, counter, draw_body, draw_header

_ERROR = f"{theme.WRONG_MARK} A formula gives an error: a number is too large or is divided by 0, or a cell is missing."
_MOST_ARGUMENTS = 200


class Status(NamedTuple):
    """The rule that matters most among those that are broken: 0, "" and "" if all hold."""

    name: str
    number: Array
    cause: Array
    message: Array


def _is_calculated(block: Block) -> bool:
    return not isinstance(block.symbol, Input | Constant) or block.sheet.workbook.blocks[block.symbol][0] is not block


def _instead(block: Block) -> Instead | None:
    if block.instead or isinstance(block.symbol, Input | Constant):
        return block.instead
    if block.style.role in ("caption", "verdict"):
        return "message"
    return "dash" if block.symbol.value.dtype == object else None


class Checks:
    def __init__(self, workbook: Workbook) -> None:
        self._workbook = workbook
        self.rules: list[Rule] = []  # Those that the layout alone does not tell.
        self.tables: list[Sheet] = []  # The sheets that are one long table.
        self._by_row: set[Symbol] = set()
        self._statuses: dict[tuple[int, ...], Status] = {}

    def by_row(self, inputs: Sequence[Block], check: Block) -> None:
        """For a table of separate cases, which may grow. Each row's results follow its own cell of `check`."""
        self._by_row.update(_symbols(inputs))
        check.instead, check.sheet.fills_down = "cause", True
        is_broken = f'${check.address(0)}<>"{theme.RIGHT_MARK}"'
        check.sheet.conditions += [
            *(one for block in inputs for one in _bad_cells(block)),
            *_masks(check.sheet.blocks, is_broken),
        ]

    def watched(self) -> list[Block]:
        """The blocks of inputs: those for typing in, and fixed ones that formulas read."""
        blocks = [block for sheet in self._workbook.sheets if not sheet.protected for block in sheet.blocks]
        read = lineage(block.symbol for block in blocks if _is_calculated(block))
        return [
            block
            for block in blocks
            if not _is_calculated(block)
            and block.symbol not in self._by_row
            and (block.style.role == "input" or (block.symbol in read and block.symbol.size > 1))
        ]

    def _gather(self) -> None:
        for sheet in self.tables:
            is_data = any(block.style.role == "input" and block.area().bottom > 3 for block in sheet.blocks)
            if not is_data and any(map(_is_calculated, sheet.blocks)):
                self.rules += workings_rules(sheet)
        for sheet, blocks in groupby(self.watched(), lambda block: block.sheet):
            held = list(blocks)
            self.rules += [*(rule for block in held for rule in value_rules(block)), *shape_rules(sheet, held)]
            sheet.conditions += [one for block in held if block.style.role == "input" for one in _bad_cells(block)]

    def draw(self, page: Page, chart_data: Sheet | None) -> None:
        """Test the rules on this page, and gate the other sheets by them."""
        self._gather()
        self.rules.sort(key=lambda rule: rule.rank)
        count = len(self.rules)
        self._causes = Input([rule.cause for rule in self.rules])
        self._messages = Input([rule.message for rule in self.rules])
        marks: Array = np.stack([_mark(rule) for rule in self.rules])
        numbers = counter("check", count)
        self._broken = np.where(marks == theme.RIGHT_MARK, 0, numbers.symbol)

        tested = lineage([as_symbol(marks)])  # A gate on one of these would be a circular reference.
        for sheet in self._workbook.sheets:
            if (
                not sheet.protected
                and sheet is not page.sheet
                and (status := self._status(sheet.name, _symbols(sheet.blocks)))
            ):
                for block in sheet.blocks if sheet is not chart_data else ():
                    if block.symbol not in tested:
                        _gate(block, status)
                _announce(sheet, status)
        for sheet in self._workbook.sheets:
            self._empty_charts(sheet, chart_data)

        sheet, left = page.sheet, INDEX.but(horizontal="left", shrink=False, indent=1)
        sheet.widths.update({1: 30, 2: 9, 3: 15, 4: 150})
        names, *parts = zip(*self._statuses.values(), strict=True)
        words = theme.CALCULATED.but(horizontal="left", shrink=False, indent=1)
        columns = [
            counter("the results on", names),
            Column("broken", np.stack(parts[0]), decimals=0),
            Column("cause", np.stack(parts[1]), words),
            Column("what to mend", np.stack(parts[2]), words),
        ]
        first = draw_header(sheet, 3, 1, columns, len(names))
        for row, status in enumerate(self._statuses.values(), first):
            cells = [column._replace(symbol=part) for column, part in zip(columns[1:], status[1:], strict=True)]
            draw_body(sheet, 1, [counter("", [status.name]), *cells], np.array([row]))
        columns = [
            numbers,
            Column("holds?", marks, theme.TICK.but(size=11, grid=True)),
            Column("if not", self._causes, left),
            Column("the message", self._messages, left),
            Column("broken", self._broken, decimals=0),
        ]
        first = draw_header(sheet, first + len(names) + 1, 1, columns, count)
        sheet.highlights.append((draw_body(sheet, 1, columns, first + np.arange(count))[1].area(), "marks"))

    def _status(self, name: str, symbols: Iterable[Symbol]) -> Status | None:
        behind = lineage(symbols)
        chosen = tuple(index for index, rule in enumerate(self.rules) if any(one in behind for one in rule.about))
        if chosen and chosen not in self._statuses:
            runs = np.split(chosen, np.flatnonzero(np.diff(chosen) > 1) + 1)
            number = _largest([np.max(self._broken[run]) for run in runs])
            position = np.maximum(number, 1)
            cause, message = (
                np.where(number == 0, "", look_up(column, position)) for column in (self._causes, self._messages)
            )
            self._statuses[chosen] = Status(name, number, cause, message)
        return self._statuses.get(chosen)

    def _empty_charts(self, sheet: Sheet, chart_data: Sheet | None) -> None:
        """A chart reads cells of its own, which go blank when it rests on a broken rule."""
        for _, chart in sheet.charts:
            plotted = [series.name if chart.kind == "diagram" else series.y for series in chart.series]
            live = [symbol for symbol in plotted if isinstance(symbol, Symbol)]
            if status := self._status(f"{sheet.name}: {chart.title or 'a chart'}", live):
                for found in filter(None, (find_cells(symbol, sheet) for symbol in live)):
                    if (block := sheet.nearest(found.symbol)).sheet is chart_data and _is_calculated(block):
                        block.gate = Gate(status.cause, "–" if chart.kind == "diagram" else "")


def _symbols(blocks: Sequence[Block]) -> list[Symbol]:
    return [block.symbol for block in blocks]


def _mark(rule: Rule) -> Array:
    return if_error(np.where(rule.holds, theme.RIGHT_MARK, theme.WRONG_MARK), theme.WRONG_MARK)


def _largest(numbers: Sequence[Array]) -> Array:
    groups = [numbers[begin : begin + _MOST_ARGUMENTS] for begin in range(0, len(numbers), _MOST_ARGUMENTS)]
    return np.max(np.stack([np.max(np.stack(group)) for group in groups]))


def _gate(block: Block, status: Status) -> None:
    instead = _instead(block)
    if instead == "message":
        block.gate = Gate(status.cause, status.message, f"{theme.WRONG_MARK} ", _ERROR)
    elif instead in ("cause", "dash"):
        block.gate = Gate(status.cause, status.cause if instead == "cause" else "–")


def _announce(sheet: Sheet, status: Status) -> None:
    """The sentence under the title gives way to the message, and the sheet's numbers go with it."""
    row, column, words, style = sentence = next(one for one in sheet.texts if one.style.role == "sentence")
    sheet.texts.remove(sentence)
    place = Area(row, column, row, column)
    is_broken = f'LEFT({place.address("$")},1)="{theme.WRONG_MARK}"'
    sheet.conditions[:0] = [Condition([place], is_broken, "banner"), *_masks(sheet.blocks, is_broken)]
    banner = np.where(status.cause == "", text(words), text(f"{theme.WRONG_MARK} ", status.message))
    sheet.put(banner, row, column, style)


def _masks(blocks: Sequence[Block], is_broken: str) -> list[Condition]:
    results: list[Area] = []
    workings: list[Area] = []
    for block in filter(_is_calculated, blocks):
        if block.written is None or block.written.any():
            area = block.area(slice(None) if block.written is None else np.flatnonzero(block.written))
            if block.style.role in ("result", "verdict") or block.instead == "cause":
                results.append(area)
            elif block.symbol.value.dtype != object or float in map(type, block.symbol.value.flat):
                workings.append(area)
    return [Condition(results, is_broken, "no result"), Condition(workings, is_broken, "hidden")]


def _bad_cells(block: Block) -> list[Condition]:
    """Shades the very cells that break a rule, since the message names only their block."""
    symbol, area = block.symbol, block.area()
    if any(one.look == "bad cell" and area in one.areas for one in block.sheet.conditions):
        return []  # The page has a rule of its own for them.
    is_holed = has_holes(symbol) and symbol.ndim == 1  # A column of data, whose empty cells are filled.
    holes = [Condition([area], "ISBLANK({cell})", "hole")] * is_holed
    if options := [options for place, options in block.sheet.choices if place == area]:
        is_unknown = "SUMPRODUCT(--EXACT({cell},{options}))=0"
        if options[0].dtype == float:
            is_unknown = "OR(NOT(ISNUMBER({cell})),COUNTIF({options},{cell})=0)"
        return [*holes, Condition([area], is_unknown, "bad cell", options[0])]
    faults = ["NOT(ISNUMBER({cell}))" if symbol.value.dtype.kind == "f" else "ISTEXT({cell})"]
    if isinstance(symbol, Limited):
        low, high, below, not_zero = symbol.limits
        faults += [f"{{cell}}<{low:G}", f"{{cell}}>{'=' * below}{high:G}", *["{cell}=0"] * not_zero]
    # LibreOffice loses track of {cell} when it saves a condition that has several areas.
    tiles = [
        Area(top, left, bottom, right) for top, bottom in _spans(block.rows) for left, right in _spans(block.columns)
    ]
    return holes + [Condition([tile], f"OR({','.join(faults)})", "bad cell") for tile in tiles]


def _spans(places: NDArray[np.int32]) -> list[tuple[int, int]]:
    """The first and last of each unbroken run of these rows or columns."""
    taken = np.flatnonzero(np.bincount(places))
    return [(int(run[0]), int(run[-1])) for run in np.split(taken, np.flatnonzero(np.diff(taken) > 1) + 1)]
