"""What each Keras layer calculates, as a NumPy function. Arrays have Keras's axes: the batch first."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol

import numpy as np

from cellgrad.engine.symbols import Array
from cellgrad.errors import InputError
from cellgrad.maths import layers, other_activations
from cellgrad.maths.activations import ACTIVATIONS, relu, sigmoid, softmax, softplus
from cellgrad.maths.layers import Recurrence, Squash, Window, rescaled

Settings = Mapping[str, Any]
Results = Array | list[Array]

SMALLEST_DEVIATION = 1e-7  # Keras's epsilon.
FUNCTIONS: dict[str, Squash] = {
    **{name: activation.function for name, activation in ACTIVATIONS.items()},
    "elu": other_activations.elu,
    "exponential": np.exp,
    "gelu": other_activations.gelu,
    "hard_sigmoid": other_activations.hard_sigmoid,
    "hard_silu": other_activations.hard_silu,
    "hard_tanh": lambda sums: np.clip(sums, -1, 1),
    "leaky_relu": partial(other_activations.leaky_relu, slope=0.2),
    "log_sigmoid": lambda sums: -softplus(-sums),
    "log_softmax": other_activations.log_softmax,
    "mish": other_activations.mish,
    "relu6": lambda sums: np.clip(sums, 0, 6),
    "selu": other_activations.selu,
    "silu": other_activations.silu,
    "softsign": other_activations.softsign,
}
# Layers with no weights, which another may have as its activation.
ACTIVATION_LAYERS = ("ReLU", "LeakyReLU", "ELU", "Softmax")


class LayerView(Protocol):
    """A layer as its function sees it."""

    @property
    def settings(self) -> Settings: ...

    def weight(self, part: str, shape: Sequence[int], axes: Sequence[int] | None = None, given: Any = None) -> Array:
        """Its next weight, which Keras keeps in this shape, with its axes in this order; or one `given` instead."""

    def inner(self, setting: str) -> "LayerView":
        """The layer that one of its settings holds."""

    def __call__(self, *arguments: Any, **options: Any) -> Results: ...


class Kind(NamedTuple):
    function: Callable[..., Results]
    # Settings that the function reads or that cannot change a prediction. Any other that is switched on is refused,
    # so that one added by a later Keras is not ignored.
    settings: str = ""
    options: tuple[str, ...] = ()  # What it may be called with, besides its inputs.


def _activation(layer: LayerView, setting: str = "activation") -> Callable[..., Any]:
    chosen = layer.settings[setting]
    return FUNCTIONS[chosen] if isinstance(chosen, str) else layer.inner(setting)


def _optional(layer: LayerView, switch: str, part: str, shape: Sequence[int]) -> Array | None:
    return layer.weight(part, shape) if layer.settings[switch] else None


def _axes(values: Array, axis: int | Sequence[int] | None) -> tuple[int, ...]:
    axes = sorted(int(one) % values.ndim for one in np.ravel([] if axis is None else axis))
    if 0 in axes:
        raise InputError("it works along the batch axis, so one case would depend on the others.")
    return tuple(axes)


def _weight_along(layer: LayerView, part: str, values: Array, axes: Sequence[int], given: Any = None) -> Array:
    """A weight with an entry for each place on these axes, shaped to broadcast against the values."""
    weight = layer.weight(part, [values.shape[axis] for axis in axes], given=given)
    return weight.reshape([length if axis in axes else 1 for axis, length in enumerate(values.shape)])


def unchanged(_layer: LayerView, values: Array) -> Array:
    return values


def _input(layer: LayerView, values: Array) -> Array:
    return np.trunc(values) if "int" in layer.settings["dtype"] else values


def _dense(layer: LayerView, values: Array) -> Array:
    units = layer.settings["units"]
    products = values @ layer.weight("kernel", (values.shape[-1], units))
    return _activation(layer)(rescaled(products, None, _optional(layer, "use_bias", "bias", [units])))


def _embedding(layer: LayerView, tokens: Array) -> Array:
    return layers.embed(layer.weight("table", (layer.settings["input_dim"], layer.settings["output_dim"])), tokens)


# Activations


def _relu(layer: LayerView, sums: Array) -> Array:
    ceiling, slope, threshold = (layer.settings[key] for key in ("max_value", "negative_slope", "threshold"))
    values = np.where(sums > threshold, sums, 0) if threshold else relu(sums)
    values = values if ceiling is None else np.clip(values, 0 if threshold < 0 else None, ceiling)
    return values + slope * np.minimum(sums - threshold, 0) if slope else values


def _prelu(layer: LayerView, sums: Array) -> Array:
    shared = layer.settings["shared_axes"] or ()
    shape = [1 if axis in shared else length for axis, length in enumerate(sums.shape[1:], 1)]
    return other_activations.leaky_relu(sums, layer.weight("slope", shape))


def _softmax(layer: LayerView, sums: Array) -> Array:
    axes = _axes(sums, layer.settings["axis"])
    last = range(-len(axes), 0)
    moved = np.moveaxis(sums, axes, last)
    return np.moveaxis(softmax(moved.reshape(*moved.shape[: last[0]], -1)).reshape(moved.shape), last, axes)


# Scaling


def _rescaling(layer: LayerView, values: Array) -> Array:
    scale, offset = (np.asarray(layer.settings[key], float) for key in ("scale", "offset"))
    if scale.ndim and scale.shape[-1] not in (1, values.shape[-1]):
        raise InputError("it has a scale for each channel, with the channels first. Use channels_last.")
    return rescaled(values, scale, offset if offset.any() else None)


def _normalization(layer: LayerView, values: Array) -> Array:
    axes = _axes(values, layer.settings["axis"])
    mean, variance = (_weight_along(layer, part, values, axes, layer.settings[part]) for part in ("mean", "variance"))
    deviation = np.maximum(np.sqrt(variance), SMALLEST_DEVIATION)
    return mean + values * deviation if layer.settings["invert"] else (values - mean) / deviation


def _scale_and_shift(layer: LayerView, values: Array, axes: Sequence[int]) -> list[Array | None]:
    parts = {"scale": "gamma", "center": "beta"}
    return [_weight_along(layer, part, values, axes) if layer.settings[key] else None for key, part in parts.items()]


def _batch_normalization(layer: LayerView, values: Array) -> Array:
    axes = _axes(values, layer.settings["axis"])
    scale, shift = _scale_and_shift(layer, values, axes)
    mean, variance = (_weight_along(layer, part, values, axes) for part in ("mean", "variance"))
    return rescaled(layers.standardised(values, mean, variance, layer.settings["epsilon"]), scale, shift)


def _layer_normalization(layer: LayerView, values: Array) -> Array:
    axes = _axes(values, layer.settings["axis"])
    return rescaled(layers.layer_norm(values, axes, layer.settings["epsilon"]), *_scale_and_shift(layer, values, axes))


# Shapes


def _flatten(layer: LayerView, values: Array) -> Array:
    if values.ndim == 2:
        return values
    if layer.settings["data_format"] == "channels_first":
        values = np.moveaxis(values, 1, -1)
    return values.reshape(len(values), -1)


def _margins(margins: Any) -> list[Sequence[int]]:
    """Before and after, for each axis of places."""
    return np.reshape(margins, (-1, 2)).tolist()


def _zero_padding(layer: LayerView, values: Array) -> Array:
    return np.pad(values, [(0, 0), (0, 0), *_margins(layer.settings["padding"])])


def _cropping(layer: LayerView, values: Array) -> Array:
    return values[(..., *(slice(before, -after or None) for before, after in _margins(layer.settings["cropping"])))]


# Signals and images, which these functions see with the channels first


def _channels_first(function: Callable[[LayerView, Array], Array]) -> Callable[[LayerView, Array], Array]:
    def calculate(layer: LayerView, values: Array) -> Array:
        if layer.settings.get("data_format") == "channels_first":
            result = function(layer, values)
        else:
            result = np.moveaxis(function(layer, np.moveaxis(values, -1, 1)), 1, -1)
        # A softmax works on the last axis as Keras has it.
        return _activation(layer)(result) if "activation" in layer.settings else result

    return calculate


def _window(settings: Settings, values: Array) -> Window:
    size = settings.get("kernel_size") or settings["pool_size"]
    window = Window.unpadded(size, settings["strides"], settings.get("dilation_rate", ()))
    return {
        "valid": window,
        "same": window.padded_alike(values.shape[2:]),
        "causal": window._replace(padding=[(window.reach[0] - 1, 0)]),
    }[settings["padding"]]


def _kernel(layer: LayerView, part: str, size: Sequence[int], channels: int, filters: int) -> Array:
    """With its places last, so that each filter is a tile on the sheet."""
    return layer.weight(part, (*size, channels, filters), (-1, -2, *range(len(size))))


def _convolution(layer: LayerView, values: Array) -> Array:
    window, filters, groups = _window(layer.settings, values), layer.settings["filters"], layer.settings["groups"]
    kernel = _kernel(layer, "kernel", window.size, values.shape[1] // groups, filters)
    return layers.convolve(values, kernel, _optional(layer, "use_bias", "bias", [filters]), window, groups)


def _depthwise(layer: LayerView, values: Array) -> Array:
    """A separable convolution goes on to mix the channels."""
    window, channels, depth = _window(layer.settings, values), values.shape[1], layer.settings["depth_multiplier"]
    size, point = window.size, [1] * len(window.size)
    kernel = layer.weight("kernel", (*size, channels, depth), (-2, -1, *range(len(size)))).reshape(-1, 1, *size)
    if "filters" in layer.settings:
        values = layers.convolve(values, kernel, None, window, channels)
        kernel = _kernel(layer, "pointwise kernel", point, channels * depth, layer.settings["filters"])
        window, channels = Window.unpadded(point), 1
    return layers.convolve(values, kernel, _optional(layer, "use_bias", "bias", [len(kernel)]), window, channels)


def _pooling(pool: Callable[[Array, Window], Array], layer: LayerView, values: Array) -> Array:
    return pool(values, _window(layer.settings, values))


def _global_pooling(reduction: Callable[..., Array], layer: LayerView, values: Array) -> Array:
    return reduction(values, axis=tuple(range(2, values.ndim)), keepdims=layer.settings["keepdims"])


# Sequences. After an Embedding with mask_zero, a layer that heeds the mask is given the tokens.


def _average_over_time(layer: LayerView, values: Array, tokens: Array | None = None) -> Array:
    if tokens is None:
        return _channels_first(partial(_global_pooling, np.mean))(layer, values)
    kept, keepdims = np.where(tokens != 0, 1.0, 0.0)[..., None], layer.settings["keepdims"]
    return np.sum(values * kept, axis=1, keepdims=keepdims) / np.sum(kept, axis=1, keepdims=keepdims)


def _simple_rnn(_layer: LayerView, weights: Recurrence, rows: Array, start: Sequence[Array]) -> list[Array]:
    return [layers.rnn(weights, rows, *start)]


def _gru(layer: LayerView, weights: Recurrence, rows: Array, start: Sequence[Array]) -> list[Array]:
    return [layers.gru(weights, rows, start[0], layer.settings["reset_after"])]


def _lstm(_layer: LayerView, weights: Recurrence, rows: Array, start: Sequence[Array]) -> list[Array]:
    return list(layers.lstm(weights, rows, (start[0], start[1])))


def _skipping(
    run: Callable[[Array, Sequence[Array]], list[Array]], rows: Array, start: Sequence[Array], kept: Array
) -> list[Array]:
    """As `run` gives, but a row that is masked leaves the state as it was."""
    states, history = start, []
    for row, is_kept in zip(rows, kept, strict=True):
        output, *memory = run(row[None], states)
        states = [np.where(is_kept, new, old) for new, old in zip([output[0], *memory], states, strict=True)]
        history.append(states[0])
    return [np.stack(history), *states[1:]]


def _recurrent(
    run: Callable[..., list[Array]],
    gates: int,
    states: int,
    layer: LayerView,
    values: Array,
    initial_state: Sequence[Array] = (),
    tokens: Array | None = None,
) -> list[Array]:
    settings, units = layer.settings, layer.settings["units"]
    weights = Recurrence(
        layer.weight("kernel", (values.shape[-1], gates * units)),
        layer.weight("recurrent kernel", (units, gates * units)),
        squash=_activation(layer),
        gate=_activation(layer, "recurrent_activation") if gates > 1 else sigmoid,
    )
    if settings["use_bias"] and settings.get("reset_after"):
        bias, recurrent_bias = layer.weight("bias", (2, gates * units))
        weights = weights._replace(bias=bias, recurrent_bias=recurrent_bias)
    else:
        weights = weights._replace(bias=_optional(layer, "use_bias", "bias", [gates * units]))
    way, start = -1 if settings["go_backwards"] else 1, initial_state or [np.zeros((len(values), units))] * states
    rows = np.swapaxes(values, 0, 1)[::way]
    if tokens is None:
        history, *memory = run(layer, weights, rows, start)
        outputs = history
    else:
        kept = tokens.T[::way, :, None] != 0
        history, *memory = _skipping(partial(run, layer, weights), rows, start, kept)
        outputs = np.where(kept, history, 0) if settings["zero_output_for_mask"] else history
    output = np.swapaxes(outputs, 0, 1) if settings["return_sequences"] else outputs[-1]
    return [output, history[-1], *memory] if settings["return_state"] else [output]


def _bidirectional(
    layer: LayerView, values: Array, initial_state: Sequence[Array] = (), tokens: Array | None = None
) -> list[Array]:
    half = len(initial_state) // 2
    forward, *forward_states = layer.inner("layer")(values, initial_state[:half], tokens)
    backward, *backward_states = layer.inner("backward_layer")(values, initial_state[half:], tokens)
    outputs = [forward, np.flip(backward, 1) if forward.ndim > 2 else backward]
    if mode := layer.settings["merge_mode"]:
        merges = {"sum": "Add", "mul": "Multiply", "ave": "Average"}
        outputs = [np.concatenate(outputs, -1) if mode == "concat" else _MERGES[merges[mode]](outputs)]
    return [*outputs, *forward_states, *backward_states]


def _time_distributed(layer: LayerView, values: Array) -> Array:
    result = layer.inner("layer")(values.reshape(-1, *values.shape[2:]))
    (output,) = result if isinstance(result, list) else [result]
    return output.reshape(*values.shape[:2], *output.shape[1:])


# Merging


def _merging(merge: Callable[[Sequence[Array]], Array], _layer: LayerView, parts: Sequence[Array]) -> Array:
    rank = max(part.ndim for part in parts)
    return merge([np.expand_dims(part, tuple(range(1, 1 + rank - part.ndim))) for part in parts])


def _concatenate(layer: LayerView, parts: Sequence[Array]) -> Array:
    return np.concatenate(parts, _axes(parts[0], layer.settings["axis"])[0])


def _dot(layer: LayerView, parts: Sequence[Array]) -> Array:
    axes = np.broadcast_to(layer.settings["axes"], 2)
    pair = [np.moveaxis(part, _axes(part, axis), [-1]) for part, axis in zip(parts, axes, strict=True)]
    if layer.settings["normalize"]:
        lengths = [np.linalg.norm(part, axis=-1, keepdims=True) for part in pair]
        pair = [part / np.where(length == 0, 1, length) for part, length in zip(pair, lengths, strict=True)]
    first, second = (part.reshape(len(part), -1, part.shape[-1]) for part in pair)
    return (first @ second.mT).reshape(len(first), *(pair[0].shape[1:-1] + pair[1].shape[1:-1] or [1]))


def _indexed(_layer: LayerView, values: Array, key: Any) -> Array:
    key = tuple(key) if isinstance(key, list) else (key,)
    if key[0] not in (slice(None), ...) or not all(
        isinstance(part, int | slice) or part in (None, ...) for part in key
    ):
        raise InputError("it must keep the batch axis whole, and index the others by fixed numbers or slices.")
    return values[key]


_WINDOW = "strides padding data_format"
_CONVOLUTION = f"{_WINDOW} kernel_size dilation_rate activation use_bias"
_RECURRENT = "units activation use_bias return_sequences return_state go_backwards dropout recurrent_dropout seed"
_RECURRENT += " unroll zero_output_for_mask"
_DROPOUTS = ("Dropout", "AlphaDropout", "GaussianDropout", "SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D")
_AUGMENTATIONS = [f"Random{way}" for way in ("Flip", "Rotation", "Zoom", "Translation", "Contrast", "Brightness")]
_AUGMENTING = "mode factor height_factor width_factor value_range fill_mode fill_value interpolation seed data_format"
_SPATIAL: dict[str, tuple[Callable[[LayerView, Array], Array], str]] = {
    "Conv": (_convolution, f"{_CONVOLUTION} filters groups"),
    "DepthwiseConv": (_depthwise, f"{_CONVOLUTION} depth_multiplier"),
    "SeparableConv": (_depthwise, f"{_CONVOLUTION} depth_multiplier filters"),
    "MaxPooling": (partial(_pooling, layers.max_pool), f"{_WINDOW} pool_size"),
    "AveragePooling": (partial(_pooling, layers.average_pool), f"{_WINDOW} pool_size"),
    "GlobalMaxPooling": (partial(_global_pooling, np.max), "data_format keepdims"),
    "GlobalAveragePooling": (partial(_global_pooling, np.mean), "data_format keepdims"),
    "ZeroPadding": (_zero_padding, "data_format padding"),
    "Cropping": (_cropping, "data_format cropping"),
}
_MERGES: dict[str, Callable[[Sequence[Array]], Array]] = {
    "Add": partial(reduce, np.add),
    "Subtract": partial(reduce, np.subtract),
    "Multiply": partial(reduce, np.multiply),
    "Average": lambda parts: reduce(np.add, parts) / len(parts),
    "Maximum": partial(reduce, np.maximum),
    "Minimum": partial(reduce, np.minimum),
}
_STATE = ("initial_state",)

LAYERS: dict[str, Kind] = {
    "InputLayer": Kind(_input, "batch_shape sparse ragged optional"),
    "Dense": Kind(_dense, "units use_bias activation"),
    "Embedding": Kind(_embedding, "input_dim output_dim mask_zero"),
    "Activation": Kind(lambda layer, sums: _activation(layer)(sums), "activation"),
    "ReLU": Kind(_relu, "max_value negative_slope threshold"),
    "LeakyReLU": Kind(
        lambda layer, sums: other_activations.leaky_relu(sums, layer.settings["negative_slope"]), "negative_slope"
    ),
    "PReLU": Kind(_prelu, "shared_axes"),
    "ELU": Kind(lambda layer, sums: other_activations.elu(sums, layer.settings["alpha"]), "alpha"),
    "Softmax": Kind(_softmax, "axis"),
    "Rescaling": Kind(_rescaling, "scale offset"),
    "Normalization": Kind(_normalization, "axis mean variance invert"),
    "BatchNormalization": Kind(_batch_normalization, "axis epsilon center scale momentum synchronized renorm_momentum"),
    "LayerNormalization": Kind(_layer_normalization, "axis epsilon center scale"),
    "Flatten": Kind(_flatten, "data_format"),
    "Reshape": Kind(lambda layer, values: values.reshape(len(values), *layer.settings["target_shape"]), "target_shape"),
    "Permute": Kind(lambda layer, values: values.transpose(0, *layer.settings["dims"]), "dims"),
    "RepeatVector": Kind(lambda layer, values: np.repeat(values[:, None], layer.settings["n"], 1), "n"),
    **dict.fromkeys(_DROPOUTS, Kind(unchanged, "rate seed noise_shape data_format")),
    **dict.fromkeys(_AUGMENTATIONS, Kind(unchanged, _AUGMENTING)),
    "GaussianNoise": Kind(unchanged, "stddev seed"),
    "ActivityRegularization": Kind(unchanged, "l1 l2"),
    "Identity": Kind(unchanged),
    **{
        f"{name}{rank}D": Kind(_channels_first(function), settings)
        for name, (function, settings) in _SPATIAL.items()
        for rank in (1, 2)
    },
    "GlobalAveragePooling1D": Kind(_average_over_time, "data_format keepdims"),
    "SimpleRNN": Kind(partial(_recurrent, _simple_rnn, 1, 1), _RECURRENT, _STATE),
    "GRU": Kind(partial(_recurrent, _gru, 3, 1), f"{_RECURRENT} recurrent_activation reset_after", _STATE),
    "LSTM": Kind(partial(_recurrent, _lstm, 4, 2), f"{_RECURRENT} recurrent_activation unit_forget_bias", _STATE),
    "Bidirectional": Kind(_bidirectional, "layer backward_layer merge_mode", _STATE),
    "TimeDistributed": Kind(_time_distributed, "layer"),
    **{name: Kind(partial(_merging, merge)) for name, merge in _MERGES.items()},
    "Concatenate": Kind(_concatenate, "axis"),
    "Dot": Kind(_dot, "axes normalize"),
}
# What `a + b` and its like become in a Functional model.
OPERATORS: dict[str, Kind] = {
    "Add": Kind(lambda _, first, second: np.add(first, second)),
    "Subtract": Kind(lambda _, first, second: np.subtract(first, second)),
    "Multiply": Kind(lambda _, first, second: np.multiply(first, second)),
    "TrueDivide": Kind(lambda _, first, second: np.divide(first, second)),
    "GetItem": Kind(_indexed),
    "NotEqual": Kind(lambda _, first, second: np.where(first != second, 1.0, 0.0)),
}

# What becomes of a mask. With any other layer it is refused.
HEED_MASKS = ("SimpleRNN", "GRU", "LSTM", "Bidirectional", "GlobalAveragePooling1D")
PASS_MASKS = (
    *("InputLayer", "Dense", "Activation", "ReLU", "LeakyReLU", "PReLU", "ELU", "BatchNormalization"),
    *("LayerNormalization", *_DROPOUTS, "GaussianNoise", "ActivityRegularization", "Identity"),
)
DROP_MASKS = ("Flatten", "Conv1D", "GlobalMaxPooling1D")
