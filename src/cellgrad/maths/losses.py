"""Losses as Keras 3 defines them. Each is its forward function alone, and its gradient is derived.

Targets and predictions have one row per example, and a loss gives one value per row. Unless it is `guarded`, a
loss is its printed equation, and is undefined wherever that is.
"""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Literal, NamedTuple

import numpy as np

from cellgrad.engine.symbols import Array, name, with_slope
from cellgrad.maths.arrays import EPSILON, NOISE, magnitude


class Loss(NamedTuple):
    name: str
    function: Callable[[Array, Array], Array]
    equation: str
    # What it compares: any numbers, numbers whose zero means something, or classes.
    compares: Literal["numbers", "amounts", "classes"]
    output_activation: str  # The output layer that suits it.
    derivative: str = "∂loss / ∂p"  # Only a label.
    short_name: str = ""
    guarded: bool = True  # Whether it has Keras's guards, or is just its printed equation.


def _mean(terms: Array) -> Array:
    return terms[..., 0] if terms.shape[-1] == 1 else np.mean(terms, axis=-1)


def _kept_within(values: Array, low: float, high: float) -> Array:
    clipped = name(np.clip(values, low, high), "clipped", "p, kept off 0")
    return with_slope(clipped, values, lambda slope: np.where(values == clipped, slope, 0))


def _squared(values: Array, guarded: bool) -> Array:
    return np.square(values) if guarded else values**2


def mean_squared_error(target: Array, prediction: Array, guarded: bool = True) -> Array:
    return _mean(_squared(prediction - target, guarded))


def _floored(values: Array, guarded: bool) -> Array:
    return np.maximum(values, EPSILON) if guarded else values


def _misses(target: Array, prediction: Array, guarded: bool) -> Array:
    return magnitude(prediction - target) if guarded else np.abs(prediction - target)


def mean_absolute_error(target: Array, prediction: Array, guarded: bool = True) -> Array:
    return _mean(_misses(target, prediction, guarded))


def mean_absolute_percentage_error(target: Array, prediction: Array, guarded: bool = True) -> Array:
    return _mean(_misses(target, prediction, guarded) / _floored(np.abs(target), guarded) * 100)


def mean_squared_logarithmic_error(target: Array, prediction: Array, guarded: bool = True) -> Array:
    gaps = np.log(_floored(prediction, guarded) + 1) - np.log(_floored(target, guarded) + 1)
    return _mean(_squared(name(gaps, "gaps", "ln(p + 1) − ln(y + 1)"), guarded))


def log_cosh(target: Array, prediction: Array, guarded: bool = True) -> Array:
    miss = prediction - target
    # The two are equal, but the second overflows past 710.
    terms = np.abs(miss) + np.log((1 + np.exp(-2 * np.abs(miss))) / 2) if guarded else np.log(np.cosh(miss))
    return _mean(with_slope(terms, miss, lambda slope: slope * np.tanh(miss)))


def poisson(target: Array, prediction: Array, guarded: bool = True) -> Array:
    return _mean(prediction - target * np.log(prediction + EPSILON if guarded else prediction))


def _above_zero(margins: Array, guarded: bool, *naming: str) -> Array:
    kept = name(np.maximum(margins, 0), *naming) if naming else np.maximum(margins, 0)
    return with_slope(kept, margins, lambda slope: np.where(kept > (NOISE if guarded else 0), slope, 0))


def _shortfalls(target: Array, prediction: Array, guarded: bool) -> Array:
    signs = 2 * target - 1
    if guarded:  # Labels become ±1 only if every one of them is 0 or 1, and just then is every y(y − 1) zero.
        not_binary = name(target * (target - 1), "not binary", "y(y − 1)")
        signs = np.where(np.sum(np.square(not_binary)) == 0, signs, target)
    signs = name(signs, "signs", "s = 2y − 1" + " if 0 or 1" * guarded)
    return _above_zero(1 - signs * prediction, guarded, "shortfalls", "max(1 − s p, 0)")


def hinge(target: Array, prediction: Array, guarded: bool = True) -> Array:
    return _mean(_shortfalls(target, prediction, guarded))


def squared_hinge(target: Array, prediction: Array, guarded: bool = True) -> Array:
    return _mean(_squared(_shortfalls(target, prediction, guarded), guarded))


def categorical_hinge(target: Array, prediction: Array, guarded: bool = True) -> Array:
    rivals = name((1 - target) * prediction, "rivals", "(1 − y) p")
    largest = np.max(rivals, axis=-1, keepdims=True)
    # Rivals that tie, give or take rounding, share the blame alike in every program.
    is_best = largest - rivals < NOISE if guarded else rivals == largest
    leading = name(np.where(is_best, 1.0, 0.0), "leading", "1 for the best")
    ties = np.sum(leading, axis=-1)
    if guarded:
        best_rival = np.sum(leading * rivals, axis=-1) / ties
    else:
        best_rival = with_slope(np.max(rivals, axis=-1), rivals, lambda slope: leading * (slope / ties)[..., None])
    return _above_zero(best_rival - np.sum(target * prediction, axis=-1) + 1, guarded)


def logarithms(probabilities: Array, guarded: bool = True) -> Array:
    if not guarded:
        return name(np.log(probabilities), "logarithms", "ln p")
    clipped = np.clip(probabilities, EPSILON, 1 - EPSILON)
    named = name(np.log(clipped), "logarithms", "ln, kept finite")
    return with_slope(named, probabilities, lambda slope: np.where(probabilities == clipped, slope / probabilities, 0))


def cross_entropy(target: Array, probabilities: Array, guarded: bool = True) -> Array:
    """Of probabilities that already add up to 1, as a softmax's do."""
    return -np.sum(target * logarithms(probabilities, guarded), axis=-1)


def _shares(rows: Array) -> Array:
    total = np.sum(rows, axis=-1, keepdims=True)
    shares = name(rows / total, "shares", "p / Σp")

    def slope_at_rows(slope: Array) -> Array:
        slope = name(slope, "pulls", "y / share")
        return (slope - np.sum(slope * shares, axis=-1, keepdims=True)) / total

    return with_slope(shares, rows, slope_at_rows)


def categorical_crossentropy(target: Array, prediction: Array, guarded: bool = True) -> Array:
    return cross_entropy(target, _shares(prediction) if guarded else prediction, guarded)


def one_hot(classes: Array, count: int) -> Array:
    return name(np.where(classes == np.arange(count), 1.0, 0.0), "one hot", "1 at class y")


def sparse_categorical_crossentropy(target: Array, prediction: Array, guarded: bool = True) -> Array:
    """The target is one class number per row, counting from 0."""
    return categorical_crossentropy(one_hot(target, prediction.shape[-1]), prediction, guarded)


def binary_crossentropy(target: Array, prediction: Array, guarded: bool = True) -> Array:
    clipped = _kept_within(prediction, EPSILON, 1 - EPSILON) if guarded else prediction
    return _mean(-(target * np.log(clipped) + (1 - target) * np.log(1 - clipped)))


def binary_surprise(target: Array, prediction: Array) -> Array:
    """The printed binary cross-entropy, with 0 ln 0 as 0. A sigmoid rounds to exactly 1 from a sum of 37 on."""
    if_on = np.where(target > 0, target * np.log(prediction), 0)
    return _mean(-(if_on + np.where(target < 1, (1 - target) * np.log(1 - prediction), 0)))


def kl_divergence(target: Array, prediction: Array, guarded: bool = True) -> Array:
    if not guarded:  # 0 ln 0 counts as 0, which is its limit.
        surprises = with_slope(np.log(target / prediction), prediction, lambda slope: -(slope / prediction))
        return np.sum(np.where(target > 0, target * surprises, 0), axis=-1)
    wanted = np.clip(target, EPSILON, 1)
    return np.sum(wanted * (np.log(wanted) - np.log(_kept_within(prediction, EPSILON, 1))), axis=-1)


def _unit(rows: Array, label: str, equation: str, guarded: bool) -> Array:
    length = _floored(np.sqrt(np.sum(np.square(rows), axis=-1, keepdims=True)), guarded)
    unit = name(rows / length, label, equation)
    return with_slope(unit, rows, lambda slope: (slope - unit * np.sum(slope * unit, axis=-1, keepdims=True)) / length)


def cosine_similarity(target: Array, prediction: Array, guarded: bool = True) -> Array:
    wanted = _unit(target, "unit target", "y / ‖y‖", guarded)
    return -np.sum(wanted * _unit(prediction, "unit prediction", "p / ‖p‖", guarded), axis=-1)


# fmt: off
LOSSES = {loss.name: loss for loss in (
    Loss("mean_squared_error", mean_squared_error, "mean (p − y)²",
         "numbers", "linear", "2(p − y) / n", "mse"),
    Loss("mean_absolute_error", mean_absolute_error, "mean |p − y|",
         "numbers", "linear", "sign(p − y) / n", "mae"),
    Loss("mean_absolute_percentage_error", mean_absolute_percentage_error, "mean 100 |p − y| / |y|",
         "amounts", "linear", "100 sign(p − y) / (n |y|)", "mape"),
    Loss("mean_squared_logarithmic_error", mean_squared_logarithmic_error, "mean gap²",
         "amounts", "softplus", "2 gap / (n (p + 1))", "msle"),
    Loss("log_cosh", log_cosh, "mean ln cosh(p − y)",
         "numbers", "linear", "tanh(p − y) / n", "logcosh"),
    Loss("poisson", poisson, "mean (p − y ln p)",
         "amounts", "softplus", "(1 − y / p) / n"),
    Loss("hinge", hinge, "mean max(1 − s p, 0)",
         "classes", "linear", "−s / n where short"),
    Loss("squared_hinge", squared_hinge, "mean shortfall²",
         "classes", "linear", "−2 s shortfall / n"),
    Loss("categorical_hinge", categorical_hinge, "max(best rival − Σ y p + 1, 0)",
         "classes", "linear", "+1 best rival, −1 true class"),
    Loss("categorical_crossentropy", categorical_crossentropy, "−Σ y ln p",
         "classes", "softmax", "(1 − y / share) / Σp", "cce"),
    Loss("sparse_categorical_crossentropy", sparse_categorical_crossentropy, "−ln p of class y",
         "classes", "softmax", "(1 − one-hot / share) / Σp"),
    Loss("binary_crossentropy", binary_crossentropy, "mean −(y ln p + (1 − y) ln(1 − p))",
         "classes", "sigmoid", "(p − y) / (n p (1 − p))", "bce"),
    Loss("kl_divergence", kl_divergence, "Σ y ln(y / p)",
         "classes", "softmax", "−y / p", "kld"),
    Loss("cosine_similarity", cosine_similarity, "−Σ unit y × unit p",
         "classes", "linear", "−(unit y + loss × unit p) / ‖p‖", "cosine"),
)}
# A loss's equation and derivative, where a book prints others. Keras's cross-entropies first divide p by its sum.
_PRINTED = {
    "mean_squared_logarithmic_error": ("mean gap², where gap = ln(p + 1) − ln(y + 1)", "2 gap / (n (p + 1))"),
    "hinge": ("mean max(1 − s p, 0)", "−s / n if s p < 1, else 0"),
    "squared_hinge": ("mean max(1 − s p, 0)²", "−2 s max(1 − s p, 0) / n"),
    "categorical_hinge": ("max(max((1 − y) p) − Σ y p + 1, 0)", "best × (1 − y) − y if E > 0, else 0"),
    "categorical_crossentropy": ("−Σ y ln p", "−y / p"),
    "sparse_categorical_crossentropy": ("−ln p of class y", "−1 / p at class y, else 0"),
    "cosine_similarity": ("−Σ (y / ‖y‖)(p / ‖p‖)", "−(y / ‖y‖ + E p / ‖p‖) / ‖p‖"),
}
# fmt: on


def _textbook(loss: Loss) -> Loss:
    function: Callable[..., Array] = loss.function
    if "guarded" in signature(function).parameters:
        function = partial(function, guarded=False)
    equation, derivative = _PRINTED.get(loss.name, (loss.equation, loss.derivative))
    return loss._replace(function=function, equation=equation, derivative=derivative, guarded=False)


# Lessons keep the printed equations.
TEXTBOOK_LOSSES = {loss.name: _textbook(loss) for loss in LOSSES.values()}
