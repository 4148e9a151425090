import io
import json
import re
import zipfile
from xml.sax.saxutils import escape

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.table import Table
from support import ENGINES

from cellgrad.commands.verify import verify
from cellgrad.errors import InputError
from cellgrad.verification import stored

NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
ODD_NAME = "Bob's <é> & (co)!"


def cell(address, formula, value, kind=None):
    attribute = f' t="{kind}"' if kind else ""
    formula = f"<f>{escape(formula)}</f>" if formula else ""
    return f'<c r="{address}"{attribute}>{formula}<v>{value}</v></c>'


def rows(*lines):
    return "".join(f'<row r="{number}">{line}</row>' for number, line in enumerate(lines, 1))


def column(*cells):
    """Column A, from (formula, stored value) or (formula, stored value, kind)."""
    return rows(*(cell(f"A{row}", *each) for row, each in enumerate(cells, 1)))


def write(path, sheets, names=(), prepare=lambda workbook: None, edit=lambda part, xml: xml):
    """An openpyxl package round the given <sheetData> contents."""
    sheets = {"S": sheets} if isinstance(sheets, str) else sheets
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name in sheets:
        workbook.create_sheet(name)["A1"] = "placeholder"
    for name, formula in dict(names).items():
        workbook.defined_names[name] = DefinedName(name, attr_text=formula)
    prepare(workbook)
    workbook.save(buffer := io.BytesIO())
    data = {f"xl/worksheets/sheet{number}.xml": xml for number, xml in enumerate(sheets.values(), 1)}
    with zipfile.ZipFile(buffer) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as target:
        for part in source.namelist():
            xml = source.read(part).decode()
            if part in data:
                before, _, after = re.split("</?sheetData>", xml)
                xml = f"{before}<sheetData>{data[part]}</sheetData>{after}"
            target.writestr(part, edit(part, xml))
    return path


def prefixed(part, xml):
    if f'xmlns="{NAMESPACE}"' not in xml:
        return xml
    return re.sub(r"<(/?)(\w+[\s/>])", r"<\1x:\2", xml).replace("xmlns=", "xmlns:x=")


def add_chart_sheet(workbook):
    chart = BarChart()
    chart.add_data(Reference(workbook.worksheets[0], 1, 1, 1, 1))
    workbook.create_chartsheet("Chart", 0).add_chart(chart)


def add_table(workbook):
    sheet = workbook.worksheets[0]
    sheet["A1"] = "x"
    sheet.add_table(Table(displayName="Sales", ref="A1:A2"))


def dialects(folder, answer):
    """Ways to write a workbook whose last formula gives 6, each storing `answer` for it."""
    two = cell("A1", None, 2)
    plain = rows(two + cell("B1", "A1*3", answer))
    quoted = "'" + ODD_NAME.replace("'", "''") + "'"
    header = '<c r="A1" t="inlineStr"><is><t>x</t></is></c>'
    cases = {
        "plain": {"sheets": plain},
        "prefixed": {"sheets": plain, "edit": prefixed},
        "indented": {"sheets": plain.replace("><", ">\n  <")},
        "chart sheet": {"sheets": plain, "prepare": add_chart_sheet},
        "no addresses": {"sheets": f"<row/><row><c/><c><v>2</v></c><c><f>B2*3</f><v>{answer}</v></c></row>"},
        "odd name": {"sheets": {ODD_NAME: rows(two), "S": column((f"{quoted}!A1*3", answer))}},
        "name": {"sheets": rows(two + cell("B1", "rate*3", answer)), "names": {"rate": "S!$A$1"}},
        "table": {
            "sheets": rows(header, cell("A2", None, 2), "", cell("A4", "SUM(Sales[x])*3", answer)),
            "prepare": add_table,
        },
        "date": {"sheets": rows(cell("A1", None, "2020-01-06T00:00:00", "d") + cell("B1", "DAY(A1)", answer))},
        "shared": {
            "sheets": rows(
                two + '<c r="B1"><f t="shared" ref="B1:C1" si="0">A1+$A$1</f><v>4</v></c>'
                f'<c r="C1"><f t="shared" si="0"/><v>{answer}</v></c>'
            )
        },
        "array": {
            "sheets": rows(
                cell("A1", None, 1) + '<c r="B1"><f t="array" ref="B1:B2">A1:A2*3</f><v>3</v></c>',
                cell("A2", None, 2) + cell("B2", None, answer),
            )
        },
        "text": {
            "sheets": rows(
                '<c r="A1" t="inlineStr"><is><t xml:space="preserve"> _x005F_x0041_</t></is></c>'
                + cell("B1", 'A1&"<é"', " _x005F_x0041_&lt;&#233;", "str")
                + cell("C1", '"FOO( [1]a!b"', "FOO( [1]a!b", "str")
                + cell("D1", '""', "", "str")
                + cell("E1", "1<2", 1, "b")
                + cell("F1", "2*3", answer)
            )
        },
    }
    return [write(folder / f"{name} {answer}.xlsx", **case) for name, case in cases.items()]


def doubtful(path):
    """Every stored value is what the engines give or would echo, and only A12 is proved by that."""
    sheet = column(
        ("IFERROR(NOSUCH(1),2)", 2),
        ("A1+1", 3),
        ("IFERROR(SUM(A1:A2),0)", 5),
        ("first*1", 2),
        ("NOSUCH(1)", "#NAME?", "e"),
        ("0*RAND()", 0),
        ("IFERROR([1]Other!A1,7)", 7),
        ("IFERROR(hidden,8)", 8),
        ("1)", 1),
        ("SUM(T!A:A)", 3),
        ("SUM(T!B1:INDEX(T!A2:A3,1))", 3),
        ("1+1", 2),
    )
    other = rows(
        '<c r="A1"><f t="shared" ref="A1:A2" si="0">S!A2</f><v>3</v></c>',
        '<c r="A2"><f t="shared" si="0"/><v>5</v></c>',
    )
    table = rows('<c r="A1"><f t="dataTable" ref="A1:B1" r1="Z1"/><v>9</v></c>' + cell("B1", None, 9))
    return write(path, {"S": sheet, "T": other, "U": table}, {"first": "S!$A$1", "hidden": "NOSUCH(2)"})


@pytest.fixture(scope="module", params=ENGINES)
def survey(request, tmp_path_factory):
    """Many workbooks in one call, since LibreOffice is slow to start."""
    folder = tmp_path_factory.mktemp("survey")
    unsaved = openpyxl.Workbook()
    unsaved.active.append([1, "=A1+1", '="a"'])
    unsaved.save(folder / "openpyxl.xlsx")
    return verify(
        *dialects(folder, 6),
        *dialects(folder, 999),
        doubtful(folder / "doubtful.xlsx"),
        folder / "openpyxl.xlsx",
        write(folder / "error.xlsx", column(("1/0", "#DIV/0!", "e"), ("NA()", "#N/A", "e"))),
        engine=request.param,
    )


def named(items, ending):
    return [item for item in items if item.file.endswith(ending)]


def test_right_values_pass_in_every_dialect(survey):
    assert named(survey.problems, " 6.xlsx") == []
    assert [file.passed for file in named(survey.files, " 6.xlsx")] == [True] * 12


def test_a_planted_value_is_caught_in_every_dialect(survey):
    found = [(each.kind, each.stored, each.computed) for each in named(survey.problems, " 999.xlsx")]
    assert found == [("mismatch", 999, 6)] * 12
    (shared,) = named(survey.problems, "shared 999.xlsx")
    assert (shared.sheet, shared.cell, shared.formula) == ("S", "C1", "=B1+$A$1")


def test_what_the_engine_cannot_vouch_for_is_unchecked(survey):
    (counts,) = named(survey.files, "doubtful.xlsx")
    assert (counts.formulas, counts.unchecked, counts.mismatches, counts.passed) == (16, 15, 0, False)
    details = {f"{each.sheet}!{each.cell}": each.detail for each in named(survey.problems, "doubtful.xlsx")}
    assert "S!A12" not in details
    assert "lacks the function NOSUCH" in details["S!A1"]
    assert "depends on S!A1" in details["T!A2"]
    assert "RAND is volatile" in details["S!A6"]
    assert "another workbook" in details["S!A7"]
    assert "data table" in details["U!B1"]


def test_a_missing_value_is_not_a_wrong_one(survey):
    found = [(each.kind, each.computed) for each in named(survey.problems, "openpyxl.xlsx")]
    assert found == [("missing", 2), ("missing", "a")]


def test_equal_errors_match_and_are_counted(survey):
    (counts,) = named(survey.files, "error.xlsx")
    assert (counts.errors, counts.passed) == (2, True)


def test_totals_and_summary(survey):
    summary = json.loads(json.dumps(survey.summary(), allow_nan=False))
    totals = [summary[key] for key in ("mismatches", "missing", "unchecked", "errors", "passed")]
    assert totals == [12, 2, 15, 2, False]
    assert summary["formulas"] == sum(file["formulas"] for file in summary["files"])
    assert len(summary["problems"]) == 20
    assert survey.table["kind"].value_counts().to_dict() == {"unchecked": 15, "mismatch": 12, "missing": 2}


def test_tolerance_is_relative_and_absolute_and_types_are_exact(tmp_path):
    right = [("1E12", 1e12 + 900), ("0", 9e-10), ("1=1", 1, "b")]
    wrong = [
        ("1E12", 1e12 + 1100),
        ("0", 2e-9),
        ("1=1", 1),
        ("1", 1, "b"),
        ("1", "1", "str"),
        ('"a"', "A", "str"),
        ("1/0", "#DIV/0!", "str"),
        ("1/0", "#N/A", "e"),
        ("1", "NaN"),
        ("1", "INF"),
    ]
    result = verify(write(tmp_path / "book.xlsx", column(*right, *wrong)))
    assert [(each.cell, each.kind) for each in result.problems] == [(f"A{n}", "mismatch") for n in range(4, 14)]
    assert json.loads(json.dumps(result.summary(), allow_nan=False))["problems"][-1]["stored"] == "inf"


def test_a_stored_value_may_be_a_shared_or_inline_string(tmp_path):
    inline = '<c r="C1" t="inlineStr"><f>"ab"</f><is><t>ab</t></is></c>'
    path = write(tmp_path / "book.xlsx", rows(cell("A1", '"ab"', 0, "s") + cell("B1", '"c"', 0, "s") + inline))
    with zipfile.ZipFile(path) as package:
        parts = {part: package.read(part).decode() for part in package.namelist()}
    parts["xl/sharedStrings.xml"] = f'<sst xmlns="{NAMESPACE}"><si><r><t>a</t></r><r><t>b</t></r></si></sst>'
    link = '<Relationship Id="text" Type="{}" Target="sharedStrings.xml"/></Relationships>'.format(
        "http://schemas.openxmlformats.org/officeDocument/2006/relationships/sharedStrings"
    )
    links = "xl/_rels/workbook.xml.rels"
    parts[links] = parts[links].replace("</Relationships>", link)
    with zipfile.ZipFile(path, "w") as package:
        for part, xml in parts.items():
            package.writestr(part, xml)
    result = verify(path)
    assert result.formulas == 3
    assert [(each.cell, each.stored, each.computed) for each in result.problems] == [("B1", "ab", "c")]


def test_what_only_ironcalc_cannot_do_is_unchecked(tmp_path):
    sheet = column(
        ("IFERROR(1+*2,3)", 3),
        ("IFERROR(A1,3)", 3),
        ("Z1:Z2 Z2:Z3", 0),
        ("IFERROR(half,0.5)", 0.5),
        ("A5", 0),
        ("YEAR(0)", 1904),
    )
    path = write(
        tmp_path / "book.xlsx",
        sheet,
        {"half": "0.5"},
        prepare=lambda workbook: setattr(workbook, "epoch", CALENDAR_MAC_1904),
    )
    result = verify(path)
    assert (result.formulas, result.unchecked) == (6, 6)


def test_a_sheet_longer_than_one_read_loses_no_cell(tmp_path):
    count = 40_000
    cells = [(f"{row}*2", row * 2 if row < count else 0) for row in range(1, count + 1)]
    result = verify(write(tmp_path / "long.xlsx", column(*cells)))
    assert (result.formulas, [each.cell for each in result.problems]) == (count, [f"A{count}"])


def test_the_report_names_the_cell_and_the_mend(tmp_path):
    good = write(tmp_path / "good.xlsx", column(("1+1", 2)))
    zeros = write(tmp_path / "zeros.xlsx", column(('"<b>"', 0), *[("1+1", 0)] * 30))
    assert str(verify(good)) == f"{good}: 1 formula, all match\nPassed: recalculated with ironcalc."
    result = verify(good, zeros)
    report = str(result)
    assert f"{zeros}: 31 formulas, 31 wrong" in report
    assert "S!A2  =1+1  stores 0, recalculates to 2" in report
    assert "XlsxWriter" in report
    assert len(report.splitlines()) < 10
    assert "&lt;b&gt;" in result._repr_html_()


def test_a_workbook_without_formulas_does_not_pass(tmp_path):
    result = verify(write(tmp_path / "data.xlsx", column((None, 1))))
    assert (result.passed, result.formulas, result.table.shape) == (False, 0, (0, 8))
    assert "nothing was checked" in str(result)


def zip_of_text(path):
    with zipfile.ZipFile(path, "w") as package:
        package.writestr("notes.txt", "not a workbook")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "There is no file"),
        (lambda path: path.mkdir(), "is a folder"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_bytes(b"%PDF-1.7\n"), "not an .xlsx workbook"),
        (lambda path: path.write_bytes(write(path, "").read_bytes()[:2000]), "cut short"),
        (zip_of_text, "not an .xlsx workbook"),
        (lambda path: write(path, "<row><c>"), "damaged"),
        (lambda path: write(path, column(("1", "one"))), "damaged"),
    ],
)
def test_bad_files_are_refused_in_a_line_or_two(tmp_path, make, message):
    make(path := tmp_path / "bad.xlsx")
    with pytest.raises(InputError, match=message) as refusal:
        verify(path)
    assert str(path) in str(refusal.value)
    assert len(str(refusal.value).splitlines()) <= 2


def test_a_file_past_the_size_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "MAX_UNPACKED_BYTES", 1_000_000)
    with pytest.raises(InputError, match="unpacks to 2 MB, over the limit of 1 MB"):
        verify(write(tmp_path / "large.xlsx", " " * 2_000_000))


def test_no_files_is_refused():
    with pytest.raises(InputError, match="at least one"):
        verify()


def test_one_odd_cell_in_a_filled_down_column_is_caught(tmp_path):
    odd = {20: ("A20*4", 60), 30: ("A3*3", 90), 40: ("A40*3", 0)}
    lines = (
        cell(f"A{row}", None, row) + cell(f"B{row}", *odd.get(row, (f"A{row}*3", row * 3))) for row in range(1, 121)
    )
    result = verify(write(tmp_path / "filled.xlsx", rows(*lines)))
    assert [(each.cell, each.computed) for each in result.problems] == [("B20", 80), ("B30", 9), ("B40", 120)]
