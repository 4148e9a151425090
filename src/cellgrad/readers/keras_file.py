"""Read a Sequential model from a .keras file, without Keras and without running anything in it.

The file is a zip archive: config.json describes the layers and model.weights.h5 holds their numbers.
"""

import io
import json
import math
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cellgrad.errors import InputError

MAX_FILE_BYTES = 256 * 2**20  # as stored, and for the weights once unpacked
MAX_CONFIG_BYTES = 4 * 2**20
MAX_WEIGHTS = 20_000_000

LAYERS = ("InputLayer", "Flatten", "Dense", "Dropout", "Activation")
ACTIVATIONS = ("linear", "sigmoid", "tanh", "relu", "softmax", "softplus")
# Settings that are read here or cannot change a prediction. Any other that is switched on is refused, so
# that one added by a later Keras is not ignored.
KNOWN_SETTINGS = {
    *("layers", "batch_shape", "dtype", "data_format", "units", "use_bias", "activation"),
    *("name", "trainable", "build_input_shape", "sparse", "ragged", "optional", "rate", "seed", "noise_shape"),
    *("kernel_initializer", "kernel_regularizer", "kernel_constraint"),
    *("bias_initializer", "bias_regularizer", "bias_constraint", "activity_regularizer"),
}
SAVE_AGAIN = 'Save the model from Keras 3 with model.save("model.keras").'
# What zipfile, json and h5py raise on damaged bytes, and what a config of the wrong form raises here.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(LookupError, TypeError, ValueError, AttributeError, OverflowError),
)


@dataclass(frozen=True, eq=False)
class KerasLayer:
    """`activation(inputs @ kernel + bias)`, with a kernel of shape (inputs, units)."""

    kernel: NDArray[np.float64]
    bias: NDArray[np.float64]
    activation: str
    parameters: int  # As Keras counts them: an identity kernel or an absent bias adds none.


@dataclass(frozen=True, eq=False)
class KerasModel:
    """Layers to apply in turn to one example, flattened row by row."""

    layers: tuple[KerasLayer, ...]

    @property
    def parameters(self) -> int:
        return sum(layer.parameters for layer in self.layers)


def read_keras(path: str | Path) -> KerasModel:
    """Read a model exactly, or raise `InputError` naming what stands in the way."""
    try:
        import h5py
    except ImportError:
        raise InputError("Reading a .keras file needs h5py. Install it with `pip install h5py`.") from None
    try:
        _check_file(Path(path))
        with zipfile.ZipFile(path) as archive:
            if json.loads(_unpack(archive, "metadata.json", MAX_CONFIG_BYTES))["keras_version"][:2] == "2.":
                raise InputError(f"it was saved by Keras 2. {SAVE_AGAIN}")
            config = json.loads(_unpack(archive, "config.json", MAX_CONFIG_BYTES))
            weights = io.BytesIO(_unpack(archive, "model.weights.h5", MAX_FILE_BYTES))
        with h5py.File(weights, "r") as store:
            return _read_model(config, store)
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    except DAMAGE as error:
        raise InputError(f"Cannot read {path}: it is damaged or cut short. {SAVE_AGAIN}") from error


def _check_file(path: Path) -> None:
    if not path.is_file():
        cause = "it is a folder" if path.is_dir() else "there is no such file"
        raise InputError(f"{cause}. Give the path of a .keras file.")
    try:
        with path.open("rb") as file:
            signature = file.read(4)
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the file's permissions.") from None
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"it is over the limit of {MAX_FILE_BYTES / 2**20:g} MiB. Use a smaller model.")
    if signature != b"PK\x03\x04":
        causes = {b"": "it is empty", b"\x89HDF": "it is in the legacy .h5 format, or holds only weights"}
        raise InputError(f"{causes.get(signature, 'it is not a .keras file')}. {SAVE_AGAIN}")


def _unpack(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    if name not in archive.namelist():
        raise InputError(f"it has no {name}, so it is not a whole Keras model. {SAVE_AGAIN}")
    member = archive.getinfo(name)
    # zipfile cannot bound the memory that the other methods take.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"its {name} is compressed in a way that Keras does not use. {SAVE_AGAIN}")
    if member.file_size > limit:
        raise InputError(f"its {name} unpacks to over the limit of {limit / 2**20:g} MiB. Use a smaller model.")
    with archive.open(member) as file:
        return file.read(member.file_size)


def _read_model(config: Any, store: Any) -> KerasModel:
    _check_class(config, "model", "keras", ("Sequential",))
    entries = config["config"]["layers"]
    for entry in entries:
        _check_class(entry, "layer", "keras.layers", LAYERS)
    if not any(entry["class_name"] == "Dense" for entry in entries):
        raise InputError("the model has no Dense layer, so there is nothing to calculate. Add one.")
    if entries[0]["class_name"] != "InputLayer":
        raise InputError("the model was saved before it had weights. Start it with keras.Input and train it.")
    shape = tuple(entries[0]["config"]["batch_shape"][1:])
    if not all(isinstance(size, int) and size > 0 for size in shape):
        raise InputError(f"its input shape {shape} is not fixed. Give keras.Input a size for every axis.")
    return KerasModel(_read_layers(entries[1:], shape, store))


def _read_layers(entries: Any, shape: tuple[int, ...], store: Any) -> tuple[KerasLayer, ...]:
    layers: list[KerasLayer] = []
    dense_count = weight_count = 0
    for entry in entries:
        kind, settings = entry["class_name"], entry["config"]
        label = f"layer {settings['name']!r}"
        if kind == "Flatten":
            if len(shape) > 1 and settings["data_format"] != "channels_last":
                raise InputError(f"{label} flattens {settings['data_format']}. Use channels_last.")
            shape = (math.prod(shape),)
        if kind in ("Flatten", "Dropout"):
            continue
        activation = _activation(settings["activation"], label)
        if len(shape) != 1 and (kind == "Dense" or activation == "softmax"):
            raise InputError(f"{label} works on the last axis of shape {shape}. Put a Flatten layer before it.")
        if kind == "Activation" and layers and layers[-1].activation == "linear":
            layers[-1] = replace(layers[-1], activation=activation)
            continue
        inputs = math.prod(shape)
        units = settings["units"] if kind == "Dense" else inputs
        weight_count += (inputs + 1) * units
        if weight_count > MAX_WEIGHTS:
            raise InputError(f"{label} takes it over the limit of {MAX_WEIGHTS:,} weights. Use a smaller model.")
        if kind == "Activation":
            layers.append(KerasLayer(np.eye(units), np.zeros(units), activation, 0))
            continue
        # Weights are filed by class and position, whatever the user called the layer.
        filed_as = f"dense_{dense_count}" if dense_count else "dense"
        # Keras lists a reused layer once but numbers it each time, which leaves a gap.
        if filed_as not in list(_child(store, "layers")):
            raise InputError(f"{label} has no weights, as when a layer is reused. Use each layer only once.")
        group = _child(store, "layers", filed_as, "vars")
        if len(group) != (2 if settings["use_bias"] else 1):
            raise InputError(f"the weights of {label} do not match its settings. {SAVE_AGAIN}")
        kernel = _array(_child(group, "0"), (inputs, units), label)
        bias = _array(_child(group, "1"), (units,), label) if settings["use_bias"] else np.zeros(units)
        layers.append(KerasLayer(kernel, bias, activation, kernel.size + units * bool(settings["use_bias"])))
        dense_count, shape = dense_count + 1, (units,)
    return tuple(layers)


def _check_class(entry: Any, role: str, module: str, known: tuple[str, ...]) -> None:
    """Refuse a model or layer unless it is one of Keras's own known classes, with known settings."""
    kind, settings = entry["class_name"], entry["config"]
    label = f"{role} {settings.get('name', kind)!r}"
    if kind not in known:
        raise InputError(f"{label} is of class {kind!r}. Use only: {', '.join(known)}.")
    if entry.get("module") != module or entry.get("registered_name") not in (None, kind):
        raise InputError(f"{label} is a custom class named {kind}. Use {module}.{kind} itself.")
    for name, value in settings.items():
        if name not in KNOWN_SETTINGS and value:
            raise InputError(f"{label} sets {name!r}, which is not supported. Save the model without it.")
    policy = settings.get("dtype") or "float32"
    if isinstance(policy, dict):
        policy = policy["config"].get("name") or policy["class_name"]
    if policy not in ("float32", "float64"):
        raise InputError(f"{label} has the dtype {policy!r}. Use float32 or float64, without quantisation.")


def _activation(activation: Any, label: str) -> str:
    if activation in ACTIVATIONS:
        return str(activation)
    if isinstance(activation, dict):
        # A custom function is saved under its name, and an object such as LeakyReLU() under its class.
        name = activation["config"] if activation["class_name"] == "function" else activation["class_name"]
        activation = f"custom {name}"
    raise InputError(f"{label} has the activation {activation!r}. Use only: {', '.join(ACTIVATIONS)}.")


def _child(group: Any, *names: str) -> Any:
    """Walk down a step at a time, because h5py would follow a link into another file unasked."""
    import h5py

    for name in names:
        if isinstance(group.get(name, getlink=True), h5py.ExternalLink | h5py.SoftLink):
            raise InputError(f"its weights hold a link at {name!r}, which is not followed. {SAVE_AGAIN}")
        group = group[name]
    return group


def _array(dataset: Any, shape: tuple[int, ...], label: str) -> NDArray[np.float64]:
    if dataset.is_virtual or dataset.external:
        raise InputError(f"the weights of {label} are stored outside the file. {SAVE_AGAIN}")
    # Only chunked data can name a filter, which HDF5 would load as a plug-in and unpack without a limit.
    if dataset.chunks:
        raise InputError(f"the weights of {label} are chunked or compressed. {SAVE_AGAIN}")
    if dataset.shape != shape or dataset.dtype not in (np.float32, np.float64):
        raise InputError(f"the weights of {label} are not floats of shape {shape}. {SAVE_AGAIN}")
    array = dataset[()]
    if not np.isfinite(array).all():
        raise InputError(f"{label} has NaN or infinite weights. Train it again with a lower learning rate.")
    return np.asarray(array, dtype=np.float64)
