"""Where many passes lead: close to the best line, but not onto it."""

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.symbols import Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Chart, Series, counting
from cellgrad.layout.tables import Column, counter
from cellgrad.lessons.book_line import book_fit, fit_inputs, nudged_fit
from cellgrad.maths.line import least_squares
from cellgrad.views.claims import ClaimsPanel
from cellgrad.views.line_page import line_page
from cellgrad.views.line_verdict import lesson_verdict

PASSES = 250
SHOWN = np.array([1, 2, 5, 10, 20, 35, 50, 75, 100, 150, 200, PASSES])


def draw(book: Book) -> None:
    first = book.shared(book_fit)
    fit = nudged_fit(first.x, first.y, first.start, first.settings, 1, PASSES)
    sentence = (
        "The run of batch size 1, carried on. "
        "A nudge in one direction only is slightly biased, so it settles beside the best line."
    )
    page = book.page("many passes", "Where many passes lead", sentence, 21)
    passes, lines = counter("pass", SHOWN), fit.lines[SHOWN * len(fit.x) - 1]
    best, last = least_squares(fit.x, fit.y), fit.lines[-1]
    page.step("Keep going", 3)
    page.table([passes, Column("after the pass", lines, theme.PARAMETER, decimals=4, names=["a", "b"])])
    page.step("Compare with the best line", 10)
    ends = Input([0, PASSES])
    series = [Series(letter, passes.symbol, lines[:, part], marker=5) for part, letter in enumerate("ab")]
    series += [
        Series(f"best {letter}", ends, best[[part, part]], theme.LINE_COLOURS[part], 1, dashed=True)
        for part, letter in enumerate("ab")
    ]
    page.chart(Chart("a and b", series, counting("pass", PASSES)), rows=14)
    page.skip_to(page.bottom)
    settled = text(
        f"After {PASSES} passes, a = ",
        quote(last[0], 3),
        " and b = ",
        quote(last[1], 3),
        ". The best line, by least squares, has ",
        quote(best[0], 3),
        " and ",
        quote(best[1], 3),
        ".",
    )
    page.caption(lesson_verdict(book, fit).words(settled), theme.CAPTION.but(bold=True))
    page.matrix(best, "best a and b", theme.RESULT, "by least squares")
    comparison = ClaimsPanel(book, page, 4, 17, fit_inputs(fit))
    comparison.listed({"descent.ideal": best, "descent.settles": last})
    comparison.note("The book swaps the ideal a and b, and says that more passes reach them.", 2)
    page.try_this("make the nudge on batch size 1 ten times smaller. The bias shrinks with it.")

    worked = line_page(
        book,
        "many passes, worked",
        f"All {PASSES} passes, worked out",
        "The settings and the data follow batch size 1.",
        fit,
    )
    worked.story.clear()
