"""A page: a title, then numbered steps whose blocks flow left to right and down the sheet."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cellgrad.engine.symbols import Array, Input, value_of
from cellgrad.layout import theme
from cellgrad.layout.addresses import Area
from cellgrad.layout.charts import Chart
from cellgrad.layout.rules import SETTING_LIMITS, limited
from cellgrad.layout.sheet import Block, Condition, Sheet
from cellgrad.layout.tables import Column, draw_body, draw_header, dress, table_width
from cellgrad.layout.theme import Style

LEFT = 2  # Column A is a margin.


class Told(NamedTuple):
    """One line of a page's story, for the terminal: a heading, a caption, or blocks with their labels."""

    heading: str = ""
    caption: str = ""
    blocks: Sequence[tuple[Sequence[str], Block]] = ()  # A block's elements take its labels in turn.
    rows: int = 0  # If the blocks are the columns of a table.


class Page:
    heading_points, label_points = 30, 21
    matrix_points = 30  # Makes a cell about as near square as a five-digit number allows.

    def __init__(self, sheet: Sheet, columns: int, summary: str = "") -> None:
        self.sheet, self.summary = sheet, summary
        self.right = LEFT + columns - 1
        self.story: list[Told] = []
        self.bottom = 0  # The last row in use.
        self._steps = 0
        self._band_top = self._line_top = self._line_bottom = 0
        self._panel_left = self._next_column = LEFT
        self._panel_right = self.right
        sheet.widths[1] = 2

    def open(self, title: str, sentence: str, links: Sequence[Sheet] = ()) -> None:
        columns = self.right - LEFT + 1
        self.sheet.write(1, LEFT, title, theme.TITLE.but(wrap=True), columns)
        self.sheet.write(2, LEFT, sentence, theme.SENTENCE, columns)
        self.legend([3] * len(theme.LEGEND), range(LEFT, LEFT + len(theme.LEGEND)))
        for target in links:
            self.sheet.link(3, self.right - 1, target, 2, theme.LINK.but(horizontal="right"))
        self.story.append(Told(caption=sentence))
        self.skip_to(3)

    def legend(self, rows: Sequence[int], columns: Sequence[int], span: int = 1) -> None:
        for row, column, (name, style) in zip(rows, columns, theme.LEGEND.items(), strict=True):
            self.sheet.write(row, column, name, style.but(size=9, bold=False), span)

    def skip_to(self, row: int) -> None:
        """Carry on below this row, at full width."""
        self.bottom = self._line_bottom = max(self.bottom, row)
        self._panel_left, self._panel_right = LEFT, self.right
        self.new_line()

    def heading(self, row: int, column: int, span: int, words: str, numbered: bool = True) -> None:
        if numbered:
            self._steps += 1
            words = f"{self._steps}  {words}"
        self.sheet.write(row, column, words, theme.HEADING, span)
        self.sheet.heighten(row, self.heading_points)
        self.story.append(Told(heading=words))

    def step(self, words: str, columns: int | None = None, numbered: bool = True) -> None:
        """Start a panel this wide: beside the last one if there is room, and otherwise below everything."""
        columns = columns or self.right - LEFT + 1
        left = self._panel_right + 2
        if left + columns - 1 > self.right:
            left, self._band_top = LEFT, self.bottom + 1
        self.heading(self._band_top, left, columns, words, numbered)
        self._panel_left, self._panel_right = left, left + columns - 1
        self._line_bottom, self.bottom = self._band_top, max(self.bottom, self._band_top)
        self.new_line()

    def new_line(self) -> None:
        self._line_top, self._next_column = self._line_bottom + 1, self._panel_left

    def take(self, columns: int, rows: int, gap: int = 1) -> tuple[int, int]:
        """The top left corner of the next free space this size."""
        if self._next_column > self._panel_left and self._next_column + columns - 1 > self._panel_right:
            self.new_line()
        corner = self._line_top, self._next_column
        self._next_column += columns + gap
        self._line_bottom = max(self._line_bottom, self._line_top + rows - 1)
        self.bottom = max(self.bottom, self._line_bottom)
        return corner

    def columns_for(self, words: str, style: Style) -> int:
        return math.ceil(theme.text_width(words, style) / (self.sheet.column_width * theme.PIXELS_PER_WIDTH))

    def margin_for(self, names: Sequence[str | Array]) -> int:
        """The columns to leave for row names. Longer ones wrap."""
        return min(3, max((self.columns_for(_shown(name), theme.NAME) for name in names), default=0))

    def matrix(
        self,
        symbol: Array,
        label: str,
        style: Style = theme.CALCULATED,
        equation: str = "",
        decimals: int | None = 3,
        *,
        upright: bool = False,
        row_names: Sequence[str | Array] = (),
        column_names: Sequence[str | Array] = (),
        at: tuple[int, int] | None = None,
    ) -> Block:
        """A framed block, its label above and its equation below. A vector lies flat unless `upright`."""
        width = 1 if upright or not symbol.ndim else symbol.shape[-1]
        height = symbol.size // width
        margin = self.margin_for(row_names)
        above = 1 + bool(column_names)
        if at is None:
            needed = max(self.columns_for(label, theme.LABEL), self.columns_for(equation, theme.EQUATION))
            row, column = self.take(margin + max(width, needed), above + height + 1, gap=int(needed <= width))
            at = row + above, column + margin
        top, left = at
        self.sheet.write(top - above, left, label, theme.LABEL)
        self.sheet.heighten(top - above, self.label_points)
        for offset, name in enumerate(column_names):
            self.sheet.write(top - 1, left + offset, name, theme.SUBHEADER)
        for offset, name in enumerate(row_names):
            self.sheet.write(top + offset, left - margin, name, theme.NAME, margin)
        if equation:
            self.sheet.write(top + height, left, equation, theme.EQUATION)
        self.bottom = max(self.bottom, top + height)
        return self.framed(Column(label, symbol, style, decimals=decimals), top, left, width)

    def result(self, symbol: Array, label: str, decimals: int | None = 3, style: Style = theme.RESULT) -> Block:
        return self.gate(self.matrix(symbol, label, style, decimals=decimals))

    def gate(self, block: Block) -> Block:
        """For numbers that people will quote: whenever they cannot be trusted, words stand in their place."""
        block.instead, block.style = "cause", block.style.but(shrink=True)
        self.sheet.conditions.append(Condition([block.area()], "ISTEXT({cell})", "alarm"))
        return block

    def framed(self, item: Column, top: int, left: int, width: int) -> Block:
        """Just the cells of a block. Calculated weights are shaded by their size."""
        symbol, height = item.symbol, item.symbol.size // width
        for row in range(top, top + height):
            self.sheet.heighten(row, self.matrix_points if height <= 6 else 0)
        down, across = np.divmod(np.arange(symbol.size).reshape(symbol.shape), width)
        block = self.place(item, top + down, left + across)
        if item.style is theme.PARAMETER and symbol.size > 2 and not isinstance(symbol, Input):
            self.sheet.highlights.append((block.area(), "heat"))
        return block

    def place(self, item: Column, rows: Array, columns: Array) -> Block:
        """A framed block with each element where it is told, and nothing around it."""
        style = dress(self.sheet, item.symbol, item.style, item.decimals, int(columns.min()))
        block = self.sheet.put(item.symbol, rows, columns, style, framed=True, label=item.header)
        self.story.append(Told(blocks=[([item.header], block)]))
        return block

    def stack(self, heading: str, units: Sequence[str], items: Sequence[Column], beside: Column | None = None) -> None:
        """A step whose blocks share a column for each unit, named on the left and explained on the right.

        An item's `names` name its rows. `beside` stands upright to the left of the first item.
        """
        margin = self.margin_for([name for item in items for name in item.names or [item.header]]) + bool(beside)
        explained = min(3, max(self.columns_for(item.equation, theme.EQUATION) for item in items))
        self.step(heading, margin + len(units) + explained)
        top, left = self.take(margin + len(units), 2 + sum(item.symbol.size for item in items) // len(units))
        self._spacer(top)
        for offset, unit in enumerate(units):
            self.sheet.write(top + 1, left + margin + offset, unit, theme.SUBHEADER)
        row = top + 2
        if beside:
            self.sheet.write(top + 1, left + margin - 1, beside.header, theme.SUBHEADER)
            self.framed(beside, row, left + margin - 1, 1)
        for item in items:
            height = item.symbol.size // len(units)
            self.framed(item, row, left + margin, len(units))
            span = margin - (bool(beside) and item is items[0])
            for offset, name in enumerate(item.names or [item.header]):
                self.sheet.write(row + offset, left, name, theme.NAME, span, 1 if item.names else height)
            style = theme.EQUATION.but(wrap=True, indent=1)
            self.sheet.write(row, left + margin + len(units), item.equation, style, explained, min(height, 4))
            row += height

    def arrow(self, row: int, column: int, arrow: str = "→") -> None:
        self.sheet.write(row, column, arrow, theme.ARROW)

    def settings(self, settings: Mapping[str, Any]) -> None:
        for name, symbol in settings.items():
            self.matrix(symbol, setting_label(name), decimals=None)

    def fixed(self, facts: Mapping[str, Any]) -> None:
        """What shapes the workbook, and so cannot be changed in it."""
        for label, value in facts.items():
            span = self.columns_for(str(value), theme.FIXED)
            needed = max(span, self.columns_for(label, theme.LABEL))
            row, column = self.take(needed, 2, gap=int(needed == span))
            self.sheet.write(row, column, label, theme.LABEL)
            self.sheet.write(row + 1, column, value if isinstance(value, str) else Input(value), theme.FIXED, span)
            self.sheet.heighten(row + 1, 24)

    def table(self, columns: Sequence[Column], rows: int | None = None, gap: int = 1) -> list[Block]:
        rows = rows or len(columns[0].symbol)
        header_rows = 1 + any(column.equation for column in columns) + any(column.names for column in columns)
        top, left = self.take(table_width(columns, rows), header_rows + rows + 1, gap)
        self._spacer(top)
        first = draw_header(self.sheet, top + 1, left, columns, rows)
        blocks = draw_body(self.sheet, left, columns, first + np.arange(rows))
        self.tell_table(columns, blocks, rows)
        return blocks

    def tell_table(self, columns: Sequence[Column], blocks: Sequence[Block], rows: int) -> None:
        headed = [([column.header], block) for column, block in zip(columns, blocks, strict=True)]
        self.story.append(Told(blocks=headed, rows=rows))

    def caption(self, words: str | Array, style: Style = theme.CAPTION) -> None:
        """A sentence across the panel, on a line of its own."""
        span = self._panel_right - self._panel_left + 1
        self.new_line()
        # Several short rows, not one tall one, leave the panel next door in shape.
        rows = round(theme.text_height(_shown(words), style, self.sheet.pixels(self._panel_left, span)) / 18) or 1
        row, column = self.take(span, rows)
        self.sheet.write(row, column, words, style, span, rows)
        self.story.append(Told(caption=_shown(words)))

    def notes(self, notes: Sequence[str]) -> None:
        for note in notes:
            self.caption(note, theme.BODY.but(colour=theme.SLATE))

    def verdict(self, words: Array, top: int, left: int, columns: int, rows: int) -> None:
        """How things turned out, in a box."""
        self.sheet.write(top, left, words, theme.VERDICT, columns, rows)
        self.sheet.highlights.append((Area(top, left, top, left), "alarm"))
        self.story.append(Told(caption=_shown(words)))

    def _spacer(self, row: int) -> None:
        if row == self._band_top + 1 and all(text.row != row for text in self.sheet.texts):
            self.sheet.heights.setdefault(row, 8)

    def chart(self, chart: Chart, columns: int | None = None, rows: int = 12) -> None:
        columns = columns or self._panel_right - self._panel_left + 1
        top, left = self.take(columns, rows + 1, gap=0)
        self._spacer(top)
        self.chart_at(chart, top + 1, left, columns, rows)

    def chart_at(self, chart: Chart, top: int, left: int, columns: int, rows: int) -> None:
        self.sheet.charts.append((Area(top, left, top + rows - 1, left + columns - 1), chart))
        self.bottom = max(self.bottom, top + rows - 1)

    def try_this(self, words: str) -> None:
        self.skip_to(self.bottom + 1)
        self.sheet.heights.setdefault(self.bottom, 8)
        self.caption(f"Try this: {words}", theme.TRY_THIS)
        self.sheet.heighten(self.bottom, 30)


def _shown(words: str | Array) -> str:
    return words if isinstance(words, str) else str(value_of(words).item())


_SETTING_LABELS = {
    "decimals": "decimals in a step",
    "beta_1": "β₁",
    "beta_2": "β₂",
    "rho": "ρ",
    "epsilon": "ε",
    "l1": "λ for L1",
    "l2": "λ for L2",
}


def setting_label(name: str) -> str:
    return _SETTING_LABELS.get(name, name.replace("_", " "))


def rate_input(value: float) -> Array:
    return limited(value, SETTING_LIMITS["learning_rate"])


def inputs(**values: float) -> dict[str, Array]:
    """Settings to type over."""
    return {name: limited(value, SETTING_LIMITS[name]) for name, value in values.items()}
