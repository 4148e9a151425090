"""The sheet of a training workbook on which a new row is typed and predicted."""

from collections.abc import Sequence

import numpy as np

from cellgrad.engine.functions import look_up, unless
from cellgrad.engine.symbols import Input, Symbol, largest_position
from cellgrad.maths.network import Passed, forward
from cellgrad.pages.book import Book
from cellgrad.pages.cut_short import CUT_SHORT
from cellgrad.pages.encoding import Labels, Numbers
from cellgrad.pages.layers import draw_forward, page_columns
from cellgrad.pages.page import Page
from cellgrad.pages.rules import label_rule
from cellgrad.pages.tables import dress
from cellgrad.pages.training_data import node_names
from cellgrad.pages.training_ending import Ending
from cellgrad.pages.training_run import TrainingRun
from cellgrad.sheets import theme
from cellgrad.sheets.addresses import Area
from cellgrad.sheets.charts import Axis, Chart, Series
from cellgrad.sheets.layout import Condition


def _draw_typed_row(book: Book, page: Page, features: Sequence[Numbers | Labels], typed: Sequence[Symbol]) -> None:
    page.step("Type a row", 8)
    top, left = page.take(8, len(typed) + 1)
    page.sheet.heights[top] = 8
    for place, (feature, value) in enumerate(zip(features, typed, strict=True), top + 1):
        page.sheet.write(place, left, feature.name, theme.NAME.but(size=11), 4)
        style = dress(page.sheet, value, theme.EDITABLE, None, left + 4)
        page.sheet.write(place, left + 4, value, style, 3, label=feature.name)
        page.sheet.heighten(place, 24)
        if isinstance(feature, Labels):
            page.sheet.choices.append((Area(place, left + 4, place, left + 4), feature.labels))
            book.checks.rules.append(label_rule(page.sheet.nearest(value), np.sum(feature.encode(value)) == 1))


def draw_prediction(book: Book, trained: TrainingRun, ending: Ending) -> Passed:
    names, target = node_names(trained), trained.target
    sentence = "Type a new row in the data's own units and labels, and read the answer."
    page = book.page(
        "Predict", f"Predict {target.name}", sentence, page_columns(trained.layers), printing="one page wide"
    )
    # To start with, the row that wakes the most units.
    example = trained.split.order[np.argmax(np.count_nonzero(trained.fitted["activations 1"].value, axis=1))]
    typed = [Input(feature.raw.value[example]) for feature in trained.features]
    row = np.concatenate([feature.encode(value) for feature, value in zip(trained.features, typed, strict=True)])
    passed = forward(trained.layers, row)

    _draw_typed_row(book, page, trained.features, typed)

    page.step("Read the answer", 10)
    answer = (
        target.decode(passed.prediction[0])
        if isinstance(target, Numbers)
        else look_up(target.labels, largest_position(passed.named[f"sums {len(trained.layers)}"]))
    )
    shown = unless(ending.stopped, ending.word, answer)
    top, left = page.take(10, 4)
    number_format = theme.number_format(answer.value, 3 if isinstance(target, Numbers) else None, 12)
    page.sheet.write(top + 1, left, shown, theme.ANSWER.but(number_format=number_format), 10, 2, instead="cause")
    place = Area(top + 1, left, top + 1, left)
    page.sheet.conditions.append(Condition([place], f'OR({{cell}}="{theme.BLEW_UP}",{{cell}}="{CUT_SHORT}")', "alarm"))
    book.workbook.define("prediction", shown)
    if isinstance(target, Labels):
        page.new_line()
        page.chart(
            Chart("", [Series("output", target.labels, passed.prediction, theme.GREEN)], y=Axis("output"), kind="bars"),
            rows=8,
        )
    page.skip_to(page.bottom)
    draw_forward(page, trained.layers, row, passed.named, names)
    return passed
