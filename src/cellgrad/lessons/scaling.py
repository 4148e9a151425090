"""Why inputs are scaled: a large input flattens the sigmoid."""

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.symbols import Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.tables import Column
from cellgrad.maths.activations import BOOK_SIGMOID


def draw(book: Book) -> None:
    raw, divisor, weights = Input(255), Input(255), Input([0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1, 1.5, 2, 2.5])
    sentence = (
        "With a large input the sigmoid gives 1 whatever the weight, so nudging the weight teaches nothing. "
        "The weights here are our own."
    )
    page = book.page("Scaling", "Why scale the inputs?", sentence, 15, column_width=9.5)
    page.step("Scale one pixel")
    page.matrix(raw, "input x")
    page.matrix(divisor, "largest input")
    page.matrix(raw / divisor, "scaled input", equation="x / largest")
    columns, series, spreads = [Column("weight", weights, theme.PARAMETER, "w")], [], []
    for name, value in (("as it is", raw), ("scaled", raw / divisor)):
        sums = value * weights
        outputs = BOOK_SIGMOID.function(sums)
        columns += [
            Column(f"sum, {name}", sums, equation="z = x·w", decimals=2),
            Column(f"sigmoid, {name}", outputs, theme.RESULT, "1 / (1 + exp(−z))", 4),
        ]
        series.append(Series(f"input {name}", weights, outputs, marker=6))
        spreads.append(quote(np.max(outputs) - np.min(outputs), 4))
    page.step("Try ten weights on each", 5)
    page.table(columns)
    page.step("Compare", 9)
    page.chart(Chart("The sigmoid against the weight", series, Axis("weight"), Axis("output", 0, 1.2)), rows=11)
    page.skip_to(page.bottom)
    page.caption(
        text(
            "Across these weights the output moves by ",
            spreads[0],
            " for the input as it is, and by ",
            spreads[1],
            " once it is scaled.",
        ),
        theme.CAPTION.but(bold=True),
    )
    book.claims["scaling.input"] = raw
    page.try_this("lower the input to 25, then to 5. When does the weight start to matter?")
