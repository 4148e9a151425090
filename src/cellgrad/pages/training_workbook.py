"""The workbook of a run that is all in formulas: its sheets, in order."""

from collections.abc import Sequence

import numpy as np

from cellgrad.engine.symbols import Input
from cellgrad.pages.book import Book
from cellgrad.pages.rules import formula_rule
from cellgrad.pages.tables import Column
from cellgrad.pages.training_data import draw_data, draw_fit, draw_prepared
from cellgrad.pages.training_ending import ending_of
from cellgrad.pages.training_prediction import draw_prediction
from cellgrad.pages.training_run import TrainingRun
from cellgrad.pages.training_scaling import draw_scaling
from cellgrad.pages.training_steps import draw_epochs, draw_first_step
from cellgrad.pages.training_summary import draw_summary, open_summary
from cellgrad.pages.training_tables import draw_training_tables
from cellgrad.sheets import theme


def training_workbook(trained: TrainingRun, sentence: str, notes: Sequence[str], blow_up: str = "") -> Book:
    """The `notes` say what was done to the data, and `blow_up` why the run was cut short, if it was."""
    book, summary = open_summary(trained.model(), sentence)
    ending = ending_of(trained, blow_up)
    role = theme.FIXED if isinstance(ending.stopped, Input) else theme.CALCULATED
    book.chart_tables.append(("Is there a result?", [Column("ended badly", ending.stopped, role)]))
    passed = draw_prediction(book, trained.model(), ending)
    draw_data(book, trained)
    draw_scaling(book, [*trained.features, trained.target])
    draw_prepared(book, trained)
    steps = trained.run.having("gradient")[0][0]
    batch = {name: steps[name][0] for name in ("inputs", "targets", "gradient", *trained.draws)}
    draw_first_step(book, trained, batch, trained.start, trained.settings)
    draw_training_tables(book, trained.plan.trainer, trained.run, trained.start, trained.names, True, trained.draws)
    draw_epochs(book, trained)
    draw_fit(book, trained)
    draw_summary(book, summary, trained, passed, ending, notes)
    outcome = np.sum(trained.run.last("weights")) + trained.training_loss
    book.checks.rules.append(formula_rule(outcome, trained.first_layers[0].kernel, "of the training run"))
    return book
