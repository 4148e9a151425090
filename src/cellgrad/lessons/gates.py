"""An LSTM holds a marked digit while others go by, beside an RNN that reads the same inputs."""

from collections.abc import Sequence

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.scanning import scan
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Series
from cellgrad.layout.lesson_page import LessonPage
from cellgrad.layout.page import LEFT
from cellgrad.layout.rules import Limits, limited
from cellgrad.layout.tables import Column
from cellgrad.lessons import timeline, unrolling
from cellgrad.maths.activations import BOOK_SIGMOID
from cellgrad.maths.layers import LstmStep, Recurrence, lstm_step, rnn

_SCALE = 100  # A digit is held as hundredths, which tanh hardly bends.
_FAIRNESS = (
    "The LSTM has 16 weights to this RNN's 4. An RNN of two units can be wired to act as a gate, and holds the digit "
    "too. What an LSTM adds is that its gates are built in."
)
_SOURCES = ("on x", "on m", "bias", "on hₜ₋₁")


def _as_layer(table: Array) -> Recurrence:
    """From a row of weights for each sum, in the order of `_SOURCES`."""
    return Recurrence(table[:, :2].T, table[:, 3:].T, table[:, 2], gate=BOOK_SIGMOID.function)


def _draw_weights(page: LessonPage, top: int, label: str, table: Array) -> None:
    for column, source in enumerate(_SOURCES, LEFT):
        page.sheet.write(top - 1, column, source, theme.SUBHEADER)
    page.framed(Column(label, table, theme.PARAMETER), top, LEFT, len(_SOURCES))


def _draw_lstm(line: timeline.Timeline, top: int, table: Array, rows: Array) -> Array:
    """Returns its states."""

    def advance(before: tuple[Array, Array], row: Array) -> tuple[tuple[Array, Array], LstmStep]:
        after = lstm_step(_as_layer(table), before, row)
        return (after.state, after.memory), after

    start: tuple[Array, Array] = Input([0]), Input([0])
    steps = scan(advance, start, rows)[1]
    _draw_weights(line.page, top, "the LSTM's weights", table)
    line.start(top + 4, "c₀", start[1])
    line.start(top + 5, "h₀", start[0])
    blocks = [line.whole(row, item) for row, item in enumerate(_parts(steps), top)]
    line.page.sheet.highlights += [(gate.area(), "bars") for gate in (blocks[0], blocks[1], blocks[3])]
    return steps.state


def _parts(step: LstmStep) -> Sequence[Column]:
    return [
        Column("input gate i", step.let_in, equation="sigmoid(sum): how much to let in", decimals=2),
        Column("forget gate f", step.keep, equation="sigmoid(sum): how much to keep", decimals=2),
        Column("candidate g", step.candidate, equation="tanh(sum): what is on offer", decimals=2),
        Column("output gate o", step.let_out, equation="sigmoid(sum): how much to show", decimals=2),
        Column("memory c", step.memory, equation="cₜ = f·cₜ₋₁ + i·g"),
        Column("state h", step.state, equation="hₜ = o·tanh(cₜ)"),
    ]


def draw_gates(book: Book) -> None:
    digits = limited(np.reshape([7, 0, 0, 0, -4, -5, 3, -6, 2, 0, -1, 0], (-1, 1)), Limits(-9, 9))
    marks = limited(np.eye(len(digits), 1), Limits(0, 1))
    rows, wanted = np.concatenate([digits, marks], axis=1), unrolling.latest_marked(digits, marks)
    by_hand = np.array([[0, 16, -8, 0], [0, -16, 8, 0], [1 / _SCALE, 0, 0, 0], [0, 0, 8, 0]])
    gated = limited(by_hand, unrolling.WEIGHT_LIMITS)
    plain = limited([[1 / _SCALE, 0, 0, 1]], unrolling.WEIGHT_LIMITS)
    sentence = (
        "Hold the marked digit while others go by. Each network has one unit, set by hand. "
        "The RNN weighs every digit alike; the LSTM's gates choose which to let in."
    )
    page = book.lesson("LSTM", "An LSTM: gates that guard a memory", sentence, 24)
    line = timeline.Timeline(page, 9, len(digits), gap=1)
    timeline.spaced_heading(page, 4, LEFT, 24, "Give both the same digits and marks")
    times = line.clock(6)
    given = (
        Column("digit x", digits, equation="from −9 to 9"),
        Column("mark m", marks, equation="1 means: hold this one"),
    )
    for row, item in enumerate(given, 7):
        line.whole(row, item)
    line.whole(9, Column("target y", wanted, equation="the latest marked digit", decimals=None))

    page.heading(10, LEFT, 24, "The LSTM: four sums of x, m and the last state, each with the weights on its left")
    answers = [_SCALE * _draw_lstm(line, 12, gated, rows)]
    line.whole(18, Column("LSTM says", answers[0], theme.RESULT, f"{_SCALE}·h", 1))

    page.heading(19, LEFT, 24, "The RNN: one such sum, which mixes every new digit into the old state")
    _draw_weights(page, 21, "the RNN's weights", plain)
    line.start(21, "h₀", start := Input([0]))
    line.whole(21, Column("state h", states := rnn(_as_layer(plain), rows, start), equation="hₜ = tanh(sum)"))
    answers.append(_SCALE * states)
    line.whole(22, Column("RNN says", answers[1], theme.RESULT, f"{_SCALE}·h", 1))
    page.sheet.write(24, LEFT, _FAIRNESS, theme.BODY.but(colour=theme.SLATE, vertical="top"), 4, 8)

    series = [
        timeline.target_series("target", times, wanted),
        Series("LSTM", times, answers[0][:, 0], theme.GREEN, marker=7),
        Series("RNN", times, answers[1][:, 0], theme.VERMILION, marker=5),
    ]
    page.sheet.heights[23] = 8
    page.chart_at(line.chart(series, Axis("answer")), 24, 7, 15, 11)
    page.conclude(
        text(
            *("At the last step the target is ", quote(wanted[-1, 0], 1), ". The LSTM answers "),
            *(quote(answers[0][-1, 0], 1), ", and the RNN ", quote(answers[1][-1, 0], 1), "."),
        ),
        f"mark another digit, with 1 in {page.cells(marks[6])}, and watch the gates. "
        f"Then make the forget gate leak, with a bias of 1 in {page.cells(gated[1, 2])}.",
    )
