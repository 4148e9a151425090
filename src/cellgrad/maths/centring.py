"""Framing a drawing as MNIST's digits are framed: scaled to fit a box, with its centre of mass in the middle.

Rows and columns count from 1, and a cell's number is the position of its centre. A line is a row or a column.
"""

from typing import NamedTuple

import numpy as np

from cellgrad.engine.symbols import Array

MOST_ENLARGEMENT = 4  # A legible digit is five cells tall. Enlarged any further, a dot would fill the box.
# A symmetric drawing puts its margin on a half, where the last bit would decide and programs would disagree.
# This sends every half down, as MNIST does.
_TIE_BREAK = 1e-9
_SAMPLE = 500  # Images.
_FRAMED_SHARE = 0.95


class Ruler(NamedTuple):
    """The rows, or the columns: their numbers, and the one on which the centre of mass belongs."""

    numbers: Array
    middle: Array


class Frame(NamedTuple):
    box: Array  # The longer side of a framed picture's ink, in cells.
    rows: Ruler
    columns: Ruler


class Measured(NamedTuple):
    """Where the ink lies, down the rows or across the columns."""

    ink: Array  # In each line.
    for_first: Array  # Each inked line's number; for a blank line, one that cannot be the smallest.
    for_last: Array  # Likewise, with one that cannot be the largest.
    total: Array
    first: Array
    last: Array
    length: Array
    centre: Array


class Placed(NamedTuple):
    """Where the rows, or the columns, go."""

    centre_in_box: Array
    margin: Array  # The shift from the corner: how many blank lines come before the ink.
    landings: Array  # Of each line.


class Centred(NamedTuple):
    """The framed picture and its workings. A pair holds the rows' and then the columns'."""

    measured: tuple[Measured, Measured]
    size: Array
    scale: Array
    reach: Array
    placed: tuple[Placed, Placed]
    row_weights: Array  # (old row, new row)
    column_weights: Array  # (new column, old column)
    columns_moved: Array
    picture: Array


def centre(picture: Array, frame: Frame) -> Centred:
    """Frame one picture, whose ink runs from 0 to 1. One that is blank, or framed already, comes out unchanged."""
    down, across = _measure(picture, frame.rows.numbers, frame.columns.numbers)
    size = np.maximum(down.length, across.length)
    # A few of MNIST's own digits fall one cell short of the box.
    scale = np.where(size == frame.box - 1, 1, frame.box / np.maximum(size, frame.box / MOST_ENLARGEMENT))
    # An old line is painted `scale` cells wide, but never thinner than one, or a thin stroke would fade as it shrank.
    reach = (np.maximum(scale, 1) + 1) / 2
    rows, columns = _place(down, frame.rows, scale), _place(across, frame.columns, scale)
    # Each table of weights lies so that its product pairs like with like: rows with rows, then columns with columns.
    column_weights = _cover(columns.landings[None, :], frame.columns.numbers[:, None], reach)
    row_weights = _cover(rows.landings[:, None], frame.rows.numbers[None, :], reach)
    columns_moved = picture @ column_weights.T
    framed = np.minimum(row_weights.T @ columns_moved, 1)
    return Centred(
        (down, across), size, scale, reach, (rows, columns), row_weights, column_weights, columns_moved, framed
    )


def find_frame(images: Array) -> Frame | None:
    """The frame that these images share, if they do: nearly all must pass through it unchanged.

    They are bytes of shape (count, height, width).
    """
    sample = images[:: -(-len(images) // _SAMPLE)]
    pictures = sample[sample.any(axis=(1, 2))] / 255
    if not len(pictures):
        return None
    rows, columns = (np.arange(1.0, count + 1) for count in images.shape[1:])
    measured = [_measure(picture, rows, columns) for picture in pictures]
    figures = [(max(down.length, across.length), down.centre, across.centre) for down, across in measured]
    # Halves go up: a centre that lies halfway between two lines belongs to the later one.
    box, middle_row, middle_column = np.floor(np.median(figures, axis=0) + 0.5 + _TIE_BREAK)
    if box >= min(images.shape[1:]):  # Ink from edge to edge is a photograph or a texture, with no room to move.
        return None
    frame = Frame(box, Ruler(rows, middle_row), Ruler(columns, middle_column))
    unchanged = [np.array_equal(centre(picture, frame).picture, picture) for picture in pictures]
    return frame if np.mean(unchanged) >= _FRAMED_SHARE else None


def _measure(picture: Array, rows: Array, columns: Array) -> tuple[Measured, Measured]:
    return _measure_lines(np.sum(picture, axis=1), rows), _measure_lines(np.sum(picture, axis=0), columns)


def _measure_lines(ink: Array, numbers: Array) -> Measured:
    for_first, for_last = np.where(ink > 0, numbers, len(numbers)), np.where(ink > 0, numbers, 0)
    total, first, last = np.sum(ink), np.min(for_first), np.max(for_last)
    with np.errstate(invalid="ignore"):  # A blank page has no centre.
        centre_of_mass = np.where(total > 0, numbers @ ink / total, 0)
    return Measured(ink, for_first, for_last, total, first, last, np.maximum(last - first + 1, 0), centre_of_mass)


def _place(measured: Measured, ruler: Ruler, scale: Array) -> Placed:
    def in_box(position: Array) -> Array:
        """Scaled about the ink's leading edge, which goes to the leading edge of line 1."""
        return (position - measured.first + 0.5) * scale + 0.5

    centre_in_box = in_box(measured.centre)
    # Whole cells only, so that a picture of the right size is moved without being blurred.
    margin = np.floor(ruler.middle - centre_in_box + (0.5 - _TIE_BREAK))
    return Placed(centre_in_box, margin, in_box(ruler.numbers) + margin)


def _cover(landings: Array, numbers: Array, reach: Array) -> Array:
    """The share of each new line that an old line covers, once it has landed."""
    return np.clip(reach - np.abs(landings - numbers), 0, 1)
