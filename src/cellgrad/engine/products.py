"""Sums of products. `@`, `dot`, `tensordot` and `einsum` are one contraction, which a sheet writes as SUMPRODUCT."""

import math
import string
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cellgrad.engine import operations, strided
from cellgrad.engine.symbols import Array, Constant, Stated, Symbol, apply, as_symbol, rearrange, reshaped_later


def as_numbers(value: Any) -> Symbol:
    """TRUE and FALSE count as 1 and 0 in a spreadsheet's arithmetic, but not in its ranges or comparisons."""
    symbol = as_symbol(value)
    return apply(operations.IF, symbol, 1, 0) if symbol.dtype == bool else symbol


def is_large(symbol: Array) -> bool:
    """Whether its values are worth one of the quick ways in `strided`."""
    return symbol.size >= strided.WORTHWHILE and symbol.dtype == float and not isinstance(symbol, Constant)


def along(symbol: Array, axes: Sequence[int]) -> Array:
    """With these axes moved to the end and merged into one."""
    kept = [axis for axis in range(symbol.ndim) if axis not in axes]
    if list(axes) == [symbol.ndim - 1]:
        return symbol
    if len(axes) > 1 and kept and is_large(symbol):
        shape = (*(symbol.shape[axis] for axis in kept), math.prod(symbol.shape[axis] for axis in axes))
        return reshaped_later(partial(strided.merged, len(kept)), as_symbol(symbol.transpose(*kept, *axes)), shape)
    return rearrange(
        lambda array: array.transpose(*kept, *axes).reshape(*(symbol.shape[axis] for axis in kept), -1), symbol
    )


def sum_over(terms: Array, axes: Sequence[int]) -> Array:
    """These axes stay, with length 1."""
    if not (1 < len(axes) < terms.ndim and is_large(terms)):
        return np.sum(terms, axis=tuple(axes), keepdims=True)
    symbol, summed = as_symbol(terms), tuple(axis % terms.ndim for axis in axes)
    function = partial(np.add.reduce, axis=summed)
    with np.errstate(all="ignore"):
        total = apply(operations.SUM, along(symbol, summed), value=function(symbol.value))
    total.stated = Stated([symbol], function=function)
    return np.expand_dims(total, summed)


def _dot(factors: Sequence[Symbol], axes: Sequence[int]) -> Symbol:
    lines = [as_symbol(along(factor, axes)) for factor in factors]
    larger = max(factors, key=lambda factor: factor.size)
    if not is_large(larger):
        return apply(operations.DOT, *lines)
    if not strided.is_packed(larger.value):  # As windows are not. Their lines are a copy, which the gradient reads too.
        factors, axes = lines, [lines[0].ndim - 1]
    left, right = (factor.value for factor in factors)
    if not (function := strided.MatrixProduct(left, right, axes)).has_matrices:
        return apply(operations.DOT, *lines)
    with np.errstate(all="ignore"):
        product = apply(operations.DOT, *lines, value=function(left, right))
    product.stated = Stated(factors, function=function)
    return product


def contract(left: Any, right: Any, axes: Sequence[int]) -> Array:
    """The sum of left × right over these axes of their common shape, which stay with length 1."""
    factors = [as_numbers(left), as_numbers(right)]
    full = np.broadcast_shapes(*(factor.shape for factor in factors))
    if math.prod(full[axis] for axis in axes) == 1:
        return factors[0] * factors[1]
    stretched = []
    for factor in factors:
        padded = (1,) * (len(full) - factor.ndim) + factor.shape
        shape = [full[axis] if axis in axes else size for axis, size in enumerate(padded)]
        stretched.append(as_symbol(np.broadcast_to(factor, shape)))
    return _dot(stretched, axes).reshape([1 if axis in axes else size for axis, size in enumerate(full)])


def as_factor(left: Array) -> Array:
    """The symbol through which `left @ matrix` reads `left`.

    A layout may give it cells of its own that lie the way the matrix does, and so get a SUMPRODUCT.
    """
    return left[..., None, :]


def _to_the_right(g: Array, _out: Array, left: Array, right: Symbol) -> Array:
    if right.ndim == 2 and left.ndim > 2:
        left, g = left.reshape(-1, left.shape[-1]), g.reshape(-1, g.shape[-1])
    # It lies in memory as the matrix does, so that an update runs through both in step.
    return left.mT @ g if right.value.flags.c_contiguous and not right.value.flags.f_contiguous else (g.mT @ left).mT


def matmul(first: Any, second: Any) -> Symbol:
    left, right = as_numbers(first), as_numbers(second)
    with np.errstate(all="ignore"):
        value = left.value @ right.value
    if right.ndim == 1:
        return apply(operations.DOT, left, right, value=value)
    columns = right.mT[..., None, :, :] if left.ndim > 1 else right.mT
    product = apply(operations.DOT, as_factor(left), columns, value=value)
    derivatives = (lambda g, out, left, right: g @ right.mT, _to_the_right) if left.ndim > 1 else ()
    product.stated = Stated([left, right], derivatives, left.product or right.product or np.matmul)
    return product


def tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    left, right = as_symbol(a), as_symbol(b)
    summed = (range(-axes, 0), range(axes)) if np.ndim(axes) == 0 else axes
    first, second = (
        [axis % part.ndim for axis in np.ravel(some).astype(int)]
        for part, some in zip((left, right), summed, strict=True)
    )
    rows, columns = along(left, first), along(right, second)
    return apply(
        operations.DOT, as_numbers(rows).reshape(*rows.shape[:-1], *[1] * (columns.ndim - 1), -1), as_numbers(columns)
    )


def dot(a: Any, b: Any) -> Array:
    left, right = as_symbol(a), as_symbol(b)
    if not (left.ndim and right.ndim):
        return left * right
    return matmul(left, right) if right.ndim <= 2 else tensordot(left, right, ([-1], [-2]))


def inner(a: Any, b: Any) -> Array:
    return tensordot(a, b, ([-1], [-1])) if np.ndim(a) and np.ndim(b) else dot(a, b)


def correlate(a: Any, v: Any, mode: str = "valid") -> Array:
    signal, kernel = as_numbers(a), as_numbers(v)
    if len(signal) < len(kernel):
        return correlate(kernel, signal, mode)[::-1]
    paddings = {"valid": (0, 0), "same": (len(kernel) // 2, (len(kernel) - 1) // 2), "full": (len(kernel) - 1,) * 2}
    if mode not in paddings:
        raise TypeError(f"mode must be one of {', '.join(paddings)}")
    return np.vecdot(sliding_window_view(np.pad(signal, paddings[mode]), len(kernel)), kernel)


def convolve_vectors(a: Any, v: Any, mode: str = "full") -> Array:
    signal, kernel = sorted((as_numbers(a), as_numbers(v)), key=len, reverse=True)
    return correlate(signal, kernel[::-1], mode)


def einsum(subscripts: Any, *operands: Any, optimize: Any = None) -> Array:
    """Two operands at a time, from the left, whatever `optimize` asks: the order changes only the rounding."""
    if not isinstance(subscripts, str):
        raise TypeError("give its subscripts as text")
    symbols = [as_numbers(operand) for operand in operands]
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    terms = given.split(",")
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    hidden = [symbol.ndim - len(term) + 3 if "..." in term else 0 for term, symbol in zip(terms, symbols, strict=True)]
    batch = spare[: max(hidden)]
    if not arrow:
        counts = Counter(filter(str.isalpha, given))
        wanted = "..." + "".join(sorted(letter for letter, count in counts.items() if count == 1))
    wanted = wanted.replace("...", batch)
    terms = [term.replace("...", batch[len(batch) - count :]) for term, count in zip(terms, hidden, strict=True)]
    letters = "".join(dict.fromkeys(wanted + "".join(terms)))

    def aligned(term: str, symbol: Symbol) -> Symbol:
        """An axis for every letter, in one order. A repeated letter takes the diagonal."""
        present = "".join(letter for letter in letters if letter in term)
        absent = [axis for axis, letter in enumerate(letters) if letter not in term]
        return rearrange(lambda array: np.expand_dims(np.einsum(f"{term}->{present}", array), absent), symbol)

    result: Array = aligned(terms[0], symbols[0])
    for done, (term, symbol) in enumerate(zip(terms[1:], symbols[1:], strict=True), 2):
        needed = wanted + "".join(terms[done:])
        result = contract(
            result, aligned(term, symbol), [axis for axis, letter in enumerate(letters) if letter not in needed]
        )
    if math.prod(result.shape[len(wanted) :]) > 1:
        return np.sum(result, axis=tuple(range(len(wanted), len(letters))))
    return result.reshape(result.shape[: len(wanted)])
