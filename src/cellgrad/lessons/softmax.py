"""Softmax and cross-entropy on two outputs, then gradient descent on that loss."""

from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.scanning import scan
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series, counting
from cellgrad.layout.lesson_page import unless_blown_up
from cellgrad.layout.page import Page, inputs
from cellgrad.layout.tables import Column, counter
from cellgrad.lessons import book_network
from cellgrad.maths.activations import TEXTBOOK_ACTIVATIONS, exponentials, softmax
from cellgrad.maths.losses import TEXTBOOK_LOSSES, cross_entropy, logarithms
from cellgrad.maths.network import Layer, Worked, backpropagate, forward
from cellgrad.maths.optimizers import downhill
from cellgrad.views.claims import ClaimsPanel
from cellgrad.views.layers import edge_names, unit_names, worked_columns

COLUMNS = 15
ROUNDS = 20
_CLASSES = ["first", "second"]
LOSS = TEXTBOOK_LOSSES["categorical_crossentropy"]


def _sums(activations: Array, kernels: list[Array]) -> Array:
    return activations @ np.concatenate(kernels, axis=1)


def work(page: Page, activations: Array, kernels: dict[str, Array], target: Array) -> list[Array]:
    """`kernels` holds, under its label, the column of weights into each output."""
    sums = _sums(activations, list(kernels.values()))
    raised, probabilities = exponentials(sums, guarded=False), softmax(sums, guarded=False)
    logs, loss = logarithms(probabilities, guarded=False), cross_entropy(target, probabilities, guarded=False)
    classes = len(kernels)
    page.step("One output for each class")
    page.matrix(activations, "hidden activations a")
    for label, kernel in kernels.items():
        page.matrix(kernel, label, theme.PARAMETER)
    page.matrix(sums, "outputs", equation="z = a·W")
    page.step("Softmax: exponentiate, then share out", 2 * classes + 2)
    page.matrix(raised, "exponentials", equation="e = exp(z)")
    page.matrix(probabilities, "probabilities", theme.RESULT, "p = e / Σe")
    page.step("Cross-entropy: the surprise at the right class", 2 * classes + 4)
    page.matrix(target, "one-hot target y", equation="1 for the right class", decimals=None)
    page.matrix(logs, "logarithms", equation="ln p")
    page.matrix(loss, "cross-entropy", theme.RESULT, "−Σ y ln p")
    return [sums, raised, probabilities, logs, loss]


def _draw_safe_form(page: Page, sums: Array) -> None:
    added = Input(1000)
    large = sums + added
    page.step("For large outputs: take the largest off first, and the probabilities stay the same")
    page.matrix(added, "add to both")
    page.matrix(large, "large outputs", equation="exp(z) would overflow")
    page.matrix(exponentials(large), "exponentials", equation="e = exp(z − max z)")
    page.matrix(softmax(large), "probabilities", theme.RESULT, "p = e / Σe")


def _layers(hidden: Array, output: Array) -> list[Layer]:
    first, last = book_network.book_layers(hidden, output)
    return [first, last._replace(activation=TEXTBOOK_ACTIVATIONS["softmax"])]


class Round(NamedTuple):
    worked: Worked
    gradients: tuple[Array, ...]
    kernels: tuple[Array, ...]


def draw(book: Book) -> None:
    example = book.shared(book_network.example)
    second, chosen = Input([[0.1], [0.4], [0.3]]), Input(_CLASSES[0])
    target = np.stack([np.where(chosen == name, 1, 0) for name in _CLASSES])
    activations = forward(example.layers, example.inputs)[0].activations
    sentence = (
        "The same hidden layer now feeds two outputs. "
        "Softmax turns them into probabilities, and cross-entropy scores those."
    )
    page = book.lesson("Softmax", "Softmax and cross-entropy", sentence, COLUMNS, column_width=10.3, zoom=100)
    page.sheet.widths[page.right + 1] = 3
    kernels = {"weights to output 1": example.output, "to output 2 (inferred)": second}
    sums, raised, probabilities, _, loss = work(page, activations, kernels, target)
    book.offer(page.matrix(chosen, "right class", equation="first or second", at=(6, page.right - 1)), _CLASSES)
    _draw_safe_form(page, sums)
    said = text(
        "The right class, the ",
        chosen,
        ", gets probability ",
        quote(target @ probabilities, 2),
        ", so the cross-entropy is ",
        quote(loss, 3),
        ".",
    )
    page.conclude(
        said,
        f"change the right class: pick “second” in {page.cells(chosen)}. "
        f"Then help it, with a weight of 3 in {page.cells(second[1])}.",
    )

    comparison = ClaimsPanel(book, page, 14, 18, [*example[:3], second])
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
    series = Series("probability", Input(["first", "second"]), probabilities, theme.GREEN)
    page.chart_at(Chart("Probabilities", [series], y=Axis(low=0, high=1), kind="bars"), 3, 18, 6, 10)
    _draw_descent(book, example, np.concatenate([example.output, second], axis=1), target)


def _draw_descent(book: Book, example: book_network.Example, output: Array, target: Array) -> None:
    settings = inputs(learning_rate=0.5)
    start: tuple[Array, ...] = (example.hidden, output)

    def one_round(kernels: tuple[Array, ...], _: Array) -> tuple[tuple[Array, ...], Round]:
        layers = _layers(*kernels)
        worked, slopes = backpropagate(layers, LOSS, target[None], forward(layers, example.inputs[None]))
        gradients = tuple(slope.kernel for slope in slopes)
        moved = tuple(downhill(*pair, settings["learning_rate"]) for pair in zip(kernels, gradients, strict=True))
        return moved, Round(worked._replace(correct=None), gradients, moved)

    _, run = scan(one_round, start, np.arange(ROUNDS))
    names = unit_names((2, 3, 2))
    edges = {"hidden": edge_names(*names[:2]), "output": edge_names(*names[1:])}
    rounds, losses = counter("round", ROUNDS), run.worked.losses.reshape(-1)

    sentence = (
        "Each round moves every weight down the slope of the cross-entropy. "
        "The second output starts from the inferred weights."
    )
    page = book.lesson("Softmax descent", "Gradient descent on the cross-entropy", sentence, 21, column_width=8.7)
    page.step("Watch the loss", 10)
    page.settings(settings)
    series = Series("loss", rounds.symbol, losses, theme.GREEN, marker=6)
    page.chart(Chart("Cross-entropy", [series], counting("round", ROUNDS), Axis(low=0)), rows=14)
    page.step("One round a row", 10)
    page.table(
        [
            rounds,
            Column(
                "probabilities",
                run.worked.passes[-1].outputs.reshape(ROUNDS, -1),
                equation="before",
                names=["first", "second"],
            ),
            Column("loss", losses, theme.RESULT, "−Σ y ln p", 4),
            Column(
                "new output weights",
                run.kernels[-1].reshape(ROUNDS, -1),
                theme.PARAMETER,
                "w − rate × ∂E/∂w",
                names=edges["output"],
            ),
        ]
    )
    said = text("The loss goes from ", quote(losses[0], 4), " to ", quote(losses[-1], 4), f" in {ROUNDS} rounds.")
    page.conclude(
        unless_blown_up(said, losses[-1]),
        f"type a learning rate of 3 in {page.cells(settings['learning_rate'])}. "
        "The loss falls faster, but does it reach 0?",
    )

    columns = [counter("round", ROUNDS), *worked_columns(run.worked, _layers(*start), names, LOSS)]
    for layer, gradient, kernel in zip(edges, run.gradients, run.kernels, strict=True):
        columns += [
            Column(f"{layer} gradient", gradient, theme.GRADIENT, "∂E/∂w = input × δ", 4, edges[layer]),
            Column(f"new {layer} weights", kernel, theme.PARAMETER, "w − rate × ∂E/∂w", 4, edges[layer]),
        ]
    book.long_table(
        "Softmax descent, worked",
        "Every round of the descent, worked out",
        "A row per round: forward, back by the chain rule, then the update.",
        columns,
    )
