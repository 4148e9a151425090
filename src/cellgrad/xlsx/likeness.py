"""Whether two of cellgrad's files are the same workbook, though written on different machines.

Another processor or NumPy changes the last bits of values, another zlib the packed bytes, and openpyxl spells its
XML one way with lxml and another without.
"""

import io
import math
import re
import zlib
from pathlib import Path
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from cellgrad.xlsx.files import PROPERTIES, seal

_LIBRARY_VERSION = "docProps/app.xml"
_VALUE = re.compile(rb"<v>([^<]*)</v>")
# Relative and absolute gaps. A formula's value has those of a recalculation, since nudges and long runs magnify a last
# bit. A given number may be tiny and still matter, as an epsilon does. A chart caches nine digits.
_CALCULATED, _GIVEN, _PLOTTED = (1e-9, 1e-9), (1e-13, 0.0), (2e-8, 1e-9)


def is_same_workbook(path: Path, content: bytes) -> bool:
    """False also if the file is missing or damaged."""
    try:
        with ZipFile(path) as old, ZipFile(io.BytesIO(content)) as new:
            names = sorted(new.namelist())
            return sorted(old.namelist()) == names and all(_is_same_part(old, new, name) for name in names)
    except (OSError, EOFError, BadZipFile, zlib.error, ElementTree.ParseError):
        return False


def _is_same_part(old_archive: ZipFile, new_archive: ZipFile, name: str) -> bool:
    old, new = old_archive.read(name), new_archive.read(name)
    if name == PROPERTIES:
        return old.replace(seal(old_archive).encode(), seal(new_archive).encode()) == new
    if old == new or name == _LIBRARY_VERSION:
        return True
    (old_shell, old_cells), (new_shell, new_cells) = _shell_and_cells(old), _shell_and_cells(new)
    return _are_same_cells(old_cells, new_cells) and _is_same_element(old_shell, new_shell)


def _shell_and_cells(part: bytes) -> tuple[ElementTree.Element, bytes]:
    """Cells are too many to parse quickly, and need no parsing, since cellgrad spells them itself."""
    head, _, rest = part.partition(b"<sheetData>")
    cells, _, tail = rest.partition(b"</sheetData>")
    return ElementTree.fromstring(head + tail), cells


def _are_same_cells(old_cells: bytes, new_cells: bytes) -> bool:
    if old_cells == new_cells:
        return True
    old, new = _VALUE.split(old_cells), _VALUE.split(new_cells)
    return old[::2] == new[::2] and all(
        b't="str"' not in before.rpartition(b"<c ")[2]
        and _are_close(first, second, _CALCULATED if before.endswith(b"</f>") else _GIVEN)
        for before, first, second in zip(old[:-1:2], old[1::2], new[1::2], strict=True)
        if first != second
    )


def _is_same_element(old: ElementTree.Element, new: ElementTree.Element) -> bool:
    if (old.tag, old.attrib, len(old)) != (new.tag, new.attrib, len(new)):
        return False
    if old.text != new.text and not (old.tag.endswith("/chart}v") and _are_close(old.text, new.text, _PLOTTED)):
        return False
    return all(map(_is_same_element, old, new))


def _are_close(first: str | bytes | None, second: str | bytes | None, gaps: tuple[float, float]) -> bool:
    try:
        return math.isclose(float(first or ""), float(second or ""), rel_tol=gaps[0], abs_tol=gaps[1])
    except ValueError:  # They are words.
        return False
