"""Columns that give the target away. A network that has one scores well, and has learned nothing else."""

from typing import TYPE_CHECKING

import numpy as np

from cellgrad.engine.symbols import Array

if TYPE_CHECKING:
    from cellgrad.readers.dataset import Dataset, Variable

_FEWEST_ROWS = 20
_LEFT_TO_LEARN = 0.005  # Of the error of always giving the same answer.


def giveaways(dataset: "Dataset") -> list[str]:
    """A column that is the only feature is meant to tell the target, and so is not one."""
    if len(dataset.features) < 2 or len(dataset.row_numbers) < _FEWEST_ROWS:
        return []
    target = _as_numbers(dataset.target)
    return [column.name for column in dataset.features if _tells(column, target, bool(dataset.target.labels))]


def _as_numbers(column: "Variable") -> Array:
    if not column.labels:
        return column.values
    places = {label: place for place, label in enumerate(column.labels)}
    return np.array([places.get(cell, np.nan) for cell in column.values.tolist()], float)


def _tells(column: "Variable", target: Array, is_classes: bool) -> bool:
    values = _as_numbers(column)
    known = ~np.isnan(values)
    values, target = values[known], target[known]
    if known.mean() < 0.9 or not np.ptp(target) or not np.ptp(values):
        return False
    groups = np.unique(values, return_inverse=True)[1]
    # With hardly a row to a value, any column would seem to fix the target.
    is_coarse = groups.max() < len(values) / 5
    if is_classes:
        classes = np.unique(target, return_inverse=True)[1]
        allowed = _LEFT_TO_LEARN * (len(target) - np.bincount(classes).max())
        pairs, counts = np.unique(groups * (classes.max() + 1) + classes, return_counts=True)
        commonest = np.zeros(groups.max() + 1)
        np.maximum.at(commonest, pairs // (classes.max() + 1), counts)
        if len(target) - commonest.sum() > allowed:
            return False
        changes = np.count_nonzero(np.diff(classes[np.argsort(values)]))
        return bool(is_coarse or (not column.labels and changes <= classes.max() + 2 * allowed))
    if is_coarse:
        means = np.bincount(groups, target) / np.bincount(groups)
        if np.var(target - means[groups]) <= _LEFT_TO_LEARN / 5 * np.var(target):
            return True
    # By rank too, since the logarithm of a price gives it away as surely as the price does.
    ranks = (groups, np.unique(target, return_inverse=True)[1])
    fit = max(np.corrcoef(*pair)[0, 1] ** 2 for pair in ((values / np.ptp(values), target / np.ptp(target)), ranks))
    return bool(not column.labels and 1 - fit <= _LEFT_TO_LEARN / 5)
