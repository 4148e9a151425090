"""What every importer gives: a trained model as a NumPy function of one case."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from types import ModuleType
from typing import Literal, NamedTuple

from cellgrad.engine.symbols import Array
from cellgrad.errors import InputError
from cellgrad.maths.network import Layer

MOST_NUMBERS = 3_000_000  # Of weights, of inputs, or in one layer's result. Each would need a cell.

Gives = Literal["numbers", "probabilities", "logits", "scores"]
Label = str | float
Weights = Mapping[str, Array]


class Field(NamedTuple):
    """One cell of a case. It reaches the model as one number; or, if it has labels, as a 1 among 0s."""

    name: str
    labels: tuple[Label, ...] | None = None
    fill: Label | None = None  # What an empty cell stands for. With none, it must not be empty.


class Model(NamedTuple):
    # From one case's encoded fields, as a flat vector, to its outputs, of any shape. It runs on plain float64 arrays
    # and on symbols, and passes each layer's result to `name`.
    function: Callable[[Array, Weights], Array]
    weights: Weights  # Each gets cells, under its name.
    fields: Sequence[Field]
    parameters: int  # As its own library counts them.
    knows_names: bool = False  # Whether the fields' names are the model's own, to be matched with a table's.
    picture: tuple[int, int] | None = None  # The height and width, if the fields are one image of one channel.
    # Unless they are just numbers, the answer is the class of the largest output. One such output stands for two
    # classes: the second wins past a probability of 0.5, or else past 0. Logits give probabilities by a softmax.
    gives: Gives = "numbers"
    classes: Sequence[Label] = ()  # If it knows them.
    # The model itself, where it can run. It takes a row per case and a column per field: floats, or objects (with
    # None for an empty cell) if any field has labels or a fill. It gives the same outputs, a row per case.
    original: Callable[[Array], Array] | None = None
    layers: Sequence[Layer] = ()  # If it is just these dense layers on its fields.
    columns: Sequence[str] = ()  # Of the table that it was fitted on, if it has fields for only some.
    output_names: Sequence[str] = ()  # If they are just numbers, and it knows them.
    caveat: str = ""  # On how its inputs were read, if its user may have meant otherwise.


def numbered(count: int, prefix: str = "x") -> list[Field]:
    return [Field(f"{prefix}{number}") for number in range(1, count + 1)]


def check_weight_count(count: int) -> None:
    if count > MOST_NUMBERS:
        raise InputError(f"The model has {count:,} weights, and a workbook holds {MOST_NUMBERS:,}. Use a smaller one.")


def needed(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a library that only one of cellgrad's extras installs."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f'{purpose} needs {module}. Install the extra "{extra}": pip install ".[{extra}]" in the checkout.'
        ) from None
