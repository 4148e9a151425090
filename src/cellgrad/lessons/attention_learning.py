"""Attention that learns where to look, from nothing but what its output should be."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.gradients import gradients
from cellgrad.engine.scanning import scan
from cellgrad.engine.symbols import Array, Input, copy_of
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series, counting
from cellgrad.layout.lesson_page import unless_blown_up
from cellgrad.layout.page import inputs
from cellgrad.layout.tables import Column, counter
from cellgrad.lessons.attention_steps import root_of
from cellgrad.lessons.cat_sentence import CAT, CHANNELS, FEATURES, IT, MILK, WORDS, Sentence, percent, unless_overflowed
from cellgrad.maths.attention import Attended, attend
from cellgrad.maths.losses import TEXTBOOK_LOSSES
from cellgrad.maths.optimizers import downhill

UPDATES = 15
_NUMBERED = ("1", "2")  # Learned queries and keys have no names of their own.

Kernels = tuple[Array, ...]  # Wq and Wk.


class Update(NamedTuple):
    query: Array
    keys: Array
    attended: Attended
    loss: Array
    slopes: tuple[Array, ...]  # At the output, attention, scores, products, query, keys, Wq and Wk.
    kernels: Kernels


class _Task(NamedTuple):
    embeddings: Array
    values: Array
    target: Array
    settings: Mapping[str, Array]

    def update(self, kernels: Kernels, _number: object = None) -> tuple[Kernels, Update]:
        query, keys = self.embeddings[IT, None] @ kernels[0], self.embeddings @ kernels[1]
        attended = attend(query, keys, self.values, root_of(len(_NUMBERED)), guarded=False)
        loss = TEXTBOOK_LOSSES["mean_squared_error"].function(self.target, attended.outputs)
        passed = [attended.outputs, attended.weights, attended.scores, query @ keys.mT, query, keys]
        slopes = gradients(loss, kernels, passed)
        moved = tuple(downhill(kernel, slopes[kernel], self.settings["learning_rate"]) for kernel in kernels)
        return moved, Update(query, keys, attended, loss, tuple(slopes[one] for one in (*passed, *kernels)), moved)


def _stages(update: Update) -> dict[str, list[Column]]:
    """Every quantity of an update, or of them all, under the heading of its step."""
    scores, raised, weights, output = update.attended
    at_output, at_weights, at_scores, at_products, at_query, at_keys, at_wq, at_wk = update.slopes
    pink, blue = theme.GRADIENT, theme.PARAMETER
    return {
        "Forward": [
            Column("query q", update.query, equation="x·Wq, for “it”", names=_NUMBERED),
            Column("keys K", update.keys, equation="X·Wk", names=_NUMBERED),
            Column("scores s", scores, equation="q·Kᵀ / √2", names=WORDS),
            Column("e", raised, equation="exp(s)", names=WORDS),
            Column("attention a", weights, theme.RESULT, "e / Σe", names=WORDS),
            Column("output o", output, equation="a·V", names=CHANNELS),
            Column("loss E", update.loss, theme.RESULT, "mean (o − y)²"),
        ],
        "Back": [
            Column("∂E/∂o", at_output, pink, "2 (o − y) / 2", names=CHANNELS),
            Column("∂E/∂a", at_weights, pink, "∂E/∂o·Vᵀ", names=WORDS),
            Column("∂E/∂s", at_scores, pink, "a (∂E/∂a − Σ a ∂E/∂a)", names=WORDS),
            Column("∂E/∂(q·Kᵀ)", at_products, pink, "∂E/∂s / √2", names=WORDS),
            Column("∂E/∂q", at_query, pink, "∂E/∂(q·Kᵀ)·K", names=_NUMBERED),
            Column("∂E/∂K", at_keys, pink, "∂E/∂(q·Kᵀ)ᵀ·q", names=_NUMBERED),
        ],
        "Update": [
            Column("∂E/∂Wq", at_wq, pink, "xᵀ·∂E/∂q", names=_NUMBERED),
            Column("∂E/∂Wk", at_wk, pink, "Xᵀ·∂E/∂K", names=_NUMBERED),
            Column("new Wq", update.kernels[0], blue, "Wq − rate × ∂E/∂Wq", names=_NUMBERED),
            Column("new Wk", update.kernels[1], blue, "Wk − rate × ∂E/∂Wk", names=_NUMBERED),
        ],
    }


def draw(book: Book, given: Sentence) -> None:
    embeddings, values = (copy_of(one) for one in (given.embeddings, given.embeddings @ given.value_kernel))
    task = _Task(embeddings, values, Input([[2, 0]]), inputs(learning_rate=0.5))
    start: Kernels = (
        Input([[0.1, -0.2], [0.3, 0.1], [-0.1, 0.2], [0.4, 0.3]]),
        Input([[-0.3, 0.1], [0.4, 0.3], [0.2, -0.1], [0.1, 0.2]]),
    )
    _, run = scan(task.update, start, np.arange(UPDATES))
    _draw_progress(book, task, start, run)
    _draw_first_update(book, task, start)
    columns = [counter("update", UPDATES)]
    for column in (column for stage in _stages(run).values() for column in stage):
        rows = _row_names(column.symbol[0])
        names = [f"{row} {name}" for row in rows for name in column.names] or column.names
        columns.append(column._replace(names=names))
    sentence = "A row per update: forward, back by the chain rule, then the new weights."
    book.long_table("Updates", "Every update, worked out", sentence, columns)


def _row_names(matrix: Array) -> tuple[str, ...]:
    return {len(WORDS): WORDS, len(FEATURES): FEATURES}.get(len(matrix), ())


def _draw_progress(book: Book, task: _Task, start: Kernels, run: Update) -> None:
    sentence = (
        "Wq and Wk now start small and meaningless. Nothing says which word “it” should look at, only what its output "
        "should be. Gradient descent finds the word."
    )
    page = book.lesson("Learn", "Learning where to look", sentence, 24)
    page.step("Start here", 8)
    page.matrix(start[0], "starting Wq", theme.PARAMETER, row_names=FEATURES, column_names=_NUMBERED)
    page.matrix(start[1], "starting Wk", theme.PARAMETER, column_names=_NUMBERED)
    page.new_line()
    page.matrix(
        task.target, "target y", equation="the output wanted", row_names=["“it” should be"], column_names=CHANNELS
    )
    page.settings(task.settings)
    page.new_line()
    page.matrix(
        task.embeddings,
        "embeddings X",
        equation="from the Attention sheet",
        decimals=None,
        row_names=WORDS,
        column_names=FEATURES,
    )
    page.matrix(task.values, "values V", equation="likewise", decimals=None, column_names=CHANNELS)

    page.step("Watch the attention of “it” move", 7)
    numbers, weights, losses = counter("update", UPDATES), run.attended.weights[:, 0], run.loss[:, 0]
    columns = [numbers, Column("attention, before updating", weights, theme.RESULT, decimals=2, names=WORDS)]
    blocks = page.table([*columns, Column("loss", losses)])
    page.sheet.heights.pop(5, None)  # The table's spacer would squash the labels beside it.
    page.sheet.highlights.append((blocks[1].area(), "count"))
    page.step("The same, as a chart", 7, numbered=False)
    page.story.pop()
    series = [Series(word, numbers.symbol, weights[:, place]) for place, word in enumerate(WORDS)]
    page.chart_at(Chart("", series, counting("update", UPDATES), Axis("attention", 0, 1)), *page.take(7, 18), 7, 18)
    outcome = text(
        *("The attention of “it” on “cat” goes from ", percent(weights[0, CAT]), " to ", percent(weights[-1, CAT])),
        *(", and on “milk” from ", percent(weights[0, MILK]), " to ", percent(weights[-1, MILK])),
        *(". The loss goes from ", quote(losses[0], 2), " to ", quote(losses[-1], 2), "."),
    )
    page.conclude(
        unless_overflowed(unless_blown_up(outcome, losses[-1]), losses[0]),
        f"ask for a drink: type 0 and 2 in {page.cells(task.target)}. Which word is found? "
        f"Then type 0 in all of {page.cells(start[0])} and {page.cells(start[1])}. Why is nothing learned?",
    )


def _draw_first_update(book: Book, task: _Task, start: Kernels) -> None:
    sentence = (
        "The first update of the Learn sheet. ∂E/∂s is negative where more of a word's value would lower the loss, "
        "and descent pushes that score up."
    )
    page = book.lesson("First update", "One update, forward and back", sentence, 24)
    for heading, stage in _stages(task.update(start)[1]).items():
        page.step(heading)
        for label, symbol, style, equation, _, names in stage:
            if names == WORDS:  # Upright, so that each word keeps its row.
                page.matrix(symbol, label, style, equation, upright=True, row_names=WORDS, column_names=["it"])
            else:
                page.matrix(symbol, label, style, equation, row_names=_row_names(symbol), column_names=names)
