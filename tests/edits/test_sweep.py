"""Honest when edited: seeded edits of every kind of workbook, made and recalculated in LibreOffice.

What counts as an input, a result or hidden is read from the file, as a person would see it.
"""

import math
import random
import re

import numpy as np
import openpyxl
import pytest
from support import FLOWERS, ROOT, edited_in_libreoffice, sweep, write_idx

import cellgrad
from cellgrad.lessons.catalogue import VOLUMES

pytestmark = pytest.mark.uno
YELLOW = "FFFFF3C4"
TRAINING = {"hidden": 2, "epochs": 2, "batch_size": 20}
LINE = {"x": "height cm", "y": "leaf length cm"}


def digit(path, recipe="blog-relu-128", shape=(6, 5)):
    random = np.random.default_rng(0)
    write_idx(path.parent, random.integers(255, size=(60, *shape)), np.arange(60) % 3, 10)
    cellgrad.mnist(recipe, data=path.parent, hidden=4, epochs=1, quiet=True).to_excel(path.parent)[1].rename(path)


MAKERS = {
    **{
        volume.file_name: lambda path, volume=volume: cellgrad.show(next(iter(volume.lessons))).to_excel(path)
        for volume in VOLUMES
    },
    "the book's descent": lambda path: cellgrad.descent(batch_size=2, learning_rate=0.004, output=path),
    "scaled descent": lambda path: cellgrad.descent(FLOWERS, **LINE, epochs=3, output=path),
    "backprop": lambda path: cellgrad.backprop(layers=[4, 3, 4, 3], loss="cce", batch_size=2, output=path),
    "classes": lambda path: cellgrad.train(FLOWERS, "species", **TRAINING, dropout=0.1, patience=2, output=path),
    "numbers": lambda path: cellgrad.train(FLOWERS, "height cm", **TRAINING, output=path),
    "recorded": lambda path: cellgrad.train(FLOWERS, "species", hidden=2, epochs=9, max_formulas=9000, output=path),
    "export": lambda path: cellgrad.export(ROOT / "golden/model.keras", np.eye(6)[:4], output=path),
    "digit": digit,
    "convolutional digit": lambda path: digit(path, "convolutional", (16, 17)),
}
CAUSES = {
    "blank": "empty|not a number",
    "text": "not a number|unknown label",
    "insert": "inserted",
    "append": "added below",
    "delete": "deleted",
    "sort": "sorted",
}
RESULTS = ("final_a", "final_b", "best_a", "best_b", "final_loss", "new_loss", "prediction", "outputs", "answer")


class Workbook:
    def __init__(self, path):
        self.book = openpyxl.load_workbook(path)
        self.inputs = {
            sheet.title: found
            for sheet in self.book
            if (found := {(cell.row, cell.column): cell.value for row in sheet.rows for cell in row if is_input(cell)})
        }

    def is_formula(self, sheet, row, column):
        return self.book[sheet].cell(row, column).data_type == "f"

    def masks(self, sheet):
        """The areas whose numbers a conditional format replaces, each with the formula that turns it on."""
        return [
            (area, rule.formula[0])
            for condition in self.book[sheet].conditional_formatting
            for rule in condition.rules
            if rule.dxf and rule.dxf.numFmt and not re.search("[0#]", rule.dxf.numFmt.formatCode)
            for area in condition.sqref.ranges
        ]


def is_input(cell):
    return cell.fill.fgColor.rgb == YELLOW and cell.value != "type here" and cell.data_type != "f"


def is_hidden(masks, rows, row, column):
    for area, formula in masks:
        if area.min_row <= row <= area.max_row and area.min_col <= column <= area.max_col:
            if banner := re.fullmatch(r'LEFT\(\$(\w)\$(\d+),1\)="✗"', formula):
                if rows[int(banner[2]) - 1][ord(banner[1]) - 65].startswith("✗"):
                    return True
            elif rows[row - 1][openpyxl.utils.column_index_from_string(re.match(r"\$([A-Z]+)", formula)[1]) - 1] != "✓":
                return True
    return False


def edits_of(workbook, seeded):
    """(kind, sheet, row, steps) for each sheet that has inputs: a slip in a cell, and a change to a table's rows."""
    for sheet, cells in workbook.inputs.items():
        filled = [cell for cell, value in cells.items() if value is not None]
        for kind, value in (("blank", None), ("text", seeded.choice(["many", "12", " ", "1,5"]))):
            row, column = seeded.choice(filled if value is None else list(cells))
            yield kind, sheet, row, [("put", sheet, row, column, value)]
        stacked = [(row, column) for row, column in filled if (row - 1, column) in filled]
        if not stacked or sheet == "Predict":
            continue  # A row of Predict is a case of its own, or one cell.
        row, column = seeded.choice(stacked)
        copied = [(across, value) for (down, across), value in cells.items() if down == row]
        yield "insert", sheet, row, [("insert", sheet, row), *(("put", sheet, row, *cell) for cell in copied)]
        yield "delete", sheet, row, [("delete", sheet, row)]
        if sheet.startswith(("Data", "Layer", "First batch")):
            end = max(down for down, across in filled if across == column) + 1
            yield "append", sheet, end, [("put", sheet, end, *cell) for cell in copied]
        if sheet.startswith("Layer"):
            yield "sort", sheet, row, [("sort", sheet, min(filled)[0], 1, *max(filled), 1, False)]
        if sheet == "batch size 1":
            yield "sort", sheet, row, [("sort", sheet, 4, 6, 13, 17, 6, False)]


def as_before(rows, kind, row):
    """A sheet's rows in the places that they had before the edit."""
    if kind == "insert":
        return rows[: row - 1] + rows[row:]
    return [*rows[: row - 1], [], *rows[row - 1 :]] if kind == "delete" else rows


def has_moved(old, new):
    return isinstance(new, float) and not (
        isinstance(old, float) and math.isclose(old, new, rel_tol=1e-9, abs_tol=1e-9)
    )


def texts(found):
    sheets = (rows for sheet, rows in found["values"].items() if sheet != "Checks")
    return {value for rows in sheets for row in rows for value in row if isinstance(value, str)}


@sweep("name", MAKERS, quick=["export"])
def test_an_edit_that_cannot_be_followed_gives_words_and_no_new_number(name, tmp_path):
    MAKERS[name](path := tmp_path / "a.xlsx")
    workbook, seeded = Workbook(path), random.Random(name)
    edits = list(edits_of(workbook, seeded))
    edits = seeded.sample(edits, min(len(edits), 14))
    before, *outcomes = edited_in_libreoffice((path, []), *((path, steps) for *_, steps in edits))
    assert not [words for words in texts(before) if words.startswith("✗ A")]
    for (kind, edited_sheet, edited_row, steps), after in zip(edits, outcomes, strict=True):
        said = " | ".join(texts(after) - texts(before))
        assert re.search(CAUSES[kind], said), (steps, said)
        assert not re.search("learning rate (each|and|so|,)|blew up|blows up", said), (steps, said)
        for result in set(RESULTS) & set(after["names"]):
            pairs = zip(before["names"][result], after["names"][result], strict=False)
            assert not [new for old, new in pairs if new is None or has_moved(old, new)], (steps, result)
        for sheet, rows in after["values"].items():
            rows, masks = as_before(rows, kind, edited_row) if sheet == edited_sheet else rows, workbook.masks(sheet)
            on_show = [
                (sheet, row, column)
                for row, pair in enumerate(zip(before["values"][sheet], rows, strict=False), 1)
                for column, (old, new) in enumerate(zip(*pair, strict=False), 1)
                if has_moved(old, new)
                and workbook.is_formula(sheet, row, column)
                and sheet != "Checks"
                and not is_hidden(masks, rows, row, column)
            ]
            assert on_show == [], steps
