"""A planned symbol on a page: its label, its tiles and its equation."""

import numpy as np

from cellgrad.engine.simplified import with_infinities
from cellgrad.engine.symbols import Array, Symbol
from cellgrad.errors import InputError
from cellgrad.layout import theme
from cellgrad.layout.addresses import LAST_COLUMN, LAST_ROW
from cellgrad.layout.page import Page
from cellgrad.layout.sheet import Block, Sheet
from cellgrad.layout.tables import dress
from cellgrad.layout.theme import Style
from cellgrad.layout.tiles import Tiling

SMALL_BLOCK = 400  # Cells.
_DECIMALS = 4
_SPARE_ROWS = 2000  # The checks watch the rows below an input.


def make_room(page: Page, tiling: Tiling, label: str, equation: str = "", is_copy: bool = False) -> tuple[int, int]:
    """Write all but the cells, and return their top left corner."""
    (rows, columns), tiled = tiling.cells, bool(tiling.tile_axes)
    heading = label + ", transposed" * (tiling.is_transposed and not is_copy)
    needed = max(page.columns_for(heading, theme.LABEL), page.columns_for(equation, theme.EQUATION))
    top, left = page.take(max(int(columns.max()) + 1, needed), int(rows.max()) + 3 + tiled)
    page.sheet.write(top, left, heading, theme.LABEL)
    page.sheet.heighten(top, 24)
    first = top + 1 + tiled
    for down, across, index in tiling.tiles() if tiled else ():
        page.sheet.write(first + down - 1, left + across, index, theme.EQUATION)
    if equation:
        page.sheet.write(first + int(rows.max()) + 1, left, equation, theme.EQUATION)
    return first, left


def put_tiles(
    sheet: Sheet, symbol: Symbol, tiling: Tiling, top: int | Array, left: int, label: str, style: Style
) -> Block:
    """With several tops, the symbol's first axis counts them."""
    rows, columns = (part.reshape(tiling.shape) for part in tiling.cells)
    rows = np.add.outer(top, rows)
    if rows.max() > LAST_ROW - _SPARE_ROWS or left + columns.max() > LAST_COLUMN:
        grid = f"{LAST_ROW:,} rows and {LAST_COLUMN:,} columns"
        raise InputError(f"“{label}” does not fit within Excel's {grid}. Use smaller arrays.")
    style, values = dress(sheet, symbol, style, _DECIMALS, left), with_infinities(1.0 * symbol.value)
    if (values != np.round(values, _DECIMALS)).any():  # Inputs of many digits would run into one another.
        style = style.but(number_format=theme.number_format(symbol.value, _DECIMALS, sheet.width(left)))
    if len(signs := set(np.sign(values[np.isinf(values)]).tolist())) == 1:
        infinite = '[<-1E+290]"−∞"' if -1 in signs else '[>1E+290]"∞"'
        style = style.but(number_format=f"{infinite};[<0]-0.0000;0.0000", shrink=True)
    is_framed = not tiling.tile_axes and not symbol.moment and symbol.size <= SMALL_BLOCK
    return sheet.put(symbol, rows, left + columns, style, framed=is_framed and not np.ndim(top), label=label)
