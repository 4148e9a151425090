"""The same calculation with nothing in it that a sheet should not show.

Constants are worked out, moves of moves become one, a sum of products becomes a contraction, and what was
calculated twice (as a forward pass is by each `grad`) becomes one symbol.
"""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cellgrad.engine import operations
from cellgrad.engine.lineage import in_order, parents, viewed
from cellgrad.engine.surface import compact, gather
from cellgrad.engine.symbols import Applied, Constant, Input, Positions, Rearranged, Symbol, apply, name, rearrange

# No cell can hold infinity. A mask's −inf becomes this, whose exponential is 0 too.
HUGE = 1e300
_SQUARES = (operations.SQUARE, operations.POWER_OF_TWO)


def with_infinities(values: NDArray[Any]) -> NDArray[Any]:
    """What a huge number stands for, even once it has been scaled a little."""
    return (
        np.where(np.abs(values) > HUGE / 1e10, np.copysign(np.inf, values), values) if values.dtype == float else values
    )


def undefined(ordered: Iterable[Symbol]) -> dict[Symbol, NDArray[np.bool_]]:
    """Where a sheet would show an error: at inf or nan, and in whatever reads one, but for a branch not taken."""
    found: dict[Symbol, NDArray[np.bool_]] = {}
    for symbol in ordered:
        errors = ~np.isfinite(symbol.value) if symbol.dtype == float else np.zeros(symbol.shape, bool)
        if not found.keys().isdisjoint(parents(symbol)):
            errors = errors | _inherited(symbol, [found.get(one, np.zeros(one.shape, bool)) for one in parents(symbol)])
        if errors.any():
            found[symbol] = errors
    return found


def _inherited(symbol: Symbol, errors: list[NDArray[np.bool_]]) -> NDArray[np.bool_]:
    if isinstance(symbol, Rearranged):
        return symbol.move(*errors)
    assert isinstance(symbol, Applied)
    if symbol.operation is operations.IF:
        return errors[0] | np.where(symbol.operands[0].value, *errors[1:])
    read = [np.asarray(one.any(-1)) if place in symbol.operation.ranges else one for place, one in enumerate(errors)]
    return reduce(np.logical_or, read)


def simplified(results: Iterable[Symbol], given: Mapping[Symbol, Symbol] | None = None) -> dict[Symbol, Symbol]:
    """For these symbols and all behind them, a twin in a new graph that the caller is free to alter.

    Some may be `given` their twins.
    """
    twins = dict(given or {})
    for symbol in in_order(results, set(twins)):
        if isinstance(symbol, Applied):
            twin = _applied(symbol, [twins[operand] for operand in symbol.operands])
        elif isinstance(symbol, Rearranged):
            twin = _moved([twins[source] for source in symbol.sources], symbol.positions.reshape(symbol.shape))
        else:
            value = symbol.value if symbol.value.dtype == bool else np.clip(symbol.value, -HUGE, HUGE)
            twin = Input(value) if isinstance(symbol, Input) else Constant(value)
        if symbol.label and symbol.label != twin.label:
            is_taken = twin.label or not isinstance(twin, Applied | Rearranged)
            twin = name(twin, symbol.label) if is_taken else twin
            twin.label, twin.equation, twin.turn = symbol.label, symbol.equation, symbol.turn
            twin.is_gradient, twin.moment = symbol.is_gradient, symbol.moment or twin.moment
        elif not isinstance(twin, Input | Constant):
            twin.moment = twin.moment or symbol.moment
        twins[symbol] = twin
    return twins


def _moved(sources: list[Symbol], positions: Positions) -> Symbol:
    starts = np.cumsum([0, *(source.size for source in sources)])
    owners = np.searchsorted(starts, positions, side="right") - 1
    if all(isinstance(sources[owner], Constant) for owner in np.flatnonzero(np.bincount(owners.ravel()))):
        return Constant(np.concatenate([source.value.ravel() for source in sources])[positions])
    if (owner := int(owners.min())) < owners.max():
        return rearrange(lambda *arrays: np.concatenate(arrays, axis=None)[positions], *sources)
    base, places = viewed(sources[owner], np.asarray(positions - starts[owner]))
    is_whole = places.shape == base.shape and np.array_equal(places.ravel(), np.arange(base.size))
    return base if is_whole else gather(base, places)


def _stretched(symbol: Symbol, shape: tuple[int, ...]) -> Symbol:
    return _moved([symbol], np.broadcast_to(np.arange(symbol.size).reshape(symbol.shape), shape))


def _applied(symbol: Applied, operands: list[Symbol]) -> Symbol:
    operation = symbol.operation
    fixed = [isinstance(operand, Constant) for operand in operands]
    if all(fixed):
        return apply(operation, *operands)
    if operation is operations.IF and fixed[0]:
        first, second = operands[1:]
        places = [np.arange(first.size).reshape(first.shape), first.size + np.arange(second.size).reshape(second.shape)]
        return _moved([first, second], np.where(operands[0].value, *places))
    if (operation is operations.MULTIPLY or operation is operations.DOT) and any(fixed):
        constant, other = operands if fixed[0] else operands[::-1]
        if not constant.value.any():
            return Constant(np.zeros(symbol.shape))
        if (constant.value == 1).all() and other.dtype != bool:
            return _stretched(_applied_sum(other) if operation is operations.DOT else other, symbol.shape)
    if operation is operations.ADD and any(fixed):
        constant, other = operands if fixed[0] else operands[::-1]
        if not constant.value.any() and other.dtype != bool:
            return _stretched(other, symbol.shape)
    return _applied_sum(operands[0]) if operation is operations.SUM else apply(operation, *operands)


def _applied_sum(terms: Symbol) -> Symbol:
    product, positions = viewed(terms)
    if product.label or not isinstance(product, Applied) or terms.shape[-1] < 2:
        return apply(operations.SUM, terms)
    factors = list(product.operands) * 2 if product.operation in _SQUARES else list(product.operands)
    is_product = product.operation is operations.MULTIPLY or product.operation in _SQUARES
    if not is_product or any(factor.value.dtype == bool or factor.size == 1 for factor in factors):
        return apply(operations.SUM, terms)
    lines = []
    for factor in factors:
        places = np.broadcast_to(np.arange(factor.size).reshape(factor.shape), product.shape).ravel()[positions]
        lines.append(_moved([factor], compact(places.reshape(terms.shape), terms.ndim - 1)))
    return _stretched(apply(operations.DOT, *lines), terms.shape[:-1])
