"""Back propagation by the chain rule: a weight's factors, then whole training steps, each checked against nudges."""

from collections.abc import Mapping, Sequence

import numpy as np

from cellgrad.engine.functions import count_of, quote, text
from cellgrad.engine.symbols import Array, Input, copy_of, value_of
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.page import Page, inputs, rate_input
from cellgrad.layout.tables import Column, counter
from cellgrad.lessons import book_network, mazur, one_weight
from cellgrad.maths.activations import ACTIVATIONS, BOOK_RELU
from cellgrad.maths.losses import LOSSES, TEXTBOOK_LOSSES
from cellgrad.maths.network import Layer, backpropagate, forward
from cellgrad.maths.nudging import trials
from cellgrad.maths.one_step import OneStep, batch_loss, take_step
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
from cellgrad.views.step_page import StepPage, step_outcome

COLUMNS = 19
LOSS = LOSSES["mean_squared_error"]._replace(equation="E = (p − y)²")
_SQUARED = TEXTBOOK_LOSSES["mean_squared_error"]


def work(page: Page, layers: Sequence[Layer], row: Array, target: Array) -> list[Array]:
    """`row` and `target` are batches of one example."""
    names, passes = unit_names(layer_sizes(layers)), forward(layers, row)
    calculated = draw_forward(page, layers, passes, names)
    return calculated + draw_backward(page, layers, *backpropagate(layers, LOSS, target, passes), names, LOSS, target)


def _step(layers: Sequence[Layer], row: Array, target: Array, rate: float) -> OneStep:
    return take_step(layers, _SQUARED, row, target, rate_input(rate))


def _with_diagram(book: Book, step: OneStep, name: str, title: str, sentence: str) -> StepPage:
    view, count = StepPage(book, step, name, title, sentence, "E"), len(step.layers)
    titles = ["inputs", *(layer_name(number, count) for number in range(1, count + 1))]
    left, columns = view.backward_left + 1, 3 * count + 4
    diagram = network_diagram(book, view.page.sheet.pixels(left, columns), nodes(step.before.passes), titles)
    view.page.chart_at(diagram, view.free_row, left, columns, 10)
    return view


def _book_network(book: Book) -> OneStep:
    example = book_network.example()
    row = Input(value_of(example.inputs)[None])
    step = _step(example.layers, row, Input(value_of(example.target)[None]), 0.05)
    sentence = "The same rule for every weight at once. δ is ∂E/∂z at a unit, and a weight's gradient is δ × its input."
    view = _with_diagram(book, step, "Book network", "The chain rule on the book's network", sentence)
    view.page.conclude(
        step_outcome(step),
        f"both inputs are 1, so the columns of ∂E/∂W₁ are equal. Type 3 in {view.page.cells(row[0, 1])}. "
        "How do they compare now?",
    )
    return step


def _two_relu_layers(book: Book) -> OneStep:
    layers = [
        Layer(Input([[1, -2, 2], [1, 1, -1]]), Input([-1, -1, 1]), BOOK_RELU),
        Layer(Input([[1, -1, 1], [2, 1, -1], [-1, 1, 2]]), Input([1, -1, -1]), BOOK_RELU),
        Layer(Input([[2], [1], [-1]]), Input([1]), ACTIVATIONS["linear"]),
    ]
    step = _step(layers, Input([[1, 2]]), Input([[1]]), 0.002)
    sentence = "A ReLU whose sum is 0 or less is switched off, and turns grey. Its slope is 0, so no δ gets through it."
    view = _with_diagram(book, step, "Two ReLU layers", "The chain rule through two ReLU layers", sentence)
    first, second = (quote(slope, 1) for slope in step.gradients[0].kernel[:, 1])
    bias = view.page.cells(layers[0].weights[1][1])
    view.page.conclude(
        text(step_outcome(step), " The gradients of h1.2 are ", first, " and ", second, "."),
        f"switch h1.2 on: type 1 for its bias in {bias}. What happens to its row of ∂E/∂W₁?",
    )
    return step


def _in_a_row(layers: Sequence[Layer]) -> Array:
    return np.concatenate([part.reshape(-1) for layer in layers for part in layer.weights])


def _check(page: Page, name: str, step: OneStep, settings: Mapping[str, Array]) -> Array:
    """A table of every weight. Returns its marks."""
    names, labels = unit_names(layer_sizes(step.layers)), list[str]()
    weights, gradient = copy_of(_in_a_row(step.layers)), _in_a_row(step.gradients)
    layers = []  # They read this table's own column of weights.
    for number, (kernel, bias, activation) in enumerate(step.layers, 1):
        start = len(labels)
        labels += edge_names(names[number - 1], names[number])
        middle = len(labels)
        labels += [] if bias is None else [f"b {unit}" for unit in names[number]]
        own_bias = None if bias is None else weights[middle : len(labels)]
        layers.append(Layer(weights[start:middle].reshape(kernel.shape), own_bias, activation))
    raised = weights + settings["nudge"]
    tried = forward(trials(layers, [part for layer in layers for part in layer.weights], raised), step.inputs)
    errors, error = step.loss.function(step.targets, tried[-1].outputs), batch_loss(step.before)
    slopes = (errors - error) / settings["nudge"]
    gaps = np.abs(slopes[:, 0] - gradient)
    marks = np.where(gaps <= settings["tolerance"] * (1 + np.abs(gradient)), theme.RIGHT_MARK, theme.WRONG_MARK)
    page.step(name)
    page.matrix(step.inputs, "inputs", decimals=None)
    page.matrix(step.targets, "target", decimals=None)
    page.matrix(error, "error E", decimals=5)
    page.caption(text(_agreeing(marks), " agree with their nudge."))
    page.new_line()
    *_, ticks = page.table(
        [
            counter("edge", labels),
            Column("weight", weights, theme.PARAMETER, "w"),
            Column("raised", raised, theme.PARAMETER, "w + nudge", 4),
            *forward_columns(tried, layers, names),
            Column("error", errors, equation="E′", decimals=5),
            Column("nudged gradient", slopes, theme.GRADIENT, "(E′ − E) / nudge", 4),
            Column("exact gradient", gradient, theme.GRADIENT.but(bold=True), "∂E/∂w", 4),
            Column("agree?", marks, theme.TICK.but(size=11, grid=True)),
        ]
    )
    page.sheet.highlights.append((ticks.area(), "marks"))
    return marks


def _agreeing(*marks: Array) -> Array:
    first, *others = (count_of(some, theme.RIGHT_MARK) for some in marks)
    return text(quote(sum(others, first), 0), f" of {sum(some.size for some in marks)} exact gradients")


def _check_all(book: Book, steps: Mapping[str, OneStep]) -> None:
    sentence = "Raise one weight alone and run forward again: a pass for each, where the chain rule needed one for all."
    page = book.lesson(
        "Check by nudging", "Every gradient, checked by a nudge", sentence, 21, column_width=9, printing="one page wide"
    )
    settings = inputs(nudge=0.0001, tolerance=0.001)
    page.step("How small a nudge, and how near a match")
    page.settings(settings)
    marks = [_check(page, name, step, settings) for name, step in steps.items()]
    page.conclude(
        text("In all, ", _agreeing(*marks), " agree with their nudge."),
        f"type the book's nudge, 0.01, in {page.cells(settings['nudge'])}. Which gradients move: nudged or exact?",
    )


def draw(book: Book) -> None:
    first = one_weight.draw_factors(book)
    steps = {"Book network": _book_network(book), "Two ReLU layers": _two_relu_layers(book)}
    _check_all(book, steps | {mazur.SHEET: mazur.draw_example(book), one_weight.SHEET: first})
