"""Matt Mazur's example of one training step, and his printed numbers beside ours."""

import numpy as np

from cellgrad.engine.symbols import Array, Input
from cellgrad.layout.book import Book
from cellgrad.layout.page import LEFT, rate_input
from cellgrad.maths.activations import BOOK_SIGMOID
from cellgrad.maths.losses import TEXTBOOK_LOSSES
from cellgrad.maths.network import Layer
from cellgrad.maths.one_step import OneStep, batch_loss, take_step
from cellgrad.views.claims import ClaimsPanel
from cellgrad.views.step_page import StepPage, step_outcome

SHEET = "Mazur example"  # Gnumeric cannot read a reference to a sheet with an apostrophe in its name.


def _joined(*parts: Array | None) -> Array:
    return np.concatenate([part.reshape(-1) for part in parts if part is not None])


def _beside(book: Book, step: OneStep) -> None:
    (hidden, last), (inner, outer) = step.before.passes, step.before.slopes
    inner_slope, outer_slope = (_joined(slope)[0] for slope in step.activation_slopes)
    shares = outer.sums[0] * step.layers[1].kernel[0]  # Of ∂E/∂h1, through each output.
    halves = step.before.workings[0].values / 2
    sentence = "His printed numbers, beside ours. His o1 and o2 are out1 and out2."
    page = book.page("Beside Mazur", "Matt Mazur's numbers", sentence, 11, column_width=14.3)
    given = [step.inputs, step.targets, step.rate, *(part for layer in step.layers for part in layer.weights)]
    ClaimsPanel(book, page, 4, LEFT, given, "post", 5).listed(
        {
            "mazur.forward": _joined(hidden.sums[0, 0], hidden.outputs, last.sums[0, 0], last.outputs),
            "mazur.errors": _joined(halves, batch_loss(step.before)),
            "mazur.output_chain": _joined(
                _joined(outer.activations)[0], outer_slope, outer.sums[0, 0], step.gradients[1].kernel[0, 0]
            ),
            "mazur.first_share": shares[:1],
            "mazur.second_share": shares[1:],
            "mazur.hidden_chain": _joined(_joined(inner.activations)[0], inner_slope, step.gradients[0].kernel[0, 0]),
        }
    )
    panel = ClaimsPanel(book, page, 4, LEFT + 6, given, "post", 5)
    panel.listed(
        {
            "mazur.new_weights": _joined(*(layer.kernel.T for layer in step.updated)),
            "mazur.new_error": _joined(batch_loss(step.after)),
        }
    )
    panel.note(
        "His new error comes from going back through output weights that have already been updated. "
        "His stated method, which gives his eight new weights, gives ours. His ∂E₂/∂h1 is off in its last digit only.",
        3,
    )


def draw_example(book: Book) -> OneStep:
    layers = [
        Layer(Input([[0.15, 0.25], [0.20, 0.30]]), Input([0.35, 0.35]), BOOK_SIGMOID),
        Layer(Input([[0.40, 0.50], [0.45, 0.55]]), Input([0.60, 0.60]), BOOK_SIGMOID),
    ]
    loss, rate = TEXTBOOK_LOSSES["mean_squared_error"], rate_input(0.5)
    step = take_step(layers, loss, Input([[0.05, 0.10]]), Input([[0.01, 0.99]]), rate, train_biases=False)
    sentence = (
        "From Matt Mazur's “A Step by Step Backpropagation Example”. A hidden unit adds up what "
        "comes back from each output."
    )
    page = StepPage(book, step, SHEET, "Two outputs: Mazur's example", sentence, "E").page
    page.conclude(
        step_outcome(step), f"type a learning rate of 5 in {page.cells(rate)}. Do the gradients change? Does the new E?"
    )
    _beside(book, step)
    return step
