"""`descent`: the book's line-fitting table, on its data or on yours."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cellgrad.commands.descent.plan import NUMBERS, DescentPlan, converging, epochs_in_the_grid, fine_nudge
from cellgrad.commands.descent.scaling import Scale, Scales, is_far_from_zero
from cellgrad.commands.descent.workbook import FittedLine, Points, line_workbook
from cellgrad.commands.options import blow_up_message, checked_rate, choose_optimizer, number, whole, working_rate
from cellgrad.commands.results import WorkbookResult, aligned, frame
from cellgrad.engine.symbols import Array, value_of
from cellgrad.errors import InputError, choose
from cellgrad.layout.addresses import LAST_ROW
from cellgrad.layout.book import Book
from cellgrad.layout.rules import limited
from cellgrad.lessons import book_line
from cellgrad.maths.blowing_up import LINE_BOUNDS, Bounds
from cellgrad.maths.line import estimate, stray
from cellgrad.views.line_table import line_columns, table_rows
from cellgrad.views.line_verdict import WORSE_THAN_FLAT, updates
from cellgrad.xlsx.files import PathLike, check_destination

if TYPE_CHECKING:
    import pandas as pd

    from cellgrad.readers.dataset import Dataset, Source

MOST_ROWS = 5_000_000  # Data rows × epochs, since every one is kept.
SMALLEST_RANGE = 1e-100
_LESSON_BOUNDS = LINE_BOUNDS._replace(worsening=1e5)  # Leaves room for the book's pass at too high a rate.
_TRIAL_ROWS, _FEWEST_TRIAL_STEPS = 100_000, 100  # The news of a blow-up does not wait for a long run at another rate.
_PRINTED_ROWS = 24
_LEAVE_IT_TO_US = "Leave out --learning-rate and --start, and descent scales the data and chooses its own settings."


class Descent(WorkbookResult):
    """A fitted line, beside the best one. `final_a` and `final_b` are None if the run `diverged`."""

    def __init__(self, points: Points, plan: DescentPlan, dataset: "Dataset | None", bounds: Bounds) -> None:
        self._plan, self._dataset, self._bounds = plan, dataset, bounds
        self._line = line = FittedLine(points, plan.run())
        self.rows = dataset.rows_read if dataset else len(plan.x)
        self.learning_rate, self.nudge = plan.settings["learning_rate"], plan.settings.get("nudge")
        self.batch_size, self.epochs, self.scaled = plan.batch_size, plan.epochs, line.is_scaled
        self.best_a, self.best_b = (float(value_of(part)) for part in line.best)
        self.diverged_at = _blown_up_at(line, bounds)
        self.diverged, self.passed = self.diverged_at is not None, self.diverged_at is None
        self.converged = not self.diverged and bool(value_of(line.verdict.converged))
        self.final_a, self.final_b = (None if self.diverged else float(part.value) for part in line.final)
        self.suggested_rate: float | None = None
        self._ending = ""
        if self.diverged_at:
            self._line = FittedLine(points, plan.run(self.diverged_at))
            self._ending = self._find_the_mend(self.diverged_at)
        self.steps = len(self._line.fit.lines)

    def _find_the_mend(self, step: int) -> str:
        plan, points = self._plan, self._line.points
        tried: dict[float, FittedLine] = {}
        most = max(_TRIAL_ROWS // plan.batch_size, _FEWEST_TRIAL_STEPS, 2 * step)
        steps = most if most < plan.steps else None

        def at_rate(rate: float) -> FittedLine:
            if rate not in tried:
                tried[rate] = FittedLine(points, plan.at_rate(rate).run(steps, record=False))
            return tried[rate]

        exact = plan._replace(settings={name: value for name, value in plan.settings.items() if name != "nudge"})
        if self.nudge and not _blown_up_at(FittedLine(points, exact.run(steps, record=False))):
            return (
                f"The run blew up at step {step:,}: a nudge of {self.nudge:g} is too coarse for these numbers. "
                "Use --gradient exact, or a smaller --nudge."
            )
        overshoot = f"The run blew up at step {step:,}: a learning rate of {self.learning_rate:g} overshoots."
        highest = min(self.learning_rate / 2, _stable_rate(plan))
        calm = working_rate(highest, lambda rate: not _blown_up_at(at_rate(rate)))
        if calm and value_of(at_rate(calm).verdict.converged):
            self.suggested_rate = calm
        elif self._dataset:
            return f"{overshoot} {_LEAVE_IT_TO_US}"
        elif calm and steps:
            return f"{overshoot} --learning-rate {calm:g} stays calm for the {steps:,} steps that were tried."
        elif calm:
            return f"{overshoot} --learning-rate {calm:g} stays calm, but needs more --epochs to near the best line."
        return blow_up_message(step, self.learning_rate, self.suggested_rate, steps)

    def _columns(self) -> dict[str, Any]:
        phases = table_rows(fit := self._line.fit)
        height = 1 + max(int(update_rows[-1]) for _, _, update_rows in phases)
        table = {column.header: np.full(height, np.nan) for column in line_columns(fit, fit.first)}
        for update, rows, update_rows in phases:
            for column in line_columns(fit, update):
                values, part = table[column.header], (...,) if column.part is None else (..., column.part)
                values[rows if column.per_row else update_rows] = value_of(column.values)[part]
                if column.overall is not None:
                    values[update_rows] = value_of(column.overall)[part]
        return table

    @property
    def table(self) -> "pd.DataFrame":
        """The book's table. With batches, each is followed by its Overall row, which has no x.

        If the run is `scaled`, so is the table.
        """
        return frame(self._columns())

    def summary(self) -> dict[str, Any]:
        names = (
            *("final_a", "final_b", "best_a", "best_b", "converged", "rows", "steps"),
            *("scaled", "learning_rate", "nudge", "batch_size", "epochs", "diverged", "diverged_at", "suggested_rate"),
        )
        counts = {name: getattr(self._dataset, name, 0) for name in ("dropped", "filled")}
        return {
            **{name: getattr(self, name) for name in names},
            **counts,
            "notes": self._notes(),
            "files": list(map(str, self.files)),
        }

    def _notes(self) -> list[str]:
        return list(self._dataset.notes) if self._dataset else []

    def _printed_table(self) -> str:
        columns = self._columns()
        height = len(columns["x"])
        shown = range(height) if height <= _PRINTED_ROWS else [*range(6), *range(height - 6, height)]
        rows = [["" if np.isnan(values[row]) else f"{values[row]:.6g}" for values in columns.values()] for row in shown]
        for row in rows:
            row[4] = row[4] or "Overall"
        if height > _PRINTED_ROWS:
            rows.insert(6, ["…"] * len(columns))
        return aligned([list(columns), *rows])

    def _standing(self) -> str:
        line = self._line
        if value_of(line.verdict.blown_up()):
            return "That is the book's lesson: at this rate the later rows overshoot. It is not a fit."
        said = WORSE_THAN_FLAT if value_of(line.verdict.worse_than_flat) else str(value_of(line.standing()))
        if self.converged or not self._dataset:
            return said
        return f"{said}\n" + ("The options given keep it from getting there." if self.scaled else _LEAVE_IT_TO_US)

    def __str__(self) -> str:
        lines, (x, y) = [], self._line.points.names
        if self._dataset:
            lines.append(f"Read {self.rows:,} rows: x is {x!r} and y is {y!r}.")
            lines += self._notes()
            if self.scaled:
                lines.append(
                    f"The table is of x and y scaled to mean 0 and spread 1: {self.epochs:,} epoch"
                    f"{'s' * (self.epochs > 1)}, batches of {self.batch_size:,}, learning rate {self.learning_rate:g}."
                )
            lines.append("")
        best = f"The best line, by least squares: a = {self.best_a:.6g}, b = {self.best_b:.6g}"
        if self.diverged:
            lines += [self._ending, best]
        else:
            units = ", in the data's own units" * self.scaled
            final = f"After {updates(self._line.fit)}{units}: a = {self.final_a:.6g}, b = {self.final_b:.6g}"
            lines += [self._printed_table(), "", final, best, self._standing()]
        return "\n".join([*lines, *(f"Wrote {path}" for path in self.files)])

    def _book(self) -> Book:
        plan = self._plan
        _check_grid(len(plan.x), plan.batch_size, plan.epochs)
        shape = {"optimizer": plan.optimizer.name, "batch size": plan.batch_size, "epochs": plan.epochs}
        return line_workbook(self._line, shape, self._bounds, self._ending, plan.steps, self._notes())


def _blown_up_at(line: FittedLine, bounds: Bounds = LINE_BOUNDS) -> int | None:
    """The step at which the line is past saving; or the last, if its error ends too much worse."""
    fit = line.fit
    with np.errstate(all="ignore"):
        strayed = stray(value_of(fit.lines), value_of(fit.start), value_of(fit.x), value_of(fit.y))
    return bounds.blown_up_at(strayed, value_of(line.verdict.blown_up(bounds)))


def _stable_rate(plan: DescentPlan) -> float:
    """A rate at which no step should overshoot."""
    x, y = value_of(plan.x), value_of(plan.y)
    largest_x = float(np.max(np.abs(x)))
    if plan.optimizer.name == "sgd":
        return (1 - plan.settings.get("momentum", 0)) / (2 * plan.batch_size * (1 + largest_x**2))
    # The others move a and b by about the rate, whatever the gradient.
    return float(np.max(np.abs(y)) + np.max(np.abs(estimate(np.array(plan.start), x))) or 1) / (10 + 10 * largest_x)


def _check_grid(rows: int, batch_size: int, epochs: int) -> None:
    if (fitting := epochs_in_the_grid(rows, batch_size)) < epochs:
        mend = f"--epochs {fitting} would fit" if fitting else "Use fewer rows, or leave out -o"
        raise InputError(f"{rows:,} rows × {epochs:,} epochs would pass the {LAST_ROW:,} rows of Excel's grid. {mend}.")


def descent(
    data: "Source | None" = None,
    *,
    x: Hashable | None = None,
    y: Hashable | None = None,
    start: Sequence[float] | None = None,
    learning_rate: float | None = None,
    nudge: float | None = None,
    batch_size: int | None = None,
    epochs: int | None = None,
    optimizer: str = "sgd",
    momentum: float = 0.0,
    gradient: Literal["nudge", "exact"] = "nudge",
    sheet: str | int | None = None,
    missing: Literal["refuse", "drop", "fill"] = "drop",
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    no_header: bool = False,
    output: PathLike | None = None,
    force: bool = False,
) -> Descent:
    """Fit y = a + b·x as the book does, summing each batch's error. With no data, this is the book's own run.

    `data` is a table file or a DataFrame. It is scaled, and whatever is None is chosen so that the descent reaches
    the best line; with a `start` or a `learning_rate`, it is the book's unscaled arithmetic and the book's defaults.
    With `output`, the workbook is written too.
    """
    rule = choose_optimizer(optimizer, momentum)
    settings = {**rule.settings, "learning_rate": checked_rate(learning_rate, rule.settings["learning_rate"])}
    nudge = None if nudge is None else number("nudge", nudge, 1e-9, 1e9)
    nudges = choose("gradient", gradient, {"nudge": True, "exact": False})
    if start is not None and np.shape(start) != (2,):
        raise InputError("--start takes two numbers, the first a and the first b.")
    a, b = (
        number("start", value, NUMBERS.low, NUMBERS.high) for value in (book_line.START if start is None else start)
    )
    batch_size = None if batch_size is None else whole("batch-size", batch_size)
    epochs = None if epochs is None else whole("epochs", epochs)
    if output is not None:
        check_destination(output, force, data)

    dataset, names, xs, ys = None, ("the book's x", "6 + 5x"), book_line.X, book_line.Y
    if data is not None:
        from cellgrad.readers.dataset import Reading, read_points  # The book's data need no pandas.

        dataset = read_points(data, x, y, Reading(sheet, decimal, encoding, header=not no_header), missing=missing)
        (feature,), target = dataset.features, dataset.target
        names, xs, ys = (feature.name, target.name), feature.values, target.values
    elif (x, y, sheet) != (None, None, None):
        raise InputError("--x, --y and --sheet pick from a data file, and none was given. Name the file first.")
    batch_size = batch_size and min(batch_size, len(xs))
    _check_sizes(names, xs, ys, epochs or 1)
    is_scaled = dataset is not None and start is None and learning_rate is None
    if output is not None:
        _check_grid(len(xs), batch_size or (len(xs) if is_scaled else 1), epochs or 1)

    points = Points(names, limited(xs, NUMBERS), limited(ys, NUMBERS), None)
    if is_scaled or is_far_from_zero(points.x) or is_far_from_zero(points.y):
        points = points._replace(scales=Scales(Scale(points.x), Scale(points.y)))
    if is_scaled and points.scales:
        across, up = (scale.scaled for scale in points.scales)
        settings |= {"nudge": nudge or fine_nudge(across)} if nudges else {}
        plan = converging(DescentPlan(across, up, (0, 0), rule, settings, 1, 1), batch_size, epochs)
    else:
        settings |= {"nudge": nudge or book_line.NUDGE} if nudges else {}
        plan = DescentPlan(points.x, points.y, (a, b), rule, settings, batch_size or 1, epochs or 1, dataset is None)
        _check_nudge(plan)
    result = Descent(points, plan, dataset, _LESSON_BOUNDS if _is_the_books_lesson(plan) else LINE_BOUNDS)
    result.made_from(data)
    if output is not None:
        result.to_excel(output, force=force)
    return result


def _is_the_books_lesson(plan: DescentPlan) -> bool:
    """The book shows one pass, a row at a time, at a rate that is too high. That stays whole."""
    settings = {"learning_rate": book_line.HIGH_RATE, "nudge": book_line.NUDGE}
    is_as_printed = (plan.steps, plan.batch_size, plan.start) == (len(book_line.X), 1, book_line.START)
    return plan.is_book and is_as_printed and plan.settings.items() <= settings.items()


def _check_sizes(names: Sequence[str], x: Array, y: Array, epochs: int) -> None:
    if len(x) * epochs > MOST_ROWS:
        mend = f"Use --epochs {MOST_ROWS // len(x)} or fewer" if len(x) <= MOST_ROWS else "Use fewer rows"
        raise InputError(f"{len(x):,} rows × {epochs:,} epochs is past the limit of {MOST_ROWS:,}. {mend}.")
    largest = max(np.max(np.abs(x)), np.max(np.abs(y)))
    if largest > NUMBERS.high:
        raise InputError(f"The data reach {largest:g}, and the limit is {NUMBERS.high:g}. Use larger units.")
    for name, column in zip(names, (x, y), strict=True):
        if 0 < np.ptp(column) < SMALLEST_RANGE:
            raise InputError(f"Column {name!r} varies by under {SMALLEST_RANGE:g}, too little to square. Rescale it.")
        if 0 < np.ptp(column) < 1e-11 * np.max(np.abs(column)):
            raise InputError(
                f"Column {name!r} varies only past its 11th digit, where a spreadsheet cannot tell it from rounding. "
                f"If that variation is real, subtract {np.min(column):.11g} from the column."
            )


def _check_nudge(plan: DescentPlan) -> None:
    """A double has 16 digits. A nudge in the last few changes nothing, and the run would only look settled."""
    size = np.max(np.abs(value_of(plan.y)) + np.abs(estimate(np.array(plan.start), value_of(plan.x))))
    if (nudge := plan.settings.get("nudge")) and nudge < size * 1e-12:
        raise InputError(
            f"A nudge of {nudge:g} is lost beside values near {size:.1g}. Use --gradient exact, or a larger --nudge."
        )
