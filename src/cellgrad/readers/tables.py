"""Finds the table in a text file, a workbook or a DataFrame: its header, and which of its rows are data."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice, takewhile, zip_longest
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cellgrad.errors import InputError, as_path
from cellgrad.readers import files
from cellgrad.readers.columns import (
    RawColumn,
    Row,
    as_text,
    fold,
    in_quotes,
    is_number,
    is_word,
    listed,
    shown_decimal,
    tidy,
)

Source = str | os.PathLike[str] | pd.DataFrame
Numbers = NDArray[np.float64]

_TOTAL = r"(?:grand |sub-?)?(?:totals?|sum|summe|gesamt|average|mean)"
_CAPTION = re.compile(rf"(?i)\b(?:{_TOTAL}|median|avg|totaal|total[et]|summ?a|moyenne|итого)\b|^(over)?all\b|合[計计]")
_STATISTIC = re.compile(r"(?i)(?:s\.?d|std?\.? ?(?:dev)?|standard deviation|variance|m(?:in|ax)(?:imum)?|count|n)[.:]?")
_NOTE = re.compile(r"[^\W\d]+: ")  # such as Source: a survey, 2024
# Before 3.1 pandas' default parser can miss the nearest double; from 3.1 it is exact and the option warns.
_IS_INEXACT = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_AS_WRITTEN = {"keep_default_na": False, "na_values": [""], "skipinitialspace": True, "skip_blank_lines": False}


class Reading(NamedTuple):
    sheet: str | int | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    header: bool = True
    inputs: int | None = None  # If its rows are cases for a model: how many columns that reads.


def read_table(source: Source, expected: Sequence[str], reading: Reading) -> tuple[list[RawColumn], list[str]]:
    """The table's columns, and notes on what was done. `expected` names help to tell the header from titles."""
    notes: list[str] = []
    if reading.decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {reading.decimal!r}.")
    if isinstance(source, pd.DataFrame):
        table = _columns(list(map(tidy, source.columns)), source, 0, reading)
        if reading.inputs and len(source) and reading.sheet is None:  # Whoever made it expects an answer for each row.
            return table, notes
    elif not isinstance(source, str | os.PathLike):
        raise InputError(f"The data must be a path or a pandas DataFrame, not {type(source).__name__}.")
    elif (content := files.read_bytes(path := as_path(source))).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        rows = files.read_sheet(content, path.name, reading.sheet)
        names, start = _find_names(files.head_of(rows), expected, reading, notes)
        table = _columns(names, pd.DataFrame(rows[start:], dtype=object).infer_objects(), start, reading)
        return _data_rows(table, reading, notes), notes
    else:
        table = _read_delimited(files.as_utf8(content, path.name, reading.encoding, notes), expected, reading, notes)
    if reading.sheet is not None:
        raise InputError("The data is not a workbook, so it has no sheets. Leave out --sheet.")
    return _data_rows(table, reading, notes), notes


def _filled(row: Row) -> dict[int, str]:
    return {place: fold(as_text(cell)) for place, cell in enumerate(row) if cell is not None}


def _find_header(head: dict[int, Row], wanted: set[str], may_be_one_column: bool) -> int:
    rows = {position: filled for position, row in head.items() if len(filled := _filled(row)) > 1}
    if head and not rows and may_be_one_column:
        return min(head)
    if not rows:
        raise InputError("Found no table. It needs columns parted by commas, semicolons or tabs, and no open quote.")
    usual = sum(2 * count > len(rows) for count in Counter(chain(*rows.values())).values())
    # A title is much narrower than the table, or stands above an empty row before any data.
    wide = [position for position, row in rows.items() if 3 * len(row) >= 2 * usual]
    # Below the first row with a number, a number that was asked for is a value and no name.
    last = next((p for p in wide if any(map(is_number, head[p])) and all(map(is_number, wanted))), max(rows))
    named = [position for position, row in rows.items() if wanted and position <= last and wanted <= {*row.values()}]
    data = next((position for position in wide if sum(map(is_number, head[position])) > 1), max(rows))
    apart = [p for p in wide if p < data and p - 1 not in head and not any(map(is_number, head[p]))]
    return [*(position for position in named if position in wide), *named, *apart[-1:], *wide][0]


def _find_names(head: dict[int, Row], expected: Sequence[str], reading: Reading, notes: list[str]) -> tuple[Row, int]:
    """The names of the columns, and the position of the first row that may be data."""
    top = _find_header(head, wanted := set(map(fold, expected if reading.header else ())), reading.inputs == 1)
    if not reading.header:  # The data may start with a row that has many holes.
        return head[top], next(at for at, row in head.items() if at == top or sum(map(is_number, row)) > 1)
    above, names, second = head.get(top - 1, []), head[top], head.get(top + 1, [])
    columns = list(zip_longest(names, second, *(row for position, row in head.items() if position > top + 1)))
    numeric = [column for column in columns if sum(map(is_number, column[1:])) > 2 * sum(map(is_word, column[2:]))]
    worded = [column for column in columns if column not in numeric and column[0] is not None]
    digits = [(len(as_text(name)), as_text(name)) for name, *_ in numeric if name is not None]
    is_named = bool(wanted) and wanted <= {*_filled(names).values()}
    recurs = 2 * sum(name in rest for name, *rest in worded) > len(worded)
    # Numbers can be names, such as years, if two of these hold: they rise, one was asked for, a word is beside them.
    are_names = not recurs and (digits == sorted(set(digits))) + is_named + bool(worded) >= 2
    if not any(is_word(name) for name, *_ in numeric) and (not are_names if digits else recurs and not is_named):
        raise InputError(f"Row {top + 1} holds data, not column names. Add a header above it, or give --no-header.")
    # A unit such as £000 looks like a number, so words need only be in the majority.
    is_text = sum(is_word(column[1]) for column in numeric) > sum(is_number(column[1]) for column in numeric)
    is_complete = len({*_filled(names).values()}) == len(_filled(names) | _filled(second))
    if is_text and not any(is_word(column[1]) and column[1] in column[2:] for column in worded):
        if is_complete:
            notes.append(f"Skipped row {top + 2}, which holds units or a second header.")
            return names, top + 2
        top += 1
    elif is_complete or len(above) != len(names) or sum(map(is_word, above)) < 2:
        return names, top + 1
    notes.append(f"Took the column names from rows {top} and {top + 1}.")
    # The upper row names groups of columns, each once, and says which is which where the lower one repeats itself.
    upper, lower = pd.Series(head[top - 1], dtype="string").ffill().fillna(""), head[top]
    names = [f"{up} {low}" if low and lower.count(low) > 1 else low or up for up, low in zip_longest(upper, lower)]
    return list(map(tidy, names)), top + 1


def _read_delimited(content: bytes, expected: Sequence[str], reading: Reading, notes: list[str]) -> list[RawColumn]:
    delimiter, head = files.split_head(content)
    names, start = _find_names(head, expected, reading, notes)
    list(islice(files.records(stream := io.BytesIO(content), delimiter), start))
    body, heads = stream.read(), list(zip_longest(*(row for at, row in head.items() if at >= start)))
    width, lines = max(len(names), len(heads)), body.count(b"\n") + (not body.endswith(b"\n"))
    files.check_extent(max(lines, (delimiters := body.count(delimiter.encode())) // width), width)
    # pandas pads short rows and lets a stray quote swallow lines, so any sign of either calls for a closer look.
    if b'"' in body or width > len(names) or delimiters != lines * (width - 1):
        _check_rows(body, delimiter, start, names)
    mark = reading.decimal or shown_decimal(chain(*heads)) or "."
    options: dict[str, Any] = _AS_WRITTEN | {"sep": delimiter, "names": range(width)}
    options |= {"float_precision": "round_trip"} if _IS_INEXACT else {}

    def reread(place: int) -> "pd.Series[Any]":
        return _tidied(pd.read_csv(io.BytesIO(body), usecols=[place], dtype=object, **options)[place], start)

    try:
        frame = pd.read_csv(io.BytesIO(body), decimal=mark, low_memory=False, **options)
    except pd.errors.ParserError as error:
        raise InputError("The rows have different numbers of cells. Mend them, or save the file again.") from error
    table = _columns(names, frame, start, reading)
    for place, (cells, first) in enumerate(zip(table, heads, strict=False)):
        cells.head, cells.usual_mark = first, "." if delimiter == "," else None
        cells.parsed_mark = mark if frame[place].dtype.kind == "f" and mark.encode() in body else None
        cells.reread = partial(reread, place)
    return table


def _check_rows(body: bytes, delimiter: str, row: int, names: Row) -> None:
    """Refuse the first row whose cells may have slid into the wrong columns."""
    is_open = any(line.count(b'"') % 2 for line in io.BytesIO(body))
    least = max(_filled(names)) + 1
    try:
        for record in files.records(io.BytesIO(body), delimiter, strict=is_open):
            row += 1
            is_note = _NOTE.match("".join(record[:1])) or (len(record) == 1 and is_word(record[0]))
            if "".join(record if len(record) < least and not is_note else record[len(names) :]).strip():
                problem = f"Row {row} has {len(record)} cell{'s' * (len(record) > 1)} but the header has {len(names)}"
                raise InputError(f"{problem}. Mend or delete the row; a cell that holds {delimiter!r} needs quotes.")
    except csv.Error:
        raise InputError(f'Row {row + 1} has a quote (") that is not closed, or too long a cell. Mend it.') from None


def _tidied(series: "pd.Series[Any]", start: int) -> "pd.Series[Any]":
    if series.dtype.kind in "iuf":
        values = series.astype(np.float64).to_numpy()
    else:
        is_text = pd.api.types.infer_dtype(series) == "string"  # Else True and 1 would be taken for one cell.
        codes, cells = (
            pd.factorize(series) if is_text else (np.where(series.isna(), -1, np.arange(len(series))), series)
        )
        values = np.array([*map(tidy, cells), None], dtype=object)[codes]
    return pd.Series(values, index=range(start + 1, start + 1 + len(values)), dtype=values.dtype, copy=False)


def _columns(names: Row, frame: pd.DataFrame, start: int, reading: Reading) -> list[RawColumn]:
    table = []
    for place, ((_, series), name) in enumerate(zip_longest(frame.items(), names[: frame.shape[1]])):
        title = as_text(name) if reading.header and name is not None else f"column {place + 1}"
        named = not reading.header or not (name is None or title.startswith("Unnamed: "))
        table.append(RawColumn(title, _tidied(series, start), named, isinstance(series.dtype, pd.CategoricalDtype)))
    return table


def _without(table: list[RawColumn], rows: "list[int] | pd.Index[int]", kind: str, notes: list[str]) -> list[RawColumn]:
    if len(rows):
        notes.append(f"Left out row{'s' * (len(rows) > 1)} {listed(sorted(rows), str, 10)}: {kind}.")
    return [replace(cells, values=cells.values.drop(rows)) for cells in table] if len(rows) else table


def _data_rows(table: list[RawColumn], reading: Reading, notes: list[str]) -> list[RawColumn]:
    """The table without empty rows, footnotes and totals."""
    table = [cells for cells in table if (cells.named and reading.header) or cells.values.notna().any()]
    filled = sum((cells.values.notna() for cells in table), pd.Series(0, index=table[0].values.index if table else []))
    if not filled.any():
        raise InputError("The table has no rows of data. Put them below the row of column names.")
    table, filled = _without(table, filled.index[filled == 0], "empty", []), filled[filled > 0]
    texts, footnotes = [cells.values for cells in table if cells.texts], []
    for row in filled.index[:0:-1][: 100 * (len(table) > 1)]:
        words = [text[row] for text in texts if is_word(text[row]) and (text == text[row]).sum() == 1]
        if not words or (filled[row] > 1 and not (_NOTE.match(words[0]) and filled[row] < min(3, len(table)))):
            break
        footnotes.append(row)
    table = _without(table, footnotes, "notes below the table", notes)
    captioned = np.zeros(len(rows := table[0].values.index), dtype=bool)
    for cells in table:
        if captions := list(filter(_CAPTION.search, cells.texts)):
            captioned |= cells.values.isin(captions).to_numpy()
    lines = (cells.guess(reading.decimal) for cells in reversed(table) if cells.holds_numbers and cells.named)
    varied = (line for line in lines if -np.inf < np.fmin.reduce(line) < np.fmax.reduce(line) < np.inf)
    # A few columns prove a total as well as hundreds do.
    numbers = np.array(list(islice(varied, max(3, min(20, 10**6 // len(rows))))))
    totals = rows[_summary_rows(numbers, captioned)] if len(numbers) else rows[:0]
    # Other statistics keep a total or an average company at the foot.
    foot = list(
        takewhile(lambda row: row in totals or any(_STATISTIC.fullmatch(str(text[row])) for text in texts), rows[::-1])
    )
    totals = totals.union(foot) if totals.isin(foot).any() else totals
    for cells in table:
        last = cells.values.iloc[-1]
        if rows[-1] not in totals and re.fullmatch(f"(?i){_TOTAL}:?", str(last)) and (cells.values == last).sum() == 1:
            raise cells.error(
                rows[-1], f"{in_quotes(last)} does not sum up the rows above. Delete the row, or rename it."
            )
    return _without(table, totals, "totals or averages of other rows", notes)


@np.errstate(all="ignore")
def _summary_rows(numbers: Numbers, captioned: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which rows sum up others; `numbers` has a line for each column. A row with a caption needs less proof."""
    found, places = np.zeros_like(captioned), np.flatnonzero(captioned)
    runs = np.flatnonzero(np.diff(np.r_[False, ~captioned, False])).reshape(-1, 2)  # of rows between the captions
    for row, below in zip(places, np.searchsorted(runs[:, 0], places), strict=True):
        near = runs[max(0, below - 1) : below + 1]
        found[row] = any(_sums_up(numbers[:, row], numbers[:, first:end], captioned=True) for first, end in near)
    if len(rest := places[~found[places]]) > 1 and not captioned.all():  # Totals of mingled groups add up to the whole.
        found[rest] = _sums_up(np.nansum(numbers[:, rest], axis=1), numbers[:, ~captioned], captioned=False)
    if len(places) > 2 * found.sum() + 4:  # The word is an ordinary label, and any matches are chance.
        found[:] = captioned[:] = False
    for step, start in ((1, 0), (-1, 0), (1, 1), (-1, 1)):  # Below or above their groups, perhaps after a total.
        found[::step][[] if found.any() else _subtotals(numbers[:, ::step], start)] = True
    rows = np.flatnonzero(~found)
    largest = np.bincount([np.fmax(np.abs(line) * ~found, 0).argmax() for line in numbers]).argmax()
    trials = [(row, slice(row)) for row in rows[-3:]] + [(row, slice(row + 1, None)) for row in rows[1::-1]]
    trials += [(row, slice(None)) for row in (largest, *rows[captioned[rows]][-5:])]  # Sorting moves a total anywhere.
    for row, span in trials:
        others = ~found
        others[row] = False
        block = numbers[:, span] if others[span].all() else numbers[:, span].compress(others[span], axis=1)
        if block.shape[1] >= (2 if captioned[row] else max(4, len(rows) // 2)):
            found[row] |= _sums_up(numbers[:, row], block, captioned=captioned[row])
    return found


def _subtotals(numbers: Numbers, start: int) -> list[int]:
    """Rows that each sum those since the last, if that goes on to the table's end, as chance never has it."""
    found = []
    while (window := numbers[:, start : start + 5000]).size:
        sums = np.nancumsum(window, axis=1)
        matches = (np.abs(sums - 2 * window) < 0.002 * np.abs(window)).sum(axis=0)
        if not len(ends := np.flatnonzero(2 * matches > (~np.isnan(window) & (sums != 0)).sum(axis=0))):
            break
        found.append(start + int(ends[-1]))
        start = found[-1] + 1
    is_proved = len(found) >= (2 if len(numbers) > 1 else 3) and start >= max(9, 3 * len(found), numbers.shape[1] - 2)
    return found if is_proved else []


def _sums_up(row: Numbers, block: Numbers, *, captioned: bool) -> bool:
    """Whether most of the row's numbers are the sums or means of the block's, and not by chance."""
    sums, counts = block.sum(axis=1, where=(present := ~np.isnan(block))), np.count_nonzero(present, axis=1)
    # A number is saved as it is shown, so it may be off by half of its last digit, and a sum by that of each term.
    rounding = 0.501 * 0.1 ** sum(np.round(row, digits) != row for digits in range(8)) + 1e-12 * np.abs(row)
    drift = np.minimum(rounding * np.sqrt(counts) * (captioned | (rounding < 0.5)), 0.01 * np.abs(row))
    is_mean = np.abs(row - sums / counts) < rounding
    if captioned:
        is_mean |= np.abs(row - np.nanmedian(np.where(counts[:, None], block, np.inf), axis=1)) < rounding
    is_sum = (np.abs(row - sums) <= drift) & (counts > 0) & ~is_mean
    # Chance never makes a row the sum of many in two columns, even roughly and whatever its rates and averages do.
    is_far_larger = np.abs(row) > 2.5 * np.fmax.reduce(np.abs(block), axis=1)
    if np.count_nonzero(is_far_larger & (np.abs(row - sums) < 0.002 * np.abs(row))) >= 2:
        return True
    is_filled = ~np.isnan(row) & ((row != 0) | (sums != 0))  # Zeros add up to zero in any table.
    matched = (is_sum | is_mean) & is_filled
    if (share := matched.sum() / max(1, is_filled.sum())) < 0.5:
        return False
    excess = np.max(np.abs(row[is_sum]) / np.nanmax(np.abs(block[is_sum]), axis=1), initial=0)
    chance = np.prod(rounding[matched] / np.maximum(np.nanstd(block[matched], axis=1), rounding[matched]))
    if captioned:
        return bool(excess > 1.5 or (share > 0.5 and (excess > 1 or chance < 0.1)) or share == block.shape[1] == 1)
    return bool((share > 0.5 and excess > 2.5) or (share == 1 < matched.sum() and chance < 1e-5))
