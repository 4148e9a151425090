"""What the tests share: opening workbooks as a user would, typing into them and recalculating."""

import io
import json
import shutil
import subprocess
import zipfile
from contextlib import ExitStack
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from openpyxl.utils import range_boundaries

import cellgrad
from cellgrad.verification.recalculation import recalculate_all

ROOT = Path(__file__).parents[1]
FLOWERS = ROOT / "examples/flowers.csv"
KERAS = json.loads((ROOT / "golden/keras.json").read_text())
# LibreOffice takes seconds to start, so its repeats of IronCalc's cases are slow tests.
ENGINES = ["ironcalc", pytest.param("libreoffice", marks=[pytest.mark.libreoffice, pytest.mark.slow])]


def sweep(names, cases, *, quick, **options):
    """`parametrize`, with all but the quick cases marked slow. `quick` is a slice, or lists their first values."""
    row = (lambda case: [case]) if isinstance(names, str) else tuple
    rows = [case if isinstance(case, type(pytest.param())) else pytest.param(*row(case)) for case in cases]
    firsts = [each.values[0] for each in rows]
    kept = range(len(rows))[quick] if isinstance(quick, slice) else list(map(firsts.index, quick))
    marked = [
        each if place in kept else pytest.param(*each.values, marks=[*each.marks, pytest.mark.slow], id=each.id)
        for place, each in enumerate(rows)
    ]
    return pytest.mark.parametrize(names, marked, **options)


def close(expected):
    """Equal to within promise 3's tolerance. In a list or a dict, text must be equal exactly."""
    if isinstance(expected, dict):
        return {key: close(value) for key, value in expected.items()}
    if isinstance(expected, list):
        return list(map(close, expected))
    if isinstance(expected, str):
        return expected
    return pytest.approx(expected, rel=1e-9, abs=1e-9)


def assert_proved(*paths, engine="ironcalc"):
    result = cellgrad.verify(*paths, engine=engine)
    assert result.passed, str(result)
    assert result.errors == 0


def assert_slopes(function, arrays, slopes, most=200):
    """The gradient of a function of plain arrays, by central differences; at a seeded sample if an array is large."""
    for name, slope in slopes.items():
        array = np.asarray(arrays[name], float)
        assert np.shape(slope) == array.shape
        places, found = np.random.default_rng(0).permutation(array.size)[:most], []
        for place in places:
            step = 1e-6 * (np.arange(array.size) == place).reshape(array.shape)
            above, below = (function(**{**arrays, name: array + sign * step}) for sign in (1, -1))
            found.append(float(above - below) / 2e-6)
        assert np.ravel(slope)[places] == pytest.approx(found, rel=1e-6, abs=1e-7), name


def cells_of(book, name):
    """The (sheet, row, column) of each cell under a defined name."""
    sheet, area = next(book.defined_names[name].destinations)
    left, top, right, bottom = range_boundaries(area)
    return [(sheet, row, column) for row in range(top, bottom + 1) for column in range(left, right + 1)]


# Reading with openpyxl is slow, so what it found is kept. The key is the file's content, since tests rewrite files.


@lru_cache(32)
def _opened(content, values):
    return openpyxl.load_workbook(io.BytesIO(content), data_only=values, read_only=True)


@lru_cache(256)
def _sheet_cells(book, title):
    rows = book[title].iter_rows()
    return {(title, cell.row, cell.column): cell.value for row in rows for cell in row if cell.value is not None}


@lru_cache(2)
def _editable(content):
    return openpyxl.load_workbook(io.BytesIO(content))


def named(path, name):
    return cells_of(_opened(Path(path).read_bytes(), True), name)


def asked(path, name, case=0):
    """The cell of Predict in which a case has this input."""
    sheet, row, column = next(
        cell for cell, value in all_cells(path).items() if (cell[:2], value) == (("Predict", 3), name)
    )
    return sheet, row + 3 + case, column


def stored(path, name):
    book = _opened(Path(path).read_bytes(), True)
    return [_sheet_cells(book, cell[0]).get(cell) for cell in cells_of(book, name)]


def _put_back(cell, value, data_type, number_format):
    cell.value = value
    cell.data_type, cell.number_format = data_type, number_format


def typed_into(path, changes, copy):
    """A copy with these cells, each a defined name or a (sheet, row, column), typed over. It has no stored values."""
    book = _editable(Path(path).read_bytes())
    with ExitStack() as undo:
        for where, value in changes.items():
            sheet, row, column = cells_of(book, where)[0] if isinstance(where, str) else where
            cell = book[sheet].cell(row, column)
            undo.callback(_put_back, cell, cell.value, cell.data_type, cell.number_format)
            cell.value = value
        book.save(copy)
    return copy


def recalculated(*paths, engine="ironcalc"):
    return list(recalculate_all(list(paths), engine))


def result_after(path, changes, name, engine="ironcalc"):
    (result,) = recalculated(typed_into(path, changes, path.with_name("typed.xlsx")), engine=engine)
    return [result.value(*cell) for cell in named(path, name)]


@cache
def python_with_uno():
    for python in filter(None, (shutil.which("/usr/bin/python3"), shutil.which("python3"))):
        if shutil.which("soffice") and not subprocess.run([python, "-c", "import uno"], capture_output=True).returncode:
            return python
    return None


def edited_in_libreoffice(*jobs):
    """For each (path, edits), what tests/edits/office.py finds afterwards."""
    request = json.dumps([{"file": str(path), "edits": edits} for path, edits in jobs])
    command = [python_with_uno(), ROOT / "tests/edits/office.py"]
    return json.loads(subprocess.run(command, input=request, stdout=subprocess.PIPE, text=True, check=True).stdout)


def all_cells(path, values=False):
    book = _opened(Path(path).read_bytes(), values)
    return {cell: value for sheet in book for cell, value in _sheet_cells(book, sheet.title).items()}


def rewritten(path, copy, part, change):
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy, "w") as target:
        for name in source.namelist():
            target.writestr(name, change(source.read(name)) if name == part else source.read(name))
    return copy


def write_idx(folder, pixels, labels, test_count):
    """A set of IDX files whose last images are the test set."""
    for prefix, rows in (("train", slice(0, -test_count)), ("t10k", slice(-test_count, None))):
        for kind, array in (("images-idx3", pixels[rows]), ("labels-idx1", labels[rows])):
            header = bytes([0, 0, 8, array.ndim]) + b"".join(size.to_bytes(4, "big") for size in array.shape)
            (folder / f"{prefix}-{kind}-ubyte").write_bytes(header + array.astype("u1").tobytes())
    return folder
