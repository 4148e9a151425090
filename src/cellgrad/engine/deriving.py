"""`grad`: the gradient of a user's plain NumPy function."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cellgrad.engine.gradients import gradients
from cellgrad.engine.lineage import in_order
from cellgrad.engine.symbols import Applied, Constant, Rearranged, Symbol, as_symbol, copy_of, value_of
from cellgrad.errors import InputError, NoFormula


def as_array(what: str, value: ArrayLike) -> NDArray[Any]:
    """A copy, in float64 if it holds fractions."""
    try:
        array = np.array(value)
    except ValueError as error:
        raise InputError(f"{what} is not an array: its rows differ in length.") from error
    if array.dtype.kind not in "biuf" or not array.size:
        raise InputError(
            f"{what} must be one or more real numbers, not {'an empty array' if not array.size else array.dtype}."
        )
    return array.astype(float) if array.dtype.kind == "f" else array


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

    @wraps(function)
    def gradient(*arguments: Any, **options: Any) -> Any:
        def called(replaced: Mapping[str, Any]) -> Any:
            call = signature.bind(
                *map(_unshared, arguments), **{key: _unshared(value) for key, value in options.items()}
            )
            call.apply_defaults()
            for key, value in replaced.items():
                (call.arguments if key in signature.parameters else call.arguments[str(more)])[key] = value
            return function(*call.args, **call.kwargs)

        bound = signature.bind(*arguments, **options)
        bound.apply_defaults()
        given = {**bound.arguments, **bound.arguments.get(str(more), {})}
        if absent := [one for one in wanted if one not in given]:
            raise InputError(f"The gradient with respect to {absent[0]!r} needs that argument.")
        values = {one: given[one] if isinstance(given[one], Symbol) else as_array(one, given[one]) for one in wanted}
        leaves = {one: _argument(as_symbol(value)) for one, value in values.items()}
        with np.errstate(all="ignore"):
            result = called(leaves)
            if isinstance(result, Mapping | tuple | list) or np.size(result) != 1:
                raise InputError("grad needs a function that returns one number. Sum or average what it returns.")
            slopes = gradients(result, list(leaves.values()), labelled=True)
            found = [slopes[leaf] for leaf in leaves.values()]
            behind = in_order([as_symbol(result)], known=set(leaves.values()))
            if not any(isinstance(one, Symbol) for one in values.values()) and all(
                isinstance(one, Applied | Rearranged | Constant) and not one.is_argument for one in behind
            ):
                check_agreement(
                    "The function's result", result, called({one: 1.0 * value for one, value in values.items()})
                )
                found = [np.array(value_of(symbol)) for symbol in found]
        return found[0] if isinstance(names, str) else dict(zip(wanted, found, strict=True))

    return gradient


def _argument(value: Symbol) -> Symbol:
    """One that is being derived by, told apart from the same array reached in any other way."""
    leaf = copy_of(value)
    leaf.is_argument = True
    return leaf


def _unshared(value: Any) -> Any:
    """The function runs twice, so what it changes in place the first time must not reach the second."""
    return value.copy() if isinstance(value, np.ndarray) else value
