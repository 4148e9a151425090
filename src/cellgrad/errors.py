"""The one error that users are meant to see, and the checks that most often raise it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

Choice = TypeVar("Choice")


class InputError(ValueError):
    """Bad input. The message, one or two lines, names the cause and the mend."""


def as_path(given: str | os.PathLike[str]) -> Path:
    """The path that a user means: `~` is the home folder, and `~draft.xlsx` is a name like any other."""
    path = Path(os.fsdecode(given))
    try:
        if b"\0" in os.fsencode(path):
            raise ValueError("a null character")
    except ValueError:
        raise InputError(f"The path {str(path)!r} holds a character that no file name can. Check it.") from None
    if os.name == "nt" and path.parts[:1] != ("~",):
        return path  # There, Python takes ~name for a home folder without asking whether there is such a user.
    return Path(os.path.expanduser(path))  # noqa: PTH111  # Path's own method raises if there is no such user.


class NoFormula(InputError, TypeError):
    """A NumPy call that a spreadsheet cannot make. The message names it."""


def choose(kind: str, name: str, known: Mapping[str, Choice]) -> Choice:
    """Look a name up, whatever its letter case and whether it has hyphens or underscores."""
    wanted = str(name).strip().lower().replace("-", "_")
    for key, choice in known.items():
        if key.replace("-", "_") == wanted:
            return choice
    raise InputError(f"There is no {kind} called {name!r}. Choose from: {', '.join(known)}.")


def refuse_masked(what: str, values: Any) -> None:
    """Made into a plain array, it would give the numbers that its mask hides."""
    if hasattr(values, "filled") and values.mask.any():
        raise InputError(f"{what}: some values are masked. Say what they stand for, with .filled(...).")


def is_too_sprawling(error: BaseException) -> bool:
    """Whether calamine refused a sheet for the area that its cells span. It has no class of error for that."""
    return "Cell limit exceeded" in str(error)
