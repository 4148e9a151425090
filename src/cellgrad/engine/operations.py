"""The closed set of operations: what each computes, and how a sheet, a terminal and Python spell it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

COMPARISON, JOINING, ADDITION, MULTIPLICATION, POWER, ATOM = range(6)


class Spelling(NamedTuple):
    """`opening operand separator operand closing`, and how tightly that binds."""

    opening: str
    separator: str
    closing: str
    precedence: int = ATOM

    def needs_brackets(self, position: int, precedence: int) -> bool:
        """Whether an operand that binds this tightly must be bracketed at this position."""
        if self.precedence == ATOM:
            return False
        if not self.separator:
            # Spreadsheets read -A1^2 as (-A1)^2, so a sign or a power only ever touches an atom.
            return precedence < ATOM
        # Brackets on the right keep the order of floating-point operations, even for + and *.
        return precedence < self.precedence or (position > 0 and precedence == self.precedence)


class Operation(NamedTuple):
    function: Callable[..., Any]
    formula: Spelling
    printed: Spelling
    python: str | None = None  # On plain floats. Only operations that cannot raise on a blown-up run have it.
    ranges: tuple[int, ...] = ()  # The operands whose last axis is consumed whole, as a range.


def spreadsheet_round(value: Any, decimals: Any) -> Any:
    """Round as spreadsheets do: to 15 significant digits, then half away from zero."""
    scale = 10.0 ** abs(decimals)
    scaled = abs(value) * scale if decimals >= 0 else abs(value) / scale
    # Adding half a unit of the 15th digit lifts 267.49999999999997 over the tie that it stands for.
    slack = (scaled < 1e14) * 5e-15 * 10.0 ** np.floor(np.log10(np.minimum(scaled, 1e14) + 1e-300))
    whole = np.floor(scaled + 0.5 + slack)
    return np.copysign(whole / scale if decimals >= 0 else whole * scale, value) + 0.0


def _truncate(value: Any, decimals: Any) -> Any:
    return np.trunc(spreadsheet_round(value * 10.0**decimals, 9)) / 10.0**decimals


def _text(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.15g}"


def _each(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: np.frompyfunc(function, len(operands), 1)(*operands)


def _fixed(value: float, decimals: float, _no_commas: bool) -> str:
    return f"{spreadsheet_round(value, decimals):.{int(decimals)}f}"


def _index(line: Any, position: Any) -> Any:
    shape = np.broadcast_shapes(line.shape[:-1], position.shape)
    chosen = np.broadcast_to(position.astype(int) - 1, shape)[..., None]
    return np.take_along_axis(np.broadcast_to(line, (*shape, line.shape[-1])), chosen, -1)[..., 0]


def _count_pairs(first: Any, wanted_first: Any, second: Any, wanted_second: Any) -> Any:
    return np.vecdot(1.0 * (first == wanted_first[..., None]), 1.0 * (second == wanted_second[..., None]))


def _slope(y: Any, x: Any) -> Any:
    gaps = x - np.mean(x)
    return np.sum(gaps * (y - np.mean(y))) / np.sum(gaps * gaps)


def _is_number(value: Any) -> bool:
    return isinstance(value, float)


def _infix(function: Any, sign: str, precedence: int, printed: str = "", python: str = "") -> Operation:
    formula = Spelling("", sign, "", precedence)
    shown = formula._replace(separator=f" {printed or sign} ")
    return Operation(function, formula, shown, python or f"{{0}}{sign}{{1}}")


def _call(function: Any, name: str, python: str | None = None, ranges: tuple[int, ...] = ()) -> Operation:
    printed = Spelling(f"{name.lower()}(", ", ", ")")
    return Operation(function, Spelling(f"{name}(", ",", ")"), printed, python, ranges)


def _reduction(function: Any, name: str, python: str | None = None) -> Operation:
    return _call(lambda line: function(line, axis=-1), name, python, ranges=(0,))


_SUPERSCRIPT_TWO = Spelling("", "", "²", POWER)
_TEN_TO_THE = Spelling("10^", "", "", POWER)

ADD = _infix(np.add, "+", ADDITION)
SUBTRACT = _infix(np.subtract, "-", ADDITION, "−")
MULTIPLY = _infix(np.multiply, "*", MULTIPLICATION, "×")
DIVIDE = _infix(np.divide, "/", MULTIPLICATION)
NEGATE = Operation(np.negative, Spelling("-", "", "", MULTIPLICATION), Spelling("−", "", "", MULTIPLICATION), "-{0}")
# x**2 gives the book's ^2. np.square gives SUMSQ, which multiplies and so matches NumPy to the last bit.
POWER_OF_TWO = Operation(np.square, Spelling("", "", "^2", POWER), _SUPERSCRIPT_TWO, "{0}*{0}")
SQUARE = Operation(np.square, Spelling("SUMSQ(", ",", ")"), _SUPERSCRIPT_TWO, "{0}*{0}")
SQUARE_ROOT = _call(np.sqrt, "SQRT", "sqrt({0})")
EXPONENTIAL = _call(np.exp, "EXP")
LOGARITHM = _call(np.log, "LN")
COMMON_LOGARITHM = _call(np.log10, "LOG10")
# The C library's power, as in the spreadsheet programs; NumPy's own may differ from it in the last bit.
POWER_OF_TEN = Operation(np.vectorize(lambda power: math.pow(10, power)), _TEN_TO_THE, _TEN_TO_THE)
TANH = _call(np.tanh, "TANH")
ABSOLUTE = _call(np.absolute, "ABS", "abs({0})")
SIGN = _call(np.sign, "SIGN")
LARGER = _call(np.maximum, "MAX", "max({0},{1})")
SMALLER = _call(np.minimum, "MIN", "min({0},{1})")
ROUND = _call(spreadsheet_round, "ROUND", "float(spreadsheet_round({0},{1}))")
TRUNCATE = _call(_truncate, "TRUNC")

GREATER = _infix(np.greater, ">", COMPARISON)
AT_LEAST = _infix(np.greater_equal, ">=", COMPARISON, "≥")
LESS = _infix(np.less, "<", COMPARISON)
AT_MOST = _infix(np.less_equal, "<=", COMPARISON, "≤")
EQUAL = _infix(np.equal, "=", COMPARISON, python="{0}=={1}")
UNEQUAL = _infix(np.not_equal, "<>", COMPARISON, "≠", "{0}!={1}")
BOTH = _call(np.logical_and, "AND")
EITHER = _call(np.logical_or, "OR")
IF = _call(np.where, "IF")
# Stored values are never errors; this matters only once someone has typed into the sheet.
IF_ERROR = _call(lambda value, _otherwise: value, "IFERROR")
ERROR_TYPE = _call(lambda value: np.zeros(value.shape), "ERROR.TYPE")
IS_NUMBER = _call(lambda value: np.asarray(_each(_is_number)(value), bool), "ISNUMBER")
AS_NUMBER = _call(lambda value: np.where(IS_NUMBER.function(value), value, 0).astype(float), "N")
IS_BLANK = _call(lambda value: np.equal(value, None), "ISBLANK")  # type: ignore[call-overload]

JOIN = _infix(_each(lambda *parts: "".join(map(_text, parts))), "&", JOINING)._replace(python=None)
FIXED = _call(_each(_fixed), "FIXED")
SAME_TEXT = _call(np.equal, "EXACT")

SUM = _reduction(np.sum, "SUM", "{sum}")
MEAN = _reduction(np.mean, "AVERAGE")
LARGEST = _reduction(np.max, "MAX")
SMALLEST = _reduction(np.min, "MIN")
ALL = _reduction(np.all, "AND")
COUNT = _call(lambda line: IS_NUMBER.function(line).sum(axis=-1), "COUNT", ranges=(0,))
MEDIAN = _reduction(np.median, "MEDIAN")
DEVIATION = _reduction(np.std, "STDEVP")
SLOPE = _call(_slope, "SLOPE", ranges=(0, 1))
INTERCEPT = _call(lambda y, x: np.mean(y) - _slope(y, x) * np.mean(x), "INTERCEPT", ranges=(0, 1))
# These two describe an area of a sheet, so whoever lays it out supplies their values.
COUNT_FILLED = _call(None, "COUNTA", ranges=(0,))
ROWS = _call(None, "ROWS", ranges=(0,))
DOT = _call(np.vecdot, "SUMPRODUCT", ranges=(0, 1))
SUM_IF = _call(None, "SUMIF")  # Only ever spelled: it is how a sum of absolute values is written.
MATCH = _call(lambda wanted, line, _exact: np.argmax(line == wanted[..., None], -1) + 1, "MATCH", ranges=(1,))
INDEX = _call(_index, "INDEX", ranges=(0,))
COUNT_IF = _call(lambda line, wanted: np.sum(line == wanted[..., None], axis=-1), "COUNTIF", ranges=(0,))
COUNT_PAIRS = _call(_count_pairs, "COUNTIFS", ranges=(0, 2))

BY_UFUNC = {
    operation.function: operation
    for operation in (
        *(ADD, SUBTRACT, MULTIPLY, DIVIDE, NEGATE, SQUARE, SQUARE_ROOT, EXPONENTIAL, LOGARITHM, TANH),
        *(ABSOLUTE, SIGN, LARGER, SMALLER, GREATER, AT_LEAST, LESS, AT_MOST, EQUAL, UNEQUAL, BOTH, EITHER),
    )
}
BY_REDUCTION: dict[Any, Operation] = {np.sum: SUM, np.mean: MEAN, np.max: LARGEST, np.min: SMALLEST, np.all: ALL}
