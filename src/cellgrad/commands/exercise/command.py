"""`exercise`: worksheets that mark themselves, each with a separate key."""

from collections.abc import Callable
from functools import partial
from itertools import count as counting
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from cellgrad.commands.exercise.questions import Questions
from cellgrad.commands.exercise.topics import TOPICS, all_differ, is_sound
from cellgrad.commands.exercise.worksheet import DECIMALS, SHARES, Posed, answer_rows, key, problem_page, worksheet
from cellgrad.commands.options import checked_seed, whole
from cellgrad.commands.results import Result, aligned, frame, save_all
from cellgrad.errors import choose
from cellgrad.layout.book import Book
from cellgrad.xlsx.files import PathLike

if TYPE_CHECKING:
    import pandas as pd

MOST_PAIRS = 1000


def pose(book: Book, name: str, seed: int, accepted: dict[tuple[int, int], int], sentence: str = "") -> list[Posed]:
    """Draw each problem again and again, until it is sound, shows none of its own answers and repeats no answer.

    `accepted` remembers which draw served, so that the key goes straight to it.
    """
    topic, problems = TOPICS[name], []
    answers: list[float] = []
    for number, share in enumerate(SHARES, 1):
        for attempt in counting(accepted.get((seed, number), 0)):
            page = problem_page(book, topic.title, sentence, number, topic.columns, topic.column_width)
            asked = topic.pose(page, np.random.default_rng([seed, number, attempt]))
            if is_sound(asked, DECIMALS):
                questions = Questions(page.sheet, asked, share, DECIMALS)
                drawn = [blank.value for blank in questions.blanks]
                if all_differ(answers + drawn, DECIMALS) and not questions.gives_away_an_answer():
                    problems.append(Posed(page, questions))
                    answers += drawn
                    accepted[seed, number] = attempt
                    break
            book.discard(page)
    return problems


class Exercises(Result):
    def __init__(self, topic: str, seeds: range) -> None:
        self.topic, self.seeds = topic, seeds
        self.files: list[Path] = []
        self._accepted: dict[tuple[int, int], int] = {}

    def _book(self, make: Callable[..., Book], seed: int) -> Book:
        return make(
            TOPICS[self.topic].title,
            seed,
            lambda book, sentence: pose(book, self.topic, seed, self._accepted, sentence),
        )

    @property
    def table(self) -> "pd.DataFrame":
        """Every answer, with the worksheet's cell for it."""
        rows = []
        for seed in self.seeds:
            for problem in pose(Book(""), self.topic, seed, self._accepted):
                problem.questions.make_key()
                rows += [(seed, problem.page.sheet.name, *row) for row in answer_rows(problem)]
        return frame(rows, columns=["seed", "sheet", "cell", "working", "answer"])

    def summary(self) -> dict[str, Any]:
        return {"topic": self.topic, "seeds": list(self.seeds), "files": list(map(str, self.files))}

    def __str__(self) -> str:
        return (
            "\n".join(f"Wrote {path}" for path in self.files)
            or f"{len(self.seeds)} worksheet{'s' * (len(self.seeds) > 1)} on {self.topic}, not written yet."
        )

    def to_excel(self, path: PathLike, *, force: bool = False) -> list[Path]:
        """Write each worksheet and its key into the folder `path`."""
        books = {
            f"{self.topic} {seed} {make.__name__}.xlsx": partial(self._book, make, seed)
            for seed in self.seeds
            for make in (worksheet, key)
        }
        self.files = save_all(books, path, force)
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
    topic: str, *, seed: int = 0, count: int = 1, output: PathLike | None = None, force: bool = False
) -> Exercises: ...
def exercise(
    topic: str | None = None, *, seed: int = 0, count: int = 1, output: PathLike | None = None, force: bool = False
) -> Exercises | Topics:
    """`Exercises` on a topic, from `seed` upward, written into the folder `output`; with no topic, the list."""
    if topic is None:
        return Topics()
    first = checked_seed(seed)
    result = Exercises(
        choose("topic", topic, {name: name for name in TOPICS}),
        range(first, first + whole("count", count, 1, MOST_PAIRS)),
    )
    if output is not None:
        result.to_excel(output, force=force)
    return result
