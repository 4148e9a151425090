"""The workbook of `export`: a row of formulas per example."""

from collections.abc import Sequence

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.functions import largest_position, unless
from cellgrad.engine.symbols import Array, Input, apply
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.rules import NOT_A_NUMBER
from cellgrad.layout.tables import Column, counter
from cellgrad.maths.network import Layer, forward
from cellgrad.views.layers import forward_columns, layer_sizes, unit_names
from cellgrad.views.weights import draw_weight_sheets, live_layers

_NOT_FILLED = "fill whole row"


def _row_check(inputs: Array, workings: Sequence[Array]) -> Array:
    """Each row checks itself, so that a filled-down row does too, even if its far end was left out."""
    check: Array | str = theme.RIGHT_MARK
    if workings:
        counts = [apply(operations.COUNT_FILLED, part, value=np.full(len(part), part.shape[1])) for part in workings]
        filled = sum(counts[1:], counts[0])
        check = np.where(filled == sum(part.shape[1] for part in workings), check, _NOT_FILLED)
    return np.where(apply(operations.COUNT, inputs) == inputs.shape[1], check, NOT_A_NUMBER)


def prediction_workbook(model: Sequence[Layer], rows: Array, input_names: Sequence[str], source: str) -> Book:
    layers, inputs = live_layers(model), Input(rows)
    sizes = layer_sizes(layers)
    is_classifier = layers[-1].activation.name == "softmax"
    names = unit_names(sizes, input_names, [f"class {number}" for number in range(sizes[-1])] if is_classifier else ())
    passes = forward(layers, inputs)
    shape = "–".join(map(str, sizes))
    book = Book(
        "A trained network, live",
        f"{source} as a {shape} network in plain formulas. "
        "Type inputs on the Predict sheet, scaled as the model expects them.",
    )
    *workings, outputs = forward_columns(passes, layers, names)
    check = _row_check(inputs, [column.symbol for column in workings])
    words = np.where(check == "", _NOT_FILLED, check)
    shown = unless(check[:, None] != theme.RIGHT_MARK, words[:, None], passes[-1].outputs)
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
