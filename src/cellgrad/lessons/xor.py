"""XOR: the blog's hand-set ReLU network, and a network that learns it."""

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.scanning import Part, Steps, scan
from cellgrad.engine.symbols import Array, Input
from cellgrad.engine.trees import mapped
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series, counting
from cellgrad.layout.page import inputs
from cellgrad.layout.tables import Column
from cellgrad.maths.activations import ACTIVATIONS
from cellgrad.maths.losses import LOSSES
from cellgrad.maths.network import Layer, Network, forward, predict
from cellgrad.maths.optimizers import OPTIMIZERS
from cellgrad.maths.training import STEP_DECIMALS, Examples, Trainer
from cellgrad.views.claims import ClaimsPanel
from cellgrad.views.diagram import network_diagram
from cellgrad.views.layers import draw_forward, forward_columns, layer_title, nodes, unit_names, weight_items
from cellgrad.views.training_tables import draw_training_tables, starting_state, starting_weights

UPDATES = 80
GRID = 11
SEED = 0


def draw(book: Book) -> None:
    rows = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    table, targets = Input(rows), Input(rows[:, :1] ^ rows[:, 1:])
    _draw_by_hand(book, table, targets)
    _draw_learned(book, table, targets)


def _draw_by_hand(book: Book, table: Array, targets: Array) -> None:
    layers = [
        Layer(Input([[1, 1], [1, 1]]), Input([0, -1]), ACTIVATIONS["relu"]),
        Layer(Input([[1], [-2]]), Input([0]), ACTIVATIONS["linear"]),
    ]
    passes, names = forward(layers, table), unit_names((2, 2, 1))
    sentence = (
        "The first hidden unit counts the inputs that are on. "
        "The second wakes only when both are, and cancels the first."
    )
    page = book.page("By hand", "XOR, with weights set by hand", sentence, 16)
    page.step("The target is 1 if the inputs differ", 6)
    page.matrix(table, "inputs x", column_names=names[0])
    page.matrix(targets, "target y", column_names=names[-1])
    page.step("The last row, through the network", 9, numbered=False)
    values = [flow[-1] for flow in nodes(passes)]
    page.chart(
        network_diagram(
            book,
            page.sheet.pixels(2, 9),
            values,
            ["inputs", "ReLU", "output"],
            [layer.kernel for layer in layers],
            decimals=1,
        ),
        rows=6,
    )
    draw_forward(page, layers, passes, names)
    weights = [part for layer in layers for part in layer.weights]
    ClaimsPanel(book, page, 4, 19, [table, *weights], "blog").listed({"xor.outputs": passes[-1].outputs})
    book.claims["xor.table"] = np.concatenate([table, targets], axis=1)
    book.claims["xor.weights"] = np.concatenate([part.reshape(-1) for part in weights])
    page.try_this("change the output weight −2 to −1. Which logic gate do you have now?")


def _draw_learned(book: Book, table: Array, targets: Array) -> None:
    network = Network((2, 4, 1), (ACTIVATIONS["tanh"], ACTIVATIONS["sigmoid"]))
    settings, names = inputs(learning_rate=0.5, momentum=0.8), unit_names(network.sizes)
    optimizer = OPTIMIZERS["sgd"].with_momentum(0.8)
    trainer = Trainer(network, LOSSES["binary_crossentropy"], optimizer, {**settings, "decimals": STEP_DECIMALS})
    first_layers = starting_weights(network, np.random.default_rng(SEED), decimals=1)
    start = starting_state(trainer, first_layers)
    batches = mapped(lambda part: np.broadcast_to(part, (UPDATES, *part.shape)), Examples(table, targets))
    end, trained = scan(trainer.step, start, batches)
    layers = network.layers(end.weights)

    sentence = (
        f"Four tanh units start from random weights and learn all four rows in {UPDATES} updates, "
        "every one of them a formula."
    )
    page = book.page("Learned", "XOR, learned", sentence, 23, column_width=7.5)
    for number, layer in enumerate(first_layers, 1):
        page.stack(f"{layer_title(number, first_layers)}", names[number], weight_items(layer, names[number - 1]))
    page.step("Choose the pace", 6)
    page.settings(settings)
    page.step("Train", 10)
    losses = trained.figures.loss
    series = Series("loss", Input(np.arange(1, UPDATES + 1)), losses, theme.GREEN)
    page.chart(Chart("Cross-entropy", [series], counting("update", UPDATES), Axis(low=0)), rows=9)
    page.new_line()
    page.table(
        [
            Column("inputs", table, decimals=None, names=names[0]),
            Column("target", targets, decimals=None),
            Column("output", predict(layers, table), theme.RESULT),
        ]
    )
    page.step("Its output over the whole square", 12)
    ticks = Input(np.linspace(0, 1, GRID).round(6))
    points = np.stack(
        [np.broadcast_to(ticks, (GRID, GRID)), np.broadcast_to(ticks[::-1, None], (GRID, GRID))], axis=-1
    ).reshape(-1, 2)
    grid = forward(layers, points)
    top, left = page.take(GRID + 1, GRID + 3)
    axis = theme.FIXED.but(number_format="0.0")
    page.sheet.put(ticks, top + GRID + 1, left + 1 + np.arange(GRID), axis)
    page.sheet.put(ticks[::-1], top + 1 + np.arange(GRID), left, axis)
    page.sheet.write(top, left, "x2 ↑", theme.LABEL.but(horizontal="center"))
    page.sheet.write(top + GRID + 2, left + GRID, "x1 →", theme.LABEL.but(horizontal="center", vertical="top"))
    down, across = np.indices((GRID, GRID))
    block = page.sheet.put(
        grid[-1].outputs.reshape(GRID, GRID),
        top + 1 + down,
        left + 1 + across,
        theme.RESULT.but(number_format="0.00", bold=False),
        framed=True,
    )
    page.sheet.highlights.append((block.area(), "count"))
    for row in range(top + 1, top + GRID + 1):
        page.sheet.heighten(row, 26)
    page.skip_to(page.bottom)
    page.caption(
        text("The loss goes from ", quote(losses[0], 3), " to ", quote(losses[-1], 3), "."),
        theme.CAPTION.but(bold=True),
    )
    page.try_this("set the momentum to 0, or every hidden weight to 0.5. Does it still get there?")

    draw_training_tables(book, trainer, Steps([Part(trained, np.arange(UPDATES))]), start, names)
    columns = [Column("inputs", points, equation="x", names=names[0]), *forward_columns(grid, layers, names)]
    book.long_table(
        "Grid",
        "The trained network at each point of the square",
        "A row per point, with the last update's weights.",
        columns,
    )
