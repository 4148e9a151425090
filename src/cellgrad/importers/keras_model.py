"""From a Keras model's steps to a `Model`: its function, its weights, and what its inputs and outputs mean."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cellgrad.engine.symbols import Array, name
from cellgrad.errors import InputError
from cellgrad.importers.keras_graph import KerasGraph, KerasLayer, Source, flattened, substituted
from cellgrad.importers.keras_layers import Results, Settings, unchanged
from cellgrad.importers.keras_weights import SAVE_AGAIN, read_weight
from cellgrad.importers.labels import unused_label
from cellgrad.importers.model import MOST_NUMBERS, Field, Gives, Model, Weights, check_weight_count, numbered
from cellgrad.maths.activations import ACTIVATIONS
from cellgrad.maths.network import Layer

Tensors = Sequence[Sequence[Array]]  # The results of each step.
Fetch = Callable[[KerasLayer, str, Sequence[int], Sequence[int] | None, Any], Array]


class _View(NamedTuple):
    layer: KerasLayer
    fetch: Fetch

    @property
    def settings(self) -> Settings:
        return self.layer.settings

    def weight(self, part: str, shape: Sequence[int], axes: Sequence[int] | None = None, given: Any = None) -> Array:
        return self.fetch(self.layer, f"{self.layer.label} {part}", shape, axes, given)

    def inner(self, setting: str) -> "_View":
        return _View(self.layer.inner[setting], self.fetch)

    def __call__(self, *arguments: Any, **options: Any) -> Results:
        return self.layer.kind.function(self, *arguments, **options)


def _named(values: Array, label: str, channels_last: bool) -> Array:
    """An image is named with its channels first, so that each feature map is a tile."""
    if values.ndim == 4 and channels_last:
        return np.moveaxis(name(np.moveaxis(values, -1, 1), label), 1, -1)
    return name(values, label)


def _has_channels_last(graph: KerasGraph) -> bool:
    return all(layer.settings.get("data_format") != "channels_first" for layer in graph.layers)


def _run(graph: KerasGraph, case: Array, fetch: Fetch) -> Tensors:
    parts = np.split(case, np.cumsum([math.prod(shape) for shape in graph.shapes])[:-1])
    tensors = [[part.reshape(1, *shape) for part, shape in zip(parts, graph.shapes, strict=True)]]
    labels: set[str] = set()
    channels_last = _has_channels_last(graph)
    for layer, *given in graph.steps:
        arguments, options = substituted(given, Source, lambda source: tensors[source.step][source.part])
        try:
            results = flattened(_View(layer, fetch)(*arguments, **options))
        except InputError as error:
            raise InputError(f"in layer {layer.label!r}, {error}") from None
        for part, result in enumerate(results):
            _check_size(f"layer {layer.label!r}", result.size)
            if result is not arguments[0]:
                labels.add(label := unused_label(layer.label, labels))
                results[part] = _named(result, label, channels_last)
        tensors.append(results)
    return tensors


def _check_size(what: str, count: int) -> None:
    if count > MOST_NUMBERS:
        raise InputError(f"{what} has {count:,} values, and a workbook holds {MOST_NUMBERS:,}. Use a smaller model.")


def _function(graph: KerasGraph, case: Array, weights: Weights) -> Array:
    tensors = _run(graph, case, lambda _, label, *__: weights[label])
    outputs = [tensors[step][part] for step, part in graph.outputs]
    return np.concatenate([output.reshape(-1) for output in outputs]) if outputs[1:] else outputs[0][0]


def _read_weights(graph: KerasGraph, width: int) -> tuple[Weights, Tensors]:
    """By a run on zeros, in which each layer asks for its weights in Keras's order and says what shape they are."""
    weights: dict[str, Array] = {}
    taken: Counter[KerasLayer] = Counter()

    def fetch(layer: KerasLayer, label: str, shape: Sequence[int], axes: Sequence[int] | None, given: Any) -> Array:
        if label in weights:
            return weights[label]
        if given is not None:
            array = np.broadcast_to(np.asarray(given, float), shape).copy()
        elif layer.datasets is None:
            # Keras lists a layer that a Sequential model reuses once, but numbers it each time, which leaves a gap.
            raise InputError("there are no weights, as when a Sequential model uses a layer twice. Make it Functional.")
        elif taken[layer] == len(layer.datasets):
            raise InputError(f"the weights do not match the settings. {SAVE_AGAIN}")
        else:
            array = read_weight(layer.datasets[taken[layer]], tuple(shape))
            taken[layer] += 1
        if not np.isfinite(array).all():
            raise InputError("there are NaN or infinite weights. Train it again with a lower learning rate.")
        return weights.setdefault(label, array.transpose(axes).copy() if axes else array)

    with np.errstate(all="ignore"):
        tensors = _run(graph, np.zeros(width), fetch)
    for layer in graph.layers:
        # Normalization also keeps a count of the rows that it has seen.
        if len(layer.datasets or ()) > taken[layer] + (layer.class_name == "Normalization"):
            raise InputError(f"in layer {layer.label!r}, the weights do not match the settings. {SAVE_AGAIN}")
    if not weights:
        raise InputError("the model has no weights, so there is nothing to calculate. Add a layer such as Dense.")
    return weights, tensors


def _is_idle(layer: KerasLayer) -> bool:
    return layer.kind.function is unchanged or (
        layer.class_name == "InputLayer" and "int" not in layer.settings["dtype"]
    )


def _chain(graph: KerasGraph, tensors: Tensors) -> list[tuple[KerasLayer, tuple[int, ...]]]:
    """The layers that lead in single file to the only output, each with the shape of one case's input to it."""
    chain: list[tuple[KerasLayer, tuple[int, ...]]] = []
    source = graph.outputs[0]
    while source.step and len(graph.outputs) == 1:
        layer, (source, *_), _ = graph.steps[source.step - 1]
        if not isinstance(source, Source):
            return [(layer, ()), *chain]
        if not _is_idle(layer):
            chain.insert(0, (layer, tensors[source.step][source.part].shape[1:]))
    return chain


def _dense_layers(graph: KerasGraph, weights: Weights, tensors: Tensors) -> list[Layer]:
    """The model as plain dense layers, if that is all that it is."""
    layers: list[Layer] = []
    chain = _chain(graph, tensors)
    if len(graph.shapes) > 1 or len(dict(chain)) < len(chain):
        return []
    for layer, shape in chain:
        if layer.class_name == "Flatten" and (len(shape) == 1 or layer.settings["data_format"] == "channels_last"):
            continue
        if layer.class_name not in ("Dense", "Activation") or layer.inner:
            return []
        activation, width = ACTIVATIONS.get(layer.settings["activation"]), math.prod(shape)
        if not activation or (len(shape) != 1 and (layer.class_name == "Dense" or activation.mixes_units)):
            return []
        if layer.class_name == "Dense":
            kernel = weights[f"{layer.label} kernel"]
            layers.append(Layer(kernel, weights.get(f"{layer.label} bias", np.zeros(kernel.shape[1])), activation))
        elif layers and layers[-1].activation.name == "linear":
            layers[-1] = layers[-1]._replace(activation=activation)
        elif width**2 > MOST_NUMBERS:
            return []
        else:
            layers.append(Layer(np.eye(width), np.zeros(width), activation))
    return layers


def _gives(graph: KerasGraph, tensors: Tensors) -> Gives:
    chain = [layer for layer, _ in _chain(graph, tensors) if layer.class_name not in ("Flatten", "Reshape")]
    output = tensors[graph.outputs[0].step][graph.outputs[0].part]
    if not chain or output.size != output.shape[-1]:
        return "numbers"
    last = chain[-1].inner.get("activation", chain[-1])
    ending = "softmax" if last.class_name == "Softmax" else last.settings.get("activation")
    # Several softmaxes, flattened, add up to 2 or more.
    if ending in ("softmax", "log_softmax") and (output if ending == "softmax" else np.exp(output)).sum() > 1.5:
        return "numbers"
    if ending == ("sigmoid" if output.size == 1 else "softmax"):
        return "probabilities"
    loss = (graph.config.get("compile_config") or {}).get("loss")
    if isinstance(loss, dict) and isinstance(loss.get("config"), dict) and loss["config"].get("from_logits"):
        return "logits" if ("Binary" in loss["class_name"]) == (output.size == 1) else "numbers"
    return "logits" if ending == "log_softmax" else "numbers"


def _picture(graph: KerasGraph) -> tuple[int, int] | None:
    shape, *others = graph.shapes
    first = next(layer for layer, _, _ in graph.steps if layer.class_name != "InputLayer" and not _is_idle(layer))
    if len(shape) == 3 and shape[channel := 2 if _has_channels_last(graph) else 0] == 1:
        shape = shape[:channel] + shape[channel + 1 :]
    elif first.class_name not in ("Flatten", "Reshape", "Rescaling"):
        return None
    return (shape[0], shape[1]) if len(shape) == 2 and min(shape) > 1 and not others else None


def _fields(graph: KerasGraph, sizes: Sequence[int]) -> tuple[list[Field], bool]:
    """And whether their names are the model's own."""
    if set(sizes) == {1} and not any(re.fullmatch(r"input_layer(_\d+)?", label) for label in graph.names):
        return list(map(Field, graph.names)), True
    if len(sizes) == 1:
        return numbered(sizes[0]), False
    pairs = zip(graph.names, sizes, strict=True)
    groups = [numbered(size, f"{label} ") if size > 1 else [Field(label)] for label, size in pairs]
    return [field for group in groups for field in group], False


def model_of_graph(graph: KerasGraph) -> Model:
    parameters = sum(dataset.size for layer in graph.layers for dataset in layer.datasets or ())
    check_weight_count(parameters)
    sizes = [math.prod(shape) for shape in graph.shapes]
    _check_size("its input", sum(sizes))
    weights, tensors = _read_weights(graph, sum(sizes))
    fields, knows_names = _fields(graph, sizes)
    return Model(
        partial(_function, graph),
        weights,
        fields,
        parameters,
        knows_names,
        _picture(graph),
        _gives(graph, tensors),
        layers=_dense_layers(graph, weights, tensors),
    )
