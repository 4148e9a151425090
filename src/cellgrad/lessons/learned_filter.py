"""A kernel that starts at zero and learns to find edges, with every update in formulas."""

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.scanning import scan
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series, counting
from cellgrad.layout.page import LEFT, rate_input
from cellgrad.layout.tables import INDEX, Column, dress
from cellgrad.lessons.grids import draw_grid, grid_lesson, sketch, whole_numbers
from cellgrad.maths.blowing_up import NETWORK_BOUNDS
from cellgrad.maths.filtering import Filter, filter_slopes, filtered
from cellgrad.maths.optimizers import downhill

_UPDATES, _SNAPSHOTS = 20, (1, 2, 5, 10)
_LETTER = ["........", "..###...", "..#..#..", "..#..#..", "..###...", "..#.#...", "..#..#..", "........"]
_SOBEL = [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]


def draw_learned_filter(book: Book) -> None:
    picture, hidden = sketch(_LETTER), Input(_SOBEL)
    start: Array = Input(np.zeros((3, 3)))
    target, rate = filtered(picture, hidden), rate_input(0.01)

    def update(kernel: Array, _number: Array) -> tuple[Array, tuple[Array, ...]]:
        step = filter_slopes(Filter(kernel), picture, target)
        new_kernel = downhill(kernel, step.gradient, rate)
        return new_kernel, (step.before.misses, step.before.error, step.deltas, step.gradient, new_kernel)

    numbers = Input(np.arange(1, _UPDATES + 1))
    learned, recorded = scan(update, start, numbers)
    misses, errors, deltas, slopes, kernels = recorded

    sentence = (
        "A hidden filter, Sobel's to begin with, makes the target. "
        f"The kernel sees only the picture and that target, and takes {_UPDATES} steps like the one on Gradient."
    )
    page = grid_lesson(book, "Learning", "A filter that learns to find edges", sentence)
    page.heading(4, 2, 19, "Set the task: turn this picture into its edges")
    draw_grid(page, whole_numbers("picture X", picture), 6, 2, "ink")
    draw_grid(page, whole_numbers("hidden filter", hidden, style=theme.PARAMETER), 6, 11, None)
    page.arrow(7, 14)
    draw_grid(page, whole_numbers("target Y", target, "Σ window × hidden filter"), 6, 15)
    draw_grid(page, whole_numbers("starting K", start, style=theme.PARAMETER), 11, 11, None)
    page.heading(4, 22, 10, f"After {_UPDATES} updates")
    draw_grid(page, whole_numbers("rate η", rate), 11, 22, None)
    draw_grid(page, Column("learned K", learned, theme.PARAMETER, decimals=2), 6, 22)
    page.arrow(7, 25)
    draw_grid(page, Column("its map Z", filtered(picture, learned), theme.RESULT, "Σ window × learned K", 1), 6, 26)

    page.heading(14, 2, 12, "The error at each update", numbered=False)
    page.story.pop()
    series = Series("error", Input(numbers.value), errors, theme.GREEN)
    page.chart_at(Chart("", [series], counting("update", _UPDATES), Axis("error E", 0)), 15, 2, 12, 9)
    page.heading(14, 15, 17, "The kernel on the way", numbered=False)
    for place, number in enumerate(_SNAPSHOTS):
        item = Column(f"after update {number}", kernels[number - 1], theme.PARAMETER, decimals=2)
        draw_grid(page, item, 16, 15 + 4 * place)

    gap = np.max(np.abs(learned - hidden))
    outcome = text(
        *("The first update sees an error of ", quote(errors[0], 2), ", and the last ", quote(errors[-1], 2)),
        *(". The learned weights differ from the hidden ones by up to ", quote(gap, 2), "."),
    )
    is_blown_up = NETWORK_BOUNDS.is_blown_up(errors[-1], NETWORK_BOUNDS.loss_limit(errors[0]))
    page.conclude(
        np.where(is_blown_up, f"{theme.ALARM} at this learning rate. Try a smaller one.", outcome),
        f"draw one upright line: 0 in all of {page.cells(picture)}, then 1 in {page.cells(picture[:, 3])}. "
        "The error still vanishes, but is the hidden filter found?",
    )
    _draw_updates(
        book,
        [
            Column("update", numbers, INDEX, decimals=None),
            Column("misses", misses, equation="Σ window × K − Y", decimals=2),
            Column("error E", errors, theme.RESULT, "Σ misses²", 2),
            Column("δ = ∂E/∂Z", deltas, theme.GRADIENT, "2 × miss", 2),
            Column("∂E/∂K", slopes, theme.GRADIENT.but(bold=True), "Σ δ × pixel touched", 2),
            Column("new K", kernels, theme.PARAMETER, "K − η ∂E/∂K", 2),
        ],
    )


def _draw_updates(book: Book, items: list[Column]) -> None:
    """A band of rows for each update, in which a map keeps its shape, so that its products are ranges."""
    sentence = "Each update starts from the new K of the one above it; the first, from the starting K on Learning."
    page = book.lesson("Updates", "Every update, in formulas", sentence, 25, column_width=7.4, printing="one page wide")
    sheet, left, blocks = page.sheet, LEFT, []
    band = 1 + max(item.symbol.shape[-1] for item in items if item.symbol.ndim > 1)
    for item in items:
        tiles = item.symbol.shape if item.symbol.ndim > 1 else (_UPDATES, 1, 1)
        update, down, across = (part.reshape(item.symbol.shape) for part in np.indices(tiles))
        sheet.write(4, left, item.header, theme.HEADER, tiles[-1])
        sheet.write(5, left, item.equation, theme.SUBHEADER.but(italic=True), tiles[-1])
        style = dress(sheet, item.symbol, item.style, item.decimals, left)
        blocks.append(sheet.put(item.symbol, 6 + band * update + down, left + across, style, label=item.header))
        left += tiles[-1] + 1
    page.tell_table(items, blocks, _UPDATES)
    sheet.heights[3] = 8
    sheet.frozen = (5, 0)
