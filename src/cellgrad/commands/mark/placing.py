"""Which key a returned file belongs to, and where its answers are now.

The given numbers decide, since a name or a number on the file is easily changed.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.commands.mark.keys import Key, KeyProblem, code_in
from cellgrad.commands.mark.reading import Cells, Saved, Unmarkable
from cellgrad.homework.questions import Address

# Two draws of small whole numbers agree in up to about two thirds of their cells.
_SURE = 0.85
_CANDIDATES = 5
_MOST_SHIFT = 60
_SHIFT_COST, _ANSWER_WEIGHT = 0.5, 0.01  # Against 1 for each label or given number that is found.


class Placed(NamedTuple):
    """One problem in a returned file."""

    sheet: str | None  # If it is still there.
    answers: list[Address]
    changed: int  # Given numbers that are not as the key has them.
    astray: int  # Labels, likewise.
    is_shifted: bool


class Matched(NamedTuple):
    key: Key
    problems: list[Placed]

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
        # In reading order, which inserted rows and columns leave alone.
        self._runs = [_runs([value for one in key.problems for value in one.givens.values()]) for key in keys]

    def match(self, saved: Saved) -> Matched:
        numbers = [value for cells in saved.values.values() for value in cells.values() if isinstance(value, float)]
        found = _runs(numbers)
        shares = [len(runs & found) / max(len(runs), 1) for runs in self._runs]
        matches = []
        for place in np.argsort(shares)[::-1][:_CANDIDATES]:
            matches.append(matched := _matched(self._keys[place], saved))
            if not any(one.changed or one.astray or not one.sheet for one in matched.problems):
                return matched
        coded = self._by_code.get(code := code_in(saved))
        matches += [_matched(coded, saved)] if coded else []
        best = max(matches, key=lambda one: (one.agreement, one.key is coded, -sum(at.astray for at in one.problems)))
        # Another worksheet's numbers could come this near by chance, but only a copy of it would match them all.
        if best.agreement >= (1 if code and best.key is not coded else _SURE):
            return best
        if coded and any(one.sheet for one in matches[-1].problems):
            return matches[-1]
        if best.agreement >= _SURE and sum(bool(one.sheet) for one in best.problems) > 1:
            return best
        if code or any(one.sheet for one in best.problems):
            raise Unmarkable("No key has its numbers. Its key is missing, or its given numbers were changed.")
        raise Unmarkable("It is a workbook, but not one of these worksheets.")


def _runs(numbers: Sequence[float | str]) -> set[tuple[float | str, ...]]:
    return {*itertools.pairwise(numbers), *zip(numbers, numbers[1:], numbers[2:], strict=False)}


def _matched(key: Key, saved: Saved) -> Matched:
    return Matched(key, [_placed(problem, saved) for problem in key.problems])


def _placed(problem: KeyProblem, saved: Saved) -> Placed:
    titled = [name for name, cells in saved.values.items() if problem.title in cells.values()]
    sheet = problem.sheet if problem.sheet in saved.values else next(iter(titled), None)
    if sheet is None:
        return Placed(None, [], 0, 0, False)
    cells, fixed = saved.values[sheet], problem.labels | problem.givens
    moved = {at: at for at in (*fixed, *problem.steps)}
    if any(cells.get(at) != value for at, value in fixed.items()):
        rows, columns = (_shifts(fixed, problem.steps, cells, axis) for axis in (0, 1))
        moved = {(row, column): (row + rows[row], column + columns[column]) for row, column in moved}
    changed, astray = (
        sum(not _is_same(cells.get(moved[at]), value) for at, value in part.items())
        for part in (problem.givens, problem.labels)
    )
    answers = [moved[at] for at in problem.steps]
    return Placed(sheet, answers, changed, astray, answers != list(problem.steps))


def _is_same(found: float | str | None, value: float | str) -> bool:
    """Some programs save 15 digits."""
    return math.isclose(found, value) if isinstance(found, float) and isinstance(value, float) else found == value


def _shifts(fixed: Cells, blanks: Collection[Address], cells: Cells, axis: int) -> dict[int, int]:
    """How far each row, or each column, has moved: the shifts that find the most in its place, with fewest changes."""

    def by_line(content: Cells) -> dict[int, Counter[float | str]]:
        lines: dict[int, Counter[float | str]] = defaultdict(Counter)
        for at, value in content.items():
            lines[at[axis]][value] += 1
        return lines

    wanted, found, asked = by_line(fixed), by_line(cells), {at[axis] for at in blanks}
    lines, shifts = sorted(wanted.keys() | asked), np.arange(-_MOST_SHIFT, _MOST_SHIFT + 1)
    has_numbers = {line for line, content in found.items() if float in map(type, content)}
    # Worksheets that are unlike the key are far more common than moved ones, so staying put wins a tie.
    totals, trail = -1e-6 * np.abs(shifts), []
    for line in lines:
        gains = np.zeros(len(shifts))
        for other, content in found.items():
            if abs(other - line) <= _MOST_SHIFT:
                # A given number is weak evidence, since the same few recur.
                shared = sum(1 if isinstance(value, str) else 0.2 for value in wanted[line] if value in content)
                gains[other - line + _MOST_SHIFT] = shared + _ANSWER_WEIGHT * (line in asked and other in has_numbers)
        stays = totals >= totals.max() - _SHIFT_COST
        trail.append(np.where(stays, np.arange(len(shifts)), totals.argmax()))
        totals = np.maximum(totals, totals.max() - _SHIFT_COST) + gains
    chosen, result = int(totals.argmax()), {}
    for line, earlier in zip(reversed(lines), reversed(trail), strict=True):
        result[line], chosen = int(shifts[chosen]), int(earlier[chosen])
    return result
