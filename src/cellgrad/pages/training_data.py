"""The sheets that hold a user's table: as given, as the network sees it, and as it is finally predicted."""

from itertools import pairwise
from typing import Any

import numpy as np

from cellgrad.engine.functions import look_up
from cellgrad.engine.symbols import Input, Symbol, Traced, largest_position
from cellgrad.pages.book import Book
from cellgrad.pages.encoding import Labels, Numbers, Split
from cellgrad.pages.layers import network_columns, unit_names
from cellgrad.pages.rules import Rank, Rule, label_rule
from cellgrad.pages.tables import INDEX, Column, counter, draw_body, draw_header, fit_widths
from cellgrad.pages.training_run import TrainingRun
from cellgrad.sheets import theme
from cellgrad.sheets.layout import Sheet


def node_names(trained: TrainingRun) -> list[list[str]]:
    inputs = [name for feature in trained.features for name in feature.names]
    outputs = trained.target.spelled if isinstance(trained.target, Labels) else trained.target.names
    return unit_names(trained.plan.trainer.network.sizes, inputs, outputs)


def _row_labels(split: Split, row_numbers: Symbol) -> list[Column]:
    uses = np.where(np.arange(len(split.order)) < split.training_rows, "training", "held out")
    return [Column("row in the file", row_numbers, INDEX, decimals=None), counter("use", uses)]


def draw_data(book: Book, trained: TrainingRun) -> None:
    encoders, split = [*trained.features, trained.target], trained.split
    columns = [
        Column("row in the file", split.row_numbers, INDEX, decimals=None),
        Column("trains?", split.flags, theme.FIXED, decimals=None),
    ]
    columns += [Column(encoder.name, encoder.raw) for encoder in encoders]
    sheet = book.long_table(
        "Data",
        "Your data",
        "The columns in use; the last is the target. Change a value and the whole run follows. Sorting is safe.",
        columns,
    )
    fit_widths(sheet, columns)
    sheet.choices += [
        (sheet.nearest(encoder.raw).area(), encoder.labels) for encoder in encoders if encoder.labels is not None
    ]

    _add_rules(book, trained, sheet)

    numbers = [encoder for encoder in encoders if isinstance(encoder, Numbers)]
    labelled = [encoder for encoder in encoders if isinstance(encoder, Labels)]
    page = book.page(
        "Scaling",
        "How each column is put on one scale",
        "Means and spreads come from the training rows alone, so nothing leaks from the held-out ones.",
        max(8, 4 + len(labelled)),
        column_width=17,
        printing="one page wide",
    )
    if numbers:
        page.step("Numbers", 3, numbered=False)
        means = [Input(0.0) if encoder.mean is None else encoder.mean for encoder in numbers]
        top, left = page.take(3, len(numbers) + 2)
        page.sheet.heights[top], page.sheet.widths[left] = 8, 28
        for row, (encoder, mean) in enumerate(zip(numbers, means, strict=True), top + 2):
            role = theme.FIXED if encoder.mean is None else theme.CALCULATED
            cells = [
                counter("column", [encoder.name]),
                Column("mean", mean, role, decimals=4),
                Column("spread", encoder.spread, decimals=4),
            ]
            draw_body(page.sheet, left, cells, np.array([row]))
        draw_header(page.sheet, top + 1, left, cells, 1)
    if labelled:
        page.step("Labels", len(labelled), numbered=False)
        for column in labelled:
            page.table([Column(column.name, column.labels, theme.FIXED, decimals=None)], gap=0)

    names = node_names(trained)
    columns = [
        *_row_labels(split, split.wanted),
        Column(
            "inputs",
            trained.inputs,
            equation="less the mean, over the spread; a label is 1 in its own column",
            names=names[0],
        ),
        Column("target", trained.targets, equation="likewise", names=names[-1]),
        *(
            Column(encoder.name, encoder.gaps, equation="as given" if encoder.mean is None else "less its mean")
            for encoder in numbers
        ),
        Column("place", split.places, equation="among the rows of Data", decimals=0),
        Column("trains?", split.arranged(split.flags), equation="from Data", decimals=0),
    ]
    book.long_table(
        "Prepared",
        "The data as the network sees them",
        "Training rows first. The workings of the scaling lie to the right.",
        columns,
        11,
    )


def _add_rules(book: Book, trained: TrainingRun, data: Sheet) -> None:
    split = trained.split
    ends = np.cumsum([len(feature.names) for feature in trained.features])
    encoded = [trained.inputs[:, begin:end] for begin, end in pairwise([0, *ends])]
    for encoder, columns in zip([*trained.features, trained.target], [*encoded, trained.targets], strict=True):
        if isinstance(encoder, Labels):
            book.checks.rules.append(label_rule(data.nearest(encoder.raw), np.sum(columns) == len(columns)))
    flags: Traced = split.arranged(split.flags)
    holds = np.logical_and(np.min(flags[trained.training]) == 1, np.sum(flags) == split.training_rows)
    message = "The grey columns of Data have been changed. They fix which rows train, so undo that."
    book.checks.rules.append(Rule([split.flags], holds, Rank.TYPE, "split changed", message))


def answers(trained: TrainingRun) -> tuple[Any, Any]:
    """Each row's actual and predicted value: in the data's units, or as class numbers from 1."""
    if isinstance(trained.target, Labels):
        return largest_position(trained.targets), largest_position(trained.fitted[f"sums {len(trained.layers)}"])
    return trained.split.arranged(trained.target.raw), trained.target.decode(trained.prediction[:, 0])


def draw_fit(book: Book, trained: TrainingRun) -> None:
    actual, predicted = answers(trained)
    if isinstance(trained.target, Labels):
        columns = [
            Column("predicted", look_up(trained.target.labels, predicted), theme.RESULT, "its label", None),
            Column("predicted class", predicted, equation="the top output", decimals=0),
            Column("actual class", actual, equation="from 1", decimals=0),
        ]
    else:
        columns = [
            Column("predicted", predicted, theme.RESULT, "p × spread + mean"),
            Column("actual", actual, equation="as given"),
            Column("miss", trained.misses, equation="p − y, scaled"),
        ]
    columns = [
        *_row_labels(trained.split, Input(trained.split.wanted.value)),
        *columns,
        *network_columns(trained.fitted, trained.layers, node_names(trained), trained.plan.trainer.loss),
    ]
    sheet = book.long_table(
        "Fit",
        "Every row through the trained network",
        "With the weights of the last update, and no dropout.",
        columns,
        11,
    )
    fit_widths(sheet, columns[:3])
