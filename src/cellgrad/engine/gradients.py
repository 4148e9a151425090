"""Reverse mode: from a result back to what it was calculated from, by the derivatives in the operation table.

The rules are NumPy on symbols, so a gradient is a symbol too: it has values and formulas, and can be derived again.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from cellgrad.engine import operations, strided
from cellgrad.engine.lineage import between, parents
from cellgrad.engine.operations import Derivative, Product
from cellgrad.engine.products import as_numbers, contract, is_large, sum_over
from cellgrad.engine.symbols import (
    Applied,
    Array,
    Constant,
    Deferred,
    Positions,
    Rearranged,
    Stated,
    Symbol,
    apply,
    as_symbol,
    name,
    rearrange,
)

_WRITTEN_OUT_TERMS = 4
_VIEWS_OF_WINDOWS = 3  # How far back to look for them. A loop may take thousands of views, each of the last.
_NEAR_OVERFLOW = 1e280
_PRODUCTS = (operations.MULTIPLY, operations.DOT)


class _Term(NamedTuple):
    """Part of a gradient. Its sign and divisor are kept outside, so that a formula ends in one / n, as in a book.

    So is the test of a `where`, which leaves the derivative of the branch that is not taken free to be undefined.
    """

    values: Array
    is_negative: bool = False
    divisor: float = 1
    test: Array | None = None  # Where it is false, the gradient is 0 whatever the values.

    def tested(self) -> "_Term":
        return self if self.test is None else self._replace(values=np.where(self.test, self.values, 0), test=None)

    def within(self, test: Array) -> "_Term":
        # Not AND, which would look at an inner test that is itself undefined.
        return self._replace(test=test if self.test is None else np.where(self.test, test, False))

    def size(self) -> Array:
        values = self.tested().values
        return values if self.divisor == 1 else values / self.divisor

    def whole(self) -> Symbol:
        return as_symbol(-self.size() if self.is_negative else self.size())

    def through(self, rule: Array | Product, shape: tuple[int, ...]) -> "_Term":
        """Once a derivative has made this of its values, for an operand of this shape."""
        is_negative, divisor = self.is_negative, self.divisor
        if isinstance(rule, Product):
            is_negative ^= rule.is_negative
        elif isinstance(rule, Constant) and (number := float(rule.value.flat[0])) and (rule.value == number).all():
            count = round(1 / abs(number)) if abs(number) > 1e-9 else 0
            if count and 1 / count == abs(number):  # As from the seed, through a mean or a minus sign.
                rule, is_negative, divisor = Constant(np.ones(rule.shape)), is_negative ^ (number < 0), divisor * count
        elif isinstance(rule, Applied) and rule is not self.values:
            first, last = rule.operands[0], rule.operands[-1]
            if rule.operation is operations.NEGATE:
                rule, is_negative = first, not is_negative
            elif rule.operation is operations.DIVIDE and isinstance(last, Constant) and not last.ndim:
                rule, divisor = first, divisor * float(last.value)
        test = self.test
        if test is not None and shape != self.values.shape:  # It is about to be summed.
            rule, test = np.where(test, _summed_to(self.values.shape, rule), 0), None
        if not 1e-30 < abs(divisor) < 1e30:  # Down a long chain it would leave the range of a float.
            return _Term(_summed_to(shape, rule) / divisor, is_negative, test=test)
        return _Term(_summed_to(shape, rule), is_negative, divisor, test)


class _Moved(NamedTuple):
    """Elements of a gradient that belong to a symbol from which they were moved."""

    gradient: Symbol
    taken: Positions  # In the gradient.
    home: Positions  # In the symbol.


def _causes(symbol: Symbol) -> Sequence[Symbol]:
    if symbol.stated and symbol.stated.derivatives:
        return symbol.stated.operands
    return parents(symbol) if isinstance(symbol, Applied | Rearranged) else ()  # What a run has recorded is data.


def _derivatives(symbol: Symbol) -> Sequence[Derivative | None] | None:
    if symbol.stated and symbol.stated.derivatives:
        return symbol.stated.derivatives
    if isinstance(symbol, Rearranged) and (axes := symbol.axes_in_order) is not None:
        return [lambda g, out, source: rearrange(lambda array: array.transpose(axes).reshape(source.shape), g)]
    return symbol.operation.derivatives if isinstance(symbol, Applied) else None


def gradients(
    result: Array,
    leaves: Sequence[Array],
    on_the_way: Sequence[Array] = (),
    *,
    seed: Array | None = None,
    labelled: bool = False,
) -> dict[Array, Array]:
    """At each leaf, and at whichever of the symbols `on_the_way` it passes.

    `seed` is the gradient at the result, by default that of its sum. With `labelled`, the gradient at a named step is
    named after it.
    """
    end, starts = as_symbol(result), [as_symbol(leaf) for leaf in leaves]
    ordered = between(starts, [end], _causes)
    varying, wanted = {*starts, *ordered}, set(on_the_way)
    asked = {*starts, *wanted}
    terms: dict[Symbol, list[_Term]] = defaultdict(
        list, {end: [_Term(Constant(np.ones(end.shape)) if seed is None else seed)]}
    )
    moved: dict[Symbol, list[_Moved]] = defaultdict(list)
    found: dict[Array, Array] = {}

    def total(symbol: Symbol) -> _Term:
        parts = terms.pop(symbol, []) + ([_put_back(symbol, moved.pop(symbol))] if symbol in moved else [])
        return _added(parts) if parts else _Term(Constant(np.zeros(symbol.shape)))

    for symbol in reversed(ordered):
        if symbol not in terms and symbol not in moved:
            continue
        gradient = total(symbol)
        if labelled and symbol.label:
            named = name(gradient.whole(), f"∂/∂{symbol.label}")
            named.turn, named.is_gradient = symbol.turn, True
            gradient = _Term(named, test=gradient.test)
        if symbol in wanted:
            found[symbol] = (gradient := _Term(gradient.whole(), test=gradient.test)).values
        if not _is_elementwise(symbol):
            gradient = gradient.tested()
        elif _overflows(symbol) and np.isfinite(end.value).all():
            # The result has levelled off, as 1 / (1 + exp(800)) has, so here 0 × inf is 0.
            gradient = gradient.within(np.logical_or(symbol < _NEAR_OVERFLOW, gradient.values != 0))
        derivatives = _derivatives(symbol)
        if derivatives is None and (windows := _windows(symbol, asked)):
            terms[windows.source].append(_added_back(windows, gradient))
        elif derivatives is None:
            for source, move in _moves(symbol, gradient.whole()):
                if source in varying:
                    moved[source].append(move)
        for place, (operand, derivative) in enumerate(zip(_causes(symbol), derivatives or (), strict=False)):
            if derivative and operand in varying:
                terms[operand].append(_passed(gradient, symbol, place, derivative))
    return found | {leaf: total(leaf).whole() for leaf in dict.fromkeys(starts)}


def _is_elementwise(symbol: Symbol) -> bool:
    return isinstance(symbol, Applied) and not symbol.operation.ranges and not symbol.stated


def _overflows(symbol: Symbol) -> bool:
    return isinstance(symbol, Applied) and symbol.operation is operations.EXPONENTIAL and np.inf in symbol.value


def _passed(gradient: _Term, symbol: Symbol, place: int, derivative: Derivative) -> _Term:
    """What the gradient at a symbol becomes at one of its causes."""
    causes = _causes(symbol)
    is_choice = isinstance(symbol, Applied) and symbol.operation is operations.IF and not symbol.stated
    if is_choice and _is_elementwise(causes[place]):
        test = causes[0] if place == 1 else np.logical_not(causes[0])
        return gradient.within(test).through(gradient.values, causes[place].shape)
    return gradient.through(derivative(gradient.values, symbol, *causes), causes[place].shape)


def _added(terms: Sequence[_Term]) -> _Term:
    tests = {term.test: None for term in terms}
    if len(tests) > 1:
        total = _added([term.tested() for term in terms])
        return total if None in tests else total.within(reduce(np.logical_or, map(as_symbol, tests)))
    if len({term.divisor for term in terms}) > 1:
        terms = [_Term(term.size(), term.is_negative) for term in terms]
    is_long = len(terms) > _WRITTEN_OUT_TERMS and len({term.is_negative for term in terms}) == 1
    if is_long and (product := _one_product([term.values for term in terms])) is not None:
        return terms[0]._replace(values=product)
    total, *others = sorted(terms, key=lambda term: term.is_negative)
    for term in others:
        is_alike = term.is_negative == total.is_negative
        total = total._replace(values=total.values + term.values if is_alike else total.values - term.values)
    return total


def _one_product(terms: Sequence[Array]) -> Array | None:
    """Like products, such as a loop's weights get from each of its steps, add up to one sum over time."""
    products = [term for term in terms if isinstance(term, Applied) and term.operation in _PRODUCTS]
    kinds = {(id(term.operation), *(one.shape for one in term.operands)) for term in products}
    if len(products) < len(terms) or len(kinds) > 1:
        return None
    products.sort(key=lambda term: max((one.moment[1] for one in term.operands if one.moment), default=0))
    lines = [
        [as_numbers(one if term.operation.ranges else one[..., None]) for one in term.operands] for term in products
    ]
    return np.vecdot(*(np.concatenate(side, axis=-1) for side in zip(*lines, strict=True)))


def _summed_to(shape: tuple[int, ...], term: Array | Product) -> Array:
    """An operand that was broadcast gets the sum over its repeats."""
    factors = term[:2] if isinstance(term, Product) else [term]
    full = np.broadcast_shapes(shape, *(factor.shape for factor in factors))
    padded = (1,) * (len(full) - len(shape)) + shape
    repeated = tuple(axis - len(full) for axis, size in enumerate(padded) if size < full[axis])
    if isinstance(term, Product) and not repeated and isinstance(term.left, Constant) and (term.left.value == 1).all():
        term = as_numbers(term.right)
    elif isinstance(term, Product):
        term = contract(term.left, term.right, [axis % max(factor.ndim for factor in factors) for axis in repeated])
    elif repeated:
        term = sum_over(term, repeated)
    if term.shape == shape:
        return term
    return rearrange(lambda array: np.broadcast_to(array, padded).reshape(shape), term)


def _moves(symbol: Symbol, gradient: Symbol) -> Iterator[tuple[Symbol, _Moved]]:
    assert isinstance(symbol, Rearranged)
    for source, start in zip(symbol.sources, symbol.starts, strict=True):
        taken = np.flatnonzero((symbol.positions >= start) & (symbol.positions < start + source.size))
        if taken.size:
            yield source, _Moved(gradient, taken, symbol.positions[taken] - start)


def _copies_table(symbol: Symbol, moves: Sequence[_Moved]) -> Positions:
    """For each element, where the gradients of its copies are, after a 0 and end to end."""
    starts = np.cumsum([1, *(move.gradient.size for move in moves[:-1])])  # Place 0 holds the 0.
    taken = np.concatenate([move.taken + start for move, start in zip(moves, starts, strict=True)])
    homes = np.concatenate([move.home for move in moves])
    order, copies = np.argsort(homes, kind="stable"), np.bincount(homes, minlength=symbol.size)
    table = np.zeros((symbol.size, copies.max()), np.intp)
    table[homes[order], np.arange(len(homes)) - np.repeat(np.cumsum(copies) - copies, copies)] = taken[order]
    return table.reshape(*symbol.shape, copies.max())


def _put_back(symbol: Symbol, moves: Sequence[_Moved]) -> _Term:
    """Each element gets the sum of the gradients of its copies, and 0 if it has none."""
    table = _copies_table(symbol, moves)
    gathered = rearrange(
        lambda *arrays: np.concatenate(arrays, axis=None)[table], 0.0, *(move.gradient for move in moves)
    )
    total = np.sum(gathered, axis=-1) if table.shape[-1] > 1 else gathered[..., 0]
    return _Term(total, test=_test_of_reading(symbol, table[..., 0] > 0))


def _test_of_reading(symbol: Symbol, is_read: Array) -> Symbol | None:
    return Constant(is_read) if _is_elementwise(symbol) and not is_read.all() else None


class _Windows(NamedTuple):
    source: Symbol
    view_of: Callable[[Array], Array]


def _windows(symbol: Symbol, asked: Container[Array], depth: int = _VIEWS_OF_WINDOWS) -> _Windows | None:
    """If it is a large view that repeats elements, or is some of one, as windows with a stride are."""
    if not (isinstance(symbol, Rearranged) and symbol.is_view and is_large(symbol)):
        return None
    (source,) = symbol.sources
    is_on_the_way = depth and not (source.label or source.stated or source in asked)
    if is_on_the_way and (inner := _windows(source, asked, depth - 1)):
        windows = _Windows(inner.source, lambda array: symbol.move(inner.view_of(array)))
        blank = np.empty(inner.source.shape, bool)
        return windows if np.may_share_memory(windows.view_of(blank), blank) else None
    return _Windows(source, symbol.move) if symbol.size > source.size else None


def _added_back(windows: _Windows, gradient: _Term) -> _Term:
    """What `_put_back` gives, but its table is made only if a formula needs it."""
    (source, view_of), values = windows, as_numbers(gradient.values)
    function, like = strided.AddingBack(view_of), source.value
    copies = function(np.broadcast_to(np.int32(1), values.shape), np.empty_like(like, np.int32))

    @cache
    def table() -> Positions:
        homes = view_of(np.arange(source.size).reshape(source.shape)).ravel()
        return _copies_table(source, [_Moved(values, np.arange(values.size), homes)])

    shape = (*source.shape, most) if (most := int(copies.max())) > 1 else source.shape
    total: Symbol = Deferred(
        lambda *arrays: np.concatenate(arrays, axis=None)[table()].reshape(shape), [Constant(0.0), values], shape
    )
    with np.errstate(all="ignore"):
        value = function(values.value, np.empty_like(like, float))
    if most > 1:
        total = apply(operations.SUM, total, value=value)
    total.value, total.stated = value, Stated([values], function=function)
    return gradient._replace(values=total, test=_test_of_reading(source, copies > 0))
