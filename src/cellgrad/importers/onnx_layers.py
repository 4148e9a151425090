"""ONNX's operators that are whole layers, in terms of the shared maths. `onnx_operators` has the conventions."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from cellgrad.engine.symbols import Array
from cellgrad.errors import InputError
from cellgrad.maths import layers
from cellgrad.maths.activations import linear, relu, sigmoid, softmax, softplus
from cellgrad.maths.layers import Recurrence, Squash, Window, rescaled
from cellgrad.maths.other_activations import softsign

Lengths = Sequence[int]


def _gemm(
    values: Array, weights: Array, bias: Array | None = None,
    *, alpha: float = 1, beta: float = 1, transA: int = 0, transB: int = 0,
) -> Array:  # fmt: skip
    product = (values.mT if transA and values.ndim > 1 else values) @ (weights.T if transB else weights)
    product = product if alpha == 1 else alpha * product
    return product if bias is None else product + (bias if beta == 1 else beta * bias)


def _window(values: Array, size: Lengths, strides: Lengths, dilations: Lengths, pads: Lengths, auto_pad: str) -> Window:
    window = Window.unpadded(size, strides, dilations)
    if pads and auto_pad != "VALID":
        window = window._replace(padding=list(zip(pads[: len(size)], pads[len(size) :], strict=True)))
    return window.padded_alike(values.shape[2:], auto_pad == "SAME_UPPER") if auto_pad.startswith("SAME") else window


def _conv(
    values: Array, kernel: Array, bias: Array | None = None,
    *, kernel_shape: Lengths = (), strides: Lengths = (), dilations: Lengths = (), pads: Lengths = (),
    auto_pad: str = "", group: int = 1,
) -> Array:  # fmt: skip
    window = _window(values, kernel_shape or kernel.shape[2:], strides, dilations, pads, auto_pad)
    return layers.convolve(values, kernel, bias, window, group)


def _rounded_up(window: Window, places: Lengths) -> Window:
    """With room for a last window that overhangs, unless that would start in the padding."""
    padding = []
    for length, stride, reach, (before, after) in zip(
        places, window.strides, window.reach, window.padding, strict=True
    ):
        start = math.ceil((before + length + after - reach) / stride) * stride
        padding.append((before, start + reach - before - length if start < before + length else after))
    return window._replace(padding=padding)


def _pool(
    is_average: bool, values: Array,
    *, kernel_shape: Lengths, strides: Lengths = (), dilations: Lengths = (), pads: Lengths = (),
    auto_pad: str = "", ceil_mode: int = 0, count_include_pad: int = 0,
) -> Array:  # fmt: skip
    stated = _window(values, kernel_shape, strides, dilations, pads, auto_pad)
    if ceil_mode and auto_pad == "VALID":  # The standard and its runtimes disagree on what that means.
        raise InputError("ceil_mode with auto_pad = VALID is not supported.")
    window = _rounded_up(stated, values.shape[2:]) if ceil_mode and not auto_pad else stated
    if not is_average:
        return layers.max_pool(values, window)
    if not count_include_pad:
        return layers.average_pool(values, window)
    # The stated padding counts, and an overhang does not.
    ones = np.pad(np.ones(values.shape[2:]), stated.padding, constant_values=1)[None, None]
    overhang = [(0, wide[1] - narrow[1]) for wide, narrow in zip(window.padding, stated.padding, strict=True)]
    return layers.average_pool(values, window, window._replace(padding=overhang).over(ones).sum(axis=window.axes))


def _places(values: Array) -> tuple[int, ...]:
    return tuple(range(2, values.ndim))


def _by_channel(numbers: Array, values: Array) -> Array:
    return numbers.reshape(-1, *[1] * (values.ndim - 2))


def _batch_norm(
    values: Array, scale: Array, shift: Array, mean: Array, variance: Array, *, epsilon: float = 1e-5
) -> Array:
    scale, shift, mean, variance = (_by_channel(numbers, values) for numbers in (scale, shift, mean, variance))
    return rescaled(layers.standardised(values, mean, variance, epsilon), scale, shift)


def _layer_norm(
    values: Array, scale: Array, shift: Array | None = None, *, axis: int = -1, epsilon: float = 1e-5
) -> tuple[Array, Array, Array]:
    axes = tuple(range(values.ndim)[axis:])
    result = rescaled(layers.layer_norm(values, axes, epsilon), scale, shift)
    return result, np.mean(values, axes, keepdims=True), 1 / np.sqrt(np.var(values, axes, keepdims=True) + epsilon)


def _rms_norm(values: Array, scale: Array, *, axis: int = -1, epsilon: float = 1e-5) -> Array:
    return values / np.sqrt(np.mean(values**2, tuple(range(values.ndim)[axis:]), keepdims=True) + epsilon) * scale


def _group_norm(values: Array, scale: Array, shift: Array, *, num_groups: int = 0, epsilon: float = 1e-5) -> Array:
    """With no number of groups, each channel is one."""
    groups = values.reshape(len(values), num_groups or values.shape[1], -1)
    # Before opset 21, a group's channels share a scale and a shift.
    scale, shift = (_by_channel(np.repeat(one, values.shape[1] // len(one)), values) for one in (scale, shift))
    return rescaled(layers.layer_norm(groups, (2,), epsilon).reshape(values.shape), scale, shift)


_SQUASHES: dict[str, Squash] = {
    "Sigmoid": sigmoid,
    "Tanh": np.tanh,
    "Relu": relu,
    "Softplus": softplus,
    "Softsign": softsign,
}
_USUAL_SQUASHES = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}


def _squashes(kind: str, activations: Sequence[str], way: int) -> tuple[Squash, Squash]:
    """Of the candidate and of the gates, in one direction."""
    count = len(usual := _USUAL_SQUASHES[kind])
    names = [name.title() for name in activations[way * count : (way + 1) * count]] or usual
    if not _SQUASHES.keys() >= set(names) or len(set(names[1:])) > 1:
        raise InputError(f"the activations {', '.join(names)} are not supported.")
    return _SQUASHES[names[-1]], _SQUASHES[names[0]]


def _recurrent(
    kind: str, rows: Array, kernel: Array, recurrent_kernel: Array, bias: Array | None = None,
    first_state: Array | None = None, first_memory: Array | None = None, peepholes: Array | None = None,
    *, sequence_lens: Lengths = (), direction: str = "forward", activations: Sequence[str] = (), layout: int = 0,
    linear_before_reset: int = 0,
) -> tuple[Array, ...]:  # fmt: skip
    """Every state, the last state, and an LSTM's last memory."""

    def turned(array: Array) -> Array:
        return np.swapaxes(array, 0, 1) if layout else array

    rows = turned(rows)
    if set(sequence_lens) - {len(rows)}:
        raise InputError("sequence_lens that cut a sequence short are not supported.")
    zeros = np.zeros((len(kernel), rows.shape[1], recurrent_kernel.shape[-1]))
    state, memory = (zeros if first is None else turned(first) for first in (first_state, first_memory))
    every, last, memories = [], [], []
    for way, step in enumerate({"forward": [1], "reverse": [-1], "bidirectional": [1, -1]}[direction]):
        own, other = (None, None) if bias is None else np.split(bias[way], 2)
        weights = Recurrence(kernel[way].T, recurrent_kernel[way].T, own, other, *_squashes(kind, activations, way))
        if kind == "LSTM":
            peeks = () if peepholes is None else peepholes[way].reshape(3, -1)[[0, 2, 1]]
            states, kept = layers.lstm(weights, rows[::step], (state[way], memory[way]), "iofc", list(peeks))
            memories.append(kept)
        elif kind == "GRU":
            states = layers.gru(weights, rows[::step], state[way], bool(linear_before_reset))
        else:
            states = layers.rnn(weights, rows[::step], state[way])
        every.append(states[::step])
        last.append(states[-1])
    stacked = np.stack(every, 1)
    ends = (turned(np.stack(parts)) for parts in (last, memories) if parts)
    return np.moveaxis(stacked, 2, 0) if layout else stacked, *ends


def _linear_model(values: Array, coefficients: Array, intercepts: Array | None, post_transform: str) -> Array:
    transforms: dict[str, Squash] = {"NONE": linear, "LOGISTIC": sigmoid, "SOFTMAX": softmax}
    if post_transform not in transforms:
        raise InputError(f"post_transform = {post_transform} is not supported.")
    rows = np.atleast_2d(values)
    return transforms[post_transform](rescaled(rows @ coefficients.reshape(-1, rows.shape[1]).T, None, intercepts))


def _linear_regressor(
    values: Array, coefficients: Array, intercepts: Array | None, *, targets: int = 1, post_transform: str = "NONE"
) -> Array:
    return _linear_model(values, coefficients, intercepts, post_transform).reshape(-1, targets)


def _linear_classifier(
    values: Array, coefficients: Array, intercepts: Array | None,
    *, classlabels_ints: Sequence[int] = (), classlabels_strings: Sequence[str] = (), post_transform: str = "NONE",
) -> tuple[None, Array]:  # fmt: skip
    scores = _linear_model(values, coefficients, intercepts, post_transform)
    if scores.shape[1] != len(classlabels_ints or classlabels_strings):
        raise InputError("fewer rows of coefficients than classes are not supported.")
    return None, scores  # A sheet finds the label itself.


ONNX_LAYERS: dict[str, Callable[..., Any]] = {
    "Gemm": _gemm,
    "Conv": _conv,
    "MaxPool": partial(_pool, False),
    "AveragePool": partial(_pool, True),
    "GlobalMaxPool": lambda values: np.max(values, _places(values), keepdims=True),
    "GlobalAveragePool": lambda values: np.mean(values, _places(values), keepdims=True),
    "BatchNormalization": _batch_norm,
    "LayerNormalization": _layer_norm,
    "RMSNormalization": _rms_norm,
    "GroupNormalization": _group_norm,
    "InstanceNormalization": _group_norm,
    **{kind: partial(_recurrent, kind) for kind in _USUAL_SQUASHES},
    "LinearRegressor": _linear_regressor,
    "LinearClassifier": _linear_classifier,
}
