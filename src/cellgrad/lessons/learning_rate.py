"""The same pass at a learning rate that is too high."""

from cellgrad.engine.functions import quote, text
from cellgrad.engine.symbols import Input, value_of
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Chart, Series, counting
from cellgrad.layout.tables import Column, counter, draw_body, draw_header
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
    wild = nudged_fit(calm.x, calm.y, calm.start, {**calm.settings, "learning_rate": Input(HIGH_RATE)}, 1, 1)
    page = line_page(
        book,
        "learning rate",
        "When the learning rate is too high",
        "One pass again, with a rate five times as large. Watch the last rows.",
        wild,
    )
    page.sheet.frozen = (0, 0)
    rows = counter("row", len(calm.x))
    columns, names = [rows], []
    for fit in (calm, wild):
        names.append(text("rate ", quote(fit.settings["learning_rate"], 3)))
        columns.append(
            Column(
                "batch size 1" if fit is calm else "this sheet",
                fit.lines[:10],
                theme.PARAMETER,
                names=["new_a", "new_b"],
            )
        )
    top = page.bottom + 2
    page.heading(top, FIRST_COLUMN, 12, "The two rates side by side", numbered=False)
    first = draw_header(page.sheet, top + 2, FIRST_COLUMN, columns, 10)
    draw_body(page.sheet, FIRST_COLUMN, columns, first + value_of(rows.symbol).astype(int) - 1)
    series = [
        Series(name, rows.symbol, column.symbol[:, 1], marker=6)
        for name, column in zip(names, columns[1:], strict=True)
    ]
    page.chart_at(Chart("b after each row", series, counting("row", 10)), top + 2, FIRST_COLUMN + 6, 6, 12)
    draw_notes(
        book, page, STEPS, outcome(book, wild), "lower J1 by 0.01 at a time. What is the highest rate that stays calm?"
    )
    book.claims["descent.high_rate"] = wild.settings["learning_rate"]
