"""Everything in an xlsx file but its cells and chart bodies, built with openpyxl."""

import io
import zipfile
from functools import cache
from typing import Any, cast

import openpyxl
from openpyxl.cell import Cell
from openpyxl.chart._chart import ChartBase
from openpyxl.drawing.spreadsheet_drawing import AnchorMarker, SpreadsheetDrawing, TwoCellAnchor
from openpyxl.formatting.rule import ColorScaleRule, DataBarRule, Rule
from openpyxl.styles import Alignment, Border, Font, PatternFill, Protection, Side
from openpyxl.styles.cell_style import StyleArray
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.styles.numbers import NumberFormat
from openpyxl.styles.stylesheet import write_stylesheet
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet._writer import WorksheetWriter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.dimensions import ColumnDimension
from openpyxl.worksheet.hyperlink import Hyperlink
from openpyxl.worksheet.page import PageMargins
from openpyxl.worksheet.properties import PageSetupProperties
from openpyxl.worksheet.protection import SheetProtection
from openpyxl.writer.excel import ExcelWriter
from openpyxl.xml.functions import Element, tostring

from cellgrad.errors import InputError
from cellgrad.layout import theme
from cellgrad.layout.addresses import BOTTOM, LEFT, RIGHT, TOP, Area, column_letters
from cellgrad.layout.sheet import Condition, Highlight, Look, Sheet, Workbook
from cellgrad.layout.theme import Style


def _font(**look: Any) -> Any:
    font: Any = Font(**look)
    # openpyxl writes a font's children in an order that the Open XML SDK rejects.
    font.__elements__ = ("b", "i", "u", "sz", "color", "name")
    return font


@cache
def _cell_font(colour: str, size: float, bold: bool, italic: bool, underline: bool) -> Any:
    return _font(name=theme.FONT, sz=size, b=bold, i=italic, u="single" if underline else None, color="FF" + colour)


@cache
def _border(frame: str | None, edges: int, grid: bool) -> Border:
    inner = Side("thin", color="FF" + theme.RULE) if grid else Side()
    outer = Side("medium", color=f"FF{frame or theme.INK}")
    left, right, top, bottom = (outer if edges & side else inner for side in (LEFT, RIGHT, TOP, BOTTOM))
    return Border(left, right, top, bottom)


@cache
def _fill(colour: str | None) -> PatternFill:
    return PatternFill("solid", fgColor="FF" + colour) if colour else PatternFill()


@cache
def _alignment(horizontal: Any, vertical: Any, wrap: bool, shrink: bool, indent: int) -> Alignment:
    return Alignment(horizontal, vertical, wrap_text=wrap or None, shrink_to_fit=shrink or None, indent=indent)


@cache
def _protection(locked: bool) -> Protection:
    return Protection(locked=locked)


@cache
def _ink(colour: str) -> DifferentialStyle:
    return DifferentialStyle(font=_font(color="FF" + colour))


@cache
def _look(look: Look) -> DifferentialStyle:
    colour, fill, shown = theme.LOOKS[look]
    # The numbers of custom formats start at 164, and a workbook's cells use only the first few.
    number_format = NumberFormat(900 + list(theme.LOOKS).index(look), f'"{shown}";"{shown}";"{shown}";@')
    return DifferentialStyle(
        font=_font(color="FF" + colour, b=look == "banner" or None),
        fill=PatternFill("solid", bgColor="FF" + fill),
        numFmt=number_format if shown else None,
    )


def _rules(highlight: Highlight, area: Area) -> list[Rule]:
    if stops := theme.SCALES.get(highlight):
        first, *middle, last = ([kind, value, "FF" + colour] for kind, value, colour in stops)
        return [ColorScaleRule(*first, *(middle[0] if middle else [None] * 3), *last)]
    if highlight == "bars":
        return [DataBarRule("num", 0, "num", 1, "FF6CC9A7", minLength=0, maxLength=100)]
    if highlight == "alarm":
        return [Rule("expression", formula=[f'LEFT({area.address()},1)="{theme.WRONG_MARK}"'], dxf=_look("alarm"))]
    return [
        Rule("cellIs", operator="equal", formula=[f'"{mark}"'], dxf=_ink(colour))
        for mark, colour in ((theme.RIGHT_MARK, theme.GREEN), (theme.WRONG_MARK, theme.VERMILION))
    ]


def _conditional_rule(sheet: Sheet, condition: Condition) -> Rule:
    areas, formula, look, options = condition
    # Programs read the formula as that of the top left corner of all the areas together.
    top, left = min(area.top for area in areas), min(area.left for area in areas)
    cell, listed = Area(top, left, top, left).address(), "" if options is None else sheet.reference(options)
    return Rule("expression", dxf=_look(look), stopIfTrue=True, formula=[formula.format(cell=cell, options=listed)])


def _check_merges(sheet: Sheet) -> None:
    covered: set[tuple[int, int]] = set()
    for area in sheet.merges:
        cells = {
            (row, column) for row in range(area.top, area.bottom + 1) for column in range(area.left, area.right + 1)
        }
        if covered & cells:
            raise InputError(f"Merged cells overlap at {sheet.prefix}{area.address()}.")
        covered |= cells


class Package:
    """The parts of the file. Styles are numbered as the cells ask for them, so they are taken last."""

    def __init__(self, workbook: Workbook) -> None:
        self._book = cast(Any, openpyxl.Workbook())  # Its stubs leave out the style tables.
        self._book.remove(self._book.active)
        self._book._fonts[0].__elements__ = ("sz", "color", "name", "family", "scheme")
        self._book.calculation.fullCalcOnLoad = False
        self._numbers: dict[Style, int] = {}
        self._places: dict[int, int] = {}
        for sheet in workbook.sheets:
            self._add(sheet)
        for name, symbol in workbook.names.items():
            self._book.defined_names[name] = DefinedName(name, attr_text=workbook.sheets[0].reference(symbol))

    def style_number(self, style: Style) -> int:
        if style not in self._numbers:
            book, places = self._book, cast(Any, StyleArray())
            font = _cell_font(style.colour, style.size, style.bold, style.italic, style.underline)
            border = _border(style.frame if style.edges else None, style.edges, style.grid)
            alignment = _alignment(style.horizontal, style.vertical, style.wrap, style.shrink, style.indent)
            places.fontId = self._place(book._fonts, font)
            places.fillId = self._place(book._fills, _fill(style.fill))
            places.borderId = self._place(book._borders, border)
            places.alignmentId = self._place(book._alignments, alignment)
            places.protectionId = self._place(book._protections, _protection(style.role != "input"))
            cell = Cell(book.active, 1, 1, style_array=places)
            cell.number_format = style.number_format
            self._numbers[style] = cell.style_id
        return self._numbers[style]

    def _place(self, table: Any, entry: object) -> int:
        """In one of the style tables. openpyxl compares entries slowly, and ours are cached, so identity tells."""
        if id(entry) not in self._places:
            self._places[id(entry)] = table.add(entry)
        return self._places[id(entry)]

    def _format(self, target: Any, areas: str, rule: Rule) -> None:
        if rule.dxf:
            rule.dxfId, rule.dxf = self._place(self._book._differential_styles, rule.dxf), None
        target.conditional_formatting.add(areas, rule)

    def parts(self) -> dict[str, bytes]:
        buffer = io.BytesIO()
        _InMemory(self._book, zipfile.ZipFile(buffer, "w")).save()
        with zipfile.ZipFile(buffer) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    def styles(self) -> bytes:
        """The style part as it stands now."""
        return tostring(write_stylesheet(self._book))

    def _add(self, sheet: Sheet) -> None:
        target, extent = self._book.create_sheet(sheet.name), sheet.extent()
        target.sheet_view.showGridLines = False
        target.sheet_view.zoomScale = None if sheet.zoom == 100 else sheet.zoom
        if sheet.protected:
            target.protection = SheetProtection(sheet=True, formatColumns=False, formatRows=False)
        target.sheet_format.defaultRowHeight, target.sheet_format.customHeight = sheet.row_height, True
        starts = sorted({1, *sheet.widths, *(column + 1 for column in sheet.widths)})
        for first, following in zip(starts, [*starts[1:], max(extent.right, starts[-1]) + 1], strict=True):
            letters = column_letters(first)
            target.column_dimensions[letters] = ColumnDimension(
                target, letters, min=first, max=following - 1, width=sheet.width(first)
            )
        if any(sheet.frozen):
            target.freeze_panes = f"{column_letters(sheet.frozen[1] + 1)}{sheet.frozen[0] + 1}"
        _check_merges(sheet)
        target.merged_cells = [area.address() for area in sheet.merges]
        for condition in sheet.conditions:
            if condition.areas:
                areas = " ".join(area.address() for area in condition.areas)
                self._format(target, areas, _conditional_rule(sheet, condition))
        for area, highlight in sheet.highlights:
            for rule in _rules(highlight, area):
                self._format(target, area.address(), rule)
        for area, options in sheet.choices:
            source = sheet.reference(options)
            target.add_data_validation(
                DataValidation("list", source, sqref=area.address(), showErrorMessage=True, allowBlank=True)
            )
        for row, column, linked in sheet.links:
            target.cell(row, column).hyperlink = Hyperlink("", location=linked.prefix + "A1")
        for area, _ in sheet.charts:
            target.add_chart(
                _Placeholder(),
                TwoCellAnchor(
                    "twoCell",
                    AnchorMarker(area.left - 1, 0, area.top - 1, 0),
                    AnchorMarker(area.right, 0, area.bottom, 0),
                ),
            )
        _set_up_printing(target, sheet, extent)


class _InMemory(ExcelWriter):
    """openpyxl's own puts each sheet in a temporary file, which a process that is stopped would leave behind."""

    def write_worksheet(self, ws: Any) -> None:
        ws._drawing = SpreadsheetDrawing()
        ws._drawing.charts = ws._charts
        writer: Any = WorksheetWriter(ws, io.BytesIO())
        writer.write()
        ws._rels = writer._rels
        cast(Any, self)._archive.writestr(ws.path[1:], writer.read())
        self.manifest.append(ws)


class _Placeholder(ChartBase):
    """Has openpyxl anchor a chart and list it in the package. The writer supplies the body."""

    def _write(self) -> Any:
        return Element("chartSpace")


def _set_up_printing(target: Any, sheet: Sheet, extent: Area) -> None:
    """No rows repeat on each page: that makes LibreOffice draw stray page breaks over every sheet."""
    target.page_margins = PageMargins(0.4, 0.4, 0.5, 0.5, 0.2, 0.2)
    height = sum(sheet.heights.get(row, sheet.row_height) for row in range(1, min(extent.bottom, 200) + 1)) * 4 / 3
    upright = sheet.printing != "full size" and sheet.pixels(1, extent.right) < min(height, 1400)
    target.page_setup.orientation = "portrait" if upright else "landscape"
    if sheet.printing != "full size":
        target.sheet_properties.pageSetUpPr = PageSetupProperties(fitToPage=True)
        target.page_setup.fitToWidth, target.page_setup.fitToHeight = 1, int(sheet.printing == "one page")
