"""A run of `descent` before it is run: the book's settings, or ones chosen so that scaled data reach their line."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import decimals_for, rounded
from cellgrad.engine.symbols import Array, value_of
from cellgrad.layout.addresses import LAST_ROW
from cellgrad.layout.page import inputs
from cellgrad.layout.rules import Limits, limited
from cellgrad.lessons import book_line
from cellgrad.maths.blowing_up import LINE_BOUNDS
from cellgrad.maths.line import LineStep, estimate, least_squares, stray
from cellgrad.maths.optimizers import Optimizer
from cellgrad.views.line_table import LineFit, fit_line
from cellgrad.views.line_verdict import CLOSE_ENOUGH

NUMBERS = Limits(-1e30, 1e30)  # The square of a gradient, which is itself a product, must stay finite.
_HEADER_ROWS = 4
_COMFORTABLE_ROWS = 20_000  # Of the table. Small data get more epochs, in which the descent can be watched.
_WATCHABLE_EPOCHS = 12
_PATIENCE = 32  # If this many times the epochs bring it no closer, something else stands in the way.
_RATES = np.array([float(f"{digit}e{power}") for power in range(-9, 3) for digit in (1, 2, 5)])


class DescentPlan(NamedTuple):
    x: Array
    y: Array
    start: tuple[float, float]
    optimizer: Optimizer
    settings: Mapping[str, float]
    batch_size: int
    epochs: int
    is_book: bool = False

    @property
    def steps(self) -> int:
        return -(-len(self.x) // self.batch_size) * self.epochs

    def at_rate(self, rate: float) -> "DescentPlan":
        return self._replace(settings={**self.settings, "learning_rate": rate})

    def run(self, steps: int | None = None, record: bool = True) -> LineFit:
        start, settings = limited(self.start, NUMBERS), inputs(**self.settings)
        ends = [np.array([np.min(values), np.max(values)]) for values in map(value_of, (self.x, self.y))]

        def is_absurd(line: Array) -> bool:
            return bool(LINE_BOUNDS.is_absurd(stray(line, np.array(self.start), *ends)))

        shape = (self.batch_size, self.epochs, steps)
        return fit_line(self._step(), self.x, self.y, start, settings, *shape, record, is_absurd)

    def _step(self) -> LineStep:
        step = LineStep(self.optimizer, self.batch_size > 1, book_line.caret if self.is_book else np.square)
        if self.batch_size <= 2 or (self.is_book and self.optimizer.name == "sgd"):
            return step  # Every program adds two numbers alike, and the book's small table forgives the rest.
        # Longer sums differ in the last bit, which a nudge magnifies. Ten digits of the largest delta hide that.
        x, y = value_of(self.x), value_of(self.y)
        miss = 2 * self.batch_size * np.max(np.abs(y) + np.abs(estimate(np.array(self.start), x)))
        decimals = [decimals_for(float(miss * size), 11) for size in (1, np.max(np.abs(x)))]
        return step._replace(settle=lambda sums: np.stack([rounded(sums[part], decimals[part]) for part in range(2)]))


def epochs_in_the_grid(rows: int, batch_size: int) -> int:
    return (LAST_ROW - _HEADER_ROWS) // (rows + (-(-rows // batch_size) if batch_size > 1 else 0))


def fine_nudge(x: Array) -> float:
    """For a scaled x. A nudge pulls a and b aside by half of itself, which counts most at the furthest x."""
    return float(f"1e{math.floor(math.log10(CLOSE_ENOUGH / 5 / (1 + np.max(np.abs(value_of(x))))))}")


def converging(plan: DescentPlan, batch_size: int | None, epochs: int | None) -> DescentPlan:
    """For scaled data: the plan with a rate, and with whichever of these is None, under which it gets there.

    If what was given rules that out, it is the plan that comes closest.
    """
    x, rows = value_of(plan.x), len(plan.x)
    best = least_squares(x, value_of(plan.y)) if np.ptp(x) else np.zeros(2)
    ends = np.array([x.min(), x.max()])

    def gap(trial: DescentPlan) -> float:
        with np.errstate(all="ignore"):
            lines = value_of(trial.run(record=False).lines)
        # A run that swings wildly may still end near the line, by luck.
        return float(np.max(np.abs(estimate(lines[-1] - best, ends)))) if np.abs(lines).max() < 5 else np.inf

    first_epochs = epochs or min(max(_COMFORTABLE_ROWS // rows, 1), _WATCHABLE_EPOCHS)
    plan = plan._replace(batch_size=batch_size or rows, epochs=first_epochs)
    if plan.batch_size == rows and plan.optimizer.name == "sgd" and "momentum" not in plan.settings:
        plan = plan.at_rate(_whole_batch_rate(rows, first_epochs, float(np.max(np.abs(ends)))))
        if gap(plan) <= CLOSE_ENOUGH / 2:
            return plan

    # Smaller batches make more steps from the same rows, which the optimizers with a memory need.
    sizes = [batch_size] if batch_size else [rows, *[rows // 32] * (rows >= 256)]
    best_rates: dict[int, float] = {}
    closest = (np.inf, plan)
    for count in [epochs] if epochs else _doubling(first_epochs, epochs_in_the_grid(rows, min(sizes))):
        if count > closest[1].epochs * _PATIENCE:
            break
        for size in sizes:
            low, high = (best_rates[size] / 5, best_rates[size] * 2.5) if size in best_rates else (0.01 / rows, 100)
            rates = _RATES[(low * 0.99 <= _RATES) & (high * 1.01 >= _RATES)].tolist()
            trials = [plan._replace(batch_size=size, epochs=count).at_rate(rate) for rate in rates]
            found = min(zip(map(gap, trials), trials, strict=True), key=lambda pair: pair[0])
            if found[0] <= CLOSE_ENOUGH * 0.9:
                return found[1]
            if found[0] < 0.8 * closest[0] or found[0] <= CLOSE_ENOUGH < closest[0]:  # Worth the longer table.
                closest = found
            best_rates[size] = found[1].settings["learning_rate"]
    return closest[1]


def _whole_batch_rate(rows: int, epochs: int, furthest: float) -> float:
    """On scaled data, a step from all rows leaves 1 − 2 × rows × rate of the way to go, whatever the data are.

    This is the shortest decimal near the gentlest rate that leaves a hundredth of what would be close enough.
    """
    left = (CLOSE_ENOUGH / 100 / max(furthest, 3)) ** (1 / epochs)
    gentlest = (1 - left) / (2 * rows)
    powers = (decimals_for(gentlest, digits) for digits in range(2, 16))
    rates = (float(f"{math.ceil(gentlest * 10**power)}e{-power}") for power in powers)
    return next(rate for rate in rates if abs(1 - 2 * rows * rate) <= left)


def _doubling(first: int, last: int) -> Iterator[int]:
    while first < last:
        yield first
        first *= 2
    yield max(last, 1)
