"""Convolution: an edge filter on a picture, with padding, stride and pooling; then its gradient, and its training."""

import numpy as np

from cellgrad.engine.functions import count_of, quote, text
from cellgrad.engine.symbols import Array, Input, copy_of
from cellgrad.layout import theme
from cellgrad.layout.addresses import Area
from cellgrad.layout.book import Book
from cellgrad.layout.lesson_page import LessonPage
from cellgrad.layout.sheet import Condition
from cellgrad.lessons.grids import draw_grid, grid_lesson, sketch, whole_numbers, window_at
from cellgrad.lessons.kernel_gradient import draw_kernel_gradient
from cellgrad.lessons.learned_filter import draw_learned_filter
from cellgrad.maths.activations import BOOK_RELU
from cellgrad.maths.filtering import filtered, pooled
from cellgrad.maths.layers import average_pool
from cellgrad.views.claims import ClaimsPanel

_BLOCK = ["........"] * 2 + ["..####.."] * 4 + ["........"] * 2
_CORNER = ["......"] * 2 + ["...###"] * 4


def draw(book: Book) -> None:
    draw_fixed_filter(book)
    draw_kernel_gradient(book)
    draw_learned_filter(book)


def draw_fixed_filter(book: Book) -> None:
    picture, kernel = sketch(_BLOCK), Input([[-1, 0, 1]] * 3)
    features = _draw_filter(book, picture, kernel)
    _draw_padding(book, kernel)
    _draw_pooling(book, features)


def _span(values: Array) -> Array:
    return text("from ", quote(np.min(values), 1), " to ", quote(np.max(values), 1))


def _draw_filter(book: Book, picture: Array, kernel: Array) -> Array:
    """Returns the feature map."""
    sentence = (
        "A kernel is a small grid of weights that slides over a picture. "
        "This one starts as “right minus left”, so it responds to upright edges."
    )
    page = grid_lesson(book, "Filter", "Convolution: a filter that finds edges", sentence)
    page.heading(4, 2, 8, "Draw: 1 is ink, 0 is paper")
    draw_grid(page, whole_numbers("picture X", picture), 6, 2, "ink")
    page.heading(4, 11, 13, "Lay the kernel on a window, multiply and add")
    _draw_window(page, 6, window_at(picture, (2, 0), kernel.shape), kernel, "kernel K")
    _draw_window(page, 11, window_at(picture, (2, 2), kernel.shape), copy_of(kernel), "the same K")

    features = filtered(picture, kernel)
    page.heading(4, 25, 7, "Do so at every window")
    draw_grid(page, whole_numbers("feature map Z", features, "Z = Σ window × K", theme.RESULT), 6, 25)
    note = f"The two sums are {page.cells(features[2, 0])} and {page.cells(features[2, 2])}."
    page.sheet.write(13, 25, note, theme.EQUATION)
    page.skip_to(14)
    page.notes(
        [
            "Blue is above 0 and orange is below. All 36 cells share the same nine weights, "
            "so an edge is found wherever you draw it."
        ]
    )
    top, middle, bottom = (page.cells(row) for row in kernel)
    zeros = quote(count_of(features.reshape(-1), 0), 0)
    page.conclude(
        text("The map runs ", _span(features), ", and ", zeros, " of its 36 cells are 0."),
        f"type −1 in all of {top}, 0 in {middle} and 1 in {bottom}. Which edges does it find now? Then draw your own.",
    )
    return features


def _draw_window(page: LessonPage, top: int, window: Array, kernel: Array, label: str) -> None:
    products = window * kernel
    draw_grid(page, whole_numbers(f"window {page.cells(window)}", window), top, 11, "print")
    draw_grid(page, whole_numbers(label, kernel, style=theme.PARAMETER), top, 15, None)
    draw_grid(page, whole_numbers("products", products), top, 19, None)
    draw_grid(page, whole_numbers("sum", np.sum(products), style=theme.RESULT), top + 1, 23, None)
    for column, sign in ((14, "×"), (18, "="), (22, "→")):
        page.arrow(top + 1, column, sign)


def _draw_padding(book: Book, shared: Array) -> None:
    picture, kernel = sketch(_CORNER), copy_of(shared)
    padded = np.pad(picture, 1)
    plain, same, strided = filtered(picture, kernel), filtered(padded, kernel), filtered(padded, kernel, stride=2)
    sentence = (
        "A side of n pixels, with padding p, a kernel of k and a stride of s, "
        "gives a side of (n + 2p − k) / s + 1, rounded down."
    )
    page = grid_lesson(book, "Padding and stride", "Padding and stride set the map's size", sentence, 32)
    page.heading(4, 2, 11, "With no padding, the map shrinks")
    draw_grid(page, whole_numbers("picture X", picture), 6, 2, "ink")
    draw_grid(page, whole_numbers("K, from Filter", kernel, style=theme.PARAMETER), 13, 2, None)
    draw_grid(page, whole_numbers("plain map", plain, "(6 − 3) / 1 + 1 = 4", theme.RESULT), 7, 9)
    page.heading(4, 14, 15, "A border of zeros keeps its size")
    draw_grid(page, whole_numbers("padded picture", padded), 6, 14, "print")
    border = [Area(6, 14, 6, 21), Area(13, 14, 13, 21), Area(7, 14, 12, 14), Area(7, 21, 12, 21)]
    page.sheet.conditions += [Condition([side], "{cell}=0", "dead") for side in border]
    draw_grid(page, whole_numbers("padded map", same, "(6 + 2 − 3) / 1 + 1 = 6", theme.RESULT), 7, 23)
    page.heading(4, 30, 4, "Stride 2 halves it")
    draw_grid(page, whole_numbers("strided map", strided, "(6 + 2 − 3) / 2 + 1 → 3", theme.RESULT), 7, 30)
    words = "The window moves two pixels at a time: every other row and column of the padded map."
    page.sheet.write(11, 30, words, theme.EQUATION.but(wrap=True, vertical="top"), 4, 3)
    for column in (8, 22):
        page.arrow(8, column)
    page.conclude(
        text("The plain map runs ", _span(plain), ", and the padded map ", _span(same), "."),
        f"type 1 in all of {page.cells(picture)}, so that the picture has no edge. Which maps still find one, and why?",
    )


def _draw_pooling(book: Book, features: Array) -> None:
    given = Input([[1, 1, 2, 4], [5, 6, 7, 8], [3, 2, 1, 0], [1, 2, 3, 4]])
    largest, average = pooled(given), pooled(given, pool=average_pool)
    sentence = (
        "Pooling keeps one number from each 2 × 2 window, and has no weights. "
        "The first example is from Stanford's CS231n notes."
    )
    page = grid_lesson(book, "Pooling", "Pooling shrinks a map", sentence)
    page.heading(4, 2, 21, "Keep the largest of each window, or its average")
    draw_grid(page, whole_numbers("a feature map", given), 6, 2, None)
    for window in (Area(top, left, top + 1, left + 1) for top in (6, 8) for left in (2, 4)):
        page.sheet.conditions.append(Condition([window], f"{{cell}}=MAX({window.address('$')})", "good"))
    page.sheet.write(10, 2, "Green is the largest of its window.", theme.EQUATION)
    page.arrow(7, 7)
    draw_grid(page, whole_numbers("max pooled", largest, "max of a window", theme.RESULT), 7, 9, None)
    draw_grid(page, whole_numbers("average pooled", average, "mean of a window", theme.RESULT), 7, 14, None)
    page.sheet.widths |= {16: 2.9, 17: 2.9, 29: 7.5, 30: 7.5}
    ClaimsPanel(book, page, 4, 24, [given], "course", 8).listed({"cs231n.max_pool": largest.reshape(-1)})

    repeated = copy_of(features)
    active = BOOK_RELU.function(repeated)
    page.heading(11, 2, 21, "A whole layer: convolve, apply ReLU, then pool")
    draw_grid(page, whole_numbers("Z, from Filter", repeated), 13, 2)
    draw_grid(page, whole_numbers("A = max(Z, 0)", active), 13, 10)
    draw_grid(page, whole_numbers("A, max pooled", pooled(active), style=theme.RESULT), 14, 18)
    for column in (8, 16):
        page.sheet.write(15, column, "→", theme.ARROW, 2)
    page.conclude(
        text(
            *("The top left window has a maximum of ", quote(largest[0, 0], 2)),
            *(" and an average of ", quote(average[0, 0], 2), "."),
        ),
        f"move the 6 within its window: type 6 in {page.cells(given[0, 0])} and 1 in {page.cells(given[1, 1])}. "
        f"What changes? Then type 0 in {page.cells(given[1, 0])}.",
    )
