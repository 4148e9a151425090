"""The neuron's loss at every weight and bias, as a heat map, with the path of gradient descent marked in its cells."""

from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import quote, rounded, text
from cellgrad.engine.scanning import scan
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.addresses import Area, column_letters
from cellgrad.layout.book import Book
from cellgrad.layout.lesson_page import LessonPage, is_undefined
from cellgrad.layout.page import LEFT, rate_input
from cellgrad.layout.rules import Limits, limited
from cellgrad.layout.sheet import Block, Condition
from cellgrad.layout.tables import Column, counter
from cellgrad.lessons.students import CROSS_ENTROPY, LOSS_EQUATION, chance_chart, lone_neuron
from cellgrad.maths.network import Worked, backpropagate, forward
from cellgrad.maths.one_step import batch_loss, descended
from cellgrad.maths.training import Examples

UPDATES, SQUARES = 60, 15
# Both spacings are exact in binary, so a rounded weight equals its tick in every program.
WEIGHT_SPACING, BIAS_SPACING = 0.25, 0.5
WEIGHTS, BIASES = -1 + WEIGHT_SPACING * np.arange(SQUARES), 2.5 - BIAS_SPACING * np.arange(SQUARES)
_MAP_TOP, _MAP_LEFT = 6, 3


class _Visit(NamedTuple):
    """One point of the path."""

    here: tuple[Array, ...]  # The weight and the bias.
    worked: Worked
    loss: Array
    slopes: tuple[Array, ...]


def _descend(students: Examples, start: tuple[Array, ...], rate: Array) -> _Visit:
    def step(here: tuple[Array, ...], _: Array) -> tuple[tuple[Array, ...], _Visit]:
        layers = lone_neuron(*here)
        worked, slopes = backpropagate(layers, CROSS_ENTROPY, students.targets, forward(layers, students.inputs))
        visit = _Visit(here, worked, batch_loss(worked), tuple(slopes[0].weights))
        return tuple(descended(layers, slopes, rate)[0].weights), visit

    return scan(step, start, np.arange(UPDATES + 1))[1]


def _draw_map(page: LessonPage, students: Examples, names: list[str]) -> tuple[Block, list[Column]]:
    """Returns its workings too. Each square is a unit of one wide layer."""
    sheet, weights, biases = page.sheet, Input(WEIGHTS), Input(BIASES)
    down, across = np.indices((SQUARES, SQUARES))
    weight, bias = weights[across].reshape(1, -1), biases[down].reshape(-1)
    (passed,) = forward(lone_neuron(weight, bias), students.inputs)
    chances = passed.outputs.T
    losses = CROSS_ENTROPY.function(students.targets, chances[..., None])
    means = np.mean(losses, axis=-1)
    axis = theme.FIXED.but(size=10)
    sheet.put(weights, _MAP_TOP - 1, _MAP_LEFT + np.arange(SQUARES), axis, label="the map's weights")
    sheet.put(biases, _MAP_TOP + np.arange(SQUARES), _MAP_LEFT - 1, axis, label="the map's biases")
    sheet.write(_MAP_TOP - 1, _MAP_LEFT - 1, "b ↓  w →", theme.LABEL.but(horizontal="center", shrink=True))
    style = theme.CALCULATED.but(number_format="0.00", size=10)
    block = sheet.put(means.reshape(SQUARES, SQUARES), _MAP_TOP + down, _MAP_LEFT + across, style, framed=True)
    sheet.highlights.append((block.area(), "valley"))
    return block, [
        counter("square", SQUARES**2),
        Column("weight", weight, theme.PARAMETER, "w", 2),
        Column("bias", bias, theme.PARAMETER, "b", 2),
        Column("chance", chances, equation="p = 1 / (1 + exp(−(w x + b)))", names=names),
        Column("loss", losses, equation=LOSS_EQUATION, names=names),
    ]


def _mark_path(surface: Block, weights: Area, biases: Area) -> None:
    """A square is marked if its two ticks are in one row of these columns."""
    weight, bias = f"{column_letters(_MAP_LEFT)}${_MAP_TOP - 1}", f"${column_letters(_MAP_LEFT - 1)}{_MAP_TOP}"

    def among(top: int) -> str:
        first, second = (area._replace(top=top).address("$") for area in (weights, biases))
        return f"COUNTIFS({first},{weight},{second},{bias})>0"

    surface.sheet.conditions += [
        Condition([surface.area()], among(weights.bottom), "path's end"),
        Condition([surface.area()], among(weights.top), "path"),
    ]


def _draw_updates(page: LessonPage, path: _Visit, names: list[str]) -> tuple[list[Block], Array]:
    """Returns the columns of the nearest ticks, and whether each point is off the map."""
    (weight, bias), (passed,) = path.here, path.worked.passes
    nearest = [
        rounded(part.reshape(-1) / spacing, 0) * spacing
        for part, spacing in ((weight, WEIGHT_SPACING), (bias, BIAS_SPACING))
    ]
    beyond = (
        np.abs(part - np.median(ticks)) > np.ptp(ticks) / 2
        for part, ticks in zip(nearest, (WEIGHTS, BIASES), strict=True)
    )
    is_off = np.where(np.logical_or(*beyond), 1, 0)
    page.skip_to(_MAP_TOP + SQUARES)
    page.step("Descend: each row takes the w and b above it, less the learning rate × their gradients")
    blocks = page.table(
        [
            counter("update", np.arange(UPDATES + 1)),
            Column("w", weight, theme.PARAMETER),
            Column("b", bias, theme.PARAMETER),
            Column("chance", passed.outputs, equation="p = 1 / (1 + exp(−(w x + b)))", decimals=2, names=names),
            Column("loss", path.worked.losses, equation=LOSS_EQUATION, decimals=2, names=names),
            Column("E", path.loss, theme.RESULT, "mean loss"),
            Column("miss", path.worked.slopes[0].sums, theme.GRADIENT, "δ = p − y", 2, names),
            Column("∂E/∂w", path.slopes[0], theme.GRADIENT, "mean δ x"),
            Column("∂E/∂b", path.slopes[1], theme.GRADIENT, "mean δ"),
            Column("map w", nearest[0], equation="nearest", decimals=2),
            Column("map b", nearest[1], equation="nearest", decimals=2),
            Column("off it?", is_off, equation="1 if so", decimals=0),
        ]
    )
    return blocks[-3:-1], is_off


def draw_surface(book: Book, students: Examples) -> None:
    start = limited([[-0.75]], Limits(-20, 20)), limited([2], Limits(-100, 100))
    rate = rate_input(1)
    path, names = _descend(students, start, rate), [f"no. {number + 1}" for number in range(len(students.inputs))]
    sentence = (
        "Each square is the mean loss on the students of One neuron, at one weight and one bias. "
        "Descent cannot see the map: it feels only the slope where it stands."
    )
    page = book.lesson("Loss surface", "Downhill on the loss surface", sentence, 27, column_width=7.2, row_height=21)
    right = _MAP_LEFT + SQUARES + 1
    page.heading(
        4, LEFT, SQUARES + 1, "The loss E: pale is low. Dots mark the squares that the descent visits", numbered=False
    )
    page.story.pop()
    page.heading(4, right, 8, "Choose the start and the pace")
    settings = Column("starting w", start[0], theme.PARAMETER), Column("starting b", start[1], theme.PARAMETER)
    for place, item in enumerate([*settings, Column("learning rate", rate)]):
        page.matrix(item.symbol, item.header, item.style, at=(6, right + 2 * place))
    surface, workings = _draw_map(page, students, names)
    nearest, is_off = _draw_updates(page, path, names)
    _mark_path(surface, *(block.area() for block in nearest))
    weight, bias = (part.reshape(-1)[-1] for part in path.here)
    neurons = {"at the start": lone_neuron(*start), "at the end": lone_neuron(*(part[-1] for part in path.here))}
    page.chart_at(chance_chart(students, neurons), 8, right, 8, 13)

    off = np.sum(is_off)
    outcome = text(
        *(f"In {UPDATES} updates E goes from ", quote(path.loss[0], 3), " to ", quote(path.loss[-1], 3)),
        *(", at w = ", quote(weight, 2), " and b = ", quote(bias, 2), ". The map's lowest is "),
        *(quote(np.min(surface.symbol), 3), np.where(off > 0, text(". Points off the map: ", off, "."), ".")),
    )
    certain = f"{theme.WRONG_MARK} A chance reaches 0 or 1, where the loss takes ln 0. Try a smaller rate or start."
    page.conclude(
        np.where(is_undefined(np.sum(path.loss)), certain, outcome),
        f"type a learning rate of 0.1 in {page.cells(rate)}, then 2.5. "
        "Why does neither reach the bottom of the valley?",
    )
    book.long_table(
        "Squares", "The loss at each square of the map", "A row per square; the map takes its mean.", workings
    )
