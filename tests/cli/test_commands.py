import json
import subprocess
import sys

import pytest
from support import FLOWERS, ROOT, write_idx

import cellgrad
from cellgrad.cli.commands import commands
from cellgrad.cli.main import run
from cellgrad.maths.activations import ACTIVATIONS
from cellgrad.maths.optimizers import OPTIMIZERS

TRAIN = ["train", str(FLOWERS), "--target", "species"]
MODEL = str(ROOT / "golden/model.keras")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(arguments, capsys):
    assert run(arguments) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    assert 1 <= len(printed.err.splitlines()) <= 2
    return printed.err


@pytest.mark.parametrize(
    ("arguments", "status", "keys"),
    [
        pytest.param(["build"], 0, {"files"}, marks=pytest.mark.slow),
        (["check"], 0, {"claims"}),
        (["show"], 0, {"lessons"}),
        (["show", "chain-rule"], 0, {"steps"}),
        (["verify", str(ROOT / "workbooks/NN.xlsx")], 0, {"formulas", "mismatches"}),
        (["descent", "--start", "-1", "2", "-o", "a.xlsx"], 0, {"final_a", "final_b", "rows"}),
        (["descent", "--learning-rate", "1"], 1, {"final_a", "diverged"}),
        (["descent", str(FLOWERS), "--x", "flower width cm", "--y", "leaf length cm"], 0, {"final_a"}),
        (
            [*TRAIN, "--hidden", "4,3", "--features", "soil, height cm", "--epochs", "2"],
            0,
            {"final_loss", "rows", "features"},
        ),
        ([*TRAIN, "--learning-rate", "1000"], 1, {"final_loss", "diverged"}),
        (["backprop", "--layers", "2,2", "-o", "a.xlsx"], 0, {"loss", "new_loss", "layers"}),
        (["mnist"], 0, {"recipes"}),
        (["export", MODEL, "-o", "a.xlsx"], 0, {"parameters"}),
        (["exercise"], 0, {"topics"}),
        (["exercise", "forward"], 0, {"files"}),
    ],
)
def test_a_command_prints_text_or_one_json_object(arguments, status, keys, capsys):
    assert run(arguments) == status
    assert capsys.readouterr().out.strip()
    assert run([*arguments, "--json"]) == status
    assert keys <= set(json.loads(capsys.readouterr().out))


def test_mnist_keeps_its_progress_off_standard_output(tmp_path, capsys):
    import numpy as np

    write_idx(tmp_path, np.arange(80 * 4).reshape(80, 2, 2) % 256, np.arange(80) % 2, 10)
    assert run(["mnist", "blog-sigmoid-16", "--data", ".", "--json"]) == 0
    printed = capsys.readouterr()
    assert {"train_accuracy", "validation_accuracy", "test_accuracy", "parameters"} <= set(json.loads(printed.out))
    assert "epoch 5/5" in printed.err


def test_without_an_output_nothing_is_written(tmp_path):
    assert run(["descent"]) == run(TRAIN) == 0
    assert not list(tmp_path.iterdir())


NUMBERS = [
    (["descent"], "learning-rate nudge batch-size epochs", True),
    (["descent"], "momentum", False),
    (TRAIN, "learning-rate batch-size epochs patience max-formulas", True),
    (TRAIN, "hidden l1 l2 dropout validation-split seed", False),
    (["mnist", "book-5", "--data", "nowhere"], "learning-rate epochs", True),
    (["mnist", "book-5", "--data", "nowhere"], "hidden l1 l2 dropout seed", False),
    (["exercise", "forward"], "count", True),
]


@pytest.mark.parametrize(
    ("command", "option", "zero_is_bad"),
    [(command, option, zero) for command, options, zero in NUMBERS for option in options.split()],
)
def test_a_bad_number_is_refused_by_name(command, option, zero_is_bad, capsys):
    for value in ["-1", "nan", "inf", "1e300", "9" * 30, "many", ""] + ["0"] * zero_is_bad:
        assert f"--{option}" in refusal([*command, f"--{option}", value], capsys)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["show", "nope"], "forward, nudge"),
        (["descent", "--optimizer", "nope"], "sgd, rmsprop"),
        (["descent", "--gradient", "nope"], "nudge, exact"),
        (["descent", "--start", "nan", "1"], "--start"),
        (["descent", "--x", "a"], "data file"),
        (["descent", "--epochs", "900000000"], "--epochs 500000"),
        (["descent", "--optimizer", "adam", "--momentum", "0.5"], "sgd"),
        ([*TRAIN, "--loss", "nope"], "mean_squared_error"),
        ([*TRAIN, "--loss", "poisson"], "labels"),
        ([*TRAIN, "--activation", "nope"], "linear, sigmoid"),
        ([*TRAIN, "--dropout", "0.1,0.2"], "one for each"),
        ([*TRAIN, "--hidden", "9000,9000"], "--hidden"),
        ([*TRAIN, "--epochs", "900000000"], "--epochs"),
        ([*TRAIN, "--patience", "2", "--validation-split", "0"], "--validation-split"),
        ([*TRAIN, "--validation-split", "0.99"], "--validation-split"),
        ([*TRAIN, "-o", "no/a.xlsx"], "does not exist"),
        ([*TRAIN[:3], "nope"], "'species'"),
        ([*TRAIN[:3], "height cm", "--loss", "hinge"], "classes"),
        (TRAIN[:2], "--target"),
        (["mnist", "nope"], "book-5"),
        (["exercise", "nope"], "forward"),
        (["build", "-o", str(FLOWERS)], "is a file"),
        (["verify", MODEL, "--engine", "excel"], "ironcalc"),
        (["nope"], "nope"),
    ],
)
def test_a_bad_argument_names_its_cause_or_its_mend(arguments, words, capsys):
    assert words in refusal(arguments, capsys)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".keras"])
@pytest.mark.parametrize("kind", ["absent", "empty", "folder", "pdf", "truncated"])
def test_a_bad_file_is_refused_by_every_reader(tmp_path, kind, suffix, capsys):
    path = tmp_path / f"bad{suffix}"
    contents = {
        "empty": b"",
        "pdf": b"%PDF-1.4\n\xe2\xe3\xcf\xd3\x00",
        "truncated": (ROOT / "workbooks/NN.xlsx").read_bytes()[:9000],
    }
    if kind == "folder":
        path.mkdir()
    elif kind in contents:
        path.write_bytes(contents[kind])
    export = ["export", "-o", "a.xlsx"]
    for command in (
        ["verify"],
        ["descent"],
        ["train", "--target", "y"],
        export,
        [*export, MODEL, "--data"],
        ["mnist", "book-5", "--data"],
    ):
        assert path.name in refusal([*command, path.name], capsys)


def test_help_has_examples_and_lists_every_name(capsys):
    for name in commands.commands:
        assert run([name, "--help"]) == 0
        assert f"  cellgrad {name}" in capsys.readouterr().out
    assert set(commands.commands) == set(cellgrad.__all__) - {"InputError", "grad", "name", "scan", "trace"}
    words = " ".join(str(getattr(parameter, "help", "")) for parameter in commands.commands["train"].params)
    assert [name for name in (*OPTIMIZERS, *ACTIVATIONS) if name not in words] == []


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(words, "numpy pandas openpyxl") for words in ("--help", "--version", "train --help")]
    + [(words, "pandas openpyxl") for words in ("check", "show nudge", "descent")]
    + [pytest.param("build", "pandas", marks=pytest.mark.slow)],
)
def test_a_command_imports_only_what_it_needs(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "cellgrad", *arguments.split()]
    imported = {
        line.split()[-1]
        for line in subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    }
    assert "click" in imported
    assert not imported & set(unwanted.split())
