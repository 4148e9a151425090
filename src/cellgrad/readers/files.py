"""The cells of a text file or a workbook, before anything is known of the table in it."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from cellgrad.errors import InputError, is_too_sprawling
from cellgrad.readers.columns import UNCALCULATED, Row, fold, is_number, listed, tidy

MAX_FILE_BYTES = 100_000_000
# A sheet filled to its last row with two columns of doubles unpacks to about half of this.
MAX_UNPACKED_BYTES = 250_000_000
MAX_CELLS = 20_000_000
MAX_COLUMNS = 16_384

# What spreadsheets on Windows save. A table has too few words to choose among more.
_CODE_PAGES = [f"cp{page}" for page in (932, 949, *range(1250, 1258))]
_ENCODINGS = ["utf-16", "utf-16-le", "utf-16-be", "gb18030", "big5hkscs", *_CODE_PAGES]
# A formula that gave empty text has no value either, but is typed as text.
_EMPTY_FORMULA = rb'<c( r="\w+")?(?: s="\d+"| t="n")*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v>%b</v>)?</c>'


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the file's name and access.") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path.name} is over {MAX_FILE_BYTES // 10**6} MB. Keep fewer rows or columns.")
    if not content or content.startswith(b"%PDF-"):
        raise InputError(f"{path.name} is {'a PDF' if content else 'empty'}. Save the table as CSV or .xlsx.")
    return content


def check_extent(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS or columns > MAX_COLUMNS:
        raise InputError(f"The table has more than {MAX_CELLS:,} cells or {MAX_COLUMNS:,} columns. Use a part of it.")


def as_utf8(content: bytes, file_name: str, encoding: str | None, notes: list[str]) -> bytes:
    # chardet can take valid UTF-8 for something else, so it is asked only about what is not.
    is_utf8 = b"\0" not in content and (content.isascii() or content.decode(errors="ignore").encode() == content)
    if encoding is None and not is_utf8:
        import chardet

        # Cells of plain ASCII say nothing of the encoding, and would drown the few that do.
        sample = re.sub(rb"(?<=[,;\t\n])[ -~\t\r\n]*[,;\t\n]", b"", content)
        encoding = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
        notes.append(f"Read the text as {encoding}, which is a guess; --encoding names another.")
    try:
        text = content.decode(encoding or "utf-8").removeprefix("\ufeff")
        if "\0" in text:
            raise UnicodeError("a null character")
    except (LookupError, UnicodeError):
        raise InputError(f"{file_name} is not plain {encoding or 'UTF-8'} text. Give its true --encoding.") from None
    return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).encode()


def head_of(rows: Iterable[Sequence[object]]) -> dict[int, Row]:
    """The first 100 rows that are not empty, by their position from 0. A table's layout is judged from them."""
    tidied = enumerate([tidy(cell) for cell in row[: MAX_COLUMNS + 1]] for row in islice(rows, 100_000))
    return dict(islice(((position, row) for position, row in tidied if row.count(None) < len(row)), 100))


def records(stream: io.BytesIO, delimiter: str, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(map(bytes.decode, stream), delimiter=delimiter, skipinitialspace=True, strict=strict)


def split_head(content: bytes) -> tuple[str, dict[int, Row]]:
    """The delimiter that sets most numbers free, or else gives most rows one width, and the head that it gives."""
    fits, heads = {}, {}
    for delimiter in "\t;|,":  # On a tie the first wins, since commas are the likeliest to be there for another reason.
        with suppress(csv.Error):  # A cell of absurd length: the wrong delimiter, or a quote that is never closed.
            heads[delimiter] = head = head_of(records(io.BytesIO(content), delimiter))
            widths = Counter(len(row) for row in head.values() if len(row) > 1)
            numbers = sum(is_number(cell) for row in head.values() if len(row) > 1 for cell in row)
            fits[delimiter] = (numbers if 2 * widths.total() >= len(head) else -1, max(widths.values(), default=0))
    delimiter = max(fits, key=fits.__getitem__, default=",")
    return delimiter, heads.get(delimiter, {})


def read_sheet(content: bytes, file_name: str, wanted: str | int | None) -> list[Row]:
    """Every row from the first, with a merged cell's value in each row that it covers."""
    try:
        import python_calamine as calamine  # Most tables are CSV, and a few platforms have no wheel of it.

        is_ods = b"opendocument.spreadsheet" in content[:100]
        book = calamine.load_workbook(io.BytesIO(_vetted(content, file_name) if content[:2] == b"PK" else content))
        titles = [title for title in book.sheet_names if wanted is None or fold(title) == fold(str(wanted))]
        sheets = [book.get_sheet_by_name(title, load_merged_cells=not is_ods) for title in titles]
        shown = {each.name for each in book.sheets_metadata if each.visible == calamine.SheetVisibleEnum.Visible}
        sheets = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets[:1]
        sheets = [sheet for sheet in sheets if sheet.name in shown] or sheets
        if len(sheets) != 1:
            problem = "data on several sheets" if sheets else f"no sheet called {wanted!r}"
            raise InputError(f"{file_name} has {problem}. Give --sheet one of: {listed(book.sheet_names)}.")
        check_extent(sheets[0].total_height + 1, sheets[0].total_width + 1)
        rows = [list(map(tidy, row)) for row in sheets[0].to_python(skip_empty_area=False, preserve_errors=True)]
    except (InputError, MemoryError):
        raise
    except ImportError:
        raise InputError(f"To read {file_name}, run pip install python-calamine. Or save it as CSV.") from None
    except Exception as error:  # A damaged package can fail in zip, zlib, XML or any part of calamine.
        if is_too_sprawling(error):
            raise InputError(f"{file_name} has a cell far below and to the right of the rest. Delete it.") from error
        raise InputError(f"{file_name} is damaged, has a password or is no workbook. Save it again.") from error
    for (top, left), (bottom, _) in [] if is_ods else sheets[0].merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _vetted(content: bytes, file_name: str) -> bytes:
    """A zipped workbook with a mark in each formula that has no value, which calamine would give as empty or 0."""
    with zipfile.ZipFile(io.BytesIO(content)) as package, zipfile.ZipFile(vetted := io.BytesIO(), "w") as copy:
        if sum(part.file_size for part in package.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{file_name} unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB. Save it as CSV.")
        parts = {name: package.read(name) for name in package.namelist()}
        if re.search(rb'number-rows-spanned="(?!1")', parts.get("content.xml", b"")):
            raise InputError(f"{file_name} has cells merged across rows, which .ods hides. Save it as .xlsx.")
        # Libraries that cannot calculate store 0 for every formula, and ask for a recalculation.
        is_stale = b'fullCalcOnLoad="1"' in parts.get("xl/workbook.xml", b"")
        for name, part in parts.items():
            value = b"0?" if is_stale and not re.search(rb"</f><v>(?!0?<)", part) else b""
            mark = rb'<c\1 t="str"><v>%b</v></c>' % UNCALCULATED.encode()
            copy.writestr(name, re.sub(_EMPTY_FORMULA % value, mark, part) if b"</f>" in part else part)
    return vetted.getvalue()
