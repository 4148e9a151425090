"""The gradient of a kernel: each weight's is the sum of δ times the pixels that it touched."""

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.page import LEFT, Page, inputs
from cellgrad.lessons.grids import grid_lesson, window_at
from cellgrad.maths.filtering import Derived, Filter, derived, descended, scored

_BACK_COLUMNS = 8


def work_filter(page: Page, layer: Filter, picture: Array, target: Array, decimals: int | None) -> Derived:
    """Forward and back, for the lesson and for its exercise. A filter with a bias is padded, and has a ReLU."""
    step = derived(layer, picture, target)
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

    page.step("Back: add a term from every window", _BACK_COLUMNS if is_plain else None)
    page.matrix(step.deltas, "δ = ∂E/∂Z", theme.GRADIENT, "2 × miss" + ", or 0 if Z ≤ 0" * (not is_plain), decimals)
    page.matrix(step.gradient, "∂E/∂K", theme.GRADIENT.but(bold=True), "Σ δ × pixel touched", decimals)
    if step.bias_gradient is not None:
        page.matrix(step.bias_gradient, "∂E/∂b", theme.GRADIENT.but(bold=True), "Σ δ", decimals)
    return step


def work_update(page: Page, kernel: Array, gradient: Array, rate: Array, decimals: int | None) -> Array:
    """Beside the gradient. Returns the new kernel."""
    new_kernel = descended(kernel, gradient, rate)
    page.step("Update: go against the gradient", page.right - LEFT - _BACK_COLUMNS)
    page.matrix(rate, "rate η", decimals=None)
    page.matrix(new_kernel, "new K", theme.PARAMETER, "K − η ∂E/∂K", decimals)
    return new_kernel


def draw_kernel_gradient(book: Book) -> None:
    picture = Input([[1, 2, 0, 1], [0, 1, 2, 0], [2, 0, 1, 1], [1, 1, 0, 2]])
    kernel, target = Input([[1, 0], [-1, 1]]), Input([[1, 2, -1], [-1, 1, 1], [1, 0, 2]])
    rate = inputs(learning_rate=0.01)["learning_rate"]
    sentence = (
        "A weight is used in every window, so its gradient is a sum over them: a convolution too, "
        "in which δ slides over the picture."
    )
    page = grid_lesson(book, "Gradient", "The kernel's gradient", sentence, 24)
    step = work_filter(page, Filter(kernel), picture, target, None)
    after = scored(Filter(work_update(page, kernel, step.gradient, rate, 2)), picture, target)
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
