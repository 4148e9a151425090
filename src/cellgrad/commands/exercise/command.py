"""`exercise`: worksheets that mark themselves, each with a separate key."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from cellgrad.commands.exercise.drawing import USUAL_LEVEL, Accepted, Paper
from cellgrad.commands.exercise.topics import TOPICS
from cellgrad.commands.exercise.worksheet import answer_rows, answered, key, worksheet
from cellgrad.commands.options import checked_seed, whole
from cellgrad.commands.results import Result, aligned, check_folder, frame, packed
from cellgrad.commands.second_core import on_two_cores
from cellgrad.errors import choose
from cellgrad.layout.book import Book
from cellgrad.xlsx.files import PathLike, replacing

if TYPE_CHECKING:
    import pandas as pd

MOST_PAIRS = 1000


def _contents(paper: Paper) -> list[bytes]:
    accepted: Accepted = {}
    return [packed(make(paper, accepted)) for make in (worksheet, key)]


class Exercises(Result):
    def __init__(self, topic: str, seeds: range, level: int, no_marks: bool, keys: PathLike | None) -> None:
        self.topic, self.seeds, self.level, self.no_marks = topic, seeds, level, no_marks
        self.files: list[Path] = []
        self._keys = keys
        self._papers = [Paper(topic, seed, level, no_marks) for seed in seeds]
        self._accepted: Accepted = {}

    @property
    def table(self) -> "pd.DataFrame":
        """Every answer, with the worksheet's cell for it."""
        rows = [
            (paper.seed, problem.page.sheet.name, *row)
            for paper in self._papers
            for problem in answered(Book(""), paper, self._accepted)
            for row in answer_rows(problem)
        ]
        return frame(rows, columns=["seed", "sheet", "cell", "working", "answer"])

    def summary(self) -> dict[str, Any]:
        kind = {"topic": self.topic, "level": self.level, "no_marks": self.no_marks}
        return kind | {"seeds": list(self.seeds), "files": list(map(str, self.files))}

    def __str__(self) -> str:
        return (
            "\n".join(f"Wrote {path}" for path in self.files)
            or f"{len(self.seeds)} worksheet{'s' * (len(self.seeds) > 1)} on {self.topic}, not written yet."
        )

    def to_excel(self, path: PathLike, *, force: bool = False) -> list[Path]:
        """Write the worksheets into the folder `path`, and the keys too unless they were given a folder."""
        folders = {worksheet: path, key: path if self._keys is None else self._keys}
        paths = {
            make: check_folder(folder, [f"{paper.stem} {make.__name__}.xlsx" for paper in self._papers], force)
            for make, folder in folders.items()
        }
        pairs = list(zip(paths[worksheet], paths[key], strict=True))
        with on_two_cores(_contents, self._papers) as contents:
            for path, content in zip(chain(*pairs), chain.from_iterable(contents), strict=True):
                with replacing(path, force) as stream:
                    stream.write(content)
        self.files = list(chain(*pairs))
        return self.files


class Topics(Result):
    def summary(self) -> dict[str, Any]:
        return {"topics": [{"topic": name, "about": topic.title} for name, topic in TOPICS.items()], "files": []}

    @property
    def table(self) -> "pd.DataFrame":
        return frame(self.summary()["topics"])

    def __str__(self) -> str:
        return (
            aligned([[name, topic.title] for name, topic in TOPICS.items()], left=2)
            + "\n\nWrite a pair with, for example: cellgrad exercise forward"
        )


@overload
def exercise() -> Topics: ...
@overload
def exercise(
    topic: str,
    *,
    seed: int = 0,
    count: int = 1,
    level: int = USUAL_LEVEL,
    no_marks: bool = False,
    keys: PathLike | None = None,
    output: PathLike | None = None,
    force: bool = False,
) -> Exercises: ...
def exercise(
    topic: str | None = None,
    *,
    seed: int = 0,
    count: int = 1,
    level: int = USUAL_LEVEL,
    no_marks: bool = False,
    keys: PathLike | None = None,
    output: PathLike | None = None,
    force: bool = False,
) -> Exercises | Topics:
    """`Exercises` on a topic, from `seed` upward, written into the folder `output`; with no topic, the list."""
    if topic is None:
        return Topics()
    first = checked_seed(seed)
    result = Exercises(
        choose("topic", topic, {name: name for name in TOPICS}),
        range(first, first + whole("count", count, 1, MOST_PAIRS)),
        whole("level", level, 1, 3),
        bool(no_marks),
        keys,
    )
    if output is not None:
        result.to_excel(output, force=force)
    return result
