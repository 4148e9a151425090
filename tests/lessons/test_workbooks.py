import re

import openpyxl
import pandas as pd
import pytest
from support import ENGINES, ROOT, all_cells, assert_proved, close, recalculated, rewritten, sweep, typed_into

import cellgrad
from cellgrad.lessons.catalogue import LESSONS, VOLUMES
from cellgrad.maths.losses import LOSSES

FILES = [volume.file_name for volume in VOLUMES]


@pytest.mark.parametrize("engine", ENGINES)
def test_every_formula_recalculates_to_its_stored_value(built, engine):
    assert_proved(*(built / name for name in FILES), *(ROOT / "examples").glob("*.xlsx"), engine=engine)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_planted_wrong_value_is_caught(built, tmp_path, engine):
    def plant(xml):
        return re.sub(rb'(<c r="P16".*?<v>)[^<]*', rb"\g<1>999", xml, count=1)

    result = cellgrad.verify(
        rewritten(built / "NN.xlsx", tmp_path / "a.xlsx", "xl/worksheets/sheet2.xml", plant), engine=engine
    )
    assert [(problem.sheet, problem.cell) for problem in result.problems] == [("Forward pass", "P16")]


@pytest.mark.parametrize("name", FILES)
def test_the_committed_workbooks_are_current(built, name):
    """If this fails after a deliberate change, run `cellgrad build`."""
    committed = ROOT / "workbooks" / name
    assert all_cells(committed) == all_cells(built / name)
    assert all_cells(committed, values=True) == close(all_cells(built / name, values=True))


def test_pandas_reads_the_numbers(built):
    table = pd.read_excel(
        built / "gradient descent batch size.xlsx", "batch size 1", header=2, usecols="F:Q", nrows=10, engine="openpyxl"
    )
    assert table.to_numpy(float) == close(cellgrad.descent().table.to_numpy())


def test_the_ticks_say_when_the_inputs_are_no_longer_the_books(built, tmp_path):
    before = [
        value for (sheet, *_), value in all_cells(built / "NN.xlsx", values=True).items() if sheet == "Forward pass"
    ]
    assert (before.count("✓"), before.count("The inputs are the book's.")) == (12, 1)
    (result,) = recalculated(typed_into(built / "NN.xlsx", {("Forward pass", 21, 13): -0.9}, tmp_path / "a.xlsx"))
    after = result.values[1]
    assert (after.count("✓"), after.count("–"), after.count("✗")) == (9, 3, 0)
    assert "The inputs are no longer the book's." in after


def test_the_lessons_make_their_points(built):
    def captions(name):
        return " ".join(value for value in all_cells(built / name, values=True).values() if isinstance(value, str))

    assert "9 of 9 exact" in captions("chain rule.xlsx")
    assert "25 of 25 exact" in captions("chain rule.xlsx")
    assert "is 0.00 for two layers" in captions("activations.xlsx")
    free, first, second = map(
        float,
        re.search(r"is (\S+) with no penalty, (\S+) with L1 and (\S+) ", captions("regularization.xlsx")).groups(),
    )
    assert max(first, second) < free / 2
    assert "blows up" not in captions("optimizers.xlsx")
    assert sum(line.what == "loss E" for line in cellgrad.show("losses").lines) == len(LOSSES)
    learned = [line.value for line in cellgrad.show("xor").lines if (line.sheet, line.what) == ("Learned", "output")]
    assert learned == pytest.approx([0, 1, 1, 0], abs=0.05)


@pytest.mark.libreoffice
@pytest.mark.slow
def test_extreme_inputs_give_no_error_cell(built, tmp_path):
    def cell(lesson, what, index):
        line = [line for line in cellgrad.show(lesson).lines if line.what == what][index]
        return (line.sheet, *openpyxl.utils.coordinate_to_tuple(line.cell))

    sums = {
        cell("activations", "sums", 0): -50,
        cell("activations", "sums", 1): 50,
        cell("activations", "sum z", 0): -50,
    }
    predictions = {
        cell("losses", "prediction p", index): value
        for index, value in ((0, 350), (2, -350), (3, 1e-9), (5, 1e6), (6, -1e6), (9, 1e-9), (11, 0.999999))
    }
    paths = [
        typed_into(built / name, changes, tmp_path / name)
        for name, changes in (("activations.xlsx", sums), ("losses.xlsx", predictions))
    ]
    values = [
        value for result in recalculated(*paths, engine="libreoffice") for sheet in result.values for value in sheet
    ]
    assert len(values) > 500
    assert not [value for value in values if isinstance(value, str) and value.startswith(("#", "Err"))]


@sweep("name", LESSONS, quick=slice(0, None, 4))
def test_show_prints_every_lesson(name):
    shown = cellgrad.show(name)
    assert "Try this" in str(shown)
    assert shown.table["working"].str.contains("=").any()


def test_show_fills_in_the_numbers():
    assert "1 × 0.8 + 1 × 0.2 = 1\n" in str(cellgrad.show("forward"))
    assert list(cellgrad.show().table["lesson"]) == list(LESSONS)


def test_build_writes_nothing_if_one_workbook_has_been_typed_into(built, tmp_path):
    typed_into(built / "XOR.xlsx", {("By hand", 1, 2): "My notes"}, tmp_path / "XOR.xlsx")
    with pytest.raises(cellgrad.InputError, match=r"XOR\.xlsx has been changed"):
        cellgrad.build(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["XOR.xlsx"]
