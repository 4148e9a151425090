"""Every optimizer on the book's line, a sheet each, and one sheet that compares them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.functions import count_of, quote, text, unless
from cellgrad.engine.gradients import gradients
from cellgrad.engine.scanning import scan
from cellgrad.engine.symbols import Array, Input, apply, value_of
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series, counting
from cellgrad.layout.lesson_page import LessonPage
from cellgrad.layout.page import LEFT, Told, inputs, setting_label
from cellgrad.layout.rules import OUT_OF_RANGE, Rank, Rule
from cellgrad.layout.tables import Column, counter, table_width
from cellgrad.lessons import book_line
from cellgrad.lessons.optimizer_notes import FAIRNESS, MEANINGS, UPDATES, Entrant, entrants
from cellgrad.maths.blowing_up import LINE_BOUNDS
from cellgrad.maths.line import estimate
from cellgrad.maths.optimizers import STATE_LABELS, Variables

NEAR = 0.2  # A run has arrived if it ends with both a and b this close to the best line's.
COLUMNS, COLUMN_WIDTH, CHART_ROWS = 21, 8.6, 12
RULE_COLUMNS, EQUATION_COLUMNS = 8, 5
WEIGHTS = ("a", "b")
GREY = "9AA3AE"


class Problem(NamedTuple):
    x: Array
    y: Array
    start: Array
    best: Array
    counts: Array  # Of updates made, from 0.

    def misses(self, weights: Array) -> Array:
        return estimate(weights, self.x) - self.y


class Row(NamedTuple):
    weights: Array
    misses: Array
    loss: Array
    gradient: Array
    variables: Variables
    step: Array
    new_weights: Array


class OptimizerRun(NamedTuple):
    settings: Mapping[str, Array]
    rows: Row
    last_misses: Array
    last_loss: Array
    path: Array  # These two go from the start to the end.
    losses: Array

    @property
    def is_blown_up(self) -> Array:
        return LINE_BOUNDS.is_blown_up(self.last_loss, LINE_BOUNDS.loss_limit(self.rows.loss[0]))


def _mean_square(misses: Array) -> Array:
    return np.sum(np.square(misses)) / len(misses)


def _run(entrant: Entrant, problem: Problem) -> OptimizerRun:
    optimizer = entrant.optimizer
    settings = inputs(**{**optimizer.settings, "learning_rate": entrant.rate})

    def update(state: tuple[Array, Variables], _count: Array) -> tuple[tuple[Array, Variables], Row]:
        weights, memory = state
        misses = problem.misses(weights)
        loss = _mean_square(misses)
        # The loss's own slope, 2 miss / n, keeps its 2 / n outside the sum, so that a sum is one range.
        gradient = 2 * gradients(misses, [weights], seed=misses)[weights] / len(misses)
        step, variables = optimizer.update(gradient, memory, settings)
        row = Row(weights, misses, loss, gradient, variables, step, weights - step)
        return (row.new_weights, optimizer.remembered(variables)), row

    _, rows = scan(update, (problem.start, optimizer.start(len(WEIGHTS), settings)), problem.counts[1:])
    misses = problem.misses(rows.new_weights[-1])
    loss, path = _mean_square(misses), np.concatenate([problem.start[None], rows.new_weights])
    return OptimizerRun(settings, rows, misses, loss, path, np.concatenate([rows.loss, loss[None]]))


def _in_symbols(equation: str) -> str:
    return equation.replace("g × rate", "rate × g").replace("rate", "η").replace("momentum", "μ").replace(" × ", " ")


def _draw_rule(page: LessonPage, entrant: Entrant, run: OptimizerRun) -> None:
    optimizer = entrant.optimizer
    page.step("The rule, for each weight w", RULE_COLUMNS)
    row, left = page.take(RULE_COLUMNS, 3)
    for column, (name, setting) in enumerate(run.settings.items(), left):
        label = {"learning_rate": "rate η", "momentum": "μ"}.get(name, setting_label(name))
        page.matrix(setting, label, decimals=None, at=(row + 1, column))
    lines = [
        ("g = ∂E/∂w", "E is the mean squared miss"),
        *(
            (f"{STATE_LABELS[name]} {'←' if name in optimizer.slots else '='} {optimizer.equation_of(name)}", meaning)
            for name in run.rows.variables
            if (meaning := MEANINGS.get(name))
        ),
        (f"step = {optimizer.equation}", ""),
        ("w ← w − step", "downhill, against the gradient"),
    ]
    for equation, meaning in lines:
        row, left = page.take(RULE_COLUMNS, 1)
        page.sheet.write(row, left, _in_symbols(equation), theme.BODY.but(size=14), EQUATION_COLUMNS)
        page.sheet.write(row, left + EQUATION_COLUMNS, meaning, theme.EQUATION, RULE_COLUMNS - EQUATION_COLUMNS)
        page.story.append(Told(caption=_in_symbols(equation)))


def _path_chart(problem: Problem, run: OptimizerRun) -> Chart:
    series = [
        Series("path", run.path[:, 0], run.path[:, 1], theme.BLUE, 1, marker=3),
        Series("start", problem.start[:1], problem.start[1:], theme.ORANGE, 0, marker=9),
        Series("best line", problem.best[:1], problem.best[1:], theme.INK, 0, marker=9),
    ]
    return Chart("", series, Axis("a"), Axis("b"))


def _loss_chart(series: Sequence[Series]) -> Chart:
    return Chart("", series, counting("update", UPDATES), Axis("loss E", logarithmic=True))


def _draw_updates(page: LessonPage, problem: Problem, run: OptimizerRun) -> None:
    rows = run.rows
    columns = [
        counter("update t", UPDATES),
        Column("weights w", rows.weights, theme.PARAMETER, names=WEIGHTS),
        Column("loss E", rows.loss, theme.RESULT),
        Column("gradient g", rows.gradient, theme.GRADIENT, names=("∂E/∂a", "∂E/∂b")),
        *(
            Column(_in_symbols(STATE_LABELS[name]), values, decimals=4, names=WEIGHTS * (values.ndim > 1))
            for name, values in rows.variables.items()
        ),
    ]
    if not any(rows.step is values for values in rows.variables.values()):
        columns.append(Column("step", rows.step, decimals=4, names=WEIGHTS))
    columns.append(Column("w − step", rows.new_weights, theme.PARAMETER, names=WEIGHTS))
    examples = [f"row {number}" for number in range(1, len(problem.x) + 1)]
    columns.append(Column("miss = a + b x − y", rows.misses, names=examples))
    heading = "Each update, with E = mean miss²,  ∂E/∂a = 2 mean miss  and  ∂E/∂b = 2 mean (miss × x)"
    page.step(heading, max(COLUMNS, table_width(columns, UPDATES)))
    page.table(columns)
    page.step("The loss at the end")
    page.matrix(run.last_misses, "miss", equation="a + b x − y")
    page.matrix(run.last_loss, "loss E", theme.RESULT, "mean miss²", 4)


def _outcome(run: OptimizerRun) -> Array:
    (a, b), steps = run.rows.new_weights[-1], run.rows.step[:, 1]
    words = text(
        *("It ends at a = ", quote(a, 2), " and b = ", quote(b, 2), ", with a loss of ", quote(run.last_loss, 4)),
        *(". The first update moves b by ", quote(np.abs(steps[0]), 4), ", and the last by "),
        *(quote(np.abs(steps[-1]), 4), "."),
    )
    return np.where(run.is_blown_up, f"{theme.ALARM}: its steps overshoot, and the loss has more than doubled.", words)


def _draw_entrant(book: Book, entrant: Entrant, problem: Problem, runs: Mapping[str, OptimizerRun]) -> None:
    run = runs[entrant.title]
    page = book.lesson(entrant.title, entrant.title, entrant.idea, COLUMNS, column_width=COLUMN_WIDTH)
    page.summary = entrant.idea
    _draw_rule(page, entrant, run)
    page.step("The path of a and b", 6)
    page.chart(_path_chart(problem, run), rows=CHART_ROWS)
    page.step("The loss", 5)
    series = [Series(entrant.title, problem.counts, run.losses, theme.BLUE, 1.75)]
    if entrant.rival:
        series.append(Series(entrant.rival, problem.counts, runs[entrant.rival].losses, GREY, 1.25))
    page.chart(_loss_chart(series), rows=CHART_ROWS)
    _draw_updates(page, problem, run)
    cells = {name: page.cells(setting) for name, setting in run.settings.items()}
    page.conclude(_outcome(run), entrant.try_this.format_map(cells))


def _draw_problem(book: Book, page: LessonPage, problem: Problem) -> None:
    page.step("Fit y = a + b x")
    page.sheet.heights[page.take(COLUMNS, 1)[0]] = 6
    row, left = page.take(COLUMNS, 2)
    beside = left + len(problem.x) + 3
    for item, top, column, span in (
        (Column("x", problem.x), row, left, 1),
        (Column("y", problem.y), row + 1, left, 1),
        (Column("starting a and b", problem.start, theme.PARAMETER), row, beside, 2),
        (Column("best a and b", problem.best, theme.RESULT), row + 1, beside, 2),
    ):
        page.sheet.write(top, column, item.header, theme.NAME, span)
        page.framed(item, top, column + span, item.symbol.size)
    message = "Every x is the same, so no one line is the best. Type some that differ."
    book.checks.rules.append(
        Rule([problem.x], np.max(problem.x) > np.min(problem.x), Rank.VALUE, OUT_OF_RANGE, message)
    )


def _draw_comparison(page: LessonPage, problem: Problem, runs: Mapping[str, OptimizerRun]) -> None:
    names = [title.removeprefix("SGD with ") for title in runs]
    ends = np.stack([run.rows.new_weights[-1] for run in runs.values()])
    gaps = np.abs(ends - problem.best)
    verdicts = np.where(
        np.stack([run.is_blown_up for run in runs.values()]),
        theme.BLEW_UP,
        np.where(np.maximum(gaps[:, 0], gaps[:, 1]) <= NEAR, "yes", "no"),
    )

    def shown(values: Array) -> Array:
        return unless(verdicts == theme.BLEW_UP, "–", values)

    page.step("Where each one ends", 6)
    page.table(
        [
            counter("optimizer", names),
            Column("rate η", np.stack([run.settings["learning_rate"] for run in runs.values()]), decimals=None),
            Column("a", shown(ends[:, 0]), theme.PARAMETER, decimals=2),
            Column("b", shown(ends[:, 1]), theme.PARAMETER, decimals=2),
            Column("loss E", shown(np.stack([run.last_loss for run in runs.values()])), theme.RESULT, decimals=4),
            Column("arrived?", verdicts),
        ]
    )
    page.story.pop()  # The table only repeats numbers, so the terminal gets them without their working.
    for name, (a, b), verdict in zip(names, value_of(ends), value_of(verdicts), strict=True):
        page.story.append(Told(caption=f"  {name:<10} a = {a:.2f}, b = {b:.2f}. Arrived? {verdict}"))
    page.notes(["A rate is typed on its optimizer's own sheet. The order holds for this problem, not for every one."])
    colours = (theme.INK, *theme.LINE_COLOURS[:-1], GREY) * len(runs)
    lines = list(zip(names, runs.values(), colours, strict=False))
    page.step("The race along the valley, to the best a", 7)
    series = [Series(name, problem.counts, run.path[:, 0], colour, 1.75) for name, run, colour in lines]
    page.chart(Chart("", series, counting("update", UPDATES), Axis("a")), rows=CHART_ROWS + 5)
    page.step("The loss", 6)
    series = [Series(name, problem.counts, run.losses, colour, 1.25) for name, run, colour in lines]
    page.chart(_loss_chart(series), rows=CHART_ROWS + 5)
    arrived = quote(count_of(verdicts, "yes"), 0)
    page.conclude(
        text(arrived, f" of the {len(runs)} runs arrive, with both a and b within {NEAR} of the best line's."),
        f"start far away. Type −50 in {page.cells(problem.start[0])}. "
        "Why does momentum get most of the way, and RMSprop hardly anywhere?",
    )


def draw(book: Book) -> None:
    x, y = Input(book_line.X), Input(book_line.Y)
    best = np.stack([apply(operations.INTERCEPT, y, x), apply(operations.SLOPE, y, x)])
    problem = Problem(x, y, Input(book_line.START), best, Input(np.arange(UPDATES + 1)))
    runs = {entrant.title: _run(entrant, problem) for entrant in entrants()}
    page = book.lesson("Compare", "The optimizers, side by side", FAIRNESS, COLUMNS, column_width=COLUMN_WIDTH)
    page.sheet.widths[LEFT] = 11  # For the optimizers' names.
    _draw_problem(book, page, problem)
    for entrant in entrants():
        _draw_entrant(book, entrant, problem, runs)
    # Last, so that each run's numbers are calculated on its own sheet, and only repeated here.
    _draw_comparison(page, problem, runs)
