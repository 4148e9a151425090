"""The network diagram: a scatter chart in which each node is a series, named by a live cell."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from cellgrad.engine.functions import if_error, quote
from cellgrad.engine.symbols import Array, Input, Symbol
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.tables import INDEX, Column

MOST_NODES = 8  # In a layer. A wider layer shows its first few.
MOST_LABELLED_EDGES = 9  # Between two layers.
LONGEST_NAME = 18
# Stronger tints of the cells' fills, since LibreOffice draws no outline round a marker.
_INPUT, _HIDDEN, _OUTPUT = ("FFDD80", theme.ORANGE), ("CCD5E1", theme.SLATE), ("99DDC5", theme.GREEN)
_EDGE = "9CC4DF"

Point = tuple[float, float]  # Layer k stands at x = k.


class _Mark(NamedTuple):
    point: Point
    label: str | Array
    look: dict[str, Any]  # Fields of its series.


def network_diagram(
    book: Book,
    pixels: float,
    values: Sequence[Array],
    titles: Sequence[str],
    kernels: Sequence[Array] = (),
    input_names: Sequence[str] = (),
    output_names: Sequence[str] = (),
    decimals: int = 2,
    is_shown: Array | None = None,
) -> Chart:
    """A chart this many pixels wide. `values` are each layer's nodes, inputs first; `kernels` label the edges."""
    counts = [min(layer.size, MOST_NODES) for layer in values]
    nodes = [[(x, ((count - 1) / 2 - node) / max(counts)) for node in range(count)] for x, count in enumerate(counts)]
    size, margin = 38 if max(counts) <= 4 else 26, (0.32 if input_names else 0.14) * (len(values) - 1)
    # Edges stop at a node's rim, since Excel and LibreOffice stack series in opposite orders.
    rim = (size * 2 / 3 + 1) * (len(values) - 1 + 2 * margin) / (0.95 * pixels)
    gaps = [([(x + rim, y) for x, y in before], [(x - rim, y) for x, y in after]) for before, after in pairwise(nodes)]

    marks = [mark for kernel, gap in zip(kernels, gaps, strict=False) for mark in _weight_marks(kernel, gap, decimals)]
    for number, layer in enumerate(values):
        fill, colour = _INPUT if number == 0 else _OUTPUT if number == len(values) - 1 else _HIDDEN
        look = {"colour": colour, "fill": fill, "marker": size, "label_size": 11 if size > 30 else 8}
        labels: Array = quote(layer.reshape(-1), decimals)
        labels = labels if is_shown is None else if_error(np.where(is_shown, labels, "–"), "–")
        marks += [_Mark(point, labels[node], look) for node, point in enumerate(nodes[number])]
        title = titles[number] + f", {counts[number]} of {layer.size}" * (layer.size > counts[number])
        marks.append(_Mark((number, 0.58), title, {"label_colour": theme.SLATE}))
    for names, ends, side, shift in ((input_names, nodes[0], "l", -rim), (output_names, nodes[-1], "r", rim)):
        for name, (x, y) in zip(names, ends, strict=False):
            short = name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"
            marks.append(_Mark((x + shift, y), short, {"label": side, "label_size": 9}))

    title = f"The diagram of the {'–'.join(str(layer.size) for layer in values)} network"
    series = _series(book, title, [_walk(*gap) for gap in gaps], marks)
    return Chart("", series, Axis(low=-margin, high=len(values) - 1 + margin), Axis(low=-0.52, high=0.66), "diagram")


def _weight_marks(kernel: Array, gap: tuple[Sequence[Point], Sequence[Point]], decimals: int) -> Iterator[_Mark]:
    if kernel.size <= MOST_LABELLED_EDGES:
        before, after = gap
        # How far along an edge its label stands clear of the crossings.
        along = 0.5 if len(after) == 1 else 0.8 if len(before) > len(after) else 0.25
        for (source, start), (unit, end) in product(enumerate(before), enumerate(after)):
            point = (start[0] + along * (end[0] - start[0]), start[1] + along * (end[1] - start[1]))
            look = {"label_colour": theme.BLUE, "label_fill": theme.WHITE, "label": "t" if len(after) == 1 else "ctr"}
            yield _Mark(point, quote(kernel, decimals)[source, unit], look)


def _walk(before: Sequence[Point], after: Sequence[Point]) -> list[Point]:
    """One unbroken line that runs along every edge between two layers, and nowhere else."""
    return [point for end in after for start in (*before[1:], before[0]) for point in (end, start)]


def _series(book: Book, title: str, walks: list[list[Point]], marks: list[_Mark]) -> list[Series]:
    points = np.round([point for walk in walks for point in walk] + [mark.point for mark in marks], 4)
    x, y = Input(points[:, 0]), Input(points[:, 1])
    live: Array = np.stack([mark.label for mark in marks if isinstance(mark.label, Symbol)])
    columns = [Column("x", x, INDEX, decimals=None), Column("y", y, INDEX, decimals=None), Column("label", live)]
    book.chart_tables.append((title, columns))
    ends = np.cumsum([0, *map(len, walks)]).tolist()
    series = [Series("weights", x[begin:end], y[begin:end], _EDGE, 1.25) for begin, end in pairwise(ends)]
    labels = (live[index] for index in range(len(live)))
    for place, (_, label, look) in enumerate(marks, ends[-1]):
        name = next(labels) if isinstance(label, Symbol) else label
        series.append(Series(name, x[place : place + 1], y[place : place + 1], line=0, label="ctr")._replace(**look))
    return series
