"""Seeded small integers for a network of given sizes: its units are alive, its sums are small and its loss falls."""

from collections.abc import Sequence

import numpy as np

from cellgrad.engine.symbols import Array, Input, value_of
from cellgrad.maths.activations import Activation
from cellgrad.maths.losses import Loss
from cellgrad.maths.network import Layer, backpropagate, forward, predict
from cellgrad.maths.one_step import descended
from cellgrad.readers.network_file import GivenLayer, GivenNetwork

Random = np.random.Generator
_CANDIDATES, _UNITS_TRIED, _GOOD_ENOUGH = 400, 200, 0.93
_RATES = (0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 1e-4, 1e-5, 1e-6, 1e-8)


def _layer(random: Random, entering: Array, units: int, activation: Activation) -> Layer:
    """Each unit is the first of many drawn that has the fewest flaws."""
    count, is_relu = entering.shape[1], activation.name == "relu"
    largest = 6 if activation.name in ("relu", "linear", "softplus") else 2  # The others go flat beyond that.
    resting = random.integers(units) if is_relu and units > 2 else None  # Off for the first example, to show that.
    kernel, bias = np.zeros((count, units)), np.zeros(units)
    for unit in range(units):
        weights = random.choice([-2, -1, -1, 1, 1, 1, 2], (count, _CANDIDATES))
        weights *= random.random(weights.shape) < min(0.9, 3.5 / count)
        offsets = random.choice([-2, -1, -1, 0, 1, 1, 2], _CANDIDATES)
        sums = entering @ weights + offsets
        flaws = 4.0 * np.maximum(np.abs(sums).max(axis=0) - largest, 0) + 50 * ~weights.any(axis=0)
        flaws += (weights[:, None, :] == kernel[:, :unit, None]).all(axis=0).any(axis=0)
        flaws += 0.5 * (weights[~kernel.any(axis=1)] == 0).sum(axis=0) * (unit == units - 1)  # An input left unused.
        if is_relu:
            is_on = sums > 0
            flaws += 8 * (sums == 0).any(axis=0) + 40 * (is_on[0] == (unit == resting))
            flaws += 20 * ~is_on.any(axis=0) * (len(sums) > 1) + 2 * (~is_on[1:]).sum(axis=0) / len(sums)
        best = np.argmin(flaws)
        kernel[:, unit], bias[unit] = weights[:, best], offsets[best]
    return Layer(kernel, bias, activation)


def _targets(random: Random, outputs: Array, loss: Loss, activation: Activation) -> Array:
    examples, count = outputs.shape
    if count > 1 and (loss.compares == "classes" or activation.mixes_units) and loss.compares != "amounts":
        return np.eye(count)[np.resize(random.permutation(count), examples)]
    if loss.compares == "amounts":
        return np.maximum(np.round(outputs), 0) + random.integers(1, 3, outputs.shape)
    if loss.compares == "classes" or activation.name in ("sigmoid", "tanh"):
        return np.resize(random.permutation([0.0, 1.0]), outputs.shape)
    return np.round(outputs) + random.choice([-2, -1, 1, 2], outputs.shape)


def _attempt(
    random: Random, sizes: Sequence[int], activations: Sequence[Activation], loss: Loss, examples: int
) -> tuple[float, GivenNetwork]:
    """A network, after its merit: the share of its units that learn, or −1 if no rate lowers its loss."""
    inputs = np.array([random.permutation(np.resize([1.0, 2, 3, -1], max(sizes[0], 3))) for _ in range(examples)])
    inputs = entering = inputs[:, : sizes[0]]
    layers = []
    for units, activation in zip(sizes[1:], activations, strict=True):
        layers.append(_layer(random, entering, units, activation))
        entering = predict(layers[-1:], entering)
    targets = _targets(random, entering, loss, activations[-1])

    symbols = [Layer(Input(kernel), Input(value_of(bias)), activation) for kernel, bias, activation in layers]
    _, found = backpropagate(symbols, loss, Input(targets), forward(symbols, Input(inputs)))
    slopes = [Layer(value_of(kernel), value_of(bias), activation) for kernel, bias, activation in found]
    with np.errstate(all="ignore"):
        tried = (predict(descended(layers, slopes, rate), inputs) for rate in (0, *_RATES))
        before, *after = np.nan_to_num([loss.function(targets, each).mean() for each in tried], nan=np.inf)
    steepest = max(np.abs(part).max() for slope in slopes for part in slope.weights)
    # The largest rate that leaves every weight recognisable, and has not yet passed the bottom.
    gentle = (place for place, rate in enumerate(_RATES[:-1]) if rate * steepest <= 0.5)
    best = next((place for place in gentle if after[place] < after[place + 1] < before), int(np.argmin(after)))
    learning = np.concatenate([np.abs(slope.kernel).max(axis=0) > 1e-3 for slope in slopes])
    repeats = 1 - len(np.unique(inputs, axis=0)) / examples
    merit = learning.mean() - repeats / 2 if after[best] < before else -1
    given = [GivenLayer(kernel, bias, activation.name) for kernel, bias, activation in layers]
    return merit, GivenNetwork(inputs, targets, given, loss.name, _RATES[best])


def invent_network(
    sizes: Sequence[int], activations: Sequence[Activation], loss: Loss, examples: int, seed: int
) -> GivenNetwork:
    random, attempts = np.random.default_rng(seed), []
    for _ in range(max(3, _UNITS_TRIED // sum(sizes[1:]))):
        attempts.append(_attempt(random, sizes, activations, loss, examples))
        if attempts[-1][0] > _GOOD_ENOUGH:
            break
    return max(attempts, key=lambda attempt: attempt[0])[1]
