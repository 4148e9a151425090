"""Check that a full recalculation of a workbook gives the values stored in it."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, fields
from html import escape
from math import isclose, isfinite
from typing import TYPE_CHECKING, Any, Literal

from cellgrad.errors import InputError, as_path, choose
from cellgrad.verification.recalculation import ENGINES, Recalculated, recalculate_all
from cellgrad.verification.stored import ErrorValue, Value, unescaped
from cellgrad.xlsx.files import PathLike

if TYPE_CHECKING:
    import pandas

TOLERANCE = 1e-9
# Of each kind, in each file. The counts are always complete.
MAX_PROBLEMS_KEPT = 10_000
PROBLEMS_IN_SUMMARY = 20
PROBLEMS_PRINTED_OF_EACH_KIND = 3

Kind = Literal["mismatch", "missing", "unchecked"]
KINDS: tuple[Kind, ...] = ("mismatch", "missing", "unchecked")


@dataclass(frozen=True)
class Problem:
    """A formula cell whose stored value is wrong or absent, or could not be checked."""

    file: str
    sheet: str
    cell: str
    kind: Kind
    stored: Value
    computed: Value
    formula: str
    detail: str

    def __str__(self) -> str:
        return f"{self.sheet}!{self.cell}  {_short(self.formula)}  {self.detail}"


@dataclass(frozen=True)
class FileCounts:
    """One workbook's formula cells. `errors` are stored errors, such as #N/A, that recalculation confirms."""

    file: str
    formulas: int
    mismatches: int
    missing: int
    unchecked: int
    errors: int

    @property
    def passed(self) -> bool:
        return self.formulas > 0 and not (self.mismatches or self.missing or self.unchecked)

    def __str__(self) -> str:
        if not self.formulas:
            return f"{self.file}: no formulas, so nothing was checked"
        counts = {
            "wrong": self.mismatches,
            "with no stored value": self.missing,
            "not checked": self.unchecked,
            "giving the stored error": self.errors,
        }
        notes = ["all match"] * self.passed + [f"{count:,} {what}" for what, count in counts.items() if count]
        return f"{self.file}: {self.formulas:,} formula{'s' * (self.formulas > 1)}, {', '.join(notes)}"


@dataclass(frozen=True, repr=False)
class Verification:
    """What `verify` found. The counts are totals over `files`."""

    engine: str
    files: tuple[FileCounts, ...]
    problems: tuple[Problem, ...]

    @property
    def formulas(self) -> int:
        return sum(file.formulas for file in self.files)

    @property
    def mismatches(self) -> int:
        return sum(file.mismatches for file in self.files)

    @property
    def missing(self) -> int:
        return sum(file.missing for file in self.files)

    @property
    def unchecked(self) -> int:
        return sum(file.unchecked for file in self.files)

    @property
    def errors(self) -> int:
        return sum(file.errors for file in self.files)

    @property
    def passed(self) -> bool:
        """Every file has formulas, and each of them was recalculated and gave its stored value."""
        return all(file.passed for file in self.files)

    @property
    def table(self) -> "pandas.DataFrame":
        """The problems, one to a row."""
        import pandas

        columns = [field.name for field in fields(Problem)]
        return pandas.DataFrame([vars(problem) for problem in self.problems], columns=columns)

    def summary(self) -> dict[str, Any]:
        """The counts and the first problems, ready for JSON."""
        totals = ("engine", "passed", "formulas", "mismatches", "missing", "unchecked", "errors")
        return {
            **{name: getattr(self, name) for name in totals},
            "files": [asdict(file) | {"passed": file.passed} for file in self.files],
            "problems": [
                {name: _for_json(value) for name, value in vars(problem).items()}
                for problem in self.problems[:PROBLEMS_IN_SUMMARY]
            ],
        }

    def __str__(self) -> str:
        lines = []
        for file in self.files:
            lines.append(str(file))
            for kind in KINDS:
                found = [each for each in self.problems if (each.file, each.kind) == (file.file, kind)]
                lines += [f"  {problem}" for problem in found[:PROBLEMS_PRINTED_OF_EACH_KIND]]
        return "\n".join([*lines, *self._verdict()])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        lines = "<br>".join(escape(str(line)) for line in (*self.files, *self._verdict()))
        table = self.table.head(PROBLEMS_IN_SUMMARY).to_html(index=False) if self.problems else ""
        return f"<p>{lines}</p>{table}"

    def _verdict(self) -> Iterator[str]:
        other = next(engine for engine in ENGINES if engine != self.engine)
        yield f"{'Passed' if self.passed else 'Failed'}: recalculated with {self.engine}."
        if self.mismatches:
            if all(problem.stored == 0 for problem in self.problems if problem.kind == "mismatch"):
                yield "Every wrong value is 0, which writers such as XlsxWriter store in place of a result."
            yield (
                "Wrong values: recalculate fully in a spreadsheet program and save, "
                f"or get a second opinion with --engine {other}."
            )
        if self.missing:
            yield "No stored value: open the file in a spreadsheet program and save it."
        if self.unchecked:
            yield f"Not checked: replace the formulas named above, or try --engine {other}."


def verify(*paths: PathLike | Iterable[PathLike], engine: str = "ironcalc") -> Verification:
    """Recalculate workbooks with "ironcalc" or "libreoffice" and compare each formula with its stored value.

    Each argument is a path, or a list of them.
    Numbers agree within 1e-9, relative or absolute; text, booleans and errors must be the same.
    """
    engine = choose("engine", engine, {name: name for name in ENGINES})
    groups = ([given] if isinstance(given, str | os.PathLike) else given for given in paths)
    workbooks = list(dict.fromkeys(as_path(path) for group in groups for path in group))
    if not workbooks:
        raise InputError("There is nothing to verify. Name at least one .xlsx file.")
    files, problems = [], []
    for path, result in zip(workbooks, recalculate_all(workbooks, engine), strict=True):
        counts, found = _compare(str(path), result)
        files.append(counts)
        problems += found
    problems.sort(key=lambda problem: KINDS.index(problem.kind))
    return Verification(engine, tuple(files), tuple(problems))


def _compare(file: str, result: Recalculated) -> tuple[FileCounts, list[Problem]]:
    sheets, doubts = result.workbook.sheets, result.doubts
    differing = [
        (number, index)
        for number, (sheet, values) in enumerate(zip(sheets, result.values, strict=True))
        for index, (stored, computed) in enumerate(zip(sheet.values, values, strict=True))
        # Equal numbers are nearly every cell, and are not worth a call each.
        if not (stored == computed and type(stored) is type(computed) is float)
        and (type(stored) is ErrorValue or not _agree(stored, computed))
        and (number, index) not in doubts
    ]
    counts: Counter[str] = Counter()
    problems = []
    for number, index in (*doubts, *differing):
        sheet, doubt = sheets[number], doubts.get((number, index))
        stored, computed = sheet.values[index], None if doubt else result.values[number][index]
        if _agree(stored, computed):
            counts["errors"] += 1
            continue
        kind: Kind = "missing" if stored is None else "unchecked" if doubt else "mismatch"
        counts[kind] += 1
        if counts[kind] <= MAX_PROBLEMS_KEPT:
            detail = f"stores {_shown(stored)}, " + (
                f"not checked: {doubt}" if doubt else f"recalculates to {_shown(computed)}"
            )
            cell, formula = sheet.address(index), f"={sheet.formula(index)}"
            problems.append(Problem(file, sheet.name, cell, kind, stored, computed, formula, detail))
    formulas = sum(len(sheet.values) for sheet in sheets)
    return FileCounts(file, formulas, *(counts[kind] for kind in (*KINDS, "errors"))), problems


def _agree(stored: Value, computed: Value) -> bool:
    if stored is None or type(stored) is not type(computed):
        return False
    if isinstance(stored, float) and isinstance(computed, float):
        return isfinite(stored) and isclose(stored, computed, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    # The engines pass on the _xHHHH_ escapes of inline strings and formulas as they find them.
    return stored == computed or (isinstance(computed, str) and stored == unescaped(computed))


def _shown(value: Value) -> str:
    if value is None:
        return "nothing"
    if isinstance(value, float):
        return f"{value:.15g}"
    return f'"{_short(value)}"' if type(value) is str else str(value).upper()


def _short(text: str) -> str:
    text = "".join(character if character.isprintable() else "·" for character in text[:61])
    return text if len(text) <= 60 else text[:59] + "…"


def _for_json(value: Value) -> Value:
    if isinstance(value, str) or (isinstance(value, float) and not isfinite(value)):
        return str(value)
    return value
