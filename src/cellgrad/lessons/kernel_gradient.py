"""The gradient of a kernel: each weight's is the sum of δ times the pixels that it touched."""

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.page import Page, inputs
from cellgrad.lessons.grids import grid_lesson, window_at
from cellgrad.maths.filtering import Filter, FilterStep, filter_step, scored


def work_filter(
    page: Page, layer: Filter, picture: Array, target: Array, rate: Array, decimals: int | None
) -> FilterStep:
    """One step of training, for the lesson and for its exercise. A filter with a bias has a ReLU too."""
    step = filter_step(layer, picture, target, rate)
    sums, outputs, misses, error = step.before
    is_plain, stride = layer.bias is None, f", with a stride of {layer.stride}" * (layer.stride > 1)
    page.step(f"Forward: slide the kernel{stride}, and score the map")
    page.matrix(picture, "picture X" if is_plain else "picture X, padded with zeros")
    page.matrix(layer.kernel, "kernel K", theme.PARAMETER)
    if layer.bias is not None:
        page.matrix(layer.bias, "bias b", theme.PARAMETER)
    page.matrix(sums, "map Z", equation="Σ window × K" + " + b" * (not is_plain), decimals=decimals)
    if not is_plain:
        page.matrix(outputs, "ReLU A", equation="max(Z, 0)", decimals=decimals)
    page.matrix(target, "target Y")
    page.matrix(misses, "misses", equation="Z − Y" if is_plain else "A − Y", decimals=decimals)
    page.matrix(error, "error E", theme.RESULT, "Σ misses²", decimals)

    page.step("Back: a weight is used in every window, so its gradient adds up a term from each")
    page.matrix(step.deltas, "δ = ∂E/∂Z", theme.GRADIENT, "2 × miss" + ", or 0 if Z ≤ 0" * (not is_plain), decimals)
    page.matrix(step.gradient, "∂E/∂K", theme.GRADIENT.but(bold=True), "Σ δ × pixel touched", decimals)
    if step.bias_gradient is not None:
        page.matrix(step.bias_gradient, "∂E/∂b", theme.GRADIENT.but(bold=True), "Σ δ", decimals)
    else:
        page.matrix(rate, "rate η", decimals=None)
        page.matrix(step.new_kernel, "new K", theme.PARAMETER, "K − η ∂E/∂K", decimals)
    return step


def draw_kernel_gradient(book: Book) -> None:
    picture = Input([[1, 2, 0, 1], [0, 1, 2, 0], [2, 0, 1, 1], [1, 1, 0, 2]])
    kernel, target = Input([[1, 0], [-1, 1]]), Input([[1, 2, 0], [-1, 1, 1], [1, 0, 2]])
    rate = inputs(learning_rate=0.01)["learning_rate"]
    sentence = (
        "The kernel's gradient is a convolution too: δ slides over the picture. "
        "Click on a cell of ∂E/∂K to see which pixels its weight touched."
    )
    page = grid_lesson(book, "Gradient", "The kernel's gradient", sentence, 24)
    step = work_filter(page, Filter(kernel), picture, target, rate, None)
    after = scored(Filter(step.new_kernel), picture, target)
    page.matrix(after.sums, "new Z", equation="Σ window × new K", decimals=2)
    page.matrix(after.misses, "new misses", equation="new Z − Y", decimals=2)
    page.matrix(after.error, "new E", theme.RESULT, decimals=2)
    page.sheet.highlights.clear()

    first_window = page.cells(window_at(picture, (0, 0), target.shape))
    page.step("The pixels that each weight touched: multiply by δ, cell by cell, and add")
    for corner, weight in zip(np.ndindex(kernel.shape), ("K₁₁", "K₁₂", "K₂₁", "K₂₂"), strict=True):
        touched = window_at(picture, corner, target.shape)
        page.matrix(touched, f"{weight} touched {page.cells(touched)}", decimals=None)
        page.matrix(step.gradient[corner], f"∂E/∂{weight}", theme.GRADIENT.but(bold=True), decimals=None)
    page.conclude(
        text(
            *("∂E/∂K₁₁ is ", quote(step.gradient[0, 0], 2), ". One step takes the error from "),
            *(quote(step.before.error, 2), " to ", quote(after.error, 2), "."),
        ),
        f"type 0 in all of {first_window}. Which weight stops learning, although the error is not zero? Why?",
    )
