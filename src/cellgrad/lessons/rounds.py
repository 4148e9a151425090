"""The round of nudging, repeated until the error is near zero."""

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.scanning import scan
from cellgrad.engine.symbols import Array
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series, counting
from cellgrad.layout.lesson_page import unless_blown_up
from cellgrad.layout.page import rate_input
from cellgrad.layout.tables import Column, counter
from cellgrad.lessons import book_network
from cellgrad.maths.nudging import Nudged, nudge_round
from cellgrad.views.layers import edge_names

ROUNDS, NEAR_ZERO = 20, 0.01


def draw(book: Book) -> None:
    example, rate = book.shared(book_network.example), rate_input(book_network.LEARNING_RATE)
    settings = {**book.shared(book_network.nudge_settings), "learning_rate": rate}

    def one_round(kernels: tuple[Array, ...], _: Array) -> tuple[tuple[Array, ...], tuple[Nudged, Nudged]]:
        output, hidden = nudge_round(book_network.book_layers(*kernels), example.inputs, example.target, settings)
        return (hidden.updated, output.updated), (output, hidden)

    start: tuple[Array, ...] = (example.hidden, example.output)
    output, hidden = scan(one_round, start, np.arange(ROUNDS))[1]
    units = example.names[1]
    hidden_edges, output_edges = edge_names(*example.names[:2]), edge_names(*example.names[1:])
    errors, rounds = output.before.error, counter("round", ROUNDS)

    sentence = "Each row is one round of the sheet before, starting from the weights that the row above left."
    page = book.lesson("Repeat", "Repeat until the error is near zero", sentence, 22, column_width=8.3)
    page.step("Watch the error", 10)
    page.settings({"learning_rate": rate})
    series = Series("error", rounds.symbol, errors.reshape(-1), theme.GREEN, marker=6)
    page.chart(Chart("Squared error", [series], counting("round", ROUNDS), Axis(low=0)), rows=14)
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
    is_far = np.where(errors.reshape(-1) > NEAR_ZERO, 1, 0)
    book.chart_tables.append(("Repeat: the rounds with work left", [Column(f"above {NEAR_ZERO}", is_far, decimals=0)]))
    said = text(
        "The error goes from ",
        quote(errors[0, 0], 4),
        " to ",
        quote(errors[-1, 0], 4),
        f". It is above {NEAR_ZERO} in ",
        np.sum(is_far),
        f" of the {ROUNDS} rounds.",
    )
    page.conclude(
        unless_blown_up(said, errors[-1, 0]),
        f"type a learning rate of 0.2 in {page.cells(rate)}, then 0.01. How many rounds does each need?",
    )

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
        columns.append(Column(f"lowered {layer} weights", nudged.lowered, theme.PARAMETER, "w − nudge", 4, edges))
        if nudged is hidden:
            trials, tried = [f"{unit} with {edge}" for edge in edges for unit in units], hidden.after.hidden
            columns += [
                Column("sums, with each hidden weight lowered", tried.sums, equation="z = x·W", names=trials),
                Column("their activations", tried.activations, equation="a = 1 / (1 + exp(−z))", names=trials),
            ]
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
