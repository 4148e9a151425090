"""Symbols: arrays that remember how they were calculated.

NumPy hands every call on a symbol to `__array_ufunc__` or `__array_function__`, so a plain NumPy
function builds an expression when it is given symbols. A symbol stands for a whole array, never for
one cell, and carries the values that NumPy computes for it.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, partial
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeAlias, TypeVar
from weakref import ref

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, NDArray

from cellgrad.engine.operations import Derivative, Operation
from cellgrad.errors import InputError, NoFormula

Array: TypeAlias = NDArray[Any]  # Plain, or a symbol.
Number: TypeAlias = Array | float
Positions: TypeAlias = NDArray[np.intp]  # Flat indices into a symbol.
Value = TypeVar("Value")

# What each NumPy function does with symbols, by its name. `surface` fills it.
FUNCTIONS: dict[str, Callable[..., Any]] = {}
_TURNS = count(1)


def _call(name: str, /, *arguments: Any, **options: Any) -> Any:
    if name not in FUNCTIONS:
        raise NoFormula(f"np.{name} has no spreadsheet form.")
    try:
        return FUNCTIONS[name](*arguments, **options)
    except TypeError as error:
        raise NoFormula(f"This use of np.{name} has no spreadsheet form: {str(error).rpartition('() ')[2]}") from error


class _Dispatching(NDArrayOperatorsMixin):
    """All that makes a symbol pass for an array."""

    def __init__(self, value: Array) -> None:
        self.shape, self.size, self.ndim, self.dtype = value.shape, value.size, value.ndim, value.dtype

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise NoFormula("A Python `if` on a symbol would freeze one branch into the sheet. Use np.where.")

    def __array__(self, *_arguments: object, **_options: object) -> NoReturn:
        raise NoFormula(
            "np.array or np.asarray, or storing into or indexing a plain array, would lose a symbol's formula. "
            "Join symbols with np.stack; make a table an argument; for one-hot, write tokens[:, None] == np.arange(n)."
        )

    def __index__(self) -> NoReturn:
        raise NoFormula(
            "A symbol can be typed over, so it cannot become a Python number, for int, float, math, range, a shape "
            "or an index into a plain array. Bind a fixed size with functools.partial."
        )

    def __round__(self, _digits: int = 0) -> Any:
        return _call("round", self)

    def __setitem__(self, _index: object, _value: object) -> NoReturn:
        raise NoFormula("Assigning to part of a symbol has no spreadsheet form. Use np.where or np.concatenate.")

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of a single number")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        if any(isinstance(part, Symbol) for part in (index if isinstance(index, tuple) else [index])):
            return FUNCTIONS["indexing"](self, index)
        return rearrange(lambda array: array[index], self)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"An array has no attribute {name!r}.")
        if name not in FUNCTIONS:
            raise NoFormula(f".{name} has no spreadsheet form.")
        return partial(_call, name, self)

    def reshape(self, *shape: Any, order: str = "C") -> "Symbol":
        return _call("reshape", self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Any) -> "Symbol":
        return rearrange(lambda array: array.transpose(*axes), self)

    def flatten(self, order: str = "C") -> "Symbol":
        return self.reshape(-1, order=order)

    @property
    def T(self) -> "Symbol":
        return self.transpose()

    @property
    def mT(self) -> "Symbol":
        return rearrange(lambda array: array.mT, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        # `a += b` gives a new symbol, to which Python binds the name. Callers check that nothing else relied on it.
        if options.get("out", [None])[0] is operands[0]:
            del options["out"]
        return _call(ufunc.__name__ + f".{method}" * (method != "__call__"), *operands, **options)

    def __array_function__(self, function: Callable[..., Any], _types: object, arguments: Any, options: Any) -> Any:
        return _call(function.__name__, *arguments, **options)


if TYPE_CHECKING:  # NumPy's stubs promise an array whatever goes in, so to a type checker a symbol is one.

    class _LikeAnArray(np.ndarray[Any, np.dtype[Any]]):
        def __new__(cls, *arguments: object) -> Any: ...
        def __init__(self, value: Array) -> None: ...

else:
    _LikeAnArray = _Dispatching


class Stated(NamedTuple):
    """A symbol taken as one step from these operands, however many operations spell it."""

    operands: Sequence["Symbol"]
    derivatives: Sequence[Derivative] = ()  # Its textbook ones, which `grad` prefers.
    function: Callable[..., object] | None = None  # A faster way to its values, which it writes to `out`.


class Symbol(_LikeAnArray):
    label = equation = ""  # From `name`.
    turn = 0  # Named steps count up as they are named. A named gradient has the turn of its step.
    is_gradient = False
    stated: Stated | None = None
    product: Callable[..., object] | None = None  # Stands in for np.matmul, where this is a factor.
    is_argument = False  # Of a function under `trace` or `grad`.
    moment: tuple[object, int] | None = None  # The `scan` that calculated it there, and at which step.

    def __init__(self, value: ArrayLike) -> None:
        array = np.asarray(value)
        if array.dtype.kind != "b":
            array = array.astype(float if array.dtype.kind in "fiu" else object, copy=False)
        super().__init__(array)
        self.value: Array = array
        # Expressions built on this one, so that writing the same expression twice gives the same symbol.
        self.derived: dict[Hashable, ref[Symbol]] = {}

    @cached_property
    def numbering(self) -> Positions:
        """Each element's own position. Views share it, since a loop may take one of a long array at every step."""
        numbers = np.arange(self.size).reshape(self.shape)
        numbers.flags.writeable = False
        return numbers


class Input(Symbol):
    """Values that sit in cells of their own."""


class Constant(Symbol):
    """Values that are written into the formulas that use them."""


class Applied(Symbol):
    def __init__(self, value: ArrayLike, operation: Operation, operands: Sequence[Symbol]) -> None:
        super().__init__(value)
        self.operation, self.operands = operation, operands


class Rearranged(Symbol):
    """Elements of other symbols, moved about by a function that calculates nothing."""

    # If it holds each element of one source once: the order of its axes in which they lie as they do there.
    axes_in_order: Sequence[int] | None = None
    is_view = False  # Whether its move needs no copy, of a source that lies as NumPy's default does.

    def __init__(self, move: Callable[..., Any], sources: Sequence[Symbol]) -> None:
        super().__init__(move(*(source.value for source in sources)))
        self.move, self.sources = move, sources

    @cached_property
    def positions(self) -> Positions:
        """Where each element comes from, in the sources laid end to end."""
        return np.ravel(self.move(*_numbered(self.sources)))

    @cached_property
    def starts(self) -> Positions:
        return np.cumsum([0, *(source.size for source in self.sources[:-1])])


class Deferred(Rearranged):
    """A large move of numbers that formulas need, but whose readers may have a quicker way to their own values."""

    def __init__(self, move: Callable[..., Any], sources: Sequence[Symbol], shape: tuple[int, ...]) -> None:
        Symbol.__init__(self, np.broadcast_to(0.0, shape))
        del self.value
        self.move, self.sources = move, sources

    @cached_property
    def value(self) -> Array:  # type: ignore[override]
        return np.asarray(self.move(*(source.value for source in self.sources)))


def as_symbol(value: Any) -> Symbol:
    return value if isinstance(value, Symbol) else Constant(value)


def value_of(value: Any) -> Array:
    return value.value if isinstance(value, Symbol) else np.asarray(value)


def apply(operation: Operation, *operands: ArrayLike, value: ArrayLike | None = None) -> Symbol:
    symbols = [as_symbol(operand) for operand in operands]

    def calculate() -> Symbol:
        # The branch that an IF does not take may overflow. The writer refuses what reaches a cell.
        with np.errstate(all="ignore"):
            result = operation.function(*(symbol.value for symbol in symbols)) if value is None else value
        return Constant(result) if _are_constant(symbols) else Applied(result, operation, symbols)

    return _merged(id(operation), symbols, calculate)


def _are_constant(symbols: Sequence[Symbol]) -> bool:
    return all(isinstance(symbol, Constant) for symbol in symbols)


def _numbered(symbols: Sequence[Symbol]) -> Iterator[Positions]:
    start = 0
    for symbol in symbols:
        yield np.arange(start, start + symbol.size).reshape(symbol.shape) if start else symbol.numbering
        start += symbol.size


def rearrange(move: Callable[..., Any], *sources: Any) -> Symbol:
    """Apply a function that only moves elements about. A view is known by its strides, and so costs nothing."""
    symbols = [as_symbol(source) for source in sources]
    if _are_constant(symbols):
        return Constant(move(*(symbol.value for symbol in symbols)))
    blank = np.empty(symbols[0].shape, bool)
    if len(symbols) > 1 or not np.may_share_memory(view := move(blank), blank):
        moved = np.asarray(move(*_numbered(symbols)))
        return _merged((moved.shape, moved.tobytes()), symbols, lambda: Rearranged(move, symbols))
    strides = [stride * (length > 1) for stride, length in zip(view.strides, view.shape, strict=True)]

    def calculate() -> Symbol:
        symbol, axes = Rearranged(move, symbols), sorted(range(view.ndim), key=lambda axis: -strides[axis])
        symbol.is_view = True
        if view.size == blank.size and view.transpose(axes).flags.c_contiguous:
            symbol.axes_in_order = axes
        return symbol

    offset = view.__array_interface__["data"][0] - blank.__array_interface__["data"][0]
    return _merged((view.shape, offset, *strides), symbols, calculate)


def reshaped_later(move: Callable[[Array], Array], source: Symbol, shape: tuple[int, ...]) -> Symbol:
    """`move` reshapes the source to this shape, once its values are wanted."""

    def calculate() -> Symbol:
        symbol = Deferred(move, [source], shape)
        symbol.axes_in_order = range(len(shape))
        return symbol

    return _merged(("reshaped", shape), [source], calculate)


def _merged(kind: Hashable, operands: Sequence[Symbol], calculate: Callable[[], Symbol]) -> Symbol:
    key: list[Hashable] = [kind]
    owner = operands[0]
    for operand in operands:
        if isinstance(operand, Constant):
            values = operand.value
            key.append((values.shape, values.dtype, tuple(values.flat) if values.dtype == object else values.tobytes()))
        else:
            key.append(id(operand))
            owner = operand
    known = owner.derived.get(frozen := tuple(key))
    if (symbol := known() if known else None) is None:
        owner.derived[frozen] = ref(symbol := calculate())  # Weak, so that a result goes when its last reader does.
    return symbol


def copy_of(values: Array) -> Symbol:
    """The same values as a symbol apart, which can have cells, a label or a gradient of its own."""
    copy = Rearranged(lambda array: array, [as_symbol(values)])
    copy.axes_in_order = range(copy.ndim)
    return copy


def name(value: Value, label: str, equation: str = "") -> Value:
    """Give a step cells of its own under this label, and perhaps its equation. A plain array passes through."""
    if not isinstance(label, str) or not label.strip() or not isinstance(equation, str):
        raise InputError(f"The label is {label!r}. Give the array first, and then some text.")
    if not isinstance(value, Symbol):
        return value
    named = _merged(("name", label), [value], partial(copy_of, value))
    named.label, named.equation, named.turn = label, equation, named.turn or next(_TURNS)
    return named  # type: ignore[return-value]


def with_slope(result: Array, operand: Array, slope: Callable[[Array], Array]) -> Array:
    """State what a gradient at the result becomes at the operand, where the textbook's form beats the derived one."""
    if isinstance(result, Symbol) and isinstance(operand, Symbol):
        result.stated = Stated([operand], [lambda gradient, *_: slope(gradient)])
    return result
