"""Why inputs are scaled: a large input flattens the sigmoid."""

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.gradients import gradients
from cellgrad.engine.symbols import Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.rules import Limits, limited
from cellgrad.layout.tables import Column
from cellgrad.maths.activations import BOOK_SIGMOID

FLAT = 0.001  # Where the sigmoid is flatter than this, next to no gradient gets through it.


def draw(book: Book) -> None:
    raw, divisor = Input(255), limited(255, Limits(0, 1e9, not_zero=True))
    weights = Input([0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1, 1.5, 2, 2.5])
    sentence = (
        "With a large input the sigmoid gives 1 whatever the weight, so nudging the weight teaches nothing. "
        "The weights here are our own."
    )
    page = book.lesson("Scaling", "Why scale the inputs?", sentence, 17, column_width=9.2, zoom=100)
    page.step("Scale one pixel", 2)
    page.matrix(raw, "input x")
    page.matrix(divisor, "largest input")
    page.matrix(raw / divisor, "scaled input", equation="x / largest")
    columns, series, alive = [Column("weight", weights, theme.PARAMETER, "w")], [], []
    for name, value in (("as it is", raw), ("scaled", raw / divisor)):
        sums = value * weights
        outputs = BOOK_SIGMOID.function(sums)
        slopes = gradients(outputs, [sums])[sums]
        columns += [
            Column(f"sum, {name}", sums, equation="z = x·w", decimals=2),
            Column(f"sigmoid, {name}", outputs, theme.RESULT, "a", 4),
            Column(f"slope, {name}", slopes, theme.GRADIENT, "a (1 − a)", 4),
        ]
        series.append(Series(f"input {name}", weights, outputs, marker=6))
        alive.append(quote(np.sum(np.where(np.abs(slopes) >= FLAT, 1, 0)), 0))
    page.step("Try ten weights on each", 7)
    page.table(columns)
    page.step("Compare", 6)
    page.chart(Chart("", series, Axis("weight"), Axis("sigmoid", 0, 1.2)), rows=12)
    book.claims["scaling.input"] = raw
    page.conclude(
        text(
            f"A weight can learn where the sigmoid has a slope of {FLAT} or more. Of the ten, that is ",
            alive[0],
            " with the input as it is, and ",
            alive[1],
            " once it is scaled.",
        ),
        f"a dimmer pixel. Type 25 in {page.cells(raw)}, then 5. How many weights can learn, as it is and scaled?",
    )
