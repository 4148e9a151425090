"""How the sheets on recurrence are laid out: weights down the left, and time running across."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.lesson_page import LessonPage
from cellgrad.layout.page import LEFT
from cellgrad.layout.sheet import Block
from cellgrad.layout.tables import Column
from cellgrad.maths.layers import RnnStep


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


def list_settings(page: LessonPage, row: int, heading: str, items: Sequence[Column]) -> None:
    """A step down the sheet's left side, with each number beside its name."""
    spaced_heading(page, row, LEFT, 3, heading)
    for below, item in enumerate(items, row + 2):
        page.sheet.write(below, LEFT, item.header, theme.NAME, 2)
        _put_cell(page, item, below, LEFT + 2)


def ask_for_weights(page: LessonPage, weights: Sequence[Array], *more: Column) -> None:
    """A sheet's first step."""
    list_settings(page, 4, "Set the weights", [*weight_columns(weights), *more])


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
