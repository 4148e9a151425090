"""The types that the public functions take, and refuse."""

import inspect
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, sweep, write_idx

import cellgrad
from cellgrad import InputError
from cellgrad.readers.mnist import load_images

WORKBOOK = ROOT / "tests/fixtures/written-by-0.1.0.xlsx"
HOMEWORK = ROOT / "tests/fixtures/homework-0.1.0"
ROWS = pd.DataFrame({"x": [1.0, 2.5, 3.0], "y": [2.0, 4.5, 6.0]})
LAYERS = [(np.ones((2, 1)), None, "linear")]
# Arguments that work. A tuple is for *paths or *recipes.
GOOD = {
    "build": {},
    "check": {},
    "show": {"lesson": "activations"},
    "verify": {"paths": (WORKBOOK,)},
    "descent": {"data": ROWS},
    "backprop": {},
    "train": {"data": ROWS, "target": "y", "epochs": 1},
    "mnist": {"recipes": ("blog-sigmoid-16",), "data": ".", "epochs": 1, "quiet": True},
    "export": {"model": LAYERS, "data": ROWS},
    "exercise": {"topic": "forward"},
    "mark": {"folder": HOMEWORK, "keys": HOMEWORK},
}
NEVER_RIGHT = [object(), len, b"bytes", 1j, [object()], [[{}]], {1j: []}, np.ones((3, 3, 3))]
SOMETIMES_RIGHT = [None, True, 2, 1.5, "", "2", [], ["2"], [1.5], (None,), {2}, np.array(2), pd.NA, Path("a"), ROWS]


@pytest.fixture(autouse=True)
def in_a_folder_of_images(tmp_path, monkeypatch):
    monkeypatch.chdir(write_idx(tmp_path, np.arange(80 * 4).reshape(80, 2, 2) % 256, np.arange(80) % 2, 10))


def call(function, arguments):
    starred = [value for name in ("paths", "recipes") for value in arguments.get(name, ())]
    return function(*starred, **{name: value for name, value in arguments.items() if name not in ("paths", "recipes")})


def try_wrong_types(function, good):
    """No value for any parameter raises anything but InputError, and one that is never right is refused by name."""
    for name, parameter in inspect.signature(function).parameters.items():
        for number, value in enumerate(NEVER_RIGHT + SOMETIMES_RIGHT):
            is_starred = parameter.kind is parameter.VAR_POSITIONAL
            try:
                call(function, good | {name: (value,) if is_starred else value})
                message = ""
            except InputError as error:
                message = str(error)
            if number < len(NEVER_RIGHT):
                assert re.search(rf"\b{name}\b", message), (name, value, message)
                assert len(message.splitlines()) <= 2


@sweep(
    "command",
    sorted(set(cellgrad.__all__) - {"InputError", "grad", "name", "scan", "trace"}),
    quick=["descent", "export", "show"],
)
def test_a_wrong_type_for_any_parameter_is_refused_by_name(command, monkeypatch):
    monkeypatch.setattr("cellgrad.commands.build.VOLUMES", [])  # Only to save time.
    monkeypatch.setattr(
        "cellgrad.commands.mnist.command.load_images", lambda folder: load_images(folder or Path())
    )  # Offline.
    try_wrong_types(getattr(cellgrad, command), GOOD[command])


@sweep("command", sorted(GOOD.keys() - {"build", "verify"}), quick=["descent"])
def test_a_wrong_type_for_to_excel_is_refused_by_name(command):
    try_wrong_types(call(getattr(cellgrad, command), GOOD[command]).to_excel, {"path": "a.xlsx"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"force": "no"}, "force is the text 'no'. Give True or False."),
        ({"epochs": 2.5}, "epochs is 2.5. Give a whole number."),
        ({"target": ROWS["y"]}, "target is of type Series. Give a column's name."),
        ({"data": [[1, 2]]}, "data is [[1, 2]]. Give a path, or a pandas DataFrame."),
        ({"hidden": {4}}, "hidden is of type set. Give a whole number, or a list with a whole number in each place."),
    ],
)
def test_the_message_says_what_to_give(options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        cellgrad.train(**GOOD["train"] | options)


def test_numpy_and_pandas_values_serve_as_plain_ones():
    plain = {"hidden": [3, 2], "dropout": [0.5, 0], "activation": ["tanh", "relu"], "features": ["x"]}
    expected = cellgrad.train(ROWS, "y", epochs=2, l2=0.5, **plain).summary()
    for collection in (tuple, np.array, pd.Index, pd.Series):
        options = {name: collection(value) for name, value in plain.items()}
        result = cellgrad.train(ROWS, np.str_("y"), epochs=np.int8(2), l2=np.float32(0.5), force=np.True_, **options)
        assert result.summary() == expected
        assert cellgrad.descent(start=collection([1, 2])).final_a == cellgrad.descent(start=[1.0, 2.0]).final_a
        assert cellgrad.export(LAYERS, ROWS, features=collection(["y", "x"])).summary()["features"] == ["y", "x"]
    for features in ("x", {"x"}, iter(["x"]), ROWS[["x"]]):
        assert cellgrad.train(ROWS, "y", features=features, epochs=1, force=1).features == ["x"]
    assert cellgrad.export(zip(*zip(*LAYERS, strict=True), strict=True)).parameters == 2


@pytest.mark.parametrize("names", [[0, 1], [0.5, 1.5], [("a", 1), ("a", 2)], pd.date_range("2020", periods=2)], ids=str)
@pytest.mark.parametrize("command", ["train", "export", "descent"])
def test_any_label_names_a_column(command, names):
    rows = ROWS.set_axis(pd.Index(names), axis=1)
    first, second = rows.columns
    options = {
        "backprop": {},
        "train": {"target": second, "features": [first]},
        "export": {"features": rows.columns},
        "descent": {"x": first, "y": second},
    }
    assert getattr(cellgrad, command)(**GOOD[command] | options[command] | {"data": rows}).passed


@pytest.mark.parametrize("command", ["train", "export", "descent"])
def test_a_number_names_a_sheet(command):
    ROWS.to_excel("a.xlsx", sheet_name="2024", index=False)
    assert getattr(cellgrad, command)(**GOOD[command] | {"data": "a.xlsx", "sheet": 2024}).passed


def test_verify_takes_lists_of_paths():
    for paths in ([WORKBOOK], (str(WORKBOOK),), WORKBOOK.parent.glob(WORKBOOK.name)):
        assert [file.file for file in cellgrad.verify(paths).files] == [str(WORKBOOK)]
    with pytest.raises(InputError, match="at least one"):
        cellgrad.verify([])


def test_a_command_keeps_its_help_and_can_go_to_another_process():
    assert cellgrad.train.__doc__.startswith("Train a dense network")
    assert pickle.loads(pickle.dumps(cellgrad.train)) is cellgrad.train
