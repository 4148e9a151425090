"""The one look of every workbook. The hues are Okabe and Ito's, which stay apart for colour-blind eyes."""

import math
import unicodedata
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cellgrad.layout.addresses import BOTTOM, LEFT

FONT = "Calibri"
INK, SLATE, MUTED, RULE, WHITE = "1B2A41", "4A5A70", "66717F", "D5DAE1", "FFFFFF"
BLUE, ORANGE, GREEN, PINK, VERMILION, SKY = "0072B2", "E69F00", "009E73", "CC79A7", "D55E00", "56B4E9"
LINE_COLOURS = (BLUE, VERMILION, GREEN, PINK, ORANGE, SKY, INK)

Role = Literal["", "input", "calculated", "parameter", "gradient", "result", "fixed", "sentence", "caption", "verdict"]


class Style(NamedTuple):
    colour: str = INK
    fill: str | None = None
    frame: str | None = None
    edges: int = 0  # The sides that lie on the block's frame.
    grid: bool = False  # Hairlines on the sides that have no frame.
    size: float = 11
    bold: bool = False
    italic: bool = False
    underline: bool = False
    horizontal: str = "left"
    vertical: str = "center"
    wrap: bool = False
    shrink: bool = False
    indent: int = 0
    number_format: str = "General"
    role: Role = ""  # What the cell is for. On a protected sheet, only an input can be typed in.

    def but(self, **changes: Any) -> "Style":
        return _changed(self, **changes)


_changed = lru_cache(4096)(Style._replace)


def _role(role: Role, fill: str, frame: str, colour: str = INK) -> Style:
    # A number that outgrows its cell after an edit shrinks, where it would otherwise turn into ###.
    return Style(colour, fill, frame, grid=True, horizontal="center", shrink=True, role=role)


EDITABLE = _role("input", "FFF3C4", ORANGE)
CALCULATED = _role("calculated", "F6F8FB", SLATE)
PARAMETER = _role("parameter", "D8EAF7", BLUE, "084B77")
GRADIENT = _role("gradient", "F7E1EE", PINK, "7A2D59")
RESULT = _role("result", "CDEEE1", GREEN, "00533C").but(bold=True)
FIXED = _role("fixed", "E7E9EC", "9AA3AE", "555E69").but(italic=True)
EDITABLE_PARAMETER = EDITABLE.but(frame=BLUE, colour=PARAMETER.colour)
LEGEND = {
    "type here": EDITABLE,
    "calculated": CALCULATED,
    "weight": PARAMETER,
    "gradient": GRADIENT,
    "result": RESULT,
    "fixed": FIXED,
}

TITLE = Style(size=20, bold=True)
SENTENCE = Style(SLATE, size=12, wrap=True, vertical="top", role="sentence")
HEADING = Style(size=13, bold=True, frame=INK, edges=BOTTOM, vertical="bottom")
LABEL = Style(size=10, bold=True, vertical="bottom")
NAME = Style(SLATE, size=10, horizontal="right", wrap=True, indent=1)
EQUATION = Style(MUTED, size=10, italic=True)
BODY = Style(wrap=True)
CAPTION = Style(size=12, wrap=True, role="caption")
TRY_THIS = Style("6B4A00", "FFF9E3", ORANGE, LEFT, size=12, wrap=True, indent=1)
HEADER = Style(WHITE, INK, WHITE, grid=True, size=10, bold=True, horizontal="center", wrap=True)
SUBHEADER = Style(SLATE, "E4E9F0", grid=True, size=9, horizontal="center", wrap=True)
LINK = Style(BLUE, underline=True)
TICK = Style(MUTED, size=13, bold=True, horizontal="center")
ARROW = Style(MUTED, size=11, bold=True, horizontal="center")
VERDICT = RESULT.but(wrap=True, shrink=False, size=12, role="verdict")
ANSWER = RESULT.but(size=20)
RIGHT_MARK, WRONG_MARK = "✓", "✗"  # A verdict that opens with the second turns orange.
ALARM = f"{WRONG_MARK} The run blows up"
BLEW_UP = "blew up"  # Stands in a result cell in place of a number.
# What cells turn into under a condition: a colour, a fill, and any words to show in place of a number.
LOOKS = {
    "banner": ("8A3300", "FBDDC8", ""),
    "alarm": ("8A3300", "FBDDC8", ""),
    "good": ("00533C", "CDEEE1", ""),
    "no result": ("8A3300", "FBDDC8", "no result"),
    "hidden": ("9AA3AE", "F6F8FB", "–"),
    "hole": (INK, "D8EAF7", ""),
    "bad cell": (WHITE, VERMILION, ""),
    "dead": ("9AA3AE", "E7E9EC", ""),
    # On a colour scale LibreOffice ignores a condition's fill, so a mark has to stand out without it.
    "path": ("B03A00", "FBDDC8", "⬤"),
    "path's end": (INK, "FBDDC8", "⬤ end"),
}

# Colour scales: at each stop, what its value is measured in, that value, and a colour.
SCALES: dict[str, list[tuple[str, float | None, str]]] = {
    "heat": [("min", None, "F5B971"), ("num", 0, WHITE), ("max", None, "7DB9E3")],
    "signed": [("num", -3, "F5B971"), ("num", 0, WHITE), ("num", 3, "7DB9E3")],  # Fixed, so that blocks compare.
    "ink": [("num", 0, "FFFBEA"), ("num", 1, INK)],
    "print": [("num", 0, "F6F8FB"), ("num", 1, INK)],  # Ink on paper that is not for typing on.
    "shade": [("num", 0, "FFFBEA"), ("max", None, INK)],  # Ink on any scale.
    "map": [("min", None, "E9EFF6"), ("max", None, "084B77")],
    "tint": [("min", None, WHITE), ("max", None, "7DB9E3")],  # A map whose digits stay legible.
    "valley": [("min", None, WHITE), ("percentile", 25, "BFDDF2"), ("max", None, "4A97CF")],  # Or a floor looks flat.
    "count": [("num", 0, WHITE), ("max", None, "6CC9A7")],
}

PIXELS_PER_WIDTH = 7  # A column's width is counted in digits of the default font.


def number_format(values: NDArray[Any], decimals: int | None, width: float) -> str:
    """A format with these decimals, or as many of them as fit a column this wide."""
    if values.dtype.kind == "O" and isinstance(values.flat[0], float):
        values = np.array(values.flat[0])  # A number that an IF may turn into words.
    if decimals is None or values.dtype.kind != "f":
        return "General"
    lowest = float(values.min())
    largest = max(float(values.max()), -lowest)
    whole_digits = len(f"{largest:.0f}")
    if whole_digits > width - 1 or (decimals and 0 < largest < 10.0**-decimals):
        return "0.0E+00" if width < 9 else "0.00E+00"
    decimals = max(0, min(decimals, int(width) - 1 - whole_digits - (lowest < 0)))
    return "0." + "0" * decimals if decimals else "0"


@cache
def _character_width(character: str) -> float:
    """Roughly, in ems of Calibri."""
    if unicodedata.east_asian_width(character) in "WF" or character in "mwMW%—→":
        return 1.0 if ord(character) > 255 else 0.82
    if character in "iljI.,:;'’| ":
        return 0.25
    return 0.35 if character in "tfr()-²₁₂ᵗₜ′" else 0.62 if character.isupper() else 0.52


@lru_cache(4096)
def _ems(text: str) -> float:
    return sum(map(_character_width, text))


def text_width(text: str, style: Style) -> float:
    """In pixels, erring on the wide side."""
    return _ems(text) * style.size * 4 / 3 * (1.06 if style.bold else 1.02) + 6 + 9 * style.indent


@lru_cache(4096)
def text_height(text: str, style: Style, pixels: float) -> float:
    """In points, when wrapped at word ends to this width."""
    lines, used, room = 1, 0.0, max(pixels - 6 - 9 * style.indent, 1)
    for word in text.split(" "):
        width = text_width(word, style) - 6 - 9 * style.indent
        if used and used + width > room:
            lines, used = lines + 1, 0.0
        lines += math.ceil(width / room) - 1 if width > room else 0
        used += width % room + style.size / 3
    return lines * style.size * 1.27 + 4
