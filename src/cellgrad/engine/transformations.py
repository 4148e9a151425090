"""What a user does to a plain NumPy function: name its steps, derive it, or run it over time."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cellgrad.engine.gradients import gradients
from cellgrad.engine.lineage import in_order, parents
from cellgrad.engine.symbols import Input, Rearranged, Symbol, as_symbol, labelled, value_of
from cellgrad.errors import InputError, NoFormula

Value = TypeVar("Value")
State = TypeVar("State")


def name(value: Value, label: str) -> Value:
    """Give a step cells of its own under this label. A plain array passes through."""
    if not isinstance(label, str) or not label.strip():
        raise InputError(f"The label is {label!r}. Give the array first, and then some text.")
    return labelled(value, label) if isinstance(value, Symbol) else value  # type: ignore[return-value]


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
        leaves = {one: _Leaf(as_symbol(value)) for one, value in values.items()}
        with np.errstate(all="ignore"):
            result = called(leaves)
            if isinstance(result, Mapping | tuple | list) or np.size(result) != 1:
                raise InputError("grad needs a function that returns one number. Sum or average what it returns.")
            found: list[Any] = gradients(as_symbol(result), list(leaves.values()))
            behind = in_order([as_symbol(result)], known=set(leaves.values()))
            if not any(isinstance(one, Symbol) for one in values.values()) and not any(
                isinstance(one, Input | _Leaf) for one in behind
            ):
                check_agreement(
                    "The function's result", result, called({one: 1.0 * value for one, value in values.items()})
                )
                found = [np.array(symbol.value) for symbol in found]
        return found[0] if isinstance(names, str) else dict(zip(wanted, found, strict=True))

    return gradient


class _Leaf(Rearranged):
    """An argument that is being derived by, told apart from the same array reached in any other way."""

    def __init__(self, argument: Symbol) -> None:
        super().__init__(argument.value, [argument], np.arange(argument.size))


def _unshared(value: Any) -> Any:
    """The function runs twice, so what it changes in place the first time must not reach the second."""
    return value.copy() if isinstance(value, np.ndarray) else value


def _mapped(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Over the arrays in tuples and dicts, which may be nested."""
    if isinstance(tree, Mapping):
        return {key: _mapped(function, value, *(other[key] for other in others)) for key, value in tree.items()}
    if isinstance(tree, tuple):
        parts = [_mapped(function, *group) for group in zip(tree, *others, strict=True)]
        return tree._make(parts) if hasattr(tree, "_make") else tuple(parts)
    return None if tree is None else function(tree, *others)


def _leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    _mapped(lambda leaf: found.extend(leaf) if isinstance(leaf, list) else found.append(leaf), tree)
    return found


def scan(step: Callable[[State, Any], tuple[State, Any]], start: State, rows: Any) -> tuple[State, Any]:
    """Run `step(state, row) -> (state, output)` down the rows. Returns the last state, and the outputs stacked.

    A state, a row or an output may be a tuple or a dict of arrays. On a sheet, each step is one row.
    """
    lengths: set[int] = set()
    _mapped(lambda part: lengths.add(len(part) if np.ndim(part) else 0), rows)
    if len(lengths) != 1 or 0 in lengths:
        raise InputError(f"scan needs rows, the same number in each array, and these have {sorted(lengths) or 'none'}.")
    state, outputs, this_scan = start, [], object()
    seen = set(in_order(leaf for leaf in _leaves((start, rows)) if isinstance(leaf, Symbol)))
    for number in range(lengths.pop()):
        row = _mapped(lambda part: part[number], rows)  # noqa: B023  (It is called at once.)
        varying = {leaf for leaf in _leaves((state, row)) if isinstance(leaf, Symbol)}
        seen.update(varying)
        if not isinstance(returned := step(state, row), tuple | list) or len(returned) != 2:
            raise InputError("scan's step must return two things: the next state and an output, which may be None.")
        state, output = returned
        outputs.append(output)
        for symbol in in_order((leaf for leaf in _leaves((state, output)) if isinstance(leaf, Symbol)), seen):
            seen.add(symbol)
            if not varying.isdisjoint(parents(symbol)):
                varying.add(symbol)
                symbol.moment = symbol.moment or (this_scan, number)
    return state, _mapped(lambda *parts: np.stack(parts), *outputs)
