"""One neuron: set by hand, then trained down its loss surface, then taken apart into gates."""

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.lesson_page import is_undefined
from cellgrad.layout.page import LEFT
from cellgrad.layout.rules import Limits, limited
from cellgrad.layout.tables import Column
from cellgrad.lessons.circuit import draw_circuit
from cellgrad.lessons.columnwise import Columnwise
from cellgrad.lessons.loss_surface import draw_surface
from cellgrad.lessons.students import CROSS_ENTROPY, LOSS_EQUATION, chance_chart, lone_neuron, six_students
from cellgrad.maths.network import backpropagate, forward
from cellgrad.maths.training import Examples


def draw(book: Book) -> None:
    students = six_students()
    _draw_by_hand(book, students)
    draw_surface(book, students)
    draw_circuit(book)


def _draw_by_hand(book: Book, students: Examples) -> None:
    weight, bias = limited([[1]], Limits(-20, 20)), limited([-1], Limits(-100, 100))
    layers = lone_neuron(weight, bias)
    worked, (slopes,) = backpropagate(layers, CROSS_ENTROPY, students.targets, forward(layers, students.inputs))
    (passed,), losses = worked.passes, worked.losses[:, None]
    loss = np.mean(losses[:, 0], axis=0)
    sentence = (
        "Who will pass the test? A neuron turns hours of study into a chance. "
        "Its weight sets how steep the curve is, and its bias slides it along."
    )
    page = book.lesson("One neuron", "One neuron: a weight and a bias", sentence, 20, zoom=100, row_height=20)
    sheet, flow = page.sheet, Columnwise(page, 5)

    def single(item: Column, row: int, column: int) -> None:
        sheet.write(row - 1, column, item.header, theme.LABEL.but(horizontal="center"))
        page.framed(item, row, column, 1)

    sheet.heights[5] = 8
    page.heading(4, LEFT, 12, "Forward: a column for each student")
    flow.cases(6, Column("hours of study", students.inputs, equation="x"), arrow=False)
    single(Column("weight w", layers[0].kernel, theme.PARAMETER), 8, LEFT)
    single(Column("bias b", layers[0].weights[1], theme.PARAMETER), 8, LEFT + 1)
    page.arrow(8, LEFT + 2)
    flow.cases(8, Column("sum", passed.sums, equation="z = w x + b", decimals=2))
    flow.cases(10, Column("chance", passed.outputs, theme.RESULT, "p = 1 / (1 + exp(−z))", 2))
    flow.cases(11, Column("passed", students.targets, equation="y = 1, or 0 for a fail"), arrow=False)
    page.heading(12, LEFT, 12, "Score: a confident mistake costs the most")
    flow.cases(14, Column("loss", losses, equation=LOSS_EQUATION, decimals=2), arrow=False)
    single(Column("mean E", loss, theme.RESULT), 14, LEFT + 1)
    page.heading(15, LEFT, 12, "Back: to lower E, move w and b against their gradients")
    flow.cases(17, Column("miss", worked.slopes[0].sums, theme.GRADIENT, "δ = p − y", 2), arrow=False)
    for column, item in enumerate(
        [Column("∂E/∂w", slopes.kernel, equation="mean δ x"), Column("∂E/∂b", slopes.weights[1], equation="mean δ")],
        LEFT,
    ):
        single(item._replace(style=theme.GRADIENT.but(bold=True)), 17, column)
        sheet.write(18, column, item.equation, theme.EQUATION.but(horizontal="center"))
    for row in (14, 17):
        page.arrow(row, LEFT + 2, "←")
    page.chart_at(chance_chart(students, {"the neuron": layers}), 6, 15, 7, 13)

    w, b = weight[0, 0], bias[0]
    even = np.where(
        w == 0, "Hours make no difference.", text("The chance is even at −b / w = ", quote(-b / w, 2), " hours.")
    )
    certain = f"{theme.WRONG_MARK} A chance reaches 0 or 1, where the loss takes ln 0. Try a smaller weight or bias."
    page.conclude(
        np.where(is_undefined(loss), certain, text("The mean loss E is ", quote(loss, 3), ". ", even)),
        f"type 1 and −2.5 in {page.cells(weight)} and {page.cells(bias)}, then 4 and −10. "
        "Both are even at 2.5 hours. Why is the steeper curve worse?",
    )
