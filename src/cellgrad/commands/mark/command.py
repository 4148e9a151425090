"""`mark`: returned worksheets into a gradebook."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cellgrad.commands.mark.gradebook import TITLE, gradebook, steps_missed
from cellgrad.commands.mark.keys import Key, is_key, read_key
from cellgrad.commands.mark.placing import KeyRing
from cellgrad.commands.mark.reading import Unmarkable, files_in, read_saved
from cellgrad.commands.mark.returned import Student, collect, mark_all
from cellgrad.commands.results import WorkbookResult, aligned, frame, progress_bar
from cellgrad.errors import InputError, as_path
from cellgrad.layout.book import Book
from cellgrad.xlsx.files import PathLike, check_destination

if TYPE_CHECKING:
    import pandas as pd

_STEPS_PRINTED = 3


class Marked(WorkbookResult):
    def __init__(self, students: Sequence[Student], unmarked: dict[str, str]) -> None:
        self._students = students
        self.unmarked = unmarked  # Why, for each file that got no marks.
        self.passed = bool(students)

    @property
    def students(self) -> list[dict[str, Any]]:
        return [
            {
                "file": student.file,
                "name": student.name,
                "worksheet": student.key.worksheet,
                "problems": student.scores,
                "score": sum(student.scores),
                "out_of": student.out_of,
                "notes": student.notes,
            }
            for student in self._students
        ]

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each learner, with a column for each problem."""
        rows = self.students
        for row in rows:
            row |= {f"problem_{number}": score for number, score in enumerate(row.pop("problems"), 1)}
            row["notes"] = " ".join(row.pop("notes"))
        return frame(rows)

    def summary(self) -> dict[str, Any]:
        return {
            "students": self.students,
            "steps": [step._asdict() for step in steps_missed(self._students)],
            "unmarked": [{"file": file, "why": why} for file, why in self.unmarked.items()],
            "files": list(map(str, self.files)),
        }

    def __str__(self) -> str:
        rows = [[one.name or "–", one.file, f"{sum(one.scores)} / {one.out_of}"] for one in self._students]
        missed = [step for step in steps_missed(self._students) if step.wrong + step.blank][:_STEPS_PRINTED]
        lists = {
            "Missed most": [
                f"{one.step} ({one.worksheet}): {one.wrong} wrong and {one.blank} blank of {one.asked}"
                for one in missed
            ],
            "Notes": [f"{one.file}: {' '.join(one.notes)}" for one in self._students if one.notes],
            "Not marked": [f"{file}: {why}" for file, why in self.unmarked.items()],
        }
        parts = [aligned([["name", "file", "score"], *rows], left=2) if rows else "No file could be marked."]
        parts += ["\n  ".join([f"{heading}:", *lines]) for heading, lines in lists.items() if lines]
        return "\n\n".join([*parts, *(f"Wrote {path}" for path in self.files)])

    def _book(self) -> Book:
        return gradebook(self._students, self.unmarked)


def mark(folder: PathLike, keys: PathLike, *, output: PathLike | None = None, force: bool = False) -> Marked:
    """Mark the worksheets in `folder` against the keys in the folder `keys`. Subfolders of both are searched."""
    for package in ("ironcalc", "python_calamine"):
        if not find_spec(package):
            raise InputError(
                f"Marking needs {package}, which has no build for some systems. Run pip install {package}."
            )
    top, key_top = as_path(folder), as_path(keys)
    files, key_files = files_in(top), files_in(key_top)
    if key_top.resolve() in top.resolve().parents:  # Nothing that a learner hands in may serve as a key.
        key_files = [path for path in key_files if top.resolve() not in path.resolve().parents]
    if output is not None:
        check_destination(output, force)
    students, unmarked = [], {}
    with progress_bar("Marking", len(files) + len(key_files)) as progress:
        known = _keys_among(key_files, key_top, progress)
        ring, sources = KeyRing(known), [key.path for key in known]
        own = {path.resolve() for path in sources}
        for path in (path for path in files if path.resolve() not in own):
            file = path.relative_to(top)
            try:
                saved = read_saved(path)
                if next(saved.texts(), "") == TITLE == next(iter(saved.values)):  # From an earlier run.
                    continue
                students.append(collect(file, saved, ring))
            except Unmarkable as why:
                unmarked[_printable(file.as_posix())] = str(why)
            sources.append(path)
            progress(1)
    if not students and not unmarked:
        raise InputError(f"There are no worksheets in {top}. Give the folder of the returned files.")
    mark_all(students)
    for student in students:
        student.file = _printable(student.file)
    _note_repeats(students, known)
    students.sort(key=lambda student: (not student.name, student.name.casefold(), student.file))
    result = Marked(students, unmarked).made_from(*sources)
    if output is not None:
        result.to_excel(output, force=force)
    return result


def _printable(file: str) -> str:
    """An archive from another system can leave bytes in a name that are not text."""
    return file.encode(errors="replace").decode()


def _keys_among(paths: Sequence[Path], folder: Path, progress: Callable[[float], object]) -> list[Key]:
    keys = []
    for path in paths:
        with suppress(Unmarkable):  # The worksheets of a key that cannot be read are listed as having none.
            if is_key(saved := read_saved(path)):
                try:
                    keys.append(read_key(path, saved))
                except (ValueError, LookupError):
                    raise InputError(
                        f"The key {path} has been changed, or is not .xlsx. Use it as cellgrad wrote it."
                    ) from None
        progress(1)
    if not keys:
        raise InputError(f"There are no keys in {folder}. Give --keys the folder where `exercise` wrote them.")
    return keys


def _note_repeats(students: Sequence[Student], keys: Sequence[Key]) -> None:
    """The same name twice; and the same worksheet twice, where there were enough for everyone to have their own."""
    written, returned = Counter(key.title for key in keys), Counter(student.key.title for student in students)
    groups: dict[tuple[str, object], list[Student]] = defaultdict(list)
    for student in students:
        if student.name:
            groups["name", (student.name.casefold(), student.key.title)].append(student)
        if 2 * written[student.key.title] > returned[student.key.title] and written[student.key.title] > 1:
            groups["worksheet", student.key.path].append(student)
    for (what, _), group in groups.items():
        for student in group if len(group) > 1 else ():
            others = [other.file for other in group if other is not student]
            student.notes.append(f"Same {what} as {others[0]}{f' and {len(others) - 1} more' * (len(others) > 1)}.")
