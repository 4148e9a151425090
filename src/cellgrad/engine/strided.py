"""Quick ways to the values of large arrays of many axes, on plain arrays. They follow how each lies in memory.

NumPy is quick only along runs of neighbouring elements, and a window's own axes are too short to be such runs.
"""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from cellgrad.engine.symbols import Array

WORTHWHILE = 2048  # Elements. With fewer, choosing a way costs more than it saves.
_SHORT_RUN = 32


def outermost_first(array: Array, axes: Iterable[int] | None = None) -> list[int]:
    return sorted(range(array.ndim) if axes is None else axes, key=lambda axis: -abs(array.strides[axis]))


def laid_out(memory: Array, shape: Sequence[int], order: Sequence[int]) -> Array:
    """Flat memory as an array of this shape, whose axes lie in this order."""
    return memory.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))


def is_packed(array: Array) -> bool:
    """Whether it has no gaps and no repeats."""
    return bool(array.transpose(outermost_first(array)).flags.c_contiguous)


def merged(kept: int, array: Array) -> Array:
    """All but the first axes as one. In a copy that one lies outermost, unless it makes the better run."""
    shape = (*array.shape[:kept], math.prod(array.shape[kept:]))
    steps = [abs(stride) if size > 1 else math.inf for stride, size in zip(array.strides, array.shape, strict=True)]
    is_good_run = shape[-1] >= _SHORT_RUN and min(steps[kept:]) < min(steps[:kept], default=math.inf)
    if array.flags.c_contiguous or is_good_run:
        return array.reshape(shape)
    lines = laid_out(np.empty(array.size, array.dtype), shape, [kept, *outermost_first(array, range(kept))])
    lines.reshape(array.shape)[...] = array
    return lines


class MatrixProduct:
    """The sum of left × right over some axes, as one product of matrices, for factors that lie as these do."""

    def __init__(self, left: Array, right: Array, summed: Sequence[int]) -> None:
        self._is_swapped = left.size > right.size
        small, large = (right, left) if self._is_swapped else (left, right)
        kept = [axis for axis in range(large.ndim) if axis not in summed]
        inner, order = outermost_first(large, summed), outermost_first(large, kept)
        columns = [axis for axis in order if small.shape[axis] == 1]
        rows = [axis for axis in outermost_first(small, kept) if large.shape[axis] == 1 < small.shape[axis]]
        stack = [axis for axis in order if axis not in columns + rows]
        full = np.broadcast_shapes(small.shape, large.shape)
        count, height, length, width = (
            math.prod(full[axis] for axis in part) for part in (stack, rows, inner, columns)
        )
        self.has_matrices = min(height, width) > 1
        self._small = stack + rows + inner + columns, (count, height, length)
        self._large = stack + inner + columns + rows, (count, length, width)
        self._result = [kept.index(axis) for axis in stack + rows + columns], (count, height, width)
        self._shape = [full[axis] for axis in kept]

    def __call__(self, left: Array, right: Array, out: Array | None = None) -> Array:
        pairs = zip((right, left) if self._is_swapped else (left, right), (self._small, self._large), strict=True)
        small, large = (factor.transpose(order).reshape(shape) for factor, (order, shape) in pairs)
        order, shape = self._result
        if out is None:
            return laid_out(small @ large, self._shape, order)
        if (turned := out.transpose(order)).flags.c_contiguous:
            np.matmul(small, large, out=turned.reshape(shape))
        else:
            turned[...] = (small @ large).reshape(turned.shape)
        return out


def _overlapping(view: Array) -> list[int]:
    """Axes, short ones if possible, without which the view would hold no element twice."""
    kept: list[int] = []
    for axis in sorted(range(view.ndim), key=lambda axis: -view.shape[axis]):
        span = 0
        for inner in reversed(outermost_first(view, [*kept, axis])):
            if view.shape[inner] > 1 and abs(view.strides[inner]) <= span:
                break
            span += abs(view.strides[inner]) * (view.shape[inner] - 1)
        else:
            kept.append(axis)
    return [axis for axis in range(view.ndim) if axis not in kept]


class AddingBack:
    """Each element of a packed `out` becomes the sum of the values at its places in a view of it, such as windows."""

    def __init__(self, view_of: Callable[[Array], Array]) -> None:
        self._view_of = view_of
        self._out: Array | None = None

    def _prepare(self, out: Array) -> None:
        """A compiled loop has the same `out` at every step."""
        self._out = self._total = out
        if not np.may_share_memory(view := self._view_of(out), out):  # It needs NumPy's default order.
            self._total = np.empty(out.shape, out.dtype)
            view = self._view_of(self._total)
        memory = self._total.transpose(outermost_first(self._total)).reshape(-1)
        self._repeated = tuple(axis for axis in range(view.ndim) if view.shape[axis] > 1 and not view.strides[axis])
        shape = [1 if axis in self._repeated else size for axis, size in enumerate(view.shape)]
        # Made anew, since NumPy's windows cannot be written to.
        view = np.ndarray(shape, out.dtype, memory.data, view.ctypes.data - memory.ctypes.data, view.strides)
        looped = _overlapping(view)
        self._order = [*looped, *outermost_first(view, set(range(view.ndim)) - set(looped))]
        view = view.transpose(self._order)
        self._parts = [(index, view[(*index, ...)]) for index in np.ndindex(view.shape[: len(looped)])]

    def __call__(self, values: Array, out: Array) -> Array:
        if out is not self._out:
            self._prepare(out)
        values = (values.sum(self._repeated, keepdims=True) if self._repeated else values).transpose(self._order)
        (index, first), *others = self._parts
        if first.size < out.size:
            self._total.fill(0)
        first[...] = values[index]
        for index, part in others:
            part += values[index]
        if self._total is not out:
            out[...] = self._total
        return out
