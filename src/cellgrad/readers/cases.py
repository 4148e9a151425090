"""A table's rows as the inputs of a trained model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cellgrad.errors import InputError
from cellgrad.readers.choosing import (
    Names,
    called_so,
    find,
    is_index,
    measurements,
    names_of,
    others,
    read_numbers,
    refuse_holes,
    resolve,
)
from cellgrad.readers.columns import RawColumn, as_text, fold, in_quotes, is_number, is_word, listed, tidy
from cellgrad.readers.tables import Reading, Source, read_table

Wanted = tuple[str, Sequence[str | float] | None, object]  # An input's name, its labels, and its fill if it has one.


class Rows(NamedTuple):
    # A column for each input: floats; or objects, with None for a hole, if any has labels or a fill.
    values: NDArray[Any]
    names: list[str]
    numbers: NDArray[np.int64]  # As a spreadsheet shows them.
    notes: list[str]


def read_cases(
    source: Source,
    wanted: Sequence[Wanted],
    reading: Reading,
    by_name: bool,
    features: Names = None,
    exclude: Names = None,
) -> Rows:
    """The columns are those in `features`; or those of the same names; or the only ones that fit, in their order."""
    table, notes = read_table(
        source, [name for name, _, _ in wanted[:1]] if by_name else [], reading._replace(inputs=len(wanted))
    )
    used = [] if by_name and features is None else _in_order(table, wanted, features, exclude)
    # A model's own names count for more than the order in which they are given.
    if by_name and (
        not used
        or any(called_so(others(used, [cells]), name) for cells, (name, _, _) in zip(used, wanted, strict=True))
    ):
        table = used or table
        if absent := [name for name, _, _ in wanted if not called_so(table, name)]:
            raise InputError(
                f"The model reads {listed(absent)}, which the data lack. Their columns are: {names_of(table)}."
            )
        used = [find(table, name, "--data") for name, _, _ in wanted]
    used = [
        cells if labels and isinstance(labels[0], str) else _counting_truths(cells)
        for cells, (_, labels, _) in zip(used, wanted, strict=True)
    ]
    pairs = list(zip(used, wanted, strict=True))
    columns = read_numbers([cells for cells, (_, labels, _) in pairs if not labels], reading, notes)
    columns |= {cells: _labels(cells, labels, reading) for cells, (_, labels, _) in pairs if labels}
    if required := {cells: columns[cells] for cells, (_, _, fill) in pairs if fill is None}:
        refuse_holes(required, "Type it in.")
    is_plain = len(required) == len(used) and not any(labels for _, labels, _ in wanted)
    values = np.column_stack([columns[cells] if is_plain else columns[cells].astype(object) for cells in used])
    if not is_plain:
        values[pd.isna(values)] = None
    return Rows(values, [cells.name for cells in used], used[0].values.index.to_numpy(), notes)


def _counting_truths(cells: RawColumn) -> RawColumn:
    """True and False as 1 and 0, such as get_dummies makes."""
    truths = {"True": 1.0, "False": 0.0}
    if cells.values.dtype != object or not set(cells.values.dropna()) <= truths.keys():
        return cells
    return RawColumn(cells.name, cells.values.map(truths).astype(float))


def _in_order(table: list[RawColumn], wanted: Sequence[Wanted], features: Names, exclude: Names) -> list[RawColumn]:
    named, excluded, count = resolve(table, features, "--features"), resolve(table, exclude, "--exclude"), len(wanted)
    indexes = [] if named else [cells for cells in table if is_index(cells)]
    used = others(named, excluded) if named else _measurements(others(table, excluded + indexes), count)
    if len(used) != count:
        aside = f", not counting the index in {names_of(indexes)}" if indexes else ""
        raise InputError(
            f"The model takes {count:,} inputs, "
            f"but {len(used):,} columns of numbers were {'named' if named else 'found'}{aside}.\n"
            f"{'Add those that are absent, or name' if len(used) < count else 'Name'} them, in the model's order, "
            f"with --features. The columns are: {names_of(table)}."
        )
    return used


def _measurements(table: list[RawColumn], count: int) -> list[RawColumn]:
    as_numbers = {_counting_truths(cells): cells for cells in table}
    numeric = measurements(table, count)
    return numeric if len(numeric) == count else [as_numbers[cells] for cells in measurements(list(as_numbers), count)]


def _labels(cells: RawColumn, known: Sequence[str | float], reading: Reading) -> NDArray[np.object_]:
    """Each cell as the model spells its label. Letter case is forgiven where that leaves no doubt."""
    is_text = any(isinstance(label, str) for label in known)
    found = cells.labels([], exact=True) if is_text else cells.numbers(reading.decimal, None).astype(object)
    spellings = {as_text(tidy(label) or label): label for label in known}
    folded = pd.Series(spellings).rename(fold)
    forgiven = folded[~folded.index.duplicated(keep=False)].to_dict()
    codes, distinct = pd.factorize(found)
    labels = []
    for code, cell in enumerate(distinct.tolist()):
        label = spellings.get(text := as_text(cell), forgiven.get(fold(text).removesuffix(".")))
        if label is None and (is_word(text) or is_number(text)):
            problem = f"{in_quotes(cell)} is not a label that the model knows. Those are: {listed(list(known))}."
            raise cells.error(cells.values.index[int(np.argmax(codes == code))], problem)
        labels.append(label)  # None for a mark such as ? or NA, which is a hole.
    return np.array([*labels, None], object)[codes]
