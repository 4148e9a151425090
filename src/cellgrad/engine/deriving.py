"""`grad`: the gradient of a user's plain NumPy function."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cellgrad.engine.gradients import gradients
from cellgrad.engine.lineage import in_order, parents
from cellgrad.engine.symbols import Applied, Array, Constant, Number, Rearranged, Symbol, as_symbol, copy_of, value_of
from cellgrad.errors import InputError, NoFormula, refuse_masked


def as_array(what: str, value: ArrayLike) -> NDArray[Any]:
    """A copy, in float64 if it holds fractions."""
    refuse_masked(what, value)
    try:
        array = np.array(value)
    except ValueError as error:
        raise InputError(f"{what} is not an array: its rows differ in length.") from error
    if array.dtype.kind not in "biuf" or not array.size:
        raise InputError(
            f"{what} must be one or more real numbers, not {'an empty array' if not array.size else array.dtype}."
        )
    return array.astype(float) if array.dtype.kind == "f" else array


def bind(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> dict[str, Any]:
    """What each of its parameters would be in this call."""
    try:
        bound = inspect.signature(function).bind(*arguments, **options)
    except TypeError as error:
        raise InputError(f"The arrays do not match the function's arguments: {error}.") from None
    bound.apply_defaults()
    return bound.arguments


def check_agreement(what: str, traced: Any, plain: Any) -> None:
    """A function is run on symbols and on plain arrays, and must not tell them apart."""
    ours, theirs = np.asarray(value_of(traced)), np.asarray(plain)
    size = float(np.abs(theirs[np.isfinite(theirs)], dtype=float).max(initial=0))
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, 1e-9, 1e-12 * max(size, 1), equal_nan=True):
        raise NoFormula(
            f"{what} differs between plain arrays and formulas. The function may change an array in place that another "
            "name shares (write a = a + b for a += b), draw random numbers, or rely on whole or float32 arithmetic."
        )


def grad(function: Callable[..., Any], names: str | Sequence[str]) -> Callable[..., Any]:
    """The gradient of a function that returns one number, as a function of the same arguments.

    For one of its arguments' `names` it returns an array of that argument's shape, and for a list a dict of them.
    Under `trace`, that is the backward pass in formulas.
    """
    if not callable(function):
        raise InputError(f"grad takes a function, not {type(function).__name__}. Give it without calling it.")
    wanted = list(names) if isinstance(names, Sequence) and not isinstance(names, str) else [names]
    signature = inspect.signature(function)
    more = next((one.name for one in signature.parameters.values() if one.kind is one.VAR_KEYWORD), None)
    for one in wanted:
        if not isinstance(one, str) or not (more or one in signature.parameters):
            raise InputError(f"The function has no argument {one!r}. Choose from: {', '.join(signature.parameters)}.")

    def called(arguments: Sequence[Any], options: Mapping[str, Any], replaced: Mapping[str, Array]) -> Any:
        call = signature.bind(*map(_unshared, arguments), **{key: _unshared(value) for key, value in options.items()})
        call.apply_defaults()
        for key, value in replaced.items():
            (call.arguments if key in signature.parameters else call.arguments[str(more)])[key] = value
        return function(*call.args, **call.kwargs)

    @wraps(function)
    def gradient(*arguments: Any, **options: Any) -> Any:
        bound = bind(function, *arguments, **options)
        given = {**bound, **bound.get(str(more), {})}
        if absent := [one for one in wanted if one not in given]:
            raise InputError(f"The gradient with respect to {absent[0]!r} needs that argument.")
        values = {one: given[one] if isinstance(given[one], Symbol) else as_array(one, given[one]) for one in wanted}
        leaves = {
            one: _argument(as_symbol(1.0 * value if value.dtype == bool else value)) for one, value in values.items()
        }
        with np.errstate(all="ignore"):
            result = called(arguments, options, leaves)
            found = _slopes(result, list(leaves.values()))
            for leaf in leaves.values():
                leaf.is_argument = False  # To an outer `grad`, it is now a step like any other.
            if not any(isinstance(one, Symbol) for one in values.values()) and _rests_on(result, leaves.values()):
                plain = called(arguments, options, {one: 1.0 * value for one, value in values.items()})
                check_agreement("The function's result", result, plain)
                found = [np.array(value_of(symbol)) for symbol in found]
        return found[0] if isinstance(names, str) else dict(zip(wanted, found, strict=True))

    return gradient


def _slopes(result: Any, leaves: Sequence[Symbol]) -> list[Array]:
    if not isinstance(result, Symbol | np.ndarray | np.number | float | int) or np.size(result) != 1:
        raise InputError("grad needs a function that returns one number. Sum or average what it returns.")
    forward = in_order([end := as_symbol(result)])
    stepped = [one for one in forward if one.moment and (one.label or isinstance(one, Applied))]
    slopes = gradients(end, leaves, stepped, labelled=True)
    # The way back through a scan has a row per step too.
    seen = set(forward)
    for symbol in reversed(stepped):
        if symbol.moment and symbol in slopes:
            for one in in_order([as_symbol(slopes[symbol])], seen):
                seen.add(one)
                if one is slopes[symbol] or any(parent.moment for parent in parents(one)):
                    one.moment = one.moment or ((symbol.moment[0], "back"), symbol.moment[1])
    return [slopes[leaf] for leaf in leaves]


def _rests_on(result: Number, leaves: Iterable[Symbol]) -> bool:
    """On these and constants alone, and so on no cell and no argument of an outer `grad`."""
    behind = in_order([as_symbol(result)], known=set(leaves))
    return all(isinstance(one, Applied | Rearranged | Constant) and not one.is_argument for one in behind)


def _argument(value: Symbol) -> Symbol:
    """One that is being derived by, told apart from the same array reached in any other way."""
    leaf = copy_of(value)
    leaf.is_argument = True
    return leaf


def _unshared(value: Any) -> Any:
    """The function runs twice, so what it changes in place the first time must not reach the second."""
    return value.copy() if isinstance(value, np.ndarray) else value
