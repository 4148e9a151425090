"""What a result is calculated from."""

from collections.abc import Iterable, Sequence

from cellgrad.engine.runs import Linked, Recorded
from cellgrad.engine.symbols import Applied, Rearranged, Symbol


def _parents(symbol: Symbol) -> Sequence[Symbol]:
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
            pending += _parents(symbol)
    return seen
