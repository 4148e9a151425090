"""XOR: the blog's hand-set ReLU network, and a network that learns it."""

from collections.abc import Mapping, Sequence

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.scanning import Part, Steps, scan
from cellgrad.engine.symbols import Array, Input
from cellgrad.engine.trees import mapped
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series, counting
from cellgrad.layout.lesson_page import LessonPage, is_undefined
from cellgrad.layout.page import inputs, setting_label
from cellgrad.layout.tables import Column
from cellgrad.lessons.columnwise import Columnwise, grey_zeros, put_turned
from cellgrad.maths.activations import BOOK_RELU, BOOK_SIGMOID, TEXTBOOK_ACTIVATIONS
from cellgrad.maths.losses import TEXTBOOK_LOSSES
from cellgrad.maths.network import Layer, Network, forward
from cellgrad.maths.optimizers import OPTIMIZERS
from cellgrad.maths.training import STEP_DECIMALS, Examples, Trainer
from cellgrad.views.claims import ClaimsPanel
from cellgrad.views.diagram import network_diagram
from cellgrad.views.layers import forward_columns, nodes, unit_names
from cellgrad.views.training_tables import draw_training_tables, starting_state, starting_weights

UPDATES, GRID, SEED = 80, 11, 0
LEARNER = Network((2, 4, 1), (TEXTBOOK_ACTIVATIONS["tanh"], BOOK_SIGMOID))
NAMES = unit_names(LEARNER.sizes)
CLOSE = 0.1  # An output this near its target counts as right.


def draw(book: Book) -> None:
    _draw_learned(book, draw_by_hand(book))


def _right_cases(outputs: Array, targets: Array) -> Array:
    count = np.sum(np.where(np.abs(outputs - targets) < CLOSE, 1, 0))
    return text(quote(count, 0), f" of 4 outputs are within {CLOSE} of the target")


def draw_by_hand(book: Book) -> Examples:
    rows = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    cases = Examples(Input(rows), Input(rows[:, :1] ^ rows[:, 1:]))
    layers = [
        Layer(Input([[1, 1], [1, 1]]), Input([0, -1]), BOOK_RELU),
        Layer(Input([[1], [-2]]), Input([0]), TEXTBOOK_ACTIVATIONS["linear"]),
    ]
    hidden, last = passes = forward(layers, cases.inputs)
    sources, units, ends = unit_names((2, 2, 1))
    sentence = (
        "XOR is 1 if the inputs differ. The blog's first hidden unit counts the inputs that are on; "
        "its second wakes only when both are, and cancels the first."
    )
    page = book.lesson("By hand", "XOR, with weights set by hand", sentence, 21, zoom=100, row_height=22)
    page.heading(4, 2, 12, "Multiply through: a column for each case, weights to the left")
    flow = Columnwise(page, 7)
    flow.cases(6, Column("inputs", cases.inputs, equation="x", names=sources), arrow=False)
    flow.weights(9, layers[0], "₁", sources, units, None)
    flow.cases(9, Column("sums", hidden.sums, equation="z = W₁·x + b₁", decimals=None))
    grey_zeros(flow.cases(12, Column("ReLU", hidden.outputs, equation="a = max(z, 0)", decimals=None, names=units)))
    flow.weights(15, layers[1], "₂", units, ends, None)
    flow.cases(15, Column("output", last.outputs, theme.RESULT, "p = W₂·a + b₂", None))
    flow.cases(16, Column("target", cases.targets, equation="y"), arrow=False)
    page.sheet.heights[5] = 8

    page.heading(4, 15, 8, "The last case, as a diagram", numbered=False)
    page.story.pop()
    values, kernels = [layer[-1] for layer in nodes(passes)], [layer.kernel for layer in layers]
    titles = ["inputs", "ReLU", "output"]
    page.chart_at(network_diagram(book, page.sheet.pixels(15, 8), values, titles, kernels, decimals=1), 6, 15, 8, 11)

    weights = [part for layer in layers for part in layer.weights]
    ClaimsPanel(book, page, 18, 15, [cases.inputs, *weights], "blog").listed({"xor.outputs": last.outputs})
    book.claims["xor.table"] = np.concatenate([cases.inputs, cases.targets], axis=1)
    book.claims["xor.weights"] = np.concatenate([part.reshape(-1) for part in weights])
    first, second = (page.cells(weight) for weight in layers[1].kernel)
    page.conclude(
        text(_right_cases(last.outputs, cases.targets), "."),
        f"type −1 in {second}. Which logic gate is it now? Then type 1 there and 0 in {first}. Which is that?",
    )
    return cases


def _draw_learned(book: Book, cases: Examples) -> None:
    settings = inputs(learning_rate=0.5, momentum=0.8)
    loss, optimizer = TEXTBOOK_LOSSES["binary_crossentropy"], OPTIMIZERS["sgd"].with_momentum(0.8)
    trainer = Trainer(LEARNER, loss, optimizer, {**settings, "decimals": STEP_DECIMALS})
    first_layers = starting_weights(LEARNER, np.random.default_rng(SEED), decimals=1)
    start = starting_state(trainer, first_layers)
    end, trained = scan(trainer.step, start, mapped(lambda part: np.broadcast_to(part, (UPDATES, *part.shape)), cases))
    layers, losses = LEARNER.layers(end.weights), trained.figures.loss

    sentence = (
        f"Four tanh units start from random weights and train for {UPDATES} updates on the cases of By hand. "
        "Units that start alike get the same gradients, and so stay alike."
    )
    page = book.lesson("Learned", "XOR, learned", sentence, 37, row_height=20)
    _draw_start(page, first_layers, settings)
    page.heading(12, 2, 9, "Train: the cross-entropy at each update")
    series = Series("loss", Input(np.arange(1, UPDATES + 1)), losses, theme.GREEN)
    page.chart_at(Chart("", [series], counting("update", UPDATES), Axis("loss", 0)), 13, 2, 9, 10)
    outputs = _draw_trained(page, layers, cases)
    square = _draw_square(page, layers)

    # A row for each kind of weight that a hidden unit has, and a column for each unit.
    owned = [*layers[0].kernel, layers[0].weights[1], layers[1].kernel[:, 0]]
    spread = np.max(np.stack([np.max(row) - np.min(row) for row in owned]))
    outcome = text(
        *("The loss goes from ", quote(losses[0], 2), " to ", quote(losses[-1], 2), ", and "),
        _right_cases(outputs, cases.targets),
        *(". The hidden units differ by up to ", quote(spread, 2), " in a weight."),
    )
    saturated = f"{theme.WRONG_MARK} An output reaches 0 or 1, where the loss takes ln 0. Try a smaller learning rate."
    incoming, outgoing = (layer.kernel for layer in first_layers)
    page.conclude(
        np.where(is_undefined(np.sum(losses)), saturated, outcome),
        f"make the units alike: type 0.5 in all of {page.cells(incoming.T)} and {page.cells(outgoing)}. "
        f"Can they learn XOR? Then set one apart, with 0 in {page.cells(outgoing[0])}.",
    )

    draw_training_tables(book, trainer, Steps([Part(trained, np.arange(UPDATES))]), start, NAMES)
    sentence = "A row per point, with the last update's weights."
    book.long_table("Grid", "The trained network at each point of the square", sentence, square)


def _draw_start(page: LessonPage, layers: Sequence[Layer], settings: Mapping[str, Array]) -> None:
    sheet, (hidden, last) = page.sheet, layers
    page.heading(4, 2, 9, "Choose the starting weights and the pace")
    for column, header in enumerate(("from x1", "from x2", "bias", "to out"), 3):
        sheet.write(6, column, header, theme.SUBHEADER)
    for row, unit in enumerate(NAMES[1], 7):
        sheet.write(row, 2, unit, theme.NAME)
    put_turned(page, Column("starting W₁", hidden.kernel, theme.PARAMETER), 7, 3)
    page.framed(Column("starting b₁", hidden.weights[1], theme.PARAMETER), 7, 5, 1)
    page.framed(Column("starting W₂", last.kernel, theme.PARAMETER), 7, 6, 1)
    singles = [Column("output's bias", last.weights[1], theme.PARAMETER)]
    singles += [Column(setting_label(name), symbol) for name, symbol in settings.items()]
    for row, item in zip((6, 8, 10), singles, strict=True):
        sheet.write(row, 8, item.header, theme.NAME, 2)
        page.framed(item, row, 10, 1)


def _draw_trained(page: LessonPage, layers: Sequence[Layer], cases: Examples) -> Array:
    """Returns its outputs."""
    (hidden, last), (sources, units, ends) = forward(layers, cases.inputs), NAMES
    page.heading(4, 12, 14, "Run the trained network: a column for each case, weights to the left")
    flow = Columnwise(page, 19)
    flow.cases(6, Column("inputs", cases.inputs, equation="x", decimals=None, names=sources), arrow=False)
    flow.weights(9, layers[0], "₁", sources, units, 2)
    flow.cases(9, Column("sums", hidden.sums, equation="z = W₁·x + b₁", decimals=2))
    flow.cases(14, Column("activations", hidden.outputs, equation="a = tanh(z)", decimals=2, names=units))
    flow.weights(19, layers[1], "₂", units, ends, 2)
    flow.cases(19, Column("sum", last.sums, equation="z = W₂·a + b₂", decimals=2))
    flow.cases(21, Column("output", last.outputs, theme.RESULT, "p = sigmoid(z)", 2))
    flow.cases(22, Column("target", cases.targets, equation="y", decimals=None), arrow=False)
    return last.outputs


def _draw_square(page: LessonPage, layers: Sequence[Layer]) -> list[Column]:
    """The output between the four cases. Returns its workings."""
    sheet, top, left = page.sheet, 6, 27
    ticks = Input(np.linspace(0, 1, GRID).round(6))
    down, across = np.indices((GRID, GRID))
    points = np.stack([ticks[across], ticks[::-1][down]], axis=-1).reshape(-1, 2)
    passes = forward(layers, points)
    sheet.widths.update(dict.fromkeys(range(left, left + GRID + 1), 5.2))
    page.heading(4, left, GRID + 1, "Its output over the whole square", numbered=False)
    page.story.pop()
    axis, label = theme.FIXED.but(number_format="0.0"), theme.LABEL.but(horizontal="center")
    sheet.put(ticks, top + GRID, left + 1 + np.arange(GRID), axis)
    sheet.put(ticks[::-1], top + np.arange(GRID), left, axis)
    sheet.write(top - 1, left, "x2 ↑", label)
    sheet.write(top + GRID + 1, left + GRID, "x1 →", label)
    style = theme.RESULT.but(number_format="0.00", bold=False, size=10)
    block = sheet.put(passes[-1].outputs.reshape(GRID, GRID), top + down, left + 1 + across, style, framed=True)
    sheet.highlights.append((block.area(), "count"))
    return [Column("inputs", points, equation="x", names=NAMES[0]), *forward_columns(passes, layers, NAMES)]
