"""A user's table as features and a target: which columns, which task, and what becomes of holes."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cellgrad.errors import InputError, choose
from cellgrad.readers.choosing import (
    Names,
    Values,
    called_so,
    find,
    measurements,
    names_of,
    others,
    read_numbers,
    refuse_holes,
    resolve,
)
from cellgrad.readers.columns import MAX_LABELS, MAX_NUMBERED_CLASSES, RawColumn, in_quotes, listed
from cellgrad.readers.tables import Reading, Source, read_table

__all__ = ["Dataset", "Missing", "Reading", "Source", "Task", "Variable", "read_dataset", "read_points"]

Missing = Literal["refuse", "drop", "fill"]
Task = Literal["regression", "classification"]

MAX_CLASSES = 250
MAX_ENCODED_CELLS = 50_000_000


@dataclass(frozen=True)
class Variable:
    name: str
    values: NDArray[Any]  # float64 with NaN for a hole, or for a column of labels objects with None for one
    labels: tuple[str | float, ...] | None  # sorted and distinct; None for a column of numbers


@dataclass(frozen=True)
class Dataset:
    features: tuple[Variable, ...]
    target: Variable  # has labels exactly when the task is classification
    left_out: dict[str, str]  # the reason for each column that was not chosen as a feature
    rows_read: int  # before any were dropped; empty rows, units, totals and footnotes do not count
    dropped: int
    filled: int  # the holes that are left in the features
    row_numbers: NDArray[np.int64]  # of each kept row, as a spreadsheet shows it; from 1 in a DataFrame
    notes: tuple[str, ...]  # a sentence for each thing that the reader did
    unanswered: NDArray[np.object_]  # the features of the rows that have no target, with None for a hole
    unanswered_rows: NDArray[np.int64]


def read_dataset(
    source: Source,
    target: Hashable,
    reading: Reading = Reading(),
    *,
    features: Names = None,
    exclude: Names = None,
    labels: Names = None,
    missing: Missing = "fill",
    task: Task | None = None,
) -> Dataset:
    """Read a table to learn `target` from. Without `features`, every column that can be learned from is used."""
    task = task and choose("--task", task, {name: name for name in get_args(Task)})
    table, notes = read_table(source, [str(target)], reading)
    # NA may be a label, such as North America; but not in a table whose numbers use it for a hole.
    used_for_holes = (cells.values for cells in table if cells.values.dtype == object and cells.holds_numbers)
    markers = {"?"} | {cell for values in used_for_holes for cell in {"NA", "N/A", "n/a", "NaN", "nan"} & {*values}}
    table = [cells if cells.holds_numbers else cells.without(markers) for cells in table]
    answer = find(table, target, "--target")
    excluded, declared = resolve(table, exclude, "--exclude"), resolve(table, labels, "--labels")
    left_out = dict.fromkeys((cells.name for cells in excluded), "excluded")
    chosen = others(resolve(table, features, "--features"), excluded)
    if features is None:
        chosen = _choose_features(others(table, [answer, *excluded]), answer, declared, left_out)
    if not chosen:
        reasons = listed([f"{name!r}: {reason}" for name, reason in left_out.items()], str) or "there is no other"
        raise InputError(f"No column is left to learn from ({reasons}). Name some with --features.")
    used = [*chosen, answer]
    if twice := [cells.name for cells, count in Counter(used + excluded).items() if count > 1]:
        raise InputError(f"Column {twice[0]!r} is used twice. Name it once, in --target, --features or --exclude.")
    labelled = [cells for cells in (chosen if task else used) if cells in declared or cells.holds_labels]
    labelled += [answer] if task == "classification" else []
    if task == "regression" and (answer in declared or not answer.holds_numbers):
        raise InputError(f"--task regression needs numbers, but {answer.name!r} holds labels. Leave out --task.")
    columns = read_numbers(others(used, labelled), reading, notes)
    columns |= {cells: cells.labels(notes, exact=cells in declared or cells.categorical) for cells in labelled}
    if not task and answer not in labelled and _are_classes(numbers := columns[answer]):
        # Left to itself, the reader tells 007 from 7, but takes 1.0 for 1.
        classes = answer if answer.has_leading_zeros() else RawColumn(answer.name, pd.Series(numbers))
        columns[answer] = classes.labels(notes, exact=True)
        columns[answer][np.isnan(numbers)] = None
    dataset = _assemble({cells: columns[cells] for cells in used}, missing, left_out, notes)
    _check_sizes(dataset, "classification" if answer in declared else task)
    return dataset


def read_points(
    source: Source, x: Hashable = None, y: Hashable = None, reading: Reading = Reading(), *, missing: Missing = "drop"
) -> Dataset:
    """Read two columns of numbers to fit a line to: those named, else x and y, else the only two."""
    table, notes = read_table(source, [str(name) for name in (x, y) if name is not None] or ["x", "y"], reading)
    pair = [None if name is None else find(table, name, option) for name, option in ((x, "--x"), (y, "--y"))]
    for axis, name in enumerate("xy"):
        if pair[axis] is None and called_so(others(table, pair), name):
            pair[axis] = find(table, name, f"--{name}")
    rest = measurements(others(table, pair), pair.count(None)) if None in pair else []
    if len(rest) != pair.count(None) or (pair[0] and pair[0] is pair[1]):
        raise InputError(f"Name two different columns with --x and --y. The columns are: {names_of(table)}.")
    points = _assemble(read_numbers([cells or rest.pop(0) for cells in pair], reading, notes), missing, {}, notes)
    if points.filled:
        np.nan_to_num(values := points.features[0].values, copy=False, nan=np.nanmedian(values))
    return points


def _choose_features(
    table: list[RawColumn], answer: RawColumn, declared: list[RawColumn], left_out: dict[str, str]
) -> list[RawColumn]:
    taught = answer.values.notna().to_numpy()
    reasons = {cells: None if cells in declared else cells.why_not_a_feature(taught) for cells in table}
    plausible = [find(table, cells.name, "--features") for cells, reason in reasons.items() if not reason]
    counters = [cells for cells in others(plausible, declared) if cells.counts_rows()]
    if len(counters) < len(plausible):  # With nothing else to learn from, 1, 2, 3 must be the measurement.
        reasons |= dict.fromkeys(counters, "row numbers")
    left_out |= {cells.name: reason for cells, reason in reasons.items() if reason}
    return [cells for cells, reason in reasons.items() if not reason]


def _are_classes(values: NDArray[np.float64]) -> bool:
    values = values[~np.isnan(values)]
    distinct = pd.unique(values) if (values == np.floor(values)).all() else ()
    return 0 < len(distinct) <= min(MAX_NUMBERED_CLASSES, len(values) // 2) or set(distinct[:3]) == {0, 1}


def _assemble(columns: Values, missing: Missing, left_out: dict[str, str], notes: list[str]) -> Dataset:
    """Deal with the holes in the columns, of which the last is the target."""
    used, holes = list(columns), np.array([pd.isna(values) for values in columns.values()])
    if (missing := choose("--missing", missing, {name: name for name in get_args(Missing)})) == "refuse":
        refuse_holes(columns, "Type it in, or use --missing drop or --missing fill.")
    kept = ~np.logical_or.reduce(holes[-1:] if missing == "fill" else holes)
    if empty := [cells.name for cells, hole in zip(used, holes, strict=True) if (hole | holes[-1]).all()]:
        raise InputError(f"Column {empty[-1]!r} has no values to learn from. Fill it in, or use other columns.")
    if not kept.any():
        raise InputError("Every row has a missing value. Leave out the emptiest columns, or use --missing fill.")
    for gone, why in ((holes[-1], f"no {used[-1].name!r}"), (~kept & ~holes[-1], "a missing value")):
        if dropped := int(gone.sum()):
            notes.append(f"Dropped {dropped:,} row{'s' * (dropped > 1)} with {why}.")
    counts = (holes & kept).sum(axis=1).tolist()
    if filled := [f"{count:,} in {cells.name!r}" for cells, count in zip(used, counts, strict=True) if count]:
        notes.append(f"Filled missing values: {listed(filled, str)}.")
    *features, target = (
        Variable(cells.name, values[kept], tuple(sorted({*values[kept]} - {None})) if values.dtype == object else None)
        for cells, values in columns.items()
    )
    rows = used[0].values.index.to_numpy()[kept]
    unanswered = np.column_stack([values[holes[-1]].astype(object) for values in columns.values()])[:, :-1]
    unanswered[holes[:-1, holes[-1]].T] = None
    tally = (len(kept), len(kept) - len(rows), sum(counts))
    return Dataset(
        tuple(features),
        target,
        left_out,
        *tally,
        rows,
        tuple(notes),
        unanswered,
        used[0].values.index.to_numpy()[holes[-1]],
    )


def _check_sizes(dataset: Dataset, task: Task | None) -> None:
    name, values, classes = dataset.target.name, dataset.target.values, len(dataset.target.labels or ())
    inputs, mend = sum(len(column.labels or [0]) for column in dataset.features), "Choose another --target."
    if task != "regression" and (classes == 1 or (not classes and values.min() == values.max())):
        raise InputError(
            f"Column {name!r} has one class only, {in_quotes(values[0])}: there is nothing to learn. {mend}"
        )
    if classes > MAX_CLASSES:
        raise InputError(f"Column {name!r} has {classes:,} classes, and the limit is {MAX_CLASSES}. {mend}")
    # One example of each class is a fair toy problem, but only for someone who asks for it.
    if classes > max(MAX_LABELS if task else 2, 0.8 * len(values)):
        raise InputError(f"Column {name!r} has {classes} values in {len(values)} rows, too many to be classes. {mend}")
    if inputs * len(values) > MAX_ENCODED_CELLS:
        size = f"{len(values):,} rows × {inputs:,} inputs (one for each label)"
        raise InputError(f"{size} is over the limit of {MAX_ENCODED_CELLS:,}. Use fewer rows, or --exclude columns.")
