"""The RNN learns the lamp, with a row of formulas for each update."""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.gradients import gradients
from cellgrad.engine.scanning import scan
from cellgrad.engine.symbols import Array
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series, counting
from cellgrad.layout.lesson_page import unless_blown_up
from cellgrad.layout.page import LEFT, inputs
from cellgrad.layout.tables import Column, counter
from cellgrad.lessons import unrolling
from cellgrad.maths.layers import Recurrence, rnn
from cellgrad.maths.losses import TEXTBOOK_LOSSES

_UPDATES = 60
_Arrays = tuple[Array, ...]


class _Update(NamedTuple):
    weights: _Arrays
    states: _Arrays
    error: Array
    deltas: _Arrays
    slopes: _Arrays
    new: _Arrays


def _train(first: _Arrays, presses: Array, lamp: Array, rate: Array) -> tuple[_Arrays, _Update]:
    def update(weights: _Arrays, row: tuple[Array, Array, Array]) -> tuple[_Arrays, _Update]:
        presses, lamp, rate = row
        steps = unrolling.unrolled(repeat(weights), presses)
        error = TEXTBOOK_LOSSES["mean_squared_error"].function(lamp[:, 0], unrolling.states_of(steps)[:, 0])
        found = gradients(error, weights, [step.sums for step in steps])
        new = tuple(weight - rate * found[weight] for weight in weights)
        states, deltas = zip(*((step.state, found[step.sums]) for step in steps), strict=True)
        return new, _Update(weights, states, error, deltas, tuple(found[weight] for weight in weights), new)

    return scan(update, first, tuple(np.broadcast_to(one, (_UPDATES, *one.shape)) for one in (presses, lamp, rate)))


def draw_rnn_training(book: Book) -> None:
    first, rate = unrolling.one_unit(0.5, 0), inputs(learning_rate=0.5)["learning_rate"]
    presses = unrolling.button_presses(1, 0, 0, -1, 0, 0, 1, 0)
    lamp = unrolling.latest_marked(presses, presses)
    learned, updates = _train(first, presses, lamp, rate)
    numbers = counter("update", _UPDATES)

    sentence = (
        f"It starts with U = 0, and so with no memory. Each of {_UPDATES} updates, a row of Training, "
        "runs forward and back through time, and scores every step."
    )
    page = book.lesson("Learned", "The RNN learns to remember", sentence, 24)
    page.heading(4, LEFT, 3, "Start")
    unrolling.list_settings(page, 5, [*unrolling.weight_columns(first), Column("rate η", rate)])
    page.heading(4, 6, 18, "Give it one sequence to learn from")
    line = unrolling.Timeline(page, 8, len(presses))
    line.clock(5)
    line.whole(6, Column("press x", presses, equation="1 on, −1 off, 0 no press"))
    line.whole(7, Column("lamp y", lamp, equation=f"the target: {unrolling.LAMP_EQUATION}", decimals=None))

    page.heading(10, LEFT, 3, "Train")
    unrolling.list_settings(page, 11, unrolling.weight_columns(learned))
    page.heading(10, 6, 18, "Test it on new presses, with a longer wait")
    unseen = unrolling.button_presses(-1, 0, 1, 0, 0, 0, 0, 0, 0, 0, -1, 0)
    wanted = unrolling.latest_marked(unseen, unseen)
    line = unrolling.Timeline(page, 8, len(unseen))
    times = line.clock(11)
    line.whole(12, Column("new press x", unseen))
    line.whole(13, Column("new lamp y", wanted, decimals=None))
    before, after = (
        rnn(Recurrence(kernel, recurrent, bias), unseen, unrolling.BLANK_STATE)
        for kernel, recurrent, bias in (first, learned)
    )
    equation = "tanh(W·xₜ + b + U·hₜ₋₁)"
    line.whole(14, Column("h, untrained", before, equation=equation, decimals=2))
    line.whole(15, Column("h, trained", after, theme.RESULT, "the same, with the new weights", 2))

    paths = [
        Series(name, numbers.symbol, path.reshape(-1))
        for name, path in zip(unrolling.WEIGHT_NAMES, updates.new, strict=True)
    ]
    curve = Series("error E", numbers.symbol, updates.error, theme.GREEN)
    series = [
        unrolling.target_series("lamp", times, wanted),
        Series("untrained", times, before[:, 0], theme.ORANGE, marker=5),
        Series("trained", times, after[:, 0], theme.GREEN, marker=7),
    ]
    page.sheet.heights[16] = 8
    page.chart_at(Chart("The error", [curve], counting("update", _UPDATES), Axis("", 0)), 17, LEFT, 6, 12)
    page.chart_at(Chart("The weights", paths, counting("update", _UPDATES)), 17, 8, 7, 12)
    page.chart_at(line.chart(series, Axis("", -1.5, 1.5))._replace(title="The test"), 17, 15, 9, 12)
    right, of_all = unrolling.steps_right(after, wanted)
    outcome = text(
        *("The error goes from ", quote(updates.error[0], 3), " to ", quote(updates.error[-1], 3)),
        *(", and U ends at ", quote(learned[1][0, 0], 2), ". In the test, h is within 0.5 of the lamp at "),
        *(quote(right, 0), of_all, "."),
    )
    page.conclude(
        unless_blown_up(outcome, np.sum(after)),
        f"leave it nothing to remember. Type −1 in {page.cells(presses[1:3])} and {page.cells(presses[7])}, "
        f"and 1 in {page.cells(presses[4:6])}. The error is small, but does it pass the test?",
    )
    sentence = "Each row runs forward with the weights that the row above ends on, then back, and then updates them."
    book.long_table("Training", "The RNN's updates", sentence, [numbers, *_workings(updates)], 8)


def _workings(updates: _Update) -> list[Column]:
    def named(header: str, symbols: Sequence[Array], style: theme.Style, equations: Sequence[str]) -> list[Column]:
        return [
            Column(header.format(name), one, style, equation)
            for name, one, equation in zip(unrolling.WEIGHT_NAMES, symbols, equations, strict=True)
        ]

    marks = "₁₂₃₄₅₆₇₈"
    states = [
        Column(f"h{mark}", one, equation="tanh(W·x + b + U·h)") for mark, one in zip(marks, updates.states, strict=True)
    ]
    deltas = [
        Column(
            f"δ{mark}", one, theme.GRADIENT, "(2(h − y) / 8" + f" + δ{following}·U" * bool(following) + ")·(1 − h²)", 4
        )
        for mark, following, one in zip(marks, [*marks[1:], ""], updates.deltas, strict=True)
    ]
    return [
        *named("{}", updates.weights, theme.PARAMETER, ["so far"] * 3),
        *states,
        Column("error E", updates.error, theme.RESULT, "mean (h − y)²", 4),
        *deltas[::-1],
        *named("∂E/∂{}", updates.slopes, theme.GRADIENT, ["Σ δₜ·xₜ", "Σ δₜ·hₜ₋₁", "Σ δₜ"]),
        *named("new {}", updates.new, theme.PARAMETER, [f"{name} − η ∂E/∂{name}" for name in unrolling.WEIGHT_NAMES]),
    ]
