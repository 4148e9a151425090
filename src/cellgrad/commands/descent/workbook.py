"""The workbook of `descent`: a summary, the data, and the book's table."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.commands.descent.scaling import Scales, is_far_from_zero
from cellgrad.engine import operations
from cellgrad.engine.functions import quote, text, unless
from cellgrad.engine.symbols import Array, apply, value_of
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.page import Page
from cellgrad.layout.rules import formula_rule
from cellgrad.layout.sheet import Condition, Look
from cellgrad.layout.tables import Column, fit_widths
from cellgrad.maths.blowing_up import Bounds
from cellgrad.views.cut_short import cut_short
from cellgrad.views.line_charts import ends_of, error_chart, fit_chart, weights_chart
from cellgrad.views.line_table import COLUMN_WIDTH, LineFit, draw_line_table
from cellgrad.views.line_verdict import CLOSE_ENOUGH, Verdict, best_line, steady, updates

_COLUMNS = 18


class Points(NamedTuple):
    """The data as given. They have `scales` if the run, or only the comparison with the best line, needs them."""

    names: tuple[str, str]
    x: Array
    y: Array
    scales: Scales | None


class FittedLine:
    """A run's last line and the best one, both in the data's own units, and the verdict on them."""

    def __init__(self, points: Points, fit: LineFit) -> None:
        self.points, self.fit, self.is_scaled = points, fit, fit.x is not points.x
        last, scales = fit.lines[-1], points.scales
        self.final = (last[0], last[1])
        if not scales:
            self.verdict = Verdict(fit, last, fit.start, points.x, points.y)
            self.best = self.verdict.best
            return
        lines = [line if self.is_scaled else scales.in_scaled_units(line) for line in (last, fit.start)]
        self.verdict = Verdict(fit, lines[0], lines[1], scales.x.scaled, scales.y.scaled)
        if self.is_scaled:
            self.final = self._in_data_units(scales, last)
        is_far = is_far_from_zero(points.x) or is_far_from_zero(points.y)
        self.best = self._in_data_units(scales, self.verdict.best) if is_far else best_line(points.x, points.y)

    @staticmethod
    def _in_data_units(scales: Scales, line: Array | tuple[Array, Array]) -> tuple[Array, Array]:
        a, b = scales.in_data_units(line)
        x, y = scales
        steepest = float(value_of(y.spread) / value_of(x.spread))
        size = abs(float(value_of(y.mean))) + float(value_of(y.spread)) + steepest * abs(float(value_of(x.mean)))
        return steady(a, size), steady(b, steepest)

    def heights(self) -> tuple[Array, Array]:
        """Of the last line and of the best, at the ends of x. Far from 0, a + b·x would lose their digits."""
        points, last = self.points, self.fit.lines[-1]
        final, best = (a + b * ends_of(points.x) for a, b in (self.final, self.best))
        if scales := points.scales:
            ends = ends_of(scales.x.scaled)
            scaled_final, best = (
                scales.y.mean + scales.y.spread * (line[0] + line[1] * ends) for line in (last, self.verdict.best)
            )
            final = scaled_final if self.is_scaled else final
        size = 30 * float(np.max(np.abs(value_of(points.y))))
        return final, np.stack([steady(best[end], size) for end in range(2)])

    def standing(self) -> Array:
        """Whether it got there, as a live sentence."""
        off = quote(100 * self.verdict.gap, 1)
        arrived = (
            f"{theme.RIGHT_MARK} It has reached the best line: after {updates(self.fit)}, "
            f"every fitted value is within {CLOSE_ENOUGH:.0%} of y's standard deviation of it."
        )
        short = text(
            f"It has not reached the best line: after {updates(self.fit)}, fitted values are up to ",
            off,
            "% of y's standard deviation away from it.",
        )
        told = np.where(self.verdict.converged, arrived, short)
        varies = np.max(self.points.x) > np.min(self.points.x)
        return text(told, np.where(varies, "", " x does not vary, so any slope would fit as well."))


def line_workbook(
    line: FittedLine, shape: Mapping[str, object], bounds: Bounds, ending: str, steps: int, notes: Sequence[str]
) -> Book:
    """`shape` is fixed, a line out of `bounds` is no result, and `ending` says why a run of `steps` stops."""
    book, fit, points = Book("Fitting a line by gradient descent"), line.fit, line.points
    named = "" if points.names == ("x", "y") else ", where x is {} and y is {}".format(*points.names)
    sentence = f"Fitting y = a + b·x{named}. Change a yellow cell, here or on Data, and the whole run follows."
    page = book.page("Summary", book.workbook.title, sentence, _COLUMNS, column_width=10)
    scaled = ", scaled" * line.is_scaled
    page.step("Settings, for the scaled data" if line.is_scaled else "Settings")
    page.settings(fit.settings)
    page.matrix(fit.start, "first a and b", theme.PARAMETER)
    page.fixed(shape)
    book.workbook.define("learning_rate", fit.settings["learning_rate"])
    _draw_result(book, page, line, bounds, ending, steps)
    page.notes(notes)
    page.new_line()
    final, best = line.heights()
    book.chart_tables.append(("Summary: the lines' ends", [Column("descent", final), Column("best line", best)]))
    lines = {"descent": (final, theme.BLUE), "best line": (best, theme.INK)}
    page.chart(fit_chart(points.x, points.y, lines, *points.names), 6, 14)
    for chart in (weights_chart(fit), error_chart(fit)):
        page.chart(chart._replace(title=chart.title + scaled), 6, 14)
    page.try_this("halve the learning rate, then double it. How high can it go?")

    _draw_data(book, line)
    summed = "a batch's errors are added up in its Overall row" if fit.step.summed else "every row is one update"
    source = "the scaled columns of Data" if line.is_scaled else "from Data"
    table = book.table_sheet("Steps", "Every step", f"Here x and y are {source}, and {summed}.", COLUMN_WIDTH)
    draw_line_table(table, fit, top=3, left=2)
    table.sheet.frozen = (4, 0)
    # After a sort the chain of rows breaks, and starts afresh wherever the first row has landed.
    whole = table.sheet.extent()
    last_column = table.sheet.region(whole._replace(top=5, left=whole.right))
    book.checks.rules.append(formula_rule(apply(operations.SUM, last_column), fit.start, "on Data or Steps"))
    return book


def _draw_result(book: Book, page: Page, line: FittedLine, bounds: Bounds, ending: str, steps: int) -> None:
    verdict, last = line.verdict, line.fit.lines[-1]
    finals: list[Array] = [unless(verdict.blown_up(bounds), theme.BLEW_UP, value) for value in line.final]
    said = verdict.words(line.standing())
    if len(line.fit.lines) < steps:
        word, said = cut_short(np.abs(last[0]) + np.abs(last[1]), ending, len(line.fit.lines), steps)
        finals = [word, word[None]]
    page.step("Result, in the data's own units" if line.is_scaled else "Result")
    # Green is earned: these turn green, or orange, with the verdict.
    neutral, blocks = theme.CALCULATED.but(bold=True), []
    for letter, final in zip("ab", finals, strict=True):
        blocks.append(page.result(final, f"final {letter}", 5, neutral))
        book.workbook.define(f"final_{letter}", final)
    for letter, value, function in zip("ab", line.best, ("INTERCEPT", "SLOPE"), strict=True):
        best = value[None]  # A copy, since words may replace it while the verdict still reads the number.
        page.result(best, f"best {letter}: {function}", 5, theme.CALCULATED)
        book.workbook.define(f"best_{letter}", best)
    top, left = page.take(10, 2)
    page.sheet.write(top + 1, left, said, theme.VERDICT.but(fill=neutral.fill, colour=neutral.colour), 10)
    page.sheet.heighten(top + 1, 36)
    areas = [*(block.area() for block in blocks), (place := page.sheet.blocks[-1].area())]
    looks: dict[str, Look] = {theme.RIGHT_MARK: "good", theme.WRONG_MARK: "alarm"}
    for mark, look in looks.items():
        page.sheet.conditions.append(Condition(areas, f'LEFT({place.address("$")},1)="{mark}"', look))
    verdict.lay_out(book, page.sheet.name)


def _draw_data(book: Book, line: FittedLine) -> None:
    (x_name, y_name), x, y, scales = line.points
    columns = [Column(x_name, x, equation="x"), Column(y_name, y, equation="y")]
    sentence = "Change a value, or sort the rows, and the whole run follows."
    if scales:
        pairs = list(zip("xy", scales, strict=True))
        columns += [Column(f"{letter}, centred", scale.centred, equation=f"{letter} − mean") for letter, scale in pairs]
        columns += [Column(f"{letter}, scaled", scale.scaled, equation="centred / spread") for letter, scale in pairs]
    fit_widths(book.long_table("Data", "The data", sentence, columns, COLUMN_WIDTH), columns)
    if not scales:
        return
    use = "The descent runs on them" if line.is_scaled else "They serve only to find the best line"
    sentence = f"The scaled columns of Data have mean 0 and spread 1. {use}."
    page = book.page("Scaling", "How x and y are put on one scale", sentence, 8, column_width=14)
    for letter, scale in pairs:
        page.step(f"{letter}: {x_name if letter == 'x' else y_name}", numbered=False)
        page.matrix(scale.mean, "mean", decimals=None)
        page.matrix(scale.spread, "spread", decimals=None)
        page.matrix(scale.range, "range", decimals=None)
        page.new_line()
        for step in dict.fromkeys((scale.mean_step, scale.spread_step)):
            page.matrix(step, "rounded to", decimals=None)
    page.caption(
        "The mean and the spread are rounded so that every program follows the same path. The line is the same.",
        theme.EQUATION.but(wrap=True),
    )
