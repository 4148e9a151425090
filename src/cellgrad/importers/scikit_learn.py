"""A fitted scikit-learn estimator, with the pipeline before it. Nothing here imports sklearn."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, groupby, pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from cellgrad.engine.symbols import Array, name
from cellgrad.errors import InputError
from cellgrad.importers.labels import unused_label
from cellgrad.importers.model import Field, Model, Weights, check_weight_count, numbered
from cellgrad.importers.scikit_learn_columns import (
    RawColumn,
    Usage,
    as_label,
    as_table,
    imputed,
    label_usage,
    number_usage,
    restored,
)
from cellgrad.importers.scikit_learn_steps import PREDICTORS, TRANSFORMERS, Calculation, Estimation

_SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
_ENCODERS = ("OneHotEncoder", "OrdinalEncoder")
_BEFORE = ("ColumnTransformer", "SimpleImputer", *_ENCODERS, *TRANSFORMERS)


class _Entry(NamedTuple):
    """One number on the way through: of a step's result, known by its label, or of a raw column, known by its place."""

    source: str | int
    place: int


_Column = RawColumn | _Entry


class _Step(NamedTuple):
    label: str
    calculation: Calculation
    reads: Sequence[_Entry]
    weights: Mapping[str, str]  # From the function's name for each to the sheet's.


def _class_of(estimator: Any) -> str:
    """Its exact class, since a subclass may predict differently."""
    kind = type(estimator)
    return kind.__name__ if kind.__module__.startswith("sklearn.") else f"{kind.__module__}.{kind.__name__}"


def _is_skipped(step: Any) -> bool:
    return step is None or step == "passthrough"


def _check_fitted(estimator: Any, attribute: str = "n_features_in_") -> None:
    if not hasattr(estimator, attribute):
        raise InputError(f"The {_class_of(estimator)} is not fitted. Call its fit method first.")


def _unwrapped(estimator: Any) -> Any:
    if _class_of(estimator) not in _SEARCHES:
        return estimator
    if not estimator.refit:
        raise InputError(f"The {_class_of(estimator)} has refit=False, so it keeps no model. Fit it with refit=True.")
    _check_fitted(estimator, "best_estimator_")
    return _unwrapped(estimator.best_estimator_)


def _first_step(estimator: Any) -> Any:
    """The one that saw the raw columns."""
    estimator = _unwrapped(estimator)
    if _class_of(estimator) != "Pipeline":
        return estimator
    return _first_step(next(step for _, step in estimator.steps if not _is_skipped(step)))


class _Flow:
    """Follows each column through the estimator, and notes the steps and how the raw columns are used."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.usages: dict[int, Usage] = {}
        self.steps: list[_Step] = []
        self.weights: dict[str, Array] = {}

    def _use(self, place: int, usage: Usage) -> None:
        if self.usages.setdefault(place, usage).field != usage.field:
            raise InputError(
                f"The pipeline reads the column {usage.field.name!r} in two ways, with different labels or imputed "
                "values. Give each way a column of its own."
            )

    def _as_number(self, column: _Column) -> _Entry:
        if isinstance(column, _Entry):
            return column
        self._use(column.place, number_usage(self.names[column.place], column))
        return _Entry(column.place, 0)

    def _calculate(self, calculation: Calculation, columns: Sequence[_Column], label: str) -> list[_Column]:
        label = unused_label(label, [step.label for step in self.steps])
        arrays = {part: np.array(array, float) for part, array in calculation.weights.items() if array is not None}
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise InputError(f"The step {label!r} has NaN or infinite weights. Check its data, and fit it again.")
        self.weights |= {f"{label} {part}": array for part, array in arrays.items()}
        reads = list(map(self._as_number, columns))
        self.steps.append(_Step(label, calculation, reads, {part: f"{label} {part}" for part in arrays}))
        return [_Entry(label, place) for place in range(calculation.width or len(columns))]

    def _encode(self, encoder: Any, number: int, column: _Column, label: str) -> list[_Column]:
        if isinstance(column, _Entry):
            raise InputError(f"The {_class_of(encoder)} reads a calculated column, which is not supported.")
        usage, codes = label_usage(self.names[column.place], column, encoder, number)
        self._use(column.place, usage)
        marks = [_Entry(column.place, place) for place in range(len(codes))]
        if np.isin(codes, (0, 1)).all() and (codes.sum(axis=0) == 1).all():
            return [marks[place] for place in codes.argmax(axis=0)]
        calculation = Calculation(lambda marks, codes: marks @ codes, {"codes": codes}, codes.shape[1])
        return self._calculate(calculation, marks, f"{label} {usage.field.name}")

    def _split(self, transformer: Any, columns: Sequence[_Column]) -> list[_Column]:
        if transformer.transformer_weights:
            raise InputError("The ColumnTransformer has transformer_weights, which are not supported.")
        # Its public form may be names, places, a slice or a mask.
        places = transformer._transformer_to_input_indices
        return [
            column
            for label, part, _ in transformer.transformers_
            if part != "drop" and len(places[label])
            for column in self.transform(part, [columns[place] for place in places[label]], label)
        ]

    def transform(self, transformer: Any, columns: list[_Column], label: str) -> list[_Column]:
        kind = _class_of(transformer)
        if _is_skipped(transformer) or (kind == "FunctionTransformer" and transformer.func is None):
            return columns
        if kind == "Pipeline":
            for step_name, step in transformer.steps:
                columns = self.transform(step, columns, f"{label} {step_name}".strip())
            return columns
        if kind not in _BEFORE:
            raise InputError(f"The pipeline has a {kind}, which is not supported. Use only: {', '.join(_BEFORE)}.")
        _check_fitted(transformer)
        if kind == "ColumnTransformer":
            return self._split(transformer, columns)
        if kind == "SimpleImputer":
            return imputed(transformer, columns)
        if kind in _ENCODERS:
            return [
                made
                for number, column in enumerate(columns)
                for made in self._encode(transformer, number, column, label)
            ]
        return self._calculate(TRANSFORMERS[kind](transformer), columns, label)

    def predict(self, estimator: Any, columns: list[_Column], label: str = "") -> tuple[Estimation, list[_Column]]:
        kind = _class_of(estimator := _unwrapped(estimator))
        if kind == "Pipeline":
            label, last = estimator.steps[-1]
            return self.predict(last, self.transform(estimator[:-1], columns, ""), label)
        if kind == "TransformedTargetRegressor":
            _check_fitted(estimator, "regressor_")
            predictor, columns = self.predict(estimator.regressor_, columns)
            return predictor, self._calculate(_undoing(estimator.transformer_), columns, "target")
        if kind not in PREDICTORS:
            raise InputError(
                f"The model is a {kind}, which is not supported. "
                "Use scikit-learn's own MLPClassifier, MLPRegressor or a linear model, alone or ending a Pipeline."
            )
        _check_fitted(estimator)
        predictor, label = PREDICTORS[kind](estimator), label or kind
        for number, layer in enumerate(predictor.layers, 1):
            ending = " probabilities" if not layer.weights else f" layer {number}" * kind.startswith("MLP")
            columns = self._calculate(layer, columns, label + ending)
        return predictor, columns


def _undoing(transformer: Any) -> Calculation:
    kind = _class_of(transformer)
    if kind not in TRANSFORMERS or not (calculation := TRANSFORMERS[kind](transformer)).inverse:
        raise InputError(f"The target is transformed by a {kind}, which is not supported. Use a scaler.")
    return Calculation(calculation.inverse, calculation.weights)


def from_scikit_learn(estimator: Any) -> Model:
    """Its fields are the raw columns, in the data's own units and labels."""
    first = _first_step(estimator)
    if _class_of(first) in (*_BEFORE, *PREDICTORS):
        _check_fitted(first)
    own_names = getattr(first, "feature_names_in_", None)
    names = [field.name for field in numbered(getattr(first, "n_features_in_", 0))] if own_names is None else own_names
    flow = _Flow(list(map(str, names)))
    predictor, _ = flow.predict(estimator, [RawColumn(place) for place in range(len(names))])
    check_weight_count(sum(array.size for array in flow.weights.values()))
    # Without names, a column that is dropped must still hold its place, though it may be left empty.
    usages = {
        place: flow.usages.get(place, Usage(Field(column, fill=0.0), {None: 0.0}))
        for place, column in enumerate(flow.names)
        if place in flow.usages or own_names is None
    }
    widths = [len(usage.field.labels or [None]) for usage in usages.values()]
    spans = list(pairwise(accumulate(widths, initial=0)))

    def function(case: Array, weights: Weights) -> Array:
        results: dict[str | int, Array] = {place: case[slice(*span)] for place, span in zip(usages, spans, strict=True)}
        for label, calculation, reads, parts in flow.steps:
            runs = groupby(reads, attrgetter("source"))
            values = np.concatenate([results[source][[entry.place for entry in run]] for source, run in runs])
            result = calculation.function(values, **{part: weights[key] for part, key in parts.items()})
            results[label] = name(result, label)
        return results[flow.steps[-1].label]

    def original(rows: Array) -> Array:
        given = {place: restored(usage, cells) for (place, usage), cells in zip(usages.items(), rows.T, strict=True)}
        table = as_table([given.get(place, np.full(len(rows), np.nan)) for place in range(len(names))], own_names)
        method = next(one for one in ("predict_proba", "decision_function", "predict") if hasattr(estimator, one))
        outputs = getattr(estimator, method)(table.to_numpy() if own_names is None else table)
        return np.asarray(outputs, float).reshape(len(rows), -1)

    classes = [] if predictor.gives == "numbers" else estimator.classes_.tolist()
    return Model(
        function,
        flow.weights,
        [usage.field for usage in usages.values()],
        sum(array.size for layer in predictor.layers for array in layer.weights.values() if array is not None),
        knows_names=own_names is not None,
        gives=predictor.gives,
        classes=[one if isinstance(one, bool) else as_label(one) for one in classes],
        original=original,
        columns=flow.names,
    )
