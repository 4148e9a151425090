"""Running steps over time.

A step is called on arrays once per occurrence, for its values, and on symbols just once, for its
formulas. What it returns under the name of a state variable is that variable's next value.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cellgrad.engine.compiled import compile_step
from cellgrad.engine.symbols import Positions, Symbol, as_symbol, value_of

Named = dict[str, Any]


@dataclass(eq=False)
class Phase:
    """One kind of step, such as a full batch, a short batch or the end of an epoch."""

    step: Callable[[Named, Named, Named], Named]  # (state, data, settings)
    # For each name, a source and the rows of it that each occurrence reads: (occurrences, rows per step).
    data: Mapping[str, tuple[Any, Positions]] = field(default_factory=dict)
    keep: Collection[str] | None = None  # The results to record; all of them by default.


Schedule = Sequence[tuple[Phase, int]]  # Each phase in turn, so many times over.


class Linked(Symbol):
    """A step's state or data. At occurrence t it is `sources[choice[t]]` at `rows[t]`."""

    sources: Sequence[Symbol] = ()
    choice: Positions
    rows: Positions


class Recorded(Symbol):
    """One result of a step, for every occurrence: the first axis is time."""

    def __init__(self, value: Any, traced: Symbol, siblings: Mapping[Symbol, "Recorded"]) -> None:
        super().__init__(value)
        self.traced = traced
        self.siblings = siblings


class Run(NamedTuple):
    schedule: Schedule
    results: dict[Phase, Named]  # Symbols whose first axis counts the phase's occurrences.
    state: Named  # At the end, as arrays.

    def having(self, name: str) -> list[tuple[Named, Positions]]:
        """The results of each phase that gives this name, and where its steps come among theirs."""
        phases = [phase for phase, named in self.results.items() if name in named]
        kinds = _timeline(self.schedule, phases)
        return [
            (self.results[phase], np.flatnonzero(kinds == kind)[: len(self.results[phase][name])])
            for kind, phase in enumerate(phases)
        ]

    def every(self, name: str) -> Any:
        """One result of every step that gives it, in the order in which they ran."""
        parts = self.having(name)
        if len(parts) == 1:
            return parts[0][0][name]
        order = np.argsort(np.concatenate([times for _, times in parts]))
        return np.concatenate([named[name] for named, _ in parts])[order]

    def last(self, name: str) -> Symbol:
        """A state variable at the end. It has a formula only if the run kept it."""
        parts = self.having(name)
        if not parts:
            return as_symbol(self.state[name])
        return max(parts, key=lambda part: part[1].max(initial=-1))[0][name][-1]  # type: ignore[no-any-return]


class _Runner:
    """Traces one phase, then runs it and collects what it returns."""

    def __init__(self, phase: Phase, start: Named, settings: Named, occurrences: int) -> None:
        self.phase = phase
        self.state = {name: Linked(value_of(value)) for name, value in start.items()}
        self.feeds = {name: (value_of(source), rows) for name, (source, rows) in phase.data.items()}
        self.data = {name: Linked(source[rows[0]]) for name, (source, rows) in self.feeds.items()}
        results = phase.step(self.state, self.data, settings)
        self.written = {name: as_symbol(results[name]) for name in start if name in results}
        kept = results if phase.keep is None else phase.keep
        self.traced = {name: as_symbol(results[name]) for name in kept if name in results}
        self.settings = {name: value_of(value) for name, value in settings.items()}
        self.compiled = compile_step(self.state, self.data, self.written, self.traced, occurrences)
        self.values = {
            name: np.empty((occurrences, *symbol.shape), symbol.value.dtype) for name, symbol in self.traced.items()
        }
        self.done = 0

    def advance(self, state: Named, count: int) -> None:
        begin, self.done = self.done, self.done + count
        if self.compiled:
            data = {name: source[rows[begin : self.done]] for name, (source, rows) in self.feeds.items()}
            for name, values in self.compiled(state, data, count).items():
                self.values[name][begin : self.done] = values
            return
        for occurrence in range(begin, self.done):
            data = {name: source[rows[occurrence]] for name, (source, rows) in self.feeds.items()}
            results = self.phase.step(state, data, self.settings)
            for name in self.written:
                state[name] = results[name]
            for name, values in self.values.items():
                values[occurrence] = results[name]

    def record(self) -> Named:
        siblings: dict[Symbol, Recorded] = {}
        for name, symbol in self.traced.items():
            siblings.setdefault(symbol, Recorded(self.values[name][: self.done], symbol, siblings))
        for name, (source, rows) in self.phase.data.items():
            link = self.data[name]
            link.sources, link.choice, link.rows = [as_symbol(source)], np.broadcast_to(0, len(rows)), rows
        return {name: siblings[symbol] for name, symbol in self.traced.items()}


_STRETCH = 4096  # Steps between looks at `until` and `progress`; it also bounds the memory of a compiled run.


def run(
    start: Named,
    schedule: Schedule,
    settings: Named,
    until: Callable[[Named], bool] | None = None,
    progress: Callable[[int], object] | None = None,
) -> Run:
    """Run the schedule from the starting state, to its end or until the state meets `until`."""
    totals: dict[Phase, int] = {}
    for phase, count in schedule:
        totals[phase] = totals.get(phase, 0) + count
    state = {name: value_of(value) for name, value in start.items()}
    # A run may blow up. The caller looks at the values and says so.
    with np.errstate(all="ignore"):
        runners = {phase: _Runner(phase, start, settings, total) for phase, total in totals.items() if total}
        for phase, count in _stretches(schedule):
            runners[phase].advance(state, count)
            if progress:
                progress(count)
            if until and until(state):
                break
    results = {phase: runner.record() for phase, runner in runners.items()}
    if all(phase.keep is None for phase in runners):
        _link_state(start, schedule, runners, results)
    return Run(schedule, results, state)


def repeat(step: Callable[[Named, Named], Named], start: Named, settings: Named, count: int) -> Named:
    """Run one step that reads no changing data, `count` times."""
    phase = Phase(lambda state, _data, values: step(state, values))
    return run(start, [(phase, count)], settings).results[phase]


def _stretches(schedule: Schedule) -> Iterable[tuple[Phase, int]]:
    for phase, count in schedule:
        for begin in range(0, count, _STRETCH):
            yield phase, min(_STRETCH, count - begin)


def _link_state(start: Named, schedule: Schedule, runners: Mapping[Phase, _Runner], results: Any) -> None:
    """Point each step's state at whichever step wrote it last, or at its starting value."""
    phases = list(runners)
    kinds = _timeline(schedule, phases)
    occurrence = np.zeros_like(kinds)
    for kind in range(len(phases)):
        occurrence[kinds == kind] = np.arange(np.sum(kinds == kind))
    for name, value in start.items():
        first = as_symbol(value)
        sources = [first, *(results[phase].get(name, first) for phase in phases)]
        writes = np.array([name in runners[phase].written for phase in phases])[kinds]
        # Times count from 1 here, so that 0 can mean "no step yet".
        latest = np.maximum.accumulate(np.append(0, np.where(writes, np.arange(1, len(kinds) + 1), 0)))[:-1]
        choice, rows = np.append(0, kinds + 1)[latest], np.append(0, occurrence)[latest]
        for kind, phase in enumerate(phases):
            link = runners[phase].state[name]
            link.sources, link.choice, link.rows = sources, choice[kinds == kind], rows[kinds == kind, None]


def _timeline(schedule: Schedule, phases: Sequence[Phase]) -> Positions:
    """For every step of these phases, in order, which of them it belongs to."""
    chosen = [(phases.index(phase), count) for phase, count in schedule if phase in phases]
    return np.repeat([kind for kind, _ in chosen], [count for _, count in chosen])


def batched(
    step: Callable[[Named, Named, Named], Named],
    feeds: Mapping[str, tuple[Any, Positions]],
    batch_size: int,
    keep: Collection[str] | None = None,
) -> Schedule:
    """The steps of one epoch: full batches, then a short one. A feed's rows are (epochs, rows per epoch)."""
    rows_per_epoch = next(iter(feeds.values()))[1].shape[1]
    full, left_over = divmod(rows_per_epoch, batch_size)
    parts = [(slice(0, full * batch_size), batch_size, full), (slice(full * batch_size, None), left_over, 1)]
    return [
        (
            Phase(
                step, {name: (source, rows[:, part].reshape(-1, size)) for name, (source, rows) in feeds.items()}, keep
            ),
            count,
        )
        for part, size, count in parts
        if size and count
    ]


def first_steps(schedule: Schedule, steps: int) -> list[tuple[Phase, int]]:
    """The beginning of a schedule, up to and including this many steps."""
    shortened = []
    for phase, count in schedule:
        if steps == 0:
            break
        shortened.append((phase, min(count, steps)))
        steps -= min(count, steps)
    return shortened
