"""The table from ONNX's operators to NumPy functions.

A positional parameter is a tensor, which may be cells. A keyword-only one is a fixed setting under the standard's
name, whether its opset makes that an attribute or an input. An attribute that a function lacks is refused.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from cellgrad.engine.functions import erf
from cellgrad.engine.symbols import Array, Number, Symbol
from cellgrad.errors import InputError
from cellgrad.importers.onnx_layers import ONNX_LAYERS, Lengths
from cellgrad.maths import other_activations as other
from cellgrad.maths.activations import linear, relu, sigmoid, softmax, softplus
from cellgrad.maths.layers import Squash, embed, rescaled

Operators = dict[str, Callable[..., Any]]


def _on_axis(function: Squash, values: Array, *, axis: int = -1) -> Array:
    return np.swapaxes(function(np.swapaxes(values, axis, -1)), axis, -1)


def _on_axes_from(function: Squash, values: Array, *, axis: int = 1) -> Array:
    return function(_flatten(values, axis=axis)).reshape(values.shape)


def _clip(values: Array, min: Number | None = None, max: Number | None = None) -> Array:
    values = values if min is None else np.maximum(values, min)
    return values if max is None else np.minimum(values, max)


def _round(values: Array) -> Array:
    """Halves go to the even neighbour."""
    nearest = np.floor(values + 0.5)
    return np.where(nearest - values == 0.5, 2 * np.floor(nearest / 2), nearest)


def _mod(values: Array, divisor: Array, *, fmod: int = 0) -> Array:
    quotient = values / divisor
    return values - divisor * (quotient if fmod else np.floor(quotient)).astype(np.int64)


def _cast(values: Array, *, to: np.dtype[Any]) -> Array:
    if "O" in (to.kind, values.dtype.kind):
        raise InputError("casting to or from text is not supported.")
    return values.astype({"f": float, "b": bool}.get(to.kind, np.int64 if isinstance(values, Symbol) else to))


def _dropout(values: Array, *, ratio: float = 0.5, training_mode: bool = False) -> tuple[Array, Array]:
    if training_mode and ratio:
        raise InputError("training_mode is random. Export the model in evaluation mode.")
    return values, np.ones(values.shape, bool)


# Reductions


def _reduce(
    function: Callable[..., Array], values: Array,
    *, axes: Lengths = (), keepdims: int = 1, noop_with_empty_axes: int = 0,
) -> Array:  # fmt: skip
    if not axes and noop_with_empty_axes:
        return function(values[..., None], axis=-1, keepdims=False)
    return function(values, axis=tuple(np.ravel(axes).tolist()) or None, keepdims=bool(keepdims))


def _log_sum_exp(values: Array, axis: Any, keepdims: bool) -> Array:
    raised = np.exp(values - np.max(values, axis, keepdims=True))
    return np.max(values, axis, keepdims=keepdims) + np.log(np.sum(raised, axis, keepdims=keepdims))


def _place_of(
    function: Callable[..., Array], values: Array, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Array:
    place = function(np.flip(values, axis) if select_last_index else values, axis, keepdims=bool(keepdims))
    return values.shape[axis] - 1 - place if select_last_index else place


def _cumulative_sum(values: Array, *, axis: int, exclusive: int = 0, reverse: int = 0) -> Array:
    terms = np.moveaxis(values, axis, 0)[:: -1 if reverse else 1]
    if exclusive:
        terms = np.concatenate([np.zeros_like(terms[:1]), terms[:-1]])
    return np.moveaxis(np.cumsum(terms, 0)[:: -1 if reverse else 1], 0, axis)


def _normalise(values: Array, *, axis: int = -1, p: float = 2) -> Array:
    lengths = np.max(np.abs(values), axis, keepdims=True) if p == np.inf else np.linalg.norm(values, p, axis, True)
    return values / np.where(lengths == 0, 1, lengths)


# Moving elements about


def _flatten(values: Array, *, axis: int = 1) -> Array:
    return values.reshape(math.prod(values.shape[:axis]), math.prod(values.shape[axis:]))


def _reshape(values: Array, *, shape: Lengths, allowzero: int = 0) -> Array:
    return values.reshape([length if length or allowzero else values.shape[axis] for axis, length in enumerate(shape)])


def _slice(values: Array, *, starts: Lengths, ends: Lengths, axes: Lengths = (), steps: Lengths = ()) -> Array:
    index = [slice(None)] * values.ndim
    for axis, start, end, step in zip(axes or range(len(starts)), starts, ends, steps or [1] * len(ends), strict=True):
        index[axis] = slice(max(start, -values.shape[axis]), end, step)
    return values[tuple(index)]


def _split(values: Array, *, num_outputs: int, axis: int = 0, split: Lengths = ()) -> list[Array]:
    lengths = split or [math.ceil(values.shape[axis] / num_outputs)] * num_outputs
    return np.split(values, np.cumsum(lengths)[:-1], axis)


def _pad(
    values: Array,
    *, pads: Lengths, mode: Any = "constant", value: float = 0, constant_value: float = 0, axes: Lengths = (),
) -> Array:  # fmt: skip
    widths = np.zeros((values.ndim, 2), int)
    widths[list(axes) or slice(None)] = np.reshape(pads, (2, -1)).T
    kept = tuple(slice(max(-before, 0), min(after, 0) or None) for before, after in widths.tolist())
    if mode == "constant":
        return np.pad(values, np.maximum(widths, 0), constant_values=np.ravel(value or constant_value)[0])[kept]
    return np.pad(values[kept], np.maximum(widths, 0), mode)


def _gather(table: Array, indices: Array, *, axis: int = 0) -> Array:
    """Fixed indices may count from the end. Among typed tokens, a negative one is more likely a slip."""
    return embed(table, _from_the_start(indices, table.shape[axis]) if indices.dtype.kind == "i" else indices, axis)


def _from_the_start(indices: Array, length: int) -> Array:
    counted = np.where(indices < 0, indices + length, indices)
    return counted if isinstance(counted, Symbol) else counted.astype(int)


def _gather_elements(values: Array, indices: Array, *, axis: int = 0) -> Array:
    index: list[Array] = list(np.indices(indices.shape, sparse=True))
    index[axis] = _from_the_start(indices, values.shape[axis])
    return values[tuple(index)]


def _gather_nd(values: Array, indices: Array, *, batch_dims: int = 0) -> Array:
    """An axis at a time, since a formula looks one index up."""
    if batch_dims:
        return np.stack([_gather_nd(*pair, batch_dims=batch_dims - 1) for pair in zip(values, indices, strict=True)])
    rows = indices.reshape(-1, indices.shape[-1])
    found = np.broadcast_to(values, (len(rows), *values.shape))
    for column in rows.T:
        found = found[np.arange(len(rows)), _from_the_start(column, found.shape[1])]
    return found.reshape(indices.shape[:-1] + found.shape[1:])


def _one_hot(indices: Array, *, depth: Any, values: Sequence[float], axis: int = -1) -> Array:
    places, whole = np.arange(int(np.ravel(depth)[0])), indices.astype(np.int64)[..., None]
    return np.moveaxis(np.where((whole == places) | (whole == places - len(places)), values[1], values[0]), -1, axis)


def _constant(
    *, value: Any = None, value_float: Any = None, value_floats: Any = None, value_int: Any = None,
    value_ints: Any = None,
) -> Array:  # fmt: skip
    return np.asarray(next(one for one in (value, value_float, value_floats, value_int, value_ints) if one is not None))


# The operators of ai.onnx.ml


def _scaler(values: Array, offset: Array | None, scale: Array | None) -> Array:
    return rescaled(values if offset is None else values - offset, scale, None)


def _imputer(
    values: Array,
    *, imputed_value_floats: Sequence[float] = (), replaced_value_float: float = 0,
    imputed_value_int64s: Sequence[int] = (), replaced_value_int64: int = 0,
) -> Array:  # fmt: skip
    if math.isnan(replaced_value_float):  # An empty cell is filled before it reaches the model.
        return values
    is_missing = values == (replaced_value_float if imputed_value_floats else replaced_value_int64)
    return np.where(is_missing, np.array(imputed_value_floats or imputed_value_int64s), values)


def _one_hot_encoder(
    values: Array, *, cats_int64s: Sequence[int] = (), cats_strings: Sequence[str] = (), zeros: int = 1
) -> Array:
    return np.where(values[..., None] == np.array(cats_int64s or cats_strings, object), 1.0, 0.0)


def _label_encoder(
    values: Array,
    *, keys_strings: Sequence[str] = (), keys_int64s: Sequence[int] = (), keys_floats: Sequence[float] = (),
    values_strings: Sequence[str] = (), values_int64s: Sequence[int] = (), values_floats: Sequence[float] = (),
    default_string: str = "_Unused", default_int64: int = -1, default_float: float = 0,
) -> Array:  # fmt: skip
    found = np.asarray(default_string if values_strings else default_int64 if values_int64s else default_float)
    keys, entries = keys_strings or keys_int64s or keys_floats, values_strings or values_int64s or values_floats
    for key, entry in zip(keys, entries, strict=True):
        found = np.where(values == key, np.asarray(entry), found)
    return found


def _extract_features(values: Array, indices: Array) -> Array:
    return np.atleast_2d(embed(values, indices.reshape(-1), -1))


ONNX_MOVERS: Operators = {
    "Identity": linear,
    "Flatten": _flatten,
    "Reshape": _reshape,
    "Squeeze": lambda values, *, axes=(): np.squeeze(values, tuple(np.ravel(axes).tolist()) or None),
    "Unsqueeze": lambda values, *, axes: np.expand_dims(values, tuple(np.ravel(axes).tolist())),
    "Transpose": lambda values, *, perm=None: np.transpose(values, perm),
    "Expand": lambda values, *, shape: np.broadcast_to(values, np.broadcast_shapes(values.shape, tuple(shape))),
    "Tile": lambda values, *, repeats: np.tile(values, repeats),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Split": _split,
    "Slice": _slice,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "ArrayFeatureExtractor": _extract_features,
}

ONNX_ACTIVATIONS: Operators = {
    "Relu": relu,
    "Sigmoid": sigmoid,
    "Tanh": np.tanh,
    "Softplus": softplus,
    "Softsign": other.softsign,
    "Softmax": partial(_on_axis, softmax),
    "LogSoftmax": partial(_on_axis, other.log_softmax),
    "LeakyRelu": lambda sums, *, alpha=0.01: other.leaky_relu(sums, alpha),
    "PRelu": other.leaky_relu,
    "ThresholdedRelu": lambda sums, *, alpha=1: np.where(sums > alpha, sums, 0),
    "Elu": other.elu,
    "Celu": lambda sums, *, alpha=1: alpha * other.elu(sums / alpha),
    "Selu": lambda sums, *, alpha=1.6732632, gamma=1.050701: other.selu(sums, alpha, gamma),
    "Gelu": lambda sums, *, approximate="none": other.gelu(sums, approximate == "tanh"),
    "HardSigmoid": lambda sums, *, alpha=0.2, beta=0.5: other.hard_sigmoid(sums, alpha, beta),
    "HardSwish": other.hard_silu,
    "Swish": lambda sums, *, alpha=1: other.silu(sums) if alpha == 1 else sums * sigmoid(alpha * sums),
    "Mish": other.mish,
    "Clip": _clip,
}

ONNX_OPERATORS: Operators = {
    **ONNX_LAYERS,
    **ONNX_ACTIVATIONS,
    **ONNX_MOVERS,
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Pow": lambda base, power: base.astype(float) ** power,
    "Mod": _mod,
    "Neg": np.negative,
    "Abs": np.abs,
    "Sign": np.sign,
    "Reciprocal": np.reciprocal,
    "Sqrt": np.sqrt,
    "Exp": np.exp,
    "Log": np.log,
    "Erf": erf,
    "Sin": np.sin,
    "Cos": np.cos,
    "Tan": np.tan,
    "Atan": np.arctan,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Round": _round,
    "Max": lambda *parts: reduce(np.maximum, parts),
    "Min": lambda *parts: reduce(np.minimum, parts),
    "Sum": lambda *parts: reduce(np.add, parts),
    "Mean": lambda *parts: reduce(np.add, parts) / len(parts),
    "MatMul": lambda values, weights: values @ weights,
    "Einsum": lambda *factors, equation: np.einsum(equation, *factors),
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
    "Not": np.logical_not,
    "IsNaN": lambda values: np.zeros(values.shape, bool),  # No cell holds one.
    "Where": lambda condition, if_true, if_false: np.where(condition, if_true, if_false),
    "ReduceSum": partial(_reduce, np.sum),
    "ReduceMean": partial(_reduce, np.mean),
    "ReduceMax": partial(_reduce, np.max),
    "ReduceMin": partial(_reduce, np.min),
    "ReduceProd": partial(_reduce, np.prod),
    "ReduceSumSquare": partial(_reduce, lambda values, **over: np.sum(values**2, **over)),
    "ReduceL1": partial(_reduce, lambda values, **over: np.sum(np.abs(values), **over)),
    "ReduceL2": partial(_reduce, lambda values, **over: np.sqrt(np.sum(values**2, **over))),
    "ReduceLogSum": partial(_reduce, lambda values, **over: np.log(np.sum(values, **over))),
    "ReduceLogSumExp": partial(_reduce, _log_sum_exp),
    "ArgMax": partial(_place_of, np.argmax),
    "ArgMin": partial(_place_of, np.argmin),
    "CumSum": _cumulative_sum,
    "LpNormalization": _normalise,
    "Pad": _pad,
    "Trilu": lambda values, *, k=0, upper=1: (np.triu if upper else np.tril)(values, np.ravel(k)[0]),
    "OneHot": _one_hot,
    "Dropout": _dropout,
    "Cast": _cast,
    "CastLike": lambda values, like: _cast(values, to=like.dtype),
    "Shape": lambda values, *, start=0, end=None: np.array(values.shape[start:end], np.int64),
    "Size": lambda values: np.array(values.size),
    "Constant": _constant,
    "ConstantOfShape": lambda *, input, value=0.0: np.full(input, np.ravel(value)[0]),
    "Range": lambda *, start, limit, delta: np.arange(start, limit, delta),
    "Scaler": _scaler,
    "Imputer": _imputer,
    "Normalizer": lambda values, *, norm="MAX": _normalise(values, p={"L1": 1, "L2": 2, "MAX": np.inf}[norm]),
    "OneHotEncoder": _one_hot_encoder,
    "LabelEncoder": _label_encoder,
    "ZipMap": lambda scores, *, classlabels_int64s=(), classlabels_strings=(): scores,
}

BEFORE_OPSET_13: Operators = {
    "Softmax": partial(_on_axes_from, softmax),
    "LogSoftmax": partial(_on_axes_from, other.log_softmax),
}
