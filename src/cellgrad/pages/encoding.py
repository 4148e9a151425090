"""From a user's column to a network's numbers: holes filled; then scaled if it holds numbers, one-hot if labels."""

import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.functions import decimals_for, if_error, look_up, rounded
from cellgrad.engine.symbols import Input, Symbol, Traced, apply, largest_position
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

    def with_holes(self, column: Symbol) -> Symbol:
        """Arranged, with empty text for an empty cell, which a formula would otherwise turn into 0."""
        cells = self.arranged(column)
        return apply(
            operations.IF,
            cells == "",
            "",
            cells,
            value=np.where(np.equal(cells.value, np.array(None)), "", cells.value),
        )


class Numbers:
    """Scaled by the training rows to mean 0 and spread 1; or, not `centred`, by their size alone.

    A hole is filled with the training rows' median.
    """

    labels = None

    def __init__(self, column: "Column", split: Split, centred: bool, limits: Limits) -> None:
        self.name, self.names, self.limits, rows = column.name, [column.name], limits, split.training_rows
        self.fill: Symbol | None = None
        if (holes := np.isnan(column.values)).any():
            self.raw: Symbol = Input(np.where(holes, np.array(None), column.values))
            self.found, values = split.with_holes(self.raw), column.values[split.order]
            median = np.array(0.0) if np.isnan(values[:rows]).all() else np.nanmedian(values[:rows])
            self.fill = if_error(apply(operations.MEDIAN, self.found[:rows], value=median), 0)
            filled = np.where(np.isnan(values), median, values)
            self.given: Traced = apply(operations.IF, self.found == "", self.fill, self.found, value=filled)
            mean = np.mean(self.given[:rows])
        else:
            self.raw = limited(column.values, limits)
            self.given, mean = split.arranged(self.raw), self.raw @ split.flags / rows
        self.mean = _steady(mean, self.given.value[:rows]) if centred else None
        self.gaps = self._centre(self.given)
        training = self.gaps[:rows]
        self.spread: Traced = np.sqrt(np.sum(np.square(training)) / rows)
        self.lowest, self.highest = np.min(training), np.max(training)
        if self.mean is not None:
            # A column that is constant, give or take rounding, has no spread to divide by. It stays at 0.
            is_constant = np.sign(self.highest - self.lowest - 1e-11 * np.abs(self.mean)) < 1
            self.spread = np.where(is_constant, np.maximum(np.abs(self.mean), 1), self.spread)
            self.lowest, self.highest = self.lowest + self.mean, self.highest + self.mean
        self.encoded = (self.gaps / self.spread)[:, None]

    def _centre(self, values: Traced) -> Traced:
        return values if self.mean is None else values - self.mean

    def cells(self, values: Any) -> Symbol:
        """More cells to type this column's values in."""
        return limited(values, self.limits)

    def encode(self, values: Symbol) -> Traced:
        return (self._centre(values) / self.spread)[..., None]

    def decode(self, scaled: Traced) -> Traced:
        return scaled * self.spread if self.mean is None else scaled * self.spread + self.mean

    def is_far_out(self, value: Symbol) -> Traced:
        """By over half the training rows' range. A network only guesses out there."""
        return np.abs(2 * value - self.lowest - self.highest) > 2 * (self.highest - self.lowest) + 1e-9 * self.spread

    def recorded(self) -> Self:
        """The same scaling as fixed numbers, for a workbook without the data."""
        twin = copy.copy(self)
        for name in ("mean", "spread", "lowest", "highest", "fill"):
            if (symbol := getattr(self, name)) is not None:
                setattr(twin, name, Input(symbol.value))
        return twin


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
    """A column of 0s and 1s for each label. A hole is filled with the training rows' commonest."""

    def __init__(self, column: "Column", split: Split) -> None:
        self.name, self.classes = column.name, column.labels or ()
        self._is_text = isinstance(self.classes[0], str)
        self.labels = Input(np.array(self.classes, object if self._is_text else float))
        self.spelled = [label if isinstance(label, str) else f"{label:.15g}" for label in self.classes]
        self.names = [f"{column.name}: {label}" for label in self.spelled]
        self.fill: Symbol | None = None
        self.counts: Symbol | None = None
        cells = [cell if self._is_text or cell is None else float(cell) for cell in column.values.tolist()]
        self.raw = Input(np.array(cells, object if None in cells else self.labels.value.dtype))
        if None in cells:
            self.found = split.with_holes(self.raw)
            self.marks = self.encode(self.found)
            self.counts = np.sum(self.marks[: split.training_rows], axis=0)
            self.fill = look_up(self.labels, largest_position(self.counts))
            self.given: Traced = np.where(self.found == "", self.fill, self.found)
        else:
            self.given = split.arranged(self.raw)
        self.encoded = self.encode(self.given)

    def cells(self, values: Any) -> Symbol:
        """More cells to type this column's values in."""
        return Input(np.asarray(values, self.labels.value.dtype))

    def encode(self, values: Symbol) -> Traced:
        column: Traced = values[..., None]
        # = would ignore letter case, and in some programs read * and ? as wildcards.
        same = apply(operations.SAME_TEXT, column, self.labels) if self._is_text else column == self.labels
        return np.where(same, 1.0, 0.0)

    def recorded(self) -> Self:
        twin = copy.copy(self)
        twin.fill, twin.counts = None if self.fill is None else Input(self.fill.value), None
        return twin


Encoder = Numbers | Labels


def encoder(column: "Column", split: Split, loss: Loss | None = None) -> Encoder:
    """For a feature, or with its `loss` for the target."""
    if column.labels:
        return Labels(column, split)
    if not loss or loss.compares != "amounts":
        return Numbers(column, split, True, _ANY_NUMBER)
    is_count = loss.output_activation == "softplus"
    return Numbers(
        column, split, False, _ANY_NUMBER._replace(low=0) if is_count else _ANY_NUMBER._replace(not_zero=True)
    )
