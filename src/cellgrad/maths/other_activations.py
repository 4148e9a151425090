"""Activations that trained models bring with them. Their slopes, if anyone asks, are derived."""

import math

import numpy as np

from cellgrad.engine.functions import erf
from cellgrad.engine.symbols import Array, Number
from cellgrad.maths.activations import sigmoid, softplus


def leaky_relu(sums: Array, slope: Number) -> Array:
    return np.where(sums > 0, sums, slope * sums)


def elu(sums: Array, alpha: float = 1) -> Array:
    return np.where(sums > 0, sums, alpha * (np.exp(np.minimum(sums, 0)) - 1))


def selu(sums: Array, alpha: float = 1.6732632423543772, scale: float = 1.0507009873554805) -> Array:
    return scale * elu(sums, alpha)


def gelu(sums: Array, approximate: bool = False) -> Array:
    if approximate:
        return sums * (1 + np.tanh(math.sqrt(2 / math.pi) * (sums + 0.044715 * sums**3))) / 2
    return sums * (1 + erf(sums / math.sqrt(2))) / 2


def silu(sums: Array) -> Array:
    return sums * sigmoid(sums)


def mish(sums: Array) -> Array:
    return sums * np.tanh(softplus(sums))


def softsign(sums: Array) -> Array:
    return sums / (1 + np.abs(sums))


def hard_sigmoid(sums: Array, slope: float = 1 / 6, middle: float = 0.5) -> Array:
    return np.clip(slope * sums + middle, 0, 1)


def hard_silu(sums: Array) -> Array:
    return sums * hard_sigmoid(sums)


def log_softmax(sums: Array) -> Array:
    lowered = sums - np.max(sums, axis=-1, keepdims=True)
    # The largest adds exactly 1, beside which a near-certain class would lose the rest. A sheet has no log1p.
    is_largest = np.arange(sums.shape[-1]) == np.argmax(sums, axis=-1, keepdims=True)
    rest = np.sum(np.where(is_largest, 0, np.exp(lowered)), axis=-1, keepdims=True)
    return lowered - np.where(rest < 1e-8, rest, np.log(1 + rest))
