"""The files of a folder, and the cells of each, whichever program saved it."""

import io
import math
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from cellgrad.errors import InputError, is_too_sprawling
from cellgrad.homework.questions import Address
from cellgrad.verification.stored import read_workbook

Cells = dict[Address, float | str]
Formulas = dict[Address, str]

_MOST_BYTES = 50_000_000  # Packed or not. A worksheet is a hundredth of this.
_MOST_ROWS = 1000
_DAMAGED = "It is damaged, has a password, or is not an .xlsx, .xls or .ods workbook."
_TOO_LARGE = "It is too large to be a worksheet."
_SPRAWLING = "It has a cell far below and to the right of the rest. Delete that, and mark again."
_LITTER = {"__macosx", "thumbs.db", "desktop.ini"}


class Unmarkable(Exception):
    """Why one file gets no marks. It stops nothing else."""


class Saved(NamedTuple):
    """By sheet. The formulas of an .xls or .ods file are not read: it always stores their values."""

    values: dict[str, Cells]
    formulas: dict[str, Formulas]

    def texts(self) -> Iterator[str]:
        return (value for cells in self.values.values() for value in cells.values() if isinstance(value, str))


def files_in(folder: Path) -> list[Path]:
    """At any depth, without lock files and what file managers leave about."""
    if not folder.is_dir():
        problem = "is a file. Give the folder that holds it" if folder.exists() else "does not exist. Check the path"
        raise InputError(f"The folder {folder} {problem}.")
    return sorted(
        path
        for path in folder.rglob("*")
        if not any(part.startswith((".", "~$")) or part.lower() in _LITTER for part in path.relative_to(folder).parts)
        and (path.is_file() or not path.exists())  # A broken link is someone's missing homework.
    )


def read_saved(path: Path) -> Saved:
    import python_calamine as calamine

    try:
        if path.stat().st_size > _MOST_BYTES:
            raise Unmarkable(_TOO_LARGE)
        content = path.read_bytes()
    except OSError as error:
        raise Unmarkable(f"It cannot be read: {error.strerror}.") from None
    if not content:
        raise Unmarkable("It is empty.")
    try:
        content, is_xlsx = _unpacked(content, path)
        book = calamine.load_workbook(io.BytesIO(content))
        sheets = [one.name for one in book.sheets_metadata if one.typ == calamine.SheetTypeEnum.WorkSheet]
        values = {name: _cells(book.get_sheet_by_name(name, load_merged_cells=False)) for name in sheets}
        formulas = {
            sheet.name: {
                address: sheet.formula(index)
                for index, address in enumerate(zip(sheet.rows, sheet.columns, strict=True))
                if index not in sheet.arrays
            }
            for sheet in (read_workbook(path).sheets if is_xlsx else ())
        }
    except (Unmarkable, KeyboardInterrupt):
        raise
    except BaseException as error:  # It can fail in zip, zlib, XML or calamine, whose panic is not an Exception.
        raise Unmarkable(_SPRAWLING if is_too_sprawling(error) else _DAMAGED) from None
    return Saved(values, {name: formulas.get(name, {}) for name in values})


def _cells(sheet: Any) -> Cells:
    rows = sheet.to_python(skip_empty_area=False, nrows=_MOST_ROWS, preserve_errors=True)
    return {
        (row, column): _plain(value)
        for row, line in enumerate(rows, 1)
        for column, value in enumerate(line, 1)
        if value != ""
    }


def _plain(value: object) -> float | str:
    """Whatever is not a number that a cell can hold is words: an error, a date, TRUE."""
    if isinstance(value, float | int) and not isinstance(value, bool) and math.isfinite(value):
        return float(value)
    return str(value)


def _unpacked(content: bytes, path: Path) -> tuple[bytes, bool]:
    """What calamine is to read, and whether it is .xlsx."""
    if not content.startswith(b"PK"):
        return content, False
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        names = package.namelist()
        if path.suffix.lower() == ".zip" and not {"[Content_Types].xml", "mimetype"}.intersection(names):
            raise Unmarkable("It is a zip archive. Unpack it here, and mark again.")
        if sum(part.file_size for part in package.infolist()) > _MOST_BYTES:
            raise Unmarkable(_TOO_LARGE)
        if "content.xml" not in names:
            return content, "xl/workbook.xml" in names
        # Gnumeric indents an .ods file, and calamine refuses that.
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as plain:
            for name in names:
                plain.writestr(name, re.sub(rb">\s*\n\s*<", b"><", package.read(name)))
        return copy.getvalue(), False
