"""Pictures, kernels and feature maps, on a page whose cells are nearly square."""

from collections.abc import Sequence

import numpy as np

from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.lesson_page import LessonPage
from cellgrad.layout.page import Told
from cellgrad.layout.sheet import Block, Highlight
from cellgrad.layout.tables import Column

_ON_INK = "8A94A3"  # Legible on the palest pixel and on the darkest.


def grid_lesson(book: Book, name: str, title: str, sentence: str, columns: int = 30) -> LessonPage:
    """These columns fill a laptop's screen."""
    return book.lesson(name, title, sentence, columns, zoom=100, column_width=round(156 / columns, 1), row_height=22)


def sketch(rows: Sequence[str]) -> Input:
    return Input([[int(pixel == "#") for pixel in row] for row in rows])


def draw_grid(page: LessonPage, item: Column, top: int, left: int, shading: Highlight | None = "signed") -> Block:
    block = page.matrix(item.symbol, item.header, item.style, item.equation, item.decimals, at=(top, left))
    if item.symbol.ndim == 2:  # So that a picture keeps its shape in the terminal.
        labels = [f"{item.header}, row {row + 1}" for row, _ in np.ndindex(item.symbol.shape)]
        page.story[-1] = Told(blocks=[(labels, block)])
    page.sheet.highlights = [(area, look) for area, look in page.sheet.highlights if area != block.area()]
    if shading:
        page.sheet.highlights.append((block.area(), shading))
    if shading in ("ink", "print"):
        block.style = block.style.but(colour=_ON_INK)
    return block


def whole_numbers(label: str, symbol: Array, equation: str = "", style: theme.Style = theme.CALCULATED) -> Column:
    """Shown with no more decimals than they have."""
    return Column(label, symbol, style, equation, None)


def window_at(picture: Array, corner: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    return picture[corner[0] : corner[0] + shape[0], corner[1] : corner[1] + shape[1]]
