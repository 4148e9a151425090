"""Activation functions: their values and slopes, and what a network is without them."""

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.gradients import gradients
from cellgrad.engine.symbols import Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.tables import Column
from cellgrad.maths.activations import ACTIVATIONS, exponentials, softmax
from cellgrad.maths.network import Layer, forward, predict
from cellgrad.views.layers import layer_title, unit_names, weight_items


def draw(book: Book) -> None:
    _draw_curves(book)
    _draw_without(book)


def _draw_curves(book: Book) -> None:
    sums, arriving = Input([-4, -3, -2, -1.5, -1, -0.5, -0.01, 0.01, 0.5, 1, 1.5, 2, 3, 4]), Input(1)
    sentence = "An activation bends a unit's sum. Its slope decides how much of a gradient gets back through."
    columns, values, slopes = [Column("sum", sums, equation="z")], [], []
    for activation in ACTIVATIONS.values():
        if not activation.mixes_units:  # Such a one has no curve of its own.
            output = activation.function(sums)
            slope = gradients(output, [sums], seed=np.broadcast_to(arriving, sums.shape))[sums]
            columns += [
                Column(activation.name, output, equation=activation.equation),
                Column("slope", slope, theme.GRADIENT, activation.derivative),
            ]
            values.append(Series(activation.name, sums, output))
            slopes.append(Series(activation.name, sums, slope))
    page = book.page("Values and slopes", "Activations and their slopes", sentence, 21, column_width=9.5, row_height=25)
    page.step("What each one gives", 10)
    page.chart(Chart("", values, Axis("sum z", -4, 4), Axis("activation a", -2, 3)), rows=11)
    page.step("How steep it is", 10)
    page.chart(Chart("", slopes, Axis("sum z", -4, 4), Axis("slope", 0)), rows=11)
    page.step("The numbers behind the curves", len(columns))
    page.table(columns)

    layer_sums, gradient = Input([2, 1, -1]), Input([1, 0, 0])
    output = softmax(layer_sums)
    items = [
        Column("sums", layer_sums, equation="z"),
        Column("exponentials", exponentials(layer_sums), equation="e = exp(z − max z)"),
        Column("activations", output, theme.RESULT, f"a = {ACTIVATIONS['softmax'].equation}"),
        Column("arriving slope", gradient, equation="s"),
        Column(
            "slope at z",
            gradients(output, [layer_sums], seed=gradient)[layer_sums],
            theme.GRADIENT,
            ACTIVATIONS["softmax"].derivative,
        ),
    ]
    page.stack("Softmax shares a whole layer out", unit_names((1, 3, 1))[1], items)
    page.new_line()
    page.matrix(arriving, "arriving slope s, for the table", decimals=None)
    page.try_this("make the first sum −1000 and the last 1000. Which slopes are left?")


def _draw_without(book: Book) -> None:
    linear, relu = ACTIVATIONS["linear"], ACTIVATIONS["relu"]
    first = Layer(Input([[1, -1, 2]]), Input([1, 0.5, -2]), linear)
    second = Layer(Input([[1.0], [2.0], [0.25]]), Input([-1]), linear)
    x, names = Input(np.arange(-2, 2.5, 0.5)[:, None]), unit_names((1, 3, 1))
    merged = Layer(first.kernel @ second.kernel, predict([second], first.weights[1]), linear)
    straight, bent = forward([first, second], x), forward([first._replace(activation=relu), second], x)
    single = predict([merged], x)

    sentence = (
        "A weighted sum of weighted sums is just another weighted sum. "
        "However many layers there are, only an activation can bend it."
    )
    page = book.page("No activation", "Without an activation, a network is one straight line", sentence, 19)
    for number, layer in enumerate((first, second), 1):
        page.stack(layer_title(number, (first, second)), names[number], weight_items(layer, names[number - 1]))
    page.step("Multiplied out into one", 5)
    page.matrix(merged.kernel, "one weight", theme.PARAMETER, "W₁·W₂")
    page.matrix(merged.weights[1], "one bias", theme.PARAMETER, "b₁·W₂ + b₂")
    page.step("Run all three on the same inputs", 10)
    page.table(
        [
            Column("input", x, equation="x"),
            Column("hidden sums", straight[0].outputs, equation="z = x·W₁ + b₁", decimals=2, names=names[1]),
            Column("two layers", straight[1].outputs, theme.RESULT, "z·W₂ + b₂", 2),
            Column("one layer", single, theme.RESULT, "x·w + b", 2),
            Column("ReLU", bent[0].outputs, equation="a = max(z, 0)", decimals=2, names=names[1]),
            Column("with ReLU", bent[1].outputs, theme.RESULT, "a·W₂ + b₂", 2),
        ]
    )
    gap = np.sqrt(np.sum(np.square(straight[1].outputs - single)))
    page.caption(
        text("Over all nine inputs, two layers and one layer differ by ", quote(gap, 6), "."),
        theme.CAPTION.but(bold=True),
    )
    page.step("Only the ReLU bends", 8)
    series = [
        Series("two layers", x, straight[1].outputs),
        Series("one layer", x, single, line=0, marker=7),
        Series("with ReLU", x, bent[1].outputs),
    ]
    page.chart(Chart("Output against input", series, Axis("x")), rows=13)
    page.try_this("change any weight. You cannot make the two-layer line curve.")
