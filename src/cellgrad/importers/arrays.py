"""A dense network given as a list of (kernel, bias, activation)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cellgrad.engine.symbols import Array
from cellgrad.errors import InputError, choose
from cellgrad.importers.model import Model, numbered
from cellgrad.maths.activations import ACTIVATIONS
from cellgrad.maths.network import Layer, predict

_OTHER_NAMES = {"None": "linear", "identity": "linear", "logistic": "sigmoid"}  # Keras's and scikit-learn's.


def finite_numbers(what: str, values: Any, axes: int) -> Array:
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        raise InputError(f"{what} cannot be read as an array of numbers: {error}") from error
    if array.ndim < axes or not array.size:
        raise InputError(f"{what} must be numbers on {axes} ax{'ei'[axes == 1]}s. Its shape is {array.shape}.")
    if not (is_finite := np.abs(array) <= 1e100).all():
        place = ", ".join(map(str, np.argwhere(~is_finite)[0]))
        raise InputError(f"{what} must be finite numbers, and [{place}] is {array[~is_finite][0]:g}.")
    return array


def _layers(model: Sequence[Sequence[Any]]) -> list[Layer]:
    layers: list[Layer] = []
    for number, given in enumerate(model, 1):
        if not isinstance(given, tuple | list) or len(given) != 3:
            raise InputError(
                f"Layer {number} of the model must be (kernel, bias, activation), "
                "with a kernel of shape (inputs, units)."
            )
        kernel = finite_numbers(f"The kernel of layer {number}", given[0], 2)
        if kernel.ndim > 2:
            raise InputError(
                f"Layer {number} is not dense, and a list of layers does not say how large its images are. "
                "Give the model itself, or the result of mnist."
            )
        bias = (
            np.zeros(kernel.shape[1])
            if given[1] is None
            else finite_numbers(f"The bias of layer {number}", given[1], 1)
        )
        if bias.shape != kernel.shape[1:] or (layers and len(kernel) != layers[-1].kernel.shape[1]):
            before = f", after a layer of {layers[-1].kernel.shape[1]} units" if layers else ""
            raise InputError(
                f"Layer {number} has a kernel of shape {kernel.shape} and a bias of shape {bias.shape}{before}. "
                "A kernel is (inputs, units); transpose PyTorch's."
            )
        name = str(getattr(given[2], "name", given[2]))
        layers.append(Layer(kernel, bias, choose("activation", _OTHER_NAMES.get(name, name), ACTIVATIONS)))
    if not layers:
        raise InputError("The model has no layers. Give a list of (kernel, bias, activation).")
    return layers


def from_arrays(given: Sequence[Sequence[Any]]) -> Model:
    layers = _layers(given)
    return Model(
        lambda case, _: predict(layers, case),
        {},
        numbered(len(layers[0].kernel)),
        sum(np.size(part) for layer in given for part in layer[:2] if part is not None),
        gives="probabilities" if layers[-1].activation.name == "softmax" else "numbers",
        layers=layers,
    )
