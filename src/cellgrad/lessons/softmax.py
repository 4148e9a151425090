"""Softmax and cross-entropy on two outputs, then gradient descent on that loss."""

from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.scanning import scan
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series, counting
from cellgrad.layout.page import Page, inputs
from cellgrad.layout.tables import Column, counter
from cellgrad.lessons import book_network
from cellgrad.maths.activations import ACTIVATIONS, exponentials, softmax
from cellgrad.maths.losses import LOSSES, cross_entropy, logarithms
from cellgrad.maths.network import Layer, Worked, backpropagate, forward
from cellgrad.maths.optimizers import sgd
from cellgrad.views.claims import ClaimsPanel
from cellgrad.views.layers import edge_names, unit_names, worked_columns

COLUMNS = 15
ROUNDS = 20
LOSS = LOSSES["categorical_crossentropy"]


def _sums(activations: Array, kernels: list[Array]) -> Array:
    return activations @ np.concatenate(kernels, axis=1)


def work(page: Page, activations: Array, kernels: dict[str, Array], target: Array) -> list[Array]:
    """`kernels` holds, under its label, the column of weights into each output."""
    sums = _sums(activations, list(kernels.values()))
    raised, probabilities = exponentials(sums, guarded=False), softmax(sums, guarded=False)
    loss = cross_entropy(target, probabilities)
    page.step("One output for each class")
    page.matrix(activations, "hidden activations a")
    for label, kernel in kernels.items():
        page.matrix(kernel, label, theme.PARAMETER)
    page.matrix(sums, "outputs", equation="z = a·W")
    page.step("Softmax step 1: exponentiate", 7)
    page.matrix(raised, "exponentials", equation="e = exp(z), always above 0")
    page.step("Softmax step 2: share out", 7)
    page.matrix(probabilities, "probabilities", theme.RESULT, "p = e / Σe, adding up to 1")
    page.step("Cross-entropy: how surprised is it by the right class?")
    page.matrix(target, "one-hot target y", equation="1 for the right class")
    page.matrix(logarithms(probabilities), "logarithms", equation="ln p, kept finite")
    page.matrix(loss, "cross-entropy", theme.RESULT, "−Σ y ln p")
    return [sums, raised, probabilities, logarithms(probabilities), loss]


def _layers(hidden: Array, output: Array) -> list[Layer]:
    first, last = book_network.book_layers(hidden, output)
    return [first, last._replace(activation=ACTIVATIONS["softmax"])]


class Round(NamedTuple):
    worked: Worked
    gradients: tuple[Array, ...]
    kernels: tuple[Array, ...]


def draw(book: Book) -> None:
    example = book.shared(book_network.example)
    second, target = Input([[0.1], [0.4], [0.3]]), Input([1, 0])
    activations = forward(example.layers, example.inputs)[0].activations
    sentence = (
        "The same hidden layer now feeds two outputs. "
        "Softmax turns them into probabilities, and cross-entropy scores those."
    )
    page = book.page("Softmax", "Softmax and cross-entropy", sentence, COLUMNS)
    kernels = {"weights to output 1": example.output, "to output 2 (inferred)": second}
    sums, raised, probabilities, _, loss = work(page, activations, kernels, target)
    page.caption(
        text(
            "The first class gets probability ",
            quote(probabilities[0], 2),
            ", and the cross-entropy is ",
            quote(loss, 3),
            ".",
        ),
        theme.CAPTION.but(bold=True),
    )
    page.step("The same, safe for large outputs", numbered=False)
    page.matrix(exponentials(sums), "exponentials", equation="e = exp(z − max z), at most 1")
    page.matrix(softmax(sums), "probabilities", theme.RESULT, "p = e / Σe, as above")

    comparison = ClaimsPanel(book, page, 4, 18, [*example[:3], second])
    comparison.listed(
        {
            "softmax.output": sums[0],
            "softmax.first_exponential": raised[0],
            "softmax.second_exponential": raised[1],
            "softmax.probability": probabilities[0],
        }
    )
    comparison.note(
        "The book shows the second output's weights only in a figure. These are inferred: they give its 1.81.", 2
    )
    book.claims["softmax.target"] = target
    series = Series("probability", Input(["class 0", "class 1"]), probabilities, theme.GREEN)
    page.chart_at(Chart("Probabilities", [series], y=Axis(low=0, high=1), kind="bars"), comparison.row + 1, 18, 6, 9)
    page.try_this("swap the target to 0, 1. Then give the second output a weight of 2000 and see which form survives.")
    _draw_descent(book, example, np.concatenate([example.output, second], axis=1), target)


def _draw_descent(book: Book, example: book_network.Example, output: Array, target: Array) -> None:
    settings = inputs(learning_rate=0.5)
    start: tuple[Array, ...] = (example.hidden, output)

    def one_round(kernels: tuple[Array, ...], _: Array) -> tuple[tuple[Array, ...], Round]:
        layers = _layers(*kernels)
        worked, slopes = backpropagate(layers, LOSS, target[None], forward(layers, example.inputs[None]))
        gradients = tuple(slope.kernel for slope in slopes)
        moved = tuple(kernel - sgd(slope, {}, settings)[0] for kernel, slope in zip(kernels, gradients, strict=True))
        return moved, Round(worked._replace(correct=None), gradients, moved)

    _, run = scan(one_round, start, np.arange(ROUNDS))
    names = unit_names((2, 3, 2))
    edges = {"hidden": edge_names(*names[:2]), "output": edge_names(*names[1:])}
    rounds, losses = counter("round", ROUNDS), run.worked.losses.reshape(-1)

    sentence = (
        "Each round moves every weight down the slope of the cross-entropy. "
        "The second output starts from the inferred weights."
    )
    page = book.page("Softmax descent", "Gradient descent on the cross-entropy", sentence, 19, column_width=9)
    page.settings(settings)
    page.step("One round a row", 10)
    page.table(
        [
            rounds,
            Column(
                "probabilities",
                run.worked.passes[-1].outputs.reshape(ROUNDS, -1),
                equation="before",
                names=["class 0", "class 1"],
            ),
            Column("loss", losses, theme.RESULT, "−Σ y ln p", 4),
            Column(
                "new output weights",
                run.kernels[-1].reshape(ROUNDS, -1),
                theme.PARAMETER,
                "w − gradient × rate",
                names=edges["output"],
            ),
        ]
    )
    page.step("Watch the loss", 8)
    page.chart(
        Chart(
            "Cross-entropy",
            [Series("loss", rounds.symbol, losses, theme.GREEN, marker=6)],
            counting("round", ROUNDS),
            Axis(low=0),
        ),
        rows=14,
    )
    page.caption(text("The loss goes from ", quote(losses[0], 3), " to ", quote(losses[-1], 3), "."))
    page.try_this("set the rate to 5. The loss falls faster, but can it ever reach 0?")

    columns = [counter("round", ROUNDS), *worked_columns(run.worked, _layers(*start), names, LOSS)]
    for layer, gradient, kernel in zip(edges, run.gradients, run.kernels, strict=True):
        columns += [
            Column(f"{layer} gradient", gradient, theme.GRADIENT, "input × δ", 4, edges[layer]),
            Column(f"new {layer} weights", kernel, theme.PARAMETER, "w − gradient × rate", 4, edges[layer]),
        ]
    book.long_table(
        "Softmax descent, worked",
        "Every round of the descent, worked out",
        "A row per round: forward, back by the chain rule, then the update.",
        columns,
    )
