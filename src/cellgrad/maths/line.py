"""Fitting y = a + b·x by gradient descent, in the book's table. `line` is the pair (a, b)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cellgrad.engine.gradients import gradients
from cellgrad.engine.symbols import Array
from cellgrad.engine.trees import mapped
from cellgrad.maths.arrays import Settings
from cellgrad.maths.nudging import one_at_a_time
from cellgrad.maths.optimizers import Optimizer, Variables


def estimate(line: Array, x: Array) -> Array:
    return line[..., 0] + line[..., 1] * x


class Errors(NamedTuple):
    """For each row of a batch, or summed over them."""

    squared: Array
    nudged: Array | None  # With a raised, and with b raised.
    deltas: Array  # The gradient with its sign turned, as the book has it.


class LineUpdate(NamedTuple):
    x: Array
    y: Array
    current: Array  # The line, repeated on each row.
    estimates: Array
    errors: Errors
    overall: Errors | None
    variables: Variables
    line: Array


class LineStep(NamedTuple):
    """It nudges if the settings hold a `nudge`, and differentiates if not."""

    optimizer: Optimizer
    summed: bool = False  # Whether there is an "Overall" row; without one, a batch is a single row.
    square: Callable[[Array], Array] = np.square
    settle: Callable[[Array], Array] | None = None  # Rounds a batch's sum, on which programs can differ.

    def update(self, line: Array, memory: Variables, x: Array, y: Array, settings: Settings) -> LineUpdate:
        current = np.broadcast_to(line, (len(x), 2))
        estimates = estimate(current, x)
        squared = self.square(y - estimates)
        if "nudge" in settings:
            nudged = self.square(y[:, None] - estimate(one_at_a_time(current, current + settings["nudge"]), x[:, None]))
            errors = Errors(squared, nudged, (squared[:, None] - nudged) / settings["nudge"])
        else:
            errors = Errors(squared, None, gradients(-squared, [current])[current])
        delta, overall = errors.deltas[0], None
        if self.summed:
            overall = mapped(lambda rows: np.sum(rows, axis=0), errors)
            delta = self.settle(overall.deltas) if self.settle else overall.deltas
            overall = overall._replace(deltas=delta)
        # A delta's step is added. Every optimizer treats the two signs alike.
        step, variables = self.optimizer.update(delta, memory, settings)
        return LineUpdate(x, y, current, estimates, errors, overall, variables, current[0] + step)


def least_squares(x: Array, y: Array) -> Array:
    """The line that descent is heading for."""
    spread = x - np.mean(x)
    b = np.sum(spread * y) / np.sum(spread * spread)
    return np.stack([np.mean(y) - b * np.mean(x), b])


def stray(line: Array, start: Array, x: Array, y: Array) -> Array:
    """How far the line reaches over the data, in multiples of how far the data and the first line do."""

    def reach(pair: Array) -> Array:
        return np.maximum(np.abs(estimate(pair, np.min(x))), np.abs(estimate(pair, np.max(x))))

    size = np.maximum(np.max(y), -np.min(y)) + reach(start)
    return reach(line) / np.where(size > 0, size, 1)
