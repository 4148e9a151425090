"""What the sheets on recurrence share: an RNN of one unit, its task, and a layout with time running across."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.gradients import gradients
from cellgrad.engine.scanning import scan
from cellgrad.engine.symbols import Array, Constant, Input, as_symbol, copy_of
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.lesson_page import LessonPage
from cellgrad.layout.page import LEFT
from cellgrad.layout.rules import Limits, limited, stack_rule
from cellgrad.layout.sheet import Block
from cellgrad.layout.tables import Column
from cellgrad.maths.layers import Recurrence, RnnStep, rnn_step

WEIGHT_NAMES = ("W", "U", "b")
WEIGHT_LIMITS = Limits(-50, 50)  # With inputs of one digit, no sum can then overflow a sigmoid's EXP.
BLANK_STATE: Array = Constant(np.zeros(1))
PRESS_EQUATION, LAMP_EQUATION = "1 on, −1 off, 0 no press", "the target: the latest press"
SHARE_EQUATIONS = ("δₜ·xₜ", "δₜ·hₜ₋₁", "δₜ")
_NEAR = 0.5


def one_unit(from_input: float, from_state: float) -> tuple[Array, ...]:
    """W, U and b, to type over."""
    return tuple(limited(value, WEIGHT_LIMITS) for value in (from_input, from_state, 0))


def unit_layer(weights: Sequence[Array]) -> Recurrence:
    from_input, from_state, bias = weights
    return Recurrence(from_input.reshape(1, 1), from_state.reshape(1, 1), bias)


def button_presses(*values: int) -> Array:
    return limited(np.reshape(values, (-1, 1)), Limits(-1, 1))


def latest_marked(values: Array, marks: Array) -> Array:
    """At each step, the latest value whose mark is not 0."""

    def step(held: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        held = np.where(row[1] != 0, row[0], held)
        return held, held

    return scan(step, BLANK_STATE, (values, marks))[1]


class Unrolled:
    """Unlike a scan's, these steps are symbols apart, each with its own copy of W, U and b, and so its own gradient."""

    def __init__(self, weights: Sequence[Array], rows: Array, start: Array = BLANK_STATE) -> None:
        self._copies = [[copy_of(as_symbol(weight)) for weight in weights] for _ in rows]
        self.steps: list[RnnStep] = []
        state = start
        for own, row in zip(self._copies, rows, strict=True):
            self.steps.append(rnn_step(unit_layer(own), state, row))
            state = self.steps[-1].state
        self.states = np.stack([step.state for step in self.steps])

    def back_from(self, error: Array) -> tuple[list[RnnStep], list[Array]]:
        """The gradient at each step's sum and state; and for each weight, every step's share of its gradient."""
        copies, passed = list(chain(*self._copies)), list(chain(*self.steps))
        found = gradients(error, copies, passed)
        slopes = [RnnStep(found[step.sums], found[step.state]) for step in self.steps]
        return slopes, [np.stack([found[own] for own in like]) for like in zip(*self._copies, strict=True)]


def steps_right(states: Array, lamp: Array) -> Array:
    count = np.sum(np.where(np.abs(states - lamp) < _NEAR, 1, 0))
    return text(f"within {_NEAR} of the lamp at ", quote(count, 0), f" of {len(lamp)} steps")


def _put_cell(page: LessonPage, item: Column, row: int, column: int) -> Block:
    """It keeps its decimals however small it is, to read like its neighbours."""
    block = page.framed(item, row, column, 1)
    if item.decimals and block.style.role != "input":
        block.style = block.style.but(number_format="0." + "0" * item.decimals)
    return block


def spaced_heading(page: LessonPage, row: int, column: int, span: int, words: str) -> None:
    """The row under it is a thin gap."""
    page.heading(row, column, span, words)
    page.sheet.heights[row + 1] = 6


def list_settings(page: LessonPage, row: int, heading: str, items: Sequence[Column]) -> list[Block]:
    """A step down the sheet's left side, with each number beside its name."""
    spaced_heading(page, row, LEFT, 3, heading)
    for below, item in enumerate(items, row + 2):
        page.sheet.write(below, LEFT, item.header, theme.NAME, 2)
    return [_put_cell(page, item, below, LEFT + 2) for below, item in enumerate(items, row + 2)]


def ask_for_weights(book: Book, page: LessonPage, weights: Sequence[Array], *more: Column) -> None:
    """A sheet's first step."""
    book.checks.rules.append(stack_rule(list_settings(page, 4, "Set the weights", [*weight_columns(weights), *more])))


def weight_columns(weights: Sequence[Array]) -> list[Column]:
    names = ("W, on the input", "U, on the state", "bias b")
    return [Column(name, weight, theme.PARAMETER, decimals=2) for name, weight in zip(names, weights, strict=True)]


class Timeline(NamedTuple):
    """A column for each step. Rows are named on the left, and explained on the right."""

    page: LessonPage
    left: int  # The first step's column.
    length: int
    gap: int = 0  # Columns between the names and the first step, for what a run starts from.

    def clock(self, row: int) -> Array:
        times = Input(np.arange(1, self.length + 1))
        self.label(row, Column("time t", times))
        self.page.sheet.put(times, row, self.left + np.arange(self.length), theme.FIXED)
        return times

    def label(self, row: int, item: Column, skipped: int = 0) -> None:
        sheet, style = self.page.sheet, theme.EQUATION.but(colour=theme.SLATE, indent=1)
        sheet.write(row, self.left - self.gap - 2, item.header, theme.NAME, 2)
        if item.equation:
            sheet.write(row, self.left + self.length + skipped, item.equation, style)

    def whole(self, row: int, item: Column, skipped: int = 0) -> Block:
        """A row that is one array."""
        self.label(row, item, skipped)
        return self.page.framed(item, row, self.left, self.length)

    def stepwise(self, rows: Sequence[int], steps: Sequence[Sequence[Column]], backward: bool = False) -> None:
        """Rows that feed one another, told in the order in which they are calculated."""
        for row, item in zip(rows, steps[0], strict=True):
            self.label(row, item)
        for time in range(self.length)[:: -1 if backward else 1]:
            for row, item in zip(rows, steps[time], strict=True):
                _put_cell(self.page, item._replace(header=f"{item.header}, t = {time + 1}"), row, self.left + time)

    def start(self, row: int, label: str, value: Array) -> None:
        self.page.framed(Column(label, value, theme.FIXED, decimals=None), row, self.left - 1, 1)

    def arrows(self, row: int, arrows: str = "↓", side: str = "center", times: slice = slice(None)) -> None:
        for column in range(self.left, self.left + self.length)[times]:
            self.page.sheet.write(row, column, arrows, theme.ARROW.but(horizontal=side))

    def forward(self, top: int, steps: Sequence[RnnStep], start: Array, decimals: int = 2) -> None:
        """Three rows: the sums, arrows, and the states."""
        self.start(top + 2, "h₀", start)
        self.arrows(top + 1, "↗    ↓", "left")
        rows = [
            (
                Column("sum z", step.sums, equation="zₜ = W·xₜ + b + U·hₜ₋₁", decimals=decimals),
                Column("state h", step.state, theme.RESULT, "hₜ = tanh(zₜ)", decimals),
            )
            for step in steps
        ]
        self.stepwise((top, top + 2), rows)

    def chart(self, series: Sequence[Series], heights: Axis) -> Chart:
        return Chart("", series, Axis("time t", 0, self.length + 1, whole=True), heights)


def target_series(name: str, times: Array, targets: Array) -> Series:
    return Series(name, times, targets.reshape(-1), theme.INK, 1.25, dashed=True)
