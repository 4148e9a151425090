"""`build` keeps what another machine wrote of the same workbook, and replaces what really differs."""

import hashlib
import math
import re
import zipfile

import pytest

import cellgrad
from cellgrad.lessons.catalogue import LESSONS

CORE, SHEET, CHART = "docProps/core.xml", "xl/worksheets/sheet2.xml", "xl/charts/chart1.xml"
RESULT = rb'(s="\d+"><f>[^<]*</f><v>)([^<]+)'
GIVEN = rb'(s="\d+"><v>)([^<]+)'
PLOTTED = rb"(<c:v>)(-?\d\.\d+)(?=<)"


@pytest.fixture
def path(built, tmp_path, monkeypatch):
    monkeypatch.setattr("cellgrad.commands.build.VOLUMES", [LESSONS["activations"]])
    (copy := tmp_path / "activations.xlsx").write_bytes((built / "activations.xlsx").read_bytes())
    return copy


def rewrite(path, change):
    """As a cellgrad elsewhere might have written it: packed otherwise, and sealed."""
    with zipfile.ZipFile(path) as archive:
        before = {name: archive.read(name) for name in archive.namelist()}
    parts = {name: change(name, part) for name, part in before.items()}
    assert parts != before
    core = parts.pop(CORE)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
        listed = repr([(part.filename, part.CRC, part.file_size) for part in archive.infolist()])
        archive.writestr(CORE, re.sub(rb"[0-9a-f]{64}", hashlib.sha256(listed.encode()).hexdigest().encode(), core))


def moved(pattern, move, part, count=0):
    return re.sub(pattern, lambda match: match[1] + repr(move(float(match[2]))).encode(), part, count=count)


def from_another_machine(name, part):
    part = moved(RESULT, lambda value: value * (1 + 1e-14) + 1e-17, part)
    part = moved(GIVEN, lambda value: value and math.nextafter(value, 0), part)
    part = moved(PLOTTED, lambda value: value * (1 + 1e-8), part)
    return part.replace(b" />", b"/>").replace(b"<AppVersion>", b"<AppVersion>1")  # With lxml, and a later openpyxl.


def test_a_workbook_from_another_machine_is_kept(path):
    rewrite(path, from_another_machine)
    before = path.read_bytes(), path.stat().st_mtime_ns
    result = cellgrad.build(path.parent)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before
    assert str(result) == f"Kept {path}, which is up to date"
    assert result.summary() == {"files": [str(path)], "unchanged": [str(path)]}


def test_force_writes_it_anyway(path, built):
    rewrite(path, from_another_machine)
    assert cellgrad.build(path.parent, force=True).unchanged == []
    assert path.read_bytes() == (built / path.name).read_bytes()


DIFFERENCES = {
    "a result": (SHEET, lambda part: moved(RESULT, lambda value: value + 1e-7, part, 1)),
    "a given number, slightly": (SHEET, lambda part: moved(GIVEN, lambda value: value + 1e-11, part, 1)),
    "a formula": (SHEET, lambda part: part.replace(b"</f>", b"+0</f>", 1)),
    "a caption": (SHEET, lambda part: re.sub(rb'(t="str"><f>[^<]*</f><v>)', rb"\1So ", part, count=1)),
    "a label": (SHEET, lambda part: part.replace(b"</t>", b"s</t>", 1)),
    "a width": (SHEET, lambda part: part.replace(b'width="', b'width="1', 1)),
    "a plotted point": (CHART, lambda part: moved(PLOTTED, lambda value: value + 1e-5, part, 1)),
    "a font": ("xl/styles.xml", lambda part: part.replace(b"Calibri", b"Arial")),
    "the title": (CORE, lambda part: part.replace(b"</dc:title>", b"!</dc:title>")),
    "broken markup": (CHART, lambda part: part[:-1]),
}


@pytest.mark.parametrize("difference", DIFFERENCES)
def test_a_workbook_that_really_differs_is_replaced(path, built, difference):
    where, change = DIFFERENCES[difference]
    rewrite(path, lambda name, part: change(part) if name == where else part)
    assert str(cellgrad.build(path.parent)) == f"Wrote {path}"
    assert path.read_bytes() == (built / path.name).read_bytes()


def test_a_workbook_with_damaged_bytes_is_replaced(path, built):
    with zipfile.ZipFile(path) as archive:
        place = archive.getinfo(SHEET).header_offset + 500
    content = path.read_bytes()
    path.write_bytes(content[:place] + bytes(40) + content[place + 40 :])
    assert cellgrad.build(path.parent).unchanged == []
    assert path.read_bytes() == content
