"""What each scikit-learn estimator calculates, as a NumPy function of one case's vector."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cellgrad.engine.symbols import Array, name
from cellgrad.errors import InputError
from cellgrad.importers.model import Gives
from cellgrad.maths.activations import linear, relu, sigmoid, softmax
from cellgrad.maths.layers import Squash, rescaled


class Calculation(NamedTuple):
    function: Callable[..., Array]  # Of the values, and of the weights by name.
    weights: Mapping[str, Array | None] = {}  # The function is not given one that is None.
    width: int | None = None  # Of its result, if that differs from its input's.
    inverse: Callable[..., Array] | None = None


class Estimation(NamedTuple):
    layers: list[Calculation]
    gives: Gives = "numbers"


# Transformers


def _standardising(centre: Array | None, scale: Array | None) -> Calculation:
    def standardise(values: Array, centre: Array | None = None, scale: Array | None = None) -> Array:
        values = values if centre is None else values - centre
        return values if scale is None else values / scale

    return Calculation(
        standardise,
        {"centre": centre, "scale": scale},
        inverse=lambda values, centre=None, scale=None: rescaled(values, scale, centre),
    )


def _clipped(calculation: Calculation, scaler: Any, bounds: tuple[float, float]) -> Calculation:
    if not getattr(scaler, "clip", False):
        return calculation
    return calculation._replace(
        function=lambda values, **weights: np.clip(calculation.function(values, **weights), *bounds)
    )


def _min_max(scaler: Any) -> Calculation:
    weights = {"scale": scaler.scale_, "shift": scaler.min_}
    calculation = Calculation(rescaled, weights, inverse=lambda values, scale, shift: (values - shift) / scale)
    return _clipped(calculation, scaler, scaler.feature_range)


def _normalise(norm: str, values: Array) -> Array:
    length = np.max(np.abs(values)) if norm == "max" else np.linalg.norm(values, 1 if norm == "l1" else None)
    return values / np.where(length < 10 * np.finfo(float).eps, 1, length)


def _principal_components(analysis: Any) -> Calculation:
    def project(values: Array, mean: Array, components: Array, scale: Array | None = None) -> Array:
        projected = components @ (values - mean)
        return projected if scale is None else projected / scale

    scale = np.maximum(np.sqrt(analysis.explained_variance_), np.finfo(float).eps) if analysis.whiten else None
    weights = {"mean": analysis.mean_, "components": analysis.components_, "scale": scale}
    return Calculation(project, weights, len(analysis.components_))


def _polynomial(features: Any) -> Calculation:
    powers = features.powers_
    factors = [
        np.array([np.repeat(range(len(term)), term) for term in powers[powers.sum(axis=1) == degree]], int)
        for degree in np.unique(powers.sum(axis=1))
    ]

    def expand(values: Array) -> Array:
        return np.concatenate([np.prod(values[picks], axis=1) if picks.size else np.ones(1) for picks in factors])

    return Calculation(expand, width=len(powers))


def _elementwise(function: Any, options: Any) -> Squash:
    known = (np.log, np.log1p, np.log2, np.log10, np.exp, np.expm1, np.sqrt, np.square, np.abs, np.tanh)
    if function is None:
        return linear
    if function not in known or options:
        raise InputError(
            f"The FunctionTransformer calls {getattr(function, '__name__', function)}, which is not supported. "
            f"Use one of NumPy's, with no options: {', '.join(ufunc.__name__ for ufunc in known)}."
        )
    return function


def _function_transformer(transformer: Any) -> Calculation:
    return Calculation(
        _elementwise(transformer.func, transformer.kw_args),
        inverse=lambda values: _elementwise(transformer.inverse_func, transformer.inv_kw_args)(values),
    )


TRANSFORMERS: dict[str, Callable[[Any], Calculation]] = {
    "StandardScaler": lambda scaler: _standardising(
        scaler.mean_ if scaler.with_mean else None, scaler.scale_ if scaler.with_std else None
    ),
    "RobustScaler": lambda scaler: _standardising(scaler.center_, scaler.scale_),
    "MaxAbsScaler": lambda scaler: _clipped(_standardising(None, scaler.scale_), scaler, (-1, 1)),
    "MinMaxScaler": _min_max,
    "Normalizer": lambda normalizer: Calculation(partial(_normalise, normalizer.norm)),
    "PCA": _principal_components,
    "PolynomialFeatures": _polynomial,
    "FunctionTransformer": _function_transformer,
}


# Predictors


def _dense(coefficients: Array, intercept: Array | None, squash: Squash = linear) -> Calculation:
    def calculate(values: Array, coefficients: Array, intercept: Array | None = None) -> Array:
        return squash(rescaled(values @ coefficients, None, intercept))

    return Calculation(calculate, {"coefficients": coefficients, "intercept": intercept}, coefficients.shape[1])


def _linear(model: Any, squash: Squash = linear) -> Calculation:
    coefficients = np.atleast_2d(model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_)
    intercept = np.broadcast_to(model.intercept_, len(coefficients)) if getattr(model, "fit_intercept", True) else None
    return _dense(coefficients.T, intercept, squash)


def _shares(chances: Array) -> Array:
    """From each class's chance against the rest. With two classes, there is only the second's."""
    if len(chances) == 1:
        return np.concatenate([1 - chances, chances])
    total = np.sum(chances)
    is_none = np.sign(total) == 0  # To some programs, a tiny number equals 0.
    return np.where(is_none, 1 / len(chances), chances / np.where(is_none, 1, total))


def _one_against_rest(model: Any, squash: Squash = sigmoid) -> Estimation:
    return Estimation([_linear(model, squash), Calculation(_shares)], "probabilities")


def _logistic(model: Any) -> Estimation:
    is_binary, scheme = len(model.classes_) == 2, getattr(model, "multi_class", None)  # Gone in scikit-learn 1.8.
    if scheme == "multinomial" and is_binary:
        return _one_against_rest(model, lambda scores: sigmoid(2 * scores))
    if is_binary or scheme == "ovr" or model.solver == "liblinear":
        return _one_against_rest(model)
    return Estimation([_linear(model), Calculation(softmax)], "probabilities")


def _is_multilabel(model: Any) -> bool:
    return hasattr(model, "_label_binarizer") and model._label_binarizer.y_type_.startswith("multilabel")


def _scoring(model: Any) -> Estimation:
    return Estimation([_linear(model)], "numbers" if _is_multilabel(model) else "scores")


def _stochastic_classifier(model: Any) -> Estimation:
    squashes: dict[str, Squash] = {
        "log_loss": sigmoid,
        "modified_huber": lambda scores: (np.clip(scores, -1, 1) + 1) / 2,
    }
    if not (squash := squashes.get(model.loss)):
        return _scoring(model)

    def shares(scores: Array) -> Array:
        # Its probabilities often saturate and tie, and then the scores decide. This lets the top one win.
        is_top = scores == np.max(scores) if scores.size > 1 else 0
        return _shares(name(squash(scores), "each class against the rest")) + np.where(is_top, 1e-11, 0)

    return Estimation([_linear(model), Calculation(shares)], "probabilities")


def _tweedie(model: Any) -> Estimation:
    is_identity = model.link == "identity" or (model.link == "auto" and model.power <= 0)
    return Estimation([_linear(model, linear if is_identity else np.exp)])


_SQUASHES: dict[str, Squash] = {
    **{"identity": linear, "logistic": sigmoid, "tanh": np.tanh},
    **{"relu": relu, "softmax": softmax, "exp": np.exp},
}


def _perceptron(model: Any) -> Estimation:
    squashes = [*[model.activation] * (len(model.coefs_) - 1), model.out_activation_]
    layers = list(map(_dense, model.coefs_, model.intercepts_, map(_SQUASHES.__getitem__, squashes)))
    if not hasattr(model, "classes_") or _is_multilabel(model):
        return Estimation(layers)
    return Estimation([*layers, Calculation(_shares)] if model.n_outputs_ == 1 else layers, "probabilities")


_REGRESSIONS = """
    LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet ElasticNetCV Lars LarsCV LassoLars LassoLarsCV LassoLarsIC
    MultiTaskLasso MultiTaskLassoCV MultiTaskElasticNet MultiTaskElasticNetCV OrthogonalMatchingPursuit
    OrthogonalMatchingPursuitCV BayesianRidge ARDRegression SGDRegressor PassiveAggressiveRegressor HuberRegressor
    QuantileRegressor TheilSenRegressor LinearSVR
"""
_SCORERS = ("RidgeClassifier", "RidgeClassifierCV", "LinearSVC", "Perceptron", "PassiveAggressiveClassifier")

PREDICTORS: dict[str, Callable[[Any], Estimation]] = {
    **dict.fromkeys(("MLPClassifier", "MLPRegressor"), _perceptron),
    **dict.fromkeys(_REGRESSIONS.split(), lambda model: Estimation([_linear(model)])),
    **dict.fromkeys(("PoissonRegressor", "GammaRegressor"), lambda model: Estimation([_linear(model, np.exp)])),
    "TweedieRegressor": _tweedie,
    **dict.fromkeys(("LogisticRegression", "LogisticRegressionCV", "LinearDiscriminantAnalysis"), _logistic),
    **dict.fromkeys(_SCORERS, _scoring),
    "SGDClassifier": _stochastic_classifier,
}
