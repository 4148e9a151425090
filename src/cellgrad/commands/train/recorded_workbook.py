"""The workbook of a run too large for formulas: its record, its trained network live, and its first step live."""

from collections.abc import Sequence

import numpy as np

from cellgrad.commands.options import dropout_labels
from cellgrad.commands.train.data_sheets import answers, watch_labels
from cellgrad.commands.train.predicting import draw_prediction
from cellgrad.commands.train.run import Predictor, TrainingRun
from cellgrad.commands.train.scaling_sheet import draw_scaling
from cellgrad.commands.train.step_sheets import draw_first_step
from cellgrad.commands.train.summary_sheet import (
    HALF,
    draw_learning,
    draw_network,
    draw_shape,
    open_summary,
    scored_rows,
)
from cellgrad.engine.symbols import Array, Input, as_symbol, value_of
from cellgrad.engine.trees import mapped
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.page import Page, setting_label
from cellgrad.layout.tables import Column, counter, fit_widths
from cellgrad.maths.training import Examples
from cellgrad.views.training_tables import draws_columns, example_columns
from cellgrad.views.weights import draw_weight_sheets, live_layers

_RECORDED = theme.FIXED.but(italic=False, bold=True, colour=theme.INK)


def recorded_workbook(trained: TrainingRun, epochs: int, sentence: str, notes: Sequence[str], cases: Array) -> Book:
    """Of a run that ended after this many `epochs`. The `notes` say what was done to the data."""
    live = trained.model()
    stored = live_layers(trained.plan.network.layers(value_of(trained.weights)))
    model = live._replace(
        features=[feature.recorded() for feature in live.features],
        target=live.target.recorded(),
        # Copies, so that the weights' own cells are those on their sheets.
        layers=[layer._replace(bias=as_symbol(layer.bias)[:]) for layer in stored],
    )
    book, page = open_summary(model, sentence)
    shown = draw_prediction(book, model, cases)
    draw_scaling(book, [*model.features, model.target])
    draw_weight_sheets(book, stored, model.names, "Layer", "The trained weights, as recorded", theme.FIXED)
    _draw_one_step(book, trained, model)
    history = {name: Input(value_of(symbol)[:epochs]) for name, symbol in trained.loop.history().items()}
    headers = (name.replace("validation_", "held-out ") for name in history)
    columns = [Column(*pair, theme.FIXED, decimals=4) for pair in zip(headers, history.values(), strict=True)]
    about = "As recorded. Training figures are running means over the epoch."
    book.long_table("Epochs", "Each epoch", about, [counter("epoch", epochs), *columns], 14)

    page.step("Settings, as recorded")
    page.fixed({setting_label(name): value for name, value in trained.plan.settings.items()})
    page.fixed(dropout_labels(trained.plan.dropout))
    page.new_line()
    draw_shape(page, trained.plan)
    _draw_result(book, page, trained)
    page.notes(notes)
    draw_learning(page, trained, history, *mapped(value_of, answers(trained)))
    draw_network(book, page, model, shown)
    page.try_this("type a row into Predict; or change the learning rate on First step, and watch the new weights.")
    return book


def _draw_result(book: Book, page: Page, trained: TrainingRun) -> None:
    page.step("Result, as recorded")
    final_loss = Input(value_of(trained.final_loss))
    page.matrix(final_loss, "final loss", _RECORDED, decimals=4)
    book.workbook.define("final_loss", final_loss)
    for label, rows in scored_rows(trained).items():
        if (score := trained.score(rows)) is not None:
            page.matrix(Input(value_of(score)), f"{label} {trained.measure}", _RECORDED)
    top, left = page.take(HALF + 3, 2)
    said = (
        "The whole run is too large for formulas, so it was trained outside the workbook, and its grey numbers are a "
        "record. Predict and First step are live."
    )
    page.sheet.write(top + 1, left, said, theme.BODY, HALF + 3)


def _draw_one_step(book: Book, trained: TrainingRun, model: Predictor) -> None:
    plan, rows, encoders = trained.plan, trained.first_batch, [*model.features, model.target]
    typed = [encoder.cells(value_of(encoder.given)[rows]) for encoder in encoders]
    *inputs, targets = (encoder.encode(cells) for encoder, cells in zip(encoders, typed, strict=True))
    draws = mapped(lambda drawn: Input(value_of(drawn)[: len(rows)]), trained.draws)
    batch = Examples(np.concatenate(inputs, axis=1), targets, draws)
    trainer = trained.trainer._replace(
        settings={name: cell for name, cell in trained.settings.items() if name != "patience"}
    )
    start = trainer.start(trained.start.weights)
    _, stepped = trainer.step(start, batch)
    draw_first_step(book, trained, trainer, start, batch, stepped.gradient)
    book.workbook.define("learning_rate", trained.settings["learning_rate"])

    layers = plan.network.layers(start.weights)
    given = [counter("row in the file", trained.split.wanted.value[rows])]
    given += [Column(encoder.name, cells) for encoder, cells in zip(encoders, typed, strict=True)]
    columns = [*given, *example_columns(stepped, trainer, layers, model.names), *draws_columns(draws, model.names)]
    about = "The rows that the first step learns from, with any holes filled. Only First step follows them."
    sheet = book.long_table("First batch", "The first batch, forward and back", about, columns, 11)
    fit_widths(sheet, given)
    watch_labels(book, sheet, encoders, typed, batch.inputs, targets)
    draw_weight_sheets(book, layers, model.names, "Start", "The starting weights, from First step")
