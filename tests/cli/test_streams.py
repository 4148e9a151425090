"""The program's output in a narrow code page, and with nobody to read it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import sweep, write_idx

import cellgrad
from cellgrad.cli.commands import commands
from cellgrad.cli.streams import PLAIN_SPELLINGS
from cellgrad.lessons.catalogue import LESSONS

PROGRAM = [sys.executable, "-m", "cellgrad"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell and pipes")


@pytest.fixture(autouse=True)
def in_a_folder_of_images(tmp_path, monkeypatch):
    monkeypatch.chdir(write_idx(tmp_path, np.arange(80 * 4).reshape(80, 2, 2) % 256, np.arange(80) % 2, 10))


def piped(encoding, *arguments):
    return subprocess.run([*PROGRAM, *arguments], capture_output=True, env=os.environ | {"PYTHONIOENCODING": encoding})


@sweep(
    ("encoding", "words"),
    [("cp1252", "exp(-1)"), ("cp1252", "×"), ("cp437", "exp(-1)"), ("utf-8", "exp(−1)")],
    quick=slice(1),
)
def test_a_lesson_reads_well_in_any_code_page(encoding, words):
    printed = piped(encoding, "show", "forward").stdout.decode(encoding)
    assert words in printed
    assert "\\" not in printed


@pytest.mark.slow
def test_every_symbol_of_ours_has_a_plain_spelling(capsys):
    results = [*map(cellgrad.show, [None, *LESSONS]), cellgrad.check(), cellgrad.exercise(), cellgrad.mnist()]
    results += [cellgrad.descent(epochs=9), cellgrad.mnist("book-l2", data=".", epochs=1)]
    options = [getattr(each, "help", "") for command in commands.commands.values() for each in command.params]
    printed = "".join(map(str, [*results, *options, capsys.readouterr().err]))
    assert {character for character in printed if not character.isascii()} - PLAIN_SPELLINGS.keys() == set()


@sweep(("name", "encoding"), [("Größe", "cp1252"), ("重さ", "utf-8"), ("βάρος", "utf-8")], quick=["重さ"])
def test_the_users_text_is_kept(name, encoding):
    Path("a.csv").write_text(f"{name},y\n1,2\n2,4.5\n3,6\n", "utf-8")
    train = ["train", "a.csv", "--epochs", "1", "--target"]
    assert name in piped("cp1252", *train, "y").stdout.decode(encoding)
    assert name in piped("cp1252", *train, "absent").stderr.decode(encoding)
    assert json.loads(piped("cp1252", *train, "y", "--json").stdout)["features"] == [name]


OUTCOMES = [
    (["--help"], 0),
    (["show", "forward"], 0),
    (["descent", "--learning-rate", "1"], 1),
    (["show", "nope"], 2),
    (["mnist", "blog-sigmoid-16", "--data", ".", "--epochs", "1"], 0),
]


@posix
@sweep("closing", [">&-", "2>&-", "<&- >&- 2>&-"], quick=["<&- >&- 2>&-"])
@pytest.mark.parametrize(("arguments", "status"), OUTCOMES)
def test_a_closed_stream_leaves_the_exit_status_alone(arguments, status, closing):
    done = subprocess.run(["sh", "-c", f'"$@" {closing}', "sh", *PROGRAM, *arguments], capture_output=True, text=True)
    assert done.returncode == status
    assert "Traceback" not in done.stderr


@posix
@pytest.mark.parametrize("stream", ["stdout", "stderr"])
@pytest.mark.parametrize(("arguments", "status"), OUTCOMES)
def test_a_broken_pipe_leaves_the_exit_status_alone(arguments, status, stream):
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: writer}
    done = subprocess.run([*PROGRAM, *arguments], text=True, **streams)
    os.close(writer)
    assert done.returncode == status
    assert "Broken" not in (done.stderr or "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_result_that_cannot_be_stored_is_an_error():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*PROGRAM, "show"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "Error: No space left on device.\n")


def test_from_python_mnist_needs_no_standard_error(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert cellgrad.mnist("blog-sigmoid-16", data=".", epochs=1).passed
