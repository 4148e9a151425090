"""A traced step, compiled to straight-line NumPy.

Every array has its buffer before the first step, and every view is taken then, so a step is a list of calls that
allocate nothing. A buffer is used again once its last reader is done, which keeps a step in the processor's cache.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from cellgrad.engine import operations
from cellgrad.engine.lineage import between, parents
from cellgrad.engine.strided import WORTHWHILE, laid_out, outermost_first
from cellgrad.engine.symbols import Applied, Array, Constant, Positions, Rearranged, Symbol

_FLUSHED_EVERY = 64  # Steps.
_CACHE_LINE = 64  # Bytes.


@dataclass(frozen=True)
class Picked:
    """Rows that are never gathered all at once: step t reads `source[picks[t]]`."""

    source: Array
    picks: Positions

    def __iter__(self) -> Iterator[Array]:
        return iter((self.source, self.picks))


class Body(NamedTuple):
    """One step, traced."""

    state: Sequence[Symbol]
    row: Sequence[Symbol]
    next_state: Sequence[Symbol]
    outputs: Sequence[Symbol]


def _operands(symbol: Symbol) -> Sequence[Symbol]:
    return symbol.stated.operands if symbol.stated and symbol.stated.function else parents(symbol)


def _form(symbol: Symbol) -> object:
    return symbol.shape, symbol.dtype, symbol.value.strides


def _like(symbol: Symbol, memory: Array) -> Array:
    """Flat memory as an array that lies as the symbol's values do."""
    if symbol.ndim > 2:
        return laid_out(memory, symbol.shape, outermost_first(symbol.value))
    return memory.reshape(symbol.shape, order="F" if symbol.value.flags.f_contiguous else "C")


def _aligned(symbol: Symbol, dtype: np.dtype[Any]) -> Array:
    """A buffer that lies as the symbol's values do, and starts on a cache line, which NumPy's own need not."""
    size = symbol.size * dtype.itemsize
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    begin = -memory.ctypes.data % _CACHE_LINE
    return _like(symbol, memory[begin : begin + size].view(dtype))


def _is_join(symbol: Symbol) -> bool:
    """Whether it is vectors of numbers, end to end."""
    if not isinstance(symbol, Rearranged) or len(symbol.sources) == 1 or symbol.stated:
        return False
    are_vectors = all(part.ndim == 1 and part.dtype == float for part in (symbol, *symbol.sources))
    return are_vectors and np.array_equal(symbol.positions, np.arange(sum(part.size for part in symbol.sources)))


def _store(out: Array, function: Callable[..., Any], *operands: Array) -> None:
    out[...] = function(*operands)


def _copy(node: Rearranged, arrays: Sequence[Array], out: Array) -> Callable[[], object]:
    """A reshape that NumPy would have to copy for goes straight into its buffer."""
    if node.axes_in_order is not None:
        place = out.transpose(node.axes_in_order).reshape(arrays[0].shape)
        if np.may_share_memory(place, out):
            return partial(np.copyto, place, arrays[0])
    return partial(_store, out, node.move, *arrays)


def _masking(node: Applied, arrays: Sequence[Array], out: Array) -> Callable[[], object] | None:
    """A number or else 0, as a product of its bits and the test. np.where stalls on a test that it cannot foresee."""
    if node.operation is not operations.IF or node.size < WORTHWHILE:
        return None
    test, kept, otherwise = arrays
    is_zero = isinstance(node.operands[2], Constant) and not otherwise.ndim and not any(otherwise.tobytes())
    if not (is_zero and test.dtype == bool and kept.dtype == out.dtype and out.dtype.kind == "f"):
        return None
    return partial(np.multiply, test, kept.view(bits := f"i{out.itemsize}"), out=out.view(bits))


class _Program:
    """A buffer for each symbol, and the calls that fill them."""

    def __init__(self, body: Body, precision: DTypeLike) -> None:
        self._body, self._precision = body, np.dtype(precision)
        self.calls: list[Callable[[], object]] = []
        self._arrays = {leaf: _aligned(leaf, self._dtype(leaf)) for leaf in (*body.state, *body.row)}
        results = [*body.next_state, *body.outputs]
        nodes = between(list(self._arrays), results, _operands)
        self._readers = Counter([*results, *(operand for node in nodes for operand in _operands(node))])
        self._owners = {leaf: leaf for leaf in self._arrays}  # Whose buffer each array lies in.
        self._free: dict[object, list[Array]] = defaultdict(list)
        self._places: dict[Symbol, Array] = {}
        for node in filter(_is_join, nodes):
            self._make_room(node)
        for node in nodes:
            self._calculate(node)

    def _make_room(self, join: Symbol) -> None:
        """Vectors that are to be joined are calculated where they will lie."""
        self._places[join] = out = _aligned(join, self._precision)
        sizes = np.cumsum([part.size for part in parents(join)])
        for part, place in zip(parents(join), np.split(out, sizes[:-1]), strict=True):
            while isinstance(part, Rearranged) and part.axes_in_order is not None:
                part = part.sources[0]
            self._places.setdefault(part, _like(part, place))

    def _dtype(self, symbol: Symbol) -> np.dtype[Any]:
        return self._precision if symbol.dtype == float else symbol.dtype

    def array(self, symbol: Symbol) -> Array:
        if symbol not in self._arrays:  # It is the same at every step.
            self._arrays[symbol] = symbol.value.astype(self._dtype(symbol), copy=False)
        return self._arrays[symbol]

    def _calculate(self, node: Symbol) -> None:
        operands = _operands(node)
        arrays = [self.array(operand) for operand in operands]
        stated = node.stated and node.stated.function
        moved = node.move(*arrays) if isinstance(node, Rearranged) and len(arrays) == 1 and not stated else None
        if moved is not None and np.may_share_memory(moved, arrays[0]):
            self._arrays[node], self._owners[node] = moved, self._owners[operands[0]]
            self._readers[self._owners[node]] += self._readers[node] - 1
            return
        may_overlap = not stated  # A product is not calculated element by element.
        self._release(operands if may_overlap else ())
        self._arrays[node], self._owners[node] = (out := self._buffer(node)), node
        self._release(() if may_overlap else operands)
        if stated:
            self.calls.append(partial(stated, *arrays, out=out))
        elif isinstance(node, Rearranged) and _is_join(node):
            pairs = zip(arrays, np.split(out, node.starts[1:]), strict=True)
            self.calls += [
                partial(np.copyto, place, part)
                for part, place in pairs
                if part.__array_interface__ != place.__array_interface__
            ]
        elif isinstance(node, Rearranged):
            self.calls.append(_copy(node, arrays, out))
        elif isinstance(node, Applied) and (masking := _masking(node, arrays, out)):
            self.calls.append(masking)
        elif isinstance(node, Applied):
            takes_out = isinstance(function := node.operation.function, np.ufunc)
            self.calls.append(
                partial(function, *arrays, out=out) if takes_out else partial(_store, out, function, *arrays)
            )

    def _release(self, operands: Sequence[Symbol]) -> None:
        for owner in (self._owners[operand] for operand in operands if operand in self._owners):
            self._readers[owner] -= 1
            if not self._readers[owner] and isinstance(owner, Applied | Rearranged) and owner not in self._places:
                self._free[_form(owner)].append(self._arrays[owner])

    def _buffer(self, node: Symbol) -> Array:
        if node in self._places:
            return self._places[node]
        for old, new in zip(self._body.state, self._body.next_state, strict=True):
            if new is node and not self._readers[old]:
                return self._arrays[old]
        free = self._free[_form(node)]
        return free.pop() if free else _aligned(node, self._dtype(node))


class ArrayLoop:
    def __init__(self, body: Body, precision: DTypeLike) -> None:
        program = _Program(body, precision)
        self._calls, self._flushes = program.calls, precision == np.float32
        self._buffers = [[program.array(symbol) for symbol in part] for part in body]

    def __call__(self, state: Sequence[Array], rows: Sequence[Picked], count: int) -> tuple[list[Array], list[Array]]:
        """The state after `count` steps, and each output of every step."""
        held, row, following, outputs = self._buffers
        for buffer, value in zip(held, state, strict=True):
            buffer[...] = value
        carried = [(old, new) for old, new in zip(held, following, strict=True) if old is not new]
        records = [np.empty((count, *output.shape), output.dtype) for output in outputs]
        feeds, kept = list(zip(row, rows, strict=True)), list(zip(records, outputs, strict=True))
        for step in range(count):
            for buffer, rows_of in feeds:
                buffer[...] = rows_of.source[rows_of.picks[step]]
            for call in self._calls:
                call()
            for record, output in kept:
                record[step] = output
            for old, new in [(old, new.copy()) for old, new in carried]:  # One may be a view of another.
                old[...] = new
            if self._flushes and step % _FLUSHED_EVERY == 0:
                for buffer in held:  # On denormal numbers, many processors are a hundred times slower.
                    buffer *= np.abs(buffer) > 1e-30
        return [buffer.copy() for buffer in held], records
