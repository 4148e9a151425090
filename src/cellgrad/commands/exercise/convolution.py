"""The three levels of the convolution exercise. Each draws a problem, and returns what may be left blank.

No blank lies below a picture or a kernel, which the column for its mark would cut in two.
"""

import numpy as np

from cellgrad.engine.symbols import Array, Input, value_of
from cellgrad.layout import theme
from cellgrad.layout.page import LEFT, Page, rate_input
from cellgrad.lessons.kernel_gradient import work_back, work_forward, work_update
from cellgrad.maths.activations import BOOK_RELU
from cellgrad.maths.filtering import Filter, FilterSlopes, filter_slopes, filtered, pooled

_WEIGHTS = np.array([-9, -7, -6, -4, -3, -2, 2, 3, 4, 6, 7, 8, 9]) / 10


def slide_and_pool(page: Page, random: np.random.Generator) -> list[Array]:
    picture, kernel = Input(random.integers(0, 5, (3, 4))), Input(random.choice([-2, -1, 1, 2, 3], (2, 2), False))
    sums = filtered(picture, kernel)
    largest = pooled(sums, sums.shape)
    target = Input(np.max(value_of(sums)) + random.choice([-6, -5, -4, -3, -2, 2, 3, 4, 5, 6]))
    error = (largest - target) ** 2
    page.step("Lay the kernel on each 2 × 2 window, multiply and add", 11)
    page.matrix(picture, "picture X")
    page.matrix(kernel, "kernel K", theme.PARAMETER)
    page.matrix(sums, "map Z", equation="Σ window × K")
    page.step("Pool the whole map, and score it", 6)
    page.matrix(largest, "pooled p", equation="max of Z")
    page.matrix(target, "target y")
    page.matrix(error, "error E", theme.RESULT, "(p − y)²")
    return [sums, largest, error]


def _forward(page: Page, layer: Filter, picture: Array, target: Array) -> FilterSlopes:
    """With the picture to the left of it, and the filter under the picture."""
    step, side = filter_slopes(layer, picture, target), len(picture)
    page.step("The picture" + ", padded with zeros" * (layer.stride > 1), side, numbered=False)
    page.matrix(picture, "picture X")
    page.step(f"Forward: slide the kernel with a stride of {layer.stride}, and score the map", page.right - side - LEFT)
    work_forward(page, step.before, target, 3)
    page.step("The filter", side, numbered=False)
    page.matrix(layer.kernel, "kernel K", theme.PARAMETER)
    if layer.bias is not None:
        page.matrix(layer.bias, "bias b", theme.PARAMETER)
    return step


def train_kernel(page: Page, random: np.random.Generator) -> list[Array]:
    picture, target = (Input(random.integers(1, 20, shape) / 10) for shape in ((3, 3), (2, 2)))
    layer, rate = Filter(Input(random.choice(_WEIGHTS, (2, 2), False))), rate_input(0.05)
    step = _forward(page, layer, picture, target)
    work_back(page, 6, step, 3)
    new_kernel = work_update(page, 5, layer.kernel, step.gradient, rate)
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
    step = _forward(page, layer, Input(picture), target)
    work_back(page, 14, step, 3)
    assert step.bias_gradient is not None
    return [*step.before, step.deltas, step.gradient, step.bias_gradient]


LEVELS = ((slide_and_pool, 18), (train_kernel, 16), (pad_and_stride, 20))  # With the columns of its page.
