"""The first step of a training run, spelled out like a lesson; and the end of every epoch."""

import numpy as np

from cellgrad.commands.options import dropout_labels
from cellgrad.commands.train.run import TrainingRun
from cellgrad.engine.symbols import Array
from cellgrad.engine.trees import mapped
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.tables import INDEX, Column, counter, draw_body, draw_header
from cellgrad.maths.network import backpropagate, flatten, forward
from cellgrad.maths.optimizers import STATE_LABELS
from cellgrad.maths.training import Examples, Trainer, TrainingState
from cellgrad.views.layers import draw_backward, draw_forward, page_columns, worked_columns
from cellgrad.views.training_tables import weight_names

_HISTORY = {
    "loss": ("loss", "mean of its batches, plus the penalty", 4),
    "accuracy": ("accuracy", "mean of its batches", 3),
    "validation_loss": ("held-out loss", "mean, plus the penalty", 4),
    "validation_accuracy": ("held-out accuracy", "mean right?", 3),
}


def draw_first_step(
    book: Book, trained: TrainingRun, trainer: Trainer, start: TrainingState, batch: Examples, gradient: Array
) -> None:
    """`gradient` is the batch's. A `trainer` other than the run's own gets cells for its settings here."""
    layers, names, row = trained.first_layers, trained.names, mapped(lambda part: part[:1], batch)
    passes = forward(layers, row.inputs, trainer.dropouts(row))
    worked, slopes = backpropagate(layers, trainer.loss, row.targets, passes)
    sentence = (
        "The first example of the first batch goes forward and back; then the whole batch updates the weights. "
        "The yellow weights are where the run starts."
    )
    page = book.page(
        "First step", "The first step, spelled out", sentence, page_columns(layers), printing="one page wide"
    )
    if is_alone := trainer is not trained.trainer:
        page.step("Settings, for this step alone")
        page.settings({**trainer.settings, **dropout_labels(trainer.dropout)})
    draw_forward(page, layers, passes, names)
    draw_backward(page, layers, worked, slopes, names, trainer.loss, row.targets)

    weights, variables = trainer.update(start, gradient)
    page.step(f"Update every weight with {trainer.optimizer.name}")
    columns = [
        # A copy, so that the first batch reads the same ranges as every later one.
        Column("weight", start.weights[:], theme.PARAMETER, "w"),
        Column("this example", flatten(slopes), theme.GRADIENT, "from above", 4),
        Column("the batch", gradient, theme.GRADIENT, "g: the mean, plus any penalty", 4),
    ]
    for name, symbol in variables.items():
        label, equation = STATE_LABELS[name], trainer.optimizer.equation_of(name)
        if symbol.ndim:
            columns.append(Column(label, symbol, equation=equation, decimals=5))
        else:
            page.matrix(symbol, label, equation=equation, decimals=5)
    columns.append(
        Column("new weight", weights, theme.PARAMETER.but(bold=True), f"w − {trainer.optimizer.equation}", 4)
    )
    page.new_line()
    _, left = page.take(4, 1, gap=0)
    rows = page.table(columns)[0].rows
    for place, name in zip(rows.tolist(), weight_names(names), strict=True):
        page.sheet.write(place, left, name, theme.NAME, 4)
    effect = "the new weights" if is_alone else "the loss on the Summary"
    page.try_this(f"change one starting weight, then look at {effect}.")


def draw_epochs(book: Book, trained: TrainingRun) -> None:
    epochs, start = trained.loop.epochs, trained.start.stopping
    if not epochs:  # It blew up in its first one.
        if start:
            columns = [counter("epoch", ["start"]), Column("running", start.running, theme.FIXED, decimals=None)]
            book.long_table("Epochs", "Each epoch", "The run did not finish one.", columns)
        return
    ends = trained.loop.ends
    columns = [counter("epoch", epochs)]
    for name, values in trained.loop.history().items():
        header, equation, decimals = _HISTORY[name]
        columns.append(Column(header, values, theme.RESULT, equation, decimals))
    columns.append(Column("penalty", ends.penalty, equation="λ₁ Σ|w| + λ₂ Σw²", decimals=4))
    if ends.stopping:
        columns += [
            Column("best so far", ends.stopping.best, equation="lowest held-out loss", decimals=4),
            Column("waited", ends.stopping.waited, equation="epochs since the best", decimals=0),
            Column("running", ends.stopping.running, equation="0 once waited reaches patience", decimals=0),
        ]
    stops = " Once running is 0, the weights stay as they are." * bool(start)
    sheet = book.table_sheet("Epochs", "Each epoch", f"An epoch is one pass over the training rows.{stops}", 14).sheet
    first = draw_header(sheet, 3, 1, columns, epochs)
    if start:
        sheet.write(first, 1, "start", INDEX)
        draw_body(
            sheet, len(columns) - 2, [Column("", one, theme.FIXED, decimals=None) for one in start], np.array([first])
        )
    draw_body(sheet, 1, columns, first + bool(start) + np.arange(epochs))
    sheet.frozen = (first - 1, 1)

    if ends.held:
        rows = trained.plan.dataset.row_numbers[trained.plan.held_out]
        columns = [
            counter("epoch", np.repeat(np.arange(1, epochs + 1), len(rows))),
            counter("row in the file", np.tile(rows, epochs)),
            *worked_columns(ends.held, trained.layers, trained.names, trained.plan.loss),
        ]
        book.long_table(
            "Held out", "The held-out rows, after each epoch", "They are scored but never learned from.", columns
        )
