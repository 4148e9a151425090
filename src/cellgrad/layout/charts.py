"""Native charts on live cells."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from cellgrad.engine.symbols import Array, Symbol
from cellgrad.layout import theme

MOST_POINTS = 200  # In a series. A longer run is sampled.


class Series(NamedTuple):
    name: str | Array
    x: Array
    y: Array
    colour: str = ""  # By default, the next of the theme's.
    line: float = 2.25  # In points; 0 for none.
    dashed: bool = False
    marker: int = 0  # In points; 0 for none.
    fill: str = ""  # Of the marker, if it is not the line's colour.
    label: Literal["", "ctr", "t", "b", "l", "r"] = ""  # Where to show the name beside each point.
    label_size: int = 10
    label_colour: str = theme.INK
    label_fill: str = ""


class Axis(NamedTuple):
    title: str = ""
    low: float | None = None
    high: float | None = None
    logarithmic: bool = False
    whole: bool = False  # Whether ticks must fall on whole numbers.


def sample(count: int, most: int = MOST_POINTS) -> Array:
    """Evenly spread indices, by default few enough to chart."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def counting(title: str, count: int) -> Axis:
    """An axis of epochs, rounds or updates."""
    return Axis(title, 0, count, whole=count <= 10)


class Chart(NamedTuple):
    title: str
    series: Sequence[Series]
    x: Axis = Axis()
    y: Axis = Axis()
    kind: Literal["lines", "bars", "diagram"] = "lines"

    def symbols(self) -> Iterator[tuple[str, Array]]:
        """Everything that has to be in cells, with a heading for it."""
        for series in self.series:
            if isinstance(series.name, Symbol):
                yield "name", series.name
            yield self.x.title or "label", series.x
            yield series.name if isinstance(series.name, str) else self.y.title, series.y
