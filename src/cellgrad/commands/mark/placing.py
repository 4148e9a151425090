"""Which key a returned file belongs to, and where its answers are now.

The given numbers decide, since a name or a number on the file is easily changed.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.commands.mark.keys import Key, KeyProblem, code_in
from cellgrad.commands.mark.reading import Cells, Saved, Unmarkable
from cellgrad.engine.symbols import Array
from cellgrad.homework.questions import Address

# Two draws of small whole numbers agree in up to about two thirds of their cells.
_SURE = 0.85
_CANDIDATES, _UNLIKE = 5, 0.5  # How many keys are tried, and the likeness below which no more are.
_MOST_SHIFT = 60
_SHIFTS = np.arange(-_MOST_SHIFT, _MOST_SHIFT + 1)
# These are against 1 for each label or given number that is found. From one shift to another, an insertion costs
# little. A deletion costs more, or an unanswered line would borrow its neighbour's numbers.
_ANSWER_WEIGHT = 0.2
_STEPS = _SHIFTS - _SHIFTS[:, None]
_CHANGE_COSTS = 0.1 * (_STEPS > 0) + 2.5 * (_STEPS < 0) + 0.001 * np.abs(_STEPS)


class Located(NamedTuple):
    """One problem in a returned file."""

    sheet: str | None  # If it is still there.
    answers: list[Address]
    changed: int  # Given numbers that are not as the key has them.
    astray: int  # Labels, likewise.
    is_shifted: bool


class Matched(NamedTuple):
    key: Key
    problems: list[Located]

    @property
    def agreement(self) -> float:
        """Over the sheets that are there."""
        pairs = [
            (len(problem.givens), at.changed)
            for problem, at in zip(self.key.problems, self.problems, strict=True)
            if at.sheet
        ]
        givens, changed = np.sum([(0, 0), *pairs], axis=0)
        return float(1 - changed / givens) if givens else 0


class KeyRing:
    def __init__(self, keys: Sequence[Key]) -> None:
        self._keys = keys
        self._by_code = {key.code: key for key in keys if key.code}
        self._traits = [_traits({one.sheet: one.givens for one in key.problems}) for key in keys]

    def match(self, saved: Saved) -> Matched:
        found = _traits(saved.values)
        shares = [
            max(len(wanted & there) / max(len(wanted), 1) for wanted, there in zip(traits, found, strict=True))
            for traits in self._traits
        ]
        matches = []
        for place in np.argsort(shares)[::-1][:_CANDIDATES]:
            matches.append(matched := _matched(self._keys[place], saved))
            if not any(one.changed or one.astray or not one.sheet for one in matched.problems):
                return matched
            if shares[place] < _UNLIKE:
                break
        coded = self._by_code.get(code := code_in(saved))
        matches += [_matched(coded, saved)] if coded else []
        best = max(matches, key=lambda one: (one.agreement, one.key is coded, -sum(at.astray for at in one.problems)))
        # Without a code to go by, a near miss may be the same seed as another release drew it.
        if best.agreement >= (_SURE if coded or code == best.key.code else 1):
            return best
        if coded and any(one.sheet for one in matches[-1].problems) and (best.key is coded or best.agreement < _UNLIKE):
            return matches[-1]
        if code or any(one.sheet for one in best.problems):
            raise Unmarkable("No key has its numbers. Its key is missing, or its given numbers were changed.")
        raise Unmarkable("It is a workbook, but not one of these worksheets.")


def _traits(sheets: dict[str, Cells]) -> tuple[set[Hashable], set[Hashable]]:
    """The numbers in their places; and in runs of three, most of which inserted rows and columns leave alone."""
    placed = [
        (name, at, value) for name, cells in sheets.items() for at, value in cells.items() if type(value) is float
    ]
    numbers = [value for *_, value in placed]
    return set(placed), set(zip(numbers, numbers[1:], numbers[2:], strict=False))


def _matched(key: Key, saved: Saved) -> Matched:
    return Matched(key, [_placed(problem, saved) for problem in key.problems])


def _placed(problem: KeyProblem, saved: Saved) -> Located:
    titled = [name for name, cells in saved.values.items() if problem.title in cells.values()]
    sheet = problem.sheet if problem.sheet in saved.values else next(iter(titled), None)
    if sheet is None:
        return Located(None, [], 0, 0, False)
    cells, fixed = saved.values[sheet], problem.labels | problem.givens

    def lost(part: Cells, places: dict[Address, Address]) -> int:
        return sum(not _is_same(cells.get(places[at]), value) for at, value in part.items())

    moved = {at: at for at in (*fixed, *problem.steps)}
    if lost(fixed, moved):
        moved = min(moved, _moved(fixed, problem.steps, cells), key=lambda places: lost(fixed, places))
    changed, astray = lost(problem.givens, moved), lost(problem.labels, moved)
    answers = [moved[at] for at in problem.steps]
    return Located(sheet, answers, changed, astray, answers != list(problem.steps))


def _is_same(found: float | str | None, value: float | str) -> bool:
    """Some programs save 15 digits."""
    return math.isclose(found, value) if isinstance(found, float) and isinstance(value, float) else found == value


def _moved(fixed: Cells, blanks: Collection[Address], cells: Cells) -> dict[Address, Address]:
    """Where each cell is now. Rows are told by what they hold, then columns by what they hold in those rows."""
    places: dict[float | str, list[Address]] = defaultdict(list)
    for at, value in cells.items():
        places[value].append(at)
    numbers = [at for at, value in cells.items() if isinstance(value, float)]
    # Where each cell might have gone, and how much finding it there would prove.
    clues = [(at, places[value], 1.0) for at, value in fixed.items()] + [(at, numbers, _ANSWER_WEIGHT) for at in blanks]
    shifts: list[dict[int, int] | None] = [None, None]
    for axis in (0, 1, 0):
        across = shifts[1 - axis]
        gains: dict[int, Array] = defaultdict(lambda: np.zeros(len(_SHIFTS)))
        for at, candidates, weight in clues:
            line = None if across is None else at[1 - axis] + across[at[1 - axis]]
            found = {other[axis] - at[axis] for other in candidates if line in (None, other[1 - axis])}
            gains[at[axis]][[shift + _MOST_SHIFT for shift in found if abs(shift) <= _MOST_SHIFT]] += weight
        shifts[axis] = _best_shifts(gains)
    rows, columns = filter(None, shifts)
    return {(row, column): (row + rows[row], column + columns[column]) for (row, column), _, _ in clues}


def _best_shifts(gains: dict[int, Array]) -> dict[int, int]:
    """For each row or column, given what each shift would find there: the most found, with the fewest changes."""
    lines, trail = sorted(gains), []
    totals = -_CHANGE_COSTS[_MOST_SHIFT]
    for line in lines:
        options = totals[:, None] - _CHANGE_COSTS
        trail.append(options.argmax(axis=0))
        totals = options.max(axis=0) + gains[line]
    chosen, result = int(totals.argmax()), {}
    for line, earlier in zip(reversed(lines), reversed(trail), strict=True):
        result[line], chosen = int(_SHIFTS[chosen]), int(earlier[chosen])
    return result
