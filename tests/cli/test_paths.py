"""Every path argument of every command, under awkward names."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import FLOWERS, ROOT, write_idx

from cellgrad.cli.main import run

MODEL = ROOT / "golden/model.keras"
MNIST = ["mnist", "blog-sigmoid-16", "--epochs", "1"]
# The command up to its path, and the file or folder to find there.
READERS = [
    (["verify"], "workbook"),
    (["descent"], "rows"),
    (["train", "--target", "y", "--epochs", "1"], "rows"),
    (["export", "-o", "out.xlsx"], "model"),
    (["export", "model", "-o", "out.xlsx", "--data"], "rows"),
    ([*MNIST, "--data"], "images"),
]
WRITERS = [
    ["build", "-o"],
    ["descent", "-o"],
    ["train", str(FLOWERS), "--target", "species", "--epochs", "1", "-o"],
    ["export", "model", "-o"],
    [*MNIST, "--data", "images", "-o"],
    ["exercise", "forward", "-o"],
]
NAMES = {"~draft.xlsx": "~draft.xlsx", "~/a.xlsx": "home/a.xlsx", "é 重.xlsx": "é 重.xlsx"}


@pytest.fixture(autouse=True)
def in_a_folder_of_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    for folder in ("home", "images"):
        Path(folder).mkdir()
    write_idx(Path("images"), np.arange(80 * 4).reshape(80, 2, 2) % 256, np.arange(80) % 2, 10)
    with Path("rows").open("wb") as rows:
        pd.DataFrame(np.sqrt(np.arange(18)).reshape(3, 6), columns=list("xycdef")).to_excel(rows, index=False)
    shutil.copy(MODEL, "model")
    shutil.copy(ROOT / "tests/fixtures/written-by-0.1.0.xlsx", "workbook")


@pytest.mark.parametrize(("typed", "place"), NAMES.items(), ids=ascii)
@pytest.mark.parametrize(("command", "content"), READERS)
def test_an_awkward_name_is_read(command, content, typed, place):
    Path(content).rename(place)
    assert run([*command, typed, "--json"]) == 0


@pytest.mark.parametrize(("typed", "place"), NAMES.items(), ids=ascii)
@pytest.mark.parametrize("command", WRITERS[1:])
def test_an_awkward_name_is_written(command, typed, place, capsys):
    assert run([*command, typed, "--json"]) == 0
    assert Path(place).exists()
    assert '"~/' not in capsys.readouterr().out


@pytest.mark.parametrize(
    "path",
    ["loop.xlsx", "loop.xlsx/a.xlsx", "rows/a.xlsx", "x" * 300 + ".xlsx", "a\0.xlsx"],
    ids=["loop", "in a loop", "in a file", "too long", "null"],
)
@pytest.mark.parametrize("command", [*(command for command, _ in READERS), *WRITERS])
def test_an_impossible_path_is_refused(command, path, capsys):
    Path("loop.xlsx").symlink_to("loop.xlsx")
    assert run([*command, path, *["--force"] * (command in WRITERS)]) == 2
    assert 1 <= len(capsys.readouterr().err.splitlines()) <= 2
    assert Path("loop.xlsx").is_symlink()


def test_a_link_to_a_file_not_yet_there_is_written_through():
    Path("link.xlsx").symlink_to("real.xlsx")
    assert run(["descent", "-o", "link.xlsx"]) == 0
    assert Path("link.xlsx").is_symlink()
    assert Path("real.xlsx").is_file()
