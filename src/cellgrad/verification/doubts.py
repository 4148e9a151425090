"""Recalculated results that prove nothing. They are found from the formulas, because IFERROR can hide them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

from cellgrad.layout.addresses import AREA, QUOTED, Area, bounds, moved
from cellgrad.verification.stored import ErrorValue, Name, StoredWorkbook, Value

# A sheet's place in the workbook, and a cell's place among that sheet's formula cells.
Place = tuple[int, int]


_UNREPEATABLE = {
    **dict.fromkeys(
        ("CELL", "INDIRECT", "INFO", "NOW", "OFFSET", "RAND", "RANDARRAY", "RANDBETWEEN", "TODAY"), "is volatile"
    ),
    **dict.fromkeys(("DDE", "RTD", "STOCKHISTORY", "WEBSERVICE"), "reads data from outside the file"),
    "TABLE": "is a what-if data table",
}
_FAILURES = {
    None: "gave no value",
    "#ERROR!": "cannot read this formula",
    "#N/IMPL!": "cannot calculate this form",
    "#NAME?": "does not know a name in this formula",
    "#CIRC!": "cannot calculate a circular reference",
}
_WORD = re.compile(r"[\w.\\]+")
_REFERENCE = re.compile(rf"""(?:"[^"]*")+|\[[^]]*]|(?:((?:'[^']*')+|[\w.]+(?::[\w.]+)?)!)?(?:({AREA})|([\w.\\]+))""")


@dataclass(frozen=True)
class Shortcomings:
    engine: str
    lacks: Callable[[str], bool]
    misreads: Callable[[Name], bool]
    intersects: bool


def code_of(text: str) -> str:
    """Formulas with their strings and quoted sheet names each cut down to one character."""
    if '"' not in text and "'" not in text:
        return text
    return re.sub(QUOTED, lambda quoted: "[0]" if quoted[0][0] == "'" and "[" in quoted[0] else "$", text)


def functions_in(code: str) -> list[str]:
    # Read backwards, the pattern starts with a fixed character, which is many times faster to search for.
    return sorted(name[::-1] for name in set(re.findall(r"\(([\w.]+)", code[::-1])))


def _obstacle(text: str, limits: Shortcomings, names: dict[str, str]) -> str | None:
    """Why the engine's result for a formula, or for some formula in a run of them, proves nothing."""
    code = code_of(text)
    if "[" in code:
        if re.search(r"\[[^][]+][\w.]*!", code):
            return "links to another workbook"
        code = re.sub(r"\[[^][\0]*]", "", code)
    for function in functions_in(code):
        spelling = re.sub(r"_XL\w+\.", "", function.upper())
        if spelling in _UNREPEATABLE:
            return f"{spelling} {_UNREPEATABLE[spelling]}"
        if limits.lacks(function):
            return f"{limits.engine} lacks the function {spelling}"
    # IronCalc stops reading at either of these, and calculates what came before.
    if code.count("(") != code.count(")"):
        return "its brackets do not pair up"
    if not limits.intersects and " " in code and re.search(r"[\w)] +[\w$(]", code):
        return f"{limits.engine} lacks the intersection operator"
    if names and (used := names.keys() & _WORD.findall(code.upper())):
        return names[min(used)]
    return None


def unreliable(workbook: StoredWorkbook, limits: Shortcomings) -> dict[Place, str]:
    names: dict[str, str] = {}
    known = -1
    while known < len(names):  # A name may be defined by another.
        known = len(names)
        for name in workbook.names:
            reason = _obstacle(name.formula, limits, names)
            if limits.misreads(name):
                reason = reason or f"{limits.engine} cannot read the name {name.name}"
            if moved(name.formula, 1, 1) != name.formula:
                reason = reason or f"the name {name.name} is relative"
            if reason and not name.name.startswith("_xlnm."):
                names.setdefault(name.name.upper(), reason)
    return {
        (number, index): reason
        for number, sheet in enumerate(workbook.sheets)
        if any(_obstacle(text, limits, names) for text in sheet.texts)
        for index in range(len(sheet.values))
        if (reason := _obstacle(sheet.formula(index), limits, names))
    }


def add_failures(doubts: dict[Place, str], number: int, values: list[Value], engine: str) -> None:
    if {ErrorValue, type(None)} & set(map(type, values)):
        for index, value in enumerate(values):
            if (value is None or isinstance(value, ErrorValue)) and value in _FAILURES:
                doubts.setdefault((number, index), f"{engine} {_FAILURES[value]}")


def with_dependents(workbook: StoredWorkbook, doubts: dict[Place, str]) -> dict[Place, str]:
    """Add every cell that reads a doubtful cell, however indirectly."""
    if not doubts:
        return doubts
    # An area is filed under the aligned blocks that tile it, so that finding a cell's readers takes a
    # look-up for each size of block instead of a test of every area.
    readers: defaultdict[tuple[int, ...], list[Place]] = defaultdict(list)
    read_by = _area_finder(workbook)
    for number, sheet in enumerate(workbook.sheets):
        for index in range(len(sheet.values)):
            areas = read_by(sheet.formula(index), number, set())
            if index in sheet.arrays:
                areas.append((number, bounds(sheet.address(sheet.arrays[index]))))
            for source, (top, left, bottom, right) in areas:
                for down, across in product(_blocks(top, bottom), _blocks(left, right)):
                    readers[source, *down, *across].append((number, index))
    sizes = {(height, width) for _, height, _, width, _ in readers}

    inherited: dict[Place, str] = {}
    for cause in doubts:
        sheet = workbook.sheets[cause[0]]
        reason = f"depends on {sheet.name}!{sheet.address(cause[1])}: {doubts[cause]}"
        waiting = [] if cause in inherited else [cause]
        while waiting:
            number, index = waiting.pop()
            row, column = workbook.sheets[number].rows[index], workbook.sheets[number].columns[index]
            for height, width in sizes:
                for reader in readers.pop((number, height, row >> height, width, column >> width), ()):
                    if reader != cause and reader not in inherited:
                        inherited[reader] = reason
                        waiting.append(reader)
    # A cell that only shows an engine's error is no cause if it was handed that error.
    failures = tuple(_FAILURES.values())
    causes = {cell: why for cell, why in doubts.items() if not (cell in inherited and why.endswith(failures))}
    return causes | {cell: inherited[cell] for cell in sorted(inherited) if cell not in causes}


def _blocks(first: int, last: int) -> Iterator[tuple[int, int]]:
    """Tile a span with blocks of 2**size cells, as (size, which block of that size)."""
    while first <= last:
        size = min(first & -first, last - first + 1).bit_length() - 1
        yield size, first >> size
        first += 1 << size


def _area_finder(workbook: StoredWorkbook) -> Callable[[str, int, set[str]], list[tuple[int, Area]]]:
    numbers = {sheet.name.upper(): number for number, sheet in enumerate(workbook.sheets)}
    definitions = defaultdict(list)
    for name in workbook.names:
        definitions[name.name.upper()].append(name.formula)

    def read_by(formula: str, home: int, seen: set[str]) -> list[tuple[int, Area]]:
        """The areas that a formula may read, each with its sheet; in doubt, too many."""
        found = []
        for sheets, area, word in _REFERENCE.findall(formula.upper()):
            if area:
                named = sheets.strip("'").replace("''", "'").split(":")
                if ends := [numbers[end] for end in named if end in numbers] if sheets else [home]:
                    found += [(number, bounds(area)) for number in range(min(ends), max(ends) + 1)]
            elif word in definitions and word not in seen:
                seen.add(word)
                for definition in definitions[word]:
                    found += read_by(definition, home, seen)
        if ":" in formula and ":" in re.sub(AREA, "", code_of(formula)):
            # A range with a calculated end, as in A1:INDEX(C:C,5), lies within the box round all its parts.
            for number in {number for number, _ in found}:
                tops, lefts, bottoms, rights = zip(*(box for on, box in found if on == number), strict=True)
                found.append((number, Area(min(tops), min(lefts), max(bottoms), max(rights))))
        return found

    return read_by
