"""The raw columns of a scikit-learn pipeline: what stands in for an empty cell, and which labels each may hold."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cellgrad.engine.symbols import Array
from cellgrad.errors import InputError
from cellgrad.importers.labels import unused_label
from cellgrad.importers.model import Field, Label

EMPTY = "(empty)"  # The label of the category that an encoder made of missing values.


class RawColumn(NamedTuple):
    """One that no step has calculated with, though an imputer may have filled it."""

    place: int
    fill: Any = None
    missing: Any = np.nan  # What that imputer takes for an empty cell.


class Usage(NamedTuple):
    """How the model reads a raw column."""

    field: Field
    meanings: Mapping[Label | None, Any]  # What the estimator is given for each label, and under None for no entry.


def as_label(category: Any) -> Label:
    category = category.item() if isinstance(category, np.number) else category
    return category if type(category) in (int, float) else str(category)


def _is_empty(category: Any) -> bool:
    return bool(pd.isna(category)) or category == ""


def imputed(imputer: Any, columns: Sequence[Any]) -> list[Any]:
    if imputer.add_indicator and len(imputer.indicator_.features_):
        raise InputError("The SimpleImputer has add_indicator=True, which is not supported. Fit it without.")
    if not pd.isna(missing := imputer.missing_values):
        raise InputError(f"The SimpleImputer has missing_values={missing!r}, which is not supported. Use np.nan.")
    # A calculated column is never empty on a sheet, so there is nothing in it to fill.
    return [
        RawColumn(column.place, fill, missing) if isinstance(column, RawColumn) and column.fill is None else column
        for column, fill in zip(columns, imputer.statistics_, strict=True)
        if not pd.isna(fill)  # It drops a column that was empty throughout.
    ]


def number_usage(name: str, column: RawColumn) -> Usage:
    return Usage(Field(name, fill=None if column.fill is None else float(column.fill)), {None: column.missing})


def _widths(encoder: Any) -> list[int]:
    """How many columns it makes of each."""
    if not hasattr(encoder, "drop_idx_"):
        return [1] * len(encoder.categories_)
    nones = [None] * len(encoder.categories_)
    pooled, dropped = getattr(encoder, "infrequent_categories_", nones), encoder.drop_idx_
    return [
        len(categories) - (0 if rare is None else len(rare) - 1) - (drop is not None)
        for categories, rare, drop in zip(
            encoder.categories_, pooled, nones if dropped is None else dropped, strict=True
        )
    ]


def _codes(encoder: Any, number: int, categories: Sequence[Any]) -> Array:
    """What it makes of each, in its column of this number. Asking it spares a copy of its rules for rare ones."""
    columns = [known[[0] * len(categories)] for known in encoder.categories_]
    columns[number] = np.array(categories, object if columns[number].dtype.kind in "OUS" else None)
    table = as_table(columns, getattr(encoder, "feature_names_in_", None))
    codes, widths = encoder.transform(table), _widths(encoder)
    codes = np.asarray(codes.toarray() if hasattr(codes, "toarray") else codes, float)
    return codes[:, sum(widths[:number]) :][:, : widths[number]]


def label_usage(name: str, column: RawColumn, encoder: Any, number: int) -> tuple[Usage, Array]:
    """For the encoder's column of this number. The array has a row for each label: what the encoder makes of it."""
    known = encoder.categories_[number].tolist()
    meanings: dict[Label | None, Any] = {as_label(category): category for category in known if not _is_empty(category)}
    fill, missing = None, column.missing
    if column.fill is not None and (as_label(column.fill) in meanings or encoder.handle_unknown != "error"):
        meanings.setdefault(fill := as_label(column.fill), column.fill)
    elif column.fill is None and (empties := list(filter(_is_empty, known))):
        meanings[fill := unused_label(EMPTY, meanings)] = missing = empties[0]
    codes = _codes(encoder, number, list(meanings.values()))
    # An ordinal encoder passes a missing value on as NaN, which no cell can hold.
    is_kept = np.isfinite(codes.sum(axis=1))
    labels = tuple(label for label, kept in zip(meanings, is_kept, strict=True) if kept and label is not None)
    return Usage(Field(name, labels, fill if fill in labels else None), {**meanings, None: missing}), codes[is_kept]


def as_table(columns: Sequence[Array], names: Sequence[str] | None) -> pd.DataFrame:
    """Each column keeps its type, and has a name only if the estimator was fitted with one."""
    keys: Sequence[str | int] = range(len(columns)) if names is None else names
    series = (pd.Series(column, dtype=object if column.dtype.kind in "OUS" else None) for column in columns)
    return pd.DataFrame(dict(zip(keys, series, strict=True)))


def restored(usage: Usage, cells: Array) -> Array:
    """A field's cells, as the estimator takes them."""
    if usage.field.labels is None and usage.meanings[None] is not None:
        return np.array(cells, float)
    values = [usage.meanings.get(cell, cell) for cell in cells]
    is_numeric = all(isinstance(value, Real) for value in (*usage.meanings.values(), *values))
    return np.array(values, float if is_numeric else object)
