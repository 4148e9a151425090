"""The promises that every kind of workbook keeps: live, portable and readable."""

import json
import re
import subprocess
import zipfile
from functools import cache, partial

import networks
import numpy as np
import openpyxl
import pytest
from PIL import ImageFont
from support import ENGINES, FLOWERS, ROOT, all_cells, close, recalculated, sweep, typed_into, write_idx

import cellgrad
from cellgrad.commands import results
from cellgrad.commands.exercise.topics import TOPICS
from cellgrad.engine import operations
from cellgrad.engine.symbols import Input, Symbol
from cellgrad.lessons.catalogue import VOLUMES
from cellgrad.xlsx import writer

TRAINING = {"hidden": (3, 3), "epochs": 4, "dropout": 0.2, "l1": 0.01, "l2": 0.01, "patience": 2, "batch_size": 20}
MAKERS = {
    **{
        volume.file_name: lambda path, volume=volume: results.save_book(volume.whole(), path, False)
        for volume in VOLUMES
    },
    "descent": lambda path: cellgrad.descent(optimizer="nadam", batch_size=3, epochs=2, output=path),
    "backprop": lambda path: cellgrad.backprop(layers=[4, 3, 4, 3], batch_size=2, output=path),
    "backprop from a file": lambda path: cellgrad.backprop(ROOT / "examples/mazur.toml", output=path),
    "scaled descent": lambda path: cellgrad.descent(FLOWERS, x="height cm", y="leaf length cm", output=path),
    "classes": lambda path: cellgrad.train(FLOWERS, "species", **TRAINING, output=path),
    "numbers": lambda path: cellgrad.train(FLOWERS, "height cm", optimizer="adagrad", epochs=2, output=path),
    "recorded": lambda path: cellgrad.train(FLOWERS, "species", epochs=9, max_formulas=9000, output=path),
    "export": lambda path: cellgrad.export(ROOT / "golden/model.keras", np.ones((2, 6)), output=path),
}
# fmt: off
PORTABLE = {
    "ABS", "AND", "AVERAGE", "COS", "COUNT", "COUNTA", "COUNTIF", "COUNTIFS", "ERF", "ERROR.TYPE", "EXACT", "EXP",
    "FIXED", "IF", "IFERROR", "INDEX", "INT", "INTERCEPT", "ISBLANK", "ISNUMBER", "LN", "LOG10", "MATCH", "MAX",
    "MEDIAN", "MIN", "N", "NOT", "OR", "ROUND", "ROWS", "SIGN", "SIN", "SLOPE", "SQRT", "STDEVP", "SUM", "SUMIF",
    "SUMPRODUCT", "SUMSQ", "TANH", "TRUNC", "ATAN", "COSH", "SINH", "TAN", "ROW", "MID", "SUBSTITUTE", "VALUE",
}
# fmt: on


@pytest.fixture(scope="module", params=["a few kinds", pytest.param("every kind", marks=pytest.mark.slow)])
def fresh(request, tmp_path_factory):
    """Workbooks as today's code writes them."""
    folder = tmp_path_factory.mktemp("fresh")
    if request.param == "a few kinds":
        for name in ("NN.xlsx", "losses.xlsx", "activations.xlsx", "recurrence.xlsx", "numbers"):
            MAKERS[name](folder / f"{name.removesuffix('.xlsx')}.xlsx")
        return sorted(folder.iterdir())
    for name, make in MAKERS.items():
        make(folder / f"{name.removesuffix('.xlsx')}.xlsx")
    for topic in TOPICS:
        cellgrad.exercise(topic, output=folder)
    cellgrad.exercise("nudge", level=1, no_marks=True, output=folder)
    cellgrad.exercise("softmax", level=3, output=folder)
    cellgrad.mark(folder, folder, output=folder / "gradebook.xlsx")
    cellgrad.export(cellgrad.train(FLOWERS, "species", epochs=1), FLOWERS, output=folder / "labels.xlsx")
    cellgrad.export(ROOT / "golden/models/onnx/script_lenet.onnx", classes=list("abcd"), output=folder / "image.xlsx")
    cellgrad.check().to_excel(folder / "check.xlsx")
    for network in (networks.cnn, networks.scanned_lstm, partial(networks.transformer, 6, 1, 2, 4)):
        function, arrays = network()
        cellgrad.trace(networks.with_gradients(function, arrays)[1], **arrays).to_excel(
            folder / f"traced {len(arrays)}{next(iter(arrays))}.xlsx"
        )
    pixels = np.zeros((60, 28, 28))
    pixels[::2, 4:24, 13:16] = pixels[1::2, 13:16, 4:24] = 255
    images = write_idx(tmp_path_factory.mktemp("images"), pixels, np.arange(60) % 2, 10)
    cellgrad.mnist("book-5", "book-l2", data=images, hidden=2, epochs=2, quiet=True, output=folder)
    images = write_idx(tmp_path_factory.mktemp("small images"), pixels[:, 6:22, 6:22], np.arange(60) % 2, 10)
    cellgrad.mnist("convolutional", data=images, hidden=2, epochs=1, quiet=True, output=folder)
    return sorted(path for path in folder.iterdir() if "book-l2" not in path.name)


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
@sweep(
    "name",
    [name for name in MAKERS if name != "recorded"],
    quick=["NN.xlsx", "descent", "backprop", "numbers", "export"],
)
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


@cache
def lettering(size, bold, italic):
    """Carlito has the widths of Calibri."""
    face = "Bold" * bold + "Italic" * italic or "Regular"
    return ImageFont.truetype(f"Carlito-{face}.ttf", size * 96 / 72)


def clipped_labels(sheet):
    """Text that neither wraps nor shrinks may only run on over empty cells. It reads the file, and measures a font."""
    widths = {
        column: 7 * each.width for each in sheet.column_dimensions.values() for column in range(each.min, each.max + 1)
    }
    usual = 7 * (sheet.sheet_format.defaultColWidth or 8.43)
    cells = {(cell.row, cell.column): cell for row in sheet.iter_rows() for cell in row if cell.value is not None}
    spans = {(area.min_row, area.min_col): area.size["columns"] for area in sheet.merged_cells.ranges}
    for (row, column), cell in cells.items():
        font, alignment = cell.font, cell.alignment
        if isinstance(cell.value, str) and not (alignment.wrap_text or alignment.shrink_to_fit):
            room = spans.get((row, column)) or next(
                (step for step in range(1, 99) if (row, column + step) in cells), 99
            )
            needed = lettering(font.sz, bool(font.b), bool(font.i)).getlength(cell.value) + 9 * alignment.indent
            if needed > sum(widths.get(column + step, usual) for step in range(room)):
                yield cell.value
    for chart in sheet._charts:
        start, end = chart.anchor._from, chart.anchor.to
        if any(start.row < row <= end.row and start.col < column <= end.col for row, column in cells):
            yield "under a chart"


@pytest.mark.font
def test_no_label_is_clipped_and_no_chart_covers_a_cell(fresh):
    books = {path.name: openpyxl.load_workbook(path, data_only=True) for path in fresh}
    assert sum(len(sheet._charts) for book in books.values() for sheet in book) > 30
    found = [
        (name, sheet.title, words) for name, book in books.items() for sheet in book for words in clipped_labels(sheet)
    ]
    assert found == []


@pytest.mark.font
def test_a_clipped_label_would_be_found(built):
    sheet = openpyxl.load_workbook(built / "NN.xlsx", data_only=True)["Forward pass"]
    sheet["M15"] = sheet["N15"] = "a label too long for one cell"
    assert "a label too long for one cell" in clipped_labels(sheet)


def test_only_plain_functions_are_used(fresh):
    used = set()
    for path in fresh:
        with zipfile.ZipFile(path) as archive:
            xml = b"".join(archive.read(name) for name in archive.namelist() if "worksheets/sheet" in name).decode()
        assert "<f " not in xml, "an array or shared formula"
        used |= set(
            re.findall(r"([A-Z][A-Z0-9.]*)\(", re.sub(r'"[^"]*"', "", " ".join(re.findall("<f>(.*?)</f>", xml))))
        )
    assert {"SUMPRODUCT", "EXP"} < used <= PORTABLE


def test_the_engine_can_spell_no_other_function():
    spellings = [one.formula.opening for one in vars(operations).values() if isinstance(one, operations.Operation)]
    assert {opening[:-1] for opening in spellings if opening.endswith("(")} == PORTABLE


@pytest.mark.validator
@pytest.mark.slow
def test_the_open_xml_sdk_finds_no_fault(fresh):
    for path in fresh:
        report = json.loads(subprocess.run(["ooxml-validator", path], capture_output=True, check=False).stdout)
        assert (report["ok"], report["errors"]) == (True, []), path.name
