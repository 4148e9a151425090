"""A trained network as sheets: a row of weights per unit, and a row of formulas per example."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import orjson

from cellgrad.engine import operations
from cellgrad.engine.functions import unless
from cellgrad.engine.symbols import Input, Symbol, Traced, apply, largest_position
from cellgrad.errors import InputError
from cellgrad.maths.network import Layer, Passed, forward
from cellgrad.pages.book import Book
from cellgrad.pages.layers import layer_sizes, network_columns, unit_names
from cellgrad.pages.rules import NOT_A_NUMBER, order_rule
from cellgrad.pages.tables import Column, counter
from cellgrad.sheets import theme
from cellgrad.sheets.addresses import LAST_COLUMN

MOST_CELLS = 3_000_000  # Of weights, and again of examples.
MOST_PRODUCTS = 1_000_000_000  # Weights × examples: the multiplications of one recalculation.
_NOT_FILLED = "fill whole row"


def live_layers(layers: Sequence[Layer]) -> list[Layer]:
    """Each kernel gets cells with a row per unit, so that a unit's sum is one SUMPRODUCT of two rows."""
    return [
        Layer(Input(np.ascontiguousarray(layer.kernel.T)).T, Input(layer.bias), layer.activation) for layer in layers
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
        (rows,) = layer.kernel.sources
        columns = [
            counter("no.", len(names[number])),
            counter("unit", names[number]),
            Column("bias", layer.bias, role),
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


def class_numbers(passed: Passed) -> Any:
    return largest_position(passed.prediction) - 1


def _row_check(inputs: Symbol, workings: Sequence[Symbol]) -> Traced:
    """Each row checks itself, so that a filled-down row does too, even if its far end was left out."""
    check: Traced = theme.RIGHT_MARK
    if workings:
        counts = [apply(operations.COUNT_FILLED, part, value=np.full(len(part), part.shape[1])) for part in workings]
        filled = sum(counts[1:], counts[0])
        check = np.where(filled == sum(part.shape[1] for part in workings), check, _NOT_FILLED)
    return np.where(apply(operations.COUNT, inputs) == inputs.shape[1], check, NOT_A_NUMBER)


def prediction_workbook(model: Sequence[Layer], rows: Any, input_names: Sequence[str], source: str) -> Book:
    layers, inputs = live_layers(model), Input(rows)
    sizes = layer_sizes(layers)
    is_classifier = layers[-1].activation.name == "softmax"
    names = unit_names(sizes, input_names, [f"class {number}" for number in range(sizes[-1])] if is_classifier else ())
    passed = forward(layers, inputs)
    shape = "–".join(map(str, sizes))
    book = Book(
        "A trained network, live",
        f"{source} as a {shape} network in plain formulas. "
        "Type inputs on the Predict sheet, scaled as the model expects them.",
    )
    *workings, outputs = network_columns(passed.named, layers, names)
    check = _row_check(inputs, [column.symbol for column in workings])
    words = np.where(check == "", _NOT_FILLED, check)
    shown = unless(check[:, None] != theme.RIGHT_MARK, words[:, None], passed.prediction)
    answers = unless(check != theme.RIGHT_MARK, words, largest_position(shown) - 1)
    columns = [
        counter("example", len(rows)),
        Column("check", check),
        *([Column("answer", answers, theme.RESULT, "the top class", 0)] if is_classifier else []),
        outputs._replace(header="outputs", symbol=shown, decimals=4),
        Column("inputs", inputs, equation="x", names=names[0]),
        *workings,
    ]
    sheet = book.long_table(
        "Predict",
        "Type inputs, read outputs",
        "A row per example; each layer's workings lie to the right. For more examples, fill a whole row down.",
        columns,
        11,
    )
    if is_classifier:
        sheet.highlights.append((sheet.nearest(shown).area(), "bars"))
    book.checks.by_row(sheet.nearest(inputs), sheet.nearest(check))
    book.workbook.define("inputs", inputs)
    book.workbook.define("outputs", shown)
    draw_weight_sheets(book, layers, names)
    return book


def check_size(sizes: Sequence[int], rows: int) -> None:
    """Refuse a network or a number of rows that no spreadsheet program would open in reasonable time."""
    weights, columns = (sum(inputs * units for inputs, units in pairwise(sizes)), 3 + sizes[0] + 3 * sum(sizes[1:]))
    if weights > MOST_CELLS or columns > LAST_COLUMN:
        raise InputError(
            f"That network needs {weights:,} weight cells and up to {columns:,} columns; "
            f"the limits are {MOST_CELLS:,} and {LAST_COLUMN:,}. Use a smaller one."
        )
    if rows > (fitting := min(MOST_CELLS // columns, MOST_PRODUCTS // weights)):
        raise InputError(
            f"{rows:,} rows through this network would take too long to recalculate. Give --data at most {fitting:,}."
        )


def shortened(layers: Sequence[Layer]) -> list[Layer]:
    """Weights that are float32 at heart, as the shortest decimals that say so: 0.1, and not 0.10000000149."""
    return [layer._replace(kernel=_shortest(layer.kernel), bias=_shortest(layer.bias)) for layer in layers]


def _shortest(weights: Any) -> Any:
    single = np.ascontiguousarray(np.clip(weights, -1e38, 1e38), np.float32)
    if not np.array_equal(single, weights):
        return weights
    return np.array(orjson.loads(orjson.dumps(single, option=orjson.OPT_SERIALIZE_NUMPY)), float)
