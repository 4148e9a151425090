"""Vanishing gradients: one factor for each layer, through sigmoids, ReLUs and skip connections."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import quote_faint, text
from cellgrad.engine.gradients import gradients
from cellgrad.engine.symbols import Array, Input, copy_of
from cellgrad.layout import theme
from cellgrad.layout.addresses import Area
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.lesson_page import LessonPage
from cellgrad.layout.page import LEFT, Told
from cellgrad.layout.rules import Limits, limited
from cellgrad.layout.sheet import Condition
from cellgrad.layout.tables import INDEX, Column
from cellgrad.lessons.chains import CHAINS, DEPTH, Chain
from cellgrad.lessons.trained_chains import draw_trained_chains
from cellgrad.maths.network import Layer, Passed
from cellgrad.maths.one_step import factored

_FIRST = LEFT + 2  # The input's column. Each layer has one to its right.
_FLOOR = 1e-8  # A logarithmic axis has no place for 0.
_GRADIENT = theme.GRADIENT.but(bold=True)


class _Followed(NamedTuple):
    passes: Sequence[Passed]
    factors: Sequence[Array]
    slopes: Sequence[Array]  # Of the last output, at the input and at each layer's output.


def draw(book: Book) -> None:
    _draw_vanishing(book)
    draw_trained_chains(book)


def _follow(chain: Chain, given: Array, weight: Array, bias: Array) -> _Followed:
    start = copy_of(given.reshape(1, 1))  # Or the three chains would share their first sum.
    passes = chain.through([Layer(weight.reshape(1, 1), bias.reshape(1), chain.activation)] * DEPTH, start)
    factors = [factored(passed.outputs, passed.inputs) for passed in passes]
    outputs = [passed.outputs for passed in passes]
    found = gradients(outputs[-1], [start], outputs, seed=Input([[1]]))
    return _Followed(passes, factors, [found[symbol] for symbol in (start, *outputs)])


def _draw_chain(page: LessonPage, chain: Chain, followed: _Followed, top: int) -> int:
    """Returns the row below it."""
    sheet, (passes, factors, slopes) = page.sheet, followed
    rows = [
        ("sum z", [one.sums for one in passes], theme.CALCULATED, "w × its input + b"),
        *[("h", [one.activations for one in passes], theme.CALCULATED, "sigmoid(z)")] * chain.skips,
        ("output a", [passes[0].inputs, *(one.outputs for one in passes)], theme.CALCULATED, chain.output),
        ("factor", factors, theme.GRADIENT, chain.factor),
        ("gradient", slopes, _GRADIENT, "← next × next factor"),
    ]
    page.story.append(Told(heading=f"Through {DEPTH} {chain.name} layers"))
    sheet.write(top, LEFT, chain.name, theme.HEADER.but(fill=chain.colour, size=12), rows=len(rows))
    right = _FIRST + DEPTH
    for row, (label, symbols, role, equation) in enumerate(rows, top):
        sheet.write(row, LEFT + 1, label, theme.NAME)
        sheet.write(row, right + 1, equation, theme.EQUATION.but(colour=theme.SLATE, indent=1))
        placed = list(enumerate(symbols, right + 1 - len(symbols)))
        is_backward = symbols is slopes
        for column, symbol in reversed(placed) if is_backward else placed:
            style = theme.FIXED if symbol is slopes[-1] else role
            block = page.framed(Column(f"{label}, layer {column - _FIRST}", symbol, style), row, column, 1)
            is_tiny = is_backward and chain is CHAINS[0] and style is role
            block.framed, block.style = False, block.style.but(number_format="0.000000" if is_tiny else "0.000")
    if chain.activation.name == "relu":
        below_sums = Area(top + 1, _FIRST, top + len(rows) - 1, right)
        sheet.conditions.append(Condition([below_sums], "AND(ISNUMBER({cell}),{cell}=0)", "dead"))
    return top + len(rows)


def _draw_vanishing(book: Book) -> None:
    given, weight, bias = (limited(value, Limits(-5, 5)) for value in (1, 1, 0))
    sentence = (
        "Going back, each layer multiplies the gradient by a factor. A sigmoid's slope is at most 1/4. "
        "A skip adds a layer's input to its output, and so 1 to its factor."
    )
    page = book.lesson(
        "Vanishing", "Gradients vanish with depth", sentence, 19, column_width=9.2, zoom=90, row_height=20
    )
    sheet, layers = page.sheet, Input(np.arange(DEPTH + 1))
    for place, item in enumerate(
        [Column("input x", given), Column("every w", weight, theme.PARAMETER), Column("every b", bias, theme.PARAMETER)]
    ):
        sheet.write(5, LEFT + 1 + 2 * place, item.header, theme.NAME.but(bold=True))
        page.framed(item, 5, _FIRST + 2 * place, 1)
    sheet.write(5, _FIRST + 6, "The gradient is ∂a₈/∂a: how far a moves the last output.", theme.EQUATION)
    sheet.write(7, LEFT + 1, "layer", theme.NAME)
    sheet.put(layers, 7, _FIRST + np.arange(DEPTH + 1), INDEX.but(bold=True))
    sheet.heights.update({4: 6, 6: 6})
    top, series, firsts = 8, [], []
    for chain in CHAINS:
        followed = _follow(chain, given, weight, bias)
        top = _draw_chain(page, chain, followed, top)
        sheet.heights[top], top = 6, top + 1
        sizes = np.maximum(np.abs(np.concatenate(followed.slopes)[:, 0]), _FLOOR)
        series.append(
            Series(chain.name, layers, sizes, chain.colour, dashed=chain.skips, marker=0 if chain is CHAINS[1] else 8)
        )
        firsts.append(followed.slopes[0][0, 0])
    across = Axis("layer: the gradient travels from right to left", 0, DEPTH, whole=True)
    chart = Chart(
        "The gradient, in powers of 10",
        series,
        across,
        Axis("size (0 is drawn on the floor)", _FLOOR, logarithmic=True),
    )
    page.chart_at(chart, 5, _FIRST + DEPTH + 3, 6, top - 6)
    page.conclude(
        text(
            *("Of a gradient of 1, the input gets ", quote_faint(firsts[0], 3), " through sigmoids, "),
            *(quote_faint(firsts[1], 3), " through ReLUs and ", quote_faint(firsts[2], 3), " with skips."),
        ),
        f"type a weight of 0.5 in {page.cells(weight)}, then 2, then −1. "
        "Does a larger weight save the sigmoids? When does ReLU fail?",
    )
