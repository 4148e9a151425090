"""What the cells of one column mean: numbers, labels, or something that only identifies a row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cellgrad.errors import InputError

Row = list[str | float | None]

# The square of a value, summed over any number of rows, must stay a finite double.
MAX_MAGNITUDE = 1e100
# Each label becomes an input of its own, so more than this are used only on request.
MAX_LABELS = 50
# Enough for the ten digits; whole numbers with more values than this are taken for a quantity.
MAX_NUMBERED_CLASSES = 10
# Stands in a workbook's cell for a formula that no program has calculated.
UNCALCULATED = "#UNCALCULATED!"

_MARKER = re.compile(r"(?i)#?n[/.]?a\.?|<na>|nan|none|null|nil|missing|unknown|not available|\?|\.+|[-–—]+")
_ERROR = re.compile(r"#[A-Z/0_]{3,}[!?]|Err:\d{3}")
_GAPS = " \u00a0\u202f\u2009'’"
_NUMBER = r"(?i)[-+]?(?:(?=[{0}]?\d)(?:\d*|[1-9]\d?\d?(?:[{1}]\d\d\d)+)(?:[{0}]\d*)?(?:e[-+]?\d+)?|inf|infinity)"
_SPELLING = {".": re.compile(_NUMBER.format(".", "," + _GAPS)), ",": re.compile(_NUMBER.format(",", "." + _GAPS))}
_TO_PYTHON = {".": str.maketrans("", "", "," + _GAPS), ",": str.maketrans(",", ".", "." + _GAPS)}
_SIGN = r"[A-Z]{0,2}[$£¥\u20a0-\u20c0]|(?:USD|EUR|GBP|CHF|SEK|NOK|DKK|CAD|AUD|INR|JPY|kr\.?|Rs\.?)(?=\s)|%"
_UNIT = rf"{_SIGN}|°[CF]?|円|元|(?<=\s)(?![A-Z][a-z][a-z])[^\W\d]{{1,3}}\.?|kr|zł|[kcm]?[gm]"
_WITH_UNIT = re.compile(rf"([-+(]?)\s*({_SIGN}|)\s*([-+(]?[.,]?\d(?:[\d.,{_GAPS}]*\d)?)\s*({_UNIT}|)\)?")
_DASH_AMOUNT = re.compile(r"([$£€]) *-$")
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d\d|\d{4}-[01]\d\b|\d\d?:\d\d|.*[A-Z][a-z]{2}.*[- ](19|20)\d\d$")
_IDENTIFIER_WORDS = {"id", "uid", "uuid", "guid", "identifier", "rowid", "userid"}
_COUNTER_WORDS = {"#", "no", "nr", "num", "number", "index", "idx", "row", "rownames", "code", "key", "serial"}


def fold(name: str) -> str:
    """The form in which two names are compared."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def tidy(cell: object) -> str | float | None:
    """Any cell as trimmed text or a float, or None if it is empty."""
    if isinstance(cell, float | Real) and not isinstance(cell, bool) and abs(cell) < 1e308:  # type: ignore[operator]
        return float(cell)
    text = "" if cell is None else unicodedata.normalize("NFC", str(cell)).strip().strip("\u200b\ufeff\x1a").strip()
    return text.title() if text.lower() in ("true", "false") else text or None


def as_text(cell: str | float) -> str:
    return cell if isinstance(cell, str) else repr(float(cell)).removesuffix(".0")


def in_quotes(cell: str | float) -> str:
    """A cell for a message: on one line, and short."""
    return repr(text if len(text := as_text(cell)) <= 40 else text[:39] + "…")


def listed(items: Sequence[Any], show: Callable[[Any], str] = in_quotes, limit: int = 30) -> str:
    return ", ".join(map(show, items[:limit])) + (f" and {len(items) - limit:,} more" if len(items) > limit else "")


@lru_cache(maxsize=100_000)  # Each cell at the head of a table is asked about several times.
def _as_number(text: str) -> tuple[str, str, str]:
    """Its digits, its unit, and the decimal marks that make it a number: both for 1,234, neither for a word."""
    # The accounting format shows zero as a dash beside the currency.
    digits, unit = text.replace("−", "-"), ""
    if found := _DASH_AMOUNT.match(digits):
        digits = found[1] + "0"
    if (found := _WITH_UNIT.fullmatch(digits)) and (unit := found[2] + found[4]):
        digits = (found[1] + found[3]).replace("(", "-")
    marks = "".join(mark for mark, spelling in _SPELLING.items() if spelling.fullmatch(digits))
    # Nobody writes $1,234 for a dollar and a quarter.
    return digits, unit, "." if unit in ("$", "£") and "," in digits and marks == ".," else marks


def is_number(cell: object) -> bool:
    return isinstance(cell, float) or (isinstance(cell, str) and bool(_as_number(cell)[2]))


def is_word(cell: object) -> bool:
    return isinstance(cell, str) and not (is_number(cell) or _MARKER.fullmatch(cell) or _ERROR.fullmatch(cell))


def shown_decimal(cells: Iterable[object]) -> str | None:
    """The decimal mark that these cells prove, if they prove just one."""
    shown = {_as_number(cell)[2] for cell in cells if isinstance(cell, str)} & {".", ","}
    return shown.pop() if len(shown) == 1 else None


@dataclass(eq=False)
class RawColumn:
    """One column as it was found, before anything is asked of it."""

    name: str
    values: "pd.Series[Any]"  # by row number: float64, or objects as `tidy` gives them
    named: bool = True
    categorical: bool = False  # a DataFrame says so, even if the categories are numbers
    head: Sequence[object] = ()  # the first cells of a text file's column, as they are spelled
    reread: "Callable[[], pd.Series[Any]] | None" = None  # all of them, which is slow and seldom needed
    usual_mark: str | None = None  # the decimal mark if nothing shows another
    parsed_mark: str | None = None  # the decimal mark that `values` took for granted, if it mattered

    @cached_property
    def key(self) -> str:
        return fold(self.name)

    @cached_property
    def spelled(self) -> "RawColumn":
        if self.reread is None or self.values.dtype == object:
            return self
        return replace(self, values=self.reread().loc[self.values.index], parsed_mark=None)

    @cached_property
    def _counts(self) -> dict[Any, int]:
        """How often each cell occurs, leaving out the ways of saying that there is no value."""
        counts = self.values.value_counts(sort=False).items()
        return {cell: count for cell, count in counts if not (isinstance(cell, str) and _MARKER.fullmatch(cell))}

    @cached_property
    def texts(self) -> dict[str, tuple[str, str, str]]:
        cells = self._counts if self.values.dtype == object else ()
        return {cell: _as_number(cell) for cell in cells if isinstance(cell, str)}

    @cached_property
    def units(self) -> list[str]:
        """The signs or units beside its numbers, commonest first."""
        return [unit for unit, _ in Counter(unit for _, unit, _ in self.texts.values() if unit).most_common()]

    @cached_property
    def is_whole(self) -> bool:
        return not ((numbers := self.guess()) > np.floor(numbers)).any()

    @cached_property
    def holds_numbers(self) -> bool:
        """Whether the column is meant as numbers, so that a word in it is a mistake and not a label or a code."""
        words = {text: self._counts[text] for text in self.texts if is_word(text)}
        if not words and len(self.units) < 2:
            return self.values.dtype != object or bool(self._counts)
        # Among a few whole numbers, a word is one more grade, as in 0, 1, 2, 3+.
        is_graded = len(self._counts) <= min(MAX_NUMBERED_CLASSES + len(words), len(self.values) // 2)
        are_codes = sum(any(map(str.isdigit, word)) for word in words) > max(2, len(self._counts) // 100)
        if (is_graded or are_codes) and self.is_whole:
            return False
        return 2 * len(words) < len(self._counts) or 2 * sum(words.values()) <= sum(self._counts.values())

    @cached_property
    def holds_labels(self) -> bool:
        """Digits in a workbook's text cells are labels too, unless they vary as a measurement does."""
        is_text = self.texts and not self.reread and all(re.fullmatch(r"[\d.]+", text) for text in self.texts)
        few = is_text and len(self.texts) == len(self._counts) <= min(MAX_NUMBERED_CLASSES, len(self.values) // 2)
        return self.categorical or not self.holds_numbers or bool(few or (is_text and self.has_leading_zeros()))

    def without(self, markers: Collection[str]) -> "RawColumn":
        """With these ways of saying that there is no value made into empty cells."""
        found = self.values.isin(markers) if self.values.dtype == object and not self.categorical else None
        return replace(self, values=self.values.mask(found, None)) if found is not None and found.any() else self

    def has_leading_zeros(self) -> bool:
        return any(re.fullmatch(r"0\d+", str(cell)) for cell in self.spelled.values.unique())

    def error(self, row: Any, problem: str) -> InputError:
        if (cell := self.values[row]) == UNCALCULATED:
            problem = "the formula has no stored value. Recalculate the workbook (in LibreOffice, Hard) and save it."
        elif _ERROR.fullmatch(str(cell)):
            problem = f"the cell holds the error {cell}. Mend its formula, or clear it."
        return InputError(f"Row {row}, column {self.name!r}: {problem}")

    def guess(self, decimal: str | None = None) -> NDArray[np.float64]:
        """The column as doubles, with NaN for whatever is no number. Nothing is checked."""
        if self.values.dtype != object:
            return self.values.to_numpy()
        mark = decimal or shown_decimal(self.texts) or "."
        plain = {t: digits.translate(_TO_PYTHON[mark]) for t, (digits, _, marks) in self.texts.items() if mark in marks}
        numbers = {cell: float(plain.get(cell, "nan") if cell in self.texts else cell) for cell in self._counts}
        return self.values.map(numbers).to_numpy(np.float64)

    def numbers(self, stated: str | None, shown: str | None) -> NDArray[np.float64]:
        """The column as doubles, with NaN for a hole. The decimal mark is `stated`, or `shown` by columns in use."""
        if self.parsed_mark not in (None, stated or shown or self.usual_mark) and self.spelled is not self:
            return self.spelled.numbers(stated, shown)
        proofs = Counter(marks for _, _, marks in self.texts.values() if len(marks) == 1)
        mark = stated or max(proofs, key=proofs.__getitem__, default=shown or self.usual_mark)
        # 1,234 among decimal points may be a slip of the finger; only 1,234.5 or 1,234,567 shows grouping.
        shows_grouping = (marks == mark and {*digits} & {*".,"} - {mark} for digits, _, marks in self.texts.values())
        grouped = stated or (shown and not proofs) or any(shows_grouping)
        for cell in self._counts if self.units else self.texts:
            digits, unit, marks = self.texts.get(cell, (str(cell), "", ".,"))
            if not marks:
                problem = "is not a number. Correct it, or name the column in --exclude or, to train, --labels."
            elif self.units and unit != self.units[0] and digits.strip("0.,"):
                problem = f"lacks the {self.units[0]!r} of other cells. Use one unit throughout."
            elif mark and mark not in marks:
                problem = f"does not use the column's decimal mark, {mark!r}. Use one mark, and give it as --decimal."
            elif cell in self.texts and not grouped and any(sign in digits and sign != mark for sign in ".,"):
                problem = "could have a decimal mark or a thousands separator. Give --decimal . or --decimal ,"
            else:
                continue
            raise self.error((self.values == cell).idxmax(), f"{in_quotes(cell)} {problem}")
        if (too_large := np.abs(numbers := self.guess(mark)) > MAX_MAGNITUDE).any():
            problem = (
                f"{in_quotes(numbers[too_large][0])} is too large to calculate with (the limit is {MAX_MAGNITUDE:g})"
            )
            raise self.error(self.values.index[too_large][0], f"{problem}. Correct it, or rescale the column.")
        return numbers

    def labels(self, notes: list[str], *, exact: bool) -> NDArray[np.object_]:
        """The column's labels, with None for a hole. Here NA, None and the like are labels."""
        codes, distinct = pd.factorize(self.spelled.values.mask(self.spelled.values == "#N/A"))
        labels: list[Any] = list(map(as_text, distinct))
        commonest: dict[str, str] = {}
        for place in np.argsort(-np.bincount(codes + 1)[1:], kind="stable"):
            if _ERROR.fullmatch(label := labels[place]):
                raise self.error((self.values == label).idxmax(), "")
            # Yes and yes are one word, but letter case tells apart short codes, such as the genotypes Aa and aa.
            if not exact and re.search(r"(?i)[^\W\d]{3}|^no$|\d\D", label):
                labels[place] = commonest.setdefault(fold(label).removesuffix("."), label)
        if strays := [as_text(cell) for cell, label in zip(distinct, labels, strict=True) if label != as_text(cell)]:
            notes.append(f"In {self.name!r}, gave {listed(strays, limit=5)} the label's commoner spelling.")
        is_text = self.texts and not self.reread
        if not is_text and all(re.fullmatch(r"0|-?[1-9]\d{0,14}|-?(0|[1-9]\d*)\.\d*[1-9]", label) for label in labels):
            labels = [float(label) if "." in label else int(label) for label in labels]
        return np.array([*labels, None], dtype=object)[codes]

    def why_not_a_feature(self, rows: NDArray[np.bool_] | slice = slice(None)) -> str | None:
        """The reason, if there is one, not to learn from these rows of the column unless it is asked for by name."""
        holes = pd.isna(self.guess() if self.holds_numbers else self.values.to_numpy())
        present, empty = int((~holes).sum()), holes[rows].sum() / max(1, len(holes[rows]))
        whole = self.holds_numbers and self.is_whole
        words = re.findall(r"#|[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).lower()) or [""]
        if not self.named:
            return "row numbers" if whole else "no name in the header"
        if empty > 0.5 and not any(map(_ERROR.fullmatch, self.texts)):
            return f"mostly empty ({empty:.0%})" if present else "empty"
        if {words[0], words[-1]} & _IDENTIFIER_WORDS and (whole or not self.holds_numbers):
            return "an identifier"
        # Even as bare numbers dates have five digits or more, whereas "visitors to date" may have any.
        if whole and {words[0], words[-1]} & {"date", "datetime", "timestamp"} and np.nanmin(self.guess()) >= 10_000:
            return "dates"
        if not self.holds_labels:
            is_code = whole and words[-1] in _COUNTER_WORDS and self.values.nunique() == present > 2
            # Codes run in order, or are all long. Other counts may merely be called "number" or end in "no".
            is_code = is_code and bool((np.diff(self.guess()) > 0).all() or np.nanmin(self.guess()) >= 10_000)
            return "a different code in every row" if is_code else None
        if 2 * sum(self._counts[text] for text in self.texts if _DATE.match(text)) > present:
            return "dates"
        if (distinct := self.values.nunique()) == present > 2 or distinct > min(MAX_LABELS, max(10, present // 2)):
            return f"names, free text or codes ({distinct:,} different values)"
        return None

    def counts_rows(self) -> bool:
        """Whether the values alone look like row numbers, which a measurement can do by chance."""
        if self.holds_labels or not self.is_whole or re.fullmatch(r"x\d*", self.key):
            return False
        first, last, many = (values := self.guess()).min(), values.max(), len(values) >= 20
        if len(values) < 3 or last != first + len(values) - 1 or not self.values.is_unique:
            return False
        if first in (0, 1):
            return many or bool((np.diff(values) == 1).all())
        # Numbering may start anywhere, but a run of ages or years is a measurement.
        return many and first >= 100 and not 1500 <= first <= last <= 2200
