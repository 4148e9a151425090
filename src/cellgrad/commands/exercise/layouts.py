"""Problems that no lesson lays out: any dense stack forward, a few of its weights nudged, and its diagram."""

from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np

from cellgrad.engine.symbols import Array, Input, Symbol, value_of
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.page import Page
from cellgrad.layout.sheet import Sheet
from cellgrad.layout.tables import Column, counter
from cellgrad.maths.losses import cross_entropy
from cellgrad.maths.network import Layer, forward
from cellgrad.maths.nudging import descend, trials
from cellgrad.views.diagram import network_diagram
from cellgrad.views.layers import draw_forward, edge_names, forward_columns, layer_name, layer_sizes, unit_names

_PIXELS_PER_LAYER, _DIAGRAM_POINTS = 200, 220


def scored_pass(page: Page, layers: Sequence[Layer], row: Array, target: Array) -> list[Array]:
    """Forward to the squared error, or from a softmax to the cross-entropy. `row` is a batch of one example."""
    names, passes = unit_names(layer_sizes(layers)), forward(layers, row)
    calculated, output = draw_forward(page, layers, passes, names), passes[-1].outputs
    is_classes = layers[-1].activation.mixes_units
    loss = cross_entropy(target, output, guarded=False) if is_classes else (output - target) ** 2
    given = Column("target", target, equation="y")
    if is_classes:
        page.stack("Score it", names[-1], [given])
        page.new_line()
        page.matrix(loss, "cross-entropy", theme.RESULT, "−Σ y ln p")
    else:
        page.stack("Score it", names[-1], [given, Column("error", loss, theme.RESULT, "E = (p − y)²")])
    return [*calculated, loss]


def nudged_pass(
    page: Page, layers: Sequence[Layer], row: Array, target: Array, settings: Mapping[str, Array]
) -> list[Array]:
    """Nudges the biases and the last layer's weights, all from the same start."""
    *_, output, error = scored_pass(page, layers, row, target)
    names = unit_names(layer_sizes(layers))
    parts = [*(layer.bias for layer in layers if layer.bias is not None), layers[-1].kernel]
    labels = [
        f"bias {unit}"
        for layer, units in zip(layers, names[1:], strict=True)
        if layer.bias is not None
        for unit in units
    ]
    weights = np.concatenate([part.reshape(-1) for part in parts])
    lowered = weights - settings["nudge"]
    tried = forward(trials(layers, parts, lowered), row)
    *hidden, _ = forward_columns(tried, layers, names)
    errors = (tried[-1].outputs - target) ** 2
    falls = (error - errors).reshape(-1)
    updated = descend(weights, falls, settings)
    page.skip_to(page.bottom)
    page.step("Lower each of these in turn, and leave the others as they were")
    page.table(
        [
            counter("edge", labels + edge_names(*names[-2:])),
            Column("weight", weights, theme.PARAMETER, "w"),
            Column("lowered", lowered, theme.PARAMETER, "w − nudge"),
            *hidden,
            Column("output", tried[-1].outputs, equation="p"),
            Column("error", errors, equation="E′ = (p − y)²"),
            Column("fall in error", falls, theme.GRADIENT, "E − E′"),
            Column("new weight", updated, theme.PARAMETER.but(bold=True), "w − rate × fall / nudge"),
        ]
    )
    page.settings(settings)
    return [output, error, errors, falls, updated]


def sheet_points(sheet: Sheet, top: int, rows: int) -> float:
    return sum(sheet.heights.get(row, sheet.row_height) for row in range(top, top + rows))


def draw_diagram(page: Page, layers: Sequence[Layer], top: int) -> list[Column]:
    """To the right of the steps. Its nodes show their names, since their values are answers.

    Returns what the chart reads, which still needs cells.
    """
    sheet, sizes, scratch = page.sheet, layer_sizes(layers), Book("")
    titles = ["inputs", *(layer_name(number, len(layers)) for number in range(1, len(sizes)))]
    columns = round(_PIXELS_PER_LAYER * len(layers) / (sheet.column_width * theme.PIXELS_PER_WIDTH))
    pixels = columns * sheet.column_width * theme.PIXELS_PER_WIDTH
    values = [Input(np.zeros(size)) for size in sizes]
    chart = network_diagram(scratch, pixels, values, titles, [layer.kernel for layer in layers], decimals=1)
    names = (name for units in unit_names(sizes) for name in units)
    series = [one._replace(name=next(names), label_size=9) if one.marker else one for one in chart.series]
    labels: Array = np.stack([one.name for one in series if isinstance(one.name, Symbol)])
    live = (labels[place] for place in range(len(labels)))
    series = [one._replace(name=next(live)) if isinstance(one.name, Symbol) else one for one in series]

    rows = next(rows for rows in count(1) if sheet_points(sheet, top, rows) >= _DIAGRAM_POINTS)
    beside = [area for area in (*(block.area() for block in sheet.blocks), *sheet.merges) if area.bottom >= top]
    rights = [area.right for area in beside if area.top < top + rows]
    rights += [text.column + 1 for text in sheet.texts if top <= text.row < top + rows]  # Words run on.
    page.chart_at(chart._replace(series=series), top, max(rights) + 1, columns, rows)
    places = [column for _, table in scratch.chart_tables for column in table if value_of(column.symbol).dtype == float]
    return [*places, Column("weight", labels)]
