"""Running a step over time: `step(state, row) -> (state, output)`.

A step is traced once. That gives the formulas of all its occurrences, and compiled it gives their values.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import chain, pairwise, repeat
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from cellgrad.engine.array_loop import ArrayLoop, Body, Picked
from cellgrad.engine.float_loop import FloatLoop, steps_to_repay
from cellgrad.engine.lineage import Linked, Recorded, in_order, parents
from cellgrad.engine.symbols import Array, Positions, Symbol, as_symbol, value_of
from cellgrad.engine.trees import Tree, leaves_of, mapped, refilled
from cellgrad.errors import InputError

State = TypeVar("State")
Output = TypeVar("Output")
Step: TypeAlias = Callable[[State, Any], tuple[State, Output]]

_STRETCH = 4096  # Steps between looks at `until` and `progress`; it also bounds the memory of a loop over floats.
_EARLY_LOOKS = (8, 64, 512)  # A run that blows up mostly does so at once, and its steps may be slow.


def scan(step: Step[State, Output], start: State, rows: Any) -> tuple[State, Output]:
    """Run `step(state, row) -> (state, output)` down the rows. Returns the last state, and the outputs stacked.

    A state, a row or an output may be a tuple or a dict of arrays. On a sheet, each step is one row.
    """
    if not callable(step):
        raise InputError(f"scan takes a function, not {type(step).__name__}. Give it without calling it.")
    lengths = {len(part) if isinstance(part, Sequence) or np.ndim(part) else 0 for part in leaves_of(rows)}
    if len(lengths) != 1 or 0 in lengths:
        raise InputError(f"scan needs rows, the same number in each array, and these have {sorted(lengths) or 'none'}.")
    state, outputs, this_scan, count = start, [], object(), lengths.pop()
    seen = set(in_order(_symbols_in((start, rows))))
    for number in range(count):
        row = refilled(rows, [part[number] for part in leaves_of(rows)])
        varying = set(_symbols_in((state, row)))
        if not isinstance(returned := step(state, row), tuple | list) or len(returned) != 2:
            raise InputError("scan's step must return two things: the next state and an output, which may be None.")
        state, output = returned
        outputs.append(output)
        seen |= varying
        for symbol in in_order(_symbols_in((state, output)), seen):
            seen.add(symbol)
            if not varying.isdisjoint(parents(symbol)):
                varying.add(symbol)
                symbol.moment = symbol.moment or (this_scan, number)
        # Only `grad` and `trace` need every step spelled out. On a page's own symbols, one stands for them all.
        if seen and not number and not any(symbol.is_argument for symbol in seen):
            scanner = Scanner(start)
            scanner.run(step, mapped(lambda part: Picked(part, np.arange(count)), rows))
            return scanner.state, scanner.steps(step).parts[0].outputs
    return state, mapped(lambda *parts: np.stack(parts), *outputs)


def _symbols_in(tree: object) -> list[Symbol]:
    parts = (part for leaf in leaves_of(tree) for part in (leaf if isinstance(leaf, list) else [leaf]))
    return [part for part in parts if isinstance(part, Symbol)]


def in_batches(rows: Tree, size: int, most: int | None = None) -> list[Tree]:
    """From rows that are `Picked` one by one, the turns of a pass: full batches, then a short one; `most` at most."""
    count = len(leaves_of(rows)[0].picks)
    end = count if most is None else min(count, most * size)
    full = end - end % size

    def batches(begin: int, end: int, size: int) -> Tree:
        return mapped(lambda feed: Picked(feed.source, feed.picks[begin:end].reshape(-1, size)), rows)

    return [batches(*span) for span in ((0, full, size), (full, end, end - full)) if span[0] < span[1]]


class Part(NamedTuple, Generic[Output]):
    """The occurrences of a step that read rows of one shape, such as the full batches or the short ones."""

    outputs: Output  # The first axis of each array counts the occurrences.
    times: Positions  # Where each comes among all the step's occurrences.


class Steps(NamedTuple, Generic[Output]):
    parts: Sequence[Part[Output]]

    def every(self, chosen: Callable[[Output], Array]) -> Array:
        """One output of every occurrence, in the order in which they ran."""
        if len(self.parts) == 1:
            return chosen(self.parts[0].outputs)
        order = np.argsort(np.concatenate([part.times for part in self.parts]))
        return np.concatenate([chosen(part.outputs) for part in self.parts])[order]


class _Kind:
    """A step on rows of one shape: its trace, its loop, and what that has given so far."""

    def __init__(self, step: Step[Any, Any], state: Any, rows: Any, record: bool, precision: DTypeLike) -> None:
        self.step, self.sources = step, [source for source, _ in leaves_of(rows)]
        self.state = [Linked(value_of(leaf)) for leaf in leaves_of(state)]
        self.row = [Linked(value_of(source)[picks[0]]) for source, picks in leaves_of(rows)]
        following, outputs = step(refilled(state, self.state), refilled(rows, self.row))
        following = leaves_of(mapped(lambda _, leaf: as_symbol(leaf), state, following))
        places: dict[Symbol, int] = {}  # Among what is kept of each occurrence.
        self.outputs = mapped(lambda leaf: places.setdefault(as_symbol(leaf), len(places)), outputs)
        self.writes = {
            leaf: places.setdefault(new, len(places))
            for leaf, (old, new) in enumerate(zip(self.state, following, strict=True))
            if record and new is not old
        }
        body = Body(self.state, self.row, following, list(places))
        self.loop: ArrayLoop | FloatLoop = ArrayLoop(body, precision)
        self._floats_from = steps_to_repay(body) if precision is float else np.inf
        # A large trace holds every intermediate array, so it is let go unless it has a further use.
        self._body = body if self._floats_from < np.inf else None
        self.traced = list(places) * record
        self.count = 0
        self.values: list[list[Array]] = []
        self.picks: list[list[Positions]] = []

    def expect(self, count: int) -> None:
        if self._body and self.count + count > self._floats_from:
            self.loop, self._body = FloatLoop(self._body), None

    def add(self, count: int, outputs: list[Array], picks: list[Positions]) -> None:
        self.count += count
        self.values.append(outputs)
        self.picks.append(picks)

    def gathered(self) -> list[Array]:
        if len(self.values) > 1:
            self.values = [[np.concatenate(parts) for parts in zip(*self.values, strict=True)]]
        return self.values[0]


class Scanner(Generic[State]):
    """`scan` for a run of several kinds of step, such as full batches, a short one and the end of an epoch.

    With `record`, its results are symbols and it cannot run on once they have been asked for. Without, they are
    plain arrays. It stops for good when the state meets `until`.
    """

    def __init__(
        self,
        start: State,
        record: bool = True,
        precision: DTypeLike = float,
        until: Callable[[State], bool] | None = None,
        progress: Callable[[int], object] | None = None,
    ) -> None:
        self._start, self._record, self._precision, self._until = start, record, precision, until
        self._progress = progress
        self._values = [value_of(leaf).astype(float) for leaf in leaves_of(start)]
        self.is_over = False
        self._kinds: dict[Hashable, _Kind] = {}
        self._timeline: list[tuple[_Kind, int]] = []
        self._records: dict[_Kind, list[Recorded]] = {}

    @property
    def values(self) -> State:
        """The state now, as plain arrays."""
        return refilled(self._start, self._values)

    def carry_on_from(self, values: State) -> None:
        self._values, self.is_over = leaves_of(values), bool(self._until and self._until(values))

    def run(self, step: Step[State, Any], *turns: object, times: int = 1) -> None:
        """Down each of the `turns`, so many times over; with none, one step.

        A turn holds a `Picked` for each part of a row. A step's turns always have the same sources.
        """
        with np.errstate(all="ignore"):  # A run may blow up. The caller looks at the values and says so.
            stretches = [stretch for rows in turns or [None] for stretch in self._stretches(step, rows, times)]
            unseen, early_looks = 0, 0 if self._timeline else len(_EARLY_LOOKS)
            for kind, rows, count in chain.from_iterable(repeat(stretches, times)):
                if self.is_over:
                    return
                self._values, outputs = kind.loop(self._values, rows, count)
                kind.add(count, outputs, [feed.picks for feed in rows] if self._record else [])
                self._timeline.append((kind, count))
                if (unseen := unseen + count) >= _STRETCH or early_looks > 0:
                    self._look(unseen)
                    unseen, early_looks = 0, early_looks - 1
            self._look(unseen)

    def _look(self, steps: int) -> None:
        if self._progress:
            self._progress(steps)
        self.carry_on_from(self.values)

    def _stretches(self, step: Step[State, Any], rows: object, times: int) -> Iterator[tuple[_Kind, list[Picked], int]]:
        feeds = leaves_of(rows)
        count = len(feeds[0].picks) if feeds else 1
        if (key := (id(step), *(feed.picks.shape[1:] for feed in feeds))) not in self._kinds:
            self._kinds[key] = _Kind(step, self.values, rows, self._record, self._precision)
        self._kinds[key].expect(count * times)
        early = _EARLY_LOOKS if self._until and times == 1 and not self._timeline else ()
        for begin, end in pairwise(sorted({*range(0, count, _STRETCH), *(min(look, count) for look in early), count})):
            stretch = [Picked(value_of(source), picks[begin:end]) for source, picks in feeds]
            yield self._kinds[key], stretch, end - begin

    def _times(self, kinds: Sequence[_Kind]) -> Positions:
        """For every occurrence of these kinds, in order, which of them it is."""
        chosen = [(kinds.index(kind), count) for kind, count in self._timeline if kind in kinds]
        return np.repeat([number for number, _ in chosen], [count for _, count in chosen])

    def steps(self, step: Step[State, Output]) -> Steps[Output]:
        kinds = [kind for kind in self._kinds.values() if kind.step is step and kind.count]
        times, parts = self._times(kinds), []
        for number, kind in enumerate(kinds):
            found: Sequence[Array] = self._recorded()[kind] if self._record else kind.gathered()
            parts.append(Part(mapped(found.__getitem__, kind.outputs), np.flatnonzero(times == number)))
        return Steps(parts)

    @property
    def state(self) -> State:
        """At the end."""
        if not self._record:
            return self.values
        last = leaves_of(self._start)
        for kind in reversed(dict.fromkeys(kind for kind, _ in reversed(self._timeline))):
            for leaf, place in kind.writes.items():
                last[leaf] = self._recorded()[kind][place][-1]
        return refilled(self._start, last)

    def _recorded(self) -> dict[_Kind, list[Recorded]]:
        if not self._records:
            self._kinds = {key: kind for key, kind in self._kinds.items() if kind.count}
            for kind in self._kinds.values():
                siblings: dict[Symbol, Recorded] = {}
                for symbol, values in zip(kind.traced, kind.gathered(), strict=True):
                    siblings[symbol] = Recorded(values, symbol, siblings)
                self._records[kind] = list(siblings.values())
                for link, source, picks in zip(kind.row, kind.sources, zip(*kind.picks, strict=True), strict=True):
                    link.sources, link.choice = [as_symbol(source)], np.broadcast_to(0, kind.count)
                    link.rows = np.concatenate(picks).reshape(kind.count, -1)
            self._link_state()
        return self._records

    def _link_state(self) -> None:
        """Point each step's state at whichever step wrote it last, or at its starting value."""
        kinds = list(self._kinds.values())
        times = self._times(kinds)
        occurrence = np.zeros_like(times)
        for number, kind in enumerate(kinds):
            occurrence[times == number] = np.arange(kind.count)
        for leaf, first in enumerate(map(as_symbol, leaves_of(self._start))):
            sources = [
                first,
                *(self._records[kind][kind.writes[leaf]] if leaf in kind.writes else first for kind in kinds),
            ]
            writes = np.array([leaf in kind.writes for kind in kinds])[times]
            # Times count from 1 here, so that 0 can mean "no step yet".
            latest = np.maximum.accumulate(np.append(0, np.where(writes, np.arange(1, len(times) + 1), 0)))[:-1]
            choice, rows = np.append(0, times + 1)[latest], np.append(0, occurrence)[latest]
            for number, kind in enumerate(kinds):
                link = kind.state[leaf]
                link.sources, link.choice, link.rows = sources, choice[times == number], rows[times == number, None]
