"""Doing what a lesson's "Try this" says: its own words name the cells and the numbers."""

import re

import numpy as np
import pytest
from openpyxl.utils import range_boundaries
from support import all_cells, recalculated, typed_into

ADDRESS = r"\b[A-Z]{1,2}\d+(?::[A-Z]{1,2}\d+)?\b"


def tries(file, *sheets):
    """Marks a test as that of these sheets' "Try this". It is given each as `lesson`."""
    return pytest.mark.parametrize("lesson", [(file, sheet) for sheet in sheets], indirect=True, ids=sheets)


def numbers_in(words):
    return [float(found.replace("−", "-")) for found in re.findall(r"(?<![\w.])[-−]?\d+(?:\.\d+)?", words)]


class Seen:
    """What a workbook shows."""

    def __init__(self, values, sheet, place):
        self.values, self.sheet = values, sheet
        self.outcome = values[place]  # The live sentence at the head of the sheet.
        self.numbers = numbers_in(self.outcome)

    def area(self, address, sheet=None):
        left, top, right, bottom = range_boundaries(address)
        rows, columns = range(top, bottom + 1), range(left, right + 1)
        return np.array([[self.values.get((sheet or self.sheet, row, column)) for column in columns] for row in rows])

    def under(self, label, sheet=None, index=0):
        """The rectangle of numbers that starts just below a label or a header."""
        sheet = sheet or self.sheet
        _, top, left = [cell for cell, value in self.values.items() if (cell[0], value) == (sheet, label)][index]

        def is_number(row, column):
            return isinstance(self.values.get((sheet, row, column)), int | float)

        top = next(row for row in range(top + 1, top + 4) if is_number(row, left))
        bottom = next(row for row in range(top, 10**6) if not is_number(row + 1, left))
        right = next(column for column in range(left, 10**4) if not is_number(top, column + 1))
        rows, columns = range(top, bottom + 1), range(left, right + 1)
        return np.array([[self.values.get((sheet, row, column)) for column in columns] for row in rows])


class Lesson:
    def __init__(self, path, sheet, scratch):
        self.path, self.sheet, self._scratch = path, sheet, scratch
        self._written, stored = all_cells(path), all_cells(path, values=True)
        (_, row, column), self.words = next(
            (cell, value) for cell, value in stored.items() if cell[0] == sheet and str(value).startswith("Try this")
        )
        # The result is the formula nearest before it that gives a sentence.
        self._place = max(
            cell
            for cell, value in self._written.items()
            if cell[0] == sheet and cell[1:] < (row, column) and str(value)[0] == "=" and " " in str(stored.get(cell))
        )
        self.addresses = re.findall(ADDRESS, self.words)
        self.before = Seen(stored, sheet, self._place)

    def after(self, *values, engine="ironcalc", said=True):
        """Type a value, or a list of them, into each place that the words name; None skips one.

        Unless `said` is false, as for the answer to an open question, the words must name the numbers too.
        """
        changes = {}
        for address, value in zip(self.addresses, values, strict=False):
            left, top, right, bottom = range_boundaries(address)
            cells = [(self.sheet, row, column) for row in range(top, bottom + 1) for column in range(left, right + 1)]
            if value is not None:
                typed = np.broadcast_to(np.ravel(value), len(cells)).tolist()
                assert not said or all(
                    one in [*numbers_in(self.words), *re.findall(r"\w+", self.words)] for one in typed
                )
                assert not any(str(self._written.get(cell)).startswith("=") for cell in cells), "That is a formula."
                changes |= dict(zip(cells, typed, strict=True))
        assert changes
        (result,) = recalculated(typed_into(self.path, changes, self._scratch / "typed.xlsx"), engine=engine)
        shown = {
            cell: result.value(*cell) if str(value)[0] == "=" else value
            for cell, value in (self._written | changes).items()
        }
        assert not [(cell, value) for cell, value in shown.items() if re.match("#[A-Z]|Err:", str(value))]
        return Seen(shown, self.sheet, self._place)
