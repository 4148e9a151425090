"""Back propagation through time: δ flows back step by step, and each step has a share in each weight's gradient."""

from collections.abc import Mapping, Sequence

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.gradients import gradients
from cellgrad.engine.symbols import Array, Input, as_symbol, copy_of
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.page import LEFT
from cellgrad.layout.rules import Limits, limited
from cellgrad.layout.tables import Column
from cellgrad.lessons import unrolling
from cellgrad.maths.layers import RnnStep
from cellgrad.maths.losses import TEXTBOOK_LOSSES


def draw_through_time(book: Book) -> None:
    weights, start, target = unrolling.one_unit(1, 0.5), Input([0]), limited([1], Limits(-1, 1))
    presses = unrolling.button_presses(-1, 0, 0, 1, 0, 0, 0, 0)
    # The gradient at a step's own copy of a weight is that step's share.
    copies = [[copy_of(as_symbol(weight)) for weight in weights] for _ in presses]
    steps = unrolling.unrolled(copies, presses, start)
    error = TEXTBOOK_LOSSES["mean_squared_error"].function(target, steps[-1].state)
    slopes = gradients(error, [one for own in copies for one in own], [one for step in steps for one in step])

    sentence = (
        "Unrolled, an RNN is a deep network whose layers share their weights. "
        "Here only the last state is scored, and this weak U has let it fade."
    )
    page = book.lesson("Through time", "Back propagation through time", sentence, 33)
    page.heading(4, LEFT, 3, "Set the weights")
    unrolling.list_settings(page, 5, unrolling.weight_columns(weights))
    page.heading(4, 6, 16, "Forward, from left to right")
    line = unrolling.Timeline(page, 9, len(presses), gap=1)
    times, last = line.clock(5), line.left + line.count - 1
    line.whole(6, Column("press x", presses, equation="1 on, −1 off, 0 no press"))
    line.forward(7, steps, start, 3)
    for row, item in enumerate(
        (Column("target y", target), Column("error E", error, theme.RESULT, "E = (h₈ − y)²")), 10
    ):
        line._replace(left=last, count=1, gap=0).whole(row, item)

    page.heading(12, 6, 16, "Back, from right to left: each step multiplies δ by U·(1 − h²)")
    _flow_back(line, 13, steps, slopes)
    page.heading(16, 6, 16, "Every step used the same weights, so add up the steps' shares")
    _add_shares(
        line, 17, [np.stack([slopes[own] for own in shared]).reshape(-1) for shared in zip(*copies, strict=True)]
    )

    deltas = np.concatenate([slopes[step.sums] for step in steps])
    bars = Series("δ", times, deltas, theme.PINK)
    page.sheet.heights[21] = 8
    page.chart_at(Chart("", [bars], Axis("time t"), Axis("δ"), "bars"), 22, 8, 9, 10)
    page.conclude(
        text("δ sets out from step 8 at ", quote(deltas[-1], 4), ", and reaches step 1 at ", quote(deltas[0], 4), "."),
        f"type 1 for U in {page.cells(weights[1])}, then 2. Does more of δ get back? "
        f"Keep 2, and type 0 in all of {page.cells(presses)}.",
    )


def _flow_back(line: unrolling.Timeline, top: int, steps: Sequence[RnnStep], slopes: Mapping[Array, Array]) -> None:
    line.arrows(top + 1, "↓    ↖", "right", slice(-1))
    line.arrows(top + 1, times=slice(-1, None))
    rows = [
        (
            Column("∂E/∂h", slopes[step.state], theme.GRADIENT, "δₜ₊₁·U, and at the end 2(h₈ − y)"),
            Column("δ = ∂E/∂z", slopes[step.sums], theme.GRADIENT.but(bold=True), "δₜ = ∂E/∂hₜ·(1 − hₜ²)"),
        )
        for step in steps
    ]
    line.stepwise((top, top + 2), rows, backward=True)


def _add_shares(line: unrolling.Timeline, top: int, shares: Sequence[Array]) -> None:
    page, right = line.page, line.left + line.count
    for row, name, share, equation in zip(
        range(top, top + 3), unrolling.WEIGHT_NAMES, shares, ("δₜ·xₜ", "δₜ·hₜ₋₁", "δₜ"), strict=True
    ):
        line.whole(row, Column(f"share for {name}", share, theme.GRADIENT, f"∂E/∂{name} = Σ {equation}"), 2)
        page.arrow(row, right)
        page.framed(Column(f"∂E/∂{name}", np.sum(share), theme.GRADIENT.but(bold=True)), row, right + 1, 1)
