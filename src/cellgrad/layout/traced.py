"""The sheet of a user's own function: a labelled block for each input, step and result, in the order of the work."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.functions import if_error
from cellgrad.engine.lineage import in_order, viewed
from cellgrad.engine.symbols import Applied, Constant, Input, Symbol, apply
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.equations import Equations
from cellgrad.layout.planning import Plan
from cellgrad.layout.rules import OUT_OF_RANGE, Rank, Rule
from cellgrad.layout.sheet import Block
from cellgrad.layout.tables import INDEX
from cellgrad.layout.theme import Style
from cellgrad.layout.tiled import SMALL_BLOCK, make_room, put_tiles

_COLUMNS = 20
_FEW_CELLS, _FEW_STEPS = 300, 12  # After more, the results go first, where they are on the screen.
_STEPS_BETWEEN_GAPS = 50  # LibreOffice can misread an unbroken column of 100 formulas that feed one another.
_UNDEFINED = "undefined"


class _Scan:
    """A row per step. Results that are alike share a column, although the first or last step may lack some."""

    def __init__(self) -> None:
        self.places: dict[Symbol, tuple[int, Hashable]] = {}  # A step and a column.
        self._seen = Counter[Hashable]()

    def add(self, symbol: Symbol, step: int) -> Hashable:
        kind = (symbol.label or id(getattr(symbol, "operation", None)), symbol.shape)
        self._seen[step, kind] += 1
        self.places[symbol] = step, (column := (kind, self._seen[step, kind]))
        return column

    def columns(self) -> dict[Hashable, Symbol]:
        """Each with a symbol to describe it by: from the middle of the run, where steps are most alike."""
        middle = max(step for step, _ in self.places.values()) / 2 + 0.25
        columns: dict[Hashable, Symbol] = {}
        for symbol in sorted(self.places, key=lambda symbol: abs(self.places[symbol][0] - middle)):
            columns.setdefault(self.places[symbol][1], symbol)
        return columns


class TracedSheet:
    """`arguments` and `results` are simplified symbols. `blocks` has the cells of each, and of every named step."""

    def __init__(self, title: str, arguments: Mapping[str, Symbol], results: Mapping[str, Symbol]) -> None:
        # An edit may take a logarithm below 0, or overflow: NumPy's nan and inf.
        shown = {name: if_error(symbol, _UNDEFINED) for name, symbol in results.items()}
        self._plan = Plan([*shown.values(), *arguments.values()])
        # A larger input stands beside the step that first reads it, not at the top.
        small = [symbol for symbol in arguments.values() if symbol.size <= SMALL_BLOCK]
        elsewhere = {*shown.values(), *small}
        steps = [symbol for symbol in self._plan.tilings if symbol not in elsewhere]
        self._arguments = {symbol: name for name, symbol in arguments.items()}
        self._scans: dict[object, _Scan] = defaultdict(_Scan)
        self._labels = self._label(steps) | self._arguments
        self._equations = Equations(self._labels, self._plan.copies)
        is_short = len(set(map(self._labels.get, steps))) <= _FEW_STEPS and sum(map(np.size, steps)) <= _FEW_CELLS

        self.book = Book(title)
        sentence = "Type in the yellow cells, and click on any other number to read its formula."
        self._page = page = self.book.page("Steps", title, sentence, _COLUMNS, column_width=10, printing="full size")
        self.blocks: dict[Symbol, Block] = {}
        self.results: dict[str, Block] = {}
        if small:
            page.step("Inputs")
        for symbol in small:
            self._draw(symbol, self._labels[symbol], theme.EDITABLE)
        if is_short:
            self._draw_steps(steps)
        page.step("Results" if len(shown) > 1 else "Result")
        for name, symbol in shown.items():
            self.results[name] = block = self._draw(symbol, name, _style(symbol, theme.RESULT))
            block.instead = "cause"
        if not is_short:
            self._draw_steps(steps)
        self._watch_tokens(list(shown.values()))

    def _label(self, steps: Sequence[Symbol]) -> dict[Symbol, str]:
        """Steps with no name are numbered, once for a whole column of a scan. This also gathers the scans."""
        labels: dict[Symbol, str] = {}
        numbers: dict[Hashable, int] = {}
        for symbol in steps:
            key: Hashable = id(symbol)
            if symbol.moment and self._plan.tilings[symbol].is_flat:
                scan, step = symbol.moment
                key = scan, self._scans[scan].add(symbol, step)
            if symbol not in self._arguments:
                labels[symbol] = symbol.label or f"t{numbers.setdefault(key, len(numbers) + 1)}"
        return labels

    def _draw_steps(self, steps: Sequence[Symbol]) -> None:
        if steps:
            self._page.step("Steps")
        for symbol in steps:
            scan = self._scans.get(symbol.moment and symbol.moment[0])
            if not scan or symbol not in scan.places:
                self._draw(symbol, self._labels[symbol], _style(symbol))
            elif symbol is next(reversed(scan.places)):
                self._draw_scan(scan)

    def _draw(self, symbol: Symbol, label: str, style: Style) -> Block:
        equation, is_copy = self._equations.of(symbol), symbol in self._plan.copies
        return self._put(
            symbol, label, style, *make_room(self._page, self._plan.tilings[symbol], label, equation, is_copy)
        )

    def _put(self, symbol: Symbol, label: str, style: Style, top: int, left: int) -> Block:
        self.blocks[symbol] = put_tiles(self._page.sheet, symbol, self._plan.tilings[symbol], top, left, label, style)
        return self.blocks[symbol]

    def _draw_scan(self, scan: _Scan) -> None:
        page, columns = self._page, scan.columns()
        steps = np.arange(1 + max(step for step, _ in scan.places.values()))
        offsets = 3 + steps + steps // _STEPS_BETWEEN_GAPS
        page.new_line()
        top, left = page.take(1 + sum(symbol.size for symbol in columns.values()), int(offsets[-1]) + 1)
        page.new_line()
        page.sheet.write(top + 1, left, "step", theme.HEADER, 1, 2)
        page.sheet.put(Input(steps), top + offsets, left, INDEX)
        lefts, left = {}, left + 1
        for column, symbol in columns.items():
            # A wide group's header stays at its left end, where it is on the screen.
            side = "left" if symbol.size > 8 else "center"
            header, equation = theme.HEADER.but(horizontal=side), theme.SUBHEADER.but(italic=True, horizontal=side)
            page.sheet.write(top + 1, left, self._labels[symbol], header, symbol.size)
            page.sheet.write(top + 2, left, self._equations.of(symbol), equation, symbol.size)
            lefts[column], left = left, left + symbol.size
        for symbol, (step, column) in scan.places.items():
            row = top + int(offsets[step])
            self._put(symbol, self._labels[symbol], _style(symbol), row, lefts[column])

    def _watch_tokens(self, results: Sequence[Symbol]) -> None:
        """A position that is no whole number within its table has been made into -1."""
        look_ups = [one for one in in_order(results) if isinstance(one, Applied) and one.operation is operations.INDEX]
        for positions, count in {viewed(one.operands[1])[0]: one.operands[0].shape[-1] for one in look_ups}.items():
            if block := self.blocks.get(positions):
                lowest = apply(operations.SMALLEST, block.sheet.region(block.area()), value=positions.value.min())
                typed = [f"“{self._arguments[one]}”" for one in in_order([positions]) if one in self._arguments]
                source = typed[0] if len(typed) == 1 else f"“{block.label}”"
                message = f"An index is out of range: {source} must give whole numbers from 0 to {count - 1}."
                self.book.checks.rules.append(Rule([positions], lowest > 0, Rank.VALUE, OUT_OF_RANGE, message))


def _style(symbol: Symbol, usual: Style = theme.CALCULATED) -> Style:
    if isinstance(symbol, Constant):
        return theme.FIXED
    return theme.GRADIENT if symbol.is_gradient else usual
