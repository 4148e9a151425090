"""As a teacher: hand out worksheets, get them back in every state, and mark them."""

import json
import re
import shutil
import subprocess
from functools import partial

import numpy as np
import openpyxl
import pytest
from openpyxl.utils import coordinate_to_tuple
from support import ENGINES, ROOT, all_cells, assert_proved, close, named, recalculated, rewritten, sweep, typed_into

import cellgrad
from cellgrad.cli.main import run
from cellgrad.commands.exercise.topics import TOPICS
from cellgrad.commands.mark import calculating


class Homework:
    """One worksheet and its key, with a folder to hand it in to."""

    def __init__(self, folder, topic="backpropagation", **options):
        self.keys, self.returned = folder / "keys", folder / "returned"
        self.returned.mkdir(exist_ok=True)
        result = cellgrad.exercise(topic, output=folder / "out", keys=self.keys, **options)
        self.worksheet, self.key = result.files[:2]
        rows = result.table[result.table.seed == result.seeds[0]].itertuples()
        self.answers = {(row.sheet, *coordinate_to_tuple(row.cell)): round(row.answer, 3) for row in rows}
        self.formulas = {cell: formula for cell, formula in all_cells(self.key).items() if cell in self.answers}
        self.last = [cell for cell in self.answers if cell[0] == "Problem 4"]
        self.givens = [
            cell
            for cell, value in all_cells(self.worksheet).items()
            if cell[0].startswith("Problem") and not isinstance(value, str)
        ]
        self.full = len(self.answers)

    def hand_in(self, file, typed):
        (self.returned / file).parent.mkdir(parents=True, exist_ok=True)
        return typed_into(self.worksheet, typed, self.returned / file)

    def marked(self, **options):
        return cellgrad.mark(self.returned, self.keys, **options)

    def scores(self):
        return {student["file"]: student["score"] for student in self.marked().students}


@pytest.fixture
def homework(tmp_path):
    return Homework(tmp_path)


def muddled(homework, random, share):
    """Right formulas, with this share of slips, blanks, words, zeros and decimal commas among them."""
    typed = {}
    for cell, answer in homework.answers.items():
        faults = [None, "?", 0, 1, -answer, answer + 0.1, str(answer).replace(".", ","), answer, "=1/0"]
        typed[cell] = faults[random.integers(len(faults))] if random.random() < share else homework.formulas[cell]
    return typed


def assert_marks_as_shown(homework, shares, engine):
    random = np.random.default_rng(0)
    paths = [homework.hand_in(f"{share}.xlsx", muddled(homework, random, share)) for share in shares]
    shown = {
        path.name: [
            sum(marked.value(sheet, row, column + 1) == "✓" for sheet, row, column in homework.answers if sheet == name)
            for name in (f"Problem {number}" for number in (1, 2, 3, 4))
        ]
        for path, marked in zip(paths, recalculated(*paths, engine=engine), strict=True)
    }
    assert {student["file"]: student["problems"] for student in homework.marked().students} == shown
    assert len({tuple(marks) for marks in shown.values()}) > 1


@sweep("level", [1, 2, 3], quick=[2])
@sweep("topic", TOPICS, quick=["forward"])
def test_the_marks_are_those_that_the_worksheet_shows(tmp_path, topic, level):
    assert_marks_as_shown(Homework(tmp_path, topic, level=level), (0.2, 0.7), "ironcalc")


@pytest.mark.libreoffice
@pytest.mark.slow
def test_the_marks_are_those_that_libreoffice_shows(tmp_path):
    assert_marks_as_shown(Homework(tmp_path, "nudge"), (0.1, 0.3, 0.6, 1), "libreoffice")


def test_a_test_is_marked_by_the_same_rule(tmp_path):
    test = Homework(tmp_path, "nudge", no_marks=True)
    test.hand_in("right.xlsx", test.answers)
    test.hand_in("slip.xlsx", test.formulas | {test.last[0]: 0.3})
    test.hand_in("zeros.xlsx", dict.fromkeys(test.answers, 0))
    assert test.scores() == {"right.xlsx": test.full, "slip.xlsx": test.full - 1, "zeros.xlsx": 0}


@pytest.mark.slow
def test_every_kind_of_worksheet_finds_its_own_key(tmp_path):
    kinds = [Homework(tmp_path, "descent", level=level, no_marks=test) for level in (1, 2, 3) for test in (False, True)]
    for number, kind in enumerate(kinds):
        kind.hand_in(f"{number}.xlsx", kind.answers)
    assert [(one["worksheet"] + " key", one["score"], one["notes"]) for one in kinds[0].marked().students] == [
        (kind.key.stem, kind.full, []) for kind in kinds
    ]


def test_tampering_earns_nothing(tmp_path):
    homework, other = Homework(tmp_path), Homework(tmp_path, seed=1)
    ticks = {(sheet, row, column + 1): "✓" for sheet, row, column in homework.answers}
    ledger = {
        cell: "✓"
        for cell, value in all_cells(homework.worksheet).items()
        if cell[0] == "Marking" and cell[1] > 12 and str(value).startswith("=")
    }
    front = {cell: value for cell, value in all_cells(other.worksheet).items() if cell[0] == "Score"}
    zeros = dict.fromkeys(homework.answers, 0)
    homework.hand_in("givens.xlsx", dict.fromkeys(homework.givens, 0) | zeros)
    homework.hand_in("marks.xlsx", ticks | ledger | {"score": 99} | zeros)
    homework.hand_in("number.xlsx", front | zeros | {homework.givens[0]: 7})
    marks = {
        cell: f'=IF({openpyxl.utils.get_column_letter(cell[2] + 1)}{cell[1]}="✓",1,2)' for cell in homework.answers
    }
    homework.hand_in("circular.xlsx", marks)
    homework.hand_in("pointing.xlsx", dict.fromkeys(homework.answers, "=Marking!C12"))
    shutil.copy(homework.key, homework.returned / "key.xlsx")
    result = homework.marked()
    students = {student["file"]: student for student in result.students}
    assert {file: student["score"] for file, student in students.items()} == dict.fromkeys(
        ["givens.xlsx", "marks.xlsx", "number.xlsx", "circular.xlsx", "pointing.xlsx"], 0
    )
    assert {student["worksheet"] for student in students.values()} == {"backpropagation 0"}
    assert f"{len(homework.givens)} given numbers differ from the key." in students["givens.xlsx"]["notes"]
    assert result.unmarked == {"key.xlsx": "It is a key, not a worksheet."}


def test_a_typed_formula_is_calculated_afresh(homework, tmp_path):
    first, second = homework.last[:2]

    def storing(value, path):
        """In Problem 4's first answer, which is the sheet's only bare number as a formula."""
        plant = partial(re.sub, rb"(<f>[-\d.]+</f>)<v ?/?>(</v>)?", rb"\1<v>%r</v>" % value)
        rewritten(path.rename(tmp_path / "moved.xlsx"), path, "xl/worksheets/sheet5.xml", plant)
        assert all_cells(path, values=True)[first] == value

    right = homework.answers[first]
    storing(right, homework.hand_in("stale and wrong.xlsx", {first: "=77"}))
    storing(77, homework.hand_in("stale and right.xlsx", {first: f"={right}"}))
    homework.hand_in("scratch.xlsx", {("Score", 40, 1): right, first: "=Score!A40", second: "=NOSUCH(1)"})
    assert homework.scores() == {"stale and wrong.xlsx": 0, "stale and right.xlsx": 1, "scratch.xlsx": 1}
    assert "1 typed formula could not be calculated." in str(homework.marked())


def test_what_only_looks_like_a_number_earns_nothing(homework):
    for number, value in enumerate(
        ["nan", "NaN", "inf", "-Infinity", "1e999", 1e308, True, " ", "=1e308*10", "1/2/2020"]
    ):
        homework.hand_in(f"{number}.xlsx", dict.fromkeys(homework.answers, value))
    path = homework.hand_in("a.xlsx", dict.fromkeys(homework.answers, 777))
    for word in (b"NaN", b"INF"):
        plant = partial(re.sub, rb">777<", b">%b<" % word)
        rewritten(path, homework.returned / f"{word.decode()}.xlsx", "xl/worksheets/sheet5.xml", plant)
    assert set(homework.scores().values()) == {0}


@pytest.mark.slow
def test_a_formula_without_end_stops_nothing(homework, monkeypatch):
    monkeypatch.setattr(calculating, "_SECONDS", 3)
    endless = (
        "=SUMPRODUCT(MMULT(SEQUENCE(900,900),MMULT(SEQUENCE(900,900),MMULT(SEQUENCE(900,900),SEQUENCE(900,900)))))"
    )
    homework.hand_in("a.xlsx", homework.answers | {homework.last[-1]: endless})
    homework.hand_in("b.xlsx", homework.formulas)
    assert homework.scores() == {"a.xlsx": homework.full - 1, "b.xlsx": homework.full}


@sweep(("topic", "level"), [("backpropagation", 2), ("batch", 1), ("forward", 2), ("nudge", 3)], quick=["batch"])
def test_answers_are_found_after_rows_and_columns_are_inserted(tmp_path, topic, level):
    homework, random = Homework(tmp_path, topic, level=level), np.random.default_rng(0)
    for number in range(4):
        book = openpyxl.load_workbook(path := homework.hand_in(f"{number}.xlsx", homework.answers), data_only=True)
        for sheet in book.worksheets[:5]:
            sheet.merged_cells.ranges.clear()  # openpyxl would leave them behind.
            for _ in range(2):
                sheet.insert_rows(row := int(random.integers(1, 22)), number + 1)
                sheet.insert_cols(int(random.integers(1, 20)), 4 - number)
            sheet.cell(row, 1).value = "my notes"
        book["Problem 2"].title = "done"
        book.save(path)
    assert set(homework.scores().values()) == {homework.full}


def test_a_deleted_sheet_loses_only_its_marks(homework):
    book = openpyxl.load_workbook(path := homework.hand_in("a.xlsx", homework.answers))
    del book["Problem 4"], book["Score"]
    book.save(path)
    (student,) = homework.marked().students
    assert (student["score"], student["notes"]) == (homework.full - len(homework.last), ["Problem 4 is missing."])


def typed_every_way(homework):
    commas = {cell: str(answer).replace(".", ",") for cell, answer in list(homework.answers.items())[:1]}
    return (
        homework.answers
        | commas
        | {cell: homework.formulas[cell] for cell in homework.last}
        | {homework.last[0]: 0.3, "name": "Learner Å"}
    )


@pytest.mark.libreoffice
@pytest.mark.slow
def test_files_saved_by_libreoffice(homework, tmp_path):
    path = typed_into(homework.worksheet, typed_every_way(homework), tmp_path / "a.xlsx")
    office = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless", "--convert-to"]
    for kind in ("xlsx", "ods", "xls"):
        subprocess.run([*office, kind, "--outdir", homework.returned, path], check=True, capture_output=True)
    subprocess.run([*office, "xlsx", "--outdir", tmp_path / "saved", homework.key], check=True, capture_output=True)
    students = cellgrad.mark(homework.returned, tmp_path / "saved").students
    assert [(one["name"], one["score"], len(one["notes"])) for one in students] == [
        ("Learner Å", homework.full - 1, 1)
    ] * 3


@pytest.mark.gnumeric
@pytest.mark.slow
def test_files_saved_by_gnumeric(homework, tmp_path):
    path = typed_into(homework.worksheet, typed_every_way(homework), tmp_path / "a.xlsx")
    for kind in ("xlsx", "ods", "xls"):
        subprocess.run(
            ["ssconvert", "--recalc", path, homework.returned / f"a.{kind}"], check=True, capture_output=True
        )
    assert list(homework.scores().values()) == [homework.full - 1] * 3
    assert all_cells(homework.returned / "a.xlsx", values=True)[named(path, "score")[0]] == homework.full - 1


def test_a_folder_from_a_course_system(homework, tmp_path):
    good = homework.hand_in("Learner A_101_assignsubmission_file/homework.xlsx", homework.answers)
    homework.hand_in("Learner B_102_assignsubmission_file/homework.xlsx", {"name": " =1+1 "})
    shutil.copy(good, homework.returned / "no ending")
    folder = homework.returned
    for litter in ("~$homework.xlsx", ".~lock.homework.xlsx#", ".DS_Store", "Thumbs.db", "__MACOSX/a/b.xlsx"):
        (folder / litter).parent.mkdir(parents=True, exist_ok=True)
        (folder / litter).write_text("litter")
    (folder / "cut.xlsx").write_bytes(good.read_bytes()[:9000])
    (folder / "empty.xlsx").touch()
    (folder / "essay.pdf").write_text("%PDF-1.4")
    shutil.copy(ROOT / "examples/comparison.xlsx", folder / "other.xlsx")
    shutil.copy(cellgrad.exercise("backpropagation", seed=5, output=tmp_path).files[0], folder / "no key.xlsx")
    shutil.make_archive(folder / "all", "zip", good.parent)
    result = homework.marked(output=folder / "gradebook.xlsx")
    assert [(one["name"], one["score"]) for one in result.students] == [("=1+1", 0), *[("", homework.full)] * 2]
    causes = {"all.zip": "zip archive", "cut.xlsx": "damaged", "empty.xlsx": "empty", "essay.pdf": "not an .xlsx"}
    causes |= {"no key.xlsx": "No key", "other.xlsx": "not one of these"}
    assert result.unmarked.keys() == causes.keys()
    assert [file for file, cause in causes.items() if cause not in result.unmarked[file]] == []
    book = openpyxl.load_workbook(folder / "gradebook.xlsx")
    assert [cell.data_type for row in book["Gradebook"] for cell in row if cell.value == "=1+1"] == ["s"]
    assert {cell.value for row in book["Not marked"] for cell in row} >= causes.keys()
    assert homework.marked(output=folder / "gradebook.xlsx").summary() == result.summary()


def test_what_is_handed_in_is_never_a_key_and_is_never_replaced(homework, tmp_path):
    path = homework.hand_in("a.xlsx", homework.answers)
    for source in (path, homework.key):
        with pytest.raises(cellgrad.InputError, match="another name"):
            homework.marked(output=source, force=True)
    shutil.move(homework.key, homework.returned)
    with pytest.raises(cellgrad.InputError, match="no keys"):
        cellgrad.mark(homework.returned, tmp_path)


def test_a_shared_worksheet_is_noted_only_if_each_learner_had_their_own(tmp_path):
    homework = Homework(tmp_path, "forward")
    for file in ("a.xlsx", "b.xlsx"):
        homework.hand_in(file, {})
    assert [student["notes"] for student in homework.marked().students] == [[], []]
    Homework(tmp_path, "forward", seed=1)
    assert homework.marked().students[0]["notes"] == ["Same worksheet as b.xlsx."]


@pytest.mark.parametrize("folder", sorted((ROOT / "tests/fixtures").glob("homework-*")), ids=lambda path: path.name)
def test_homework_from_earlier_releases_is_marked(folder, tmp_path):
    (key,), (worksheet,) = folder.glob("* key.xlsx"), folder.glob("* worksheet.xlsx")
    formulas = {
        (sheet.title, cell.row, cell.column): cell.value
        for sheet in openpyxl.load_workbook(key)
        for row in sheet
        for cell in row
        if cell.data_type == "f" and cell.fill.fgColor.rgb == "FFFFF3C4"
    }
    first = next(cell for cell in formulas if cell[0] == "Problem 4")
    typed_into(worksheet, formulas | {first: 0.3}, tmp_path / "a.xlsx")
    (student,) = cellgrad.mark(tmp_path, folder).students
    assert (student["score"], student["out_of"], student["notes"]) == (len(formulas) - 1, len(formulas), [])


@pytest.mark.parametrize("engine", ENGINES)
def test_the_gradebook_is_live_and_honest(tmp_path, engine):
    homework = Homework(tmp_path, "forward")
    homework.hand_in("a.xlsx", homework.answers | {"name": "A"})
    homework.hand_in("b.xlsx", homework.formulas | {"name": "B", homework.last[0]: 9, homework.last[-1]: None})
    result = homework.marked(output=(path := tmp_path / "gradebook.xlsx"))
    assert result.table[["name", "problem_3", "problem_4", "score"]].values.tolist() == [
        ["A", 5, 8, 16],
        ["B", 5, 6, 14],
    ]
    worst, second, third, *_ = result.summary()["steps"]
    assert [(step["asked"], step["wrong"], step["blank"]) for step in (worst, second)] == [(6, 1, 0), (8, 0, 1)]
    assert third["wrong"] + third["blank"] == 0
    assert_proved(path, engine=engine)
    (sheet, row, column), _ = scores = named(path, "scores")
    edits = [typed_into(path, {(sheet, row, column - 1): mark}, tmp_path / f"{mark}.xlsx") for mark in (3, "late")]
    changed, broken = recalculated(*edits, engine=engine)
    assert [changed.value(*cell) for cell in scores] == close([11, 14])
    assert broken.value(*scores[0]) == "not a number"
    (longer,) = recalculated(typed_into(path, {(sheet, row + 2, column - 1): 5}, tmp_path / "more.xlsx"), engine=engine)
    assert longer.value(*scores[0]) == "row added"


def test_the_command(homework, capsys):
    arguments = ["mark", str(homework.returned), "--keys", str(homework.keys), "--json"]
    assert run(arguments) == 2
    assert "no worksheets" in capsys.readouterr().err
    (homework.returned / "a.txt").write_text("my homework")
    assert run(arguments) == 1
    homework.hand_in("a.xlsx", homework.answers | {"name": "A"})
    assert run(arguments) == 0
    (student,) = json.loads(capsys.readouterr().out.splitlines()[-1])["students"]
    assert student.items() >= {"file": "a.xlsx", "name": "A", "score": homework.full, "out_of": homework.full}.items()


def test_a_stray_cell_in_the_far_corner_is_not_called_damage(homework):
    book = openpyxl.load_workbook(path := homework.hand_in("a.xlsx", homework.answers))
    book["Problem 1"]["XFD1048576"] = 1
    book.save(path)
    assert "a cell far below" in homework.marked().unmarked["a.xlsx"]
    with pytest.raises(cellgrad.InputError, match="a cell far below"):
        cellgrad.descent(path, sheet="Problem 1")
