"""The source's printed numbers beside ours, each with a live tick."""

from collections.abc import Mapping, Sequence

import numpy as np

from cellgrad.engine.functions import if_error, rounded, truncated
from cellgrad.engine.symbols import Array, Input, Number, value_of
from cellgrad.layout import theme
from cellgrad.layout.addresses import Area
from cellgrad.layout.book import Book
from cellgrad.layout.page import Page
from cellgrad.layout.tables import dress
from cellgrad.readers.published import Claim, claims

PANEL_COLUMNS = 6


def as_printed(value: Number, claim: Claim, printed: str) -> Array:
    """Our value, shortened the way that the source shortened its own."""
    return (truncated if claim.rounding == "cut off" else rounded)(value, claim.decimals(printed))


class ClaimsPanel:
    """A panel of comparisons, drawn downward from its heading."""

    def __init__(
        self,
        book: Book,
        page: Page,
        top: int,
        left: int,
        inputs: Sequence[Array],
        source: str = "book",
        columns: int = PANEL_COLUMNS,
    ) -> None:
        self.book, self.page, self.sheet = book, page, page.sheet
        self.left, self.row, self.source, self.columns = left, top + 2, source, columns
        page.heading(top, left, columns, f"Beside the {source}", numbered=False)
        page.story.pop()
        same = np.all(np.concatenate([(symbol == value_of(symbol).copy()).reshape(-1) for symbol in inputs]))
        self._unchanged = f"The inputs are the {source}'s."
        self._status: Array = np.where(same, self._unchanged, f"The inputs are no longer the {source}'s.")
        self.sheet.write(top + 1, left, self._status, theme.EQUATION, columns)

    def listed(self, ours: Mapping[str, Array]) -> None:
        """A line for each number."""
        first = self.left + self.columns - 3
        for offset, header in enumerate((self.source, "ours", "")):
            self.sheet.write(self.row, first + offset, header, theme.HEADER)
        self.sheet.write(self.row, self.left, "", theme.HEADER, self.columns - 3)
        self.row += 1
        for name, symbol in ours.items():
            claim = self._register(name, symbol)
            for index in range(symbol.size):
                note = " (erratum)" if claim.corrected else " (inferred)" if claim.inferred else ""
                self.sheet.write(self.row, self.left, claim.label(index) + note, theme.NAME, self.columns - 3)
                agrees = self._pair(symbol.reshape(-1)[index], claim, index, (self.row, first), (self.row, first + 1))
                self._tick(agrees, claim, first + 2)
                self.row += 1
        self._close()

    def tabled(self, ours: Mapping[str, Array], headers: Sequence[str]) -> None:
        """Whole rows of a printed table: the source's row, then ours. A claim's labels name its columns."""
        first = self.left + self.columns - len(headers) - 1
        for offset, header in enumerate(headers):
            self.sheet.write(self.row, first + offset, header, theme.HEADER)
        self.row += 1
        for name, symbol in ours.items():
            claim = self._register(name, symbol)
            self.sheet.write(self.row, self.left, f"{claim.what}: {self.source}", theme.NAME, first - self.left)
            self.sheet.write(self.row + 1, self.left, "ours", theme.NAME, first - self.left)
            columns = [first + headers.index(label) for label in claim.labels or ()]
            agrees = [
                self._pair(symbol[index], claim, index, (self.row, column), (self.row + 1, column))
                for index, column in enumerate(columns)
            ]
            self.row += 1
            self._tick(np.all(np.stack(agrees), axis=0), claim, first + len(headers))
            self.row += 1
        self._close()

    def note(self, words: str, rows: int) -> None:
        self.sheet.write(self.row, self.left, words, theme.EQUATION.but(wrap=True), self.columns, rows)
        self.row += rows
        self._close()

    def _register(self, name: str, symbol: Array) -> Claim:
        self.book.claims[name] = symbol
        return claims()[name]

    def _pair(self, value: Array, claim: Claim, index: int, theirs: tuple[int, int], ours: tuple[int, int]) -> Array:
        printed = claim.printed[index]
        decimals = len(printed.partition(".")[2])
        number, shown = Input(float(printed)), value[None]
        self.sheet.put(number, *theirs, theme.FIXED.but(number_format="0." + "0" * decimals if decimals else "0"))
        places = decimals if claim.rounding == "exact" else decimals + 2
        self.sheet.put(shown, *ours, dress(self.sheet, shown, theme.CALCULATED, places, ours[1]))
        return as_printed(shown[0], claim, printed) == number

    def _tick(self, agrees: Array, claim: Claim, column: int) -> None:
        differs = np.where(self._status == self._unchanged, "≠" if claim.corrected else theme.WRONG_MARK, "–")
        self.sheet.put(if_error(np.where(agrees, theme.RIGHT_MARK, differs), "–"), self.row, column, theme.TICK)
        self.sheet.highlights.append((Area(self.row, column, self.row, column), "marks"))

    def _close(self) -> None:
        self.page.bottom = max(self.page.bottom, self.row - 1)
