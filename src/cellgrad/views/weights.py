"""A trained network's weights as sheets, a row per unit."""

from collections.abc import Sequence

import numpy as np
import orjson

from cellgrad.engine.lineage import parents
from cellgrad.engine.symbols import Array, Input, as_symbol
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.rules import order_rule
from cellgrad.layout.tables import Column, counter
from cellgrad.maths.network import Layer


def live_layers(layers: Sequence[Layer]) -> list[Layer]:
    """Each kernel gets cells with a row per unit, so that a unit's sum is one SUMPRODUCT of two rows."""
    return [
        Layer(Input(np.ascontiguousarray(layer.kernel.T)).T, Input(layer.weights[1]), layer.activation)
        for layer in layers
    ]


def draw_weight_sheets(
    book: Book,
    layers: Sequence[Layer],
    names: Sequence[Sequence[str]],
    sheet_name: str = "Layer",
    what: str = "The trained weights",
    role: theme.Style = theme.PARAMETER,
) -> None:
    for number, layer in enumerate(layers, 1):
        (rows,) = parents(as_symbol(layer.kernel))
        columns = [
            counter("no.", len(names[number])),
            counter("unit", names[number]),
            Column("bias", layer.weights[1], role),
            Column("weights", rows, role, names=names[number - 1]),
        ]
        title = f"Layer {number}: {len(names[number])} {layer.activation.name} unit{'s' * (len(names[number]) > 1)}"
        sheet = book.long_table(
            f"{sheet_name} {number}",
            title,
            f"{what}, a row per unit. Blue is positive and orange is negative.",
            columns,
        )
        sheet.highlights.append((sheet.nearest(rows).area(), "heat"))
        for block in sheet.blocks[2:]:
            block.style = block.style.but(number_format="0.0000", shrink=True)
        sheet.widths[1], sheet.frozen = 5, (sheet.frozen[0], 2)
        book.checks.rules += order_rule(sheet, [rows])  # The next layer reads the units by their places.


def shortened(layers: Sequence[Layer]) -> list[Layer]:
    return [layer._replace(kernel=shortest(layer.kernel), bias=shortest(layer.weights[1])) for layer in layers]


def shortest(weights: Array) -> Array:
    """If they are float32 at heart, the shortest decimals that say so: 0.1, and not 0.10000000149."""
    single = np.ascontiguousarray(np.clip(weights, -1e38, 1e38), np.float32)
    if not np.array_equal(single.reshape(np.shape(weights)), weights):
        return weights
    return np.array(orjson.loads(orjson.dumps(single, option=orjson.OPT_SERIALIZE_NUMPY)), float).reshape(
        np.shape(weights)
    )
