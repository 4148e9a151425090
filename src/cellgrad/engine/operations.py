"""The closed set of operations: what each computes, how a sheet, a terminal and Python spell it, and its derivative."""

import math
from collections.abc import Callable
from functools import partial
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
        if not self.separator or self.precedence == POWER:
            # Spreadsheets read -A1^2 as (-A1)^2, so a sign or a power only ever touches an atom.
            return precedence < ATOM
        # Brackets on the right keep the order of floating-point operations, even for + and *.
        return precedence < self.precedence or (position > 0 and precedence == self.precedence)


# What the gradient `g` at the result `out` becomes at one operand: a function of (g, out, *operands), in NumPy.
Derivative = Callable[..., Any]


class Operation(NamedTuple):
    function: Callable[..., Any]
    formula: Spelling
    printed: Spelling
    python: str | None = None  # On plain floats. Only operations that cannot raise on a blown-up run have it.
    ranges: tuple[int, ...] = ()  # The operands whose last axis is consumed whole, as a range.
    derivatives: tuple[Derivative | None, ...] = ()  # Nothing flows back to an operand that has none.

    def derived(self, *derivatives: Derivative | None) -> "Operation":
        return self._replace(derivatives=derivatives)


class Product(NamedTuple):
    """Two factors of a gradient, left apart so that summing them over an axis is one SUMPRODUCT."""

    left: Any
    right: Any
    is_negative: bool = False


def _to_the_extremes(g: Any, out: Any, line: Any) -> Any:
    """Ties share the gradient."""
    is_extreme = np.where(line == out[..., None], 1.0, 0.0)
    return is_extreme * (g / np.sum(is_extreme, axis=-1))[..., None]


def _to_the_chosen(g: Any, _out: Any, line: Any, position: Any) -> Product:
    return Product(g[..., None], np.where(position[..., None] == np.arange(1, line.shape[-1] + 1), 1.0, 0.0))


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


def _mean(line: Any, axis: int) -> Any:
    return np.add.reduce(line, axis) / line.shape[axis]  # As np.mean does, without its ten microseconds of checks.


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
    return _call(partial(function, axis=-1), name, python, ranges=(0,))


_SUPERSCRIPT_TWO = Spelling("", "", "²", POWER)
_TO_THE = Spelling("", "^", "", POWER)
_TEN_TO_THE = Spelling("10^", "", "", POWER)

ADD = _infix(np.add, "+", ADDITION).derived(lambda g, *_: g, lambda g, *_: g)
SUBTRACT = _infix(np.subtract, "-", ADDITION, "−").derived(lambda g, *_: g, lambda g, *_: -g)
MULTIPLY = _infix(np.multiply, "*", MULTIPLICATION, "×").derived(
    lambda g, out, a, b: Product(g, b), lambda g, out, a, b: Product(g, a)
)
DIVIDE = _infix(np.divide, "/", MULTIPLICATION).derived(
    lambda g, out, a, b: g / b, lambda g, out, a, b: Product(g, out / b, True)
)
NEGATE = Operation(
    np.negative, Spelling("-", "", "", MULTIPLICATION), Spelling("−", "", "", MULTIPLICATION), "-{0}"
).derived(lambda g, *_: -g)
# x**2 gives the book's ^2. np.square gives SUMSQ, which multiplies and so matches NumPy to the last bit.
POWER_OF_TWO = Operation(np.square, Spelling("", "", "^2", POWER), _SUPERSCRIPT_TWO, "{0}*{0}").derived(
    lambda g, out, x: g * 2 * x
)
SQUARE = POWER_OF_TWO._replace(formula=Spelling("SUMSQ(", ",", ")"))
RAISE = Operation(np.power, _TO_THE, _TO_THE).derived(
    lambda g, out, x, power: g * power * x ** (power - 1),
    lambda g, out, x, power: g * out * np.log(np.where(x == 0, 1, x)),  # Every positive power of 0 is 0.
)
SQUARE_ROOT = _call(np.sqrt, "SQRT", "sqrt({0})").derived(lambda g, out, x: g / (2 * out))
EXPONENTIAL = _call(np.exp, "EXP").derived(lambda g, out, x: g * out)
LOGARITHM = _call(np.log, "LN").derived(lambda g, out, x: g / x)
COMMON_LOGARITHM = _call(np.log10, "LOG10").derived(lambda g, out, x: g / (x * math.log(10)))
# The C library's power, as in the spreadsheet programs; NumPy's own may differ from it in the last bit.
POWER_OF_TEN = Operation(np.vectorize(lambda power: math.pow(10, power)), _TEN_TO_THE, _TEN_TO_THE)
TANH = _call(np.tanh, "TANH").derived(lambda g, out, x: g * (1 - out**2))
SINE = _call(np.sin, "SIN").derived(lambda g, out, x: g * np.cos(x))
COSINE = _call(np.cos, "COS").derived(lambda g, out, x: -(g * np.sin(x)))
TANGENT = _call(np.tan, "TAN").derived(lambda g, out, x: g * (1 + out**2))
ARCTANGENT = _call(np.arctan, "ATAN").derived(lambda g, out, x: g / (1 + x**2))
SINH = _call(np.sinh, "SINH").derived(lambda g, out, x: g * np.cosh(x))
COSH = _call(np.cosh, "COSH").derived(lambda g, out, x: g * np.sinh(x))
ERROR_FUNCTION = _call(np.vectorize(math.erf, [float]), "ERF").derived(
    lambda g, out, x: g * (2 / math.sqrt(math.pi)) * np.exp(-(x**2))
)
ABSOLUTE = _call(np.absolute, "ABS", "abs({0})").derived(lambda g, out, x: g * np.sign(x))
FLOOR = _call(np.floor, "INT")
SIGN = _call(np.sign, "SIGN")
# At a tie the second operand takes the gradient, so that a ReLU, max(z, 0), has slope 0 at 0.
LARGER = _call(np.maximum, "MAX", "max({0},{1})").derived(
    lambda g, out, a, b: np.where(a > b, g, 0), lambda g, out, a, b: np.where(a > b, 0, g)
)
SMALLER = _call(np.minimum, "MIN", "min({0},{1})").derived(
    lambda g, out, a, b: np.where(a < b, g, 0), lambda g, out, a, b: np.where(a < b, 0, g)
)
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
NOT = _call(np.logical_not, "NOT")
IF = _call(np.where, "IF").derived(
    None, lambda g, out, test, *_: np.where(test, g, 0), lambda g, out, test, *_: np.where(test, 0, g)
)
# Stored values are never errors; this matters only once someone has typed into the sheet.
IF_ERROR = _call(lambda value, _otherwise: value, "IFERROR")
ERROR_TYPE = _call(lambda value: np.where(np.isfinite(value), 0, 6), "ERROR.TYPE")
IS_NUMBER = _call(lambda value: np.asarray(_each(_is_number)(value), bool), "ISNUMBER")
AS_NUMBER = _call(lambda value: np.where(IS_NUMBER.function(value), value, 0).astype(float), "N")
IS_BLANK = _call(lambda value: np.equal(value, None), "ISBLANK")  # type: ignore[call-overload]

JOIN = _infix(_each(lambda *parts: "".join(map(_text, parts))), "&", JOINING)._replace(python=None)
FIXED = _call(_each(_fixed), "FIXED")
SAME_TEXT = _call(np.equal, "EXACT")
# Only ever spelled: they read a number that someone has typed as text.
FROM_TEXT = _call(None, "VALUE")
SUBSTITUTE = _call(None, "SUBSTITUTE")
PART_OF_TEXT = _call(None, "MID")

SUM = _reduction(np.add.reduce, "SUM", "{sum}").derived(lambda g, *_: g[..., None])
MEAN = _reduction(_mean, "AVERAGE").derived(lambda g, out, line: g[..., None] / line.shape[-1])
LARGEST = _reduction(np.maximum.reduce, "MAX").derived(_to_the_extremes)
SMALLEST = _reduction(np.minimum.reduce, "MIN").derived(_to_the_extremes)
ALL = _reduction(np.all, "AND")
COUNT = _call(lambda line: IS_NUMBER.function(line).sum(axis=-1), "COUNT", ranges=(0,))
MEDIAN = _reduction(np.median, "MEDIAN")
DEVIATION = _reduction(np.std, "STDEVP")
SLOPE = _call(_slope, "SLOPE", ranges=(0, 1))
INTERCEPT = _call(lambda y, x: np.mean(y) - _slope(y, x) * np.mean(x), "INTERCEPT", ranges=(0, 1))
# These three describe a place of a sheet, so whoever lays it out supplies their values.
COUNT_FILLED = _call(None, "COUNTA", ranges=(0,))
ROWS = _call(None, "ROWS", ranges=(0,))
ROW = _call(None, "ROW")
DOT = _call(np.vecdot, "SUMPRODUCT", ranges=(0, 1)).derived(
    lambda g, out, left, right: Product(g[..., None], right), lambda g, out, left, right: Product(g[..., None], left)
)
SUM_IF = _call(None, "SUMIF")  # Only ever spelled: it is how a sum of absolute values is written.
MATCH = _call(lambda wanted, line, _exact: (line == wanted[..., None]).argmax(-1) + 1, "MATCH", ranges=(1,))
INDEX = _call(_index, "INDEX", ranges=(0,)).derived(_to_the_chosen)
COUNT_IF = _call(lambda line, wanted: np.sum(line == wanted[..., None], axis=-1), "COUNTIF", ranges=(0,))
COUNT_PAIRS = _call(_count_pairs, "COUNTIFS", ranges=(0, 2))
