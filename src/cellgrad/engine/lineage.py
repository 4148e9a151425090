"""What a result is calculated from."""

from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence

import numpy as np

from cellgrad.engine.symbols import Applied, Array, Positions, Rearranged, Symbol


class Linked(Symbol):
    """A step's state or row. At occurrence t it is `sources[choice[t]]` at `rows[t]`."""

    sources: Sequence[Symbol] = ()
    choice: Positions
    rows: Positions


class Recorded(Symbol):
    """One result of a step, for every occurrence: the first axis is time."""

    def __init__(self, value: Array, traced: Symbol, siblings: Mapping[Symbol, "Recorded"]) -> None:
        super().__init__(value)
        self.traced, self.siblings = traced, siblings


Parents = Callable[[Symbol], Sequence[Symbol]]


def parents(symbol: Symbol) -> Sequence[Symbol]:
    if isinstance(symbol, Applied):
        return symbol.operands
    if isinstance(symbol, Recorded):
        return [symbol.traced, *symbol.siblings.values()]  # Its formulas read the cells of the step's other results.
    return symbol.sources if isinstance(symbol, (Rearranged, Linked)) else ()


def in_order(symbols: Iterable[Symbol], known: Container[Symbol] = (), of: Parents = parents) -> list[Symbol]:
    """These symbols and all that they depend on, each after its parents, leaving out what is `known`."""
    ordered: list[Symbol] = []
    seen, pending = set(), [(symbol, False) for symbol in reversed(list(symbols))]
    while pending:  # A long loop is too deep for recursion.
        symbol, is_ready = pending.pop()
        if is_ready:
            ordered.append(symbol)
        elif symbol not in seen and symbol not in known:
            seen.add(symbol)
            pending.append((symbol, True))
            pending += [(parent, False) for parent in reversed(of(symbol)) if parent not in seen]
    return ordered


def lineage(symbols: Iterable[Symbol]) -> set[Symbol]:
    found: set[Symbol] = set()
    latest = set(symbols)
    while latest:
        found |= latest
        latest = set().union(*map(parents, latest)) - found
    return found


def between(leaves: Collection[Symbol], results: Iterable[Symbol], of: Parents = parents) -> list[Symbol]:
    """The calculations that lead from any of the leaves to any of the results, in order."""
    varying, ordered = set(leaves), []
    for symbol in in_order(results, set(leaves), of):
        if not varying.isdisjoint(of(symbol)):
            varying.add(symbol)
            ordered.append(symbol)
    return ordered


def viewed(symbol: Symbol, chosen: Positions | None = None) -> tuple[Symbol, Positions]:
    """What a symbol is merely a view of, and the position there of each of its elements, or of those chosen."""
    positions = np.arange(symbol.size) if chosen is None else chosen
    while isinstance(symbol, Rearranged) and len(symbol.sources) == 1 and not symbol.label:
        positions, symbol = symbol.positions[positions], symbol.sources[0]
    return symbol, positions
