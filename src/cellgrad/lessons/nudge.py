"""Back propagation the book's way: nudge each weight and watch the error."""

from collections.abc import Mapping

import numpy as np

from cellgrad.engine.functions import quote, rounded, text
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.page import Page
from cellgrad.layout.tables import Column, counter
from cellgrad.lessons import book_network
from cellgrad.lessons.book_network import Example
from cellgrad.maths.arrays import Settings
from cellgrad.maths.nudging import Nudged, Tried, descend, nudge_round, squared_error
from cellgrad.views.claims import ClaimsPanel
from cellgrad.views.layers import edge_names

COLUMNS = 15


def _round(example: Example, settings: Settings) -> tuple[Nudged, Nudged, Tried]:
    """The workings of the output layer and of the hidden layer, and the forward pass after both."""
    output, hidden = nudge_round(example.layers, example.inputs, example.target, settings)
    layers = book_network.book_layers(hidden.updated, output.updated)
    return output, hidden, squared_error(layers, example.inputs, example.target)


def _trials(page: Page, kernel: Array, names: list[str], worked: Nudged, units: list[str]) -> None:
    after = worked.after
    hidden_pass = [
        Column("hidden sums", after.hidden.sums, equation="z = x·W", names=units),
        Column("activations", after.hidden.activations, equation="a = 1 / (1 + exp(−z))", names=units),
    ]
    page.table(
        [
            counter("edge", names),
            Column("weight", kernel, theme.PARAMETER, "w"),
            Column("lowered", worked.lowered, theme.PARAMETER, "w − nudge"),
            *(hidden_pass if units else []),
            Column("output", after.output, equation="p = a·w", decimals=4),
            Column("error", after.error, equation="E′ = (p − y)²", decimals=4),
            Column("fall in error", worked.fall, theme.GRADIENT, "E − E′", 4),
            Column("new weight", worked.updated, theme.PARAMETER.but(bold=True), "w − rate × fall / nudge", 4),
        ]
    )


def _asked(output: Nudged, hidden: Nudged, final: Tried) -> list[Array]:
    first, second = ([worked.after.error, worked.fall, worked.updated] for worked in (output, hidden))
    return [*first, hidden.before.error, *second, final.error]


def asked_of(example: Example, settings: Settings) -> list[Array]:
    """What `work` returns, with no page."""
    return _asked(*_round(example, settings))


def work(page: Page, example: Example, settings: Mapping[str, Array]) -> list[Array]:
    output, hidden, final = _round(example, settings)
    names, before = example.names, output.before
    page.step("Start from the forward pass")
    page.matrix(example.inputs, "inputs x", decimals=None, upright=True)
    page.matrix(example.hidden, "hidden weights W", theme.PARAMETER)
    page.matrix(before.hidden.activations, "activations a", equation="sigmoid(x·W)")
    page.matrix(example.output, "weights w", theme.PARAMETER)
    page.matrix(before.output, "output p", equation="a·w", decimals=4)
    page.matrix(example.target, "target y", decimals=None)
    page.matrix(before.error, "error E", theme.RESULT, "(p − y)²", 4)
    page.settings(settings)

    page.step("Lower each output weight in turn", 7)
    _trials(page, example.output, edge_names(*names[1:]), output, [])
    page.step("Update them together", 5)
    page.matrix(hidden.before.output, "output p", equation="a · new w", decimals=4)
    page.matrix(hidden.before.error, "error E", theme.RESULT, "(p − y)²", 4)
    page.step("Lower each hidden weight in turn, against the new output weights", 7 + 2 * len(names[1]))
    _trials(page, example.hidden, edge_names(*names[:2]), hidden, names[1])
    page.step("Run forward again, with every new weight", 7)
    page.matrix(final.hidden.sums, "hidden sums", equation="x · new W")
    page.matrix(final.hidden.activations, "activations", equation="sigmoid(z)")
    page.matrix(final.output, "output p", equation="a · new w", decimals=4)
    page.matrix(final.error, "error E", theme.RESULT, "(p − y)²", 4)
    return _asked(output, hidden, final)


def _outcome(errors: Array, product_of_misses: Array) -> Array:
    """Every stage is told, since the hidden weights can hide an overshoot by switching their units off."""
    has_risen = np.logical_or(errors[1] > errors[0], errors[2] > errors[1])
    has_overshot = np.logical_and(errors[1] > errors[0], product_of_misses < 0)
    return text(
        np.where(has_risen, f"{theme.WRONG_MARK} ", ""),
        np.where(has_overshot, "The output weights overshoot. ", ""),
        "The error is ",
        quote(errors[0], 2),
        " at first, ",
        quote(errors[1], 2),
        " once the output weights have moved, and ",
        quote(errors[2], 2),
        " once the hidden weights have too.",
    )


def draw(book: Book) -> None:
    example, settings = book.shared(book_network.example), book.shared(book_network.nudge_settings)
    sentence = (
        "Lower one weight a little, see how far the error falls, and move the weight in proportion. "
        "The weights come from the forward pass."
    )
    page = book.lesson("Back propagation", "Back propagation by nudging", sentence, 22, column_width=8.3)
    work(page, example, settings)
    output, hidden, final = _round(example, settings)
    errors = np.concatenate([output.before.error, hidden.before.error, final.error])
    page.conclude(
        _outcome(errors, (output.before.output[0] - example.target[0]) * (hidden.before.output[0] - example.target[0])),
        f"type a learning rate of 0.3 in {page.cells(settings['learning_rate'])}, then 1. "
        "Which one lands the output on its target, and which overshoots it?",
    )

    lowered_error = output.after.error[0]
    printed_sum = descend(example.output[0], rounded(errors[0], 2) - rounded(lowered_error, 2), settings)
    comparison = ClaimsPanel(book, page, 14, 25, [*example, *settings.values()])
    comparison.listed(
        {
            "nudge.lowered_weight": output.lowered[0],
            "nudge.lowered_error": lowered_error,
            "nudge.printed_sum": printed_sum,
            "nudge.output_weights": output.updated,
            "nudge.falls": hidden.fall,
            "nudge.hidden_weights": hidden.updated,
            "nudge.error_after": final.error,
        }
    )
    book.claims["nudge.settings"] = np.stack(list(settings.values()))
    stages = Input(["at the start", "output layer updated", "both updated"])
    page.chart_at(
        Chart("The error", [Series("error", stages, errors, theme.GREEN)], y=Axis(low=0), kind="bars"),
        3,
        25,
        7,
        10,
    )
