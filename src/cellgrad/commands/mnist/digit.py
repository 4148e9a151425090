"""A trained image classifier to draw on."""

from collections.abc import Sequence

import numpy as np

from cellgrad.commands.mnist.centring_sheet import draw_centring, live_frame, what_was_done
from cellgrad.commands.mnist.feature_maps import (
    draw_convolution,
    feature_names,
    live_convolutions,
    maps_width,
    show_later_maps,
    show_maps,
)
from cellgrad.engine import operations
from cellgrad.engine.functions import largest_position, look_up, quote, text
from cellgrad.engine.symbols import Array, Input, apply
from cellgrad.layout import theme
from cellgrad.layout.addresses import Area
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.lesson_page import ZOOM
from cellgrad.layout.page import LEFT
from cellgrad.layout.pictures import draw_picture, pixel_page
from cellgrad.layout.rules import label_rule
from cellgrad.layout.tables import Column, counter
from cellgrad.maths.centring import Frame, centre
from cellgrad.maths.network import Convolution, Layer, forward
from cellgrad.views.layers import forward_columns, layer_sizes, unit_names
from cellgrad.views.weights import draw_weight_sheets, live_layers

_BLANK = "blank page"
_NO_INK = "no ink"


def digit_workbook(
    model: Sequence[Layer], images: Array, labels: Array, frame: Frame | None, about: str, credit: str
) -> Book:
    """`images` are the test images on offer, as bytes of shape (count, height, width).

    Given the `frame` that the training images share, the drawing is scaled and centred to match.
    """
    count, height, width = images.shape
    convolutions = live_convolutions([layer for layer in model if isinstance(layer, Convolution)])
    layers = live_layers(model[len(convolutions) :])
    sizes = layer_sizes(layers)
    pixel_names = [f"r{row + 1} c{column + 1}" for row in range(height) for column in range(width)]
    choices = Input([*(f"image {number} (a {label})" for number, label in enumerate(labels.tolist(), 1)), _BLANK])
    gallery = Input(np.vstack([images.reshape(count, -1), np.zeros(height * width)]))
    choice = Input(choices.value[0])
    position = apply(operations.MATCH, choice, choices, 0)
    picked = (look_up(gallery.T, position) / 255).reshape(height, width)
    drawn = Input(np.full((height, width), None))
    # Drawing has a grid of its own, so that typing never overwrites the formulas that fetch an image.
    ink = np.clip(apply(operations.AS_NUMBER, drawn), 0, 1)
    drawing = np.where(apply(operations.IS_NUMBER, drawn), ink, picked)
    frame = frame and live_frame(frame)
    centred = frame and centre(drawing, frame)
    seen = centred.picture if centred else drawing
    row = seen.reshape(1, -1)
    passes = forward([*convolutions, *layers], seen[None, None] if convolutions else row)
    convolved, passes = passes[: len(convolutions)], passes[len(convolutions) :]
    features = feature_names(convolved[-1].outputs) if convolved else pixel_names
    names = unit_names(sizes, features, [str(label) for label in range(sizes[-1])])
    # The biases alone would pick a digit for a blank page.
    total_ink = np.sum(row, axis=1)
    has_ink = total_ink[0] > 0
    outputs: Array = np.where(has_ink, passes[-1].outputs, _NO_INK)
    heights: Array = apply(operations.AS_NUMBER, outputs)
    answer = np.where(has_ink, largest_position(heights)[0] - 1, _NO_INK)
    probability = text("with probability ", quote(np.max(heights), 3))

    book = Book("Draw a digit", credit=credit)
    # Feature maps need smaller cells to share the screen, and so more of them for the same words.
    cell, side, panel, tall = (13, 18, max(width, 28), 11) if convolved else (19, 22, max(width, 20), 7)
    maps = maps_width(convolved[0].outputs) + 1 if convolved else 0
    page = pixel_page(
        book,
        "Draw",
        book.workbook.title,
        f"{about} Every step from the pixels to the answer is a formula.",
        2 * panel + maps + side + 2,
        cell,
    )
    sheet, middle, right = page.sheet, LEFT + panel + 1, LEFT + 2 * panel + maps + 2
    page.heading(3, LEFT, panel, "Draw: type 1 for ink, 0 to rub out")
    sheet.write(5, LEFT, "Ctrl+Enter (LibreOffice: Alt+Enter) fills a selection.", theme.EQUATION, panel)
    draw_picture(sheet, drawn, 7, LEFT, theme.EDITABLE.but(number_format=";;;", shrink=False))
    sheet.nearest(drawn).label = "the drawing"
    page.heading(3, middle, panel, "What the network sees")
    sheet.write(5, middle, "Start from", theme.NAME.but(size=11), panel // 3)
    sheet.write(5, middle + panel // 3, choice, theme.EDITABLE, panel - panel // 3, label="Start from")
    book.checks.rules.append(label_rule(sheet.nearest(choice), position > 0))
    sheet.choices.append((Area(5, middle + panel // 3, 5, middle + panel // 3), choices))
    draw_picture(sheet, seen, 7, middle)
    if convolved:
        sheet.zoom = ZOOM
        page.heading(3, right - maps, maps - 1, "Feature maps of convolution 1")
        sheet.write(
            5, right - maps, "Where each filter finds its pattern, after ReLU and pooling.", theme.EQUATION, maps - 1
        )
    page.heading(3, right, side, "What it answers")
    half = 8 if convolved else 11
    sheet.write(7, right, answer, theme.ANSWER.but(size=54), half - 1, tall - 1, instead="cause")
    beside_answer = np.where(has_ink, probability, "Draw a digit, or pick an image.")
    sheet.write(7, right + half, beside_answer, theme.CAPTION.but(size=14), side - half, tall - 1)
    bars = Series("probability", Input(names[-1]), heights, theme.GREEN)
    chart = Chart("", [bars], y=Axis("probability", 0, 1), kind="bars")
    page.chart_at(chart, 7 + tall, right, side, max(height - tall, 14))
    sheet.heights.update({4: 6, 5: 22, 6: 6})
    page.skip_to(max(page.bottom, 6 + height))
    advice = "draw as the test images are drawn"
    if frame and centred:
        done = np.where(has_ink, what_was_done(centred, frame), "Nothing to centre yet.")
        sheet.write(7 + height, middle, done, theme.CAPTION.but(size=11, colour=theme.SLATE), panel)
        page.skip_to(7 + height)
        draw_centring(book, drawing, frame, centred)
        advice = "draw a digit of any size, anywhere: small in a corner, or across the whole grid"
    for number, (layer, passed) in enumerate(zip(convolutions, convolved, strict=True), 1):
        draw_convolution(book, number, layer, passed, seen if number == 1 else passed.inputs)
    if convolved:
        show_maps(page, convolved[0].outputs, 7, right - maps)
        advice = "draw one stroke across, and then one down. Which maps light up for each?"
    page.try_this(f"pick an image and change a few strokes, or pick “{_BLANK}” and {advice}" + "." * (not convolved))
    for number, passed in enumerate(convolved[1:], 2):
        show_later_maps(page, number, passed)
    for name, symbol in (
        ("inputs", row),
        ("outputs", outputs),
        ("answer", answer),
        ("drawing", drawn),
        ("image", choice),
    ):
        book.workbook.define(name, symbol)

    *workings, prediction = forward_columns(passes, layers, names)
    columns = [
        counter("image", 1),
        prediction._replace(symbol=outputs),
        Column("total ink", total_ink, equation="Σ pixels" if convolved else "Σ x"),
        Column("bars of the chart", heights, equation="p, or 0 if there is no ink", names=names[-1]),
        *workings[::-1],
        *[Column("pooled maps", passes[0].inputs, equation="x, map by map", names=features)] * bool(convolved),
        Column("pixels", row, equation="x, " * (not convolved) + "from 0 to 1", names=pixel_names),
    ]
    sheet = book.long_table(
        "Forward pass",
        "The forward pass",
        "From the answer back to the pixels, which lie furthest to the right.",
        columns,
    )
    # A table takes the format of cells that may hold words from the first of them, here often a tiny probability.
    block = sheet.nearest(outputs)
    block.style, block.instead = block.style.but(number_format="0.000"), "cause"
    draw_weight_sheets(book, layers, names, "Dense layer" if convolved else "Layer")
    columns = [
        Column("image", choices, theme.FIXED),
        Column("pixels, from 0 to 255", gallery, theme.FIXED, decimals=None, names=pixel_names),
    ]
    sheet = book.long_table("Images", "The test images on offer", "A row per image.", columns)
    sheet.widths[1] = 16
    sheet.write(count + 7, 1, "row picked", theme.NAME)
    sheet.put(position, count + 7, 2, theme.CALCULATED)
    return book
