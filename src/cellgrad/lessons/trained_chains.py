"""What a vanishing gradient does to learning: the three chains train on one easy task."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.scanning import scan
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.addresses import Area
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series, counting
from cellgrad.layout.lesson_page import LessonPage, is_undefined
from cellgrad.layout.page import LEFT
from cellgrad.layout.rules import SETTING_LIMITS, Limits, limited
from cellgrad.layout.tables import Column, counter
from cellgrad.lessons.chains import CHAINS, DEPTH, Chain
from cellgrad.lessons.students import CROSS_ENTROPY, LOSS_EQUATION
from cellgrad.maths.activations import BOOK_SIGMOID
from cellgrad.maths.network import Layer, Worked, backpropagate, forward
from cellgrad.maths.one_step import batch_loss
from cellgrad.maths.optimizers import downhill
from cellgrad.maths.training import Examples

UPDATES = 20
_FIRST = LEFT + 2  # The first column of numbers.


class _Start(NamedTuple):
    weight: Array
    bias: Array
    rate: Array


class _Run(NamedTuple):
    """Before each update, and after the last."""

    weights: Array  # A row of kernels over a row of biases, with a column for each layer.
    worked: Worked
    loss: Array
    slopes: Array  # In the form of the weights.


def _side_by_side(layers: Sequence[Layer]) -> Array:
    return np.concatenate([np.stack([layer.kernel[0], layer.weights[1]]) for layer in layers], axis=1)


def _train(chain: Chain, days: Examples, start: _Start) -> _Run:
    def step(weights: Array, _: Array) -> tuple[Array, _Run]:
        activations = [*[chain.activation] * (DEPTH - 1), BOOK_SIGMOID]
        layers = [Layer(weights[:1, at : at + 1], weights[1, at : at + 1], one) for at, one in enumerate(activations)]
        hidden = chain.through(layers[:-1], days.inputs)
        passes = (*hidden, *forward(layers[-1:], hidden[-1].outputs))
        worked, slopes = backpropagate(layers, CROSS_ENTROPY, days.targets, passes)
        gradient = _side_by_side(slopes)
        return downhill(weights, gradient, start.rate), _Run(weights, worked, batch_loss(worked), gradient)

    first = np.broadcast_to(np.stack([start.weight, start.bias])[:, None], (2, DEPTH))
    return scan(step, first, np.arange(UPDATES + 1))[1]


def _draw_workings(book: Book, chain: Chain, run: _Run) -> None:
    days = [f"day {number + 1}" for number in range(run.worked.losses.shape[1])]
    names = [f"{letter}{number + 1}" for letter in "wb" for number in range(DEPTH)]
    *hidden, last = run.worked.passes
    columns = [
        counter("update", np.arange(UPDATES + 1)),
        Column("weights", run.weights, theme.PARAMETER, "the row above − learning rate × its gradient", 5, names),
    ]
    for number, passed in enumerate(hidden, 1):
        columns.append(Column(f"layer {number}: z", passed.sums, equation="w × its input + b", names=days))
        columns += [Column(f"layer {number}: h", passed.activations, equation="sigmoid(z)", names=days)] * chain.skips
        columns.append(Column(f"layer {number}: a", passed.outputs, equation=chain.output, names=days))
    columns += [
        Column(f"layer {DEPTH}: p", last.outputs, theme.RESULT, "sigmoid(w × its input + b)", names=days),
        Column("loss", run.worked.losses, equation=LOSS_EQUATION, names=days),
        Column("E", run.loss, theme.RESULT, "mean loss"),
        Column(f"layer {DEPTH}: δ", run.worked.slopes[-1].sums, theme.GRADIENT, "p − y", 6, days),
    ]
    slope = "h (1 − h) × ∂loss/∂a" if chain.skips else f"s = next δ × next w;  {chain.activation.derivative}"
    for number, (arriving, delta) in reversed(list(enumerate(run.worked.slopes[:-1], 1))):
        if chain.skips and arriving is not None:
            equation = "the next δ × its w" + " + the next ∂loss/∂a" * (number < DEPTH - 1)
            columns.append(Column(f"layer {number}: ∂loss/∂a", arriving, theme.GRADIENT, equation, 6, days))
        columns.append(Column(f"layer {number}: δ", delta, theme.GRADIENT, slope, 6, days))
    equation = "∂E/∂w = mean of δ × the layer's input;  ∂E/∂b = mean δ"
    columns.append(Column("gradients", run.slopes, theme.GRADIENT, equation, 6, names))
    sentence = "A row per update: the weights, then forward through the layers, then back."
    book.long_table(f"Training, {chain.name}", f"Training the {chain.name} chain", sentence, columns)
    if chain is not CHAINS[0]:  # One chain worked in full is enough for a terminal.
        book.pages[-1].story.clear()


def _draw_rows(page: LessonPage, top: int, left: int, items: Sequence[Column]) -> None:
    """A named row for each item."""
    for row, item in enumerate(items, top):
        page.sheet.write(row, left - 1, item.header, theme.NAME.but(wrap=False))
        page.framed(item, row, left, item.symbol.size)


def _draw_starts(page: LessonPage, starts: _Start) -> None:
    page.heading(4, LEFT, 4, "Choose each chain's start")
    for row, chain in enumerate(CHAINS, 8):
        page.sheet.write(row, LEFT, chain.name, theme.NAME)
    items = [Column("every w", starts.weight, theme.PARAMETER), Column("every b", starts.bias, theme.PARAMETER)]
    for column, item in enumerate([*items, Column("rate", starts.rate)], LEFT + 1):
        page.sheet.write(7, column, item.header, theme.SUBHEADER.but(wrap=False))
        page.framed(item, 8, column, 1)


def draw_trained_chains(book: Book) -> None:
    days = Examples(limited([[-2], [-1], [1], [2]], Limits(-5, 5)), limited([[0], [0], [1], [1]], Limits(0, 1)))
    limits, each = Limits(-10, 10), np.ones(len(CHAINS))
    starts = _Start(
        limited(each, limits), limited(0 * each, limits), limited(0.4 * each, SETTING_LIMITS["learning_rate"])
    )
    runs = {chain: _train(chain, days, _Start(*start)) for chain, *start in zip(CHAINS, *starts, strict=True)}
    sentence = (
        f"Will ice melt today? One neuron could learn that. Here each chain has {DEPTH - 1} layers of its kind, "
        f"then a sigmoid, and gets {UPDATES} updates."
    )
    page = book.lesson(
        "Learning", "What depth does to learning", sentence, 17, column_width=9.2, zoom=100, row_height=22
    )
    _draw_starts(page, starts)
    page.heading(4, LEFT + 5, 5, "The chance of melting, once trained")
    task = [Column("degrees C", days.inputs), Column("melts? y", days.targets)]
    chances = [
        Column(chain.name, run.worked.passes[-1].outputs[-1], theme.RESULT, decimals=2) for chain, run in runs.items()
    ]
    _draw_rows(page, 6, LEFT + 6, [*task, *chances])
    page.heading(12, LEFT, DEPTH + 2, "How far training has moved each layer's weight")
    for number in range(DEPTH):
        page.sheet.write(14, _FIRST + number, f"layer {number + 1}", theme.SUBHEADER)
    moves = [
        Column(chain.name, np.abs(run.weights[-1, 0] - run.weights[0, 0]), decimals=5) for chain, run in runs.items()
    ]
    _draw_rows(page, 15, _FIRST, moves)
    page.sheet.highlights.append((Area(15, _FIRST, 14 + len(moves), _FIRST + DEPTH - 1), "tint"))
    page.sheet.heights.update(dict.fromkeys((5, 11, 13), 8))
    updates = Input(np.arange(UPDATES + 1))
    series = [Series(chain.name, updates, run.loss, chain.colour) for chain, run in runs.items()]
    page.chart_at(Chart("The loss E", series, counting("update", UPDATES), Axis(low=0)), 6, LEFT + 11, 6, 12)

    def ending(run: _Run) -> Array:
        return np.where(is_undefined(np.sum(run.loss)), "undefined", quote(run.loss[-1], 3))

    ends = list(map(ending, runs.values()))
    advice = np.where(
        is_undefined(np.sum(np.stack([np.sum(run.loss) for run in runs.values()]))),
        "A chance hit 0 or 1: try a smaller rate or start.",
        "Saying 0.5 every day scores 0.693.",
    )
    page.conclude(
        text(
            "The loss ends at ",
            ends[0],
            " with sigmoids, ",
            ends[1],
            " with ReLUs and ",
            ends[2],
            " with skips. ",
            advice,
        ),
        f"give the sigmoids a rate of 2 in {page.cells(starts.rate[0])}. Any better? Then make their factors near 1, "
        f"with 4 in {page.cells(starts.weight[0])} and −2 in {page.cells(starts.bias[0])}.",
    )
    for chain, run in runs.items():
        _draw_workings(book, chain, run)
