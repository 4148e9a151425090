"""`export`: a trained model as a live prediction sheet."""

import os
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cellgrad.commands.export.workbook import prediction_workbook
from cellgrad.commands.results import WorkbookResult, frame
from cellgrad.engine.symbols import Array
from cellgrad.errors import InputError, as_path, choose
from cellgrad.layout.book import Book
from cellgrad.maths.activations import ACTIVATIONS
from cellgrad.maths.network import Layer, predict
from cellgrad.readers.keras_file import read_keras
from cellgrad.views.layers import layer_sizes
from cellgrad.views.weights import check_size, shortened
from cellgrad.xlsx.files import PathLike, check_destination

if TYPE_CHECKING:
    import pandas as pd


def _numbers(what: str, values: Any, axes: int) -> Array:
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        raise InputError(f"{what} cannot be read as an array of numbers: {error}") from error
    if array.ndim < axes or not array.size or not (np.abs(array) <= 1e100).all():
        raise InputError(f"{what} must be finite numbers on {axes} ax{'ei'[axes == 1]}s. Its shape is {array.shape}.")
    return array


def _from_arrays(model: Sequence[Sequence[Any]]) -> list[Layer]:
    layers: list[Layer] = []
    for number, given in enumerate(model, 1):
        if not isinstance(given, tuple | list) or len(given) != 3:
            raise InputError(
                f"Layer {number} of the model must be (kernel, bias, activation), "
                "with a kernel of shape (inputs, units)."
            )
        kernel = _numbers(f"The kernel of layer {number}", given[0], 2)
        bias = np.zeros(kernel.shape[1]) if given[1] is None else _numbers(f"The bias of layer {number}", given[1], 1)
        if kernel.ndim > 2 or bias.shape != kernel.shape[1:] or (layers and len(kernel) != layers[-1].kernel.shape[1]):
            before = f", after a layer of {layers[-1].kernel.shape[1]} units" if layers else ""
            raise InputError(
                f"Layer {number} has a kernel of shape {kernel.shape} and a bias of shape {bias.shape}{before}. "
                "A kernel is (inputs, units); transpose PyTorch's."
            )
        name = str(getattr(given[2], "name", given[2]))
        # These two are scikit-learn's names.
        layers.append(
            Layer(
                kernel,
                bias,
                choose("activation", {"identity": "linear", "logistic": "sigmoid"}.get(name, name), ACTIVATIONS),
            )
        )
    if not layers:
        raise InputError("The model has no layers. Give a .keras file, or a list of (kernel, bias, activation).")
    return layers


class Export(WorkbookResult):
    """A model and the rows that it predicts."""

    def __init__(
        self, layers: list[Layer], rows: Array, names: Sequence[str], source: str, parameters: int, notes: Sequence[str]
    ) -> None:
        self._layers, self._rows, self._names, self._source = layers, rows, names, source
        self.parameters, self._notes = parameters, notes
        with np.errstate(all="ignore"):
            self.outputs = predict(layers, rows)
        if not np.isfinite(self.outputs).all():
            raise InputError("The model overflows on these rows. Scale them as its training data were scaled.")

    @property
    def table(self) -> "pd.DataFrame":
        """The outputs, a row per example."""
        return frame(self.outputs).add_prefix("output_")

    def summary(self) -> dict[str, Any]:
        layers = [{"units": layer.kernel.shape[1], "activation": layer.activation.name} for layer in self._layers]
        return {
            "parameters": self.parameters,
            "inputs": self._rows.shape[1],
            "layers": layers,
            "rows": len(self._rows),
            "features": self._names,
            "notes": self._notes,
            "files": list(map(str, self.files)),
        }

    def __str__(self) -> str:
        shape, activations = (
            "-".join(map(str, layer_sizes(self._layers))),
            ", ".join(layer.activation.name for layer in self._layers),
        )
        lines = [
            f"Network: {shape} ({activations}), {self.parameters:,} parameters, "
            f"{len(self._rows):,} example row{'s' * (len(self._rows) > 1)}"
        ]
        if self._names:
            lines.append(
                "Inputs, in order: "
                + ", ".join(self._names if len(self._names) <= 20 else [*self._names[:3], "…", self._names[-1]])
            )
        return "\n".join([*lines, *self._notes, *(f"Wrote {path}" for path in self.files)])

    def _book(self) -> Book:
        check_size(layer_sizes(self._layers), len(self._rows))
        return prediction_workbook(self._layers, self._rows, self._names, self._source)


def export(
    model: PathLike | Iterable[Any],
    data: Any = None,
    *,
    features: str | Iterable[Hashable] | None = None,
    exclude: str | Iterable[Hashable] | None = None,
    sheet: str | int | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    no_header: bool = False,
    output: PathLike | None = None,
    force: bool = False,
) -> Export:
    """Make a prediction sheet from a `.keras` file, or from a list of `(kernel, bias, activation)`.

    A kernel has shape (inputs, units). `data` is a table file, a DataFrame or an array, with a row per
    example; without it, the sheet has one row of zeros to type over.
    """
    if output is not None:
        check_destination(output, force, data, model)
    if isinstance(model, str | os.PathLike):
        read = read_keras(as_path(model))
        layers = shortened(_from_arrays([(layer.kernel, layer.bias, layer.activation) for layer in read.layers]))
        source, parameters = as_path(model).name, read.parameters
    else:
        model = list(model)
        layers = _from_arrays(model)
        source, parameters = (
            "Your model",
            sum(np.size(part) for given in model for part in given[:2] if part is not None),
        )
    count, names = len(layers[0].kernel), []
    notes: Sequence[str] = ()
    if data is None:
        rows = np.zeros((1, count))
    elif isinstance(data, str | os.PathLike) or hasattr(data, "columns"):
        from cellgrad.readers.dataset import Reading, read_rows  # It brings in pandas.

        reading = Reading(sheet, decimal, encoding, header=not no_header)
        columns, notes = read_rows(data, count, reading, features=features, exclude=exclude)
        rows, names = (np.column_stack([column.values for column in columns]), [column.name for column in columns])
    else:
        rows = _numbers("The data", data, 2)
        if (rows := rows.reshape(len(rows), -1)).shape[1] != count:
            raise InputError(f"The model takes {count:,} inputs, and each row of the data has {rows.shape[1]:,}.")
    result = Export(layers, rows, names, source, parameters, notes).made_from(data, model)
    if output is not None:
        result.to_excel(output, force=force)
    return result
