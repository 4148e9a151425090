"""The workbook of a run too large for formulas: its record, its trained network live, and its first step live."""

from collections.abc import Sequence

import numpy as np

from cellgrad.engine.symbols import Input, as_symbol
from cellgrad.pages.book import Book
from cellgrad.pages.layers import network_columns
from cellgrad.pages.page import Page, setting_label
from cellgrad.pages.prediction import draw_weight_sheets, live_layers
from cellgrad.pages.tables import Column, counter, fit_widths
from cellgrad.pages.training_data import answers, watch_labels
from cellgrad.pages.training_prediction import draw_prediction
from cellgrad.pages.training_run import Model, TrainingRun
from cellgrad.pages.training_scaling import draw_scaling
from cellgrad.pages.training_steps import draw_first_step
from cellgrad.pages.training_summary import (
    HALF,
    draw_learning,
    draw_network,
    draw_shape,
    open_summary,
    scored_rows,
)
from cellgrad.pages.training_tables import split_step
from cellgrad.sheets import theme

_RECORDED = theme.FIXED.but(italic=False, bold=True, colour=theme.INK)


def recorded_workbook(trained: TrainingRun, epochs: int, sentence: str, notes: Sequence[str]) -> Book:
    """Of a run that ended after this many `epochs`. The `notes` say what was done to the data."""
    live = trained.model()
    stored = live_layers(trained.plan.trainer.network.layers(trained.run.state["weights"]))
    model = live._replace(
        features=[feature.recorded() for feature in live.features],
        target=live.target.recorded(),
        # Copies, so that the weights' own cells are those on their sheets.
        layers=[layer._replace(bias=as_symbol(layer.bias)[:]) for layer in stored],
    )
    book, page = open_summary(model, sentence)
    passed = draw_prediction(book, model)
    draw_scaling(book, [*model.features, model.target])
    draw_weight_sheets(book, stored, model.names, "Layer", "The trained weights, as recorded", theme.FIXED)
    _draw_one_step(book, trained, model)
    history = {name: Input(symbol.value[:epochs]) for name, symbol in trained.history().items()}
    headers = (name.replace("validation_", "held-out ") for name in history)
    columns = [Column(*pair, theme.FIXED, decimals=4) for pair in zip(headers, history.values(), strict=True)]
    about = "As recorded. Training figures are running means over the epoch."
    book.long_table("Epochs", "Each epoch", about, [counter("epoch", epochs), *columns], 14)

    page.step("Settings, as recorded")
    page.fixed({setting_label(name): value for name, value in trained.plan.settings.items()})
    page.new_line()
    draw_shape(page, trained.plan)
    _draw_result(book, page, trained)
    page.notes(notes)
    draw_learning(page, trained, history, *(symbol.value for symbol in answers(trained)))
    draw_network(book, page, model, passed)
    page.try_this("type a row into Predict; or change the learning rate on First step, and watch the new weights.")
    return book


def _draw_result(book: Book, page: Page, trained: TrainingRun) -> None:
    page.step("Result, as recorded")
    final_loss = Input(trained.final_loss.value)
    page.matrix(final_loss, "final loss", _RECORDED, decimals=4)
    book.workbook.define("final_loss", final_loss)
    for label, rows in scored_rows(trained).items():
        if (score := trained.score(rows)) is not None:
            page.matrix(Input(score.value), f"{label} {trained.measure}", _RECORDED)
    top, left = page.take(HALF + 3, 2)
    said = (
        "The whole run is too large for formulas, so it was trained outside the workbook, and its grey numbers are a "
        "record. Predict and First step are live."
    )
    page.sheet.write(top + 1, left, said, theme.BODY, HALF + 3)


def _draw_one_step(book: Book, trained: TrainingRun, model: Model) -> None:
    plan, rows, encoders = trained.plan, trained.first_batch, [*model.features, model.target]
    typed = [encoder.cells(encoder.given.value[rows]) for encoder in encoders]
    *inputs, targets = (encoder.encode(cells) for encoder, cells in zip(encoders, typed, strict=True))
    batch = {"inputs": np.concatenate(inputs, axis=1), "targets": targets}
    batch |= {name: Input(draws.value[: len(rows)]) for name, draws in trained.draws.items()}
    weights = trained.start["weights"]
    settings = {name: symbol for name, symbol in trained.settings.items() if name != "patience"}
    start = {"weights": weights, **plan.trainer.optimizer.start(weights.size, settings)}
    named = plan.trainer.step(start, batch, settings)
    draw_first_step(book, trained, named, start, settings)
    book.workbook.define("learning_rate", settings["learning_rate"])

    layers = plan.trainer.network.layers(weights)
    given = [counter("row in the file", trained.split.wanted.value[rows])]
    given += [Column(encoder.name, cells) for encoder, cells in zip(encoders, typed, strict=True)]
    columns = [*given, *network_columns(split_step(named)[0], layers, model.names, plan.trainer.loss)]
    about = "The rows that the first step learns from, with any holes filled. Only First step follows them."
    sheet = book.long_table("First batch", "The first batch, forward and back", about, columns, 11)
    fit_widths(sheet, given)
    watch_labels(book, sheet, encoders, typed, batch["inputs"], targets)
    draw_weight_sheets(book, layers, model.names, "Start", "The starting weights, from First step")
