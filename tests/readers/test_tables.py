"""Files as people save them give the clean file's result, or a message that says what to mend."""

import datetime
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cellgrad.errors import InputError
from cellgrad.readers import files
from cellgrad.readers.cases import read_cases
from cellgrad.readers.dataset import Reading, read_dataset, read_points

CLEAN = "größe,mass,kind\n1.5,1200,None\n-2.25,30,Ñandú\n0.125,7,None\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
ROWS = [["größe", "mass", "kind"], [1.5, 1200, "None"], [-2.25, 30, "Ñandú"], [0.125, 7, "None"]]
EXPECTED = [[1.5, -2.25, 0.125], [1200, 30, 7], ["None", "Ñandú", "None"]]


def contents(dataset):
    return [column.values.tolist() for column in (*dataset.features, dataset.target)]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "table.xlsx")
        return tmp_path / "table.xlsx"

    return save


def rewrite_sheet(path, old, new):
    with zipfile.ZipFile(path) as package:
        parts = {name: package.read(name) for name in package.namelist()}
    assert re.search(old, parts["xl/worksheets/sheet1.xml"])
    with zipfile.ZipFile(path, "w") as package:
        for name, part in parts.items():
            package.writestr(name, re.sub(old, new, part))


SAME_TABLE = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "semicolons and points": CLEAN.replace(",", ";"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "titles": "Birds, 2024\nBy: me, you, and them\n\n" + CLEAN,
    "titles with commas over semicolons": "Birds, 2024\nAutumn, wet\n" + SEMICOLONS,
    "padded title": "Birds,,\n,,\n" + CLEAN,
    "not in A1": ",,,\n" + "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "a long title": "Birds, by me, you, them, and others\n" + CLEAN,
    "units": CLEAN.replace("kind\n", "kind\ncm,g,\n"),
    "two headers": "Body,,kind\n" + CLEAN.replace("kind", ""),
    "two headers with groups": "Body,Body,Name\n" + CLEAN,
    "footnotes": CLEAN + "\nSource: a survey, 2024\nConfidential\n",
    "total": CLEAN + "-0.625,1237,Total\n",
    "percent": "größe,mass,kind\n1.5%,1200,None\n-2.25 %,30,Ñandú\n0.125%,7,None\n",
    "dollars": 'größe,mass,kind\n$1.50,"$1,200",None\n($2.25),$30,Ñandú\n$0.125,$7,None\n',
    "kronor": "größe;mass;kind\n1,5;1 200,00 kr;None\n-2,25;30,00 kr;Ñandú\n0,125;7,00 kr;None\n",
    "trailing commas": CLEAN.replace("\n", ",\n").replace("kind,", "kind"),
    "spaces": CLEAN.replace(",", " , "),
    "names": CLEAN.replace("größe,mass,kind", " GRO\u0308SSE ,Mass,KIND\u00a0"),
    "decomposed label": CLEAN.replace("Ñ", "N\u0303"),
    "true minus": CLEAN.replace("-", "−"),
    "grouped": CLEAN.replace("1200", '"1,200.0"'),
    "grouped by spaces": SEMICOLONS.replace("1200", "1\u202f200"),
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_a_text_file_reads_the_same_however_it_was_saved(saved, text):
    assert contents(read_dataset(saved(text), "kind")) == EXPECTED
    assert contents(read_dataset(saved(text), "Kind", features="Größe, mass")) == EXPECTED


def test_row_numbers_are_those_a_spreadsheet_shows(saved, workbook):
    text = 'Title\n\nx,y,note\n1,2,"two\nlines"\n\n3,4,\n'
    rows = [["Title"], [], [None, "x", "y"], [None, 1, 2], [], [None, 3, 4]]
    for path in (saved(text), workbook(data=rows)):
        points = read_points(path)
        assert (contents(points), points.row_numbers.tolist(), points.rows_read) == ([[1, 3], [2, 4]], [4, 6], 2)


def test_a_title_as_wide_as_the_table_is_skipped_without_names(saved):
    assert contents(read_points(saved("Sales, March\n\nsize,price\n1,2\n3,4\n"))) == [[1, 3], [2, 4]]


@pytest.mark.parametrize(("delimiter", "decimal"), [(",", "."), (";", ",")])
@pytest.mark.parametrize("gap", ["", "NA{0}NA\n"])
def test_doubles_come_back_exactly(saved, delimiter, decimal, gap):
    random = np.random.default_rng(0)
    values = random.normal(size=(2000, 2)) * 10.0 ** random.integers(-90, 90, (2000, 2))
    text = pd.DataFrame(values, columns=["x", "y"]).to_csv(index=False, sep=delimiter, decimal=decimal)
    assert contents(read_points(saved(text + gap.format(delimiter)), missing="drop")) == values.T.tolist()


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("x;y\n1.234;1\n2.500;2\n", ".", [1.234, 2.5]),
        ("x;y\n1.234;1\n2.500;2\n", ",", [1234, 2500]),
        ('x,y\n"1,234",1\n5,2\n', ".", [1234, 5]),
        ("x,y\n1.234,1\n2.500,2\n", None, [1.234, 2.5]),
        ("x;y\n1,234;0,5\n2,500;2\n", None, [1.234, 2.5]),
        ("x;y\n1.234;1\n2.500,5;2\n", None, [1234, 2500.5]),
        ('x,y\n"1,5",1\n"2,25",2\n', None, [1.5, 2.25]),
        ("x;y\n" + "1;1\n" * 200 + "2,5;1\n", None, [1] * 200 + [2.5]),
    ],
)
def test_the_decimal_mark_is_stated_or_proved(saved, text, decimal, expected):
    assert contents(read_points(saved(text), reading=Reading(decimal=decimal)))[0] == expected


LONG = "x,y\n" + "1,2\n" * 200


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;y\n1.234;1\n2.500;2\n", "Row 2, column 'x': '1.234' could .* --decimal"),
        ("x\ty\n1,234\t1\n2,500\t2\n", "Row 2, column 'x': '1,234' could .* --decimal"),
        ("x;y\n1,5;1\n2.500;2\n", "Row 3, column 'x': '2.500' could"),
        ('x,y\n1.5,1\n"2,500",2\n', "Row 3, column 'x': '2,500' could"),
        ("x;y\n" + "1;1\n" * 200 + "2.500;1\n", "Row 202, column 'x': '2.500' could"),
        ("x;y\n1,5;1\n2,5;1\n2.5;2\n", "Row 4, column 'x': '2.5' does not use"),
        ("x,y\n1,2,3\n4,5,6\n", "Row 2 has 3 cells but the header has 2"),
        ("x,y,z\n1,2,3\n4,5\n", "Row 3 has 2 cells but the header has 3"),
        (LONG + "1,2,3\n", "Row 202 has 3 cells"),
        ('x,y,z\n1,2,"a\n3,4,b\n', "Row 2 has a quote"),
        ('x,y,z\n1,2,"a\n3,4,"b"\n5,6,c\n', "Row 2 has a quote"),
        ("n,x,y\na,1,2\nb,3,4\nTotal,9,8\n", "Row 4, column 'n': 'Total' does not sum up"),
        ("1,2\n3,4\n", "Row 1 holds data, .* --no-header"),
        ("month;x;y\n01.2024;1;1.100\n02.2024;2;2.200\n", "Row 2, column 'y': '1.100' could .* --decimal"),
        ("x,y\n5%,1\n0.06,2\n7%,3\n", "Row 3, column 'x': '0.06' lacks the '%'"),
        ("x,y\n$5,1\n€6,2\n$7,3\n", "Row 3, column 'x': '€6' lacks the"),
        ("x,y\n", "no rows of data"),
        ("x y\n1 2\n", "Found no table"),
        ("\n\n", "Found no table"),
        (b"", "is empty"),
        (b"%PDF-1.7\n", "is a PDF"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "is damaged, has a password"),
        (bytes(range(256)), "is not plain .* --encoding"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_is_wrong_or_ambiguous_is_refused(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_points(saved(content))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_when_named(saved, encoding):
    assert contents(read_dataset(saved(CLEAN.encode(encoding)), "kind", Reading(encoding=encoding))) == EXPECTED


def test_bad_paths_and_options_are_refused(saved, tmp_path):
    for source, options, message in [
        (tmp_path, {}, "Cannot read"),
        (tmp_path / "absent.csv", {}, "Cannot read"),
        ([1, 2], {}, "a path or a pandas DataFrame"),
        (saved(CLEAN), {"reading": Reading(encoding="klingon")}, "not plain klingon text"),
        (saved(CLEAN), {"reading": Reading(sheet="one")}, "Leave out --sheet"),
        (saved(CLEAN), {"missing": "guess"}, "no --missing called 'guess'"),
    ]:
        with pytest.raises(InputError, match=message):
            read_points(source, **options)


def test_a_workbook_reads_like_the_text_file(workbook):
    moved = [["Birds"], [], *([None, None, *row] for row in ROWS)]
    assert contents(read_dataset(workbook(notes=[["Read me"]], birds=moved), "kind")) == EXPECTED


def test_several_sheets_need_a_choice(workbook):
    path = workbook(First=[["x", "y"], [1, 2]], Second=ROWS)
    assert contents(read_dataset(path, "kind", Reading(sheet="second"))) == EXPECTED
    for sheet in (None, "third"):
        with pytest.raises(InputError, match="--sheet one of: 'First', 'Second'"):
            read_dataset(path, "kind", Reading(sheet=sheet))


def test_a_range_declared_too_small_loses_no_rows(workbook):
    path = workbook(data=ROWS)
    rewrite_sheet(path, b'ref="A1:C4"', b'ref="A1:B2"')
    assert contents(read_dataset(path, "kind")) == EXPECTED


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("=1+1", "the formula has no stored value"),
        ("#DIV/0!", "the cell holds the error #DIV/0!"),
        ("#N/A", r"a value is missing \('#N/A'\)"),
        (datetime.date(2024, 5, 1), "'2024-05-01.* is not a number"),
        (True, "'True' is not a number"),
    ],
)
def test_a_broken_cell_matters_only_in_a_column_that_is_used(workbook, cell, message):
    path = workbook(data=[["x", "y", "z"], [1, 2, 1], [3, 4, cell], [5, 6, 7]])
    assert contents(read_points(path)) == [[1, 3, 5], [2, 4, 6]]
    with pytest.raises(InputError, match=f"Row 3, column 'z': {message}"):
        read_points(path, "x", "z", missing="refuse")


def test_a_formula_gives_its_stored_value_but_not_a_placeholder(workbook):
    path = workbook(data=[["x", "y"], [1, "=1+1"]])
    rewrite_sheet(path, b"</f><v( ?/|></v)>", b"</f><v>0</v>")
    with pytest.raises(InputError, match="no stored value"):
        read_points(path)
    rewrite_sheet(path, b"</f><v>0</v>", b"</f><v>2</v>")
    assert contents(read_points(path)) == [[1], [2]]


def test_a_damaged_workbook_is_refused(workbook, saved):
    path = workbook(data=ROWS)
    truncated = saved(path.read_bytes()[:2000], "truncated.xlsx")
    rewrite_sheet(path, b"</sheetData>", b"")
    for damaged in (truncated, path):
        with pytest.raises(InputError, match="is damaged"):
            read_dataset(damaged, "kind")


@pytest.mark.parametrize(
    ("limit", "in_text", "message"),
    [
        ("MAX_FILE_BYTES", True, "is over"),
        ("MAX_CELLS", True, "more than 2 cells"),
        ("MAX_COLUMNS", True, "or 2 columns"),
        ("MAX_CELLS", False, "more than 2 cells"),
        ("MAX_UNPACKED_BYTES", False, "unpacks to more"),
    ],
)
def test_size_limits(monkeypatch, saved, workbook, limit, in_text, message):
    monkeypatch.setattr(files, limit, 2)
    with pytest.raises(InputError, match=message):
        read_dataset(saved(CLEAN) if in_text else workbook(data=ROWS), "kind")


@pytest.mark.slow
def test_a_million_rows_of_long_doubles_fit(saved):
    points = read_points(saved("x,y\n" + "-0.12345678901234568,-1.2345678901234567e-05\n" * 1_000_000))
    assert (points.rows_read, points.target.values[-1]) == (1_000_000, -1.2345678901234567e-05)


def test_reading_a_csv_imports_no_library_for_workbooks(saved):
    script = "import sys, cellgrad.readers.dataset as d; d.read_points(sys.argv[1]); print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", script, saved(LONG)], capture_output=True, text=True)
    assert {"pandas", "openpyxl", "python_calamine", "chardet"} & set(result.stdout.split()) == {"pandas"}


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1252", "größe"),
        ("cp1250", "wysokość"),
        ("cp1251", "высота"),
        ("cp932", "身長センチ"),
        ("utf-16", "größe"),
        ("utf-16-le", "size"),
    ],
)
def test_an_encoding_is_guessed_and_said(saved, encoding, name):
    points = read_points(saved(LONG.replace("x", name).encode(encoding)))
    assert (points.features[0].name, points.rows_read) == (name, 200)
    assert encoding in points.notes[0]


@pytest.mark.parametrize("name", ["é", "ID3", "~{ab~}", "a\x1b[0m", "# coding: cp1251 é"])
def test_utf8_is_never_a_guess(saved, name):
    points = read_points(saved(LONG.replace("x", name)))
    assert (points.features[0].name, points.notes) == (name, ())


@pytest.mark.parametrize("first", ["a,7,1.5", "a,?,1.5"])
def test_a_file_with_no_header_is_told_so_and_read_on_request(saved, first):
    path = saved(first + "\nb,3,2.5\na,9,0.5\nb,4,3.5\n")
    for target in ("price", "3"):
        with pytest.raises(InputError, match=r"Row 1 holds data.*--no-header"):
            read_dataset(path, target)
    for target in ("column 3", "3", 3):
        dataset = read_dataset(path, target, Reading(header=False), exclude="1")
        assert ([column.name for column in dataset.features], contents(dataset)[1]) == (
            ["column 2"],
            [1.5, 2.5, 0.5, 3.5],
        )


def test_years_can_be_names(saved):
    dataset = read_dataset(saved("land,2019,2020\na,1.5,2.5\nb,7.5,3.5\na,2.5,1\n"), 2020)
    assert [column.name for column in dataset.features] == ["land", "2019"]


def test_names_that_repeat_under_two_headers_get_their_groups(saved):
    source = saved("In,,Out,\nlow,high,low,high\n1,2,3,4\n5,6,7,9\n")
    _, names, _, notes = read_cases(source, [("", None, None)] * 4, Reading(), False)
    assert names == ["In low", "In high", "Out low", "Out high"]
    assert notes == ["Took the column names from rows 1 and 2."]


def test_a_merged_cell_belongs_to_every_row(workbook):
    path = workbook(data=[["Rents"], ["zone", "rent"], ["north", 1.5], [None, 2.5], ["south", 4.5], [None, 3]])
    book = openpyxl.load_workbook(path)
    for cells in ("A1:B1", "A3:A4", "A5:A6"):
        book.active.merge_cells(cells)
    book.save(path)
    assert contents(read_dataset(path, "rent"))[0] == ["north", "north", "south", "south"]


@pytest.mark.parametrize("name", ["birds.xls", "birds.ods"])
def test_other_workbook_formats(name):
    assert contents(read_dataset(Path(__file__).with_name(name), "kind")) == EXPECTED


def test_a_strict_workbook(workbook):
    path = workbook(data=ROWS)
    rewrite_sheet(path, b"schemas.openxmlformats.org/spreadsheetml/2006", b"purl.oclc.org/ooxml/spreadsheetml")
    assert contents(read_dataset(path, "kind")) == EXPECTED


def test_merged_rows_in_ods_are_refused():
    with pytest.raises(InputError, match=r"merged across rows.*Save it as \.xlsx"):
        read_dataset(Path(__file__).with_name("merged.ods"), "kind")


def test_a_workbook_without_calamine_says_how_to_get_it(workbook, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(InputError, match="pip install python-calamine"):
        read_dataset(workbook(data=ROWS), "kind")
