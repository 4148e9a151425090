"""The book's line-fitting table: running it, its columns, and its cells."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from cellgrad.engine.array_loop import Picked
from cellgrad.engine.scanning import Scanner, Steps, in_batches
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.page import Page, Told
from cellgrad.layout.tables import dress
from cellgrad.layout.theme import Style
from cellgrad.maths.line import LineStep, LineUpdate
from cellgrad.maths.optimizers import STATE_LABELS, Variables

COLUMN_WIDTH = 13.5  # Fits the book's longest header.
FIRST_COLUMN = 6  # F, as in the author's workbook.


class LineFit(NamedTuple):
    step: LineStep
    x: Array
    y: Array
    start: Array
    settings: Mapping[str, Array]
    lines: Array  # (a, b) after every step.
    steps: Steps[LineUpdate]

    @property
    def first(self) -> LineUpdate:
        """All the updates from full batches."""
        return self.steps.parts[0].outputs


def fit_line(
    step: LineStep,
    x: Array,
    y: Array,
    start: Array,
    settings: Mapping[str, Array],
    batch_size: int,
    passes: int,
    steps: int | None = None,
    record: bool = True,
    until: Callable[[Array], bool] | None = None,
) -> LineFit:
    """`steps` cuts the run short, as does a line that meets `until`. Without `record` only the lines are kept."""

    def update(state: tuple[Array, Variables], batch: tuple[Array, Array]) -> tuple[tuple[Array, Variables], Any]:
        done = step.update(*state, *batch, settings)
        return (done.line, step.optimizer.remembered(done.variables)), done if record else done.line

    first = (start, step.optimizer.start(2, settings))
    scanner = Scanner(first, record, until=(lambda state: until(state[0])) if until else None)
    each = -(-len(x) // batch_size)
    passes, left_over = divmod(steps, each) if steps else (passes, 0)
    together = 1 if len(x) % batch_size else max(passes, 1)  # Without a short batch, nothing marks the end of a pass.
    order = np.tile(np.arange(len(x)), together)
    rows = (Picked(x, order), Picked(y, order))
    scanner.run(update, *in_batches(rows, batch_size), times=passes // together)
    if left_over:
        scanner.run(update, *in_batches(rows, batch_size, left_over))
    ran = scanner.steps(update)
    if record:
        return LineFit(step, x, y, start, settings, ran.every(lambda done: done.line), ran)
    return LineFit(step, x, y, start, settings, Input(ran.every(lambda line: line)), Steps(()))


class LineColumn(NamedTuple):
    header: str
    values: Array
    part: int | None  # 0 for a and 1 for b, if the values have both.
    style: Style
    equation: str
    overall: Array | None = None
    per_row: bool = True  # Or once per update.
    label: str = ""  # What a sheet shows, if not the header.


def _of_delta(equation: str) -> str:
    """The book's delta is the gradient with its sign turned, so it is never called g, nor coloured as a gradient."""
    return re.sub(r"\bg(?![a-z])", "delta", equation)


def line_columns(fit: LineFit, update: LineUpdate) -> list[LineColumn]:
    errors, (squared, nudged, deltas) = update.errors, update.overall or (None, None, None)

    def variables(part: int | None, suffix: str) -> Iterator[LineColumn]:
        for name, values in update.variables.items():
            if (values.ndim == 1) == (part is None):
                equation, label = _of_delta(fit.step.optimizer.equation_of(name)), STATE_LABELS[name] + suffix
                yield LineColumn(name + suffix, values, part, theme.CALCULATED, equation, per_row=False, label=label)

    columns = [
        LineColumn("x", update.x, None, theme.CALCULATED, ""),
        LineColumn("y", update.y, None, theme.CALCULATED, ""),
        LineColumn("a_estimate", update.current, 0, theme.PARAMETER, "a"),
        LineColumn("b_estimate", update.current, 1, theme.PARAMETER, "b"),
        LineColumn("y_estimate", update.estimates, None, theme.CALCULATED, "a + b·x"),
        LineColumn("squared error", errors.squared, None, theme.CALCULATED, "E = (y − y_estimate)²", squared),
        *variables(None, ""),
    ]
    for part, letter in enumerate("ab"):
        delta = f"−∂E/∂{letter} = 2(y − y_estimate)" + " x" * part
        if errors.nudged is not None:
            delta, equation = f"(E − E′) / nudge ≈ −∂E/∂{letter}", f"E′, with {letter} raised by the nudge"
            columns.append(
                LineColumn(f"error_change_{letter}", errors.nudged, part, theme.CALCULATED, equation, nudged)
            )
        columns.append(LineColumn(f"delta_error_{letter}", errors.deltas, part, theme.CALCULATED, delta, deltas))
        columns += variables(part, f"_{letter}")
        equation, style = f"{letter} + {_of_delta(fit.step.optimizer.equation)}", theme.PARAMETER.but(bold=True)
        columns.append(LineColumn(f"new_{letter}", update.line, part, style, equation, per_row=False))
    return columns


def table_rows(fit: LineFit, gap: int = 0) -> list[tuple[LineUpdate, Array, Array]]:
    """For the full batches and for any short ones: the row of each data row, and that of each update; from 0."""
    heights = np.zeros(len(fit.lines), int)
    for update, times in fit.steps.parts:
        heights[times] = update.x.shape[1] + fit.step.summed + gap
    tops = np.cumsum(heights) - heights
    rows = [(update, tops[times, None] + np.arange(update.x.shape[1])) for update, times in fit.steps.parts]
    return [(update, data_rows, data_rows[:, -1] + fit.step.summed) for update, data_rows in rows]


def draw_line_table(page: Page, fit: LineFit, top: int, left: int = FIRST_COLUMN, gap: int = 0) -> None:
    """Equations in row `top`, then headers, then the table; with a `gap`, each batch has its own header.

    The first pass holds the data, unless they have cells already.
    """
    sheet, columns = page.sheet, line_columns(fit, fit.first)
    phases = [(update, rows + top + 2, updates + top + 2) for update, rows, updates in table_rows(fit, gap)]
    every_row = np.sort(np.concatenate([rows.ravel() for _, rows, _ in phases]))
    first_pass = every_row[: len(fit.x)]
    header_rows = phases[0][1][:, 0] - 1 if gap else np.array([top + 1])
    where: dict[Array, list[int]] = {}
    for place, column in enumerate(columns, left):
        where.setdefault(column.values, []).append(place)
        sheet.write(top, place, column.equation, theme.SUBHEADER.but(italic=True))
        for row in header_rows.tolist():
            sheet.write(row, place, column.label or column.header, theme.HEADER)
    holds_data = not sheet.holds(fit.x)
    for place, (name, data) in enumerate((("x", fit.x), ("y", fit.y)) if holds_data else (), left):
        sheet.put(data, first_pass, place, theme.EDITABLE, label=name)

    for number, (update, rows, updates) in enumerate(phases):
        told, columns = [], line_columns(fit, update)
        for places in where.values():
            column, is_data = columns[places[0] - left], places[0] < left + 2
            shown = None if is_data and isinstance(fit.x, Input) else 4
            written = (rows > first_pass[-1]).ravel() if is_data and holds_data else None
            for symbol, down, bold in (
                (column.values, rows if column.per_row else updates, False),
                (column.overall, updates, True),
            ):
                if symbol is not None:
                    style = dress(
                        sheet, symbol, column.style.but(bold=True) if bold else column.style, shown, places[0]
                    )
                    down, across = (down[..., None], np.array(places)) if len(places) > 1 else (down, places[0])
                    block = sheet.put(symbol, down, across, style, written=written)
                    told.append((["Overall " * bold + columns[place - left].header for place in places], block))
        if fit.step.summed:
            sheet.put(
                np.full(len(updates), "Overall"),
                updates,
                where[fit.first.estimates][0],
                theme.CALCULATED.but(bold=True),
            )
        if number == 0:
            page.story.append(Told(blocks=told, rows=len(updates)))
    if len(every_row) > len(fit.x):
        starts = every_row[:: len(fit.x)]
        sheet.put(
            [f"pass {number}" for number in range(1, len(starts) + 1)], starts, left - 1, theme.NAME.but(bold=True)
        )
    page.bottom = max(page.bottom, *(int(updates[-1]) for _, _, updates in phases))
