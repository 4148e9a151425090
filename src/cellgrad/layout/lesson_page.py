"""A lesson's page, which fits one screen. Its head holds the result and "Try this", so neither can fall below the fold.

At the usual zoom and column width, a laptop shows 24 columns and 19 rows under the head, and a projector 35 and 31.
"""

from collections.abc import Sequence

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.symbols import Array, apply
from cellgrad.layout import theme
from cellgrad.layout.page import LEFT, Page, Told
from cellgrad.layout.sheet import Sheet

ZOOM, COLUMN_WIDTH, ROW_POINTS = 85, 7.5, 19
_LAPTOP_PIXELS = 1260
_NARROWEST_SWATCH = 6  # The legend takes two such columns for each of its words.
_PIXELS_PER_WIDTH = 7.9  # In LibreOffice, whose columns are wider than Excel's.


def is_undefined(outcome: Array) -> Array:
    """Whether it has overflowed or taken ln 0. The checks name every other cause first.

    ERROR.TYPE would not do, since LibreOffice has no type for the error that ln 0 gives.
    """
    return np.logical_not(apply(operations.IS_NUMBER, outcome))


def unless_blown_up(words: Array, outcome: Array) -> Array:
    """On a run that ends in this number, unless the learning rate has driven it past what a cell can hold."""
    return np.where(is_undefined(outcome), f"{theme.ALARM} at this learning rate. Try a smaller one.", words)


class LessonPage(Page):
    """Its rows are all of one height, so that panels side by side never stretch one another."""

    heading_points = label_points = matrix_points = 0

    @property
    def _head_columns(self) -> int:
        room = _LAPTOP_PIXELS * 100 / self.sheet.zoom / _PIXELS_PER_WIDTH - self.sheet.width(1)
        return min(self.right - LEFT + 1, int(room / self.sheet.column_width))

    def open(self, title: str, sentence: str, links: Sequence[Sheet] = ()) -> None:
        columns, swatches = self._head_columns, len(theme.LEGEND)
        link_left, span = LEFT + columns - 2, 1 + (self.sheet.column_width < _NARROWEST_SWATCH)
        self.sheet.write(1, LEFT, title, theme.TITLE.but(size=18, wrap=True), columns - swatches * span - 2)
        self.legend([1] * swatches, range(link_left - swatches * span, link_left, span), span)
        for target in links:
            self.sheet.link(1, link_left, target, 2, theme.LINK.but(horizontal="right"))
        self.sheet.write(2, LEFT, sentence, theme.SENTENCE, columns)
        self.story.append(Told(caption=sentence))
        self.skip_to(3)

    def conclude(self, outcome: Array, try_this: str) -> None:
        """Fill in the head, once the cells that these words speak of have their places."""
        half = self._head_columns // 2
        self.verdict(outcome, 3, LEFT, half, 1)
        self.invite(try_this, 3, LEFT + half, self._head_columns - half, 1)
        self.sheet.heighten(3, 36)

    def invite(self, try_this: str, top: int, left: int, columns: int, rows: int) -> None:
        self.sheet.write(top, left, f"Try this: {try_this}", theme.TRY_THIS, columns, rows)
        self.story.append(Told(caption=f"Try this: {try_this}"))

    def cells(self, symbol: Array) -> str:
        """Where to type over these inputs of this sheet, such as `C16` or `E19:G20`."""
        found = self.sheet.locate(symbol)
        if not found or found[0] is not self.sheet:
            raise LookupError(f"Those cells are not side by side on {self.sheet.name}.")
        return found[1].address()
