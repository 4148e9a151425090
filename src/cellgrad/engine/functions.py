"""Spreadsheet functions that NumPy has no name for: rounding, look-ups and live text."""

import math
from itertools import groupby
from typing import Any

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.symbols import Array, Number, Symbol, apply, value_of

LONGEST_LITERAL = 250  # Excel allows 255 characters between a formula's quotes.


def _on_either(operation: operations.Operation, value: Number, *rest: Number) -> Array:
    """On an array or on a symbol, as NumPy's own functions work."""
    return apply(operation, value, *rest) if isinstance(value, Symbol) else np.asarray(operation.function(value, *rest))


def rounded(value: Number, decimals: Number) -> Array:
    return _on_either(operations.ROUND, value, decimals)


def truncated(value: Number, decimals: int) -> Array:
    return _on_either(operations.TRUNCATE, value, decimals)


def erf(value: Array) -> Array:
    return _on_either(operations.ERROR_FUNCTION, value)


def decimals_for(magnitude: float, digits: int) -> int:
    """The decimal places that leave a number of this size with this many significant digits."""
    return digits - 1 - (math.floor(math.log10(magnitude)) if 0 < magnitude < math.inf else 0)


def look_up(line: Array, position: Number) -> Symbol:
    """The element of the last axis at a position that counts from 1."""
    return apply(operations.INDEX, line, position)


def largest_position(line: Array) -> Symbol:
    """Where the last axis is largest, counting from 1."""
    return apply(operations.MATCH, np.max(line, axis=-1), line, 0)


def if_error(value: Array, otherwise: Number | str) -> Symbol:
    return apply(operations.IF_ERROR, value, otherwise)


def overflows(value: Number) -> Symbol:
    """Whether it is #NUM! or #DIV/0!, as a run that blows up leaves. Other errors have other causes."""
    kind = apply(operations.ERROR_TYPE, value)
    return if_error(np.logical_or(kind == 6, kind == 2), False)


def unless(stopped: Array, words: Array | str, value: Array) -> Symbol:
    """The value, or words in its place. It stays a number where nothing stops it now."""
    shown = np.where(value_of(stopped), np.asarray(value_of(words), object), value_of(value))
    return apply(operations.IF, stopped, words, value, value=shown if np.any(value_of(stopped)) else value_of(value))


def text(*parts: Array | str) -> Symbol:
    """Join fixed words and live values into one caption."""
    pieces: list[Any] = []
    for is_fixed, run in groupby(parts, lambda part: isinstance(part, str)):
        if is_fixed:
            words = "".join(map(str, run))
            pieces += [words[start : start + LONGEST_LITERAL] for start in range(0, len(words), LONGEST_LITERAL)]
        else:
            pieces += run
    return apply(operations.JOIN, *pieces)


def quote(number: Array, decimals: int | None = None) -> Symbol:
    """A number as text, by default to four digits. FIXED, unlike TEXT, works in every locale."""
    largest = float(np.max(np.abs(value_of(number))))
    if decimals is None or largest * 10.0**decimals > 1e10:  # Programs would not agree on so many digits.
        decimals = decimals_for(largest, 4)
        if not -6 < decimals < 12:
            return text(quote(number / 10.0 ** (3 - decimals), 3), f"E{3 - decimals:+}")
        decimals = max(decimals, 0)
    if np.any((value_of(number) < 0) & (rounded(value_of(number), decimals) == 0)):
        number = rounded(number, decimals)  # Programs disagree on whether to print "-0.00".
    return apply(operations.FIXED, number, decimals, True)


def quote_faint(number: Array, decimals: int) -> Symbol:
    """With more decimals if it needs them to show two digits, so that a faint number never reads as 0."""
    size = np.where(number == 0, 1, np.abs(number))
    return apply(operations.FIXED, number, np.clip(1 - np.floor(np.log10(size)), decimals, 15), True)


def count_of(line: Array, wanted: Number | str) -> Symbol:
    return apply(operations.COUNT_IF, line, wanted)
