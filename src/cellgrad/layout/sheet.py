"""Where things go: a workbook as sheets, and a sheet as blocks of symbols and fixed text."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cellgrad.engine.expressions import Expression, find_cells
from cellgrad.engine.symbols import Array, Positions, Symbol, as_symbol, value_of
from cellgrad.errors import InputError
from cellgrad.layout import theme
from cellgrad.layout.addresses import Area, column_letters
from cellgrad.layout.charts import Chart
from cellgrad.layout.theme import Style

# What a block shows when it rests on a broken rule: the rule's cause or its message, or a dash.
Instead = Literal["cause", "message", "dash"]


class Gate(NamedTuple):
    """Unless the `cause` is empty text, a block shows `opening` and `words` in place of its own values."""

    cause: Array
    words: Array | str
    opening: str = ""
    on_error: str = ""


class Region(Symbol):
    """The four corners of an area, which stand for all of it, whatever it holds."""


@dataclass(eq=False)
class Block:
    """A symbol's elements, each at a row and a column."""

    sheet: "Sheet"
    symbol: Symbol
    rows: NDArray[np.int32]
    columns: NDArray[np.int32]
    style: Style
    framed: bool = False
    written: NDArray[np.bool_] | None = None  # Which elements to write, if something else fills the other cells.
    label: str = ""  # What a message calls it.
    instead: Instead | None = None
    gate: Gate | None = None

    def address(self, position: int) -> str:
        return f"{column_letters(int(self.columns[position]))}{self.rows[position]}"

    def area(self, positions: Positions | slice = slice(None)) -> Area:
        rows, columns = self.rows[positions], self.columns[positions]
        # Most blocks are tiny, and on those `min` takes five times as long as `argmin`.
        top, bottom = rows.item(rows.argmin()), rows.item(rows.argmax())
        return Area(top, columns.item(columns.argmin()), bottom, columns.item(columns.argmax()))


def _spread(places: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.int32]:
    """A row or column for each element. Assigning broadcasts in a tenth of the time of `np.broadcast_to`."""
    spread = np.empty(shape, np.int32)
    spread[...] = places
    return spread.ravel()


def rectangle(rows: NDArray[np.integer], columns: NDArray[np.integer]) -> tuple[int, int] | None:
    """The height and width of the rectangle that each line of cells fills in reading order, if they all fill one."""
    height, width = int(rows[0, -1] - rows[0, 0]) + 1, int(columns[0, -1] - columns[0, 0]) + 1
    if width < 1 or height * width != rows.shape[1]:
        return None
    rows, columns = rows.reshape(-1, height, width), columns.reshape(-1, height, width)
    down, across = np.arange(height, dtype=rows.dtype)[:, None], np.arange(width, dtype=columns.dtype)
    if np.count_nonzero(rows != rows[:, :1, :1] + down) or np.count_nonzero(columns != columns[:, :1, :1] + across):
        return None
    return height, width


class Formula(NamedTuple):
    """One cell whose expression was put together by hand. With no expression it is left empty."""

    row: int
    column: int
    style: Style
    expression: Expression | None = None
    value: Any = None


class Text(NamedTuple):
    row: int
    column: int
    text: str
    style: Style


Highlight = Literal[
    "heat", "signed", "map", "tint", "valley", "shade", "ink", "print", "count", "bars", "marks", "alarm"
]
Look = Literal["banner", "alarm", "good", "no result", "hidden", "bad cell", "hole", "dead", "path", "path's end"]


class Condition(NamedTuple):
    """A look that cells take while a formula is true. In it, {cell} is each cell and {options} is a range."""

    areas: Sequence[Area]
    formula: str
    look: Look
    options: Array | None = None


@dataclass(eq=False)
class Sheet:
    workbook: "Workbook"
    name: str
    column_width: float = 8.3
    row_height: float = 19
    zoom: int = 100  # In percent.
    blocks: list[Block] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)
    formulas: list[Formula] = field(default_factory=list)
    merges: list[Area] = field(default_factory=list)
    charts: list[tuple[Area, Chart]] = field(default_factory=list)
    highlights: list[tuple[Area, Highlight]] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)  # Earlier ones win, and all win over highlights.
    choices: list[tuple[Area, Array]] = field(default_factory=list)  # Drop-down lists.
    links: list[tuple[int, int, "Sheet"]] = field(default_factory=list)
    widths: dict[int, float] = field(default_factory=dict)
    heights: dict[int, float] = field(default_factory=dict)
    frozen: tuple[int, int] = (0, 0)  # Rows and columns.
    printing: Literal["one page", "one page wide", "full size"] = "one page wide"
    fills_down: bool = False  # Each row is a case of its own, so formulas never anchor a row of this sheet.
    protected: bool = False  # With no password: it stops slips, and anyone may lift it.

    def put(self, content: ArrayLike, rows: ArrayLike, columns: ArrayLike, style: Style, **options: Any) -> Block:
        """Give each element a cell. A symbol that has cells already is repeated by plain references."""
        symbol = as_symbol(content)
        block = Block(self, symbol, _spread(rows, symbol.shape), _spread(columns, symbol.shape), style, **options)
        self.blocks.append(block)
        self.workbook.blocks.setdefault(symbol, []).append(block)
        return block

    def region(self, area: Area) -> Region:
        """An area for formulas to read. Nothing is written to it."""
        corners = Region(np.zeros(4))
        rows, columns = np.array([np.repeat(area[::2], 2), np.tile(area[1::2], 2)], np.int32)
        self.workbook.blocks[corners] = [Block(self, corners, rows, columns, theme.BODY)]
        return corners

    def write(
        self, row: int, column: int, content: str | Array, style: Style, span: int = 1, rows: int = 1, **options: Any
    ) -> None:
        """Text, fixed or live, across `span` columns. Rows grow to fit it. The options are a live block's."""
        if isinstance(content, str):
            self.texts.append(Text(row, column, content, style))
        else:
            self.put(content, row, column, style, **options)
        if span > 1 or rows > 1:
            self.merges.append(Area(row, column, row + rows - 1, column + span - 1))
            if style.edges or style.grid:  # A merged cell's border is drawn by the cells that it covers.
                covered = [(down, across) for down in range(rows) for across in range(span)][1:]
                self.texts += [Text(row + down, column + across, "", style) for down, across in covered]
        shown = content if isinstance(content, str) else str(value_of(content).item())
        height = theme.text_height(shown, style, self.pixels(column, span) if style.wrap else 1e9)
        for covered_row in range(row, row + rows):
            self.heighten(covered_row, height / rows)

    def link(self, row: int, column: int, target: "Sheet", span: int = 1, style: Style = theme.LINK) -> None:
        self.write(row, column, target.name, style, span)
        self.links.append((row, column, target))

    def insert_columns(self, after: Collection[int], width: float) -> None:
        """Formulas are spelled only when the sheet is written, so they follow the cells that move."""
        gaps = sorted(after)

        def moved(column: Any) -> Any:
            return column + sum(column > gap for gap in gaps)

        def stretched(area: Area) -> Area:
            return area._replace(left=moved(area.left), right=moved(area.right))

        styles = {(text.row, text.column): text.style for text in self.texts}
        covered = [
            Text(row, moved(gap) + 1, "", styles[row, gap])
            for area in self.merges
            for row in range(area.top, area.bottom + 1)
            for gap in gaps
            if area.left <= gap < area.right and (row, gap) in styles
        ]
        for block in self.blocks:
            block.columns = moved(block.columns)
        self.texts = [text._replace(column=moved(text.column)) for text in self.texts] + covered
        self.formulas = [formula._replace(column=moved(formula.column)) for formula in self.formulas]
        self.merges = list(map(stretched, self.merges))
        self.charts = [(stretched(area), chart) for area, chart in self.charts]
        self.highlights = [(stretched(area), highlight) for area, highlight in self.highlights]
        self.choices = [(stretched(area), options) for area, options in self.choices]
        self.links = [(row, moved(column), target) for row, column, target in self.links]
        self.widths = {moved(column): kept for column, kept in self.widths.items()} | {
            moved(gap) + 1: width for gap in gaps
        }

    def heighten(self, row: int, points: float) -> None:
        if points > self.heights.get(row, self.row_height):
            self.heights[row] = min(round(points), 409)

    def width(self, column: int) -> float:
        return self.widths.get(column, self.column_width)

    def pixels(self, column: int, span: int) -> float:
        return sum(map(self.width, range(column, column + span))) * theme.PIXELS_PER_WIDTH

    def extent(self) -> Area:
        areas = [*(block.area() for block in self.blocks), *self.merges, *(area for area, _ in self.charts)]
        corners = [(area.bottom, area.right) for area in areas]
        corners += [text[:2] for text in self.texts] + [formula[:2] for formula in self.formulas]
        return Area(1, 1, max(row for row, _ in corners), max(column for _, column in corners))

    @property
    def prefix(self) -> str:
        return "'" + self.name.replace("'", "''") + "'!"

    def holds(self, symbol: Array) -> bool:
        return symbol in self.workbook.blocks

    def nearest(self, symbol: Array) -> Block:
        """The block that this sheet's formulas refer to: one of its own, if it repeats the symbol."""
        blocks = self.workbook.blocks[symbol]
        for block in blocks:
            if block.sheet is self:
                return block
        return blocks[0]

    def range_shape(self, symbol: Symbol, lines: Positions) -> tuple[int, int] | None:
        if isinstance(symbol, Region):
            return 2, 2
        block = self.nearest(symbol)
        return rectangle(block.rows.take(lines), block.columns.take(lines))

    def locate(self, symbol: Array) -> "tuple[Sheet, Area] | None":
        """The rectangle of cells that already holds the symbol, if there is one."""
        found = find_cells(as_symbol(symbol), self)
        if not found or not self.range_shape(found.symbol, found.positions[None]):
            return None
        block = self.nearest(found.symbol)
        return block.sheet, block.area(found.positions)

    def reference(self, symbol: Array) -> str:
        """An absolute reference, for a name, a chart or a list."""
        if not (found := self.locate(symbol)):
            raise LookupError(f"A symbol of shape {symbol.shape} does not fill a rectangle of cells.")
        return found[0].prefix + found[1].address("$")


_CELL_LIKE = re.compile(r"[a-z]{1,3}\d+|r\d*c\d*|[rc]\d*|true|false", re.IGNORECASE)


@dataclass(eq=False)
class Workbook:
    title: str
    sheets: list[Sheet] = field(default_factory=list)
    blocks: dict[Array, list[Block]] = field(default_factory=dict)  # The first block holds the calculation.
    names: dict[str, Array] = field(default_factory=dict)

    def add_sheet(self, name: str, **options: Any) -> Sheet:
        taken = {sheet.name.casefold() for sheet in self.sheets} | {"history"}
        if not 0 < len(name) <= 31 or re.search(r"[\\/?*\[\]:]|^'|'$", name) or name.casefold() in taken:
            raise InputError(f"Excel does not allow a sheet named {name!r} here.")
        self.sheets.append(Sheet(self, name, **options))
        return self.sheets[-1]

    def define(self, name: str, symbol: Array) -> None:
        taken = name.casefold() in map(str.casefold, self.names)
        if taken or not re.fullmatch(r"[A-Za-z_]\w{0,254}", name) or _CELL_LIKE.fullmatch(name):
            raise InputError(f"Excel does not allow the name {name!r} here.")
        self.names[name] = symbol
