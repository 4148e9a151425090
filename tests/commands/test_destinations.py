"""Where a result may be written: never over what it was made from, and into a stream as into a file."""

import io
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import FLOWERS, ROOT

import cellgrad
from cellgrad import InputError

LAYERS = [(np.ones((2, 1)), None, "linear")]
ROWS = pd.DataFrame({"x": [1.0, 2.5, 3.0], "y": [2.0, 4.5, 6.0]})
READERS = {
    "train": lambda data, **options: cellgrad.train(data, "y", epochs=1, **options),
    "descent": cellgrad.descent,
    "export": lambda data, **options: cellgrad.export(LAYERS, data, **options),
}
RESULTS = {
    "check": cellgrad.check,
    "show": lambda: cellgrad.show("activations"),
    "descent": cellgrad.descent,
    "train": lambda: cellgrad.train(FLOWERS, "species", epochs=1),
    "export": lambda: cellgrad.export(LAYERS),
}


@pytest.fixture(autouse=True)
def beside_the_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    ROWS.to_excel("in.xlsx", index=False)


def assert_kept(write, path):
    before = Path(path).expanduser().read_bytes()
    for force in (False, True):
        with pytest.raises(InputError, match="data come from"):
            write(path, force=force)
    assert Path(path).expanduser().read_bytes() == before


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_the_data_are_kept_under_every_name(read):
    os.link("in.xlsx", "hard.xlsx")
    Path("soft.xlsx").symlink_to("in.xlsx")
    names = ["in.xlsx", "~/in.xlsx", "hard.xlsx", "soft.xlsx", *["IN.XLSX"] * Path("IN.XLSX").exists()]
    for source in names:
        result = read(source)
        for name in names:
            assert_kept(result.to_excel, name)
            assert_kept(lambda path, force, source=source: read(source, output=path, force=force), name)
    with Path("in.xlsx").open("r+b") as stream, pytest.raises(InputError, match="data come from"):
        result.to_excel(stream)


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_the_data_are_kept_whatever_happens_after_reading(read, tmp_path, monkeypatch):
    result = read("in.xlsx")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert result.to_excel("in.xlsx").exists()
    assert_kept(result.to_excel, "../in.xlsx")
    (tmp_path / "in.xlsx").rename("moved.xlsx")
    assert_kept(result.to_excel, "moved.xlsx")
    ROWS.to_excel(tmp_path / "in.xlsx")  # Excel saves a new file under the old name.
    assert_kept(result.to_excel, "../in.xlsx")


def test_an_untouched_workbook_of_ours_is_kept_if_it_is_the_data():
    cellgrad.train(FLOWERS, "species", epochs=1, output="ours.xlsx")
    result = cellgrad.train("ours.xlsx", "species", features=["height cm"], sheet="Data", epochs=1)
    assert_kept(result.to_excel, "ours.xlsx")


def test_the_model_is_kept():
    shutil.copy(ROOT / "golden/model.keras", "model.keras")
    Path("model.xlsx").symlink_to("model.keras")
    assert_kept(cellgrad.export("model.keras").to_excel, "model.xlsx")
    assert_kept(lambda path, force: cellgrad.export("model.keras", output=path, force=force), "model.xlsx")


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_a_stream_gets_the_same_bytes_as_a_file(make):
    result, stream = make(), io.BytesIO()
    assert result.to_excel(stream) is stream
    assert stream.getvalue() == result.to_excel("a.xlsx").read_bytes()
    assert result.files == [Path("a.xlsx")]


def test_a_stream_that_cannot_take_the_workbook_is_refused():
    (closed := io.BytesIO()).close()
    with Path("in.xlsx").open("rb") as read_only:
        for stream in (io.StringIO(), closed, read_only):
            with pytest.raises(InputError, match="BytesIO"):
                cellgrad.export(LAYERS).to_excel(stream)
    with pytest.raises(InputError, match="Give a path"):
        cellgrad.exercise("forward").to_excel(io.BytesIO())


INDEXED = {
    "to_csv": lambda rows: rows,
    "shuffled": lambda rows: rows.set_axis([7, 2, 40]),
    "fractions": lambda rows: rows.set_axis([0.5, 1.5, 9.25]),
    "reset_index": lambda rows: rows.reset_index(),
    "read back": lambda rows: pd.read_csv(io.StringIO(rows.to_csv())),
}


@pytest.mark.parametrize("indexed", INDEXED.values(), ids=INDEXED)
def test_export_never_takes_an_index_for_an_input(indexed):
    indexed(ROWS).to_csv("rows.csv")
    assert cellgrad.export(LAYERS, "rows.csv").outputs.ravel().tolist() == [3, 7, 9]
    for inputs in (3, 4):
        with pytest.raises(InputError, match="2 columns of numbers were found, not counting the index"):
            cellgrad.export([(np.ones((inputs, 1)), None, "linear")], "rows.csv")


def test_export_takes_an_index_that_is_named_as_an_input():
    ROWS.to_csv("rows.csv")
    assert cellgrad.export(LAYERS, "rows.csv", features=["column 1", "x"]).outputs.ravel().tolist() == [1, 3.5, 5]
