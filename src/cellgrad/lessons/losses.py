"""Every loss in its printed equation, on one example with three outputs, with its gradient and its curve."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import largest_position, quote, text
from cellgrad.engine.gradients import gradients
from cellgrad.engine.symbols import Array, Number, copy_of
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.lesson_page import LessonPage
from cellgrad.layout.rules import OUT_OF_RANGE, Limits, Rank, Rule, limited
from cellgrad.layout.sheet import Block
from cellgrad.layout.tables import Column
from cellgrad.maths.arrays import Working, workings
from cellgrad.maths.losses import TEXTBOOK_LOSSES, Loss

OUTPUTS, NAME_COLUMNS, CURVE_POINTS = 3, 2, 41
PANEL = NAME_COLUMNS + OUTPUTS
PANELS_ACROSS, PAGE_WIDTH = 4, 180  # What a laptop shows. The width is in digits.


class Family(NamedTuple):
    name: str
    title: str
    sentence: str
    target: list[float]
    prediction: list[float]
    limits: tuple[Limits, Limits]  # On the target and the prediction: where every printed equation is defined.
    span: Callable[[Array], tuple[Number, Number]]  # Of the curves, given the last target.
    try_this: str  # {p} stands for the prediction's cells, {p3} for the last of them, and {y3} for the last target.


_WITHIN_COSH, _POSITIVE, _SHARE = Limits(-350, 350), Limits(0, 1e6, not_zero=True), Limits(0, 1)
# fmt: off
FAMILIES = (
    Family("Numbers", "Losses for numbers", "They differ in how hard they come down on one large miss.",
           [1, 2, 3], [2, 1.5, 5], (_WITHIN_COSH, _WITHIN_COSH), lambda y: (y - 4, y + 4),
           "an outlier. Type 23 in {p3}, a miss ten times as large. Which loss lets it take over the gradient?"),
    Family("Amounts", "Losses for amounts and counts", "These judge a miss against the size of its target.",
           [5, 10, 1], [4, 12, 2], (_POSITIVE, _POSITIVE), lambda y: (y / 4, y * 2.75),
           "the same miss on a large amount. Type 100 in {y3} and 101 in {p3}. How hard does each loss pull now?"),
    Family("Scores", "Losses for class scores", "The target marks the true class with a 1, and p is any score.",
           [0, 0, 1], [0.5, -1.5, 0.2], (_SHARE, Limits(-1e6, 1e6)), lambda _: (-2, 3),
           "a clear win. Type 2 in {p3}. Which losses stop pulling on that score, and which one reaches 0?"),
    Family("Probabilities", "Losses for probabilities", "A confident wrong answer costs far more than an unsure one.",
           [0, 0, 1], [0.3, 0.2, 0.5], (_SHARE, Limits(0, 1, below=True, not_zero=True)), lambda _: (0.02, 0.98),
           "be confidently wrong. Type 0.79, 0.2 and 0.01 in {p}. What becomes of −ln p, and of its gradient −y / p?"),
)
# fmt: on
_TITLES = {
    "log_cosh": "ln cosh",
    "kl_divergence": "Kullback-Leibler divergence",
    "sparse_categorical_crossentropy": "Sparse cross-entropy",
}


class Scored(NamedTuple):
    loss: Loss
    target: Array
    steps: tuple[Working, ...]
    value: Array
    gradient: Array


def _family(loss: Loss) -> str:
    if loss.compares == "classes":
        return "Scores" if loss.output_activation == "linear" else "Probabilities"
    return loss.compares.capitalize()


def _title(loss: Loss) -> str:
    return _TITLES.get(loss.name, loss.name.replace("_", " ").replace("crossentropy", "cross-entropy").capitalize())


def _scored(loss: Loss, target: Array, prediction: Array) -> Scored:
    # On copies, or one loss would read the cells of another that shares a step with it.
    target, prediction = copy_of(target), copy_of(prediction)
    value = loss.function(target, prediction)
    gradient = gradients(value, [prediction])[prediction]
    return Scored(loss, target, workings(prediction, value, gradient, also_given=target), value, gradient)


def _row(page: LessonPage, name: str, item: Column) -> Block:
    row, left = page.take(PANEL, 1)
    page.sheet.write(row, left, name, theme.NAME, NAME_COLUMNS)
    return page.framed(item, row, left + NAME_COLUMNS, item.symbol.size)


def _equation(page: LessonPage, words: str) -> None:
    page.caption(words, theme.BODY.but(italic=True, horizontal="center"))


def _draw_panel(page: LessonPage, scored: Scored, rows_of_steps: int) -> None:
    page.step(_title(scored.loss), PANEL)
    _equation(page, f"E = {scored.loss.equation}")
    for label, equation, values in scored.steps:
        _row(page, equation or label, Column(label, values))
    for _ in range(rows_of_steps - len(scored.steps)):
        page.take(PANEL, 1)
    _row(page, "loss E", Column("loss E", scored.value, theme.RESULT))
    _row(page, "∂E/∂p", Column("∂E/∂p", scored.gradient, theme.GRADIENT))
    _equation(page, f"∂E/∂p = {scored.loss.derivative}")


def _sweep(family: Family, target: Array, prediction: Array) -> Array:
    """Values for the last output, along the family's span, which stretches to take in the one that is typed."""
    low, high = family.span(target[-1])
    low, high = np.minimum(low, prediction[-1]), np.maximum(high, prediction[-1])
    return low + (high - low) * np.arange(CURVE_POINTS) / (CURVE_POINTS - 1)


def _curve(family: Family, scored: Scored, prediction: Array, sweep: Array) -> Chart:
    moved = np.concatenate([np.broadcast_to(prediction[:-1], (CURVE_POINTS, OUTPUTS - 1)), sweep[:, None]], axis=1)
    series = [
        Series("E as p₃ moves", sweep, scored.loss.function(scored.target, moved), theme.GREEN),
        Series("now", prediction[-1:], scored.value[None], theme.INK, 0, marker=8),
    ]
    return Chart("", series, Axis("p₃", 0, 1) if family.name == "Probabilities" else Axis("p₃"))


def _class_number(page: LessonPage, target: Array) -> Array:
    """The target as a sparse loss takes it, counting from 0."""
    number: Array = (largest_position(target) - 1)[None]
    _row(page, "y as a class", Column("y as a class", number, decimals=0))
    return number


def _has_a_direction(row: Array, words: str) -> Rule:
    message = f"The {words} is all zeros, which has no direction for the cosine to compare."
    return Rule([row], np.sum(np.square(row)) > 0, Rank.VALUE, OUT_OF_RANGE, message)


def _outcome(family: Family, results: list[Scored], target: Array, prediction: Array) -> Array:
    slopes: list[Array | str] = []
    for scored in results:
        slopes += [", ", quote(scored.gradient[-1], 3)]
    words = text("The gradients at p₃, from left to right: ", *slopes[1:], ".")
    if family.name != "Probabilities":
        return words
    is_whole = np.maximum(np.abs(np.sum(target) - 1), np.abs(np.sum(prediction) - 1)) < 1e-6
    return text(words, np.where(is_whole, "", " But y and p should each add up to 1."))


def _draw_family(book: Book, family: Family, losses: list[Loss]) -> None:
    target, prediction = map(limited, (family.target, family.prediction), family.limits)
    columns = min(len(losses), PANELS_ACROSS) * (PANEL + 1) - 1
    sentence = f"{family.sentence} The example has n = {OUTPUTS} outputs. Each curve moves the last, p₃, alone."
    page = book.lesson(family.name, family.title, sentence, columns, column_width=round(PAGE_WIDTH / columns, 1))
    page.step("The example")
    page.sheet.heights[page.take(page.right, 1)[0]] = 6
    _row(page, "target y", Column("target y", target))
    _row(page, "prediction p", Column("prediction p", prediction))
    if family.name == "Scores":
        book.checks.rules += [_has_a_direction(target, "target"), _has_a_direction(prediction, "prediction")]
    results = [
        _scored(loss, _class_number(page, target) if loss.name.startswith("sparse") else target, prediction)
        for loss in losses
    ]
    sweep = _sweep(family, target, prediction)
    page.sheet.heighten(page.bottom + 1, 28)
    for scored in results:
        _draw_panel(page, scored, max(len(one.steps) for one in results))
        page.chart(_curve(family, scored, prediction, sweep), rows=11)
    places = {"p": prediction, "p3": prediction[-1], "y3": target[-1]}
    try_this = family.try_this.format_map({key: page.cells(cells) for key, cells in places.items()})
    page.conclude(_outcome(family, results, target, prediction), try_this)


def draw(book: Book) -> None:
    for family in FAMILIES:
        _draw_family(book, family, [loss for loss in TEXTBOOK_LOSSES.values() if _family(loss) == family.name])
