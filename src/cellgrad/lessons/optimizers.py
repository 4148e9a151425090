"""Every optimizer on the book's line, a sheet each, and one chart that compares them."""

import numpy as np

from cellgrad.engine.symbols import Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.page import inputs
from cellgrad.layout.tables import Column, counter
from cellgrad.lessons import book_line
from cellgrad.maths.line import LineStep, least_squares
from cellgrad.maths.optimizers import OPTIMIZERS
from cellgrad.views.line_charts import history
from cellgrad.views.line_page import draw_notes, line_page
from cellgrad.views.line_table import fit_line
from cellgrad.views.line_verdict import outcome

PASSES = 8
# Each one's idea, and a rate at which it shows. Keras's usual 0.001 would barely move a and b in 80 steps.
NOTES = {
    "sgd": ("SGD", 0.002, "The step is the gradient times the rate, so a steep slope makes a long step."),
    "momentum": (
        "SGD with momentum",
        0.0005,
        "A velocity keeps most of the last step, so steps in one direction build up.",
    ),
    "rmsprop": ("RMSprop", 0.05, "Dividing by the gradient's recent size gives a and b steps of about the rate."),
    "adagrad": ("Adagrad", 0.5, "Dividing by the size of all past gradients makes the steps shrink for good."),
    "adadelta": ("Adadelta", 20, "The size of recent moves sets the size of the next, so it starts very gently."),
    "adam": ("Adam", 0.1, "Momentum and RMSprop together, corrected for starting from zero."),
    "adamax": ("Adamax", 0.15, "Adam, but dividing by a fading record of the largest gradient."),
    "nadam": ("Nadam", 0.1, "Adam, with a momentum that looks one step ahead."),
}


def draw(book: Book) -> None:
    x, y, start = Input(book_line.X), Input(book_line.Y), Input(book_line.START)
    sentence = (
        f"Each optimizer makes {PASSES} passes over y = 6 + 5x, a row at a time, from the same start. "
        "Each has its own rate, on its own sheet."
    )
    page = book.page("Compare", "The optimizers, side by side", sentence, 21, column_width=10.5)
    page.step("The same data and start")
    page.matrix(x, "x")
    page.matrix(start, "starting a and b", theme.PARAMETER)
    page.new_line()
    page.matrix(y, "y")

    fits = {}
    chosen = {"sgd": OPTIMIZERS["sgd"], "momentum": OPTIMIZERS["sgd"].with_momentum(0.8), **OPTIMIZERS}
    for name, optimizer in chosen.items():
        title, rate, idea = NOTES.get(name, (name, optimizer.brisk_rate, f"The step is {optimizer.equation}."))
        settings = inputs(**{**optimizer.settings, "learning_rate": rate})
        fits[title] = fit = fit_line(LineStep(optimizer), x, y, start, settings, 1, PASSES)
        sheet = line_page(book, title, title, idea, fit)
        sheet.summary, sheet.sheet.printing = idea, "one page wide"
        steps = (
            "Delta, g, is the exact gradient with its sign turned.",
            f"The step is {optimizer.equation}.",
            "Add the step to a, and likewise to b.",
        )
        draw_notes(book, sheet, steps, outcome(book, fit), "change the rate in J1, then look at the Compare sheet.")

    totals = [np.sum(fit.first.errors.squared.reshape(PASSES, -1), axis=1) for fit in fits.values()]
    passes = counter("pass", PASSES)
    colours = dict(zip(fits, (*theme.LINE_COLOURS, theme.MUTED) * len(fits), strict=False))
    page.step("How the error falls", 10)
    series = [Series(title, passes.symbol, total, colours[title]) for title, total in zip(fits, totals, strict=True)]
    page.chart(Chart("Squared error in each pass", series, Axis("pass", 1, PASSES), Axis(logarithmic=True)), rows=15)
    page.step("The path that each one takes", 10)
    best = least_squares(x, y)
    series = [
        Series(title, history(fit)[1][::5, 0], history(fit)[1][::5, 1], colours[title], 1.75)
        for title, fit in fits.items()
    ]
    page.chart(
        Chart(
            "a and b, every fifth update",
            [*series, Series("best line", best[:1], best[1:], theme.INK, 0, marker=9)],
            Axis("a", low=1),
            Axis("b", low=2),
        ),
        rows=15,
    )
    page.step("Where each one ends")
    short_names = [title.removeprefix("SGD with ") for title in fits]
    page.table([passes, *(Column(name, total, decimals=2) for name, total in zip(short_names, totals, strict=True))])
    page.table(
        [
            counter("optimizer", short_names),
            Column("rate", np.stack([fit.settings["learning_rate"] for fit in fits.values()]), decimals=None),
            Column("last a", np.stack([fit.lines[-1][0] for fit in fits.values()]), theme.PARAMETER),
            Column("last b", np.stack([fit.lines[-1][1] for fit in fits.values()]), theme.PARAMETER),
        ]
    )
    page.matrix(best, "best a and b", theme.RESULT, "by least squares")
    page.try_this("start from a = 20 and b = −5. Which optimizers care how far away they start?")
