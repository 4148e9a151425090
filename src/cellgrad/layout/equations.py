"""The equation under a traced block."""

from collections.abc import Container, Mapping
from typing import NamedTuple

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.lineage import viewed
from cellgrad.engine.operations import Spelling
from cellgrad.engine.simplified import with_infinities
from cellgrad.engine.symbols import Applied, Constant, Input, Rearranged, Symbol

_LONGEST_EQUATION = 70
_PART, _TURNED = (Spelling("", "", suffix, operations.POWER) for suffix in ("[…]", "ᵀ"))


class _Words(NamedTuple):
    text: str
    precedence: int = operations.ATOM


class Equations:
    """A block's calculation in terms of the other blocks' labels."""

    def __init__(self, labels: Mapping[Symbol, str], copies: Container[Symbol]) -> None:
        self._labels, self._copies = labels, copies

    def of(self, symbol: Symbol) -> str:
        if isinstance(symbol, Input | Constant) or symbol.equation:
            return symbol.equation
        words = self._worded(symbol, symbol).text
        if symbol in self._copies:
            words = f"{words.removesuffix('[…]')}, rearranged"
        return "= " + (words if len(words) <= _LONGEST_EQUATION else words[: _LONGEST_EQUATION - 1] + "…")

    def _worded(self, symbol: Symbol, reader: Symbol) -> _Words:
        if symbol is not reader and symbol in self._labels:
            when = ""
            if symbol.moment and reader.moment and symbol.moment[0] == reader.moment[0]:
                when = {-1: "previous ", 1: "next "}.get(symbol.moment[1] - reader.moment[1], "")
            return _Words(when + self._labels[symbol])
        if isinstance(symbol, Rearranged):
            return self._moved(symbol, reader)
        if not isinstance(symbol, Applied):
            values = with_infinities(symbol.value)
            if (values == values.flat[0]).all():
                return _Words(f"{values.flat[0]:.6g}".replace("inf", "∞").replace("-", "−"))
            return _Words("mask" if values.dtype == bool or np.isinf(values).any() else "constants")
        if symbol.operation is operations.IF_ERROR:
            return self._worded(symbol.operands[0], reader)
        if symbol.operation is operations.DOT:
            return self._product(symbol, reader)
        return _spelled(symbol.operation.printed, *(self._worded(operand, reader) for operand in symbol.operands))

    def _moved(self, symbol: Rearranged, reader: Symbol) -> _Words:
        sources = sorted(symbol.sources, key=lambda source: isinstance(source, Constant))
        parts = list(dict.fromkeys(self._worded(source, reader) for source in sources))
        if len(sources) == 2 and isinstance(sources[1], Constant) and sources[1].size == 1:
            return _Words(f"{parts[0].text} padded with {parts[1].text}", operations.COMPARISON)
        if len(sources) > 1:
            return _Words(f"join({', '.join(part.text for part in parts)})")
        numbered = np.arange(sources[0].size).reshape(sources[0].shape)
        if not np.bincount(symbol.positions, minlength=numbered.size).all():
            return _spelled(_PART, parts[0])
        is_turned = numbered.ndim == 2 and np.array_equal(symbol.positions.reshape(symbol.shape), numbered.T)
        return _spelled(_TURNED, parts[0]) if is_turned else parts[0]

    def _product(self, symbol: Applied, reader: Symbol) -> _Words:
        """A product of matrices or vectors as in a book; any other as a sum."""
        left, right = symbol.operands
        if left is right:
            return _spelled(operations.SUM.printed, _spelled(operations.SQUARE.printed, self._worded(left, reader)))
        is_of_matrices = left.size == left.shape[-1] or left.shape[-2] == 1 or right.size == right.shape[-1]
        is_of_matrices &= symbol.size * left.shape[-1] ** 2 == left.size * right.size
        factors = [self._factor(operand, axis, reader) for operand, axis in ((left, 1), (right, 0))]
        if is_of_matrices and factors[0] and factors[1]:
            return _spelled(operations.MULTIPLY.printed._replace(separator=" · "), factors[0], factors[1])
        terms = _spelled(operations.MULTIPLY.printed, self._worded(left, reader), self._worded(right, reader))
        return _spelled(operations.SUM.printed, terms)

    def _factor(self, operand: Symbol, axis: int, reader: Symbol) -> _Words | None:
        """If its lines are a matrix's rows or columns: that matrix, turned so that they run along this axis."""
        if operand.size == operand.shape[-1] and operand not in self._labels:
            return self._worded(operand, reader)
        base, positions = viewed(operand)
        numbered = np.arange(base.size).reshape(base.shape)
        for along, lines in enumerate((numbered.T, numbered) if base.ndim == 2 else ()):
            if np.array_equal(positions.reshape(-1, operand.shape[-1]), lines):
                return self._worded(base, reader) if along == axis else _spelled(_TURNED, self._worded(base, reader))
        return None


def _spelled(form: Spelling, *operands: _Words) -> _Words:
    terms = [f"({text})" if form.needs_brackets(place, binds) else text for place, (text, binds) in enumerate(operands)]
    # A suffix binds as a name does.
    binds = operations.ATOM if form in (_PART, _TURNED) else form.precedence
    return _Words(form.opening + form.separator.join(terms) + form.closing, binds)
