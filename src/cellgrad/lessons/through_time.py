"""Back propagation through time: δ flows back step by step, and each step has a share in each weight's gradient."""

from collections.abc import Sequence

import numpy as np

from cellgrad.engine.functions import quote_faint, text
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.rules import Limits, limited
from cellgrad.layout.tables import Column
from cellgrad.lessons import timeline, unrolling
from cellgrad.maths.layers import RnnStep
from cellgrad.maths.losses import TEXTBOOK_LOSSES


def draw_through_time(book: Book) -> None:
    weights, start, target = unrolling.one_unit(1, 0.5), Input([0]), limited([1], Limits(-1, 1))
    presses = unrolling.button_presses(-1, 0, 0, 1, 0, 0, 0, 0)
    run = unrolling.Unrolled(weights, presses, start)
    error = TEXTBOOK_LOSSES["mean_squared_error"].function(target, run.steps[-1].state)
    slopes, shares = run.back_from(error)

    sentence = (
        "Unrolled, an RNN is a deep network whose layers share their weights. "
        "Here only the last state is scored, so an early step counts only as far as δ gets back to it."
    )
    page = book.lesson("Through time", "Back propagation through time", sentence, 20, column_width=9)
    timeline.ask_for_weights(page, weights)
    timeline.spaced_heading(page, 4, 6, 16, "Forward, from left to right")
    line = timeline.Timeline(page, 9, len(presses), gap=1)
    times = line.clock(6)
    line.whole(7, Column("press x", presses, equation=unrolling.PRESS_EQUATION))
    line.forward(8, run.steps, start, 3)
    last_step = timeline.Timeline(page, line.left + line.length - 1, 1)
    last_step.whole(11, Column("target y", target))
    last_step.whole(12, Column("error E", error, theme.RESULT, "E = (h₈ − y)²"))

    timeline.spaced_heading(page, 13, 6, 16, "Back, from right to left: each step multiplies δ by U·(1 − h²)")
    _flow_back(line, 15, slopes)
    timeline.spaced_heading(page, 18, 6, 16, "Every step used the same weights, so add up the steps' shares")
    _add_shares(line, 20, shares)

    deltas = np.concatenate([slope.sums for slope in slopes])
    bars = Series("δ", times, deltas, theme.PINK)
    page.sheet.heights[23] = 8
    page.chart_at(Chart("", [bars], Axis("time t"), Axis("δ"), "bars"), 24, 8, 9, 11)
    page.conclude(
        text(
            "δ sets out from step 8 at ",
            quote_faint(deltas[-1], 4),
            ", and reaches step 1 at ",
            quote_faint(deltas[0], 4),
            ".",
        ),
        f"type 1 for U in {page.cells(weights[1])}, then 2. Does more of δ get back? "
        f"Keep 2, and type 0 in all of {page.cells(presses)}.",
    )


def _flow_back(line: timeline.Timeline, top: int, slopes: Sequence[RnnStep]) -> None:
    line.arrows(top + 1, "↓     ↖", "right", slice(-1))
    line.arrows(top + 1, times=slice(-1, None))
    rows = [
        (
            Column("∂E/∂h", slope.state, theme.GRADIENT, "δₜ₊₁·U, and at the end 2(h₈ − y)"),
            Column("δ = ∂E/∂z", slope.sums, theme.GRADIENT.but(bold=True), "δₜ = ∂E/∂hₜ·(1 − hₜ²)"),
        )
        for slope in slopes
    ]
    line.stepwise((top, top + 2), rows, backward=True)


def _add_shares(line: timeline.Timeline, top: int, shares: Sequence[Array]) -> None:
    page, right = line.page, line.left + line.length
    for row, name, share, equation in zip(
        range(top, top + 3), unrolling.WEIGHT_NAMES, shares, unrolling.SHARE_EQUATIONS, strict=True
    ):
        line.whole(row, Column(f"share for {name}", share, theme.GRADIENT, f"∂E/∂{name} = Σ {equation}"), 2)
        page.arrow(row, right)
        page.framed(Column(f"∂E/∂{name}", np.sum(share), theme.GRADIENT.but(bold=True)), row, right + 1, 1)
