"""The sheet of a training workbook on which a new row is typed and predicted."""

from collections.abc import Sequence

import numpy as np

from cellgrad.commands.train.encoding import Encoder, Labels, Numbers
from cellgrad.commands.train.ending import Ending
from cellgrad.commands.train.run import Model
from cellgrad.engine.functions import count_of, largest_position, look_up, unless
from cellgrad.engine.symbols import Array, value_of
from cellgrad.layout import theme
from cellgrad.layout.addresses import Area
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.page import Page
from cellgrad.layout.rules import label_rule
from cellgrad.layout.sheet import Condition
from cellgrad.layout.tables import dress
from cellgrad.maths.network import Passed, forward
from cellgrad.views.cut_short import CUT_SHORT
from cellgrad.views.layers import draw_forward, page_columns

_FAR_OUT = "far outside the training range"
_WARNING = theme.Style(theme.VERMILION, bold=True)


def _draw_typed_row(book: Book, page: Page, features: Sequence[Encoder], typed: Sequence[Array]) -> Array | None:
    """Returns whether any number lies far from those that the network was trained on."""
    page.step("Type a row", 10)
    top, left = page.take(10, len(typed) + 1)
    page.sheet.heights[top] = 8
    warnings = []
    for place, (feature, value) in enumerate(zip(features, typed, strict=True), top + 1):
        page.sheet.write(place, left, feature.name, theme.NAME.but(size=11), 4)
        style = dress(page.sheet, value, theme.EDITABLE, None, left + 4)
        page.sheet.write(place, left + 4, value, style, 3, label=feature.name)
        page.sheet.heighten(place, 24)
        if isinstance(feature, Labels):
            page.sheet.choices.append((Area(place, left + 4, place, left + 4), feature.labels))
            book.checks.rules.append(label_rule(page.sheet.nearest(value), np.sum(feature.encode(value)) == 1))
        warnings.append("" if isinstance(feature, Labels) else np.where(feature.is_far_out(value), _FAR_OUT, ""))
    if all(isinstance(feature, Labels) for feature in features):
        return None
    column: Array = np.stack(warnings)
    page.sheet.put(column, top + 1 + np.arange(len(typed)), left + 7, _WARNING.but(size=10, indent=1))
    return count_of(column, _FAR_OUT) > 0


def draw_prediction(book: Book, model: Model, ending: Ending | None = None) -> Sequence[Passed]:
    """Without an `ending`, the weights are a record of a sound run."""
    features, target, layers, names = model
    sentence = "Type a new row in the data's own units and labels, and read the answer."
    page = book.page("Predict", f"Predict {target.name}", sentence, page_columns(layers), printing="one page wide")
    typed = [feature.cells(value_of(feature.given)[0]) for feature in features]
    row = np.concatenate([feature.encode(value) for feature, value in zip(features, typed, strict=True)])
    passes = forward(layers, row)
    is_far_out = _draw_typed_row(book, page, features, typed)

    page.step("Read the answer", 10)
    answer = (
        target.decode(passes[-1].outputs[0])
        if isinstance(target, Numbers)
        else look_up(target.labels, largest_position(passes[-1].sums))
    )
    shown = unless(ending.stopped, ending.word, answer) if ending else answer
    top, left = page.take(10, 4)
    number_format = theme.number_format(value_of(answer), 3 if isinstance(target, Numbers) else None, 12)
    page.sheet.write(top + 1, left, shown, theme.ANSWER.but(number_format=number_format), 10, 2, instead="cause")
    place = Area(top + 1, left, top + 1, left)
    page.sheet.conditions.append(Condition([place], f'OR({{cell}}="{theme.BLEW_UP}",{{cell}}="{CUT_SHORT}")', "alarm"))
    book.workbook.define("prediction", shown)
    if is_far_out is not None:
        guess = "A value lies far outside the training range, so this is only a guess. Scaling has each column's range."
        page.sheet.write(top + 3, left, np.where(is_far_out, guess, ""), _WARNING.but(size=10), 10)
    if isinstance(target, Labels):
        page.new_line()
        page.chart(
            Chart(
                "", [Series("output", target.labels, passes[-1].outputs, theme.GREEN)], y=Axis("output"), kind="bars"
            ),
            rows=8,
        )
    page.skip_to(page.bottom)
    draw_forward(page, layers, passes, names)
    return passes
