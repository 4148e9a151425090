"""The NumPy that symbols understand: each function, written in the operations of the table. The rest raise."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from cellgrad.engine import operations, products
from cellgrad.engine.functions import largest_position
from cellgrad.engine.operations import Operation
from cellgrad.engine.products import along, as_numbers
from cellgrad.engine.symbols import FUNCTIONS, Array, Constant, Symbol, apply, as_symbol, rearrange, value_of
from cellgrad.errors import NoFormula

Axes = int | Sequence[int] | None


def _is_boolean(*values: Any) -> bool:
    return all(np.asarray(value_of(value)).dtype == bool for value in values)


def _arithmetic(operation: Operation, on_booleans: Operation | None = None) -> Callable[..., Symbol]:
    def calculate(*operands: Any) -> Symbol:
        return apply(on_booleans if on_booleans and _is_boolean(*operands) else operation, *operands)

    return calculate


def _of_numbers(operation: Operation) -> Callable[..., Symbol]:
    return lambda *operands: apply(operation, *map(as_numbers, operands))


def _extreme(operation: Operation, on_booleans: Operation) -> Callable[[Any, Any], Symbol]:
    def calculate(first: Any, second: Any) -> Symbol:
        pair = (first, second) if isinstance(first, Symbol) else (second, first)  # A fixed bound takes the ties.
        return apply(on_booleans, *pair) if _is_boolean(*pair) else _of_numbers(operation)(*pair)

    return calculate


def _logical(operation: Operation) -> Callable[..., Symbol]:
    def calculate(*operands: Any) -> Symbol:
        if not _is_boolean(*operands):
            raise TypeError("its operands must be true or false")
        return apply(operation, *operands)

    return calculate


def _keeping_booleans(function: Callable[..., Array]) -> Callable[..., Array]:
    """For a function that NumPy answers with True or False if it is given nothing else, as it does a `@` of masks."""

    def calculate(*arguments: Any, **options: Any) -> Array:
        result = function(*arguments, **options)
        arrays = [one for one in arguments if isinstance(one, Symbol | np.ndarray | float)]
        return result != 0 if _is_boolean(*arrays) else result

    return calculate


def _power(base: Any, power: Any) -> Array:
    """A spreadsheet has no 0^0, and takes odd roots of negative numbers, where NumPy gives nan."""
    base, power = as_numbers(base), as_numbers(power)
    if not isinstance(power, Constant):
        is_never_zero = isinstance(base, Constant) and base.value.all()
        if not isinstance(base, Constant) or (base.value < 0).any():
            power = _where((base < 0) & (power != np.floor(power)), 0.5, power)  # An error in every program.
        return apply(operations.RAISE, base if is_never_zero else _where((base == 0) & (power == 0), 1, base), power)
    fixed = power.value
    if not fixed.ndim and fixed in (1, 2, 0.5):
        return base if fixed == 1 else apply(operations.POWER_OF_TWO if fixed == 2 else operations.SQUARE_ROOT, base)
    raised = apply(operations.RAISE, base, np.where(fixed == 0, 1, fixed))
    with np.errstate(all="ignore"):
        is_odd_root = (np.abs(fixed) < 1) & np.isclose(1 / fixed % 2, 1, 0, 1e-9)
    if is_odd_root.any():
        raised = _where(
            is_odd_root, apply(operations.RAISE, np.sqrt(base), np.where(is_odd_root, 2 * fixed, 1)), raised
        )
    return raised if fixed.all() else _where(fixed == 0, 1.0, raised)


def _log_add_exp(first: Array, second: Array) -> Array:
    """In this form the larger one's own gradient cancels, so a tie shares it equally."""
    larger = np.maximum(first, second)
    return larger + np.log(np.exp(first - larger) + np.exp(second - larger))


def _where(condition: Any, if_true: Any, if_false: Any) -> Symbol:
    if not _is_boolean(if_true, if_false):
        if_true, if_false = (as_numbers(one) if _is_boolean(one) else one for one in (if_true, if_false))
    if isinstance(condition, Symbol):
        return apply(operations.IF, condition, if_true, if_false)
    # A fixed mask picks each cell's formula now, and leaves no IF behind.
    return rearrange(lambda first, second: np.where(condition, first, second), if_true, if_false)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Array:
    for bound, function in ((a_min, np.maximum), (min, np.maximum), (a_max, np.minimum), (max, np.minimum)):
        a = a if bound is None else function(a, bound)
    return a


def _astype(symbol: Symbol, dtype: Any, *, copy: bool = True) -> Array:
    if np.dtype(dtype) == bool:
        return symbol if _is_boolean(symbol) else symbol != 0
    if np.dtype(dtype) == float or _is_boolean(symbol):
        return as_numbers(symbol)
    if np.dtype(dtype) != np.int64:
        raise TypeError(f"a cell holds a float64, not {np.dtype(dtype)}")
    return np.trunc(symbol)


# Reductions


def _reduction(of_lines: Callable[..., Array]) -> Callable[..., Array]:
    """From a function of the last axis to one of any axes."""

    def calculate(symbol: Symbol, axis: Axes = None, *, keepdims: bool = False, **options: Any) -> Array:
        axes = range(symbol.ndim) if axis is None else normalize_axis_tuple(axis, symbol.ndim)
        reduced = of_lines(symbol.reshape(-1) if axis is None else along(symbol, axes), **options)
        return rearrange(lambda array: np.expand_dims(array, tuple(axes)), reduced) if keepdims else reduced

    return calculate


def _variance(lines: Symbol, ddof: int = 0) -> Array:
    gaps = lines - apply(operations.MEAN, as_numbers(lines))[..., None]
    return apply(operations.DOT, gaps, gaps) / (lines.shape[-1] - ddof)


def _first_smallest(lines: Symbol) -> Array:
    return apply(operations.MATCH, np.min(lines := as_numbers(lines), axis=-1), lines, 0) - 1


def _norm(x: Symbol, ord: int | str | None = None, axis: Axes = None, keepdims: bool = False) -> Array:
    is_vector = np.size(range(x.ndim) if axis is None else axis) == 1
    if is_vector and ord == 1:
        return np.sum(np.abs(x), axis, keepdims=keepdims)
    if ord not in (None, 2 if is_vector else "fro"):
        raise TypeError("ord must be None, 'fro', or for vectors 1 or 2")
    return np.sqrt(_reduction(lambda lines: np.vecdot(lines, lines))(as_numbers(x), axis, keepdims=keepdims))


def _running(combine: np.ufunc) -> Callable[..., Array]:
    def calculate(symbol: Symbol, axis: int | None = None) -> Array:
        terms = as_numbers(symbol).reshape(-1) if axis is None else np.moveaxis(as_numbers(symbol), axis, 0)
        return np.stack(list(accumulate(terms, combine)), axis or 0)

    return calculate


def _diff(symbol: Symbol, n: int = 1, axis: int = -1) -> Array:
    difference = np.not_equal if _is_boolean(symbol) else np.subtract
    for _ in range(n):
        places = np.arange(symbol.shape[axis])
        symbol = difference(symbol.take(places[1:], axis), symbol.take(places[:-1], axis))
    return symbol


# Moving elements about


def _check_fixed(*settings: Any) -> None:
    if any(isinstance(setting, Symbol) for setting in settings):
        raise TypeError("only its first argument can be typed over; bind the others with functools.partial")
    if any(isinstance(setting, str) and setting.upper() in ("A", "K") for setting in settings):
        raise TypeError("cells have no order in memory, so order must be 'C' or 'F'")


def _mover(function: Callable[..., Any]) -> Callable[..., Symbol]:
    def move(symbol: Symbol, *rest: Any, **options: Any) -> Symbol:
        _check_fixed(*rest, *options.values())
        return rearrange(lambda array: function(array, *rest, **options), symbol)

    return move


def _joiner(function: Callable[..., Any]) -> Callable[..., Symbol]:
    def join(parts: Sequence[Any], *rest: Any, **options: Any) -> Symbol:
        parts = parts if _is_boolean(*parts) else [as_numbers(part) if _is_boolean(part) else part for part in parts]
        return rearrange(lambda *arrays: function(arrays, *rest, **options), *parts)

    return join


def gather(symbol: Array, positions: Any) -> Symbol:
    """Its elements at these flat positions."""
    return rearrange(lambda array: array.reshape(-1)[positions], symbol)


def _numbered(symbol: Symbol) -> Any:
    return np.arange(symbol.size).reshape(symbol.shape)


def _splitter(function: Callable[..., Any]) -> Callable[..., list[Symbol]]:
    def split(symbol: Symbol, *rest: Any, **options: Any) -> list[Symbol]:
        _check_fixed(*rest, *options.values())
        return [gather(symbol, part) for part in function(_numbered(symbol), *rest, **options)]

    return split


def _with_zeros(function: Callable[..., Any], symbol: Symbol, *rest: Any, fill: Any = 0, **options: Any) -> Symbol:
    """For a function that moves elements about and puts 0 in the other places."""
    places = function(_numbered(symbol) + 1, *rest, **options)
    filler = np.asarray(fill, symbol.value.dtype)
    return rearrange(lambda other, array: np.append(other, array)[places], filler, symbol)


def _pad(symbol: Symbol, pad_width: Any, mode: str = "constant", constant_values: float = 0) -> Symbol:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap") or np.ndim(constant_values):
        raise TypeError("it must repeat elements, or fill with one number")
    return _with_zeros(np.pad, symbol, pad_width, mode, fill=constant_values)


def _axes_indexed(part: Any) -> int:
    if part is None or part is ...:
        return 0
    return np.ndim(part) if isinstance(part, np.ndarray | list) and _is_boolean(part) else 1


def _indexing(table: Symbol, index: Any) -> Symbol:
    """By one array of typed-in whole numbers, such as tokens, which becomes INDEX over that axis."""
    parts = list(index) if isinstance(index, tuple) else [index]
    place, *others = (place for place, part in enumerate(parts) if isinstance(part, Symbol))
    tokens = parts[place]
    if others or _is_boolean(tokens):
        raise NoFormula("Indexing by a mask or by two symbols has no spreadsheet form. Use np.where, or one index.")
    widths = list(map(_axes_indexed, parts))
    is_after_ellipsis = any(part is ... for part in parts[:place])
    axis = table.ndim - sum(widths[place:]) if is_after_ellipsis else sum(widths[:place])
    length = table.shape[axis]
    if not np.isin(tokens.value, np.arange(length)).all():
        raise NoFormula(f"Indexing by a symbol needs whole numbers from 0 to {length - 1}.")

    def picked(array: Any, chosen: Any) -> Any:
        return np.asarray(array[(*parts[:place], chosen, *parts[place + 1 :])])

    # NumPy's own indexing tells, for each element of the result, where its line starts and which token it reads.
    starts = picked(_numbered(table), np.zeros(tokens.shape, int))
    by_token = np.arange(tokens.size).reshape(-1, *[1] * (table.ndim - axis - 1))
    readers = picked(
        np.broadcast_to(by_token, (*table.shape[:axis], tokens.size, *table.shape[axis + 1 :])), _numbered(tokens)
    )
    lines = compact(starts)[..., None] + math.prod(table.shape[axis + 1 :]) * np.arange(length)
    # INDEX would round a fraction down, and take 0 for the whole line. It makes an error of -1.
    position = gather(np.where(tokens == np.clip(np.floor(tokens), 0, length - 1), tokens + 1, -1), compact(readers))
    found = apply(operations.INDEX, gather(table, lines), position)
    return (
        found if found.shape == starts.shape else rearrange(lambda array: np.broadcast_to(array, starts.shape), found)
    )


def compact(positions: Any, axes: int | None = None) -> Any:
    """With length 1 on each of the first `axes` along which they only repeat, as broadcasting would repeat them."""
    for axis in range(positions.ndim if axes is None else axes):
        if (positions == (first := positions.take([0], axis))).all():
            positions = first
    return positions


def _take(symbol: Symbol, indices: Any, axis: int | None = None) -> Array:
    symbol = as_symbol(symbol)
    return symbol.reshape(-1)[indices] if axis is None else symbol[(*[slice(None)] * (axis % symbol.ndim), indices)]


def _take_along_axis(symbol: Symbol, indices: Any, axis: int = -1) -> Array:
    index = list(np.indices(symbol.shape, sparse=True))
    index[axis] = indices
    return as_symbol(symbol)[tuple(index)]


def _full_like(symbol: Symbol, fill_value: Any, dtype: Any = None) -> Array:
    if isinstance(fill_value, Symbol):
        return np.broadcast_to(fill_value.astype(dtype or symbol.dtype), symbol.shape)
    return np.full_like(symbol.value, fill_value, dtype)


def _append(arr: Any, values: Any, axis: int | None = None) -> Array:
    return np.concatenate([arr, values], axis)


_BOOLEAN_OR, _BOOLEAN_AND = operations.EITHER, operations.BOTH
_SUM, _LARGEST, _SMALLEST = map(_of_numbers, (operations.SUM, operations.LARGEST, operations.SMALLEST))
_MOVERS = (
    *(np.atleast_1d, np.atleast_2d, np.broadcast_to, np.copy, np.diagonal, np.expand_dims, np.flip, np.fliplr),
    *(np.flipud, np.moveaxis, np.ravel, np.repeat, np.reshape, np.roll, np.rot90, np.squeeze, np.swapaxes, np.tile),
    *(np.transpose, np.matrix_transpose, np.delete, sliding_window_view),
)
_PRODUCTS = (products.matmul, products.dot, products.tensordot, products.einsum, products.inner, products.correlate)
_ON_NUMBERS = (
    *(operations.SQUARE, operations.SQUARE_ROOT, operations.EXPONENTIAL, operations.LOGARITHM, operations.TANH),
    *(operations.COMMON_LOGARITHM, operations.SINE, operations.COSINE, operations.TANGENT, operations.SIGN),
    *(operations.GREATER, operations.AT_LEAST, operations.LESS, operations.AT_MOST, operations.EQUAL),
    *(operations.UNEQUAL, operations.FLOOR, operations.ARCTANGENT, operations.SINH, operations.COSH),
)

FUNCTIONS.update(
    {
        **{operation.function.__name__: _of_numbers(operation) for operation in _ON_NUMBERS},
        "add": _arithmetic(operations.ADD, _BOOLEAN_OR),
        "subtract": _arithmetic(operations.SUBTRACT),
        "multiply": _arithmetic(operations.MULTIPLY, _BOOLEAN_AND),
        "divide": _arithmetic(operations.DIVIDE),
        "negative": _arithmetic(operations.NEGATE),
        "positive": lambda x: x,
        "reciprocal": lambda x: 1 / x,
        "power": _power,
        "maximum": _extreme(operations.LARGER, _BOOLEAN_OR),
        "minimum": _extreme(operations.SMALLER, _BOOLEAN_AND),
        "absolute": lambda x: x if _is_boolean(x) else apply(operations.ABSOLUTE, x),
        "ceil": lambda x: -np.floor(-as_numbers(x)),
        "trunc": lambda x: np.where(x < 0, np.ceil(x), np.floor(x)),
        "exp2": lambda x: 2.0**x,
        "hypot": lambda a, b: np.sqrt(a**2 + b**2),
        "log1p": lambda x: np.log(1 + x),
        "expm1": lambda x: np.exp(x) - 1,
        "log2": lambda x: np.log(x) / math.log(2),
        "logaddexp": _log_add_exp,
        "erf": _of_numbers(operations.ERROR_FUNCTION),  # SciPy's.
        "logical_and": partial(apply, _BOOLEAN_AND),
        "logical_or": partial(apply, _BOOLEAN_OR),
        "logical_not": partial(apply, operations.NOT),
        "logical_xor": lambda a, b: np.logical_not(a) != np.logical_not(b),
        "bitwise_xor": lambda a, b: _logical(_BOOLEAN_OR)(a, b) & ~(a & b),
        "bitwise_and": _logical(_BOOLEAN_AND),
        "bitwise_or": _logical(_BOOLEAN_OR),
        "invert": _logical(operations.NOT),
        "where": _where,
        "clip": _clip,
        "astype": _astype,
        "sum": _reduction(_SUM),
        "mean": _reduction(_of_numbers(operations.MEAN)),
        **dict.fromkeys(("max", "amax"), _keeping_booleans(_reduction(_LARGEST))),
        **dict.fromkeys(("min", "amin"), _keeping_booleans(_reduction(_SMALLEST))),
        "prod": _reduction(lambda lines: reduce(np.multiply, np.moveaxis(as_numbers(lines), -1, 0))),
        "all": _reduction(lambda lines: apply(operations.ALL, lines if _is_boolean(lines) else lines != 0)),
        "any": _reduction(lambda lines: _LARGEST(np.abs(lines)) > 0),
        "var": _reduction(_variance),
        "std": _reduction(lambda lines, ddof=0: np.sqrt(_variance(lines, ddof))),
        "argmax": _reduction(lambda lines: largest_position(as_numbers(lines)) - 1),
        "argmin": _reduction(_first_smallest),
        "norm": _norm,
        "cumsum": _running(np.add),
        "cumprod": _running(np.multiply),
        "diff": _diff,
        "trace": lambda x, offset=0: np.sum(np.diagonal(x, offset), axis=-1),
        **{function.__name__: _keeping_booleans(function) for function in _PRODUCTS},
        "vecdot": _keeping_booleans(_of_numbers(operations.DOT)),
        "outer": lambda a, b: np.ravel(a)[:, None] * np.ravel(b),
        **{function.__name__: _mover(function) for function in _MOVERS},
        **{
            function.__name__: _joiner(function)
            for function in (np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack)
        },
        **{function.__name__: _splitter(function) for function in (np.split, np.array_split, np.hsplit, np.vsplit)},
        **{function.__name__: partial(_with_zeros, function) for function in (np.tril, np.triu, np.diag)},
        "convolve": _keeping_booleans(products.convolve_vectors),
        "pad": _pad,
        "append": _append,
        "indexing": _indexing,
        "take": _take,
        "take_along_axis": _take_along_axis,
        "full_like": _full_like,
        "zeros_like": lambda x, dtype=None: _full_like(x, 0, dtype),
        "ones_like": lambda x, dtype=None: _full_like(x, 1, dtype),
        "shape": lambda x: x.shape,
        "ndim": lambda x: x.ndim,
        "size": lambda x, axis=None: np.size(x.value, axis),
    }
)
