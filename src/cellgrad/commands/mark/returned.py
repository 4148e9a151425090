"""Marking returned files. Each gives its answers and a name; all else comes from its key."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cellgrad.commands.mark.calculating import Job, calculate_all
from cellgrad.commands.mark.keys import Key, is_key
from cellgrad.commands.mark.placing import KeyRing
from cellgrad.commands.mark.reading import Saved, Unmarkable
from cellgrad.errors import InputError
from cellgrad.homework import wording
from cellgrad.homework.marking import UNANSWERED
from cellgrad.layout import theme

Place = tuple[str, int, int]

_LONGEST_NAME, _NAME_COLUMNS = 80, 4
# What IronCalc makes of a formula that it does not understand. The learner's own program did.
_NOT_UNDERSTOOD = ("#NAME?", "#N/IMPL", "#ERROR!", "#SPILL!")


class Answer(NamedTuple):
    step: str
    is_right: bool
    is_blank: bool


@dataclass
class Student:
    file: str  # Within the folder.
    name: str
    key: Key
    notes: list[str]
    places: list[list[Place]]  # Of each problem's answers in the file; none if its sheet is gone.
    typed: dict[Place, float | str]
    recalculation: Job | None  # If any answer is a formula.
    answers: list[list[Answer]] = field(default_factory=list)

    @property
    def scores(self) -> list[int]:
        return [sum(answer.is_right for answer in problem) for problem in self.answers]

    @property
    def out_of(self) -> int:
        return sum(map(len, self.answers))


def collect(file: Path, saved: Saved, keys: KeyRing) -> Student:
    if is_key(saved):
        raise Unmarkable("It is a key, not a worksheet.")
    key, placed = keys.match(saved)
    places = [[(one.sheet, *at) for at in one.answers] if one.sheet else [] for one in placed]
    every = [place for problem in places for place in problem]
    typed = {place: saved.values[place[0]][place[1:]] for place in every if place[1:] in saved.values[place[0]]}
    formulas = [place for place in every if place[1:] in saved.formulas[place[0]]]
    notes = [f"{problem.sheet} is missing." for problem, one in zip(key.problems, placed, strict=True) if not one.sheet]
    if changed := sum(one.changed for one in placed):
        notes.append(f"{changed} given number{'s differ' if changed > 1 else ' differs'} from the key.")
    if any(one.is_shifted for one in placed):
        notes.append("Rows or columns were inserted or deleted.")
    if any(one.astray for one in placed):
        notes.append("Labels were changed or moved: look for answers out of place.")
    job = Job(saved.values, saved.formulas, formulas) if formulas else None
    return Student(file.as_posix(), _name_in(saved), key, notes, places, typed, job)


def _name_in(saved: Saved) -> str:
    """The first thing to the right of its label, in case a column was inserted between them."""
    for cells in saved.values.values():
        for row, column in (at for at, value in cells.items() if value == wording.NAME_LABEL):
            name = next(
                (value for at, value in cells.items() if at[0] == row and 0 < at[1] - column <= _NAME_COLUMNS), ""
            )
            return " ".join((name if isinstance(name, str) else f"{name:.15g}").split())[:_LONGEST_NAME]
    return ""


def mark_all(students: Sequence[Student]) -> None:
    _recalculate([(student, student.recalculation) for student in students if student.recalculation])
    results = calculate_all(list(map(_marking_job, students)))
    for student, result in zip(students, results, strict=True):
        if result is None:
            raise InputError(f"IronCalc could not calculate the key {student.key.path}. Use it as cellgrad wrote it.")
        found = iter(result)
        student.answers = [
            [Answer(step, next(found) == theme.RIGHT_MARK, next(found) == UNANSWERED) for step in one.steps.values()]
            for one in student.key.problems
        ]


def _recalculate(students: Sequence[tuple[Student, Job]]) -> None:
    """A typed formula stands for what it gives in the learner's own file, where it can read no more than they could."""
    for (student, job), values in zip(students, calculate_all([job for _, job in students]), strict=True):
        lost = 0
        for place, value in zip(job.wanted, values or [_NOT_UNDERSTOOD[0]] * len(job.wanted), strict=True):
            if value in _NOT_UNDERSTOOD and place in student.typed:
                continue
            lost += value in _NOT_UNDERSTOOD
            student.typed[place] = value if type(value) is float else str(value)
        if lost:
            student.notes.append(f"{lost} typed formula{'s' * (lost > 1)} could not be calculated.")


def _marking_job(student: Student) -> Job:
    job = Job({}, {}, [])
    for problem, places in zip(student.key.problems, student.places, strict=True):
        answers = {
            at: student.typed[place] for at, place in zip(problem.steps, places, strict=False) if place in student.typed
        }
        job.values[problem.sheet] = problem.givens | answers
        job.formulas[problem.sheet] = problem.scheme.formulas
        for pair in zip(problem.scheme.marks, problem.scheme.findings, strict=True):
            job.wanted.extend((problem.sheet, *at) for at in pair)
    return job
