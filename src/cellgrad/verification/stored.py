"""Read a workbook's formula cells and the values stored with them, whichever program wrote it."""

import posixpath
import re
import zlib
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache, cached_property
from pathlib import Path
from typing import IO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import BadZipFile, ZipFile

from cellgrad.errors import InputError
from cellgrad.layout.addresses import Area, bounds, column_letters, column_number, moved, position

# Twice the XML of a table with 500,000 rows and 12 formula columns.
MAX_UNPACKED_BYTES = 1_000_000_000

# XML cannot hold this character, so it can separate formulas.
SEPARATOR = "\0"

_PLAIN_CELL = re.compile(
    r'<c r="([A-Z]{1,3})(\d{1,7})"(?: s="\d+")?(?: t="(n|str|b|e)")?>'
    r'<f(?: aca="false")?>([^<\r]+)</f><v(?:>([^<\r]*)</v>| ?/>)</c>'
)
# In what is left: another formula, a prefix, a comment, a cell or row without an address, an ISO date, or an
# empty cell typed as a number, which is how openpyxl saves a coloured blank.
_NOT_PLAIN = re.compile(
    r"""<(?:f[\s/>]|\w+:(?:f|c)[\s/>]|!|(?:c|row)(?! r=")[\s/>]|c [^>]*t=["'](?:d["']|n["'] ?(?:/>|></c>)))"""
)

Value = float | str | bool | None


class ErrorValue(str):
    """An error such as #NUM!, as opposed to text that spells one."""

    __slots__ = ()


@dataclass
class StoredSheet:
    """A worksheet's formula cells as parallel sequences, since there may be millions."""

    name: str
    part: str
    rows: "array[int]" = field(default_factory=lambda: array("i"))
    columns: "array[int]" = field(default_factory=lambda: array("i"))
    values: list[Value] = field(default_factory=list)
    # Runs of formulas joined by SEPARATOR: compact, and searched in one call.
    texts: list[str] = field(default_factory=list)
    # From a cell to the first cell of its shared formula, or of its array formula.
    shared: dict[int, int] = field(default_factory=dict)
    arrays: dict[int, int] = field(default_factory=dict)
    # Has cells without addresses, ISO dates or a data table, which not every engine reads.
    unusual: bool = False

    @cached_property
    def _formulas(self) -> list[str]:
        return [formula for text in self.texts for formula in text.split(SEPARATOR)]

    def formula(self, index: int) -> str:
        if (first := self.shared.get(index)) is None:
            return self._formulas[index]
        down, across = self.rows[index] - self.rows[first], self.columns[index] - self.columns[first]
        return moved(self._formulas[first], down, across)

    def address(self, index: int) -> str:
        return f"{column_letters(self.columns[index])}{self.rows[index]}"


@dataclass(frozen=True)
class Name:
    """A defined name or a table."""

    name: str
    formula: str
    local: bool = False


@dataclass
class StoredWorkbook:
    sheets: list[StoredSheet]
    names: list[Name]
    epoch: datetime
    has_chart_sheets: bool


@contextmanager
def open_package(path: Path, limited: bool = True) -> Iterator[ZipFile]:
    """Open a workbook's zip file, and turn any fault met while it is read into a refusal."""
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name the .xlsx files in it.")
        if not path.is_file():
            raise InputError(f"There is no file {path}. Check the path.")
        if not path.stat().st_size:
            raise InputError(f"{path} is empty. Save or copy the workbook again.")
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                raise InputError(f"{path} is not an .xlsx workbook, or has a password. Save it as plain .xlsx.")
        with ZipFile(path) as package:
            size = sum(part.file_size for part in package.infolist())
            if limited and size > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{path} unpacks to {size / 1e6:,.0f} MB, over the limit of "
                    f"{MAX_UNPACKED_BYTES / 1e6:,.0f} MB. Split it into smaller workbooks."
                )
            yield package
    except InputError:
        raise
    except MemoryError:
        raise InputError(f"There is not enough memory to read {path}. Split it, or free some.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Try a copy of it.") from error
    except (
        BadZipFile,
        zlib.error,
        EOFError,
        ElementTree.ParseError,
        LookupError,
        OverflowError,
        RuntimeError,
        ValueError,
    ) as error:
        raise InputError(
            f"{path} is damaged, cut short or not an .xlsx workbook ({str(error)[:100]}).\n"
            "Copy it again, or save it again as .xlsx."
        ) from error


def read_workbook(path: Path, limited: bool = True) -> StoredWorkbook:
    with open_package(path, limited) as package:
        main = _main_part(package)
        root = ElementTree.fromstring(package.read(main))
        entries = root.findall("{*}sheets/{*}sheet")
        if not entries:
            raise ValueError("it has no sheets")
        from_1904 = any(entry.get("date1904") in ("1", "true") for entry in root.iterfind("{*}workbookPr"))
        epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30)
        names = [
            Name(entry.attrib["name"], entry.text or "", "localSheetId" in entry.attrib)
            for entry in root.iterfind("{*}definedNames/{*}definedName")
        ]

        @cache
        def strings() -> list[str]:
            parts = _related(package, main, "sharedStrings").values()
            return [_rich_text(item) for part in parts for item in _elements(package.open(part), "si")]

        sheets = []
        parts = _related(package, main, "worksheet")
        for entry in entries:
            link = {key.rpartition("}")[2]: value for key, value in entry.items()}["id"]
            if link not in parts:
                continue
            sheet = StoredSheet(entry.attrib["name"], parts[link])
            if not _read_plain(package, sheet):
                sheet = StoredSheet(sheet.name, sheet.part)
                for index in _read_any(package, sheet, epoch):
                    sheet.values[index] = strings()[int(str(sheet.values[index]))]
            sheets.append(sheet)
            for part in _related(package, sheet.part, "table").values():
                table = ElementTree.fromstring(package.read(part)).attrib
                area = re.sub(r"[A-Z]+|\d+", r"$\g<0>", table["ref"])
                names.append(Name(table["displayName"], "'" + sheet.name.replace("'", "''") + "'!" + area))
        return StoredWorkbook(sheets, names, epoch, has_chart_sheets=len(sheets) < len(entries))


def sheet_parts(package: ZipFile) -> set[str]:
    return set(_related(package, _main_part(package), "worksheet").values())


def _main_part(package: ZipFile) -> str:
    return _related(package, "", "officeDocument").popitem()[1]


def _related(package: ZipFile, part: str, kind: str) -> dict[str, str]:
    """The parts of one kind that a part links to, by the link's id."""
    folder, name = posixpath.split(part)
    links = posixpath.join(folder, "_rels", f"{name}.rels")
    if part and links not in package.namelist():
        return {}
    return {
        link.attrib["Id"]: posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
        for link in ElementTree.fromstring(package.read(links))
        if link.attrib["Type"].endswith(f"/{kind}")
    }


def whole_cells(stream: IO[bytes]) -> Iterator[bytes]:
    """A sheet's XML in pieces that never cut a cell."""
    pending: list[bytes] = []
    while block := stream.read(1 << 20):
        end = block.rfind(b"</c>")
        end = end + 4 if end >= 0 else block.rfind(b":row>") + 5 if b":row>" in block else 0
        if end:
            yield b"".join([*pending, block[:end]])
            pending.clear()
        pending.append(block[end:])
    yield b"".join(pending)


def _read_plain(package: ZipFile, sheet: StoredSheet) -> bool:
    """Read the commonest spelling of a sheet several times faster than a parser; False for any other."""
    ended = False
    for piece in whole_cells(package.open(sheet.part)):
        if ended:
            continue
        piece, end, _ = piece.partition(b"</sheetData>")
        ended = bool(end)
        try:
            fields = _PLAIN_CELL.split(piece.decode())
        except UnicodeDecodeError:
            return False
        between, letters, rows, kinds, formulas, values = (fields[start::6] for start in range(6))
        if b"\0" in piece or _NOT_PLAIN.search("".join(between)):
            return False
        if formulas:
            sheet.rows.extend(map(int, rows))
            sheet.columns.extend(map(column_number, letters))
            sheet.texts.append(_without_entities(SEPARATOR.join(formulas)))
            sheet.values += [
                float(value) if value and not kind else _value(kind, _without_entities(value or ""))
                for kind, value in zip(kinds, values, strict=True)
            ]
    return ended


def _read_any(package: ZipFile, sheet: StoredSheet, epoch: datetime) -> list[int]:
    """Read any sheet. Returns the cells whose value is still an index into the shared strings."""
    formulas: list[str] = []
    first_cells: dict[str | None, int] = {}
    blocks: list[tuple[Area, int]] = []
    shared_strings = []
    row = 0
    for line in _elements(package.open(sheet.part), "row"):
        space = line.tag.removesuffix("row")
        row, column = int(line.get("r", row + 1)), 0
        sheet.unusual |= "r" not in line.attrib
        blocks = [(area, first) for area, first in blocks if area[2] >= row]
        for cell in line.findall(space + "c"):
            address, kind, index = cell.get("r"), cell.get("t", "n"), len(formulas)
            row, column = position(address) if address else (row, column + 1)
            sheet.unusual |= not address or kind == "d" or (cell.get("t") == "n" and not len(cell))
            element = cell.find(space + "f")
            formula = "" if element is None else element.text or ""
            form = None if element is None else element.get("t")
            if element is not None and form == "shared":
                if formula:
                    first_cells[element.get("si")] = index
                elif element.get("si") in first_cells:
                    sheet.shared[index] = first_cells[element.get("si")]
            elif element is not None and form in ("array", "dataTable"):
                blocks.append((bounds(element.attrib["ref"]), index))
                if form == "dataTable":
                    formula, sheet.unusual = "TABLE()", True
            elif not formula:
                # Only the first cell of an array has the formula, but every cell of it is calculated.
                for (top, left, _, right), first in blocks:
                    if top <= row and left <= column <= right:
                        sheet.arrays[index], formula = first, formulas[first]
                if element is None and not formula:
                    continue
            text = cell.findtext(space + "v")
            value: Value = text or None
            if kind == "inlineStr" and (inline := cell.find(space + "is")) is not None:
                value = _rich_text(inline)
            elif kind == "s" and text:
                shared_strings.append(index)
            elif kind == "d" and text:
                value = serial_date(text, epoch)
            elif text is not None:
                value = _value(kind, text)
            sheet.rows.append(row)
            sheet.columns.append(column)
            sheet.values.append(value)
            formulas.append(formula)
    if formulas:
        sheet.texts.append(SEPARATOR.join(formulas))
    return shared_strings


def _elements(stream: IO[bytes], tag: str) -> Iterator[Element]:
    """Each element with this tag, in whichever namespace, emptied after use to bound memory."""
    ending = "}" + tag
    for _, element in ElementTree.iterparse(stream):
        if element.tag.endswith(ending) or element.tag == tag:
            # Anchors of embedded objects have a `row` too, which holds a number.
            if len(element) or not (element.text or "").strip():
                yield element
            element.clear()


def _value(kind: str, text: str) -> Value:
    if kind in ("str", "inlineStr"):
        return unescaped(text)
    if not (text := text.strip()):
        return None
    if kind == "b":
        return text in ("1", "true")
    return ErrorValue(text) if kind == "e" else float(text)


def _rich_text(item: Element) -> str:
    return unescaped("".join(run.text or "" for run in item.findall("{*}t") + item.findall("{*}r/{*}t")))


def _without_entities(text: str) -> str:
    if "&" not in text:
        return text
    text = re.sub(r"&#(x?)(\w+);", _character, text)
    for name, character in (("lt", "<"), ("gt", ">"), ("quot", '"'), ("apos", "'"), ("amp", "&")):
        text = text.replace(f"&{name};", character)
    return text


def _character(entity: re.Match[str]) -> str:
    character = chr(int(entity[2], 16 if entity[1] else 10))
    if character == SEPARATOR:
        raise ValueError("a cell holds a null character")
    return "&amp;" if character == "&" else character


def unescaped(text: str) -> str:
    """Undo _xHHHH_, the file format's spelling for characters that XML cannot hold."""
    if "_x" not in text:
        return text
    text = re.sub(r"_x([0-9A-Fa-f]{4})_", lambda match: chr(int(match[1], 16)), text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def serial_date(text: str, epoch: datetime) -> float:
    """An ISO date, or time of day, as the number of days that formulas see."""
    if text[2:3] == ":":
        text = f"{epoch.date()}T{text}"
    return (datetime.fromisoformat(text).replace(tzinfo=None) - epoch) / timedelta(days=1)
