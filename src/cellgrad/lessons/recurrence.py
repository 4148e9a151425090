"""Recurrence: an RNN unrolled, and then the sheets on its gradient, its training and the LSTM."""

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.symbols import Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Series
from cellgrad.layout.tables import Column
from cellgrad.lessons import timeline, unrolling
from cellgrad.lessons.gates import draw_gates
from cellgrad.lessons.rnn_training import draw_rnn_training
from cellgrad.lessons.through_time import draw_through_time


def draw(book: Book) -> None:
    for part in (_draw_unrolled, draw_through_time, draw_rnn_training, draw_gates):
        part(book)


def _draw_unrolled(book: Book) -> None:
    weights, start = unrolling.one_unit(4, 2), Input([0])
    presses = unrolling.button_presses(1, 0, 0, 0, -1, 0, 0, 1, 0, 0)
    run, lamp = unrolling.Unrolled(weights, presses, start), unrolling.latest_marked(presses, presses)
    sentence = (
        "A lamp has on and off buttons. Is it lit (1) or dark (−1)? "
        "To know between presses, the unit also reads its own last state."
    )
    page = book.lesson("Unrolled", "An RNN, unrolled in time", sentence, 21, zoom=100)
    timeline.ask_for_weights(page, weights)
    timeline.spaced_heading(
        page, 4, 6, 16, "Run along the presses: every column is the same unit, with the same weights"
    )
    line = timeline.Timeline(page, 9, len(presses), gap=1)
    times = line.clock(6)
    line.whole(7, Column("press x", presses, equation=unrolling.PRESS_EQUATION))
    line.arrows(8)
    line.forward(9, run.steps, start)
    line.whole(12, Column("lamp y", lamp, equation=unrolling.LAMP_EQUATION, decimals=None))
    states = run.states
    series = [
        timeline.target_series("lamp y", times, lamp),
        Series("state h", times, states[:, 0], theme.GREEN, marker=7),
    ]
    page.sheet.heights[13] = 8
    page.chart_at(line.chart(series, Axis("", -1.5, 1.5)), 14, 7, 13, 12)
    page.conclude(
        text(
            *("The state is ", unrolling.steps_right(states, lamp)),
            *(". It misses by ", quote(np.max(np.abs(states - lamp)), 2), " at most."),
        ),
        f"weaken the loop. Type 0.5 for U in {page.cells(weights[1])}, then 0. How long is a press remembered?",
    )
