"""The same pass at a learning rate that is too high."""

from cellgrad.engine.functions import quote_faint, text
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Chart, Series, counting
from cellgrad.layout.page import inputs
from cellgrad.layout.tables import counter
from cellgrad.lessons.book_line import HIGH_RATE, book_fit, nudged_fit
from cellgrad.views.line_page import draw_notes, line_page
from cellgrad.views.line_table import FIRST_COLUMN
from cellgrad.views.line_verdict import outcome

STEPS = (
    "The data, the start and the nudge are those of batch size 1.",
    "A larger x makes a larger delta for b, so later rows overshoot.",
    "Each overshoot makes a larger error, which makes a larger step.",
)


def draw(book: Book) -> None:
    calm = book.shared(book_fit)
    wild = nudged_fit(calm.x, calm.y, calm.start, {**calm.settings, **inputs(learning_rate=HIGH_RATE)}, 1, 1)
    page = line_page(
        book,
        "learning rate",
        "When the learning rate is too high",
        "One pass again, with a rate of its own. Watch the last rows.",
        wild,
    )
    page.sheet.frozen = (0, 0)
    rows = counter("row", len(calm.x)).symbol
    series = [
        Series(text("rate ", quote_faint(fit.settings["learning_rate"], 2)), rows, fit.lines[: len(rows), 1], marker=6)
        for fit in (calm, wild)
    ]
    page.chart_at(
        Chart("b after each row, at both rates", series, counting("row", len(rows))),
        page.bottom + 2,
        FIRST_COLUMN,
        12,
        12,
    )
    draw_notes(
        book,
        page,
        STEPS,
        outcome(book, wild),
        "type 0.04 in J1, then 0.03 and 0.02. What is the highest rate that stays calm?",
    )
    book.claims["descent.high_rate"] = wild.settings["learning_rate"]
