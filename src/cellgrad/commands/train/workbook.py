"""The workbook of a run that is all in formulas: its sheets, in order."""

from collections.abc import Sequence

import numpy as np

from cellgrad.commands.train.data_sheets import draw_data, draw_fit, draw_prepared
from cellgrad.commands.train.ending import ending_of
from cellgrad.commands.train.predicting import draw_prediction
from cellgrad.commands.train.run import TrainingRun
from cellgrad.commands.train.scaling_sheet import draw_scaling
from cellgrad.commands.train.step_sheets import draw_epochs, draw_first_step
from cellgrad.commands.train.summary_sheet import draw_summary, open_summary
from cellgrad.engine.symbols import Array, Input
from cellgrad.engine.trees import mapped
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.rules import formula_rule
from cellgrad.layout.tables import Column
from cellgrad.views.training_tables import draw_training_tables


def training_workbook(trained: TrainingRun, sentence: str, notes: Sequence[str], cases: Array, blow_up: str) -> Book:
    """The `notes` say what was done to the data, `cases` go on Predict, and `blow_up` says why a run was cut short."""
    book, summary = open_summary(trained.model(), sentence)
    ending = ending_of(trained, blow_up)
    role = theme.FIXED if isinstance(ending.stopped, Input) else theme.CALCULATED
    book.chart_tables.append(("Is there a result?", [Column("ended badly", ending.stopped, role)]))
    # Straight from the last update, where each unit's weights lie along a row as a case's inputs do.
    shown = draw_prediction(
        book, trained.model()._replace(layers=trained.plan.network.layers(trained.weights)), cases, ending
    )
    draw_data(book, trained)
    draw_scaling(book, [*trained.features, trained.target])
    draw_prepared(book, trained)
    steps = trained.loop.steps
    batch, gradient = mapped(lambda part: part[0], (steps.parts[0].outputs.examples, steps.parts[0].outputs.gradient))
    draw_first_step(book, trained, trained.trainer, trained.start, batch, gradient)
    draw_training_tables(book, trained.trainer, steps, trained.start, trained.names, trained.draws)
    draw_epochs(book, trained)
    draw_fit(book, trained)
    draw_summary(book, summary, trained, shown, ending, notes)
    outcome = np.sum(trained.weights) + trained.training_loss
    book.checks.rules.append(formula_rule(outcome, trained.first_layers[0].kernel, "of the training run"))
    return book
