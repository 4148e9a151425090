"""The sheet that colleagues use: a row per case, with its inputs, its own check and its answer."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.functions import largest_position, look_up, unless
from cellgrad.engine.symbols import Array, apply
from cellgrad.layout import theme
from cellgrad.layout.addresses import Area
from cellgrad.layout.book import Book
from cellgrad.layout.rules import OUT_OF_RANGE
from cellgrad.layout.sheet import Condition
from cellgrad.layout.tables import Column, counter, fit_widths
from cellgrad.maths.activations import exponentials, sigmoid
from cellgrad.views.cases import Cases

FIRST_ROW = 6
_NOT_FILLED = "fill whole row"
_OUTPUTS_BEFORE_INPUTS = 10  # More would push the inputs off the screen.
_WATCHED_WORKINGS = 8  # A row that is filled only in part lacks its far end.


class Decision(NamedTuple):
    """Of each case's outputs: the class, and how sure the model is."""

    answers: Array
    probabilities: Array | None
    workings: Sequence[Column] = ()


def decide(
    outputs: Array,
    kind: Literal["probabilities", "scores", "logits"],
    classes: Array | None,
    ranked: Array | None = None,
) -> Decision:
    """With no `classes`, an answer is a number from 0. `ranked` orders as the outputs do, without their ties."""
    probabilities, workings = None, []
    if outputs.shape[1] == 1:
        second = sigmoid(outputs[:, 0]) if kind == "logits" else outputs[:, 0]
        places = np.where(outputs[:, 0] > (0.5 if kind == "probabilities" else 0), 2, 1)
        probabilities = np.maximum(second, 1 - second)
    else:
        places, probabilities = largest_position(outputs if ranked is None else ranked), np.max(outputs, axis=1)
        if kind == "logits":
            workings = [Column("exponentials", raised := exponentials(outputs), equation="e = exp(z − max z)")]
            probabilities = 1 / np.sum(raised, axis=1)
    answers = places - 1 if classes is None else look_up(classes, places)
    return Decision(answers, None if kind == "scores" else probabilities, workings)


class Outcome(NamedTuple):
    outputs: Array  # A row per case. They have cells among the workings, at the far end.
    names: Sequence[str]
    workings: Sequence[Column]
    decision: Decision | None = None
    stops: Sequence[tuple[Array, Array | str]] = ()  # When there is no result, and the words for that.
    note: Array | None = None


def unchecked(columns: Sequence[Column]) -> list[Column]:
    """For workings that end in the outputs, which are no result until their row is checked."""
    return [*columns[:-1], columns[-1]._replace(header="outputs, unchecked", style=theme.CALCULATED)]


class Predictions(NamedTuple):
    is_sound: Array
    answers: Array  # The classes, or else the outputs; as shown, so words may stand in their place.


def _check(cases: Cases, outcome: Outcome, workings: Sequence[Column]) -> Array:
    """Each row checks itself, so that a filled-down row does too."""
    outputs = outcome.outputs
    check = np.where(apply(operations.COUNT, outputs) == outputs.shape[1], theme.RIGHT_MARK, OUT_OF_RANGE)
    parts = [column.symbol.reshape(cases.count, -1) for column in workings[-_WATCHED_WORKINGS:]]
    counts = [apply(operations.COUNT_FILLED, part, value=np.full(cases.count, part.shape[1])) for part in parts]
    is_whole = sum(counts[1:], counts[0]) == sum(part.shape[1] for part in parts)
    if cases.is_plain:
        check = cases.check(np.where(is_whole, _stopped(outcome, check), _NOT_FILLED))
    else:
        check = np.where(is_whole, cases.check(_stopped(outcome, check)), _NOT_FILLED)
    return check


def _stopped(outcome: Outcome, check: Array) -> Array:
    for is_stopped, words in outcome.stops:
        check = np.where(is_stopped, words, check)
    return check


def draw_predictions(book: Book, title: str, sentence: str, cases: Cases, outcome: Outcome) -> Predictions:
    decision = outcome.decision
    workings = [*cases.workings, *outcome.workings, *(decision.workings if decision else ())]
    check = _check(cases, outcome, workings)
    words, is_unsound = np.where(check == "", _NOT_FILLED, check), check != theme.RIGHT_MARK
    shown = unless(is_unsound[:, None], words[:, None], outcome.outputs)
    style = theme.RESULT.but(bold=not decision)
    results, outputs = [], Column("outputs" if shown.shape[1] > 1 else "output", shown, style, "", 4, outcome.names)
    if decision:
        results.append(
            Column("answer", unless(is_unsound, words, decision.answers), theme.RESULT, "the top class", None)
        )
    if decision and decision.probabilities is not None:
        equation = "by softmax" if decision.workings else "of that class"
        results.append(Column("probability", unless(is_unsound, words, decision.probabilities), style, equation))
    notes = []
    if outcome.note is not None:
        warning = theme.Style(theme.VERMILION, size=10, bold=True, horizontal="center", grid=True)
        notes = [Column("beware", np.where(is_unsound, "", outcome.note), warning)]
    is_late = shown.shape[1] > _OUTPUTS_BEFORE_INPUTS or (decision and not cases.is_plain)
    front = [counter("case", cases.count), Column("check", check), *results, *[outputs] * (not is_late)]
    typed = [*cases.columns, *notes, *[outputs] * bool(is_late)]
    sheet = book.long_table("Predict", title, sentence, [*front, *typed, *workings], 11)
    assert sheet.frozen[0] + 1 == FIRST_ROW
    blocks = [sheet.nearest(column.symbol) for column in cases.columns]
    for column in (*results, *notes, *(() if cases.is_plain else cases.columns)):
        fit_widths(sheet, [column], int(sheet.nearest(column.symbol).columns[0]))
    sheet.widths.update({1: 7, 2: 14} | {int(sheet.nearest(note.symbol).columns[0]): 27 for note in notes})
    for column in (*results, outputs):
        block = sheet.nearest(column.symbol)
        block.instead = "cause"
        if column.decimals and column.symbol.dtype == object:
            block.style = block.style.but(number_format="0.000")
    if decision and decision.probabilities is not None:
        sheet.highlights.append((sheet.nearest(results[-1].symbol).area(), "bars"))
    for question, block in zip(cases.questions, blocks, strict=False):
        if question.labels is not None:
            sheet.choices.append((block.area(), question.labels))
            block.style = block.style.but(number_format="@") if question.labels.dtype == object else block.style
    sheet.conditions.append(Condition([sheet.nearest(check).area()], f'{{cell}}<>"{theme.RIGHT_MARK}"', "alarm"))
    book.checks.by_row(blocks, sheet.nearest(check))
    book.workbook.define("inputs", sheet.region(Area(*blocks[0].area()[:2], *blocks[-1].area()[2:])))
    book.workbook.define("outputs", shown)
    return Predictions(check == theme.RIGHT_MARK, results[0].symbol if decision else shown)
