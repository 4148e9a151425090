"""The workbook of `train`: its sheets, in order."""

import numpy as np

from cellgrad.engine.symbols import Input
from cellgrad.pages.book import Book
from cellgrad.pages.layers import page_columns
from cellgrad.pages.rules import formula_rule
from cellgrad.pages.tables import Column
from cellgrad.pages.training_data import draw_data, draw_fit, node_names
from cellgrad.pages.training_ending import ending_of
from cellgrad.pages.training_prediction import draw_prediction
from cellgrad.pages.training_run import TrainingRun
from cellgrad.pages.training_steps import draw_epochs, draw_first_step
from cellgrad.pages.training_summary import draw_summary
from cellgrad.pages.training_tables import draw_training_tables
from cellgrad.sheets import theme


def training_workbook(trained: TrainingRun, sentence: str, blow_up: str = "") -> Book:
    """`blow_up` says why the run was cut short, if it was."""
    book = Book(f"Learning {trained.target.name}")
    columns = max(page_columns(trained.layers), len(trained.target.names) + 6)
    summary = book.page("Summary", book.workbook.title, sentence, columns, printing="one page wide")
    ending = ending_of(trained, blow_up)
    role = theme.FIXED if isinstance(ending.stopped, Input) else theme.CALCULATED
    book.chart_tables.append(("Is there a result?", [Column("ended badly", ending.stopped, role)]))
    passed = draw_prediction(book, trained, ending)
    draw_data(book, trained)
    draw_first_step(book, trained)
    draw_training_tables(
        book, trained.plan.trainer, trained.run, trained.start, node_names(trained), True, trained.draws
    )
    draw_epochs(book, trained)
    draw_fit(book, trained)
    draw_summary(book, summary, trained, passed, ending)
    outcome = np.sum(trained.run.last("weights")) + trained.training_loss
    book.checks.rules.append(formula_rule(outcome, trained.first_layers[0].kernel, "of the training run"))
    return book
