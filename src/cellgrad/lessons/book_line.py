"""The book's line, y = 6 + 5x, and its way of fitting it, which several lessons share."""

from collections.abc import Mapping

import numpy as np

from cellgrad.engine.symbols import Array, Input
from cellgrad.layout.page import inputs
from cellgrad.maths.line import LineStep
from cellgrad.maths.optimizers import OPTIMIZERS
from cellgrad.views.line_table import LineFit, fit_line

X = np.arange(1.0, 11.0)
Y = 6 + 5 * X
START = (2.0, 3.0)
LEARNING_RATE = NUDGE = 0.01
HIGH_RATE = 0.05


def caret(value: Array) -> Array:
    """Squaring as the book's sheets write it, with ^2."""
    return value**2


def nudged_fit(
    x: Array, y: Array, start: Array, settings: Mapping[str, Array], batch_size: int, passes: int
) -> LineFit:
    return fit_line(LineStep(OPTIMIZERS["sgd"], batch_size > 1, caret), x, y, start, settings, batch_size, passes)


def book_fit(batch_size: int = 1, passes: int = 2) -> LineFit:
    return nudged_fit(
        Input(X), Input(Y), Input(START), inputs(learning_rate=LEARNING_RATE, nudge=NUDGE), batch_size, passes
    )


def fit_inputs(fit: LineFit) -> list[Array]:
    return [fit.x, fit.y, fit.start, *fit.settings.values()]
