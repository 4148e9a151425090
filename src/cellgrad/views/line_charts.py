"""Charts of a line being fitted."""

from collections.abc import Mapping

import numpy as np

from cellgrad.engine.symbols import Array, Input, value_of
from cellgrad.layout import theme
from cellgrad.layout.charts import Axis, Chart, Series, counting, sample
from cellgrad.views.line_table import LineFit


def history(fit: LineFit) -> tuple[Array, Array]:
    """Step numbers from 0, and (a, b) at each."""
    steps = sample(len(fit.lines))
    return Input(np.append(0, steps + 1)), np.concatenate([fit.start[None], fit.lines[steps]])


def weights_chart(fit: LineFit) -> Chart:
    steps, lines = history(fit)
    series = [Series(letter, steps, lines[:, part], marker=5 * (len(steps) < 30)) for part, letter in enumerate("ab")]
    return Chart("a and b", series, counting("update", len(fit.lines)))


def errors(fit: LineFit) -> tuple[Array, Array]:
    """Step numbers, and the error that each step saw."""
    values = fit.steps.every(lambda update: (update.overall or update.errors).squared).reshape(-1)
    steps = sample(len(values))
    return Input(steps + 1), values[steps]


def error_chart(fit: LineFit) -> Chart:
    steps, values = errors(fit)
    series = Series("squared error", steps, values, theme.PINK, marker=5 * (len(steps) < 30))
    return Chart("The error that each update saw", [series], counting("update", len(fit.lines)))


def ends_of(x: Array) -> Array:
    return np.stack([np.min(x), np.max(x)])


def fit_chart(
    x: Array, y: Array, lines: Mapping[str, tuple[Array, str]], x_name: str = "x", y_name: str = "y"
) -> Chart:
    """The data, or a sample with its extremes, and lines: each its heights at the ends of x, and a colour."""
    extremes = [find(value_of(data)) for data in (x, y) for find in (np.argmin, np.argmax)]
    rows = np.array(sorted({*sample(len(x)), *extremes}))  # np.union1d would first import all of numpy.ma.
    series = [Series("data", x[rows], y[rows], theme.ORANGE, line=0, marker=7 if len(rows) < 50 else 4)]
    for name, (heights, colour) in lines.items():
        is_first = len(series) == 1
        series.append(Series(name, *_in_view(heights, x, y), colour, 2.25 if is_first else 1.25, dashed=not is_first))
    return Chart("The fitted line", series, Axis(x_name), Axis(y_name))


def _in_view(heights: Array, x: Array, y: Array) -> tuple[Array, Array]:
    """The ends of the part of a line that lies near the data, so that a wild one cannot set the chart's scale."""
    ends, margin, rise = ends_of(x), (np.max(y) - np.min(y)) / 2, heights[1] - heights[0]
    shown = np.clip(heights, np.min(y) - margin, np.max(y) + margin)
    crossings = ends[0] + (ends[1] - ends[0]) * np.clip((shown - heights[0]) / rise, 0, 1)
    return np.where(np.logical_or(shown == heights, rise == 0), ends, crossings), shown
