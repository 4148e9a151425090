"""What the cells of one column mean: numbers, labels, or something that only identifies a row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cellgrad.errors import InputError

# The square of a value, summed over any number of rows, must stay a finite double.
MAX_MAGNITUDE = 1e100
# Each label becomes an input of its own, so more than this are used only on request.
MAX_LABELS = 50
# Stands in a workbook's cell for a formula that no program has calculated. No file can spell it.
UNCALCULATED = "\0uncalculated"

_NOT_AVAILABLE = "#N/A"
_MARKERS = {"na", "n/a", "n.a.", "<na>", "nan", "none", "null", "nil", "missing", "?", ".", "-", "--", "–", "—"}
_ERROR = re.compile(r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!)|Err:\d{3}")
_GAPS = " \u00a0\u202f\u2009'’"
_OTHER_MARK = {".": ",", ",": "."}
_SPELLING = {
    mark: re.compile(
        rf"[-+−]?(?:(?=[{mark}]?\d)(?:\d*|[1-9]\d{{0,2}}(?:[{other}{_GAPS}]\d{{3}})+)(?:[{mark}]\d*)?"
        r"(?:e[-+−]?\d+)?|inf|infinity)",
        re.IGNORECASE,
    )
    for mark, other in _OTHER_MARK.items()
}
_TO_PYTHON = {
    mark: str.maketrans({"−": "-", mark: "."} | dict.fromkeys(other + _GAPS, "")) for mark, other in _OTHER_MARK.items()
}
_WITH_UNIT = re.compile(
    r"[-+−(]?(?:[$€£¥₹]\s?[-−]?\d[\d.,\s]*|\d[\d.,\s]*[%$€£¥₹°)]|\d+(?:[.,]\d+\s?|\s)[^\W\d]{1,3})\)?"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d\d(?:\d\d)?|\d{{4}}-[01]\d|\d\d?:\d\d(?::[\d.]+)?"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH}[- ]\d{{1,4}}(?:,? \d{{4}})?)(?:[T ].*)?",
    re.IGNORECASE,
)
_DATE_WORDS = {"date", "datetime", "timestamp"}
_IDENTIFIER_WORDS = {"id", "uid", "uuid", "guid", "identifier", "rowid", "userid"}
_COUNTER_WORDS = {"#", "no", "nr", "num", "number", "index", "idx", "row", "rownames", "code", "key", "serial"}


def fold(name: str) -> str:
    """The form in which two names are compared."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def tidy(cell: object) -> str | float | None:
    """Any cell as trimmed text or a float, or None if it is empty."""
    if isinstance(cell, Real) and not isinstance(cell, bool) and abs(cell) < 1e308:  # type: ignore[operator]
        return float(cell)
    if cell is None:
        return None
    text = unicodedata.normalize("NFC", str(cell)).strip().strip("\u200b\ufeff").strip()
    return text.title() if text.lower() in ("true", "false") else text or None


def spell(cell: str | float) -> str:
    return cell if isinstance(cell, str) else repr(float(cell)).removesuffix(".0")


def quote(cell: str | float) -> str:
    """A cell for a message: on one line, and short."""
    text = spell(cell)
    return repr(text if len(text) <= 40 else text[:39] + "…")


def _marks(text: str) -> str:
    """The decimal marks under which the text is a number: both for 12 or 1,234, neither for a word."""
    return "".join(mark for mark, spelling in _SPELLING.items() if spelling.fullmatch(text))


def is_number(cell: object) -> bool:
    return isinstance(cell, float) or (isinstance(cell, str) and bool(_marks(cell)))


def shown_decimal(cells: Iterable[object]) -> str | None:
    """The decimal mark that these cells prove, if they prove just one."""
    shown = {_marks(cell) for cell in cells if isinstance(cell, str)} & {".", ","}
    return shown.pop() if len(shown) == 1 else None


@dataclass(frozen=True, eq=False)
class Cells:
    """One column as it was found, before anything is asked of it."""

    name: str
    values: NDArray[Any]  # float64 with NaN for an empty cell, or objects as `tidy` gives them
    rows: NDArray[np.int64]
    named: bool = True
    categorical: bool = False  # a DataFrame says so, even if the categories are numbers
    stated_decimal: str | None = None
    likely_decimal: str | None = None  # what the rest of the table uses

    @cached_property
    def key(self) -> str:
        return fold(self.name)

    @cached_property
    def _factors(self) -> tuple[NDArray[np.intp], list[Any]]:
        """Each row's place among the distinct cells (-1 if empty), and those cells in order of appearance."""
        codes, distinct = pd.factorize(self.values)
        return codes, distinct.tolist()

    @cached_property
    def _counts(self) -> dict[str | float, int]:
        """How often each cell occurs, leaving out the ways of saying that there is no value."""
        codes, distinct = self._factors
        counts = np.bincount(codes + 1)[1:].tolist()
        return {cell: count for cell, count in zip(distinct, counts, strict=True) if not _is_marker(cell)}

    @cached_property
    def holds_numbers(self) -> bool:
        """Whether the column is meant as numbers, so that a word in it is a mistake and not a label."""
        if self.values.dtype != object:
            return True
        counts = {cell: count for cell, count in self._counts.items() if not _fault(cell)}
        numbers = [n for cell, n in counts.items() if is_number(cell) or _WITH_UNIT.fullmatch(spell(cell))]
        return bool(numbers) and (2 * sum(numbers) >= sum(counts.values()) or 2 * len(numbers) > len(counts))

    def error(self, position: int, problem: str) -> InputError:
        return InputError(f"Row {self.rows[position]}, column {self.name!r}: {problem}")

    def _error_at(self, cell: str | float, problem: str) -> InputError:
        codes, distinct = self._factors
        return self.error(int(np.argmax(codes == distinct.index(cell))), _fault(cell) or problem)

    def numbers(self) -> NDArray[np.float64]:
        """The column as doubles, with NaN where a value is missing."""
        values = self._parse() if self.values.dtype == object else self.values
        too_large = np.abs(values) > MAX_MAGNITUDE
        if too_large.any():
            position = int(too_large.argmax())
            raise self.error(
                position,
                f"{quote(self.values[position])} is too large to calculate with (the limit is "
                f"{MAX_MAGNITUDE:g}). Correct it, or rescale the column.",
            )
        return values

    def _parse(self) -> NDArray[np.float64]:
        codes, distinct = self._factors
        marks = {cell: _marks(cell) for cell in self._counts if isinstance(cell, str)}
        proofs = Counter(found for found in marks.values() if len(found) == 1)
        mark = self.stated_decimal or max(proofs, key=proofs.__getitem__, default=self.likely_decimal)
        # 1,234 among decimal points may be a slip of the finger; only 1,234.5 or 1,234,567 shows grouping.
        grouped = self.stated_decimal is not None or any(
            found == mark and _OTHER_MARK[found] in text for text, found in marks.items()
        )
        parsed: dict[str, float] = {}
        for text, found in marks.items():
            if not found:
                mend = "Write it as a plain number" if _WITH_UNIT.fullmatch(text) else "Correct it"
                raise self._error_at(text, f"{quote(text)} is not a number. {mend}, or use other columns.")
            if mark and mark not in found:
                raise self._error_at(
                    text,
                    f"{quote(text)} does not use the column's decimal mark, {mark!r}. "
                    "Use one mark throughout, and give that one as --decimal.",
                )
            if not grouped and any(sign in text and sign != mark for sign in ".,"):
                raise self._error_at(
                    text,
                    f"{quote(text)} could have a decimal mark or a thousands separator. "
                    "Name the decimal mark with --decimal . or --decimal ,",
                )
            parsed[text] = float(text.translate(_TO_PYTHON[mark or "."]))
        numbers = [parsed.get(cell, np.nan) if isinstance(cell, str) else cell for cell in distinct]
        return np.array([*numbers, np.nan])[codes]

    def labels(self) -> NDArray[np.object_]:
        """The column as text, with None where a cell is empty. Here NA, None and the like are labels."""
        codes, distinct = self._factors
        seen: dict[str, str] = {}
        for cell in distinct:
            label = spell(cell)
            twin = seen.setdefault(fold(label).removesuffix(".") or label, label)
            if twin != label or _fault(cell):
                raise self._error_at(
                    cell,
                    f"{quote(label)} and {quote(twin)} differ only in letter case, spacing or a full stop. "
                    "Spell them alike, or clearly apart.",
                )
        labels = [None if cell == _NOT_AVAILABLE else spell(cell) for cell in distinct]
        return np.array([*labels, None], dtype=object)[codes]

    @property
    def _is_unnamed(self) -> bool:
        return not self.named or bool(re.fullmatch(r"Unnamed: \d+(\.\d+)?", self.name))

    @cached_property
    def is_index(self) -> bool:
        """Whether this is what pandas or R writes beside the data to tell the rows apart."""
        is_named_so = re.fullmatch(r"index|level_\d+|rownames", self.key)
        return self._is_unnamed or bool(is_named_so and self._whole_numbers())

    def why_not_a_feature(self) -> str | None:
        """The reason, if there is one, not to learn from this column unless it is asked for by name."""
        present = self.values[~pd.isna(self.values)]
        if not len(present):
            return "empty"
        whole = self.holds_numbers and self._whole_numbers()
        if self._is_unnamed:
            return "row numbers" if whole else "no name in the header"
        words = re.findall(r"#|[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).lower()) or [""]
        if {words[0], words[-1]} & _IDENTIFIER_WORDS and (whole or not self.holds_numbers):
            return "an identifier"
        if whole and {words[0], words[-1]} & _DATE_WORDS:
            return "dates"
        if self.holds_numbers:
            if whole and words[-1] in _COUNTER_WORDS and len(self._counts) == len(present) > 2:
                return "row numbers" if self.counts_rows() else "a different code in every row"
            return None
        if 2 * sum(n for cell, n in self._counts.items() if _DATE.fullmatch(spell(cell))) > len(present):
            return "dates"
        distinct = self._factors[1]
        if len(distinct) <= MAX_LABELS and any(map(_fault, distinct)):
            return None  # What it holds is unknown, so reading it must report the broken cell.
        if len(distinct) == len(present) and len(self.values) > 2:
            return "a different name in every row" if len(present) == len(self.values) else "free text"
        if len(distinct) > min(MAX_LABELS, max(10, len(present) // 2)):
            return f"free text or codes ({len(distinct):,} different values)"
        return None

    def _whole_numbers(self) -> bool:
        if self.values.dtype != object:
            return not (self.values > np.floor(self.values)).any()
        return not any(is_number(cell) and not spell(cell).isdecimal() for cell in self._counts)

    def counts_rows(self) -> bool:
        """Whether the values alone look like row numbers, which a measurement can do by chance."""
        if not (self.holds_numbers and self._whole_numbers()) or re.fullmatch(r"x\d*", self.key):
            return False
        values = self.numbers()
        if len(values) < 3 or not (np.diff(np.sort(values)) == 1).all():
            return False
        first, many = values.min(), len(values) >= 20
        if first in (0, 1):
            return many or bool((np.diff(values) == 1).all())
        # Numbering may start anywhere, but a run of ages or years is a measurement.
        return many and first >= 100 and not 1500 <= first <= values.max() <= 2200


def _is_marker(cell: str | float) -> bool:
    return isinstance(cell, str) and (cell == _NOT_AVAILABLE or cell.lower() in _MARKERS)


def _fault(cell: str | float) -> str | None:
    if cell == UNCALCULATED:
        return (
            "the formula has no stored value. Open the workbook in Excel, "
            "or in LibreOffice and choose Recalculate Hard, then save it."
        )
    if isinstance(cell, str) and _ERROR.fullmatch(cell):
        return f"the cell holds the error {cell}. Mend its formula, or clear it."
    return None
