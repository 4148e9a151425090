"""The first step of a training run, spelled out like a lesson; and the end of every epoch."""

import numpy as np

from cellgrad.engine.runs import Named
from cellgrad.maths.network import backpropagate, flatten
from cellgrad.maths.optimizers import STATE_EQUATIONS
from cellgrad.pages.book import Book
from cellgrad.pages.layers import draw_backward, draw_forward, network_columns, page_columns
from cellgrad.pages.tables import INDEX, Column, counter, draw_body, draw_header
from cellgrad.pages.training_run import TrainingRun
from cellgrad.pages.training_tables import weight_names
from cellgrad.sheets import theme


def draw_first_step(book: Book, trained: TrainingRun, batch: Named, start: Named, settings: Named) -> None:
    """`batch` holds the first step's data and its gradient. Settings other than the run's own get their cells here."""
    trainer, layers, names = trained.plan.trainer, trained.first_layers, trained.names
    row = {name: batch[name][:1] for name in ("inputs", "targets", *trained.draws)}
    named = backpropagate(layers, row["inputs"], row["targets"], trainer.loss, trainer.dropouts(row, settings))
    sentence = (
        "The first example of the first batch goes forward and back; then the whole batch updates the weights. "
        "The yellow weights are where the run starts."
    )
    page = book.page(
        "First step", "The first step, spelled out", sentence, page_columns(layers), printing="one page wide"
    )
    is_alone = settings is not trained.settings
    if is_alone:
        page.step("Settings, for this step alone")
        page.settings(settings)
    draw_forward(page, layers, row["inputs"], named | row, names)
    draw_backward(page, layers, named, names, trainer.loss, row["targets"])

    gradient, numbers = batch["gradient"], range(1, len(layers) + 1)
    update = trainer.update(gradient, start, settings)
    page.step(f"Update every weight with {trainer.optimizer.name}")
    columns = [
        # A copy, so that the first batch reads the same ranges as every later one.
        Column("weight", start["weights"][:], theme.PARAMETER, "w"),
        Column(
            "this example",
            flatten(*([named[f"{part}_gradient {n}"] for n in numbers] for part in ("kernel", "bias"))),
            theme.GRADIENT,
            "from above",
            4,
        ),
        Column("the batch", gradient, theme.GRADIENT, "g: the mean, plus any penalty", 4),
    ]
    for name, symbol in update.items():
        if name in STATE_EQUATIONS and symbol.ndim:
            columns.append(Column(name, symbol, equation=STATE_EQUATIONS[name], decimals=5))
        elif name in STATE_EQUATIONS:
            page.matrix(symbol, name, equation=STATE_EQUATIONS[name], decimals=5)
    columns.append(
        Column("new weight", update["weights"], theme.PARAMETER.but(bold=True), f"w − {trainer.optimizer.equation}", 4)
    )
    page.new_line()
    _, left = page.take(4, 1, gap=0)
    rows = page.table(columns)[0].rows
    for place, name in zip(rows.tolist(), weight_names(names), strict=True):
        page.sheet.write(place, left, name, theme.NAME, 4)
    effect = "the new weights" if is_alone else "the loss on the Summary"
    page.try_this(f"change one starting weight, then look at {effect}.")


def draw_epochs(book: Book, trained: TrainingRun) -> None:
    history = trained.history()
    if not history:  # It blew up in its first epoch.
        if "running" in trained.start:
            running = Column("running", trained.start["running"], theme.FIXED, decimals=None)
            book.long_table(
                "Epochs", "Each epoch", "The run did not finish one.", [counter("epoch", ["start"]), running]
            )
        return
    ends, epochs = trained.run.results[trained.end_of_epoch], len(history["loss"])
    shown = {
        "loss": ("loss", theme.RESULT, "mean of its batches, plus the penalty", 4),
        "accuracy": ("accuracy", theme.RESULT, "mean of its batches", 3),
        "validation_loss": ("held-out loss", theme.RESULT, "mean, plus the penalty", 4),
        "validation_accuracy": ("held-out accuracy", theme.RESULT, "mean right?", 3),
        "penalty": ("penalty", theme.CALCULATED, "λ₁ Σ|w| + λ₂ Σw²", 4),
        "best": ("best so far", theme.CALCULATED, "lowest held-out loss", 4),
        "waited": ("waited", theme.CALCULATED, "epochs since the best", 0),
        "running": ("running", theme.CALCULATED, "0 once waited reaches patience", 0),
    }
    values = ends | history
    columns = [
        counter("epoch", epochs),
        *(Column(shown[name][0], values[name], *shown[name][1:]) for name in shown if name in values),
    ]
    stops = " Once running is 0, the weights stay as they are." * ("running" in ends)
    sheet = book.table_sheet("Epochs", "Each epoch", f"An epoch is one pass over the training rows.{stops}", 14).sheet
    first = draw_header(sheet, 3, 1, columns, epochs)
    if "running" in ends:
        sheet.write(first, 1, "start", INDEX)
        start = [Column("", trained.start[name], theme.FIXED, decimals=None) for name in ("best", "waited", "running")]
        draw_body(sheet, len(columns) - 2, start, np.array([first]))
    draw_body(sheet, 1, columns, first + ("running" in ends) + np.arange(epochs))
    sheet.frozen = (first - 1, 1)

    if held := len(trained.plan.held_out):
        per_row = {name: symbol for name, symbol in ends.items() if name not in shown}
        rows = trained.plan.dataset.row_numbers[trained.plan.held_out]
        columns = [
            counter("epoch", np.repeat(np.arange(1, epochs + 1), held)),
            counter("row in the file", np.tile(rows, epochs)),
        ]
        columns += network_columns(per_row, trained.layers, trained.names, trained.plan.trainer.loss)
        book.long_table(
            "Held out", "The held-out rows, after each epoch", "They are scored but never learned from.", columns
        )
