"""A model from a PyTorch module, by way of PyTorch's own ONNX export."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from cellgrad.engine.symbols import Array
from cellgrad.errors import InputError
from cellgrad.importers.model import Model, check_weight_count, needed
from cellgrad.importers.onnx_file import onnx_model

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module


def from_torch(module: "Module", example: Array | None = None) -> Model:
    """`example` has a row per case, each in the shape that the module takes."""
    torch, *_ = (needed(library, "torch", "Exporting a PyTorch module") for library in ("torch", "onnx", "onnxscript"))
    parameters = sum(parameter.numel() for parameter in module.parameters())
    check_weight_count(parameters)
    case = _first_case(module, example)

    def original(rows: Array) -> Array:
        with _evaluating(module), torch.no_grad():
            cases = torch.tensor(np.asarray(rows, float)).to(case).reshape(-1, *case.shape)
            return np.array([np.concatenate(list(_flat(module(one)))) for one in cases])

    with _explaining(f"The module cannot run on a batch of shape {tuple(case.shape)}", "Give data of its own shape."):
        original(case.cpu().numpy().reshape(1, -1))
    with TemporaryDirectory() as folder:
        path = Path(folder, "module.onnx")
        with _explaining("PyTorch cannot export the module to ONNX"), _evaluating(module), _quietly():
            torch.onnx.export(module, (case,), path, dynamo=True, verbose=False)
        try:
            model = onnx_model(path, None, with_original=False)
        except InputError as error:
            raise InputError(f"Cannot export {type(module).__name__}: {error}") from error.__cause__
    return model._replace(parameters=parameters, original=original)


def _first_case(module: "Module", example: Array | None) -> "Tensor":
    """A batch of one, in the module's own type."""
    import torch

    layers = [layer for layer in module.modules() if list(layer.parameters(recurse=False))]
    first = layers[0] if layers else None
    if example is None:
        if not isinstance(first, torch.nn.Linear):
            raise InputError("The module does not say what shape it takes. Give data: numbers, with a row per example.")
        example = np.zeros((1, first.in_features))
    if not example.ndim or not example.size:
        raise InputError("The data is empty. Give an array with a row per example.")
    like = next((one for one in module.parameters() if one.is_floating_point()), torch.zeros(()))
    if like.dtype not in (torch.float32, torch.float64):
        raise InputError(f"The module is in {like.dtype}, whose rounding no sheet has. Give module.float().")
    embeds = any(isinstance(layer, torch.nn.Embedding) for layer in layers)
    takes_tokens = isinstance(first, torch.nn.Embedding) or (embeds and example.dtype.kind in "iu")
    case = np.array(example[:1], float) if example.ndim > 1 or takes_tokens else np.array(example[:1, None], float)
    return torch.tensor(case).to(like.device, torch.int64 if takes_tokens else like.dtype)


def _flat(outputs: Any) -> Iterator[Array]:
    if isinstance(outputs, tuple | list | dict):
        for part in outputs.values() if isinstance(outputs, dict) else outputs:
            yield from _flat(part)
    elif outputs is not None:
        yield outputs.double().cpu().numpy().ravel()


@contextmanager
def _evaluating(module: "Module") -> Iterator[None]:
    flags = {layer: layer.training for layer in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for layer, flag in flags.items():
            layer.training = flag


@contextmanager
def _quietly() -> Iterator[None]:
    level = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)


@contextmanager
def _explaining(failure: str, mend: str = "") -> Iterator[None]:
    """A module is its author's code, and may raise anything."""
    try:
        yield
    except Exception as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise InputError(f"{failure}: {cause}. {mend}".strip()) from error
