"""The sigmoid neuron of Stanford's CS231n notes, as a circuit of gates with a value and a gradient on each wire."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.gradients import gradients
from cellgrad.engine.symbols import Array, Input, copy_of, with_slope
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.lesson_page import LessonPage
from cellgrad.layout.page import LEFT
from cellgrad.layout.rules import Limits, limited
from cellgrad.layout.tables import Column
from cellgrad.views.claims import ClaimsPanel

_GATE = theme.HEADER.but(size=15, fill=theme.SLATE)
_RULE = theme.EQUATION.but(colour=theme.GRADIENT.colour, horizontal="center", vertical="top", shrink=True)
_FORWARD, _BACKWARD = '0.00" →";-0.00" →"', '"← "0.00;"← "-0.00'


class _Wire(NamedTuple):
    value: Array
    row: int  # Of its value. Its name is above, and its gradient below.
    stage: int = 0  # How many gates lie to its left.
    gate: str = ""  # The one that it leaves.
    reach: tuple[int, int] = (0, 0)  # The rows of the first and last wires into that gate.
    rule: str = ""  # What that gate multiplies a gradient by.

    @property
    def column(self) -> int:
        return LEFT + 2 * self.stage


def _handed_on(value: Array) -> Array:
    """Into a + gate. The gradient comes back unchanged, but as a symbol apart, which the gate before it then reads."""
    return with_slope(copy_of(value), value, lambda slope: copy_of(slope))


def _wires() -> dict[str, _Wire]:
    w0, x0, w1, x1, w2 = (limited(value, Limits(-10, 10)) for value in (2, -1, -3, -2, -3))
    return {
        "w₀": _Wire(w0, 6),
        "x₀": _Wire(x0, 9),
        "w₁": _Wire(w1, 12),
        "x₁": _Wire(x1, 15),
        "w₂": _Wire(w2, 18),
        "p": _Wire(p := w0 * x0, 7, 1, "×", (6, 9), "× the other"),
        "q": _Wire(q := w1 * x1, 13, 1, "×", (12, 15), "× the other"),
        "s": _Wire(s := _handed_on(p) + _handed_on(q), 10, 2, "+", (7, 13), "× 1"),
        "z": _Wire(z := _handed_on(s) + _handed_on(w2), 13, 3, "+", (10, 18), "× 1"),
        "n": _Wire(n := -z, 13, 4, "× −1", (13, 13), "× −1"),
        "u": _Wire(u := np.exp(n), 13, 5, "exp", (13, 13), "× u"),
        "d": _Wire(d := _handed_on(u) + 1, 13, 6, "+ 1", (13, 13), "× 1"),
        "f": _Wire(1 / d, 13, 7, "1 / d", (13, 13), "× −f / d"),
    }


def _draw_forward(page: LessonPage, wires: Mapping[str, _Wire]) -> None:
    sheet = page.sheet
    for name, wire in wires.items():
        sheet.write(wire.row - 1, wire.column, name, theme.LABEL.but(horizontal="center"))
        role = theme.PARAMETER if name[0] == "w" else theme.RESULT if name == "f" else theme.CALCULATED
        block = page.framed(Column(name, wire.value, role), wire.row, wire.column, 1)
        if wire.gate:
            block.style, (first, last) = block.style.but(number_format=_FORWARD), wire.reach
            sheet.write(first, wire.column - 1, wire.gate, _GATE, rows=last - first + 2)
    for row, arrow in enumerate("→←", wires["w₂"].row):
        for column in range(LEFT + 1, wires["z"].column - 1):
            page.arrow(row, column, arrow)


def _draw_backward(page: LessonPage, wires: Mapping[str, _Wire], found: Mapping[Array, Array]) -> None:
    for name, wire in reversed(list(wires.items())):
        role = theme.FIXED if name == "f" else theme.GRADIENT
        block = page.framed(Column(f"∂f/∂{name}", found[wire.value], role), wire.row + 1, wire.column, 1)
        block.style = block.style.but(number_format=_BACKWARD)
        if wire.gate:
            page.sheet.write(wire.reach[1] + 2, wire.column - 1, wire.rule, _RULE)


def draw_circuit(book: Book) -> None:
    wires = _wires()
    values = {name: wire.value for name, wire in wires.items()}
    given = [wire.value for wire in wires.values() if not wire.gate]
    found = gradients(values["f"], given, list(values.values()), seed=Input(1))
    sentence = (
        "f = 1 / (1 + exp(−(w₀x₀ + w₁x₁ + w₂))), from Stanford's CS231n notes. A gate needs to know only its own slope."
    )
    page = book.lesson("Circuit", "A neuron, gate by gate", sentence, 17, column_width=9.2, zoom=100, row_height=18)
    page.heading(
        4,
        LEFT,
        15,
        "Values go right. Gradients of f come back, times the slope written under each gate",
        numbered=False,
    )
    _draw_forward(page, wires)
    _draw_backward(page, wires, found)
    left = wires["n"].column - 1
    page.sheet.write(
        11,
        left,
        "These four gates are the sigmoid: their slopes multiply to f (1 − f).",
        theme.SUBHEADER.but(size=11, wrap=False),
        7,
    )

    def row_of(names: str, source: Mapping[str, Array]) -> Array:
        return np.stack([source[name] for name in names.split()])

    slopes = {name: found[value] for name, value in values.items()}
    ours = {
        "cs231n.forward": row_of("p q s z n u d f", values),
        "cs231n.backward": row_of("d u n z s q p", slopes),
        "cs231n.gradients": row_of("w₀ x₀ w₁ x₁ w₂", slopes),
    }
    for place, (name, symbol) in enumerate(ours.items()):
        ClaimsPanel(book, page, 22, LEFT + 5 * place, given, "course", 4).listed({name: symbol})
    page.conclude(
        text(
            *("The output f is ", quote(values["f"], 5), ". Of a gradient of 1 there, "),
            *(quote(slopes["z"], 5), " gets back through the sigmoid to z."),
        ),
        f"type 0 for x₀ in {page.cells(values['x₀'])}. Which gradient becomes 0? "
        f"Then type 4 for w₂ in {page.cells(values['w₂'])}. Why do they all fade?",
    )
