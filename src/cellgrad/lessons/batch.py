"""Gradient descent on a line, two rows at a time: the author's sheet `batch size 2`."""

import numpy as np

from cellgrad.layout.book import Book
from cellgrad.lessons.book_line import book_fit, fit_inputs
from cellgrad.views.claims import ClaimsPanel
from cellgrad.views.line_page import draw_charts, draw_notes, line_page
from cellgrad.views.line_table import line_columns
from cellgrad.views.line_verdict import outcome

STEPS = (
    "Both rows of a batch use the same a and b.",
    "Each row is nudged as before, and gives its own delta.",
    "The Overall row adds them up, and makes the batch's one update.",
    "The next batch starts from the new a and b.",
)
ROWS_BETWEEN_BATCHES = 4  # Three empty rows and a header, as the author has it.


def draw(book: Book) -> None:
    fit = book_fit(batch_size=2, passes=1)
    sentence = "The errors of two rows are added before a and b move, so one odd row counts for less."
    page = line_page(book, "batch size 2", "Fitting a line, two rows at a time", sentence, fit, ROWS_BETWEEN_BATCHES)
    draw_notes(
        book,
        page,
        STEPS,
        outcome(book, fit),
        "a sum of two deltas doubles the step, and b swings about. "
        "Halve the rate: type 0.005 in J1. Is the error smaller?",
    )
    draw_charts(book, page, fit)

    columns, ours = line_columns(fit, fit.first), {}
    for batch in range(2):
        for row in range(2):
            cells = [column.values[batch, row].reshape(-1)[column.part or 0] for column in columns if column.per_row]
            ours[f"batch.row_{2 * batch + row + 1}"] = np.stack(cells)
        totals = [(column.overall if column.per_row else column.values, column.part or 0) for column in columns]
        ours[f"batch.overall_{batch + 1}"] = np.stack(
            [total[batch].reshape(-1)[part] for total, part in totals if total is not None]
        )
    comparison = ClaimsPanel(book, page, page.bottom + 2, 2, fit_inputs(fit), columns=17)
    comparison.tabled(ours, [column.header for column in columns])
