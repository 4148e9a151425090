"""Back propagation by the chain rule, with every exact gradient checked against a nudge."""

from collections.abc import Sequence

import numpy as np

from cellgrad.engine.functions import count_of, quote, text
from cellgrad.engine.symbols import Array, Input, value_of
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.page import Page, inputs
from cellgrad.layout.tables import Column, counter
from cellgrad.lessons import book_network
from cellgrad.maths.activations import ACTIVATIONS, BOOK_RELU
from cellgrad.maths.losses import LOSSES
from cellgrad.maths.network import Layer, backpropagate, forward
from cellgrad.maths.nudging import trials
from cellgrad.views.diagram import network_diagram
from cellgrad.views.layers import (
    draw_backward,
    draw_forward,
    edge_names,
    forward_columns,
    layer_name,
    layer_sizes,
    nodes,
    unit_names,
)

COLUMNS = 19
LOSS = LOSSES["mean_squared_error"]._replace(equation="E = (p − y)²")


def work(page: Page, layers: Sequence[Layer], row: Array, target: Array) -> list[Array]:
    """`row` and `target` are batches of one example."""
    names, passes = unit_names(layer_sizes(layers)), forward(layers, row)
    calculated = draw_forward(page, layers, passes, names)
    return calculated + draw_backward(page, layers, *backpropagate(layers, LOSS, target, passes), names, LOSS, target)


def _check(page: Page, layers: Sequence[Layer], row: Array, target: Array) -> Array:
    worked, exact = backpropagate(layers, LOSS, target, forward(layers, row))
    settings, names, labels = inputs(nudge=0.0001, tolerance=0.001), unit_names(layer_sizes(layers)), []
    for number, layer in enumerate(layers, 1):
        labels += edge_names(names[number - 1], names[number])
        labels += [] if layer.bias is None else [f"b {unit}" for unit in names[number]]
    weights, gradient = (
        np.concatenate([part.reshape(-1) for layer in each for part in layer.weights]) for each in (layers, exact)
    )
    raised = weights + settings["nudge"]
    tried = forward(trials(layers, [part for layer in layers for part in layer.weights], raised), row)
    errors = LOSS.function(target, tried[-1].outputs)
    slopes = (errors - worked.losses) / settings["nudge"]
    gaps = np.abs(slopes[:, 0] - gradient)
    marks = np.where(gaps <= settings["tolerance"] * (1 + np.abs(gradient)), theme.RIGHT_MARK, theme.WRONG_MARK)
    page.step("Check every gradient: raise its weight alone, and run forward again")
    page.settings(settings)
    page.new_line()
    *_, ticks = page.table(
        [
            counter("edge", labels),
            Column("weight", weights, theme.PARAMETER, "w"),
            Column("raised", raised, theme.PARAMETER, "w + nudge", 4),
            *forward_columns(tried, layers, names),
            Column("error", errors, equation="E′", decimals=5),
            Column("nudged gradient", slopes, theme.GRADIENT, "(E′ − E) / nudge", 4),
            Column("exact gradient", gradient, theme.GRADIENT.but(bold=True), "from above", 4),
            Column("agree?", marks, theme.TICK.but(size=11, grid=True)),
        ]
    )
    page.sheet.highlights.append((ticks.area(), "marks"))
    return text(
        quote(count_of(marks, theme.RIGHT_MARK), 0), f" of {len(labels)} exact gradients agree with their nudge."
    )


def _page(
    book: Book,
    name: str,
    title: str,
    sentence: str,
    layers: Sequence[Layer],
    row: Array,
    target: Array,
    try_this: str,
) -> None:
    sizes = layer_sizes(layers)
    page = book.page(name, title, sentence, COLUMNS + 7 * (len(layers) - 2), column_width=8.6)
    values = nodes(forward(layers, row))
    titles = ["inputs", *(layer_name(number, len(layers)) for number in range(1, len(sizes)))]
    page.chart(network_diagram(book, page.sheet.pixels(2, 12), values, titles), 12, 8)
    page.skip_to(page.bottom)
    work(page, layers, row, target)
    page.verdict(_check(page, layers, row, target), 7, 15, 4, 4)
    page.try_this(try_this)


def draw(book: Book) -> None:
    example = book_network.example()
    _page(
        book,
        "The book's network",
        "The chain rule on the book's network",
        "One backward sweep gives the slope of the error for every weight at once. "
        "Nudging needs a forward pass for each.",
        example.layers,
        Input(value_of(example.inputs)[None]),
        Input(value_of(example.target)[None]),
        "make the nudge 0.01, the book's size. The nudged slopes drift, and the exact ones do not move.",
    )
    relu, linear = BOOK_RELU, ACTIVATIONS["linear"]
    layers = [
        Layer(Input([[0.5, -0.6, 0.2], [0.3, 0.1, 0.4]]), Input([0.1, 0.2, -0.3]), relu),
        Layer(Input([[0.6, -0.5, 0.3], [0.4, 0.7, -0.2], [-0.2, 0.1, 0.9]]), Input([0.1, -0.1, 0.2]), relu),
        Layer(Input([[0.8], [0.5], [-0.4]]), Input([0.3]), linear),
    ]
    _page(
        book,
        "Two ReLU layers",
        "The chain rule through two ReLU layers",
        "A ReLU whose sum is below 0 is switched off, so no slope flows back through it. "
        "One unit in each layer is off here.",
        layers,
        Input([[1, 2]]),
        Input([[2]]),
        "change the first input to 0.2 to switch h1.2 on, and watch its gradients come to life.",
    )
