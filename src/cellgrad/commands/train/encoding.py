"""From a user's column to a network's numbers: holes filled; then scaled if it holds numbers, one-hot if labels."""

import copy
from typing import TYPE_CHECKING, Self

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.functions import decimals_for, if_error, largest_position, look_up, rounded
from cellgrad.engine.symbols import Array, Input, apply, value_of
from cellgrad.layout.rules import Limits, limited
from cellgrad.maths.losses import Loss
from cellgrad.views.cases import Question, filled_with, marks, spelled

if TYPE_CHECKING:
    from cellgrad.readers.dataset import Variable

_ANY_NUMBER = Limits(-1e100, 1e100)  # Whose square is finite.


class Split:
    """Which rows train. `order` lists those first, and then the held-out ones."""

    def __init__(self, row_numbers: Array, training: Array, held_out: Array) -> None:
        self.order, self.training_rows = np.concatenate([training, held_out]), len(training)
        flags = np.zeros(len(self.order))
        flags[training] = 1
        self.flags = Input(flags)
        # A row is found by its number and not by its place, so that sorting the data changes nothing.
        self.row_numbers, self.wanted = Input(row_numbers), Input(row_numbers[self.order])
        self.places = apply(operations.MATCH, self.wanted, self.row_numbers, 0, value=self.order + 1)

    def arranged(self, column: Array) -> Array:
        return apply(operations.INDEX, column, self.places, value=value_of(column)[self.order])

    def with_holes(self, column: Array) -> Array:
        """Arranged, with empty text for an empty cell."""
        return filled_with(self.arranged(column), "")


class Numbers:
    """Scaled by the training rows to mean 0 and spread 1; or, not `centred`, by their size alone.

    A hole is filled with the training rows' median.
    """

    labels = None

    def __init__(self, column: "Variable", split: Split, centred: bool, limits: Limits) -> None:
        self.name, self.names, self.limits, rows = column.name, [column.name], limits, split.training_rows
        self._rows = rows
        self.fill: Array | None = None
        if (holes := np.isnan(column.values)).any():
            self.raw: Array = Input(np.where(holes, np.array(None), column.values))
            self.found, values = split.with_holes(self.raw), column.values[split.order]
            median = np.array(0.0) if np.isnan(values[:rows]).all() else np.nanmedian(values[:rows])
            self.fill = if_error(apply(operations.MEDIAN, self.found[:rows], value=median), 0)
            filled = np.where(np.isnan(values), median, values)
            self.given: Array = apply(operations.IF, self.found == "", self.fill, self.found, value=filled)
            mean = np.mean(self.given[:rows])
        else:
            self.raw = limited(column.values, limits)
            self.given, mean = split.arranged(self.raw), self.raw @ split.flags / rows
        self.mean = _steady(mean, value_of(self.given)[:rows]) if centred else None
        self.gaps = self._centre(self.given)
        training = self.gaps[:rows]
        self.spread: Array = np.sqrt(np.sum(np.square(training)) / rows)
        self.lowest, self.highest = np.min(training), np.max(training)
        if self.mean is not None:
            # A column that is constant, give or take rounding, has no spread to divide by. It stays at 0.
            is_constant = np.sign(self.highest - self.lowest - 1e-11 * np.abs(self.mean)) < 1
            self.spread = np.where(is_constant, np.maximum(np.abs(self.mean), 1), self.spread)
            self.lowest, self.highest = self.lowest + self.mean, self.highest + self.mean
        self.encoded = (self.gaps / self.spread)[:, None]

    def _centre(self, values: Array) -> Array:
        return values if self.mean is None else values - self.mean

    def cells(self, values: Array) -> Array:
        """More cells to type this column's values in."""
        return limited(values, self.limits)

    def encode(self, values: Array) -> Array:
        return (self._centre(values) / self.spread)[..., None]

    @property
    def usual(self) -> float:
        """The training rows' median."""
        return float(np.median(value_of(self.given)[: self._rows]) if self.fill is None else value_of(self.fill))

    def question(self) -> Question:
        return Question(self.name, None, self.fill, lambda values: self._centre(values) / self.spread)

    def decode(self, scaled: Array) -> Array:
        return scaled * self.spread if self.mean is None else scaled * self.spread + self.mean

    def is_far_out(self, value: Array) -> Array:
        """By over half the training rows' range. A network only guesses out there."""
        return np.abs(2 * value - self.lowest - self.highest) > 2 * (self.highest - self.lowest) + 1e-9 * self.spread

    def recorded(self) -> Self:
        """The same scaling as fixed numbers, for a workbook without the data."""
        twin = copy.copy(self)
        for name in ("mean", "spread", "lowest", "highest", "fill"):
            if (symbol := getattr(self, name)) is not None:
                setattr(twin, name, Input(symbol.value))
        return twin


def _steady(mean: Array, values: Array) -> Array:
    """Round the mean of a column far from 0, such as years.

    Its last bit differs between programs, and scaling would magnify that.
    """
    size, spread = abs(float(value_of(mean))), float(np.std(values))
    if size <= 100 * spread:
        return mean
    decimals = min(decimals_for(spread, 5) if spread else 99, decimals_for(size, 12))
    on_a_tie = abs(size * 10.0**decimals % 1 - 0.5) < 0.01
    return rounded(mean, decimals - on_a_tie)


class Labels:
    """A column of 0s and 1s for each label. A hole is filled with the training rows' commonest."""

    def __init__(self, column: "Variable", split: Split) -> None:
        self.name, self.classes, self._rows = column.name, column.labels or (), split.training_rows
        self._is_text = isinstance(self.classes[0], str)
        self.labels = Input(np.array(self.classes, object if self._is_text else float))
        self.spelled = spelled(self.labels)
        self.names = [f"{column.name}: {label}" for label in self.spelled]
        self.fill: Array | None = None
        self.counts: Array | None = None
        cells = [cell if self._is_text or cell is None else float(cell) for cell in column.values.tolist()]
        self.raw = Input(np.array(cells, object if None in cells else self.labels.value.dtype))
        if None in cells:
            self.found = split.with_holes(self.raw)
            self.marks = self.encode(self.found)
            self.counts = np.sum(self.marks[: split.training_rows], axis=0)
            self.fill = look_up(self.labels, largest_position(self.counts))
            self.given: Array = np.where(self.found == "", self.fill, self.found)
        else:
            self.given = split.arranged(self.raw)
        self.encoded = self.encode(self.given)

    def cells(self, values: Array) -> Array:
        """More cells to type this column's values in."""
        return Input(np.asarray(values, self.labels.value.dtype))

    def encode(self, values: Array) -> Array:
        return marks(values, self.labels)

    @property
    def usual(self) -> str | float:
        """The training rows' commonest."""
        return self.classes[int(np.argmax(value_of(self.encoded)[: self._rows].sum(axis=0)))]

    def question(self) -> Question:
        return Question(self.name, self.labels, self.fill)

    def recorded(self) -> Self:
        twin = copy.copy(self)
        twin.fill, twin.counts = None if self.fill is None else Input(value_of(self.fill)), None
        return twin


Encoder = Numbers | Labels


def encoder(column: "Variable", split: Split, loss: Loss | None = None) -> Encoder:
    """For a feature, or with its `loss` for the target."""
    if column.labels:
        return Labels(column, split)
    if not loss or loss.compares != "amounts":
        return Numbers(column, split, True, _ANY_NUMBER)
    is_count = loss.output_activation == "softplus"
    return Numbers(
        column, split, False, _ANY_NUMBER._replace(low=0) if is_count else _ANY_NUMBER._replace(not_zero=True)
    )
