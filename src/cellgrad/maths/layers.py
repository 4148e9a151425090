"""Layers beyond the dense one. A signal or an image is (examples, channels, *places); a sequence has time first."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cellgrad.engine.scanning import scan
from cellgrad.engine.symbols import Array, Symbol, value_of
from cellgrad.errors import InputError
from cellgrad.maths.activations import sigmoid

Squash = Callable[[Array], Array]


class Window(NamedTuple):
    """How a kernel moves over the places. Each field has an entry for each of their axes."""

    size: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    padding: Sequence[tuple[int, int]]  # Before and after.

    @classmethod
    def unpadded(cls, size: Sequence[int], strides: Sequence[int] = (), dilations: Sequence[int] = ()) -> "Window":
        """Strides and dilations are 1 unless they are given."""
        ones = [1] * len(size)
        return cls(size, strides or ones, dilations or ones, [(0, 0)] * len(size))

    @property
    def reach(self) -> list[int]:
        return [(size - 1) * dilation + 1 for size, dilation in zip(self.size, self.dilations, strict=True)]

    def padded_alike(self, places: Sequence[int], more_after: bool = True) -> "Window":
        """With the padding called "same"."""
        totals = [
            max((math.ceil(length / stride) - 1) * stride + reach - length, 0)
            for length, stride, reach in zip(places, self.strides, self.reach, strict=True)
        ]
        halves = [(total // 2, total - total // 2) for total in totals]
        return self._replace(padding=halves if more_after else [pair[::-1] for pair in halves])

    def over(self, values: Array, fill: float = 0) -> Array:
        """(examples, channels, *places of the result, *size)."""
        widths = [(0, 0), (0, 0), *self.padding]
        padded = np.pad(values, widths, constant_values=fill) if np.any(widths) else values
        views = sliding_window_view(padded, self.reach, tuple(range(2, values.ndim)))
        return views[:, :, *(slice(None, None, step) for step in (*self.strides, *self.dilations))]

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(range(-len(self.size), 0))


def convolve(values: Array, kernel: Array, bias: Array | None, window: Window, groups: int = 1) -> Array:
    """The kernel is (filters, channels in a group, *size)."""
    views, (places, within) = window.over(values), ("xyz"[: len(window.size)], "ijk"[: len(window.size)])
    views = views.reshape(len(views), groups, -1, *views.shape[2:])
    grouped = kernel.reshape(groups, -1, *kernel.shape[1:])
    sums = np.einsum(f"ngc{places}{within},gfc{within}->ngf{places}", views, grouped, optimize=True)
    sums = sums.reshape(len(sums), -1, *sums.shape[3:])
    return sums if bias is None else sums + bias.reshape(-1, *[1] * len(places))


def max_pool(values: Array, window: Window) -> Array:
    return np.max(window.over(values, -np.inf), axis=window.axes)


def average_pool(values: Array, window: Window, counted: Array | None = None) -> Array:
    """`counted` has how many cells each average is over; by default those that are not padding."""
    if counted is None:
        counted = window.over(np.ones((1, 1, *values.shape[2:]))).sum(axis=window.axes)
    if (counted == math.prod(window.size)).all():
        return np.mean(window.over(values), axis=window.axes)
    return np.sum(window.over(values), axis=window.axes) / counted


def rescaled(values: Array, scale: Array | None, shift: Array | None) -> Array:
    values = values if scale is None else values * scale
    return values if shift is None else values + shift


def standardised(values: Array, mean: Array, variance: Array, epsilon: float) -> Array:
    """With stored statistics, and then `rescaled`, this is batch normalisation."""
    return (values - mean) / np.sqrt(variance + epsilon)


def layer_norm(values: Array, axes: tuple[int, ...], epsilon: float) -> Array:
    mean, variance = np.mean(values, axis=axes, keepdims=True), np.var(values, axis=axes, keepdims=True)
    return standardised(values, mean, variance, epsilon)


def embed(table: Array, tokens: Array, axis: int = 0) -> Array:
    """The entries that these whole numbers pick, counting from 0."""
    if not np.isin(plain := value_of(tokens), np.arange(count := table.shape[axis])).all():
        wrong = plain[~np.isin(plain, np.arange(count))].flat[0]
        raise InputError(
            f"The model looks {wrong:g} up in a table, whose tokens are whole numbers from 0 to {count - 1}."
        )
    return np.take(table, tokens if isinstance(tokens, Symbol) else plain.astype(int), axis)


class Recurrence(NamedTuple):
    """The weights of a recurrent layer. Its gates lie side by side along the last axis of each."""

    kernel: Array  # (inputs, gates × units)
    recurrent: Array  # (units, gates × units)
    bias: Array | None = None
    recurrent_bias: Array | None = None
    squash: Squash = np.tanh
    gate: Squash = sigmoid

    def from_input(self, row: Array) -> Array:
        return rescaled(row @ self.kernel, None, self.bias)

    def from_state(self, state: Array, part: slice = slice(None)) -> Array:
        bias = self.recurrent_bias
        return rescaled(state @ self.recurrent[:, part], None, None if bias is None else bias[part])


class RnnStep(NamedTuple):
    sums: Array
    state: Array


def rnn_step(weights: Recurrence, state: Array, row: Array) -> RnnStep:
    sums = weights.from_input(row) + weights.from_state(state)
    return RnnStep(sums, weights.squash(sums))


def rnn(weights: Recurrence, rows: Array, start: Array) -> Array:
    """The state after each row."""

    def step(state: Array, row: Array) -> tuple[Array, Array]:
        state = rnn_step(weights, state, row).state
        return state, state

    return scan(step, start, rows)[1]


def gru(weights: Recurrence, rows: Array, start: Array, reset_after: bool) -> Array:
    """The state after each row. The gates are update, reset and candidate."""
    gates, last = slice(2 * start.shape[-1]), slice(2 * start.shape[-1], None)

    def step(state: Array, row: Array) -> tuple[Array, Array]:
        sums = weights.from_input(row)
        update, reset = np.split(weights.gate(sums[..., gates] + weights.from_state(state, gates)), 2, axis=-1)
        recalled = reset * weights.from_state(state, last) if reset_after else weights.from_state(reset * state, last)
        state = update * state + (1 - update) * weights.squash(sums[..., last] + recalled)
        return state, state

    return scan(step, start, rows)[1]


class LstmStep(NamedTuple):
    let_in: Array
    keep: Array
    candidate: Array
    let_out: Array
    memory: Array
    state: Array


def lstm_step(
    weights: Recurrence, before: tuple[Array, Array], row: Array, order: str = "ifco", peepholes: Sequence[Array] = ()
) -> LstmStep:
    """From the state and the memory before this row. `order` is that of input, forget, candidate and output.

    `peepholes` are the weights, if any, by which the input, forget and output gates read the memory.
    """
    state, memory = before
    parts = np.split(weights.from_input(row) + weights.from_state(state), 4, axis=-1)
    let_in, keep, candidate, let_out = (parts[order.index(letter)] for letter in "ifco")
    if peepholes:
        let_in, keep = let_in + peepholes[0] * memory, keep + peepholes[1] * memory
    let_in, keep, candidate = weights.gate(let_in), weights.gate(keep), weights.squash(candidate)
    memory = keep * memory + let_in * candidate
    let_out = weights.gate(let_out + peepholes[2] * memory if peepholes else let_out)
    return LstmStep(let_in, keep, candidate, let_out, memory, let_out * weights.squash(memory))


def lstm(
    weights: Recurrence, rows: Array, start: tuple[Array, Array], order: str = "ifco", peepholes: Sequence[Array] = ()
) -> tuple[Array, Array]:
    """The state after each row, and the last memory."""

    def step(before: tuple[Array, Array], row: Array) -> tuple[tuple[Array, Array], Array]:
        after = lstm_step(weights, before, row, order, peepholes)
        return (after.state, after.memory), after.state

    (_, memory), states = scan(step, start, rows)
    return states, memory
