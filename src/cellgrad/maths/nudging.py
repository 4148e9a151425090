"""Gradients the book's way: move one weight a little and see what the error does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.engine.symbols import Array
from cellgrad.maths.arrays import Settings
from cellgrad.maths.network import Layer, Passed, forward


def one_at_a_time(weights: Array, moved: Array) -> Array:
    """Along a new last axis but one, a copy of the weights for each weight, in which that one alone has moved."""
    return np.where(np.eye(weights.shape[-1], dtype=bool), moved[..., None, :], weights[..., None, :])


def trials(layers: Sequence[Layer], parts: Sequence[Array], moved: Array) -> list[Layer]:
    """A network for each weight in these of the layers' kernels and biases. `moved` lists their other values."""
    copies = one_at_a_time(np.concatenate([part.reshape(-1) for part in parts]), moved)
    pieces = np.split(copies, np.cumsum([part.size for part in parts[:-1]]), axis=1)
    varied = {
        id(part): piece.reshape(len(moved), -1, part.shape[-1]) for part, piece in zip(parts, pieces, strict=True)
    }
    return [Layer(varied.get(id(kernel), kernel), varied.get(id(bias), bias), rest) for kernel, bias, rest in layers]


class Tried(NamedTuple):
    """One example through the book's network, which has one hidden layer and one output."""

    hidden: Passed
    output: Array
    error: Array


def squared_error(layers: Sequence[Layer], inputs: Array, target: Array) -> Tried:
    hidden, last = forward(layers, inputs)
    return Tried(hidden, last.outputs, (last.outputs - target) ** 2)


def descend(weight: Array, fall: Array, settings: Settings) -> Array:
    return weight - settings["learning_rate"] * fall / settings["nudge"]


class Nudged(NamedTuple):
    """Each weight of one layer lowered in turn, all from the same starting point, and then updated together."""

    before: Tried
    lowered: Array
    after: Tried
    fall: Array
    updated: Array


def nudge_round(layers: Sequence[Layer], inputs: Array, target: Array, settings: Settings) -> tuple[Nudged, ...]:
    """Update the layers from last to first. Each is nudged against the later ones as already updated."""
    layers, rounds = list(layers), []
    for index in reversed(range(len(layers))):
        kernel = layers[index].kernel
        lowered = kernel - settings["nudge"]
        before = squared_error(layers, inputs, target)
        after = squared_error(trials(layers, [kernel], lowered.reshape(-1)), inputs, target)
        fall = (before.error - after.error).reshape(kernel.shape)
        rounds.append(Nudged(before, lowered, after, fall, descend(kernel, fall, settings)))
        layers[index] = layers[index]._replace(kernel=rounds[-1].updated)
    return tuple(rounds)
