"""Losses as Keras 3 defines them. Each is its forward function alone, and its gradient is derived.

Targets and predictions have one row per example, and a loss gives one value per row.
"""

from collections.abc import Callable
from functools import partial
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


def mean_squared_error(target: Array, prediction: Array, guarded: bool = True) -> Array:
    return _mean(np.square(prediction - target) if guarded else (prediction - target) ** 2)


def mean_absolute_error(target: Array, prediction: Array) -> Array:
    return _mean(magnitude(prediction - target))


def mean_absolute_percentage_error(target: Array, prediction: Array) -> Array:
    return _mean(magnitude(prediction - target) / np.maximum(np.abs(target), EPSILON) * 100)


def mean_squared_logarithmic_error(target: Array, prediction: Array) -> Array:
    gaps = np.log(np.maximum(prediction, EPSILON) + 1) - np.log(np.maximum(target, EPSILON) + 1)
    return _mean(np.square(name(gaps, "gaps", "ln(p + 1) − ln(y + 1)")))


def log_cosh(target: Array, prediction: Array) -> Array:
    # The same as ln(cosh(miss)), which overflows past 710.
    miss = prediction - target
    terms = np.abs(miss) + np.log((1 + np.exp(-2 * np.abs(miss))) / 2)
    return _mean(with_slope(terms, miss, lambda slope: slope * np.tanh(miss)))


def poisson(target: Array, prediction: Array) -> Array:
    return _mean(prediction - target * np.log(prediction + EPSILON))


def _above_zero(margins: Array, *naming: str) -> Array:
    kept = name(np.maximum(margins, 0), *naming) if naming else np.maximum(margins, 0)
    return with_slope(kept, margins, lambda slope: np.where(kept > NOISE, slope, 0))


def _shortfalls(target: Array, prediction: Array) -> Array:
    # Labels become ±1 only if every one of them is 0 or 1, and just then is every y(y − 1) zero.
    not_binary = name(target * (target - 1), "not binary", "y(y − 1)")
    signs = name(np.where(np.sum(np.square(not_binary)) == 0, 2 * target - 1, target), "signs", "s = 2y − 1 if 0 or 1")
    return _above_zero(1 - signs * prediction, "shortfalls", "max(1 − s p, 0)")


def hinge(target: Array, prediction: Array) -> Array:
    return _mean(_shortfalls(target, prediction))


def squared_hinge(target: Array, prediction: Array) -> Array:
    return _mean(np.square(_shortfalls(target, prediction)))


def categorical_hinge(target: Array, prediction: Array) -> Array:
    rivals = name((1 - target) * prediction, "rivals", "(1 − y) p")
    # Rivals that tie, give or take rounding, share the blame alike in every program.
    is_best = np.max(rivals, axis=-1, keepdims=True) - rivals < NOISE
    leading = name(np.where(is_best, 1.0, 0.0), "leading", "1 for the best")
    best_rival = np.sum(leading * rivals, axis=-1) / np.sum(leading, axis=-1)
    return _above_zero(best_rival - np.sum(target * prediction, axis=-1) + 1)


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


def sparse_categorical_crossentropy(target: Array, prediction: Array) -> Array:
    """The target is one class number per row, counting from 0."""
    return categorical_crossentropy(one_hot(target, prediction.shape[-1]), prediction)


def binary_crossentropy(target: Array, prediction: Array, guarded: bool = True) -> Array:
    clipped = _kept_within(prediction, EPSILON, 1 - EPSILON) if guarded else prediction
    return _mean(-(target * np.log(clipped) + (1 - target) * np.log(1 - clipped)))


def kl_divergence(target: Array, prediction: Array) -> Array:
    wanted = np.clip(target, EPSILON, 1)
    return np.sum(wanted * (np.log(wanted) - np.log(_kept_within(prediction, EPSILON, 1))), axis=-1)


def _unit(rows: Array, label: str, equation: str) -> Array:
    length = np.maximum(np.sqrt(np.sum(np.square(rows), axis=-1, keepdims=True)), EPSILON)
    unit = name(rows / length, label, equation)
    return with_slope(unit, rows, lambda slope: (slope - unit * np.sum(slope * unit, axis=-1, keepdims=True)) / length)


def cosine_similarity(target: Array, prediction: Array) -> Array:
    return -np.sum(_unit(target, "unit target", "y / ‖y‖") * _unit(prediction, "unit prediction", "p / ‖p‖"), axis=-1)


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
# fmt: on
# Lessons keep the printed equations.
TEXTBOOK_LOSSES = LOSSES | {
    function.__name__: LOSSES[function.__name__]._replace(function=partial(function, guarded=False), guarded=False)
    for function in (mean_squared_error, categorical_crossentropy, binary_crossentropy)
}
