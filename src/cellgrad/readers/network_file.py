"""A small dense network and a batch for it, from a TOML file."""

import difflib
import reprlib
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cellgrad.errors import InputError

LARGEST_NUMBER = 1e9
_KEYS = ("inputs", "targets", "loss", "learning_rate", "train_biases", "layers")
_LAYER_KEYS = ("weights", "bias", "activation")

Numbers = NDArray[np.float64]


class GivenLayer(NamedTuple):
    weights: Numbers  # A row per input.
    bias: Numbers | None
    activation: str


class GivenNetwork(NamedTuple):
    inputs: Numbers  # A row per example.
    targets: Numbers
    layers: Sequence[GivenLayer]
    loss: str
    learning_rate: float
    train_biases: bool = True


def _check_keys(table: dict[str, Any], known: Sequence[str], needed: Sequence[str], where: str) -> None:
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, 1)
            mend = f"Did you mean {close[0]}?" if close else f"The keys are: {', '.join(known)}."
            if key in _KEYS:  # In TOML, whatever follows a table's header belongs to that table.
                mend = "Move it above the first [[layers]]."
            raise InputError(f"{where} has an unknown key, {key!r}. {mend}")
    if missing := [key for key in needed if key not in table]:
        raise InputError(f"{where} has no {missing[0]}. It needs: {', '.join(needed)}.")


def _number(value: object, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        mend = "Write a number, with no quotes." if isinstance(value, str) else "Write a number."
        raise InputError(f"{what}: {reprlib.repr(value)} is not a number. {mend}")
    if not abs(value) <= LARGEST_NUMBER:
        raise InputError(f"{what}: {reprlib.repr(value)} is out of range. Keep within ±{LARGEST_NUMBER:,.0f}.")
    return float(value)


def _row(values: object, what: str) -> Numbers:
    if not isinstance(values, list) or not values:
        raise InputError(f"{what} must be a list of numbers, such as [0.5, 1].")
    return np.array([_number(value, what) for value in values])


def _rows(values: object, what: str, each: str) -> Numbers:
    if not isinstance(values, list) or not values or not all(isinstance(row, list) for row in values):
        raise InputError(f"{what} must be a list of rows, one per {each}, such as [[1, 2]] or [[1], [2]].")
    rows = [_row(row, f"Row {number} of {what}") for number, row in enumerate(values, 1)]
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise InputError(
                f"The rows of {what} differ in length: row 1 has {len(rows[0])} and row {number} has {len(row)}. "
                "Commas part the numbers, so write decimals with a point."
            )
    return np.array(rows)


def _name(value: object, what: str, example: str) -> str:
    if not isinstance(value, str):
        raise InputError(f'{what} must be a name in quotes, such as "{example}".')
    return value


def _layer(table: dict[str, Any], number: int, inputs: int) -> GivenLayer:
    weights = _rows(table["weights"], f"layer {number}'s weights", "input")
    if len(weights) != inputs:
        source = "each example has" if number == 1 else f"layer {number - 1} gives"
        raise InputError(
            f"Layer {number}'s weights are {len(weights)} × {weights.shape[1]}, but {source} {inputs} inputs. "
            "Write a row per input, with a number for each unit."
        )
    bias = _row(table["bias"], f"Layer {number}'s bias") if "bias" in table else None
    if bias is not None and len(bias) != weights.shape[1]:
        raise InputError(
            f"Layer {number}'s bias has length {len(bias)}, but each row of its weights has length {weights.shape[1]}. "
            "Give a number for each unit."
        )
    return GivenLayer(weights, bias, _name(table.get("activation", "linear"), f"Layer {number}'s activation", "relu"))


def read_network(path: Path) -> GivenNetwork:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the file's name and access.") from None
    except UnicodeError:
        raise InputError(f"{path.name} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid TOML: {error}.") from None
    _check_keys(table, _KEYS, [], path.name)
    tables = table.get("layers")
    if not (isinstance(tables, list) and tables and all(isinstance(one, dict) for one in tables)):
        raise InputError(f"{path.name} has no layers. Start each with the line [[layers]], and then give its weights.")
    for number, layer in enumerate(tables, 1):  # First, since what is missing at the top may have strayed into one.
        _check_keys(layer, _LAYER_KEYS, ["weights"], f"Layer {number}")
    _check_keys(table, _KEYS, ["inputs", "targets"], path.name)

    inputs, targets = (_rows(table[key], key, "example") for key in ("inputs", "targets"))
    layers, units = [], inputs.shape[1]
    for number, layer in enumerate(tables, 1):
        layers.append(_layer(layer, number, units))
        units = layers[-1].weights.shape[1]
    if targets.shape != (len(inputs), units):
        raise InputError(
            f"The targets are {len(targets)} × {targets.shape[1]}, and must be {len(inputs)} × {units}: "
            "a row per example, with a number for each unit of the last layer."
        )
    if not isinstance(train_biases := table.get("train_biases", True), bool):
        raise InputError("train_biases must be true or false, with no quotes.")
    rate = _number(table.get("learning_rate", 0.1), "learning_rate")
    return GivenNetwork(inputs, targets, layers, _name(table.get("loss", "mse"), "loss", "mse"), rate, train_biases)
