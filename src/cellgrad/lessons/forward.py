"""The forward pass, at the author's cell addresses."""

import numpy as np

from cellgrad.engine.functions import quote, rounded, text
from cellgrad.engine.symbols import Array
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.page import Page
from cellgrad.lessons import book_network
from cellgrad.lessons.book_network import Example
from cellgrad.maths.network import predict
from cellgrad.maths.nudging import squared_error
from cellgrad.views.claims import ClaimsPanel
from cellgrad.views.diagram import network_diagram

COLUMNS = 16
B, C, E, I, M, O, P = 2, 3, 5, 9, 13, 15, 16  # noqa: E741  (They are column letters.)


def work(page: Page, example: Example) -> list[Array]:
    tried = squared_error(example.layers, example.inputs, example.target)
    top = page.bottom + 1
    row = top + 2
    page.heading(top, B, 2, "Inputs")
    page.matrix(example.inputs, "x", upright=True, row_names=example.names[0], at=(row, C))
    page.heading(top, E, 3, "Weigh and add")
    page.matrix(example.hidden, "hidden weights W", theme.PARAMETER, "a row for each input", at=(row + 3, E))
    page.matrix(tried.hidden.sums, "hidden sums", equation="z = x·W", at=(row, E))
    page.heading(top, I, 3, "Squash")
    page.matrix(tried.hidden.activations, "activations", equation="a = 1 / (1 + exp(−z))", at=(row, I))
    page.heading(top, M, 5, "Output and error")
    page.matrix(example.output, "output weights w", theme.PARAMETER, "one for each unit", at=(row + 3, M))
    page.matrix(tried.output, "output", theme.RESULT, "p = a·w", at=(row, M))
    page.matrix(example.target, "target y", at=(row, O))
    page.matrix(tried.error, "squared error", theme.RESULT, "E = (p − y)²", at=(row, P))
    for column in (C + 1, I - 1, M - 1):
        page.arrow(row, column)
    return [tried.hidden.sums, tried.hidden.activations, tried.output, tried.error]


def draw(book: Book) -> None:
    example = book.shared(book_network.example)
    sentence = "Two inputs pass through three hidden units to one output. Change any yellow cell and the rest follows."
    page = book.lesson("Forward pass", "Forward pass: from inputs to an error", sentence, COLUMNS, column_width=11)
    tried = squared_error(example.layers, example.inputs, example.target)
    values, titles = [example.inputs, tried.hidden.activations, tried.output], ["inputs", "hidden layer", "output"]
    diagram = network_diagram(book, page.sheet.pixels(B, 13), values, titles, [example.hidden, example.output])
    page.chart_at(diagram, 4, B, 13, 10)
    page.sheet.heights |= dict.fromkeys(range(4, 14), 22)
    sums, activations, output, error = work(page, example)

    short = rounded(activations, 2)
    by_hand = predict(example.layers[1:], short)
    page.matrix(short, "activations, rounded", equation="to two places, as on paper", decimals=2, at=(19, I))
    page.matrix(by_hand, "output, by hand", equation="rounded a·w", at=(19, P))
    said = text(
        "The network says ",
        quote(output[0], 3),
        " where it should say ",
        example.target[0],
        ", so its error is ",
        quote(error[0], 2),
        ". On paper, with rounded activations, the output comes to ",
        quote(by_hand[0], 3),
        ".",
    )

    ClaimsPanel(book, page, 4, 19, example).listed(
        {
            "forward.sums": sums,
            "forward.sigmoids": activations,
            "forward.rounded_sigmoids": short,
            "forward.output_by_hand": by_hand,
            "forward.output": output,
            "forward.error": error,
        }
    )
    book.claims["forward.example"] = np.concatenate([example.inputs, example.target])
    book.claims |= {"forward.hidden_weights": example.hidden, "forward.output_weights": example.output}
    page.conclude(
        said, f"set the third output weight, in {page.cells(example.output[2])}, to −0.9. Does the error rise or fall?"
    )
