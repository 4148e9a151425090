"""Pictures made of square cells."""

import numpy as np

from cellgrad.engine.symbols import Array
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.page import LEFT, Page
from cellgrad.layout.sheet import Highlight, Sheet
from cellgrad.layout.theme import Style

PIXEL = Style(fill=theme.WHITE, frame=theme.SLATE, number_format=";;;")  # The shade shows the value.


def draw_picture(
    sheet: Sheet, pixels: Array, top: int, left: int, style: Style = PIXEL, ink: Highlight = "ink"
) -> None:
    down, across = np.indices(pixels.shape)
    sheet.highlights.append((sheet.put(pixels, top + down, left + across, style, framed=True).area(), ink))


def pixel_page(book: Book, name: str, title: str, sentence: str, columns: int, size: int = 19) -> Page:
    """A page of square cells, each this many screen pixels wide."""
    page = book.blank_page(
        name, title, columns, column_width=size / theme.PIXELS_PER_WIDTH, row_height=size * 0.75, printing="one page"
    )
    page.sheet.write(1, LEFT, title, theme.TITLE)
    page.sheet.write(2, LEFT, sentence, theme.SENTENCE, columns)
    return page
