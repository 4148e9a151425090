"""From a user's column to a network's numbers: scaled if it holds numbers, one-hot if it holds labels."""

from typing import TYPE_CHECKING, Any

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.functions import decimals_for, rounded
from cellgrad.engine.symbols import Input, Symbol, apply
from cellgrad.maths.losses import Loss
from cellgrad.pages.rules import Limits, limited

if TYPE_CHECKING:
    from cellgrad.data.dataset import Column

_ANY_NUMBER = Limits(-1e100, 1e100)  # Whose square is finite.


class Split:
    """Which rows train. `order` lists those first, and then the held-out ones."""

    def __init__(self, row_numbers: Any, training: Any, held_out: Any) -> None:
        self.order, self.training_rows = np.concatenate([training, held_out]), len(training)
        flags = np.zeros(len(self.order))
        flags[training] = 1
        self.flags = Input(flags)
        # A row is found by its number and not by its place, so that sorting the data changes nothing.
        self.row_numbers, self.wanted = Input(row_numbers), Input(row_numbers[self.order])
        self.places = apply(operations.MATCH, self.wanted, self.row_numbers, 0, value=self.order + 1)

    def arranged(self, column: Symbol) -> Symbol:
        return apply(operations.INDEX, column, self.places, value=column.value[self.order])


class Numbers:
    """Scaled by the training rows to mean 0 and spread 1; or, not `centred`, by their size alone."""

    labels = None

    def __init__(self, column: "Column", split: Split, centred: bool, limits: Limits) -> None:
        self.name, self.names, self.raw = column.name, [column.name], limited(column.values, limits)
        self.mean = (
            _steady(self.raw @ split.flags / split.training_rows, column.values[split.order[: split.training_rows]])
            if centred
            else None
        )
        self.gaps = self._centre(split.arranged(self.raw))
        training = self.gaps[: split.training_rows]
        self.spread: Any = np.sqrt(np.sum(np.square(training)) / split.training_rows)
        if self.mean is not None:
            # A column that is constant, give or take rounding, has no spread to divide by. It stays at 0.
            is_constant = np.sign(np.max(training) - np.min(training) - 1e-11 * np.abs(self.mean)) < 1
            self.spread = np.where(is_constant, np.maximum(np.abs(self.mean), 1), self.spread)
        self.encoded = (self.gaps / self.spread)[:, None]

    def _centre(self, values: Any) -> Any:
        return values if self.mean is None else values - self.mean

    def encode(self, value: Symbol) -> Any:
        return (self._centre(value) / self.spread)[None]

    def decode(self, scaled: Any) -> Any:
        return scaled * self.spread if self.mean is None else scaled * self.spread + self.mean


def _steady(mean: Any, values: Any) -> Any:
    """Round the mean of a column far from 0, such as years.

    Its last bit differs between programs, and scaling would magnify that.
    """
    size, spread = abs(float(mean.value)), float(np.std(values))
    if size <= 100 * spread:
        return mean
    decimals = min(decimals_for(spread, 5) if spread else 99, decimals_for(size, 12))
    on_a_tie = abs(size * 10.0**decimals % 1 - 0.5) < 0.01
    return rounded(mean, decimals - on_a_tie)


class Labels:
    """A column of 0s and 1s for each label."""

    def __init__(self, column: "Column", split: Split) -> None:
        labels = column.labels or ()
        self._is_text = isinstance(labels[0], str)
        self.name, self.raw = column.name, Input(column.values.astype(object if self._is_text else float))
        self.labels = Input(np.array(labels, self.raw.value.dtype))
        self.spelled = [label if isinstance(label, str) else f"{label:.15g}" for label in labels]
        self.names = [f"{column.name}: {label}" for label in self.spelled]
        self.encoded = self.encode(split.arranged(self.raw)[:, None])

    def encode(self, value: Symbol) -> Any:
        # = would ignore letter case, and in some programs read * and ? as wildcards.
        same = apply(operations.SAME_TEXT, value, self.labels) if self._is_text else value == self.labels
        return np.where(same, 1.0, 0.0)


def encoder(column: "Column", split: Split, loss: Loss | None = None) -> Numbers | Labels:
    """For a feature, or with its `loss` for the target."""
    if column.labels:
        return Labels(column, split)
    if not loss or loss.compares != "amounts":
        return Numbers(column, split, True, _ANY_NUMBER)
    is_count = loss.output_activation == "softplus"
    return Numbers(
        column, split, False, _ANY_NUMBER._replace(low=0) if is_count else _ANY_NUMBER._replace(not_zero=True)
    )
