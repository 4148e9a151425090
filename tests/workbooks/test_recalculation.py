import re
import subprocess
import sys

import openpyxl
import pytest
from support import ENGINES

from cellgrad.errors import InputError
from cellgrad.layout.addresses import moved
from cellgrad.verification import recalculation
from cellgrad.verification.stored import ErrorValue


def recalculate(path, engine="ironcalc"):
    (result,) = recalculation.recalculate_all([path], engine)
    return result


def save(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


@pytest.mark.parametrize("engine", ENGINES)
def test_every_kind_of_value_is_calculated_and_the_file_is_left_alone(tmp_path, engine):
    formulas = ["=Inputs!A1*2", '="a"&Inputs!A1', "=Inputs!A1>1", "=1/0", '=""', '="#DIV/0!"']
    path = save(tmp_path / "a book's é #1.xlsx", Inputs=[[1.5]], Results=[formulas])
    before = path.read_bytes()

    result = recalculate(path, engine)

    values = [result.value("Results", 1, column) for column in range(1, 7)]
    assert values == [3.0, "a1.5", True, "#DIV/0!", "", "#DIV/0!"]
    assert [type(value) for value in values] == [float, str, bool, ErrorValue, str, str]
    assert result.value("Inputs", 1, 1) is None
    assert not result.doubts
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_deep_chain_across_two_sheets(tmp_path):
    depth = 20_000
    first = [[f"=Second!A{row + 1}+1"] for row in range(1, depth + 1)]
    second = [[f"=First!A{row}"] for row in range(1, depth + 1)]
    result = recalculate(save(tmp_path / "chain.xlsx", First=first, Second=second))
    assert result.value("First", 1, 1) == depth


def test_doubt_spreads_to_exactly_the_areas_that_hold_the_cell(tmp_path):
    spans = [(first, last) for first in range(1, 12) for last in range(first, 12)]
    column = [["=RAND()" if row == 6 else row] for row in range(1, 12)]
    sums = [[f"=SUM(Data!A{first}:B{last})", f"=SUM(Data!B{first}:C{last})"] for first, last in spans]
    result = recalculate(save(tmp_path / "areas.xlsx", Data=column, Sums=sums))
    expected = {(1, 2 * row) for row, (first, last) in enumerate(spans) if first <= 6 <= last}
    assert set(result.doubts) == {(0, 0), *expected}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("A1+$A1+A$1+$A$1", "B3+$A3+B$1+$A$1"),
        ("SUM(Z:Z,1:2,A1:B2)", "SUM(AA:AA,3:4,B3:C4)"),
        ("LOG10(A1)&\"A1\"&'Q1 A1'!A1&Q1!A1", "LOG10(B3)&\"A1\"&'Q1 A1'!B3&Q1!B3"),
        ("1E5+rate_1+Sales[Q1]", "1E5+rate_1+Sales[Q1]"),
    ],
)
def test_a_shared_formula_moves_only_its_relative_references(formula, expected):
    assert moved(formula, 2, 1) == expected


def test_unknown_names_are_refused_with_the_choices(tmp_path):
    path = save(tmp_path / "one.xlsx", Only=[["=1"]])
    with pytest.raises(InputError, match="ironcalc, libreoffice"):
        recalculate(path, "excel")
    with pytest.raises(InputError, match="Choose from: Only"):
        recalculate(path).value("Other", 1, 1)


def test_absent_libreoffice_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(recalculation, "_SOFFICE_PLACES", [str(tmp_path / "soffice")])
    with pytest.raises(InputError, match="LibreOffice was not found"):
        recalculate(save(tmp_path / "one.xlsx", Only=[["=1"]]), "libreoffice")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("ironcalc.load_from_xlsx = lambda path: ironcalc.test_panic()", "IronCalc cannot recalculate"),
        ("os._exit(139)", "it crashed"),
        ("time.sleep(60)", "did not end in"),
    ],
)
def test_an_engine_that_panics_crashes_or_hangs_is_a_refusal(tmp_path, monkeypatch, fault, message):
    start = subprocess.Popen

    def sabotaged(command, **options):
        prelude = f"import ironcalc, os, time; {fault}; from "
        return start([re.sub("^from ", prelude, str(word)) for word in command], **options)

    monkeypatch.setattr(subprocess, "Popen", sabotaged)
    if "sleep" in fault:
        monkeypatch.setattr(recalculation, "MAX_SECONDS_PER_FILE", 0.1)
    with pytest.raises(InputError, match=message) as refusal:
        recalculate(save(tmp_path / "one.xlsx", Only=[["=1"]]))
    assert len(str(refusal.value).splitlines()) <= 2


def test_the_time_limit_does_not_wait_on_a_pipe(tmp_path, monkeypatch):
    """On Windows, `communicate` writes its input before it starts to count."""
    communicate, sent = subprocess.Popen.communicate, []

    def watched(process, input=None, timeout=None):
        sent.append((input, timeout))
        return communicate(process, input, timeout)

    monkeypatch.setattr(subprocess.Popen, "communicate", watched)
    assert recalculate(save(tmp_path / "one.xlsx", Only=[["=1"]])).value("Only", 1, 1) == 1
    assert sent == [(None, recalculation.MAX_SECONDS_PER_FILE)]


@pytest.mark.libreoffice
def test_without_ironcalc_the_other_engine_is_named_and_works(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ironcalc", None)
    monkeypatch.setitem(recalculation.ENGINES, "ironcalc", recalculation._ironcalc)
    path = save(tmp_path / "one.xlsx", Only=[["=1"]])
    with pytest.raises(InputError, match="--engine libreoffice"):
        recalculate(path)
    assert recalculate(path, "libreoffice").value("Only", 1, 1) == 1


@pytest.mark.ironcalc
def test_ironcalc_needs_no_slow_import(tmp_path):
    program = (
        "import sys; from cellgrad.commands.verify import verify; str(verify(sys.argv[1])); "
        "print(sorted({'numpy', 'pandas', 'openpyxl'} & sys.modules.keys()))"
    )
    path = save(tmp_path / "one.xlsx", Only=[["=1"]])
    assert subprocess.check_output([sys.executable, "-c", program, path], text=True).strip() == "[]"


def test_a_coloured_blank_saved_by_openpyxl_is_blank(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"].number_format, book.active["B1"] = "0.00", "=COUNT(A1)"
    book.save(tmp_path / "blank.xlsx")
    assert recalculate(tmp_path / "blank.xlsx").value("Sheet", 1, 2) == 0
