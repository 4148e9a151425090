"""A sheet laid out like the author's: the table from F3, with our notes down the columns to its left."""

from collections.abc import Sequence

from cellgrad.engine import operations
from cellgrad.engine.symbols import Array, apply
from cellgrad.layout import theme
from cellgrad.layout.addresses import Area
from cellgrad.layout.book import Book
from cellgrad.layout.page import LEFT, Page, Told, setting_label
from cellgrad.layout.rules import formula_rule
from cellgrad.layout.tables import Column
from cellgrad.maths.line import estimate
from cellgrad.views.line_charts import ends_of, error_chart, fit_chart, weights_chart
from cellgrad.views.line_table import COLUMN_WIDTH, FIRST_COLUMN, LineFit, draw_line_table, line_columns


def line_page(book: Book, name: str, title: str, sentence: str, fit: LineFit, gap: int = 0) -> Page:
    columns = FIRST_COLUMN - LEFT + len(line_columns(fit, fit.first))
    page = book.blank_page(name, title, columns, column_width=COLUMN_WIDTH, row_height=21)
    page.sheet.widths[FIRST_COLUMN - 1] = 9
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
    return page


def _draw_settings(page: Page, fit: LineFit) -> None:
    """Along row 1, each label to the left of its cells. The learning rate is in J1, as the author has it."""
    labelled = [Column(setting_label(name), symbol, decimals=None) for name, symbol in fit.settings.items()]
    for number, item in enumerate([*labelled, Column("first a and b", fit.start, theme.PARAMETER, decimals=None)]):
        column = FIRST_COLUMN + 4 + 2 * number
        page.sheet.write(1, column - 1, item.header, theme.NAME.but(bold=True, colour=theme.INK))
        page.framed(item, 1, column, item.symbol.size)


def draw_notes(book: Book, page: Page, steps: Sequence[str], caption: Array, try_this: str) -> None:
    sheet = page.sheet
    page.legend([4, 4, 4, 5, 5, 5], [LEFT, LEFT + 1, LEFT + 2] * 2)
    for number, words in enumerate(steps):
        sheet.write(7 + 2 * number, LEFT, f"{number + 1}  {words}", theme.BODY, 3, 2)
        page.story.append(Told(caption=f"{number + 1}  {words}"))
    row = 8 + 2 * len(steps)
    page.verdict(caption, row, LEFT, 3, 3)
    sheet.write(row + 4, LEFT, f"Try this: {try_this}", theme.TRY_THIS.but(size=11), 3, 3)
    page.story.append(Told(caption=f"Try this: {try_this}"))
    row += 7
    sheet.link(row, LEFT, book.workbook.sheets[0], 3)
    page.skip_to(row)


def draw_charts(book: Book, page: Page, fit: LineFit) -> None:
    last, first = (estimate(line, ends_of(fit.x)) for line in (fit.lines[-1], fit.start))
    line_chart = fit_chart(fit.x, fit.y, {"last line": (last, theme.BLUE), "first line": (first, theme.MUTED)})
    book.chart_tables.append((f"{page.sheet.name}: the lines' ends", [Column("last", last), Column("first", first)]))
    for chart, columns in ((weights_chart(fit), 6), (error_chart(fit), 5), (line_chart, 5)):
        page.chart(chart, columns)
