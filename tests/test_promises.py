"""The promises that every kind of workbook keeps: live, portable and readable."""

import json
import re
import subprocess
import zipfile

import numpy as np
import pytest
from support import ENGINES, FLOWERS, ROOT, all_cells, close, recalculated, typed_into

import cellgrad
from cellgrad.commands import results as common
from cellgrad.engine.symbols import Input, Symbol
from cellgrad.layout import theme
from cellgrad.lessons.catalogue import VOLUMES
from cellgrad.xlsx import writer

TRAINING = {"hidden": (3, 3), "epochs": 4, "dropout": 0.2, "l1": 0.01, "l2": 0.01, "patience": 2, "batch_size": 20}
MAKERS = {
    **{
        volume.file_name: lambda path, volume=volume: common.save_book(volume.whole(), path, False)
        for volume in VOLUMES
    },
    "descent": lambda path: cellgrad.descent(optimizer="nadam", batch_size=3, epochs=2, output=path),
    "scaled descent": lambda path: cellgrad.descent(FLOWERS, x="height cm", y="leaf length cm", output=path),
    "classes": lambda path: cellgrad.train(FLOWERS, "species", **TRAINING, output=path),
    "numbers": lambda path: cellgrad.train(FLOWERS, "height cm", optimizer="adagrad", epochs=2, output=path),
    "recorded": lambda path: cellgrad.train(FLOWERS, "species", epochs=9, max_formulas=9000, output=path),
    "export": lambda path: cellgrad.export(ROOT / "golden/model.keras", np.ones((2, 6)), output=path),
}
PORTABLE = {
    *("ABS", "AND", "AVERAGE", "COUNT", "COUNTIF", "COUNTIFS", "EXACT", "EXP", "FIXED", "IF", "IFERROR", "INDEX"),
    *("ISBLANK", "ISNUMBER", "LN", "MATCH", "MAX", "MIN", "N", "OR", "ROUND", "SIGN", "SQRT", "SUM", "SUMIF"),
    *(
        "SUMPRODUCT",
        "SUMSQ",
        "TANH",
        "TRUNC",
        "COUNTA",
        "ERROR.TYPE",
        "INTERCEPT",
        "LOG10",
        "ROWS",
        "INT",
        "MEDIAN",
        "SLOPE",
        "STDEVP",
    ),
}


def laid_out(make, path, monkeypatch, scaled=()):
    """Write a workbook with the inputs of these serial numbers changed. Gives its layout, and all its inputs."""
    created, layouts, save = [], [], writer.save

    def create(self, value):
        Symbol.__init__(self, value)
        if len(created) in scaled:
            self.value = self.value * 0.97 + 0.001 * (np.abs(self.value) > 0.01)
        created.append(self)

    with monkeypatch.context() as patch:
        patch.setattr(Input, "__init__", create)
        patch.setattr(writer, "save", lambda workbook, *rest: layouts.append(workbook) or save(workbook, *rest))
        make(path)
    return layouts[0], created


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", [name for name in MAKERS if name != "recorded"])  # A record must not follow.
def test_typing_in_every_yellow_cell_gives_the_engines_numbers_for_them(name, engine, tmp_path, monkeypatch):
    workbook, created = laid_out(MAKERS[name], tmp_path / "before.xlsx", monkeypatch)
    yellow = {
        number: blocks[0]
        for number, symbol in enumerate(created)
        if (blocks := workbook.blocks.get(symbol)) and blocks[0].style.role == "input" and symbol.value.dtype == float
    }
    _, changed = laid_out(MAKERS[name], tmp_path / "after.xlsx", monkeypatch, yellow)
    typed = {
        (block.sheet.name, int(row), int(column)): float(value)
        for number, block in yellow.items()
        for row, column, value in zip(block.rows, block.columns, changed[number].value.flat, strict=True)
    }
    (result,) = recalculated(typed_into(tmp_path / "before.xlsx", typed, tmp_path / "typed.xlsx"), engine=engine)
    before, after = (all_cells(tmp_path / f"{when}.xlsx", values=True) for when in ("before", "after"))
    moved = {
        cell: value
        for cell, value in after.items()
        if not isinstance(value, str) and value != before[cell] and cell not in typed
    }
    assert len(moved) > 10
    assert {cell: result.value(*cell) for cell in moved} == close(moved)


def clipped_labels(sheet):
    """Text that neither wraps nor shrinks may only run on over empty cells."""
    taken = {(text.row, text.column) for text in sheet.texts} | {formula[:2] for formula in sheet.formulas}
    taken |= {cell for block in sheet.blocks for cell in zip(block.rows.tolist(), block.columns.tolist(), strict=True)}
    spans = {(area.top, area.left): area.right - area.left + 1 for area in sheet.merges}
    for row, column, words, style in sheet.texts:
        if words and not (style.wrap or style.shrink):
            room = spans.get((row, column)) or next(
                (step for step in range(1, 99) if (row, column + step) in taken), 99
            )
            if theme.text_width(words, style) > sheet.pixels(column, room) + 3:
                yield words
    for area, chart in sheet.charts:
        if any(area.top <= row <= area.bottom and area.left <= column <= area.right for row, column in taken):
            yield f"under the chart {chart.title!r}"


@pytest.mark.parametrize("name", MAKERS)
def test_no_label_is_clipped_and_no_chart_covers_a_cell(name, tmp_path, monkeypatch):
    workbook, _ = laid_out(MAKERS[name], tmp_path / "a.xlsx", monkeypatch)
    assert [(sheet.name, words) for sheet in workbook.sheets for words in clipped_labels(sheet)] == []


def every_kind_of_file():
    return [*(ROOT / "workbooks").glob("*.xlsx"), *(ROOT / "examples").glob("*.xlsx")]


def test_only_plain_functions_are_used():
    used = set()
    for path in every_kind_of_file():
        with zipfile.ZipFile(path) as archive:
            xml = b"".join(archive.read(name) for name in archive.namelist() if "worksheets/sheet" in name).decode()
        assert "<f " not in xml, "an array or shared formula"
        used |= set(
            re.findall(r"([A-Z][A-Z0-9.]*)\(", re.sub(r'"[^"]*"', "", " ".join(re.findall("<f>(.*?)</f>", xml))))
        )
    assert {"SUMPRODUCT", "EXP"} < used <= PORTABLE


@pytest.mark.validator
def test_the_open_xml_sdk_finds_no_fault(tmp_path):
    for name in ("descent", "scaled descent", "numbers", "recorded", "export"):
        MAKERS[name](tmp_path / f"{name}.xlsx")
    for path in [*every_kind_of_file(), *tmp_path.iterdir()]:
        report = json.loads(subprocess.run(["ooxml-validator", path], capture_output=True, check=False).stdout)
        assert (report["ok"], report["errors"]) == (True, []), path.name
