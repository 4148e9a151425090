"""Three deep networks with one unit to a layer, so that a gradient has only one path and every factor can be seen."""

from collections.abc import Sequence
from typing import NamedTuple

from cellgrad.engine.symbols import Array
from cellgrad.layout import theme
from cellgrad.maths.activations import BOOK_RELU, BOOK_SIGMOID, Activation
from cellgrad.maths.network import Layer, Passed, forward

DEPTH = 8


class Chain(NamedTuple):
    name: str
    activation: Activation
    skips: bool  # Whether each layer adds its input to its output.
    colour: str
    output: str  # The equation of a layer's output a.
    factor: str  # The equation of its slope against the layer's input.

    def through(self, layers: Sequence[Layer], inputs: Array) -> list[Passed]:
        passes = []
        for layer in layers:
            (passed,) = forward([layer], inputs)
            inputs = inputs + passed.outputs if self.skips else passed.outputs
            passes.append(passed._replace(outputs=inputs))
        return passes


CHAINS = (
    Chain("sigmoid", BOOK_SIGMOID, False, theme.VERMILION, "sigmoid(z)", "w a (1 − a)"),
    Chain("ReLU", BOOK_RELU, False, theme.BLUE, "max(z, 0)", "w if z > 0, else 0"),
    Chain("skip", BOOK_SIGMOID, True, theme.GREEN, "its input + h", "1 + w h (1 − h)"),
)
