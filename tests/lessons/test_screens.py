"""Every lesson is on one screen, in formulas that a person would have typed, with a tested "Try this"."""

import re

import openpyxl
import pytest
from screens import filled, off_screen, try_this
from support import ROOT, all_cells, sweep

import cellgrad
from cellgrad.lessons.catalogue import LESSONS, VOLUMES

FILES = [volume.file_name for volume in VOLUMES]
LONGEST_FORMULA = 120


@sweep("name", FILES, quick=["NN.xlsx"])
def test_a_lesson_fits_a_laptop_and_its_chart_a_projector(built, name):
    sheets = [sheet for sheet in openpyxl.load_workbook(built / name) if try_this(sheet)]
    assert sheets
    assert {sheet.title: found for sheet in sheets if (found := off_screen(sheet))} == {}


@sweep("name", LESSONS, quick=slice(1))
def test_a_lesson_opens_on_a_sheet_with_something_to_try(built, name):
    sheet = cellgrad.show(name).lines[0].sheet
    book = openpyxl.load_workbook(built / LESSONS[name].file_name, read_only=True)
    assert any(str(cell.value).startswith("Try this") for cell in filled(book[sheet]))


@pytest.mark.parametrize("name", FILES)
def test_no_formula_for_a_number_is_long(built, name):
    values = all_cells(built / name, values=True)
    long = {
        cell: formula
        for cell, formula in all_cells(built / name).items()
        if cell[0] not in ("Checks", "Chart data")
        and not isinstance(values.get(cell, ""), str)
        and len(str(formula)) > LONGEST_FORMULA
    }
    assert dict(list(long.items())[:3]) == {}


@pytest.mark.parametrize("name", FILES)
def test_every_try_this_has_a_test_and_an_answer(built, name):
    sheets = [cell[0] for cell, value in all_cells(built / name).items() if str(value).startswith("Try this")]
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests/lessons").glob("test_try_*.py"))
    tested = "".join(re.findall(rf'@tries\(\s*"{re.escape(name)}",([^)]*)\)', tests))
    notes = (ROOT / "docs/teaching.md").read_text("utf-8").partition(f"## {name}\n")[2].partition("\n## ")[0]
    assert [sheet for sheet in sheets if f'"{sheet}"' not in tested or f"| {sheet} |" not in notes] == []
