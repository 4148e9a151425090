"""Read a .keras file, without Keras and without running anything in it.

The file is a zip archive: config.json describes the layers and model.weights.h5 holds their numbers.
"""

import io
import json
import math
import zipfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cellgrad.engine.symbols import Array
from cellgrad.errors import InputError
from cellgrad.importers.keras_graph import KerasGraph, decoded, flattened
from cellgrad.importers.keras_model import model_of_graph
from cellgrad.importers.keras_weights import SAVE_AGAIN
from cellgrad.importers.model import Model, check_weight_count, needed

MAX_FILE_BYTES = 256 * 2**20  # as stored, and for the weights once unpacked
MAX_CONFIG_BYTES = 4 * 2**20

# What zipfile, json and h5py raise on damaged bytes, and what a config of the wrong form raises here.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(LookupError, TypeError, ValueError, AttributeError, ArithmeticError),
)


def read_keras(path: Path) -> Model:
    """Read a model exactly, or raise `InputError` naming what stands in the way."""
    return _read(path, str(path))[0]


def from_keras(model: Any) -> Model:
    """A live Keras model, by way of the file that it saves."""
    if not model.built:
        raise InputError("The Keras model has no weights yet. Start it with keras.Input and train it.")
    check_weight_count(model.count_params())
    if _repeats_a_layer(model):
        raise InputError("The Sequential model uses a layer twice, which Keras cannot save. Make it Functional.")
    with TemporaryDirectory() as folder:
        try:
            model.save(path := Path(folder, "model.keras"))
        except (NotImplementedError, TypeError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"Keras cannot save the model, so it cannot be read: {cause}") from error
        read, graph = _read(path, "the Keras model")

    def original(rows: Array) -> Array:
        ends = np.cumsum([math.prod(shape) for shape in graph.shapes])
        parts = zip(np.split(rows, ends[:-1], axis=1), graph.shapes, strict=True)
        outputs = model.predict(graph.packed([part.reshape(-1, *shape) for part, shape in parts]), verbose=0)
        return np.hstack([np.reshape(output, (len(rows), -1)) for output in flattened(outputs)]).astype(float)

    return read._replace(original=original)


def _repeats_a_layer(model: Any) -> bool:
    layers = getattr(model, "layers", ())
    return len(set(map(id, layers))) < len(layers) or any(map(_repeats_a_layer, layers))


def _read(path: Path, title: str) -> tuple[Model, KerasGraph]:
    h5py = needed("h5py", "keras", "Reading a Keras model")
    try:
        _check_file(path)
        with zipfile.ZipFile(path) as archive:
            if json.loads(_unpack(archive, "metadata.json", MAX_CONFIG_BYTES))["keras_version"][:2] == "2.":
                raise InputError(f"it was saved by Keras 2. {SAVE_AGAIN}")
            config = json.loads(_unpack(archive, "config.json", MAX_CONFIG_BYTES), object_hook=decoded)
            weights = io.BytesIO(_unpack(archive, "model.weights.h5", MAX_FILE_BYTES))
        with h5py.File(weights, "r") as store:
            graph = KerasGraph(config, store)
            return model_of_graph(graph), graph
    except InputError as error:
        raise InputError(f"Cannot read {title}: {error}") from None
    except DAMAGE as error:
        raise InputError(f"Cannot read {title}: it is damaged or cut short. {SAVE_AGAIN}") from error


def _check_file(path: Path) -> None:
    if not path.is_file():
        cause = "it is a folder" if path.is_dir() else "there is no such file"
        raise InputError(f"{cause}. Give the path of a .keras or .onnx file.")
    try:
        with path.open("rb") as file:
            signature = file.read(4)
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the file's permissions.") from None
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"it is over the limit of {MAX_FILE_BYTES / 2**20:g} MiB. Use a smaller model.")
    if signature != b"PK\x03\x04":
        if signature != b"\x89HDF" and path.suffix.lower() != ".keras":
            raise InputError("it is not a .keras file, and its name does not end in .onnx. Give one of the two.")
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
