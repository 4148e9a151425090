"""Reverse mode: from a result back to what it was calculated from, by the derivatives in the operation table.

The rules are NumPy on symbols, so a gradient is a symbol too: it has values and formulas, and can be derived again.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cellgrad.engine.lineage import in_order, parents
from cellgrad.engine.operations import Product
from cellgrad.engine.products import contract
from cellgrad.engine.symbols import (
    Applied,
    Constant,
    Positions,
    Rearranged,
    Symbol,
    Traced,
    as_symbol,
    labelled,
    rearrange,
)


class _Moved(NamedTuple):
    """Elements of a gradient that belong to a symbol from which they were moved."""

    gradient: Symbol
    taken: Positions  # In the gradient.
    home: Positions  # In the symbol.


def gradients(result: Symbol, leaves: Sequence[Symbol]) -> list[Symbol]:
    """Of a single number, with respect to each of the leaves."""
    ordered, varies = in_order([result], known=set(leaves)), set(leaves)
    for symbol in ordered:
        if not varies.isdisjoint(parents(symbol)):
            varies.add(symbol)
    terms: dict[Symbol, list[Traced]] = defaultdict(list, {result: [Constant(np.ones(result.shape))]})
    moved: dict[Symbol, list[_Moved]] = defaultdict(list)

    def total(symbol: Symbol) -> Symbol:
        parts = terms.pop(symbol, []) + ([_put_back(symbol, moved.pop(symbol))] if symbol in moved else [])
        return as_symbol(sum(parts[1:], parts[0]) if parts else np.zeros(symbol.shape))

    for symbol in reversed(ordered):
        if symbol not in varies or not (symbol in terms or symbol in moved):
            continue
        gradient = labelled(total(symbol), f"∂/∂{symbol.label}") if symbol.label else total(symbol)
        if isinstance(symbol, Applied):
            for operand, derivative in zip(symbol.operands, symbol.operation.derivatives, strict=False):
                if derivative and operand in varies:
                    terms[operand].append(_summed_to(operand.shape, derivative(gradient, symbol, *symbol.operands)))
        elif isinstance(symbol, Rearranged):
            for source, start in zip(symbol.sources, symbol.starts, strict=True):
                taken = np.flatnonzero((symbol.positions >= start) & (symbol.positions < start + source.size))
                if source in varies and taken.size:
                    moved[source].append(_Moved(gradient, taken, symbol.positions[taken] - start))
    return [total(leaf) for leaf in leaves]


def _summed_to(shape: tuple[int, ...], term: Any) -> Traced:
    """An operand that was broadcast gets the sum over its repeats."""
    factors = term if isinstance(term, Product) else [term]
    full = np.broadcast_shapes(shape, *(factor.shape for factor in factors))
    padded = (1,) * (len(full) - len(shape)) + shape
    repeated = tuple(axis - len(full) for axis, size in enumerate(padded) if size < full[axis])
    if isinstance(term, Product):
        term = contract(*term, [axis % max(factor.ndim for factor in term) for axis in repeated])
    elif repeated:
        term = np.sum(term, axis=repeated, keepdims=True)
    if term.shape == shape:
        return term
    return rearrange(lambda array: np.broadcast_to(array, padded).reshape(shape), term)


def _put_back(symbol: Symbol, moves: Sequence[_Moved]) -> Traced:
    """Each element gets the sum of the gradients of its copies, and 0 if it has none."""
    starts = np.cumsum([1, *(move.gradient.size for move in moves[:-1])])  # Place 0 holds the 0.
    taken = np.concatenate([move.taken + start for move, start in zip(moves, starts, strict=True)])
    homes = np.concatenate([move.home for move in moves])
    order, copies = np.argsort(homes, kind="stable"), np.bincount(homes, minlength=symbol.size)
    table = np.zeros((symbol.size, copies.max()), np.intp)
    table[homes[order], np.arange(len(homes)) - np.repeat(np.cumsum(copies) - copies, copies)] = taken[order]
    table = (
        table.reshape(*symbol.shape, *[-1] * bool(copies.max() > 1)) if symbol.ndim or copies.max() > 1 else table[0, 0]
    )
    gathered: Traced = rearrange(
        lambda *arrays: np.concatenate(arrays, axis=None)[table], 0.0, *(move.gradient for move in moves)
    )
    return np.sum(gathered, axis=-1) if copies.max() > 1 else gathered
