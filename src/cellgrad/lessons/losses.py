"""Every loss, worked through on two rows of three outputs."""

from functools import partial
from typing import NamedTuple

import numpy as np

from cellgrad.engine.gradients import gradients
from cellgrad.engine.symbols import Array, Input, value_of
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Chart, Series
from cellgrad.layout.page import Page
from cellgrad.layout.rules import Limits, label_rule, limited
from cellgrad.maths.arrays import workings
from cellgrad.maths.losses import LOSSES, Loss, one_hot


class Family(NamedTuple):
    name: str
    title: str
    columns: int
    sentence: str
    target: list[list[float]]
    prediction: list[list[float]]
    try_this: str


# fmt: off
FAMILIES = (
    Family("Numbers", "Losses for numbers", 13,
           "They differ in how hard they come down on one large miss.",
           [[1, 2, 3], [0, -1, 2]], [[1.5, 1.8, 3.1], [-0.5, -0.8, 5]],
           "change the prediction 5 to 50. Which loss does one outlier take over?"),
    Family("Amounts", "Losses for amounts and counts", 16,
           "These judge a miss against the size of the target, so they need a true zero.",
           [[2, 5, 10], [1, 4, 100]], [[3, 4, 12], [2, 4.5, 101]],
           "both 1 → 2 and 100 → 101 miss by one. Compare what each costs."),
    Family("Scores", "Losses for class scores", 23,
           "The target is one-hot and the prediction is any score. A clear enough win costs nothing.",
           [[1, 0, 0], [0, 0, 1]], [[1.4, -0.3, -1.2], [0.6, -0.8, 0.2]],
           "raise the last score to 2. Which losses for that row reach 0?"),
    Family("Probabilities", "Losses for probabilities", 25,
           "A confident wrong answer costs far more than an unsure one.",
           [[1, 0, 0], [0, 0, 1]], [[0.7, 0.2, 0.1], [0.5, 0.3, 0.2]],
           "give the right class a probability of 0. The loss stays finite, because it is clipped at 0.0000001."),
)
# fmt: on


def _family(loss: Loss) -> str:
    if loss.compares == "classes":
        return "Scores" if loss.output_activation == "linear" else "Probabilities"
    return loss.compares.capitalize()


def _title(loss: Loss) -> str:
    return (
        loss.name.replace("_", " ")
        .replace("crossentropy", "cross-entropy")
        .capitalize()
        .replace("Kl ", "Kullback-Leibler ")
    )


def _work(book: Book, page: Page, loss: Loss, target: Array, prediction: Array) -> Array:
    """Returns the mean loss."""
    page.step(f"{_title(loss)}:  {loss.equation}")
    if loss.name.startswith("sparse"):
        target = Input(np.argmax(value_of(target), axis=1)[:, None])
        classes = page.matrix(target, "class y", equation="0, 1 or 2")
        marks = one_hot(target, prediction.shape[-1])
        book.checks.rules.append(label_rule(classes, np.sum(marks) == len(marks), "Type 0, 1 or 2."))
    losses, term = loss.function(target, prediction), loss.equation.removeprefix("mean ").removeprefix("Σ ")
    gradient = gradients(losses, [prediction])[prediction]
    for label, equation, values in workings(prediction, losses, gradient, also_given=target):
        page.matrix(values, label, equation=equation or term)
    page.matrix(losses, "row loss", upright=True)
    page.matrix(np.mean(losses, axis=0), "mean", theme.RESULT)
    page.matrix(gradient, "gradient of each row's loss", theme.GRADIENT, loss.derivative)
    return np.mean(losses, axis=0)


def draw(book: Book) -> None:
    for family in FAMILIES:
        cells = partial(limited, limits=Limits(0, 1)) if family.name == "Probabilities" else Input
        target, prediction = cells(family.target), cells(family.prediction)
        losses = [loss for loss in LOSSES.values() if _family(loss) == family.name]
        sentence = f"{family.sentence} Each row is an example with n = 3 outputs."
        page = book.page(family.name, family.title, sentence, family.columns)
        page.step("The example")
        page.matrix(target, "target y")
        page.matrix(prediction, "prediction p")
        means = [_work(book, page, loss, target, prediction) for loss in losses]
        if family.name == "Numbers":  # The other families' losses are in different units.
            series = Series("mean loss", Input([_title(loss) for loss in losses]), np.stack(means), theme.GREEN)
            page.chart_at(Chart("The same misses, three ways", [series], kind="bars"), 5, page.right + 2, 8, 14)
        page.try_this(family.try_this)
