"""How an array lies on a sheet: two of its axes down and across, and the others as a grid of such tiles."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from cellgrad.layout.addresses import LAST_COLUMN

_WIDEST_ROW_OF_TILES = 64  # Columns.


class Tiling:
    """`down` and `across` are axes, or None for a single row or column. With neither, all lies along one row."""

    def __init__(self, shape: tuple[int, ...], down: int | None, across: int | None) -> None:
        self.shape, self.down, self.across = shape, down, across
        self.is_flat = is_flat = down is None and across is None
        self.tile_axes = [
            axis for axis, size in enumerate(shape) if size > 1 and axis not in (down, across) and not is_flat
        ]
        self.height = 1 if down is None else shape[down]
        self.width = math.prod(shape) if is_flat else 1 if across is None else shape[across]
        last = shape[self.tile_axes[-1]] if self.tile_axes else 1
        self._side_by_side = last if last * (self.width + 1) <= _WIDEST_ROW_OF_TILES else 1

    @cached_property
    def cells(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Each element's row and column, from 0. A row above each further tile is left for its label."""
        size = math.prod(self.shape)
        if self.is_flat:
            return np.zeros(size, np.int32), np.arange(size, dtype=np.int32)
        index = np.indices(self.shape, np.int32, sparse=True)
        tile: NDArray[np.int32] | int = 0
        for axis in self.tile_axes:
            tile = tile * self.shape[axis] + index[axis]
        top, left = self._corner(tile)
        rows, columns = (
            corner + (0 if axis is None else index[axis]) for corner, axis in ((top, self.down), (left, self.across))
        )
        return np.broadcast_to(rows, self.shape).ravel(), np.broadcast_to(columns, self.shape).ravel()

    def _corner(self, tile: NDArray[np.int32] | int) -> tuple[NDArray[np.int32] | int, NDArray[np.int32] | int]:
        return tile // self._side_by_side * (self.height + 1), tile % self._side_by_side * (self.width + 1)

    def tiles(self) -> Iterator[tuple[int, int, str]]:
        """Each tile's top row, left column and index, such as `[0, 2, :, :]`."""
        for number, place in enumerate(np.ndindex(*(self.shape[axis] for axis in self.tile_axes))):
            chosen = dict(zip(self.tile_axes, map(str, place), strict=True))
            top, left = self._corner(number)
            yield int(top), int(left), f"[{', '.join(chosen.get(axis, ':') for axis in range(len(self.shape)))}]"

    @property
    def is_transposed(self) -> bool:
        return self.down is not None and self.across is not None and self.down > self.across


def tilings(shape: tuple[int, ...]) -> list[Tiling]:
    """The ways in which an array can lie. The first is the usual one, as NumPy prints it."""
    axes = [axis for axis, size in enumerate(shape) if size > 1][::-1]
    if not axes:
        return [Tiling(shape, None, None)]
    if len(axes) > 1:
        ways = [Tiling(shape, down, across) for across, down in permutations(axes, 2)]
    else:
        ways = [Tiling(shape, None, axes[0]), Tiling(shape, axes[0], None)][:: 1 if shape[-1] > 1 else -1]
    return [way for way in ways if way.width < LAST_COLUMN - _WIDEST_ROW_OF_TILES] or ways
