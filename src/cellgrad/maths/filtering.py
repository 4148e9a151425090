"""One kernel on one picture: the layers without their axes for examples and channels, and a step of training."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cellgrad.engine.gradients import gradients
from cellgrad.engine.symbols import Array
from cellgrad.maths.activations import linear
from cellgrad.maths.layers import Squash, Window, convolve, max_pool


def filtered(picture: Array, kernel: Array, bias: Array | None = None, stride: int = 1) -> Array:
    return convolve(picture[None, None], kernel[None, None], bias, Window.unpadded(kernel.shape, (stride, stride)))[
        0, 0
    ]


def pooled(picture: Array, size: tuple[int, ...] = (2, 2), pool: Callable[[Array, Window], Array] = max_pool) -> Array:
    """Over windows that do not overlap."""
    return pool(picture[None, None], Window.unpadded(size, size))[0, 0]


class Filter(NamedTuple):
    kernel: Array
    bias: Array | None = None
    stride: int = 1
    activation: Squash = linear


class FilterPass(NamedTuple):
    sums: Array
    outputs: Array
    misses: Array
    error: Array


class FilterSlopes(NamedTuple):
    before: FilterPass
    deltas: Array  # The gradient at the sums.
    gradient: Array
    bias_gradient: Array | None


def filter_pass(layer: Filter, picture: Array, target: Array) -> FilterPass:
    sums = filtered(picture, layer.kernel, layer.bias, layer.stride)
    outputs = layer.activation(sums)
    misses = outputs - target
    return FilterPass(sums, outputs, misses, np.sum(np.square(misses)))


def filter_slopes(layer: Filter, picture: Array, target: Array) -> FilterSlopes:
    before, kernel, bias = filter_pass(layer, picture, target), layer.kernel, layer.bias
    found = gradients(before.error, [kernel] if bias is None else [kernel, bias], [before.sums])
    return FilterSlopes(before, found[before.sums], found[kernel], None if bias is None else found[bias])
