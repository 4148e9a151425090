"""The stored values of one sheet of a user's xlsx workbook."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from cellgrad.data.columns import UNCALCULATED, fold, tidy
from cellgrad.errors import InputError

# A sheet filled to its last row with two columns of doubles unpacks to about half of this.
MAX_UNPACKED_BYTES = 250_000_000

Row = list[str | float | None]


def read_sheet(content: bytes, file_name: str, sheet: str | int | None, max_cells: int) -> list[Row]:
    """Every row from the first, as `tidy` cells."""
    try:
        with warnings.catch_warnings():
            # openpyxl warns of styles and extensions that it would lose on saving, and nothing is saved.
            warnings.simplefilter("ignore", UserWarning)
            return _read_sheet(content, file_name, sheet, max_cells)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A damaged package can fail in zip, zlib, XML or any part of openpyxl.
        raise InputError(
            f"{file_name} is damaged, or is not an .xlsx workbook. Save it again as .xlsx or CSV."
        ) from error


def _read_sheet(content: bytes, file_name: str, sheet: str | int | None, max_cells: int) -> list[Row]:
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        if sum(part.file_size for part in package.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{file_name} unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB. "
                "Save the rows and columns that you need as CSV."
            )
        asks_to_recalculate = any(
            b'fullCalcOnLoad="1"' in package.read(part) for part in package.namelist() if part.endswith("workbook.xml")
        )
    sheets = _open(content, stored_values=False)
    title = _choose_sheet(sheets, file_name, sheet)
    rows: list[Row] = []
    formulas: list[tuple[int, int]] = []
    width = 1
    for cells in sheets[title].iter_rows():
        formulas += [(len(rows), place) for place, cell in enumerate(cells) if cell.data_type == "f"]
        row = [tidy(cell.value) for cell in cells]
        while row and row[-1] is None:
            row.pop()
        rows.append(row)
        width = max(width, len(cells))
        if len(rows) * width > max_cells:
            raise InputError(f"Sheet {title!r} spans more than {max_cells:,} cells. Copy the table to a new workbook.")
    if formulas:
        stored = [
            # A formula that gave empty text has no value either, but is typed as text.
            [UNCALCULATED if cell.value is None and cell.data_type == "n" else cell.value for cell in cells]
            for cells in _open(content, stored_values=True)[title].iter_rows()
        ]
        # Libraries that cannot calculate store 0 for every formula, and ask for a recalculation.
        placeholders = asks_to_recalculate and all(stored[row][place] == 0 for row, place in formulas)
        for number, place in formulas:
            rows[number][place] = UNCALCULATED if placeholders else tidy(stored[number][place])
    return rows


def _open(content: bytes, *, stored_values: bool) -> dict[str, Any]:
    import openpyxl  # Slow to import, and most tables are CSV.

    workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=stored_values, keep_links=False)
    sheets: dict[str, Any] = {sheet.title: sheet for sheet in workbook.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # Some programs declare too small a range, which would lose rows.
    return sheets


def _choose_sheet(sheets: dict[str, Any], file_name: str, wanted: str | int | None) -> str:
    if wanted is not None:
        for title in sheets:
            if fold(title) == fold(str(wanted)):
                return title
        known = ", ".join(map(repr, sheets))
        raise InputError(f"{file_name} has no sheet called {wanted!r}. Give --sheet one of: {known}.")
    tables = [title for title, sheet in sheets.items() if len(list(islice(_table_rows(sheet), 2))) == 2]
    tables = [title for title in tables if sheets[title].sheet_state == "visible"] or tables
    if len(tables) > 1:
        known = ", ".join(map(repr, tables))
        raise InputError(f"{file_name} has data on several sheets. Give --sheet one of: {known}.")
    return tables[0] if tables else next(iter(sheets))


def _table_rows(sheet: Any) -> Iterator[object]:
    """Rows of two or more cells near the top, which a sheet of notes does not have."""
    return (row for row in islice(sheet.values, 1000) if len(row) - row.count(None) > 1)
