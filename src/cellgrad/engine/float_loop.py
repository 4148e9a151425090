"""A traced step, compiled to a loop over plain floats.

NumPy spends about a microsecond on a call however small the array is, so a long run of tiny steps
is ten times faster this way. The source is built from the operation table and from numbers alone.
"""

import math
from array import array
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from cellgrad.engine.array_loop import Body, Picked
from cellgrad.engine.lineage import between
from cellgrad.engine.operations import spreadsheet_round
from cellgrad.engine.symbols import Applied, Array, Rearranged, Symbol

# Rough costs in microseconds. They only choose between two ways to the same values.
_NUMPY_CALL, _FLOAT_OPERATION, _COMPILING_AN_OPERATION = 1.0, 0.04, 25.0


def _calculations(body: Body) -> list[Symbol]:
    return between([*body.state, *body.row], [*body.next_state, *body.outputs])


def steps_to_repay(body: Body) -> float:
    """From how many steps on floats are the quicker way."""
    applied = [node for node in _calculations(body) if isinstance(node, Applied)]
    work = sum(node.size for node in (*applied, *body.outputs, *body.row))
    saving = (len(applied) + len(body.outputs) + len(body.row)) * _NUMPY_CALL - work * _FLOAT_OPERATION
    if saving <= 0 or any(node.operation.python is None for node in applied):
        return math.inf
    return work * _COMPILING_AN_OPERATION / saving


class FloatLoop:
    def __init__(self, body: Body) -> None:
        self._body, source = body, _Source()
        state, row = source.declare(body.state), source.declare(body.row)
        for node in _calculations(body):
            source.calculate(node)
        lines = [*source.lines, f"record({source.listed(body.outputs)})", f"{state} = {source.listed(body.next_state)}"]
        scope: dict[str, Any] = {"sqrt": math.sqrt, "spreadsheet_round": spreadsheet_round, "inf": math.inf}
        opening = f"def loop(state, rows, record):\n {state} = state\n for {row} in rows:\n  "
        exec(opening + "\n  ".join(lines) + f"\n return {state}", scope)
        self._loop = scope["loop"]

    def __call__(self, state: Sequence[Array], rows: Sequence[Picked], count: int) -> tuple[list[Array], list[Array]]:
        columns = [column for source, picks in rows for column in source[picks].reshape(count, -1).T.tolist()]
        before = [number for part in state for number in part.ravel().tolist()]
        records = array("d")
        after = self._loop(before, zip(*columns, strict=True) if columns else [()] * count, records.extend)
        outputs = np.frombuffer(records).reshape(count, -1)
        return _split(np.array(after), self._body.state), _split(outputs, self._body.outputs)


def _split(numbers: Array, symbols: Sequence[Symbol]) -> list[Array]:
    parts, begin = [], 0
    for symbol in symbols:
        part = numbers[..., begin : begin + symbol.size].reshape(numbers.shape[:-1] + symbol.shape)
        parts.append(part.astype(bool) if symbol.dtype == bool else part)
        begin += symbol.size
    return parts


class _Source:
    """Straight-line Python, with one variable for each element of each symbol."""

    def __init__(self) -> None:
        self.names: dict[Symbol, Array] = {}
        self.lines: list[str] = []

    def of(self, symbol: Symbol) -> Array:
        if symbol in self.names:
            return self.names[symbol]
        return np.array([f"({float(number)!r})" for number in symbol.value.flat], object).reshape(symbol.shape)

    def listed(self, symbols: Iterable[Symbol]) -> str:
        return "(" + "".join(f"{name}," for symbol in symbols for name in self.of(symbol).flat) + ")"

    def declare(self, symbols: Iterable[Symbol]) -> str:
        symbols = list(symbols)
        for symbol in symbols:
            names = [f"v{len(self.names)}_{element}" for element in range(symbol.size)]
            self.names[symbol] = np.array(names, object).reshape(symbol.shape)
        return self.listed(symbols)

    def calculate(self, node: Symbol) -> None:
        if isinstance(node, Rearranged):
            pool = np.concatenate([self.of(source).ravel() for source in node.sources])
            self.names[node] = pool[node.positions].reshape(node.shape)
        elif isinstance(node, Applied):
            template, operands = str(node.operation.python), [self.of(operand) for operand in node.operands]
            if node.operation.ranges:
                lines = operands[0].reshape(node.size, -1)
                expressions = [template.format(sum="+".join(line)) for line in lines]
            else:
                expressions = [template.format(*names) for names in np.broadcast(*operands)]
            self.declare([node])
            self.lines += map("{}={}".format, self.names[node].flat, expressions)
