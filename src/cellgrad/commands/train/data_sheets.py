"""The sheets that hold a user's table: as given, as the network sees it, and as it is finally predicted."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from cellgrad.commands.train.encoding import Encoder, Labels, Numbers, Split
from cellgrad.commands.train.run import TrainingRun
from cellgrad.engine.functions import largest_position, look_up
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.rules import Rank, Rule, label_rule
from cellgrad.layout.sheet import Sheet
from cellgrad.layout.tables import INDEX, Column, counter, fit_widths
from cellgrad.views.layers import worked_columns


def _row_labels(split: Split, row_numbers: Array) -> list[Column]:
    uses = np.where(np.arange(len(split.order)) < split.training_rows, "training", "held out")
    return [Column("row in the file", row_numbers, INDEX, decimals=None), counter("use", uses)]


def draw_data(book: Book, trained: TrainingRun) -> None:
    encoders, split = [*trained.features, trained.target], trained.split
    columns = [
        Column("row in the file", split.row_numbers, INDEX, decimals=None),
        Column("trains?", split.flags, theme.FIXED, decimals=None),
        *(Column(encoder.name, encoder.raw) for encoder in encoders),
    ]
    sentence = "The columns in use; the last is the target. Change a value and the whole run follows. Sorting is safe."
    if any(encoder.fill is not None for encoder in encoders):
        sentence += " Blue cells are empty, and are filled as Scaling shows."
    sheet = book.long_table("Data", "Your data", sentence, columns)
    fit_widths(sheet, columns)
    watch_labels(book, sheet, encoders, [encoder.raw for encoder in encoders], trained.inputs, trained.targets)
    flags: Array = split.arranged(split.flags)
    holds = np.logical_and(np.min(flags[trained.training]) == 1, np.sum(flags) == split.training_rows)
    message = "The grey columns of Data have been changed. They fix which rows train, so undo that."
    book.checks.rules.append(Rule([split.flags], holds, Rank.TYPE, "split changed", message))


def watch_labels(
    book: Book, sheet: Sheet, encoders: Sequence[Encoder], typed: Sequence[Array], inputs: Array, targets: Array
) -> None:
    """Give each column of labels its drop-down list, and a rule that every row is 1 in one of its columns."""
    ends = np.cumsum([len(feature.names) for feature in encoders[:-1]])
    encoded = [*(inputs[:, begin:end] for begin, end in pairwise([0, *ends])), targets]
    for encoder, cells, columns in zip(encoders, typed, encoded, strict=True):
        if isinstance(encoder, Labels):
            sheet.choices.append((sheet.nearest(cells).area(), encoder.labels))
            book.checks.rules.append(label_rule(sheet.nearest(cells), np.sum(columns) == len(columns)))


def _workings(encoder: Encoder) -> Iterator[Column]:
    if encoder.fill is not None:
        yield Column(encoder.name, encoder.found, equation="as given", decimals=None)
        if isinstance(encoder, Labels):
            yield Column(encoder.name, encoder.marks, equation="1 if given", decimals=0, names=encoder.spelled)
        yield Column(encoder.name, encoder.given, equation="filled", decimals=None)
    if isinstance(encoder, Numbers):
        yield Column(encoder.name, encoder.gaps, equation="as given" if encoder.mean is None else "less its mean")


def draw_prepared(book: Book, trained: TrainingRun) -> None:
    split, names = trained.split, trained.names
    scaled = "less the mean, over the spread; a label is 1 in its own column"
    columns = [
        *_row_labels(split, split.wanted),
        Column("inputs", trained.inputs, equation=scaled, names=names[0]),
        Column("target", trained.targets, equation="likewise", names=names[-1]),
        *(column for encoder in (*trained.features, trained.target) for column in _workings(encoder)),
        Column("place", split.places, equation="among the rows of Data", decimals=0),
        Column("trains?", split.arranged(split.flags), equation="from Data", decimals=0),
    ]
    sentence = "Training rows first. The workings of the scaling lie to the right."
    book.long_table("Prepared", "The data as the network sees them", sentence, columns, 11)


def answers(trained: TrainingRun) -> tuple[Array, Array]:
    """Each row's actual and predicted value: in the data's units, or as class numbers from 1."""
    if isinstance(trained.target, Labels):
        return largest_position(trained.targets), largest_position(trained.fitted.passes[-1].sums)
    return trained.target.given, trained.target.decode(trained.prediction[:, 0])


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
        *worked_columns(trained.fitted, trained.layers, trained.names, trained.plan.loss),
    ]
    sheet = book.long_table(
        "Fit",
        "Every row through the trained network",
        "With the weights of the last update, and no dropout.",
        columns,
        11,
    )
    fit_widths(sheet, columns[:3])
