"""Activation functions. Each states its slope as a textbook does, in terms of its own output."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from cellgrad.engine.symbols import Array, name, with_slope
from cellgrad.maths.arrays import NOISE


class Activation(NamedTuple):
    name: str
    function: Callable[[Array], Array]
    equation: str
    derivative: str  # What a slope s at its output a becomes at the sums.
    mixes_units: bool = False


def linear(sums: Array) -> Array:
    return sums


def sigmoid(sums: Array, guarded: bool = True) -> Array:
    # EXP(710) is an error in a spreadsheet, and the sigmoid is 0 long before that.
    output = 1 / (1 + np.exp(np.minimum(-sums, 700) if guarded else -sums))
    return with_slope(output, sums, lambda slope: slope * output * (1 - output))


def relu(sums: Array, guarded: bool = True) -> Array:
    return with_slope(np.maximum(sums, 0), sums, lambda slope: slope * (sums > (NOISE if guarded else 0)))


def softplus(sums: Array, guarded: bool = True) -> Array:
    output = np.maximum(sums, 0) + np.log(1 + np.exp(-np.abs(sums))) if guarded else np.log(1 + np.exp(sums))
    return with_slope(output, sums, lambda slope: slope * sigmoid(sums, guarded))


def exponentials(sums: Array, guarded: bool = True) -> Array:
    # Subtracting the largest sum changes no probability and keeps every exponential at 1 or less.
    powers = sums - np.max(sums, axis=-1, keepdims=True) if guarded else sums
    return name(np.exp(powers), "exponentials", "e = exp(z − max z)" if guarded else "e = exp(z)")


def softmax(sums: Array, guarded: bool = True) -> Array:
    raised = exponentials(sums, guarded)
    output = raised / np.sum(raised, axis=-1, keepdims=True)
    return with_slope(output, sums, lambda slope: output * (slope - np.sum(slope * output, axis=-1, keepdims=True)))


ACTIVATIONS = {
    activation.name: activation
    for activation in (
        Activation("linear", linear, "z", "s"),
        Activation("sigmoid", sigmoid, "1 / (1 + exp(−z))", "s a (1 − a)"),
        Activation("tanh", np.tanh, "tanh(z)", "s (1 − a²)"),
        Activation("relu", relu, "max(z, 0)", "s if z > 0, else 0"),
        Activation("softplus", softplus, "ln(1 + exp(z))", "s sigmoid(z)"),
        Activation("softmax", softmax, "e / Σe", "a (s − Σ s a)", mixes_units=True),
    )
}
# Lessons keep the printed equations. Guards against overflow and rounding noise are for users' data.
TEXTBOOK_ACTIVATIONS = ACTIVATIONS | {
    function.__name__: ACTIVATIONS[function.__name__]._replace(function=partial(function, guarded=False))
    for function in (sigmoid, relu, softplus, softmax)
}
BOOK_SIGMOID, BOOK_RELU = TEXTBOOK_ACTIVATIONS["sigmoid"], TEXTBOOK_ACTIVATIONS["relu"]
