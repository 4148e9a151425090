"""Rows in the data's own units and labels, and the numbers that a model reads for them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.symbols import Array, Input, Symbol, apply, value_of
from cellgrad.layout import theme
from cellgrad.layout.rules import NOT_A_NUMBER, UNKNOWN_LABEL, Fillable
from cellgrad.layout.tables import Column


class Question(NamedTuple):
    """One input of a model. Its labels and its fill have their cells on some other sheet."""

    name: str
    labels: Array | None = None
    fill: Array | None = None  # What an empty cell stands for.
    scaled: Callable[[Array], Array] | None = None

    @property
    def names(self) -> list[str]:
        return [self.name] if self.labels is None else [f"{self.name}: {label}" for label in spelled(self.labels)]


def spelled(labels: Array) -> list[str]:
    return [str(label) if isinstance(label, str | bool) else f"{label:.15g}" for label in value_of(labels).tolist()]


def as_labels(labels: Sequence[str | float]) -> Array:
    """Cells of text; or of numbers, if they all are."""
    is_text = any(isinstance(label, str | bool) for label in labels)
    return Input(np.array(spelled(np.array(labels, object)), object) if is_text else np.array(labels, float))


def marks(given: Array, labels: Array) -> Array:
    """A column of 1s and 0s for each label."""
    column = given[..., None]
    # = would ignore letter case, and in some programs read * and ? as wildcards.
    same = apply(operations.SAME_TEXT, column, labels) if labels.dtype == object else column == labels
    return np.where(same, 1.0, 0.0)


def filled_with(cells: Array, fill: Array | str) -> Array:
    """A formula would otherwise read an empty cell as 0."""
    values = np.where(np.equal(value_of(cells), np.array(None)), np.array(value_of(fill), object), value_of(cells))
    return apply(
        operations.IF,
        cells == "",
        fill,
        cells,
        value=values.astype(value_of(fill).dtype if isinstance(fill, Symbol) else object),
    )


def _given(question: Question, cells: Array) -> Array:
    if question.fill is not None:
        return filled_with(cells, question.fill)
    return filled_with(cells, "") if question.labels is not None and question.labels.dtype == float else cells


def _encoded(question: Question, given: Array) -> Array:
    if question.labels is not None:
        return marks(given, question.labels)
    number = question.scaled(given) if question.scaled else given
    return apply(operations.IF, apply(operations.IS_NUMBER, given), number, "", value=value_of(number))[:, None]


class Cases:
    """`rows` has a column for each question, with None for an empty cell."""

    def __init__(self, questions: Sequence[Question], rows: Array) -> None:
        self.questions, self.count = questions, len(rows)
        self.names = [name for question in questions for name in question.names]
        self.is_plain = all(part is None for question in questions for part in question[1:])
        if self.is_plain:
            self.encoded: Array = Input(rows.astype(float))
            self.columns = [Column("inputs", self.encoded, equation="in this order", names=self.names)]
            return
        self.columns = [_typed(question, values) for question, values in zip(questions, rows.T, strict=True)]
        self.given = [_given(one, typed.symbol) for one, typed in zip(questions, self.columns, strict=True)]
        self.encoded = np.concatenate(list(map(_encoded, questions, self.given)), axis=1)

    @property
    def workings(self) -> list[Column]:
        equation = "a label is 1 in its own column" if len(self.names) > len(self.questions) else "filled and scaled"
        return (
            []
            if self.is_plain
            else [Column("as the model reads them", self.encoded, equation=equation, names=self.names)]
        )

    def check(self, otherwise: Array | str) -> Array:
        """For each row, words on what is wrong with its inputs."""
        ends = np.cumsum([len(question.names) for question in self.questions])
        found = [
            np.sum(self.encoded[:, end - len(question.names) : end], axis=1)
            for question, end in zip(self.questions, ends, strict=True)
            if question.labels is not None
        ]
        if found:
            pairs = zip(self.questions, self.given, strict=True)
            empties = [np.where(given == "", 1, 0) for one, given in pairs if one.labels is not None]
            words = np.where(sum(empties[1:], empties[0]) > 0, "empty label", UNKNOWN_LABEL)
            otherwise = np.where(sum(found[1:], found[0]) == len(found), otherwise, words)
        return np.where(apply(operations.COUNT, self.encoded) == len(self.names), otherwise, NOT_A_NUMBER)


def _as_text(cell: str | float) -> str:
    return cell if isinstance(cell, str) else f"{cell:.15g}"


def _typed(question: Question, values: Array) -> Column:
    is_text = question.labels is not None and question.labels.dtype == object
    convert = _as_text if is_text else float
    cells = [None if cell is None else convert(cell) for cell in values.tolist()]
    kind = Input if question.fill is None else Fillable
    symbol = kind(np.array(cells, object if is_text or question.fill is not None else float))
    hint = "a number" if question.labels is None else "from the list"
    return Column(question.name, symbol, theme.EDITABLE, hint + ", or empty" * (question.fill is not None))
