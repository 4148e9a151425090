"""Gnumeric as a further engine for the lessons. openpyxl reads both its results and ours."""

import re
import subprocess

import pytest
from support import all_cells, close, rewritten

from cellgrad.lessons.catalogue import VOLUMES

pytestmark = [pytest.mark.gnumeric, pytest.mark.filterwarnings("ignore:Workbook contains no default style")]


def disagreements(path, folder):
    """The formulas whose stored value is not Gnumeric's, each with both values."""
    copy = folder / "recalculated.xlsx"
    subprocess.run(["ssconvert", "--recalc", path, copy], capture_output=True, check=True)
    formulas, kept = (
        {cell for cell, value in all_cells(one).items() if str(value)[0:1] == "="} for one in (path, copy)
    )
    assert formulas
    # Gnumeric drops a formula that it cannot read, and may keep its stored value.
    assert formulas - kept == set()
    stored, found = all_cells(path, values=True), all_cells(copy, values=True)
    pairs = {cell: (stored.get(cell, ""), found.get(cell, "")) for cell in formulas}
    return {cell: (ours, theirs) for cell, (ours, theirs) in pairs.items() if ours != theirs and close(ours) != theirs}


@pytest.mark.parametrize("name", [volume.file_name for volume in VOLUMES])
@pytest.mark.slow
def test_every_formula_recalculates_to_its_stored_value(built, tmp_path, name):
    assert disagreements(built / name, tmp_path) == {}


def test_a_planted_wrong_value_is_caught(built, tmp_path):
    def plant(xml):
        return re.sub(rb'(<c r="P16".*?<v>)[^<]*', rb"\g<1>999", xml, count=1)

    planted = rewritten(built / "NN.xlsx", tmp_path / "a.xlsx", "xl/worksheets/sheet2.xml", plant)
    right = all_cells(built / "NN.xlsx", values=True)["Forward pass", 16, 16]
    assert disagreements(planted, tmp_path) == {("Forward pass", 16, 16): (999, close(right))}
