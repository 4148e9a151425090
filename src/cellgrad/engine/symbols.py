"""Symbols: arrays that remember how they were calculated.

NumPy hands every call on a symbol to `__array_ufunc__` or `__array_function__`, so a plain NumPy
function builds an expression when it is given symbols. A symbol stands for a whole array, never for
one cell, and carries the values that NumPy computes for it.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from cellgrad.engine import operations
from cellgrad.engine.operations import Operation
from cellgrad.errors import NoFormula

Positions = NDArray[np.intp]  # Flat indices into a symbol.
# A symbol that may have come out of a NumPy function, whose type stubs promise an ndarray whatever goes in.
Traced: TypeAlias = Any


# What each NumPy function does with symbols, by its name. `surface` fills it.
FUNCTIONS: dict[str, Callable[..., Any]] = {}
_METHODS = {
    *("all", "any", "argmax", "argmin", "clip", "copy", "cumsum", "diagonal", "dot", "max", "mean", "min", "prod"),
    *("ravel", "repeat", "round", "squeeze", "std", "sum", "swapaxes", "take", "trace", "var"),
}


def call(name: str, /, *arguments: Any, **options: Any) -> Any:
    if name not in FUNCTIONS:
        raise NoFormula(f"np.{name} has no spreadsheet form.")
    try:
        return FUNCTIONS[name](*arguments, **options)
    except TypeError as error:
        raise NoFormula(f"This use of np.{name} has no spreadsheet form: {str(error).rpartition('() ')[2]}") from error


class Symbol(NDArrayOperatorsMixin):
    label = ""  # What `cellgrad.name` called it.
    moment: tuple[object, int] | None = None  # The `scan` that calculated it, and at which step.

    def __init__(self, value: Any) -> None:
        array = np.asarray(value)
        if array.dtype.kind != "b":
            array = array.astype(float if array.dtype.kind in "fiu" else object, copy=False)
        self.value: NDArray[Any] = array
        self.shape = array.shape
        self.size = array.size
        self.ndim = array.ndim
        # Expressions built on this one, so that writing the same expression twice gives the same symbol.
        self.derived: dict[Hashable, Symbol] = {}

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise NoFormula("A Python `if` on a symbol would freeze one branch into the sheet. Use np.where.")

    def __array__(self, *_arguments: Any, **_options: Any) -> NoReturn:
        raise NoFormula(
            "np.array or np.asarray, or storing into or indexing a plain array, would lose a symbol's formula. "
            "Join symbols with np.stack, and make the plain array an argument."
        )

    def __index__(self) -> NoReturn:
        raise NoFormula(
            "A symbol can be typed over, so it cannot become a Python number, for int, float, math, range, a shape "
            "or an index into a plain array. Bind a fixed size with functools.partial."
        )

    def __setitem__(self, _index: Any, _value: Any) -> NoReturn:
        raise NoFormula("Assigning to part of a symbol has no spreadsheet form. Use np.where or np.concatenate.")

    def __len__(self) -> int:
        return len(self.value)

    def __iter__(self) -> Iterator["Symbol"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> "Symbol":
        if any(isinstance(part, Symbol) for part in (index if isinstance(index, tuple) else [index])):
            return FUNCTIONS["indexing"](self, index)  # type: ignore[no-any-return]
        return rearrange(lambda array: array[index], self)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in _METHODS:
            raise AttributeError(f".{name} has no spreadsheet form.")
        return partial(call, name, self)

    def reshape(self, *shape: Any, **options: Any) -> "Symbol":
        return rearrange(lambda array: array.reshape(*shape, **options), self)

    def transpose(self, *axes: Any) -> "Symbol":
        return rearrange(lambda array: array.transpose(*axes), self)

    def flatten(self) -> "Symbol":
        return self.reshape(-1)

    def astype(self, dtype: Any) -> "Symbol":
        return call("astype", self, dtype)  # type: ignore[no-any-return]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.value.dtype

    @property
    def T(self) -> "Symbol":
        return self.transpose()

    @property
    def mT(self) -> "Symbol":
        return rearrange(lambda array: array.mT, self)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        # `a += b` gives a new symbol, to which Python binds the name. Callers check that nothing else relied on it.
        if options.get("out", [None])[0] is operands[0]:
            del options["out"]
        return call(ufunc.__name__ + f".{method}" * (method != "__call__"), *operands, **options)

    def __array_function__(self, function: Any, _types: Any, arguments: Any, options: Any) -> Any:
        return call(function.__name__, *arguments, **options)


class Input(Symbol):
    """Values that sit in cells of their own."""


class Constant(Symbol):
    """Values that are written into the formulas that use them."""


class Applied(Symbol):
    def __init__(self, value: Any, operation: Operation, operands: Sequence[Symbol]) -> None:
        super().__init__(value)
        self.operation = operation
        self.operands = operands


class Rearranged(Symbol):
    """Elements of other symbols, moved about. `positions` index the sources laid end to end."""

    def __init__(self, value: Any, sources: Sequence[Symbol], positions: Positions) -> None:
        super().__init__(value)
        self.sources = sources
        self.positions = positions
        self.starts = np.cumsum([0, *(source.size for source in sources[:-1])])


def as_symbol(value: Any) -> Symbol:
    return value if isinstance(value, Symbol) else Constant(value)


def value_of(value: Any) -> Any:
    return value.value if isinstance(value, Symbol) else value


def apply(operation: Operation, *operands: Any, value: Any = None) -> Symbol:
    symbols = [as_symbol(operand) for operand in operands]

    def calculate() -> Symbol:
        # The branch that an IF does not take may overflow. The writer refuses what reaches a cell.
        with np.errstate(all="ignore"):
            result = operation.function(*(symbol.value for symbol in symbols)) if value is None else value
        return Applied(result, operation, symbols)

    return _merged(id(operation), symbols, calculate)


def rearrange(function: Callable[..., Any], *sources: Any) -> Symbol:
    """Apply a function that only moves elements about, by applying it to their positions."""
    symbols = [as_symbol(source) for source in sources]
    numbered, start = [], 0
    for symbol in symbols:
        numbered.append(np.arange(start, start + symbol.size).reshape(symbol.shape))
        start += symbol.size
    moved = np.asarray(function(*numbered))
    positions = moved.ravel()

    def calculate() -> Symbol:
        return Rearranged(function(*(symbol.value for symbol in symbols)), symbols, positions)

    return _merged((moved.shape, positions.tobytes()), symbols, calculate)


def _merged(kind: Hashable, operands: Sequence[Symbol], calculate: Callable[[], Symbol]) -> Symbol:
    key: list[Hashable] = [kind]
    owner = operands[0]
    for operand in operands:
        if isinstance(operand, Constant):
            key.append((operand.shape, *operand.value.ravel().tolist()))
        else:
            key.append(id(operand))
            owner = operand
    frozen = tuple(key)
    if frozen not in owner.derived:
        owner.derived[frozen] = calculate()
    return owner.derived[frozen]


def as_factor(left: Symbol) -> Symbol:
    """The symbol through which `left @ matrix` reads `left`.

    A layout may give it cells of its own that lie the way the matrix does, and so get a SUMPRODUCT.
    """
    return left[..., None, :]


def copy_of(symbol: Symbol) -> Symbol:
    """The same values as a symbol apart, which can have cells, a label or a gradient of its own."""
    return Rearranged(symbol.value, [symbol], np.arange(symbol.size))


def labelled(symbol: Symbol, label: str) -> Symbol:
    named = copy_of(symbol)
    named.label = label
    return named


def largest_position(line: Any) -> Symbol:
    """Where the last axis is largest, counting from 1."""
    return apply(operations.MATCH, np.max(line, axis=-1), line, 0)
