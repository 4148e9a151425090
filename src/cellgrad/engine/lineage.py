"""What a result is calculated from."""

from collections.abc import Container, Iterable, Sequence

from cellgrad.engine.runs import Linked, Recorded
from cellgrad.engine.symbols import Applied, Rearranged, Symbol


def parents(symbol: Symbol) -> Sequence[Symbol]:
    if isinstance(symbol, Applied):
        return symbol.operands
    if isinstance(symbol, Recorded):
        return [symbol.traced, *symbol.siblings.values()]  # Its formulas read the cells of the step's other results.
    return symbol.sources if isinstance(symbol, Rearranged | Linked) else ()


def lineage(symbols: Iterable[Symbol]) -> set[Symbol]:
    """These symbols, and all that they depend on."""
    seen, pending = set(), list(symbols)
    while pending:
        if (symbol := pending.pop()) not in seen:
            seen.add(symbol)
            pending += parents(symbol)
    return seen


def in_order(symbols: Iterable[Symbol], known: Container[Symbol] = ()) -> list[Symbol]:
    """The same, each after its parents and leaving out what is `known`. A long loop is too deep for recursion."""
    ordered: dict[Symbol, None] = {}
    pending = [(symbol, False) for symbol in reversed(list(symbols))]
    while pending:
        symbol, is_ready = pending.pop()
        if is_ready:
            ordered[symbol] = None
        elif symbol not in ordered and symbol not in known:
            pending += [(symbol, True), *((parent, False) for parent in reversed(parents(symbol)))]
    return list(ordered)
