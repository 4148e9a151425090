"""The book's line-fitting table: running it, its columns, and its cells."""

from typing import Any, NamedTuple

import numpy as np

from cellgrad.engine.runs import Named, Run, batched, first_steps, run
from cellgrad.engine.symbols import Input, Symbol
from cellgrad.maths.line import LineStep
from cellgrad.maths.optimizers import STATE_EQUATIONS
from cellgrad.pages.page import Page, Told
from cellgrad.pages.tables import dress
from cellgrad.sheets import theme
from cellgrad.sheets.theme import Style

COLUMN_WIDTH = 13.5  # Fits the book's longest header.
FIRST_COLUMN = 6  # F, as in the author's workbook.


class LineFit(NamedTuple):
    step: LineStep
    x: Symbol
    y: Symbol
    start: Symbol
    settings: Named
    run: Run

    @property
    def lines(self) -> Any:
        """(a, b) after every step."""
        return self.run.every("line")


def fit_line(
    step: LineStep,
    x: Symbol,
    y: Symbol,
    start: Symbol,
    settings: Named,
    batch_size: int,
    passes: int,
    steps: int | None = None,
    record: bool = True,
) -> LineFit:
    """`steps` cuts the run short. Without `record` only the lines are kept, and it stops once they overflow."""
    rows = np.broadcast_to(np.arange(len(x)), (passes, len(x)))
    one_pass = batched(step, {"x": (x, rows), "y": (y, rows)}, batch_size, None if record else ["line"])
    schedule = [(one_pass[0][0], one_pass[0][1] * passes)] if len(one_pass) == 1 else list(one_pass) * passes
    state = {"line": start, **step.optimizer.start(2, settings)}
    until = None if record else lambda state: not np.isfinite(state["line"]).all()
    ran = run(state, first_steps(schedule, steps) if steps else schedule, settings, until)
    return LineFit(step, x, y, start, settings, ran)


class LineColumn(NamedTuple):
    header: str
    name: str  # Of the step's result.
    part: int | None  # 0 for a and 1 for b, if the result has both.
    style: Style
    equation: str
    per_row: bool = True  # Or once per update.


def line_columns(fit: LineFit) -> list[LineColumn]:
    named = fit.run.having("line")[0][0]
    optimizer = [name for name in named if name in STATE_EQUATIONS]
    nudging = "nudged" in named
    columns = [
        LineColumn("x", "x", None, theme.CALCULATED, ""),
        LineColumn("y", "y", None, theme.CALCULATED, ""),
        LineColumn("a_estimate", "current", 0, theme.PARAMETER, "a, the last new_a"),
        LineColumn("b_estimate", "current", 1, theme.PARAMETER, "b, the last new_b"),
        LineColumn("y_estimate", "estimates", None, theme.CALCULATED, "a + b·x"),
        LineColumn("squared error", "errors", None, theme.CALCULATED, "E = (y − y_estimate)²"),
        *(
            LineColumn(name, name, None, theme.CALCULATED, STATE_EQUATIONS[name], False)
            for name in optimizer
            if named[name].ndim == 1
        ),
    ]
    for part, letter in enumerate("ab"):
        if nudging:
            columns.append(
                LineColumn(
                    f"error_change_{letter}", "nudged", part, theme.CALCULATED, f"E′, with {letter} raised by the nudge"
                )
            )
        delta = "g = (E − E′) / nudge" if nudging else "g = 2(y − y_estimate)" + " x" * part
        columns.append(LineColumn(f"delta_error_{letter}", "deltas", part, theme.GRADIENT, delta))
        columns += [
            LineColumn(f"{name}_{letter}", name, part, theme.CALCULATED, STATE_EQUATIONS[name], False)
            for name in optimizer
            if named[name].ndim == 2
        ]
        update = f"{letter} + {fit.step.optimizer.equation}"
        columns.append(LineColumn(f"new_{letter}", "line", part, theme.PARAMETER.but(bold=True), update, False))
    return columns


def table_rows(fit: LineFit, gap: int = 0) -> list[tuple[Named, Any, Any]]:
    """For each phase: its results, the row of each data row, and the row of each update; all from 0."""
    phases = fit.run.having("line")
    heights = np.zeros(sum(len(times) for _, times in phases), int)
    for named, times in phases:
        heights[times] = named["x"].shape[1] + fit.step.summed + gap
    tops = np.cumsum(heights) - heights
    rows = [(named, tops[times, None] + np.arange(named["x"].shape[1])) for named, times in phases]
    return [(named, data_rows, data_rows[:, -1] + fit.step.summed) for named, data_rows in rows]


def draw_line_table(
    page: Page, fit: LineFit, top: int, left: int = FIRST_COLUMN, gap: int = 0, decimals: int = 4
) -> int:
    """Equations in row `top`, then headers, then the table; with a `gap`, each batch has its own header.

    The first pass holds the data, unless they have cells already. Returns the last row.
    """
    sheet, columns = page.sheet, line_columns(fit)
    phases = [(named, rows + top + 2, updates + top + 2) for named, rows, updates in table_rows(fit, gap)]
    every_row = np.sort(np.concatenate([rows.ravel() for _, rows, _ in phases]))
    first_pass = every_row[: len(fit.x)]
    header_rows = phases[0][1][:, 0] - 1 if gap else np.array([top + 1])
    where: dict[str, list[int]] = {}
    for place, column in enumerate(columns, left):
        where.setdefault(column.name, []).append(place)
        sheet.write(top, place, column.equation, theme.SUBHEADER.but(italic=True))
        for row in header_rows.tolist():
            sheet.write(row, place, column.header, theme.HEADER)
    holds_data = not sheet.holds(fit.x)
    for name, data in (("x", fit.x), ("y", fit.y)) if holds_data else ():
        sheet.put(data, first_pass, where[name][0], theme.EDITABLE, label=name)

    for number, (named, rows, updates) in enumerate(phases):
        told = []
        for name, places in where.items():
            column = columns[places[0] - left]
            for symbol, down, bold in (
                (named[name], rows if column.per_row else updates, False),
                (named.get(f"overall {name}"), updates, True),
            ):
                if symbol is not None:
                    down = down[..., None] if len(places) > 1 else down
                    is_data = name in ("x", "y")
                    style = dress(
                        sheet,
                        symbol,
                        column.style.but(bold=True) if bold else column.style,
                        None if is_data and isinstance(fit.x, Input) else decimals,
                        places[0],
                    )
                    written = (rows > first_pass[-1]).ravel() if is_data and holds_data else None
                    block = sheet.put(symbol, down, places if len(places) > 1 else places[0], style, written=written)
                    told.append((["Overall " * bold + columns[place - left].header for place in places], block))
        if fit.step.summed:
            sheet.put(np.full(len(updates), "Overall"), updates, where["estimates"][0], theme.CALCULATED.but(bold=True))
        if number == 0:
            page.story.append(Told(blocks=told, rows=len(updates)))
    if len(every_row) > len(fit.x):
        starts = every_row[:: len(fit.x)]
        sheet.put(
            [f"pass {number}" for number in range(1, len(starts) + 1)], starts, left - 1, theme.NAME.but(bold=True)
        )
    page.bottom = max(page.bottom, *(int(updates[-1]) for _, _, updates in phases))
    return page.bottom
