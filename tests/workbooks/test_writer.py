import errno
import re
import shutil
import sys
import zipfile

import numpy as np
import openpyxl
import pytest
from support import ROOT, all_cells, assert_proved, rewritten, typed_into

from cellgrad import InputError
from cellgrad.engine.functions import text
from cellgrad.engine.symbols import Input
from cellgrad.layout import theme
from cellgrad.layout.sheet import Area, Workbook
from cellgrad.xlsx import cells, writer
from cellgrad.xlsx.writer import save


def column_of(values, calculate=lambda symbol: symbol):
    workbook, symbol = Workbook("Test"), Input(values)
    sheet = workbook.add_sheet("S")
    sheet.put(symbol, np.arange(1, len(values) + 1), 1, theme.EDITABLE)
    sheet.put(calculate(symbol), np.arange(1, len(values) + 1), 2, theme.CALCULATED)
    return workbook


def test_doubles_are_stored_exactly_and_denormals_as_zero(tmp_path):
    values = [0.1 + 0.2, -1.2345678901234567e-300, 1.7976931348623157e308, -1.2345678901234567e-5, 5e-324]
    found = all_cells(save(column_of(values), tmp_path / "a.xlsx"), values=True)
    assert [found["S", row, 2] for row in range(1, 6)] == [*values[:4], 0]


def test_text_stays_text(tmp_path):
    words = ["=1+1", "a<b&c", " padded ", "_x0041_", 'say "hi"', "日本語", "bell\x07", "007"]
    path = save(column_of(words, lambda symbol: text(symbol, ' "&')), tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(path)["S"]
    assert {sheet.cell(row, 1).data_type for row in range(1, 9)} == {"s"}
    assert [sheet.cell(row, 1).value for row in (1, 2, 3, 5, 6, 8)] == [words[row] for row in (0, 1, 2, 4, 5, 7)]
    assert_proved(path)


def test_a_long_table_is_the_same_whatever_the_window(tmp_path, monkeypatch):
    whole = all_cells(save(column_of(np.arange(101), np.exp), tmp_path / "a.xlsx"))
    monkeypatch.setattr(cells, "_WINDOW_CELLS", 14)
    assert all_cells(save(column_of(np.arange(101), np.exp), tmp_path / "b.xlsx")) == whole


def test_many_numbers_of_all_lengths_are_stored_exactly(tmp_path):
    random = np.random.default_rng(0)
    values = [0.0, -2.2250738585072014e-308, -0.000012345678901234567, -1234567890123456.8, 1e16, 5.0]
    values += (random.normal(size=1200) * 10.0 ** random.integers(-300, 300, 1200)).tolist()
    values += [*random.normal(size=300).round(2).tolist(), 1.0]
    found = all_cells(save(column_of(values), tmp_path / "a.xlsx"), values=True)
    assert [found["S", row, 2] for row in range(1, len(values) + 1)] == values


@pytest.mark.parametrize("has_isal", [True, False])
def test_a_quickly_packed_workbook_has_the_same_parts(tmp_path, monkeypatch, has_isal):
    def parts(name):
        with zipfile.ZipFile(save(column_of(np.arange(5000), np.sqrt), tmp_path / name)) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    usual = parts("usual.xlsx")
    monkeypatch.setattr(writer, "_QUICK_ABOVE_CELLS", 0)
    if not has_isal:
        monkeypatch.setitem(sys.modules, "isal", None)
    assert parts("quick.xlsx") == parts("again.xlsx") == usual
    assert (tmp_path / "quick.xlsx").read_bytes() == (tmp_path / "again.xlsx").read_bytes()


def nested(symbol):
    for _ in range(65):
        symbol = np.tanh(symbol)
    return symbol


@pytest.mark.parametrize(
    ("workbook", "cause"),
    [
        (lambda: column_of([np.nan]), "nan"),
        (lambda: column_of([0.0], lambda symbol: 1 / symbol), "inf"),
        (lambda: column_of([1.0], lambda symbol: np.minimum(symbol, np.inf)), "cannot hold"),
        (lambda: column_of(["x" * 32_768]), "32,767"),
        (lambda: column_of([1.0], nested), "64 nested"),
        (lambda: column_of([1.0], lambda symbol: np.sum(symbol * np.arange(2000), axis=0, keepdims=True)), "8,192"),
        (lambda: column_of([1.0], lambda symbol: np.max(symbol * np.arange(256), axis=0, keepdims=True)), "255"),
    ],
)
def test_what_excel_would_repair_is_refused(tmp_path, workbook, cause):
    with pytest.raises(InputError, match=cause):
        save(workbook(), tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda sheet: sheet.merges.extend([Area(3, 1, 3, 3), Area(2, 2, 4, 2)]), "overlap"),
        (lambda sheet: sheet.write(1, 1, "twice", theme.BODY), "Two things"),
        (lambda sheet: sheet.write(1_048_577, 1, "far", theme.BODY), "1,048,576"),
        (lambda sheet: sheet.workbook.add_sheet("s"), "sheet named"),
        (lambda sheet: sheet.workbook.add_sheet("a/b"), "sheet named"),
        (lambda sheet: sheet.workbook.add_sheet("x" * 32), "sheet named"),
        *(
            (lambda sheet, name=name: sheet.workbook.define(name, Input(1)), "name")
            for name in ("w1", "eps1", "r", "a b")
        ),
    ],
)
def test_a_faulty_layout_is_refused(tmp_path, spoil, cause):
    workbook = column_of([1.0])
    with pytest.raises(InputError, match=cause):
        spoil(workbook.sheets[0])
        save(workbook, tmp_path / "a.xlsx")


def test_the_same_inputs_give_the_same_bytes_and_replace_an_untouched_file(tmp_path):
    first = save(column_of([1.0]), tmp_path / "a.xlsx").read_bytes()
    assert save(column_of([2.0]), tmp_path / "a.xlsx").read_bytes() != first
    assert save(column_of([1.0]), tmp_path / "a.xlsx").read_bytes() == first
    assert {part.date_time for part in zipfile.ZipFile(tmp_path / "a.xlsx").infolist()} == {(1980, 1, 1, 0, 0, 0)}


@pytest.mark.parametrize(
    "change",
    [
        lambda ours, path: typed_into(ours, {("S", 1, 1): 5}, path),
        lambda ours, path: rewritten(ours, path, "xl/worksheets/sheet1.xml", lambda xml: xml.replace(b"1.0<", b"7.0<")),
        lambda ours, path: path.write_bytes(b"someone else's"),
        lambda ours, path: path.touch(),
    ],
)
def test_a_changed_or_foreign_file_is_kept_unless_forced(tmp_path, change):
    ours, path = save(column_of([1.0]), tmp_path / "ours.xlsx"), tmp_path / "a.xlsx"
    change(ours, path)
    before = path.read_bytes()
    with pytest.raises(InputError, match="--force"):
        save(column_of([1.0]), path)
    assert path.read_bytes() == before
    assert save(column_of([1.0]), path, force=True).read_bytes() == ours.read_bytes()


@pytest.mark.parametrize(
    ("failure", "raised", "cause"),
    [
        (OSError(errno.ENOSPC, "No space"), InputError, "disk is full"),
        (PermissionError(errno.EACCES, "Denied"), InputError, "open in Excel"),
        (KeyboardInterrupt("stop"), KeyboardInterrupt, "stop"),
    ],
)
def test_a_failed_write_leaves_only_the_old_file(tmp_path, monkeypatch, failure, raised, cause):
    path = save(column_of([1.0]), tmp_path / "a.xlsx")
    before = path.read_bytes()

    def failing(*_):
        yield b"<sheetData>"
        raise failure

    monkeypatch.setattr(writer, "sheet_data", failing)
    with pytest.raises(raised, match=cause):
        save(column_of([2.0]), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


def test_a_workbook_from_the_first_release_verifies_and_counts_as_untouched(tmp_path):
    path = shutil.copy(ROOT / "tests/fixtures/written-by-0.1.0.xlsx", tmp_path / "old.xlsx")
    assert_proved(path)
    assert set(all_cells(save(column_of([1.0]), path))) == {("S", 1, 1), ("S", 1, 2)}


def test_excel_is_given_no_cause_for_green_triangles_or_a_save_prompt(built):
    with zipfile.ZipFile(built / "NN.xlsx") as archive:
        calculation = re.search(r"<calcPr [^>]*>", archive.read("xl/workbook.xml").decode())[0]
        sheets = [archive.read(name).decode() for name in archive.namelist() if name.startswith("xl/worksheets/sheet")]
    assert 'calcId="191029"' in calculation
    assert 'fullCalcOnLoad="1"' not in calculation
    assert any("<drawing" in xml for xml in sheets)
    for xml in sheets:
        extent = re.search(r'<dimension ref="(.*?)"', xml)[1]
        assert f'<ignoredError sqref="{extent}" formula="1" formulaRange="1" numberStoredAsText="1"' in xml
        assert re.search(r"<pageSetup [^>]*><ignoredErrors>.*</ignoredErrors>(<drawing|</worksheet>)", xml)


def test_only_a_part_that_needs_zip64_has_it(tmp_path, monkeypatch):
    def with_zip64(path):
        """Told by the version in each part's own header, which is all that a forced ZIP64 is sure to change."""
        content = path.read_bytes()
        with zipfile.ZipFile(path) as archive:
            return [part.filename for part in archive.infolist() if content[part.header_offset + 4] >= 45]

    workbook = column_of(np.arange(3000))
    workbook.add_sheet("Small").write(1, 1, "small", theme.BODY)
    plain = save(workbook, tmp_path / "plain.xlsx")
    assert with_zip64(plain) == []
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 100_000)
        huge = save(workbook, tmp_path / "huge.xlsx")
    assert with_zip64(huge) == ["xl/worksheets/sheet1.xml"]
    assert all_cells(huge) == all_cells(plain)
    assert sorted(tmp_path.iterdir()) == [huge, plain]


def test_bad_destinations_get_plain_messages(tmp_path):
    save(column_of([1.0]), tmp_path / "open.xlsx")
    (tmp_path / "~$open.xlsx").touch()
    causes = {
        "open.xlsx": "is open",
        "no/a.xlsx": "does not exist",
        "a.csv": "xlsx",
        "": "folder",
        "x" * 300 + ".xlsx": "too long",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            save(column_of([1.0]), tmp_path / name)
