"""The RNN learns the lamp, with a row of formulas for each update."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.scanning import scan
from cellgrad.engine.symbols import Array
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series, counting
from cellgrad.layout.lesson_page import unless_blown_up
from cellgrad.layout.page import LEFT, rate_input
from cellgrad.layout.tables import Column, counter
from cellgrad.lessons import timeline, unrolling
from cellgrad.maths.layers import rnn
from cellgrad.maths.losses import TEXTBOOK_LOSSES

_UPDATES = 60
_Arrays = tuple[Array, ...]


class _Update(NamedTuple):
    weights: _Arrays
    presses: Array
    states: _Arrays
    misses: Array
    error: Array
    deltas: _Arrays
    slopes: _Arrays
    new: _Arrays


def _update(weights: _Arrays, given: _Arrays) -> tuple[_Arrays, _Update]:
    presses, lamp, rate = given
    run = unrolling.Unrolled(weights, presses)
    error = TEXTBOOK_LOSSES["mean_squared_error"].function(lamp[:, 0], run.states[:, 0])
    at_steps, shares = run.back_from(error)
    slopes = tuple(np.sum(share) for share in shares)
    new = tuple(weight - rate * slope for weight, slope in zip(weights, slopes, strict=True))
    states, deltas = tuple(step.state for step in run.steps), tuple(slope.sums for slope in at_steps)
    return new, _Update(weights, presses, states, run.states[:, 0] - lamp[:, 0], error, deltas, slopes, new)


def draw_rnn_training(book: Book) -> None:
    first, rate = unrolling.one_unit(0.5, 0), rate_input(0.5)
    presses = unrolling.button_presses(1, 0, 0, -1, 0, 0, 1, 0)
    lamp = unrolling.latest_marked(presses, presses)
    given = tuple(np.broadcast_to(one, (_UPDATES, *one.shape)) for one in (presses, lamp, rate))
    learned, updates = scan(_update, first, given)
    numbers = counter("update", _UPDATES)

    sentence = (
        f"With U = 0 it has no memory, and must learn one. Each of {_UPDATES} updates, a row of Training, "
        "runs forward, scores every step, and goes back through time."
    )
    page = book.lesson("Learned", "The RNN learns to remember", sentence, 24)
    timeline.ask_for_weights(page, first, Column("rate η", rate))
    timeline.spaced_heading(page, 4, 6, 20, "Give it one sequence to learn from")
    line = timeline.Timeline(page, 8, len(presses))
    line.clock(6)
    line.whole(7, Column("press x", presses, equation=unrolling.PRESS_EQUATION))
    line.whole(8, Column("lamp y", lamp, equation=unrolling.LAMP_EQUATION, decimals=None))

    timeline.list_settings(page, 10, "Train them", timeline.weight_columns(learned))
    timeline.spaced_heading(page, 10, 6, 20, "Test it on presses that it has not seen")
    unseen = unrolling.button_presses(-1, 0, 1, 0, 0, 0, 0, 0, 0, 0, -1, 0)
    wanted = unrolling.latest_marked(unseen, unseen)
    line = timeline.Timeline(page, 8, len(unseen))
    times = line.clock(12)
    line.whole(13, Column("new press x", unseen))
    line.whole(14, Column("new lamp y", wanted, decimals=None))
    before, after = (rnn(unrolling.unit_layer(one), unseen, unrolling.BLANK_STATE) for one in (first, learned))
    line.whole(15, Column("h, untrained", before, equation="hₜ = tanh(W·xₜ + b + U·hₜ₋₁)", decimals=2))
    line.whole(16, Column("h, trained", after, theme.RESULT, "the same, with the trained weights", 2))

    paths = [Series(name, numbers.symbol, path) for name, path in zip(unrolling.WEIGHT_NAMES, updates.new, strict=True)]
    curve = Series("error E", numbers.symbol, updates.error, theme.GREEN)
    series = [
        timeline.target_series("lamp", times, wanted),
        Series("untrained", times, before[:, 0], theme.ORANGE, marker=5),
        Series("trained", times, after[:, 0], theme.GREEN, marker=7),
    ]
    page.sheet.heights[17] = 8
    page.chart_at(Chart("The error", [curve], counting("update", _UPDATES), Axis("", 0)), 18, LEFT, 6, 14)
    page.chart_at(Chart("The weights", paths, counting("update", _UPDATES)), 18, 8, 7, 14)
    page.chart_at(line.chart(series, Axis("", -1.5, 1.5))._replace(title="The test"), 18, 15, 11, 14)
    outcome = text(
        *("The first update sees an error of ", quote(updates.error[0], 3)),
        *(" and the last ", quote(updates.error[-1], 3)),
        *(". U ends at ", quote(learned[1], 2), ". In the test, h is "),
        *(unrolling.steps_right(after, wanted), "."),
    )
    page.conclude(
        unless_blown_up(outcome, np.sum(after)),
        f"leave it nothing to remember. Type −1 in {page.cells(presses[1:3])} and {page.cells(presses[7])}, "
        f"and 1 in {page.cells(presses[4:6])}. Does a small error mean that it passes the test?",
    )
    sentence = "Each row takes the weights from the row above, runs forward, runs back, and updates them."
    book.long_table("Training", "The RNN's updates", sentence, [numbers, *_workings(updates)])


def _workings(updates: _Update) -> list[Column]:
    def by_weight(header: str, symbols: _Arrays, style: theme.Style, equations: Sequence[str]) -> list[Column]:
        named = zip(unrolling.WEIGHT_NAMES, symbols, equations, strict=True)
        return [Column(header.format(name), one, style, equation.format(name)) for name, one, equation in named]

    marks = "₁₂₃₄₅₆₇₈"
    recalled, returned = ["", *(f" + U·h{mark}" for mark in marks)], [*(f"δ{mark}·U + " for mark in marks[1:]), ""]
    states = [
        Column(f"h{mark}", updates.states[time], equation=f"tanh(W·x{mark} + b{recalled[time]})")
        for time, mark in enumerate(marks)
    ]
    deltas = [
        Column(f"δ{mark}", updates.deltas[time], theme.GRADIENT, f"({returned[time]}2·e{mark}/8) × (1 − h{mark}²)", 4)
        for time, mark in enumerate(marks)
    ]
    return [
        *by_weight("{}", updates.weights, theme.PARAMETER, ["so far"] * 3),
        Column("presses", updates.presses, equation="x", decimals=None, names=[f"x{mark}" for mark in marks]),
        *states,
        Column("misses", updates.misses, equation="e = h − y", names=[f"e{mark}" for mark in marks]),
        Column("error E", updates.error, theme.RESULT, "mean e²", 4),
        *deltas[::-1],
        *by_weight("∂E/∂{}", updates.slopes, theme.GRADIENT, [f"Σ {share}" for share in unrolling.SHARE_EQUATIONS]),
        *by_weight("new {}", updates.new, theme.PARAMETER, ["{0} − η ∂E/∂{0}"] * 3),
    ]
