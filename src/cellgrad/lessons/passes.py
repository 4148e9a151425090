"""Where many passes lead: close to the best line, but not onto it."""

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.symbols import Input, apply
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series, counting
from cellgrad.layout.page import inputs
from cellgrad.layout.tables import Column, counter
from cellgrad.lessons.book_line import NUDGE, book_fit, fit_inputs, nudged_fit
from cellgrad.views.claims import ClaimsPanel
from cellgrad.views.line_page import line_page
from cellgrad.views.line_verdict import outcome

PASSES = 250
SHOWN = np.array([1, 2, 5, 10, 20, 35, 50, 75, 100, 150, 200, PASSES])


def draw(book: Book) -> None:
    first, own = book.shared(book_fit), inputs(nudge=NUDGE)
    fit = nudged_fit(first.x, first.y, first.start, {**first.settings, **own}, 1, PASSES)
    sentence = (
        "The run of batch size 1, carried on, with a nudge of its own. "
        "A nudge in one direction only is slightly biased, so even once it has settled, it is beside the best line."
    )
    page = book.lesson("many passes", "Where many passes lead", sentence, 17, column_width=9, zoom=100)
    passes, lines = counter("pass", SHOWN), fit.lines[SHOWN * len(fit.x) - 1]
    best = np.stack([apply(operation, fit.y, fit.x) for operation in (operations.INTERCEPT, operations.SLOPE)])
    page.step("Keep going", 3)
    page.table([passes, Column("after the pass", lines, theme.PARAMETER, decimals=4, names=["a", "b"])])
    page.step("Compare with the best line", 13)
    page.settings(own)
    page.matrix(best, "best a and b", theme.RESULT, "by least squares")
    page.matrix(fit.lines[-1] - best, "the gap", theme.RESULT, "last − best", 4)
    ends = Input([0, PASSES])
    series = [Series(letter, passes.symbol, lines[:, part], marker=5) for part, letter in enumerate("ab")]
    series += [
        Series(f"best {letter}", ends, best[[part, part]], theme.LINE_COLOURS[part], 1, dashed=True)
        for part, letter in enumerate("ab")
    ]
    page.chart(Chart("", series, counting("pass", PASSES), Axis("a and b")), rows=11)
    page.conclude(
        outcome(book, fit),
        f"make the nudge ten times smaller: type 0.001 in {page.cells(own['nudge'])}. What happens to the gap?",
    )
    comparison = ClaimsPanel(book, page, 4, 20, fit_inputs(fit))
    comparison.listed({"descent.ideal": best, "descent.settles": fit.lines[-1]})
    comparison.note("The book swaps the ideal a and b, and says that more passes reach them.", 2)

    worked = line_page(
        book,
        "many passes, worked",
        f"All {PASSES} passes, worked out",
        "The data and the rate follow batch size 1, and the nudge many passes.",
        fit,
    )
    worked.story.clear()
