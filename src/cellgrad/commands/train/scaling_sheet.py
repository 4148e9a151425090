"""The sheet that says how each column of a user's table becomes a network's numbers."""

from collections.abc import Sequence

import numpy as np

from cellgrad.commands.train.encoding import Encoder, Labels, Numbers
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.page import Page
from cellgrad.layout.tables import Column, counter, draw_body, draw_header


def _figure(header: str, symbol: Array, decimals: int | None = 4) -> Column:
    return Column(header, symbol, theme.FIXED if isinstance(symbol, Input) else theme.CALCULATED, decimals=decimals)


def draw_scaling(book: Book, encoders: Sequence[Encoder]) -> None:
    numbers = [encoder for encoder in encoders if isinstance(encoder, Numbers)]
    labelled = [encoder for encoder in encoders if isinstance(encoder, Labels)]
    holed = [(encoder.name, encoder.fill) for encoder in encoders if encoder.fill is not None]
    lists = len(labelled) + sum(encoder.counts is not None for encoder in labelled)
    page = book.page(
        "Scaling",
        "How each column is put on one scale",
        "All of this comes from the training rows alone, so nothing leaks from the held-out ones.",
        max(9, 6 + lists),
        column_width=15,
        printing="one page wide",
    )
    page.sheet.widths[2] = 28
    if holed:
        page.step("What fills an empty cell: the median, or the commonest label", numbered=False)
        _draw_rows(page, [[counter("column", [name]), _figure("filled with", fill, None)] for name, fill in holed])
    if numbers:
        page.step("Numbers", 5, numbered=False)
        rows = [
            [
                counter("column", [encoder.name]),
                _figure("mean", Input(0.0) if encoder.mean is None else encoder.mean),
                _figure("spread", encoder.spread),
                _figure("lowest", encoder.lowest, None),
                _figure("highest", encoder.highest, None),
            ]
            for encoder in numbers
        ]
        _draw_rows(page, rows)
    if labelled:
        page.step("Labels", lists, numbered=False)
        for encoder in labelled:
            counts = [] if encoder.counts is None else [Column("training rows", encoder.counts, decimals=0)]
            page.table([Column(encoder.name, encoder.labels, theme.FIXED, decimals=None), *counts], gap=0)


def _draw_rows(page: Page, rows: Sequence[Sequence[Column]]) -> None:
    """A table whose every cell is a symbol of its own, with a number format of its own."""
    top, left = page.take(len(rows[0]), len(rows) + 2)
    page.sheet.heights[top] = 8
    for place, cells in enumerate(rows, draw_header(page.sheet, top + 1, left, rows[0], 1)):
        draw_body(page.sheet, left, cells, np.array([place]))
