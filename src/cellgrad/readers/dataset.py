"""A user's table as features and a target: which columns, which task, and what becomes of holes."""

import csv
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cellgrad.errors import InputError, choose
from cellgrad.readers.columns import MAX_LABELS, MAX_NUMBERED_CLASSES, RawColumn, fold, in_quotes, listed, shown_decimal
from cellgrad.readers.tables import Reading, Source, read_table

__all__ = ["Dataset", "Missing", "Reading", "Source", "Task", "Variable", "read_dataset", "read_points", "read_rows"]

Missing = Literal["refuse", "drop", "fill"]
Task = Literal["regression", "classification"]
Names = str | Iterable[Hashable] | None  # a string is a list with commas, as typed on the command line
Values = dict[RawColumn, NDArray[Any]]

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
    answer = _find(table, target, "--target")
    excluded, declared = _resolve(table, exclude, "--exclude"), _resolve(table, labels, "--labels")
    left_out = dict.fromkeys((cells.name for cells in excluded), "excluded")
    chosen = _others(_resolve(table, features, "--features"), excluded)
    if features is None:
        chosen = _choose_features(_others(table, [answer, *excluded]), answer, declared, left_out)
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
    columns = _read_numbers(_others(used, labelled), reading, notes)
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
    pair = [None if name is None else _find(table, name, option) for name, option in ((x, "--x"), (y, "--y"))]
    for axis, name in enumerate("xy"):
        if pair[axis] is None and _called(_others(table, pair), name):
            pair[axis] = _find(table, name, f"--{name}")
    rest = _measurements(_others(table, pair), pair.count(None)) if None in pair else []
    if len(rest) != pair.count(None) or (pair[0] and pair[0] is pair[1]):
        raise InputError(f"Name two different columns with --x and --y. The columns are: {_names(table)}.")
    points = _assemble(_read_numbers([cells or rest.pop(0) for cells in pair], reading, notes), missing, {}, notes)
    if points.filled:
        np.nan_to_num(values := points.features[0].values, copy=False, nan=np.nanmedian(values))
    return points


def read_rows(
    source: Source, count: int, reading: Reading = Reading(), *, features: Names = None, exclude: Names = None
) -> tuple[tuple[Variable, ...], tuple[str, ...]]:
    """Read `count` columns of numbers for a trained model (those named, or the only ones that fit), and notes."""
    if isinstance(source, pd.DataFrame):  # Such as get_dummies makes.
        source = source.astype(dict.fromkeys(source.select_dtypes(bool), float))
    table, notes = read_table(source, [], reading)
    named, excluded = _resolve(table, features, "--features"), _resolve(table, exclude, "--exclude")
    indexes = [] if named else [cells for cells in table if _is_index(cells)]
    used = _others(named, excluded) if named else _measurements(_others(table, excluded + indexes), count)
    if len(used) != count:
        aside = f", not counting the index in {_names(indexes)}" if indexes else ""
        raise InputError(
            f"The model takes {count:,} inputs, "
            f"but {len(used):,} columns of numbers were {'named' if named else 'found'}{aside}.\n"
            f"{'Add those that are absent, or name' if len(used) < count else 'Name'} them, in the model's order, "
            f"with --features. The columns are: {_names(table)}."
        )
    _refuse_holes(columns := _read_numbers(used, reading, notes), "Type it in.")
    return tuple(Variable(cells.name, columns[cells], None) for cells in used), tuple(notes)


def _others(table: list[RawColumn], taken: Sequence[RawColumn | None]) -> list[RawColumn]:
    return [cells for cells in table if cells not in taken]


def _measurements(table: list[RawColumn], count: int) -> list[RawColumn]:
    return [cells for cells in table if len(table) == count or (cells.holds_numbers and not cells.why_not_a_feature())]


def _is_index(cells: RawColumn) -> bool:
    """Whether this is what pandas or R writes beside the data to tell the rows apart."""
    return not cells.named or bool(re.fullmatch(r"index|level_\d+|rownames", cells.key) and cells.is_whole)


def _names(table: list[RawColumn]) -> str:
    return listed([cells.name for cells in table])


def _called(table: list[RawColumn], name: Hashable) -> list[RawColumn]:
    keys = (key := fold(str(name)), f"column {key}")
    alike = [cells for cells in table if cells.key in keys]
    return [cells for cells in alike if cells.name == str(name)] or alike


def _find(table: list[RawColumn], name: Hashable, option: str) -> RawColumn:
    if not (found := _called(table, name)):
        raise InputError(f"{option}: There is no column called {name!r}. Choose from: {_names(table)}.")
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are called {found[0].name!r}. Give each a name of its own.")
    return found[0]


def _resolve(table: list[RawColumn], names: Names, option: str) -> list[RawColumn]:
    """The columns that are named. A comma in a string may part two names or belong to one."""
    if isinstance(names, str):
        pieces, most = names.split(","), max(cells.name.count(",") for cells in table) + 1
        ways: list[list[list[str]]] = [[[]]]  # for each count of pieces, up to two ways of reading them as names
        for end in range(1, len(pieces) + 1):
            joined = {start: ",".join(pieces[start:end]) for start in range(max(0, end - most), end)}
            ways.append([[*way, name] for at, name in joined.items() if _called(table, name) for way in ways[at]][:2])
        if len(ways[-1]) > 1:
            readings = " or ".join(",".join(f'"{name.strip()}"' for name in way) for way in ways[-1])
            raise InputError(f"{option} could mean {readings}. Write one of those, with its quotes.")
        quoted = next(csv.reader([" ".join(names.split())], skipinitialspace=True))
        names = ways[-1][0] if ways[-1] else filter(None, quoted)
    return [_find(table, name, option) for name in ([] if names is None else names)]


def _choose_features(
    table: list[RawColumn], answer: RawColumn, declared: list[RawColumn], left_out: dict[str, str]
) -> list[RawColumn]:
    taught = answer.values.notna().to_numpy()
    reasons = {cells: None if cells in declared else cells.why_not_a_feature(taught) for cells in table}
    plausible = [_find(table, cells.name, "--features") for cells, reason in reasons.items() if not reason]
    counters = [cells for cells in _others(plausible, declared) if cells.counts_rows()]
    if len(counters) < len(plausible):  # With nothing else to learn from, 1, 2, 3 must be the measurement.
        reasons |= dict.fromkeys(counters, "row numbers")
    left_out |= {cells.name: reason for cells, reason in reasons.items() if reason}
    return [cells for cells, reason in reasons.items() if not reason]


def _read_numbers(used: list[RawColumn], reading: Reading, notes: list[str]) -> Values:
    shown = shown_decimal(cell for cells in used for cell in cells.head or cells.texts)
    notes += [f"Read the numbers in {cells.name!r} without their {unit!r}." for cells in used for unit in cells.units]
    return {cells: cells.numbers(reading.decimal, shown) for cells in used}


def _are_classes(values: NDArray[np.float64]) -> bool:
    values = values[~np.isnan(values)]
    distinct = pd.unique(values) if (values == np.floor(values)).all() else ()
    return 0 < len(distinct) <= min(MAX_NUMBERED_CLASSES, len(values) // 2) or set(distinct[:3]) == {0, 1}


def _refuse_holes(columns: Values, mend: str) -> None:
    holes = np.array([pd.isna(values) for values in columns.values()])
    for position, place in np.argwhere(holes.T)[:1]:
        cells = list(columns)[place]
        shown = f" ({in_quotes(cell)})" if isinstance(cell := cells.values.iloc[position], str) else ""
        count = f", one of {holes.sum():,}" if holes.sum() > 1 else ""
        raise cells.error(cells.values.index[position], f"a value is missing{shown}{count}. {mend}")


def _assemble(columns: Values, missing: Missing, left_out: dict[str, str], notes: list[str]) -> Dataset:
    """Deal with the holes in the columns, of which the last is the target."""
    used, holes = list(columns), np.array([pd.isna(values) for values in columns.values()])
    if (missing := choose("--missing", missing, {name: name for name in get_args(Missing)})) == "refuse":
        _refuse_holes(columns, "Type it in, or use --missing drop or --missing fill.")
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
    return Dataset(tuple(features), target, left_out, len(kept), len(kept) - len(rows), sum(counts), rows, tuple(notes))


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
