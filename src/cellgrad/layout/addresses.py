"""Cell addresses, in the A1 style."""

import re
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, TypeVar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LAST_ROW, LAST_COLUMN = 1_048_576, 16_384
LEFT, RIGHT, TOP, BOTTOM = 1, 2, 4, 8  # The sides of a cell, as flags.

QUOTED = r"""(?:"[^"\0]*")+|(?:'[^'\0]*')+"""
_CELL, _COLUMN, _ROW = r"\$?[A-Za-z]{1,3}\$?\d{1,7}", r"\$?[A-Za-z]{1,3}", r"\$?\d{1,7}"
AREA = rf"(?<![\w.$])(?:{_CELL}(?::{_CELL})?|{_COLUMN}:{_COLUMN}|{_ROW}:{_ROW})(?![\w.(!\[])"


Places = TypeVar("Places", int, "NDArray[np.int32]")


class Area(NamedTuple):
    """Rows and columns count from 1, and both ends are included."""

    top: int
    left: int
    bottom: int
    right: int

    def address(self, anchor: str = "") -> str:
        first = f"{anchor}{column_letters(self.left)}{anchor}{self.top}"
        last = f"{anchor}{column_letters(self.right)}{anchor}{self.bottom}"
        return first if first == last else f"{first}:{last}"

    def edges(self, rows: Places, columns: Places) -> Places:
        """Which sides of each of these cells lie on the frame."""
        sides = (columns == self.left) * LEFT + (columns == self.right) * RIGHT
        return sides + (rows == self.top) * TOP + (rows == self.bottom) * BOTTOM


@cache
def column_number(letters: str) -> int:
    return column_number(letters[:-1]) * 26 + ord(letters[-1].upper()) - 64 if letters else 0


@cache
def column_letters(column: int) -> str:
    return column_letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column > 0 else ""


def position(address: str) -> tuple[int, int]:
    """Row and column; 0 for the one that a whole column or row leaves out."""
    letters = address.rstrip("0123456789")
    return int(address[len(letters) :] or 0), column_number(letters)


def bounds(area: str) -> Area:
    first, _, last = area.replace("$", "").partition(":")
    (top, left), (bottom, right) = position(first), position(last or first)
    top, bottom = sorted((top or 1, bottom or LAST_ROW))
    left, right = sorted((left or 1, right or LAST_COLUMN))
    return Area(top, left, bottom, right)


def moved(formula: str, down: int, across: int) -> str:
    """The formula as it reads when copied to another cell."""

    def coordinate(match: re.Match[str]) -> str:
        text = match[0]
        if text[0] == "$":
            return text
        return str(int(text) + down) if text.isdigit() else column_letters(column_number(text) + across)

    return re.sub(
        rf"{QUOTED}|\[[^]]*]|({AREA})",
        lambda match: re.sub(r"\$?(?:\d+|[A-Za-z]+)", coordinate, match[0]) if match[1] else match[0],
        formula,
    )
