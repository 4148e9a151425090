"""A user's table as features and a target: which columns, which task, and what becomes of gaps."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cellgrad.data.columns import MAX_LABELS, Cells, fold, quote
from cellgrad.data.tables import Source, read_table
from cellgrad.errors import InputError

__all__ = ["Column", "Dataset", "Missing", "Source", "Task", "read_dataset", "read_points", "read_rows"]

Missing = Literal["refuse", "drop", "fill"]
Task = Literal["regression", "classification"]

# Enough for the ten digits; whole numbers with more values than this are taken for a quantity.
MAX_NUMBERED_CLASSES = 10


@dataclass(frozen=True)
class Column:
    name: str
    values: NDArray[Any]  # float64, or for a column of labels an object array of them
    labels: tuple[str | float, ...] | None  # sorted and distinct; None for a column of numbers


@dataclass(frozen=True)
class Dataset:
    features: tuple[Column, ...]
    target: Column  # has labels exactly when the task is classification
    left_out: dict[str, str]  # the reason for each column that was not chosen as a feature
    rows_read: int  # before any were dropped; wholly empty rows do not count
    dropped: int
    filled: int
    row_numbers: NDArray[np.int64]  # of each kept row, as a spreadsheet shows it; from 1 in a DataFrame

    def repairs(self) -> str:
        """What was done about missing values, as a sentence to append; nothing if there were none."""
        dropped = f" Dropped {self.dropped:,} row{'s' * (self.dropped > 1)} with a missing value."
        filled = f" Filled {self.filled:,} missing value{'s' * (self.filled > 1)}."
        return dropped * bool(self.dropped) + filled * bool(self.filled)


def read_dataset(
    source: Source,
    target: Hashable,
    features: str | Iterable[Hashable] | None = None,
    *,
    sheet: str | int | None = None,
    missing: Missing = "refuse",
    task: Task | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read a table to learn `target` from. Without `features`, every column but identifiers is used."""
    _check_options(missing, decimal, task)
    table = read_table(source, [str(target)], sheet=sheet, decimal=decimal, encoding=encoding)
    answer = _find(table, target, "--target")
    left_out: dict[str, str] = {}
    if features is None:
        chosen, left_out = _choose_features(_others(table, [answer]))
    else:
        chosen = [_find(table, name, "--features") for name in _as_list(features)]
    if not chosen:
        reasons = _listed([f"{name!r}: {reason}" for name, reason in left_out.items()])
        raise InputError(
            f"No column is left to learn from{f' ({reasons})' * bool(reasons)}. Name some with --features."
        )
    used = [*chosen, answer]
    for name, count in Counter(cells.name for cells in used).items():
        if count > 1:
            raise InputError(f"Column {name!r} is used twice. Name it once, as --target or in --features.")
    dataset = _assemble(used, [_read(cells) for cells in used], missing, left_out)
    return replace(
        dataset,
        features=tuple(
            _labelled(column) if cells.categorical or column.values.dtype == object else column
            for cells, column in zip(chosen, dataset.features, strict=True)
        ),
        target=_as_target(dataset.target, task or ("classification" if answer.categorical else None)),
    )


def read_points(
    source: Source,
    x: Hashable | None = None,
    y: Hashable | None = None,
    *,
    sheet: str | int | None = None,
    missing: Missing = "refuse",
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read two columns of numbers to fit a line to: those named, else x and y, else the only two."""
    _check_options(missing, decimal)
    expected = [str(name) for name in (x, y) if name is not None] or ["x", "y"]
    table = read_table(source, expected, sheet=sheet, decimal=decimal, encoding=encoding)
    pair = [None if name is None else _find(table, name, option) for name, option in ((x, "--x"), (y, "--y"))]
    for axis, name in enumerate("xy"):
        if pair[axis] is None and any(cells.key == name for cells in _others(table, pair)):
            pair[axis] = _find(table, name)
    if wanted := sum(cells is None for cells in pair):
        rest = _others(table, pair)
        if len(rest) > wanted:
            rest = [cells for cells in rest if cells.holds_numbers and not cells.why_not_a_feature()]
        if len(rest) != wanted:
            raise InputError(f"Name the columns to fit with --x and --y. The columns are: {_names(table)}.")
        pair = [cells or _find(table, rest.pop(0).name) for cells in pair]
    used = [cells for cells in pair if cells]
    if used[0] is used[1]:
        raise InputError(f"--x and --y both name {used[0].name!r}. Choose two of: {_names(table)}.")
    return _assemble(used, [cells.numbers() for cells in used], missing, {})


def read_rows(
    source: Source,
    count: int,
    *,
    sheet: str | int | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    features: str | Iterable[Hashable] | None = None,
) -> tuple[Column, ...]:
    """Read `count` columns of numbers for a trained model: those named, or the only ones that can be its inputs."""
    _check_options("refuse", decimal)
    if isinstance(source, pd.DataFrame):  # Such as get_dummies makes.
        source = source.astype(dict.fromkeys(source.select_dtypes(bool), float))
    names = _as_list(features)
    table = read_table(source, list(map(str, names)), sheet=sheet, decimal=decimal, encoding=encoding)
    used = [_find(table, name, "--features") for name in names] or [cells for cells in table if not cells.is_index]
    if not names and len(used) != count:
        used = [cells for cells in used if cells.holds_numbers and not cells.why_not_a_feature()]
    if len(used) != count:
        indexes = [] if names else [cells for cells in table if cells.is_index]
        aside = f", not counting the index in {_names(indexes)}" if indexes else ""
        raise InputError(
            f"The model takes {count:,} inputs, "
            f"but {len(used):,} columns of numbers were {'named' if names else 'found'}{aside}.\n"
            f"{'Add those that are absent, or name' if len(used) < count else 'Name'} them, in the model's order, "
            f"with --features. The columns are: {_names(table)}."
        )
    columns = tuple(Column(cells.name, cells.numbers(), None) for cells in used)
    for cells, column in zip(used, columns, strict=True):
        if (gaps := np.isnan(column.values)).any():
            raise cells.error(int(gaps.argmax()), "a value is missing. Type it in.")
    return columns


def _check_options(missing: str, decimal: str | None, task: str | None = None) -> None:
    for option, value, known in (
        ("--missing", str(missing), ("refuse", "drop", "fill")),
        ("--decimal", decimal, (".", ",")),
        ("--task", task, ("regression", "classification")),
    ):
        if value is not None and value not in known:
            raise InputError(f"{option} must be {' or '.join(map(repr, known))}, not {value!r}.")


def _as_list(features: str | Iterable[Hashable] | None) -> list[Hashable]:
    return [] if features is None else [features] if isinstance(features, str) else list(features)


def _others(table: list[Cells], taken: Sequence[Cells | None]) -> list[Cells]:
    return [cells for cells in table if cells not in taken]


def _listed(items: Sequence[str], limit: int = 30) -> str:
    return ", ".join(items[:limit]) + (f" and {len(items) - limit:,} more" if len(items) > limit else "")


def _names(table: list[Cells]) -> str:
    return _listed([quote(cells.name) for cells in table])


def _find(table: list[Cells], name: Hashable, option: str = "") -> Cells:
    key = fold(str(name))
    found = [cells for cells in table if cells.key == key]
    if not found:
        raise InputError(
            f"{option}{': ' * bool(option)}There is no column called {name!r}. Choose from: {_names(table)}."
        )
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are called {found[0].name!r}. Give each a name of its own.")
    return found[0]


def _choose_features(candidates: list[Cells]) -> tuple[list[Cells], dict[str, str]]:
    for key, count in Counter(cells.key for cells in candidates).items():
        if count > 1:
            _find(candidates, key)  # Refuses the shared name.
    reasons = {cells: cells.why_not_a_feature() for cells in candidates}
    plausible = [cells for cells, reason in reasons.items() if not reason]
    counters = [cells for cells in plausible if cells.counts_rows()]
    if len(counters) < len(plausible):  # With nothing else to learn from, 1, 2, 3 must be the measurement.
        reasons |= dict.fromkeys(counters, "row numbers")
    left_out = {cells.name: reason for cells, reason in reasons.items() if reason}
    return [cells for cells, reason in reasons.items() if not reason], left_out


def _read(cells: Cells) -> NDArray[Any]:
    return cells.numbers() if cells.holds_numbers else cells.labels()


def _assemble(used: list[Cells], columns: list[NDArray[Any]], missing: Missing, left_out: dict[str, str]) -> Dataset:
    """Deal with the gaps in the columns, of which the last is the target. No column has labels yet."""
    gaps = np.array([pd.isna(values) for values in columns])
    for cells, gap in zip(used, gaps, strict=True):
        if gap.all():
            raise InputError(f"Column {cells.name!r} has no values. Fill it in, or use other columns.")
    kept = np.asarray(~gaps.any(axis=0))
    filled = 0
    if missing == "refuse" and not kept.all():
        position = int(kept.argmin())
        cells = used[int(gaps[:, position].argmax())]
        shown = f" ({quote(cell)})" if isinstance(cell := cells.values[position], str) else ""
        count = f", one of {gaps.sum():,}" if gaps.sum() > 1 else ""
        options = "--missing drop" if gaps[-1].any() else "--missing drop or --missing fill"
        raise cells.error(position, f"a value is missing{shown}{count}. Type it in, or use {options}.")
    if missing == "fill":
        if gaps[-1].any():
            raise used[-1].error(
                int(gaps[-1].argmax()), "a missing target cannot be filled. Type it in, or use --missing drop."
            )
        columns = [
            np.where(gap, _typical(cells, values[~gap]), values) if gap.any() else values
            for cells, values, gap in zip(used, columns, gaps, strict=True)
        ]
        filled, kept = int(gaps.sum()), np.ones_like(kept)
    if not kept.any():
        raise InputError("Every row has a missing value. Leave out the emptiest columns, or use --missing fill.")
    *features, target = (Column(c.name, values[kept], None) for c, values in zip(used, columns, strict=True))
    return Dataset(tuple(features), target, left_out, len(kept), int((~kept).sum()), filled, used[0].rows[kept])


def _typical(cells: Cells, values: NDArray[Any]) -> Any:
    if values.dtype != object and not cells.categorical:
        return np.median(values)
    counts = Counter(values.tolist())
    return max(sorted(counts), key=counts.__getitem__)  # Sorted, so that a tie does not hang on row order.


def _labelled(column: Column) -> Column:
    values = column.values.astype(object)
    return Column(column.name, values, tuple(sorted(set(values))))


def _as_target(column: Column, task: Task | None) -> Column:
    name, values = column.name, column.values
    is_text = values.dtype == object
    if task == "regression":
        if is_text:
            raise InputError(
                f"--task regression needs numbers, but column {name!r} holds labels such as "
                f"{quote(values[0])}. Leave out --task, or choose another --target."
            )
        return column
    distinct = pd.unique(values)
    if len(distinct) == 1:
        raise InputError(
            f"Column {name!r} has one class only, {quote(values[0])}, so there is nothing to learn. "
            "Add rows with other values, or choose another --target."
        )
    if not is_text and task is None:
        few = len(distinct) <= min(MAX_NUMBERED_CLASSES, len(values) // 2) or set(distinct[:3]) == {0, 1}
        if not (few and (distinct == np.floor(distinct)).all()):
            return column
    # One example of each class is a fair toy problem, but only for someone who asks for it.
    if len(distinct) > max(MAX_LABELS if task else 2, 0.8 * len(values)):
        raise InputError(
            f"Column {name!r} has {len(distinct):,} different values in {len(values):,} rows, "
            "too many to be classes. Choose another --target."
        )
    return _labelled(column)
