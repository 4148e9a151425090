"""The sheet of a user's own function: a labelled block for each input, step and result, in the order of the work."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.functions import if_error
from cellgrad.engine.lineage import in_order, viewed
from cellgrad.engine.simplified import HUGE, with_infinities
from cellgrad.engine.symbols import Applied, Constant, Input, Rearranged, Symbol, apply
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.planning import Plan
from cellgrad.layout.rules import OUT_OF_RANGE, Rank, Rule
from cellgrad.layout.sheet import Block
from cellgrad.layout.tables import INDEX, dress
from cellgrad.layout.theme import Style
from cellgrad.layout.tiles import Tiling

_COLUMNS = 20
_SMALL_INPUT = 400  # Cells. A larger input stands beside the step that first reads it, not at the top.
_FEW_STEPS = 8  # After more, the results go first, where they are on the screen.
_LONGEST_EQUATION = 60
_STEPS_BETWEEN_GAPS = 50  # LibreOffice can misread an unbroken column of 100 formulas that feed one another.
_UNDEFINED = "undefined"


class TracedSheet:
    """`arguments` and `results` are simplified symbols. `blocks` has the cells of each, and of every named step."""

    def __init__(self, title: str, arguments: Mapping[str, Symbol], results: Mapping[str, Symbol]) -> None:
        # An edit may take a logarithm below 0, or overflow: NumPy's nan and inf.
        shown = {name: if_error(symbol, _UNDEFINED) for name, symbol in results.items()}
        self._plan = Plan([*shown.values(), *arguments.values()])
        self._labels = {symbol: name for name, symbol in arguments.items()}
        small = [symbol for symbol in arguments.values() if symbol.size <= _SMALL_INPUT]
        finals = set(shown.values())
        steps = [symbol for symbol in self._plan.tilings if symbol not in finals and symbol not in set(small)]
        unnamed = (symbol for symbol in steps if not symbol.label and symbol not in self._labels)
        self._labels |= {symbol: f"t{number}" for number, symbol in enumerate(unnamed, 1)}
        self._labels |= {symbol: symbol.label for symbol in steps if symbol.label}

        self.book = Book(title)
        sentence = "Type in the yellow cells, and click on any other number to read its formula."
        self._page = page = self.book.page("Steps", title, sentence, _COLUMNS, column_width=10, printing="full size")
        self.blocks: dict[Symbol, Block] = {}
        self.results: dict[str, Block] = {}
        if small:
            page.step("Inputs")
        for symbol in small:
            self._draw(symbol, self._labels[symbol], theme.EDITABLE)
        if len(steps) <= _FEW_STEPS:
            self._draw_steps(steps)
        page.step("Results" if len(shown) > 1 else "Result")
        for name, symbol in shown.items():
            self.results[name] = block = self._draw(symbol, name, theme.RESULT)
            block.instead = "cause"
        if len(steps) > _FEW_STEPS:
            self._draw_steps(steps)
        self._watch_tokens(list(finals))

    def _draw_steps(self, steps: Sequence[Symbol]) -> None:
        if steps:
            self._page.step("Steps")
        scans: dict[object, list[Symbol]] = defaultdict(list)
        for symbol in steps:
            if self._is_in_a_row(symbol):
                scans[symbol.moment and symbol.moment[0]].append(symbol)
        for symbol in steps:
            if not self._is_in_a_row(symbol):
                self._draw(symbol, self._labels[symbol], _style(symbol))
            elif symbol is (scan := scans[symbol.moment and symbol.moment[0]])[-1]:
                self._draw_scan(scan)

    def _is_in_a_row(self, symbol: Symbol) -> bool:
        tiling = self._plan.tilings[symbol]
        return bool(symbol.moment) and tiling.down is None and tiling.across is None

    def _draw(self, symbol: Symbol, label: str, style: Style) -> Block:
        page, tiling = self._page, self._plan.tilings[symbol]
        (rows, columns), tiled = tiling.cells, bool(tiling.tile_axes)
        heading, equation = label + ", transposed" * tiling.is_transposed, self._equation(symbol)
        width = int(columns.max()) + 1
        needed = max(page.columns_for(heading, theme.LABEL), page.columns_for(equation, theme.EQUATION))
        top, left = page.take(max(width, needed), int(rows.max()) + 3 + tiled)
        page.sheet.write(top, left, heading, theme.LABEL)
        page.sheet.heighten(top, 24)
        first = top + 1 + tiled
        for down, across, index in tiling.tiles() if tiled else ():
            page.sheet.write(first + down - 1, left + across, index, theme.EQUATION)
        if equation:
            page.sheet.write(first + int(rows.max()) + 1, left, equation, theme.EQUATION)
        return self._put(symbol, label, style, first, left, tiling)

    def _put(self, symbol: Symbol, label: str, style: Style, top: int, left: int, tiling: Tiling) -> Block:
        sheet, (rows, columns) = self._page.sheet, (part.reshape(symbol.shape) for part in tiling.cells)
        if np.isinf(with_infinities(symbol.value)).any():
            style = style.but(number_format='[<-1E+290]"−∞";[>1E+290]"∞";0.000')
        else:
            style = dress(sheet, symbol, style, 4, left)
        is_framed = not tiling.tile_axes and not symbol.moment and symbol.size <= _SMALL_INPUT
        self.blocks[symbol] = sheet.put(symbol, top + rows, left + columns, style, framed=is_framed, label=label)
        return self.blocks[symbol]

    def _draw_scan(self, symbols: Sequence[Symbol]) -> None:
        """A row per step. Results that are alike share their columns, although the first step may lack some."""
        page, places, seen = self._page, {}, Counter[tuple[object, ...]]()
        for symbol in symbols:
            step = symbol.moment[1] if symbol.moment else 0
            kind = (symbol.label or id(getattr(symbol, "operation", None)), symbol.shape)
            seen[step, kind] += 1
            places[symbol] = step, (kind, seen[step, kind])
        latest = {column: symbol for symbol, (_, column) in places.items()}
        for symbol, (_, column) in places.items():
            self._labels[symbol] = self._labels[latest[column]]
        steps = 1 + max(step for step, _ in places.values())
        page.new_line()
        top, left = page.take(
            1 + sum(symbol.size for symbol in latest.values()), 3 + steps + steps // _STEPS_BETWEEN_GAPS
        )
        page.new_line()
        rows = top + 3 + np.arange(steps) + np.arange(steps) // _STEPS_BETWEEN_GAPS
        page.sheet.write(top + 1, left, "step", theme.HEADER, 1, 2)
        page.sheet.put(Input(np.arange(steps)), rows, left, INDEX)
        lefts = {}
        for column, symbol in latest.items():
            lefts[column] = left + 1
            page.sheet.write(top + 1, left + 1, self._labels[symbol], theme.HEADER, symbol.size)
            page.sheet.write(top + 2, left + 1, self._equation(symbol), theme.SUBHEADER.but(italic=True), symbol.size)
            left += symbol.size
        for symbol, (step, column) in places.items():
            self._put(
                symbol, self._labels[symbol], _style(symbol), int(rows[step]), lefts[column], self._plan.tilings[symbol]
            )

    def _equation(self, symbol: Symbol) -> str:
        if isinstance(symbol, Input | Constant):
            return ""
        if symbol.equation:
            return symbol.equation
        words = self._worded(symbol, 0)[0]
        if symbol in self._plan.copies:
            words = f"{words.removesuffix('[…]')}, lying as the next step reads it"
        return "= " + (words if len(words) <= _LONGEST_EQUATION else words[: _LONGEST_EQUATION - 1] + "…")

    def _worded(self, symbol: Symbol, depth: int) -> tuple[str, int]:
        """In terms of the other blocks' labels, and how tightly that binds."""
        if depth and symbol in self._labels:
            return self._labels[symbol], operations.ATOM
        if isinstance(symbol, Constant):
            is_uniform = (symbol.value == symbol.value.flat[0]).all()
            number = f"{symbol.value.flat[0]:.6g}".replace(f"{HUGE:g}", "∞").replace("-", "−")
            return number if is_uniform else "constants", operations.ATOM
        if isinstance(symbol, Rearranged):
            parts = list(dict.fromkeys(self._worded(source, depth + 1) for source in symbol.sources[:4]))
            if len(symbol.sources) > 1:
                listed = ", ".join(words for words, _ in parts) + ", …" * (len(symbol.sources) > 4)
                return f"parts of {listed}", operations.COMPARISON
            words, binds = parts[0]
            return words + "[…]" * (not np.bincount(symbol.positions, minlength=symbol.sources[0].size).all()), binds
        assert isinstance(symbol, Applied)
        operation = symbol.operation
        if operation is operations.IF_ERROR:
            return self._worded(symbol.operands[0], depth + 1)
        form = (
            operations.MULTIPLY.printed._replace(separator=" · ") if operation is operations.DOT else operation.printed
        )
        worded = [self._worded(operand, depth + 1) for operand in symbol.operands]
        terms = [
            f"({words})" if form.needs_brackets(place, binds) else words for place, (words, binds) in enumerate(worded)
        ]
        return form.opening + form.separator.join(terms) + form.closing, form.precedence

    def _watch_tokens(self, results: Sequence[Symbol]) -> None:
        """A position that is no whole number within its table has been made into -1."""
        look_ups = [one for one in in_order(results) if isinstance(one, Applied) and one.operation is operations.INDEX]
        for positions, count in {viewed(one.operands[1])[0]: one.operands[0].shape[-1] for one in look_ups}.items():
            if block := self.blocks.get(positions):
                lowest = apply(operations.SMALLEST, block.sheet.region(block.area()), value=positions.value.min())
                message = f"An index is out of range: “{block.label}” needs whole numbers from 0 to {count - 1}."
                self.book.checks.rules.append(Rule([positions], lowest > 0, Rank.VALUE, OUT_OF_RANGE, message))


def _style(symbol: Symbol) -> Style:
    if isinstance(symbol, Constant):
        return theme.FIXED
    return theme.GRADIENT if symbol.label.startswith("∂") else theme.CALCULATED
