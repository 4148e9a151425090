"""A workbook of pages, with its contents sheet and the cells that its charts read."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from cellgrad.engine.symbols import Array, Input, Rearranged
from cellgrad.layout import theme
from cellgrad.layout.charts import Chart
from cellgrad.layout.checks import Checks
from cellgrad.layout.lesson_page import COLUMN_WIDTH, ROW_POINTS, ZOOM, LessonPage
from cellgrad.layout.page import Page
from cellgrad.layout.rules import label_rule, shade_unknown
from cellgrad.layout.sheet import Block, Sheet, Workbook
from cellgrad.layout.tables import INDEX, Column, counter, draw_body, draw_header

Shared = TypeVar("Shared")
_CHECKS = "Checks"


class Book:
    def __init__(self, title: str, sentence: str = "", credit: str = "") -> None:
        """With a sentence, the workbook opens on a contents sheet; without, its first page lists the rest."""
        self.workbook = Workbook(title)
        self.pages: list[Page] = []
        self.claims: dict[str, Array] = {}  # Our value for each published number.
        self.chart_tables: list[tuple[str, Sequence[Column]]] = []
        self.checks = Checks(self.workbook)
        self._shared: dict[Callable[[], Any], Any] = {}
        self._credit = credit
        self._has_contents = bool(sentence)
        if sentence:
            self.page("Contents", title, sentence, 14)

    def shared(self, make: Callable[[], Shared]) -> Shared:
        """Inputs that several pages of this workbook follow."""
        if make not in self._shared:
            self._shared[make] = make()
        return self._shared[make]

    def blank_page(self, name: str, summary: str, columns: int, **options: Any) -> Page:
        self.pages.append(Page(self.workbook.add_sheet(name, **options), columns, summary))
        return self.pages[-1]

    def page(self, name: str, title: str, sentence: str, columns: int = 18, **options: Any) -> Page:
        page = self.blank_page(name, title, columns, **{"printing": "one page", **options})
        page.open(title, sentence, self.workbook.sheets[:1] if len(self.pages) > 1 else ())
        return page

    def blank_lesson(self, name: str, summary: str, columns: int, **options: Any) -> LessonPage:
        usual = {"zoom": ZOOM, "column_width": COLUMN_WIDTH, "row_height": ROW_POINTS, "printing": "one page"}
        self.pages.append(page := LessonPage(self.workbook.add_sheet(name, **(usual | options)), columns, summary))
        return page

    def lesson(self, name: str, title: str, sentence: str, columns: int = 35, **options: Any) -> LessonPage:
        page = self.blank_lesson(name, title, columns, **options)
        page.open(title, sentence, self.workbook.sheets[:1] if len(self.pages) > 1 else ())
        return page

    def offer(self, cell: Block, options: Sequence[str]) -> None:
        """Give a cell a drop-down list, and hold it to that list, in any letter case."""
        listed = counter(cell.label, options)
        cell.sheet.choices.append((cell.area(), listed.symbol))
        self.chart_tables.append((f"{cell.sheet.name}: the choices", [listed]))
        is_chosen = [cell.symbol == option for option in options]
        shade_unknown(cell, options)
        self.checks.rules.append(label_rule(cell, reduce(np.logical_or, is_chosen)))

    def discard(self, page: Page) -> None:
        """Take back a page whose symbols no other page uses."""
        self.pages.remove(page)
        self.workbook.sheets.remove(page.sheet)
        for block in page.sheet.blocks:
            self.workbook.blocks.pop(block.symbol, None)

    def table_sheet(self, name: str, title: str, sentence: str, column_width: float = 9.5) -> Page:
        """A sheet for one long table, which starts in A3."""
        page = self.blank_page(name, title, 1, column_width=column_width, printing="full size")
        sheet = page.sheet
        self.checks.tables.append(sheet)
        sheet.widths.clear()
        sheet.write(1, 1, title, theme.TITLE.but(size=16))
        sheet.write(2, 1, sentence, theme.SENTENCE.but(size=11, wrap=False))
        return page

    def long_table(
        self, name: str, title: str, sentence: str, columns: Sequence[Column], column_width: float = 9.5
    ) -> Sheet:
        page, rows = self.table_sheet(name, title, sentence, column_width), len(columns[0].symbol)
        sheet = page.sheet
        first = draw_header(sheet, 3, 1, columns, rows)
        page.tell_table(columns, draw_body(sheet, 1, columns, first + np.arange(rows)), rows)
        sheet.frozen = (first - 1, 1)
        return sheet

    def finish(self) -> Workbook:
        if any(sheet.name == _CHECKS for sheet in self.workbook.sheets):  # It is being written a second time.
            return self.workbook
        chart_data = self._draw_chart_data()
        sentence = "These formulas watch the inputs. While one fails, its words replace the results behind it."
        page = self.table_sheet(_CHECKS, "Checks on the inputs", sentence) if self.checks.watched() else None
        self._draw_contents()
        if page:  # Last, since the rules depend on which cells are empty.
            self.checks.draw(page, chart_data)
        return self.workbook

    def _draw_contents(self) -> None:
        front, *others = self.pages
        if others:
            front.skip_to(front.bottom)
            front.step("Sheets", numbered=False)
            span = max(front.columns_for(page.sheet.name + "  ", theme.LINK) for page in others) + 1
            for page in others:
                front.new_line()
                row, column = front.take(1, 1)
                front.sheet.link(row, column, page.sheet, span)
                front.sheet.write(row, column + span, page.summary, theme.BODY, front.right - column - span + 1)
                front.sheet.heighten(row, 22 if self._has_contents else 0)
        if self._credit:
            front.skip_to(front.bottom + 1)
            front.caption(self._credit, theme.EQUATION.but(wrap=True))

    def _draw_chart_data(self) -> Sheet | None:
        """Give cells to whatever a chart plots that has none yet."""
        page: Page | None = None

        def add(title: str, columns: Sequence[Column]) -> None:
            nonlocal page
            sentence = "Nothing here needs changing: these cells follow the other sheets."
            page = page or self.page(
                "Chart data",
                "What the charts and captions read",
                sentence,
                12,
                column_width=13,
                printing="one page wide",
            )
            page.step(title, numbered=False)
            for rows in dict.fromkeys(column.symbol.size for column in columns):
                page.table([column for column in columns if column.symbol.size == rows], rows)

        for title, columns in self.chart_tables:
            if missing_columns := [column for column in columns if not self.workbook.sheets[0].holds(column.symbol)]:
                add(title, missing_columns)
        for sheet in self.workbook.sheets[:]:
            sheet.charts = [(area, _with_own_heights(chart)) for area, chart in sheet.charts]
            for _, chart in sheet.charts:
                heights = {series.y for series in chart.series if not _is_recorded(series.y)}
                missing = {
                    symbol: header
                    for header, symbol in chart.symbols()
                    if not (sheet.holds(symbol) if symbol in heights else sheet.locate(symbol))
                }
                if missing:
                    add(f"{sheet.name}: {chart.title or 'a chart'}", [_plotted(*pair) for pair in missing.items()])
        return page.sheet if page else None


def _is_recorded(symbol: Array) -> bool:
    return all(isinstance(one, Input) for one in (symbol.sources if isinstance(symbol, Rearranged) else [symbol]))


def _with_own_heights(chart: Chart) -> Chart:
    """Each calculated series reads a copy, which the checks can blank without touching the workings."""
    series = [one if _is_recorded(one.y) else one._replace(y=one.y.reshape(-1)[:]) for one in chart.series]
    return chart._replace(series=series)


def _plotted(symbol: Array, header: str) -> Column:
    return Column(header, symbol, INDEX, decimals=None) if isinstance(symbol, Input) else Column(header, symbol)
