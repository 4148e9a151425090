"""A recipe's convolutions: their shapes on images of a given size, and the images as they read them."""

from typing import NamedTuple

import numpy as np

from cellgrad.engine.symbols import Array
from cellgrad.errors import InputError
from cellgrad.maths.network import POOLED

FILTER_SIDE = 5
_LONGEST_SIDE = 64  # The windows grow with the image, and the digit workbook gives every map cells.


class Stage(NamedTuple):
    """The shapes of one convolution."""

    inputs: tuple[int, ...]  # Channels, rows and columns.
    kernel: tuple[int, ...]
    outputs: tuple[int, ...]  # After pooling.


def stages(filters: tuple[int, ...], image: tuple[int, ...]) -> list[Stage]:
    shortest, shape, found = 1, (1, *image), []
    for count in filters:
        outputs = (count, *((side - FILTER_SIDE + 1) // POOLED for side in shape[1:]))
        found.append(Stage(shape, (count, shape[0], FILTER_SIDE, FILTER_SIDE), outputs))
        shortest, shape = shortest * POOLED + FILTER_SIDE - 1, outputs
    if filters and not shortest <= min(image) <= max(image) <= _LONGEST_SIDE:
        raise InputError(
            f"The convolutions need images with sides of {shortest} to {_LONGEST_SIDE} pixels, and these are "
            f"{by(image)}. Use a dense recipe, such as blog-relu-128."
        )
    return found


def by(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))


def as_pictures(shape: tuple[int, ...], pixels: Array) -> Array:
    """From rows of bytes. The examples lie innermost, so that NumPy's loops run along them and not along a window."""
    return np.copy(pixels / np.float32(255), order="F").reshape(len(pixels), *shape)
