"""Which importer a user's model is for."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol, runtime_checkable

from cellgrad.engine.symbols import Array
from cellgrad.errors import InputError, as_path
from cellgrad.importers.arrays import from_arrays
from cellgrad.importers.model import Model

_PICKLES = {
    **dict.fromkeys((".joblib", ".pkl", ".pickle", ".sav"), "model = joblib.load({!r})"),
    **dict.fromkeys((".pt", ".pth", ".ckpt"), "model = torch.load({!r}, weights_only=False)"),
}


@runtime_checkable
class Trained(Protocol):
    """What `train` and `mnist` return."""

    def as_model(self) -> Model: ...


def _from_file(path: Path, example: Array | None) -> Model:
    if loading := _PICKLES.get(suffix := path.suffix.lower()):
        raise InputError(
            f"{path.name} is a pickle, and loading one runs whatever code is in it. If you trust it, in Python:\n"
            f"  {loading.format(str(path))}\n"
            f"  cellgrad.export(model, data, output={path.stem + '.xlsx'!r})"
        )
    if suffix == ".onnx":
        from cellgrad.importers.onnx_file import read_onnx

        return read_onnx(path, example)
    from cellgrad.importers.keras_file import read_keras

    return read_keras(path)


def imported(model: object, example: Array | None) -> Model:
    """`example` has a row per case, if the user gave an array. Each library is known without being imported."""
    if isinstance(model, str | os.PathLike):
        return _from_file(as_path(model), example)
    if isinstance(model, Trained):
        return model.as_model()
    libraries = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    if "keras" in libraries:  # On PyTorch's back end it is a module too.
        from cellgrad.importers.keras_file import from_keras

        return from_keras(model)
    if "torch" in libraries:
        from cellgrad.importers.torch_module import from_torch

        return from_torch(model, example)
    if "sklearn" in libraries:
        from cellgrad.importers.scikit_learn import from_scikit_learn

        return from_scikit_learn(model)
    if isinstance(model, Iterable) and not isinstance(model, bytes | dict) and getattr(model, "shape", None) != ():
        return from_arrays(list(model))
    raise InputError(
        f"model is of type {type(model).__name__}. Give a .keras or .onnx file, a Keras, PyTorch or "
        "scikit-learn model, a result of train or mnist, or a list of (kernel, bias, activation)."
    )
