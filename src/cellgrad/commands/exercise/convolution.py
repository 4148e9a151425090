"""The three levels of the convolution exercise. Each draws a problem, and returns what may be left blank."""

import numpy as np

from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.page import Page, inputs
from cellgrad.lessons.kernel_gradient import work_filter, work_update
from cellgrad.maths.activations import BOOK_RELU
from cellgrad.maths.filtering import Filter, filtered, pooled

_WEIGHTS = np.array([-9, -7, -6, -4, -3, -2, 2, 3, 4, 6, 7, 8, 9]) / 10


def slide_and_pool(page: Page, random: np.random.Generator) -> list[Array]:
    picture, kernel = Input(random.integers(0, 5, (3, 4))), Input(random.choice([-2, -1, 1, 2, 3], (2, 2), False))
    sums = filtered(picture, kernel)
    largest = pooled(sums, sums.shape)
    target = Input(np.max(sums.value) + random.choice([-6, -5, -4, -3, -2, 2, 3, 4, 5, 6]))
    error = (largest - target) ** 2
    page.step("Lay the kernel on each 2 × 2 window, multiply and add")
    page.matrix(picture, "picture X")
    page.matrix(kernel, "kernel K", theme.PARAMETER)
    page.matrix(sums, "map Z", equation="Σ window × K")
    page.step("Pool the whole map, and score it")
    page.matrix(largest, "pooled p", equation="max of Z")
    page.matrix(target, "target y")
    page.matrix(error, "error E", theme.RESULT, "(p − y)²")
    return [sums, largest, error]


def train_kernel(page: Page, random: np.random.Generator) -> list[Array]:
    picture, target = (Input(random.integers(1, 20, shape) / 10) for shape in ((3, 3), (2, 2)))
    layer, rate = Filter(Input(random.choice(_WEIGHTS, (2, 2), False))), inputs(learning_rate=0.05)["learning_rate"]
    step = work_filter(page, layer, picture, target, 3)
    new_kernel = work_update(page, layer.kernel, step.gradient, rate, 3)
    return [step.before.sums, step.before.misses, step.before.error, step.deltas, step.gradient, new_kernel]


def pad_and_stride(page: Page, random: np.random.Generator) -> list[Array]:
    """Just one cell of the map is off, and no sum is near 0."""
    while True:
        picture, kernel = np.pad(random.integers(1, 20, (3, 3)) / 10, 1), random.choice(_WEIGHTS, (3, 3))
        bias = random.choice(_WEIGHTS, 1)
        sums = filtered(picture, kernel, bias, 2)
        if (sums < 0).sum() == 1 and np.abs(sums).min() > 0.15:
            break
    layer = Filter(Input(kernel), Input(bias), 2, BOOK_RELU.function)
    target = Input(random.integers(1, 20, (2, 2)) / 10)
    step = work_filter(page, layer, Input(picture), target, 3)
    assert step.bias_gradient is not None
    return [*step.before, step.deltas, step.gradient, step.bias_gradient]


LEVELS = ((slide_and_pool, 13), (train_kernel, 18), (pad_and_stride, 19))  # With the columns of its page.
