"""The topics of the exercises, each at three levels. A level draws fresh, friendly numbers and lays them out.

To add a topic, write a function for each level and add a line to `TOPICS`. Hints and marks follow from its formulas.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cellgrad.commands.exercise import attention, convolution
from cellgrad.commands.exercise.layouts import nudged_pass, scored_pass
from cellgrad.engine.symbols import Array, Input, value_of
from cellgrad.engine.trees import leaves_of, mapped
from cellgrad.layout import theme
from cellgrad.layout.page import LEFT, Page, inputs
from cellgrad.lessons import chain_rule, forward, nudge, softmax
from cellgrad.lessons.book_line import nudged_fit
from cellgrad.lessons.book_network import Example
from cellgrad.maths.activations import TEXTBOOK_ACTIVATIONS, Activation
from cellgrad.maths.network import Layer
from cellgrad.maths.network import forward as forward_pass
from cellgrad.views.line_table import COLUMN_WIDTH, LineFit, draw_line_table

Random = np.random.Generator


class Drawn(NamedTuple):
    asked: list[Array]  # What may be left blank.
    network: Sequence[Layer] = ()  # For a diagram.


class Level(NamedTuple):
    pose: Callable[[Page, Random], Drawn]
    columns: int
    column_width: float = 9.5
    # Where most draws are unfit and a page is slow: what `pose` would ask, as plain numbers, from the same draw.
    preview: Callable[[Random], list[Array]] | None = None


class Topic(NamedTuple):
    title: str
    first: Level  # Small whole numbers.
    second: Level  # The lesson's own problem.
    third: Level  # Biases and ReLU, where there is a network.

    def at(self, level: int) -> Level:
        return (self.first, self.second, self.third)[level - 1]


class _Case(NamedTuple):
    """A network, and a batch of one example for it."""

    layers: list[Layer]
    row: Array
    target: Array


_LINEAR, _RELU, _SOFTMAX = (TEXTBOOK_ACTIVATIONS[name] for name in ("linear", "relu", "softmax"))


def _whole(random: Random, *shape: int) -> Array:
    return random.choice([-2, -1, 1, 1, 2, 2, 3], shape)


def _tenths(random: Random, *shape: int) -> Array:
    """Weights from −0.9 to 0.9, mostly positive and never 0."""
    return random.choice([-9, -7, -5, -4, -3, -2, 2, 3, 4, 5, 6, 7, 8, 9, 4, 6, 8], shape) / 10


def _halves(random: Random) -> Array:
    return random.choice([0.5, 1.5, 2, 3], 2, replace=False)


def _example(random: Random, units: int) -> Example:
    # With a target of 0, an output of 0 would have no error, and zeros would follow all the way back.
    return Example.of(_halves(random), _tenths(random, 2, units), _tenths(random, units), random.choice([1, 2]))


def _whole_case(random: Random, *sizes: int) -> _Case:
    """With no biases or activations, and a target that the output misses by a little."""
    row, kernels = random.choice([-2, 2, 3], (1, 2), replace=False), [_whole(random, *pair) for pair in pairwise(sizes)]
    output = forward_pass([Layer(kernel, None, _LINEAR) for kernel in kernels], row)[-1].outputs
    layers = [Layer(Input(kernel), None, _LINEAR) for kernel in kernels]
    return _Case(layers, Input(row), Input(output + random.choice([-4, -3, -2, 2, 3, 4])))


def _relu_case(random: Random, *sizes: int, last: Activation = _LINEAR) -> _Case:
    """Just one unit of the first layer is off, and no sum is so near 0 that a nudge would switch it."""
    kinds = [_RELU] * (len(sizes) - 2) + [last]
    while True:
        row = _halves(random)[None]
        layers = [
            Layer(_tenths(random, *pair), _tenths(random, pair[1]), kind)
            for pair, kind in zip(pairwise(sizes), kinds, strict=True)
        ]
        sums = np.concatenate([passed.sums[0] for passed in forward_pass(layers, row)[:-1]])
        if (sums < 0).sum() == (sums[: sizes[1]] < 0).sum() == 1 and np.abs(sums).min() > 0.15:
            break
    target = np.eye(sizes[-1])[random.integers(sizes[-1])] if sizes[-1] > 1 else [random.choice([1, 2])]
    layers = [Layer(Input(kernel), Input(np.asarray(bias)), kind) for kernel, bias, kind in layers]
    return _Case(layers, Input(row), Input([target]))


def _forward_1(page: Page, random: Random) -> Drawn:
    return Drawn(scored_pass(page, *_whole_case(random, 2, 3, 1)))


def _forward_2(page: Page, random: Random) -> Drawn:
    return Drawn(forward.work(page, _example(random, 3)))


def _forward_3(page: Page, random: Random) -> Drawn:
    case = _relu_case(random, 2, 3, 2, 1)
    return Drawn(scored_pass(page, *case), case.layers)


def _nudge_1(page: Page, random: Random) -> Drawn:
    return Drawn(nudged_pass(page, *_whole_case(random, 2, 1), inputs(learning_rate=0.1, nudge=1)))


def _nudged_example(random: Random) -> tuple[Example, dict[str, Array]]:
    return _example(random, 2), inputs(learning_rate=random.choice([0.05, 0.2]), nudge=0.1)


def _nudge_2(page: Page, random: Random) -> Drawn:
    return Drawn(nudge.work(page, *_nudged_example(random)))


def _preview_nudge_2(random: Random) -> list[Array]:
    return nudge.asked_of(*mapped(value_of, _nudged_example(random)))


def _nudge_3(page: Page, random: Random) -> Drawn:
    case = _relu_case(random, 2, 3, 1)
    return Drawn(nudged_pass(page, *case, inputs(learning_rate=0.05, nudge=0.1)), case.layers)


def _backpropagation_1(page: Page, random: Random) -> Drawn:
    return Drawn(chain_rule.work(page, *_whole_case(random, 2, 2, 1)))


def _backpropagation_2(page: Page, random: Random) -> Drawn:
    example = _example(random, 2)
    row, target = Input(value_of(example.inputs)[None]), Input(value_of(example.target)[None])
    return Drawn(chain_rule.work(page, example.layers, row, target))


def _backpropagation_3(page: Page, random: Random) -> Drawn:
    case = _relu_case(random, 2, 3, 1)
    return Drawn(chain_rule.work(page, *case), case.layers)


def _softmax_of(page: Page, random: Random, kernels: Sequence[Array], row: Array) -> Drawn:
    labelled: dict[str, Array] = {f"to output {number}": Input(kernel) for number, kernel in enumerate(kernels, 1)}
    return Drawn(softmax.work(page, Input(row), labelled, Input(np.eye(3)[random.integers(3)])))


def _softmax_1(page: Page, random: Random) -> Drawn:
    return _softmax_of(page, random, list(random.integers(-1, 3, (3, 2, 1))), random.permutation([1, 2]))


def _softmax_2(page: Page, random: Random) -> Drawn:
    return _softmax_of(page, random, [_tenths(random, 2, 1) for _ in range(3)], _halves(random))


def _softmax_3(page: Page, random: Random) -> Drawn:
    case = _relu_case(random, 2, 3, 3, last=_SOFTMAX)
    return Drawn(scored_pass(page, *case), case.layers)


def _line_problem(page: Page, fit: LineFit) -> Drawn:
    page.step("Start here")
    page.matrix(fit.start, "first a and b", theme.PARAMETER)
    page.settings(fit.settings)
    page.step("Work along each row" + ", then add up the batch" * fit.step.summed)
    page.sheet.heights[page.bottom + 1] = 8
    draw_line_table(page, fit, page.bottom + 2, LEFT)
    return Drawn(leaves_of((fit.first.estimates, fit.first.errors, fit.first.overall, fit.first.line)))


def _line_1(is_batch: bool, page: Page, random: Random) -> Drawn:
    x, start = np.sort(random.choice([2, 3, 4], 1 + is_batch, replace=False)), random.integers(1, 6, 2)
    y = start[0] + start[1] * x + random.choice([-3, -2, 2, 3, 4, 5], len(x), replace=False)
    settings = inputs(learning_rate=0.1, nudge=1)
    return _line_problem(page, nudged_fit(Input(x), Input(y), Input(start), settings, len(x), 1))


def _line_2(is_batch: bool, page: Page, random: Random) -> Drawn:
    x, start = np.sort(random.choice([2, 3, 4, 5], 2, replace=False)), random.integers(1, 5, 2)
    slope, intercept = start + random.integers(1, 5, 2)
    y, settings = intercept + slope * x, inputs(learning_rate=0.01, nudge=0.1)
    return _line_problem(page, nudged_fit(Input(x), Input(y), Input(start), settings, 1 + is_batch, 1))


def _line_3(is_batch: bool, page: Page, random: Random) -> Drawn:
    """Three rows that lie on no line, with negative numbers, and exact gradients in place of the nudge."""
    x = np.array([random.choice(choices) for choices in ([-2, -1.5, -0.5], [0.5, 1.5], [2, 2.5, 3])])
    y, start = random.integers(-40, 60, 3) / 10, 2 * _tenths(random, 2)
    settings = inputs(learning_rate=0.05)
    return _line_problem(page, nudged_fit(Input(x), Input(y), Input(start), settings, 3 if is_batch else 1, 1))


def _line_topic(title: str, is_batch: bool) -> Topic:
    levels = ((_line_1, 12), (_line_2, 12), (_line_3, 10))
    return Topic(title, *(Level(partial(pose, is_batch), columns, COLUMN_WIDTH) for pose, columns in levels))


def _plain_topic(
    title: str, levels: Sequence[tuple[Callable[[Page, Random], list[Array]], int]], width: float
) -> Topic:
    """One with no diagram, from each level's problem and its columns."""

    def drawn(pose: Callable[[Page, Random], list[Array]], page: Page, random: Random) -> Drawn:
        return Drawn(pose(page, random))

    return Topic(title, *(Level(partial(drawn, pose), columns, width) for pose, columns in levels))


TOPICS = {
    "forward": Topic(
        "The forward pass",
        Level(_forward_1, 19, 8.3),
        Level(_forward_2, forward.COLUMNS, 8.3),
        Level(_forward_3, 16, 9),
    ),
    "nudge": Topic(
        "Back propagation by nudging",
        Level(_nudge_1, 12),
        Level(_nudge_2, nudge.COLUMNS, preview=_preview_nudge_2),
        Level(_nudge_3, 20, 8.6),
    ),
    "backpropagation": Topic(
        "Back propagation by the chain rule",
        *(Level(pose, chain_rule.COLUMNS) for pose in (_backpropagation_1, _backpropagation_2, _backpropagation_3)),
    ),
    "descent": _line_topic("Gradient descent, a row at a time", False),
    "batch": _line_topic("Gradient descent, a batch at a time", True),
    "softmax": Topic(
        "Softmax and cross-entropy",
        Level(_softmax_1, softmax.COLUMNS),
        Level(_softmax_2, softmax.COLUMNS),
        Level(_softmax_3, 18, 9),
    ),
    "convolution": _plain_topic("Convolution", convolution.LEVELS, 8),
    "attention": _plain_topic("Attention", attention.LEVELS, 7),
}
