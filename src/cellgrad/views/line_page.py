"""A sheet laid out like the author's: the table from F3, with our notes to its left and charts to its right."""

from collections.abc import Sequence
from itertools import accumulate, count

from cellgrad.engine import operations
from cellgrad.engine.symbols import Array, apply
from cellgrad.layout import theme
from cellgrad.layout.addresses import Area
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Chart
from cellgrad.layout.lesson_page import LessonPage
from cellgrad.layout.page import LEFT, Told, setting_label
from cellgrad.layout.rules import formula_rule
from cellgrad.layout.sheet import Sheet
from cellgrad.layout.tables import Column
from cellgrad.maths.line import estimate
from cellgrad.views.line_charts import ends_of, error_chart, fit_chart, weights_chart
from cellgrad.views.line_table import FIRST_COLUMN, LineFit, draw_line_table

# From B on: the notes, the pass, the twelve columns of the table, and a gap.
_WIDTHS = (17, 17, 17, 6.5, 5.5, 5.5, 10.5, 11.5, 10.5, 12.5, 14, 13, 9.5, 14, 13, 9.5, 3)
_NOTE_COLUMNS, _CHART_COLUMNS = 3, 7
_ROW_POINTS, _HEADER_POINTS, _GAP_POINTS = 17.5, 21, 4


def line_page(book: Book, name: str, title: str, sentence: str, fit: LineFit, gap: int = 0) -> LessonPage:
    page = book.blank_lesson(name, title, len(_WIDTHS) - 1, column_width=11, row_height=_ROW_POINTS)
    page.sheet.widths.update(enumerate(_WIDTHS, LEFT))
    page.sheet.write(1, LEFT, title, theme.TITLE.but(size=18, wrap=True), 7)
    page.sheet.write(2, LEFT, sentence, theme.SENTENCE.but(size=11), 4, 2)
    page.story.append(Told(caption=sentence))
    page.sheet.frozen = (0 if gap else 3, 0)
    _draw_settings(page, fit)
    holds_data = not page.sheet.holds(fit.x)
    draw_line_table(page, fit, 2, gap=gap)
    book.checks.tables += [page.sheet] * (not holds_data)
    if holds_data:  # Sorting the data along with their formulas breaks the chain from each row to the next.
        table = page.sheet.region(Area(4, FIRST_COLUMN, page.bottom, page.right))
        book.checks.rules.append(formula_rule(apply(operations.SUM, table), fit.x, f"on {name}"))
    page.sheet.heights |= {text.row: _HEADER_POINTS for text in page.sheet.texts if text.style == theme.HEADER}
    if gap:  # The author's empty rows keep their places, but not their room.
        used = {text.row for text in page.sheet.texts}.union(*(block.rows.tolist() for block in page.sheet.blocks))
        page.sheet.heights |= {row: _GAP_POINTS for row in range(4, page.bottom) if row not in used}
    return page


def _draw_settings(page: LessonPage, fit: LineFit) -> None:
    """Along row 1, each label to the left of its cells. The learning rate is in J1, as the author has it."""
    labelled = [Column(setting_label(name), symbol, decimals=None) for name, symbol in fit.settings.items()]
    for number, item in enumerate([*labelled, Column("first a and b", fit.start, theme.PARAMETER, decimals=None)]):
        column = FIRST_COLUMN + 4 + 2 * number
        page.sheet.write(1, column - 1, item.header, theme.NAME.but(bold=True, colour=theme.INK))
        page.framed(item, 1, column, item.symbol.size)


def _rows_for(sheet: Sheet, top: int, points: float) -> int:
    """How many rows from this one down make up this height."""
    heights = accumulate(sheet.heights.get(row, sheet.row_height) for row in count(top))
    return next(rows for rows, height in enumerate(heights, 1) if height >= points)


def draw_notes(book: Book, page: LessonPage, steps: Sequence[str], outcome: Array, try_this: str) -> None:
    sheet, heights, top = page.sheet, dict(page.sheet.heights), 4
    page.verdict(outcome, top, LEFT, _NOTE_COLUMNS, rows := _rows_for(sheet, top, 52))
    sheet.heights, top = dict(heights), top + rows
    page.invite(try_this, top, LEFT, _NOTE_COLUMNS, rows := _rows_for(sheet, top, 66))
    for number, words in enumerate(steps, 1):
        sheet.heights, top = dict(heights), top + rows
        sheet.write(top, LEFT, f"{number}  {words}", theme.BODY, _NOTE_COLUMNS, rows := _rows_for(sheet, top, 34))
        page.story.append(Told(caption=f"{number}  {words}"))
    sheet.heights, top = heights, top + rows
    first, second, third = [row for row in range(top, top + 9) if heights.get(row) != _GAP_POINTS][:3]
    page.legend([first] * 3 + [second] * 3, [LEFT, LEFT + 1, LEFT + 2] * 2)
    sheet.link(third, LEFT, book.workbook.sheets[0], _NOTE_COLUMNS)


def draw_beside(page: LessonPage, charts: Sequence[Chart]) -> None:
    top = 4
    for chart in charts:
        rows = _rows_for(page.sheet, top, 195)
        page.sheet.charts.append((Area(top, page.right + 2, top + rows - 1, page.right + 1 + _CHART_COLUMNS), chart))
        top += rows


def draw_charts(book: Book, page: LessonPage, fit: LineFit) -> None:
    last, first = (estimate(line, ends_of(fit.x)) for line in (fit.lines[-1], fit.start))
    line_chart = fit_chart(fit.x, fit.y, {"last line": (last, theme.BLUE), "first line": (first, theme.MUTED)})
    book.chart_tables.append((f"{page.sheet.name}: the lines' ends", [Column("last", last), Column("first", first)]))
    draw_beside(page, [line_chart, weights_chart(fit), error_chart(fit)])
