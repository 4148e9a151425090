"""Activation functions: their values and slopes, and what a network is without them."""

from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.gradients import gradients
from cellgrad.engine.symbols import Array, Constant, Input, copy_of
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.lesson_page import LessonPage
from cellgrad.layout.rules import Limits, limited
from cellgrad.layout.tables import INDEX, Column
from cellgrad.lessons.columnwise import Columnwise, grey_zeros
from cellgrad.maths.activations import BOOK_RELU, TEXTBOOK_ACTIVATIONS, Activation, exponentials
from cellgrad.maths.network import Layer, forward, predict
from cellgrad.views.layers import unit_names

DEPTH = 5
SUM_LIMITS = Limits(-50, 50)  # Every curve is straight well before, and no printed equation overflows within them.
CURVE_SUMS = [-4, -3, -2, -1.5, -1, -0.5, -0.01, 0.01, 0.5, 1, 1.5, 2, 3, 4]  # Two lie either side of the ReLU's bend.
# One that mixes units has no curve of its own.
CURVED = [activation for activation in TEXTBOOK_ACTIVATIONS.values() if not activation.mixes_units]


class Bent(NamedTuple):
    value: Column
    slope: Column


def draw(book: Book) -> None:
    _draw_curves(book)
    _draw_without(book)


def _bent(activation: Activation, sums: Array) -> Bent:
    own = copy_of(sums)  # Or the softplus's slope would read the sigmoid's cells.
    output = activation.function(own)
    slope = gradients(output, [own])[own]
    factor = activation.derivative.removeprefix("s").strip()  # With 1 for the slope s that arrives.
    equation = f"1 {factor}".strip() if not factor or factor.startswith("if") else factor
    style = INDEX if isinstance(slope, Constant) else theme.GRADIENT
    return Bent(
        Column(activation.name, output, equation=activation.equation),
        Column(f"{activation.name} slope", slope, style, equation),
    )


def _draw_curves(book: Book) -> None:
    sentence = (
        "An activation bends a unit's sum. On the way back a gradient is multiplied by its slope, "
        "layer after layer, so a small slope makes it vanish."
    )
    page = book.lesson("Values and slopes", "Activations and their slopes", sentence, 20, zoom=100, column_width=8)
    typed, sums = limited(1, SUM_LIMITS), Input(CURVE_SUMS)
    slopes = _draw_one_sum(page, typed)
    _draw_softmax(page)
    curves = [_bent(activation, sums) for activation in CURVED]
    for left, title, axis, columns in (
        (12, "What each one gives", Axis("a", -2, 4), [curve.value for curve in curves]),
        (17, "How steep it is", Axis("∂a/∂z", 0, 1.2), [curve.slope for curve in curves]),
    ):
        # The linear curves lie along parts of the ReLU's, so one is dashed and the other thick.
        series = [
            Series(one.name, sums, column.symbol, dashed=one.name == "linear", line=4 if one is BOOK_RELU else 2)
            for one, column in zip(CURVED, columns, strict=True)
        ]
        page.chart_at(Chart(title, series, Axis("sum z", -4, 4), axis), 5, left, 5, 14)
    page.skip_to(19)
    page.step("The numbers behind the curves", 11, numbered=False)
    page.table([Column("sum", sums, INDEX, "z", None), *(column for curve in curves for column in curve)])
    sigmoid, tanh, relu = (quote(100 * slopes[name], 1) for name in ("sigmoid", "tanh", "relu"))
    page.conclude(
        text(
            "At this sum the sigmoid passes back ", sigmoid, "% of a gradient, tanh ", tanh, "% and ReLU ", relu, "%."
        ),
        f"type 4 in {page.cells(typed)}, then −4. Which slopes vanish on both sides, and which on one?",
    )


def _draw_one_sum(page: LessonPage, typed: Array) -> dict[str, Array]:
    """Returns each activation's slope."""
    sheet, slopes = page.sheet, {}
    page.heading(4, 2, 9, "Put one sum through each activation")
    sheet.write(5, 3, "sum z", theme.NAME.but(bold=True), 2)
    page.framed(Column("sum z", typed), 5, 5, 1)
    for column, span, header in ((2, 4, "activation a"), (6, 3, "slope ∂a/∂z"), (9, 2, f"through {DEPTH} layers")):
        sheet.write(6, column, header, theme.HEADER, span)
    for row, activation in enumerate(CURVED, 7):
        value, slope = _bent(activation, typed)
        sheet.write(row, 2, activation.name, theme.NAME.but(bold=True, wrap=False))
        sheet.write(row, 3, value.equation, theme.EQUATION)
        sheet.write(row, 6, slope.equation, theme.EQUATION.but(indent=1))
        sheet.write(row, 10, f"slope{'⁰¹²³⁴⁵⁶⁷⁸⁹'[DEPTH]}", theme.EQUATION.but(indent=1))
        deep = slope._replace(header=f"through {DEPTH} layers", symbol=slope.symbol**DEPTH, decimals=4)
        for item, column in ((value, 5), (slope, 8), (deep, 9)):
            block = page.framed(item, row, column, 1)
            block.style = block.style.but(number_format="0.0000")
            if activation is BOOK_RELU:
                grey_zeros(block)
        slopes[activation.name] = slope.symbol
    return slopes


def _draw_softmax(page: LessonPage) -> None:
    softmax, sums, arriving = TEXTBOOK_ACTIVATIONS["softmax"], limited([2, 1, -1], SUM_LIMITS), Input([1, 0, 0])
    output = softmax.function(sums)
    slope = gradients(output, [sums], seed=arriving)[sums]
    page.sheet.heights[12] = 8
    page.heading(13, 2, 9, "Softmax shares a whole layer out")
    items = [
        Column("sums", sums, equation="z"),
        Column("exponentials", exponentials(sums, guarded=False), equation="e = exp(z)"),
        Column("activations", output, theme.RESULT, f"a = {softmax.equation}"),
        Column("gradient at a", arriving, equation="s = ∂E/∂a"),
        Column("gradient at z", slope, theme.GRADIENT, f"∂E/∂z = {softmax.derivative}"),
    ]
    for row, item in enumerate(items, 14):
        page.sheet.write(row, 2, item.header, theme.NAME, 2)
        page.framed(item, row, 4, 3)
        page.sheet.write(row, 7, item.equation, theme.EQUATION.but(indent=1))


def _draw_without(book: Book) -> None:
    linear = TEXTBOOK_ACTIVATIONS["linear"]
    first = Layer(Input([[1, -1, 2]]), Input([1, 0, -2]), linear)
    second = Layer(Input([[1], [2], [1]]), Input([-1]), linear)
    x, (_, units, ends) = Input(np.arange(-2, 3)[:, None]), unit_names((1, 3, 1))
    merged = Layer(first.kernel @ second.kernel, predict([second], first.weights[1]), linear)
    again = Layer(copy_of(second.kernel), copy_of(second.weights[1]), linear)
    straight, bent = forward([first, second], x), forward([first._replace(activation=BOOK_RELU), again], x)
    single = predict([merged], x)

    sentence = (
        "A weighted sum of weighted sums is just another weighted sum. "
        "However many layers there are, only an activation can bend it."
    )
    title = "Without an activation, a network is a straight line"
    page = book.lesson("No activation", title, sentence, 23, zoom=100, column_width=6.8)
    page.heading(4, 2, 14, "Run two layers, the one layer that they come to, and the two with a ReLU")
    flow = Columnwise(page, 8)
    flow.cases(5, Column("input", x, equation="x"), arrow=False)
    flow.weights(7, first, "₁", ["x"], units, None)
    flow.cases(7, Column("sums", straight[0].sums, equation="z = W₁·x + b₁", decimals=None))
    flow.weights(11, second, "₂", units, ends, None)
    flow.cases(11, Column("two layers", straight[1].outputs, theme.RESULT, "W₂·z + b₂", None))
    flow.weights(13, merged, "", ["x"], ends, None)
    page.sheet.write(12, 2, "W = W₂·W₁", theme.EQUATION)
    page.sheet.write(13, 2, "b = W₂·b₁ + b₂", theme.EQUATION)
    flow.cases(13, Column("one layer", single, theme.RESULT, "W·x + b", None), arrow=False)
    rectified = Column("ReLU", bent[0].outputs, equation="a = max(z, 0)", decimals=None, names=units)
    grey_zeros(flow.cases(15, rectified, arrow=False))
    flow.weights(19, again, "₂", units, ends, None)
    flow.cases(19, Column("with ReLU", bent[1].outputs, theme.RESULT, "W₂·a + b₂", None))
    page.heading(4, 17, 8, "Compare")
    series = [
        Series("two layers", x, straight[1].outputs),
        Series("one layer", x, single, line=0, marker=8),
        Series("with ReLU", x, bent[1].outputs, marker=5),
    ]
    page.chart_at(Chart("", series, Axis("input x"), Axis("output")), 5, 17, 8, 15)
    plain, with_relu = (quote(np.max(np.abs(passes[1].outputs - single)), 2) for passes in (straight, bent))
    page.conclude(
        text(
            "The widest gap from the one layer's straight line is ",
            plain,
            " for two layers, and ",
            with_relu,
            " with the ReLU.",
        ),
        f"type −3 in {page.cells(second.kernel[0])}. Do the two layers bend? "
        f"Then type 5 in all of {page.cells(first.weights[1])}. Why is the ReLU's line straight now?",
    )
