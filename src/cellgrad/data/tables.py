"""Finds the table in a CSV file, a workbook or a DataFrame: its header, its rows and their numbers."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cellgrad.data.columns import UNCALCULATED, Cells, fold, is_number, quote, shown_decimal, spell, tidy
from cellgrad.data.spreadsheets import Row, read_sheet
from cellgrad.errors import InputError, as_path

Source = str | os.PathLike[str] | pd.DataFrame

MAX_FILE_BYTES = 100_000_000
MAX_CELLS = 20_000_000
MAX_COLUMNS = 16_384

# The delimiter, the header and the decimal mark are judged from this many rows that are not empty.
_HEAD_ROWS = 100
# On a tie the first wins, since commas are the likeliest to be there for another reason.
_DELIMITERS = "\t;|,"
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)
# Before 3.1 pandas' default parser can miss the nearest double; from 3.1 it is exact and the option warns.
_EXACT: dict[str, Any] = (
    {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
)


def read_table(
    source: Source, expected: Sequence[str], *, sheet: str | int | None, decimal: str | None, encoding: str | None
) -> list[Cells]:
    """The table's columns, without its empty rows. `expected` names help to tell the header from titles."""
    if isinstance(source, pd.DataFrame):
        if sheet is not None:
            raise InputError("A DataFrame has no sheets. Leave out --sheet.")
        return _columns([tidy(name) for name in source.columns], source, 1, decimal, ".")
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"The data must be a path or a pandas DataFrame, not {type(source).__name__}.")
    path = as_path(source)
    content = _read_bytes(path)
    if not (content.startswith(b"PK\x03\x04") or path.suffix.lower() in (".xlsx", ".xlsm")):
        if sheet is not None:
            raise InputError(f"{path.name} is not a workbook, so it has no sheets. Leave out --sheet.")
        return _read_delimited(_as_utf8(content, path.name, encoding), expected, decimal)
    rows = read_sheet(content, path.name, sheet, MAX_CELLS)
    head = _head(iter(rows))
    header = _find_header(head, expected)
    if UNCALCULATED in rows[header]:
        raise InputError(f"Row {header + 1} has a formula with no stored value. Recalculate and save the file.")
    frame = pd.DataFrame(dict(enumerate(zip_longest(*rows[header + 1 :]))), dtype=object).infer_objects()
    return _columns(rows[header], frame, header + 2, decimal, _head_decimal(head, header))


def _read_bytes(path: Path) -> bytes:
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a CSV, TSV or .xlsx file.")
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the file's name and access.") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path.name} is over {MAX_FILE_BYTES // 10**6} MB. Keep fewer rows or columns.")
    if not content:
        raise InputError(f"{path.name} is empty. It needs a row of column names and rows of data.")
    if content.startswith(b"%PDF-"):
        raise InputError(f"{path.name} is a PDF. Save the table as CSV or .xlsx.")
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path.name} is an old .xls workbook or has a password. Save it as plain .xlsx.")
    return content


def _as_utf8(content: bytes, file_name: str, encoding: str | None) -> bytes:
    mend = "Save it as CSV UTF-8, or name its encoding, such as --encoding cp1252 or --encoding utf-16."
    try:
        text = content.decode(encoding or "utf-8")
    except LookupError:
        raise InputError(f"There is no text encoding called {encoding!r}. Try cp1252 or utf-16.") from None
    except UnicodeError as error:
        row = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"Row {row} of {file_name} is not {encoding or 'UTF-8'} text. {mend}") from None
    if "\0" in text:
        raise InputError(f"{file_name} is not {encoding or 'UTF-8'} text. {mend}")
    text = text.removeprefix("\ufeff")
    return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).encode()


def _records(stream: io.BytesIO, delimiter: str, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(map(bytes.decode, stream), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _head(rows: Iterator[Sequence[object]]) -> dict[int, Row]:
    """The first rows that are not empty, by their position from 0."""
    tidied = enumerate([tidy(cell) for cell in row] for row in islice(rows, 1000 * _HEAD_ROWS))
    return dict(islice(((position, row) for position, row in tidied if _filled(row)), _HEAD_ROWS))


def _filled(row: Row) -> set[int]:
    return {place for place, cell in enumerate(row) if cell is not None}


def _head_decimal(head: dict[int, Row], header: int) -> str | None:
    return shown_decimal(chain.from_iterable(row for position, row in head.items() if position > header))


def _find_header(head: dict[int, Row], expected: Sequence[str]) -> int:
    rows = {position: row for position, row in head.items() if len(_filled(row)) > 1}
    if not rows:
        raise InputError(
            "Found no table. It needs two or more named columns; in a text file, "
            "separate them with commas, semicolons or tabs."
        )
    uses = Counter(place for row in rows.values() for place in _filled(row))
    usual = sorted(place for place, count in uses.items() if 2 * count > len(rows))
    # A title is narrower than the table, whose header may leave a first column of row numbers unnamed.
    wide = [position for position, row in rows.items() if _filled(row).issuperset(usual[1:])]
    wanted = {fold(name) for name in expected}
    named = [p for p, row in rows.items() if wanted <= {fold(spell(c)) for c in row if c is not None}]
    if wanted and named:
        return next((position for position in named if position in wide), named[0])
    header = (wide or list(rows))[0]
    for position in wide:
        numbers = sum(map(is_number, rows[position]))
        if numbers > 1:
            break
        if not numbers and position - 1 not in head:
            header = position  # What stands above an empty row, before any data, is a title.
    if all(is_number(cell) for cell in rows[header] if cell is not None):
        raise InputError(f"Row {header + 1} holds numbers, not column names. Add a row of names above it.")
    return header


def _fit(head: dict[int, Row]) -> tuple[int, int]:
    """How well a delimiter splits the rows: the numbers it sets free, then the rows of one width."""
    widths = Counter(len(row) for row in head.values() if len(row) > 1)
    numbers = sum(is_number(cell) for row in head.values() if len(row) > 1 for cell in row)
    return (numbers, max(widths.values())) if 2 * widths.total() >= len(head) > 0 else (-1, widths.total())


def _read_delimited(content: bytes, expected: Sequence[str], decimal: str | None) -> list[Cells]:
    lines = content.count(b"\n") + (not content.endswith(b"\n"))
    _check_size(lines, 2)
    heads: dict[str, dict[int, Row]] = {}
    for delimiter in _DELIMITERS:
        if delimiter.encode() in content:
            _check_size(content.count(delimiter.encode()), 1)
            try:
                heads[delimiter] = _head(_narrow(_records(io.BytesIO(content), delimiter)))
            except csv.Error:
                continue  # A cell of absurd length: the wrong delimiter, or a quote that is never closed.
    delimiter = max(heads, key=lambda delimiter: _fit(heads[delimiter]), default=",")
    if not heads:
        _check_rows(content, delimiter, 0, range(MAX_COLUMNS), strict=True)
    head = heads.get(delimiter, {})
    header = _find_header(head, expected)
    names = head[header]
    width = max(len(row) for position, row in head.items() if position >= header)
    _check_size(lines, width)
    likely = decimal or _head_decimal(head, header) or ("." if delimiter == "," else None)

    stream = io.BytesIO(content)
    next(islice(_records(stream, delimiter), header, None))
    start = stream.tell()
    widths = range(max(_filled(names)) + 1, len(names) + 1)
    try:
        frame = pd.read_csv(
            stream,
            sep=delimiter,
            names=range(width),
            decimal=likely or ".",
            # With no sign of the decimal mark yet, pandas must not settle what 1.234 means.
            dtype=object if likely is None and content.find(b".", start) >= 0 else None,
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            **_EXACT,
        )
    except pd.errors.ParserError as error:
        _check_rows(content, delimiter, header, widths, strict=True, longest=width)
        raise InputError("The rows cannot be split into columns. Save the file again as CSV.") from error
    # pandas pads short rows and lets a stray quote swallow lines, so either sign calls for a closer look.
    spans_lines = len(frame) != lines - content.count(b"\n", 0, start)
    uneven = frame[widths.start - 1].isna().any() or frame.iloc[:, len(names) :].notna().to_numpy().any()
    if spans_lines or uneven or not isinstance(frame.index, pd.RangeIndex):
        _check_rows(content, delimiter, header, widths, strict=spans_lines, longest=width)
    return _columns(names, frame, header + 2, decimal, likely)


def _narrow(records: Iterator[list[str]]) -> Iterator[list[str]]:
    for record in records:
        _check_size(1, len(record))
        yield record


def _check_size(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS or columns > MAX_COLUMNS:
        raise InputError(f"The table has more than {MAX_CELLS:,} cells or {MAX_COLUMNS:,} columns. Use a part of it.")


def _check_rows(
    content: bytes, delimiter: str, header: int, widths: range, *, strict: bool, longest: int = MAX_COLUMNS
) -> None:
    """Refuse the first row below the header whose cells may have slid into the wrong columns."""
    stream = io.BytesIO(content)
    row = len(list(islice(_records(stream, delimiter), header)))
    try:
        for record in _records(stream, delimiter, strict=strict):
            row += 1
            short = len(record) < widths.start and "".join(record).strip()
            if short or len(record) > longest or "".join(record[widths[-1] :]).strip():
                raise InputError(
                    f"Row {row} has {len(record)} cell{'s' * (len(record) > 1)} but the header has "
                    f"{widths[-1]}. Mend or delete the row; a cell that holds {delimiter!r} needs quotes."
                )
    except csv.Error:
        raise InputError(
            f'Row {row + 1} has a quote (") that is not closed, or a cell that is too long. Mend the row.'
        ) from None


def _values(series: "pd.Series[Any]") -> NDArray[Any]:
    if series.dtype.kind in "iuf":
        return series.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    cells = series.to_numpy(dtype=object, copy=True)
    cells[pd.isna(cells)] = None
    if pd.api.types.infer_dtype(cells) == "string":
        codes, distinct = pd.factorize(cells)
        return np.array([*map(tidy, distinct), None], dtype=object)[codes]
    return np.array([tidy(cell) for cell in cells], dtype=object)


def _columns(
    names: Row, frame: pd.DataFrame, first_row: int, stated_decimal: str | None, likely_decimal: str | None
) -> list[Cells]:
    columns = [_values(series) for _, series in frame.items()]
    kept = np.zeros(len(frame), dtype=bool)
    for values in columns:
        kept |= ~pd.isna(values)
    if not kept.any():
        raise InputError("The table has no rows of data. Put them below the row of column names.")
    rows = np.flatnonzero(kept) + first_row
    table = []
    for place, (name, found, dtype) in enumerate(zip_longest(names, columns, frame.dtypes)):
        values = np.full(len(rows), np.nan) if found is None else found[kept]
        if name is not None or not pd.isna(values).all():
            title = f"column {place + 1}" if name is None else spell(name)
            categorical = isinstance(dtype, pd.CategoricalDtype)
            table.append(Cells(title, values, rows, name is not None, categorical, stated_decimal, likely_decimal))
    _refuse_totals(table)
    return table


def _refuse_totals(table: list[Cells]) -> None:
    """A row of totals is all numbers but for its caption, so it would pass for data."""
    for cells in table:
        last = cells.values[-1]
        if isinstance(last, str) and _TOTAL.fullmatch(last) and (cells.values == last).sum() == 1:
            raise cells.error(-1, f"{quote(last)} marks a summary, not data. Delete the row, or rename it.")
