"""The round of nudging, repeated until the error is near zero."""

from cellgrad.engine.functions import quote, text
from cellgrad.engine.runs import Named, repeat
from cellgrad.lessons import book_network
from cellgrad.maths.nudging import nudge_round
from cellgrad.pages.book import Book
from cellgrad.pages.layers import edge_names
from cellgrad.pages.tables import Column, counter
from cellgrad.sheets import theme
from cellgrad.sheets.charts import Axis, Chart, Series, counting

ROUNDS = 20


def one_round(state: Named, settings: Named) -> Named:
    _, workings = nudge_round(book_network.book_layers(state["hidden"], state["output"]), settings)
    named: Named = {}
    for layer, worked in zip(("output", "hidden"), workings, strict=True):
        named |= {
            f"{layer} {when} {name}": value for when in ("before", "after") for name, value in worked[when].items()
        }
        named |= {f"{layer} fall": worked["fall"], layer: worked["updated"]}
    return named


def draw(book: Book) -> None:
    example, settings = book.shared(book_network.example), book.shared(book_network.nudge_settings)
    start = {"hidden": example.hidden, "output": example.output}
    run = repeat(one_round, start, {**settings, "inputs": example.inputs, "target": example.target}, ROUNDS)
    units = example.names[1]
    hidden_edges, output_edges = edge_names(*example.names[:2]), edge_names(*example.names[1:])
    errors, rounds = run["output before error"], counter("round", ROUNDS)

    sentence = "Each row is one round of the sheet before, starting from the weights that the row above left."
    page = book.page("Repeat", "Repeat until the error is near zero", sentence, 20)
    page.step("One round a row", 11)
    page.table(
        [
            rounds,
            Column("error", errors.reshape(-1), theme.RESULT, "before", 4),
            Column(
                "new hidden weights",
                run["hidden"].reshape(ROUNDS, -1),
                theme.PARAMETER,
                "W − rate × fall / nudge",
                names=hidden_edges,
            ),
            Column(
                "new output weights",
                run["output"].reshape(ROUNDS, -1),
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
        Column("hidden sums", run["output before sums 1"], equation="z = x·W", names=units),
        Column("activations", run["output before activations 1"], equation="a = 1 / (1 + exp(−z))", names=units),
    ]
    for layer, edges in (("output", output_edges), ("hidden", hidden_edges)):
        columns += [
            Column("output", run[f"{layer} before output"], equation="p = a·w", decimals=4),
            Column("error", run[f"{layer} before error"], theme.RESULT, "E = (p − y)²", 4),
        ]
        if layer == "hidden":
            trials = [f"{unit} with {edge}" for edge in edges for unit in units]
            columns.append(
                Column(
                    "activations, with each hidden weight lowered",
                    run["hidden after activations 1"],
                    equation="sigmoid(x·W)",
                    names=trials,
                )
            )
        columns += [
            Column(
                f"error, each {layer} weight lowered",
                run[f"{layer} after error"],
                equation="E′ = (a·w − y)²",
                decimals=4,
                names=edges,
            ),
            Column("fall in error", run[f"{layer} fall"], theme.GRADIENT, "E − E′", 5, edges),
            Column(f"new {layer} weights", run[layer], theme.PARAMETER, "w − rate × fall / nudge", 4, edges),
        ]
    book.long_table(
        "Repeat, worked",
        "Every round, worked out",
        "A row per round: forward, then the output layer, then the hidden layer.",
        columns,
    )
