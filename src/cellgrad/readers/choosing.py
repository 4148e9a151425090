"""Finding a table's columns by the names that people give, and reading those that are chosen."""

import csv
import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cellgrad.errors import InputError
from cellgrad.readers.columns import RawColumn, fold, in_quotes, listed, shown_decimal
from cellgrad.readers.tables import Reading

Names = str | Iterable[Hashable] | None  # a string is a list with commas, as typed on the command line
Values = dict[RawColumn, NDArray[Any]]


def others(table: list[RawColumn], taken: Sequence[RawColumn | None]) -> list[RawColumn]:
    return [cells for cells in table if cells not in taken]


def measurements(table: list[RawColumn], count: int) -> list[RawColumn]:
    return [cells for cells in table if len(table) == count or (cells.holds_numbers and not cells.why_not_a_feature())]


def is_index(cells: RawColumn) -> bool:
    """Whether this is what pandas or R writes beside the data to tell the rows apart."""
    return not cells.named or bool(re.fullmatch(r"index|level_\d+|rownames", cells.key) and cells.is_whole)


def names_of(table: list[RawColumn]) -> str:
    return listed([cells.name for cells in table])


def called_so(table: list[RawColumn], name: Hashable) -> list[RawColumn]:
    keys = (key := fold(str(name)), f"column {key}")
    alike = [cells for cells in table if cells.key in keys]
    return [cells for cells in alike if cells.name == str(name)] or alike


def find(table: list[RawColumn], name: Hashable, option: str) -> RawColumn:
    if not (found := called_so(table, name)):
        raise InputError(f"{option}: There is no column called {name!r}. Choose from: {names_of(table)}.")
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are called {found[0].name!r}. Give each a name of its own.")
    return found[0]


def resolve(table: list[RawColumn], names: Names, option: str) -> list[RawColumn]:
    """The columns that are named. A comma in a string may part two names or belong to one."""
    if isinstance(names, str):
        pieces, most = names.split(","), max(cells.name.count(",") for cells in table) + 1
        ways: list[list[list[str]]] = [[[]]]  # for each count of pieces, up to two ways of reading them as names
        for end in range(1, len(pieces) + 1):
            joined = {start: ",".join(pieces[start:end]) for start in range(max(0, end - most), end)}
            ways.append([[*way, name] for at, name in joined.items() if called_so(table, name) for way in ways[at]][:2])
        if len(ways[-1]) > 1:
            readings = " or ".join(",".join(f'"{name.strip()}"' for name in way) for way in ways[-1])
            raise InputError(f"{option} could mean {readings}. Write one of those, with its quotes.")
        quoted = next(csv.reader([" ".join(names.split())], skipinitialspace=True))
        names = ways[-1][0] if ways[-1] else filter(None, quoted)
    return [find(table, name, option) for name in ([] if names is None else names)]


def read_numbers(used: list[RawColumn], reading: Reading, notes: list[str]) -> Values:
    shown = shown_decimal(cell for cells in used for cell in cells.head or cells.texts)
    notes += [f"Read the numbers in {cells.name!r} without their {unit!r}." for cells in used for unit in cells.units]
    return {cells: cells.numbers(reading.decimal, shown) for cells in used}


def refuse_holes(columns: Values, mend: str) -> None:
    holes = np.array([pd.isna(values) for values in columns.values()])
    for position, place in np.argwhere(holes.T)[:1]:
        cells = list(columns)[place]
        shown = f" ({in_quotes(cell)})" if isinstance(cell := cells.values.iloc[position], str) else ""
        count = f", one of {holes.sum():,}" if holes.sum() > 1 else ""
        raise cells.error(cells.values.index[position], f"a value is missing{shown}{count}. {mend}")
