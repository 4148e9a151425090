"""The round of nudging, repeated until the error is near zero."""

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.scanning import scan
from cellgrad.engine.symbols import Array
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series, counting
from cellgrad.layout.tables import Column, counter
from cellgrad.lessons import book_network
from cellgrad.maths.nudging import Nudged, nudge_round
from cellgrad.views.layers import edge_names

ROUNDS = 20


def draw(book: Book) -> None:
    example, settings = book.shared(book_network.example), book.shared(book_network.nudge_settings)

    def one_round(kernels: tuple[Array, ...], _: Array) -> tuple[tuple[Array, ...], tuple[Nudged, Nudged]]:
        output, hidden = nudge_round(book_network.book_layers(*kernels), example.inputs, example.target, settings)
        return (hidden.updated, output.updated), (output, hidden)

    start: tuple[Array, ...] = (example.hidden, example.output)
    output, hidden = scan(one_round, start, np.arange(ROUNDS))[1]
    units = example.names[1]
    hidden_edges, output_edges = edge_names(*example.names[:2]), edge_names(*example.names[1:])
    errors, rounds = output.before.error, counter("round", ROUNDS)

    sentence = "Each row is one round of the sheet before, starting from the weights that the row above left."
    page = book.page("Repeat", "Repeat until the error is near zero", sentence, 20)
    page.step("One round a row", 11)
    page.table(
        [
            rounds,
            Column("error", errors.reshape(-1), theme.RESULT, "before", 4),
            Column(
                "new hidden weights",
                hidden.updated.reshape(ROUNDS, -1),
                theme.PARAMETER,
                "W − rate × fall / nudge",
                names=hidden_edges,
            ),
            Column(
                "new output weights",
                output.updated.reshape(ROUNDS, -1),
                theme.PARAMETER,
                "w − rate × fall / nudge",
                names=output_edges,
            ),
        ]
    )
    page.step("Watch the error", 8)
    series = Series("error", rounds.symbol, errors.reshape(-1), theme.GREEN, marker=6)
    page.chart(Chart("Squared error", [series], counting("round", ROUNDS), Axis(low=0)), rows=15)
    page.run_caption(
        text(
            "The error goes from ",
            quote(errors[0, 0], 4),
            " in round 1 to ",
            quote(errors[-1, 0], 4),
            f" in round {ROUNDS}.",
        ),
        errors[-1, 0],
    )
    page.try_this("set the learning rate on the Back propagation sheet to 0.2. How many rounds does it take now?")

    columns = [
        counter("round", ROUNDS),
        Column("hidden sums", output.before.hidden.sums, equation="z = x·W", names=units),
        Column("activations", output.before.hidden.activations, equation="a = 1 / (1 + exp(−z))", names=units),
    ]
    for layer, nudged, edges in (("output", output, output_edges), ("hidden", hidden, hidden_edges)):
        columns += [
            Column("output", nudged.before.output, equation="p = a·w", decimals=4),
            Column("error", nudged.before.error, theme.RESULT, "E = (p − y)²", 4),
        ]
        if nudged is hidden:
            trials = [f"{unit} with {edge}" for edge in edges for unit in units]
            columns.append(
                Column(
                    "activations, with each hidden weight lowered",
                    hidden.after.hidden.activations,
                    equation="sigmoid(x·W)",
                    names=trials,
                )
            )
        columns += [
            Column(
                f"error, each {layer} weight lowered",
                nudged.after.error,
                equation="E′ = (a·w − y)²",
                decimals=4,
                names=edges,
            ),
            Column("fall in error", nudged.fall, theme.GRADIENT, "E − E′", 5, edges),
            Column(f"new {layer} weights", nudged.updated, theme.PARAMETER, "w − rate × fall / nudge", 4, edges),
        ]
    book.long_table(
        "Repeat, worked",
        "Every round, worked out",
        "A row per round: forward, then the output layer, then the hidden layer.",
        columns,
    )
