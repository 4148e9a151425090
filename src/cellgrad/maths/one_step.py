"""One step of gradient descent on a dense network, with every factor of the chain rule kept."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.engine.gradients import gradients
from cellgrad.engine.symbols import Array, Number, copy_of, with_slope
from cellgrad.maths.losses import Loss
from cellgrad.maths.network import Layer, Worked, backpropagate, forward, score
from cellgrad.maths.optimizers import downhill


class OneStep(NamedTuple):
    layers: Sequence[Layer]
    loss: Loss
    targets: Array
    rate: Array
    before: Worked
    activation_slopes: Sequence[Array | None]  # ∂a/∂z. A softmax has none, since it mixes its units.
    gradients: Sequence[Layer]
    updated: Sequence[Layer]
    after: Worked

    @property
    def inputs(self) -> Array:
        return self.before.passes[0].inputs


def batch_loss(worked: Worked) -> Array:
    return np.mean(worked.losses, axis=0) if len(worked.losses) > 1 else worked.losses.reshape(())


def descended(layers: Sequence[Layer], slopes: Sequence[Layer], rate: Number, train_biases: bool = True) -> list[Layer]:
    return [
        Layer(downhill(kernel, slope.kernel, rate), bias, activation)
        if bias is None or slope.bias is None or not train_biases
        else Layer(downhill(kernel, slope.kernel, rate), downhill(bias, slope.bias, rate), activation)
        for (kernel, bias, activation), slope in zip(layers, slopes, strict=True)
    ]


def _with_own_outputs(layer: Layer) -> Layer:
    """A linear layer's outputs are its sums, and would otherwise have no cells and no factor of their own."""
    if layer.activation.name != "linear":
        return layer
    return layer._replace(activation=layer.activation._replace(function=copy_of))


def factored(result: Array, cause: Array) -> Array:
    """The slope of each element against its own cause. From now on a gradient is derived as a product with it."""
    slope = gradients(result, [cause])[cause]
    with_slope(result, cause, lambda arriving: arriving * slope)
    return slope


def take_step(
    layers: Sequence[Layer], loss: Loss, inputs: Array, targets: Array, rate: Array, train_biases: bool = True
) -> OneStep:
    """On symbols."""
    apart = list(map(_with_own_outputs, layers))
    passes = forward(apart, inputs)
    factors = [
        None if layer.activation.mixes_units else factored(passed.activations, passed.sums)
        for layer, passed in zip(apart, passes, strict=True)
    ]
    before, slopes = backpropagate(apart, loss, targets, passes)
    updated = descended(apart, slopes, rate, train_biases)
    after = score(updated, loss, targets, forward(updated, inputs))
    return OneStep(layers, loss, targets, rate, before, factors, slopes, updated, after)
