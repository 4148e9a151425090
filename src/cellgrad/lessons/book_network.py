"""The book's small network, which several lessons share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cellgrad.engine.symbols import Array, Input
from cellgrad.layout.page import inputs
from cellgrad.maths.activations import ACTIVATIONS, BOOK_SIGMOID
from cellgrad.maths.network import Layer
from cellgrad.views.layers import unit_names

LEARNING_RATE = 0.05


class Example(NamedTuple):
    """One row of inputs, a sigmoid hidden layer, a linear output and no biases."""

    inputs: Array
    hidden: Array
    output: Array
    target: Array

    @classmethod
    def of(cls, row: ArrayLike, hidden: ArrayLike, output: ArrayLike, target: float) -> "Example":
        return cls(Input(row), Input(hidden), Input(np.reshape(output, (-1, 1))), Input([target]))

    @property
    def layers(self) -> list[Layer]:
        return book_layers(self.hidden, self.output)

    @property
    def names(self) -> list[list[str]]:
        return unit_names((*self.hidden.shape, 1))


def book_layers(hidden: Array, output: Array) -> list[Layer]:
    return [Layer(hidden, None, BOOK_SIGMOID), Layer(output, None, ACTIVATIONS["linear"])]


def example() -> Example:
    return Example.of([1, 1], [[0.8, 0.4, 0.3], [0.2, 0.9, 0.5]], [0.3, 0.5, 0.9], 0)


def nudge_settings() -> dict[str, Array]:
    return inputs(learning_rate=LEARNING_RATE, nudge=0.01)
