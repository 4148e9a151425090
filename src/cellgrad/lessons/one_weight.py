"""The chain rule's first sheet: a network so small that each gradient is one product, with a cell for each factor."""

import numpy as np

from cellgrad.engine.gradients import gradients
from cellgrad.engine.symbols import Array, Input, copy_of, value_of
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.lesson_page import LessonPage
from cellgrad.layout.page import LEFT, rate_input
from cellgrad.layout.tables import Column
from cellgrad.lessons.book_network import book_layers
from cellgrad.maths.losses import TEXTBOOK_LOSSES
from cellgrad.maths.one_step import OneStep, batch_loss, take_step
from cellgrad.views.diagram import network_diagram
from cellgrad.views.layers import nodes
from cellgrad.views.step_page import step_outcome

SHEET = "The chain rule"
_GRADIENT = theme.GRADIENT.but(bold=True)
_SIGN = theme.ARROW.but(size=13)


def _line(page: LessonPage, top: int, left: int, *items: Column | str) -> None:
    """Upright blocks from left to right, each under its label and over its equation. Text is a sign between two."""
    for column, item in enumerate(items, left):
        if isinstance(item, str):
            page.sheet.write(top, column, item, _SIGN)
        else:
            rows = item.symbol.size
            page.sheet.write(top - 1, column, item.header, theme.LABEL.but(horizontal="center", shrink=True))
            is_short = np.array_equal(values := value_of(item.symbol), values.round(2))
            page.framed(item._replace(decimals=None) if is_short else item, top, column, 1)
            page.sheet.write(top + rows, column, item.equation, theme.EQUATION.but(horizontal="center", shrink=True))


def _slope(result: Array, cause: Array) -> Array:
    return gradients(result, [cause])[cause]


def _again(symbol: Array, times: int) -> Array:
    """In cells of its own, so that a product reads the factors in its own row."""
    return copy_of(np.broadcast_to(symbol.reshape(-1), times))


def _forward(page: LessonPage, step: OneStep) -> None:
    (hidden, last), (first, second) = step.before.passes, step.layers
    page.heading(4, LEFT, 12, "Forward: each weight w moves z, which moves h, which moves p, which moves E")
    _line(
        page, 6, LEFT,
        Column("inputs x", step.inputs), Column("weights w", first.kernel, theme.PARAMETER), "→",
        Column("sum z", hidden.sums, equation="x₁w₁ + x₂w₂"), "→",
        Column("hidden h", hidden.outputs, equation="sigmoid(z)"), Column("weight v", second.kernel, theme.PARAMETER),
        "→", Column("output p", last.sums, equation="h v"), Column("target y", step.targets), "→",
        Column("error E", batch_loss(step.before), theme.RESULT, "(p − y)²"),
    )  # fmt: skip


def _factors(page: LessonPage, step: OneStep) -> None:
    hidden, last = step.before.passes
    # Copies, or these factors would be the next step's symbols, and would read its cells.
    output, given, kernel = copy_of(last.sums), copy_of(step.inputs), step.layers[0].kernel
    chain = [
        Column("∂E/∂p", _again(_slope(step.loss.function(step.targets, output), output), 2), equation="2(p − y)"),
        Column("∂p/∂h", _again(_slope(last.sums, hidden.outputs), 2), equation="v"),
        Column("∂h/∂z", _again(_slope(hidden.outputs, hidden.sums), 2), equation="h (1 − h)"),
        Column("∂z/∂w", _again(_slope(given @ kernel, kernel), 2), equation="its input x"),
    ]
    product = chain[0].symbol * chain[1].symbol * chain[2].symbol * chain[3].symbol
    page.heading(
        9, LEFT, 12, "The chain rule: multiply the slopes along the way.  ∂E/∂w = ∂E/∂p × ∂p/∂h × ∂h/∂z × ∂z/∂w"
    )
    for row, name in enumerate(("for w₁", "for w₂"), 11):
        page.sheet.write(row, LEFT, name, theme.NAME)
    signed = [part for pair in zip(chain, "×××=", strict=True) for part in pair]
    _line(page, 11, LEFT + 1, *signed, Column("∂E/∂w", product, _GRADIENT, "the gradient"))


def _deltas(page: LessonPage, step: OneStep) -> None:
    (inner, outer), (first, second) = step.before.slopes, step.gradients
    words = "The first three factors are the same for both: their product is δ = ∂E/∂z. So gradient = δ × input"
    page.heading(14, LEFT, 12, words)
    _line(
        page, 16, LEFT,
        Column("δ at p", outer.sums, theme.GRADIENT, "2(p − y)"), "→",
        Column("δ at z", inner.sums, theme.GRADIENT, "δ v h (1 − h)"), "×",
        Column("input x", step.inputs.mT), "=", Column("∂E/∂w", first.kernel, _GRADIENT, "δ at z × x"),
        "", Column("∂E/∂v", second.kernel, _GRADIENT, "δ at p × h"),
    )  # fmt: skip


def _update(page: LessonPage, step: OneStep) -> None:
    (hidden, last), (first, second), left = step.after.passes, step.updated, LEFT + 13
    page.heading(4, left, 4, "Update: go against the gradient")
    _line(
        page, 6, left,
        Column("rate η", step.rate), "→", Column("new w", first.kernel, theme.PARAMETER, "w − η ∂E/∂w"),
        Column("new v", second.kernel, theme.PARAMETER, "v − η ∂E/∂v"),
    )  # fmt: skip
    page.heading(9, left, 4, "Forward again")
    _line(
        page, 11, left,
        Column("new z", hidden.sums), Column("new h", hidden.outputs), Column("new p", last.sums),
        Column("new E", batch_loss(step.after), theme.RESULT),
    )  # fmt: skip


def draw_factors(book: Book) -> OneStep:
    layers, row = book_layers(Input([[3], [-2]]), Input([[8]])), Input([[2, 3]])
    rate = rate_input(0.01)
    step = take_step(layers, TEXTBOOK_LOSSES["mean_squared_error"], row, Input([[1]]), rate)
    sentence = (
        "If w moves z, and z moves E, then the slope of E against w is the product of those two slopes. "
        "Each link adds a factor."
    )
    page = book.lesson(SHEET, "The chain rule, factor by factor", sentence, 17, column_width=9.2, zoom=100)
    for part in (_forward, _factors, _deltas, _update):
        part(page, step)
    titles, kernels = ["inputs x", "hidden h", "output p"], [layer.kernel for layer in layers]
    diagram = network_diagram(book, page.sheet.pixels(LEFT, 8), nodes(step.before.passes), titles, kernels)
    page.chart_at(diagram, 20, LEFT, 8, 7)
    page.conclude(
        step_outcome(step),
        f"type 0 and −1 for the inputs, in {page.cells(row)}. Which weight stops learning, and why?",
    )
    return step
