"""Where a sheet's parts fall on a screen, measured from the file alone."""

LAPTOP, PROJECTOR = (1260, 520), (1800, 800)
YELLOW = "FFFFF3C4"
PIXELS_PER_WIDTH = 7.85  # Measured in LibreOffice's window. Excel's columns are narrower.


def corner(sheet, row, column):
    """Of a cell's bottom right, in pixels at the stored zoom."""
    widths = {place: each.width for each in sheet.column_dimensions.values() for place in range(each.min, each.max + 1)}
    usual = sheet.sheet_format.defaultRowHeight
    points = sum(sheet.row_dimensions[one].height or usual for one in range(1, row + 1))
    width = sum(widths.get(one, 8.43) for one in range(1, column + 1))
    zoom = (sheet.sheet_view.zoomScale or 100) / 100
    return round(width * PIXELS_PER_WIDTH * zoom), round(points * 4 / 3 * zoom)


def beyond(sheet, cells, screen):
    """Those of the cells that are not wholly on the screen."""
    ends = {(area.min_row, area.min_col): (area.max_row, area.max_col) for area in sheet.merged_cells.ranges}
    corners = {cell.coordinate: corner(sheet, *ends.get(place := (cell.row, cell.column), place)) for cell in cells}
    return {name: found for name, found in corners.items() if found[0] > screen[0] or found[1] > screen[1]}


def filled(sheet):
    return [cell for row in sheet.iter_rows() for cell in row if cell.value is not None]


def try_this(sheet):
    return [cell for cell in filled(sheet) if str(cell.value).startswith("Try this")]


def off_screen(sheet):
    """Inputs, the result and "Try this" that a laptop hides, and a main chart that a projector does."""
    inputs = [cell for cell in filled(sheet) if cell.fill.fgColor.rgb == YELLOW]
    results = [cell for cell in filled(sheet) if cell.font.b and cell.alignment.wrap_text and cell.data_type == "f"]
    assert results
    assert (sheet.sheet_view.zoomScale or 100) >= 85
    charts = [sheet.cell(chart.anchor.to.row, chart.anchor.to.col) for chart in sheet._charts[:1]]
    return beyond(sheet, [*inputs, results[0], *try_this(sheet)], LAPTOP) | beyond(sheet, charts, PROJECTOR)
