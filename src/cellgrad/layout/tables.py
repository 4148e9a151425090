"""Tables: a header, an equation and one formula for each column."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cellgrad.engine.symbols import Array, Constant, Input, value_of
from cellgrad.layout import theme
from cellgrad.layout.sheet import Block, Sheet
from cellgrad.layout.theme import Style

INDEX = theme.FIXED.but(italic=False)


class Column(NamedTuple):
    """One column, or several under one header. The symbol's elements fill it row by row."""

    header: str
    symbol: Array
    style: Style = theme.CALCULATED
    equation: str = ""
    decimals: int | None = 3
    names: Sequence[str | Array] = ()


def counter(header: str, values: int | ArrayLike) -> Column:
    """Row labels, or for a number the count from 1 up to it."""
    return Column(header, Input(np.arange(1, values + 1) if isinstance(values, int) else values), INDEX, decimals=None)


def dress(sheet: Sheet, symbol: Array, role: Style, decimals: int | None, column: int) -> Style:
    """The role with a number format. An input's first cells are where people type, and look it."""
    if isinstance(symbol, Input | Constant) and not sheet.holds(symbol) and role.role != "fixed":
        role, decimals = theme.EDITABLE_PARAMETER if role is theme.PARAMETER else theme.EDITABLE, None
    if role.role == "input" and value_of(symbol).dtype == object and str in map(type, value_of(symbol).flat):
        return role.but(number_format="@")  # Or a label such as True or 1-5 would turn into something else when typed.
    if decimals is None and value_of(symbol).dtype.kind == "f":
        return role.but(shrink=False)  # The General format drops digits to fit; shrunk, it would show all 15.
    return role.but(number_format=theme.number_format(value_of(symbol), decimals, sheet.width(column)))


def table_width(columns: Sequence[Column], rows: int) -> int:
    return sum(column.symbol.size // rows for column in columns)


def draw_header(sheet: Sheet, top: int, left: int, columns: Sequence[Column], rows: int) -> int:
    """Returns the first row below the header."""
    has_equations, has_names = (any(column.equation for column in columns), any(column.names for column in columns))
    for column in columns:
        width = column.symbol.size // rows
        # A wide group's header stays at its left end, where it is on the screen.
        align = {"horizontal": "left"} if width > 8 else {}
        sheet.write(top, left, column.header, theme.HEADER.but(**align), width)
        if has_equations:
            depth = 1 + (has_names and not column.names)
            sheet.write(top + 1, left, column.equation, theme.SUBHEADER.but(italic=True, **align), width, depth)
        for offset, name in enumerate(column.names or [""] * width * (has_names and not has_equations)):
            sheet.write(top + 1 + has_equations, left + offset, name, theme.SUBHEADER)
        left += width
    return top + 1 + has_equations + has_names


def fit_widths(sheet: Sheet, columns: Sequence[Column], left: int = 1) -> None:
    """Widen these single columns, to a user's own headers and labels."""
    for place, column in enumerate(columns, left):
        labels = (
            {value for value in value_of(column.symbol).tolist() if isinstance(value, str)}
            if value_of(column.symbol).dtype == object
            else ()
        )
        widest = max(theme.text_width(words, theme.RESULT) for words in (column.header, *labels))
        sheet.widths[place] = min(max(sheet.width(place), 12, round(widest / theme.PIXELS_PER_WIDTH + 1)), 40)


def draw_body(sheet: Sheet, left: int, columns: Sequence[Column], rows: Array) -> list[Block]:
    blocks = []
    for header, symbol, role, _, decimals, _ in columns:
        width = symbol.size // rows.size
        down = rows.repeat(width).reshape(symbol.shape)
        across = np.arange(left, left + width)[None].repeat(rows.size, axis=0).reshape(symbol.shape)
        blocks.append(sheet.put(symbol, down, across, dress(sheet, symbol, role, decimals, left), label=header))
        left += width
    return blocks
