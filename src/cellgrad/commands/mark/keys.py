"""What a key says: which cells are asked, in what order, and the numbers and formulas that lead to their answers."""

import re
from pathlib import Path
from typing import NamedTuple

from cellgrad.commands.mark.reading import Cells, Saved
from cellgrad.commands.mark.scheme import Scheme, scheme_for
from cellgrad.homework import wording
from cellgrad.homework.questions import Address
from cellgrad.layout.addresses import position

_HEADING = re.compile(r"\d+  (.+)")
_HEAD_ROWS = 3  # The title, the sentence and the legend, in which a worksheet and its key differ.


class KeyProblem(NamedTuple):
    sheet: str
    title: str
    steps: dict[Address, str]  # The blanks in working order, each with the name of its step.
    givens: Cells
    labels: Cells
    scheme: Scheme


class Key(NamedTuple):
    path: Path
    title: str
    code: str
    problems: list[KeyProblem]

    @property
    def worksheet(self) -> str:
        return self.path.stem.removesuffix(" key")


def is_key(saved: Saved) -> bool:
    return any(text == wording.ANSWERED or wording.WORKING_LINE.match(text) for text in saved.texts())


def code_in(saved: Saved) -> str:
    """Release 0.1.0 wrote none."""
    return next((found[1] for text in saved.texts() if (found := wording.CODE.match(text))), "")


def read_key(path: Path, saved: Saved) -> Key:
    """Raises a ValueError or a LookupError if the key is no longer whole."""
    problems = [
        _problem(name, cells, saved.formulas[name])
        for name, cells in saved.values.items()
        if wording.WORKING in cells.values()
    ]
    return Key(path, problems[0].title.rpartition(": ")[0], code_in(saved), problems)


def _problem(name: str, cells: Cells, formulas: dict[Address, str]) -> KeyProblem:
    end = next(row for (row, _), value in cells.items() if value == wording.WORKING)
    fixed = {at: value for at, value in cells.items() if _HEAD_ROWS < at[0] < end and at not in formulas}
    labels: Cells = {at: value for at, value in fixed.items() if isinstance(value, str)}
    givens = {at: value for at, value in fixed.items() if at not in labels}
    headings = {at: found[1] for at, value in labels.items() if (found := _HEADING.fullmatch(str(value)))}
    steps = {}
    for line in filter(None, (wording.WORKING_LINE.match(str(value)) for value in cells.values())):
        row, column = position(line[1])
        above = [at for at in headings if at[0] < row and at[1] <= column]
        steps[row, column] = f"{headings[max(above)]}, {line[2]}" if above else line[2]
    worked = tuple((at, formula) for at, formula in formulas.items() if at[0] < end)
    scheme = scheme_for(tuple(steps), tuple(givens), worked)
    return KeyProblem(name, str(next(iter(cells.values()))), steps, givens, labels, scheme)
