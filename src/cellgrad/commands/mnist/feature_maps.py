"""The digit workbook's convolutions: a sheet of workings for each, and their feature maps beside the drawing."""

import math
from collections.abc import Sequence

import numpy as np

from cellgrad.commands.mnist.convolutions import by
from cellgrad.engine.symbols import Array, Input, value_of
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.page import LEFT, Page
from cellgrad.layout.pictures import PIXEL, pixel_page
from cellgrad.layout.rules import workings_rules
from cellgrad.layout.sheet import Block, Sheet, Text
from cellgrad.maths.network import POOLED, Convolution, Layer, Passed

_MAP = PIXEL.but(frame=None)
_WEIGHT = theme.PARAMETER.but(size=8, number_format="0.00", shrink=True)
_SMALL = theme.EQUATION.but(size=8, wrap=False)
_CELL_PIXELS, _WEIGHT_PIXELS, _NARROWEST = 15, 34, 13
_ACROSS = 3  # Maps beside the drawing, and channels of a filter.
_KEY = 9  # Shades.


class _ByChannel(Convolution):
    """A range is a rectangle, so a cell adds up one SUMPRODUCT for each channel."""

    def weigh(self, inputs: Array) -> Array:
        first, *others = (
            Convolution(self.kernel[:, channel, None], None, self.activation).weigh(inputs[:, channel, None])
            for channel in range(inputs.shape[1])
        )
        return sum(others, first) + self.weights[1][:, None, None]


def live_convolutions(layers: Sequence[Layer]) -> list[Layer]:
    return [_ByChannel(Input(layer.kernel), Input(layer.weights[1]), layer.activation) for layer in layers]


def feature_names(maps: Array) -> list[str]:
    return [f"f{channel + 1} r{row + 1} c{column + 1}" for channel, row, column in np.ndindex(maps.shape[1:])]


def _put_maps(sheet: Sheet, maps: Array, top: int, left: int, across: int = 1, pitch: int = 0) -> Block:
    """So many side by side, with `pitch` rows from one line of them to the next."""
    _, channel, down, along = np.indices(maps.shape)
    height, width = maps.shape[2:]
    rows = top + channel // across * (pitch or height + 1) + down
    return sheet.put(maps, rows, left + channel % across * (width + 1) + along, _MAP)


def _label(sheet: Sheet, row: int, column: int, words: str) -> None:
    sheet.texts.append(Text(row, column, words, _SMALL))  # Its row stays as high as the others.


def draw_convolution(book: Book, number: int, layer: Layer, passed: Passed, given: Array) -> None:
    """A line for each filter. `given` is the symbol whose cells the layer reads."""
    filters, channels, side, _ = layer.kernel.shape
    across, (height, width) = min(channels, _ACROSS), passed.sums.shape[2:]
    pitch = max(height, math.ceil(channels / across) * (side + 1) - 1) + 2
    summed = "SUMPRODUCT(window, filter)" if channels == 1 else "a SUMPRODUCT per map"
    steps = [
        ("It reads", "the picture" if number == 1 else f"convolution {number - 1}’s maps", given.shape[-1]),
        ("Filters", "a bias, and weights" + " for each map" * (channels > 1), 2 + across * (side + 1) - 1),
        ("Slide and sum", f"{summed} + bias", width),
        ("ReLU", "MAX(sum, 0)", width),
        ("Pool", f"MAX of each {by((POOLED, POOLED))} square", width // POOLED),
    ]
    spans = [span if place == 1 else max(span, _NARROWEST) for place, (*_, span) in enumerate(steps)]
    lefts = (LEFT + np.cumsum([0, *(span + 1 for span in spans)])).tolist()
    page = pixel_page(
        book,
        f"Convolution {number}",
        f"Convolution {number}: {filters} filters of {by((side, side))}",
        "A filter slides over what it reads, and scores how well each window matches it. "
        "Blue is positive and orange is negative.",
        lefts[-1] - LEFT - 1,
        _CELL_PIXELS,
    )
    sheet, top = page.sheet, 6
    for (heading, equation, _), left, span in zip(steps, lefts, spans, strict=False):
        page.heading(3, left, span, heading)
        sheet.write(4, left, equation, theme.EQUATION.but(wrap=True), span)
    sheet.frozen = (4, 0)

    if given.ndim == 2:
        down, along = np.indices(given.shape)
        sheet.highlights.append((sheet.put(given, top + down, LEFT + along, _MAP).area(), "ink"))
    else:
        sheet.highlights.append((_put_maps(sheet, given, top, LEFT, pitch=given.shape[2] + 2).area(), "map"))
        for index in range(channels):
            _label(sheet, top - 1 + index * (given.shape[2] + 2), LEFT, f"map {index + 1}")

    tops = top + pitch * np.arange(filters)
    sheet.put(layer.weights[1], tops, lefts[1], _WEIGHT, label="biases")
    which, channel, down, along = np.indices(layer.kernel.shape)
    rows = tops[which] + channel // across * (side + 1) + down
    weights = sheet.put(
        layer.kernel, rows, lefts[1] + 2 + channel % across * (side + 1) + along, _WEIGHT, label="filters"
    )
    sheet.highlights.append((weights.area(), "heat"))
    for column in {lefts[1], *weights.columns.tolist()}:
        sheet.widths[column] = _WEIGHT_PIXELS / theme.PIXELS_PER_WIDTH
    for index, row in enumerate(tops.tolist()):
        _label(sheet, row - 1, lefts[1], f"filter {index + 1}")
        for channel_index in range(channels if channels > 1 else 0):
            line, place = divmod(channel_index, across)
            _label(
                sheet, row - 1 + line * (side + 1), lefts[1] + 2 + place * (side + 1), f"for map {channel_index + 1}"
            )
    for maps, left in zip((passed.sums, passed.activations, passed.outputs), lefts[2:], strict=False):
        block = _put_maps(sheet, maps, top, left, pitch=pitch)
        sheet.highlights.append((block.area(), "heat" if maps is passed.sums else "map"))
    book.checks.rules += workings_rules(sheet)  # A pool's range would shrink over a deleted row.


def maps_width(maps: Array, across: int = _ACROSS) -> int:
    """The columns of a panel of these maps."""
    return max(across * (maps.shape[-1] + 1) - 1, 30)


def show_maps(page: Page, maps: Array, top: int, left: int, across: int = _ACROSS) -> None:
    """Under them is a key, which also holds the scale still: else the biases alone would darken a blank page's maps."""
    sheet, area = page.sheet, _put_maps(page.sheet, maps, top, left, across).area()
    darkest, row = max(float(f"{value_of(maps).max():.1g}"), 1), area.bottom + 2
    sheet.put(Input(np.linspace(0, darkest, _KEY)), row, left + np.arange(_KEY), _MAP)
    _label(sheet, row, left + _KEY + 1, f"the shades of 0 to {darkest:g}")
    sheet.highlights.append((area._replace(bottom=row, right=max(area.right, left + _KEY - 1)), "map"))
    page.skip_to(row)


def show_later_maps(page: Page, number: int, passed: Passed) -> None:
    """A band under the drawing, with a convolution's maps before and after pooling."""
    row, left, across = page.bottom + 1, LEFT, math.ceil(passed.sums.shape[1] / 2)
    for maps, heading in (
        (passed.activations, f"Feature maps of convolution {number}: each combines all the maps before it"),
        (passed.outputs, "Pooled: what the dense layers read"),
    ):
        span = max(maps_width(maps, across), page.columns_for(heading, theme.HEADING))
        page.heading(row, left, span, heading, numbered=False)
        show_maps(page, maps, row + 2, left, across)
        left += span + 3
