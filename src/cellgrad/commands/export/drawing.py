"""A model of one small image, to draw on: the grid, the answer and the feature maps."""

from collections.abc import Mapping, Sequence

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.symbols import Array, Input, name
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Chart, Series
from cellgrad.layout.page import LEFT, Page
from cellgrad.layout.pictures import PIXEL, draw_picture, pixel_page
from cellgrad.views.predictions import Decision

SIDES = range(5, 65)  # Of an image that is worth drawing, and fits the screen.
_PANEL, _LEAST_COLUMNS = 26, 92
_LAYERS_SHOWN, _BARS = 4, 30


def open_drawing(book: Book) -> Page:
    sentence = "Type ink into the grid, on the scale that the model was trained on. An empty cell is 0."
    return pixel_page(book, "Draw", "Draw an image", sentence, _LEAST_COLUMNS)


def feature_maps(named: Mapping[str, Array], picture: tuple[int, int]) -> dict[str, Array]:
    """The named steps that are pictures, as (channels, height, width). Of several of one shape, the last."""
    stacks = {label: step[0] for label, step in named.items() if step.ndim == 4 and label != "input"}
    maps: dict[tuple[int, ...], tuple[str, Array]] = {}
    channels_last = None
    for label, stack in stacks.items():
        # Libraries differ on where the channels go. The first layer's other axes are about the image's size.
        first, last = (np.abs(np.log(np.divide(sides, picture))).sum() for sides in (stack.shape[1:], stack.shape[:2]))
        channels_last = last < first if channels_last is None else channels_last
        stack = stack.transpose(2, 0, 1) if channels_last else stack
        if min(stack.shape[1:]) > 1 and stack.shape != (1, *picture):
            maps[stack.shape] = label, stack
    return dict(list(maps.values())[:_LAYERS_SHOWN])


def draw_drawing(
    book: Book,
    page: Page,
    drawn: Array,
    outputs: Array,
    names: Sequence[str],
    decision: Decision | None,
    maps: Mapping[str, Array],
) -> None:
    (height, width), sheet = drawn.shape, page.sheet
    panel = max(width, 16)
    right = LEFT + panel + 1
    page.heading(3, LEFT, panel, "Draw")
    draw_picture(sheet, drawn, 5, LEFT, theme.EDITABLE.but(number_format=";;;", shrink=False))
    sheet.nearest(drawn).label = "the drawing"
    book.workbook.define("drawing", drawn)
    page.heading(3, right, _PANEL, "What it answers")
    top = 5
    if decision:
        sheet.write(top, right, decision.answers, theme.ANSWER.but(size=28), _PANEL // 2, 4, instead="cause")
        book.workbook.define("answer", decision.answers)
        if decision.probabilities is not None:
            sure = text("with probability ", quote(decision.probabilities[0], 3))
            sheet.write(top, right + _PANEL // 2 + 1, sure, theme.CAPTION.but(size=14), _PANEL // 2 - 1, 4)
        top += 5
    bars = Series("output", Input(list(names[:_BARS])), outputs[0, :_BARS], theme.GREEN)
    page.chart_at(Chart("The outputs", [bars], kind="bars"), top, right, _PANEL, max(height + 5 - top, 14))
    page.skip_to(max(page.bottom, 5 + height))
    for label, stack in maps.items():
        count, height, width = stack.shape
        shown = max(1, min(count, _LEAST_COLUMNS // (width + 1)))
        page.step(f"Feature maps of {label}" + f": {shown} of {count}" * (shown < count))
        top, left = page.take(1, height + 1)
        channel, down, across = np.indices((shown, height, width))
        copies = name(stack[:shown], label)
        block = sheet.put(copies, top + 1 + down, left + channel * (width + 1) + across, PIXEL)
        sheet.highlights.append((block.area(), "heat"))
