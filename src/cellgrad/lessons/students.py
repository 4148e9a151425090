"""The one neuron's task: from hours of study, the chance of passing a test."""

from collections.abc import Mapping

import numpy as np

from cellgrad.engine.symbols import Array
from cellgrad.layout import theme
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.rules import Limits, limited
from cellgrad.maths.activations import BOOK_SIGMOID
from cellgrad.maths.losses import TEXTBOOK_LOSSES
from cellgrad.maths.network import Layer, predict
from cellgrad.maths.training import Examples

CROSS_ENTROPY = TEXTBOOK_LOSSES["binary_crossentropy"]
LOSS_EQUATION = "−(y ln p + (1 − y) ln(1 − p))"
_CURVE_POINTS = 26


def six_students() -> Examples:
    """No threshold gets them all right, so the loss has a lowest point. Up to 10 hours, the map never takes ln 0."""
    hours, passed = np.arange(6), np.array([0, 0, 1, 0, 1, 1])
    return Examples(limited(hours[:, None], Limits(0, 10)), limited(passed[:, None], Limits(0, 1)))


def lone_neuron(weight: Array, bias: Array) -> list[Layer]:
    return [Layer(weight, bias, BOOK_SIGMOID)]


def chance_chart(students: Examples, neurons: Mapping[str, list[Layer]]) -> Chart:
    """Each neuron's curve among the students. All but the last are dashed."""
    hours = np.max(students.inputs) * np.linspace(0, 1, _CURVE_POINTS).round(6)
    series = [
        Series(name, hours, predict(layers, hours[:, None])[:, 0], theme.MUTED, dashed=True)
        for name, layers in neurons.items()
    ]
    series[-1] = series[-1]._replace(colour=theme.GREEN, dashed=False)
    series.append(Series("students", students.inputs[:, 0], students.targets[:, 0], theme.ORANGE, line=0, marker=10))
    return Chart("", series, Axis("hours of study x", 0), Axis("chance of passing p", 0, 1))
