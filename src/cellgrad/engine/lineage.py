"""What a result is calculated from."""

from collections.abc import Iterable, Sequence

from cellgrad.engine.runs import Linked, Recorded
from cellgrad.engine.symbols import Applied, Input, Rearranged, Symbol


def _parents(symbol: Symbol) -> Sequence[Symbol]:
    if isinstance(symbol, Applied):
        return symbol.operands
    if isinstance(symbol, Recorded):
        return [symbol.traced]
    return symbol.sources if isinstance(symbol, Rearranged | Linked) else ()


def inputs_behind(symbols: Iterable[Symbol]) -> set[Symbol]:
    """The inputs among these symbols, and every one that the others depend on."""
    seen, pending = set(), list(symbols)
    while pending:
        if (symbol := pending.pop()) not in seen:
            seen.add(symbol)
            pending += _parents(symbol)
    return {symbol for symbol in seen if isinstance(symbol, Input)}
