"""Gradient descent on a line, one row at a time: the author's sheet `batch size 1`."""

import numpy as np

from cellgrad.layout.book import Book
from cellgrad.lessons.book_line import book_fit, fit_inputs
from cellgrad.views.claims import ClaimsPanel
from cellgrad.views.line_page import draw_charts, draw_notes, line_page
from cellgrad.views.line_verdict import outcome

STEPS = (
    "Estimate y from the current a and b, and square the miss.",
    "Raise a by the nudge. Delta is the fall in error per unit of a: the gradient with its sign turned.",
    "So adding delta × the learning rate moves a downhill. Do the same for b.",
    "The next row starts from the new a and b. Two passes are shown.",
)


def draw(book: Book) -> None:
    fit = book.shared(book_fit)
    page = line_page(
        book,
        "batch size 1",
        "Fitting a line, one row at a time",
        "The data follow y = 6 + 5x. Watch a and b set off toward 6 and 5.",
        fit,
    )
    draw_notes(
        book,
        page,
        STEPS,
        outcome(book, fit),
        "type a learning rate of 0.001 in J1, then 0.015, then 0.03. Which is too slow, and which too fast?",
    )
    draw_charts(book, page, fit)
    first_row = np.concatenate([fit.first.estimates[0], fit.first.errors.squared[0]])
    ClaimsPanel(book, page, page.bottom + 2, 8, fit_inputs(fit)).listed(
        {
            "descent.first_row": first_row,
            "descent.one_pass": fit.lines[len(fit.x) - 1],
            "descent.two_passes": fit.lines[-1],
        }
    )
    settings = np.concatenate([fit.start, np.stack(list(fit.settings.values()))])
    book.claims |= {"descent.x": fit.x, "descent.y": fit.y, "descent.settings": settings}
    book.workbook.define("learning_rate", fit.settings["learning_rate"])
