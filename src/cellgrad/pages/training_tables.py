"""Every step of a training run: one sheet with a row per example, and one with a row per update."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from cellgrad.engine.functions import rounded
from cellgrad.engine.runs import Named, Run
from cellgrad.engine.symbols import Input, Symbol
from cellgrad.maths.network import Layer, Network, flatten
from cellgrad.maths.optimizers import STATE_EQUATIONS
from cellgrad.maths.training import EARLY_STOPPING_START, LARGEST_WEIGHT, Trainer
from cellgrad.pages.book import Book
from cellgrad.pages.layers import network_columns
from cellgrad.pages.rules import Limits, limited
from cellgrad.pages.tables import INDEX, Column, draw_body, draw_header, table_width
from cellgrad.sheets import theme
from cellgrad.sheets.layout import Sheet

STEP_DECIMALS = 10


def settle(step: Any, settings: Named) -> Any:
    """Rounding the step, and not the weight, leaves the weights the same to the last bit in every program."""
    return rounded(step, settings.get("decimals", STEP_DECIMALS))


def starting_weights(network: Network, random: np.random.Generator, decimals: int = 3) -> tuple[list[Layer], Any]:
    """Seeded weights to type over, as layers and as the flat vector that follows them."""
    drawn = network.layers(np.round(network.initial_weights(random), decimals))
    limits = Limits(-LARGEST_WEIGHT, LARGEST_WEIGHT)
    layers = [Layer(limited(layer.kernel, limits), limited(layer.bias, limits), layer.activation) for layer in drawn]
    return layers, flatten([layer.kernel for layer in layers], [layer.bias for layer in layers])


def starting_state(trainer: Trainer, weights: Symbol, settings: Named) -> Named:
    state = trainer.optimizer.start(weights.size, settings) | (EARLY_STOPPING_START if "patience" in settings else {})
    return {"weights": weights} | {
        name: value if isinstance(value, Symbol) else Input(value) for name, value in state.items()
    }


def split_step(named: Named) -> tuple[Named, Named]:
    """A step's results with a value per row, and those with a value per batch."""
    items, cut = list(named.items()), list(named).index("gradient")
    return dict(items[:cut]), dict(items[cut:])


def weight_names(names: Sequence[Sequence[str]]) -> list[str]:
    """In the order of the flat vector of weights."""
    kernels = [f"{source} → {unit}" for before, after in pairwise(names) for unit in after for source in before]
    return kernels + [f"bias {unit}" for layer in names[1:] for unit in layer]


def update_columns(batch: Named, trainer: Trainer, names: Sequence[str], penalised: bool) -> list[Column]:
    columns = [Column("batch loss", batch["loss"], theme.RESULT, "mean loss", 4)]
    if "accuracy" in batch:
        columns.append(Column("batch accuracy", batch["accuracy"], equation="mean right?"))
    equation = "g = mean of input × δ" + ", plus λ₁ sign(w) + 2 λ₂ w for all but the biases" * penalised
    columns.append(Column("gradient", batch["gradient"], theme.GRADIENT, equation, 4, names))
    columns += [
        Column(name, symbol, equation=STATE_EQUATIONS[name], decimals=5, names=names if symbol.ndim > 1 else ())
        for name, symbol in batch.items()
        if name in STATE_EQUATIONS
    ]
    return [
        *columns,
        Column("weights", batch["weights"], theme.PARAMETER, f"w − {trainer.optimizer.equation}", 4, names),
    ]


def draw_training_tables(
    book: Book, trainer: Trainer, run: Run, start: Named, names: Sequence[Sequence[str]], penalised: bool, draws: Named
) -> None:
    """`draws` holds each dropout layer's seeded numbers, a row for each row of the table."""
    phases = run.having("gradient")
    sizes = np.zeros(sum(len(times) for _, times in phases), int)
    for named, times in phases:
        sizes[times] = named["inputs"].shape[1]
    layers = trainer.network.layers(start["weights"])
    sheet = book.table_sheet(
        "Forward and back",
        "Each example, forward and back",
        "A row per example, batch after batch. A batch uses the weights of the update before it.",
    ).sheet
    # An empty row parts the batches. Without it LibreOffice takes a whole column for one job to share among
    # threads, although its later rows depend on its earlier ones, and now and then reads a stale value.
    tops, first = np.cumsum(sizes + 1) - sizes - 1, 0
    every_row = np.arange(sizes.sum()) + np.repeat(np.arange(len(sizes)), sizes)
    for named, times in phases:
        rows = tops[times, None] + np.arange(sizes[times[0]])
        per_row = {key: symbol for key, symbol in split_step(named)[0].items() if key not in draws}
        columns = [Column("update", Input(np.broadcast_to(times[:, None] + 1, rows.shape)), INDEX, decimals=None)]
        columns += network_columns(per_row, layers, names, trainer.loss)
        if not first:
            drawn = network_columns(draws, layers, names)
            first = draw_header(sheet, 3, 1, columns, rows.size)
            if drawn:
                draw_header(sheet, 3, 1 + table_width(columns, rows.size), drawn, int(sizes.sum()))
                draw_body(sheet, 1 + table_width(columns, rows.size), drawn, first + every_row)
        draw_body(sheet, 1, columns, first + rows)
    sheet.frozen = (first - 1, 1)

    rounding = " Each step is rounded, so that every program follows the same path." * bool(trainer.settle)
    sheet = book.table_sheet(
        "Updates",
        "Each update of the weights",
        f"A row per batch: the gradient, the optimizer's state and the new weights.{rounding}",
    ).sheet
    first = 0
    for named, times in phases:
        batch = split_step(named)[1]
        columns = [
            Column("update", Input(times + 1), INDEX, decimals=None),
            *update_columns(batch, trainer, weight_names(names), penalised),
        ]
        if not first:
            first = draw_header(sheet, 3, 1, columns, len(times))
            _draw_start(sheet, first, columns, len(times), start)
        draw_body(sheet, 1, columns, first + 1 + times)
    sheet.frozen = (first - 1, 1)


def _draw_start(sheet: Sheet, row: int, columns: Sequence[Column], steps: int, start: Named) -> None:
    """The state before the first update, so that every row below has the same formulas."""
    sheet.write(row, 1, "start", INDEX)
    left = 1
    for column in columns:
        if column.header in start:
            style = column.style if column.header == "weights" else theme.FIXED
            draw_body(sheet, left, [column._replace(symbol=start[column.header], style=style)], np.array([row]))
        left += column.symbol.size // steps
