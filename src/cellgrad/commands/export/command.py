"""`export`: a trained model as a live prediction sheet."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cellgrad.commands.export.workbook import PredictionWorkbook, check_fit, decision_of, questions_of
from cellgrad.commands.results import WorkbookResult, frame
from cellgrad.engine.symbols import Array, Input, value_of
from cellgrad.errors import InputError, as_path, refuse_masked
from cellgrad.importers.arrays import finite_numbers
from cellgrad.importers.loading import imported
from cellgrad.importers.model import Label, Model
from cellgrad.layout.book import Book
from cellgrad.maths.network import predict
from cellgrad.views.cases import Cases
from cellgrad.views.layers import layer_sizes
from cellgrad.views.weights import shortened, shortest
from cellgrad.xlsx.files import PathLike, check_destination

if TYPE_CHECKING:
    import pandas as pd

_COMPARED_ROWS, _PROBES = 200, 3
_TOLERANCE = 1e-3  # Of the largest output. Most originals calculate in float32; a fault of ours would be far larger.


def _outputs(model: Model, rows: Array) -> Array:
    encoded = value_of(Cases(questions_of(model), rows).encoded)
    with np.errstate(all="ignore"):
        if model.layers:
            return predict(model.layers, encoded)
        return np.array([np.ravel(model.function(case.copy(), model.weights)) for case in encoded], float)


def _made_up(model: Model, count: int) -> Array:
    """A row of zeros and first labels, then seeded 0s and 1s, which even a model of tokens takes."""
    picks = np.random.default_rng(0).integers(2, size=(count, len(model.fields))) * (np.arange(count) > 0)[:, None]
    rows = picks.astype(float if _is_plain(model) else object)
    for column, (_, labels, _) in zip(rows.T, model.fields, strict=True):
        column[:] = [labels[-int(pick)] for pick in column] if labels else column.astype(float)
    return rows


def _compare(model: Model, rows: Array | None, outputs: Array) -> float | None:
    """The largest difference from the original, where that can run."""
    if not model.original:
        return None
    if rows is None:
        rows = _made_up(model, _PROBES)
        outputs = _outputs(model, rows)
    rows, ours = rows[:_COMPARED_ROWS], outputs[:_COMPARED_ROWS]
    theirs = np.asarray(model.original(rows), float).reshape(len(rows), -1)
    if theirs.shape != ours.shape:
        raise InputError(
            f"The model gives {theirs.shape[1]} outputs, and its formulas {ours.shape[1]}, so it is not exported."
        )
    is_finite = np.isfinite(ours).all(axis=1)  # Among made-up rows, some may be outside the model's domain.
    gap = float(np.abs(ours - theirs)[is_finite].max(initial=0))
    if not gap <= _TOLERANCE * np.abs(ours[is_finite]).max(initial=1e-3):
        raise InputError(
            f"The formulas would differ from the model's own outputs by {gap:.3g}, so it is not exported. "
            "Either its float32 arithmetic loses that much on these rows, or it has a step that cellgrad misreads."
        )
    return gap


class Export(WorkbookResult):
    """A model and the rows that it predicts. `difference` is None unless the original could be run beside it."""

    def __init__(
        self,
        model: Model,
        rows: Array | None,
        names: Sequence[str],
        source: str,
        notes: Sequence[str],
        for_workbook: bool,
    ) -> None:
        self._rows = _made_up(model, 1) if rows is None else rows
        self._is_known_to_fit = for_workbook
        if for_workbook:  # Otherwise a model of any size may give its outputs.
            check_fit(model, self._rows)
        self._names, self._source, self._notes, self.parameters = names, source, notes, model.parameters
        self.outputs = _outputs(model, self._rows)
        if (undefined := np.flatnonzero(~np.isfinite(self.outputs).all(axis=1))).size:
            where = "a row of zeros" if rows is None else f"example {undefined[0] + 1}"
            mend = "Give it a row with --data." if rows is None else "Check that row, and the scale of its inputs."
            raise InputError(f"The model overflows, or has no real value, on {where}. {mend}")
        if model.classes and len(model.classes) != max(self.outputs.shape[1], 2):
            raise InputError(
                f"--classes has {len(model.classes)} names, and the outputs need {max(self.outputs.shape[1], 2)}."
            )
        self.difference = _compare(model, rows, self.outputs)
        self._model = model

    def _decided(self) -> dict[str, list[Any]]:
        classes = self._model.classes
        decision = decision_of(self._model, Input(self.outputs), Input(np.arange(len(classes))) if classes else None)
        if not decision:
            return {}
        answers = [classes[place] if classes else place for place in value_of(decision.answers).astype(int).tolist()]
        sure = decision.probabilities
        return {"answer": answers} | ({} if sure is None else {"probability": value_of(sure).tolist()})

    @property
    def answers(self) -> list[Label] | None:
        """Each row's class, if the model has classes."""
        return self._decided().get("answer")

    @property
    def table(self) -> "pd.DataFrame":
        """The outputs, a row per example. Where the classes have names, the answer and its probability follow."""
        return frame(self.outputs).add_prefix("output_").assign(**self._decided() if self._model.classes else {})

    def summary(self) -> dict[str, Any]:
        model = self._model
        return {
            "parameters": self.parameters,
            "inputs": len(model.fields),
            "outputs": self.outputs.shape[1],
            "layers": [{"units": layer.kernel.shape[1], "activation": layer.activation.name} for layer in model.layers],
            "classes": list(model.classes),
            "rows": len(self._rows),
            "features": self._names,
            "difference": self.difference,
            "notes": self._notes,
            "files": list(map(str, self.files)),
        }

    def __str__(self) -> str:
        layers, names = self._model.layers, self._names
        shape = f"Model: {_counted(len(self._model.fields), 'input')}, {_counted(self.outputs.shape[1], 'output')}"
        if layers:
            activations = ", ".join(layer.activation.name for layer in layers)
            shape = f"Network: {'-'.join(map(str, layer_sizes(layers)))} ({activations})"
        lines = [f"{shape}, {self.parameters:,} parameters, {_counted(len(self._rows), 'example row')}"]
        if names:
            lines.append("Inputs, in order: " + ", ".join(names if len(names) <= 20 else [*names[:3], "…", names[-1]]))
        if self.difference is not None:
            lines.append(f"Its own outputs agree, to within {self.difference:.1g}.")
        return "\n".join([*lines, *self._notes, *(f"Wrote {path}" for path in self.files)])

    def _book(self) -> Book:
        if not self._is_known_to_fit:
            check_fit(self._model, self._rows)
        return PredictionWorkbook(self._model, self._rows, self.outputs.shape[1], self._source).book


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def _is_plain(model: Model) -> bool:
    return not any(field.labels or field.fill is not None for field in model.fields)


def _tidied(model: Model, classes: str | Iterable[Hashable] | None) -> Model:
    """With weights that read as short decimals, and the user's names for its classes."""
    if not model.layers:
        model = model._replace(weights={name: shortest(weights) for name, weights in model.weights.items()})
    elif model.weights:  # Arrays that were given as such are kept to the last bit.
        model = model._replace(layers=shortened(model.layers))
    if classes is None:
        return model
    given = [name.strip() for name in classes.split(",")] if isinstance(classes, str) else list(classes)
    names: list[Label] = [
        int(name) if isinstance(name, Integral) and not isinstance(name, bool) else str(name) for name in given
    ]
    if "" in names or len(set(names)) < max(len(names), 2):
        raise InputError("--classes needs two names or more, all different and none empty, in the outputs' order.")
    return model._replace(classes=names)


def _rows_of(data: Array, count: int) -> Array:
    rows = data.reshape(1 if data.size == count else len(data), -1)
    if rows.shape[1] != count:
        raise InputError(f"The model takes {count:,} inputs, and each row of the data has {rows.shape[1]:,}.")
    return rows


def export(
    model: Any,
    data: Any = None,
    *,
    classes: str | Iterable[Hashable] | None = None,
    features: str | Iterable[Hashable] | None = None,
    exclude: str | Iterable[Hashable] | None = None,
    sheet: str | int | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    no_header: bool = False,
    output: PathLike | None = None,
    force: bool = False,
) -> Export:
    """Make a prediction sheet from a trained model.

    `model` is a `.keras` or `.onnx` file; a Keras, PyTorch or scikit-learn model; a result of `train` or `mnist`; or
    a list of `(kernel, bias, activation)`, each kernel of shape (inputs, units). `data` is a table file, a DataFrame
    or an array, with a row per example; without it, the sheet has one row to type over.
    """
    if data is None and any(choice is not None for choice in (features, exclude, sheet)):
        raise InputError("--features, --exclude and --sheet pick from a table, and none was given. Add --data.")
    if output is not None:
        check_destination(output, force, data, model)
    data = _as_table_or_array(data)
    found = _tidied(imported(model, _example(data, features, exclude)), classes)
    is_named = found.knows_names or not isinstance(data, np.ndarray | None)
    rows, notes = None, [found.caveat] * bool(found.caveat)
    try:
        if (
            isinstance(data, np.ndarray)
            and _is_plain(found)
            and data.shape[-1] not in {len(found.columns)} - {len(found.fields)}
        ):
            rows = _rows_of(finite_numbers("The data", data, 1), len(found.fields))
        elif data is not None:
            from cellgrad.readers.cases import read_cases  # It brings in pandas.
            from cellgrad.readers.tables import Reading

            table = _with_names(data, found) if isinstance(data, np.ndarray) else data
            reading = Reading(sheet, decimal, encoding, not no_header)
            by_name = table is not data or (found.knows_names and not no_header)
            rows, names, _, read = read_cases(table, found.fields, reading, by_name, features, exclude)
            fields = [field._replace(name=name) for field, name in zip(found.fields, names, strict=True)]
            found, notes = found._replace(fields=fields), notes + read
    except InputError as error:
        raise InputError(f"{error}\n{found.caveat}".strip()) from None
    source = as_path(model).name if isinstance(model, str | os.PathLike) else "Your model"
    names = [field.name for field in found.fields] if is_named else []
    result = Export(found, rows, names, source, notes, for_workbook=output is not None).made_from(data, model)
    if output is not None:
        result.to_excel(output, force=force)
    return result


def _example(data: Any, *choices: object) -> Array | None:
    """The data as numbers, if that is all they are. A model that does not know its input's shape learns it there."""
    if hasattr(data, "columns") and not any(choice is not None for choice in choices):
        data = data.to_numpy() if data.size else None
    return data if isinstance(data, np.ndarray) and data.dtype != object else None


def _with_names(data: Array, model: Model) -> "pd.DataFrame":
    names = model.columns if data.shape[-1] == len(model.columns) else [field.name for field in model.fields]
    return frame(_rows_of(data, len(names)), columns=names).infer_objects()


def _as_table_or_array(data: Any) -> Any:
    if data is None or isinstance(data, str | os.PathLike) or hasattr(data, "columns"):
        return data
    if hasattr(data, "to_frame") and any(isinstance(label, str) for label in data.index):  # One row of a table.
        return data.to_frame().T.infer_objects()
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        return frame(data)
    refuse_masked("The data", data)
    try:
        array = np.asarray(data.detach() if hasattr(data, "detach") else data)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"The data cannot be read as an array of numbers: {error}") from error
    if not array.ndim or not array.size:
        raise InputError(f"The data must have a row per example. Their shape is {array.shape}.")
    return array if array.dtype.kind in "biuf" else np.array(data, object)
