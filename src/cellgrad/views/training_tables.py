"""Every step of a training run: one sheet with a row per example, and one with a row per update."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from cellgrad.engine.scanning import Steps
from cellgrad.engine.symbols import Array, Input, Symbol
from cellgrad.engine.trees import mapped
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.rules import Limits, limited
from cellgrad.layout.sheet import Sheet
from cellgrad.layout.tables import INDEX, Column, draw_body, draw_header, table_width
from cellgrad.maths.blowing_up import NETWORK_BOUNDS
from cellgrad.maths.network import Layer, Network, flatten
from cellgrad.maths.optimizers import STATE_LABELS
from cellgrad.maths.training import Stepped, Trainer, TrainingState
from cellgrad.views.layers import Names, draws_column, layer_name, worked_columns


def starting_weights(network: Network, random: np.random.Generator, decimals: int = 3) -> list[Layer]:
    """Seeded weights to type over."""
    limits = Limits(-NETWORK_BOUNDS.largest, NETWORK_BOUNDS.largest)
    drawn = network.layers(np.round(network.initial_weights(random), decimals))
    return [
        Layer(limited(layer.kernel, limits), limited(layer.weights[1], limits), layer.activation) for layer in drawn
    ]


def starting_state(trainer: Trainer, layers: Sequence[Layer]) -> TrainingState:
    """As symbols, to be given cells."""
    return mapped(lambda value: value if isinstance(value, Symbol) else Input(value), trainer.start(flatten(layers)))


def weight_names(names: Names) -> list[str]:
    """In the order of the flat vector of weights."""
    kernels = [f"{source} → {unit}" for before, after in pairwise(names) for unit in after for source in before]
    return kernels + [f"bias {unit}" for layer in names[1:] for unit in layer]


def example_columns(stepped: Stepped, trainer: Trainer, layers: Sequence[Layer], names: Names) -> list[Column]:
    return [
        Column("inputs", stepped.examples.inputs, equation="x", names=names[0]),
        Column("target", stepped.examples.targets, equation="y", names=names[-1]),
        *worked_columns(stepped.worked, layers, names, trainer.loss),
    ]


def draws_columns(draws: Sequence[Array | None], names: Names) -> list[Column]:
    numbered = ((number, drawn) for number, drawn in enumerate(draws, 1) if drawn is not None)
    return [draws_column(drawn, layer_name(number, len(names) - 1), names[number]) for number, drawn in numbered]


def _update_columns(stepped: Stepped, trainer: Trainer, names: Sequence[str]) -> list[Column]:
    loss, accuracy = stepped.figures
    columns = [Column("batch loss", loss, theme.RESULT, "mean loss", 4)]
    columns += [] if accuracy is None else [Column("batch accuracy", accuracy, equation="mean right?")]
    penalty = ", plus λ₁ sign(w) + 2 λ₂ w for all but the biases" * ("l2" in trainer.settings)
    columns.append(Column("gradient", stepped.gradient, theme.GRADIENT, f"g = mean of input × δ{penalty}", 4, names))
    for name, symbol in stepped.variables.items():
        equation, each = trainer.optimizer.equation_of(name), names if symbol.ndim > 1 else ()
        columns.append(Column(STATE_LABELS[name], symbol, equation=equation, decimals=5, names=each))
    return [
        *columns,
        Column("weights", stepped.weights, theme.PARAMETER, f"w − {trainer.optimizer.equation}", 4, names),
    ]


def draw_training_tables(
    book: Book,
    trainer: Trainer,
    steps: Steps[Stepped],
    start: TrainingState,
    names: Names,
    draws: Sequence[Array | None] = (),
) -> None:
    """`draws` holds each dropout layer's seeded numbers, a row for each row of the table."""
    sizes = np.zeros(sum(len(part.times) for part in steps.parts), int)
    for stepped, times in steps.parts:
        sizes[times] = stepped.examples.inputs.shape[1]
    layers = trainer.network.layers(start.weights)
    sentence = "A row per example, batch after batch. A batch uses the weights of the update before it."
    sheet = book.table_sheet("Forward and back", "Each example, forward and back", sentence).sheet
    # An empty row parts the batches. Without it LibreOffice takes a whole column for one job to share among
    # threads, although its later rows depend on its earlier ones, and now and then reads a stale value.
    tops, first = np.cumsum(sizes + 1) - sizes - 1, 0
    every_row = np.arange(sizes.sum()) + np.repeat(np.arange(len(sizes)), sizes)
    for stepped, times in steps.parts:
        rows = tops[times, None] + np.arange(sizes[times[0]])
        columns = [Column("update", Input(np.broadcast_to(times[:, None] + 1, rows.shape)), INDEX, decimals=None)]
        columns += example_columns(stepped, trainer, layers, names)
        if not first:
            first = draw_header(sheet, 3, 1, columns, rows.size)
            if drawn := draws_columns(draws, names):
                draw_header(sheet, 3, 1 + table_width(columns, rows.size), drawn, int(sizes.sum()))
                draw_body(sheet, 1 + table_width(columns, rows.size), drawn, first + every_row)
        draw_body(sheet, 1, columns, first + rows)
    sheet.frozen = (first - 1, 1)

    sentence = (
        "A row per batch: the gradient, the optimizer's state and the new weights. "
        "Each step is rounded, so that every program follows the same path."
    )
    sheet, first = book.table_sheet("Updates", "Each update of the weights", sentence).sheet, 0
    for stepped, times in steps.parts:
        columns = [Column("update", Input(times + 1), INDEX, decimals=None)]
        columns += _update_columns(stepped, trainer, weight_names(names))
        if not first:
            first = draw_header(sheet, 3, 1, columns, len(times))
            _draw_start(sheet, first, columns, stepped, start)
        draw_body(sheet, 1, columns, first + 1 + times)
    sheet.frozen = (first - 1, 1)


def _draw_start(sheet: Sheet, row: int, columns: Sequence[Column], stepped: Stepped, start: TrainingState) -> None:
    """The state before the first update, so that every row below has the same formulas."""
    sheet.write(row, 1, "start", INDEX)
    firsts = {stepped.variables[name]: (value, theme.FIXED) for name, value in start.memory.items()}
    firsts[stepped.weights], left = (start.weights, theme.PARAMETER), 1
    for column in columns:
        if column.symbol in firsts:
            value, style = firsts[column.symbol]
            draw_body(sheet, left, [column._replace(symbol=value, style=style)], np.array([row]))
        left += column.symbol.size // len(stepped.weights)
