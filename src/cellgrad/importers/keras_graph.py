"""A Keras config, whether Sequential, Functional or nested, as one list of calls to layers."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

from cellgrad.engine.symbols import Array
from cellgrad.errors import InputError
from cellgrad.importers.keras_layers import (
    ACTIVATION_LAYERS,
    DROP_MASKS,
    FUNCTIONS,
    HEED_MASKS,
    LAYERS,
    OPERATORS,
    PASS_MASKS,
    Kind,
    Settings,
)
from cellgrad.importers.keras_weights import datasets_at, filed_as
from cellgrad.importers.labels import unused_label

Entry = Mapping[str, Any]  # A model or a layer, as config.json has it.
Place = tuple[str, ...]  # In the weights file.

MOST_CALLS = 5_000  # Nested models that are each used twice would double them at every level.
_MODELS = {"Sequential": "keras", "Functional": "keras.src.models.functional"}
_MODEL_SETTINGS = "layers input_layers output_layers build_input_shape"
_OPERATOR_MODULE = "keras.src.ops.numpy"
_FOR_TRAINING = ("_initializer", "_regularizer", "_constraint")


class Mention(NamedTuple):
    """A tensor, as a Functional config refers to it."""

    layer: str
    call: int
    part: int


class Source(NamedTuple):
    """A tensor, as one of a step's results. Step 0 gives the model's inputs."""

    step: int
    part: int = 0


@dataclass(frozen=True, eq=False)
class KerasLayer:
    class_name: str
    kind: Kind
    settings: Settings
    label: str
    datasets: Sequence[Any] | None
    inner: Mapping[str, "KerasLayer"]  # By the setting that holds each.


class KerasStep(NamedTuple):
    layer: KerasLayer
    arguments: Sequence[Any]  # With a `Source` for each tensor.
    options: Mapping[str, Any]


def decoded(entry: dict[str, Any]) -> Any:
    """For json's `object_hook`: what Keras wraps because JSON has no form for it."""
    entry.pop("shared_object_id", None)  # Keras gives it to some mentions of an object and not to others.
    config = entry.get("config", {})
    match entry.get("class_name"):
        case "__keras_tensor__":
            return Mention(*config["keras_history"])
        case "__tuple__":
            return config
        case "__numpy__" | "__tensor__":
            return config["value"]
        case "__slice__":
            return slice(config["start"], config["stop"], config["step"])
        case "__ellipsis__":
            return ...
    return entry


def flattened(tree: Any) -> list[Any]:
    """In Keras's order, which takes a dict by its sorted keys."""
    if isinstance(tree, dict):
        tree = [tree[key] for key in sorted(tree)]
    return [leaf for part in tree for leaf in flattened(part)] if type(tree) in (list, tuple) else [tree]


def substituted(tree: Any, kind: type, replacement: Callable[[Any], Any]) -> Any:
    if isinstance(tree, dict):
        return {key: substituted(part, kind, replacement) for key, part in tree.items()}
    if isinstance(tree, list):
        return [substituted(part, kind, replacement) for part in tree]
    return replacement(tree) if isinstance(tree, kind) else tree


def _mentions(tree: Any) -> Any:
    """A model's own inputs and outputs are bare lists of three."""
    if isinstance(tree, dict):
        return {key: _mentions(part) for key, part in tree.items()}
    return Mention(*tree) if isinstance(tree[0], str) else list(map(_mentions, tree))


def _check_settings(entry: Entry, role: str, module: str, known: str) -> None:
    """Refuse a model or layer unless it is Keras's own class, with known settings."""
    kind, settings = entry["class_name"], entry["config"]
    label = f"{role} {settings.get('name', kind)!r}"
    if entry.get("module") != module or entry.get("registered_name") not in (None, kind):
        raise InputError(f"{label} is a custom class named {kind}. Use Keras's {kind} itself.")
    for name, value in settings.items():
        if value and name not in ("name", "trainable", "dtype", *known.split()) and not name.endswith(_FOR_TRAINING):
            raise InputError(f"{label} sets {name!r}, which is not supported. Save the model without it.")
    policy = settings.get("dtype") or "float32"
    if isinstance(policy, dict):
        policy = policy["config"].get("name") or policy["class_name"]
    if policy not in ("float32", "float64", *(("int32", "int64", "uint8") if kind == "InputLayer" else ())):
        raise InputError(f"{label} has the dtype {policy!r}. Use float32 or float64, without quantisation.")


def _check_model(entry: Entry) -> None:
    if (kind := entry["class_name"]) not in _MODELS:
        name = entry["config"].get("name", kind)
        raise InputError(f"model {name!r} is of class {kind!r}, whose code is not saved. Use Sequential or Functional.")
    _check_settings(entry, "model", _MODELS[kind], _MODEL_SETTINGS)


def _inner_entries(settings: Settings) -> Iterator[tuple[str, Entry]]:
    for setting in ("layer", "backward_layer", "activation", "recurrent_activation"):
        chosen = settings.get(setting, "linear")
        if isinstance(chosen, dict) and (setting.endswith("layer") or chosen["class_name"] in ACTIVATION_LAYERS):
            yield setting, chosen
        elif isinstance(chosen, dict) or chosen not in FUNCTIONS:
            if isinstance(chosen, dict):  # A function is saved under its name, and an object under its class.
                chosen = f"custom {chosen['config'] if chosen['class_name'] == 'function' else chosen['class_name']}"
            known = ", ".join(sorted(FUNCTIONS))
            raise InputError(f"layer {settings['name']!r} has the activation {chosen!r}. Use only: {known}.")


def _placed(model: Entry, place: Place) -> Iterator[tuple[Entry, Place]]:
    earlier: Counter[str] = Counter()
    for entry in model["config"]["layers"]:
        # An operator has no weights, and shares its class's name with a layer.
        kind = entry["class_name"] + " operator" * (entry.get("module") == _OPERATOR_MODULE)
        yield entry, (*place, "layers", filed_as(kind, earlier[kind]))
        earlier[kind] += 1


class _Masks:
    """Where the mask of an Embedding with mask_zero gets to."""

    def __init__(self) -> None:
        self._tokens: dict[Source, Source] = {}  # For each masked tensor. Their 0s are its padding.
        # Keras need not pass a mask out of a recurrent layer or a nested model, and the file may not say if it did.
        self._doubted: set[Source] = set()

    def on(self, tensors: Sequence[object]) -> list[Source]:
        return [self._tokens[one] for one in tensors if isinstance(one, Source) and one in self._tokens]

    def doubt(self, tensors: Sequence[Source]) -> None:
        self._doubted.update(tensor for tensor in tensors if tensor in self._tokens)

    def through(self, layer: KerasLayer, inputs: Sequence[Any], output: Source) -> dict[str, Any]:
        """Note the mask on a layer's output, and give the options by which it heeds that on its input."""
        kind, settings = layer.class_name, layer.settings
        if settings.get("mask_zero"):
            self._tokens[output] = inputs[0]
        if not (masks := self.on(inputs)) or kind in DROP_MASKS:
            return {}
        held = layer.inner.get("layer", layer)
        is_known = kind in HEED_MASKS or held.class_name in PASS_MASKS
        is_unusual = settings.get("data_format") == "channels_first" or not settings.get("merge_mode", True)
        # Given an initial state too, Keras may drop the mask.
        is_doubted = kind in HEED_MASKS and (inputs[0] in self._doubted or len(inputs) > 1)
        if not is_known or is_unusual or is_doubted:
            raise InputError(
                f"the mask of mask_zero may reach layer {layer.label!r}, which is not supported. "
                "A mask may lead to one recurrent layer with no initial_state, or to GlobalAveragePooling1D."
            )
        if held.class_name in PASS_MASKS or held.settings.get("return_sequences"):
            self._tokens[output] = masks[0]
            if kind not in PASS_MASKS or inputs[0] in self._doubted:
                self._doubted.add(output)
        return {"tokens": masks[0]} if kind in HEED_MASKS else {}


class KerasGraph:
    """`steps` are numbered from 1, each after those that it reads."""

    def __init__(self, config: Entry, store: Any) -> None:
        self.config, self._store = config, store
        self._layers: dict[Place, KerasLayer] = {}
        self._labels: set[str] = set()
        self._masks = _Masks()
        self.steps: list[KerasStep] = []
        _check_model(config)
        self._read_layers(config, ())
        entries = config["config"]["layers"]
        if config["class_name"] == "Functional":
            self._inputs = _mentions(config["config"]["input_layers"])
        elif entries and entries[0]["class_name"] == "InputLayer":
            self._inputs = Mention(entries[0]["config"]["name"], 0, 0)
        else:
            raise InputError("the model was saved before it had weights. Start it with keras.Input and train it.")
        self.names = [mention.layer for mention in flattened(self._inputs)]
        settings = {entry["config"]["name"]: entry["config"] for entry in entries}
        self.shapes = [tuple(settings[name]["batch_shape"][1:]) for name in self.names]
        for shape in self.shapes:
            if not all(isinstance(size, int) and size > 0 for size in shape):
                raise InputError(f"its input shape {shape} is not fixed. Give keras.Input a size for every axis.")
        self.outputs = self._connect(config, (), [Source(0, part) for part in range(len(self.names))])

    @property
    def layers(self) -> list[KerasLayer]:
        """Each once, with those inside others."""
        return list(dict.fromkeys(self._layers.values()))

    def packed(self, inputs: Sequence[Array]) -> Any:
        """As the model takes them: one array, a list or a dict."""
        return substituted(self._inputs, Mention, lambda mention: inputs[self.names.index(mention.layer)])

    def _read_layers(self, model: Entry, place: Place) -> None:
        for entry, own_place in _placed(model, place):
            if entry["class_name"] in _MODELS:
                _check_model(entry)
                self._read_layers(entry, own_place)
            else:
                self._read_layer(entry, own_place)

    def _read_layer(self, entry: Entry, place: Place) -> KerasLayer:
        class_name, settings = entry["class_name"], entry["config"]
        is_operator = entry.get("module") == _OPERATOR_MODULE
        name = settings.get("name", class_name)
        is_function = str(entry.get("module")).startswith(("keras.src.ops", "keras.src.activations"))
        if is_function and not (is_operator and class_name in OPERATORS):
            raise InputError(f"it applies the function {class_name!r} outside a layer. Use a layer that does the same.")
        if (kind := (OPERATORS if is_operator else LAYERS).get(class_name)) is None:
            raise InputError(f"layer {name!r} is of class {class_name!r}, which is not supported.")
        _check_settings(entry, "layer", _OPERATOR_MODULE if is_operator else "keras.layers", kind.settings)
        datasets = datasets_at(self._store, place)
        # A layer that two nested models share is described in each, but its weights are filed with the first alone.
        if datasets is None and len(twins := [layer for layer in self.layers if layer.settings == settings]) == 1:
            return self._layers.setdefault(place, twins[0])
        if "go_backwards" in settings:
            datasets = datasets_at(self._store, (*place, "cell"))
        self._labels.add(label := unused_label(name, self._labels))
        folders = {"layer": "forward_layer"} if class_name == "Bidirectional" else {}
        inner = {
            setting: self._read_layer(held, (*place, folders.get(setting, setting)))
            for setting, held in _inner_entries(settings)
        }
        return self._layers.setdefault(place, KerasLayer(class_name, kind, settings, label, datasets, inner))

    def _connect(self, model: Entry, place: Place, inputs: Sequence[Source]) -> list[Source]:
        """Add a model's steps, and give its outputs."""
        if model["class_name"] == "Sequential":
            for entry, own_place in _placed(model, place):
                inputs = [self._call(entry, own_place, [inputs[0]], {})(0)]
            return list(inputs)
        placed = {entry["name"]: (entry, own_place) for entry, own_place in _placed(model, place)}
        nodes = {
            (name, call): node
            for name, (entry, _) in placed.items()
            for call, node in enumerate(entry["inbound_nodes"])
        }
        for mention, source in zip(flattened(_mentions(model["config"]["input_layers"])), inputs, strict=True):
            nodes[mention.layer, 0] = {"args": [source], "kwargs": {}}
        reads = {
            key: [leaf[:2] for leaf in flattened(node) if isinstance(leaf, Mention)] for key, node in nodes.items()
        }
        results: dict[tuple[str, int], Callable[[int], Source]] = {}
        for key in TopologicalSorter(reads).static_order():
            node = substituted(nodes[key], Mention, lambda mention: results[mention[:2]](mention.part))
            results[key] = self._call(*placed[key[0]], node["args"], node["kwargs"])
        # Here alone, Keras counts the calls to a nested Functional model from 1.
        return [
            results[name, call - (placed[name][0]["class_name"] == "Functional")](part)
            for name, call, part in flattened(_mentions(model["config"]["output_layers"]))
        ]

    def _call(
        self, entry: Entry, place: Place, arguments: Sequence[Any], options: Mapping[str, Any]
    ) -> Callable[[int], Source]:
        """Add one call's steps, and give its results by number."""
        layer = self._layers.get(place)
        options = {key: leaves for key, value in options.items() if any(leaves := flattened(value))}
        masks = self._masks.on(flattened(arguments))
        # A Functional model spells out the mask that would be passed on in any case.
        if masks and masks == [self._tokens_of(mask) for mask in options.get("mask", ()) if mask]:
            del options["mask"]
        if unknown := options.keys() - set(layer.kind.options if layer else ()):
            raise InputError(f"layer {entry['name']!r} is called with {min(unknown)!r}, which is not supported.")
        if layer is None:
            outputs = self._connect(entry, place, flattened(arguments[0]))
            self._masks.doubt(outputs)
            return outputs.__getitem__
        if (step := len(self.steps) + 1) > MOST_CALLS:
            raise InputError(f"it calls over {MOST_CALLS:,} layers. Use a smaller model.")
        heeded = self._masks.through(layer, flattened([arguments, options]), Source(step))
        self.steps.append(KerasStep(layer, arguments, options | heeded))
        return lambda part: Source(step, part)

    def _tokens_of(self, mask: object) -> Source | None:
        """If this mask is `tokens != 0`."""
        if not isinstance(mask, Source) or not mask.step:
            return None
        layer, arguments, _ = self.steps[mask.step - 1]
        return arguments[0] if layer.class_name == "NotEqual" and arguments[1] == 0 else None
