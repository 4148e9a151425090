"""A stack of layers: the forward pass and its loss. The backward pass is derived from those."""

import math
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from cellgrad.engine.gradients import gradients
from cellgrad.engine.symbols import Array, Number, with_slope
from cellgrad.maths.activations import ACTIVATIONS, Activation
from cellgrad.maths.arrays import Working, workings
from cellgrad.maths.layers import Window, convolve, max_pool
from cellgrad.maths.losses import Loss, binary_surprise, cross_entropy


class Layer(NamedTuple):
    kernel: Array  # (inputs, units)
    bias: Array | None
    activation: Activation

    @property
    def weights(self) -> list[Array]:
        return [self.kernel] if self.bias is None else [self.kernel, self.bias]

    def turned(self, kernel: Array) -> Array:
        """A kernel with its units first; or such a kernel, turned back."""
        return kernel.T

    def weigh(self, inputs: Array) -> Array:
        return inputs @ self.kernel if self.bias is None else inputs @ self.kernel + self.bias

    def pool(self, activations: Array) -> Array:
        return activations


POOLED = 2  # Rows, and columns, that become one.


class Convolution(Layer):
    """Square filters, with no padding, and then max pooling. The kernel is (filters, channels, rows, columns)."""

    def turned(self, kernel: Array) -> Array:
        return kernel

    def weigh(self, inputs: Array) -> Array:
        return convolve(inputs, self.kernel, self.bias, Window.unpadded(self.kernel.shape[2:]))

    def pool(self, activations: Array) -> Array:
        return max_pool(activations, Window.unpadded((POOLED, POOLED), (POOLED, POOLED)))


class Dropout(NamedTuple):
    draws: Array  # Uniform on 0 to 1, one per row and unit. A unit is dropped if its draw is below the rate.
    rate: Number


class Passed(NamedTuple):
    """Through one layer."""

    inputs: Array
    sums: Array
    workings: tuple[Working, ...]
    activations: Array
    draws: Array | None
    outputs: Array  # The activations, after any pooling or dropout.


def forward(layers: Sequence[Layer], inputs: Array, dropouts: Sequence[Dropout | None] = ()) -> tuple[Passed, ...]:
    """The inputs are a row for each example; for a convolution, (examples, channels, rows, columns)."""
    passes: list[Passed] = []
    for layer, dropout in zip_longest(layers, dropouts):
        if passes and inputs.ndim == 4 and not isinstance(layer, Convolution):
            inputs = inputs.reshape(len(inputs), -1)
        sums = layer.weigh(inputs)
        outputs = layer.pool(activations := layer.activation.function(sums))
        if dropout:
            outputs = np.where(dropout.draws < dropout.rate, 0, outputs / (1 - dropout.rate))
        passes.append(
            Passed(inputs, sums, workings(sums, activations), activations, dropout and dropout.draws, outputs)
        )
        inputs = outputs
    return tuple(passes)


def predict(layers: Sequence[Layer], inputs: Array) -> Array:
    return forward(layers, inputs)[-1].outputs


class Slopes(NamedTuple):
    """Of each row's loss, at one layer."""

    activations: Array | None  # An output layer that cancels against its loss has none.
    sums: Array  # δ


class Worked(NamedTuple):
    """Rows through a network and its loss; and, if it has `slopes`, back again."""

    passes: tuple[Passed, ...]
    workings: tuple[Working, ...]
    losses: Array
    correct: Array | None  # For classes: 1 for each row whose largest output is at its own, else 0.
    slopes: tuple[Slopes, ...] = ()


def _losses(activation: Activation, loss: Loss, targets: Array, last: Passed) -> Array:
    """An output layer and its cross-entropy cancel down to p − y.

    Keras takes the same short cut: it goes on learning where a clipped probability has no slope left.
    """
    pair, outputs = (activation.name, loss.name), targets.shape[-1]
    if pair == ("softmax", "categorical_crossentropy"):
        # A softmax's outputs add up to 1 already, so they need not be shared out again.
        losses, divisor = cross_entropy(targets, last.outputs, loss.guarded), 1
    elif pair == ("sigmoid", "binary_crossentropy"):
        losses, divisor = (loss.function if loss.guarded else binary_surprise)(targets, last.outputs), outputs
    else:
        return loss.function(targets, last.outputs)
    return with_slope(losses, last.sums, lambda slope: slope[..., None] * (last.outputs - targets) / divisor)


def score(layers: Sequence[Layer], loss: Loss, targets: Array, passes: tuple[Passed, ...]) -> Worked:
    last, correct = passes[-1], None
    losses = _losses(layers[-1].activation, loss, targets, last)
    if targets.shape[-1] > 1:
        # The sums rank as the outputs do, and do not tie where sigmoids saturate.
        correct = np.where(np.argmax(last.sums, axis=-1) == np.argmax(targets, axis=-1), 1.0, 0.0)
    return Worked(passes, workings(last.outputs, losses, also_given=targets), losses, correct)


def backpropagate(
    layers: Sequence[Layer], loss: Loss, targets: Array, passes: tuple[Passed, ...]
) -> tuple[Worked, list[Layer]]:
    """On symbols. Gives the gradients of the batch's mean loss too, in the form of the layers."""
    worked, rows = score(layers, loss, targets, passes), len(targets)
    on_the_way = [symbol for passed in passes for symbol in (passed.activations, passed.sums)]
    found = gradients(worked.losses, [part for layer in layers for part in layer.weights], on_the_way)
    slopes = tuple(Slopes(found.get(passed.activations), found[passed.sums]) for passed in passes)
    if (arriving := slopes[-1].activations) is not None:
        needed = workings(passes[-1].outputs, worked.losses, arriving, also_given=targets)
        worked = worked._replace(workings=needed)

    def mean(weights: Array) -> Array:
        return found[weights] / rows if rows > 1 else found[weights]

    means = [
        layer._replace(kernel=mean(layer.kernel), bias=None if layer.bias is None else mean(layer.bias))
        for layer in layers
    ]
    return worked._replace(slopes=slopes), means


class Network(NamedTuple):
    """An architecture whose weights travel as one flat vector: kernels unit by unit, then biases.

    So an optimizer updates one array, a step is one row of a sheet, and a unit's weights are one range.
    """

    sizes: tuple[int, ...]  # Of the dense layers, their inputs first.
    activations: tuple[Activation, ...]
    convolutions: tuple[tuple[int, ...], ...] = ()  # The kernels' shapes. They come first, each with a ReLU.

    @property
    def _shapes(self) -> list[tuple[int, ...]]:
        """Of every kernel, with its units first."""
        return [*self.convolutions, *((units, inputs) for inputs, units in pairwise(self.sizes))]

    @property
    def kernel_count(self) -> int:
        return sum(map(math.prod, self._shapes))

    @property
    def parameter_count(self) -> int:
        return self.kernel_count + sum(shape[0] for shape in self._shapes)

    def layers(self, weights: Array) -> list[Layer]:
        layers, kernel_start, bias_start = [], 0, self.kernel_count
        activations = [*[ACTIVATIONS["relu"]] * len(self.convolutions), *self.activations]
        for shape, activation in zip(self._shapes, activations, strict=True):
            kernel = weights[kernel_start : (kernel_start := kernel_start + math.prod(shape))].reshape(shape)
            bias = weights[bias_start : (bias_start := bias_start + shape[0])]
            layers.append(
                Convolution(kernel, bias, activation) if kernel.ndim > 2 else Layer(kernel.T, bias, activation)
            )
        return layers

    def initial_weights(self, random: np.random.Generator) -> Array:
        """Glorot-uniform kernels and zero biases, as in Keras."""
        limits = [
            np.full(math.prod(shape), np.sqrt(6 / (sum(shape[:2]) * math.prod(shape[2:])))) for shape in self._shapes
        ]
        kernels = random.uniform(-1, 1, self.kernel_count) * np.concatenate(limits)
        return np.concatenate([kernels, np.zeros(self.parameter_count - self.kernel_count)])


def flatten(layers: Sequence[Layer]) -> Array:
    """The inverse of `Network.layers`."""
    biases = [layer.bias for layer in layers if layer.bias is not None]
    return np.concatenate([*(layer.turned(layer.kernel).reshape(-1) for layer in layers), *biases])
