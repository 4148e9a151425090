"""Fitting y = a + b·x by gradient descent, in the book's table. `line` is the pair (a, b)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cellgrad.maths.arrays import Array, Named
from cellgrad.maths.optimizers import Optimizer


def estimate(line: Array, x: Array) -> Array:
    return line[..., 0] + line[..., 1] * x


@dataclass(frozen=True)
class LineStep:
    """One update from one batch. It nudges if the settings hold a `nudge`, and differentiates if not."""

    optimizer: Optimizer
    summed: bool = False  # Whether there is an "Overall" row; without one, a batch is a single row.
    square: Callable[[Array], Array] = np.square
    settle: Callable[[Array], Array] | None = None  # Rounds a batch's sum, on which programs can differ.

    def __call__(self, state: Named, data: Named, settings: Named) -> Named:
        x, y = data["x"], data["y"]
        current = np.broadcast_to(state["line"], (len(x), 2))
        estimates = estimate(current, x)
        errors = self.square(y - estimates)
        rows = {"x": x, "y": y, "current": current, "estimates": estimates, "errors": errors}
        if "nudge" in settings:
            raised = current[:, None] + settings["nudge"]
            trials = np.where(np.eye(2, dtype=bool), raised, current[:, None])
            rows["nudged"] = self.square(y[:, None] - estimate(trials, x[:, None]))
            rows["deltas"] = (errors[:, None] - rows["nudged"]) / settings["nudge"]
        else:
            rows["deltas"] = np.stack([2 * (y - estimates), 2 * (y - estimates) * x], axis=1)

        delta, overall = rows["deltas"][0], {}
        if self.summed:
            overall = {f"overall {name}": np.sum(rows[name], axis=0) for name in ("errors", "nudged") if name in rows}
            delta = np.sum(rows["deltas"], axis=0)
            overall["overall deltas"] = delta = self.settle(delta) if self.settle else delta
        # The book's delta is the gradient with its sign turned, so its step is added. Every optimizer
        # treats the two signs alike.
        update = self.optimizer.update(delta, state, settings)
        step = update.pop("step")
        return {**rows, **overall, **update, "line": current[0] + step}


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
