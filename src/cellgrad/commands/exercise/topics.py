"""The topics of the exercises. Each draws fresh, friendly numbers, and lays them out with its lesson's own page."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.engine.symbols import Array, Input, value_of
from cellgrad.engine.trees import leaves_of
from cellgrad.layout import theme
from cellgrad.layout.page import LEFT, Page, inputs
from cellgrad.lessons import chain_rule, forward, nudge, softmax
from cellgrad.lessons.book_line import nudged_fit
from cellgrad.lessons.book_network import Example
from cellgrad.views.line_table import COLUMN_WIDTH, draw_line_table

Random = np.random.Generator


class Topic(NamedTuple):
    title: str
    pose: Callable[[Page, Random], list[Array]]  # Draws one problem, and returns what may be asked.
    columns: int
    column_width: float = 9.5


def _tenths(random: Random, *shape: int) -> Array:
    """Weights from −0.9 to 0.9, mostly positive and never 0."""
    return random.choice([-9, -7, -5, -4, -3, -2, 2, 3, 4, 5, 6, 7, 8, 9, 4, 6, 8], shape) / 10


def _example(random: Random, units: int) -> Example:
    row = random.choice([0.5, 1.5, 2, 3], 2, replace=False)
    # With a target of 0, an output of 0 would have no error, and zeros would follow all the way back.
    return Example.of(row, _tenths(random, 2, units), _tenths(random, units), random.choice([1, 2]))


def _forward(page: Page, random: Random) -> list[Array]:
    return forward.work(page, _example(random, 3))


def _nudge(page: Page, random: Random) -> list[Array]:
    return nudge.work(page, _example(random, 2), inputs(learning_rate=random.choice([0.05, 0.2]), nudge=0.1))


def _backpropagation(page: Page, random: Random) -> list[Array]:
    example = _example(random, 2)
    return chain_rule.work(
        page, example.layers, Input(value_of(example.inputs)[None]), Input(value_of(example.target)[None])
    )


def _softmax(page: Page, random: Random) -> list[Array]:
    kernels: dict[str, Array] = {f"to output {number}": Input(_tenths(random, 2, 1)) for number in (1, 2, 3)}
    return softmax.work(
        page, Input(random.choice([0.5, 1.5, 2, 3], 2, replace=False)), kernels, Input(np.eye(3)[random.integers(3)])
    )


def _line(batch_size: int) -> Callable[[Page, Random], list[Array]]:
    def pose(page: Page, random: Random) -> list[Array]:
        x, start = np.sort(random.choice([2, 3, 4, 5], 2, replace=False)), random.integers(1, 5, 2)
        slope, intercept = start + random.integers(1, 5, 2)
        fit = nudged_fit(
            Input(x), Input(intercept + slope * x), Input(start), inputs(learning_rate=0.01, nudge=0.1), batch_size, 1
        )
        page.step("Start here")
        page.matrix(fit.start, "first a and b", theme.PARAMETER)
        page.settings(fit.settings)
        page.step("Work along each row" + ", then add up the batch" * (batch_size > 1))
        page.sheet.heights[page.bottom + 1] = 8
        draw_line_table(page, fit, page.bottom + 2, LEFT)
        return leaves_of((fit.first.estimates, fit.first.errors, fit.first.overall, fit.first.line))

    return pose


TOPICS = {
    "forward": Topic("The forward pass", _forward, forward.COLUMNS, 8.3),
    "nudge": Topic("Back propagation by nudging", _nudge, nudge.COLUMNS),
    "backpropagation": Topic("Back propagation by the chain rule", _backpropagation, chain_rule.COLUMNS),
    "descent": Topic("Gradient descent, a row at a time", _line(1), 12, COLUMN_WIDTH),
    "batch": Topic("Gradient descent, a batch at a time", _line(2), 12, COLUMN_WIDTH),
    "softmax": Topic("Softmax and cross-entropy", _softmax, softmax.COLUMNS),
}


def is_sound(asked: Sequence[Array], decimals: int) -> bool:
    """No answer is near 0, as a dead unit or a flat gradient would be, and no two in a block tie."""
    gap = 5 * 10.0**-decimals
    return all(np.diff(np.sort(np.append(value_of(symbol), 0))).min() >= gap for symbol in asked)


def all_differ(answers: Sequence[float], decimals: int) -> bool:
    """No one number would pass for two of the answers."""
    return bool((np.diff(np.sort(answers)) > 1.01 * 10.0**-decimals).all())
