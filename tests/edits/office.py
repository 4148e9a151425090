"""Edits workbooks in a real LibreOffice, as a person would. It needs the Python that has LibreOffice's `uno`.

Standard input is a JSON list of {"file", "edits"}. For each, after a full recalculation, standard output has every
sheet's `values` and those of the defined `names`. An error is null. Rows and columns count from 1.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import uno
from com.sun.star.beans import PropertyValue
from com.sun.star.connection import NoConnectException
from com.sun.star.table import TableSortField


def properties(**values):
    return tuple(PropertyValue(name, 0, value, 0) for name, value in values.items())


def cells(sheet, top, left, bottom, right):
    return sheet.getCellRangeByPosition(left - 1, top - 1, right - 1, bottom - 1)


def put(sheet, row, column, value):
    cell = sheet.getCellByPosition(column - 1, row - 1)
    if value is None:
        cell.setFormula("")
    elif isinstance(value, str):
        cell.setString(value)
    else:
        cell.setValue(value)


def type_in(sheet, row, column, keys):
    """The program decides what the keys mean, by the cell's format."""
    sheet.getCellByPosition(column - 1, row - 1).setPropertyValue("FormulaLocal", keys)


def sort(sheet, top, left, bottom, right, by, ascending):
    field = TableSortField()
    field.Field, field.IsAscending = by - left, ascending
    fields = uno.Any("[]com.sun.star.table.TableSortField", (field,))
    cells(sheet, top, left, bottom, right).sort(properties(SortFields=fields, ContainsHeader=False))


EDITS = {
    "put": put,
    "type": type_in,
    "sort": sort,
    "insert": lambda sheet, row: sheet.Rows.insertByIndex(row - 1, 1),
    "delete": lambda sheet, row: sheet.Rows.removeByIndex(row - 1, 1),
    "fill down": lambda sheet, *area: cells(sheet, *area).fillAuto(0, 1),
}


def used(sheet):
    cursor = sheet.createCursor()
    cursor.gotoEndOfUsedArea(False)
    return cells(sheet, 1, 1, cursor.RangeAddress.EndRow + 1, cursor.RangeAddress.EndColumn + 1)


def edited(desktop, job):
    book = desktop.loadComponentFromURL(Path(job["file"]).as_uri(), "_blank", 0, properties(Hidden=True))
    for kind, sheet, *arguments in job["edits"]:
        EDITS[kind](book.Sheets.getByName(sheet), *arguments)
    book.calculateAll()
    found = {"values": {sheet.Name: used(sheet).getDataArray() for sheet in book.Sheets}, "names": {}}
    for name in book.NamedRanges.ElementNames:
        if area := book.NamedRanges.getByName(name).ReferredCells:
            found["names"][name] = [value for row in area.getDataArray() for value in row]
    book.close(True)
    return found


def connect(address):
    local = uno.getComponentContext()
    resolver = local.ServiceManager.createInstanceWithContext("com.sun.star.bridge.UnoUrlResolver", local)
    for _ in range(600):
        try:
            context = resolver.resolve(f"uno:{address}StarOffice.ComponentContext")
        except NoConnectException:
            time.sleep(0.1)
        else:
            return context.ServiceManager.createInstanceWithContext("com.sun.star.frame.Desktop", context)
    raise SystemExit("LibreOffice did not start.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        address = f"pipe,name=cellgrad{os.getpid()};urp;"
        profile = f"-env:UserInstallation={Path(scratch, 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", "--norestore", f"--accept={address}"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL):
            desktop = connect(address)
            try:
                json.dump([edited(desktop, job) for job in json.load(sys.stdin)], sys.stdout)
            finally:
                desktop.terminate()
