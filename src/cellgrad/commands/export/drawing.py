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
_CELL_PIXELS, _COLUMNS, _PANEL = 13, 131, 28
_LAYERS_SHOWN, _BARS = 4, 30


def open_drawing(book: Book) -> Page:
    sentence = "Type ink into the grid, on the scale that the model was trained on. An empty cell is 0."
    return pixel_page(book, "Draw", "Draw an image", sentence, _COLUMNS, _CELL_PIXELS)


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
    panel = max(width, _PANEL)

    def heading(row: int, left: int, span: int, words: str) -> None:
        sheet.write(row, left, words, theme.HEADING, span, 3)  # Over several rows, so that all stay square.

    heading(3, LEFT, panel, "Draw")
    draw_picture(sheet, drawn, 7, LEFT, theme.EDITABLE.but(number_format=";;;", shrink=False), "shade")
    sheet.nearest(drawn).label = "the drawing"
    book.workbook.define("drawing", drawn)
    beside = LEFT + panel + 2
    top, left = (7 + height, LEFT) if maps else (3, beside)
    heading(top, left, panel, "What it answers")
    top += 4
    if decision:
        sheet.write(top, left, decision.answers, theme.ANSWER, panel // 2, 4, instead="cause")
        book.workbook.define("answer", decision.answers)
        if decision.probabilities is not None:
            sure = text("with probability ", quote(decision.probabilities[0], 3))
            sheet.write(top, left + panel // 2 + 1, sure, theme.CAPTION, panel // 2 - 1, 4)
        top += 5
    bars = Series("output", Input(list(names[:_BARS])), outputs[0, :_BARS], theme.GREEN)
    page.chart_at(Chart("", [bars], kind="bars"), top, left, panel, 17)

    top, room = 3, LEFT + _COLUMNS - beside
    for label, stack in maps.items():
        count, height, width = stack.shape
        shown = max(1, min(count, (room + 1) // (width + 1)))
        heading(top, beside, room, f"Feature maps of {label}" + f": {shown} of {count}" * (shown < count))
        channel, down, across = np.indices((shown, height, width))
        block = sheet.put(name(stack[:shown], label), top + 4 + down, beside + channel * (width + 1) + across, PIXEL)
        sheet.highlights.append((block.area(), "map"))
        top += 4 + height
