"""The gradient of a kernel: each weight's is the sum of δ times the pixels that it touched.

The lesson and its exercise share the functions that work a step out.
"""

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.page import Page, rate_input
from cellgrad.lessons.grids import grid_lesson, window_at
from cellgrad.maths.filtering import Filter, FilterPass, FilterSlopes, filter_pass, filter_slopes
from cellgrad.maths.optimizers import downhill


def work_forward(page: Page, before: FilterPass, target: Array, decimals: int | None) -> None:
    """A filter with a ReLU has a bias too."""
    has_relu = before.outputs is not before.sums
    page.matrix(before.sums, "map Z", equation="Σ window × K" + " + b" * has_relu, decimals=decimals)
    if has_relu:
        page.matrix(before.outputs, "ReLU A", equation="max(Z, 0)", decimals=decimals)
    page.matrix(target, "target Y")
    page.matrix(before.misses, "misses", equation="A − Y" if has_relu else "Z − Y", decimals=decimals)
    page.matrix(before.error, "error E", theme.RESULT, "Σ misses²", decimals)


def work_back(page: Page, columns: int, step: FilterSlopes, decimals: int | None) -> None:
    has_relu = step.before.outputs is not step.before.sums
    page.step("Back: add a term from every window", columns)
    page.matrix(step.deltas, "δ = ∂E/∂Z", theme.GRADIENT, "2 × miss" + ", or 0 if Z ≤ 0" * has_relu, decimals)
    page.matrix(step.gradient, "∂E/∂K", theme.GRADIENT.but(bold=True), "Σ δ × pixel touched", decimals)
    if step.bias_gradient is not None:
        page.matrix(step.bias_gradient, "∂E/∂b", theme.GRADIENT.but(bold=True), "Σ δ", decimals)


def work_update(page: Page, columns: int, kernel: Array, gradient: Array, rate: Array) -> Array:
    """Returns the new kernel."""
    new_kernel = downhill(kernel, gradient, rate)
    page.step("Update: go against the gradient", columns)
    page.matrix(rate, "rate η", decimals=None)
    page.matrix(new_kernel, "new K", theme.PARAMETER, "K − η ∂E/∂K", 2)
    return new_kernel


def draw_kernel_gradient(book: Book) -> None:
    picture = Input([[1, 2, 0, 1], [0, 1, 2, 0], [2, 0, 1, 1], [1, 1, 0, 2]])
    kernel, target = Input([[1, 0], [-1, 1]]), Input([[1, 2, -1], [-1, 1, 1], [1, 0, 2]])
    rate = rate_input(0.01)
    sentence = (
        "A weight is used in every window, so its gradient is a sum over them: a convolution too, "
        "in which δ slides over the picture."
    )
    page = grid_lesson(book, "Gradient", "The kernel's gradient", sentence, 24)
    step = filter_slopes(Filter(kernel), picture, target)
    page.step("Forward: slide the kernel, and score the map")
    page.matrix(picture, "picture X")
    page.matrix(kernel, "kernel K", theme.PARAMETER)
    work_forward(page, step.before, target, None)
    work_back(page, 8, step, None)
    after = filter_pass(Filter(work_update(page, 15, kernel, step.gradient, rate)), picture, target)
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
