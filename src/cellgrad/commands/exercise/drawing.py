"""Drawing a worksheet's problems until each is fit to set."""

from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from cellgrad.commands.exercise.topics import TOPICS
from cellgrad.engine.symbols import Array, value_of
from cellgrad.homework.questions import Questions
from cellgrad.homework.wording import DECIMALS
from cellgrad.layout.book import Book
from cellgrad.layout.page import Page
from cellgrad.maths.network import Layer

# How much of each problem is blank. The blanks grow backward from the last cell, so the rest is a worked example.
SHARES = (0, 0.3, 0.6, 1)
USUAL_LEVEL = 2
HINT_ROW = 4
_UNIT = 10.0**-DECIMALS
_LARGEST_IN_THE_HEAD = 50


class Paper(NamedTuple):
    """Which worksheet. Papers that differ in any of these have their own numbers and file names."""

    topic: str
    seed: int
    level: int = USUAL_LEVEL
    is_test: bool = False

    @property
    def _kind(self) -> list[str]:
        return [f"level {self.level}"] * (self.level != USUAL_LEVEL) + ["test"] * self.is_test

    @property
    def title(self) -> str:
        return ", ".join([TOPICS[self.topic].title, *self._kind])

    @property
    def stem(self) -> str:
        return " ".join([self.topic, str(self.seed), *self._kind])

    def random(self, problem: int, attempt: int) -> np.random.Generator:
        # A test must not repeat a practice worksheet, whose marks would confirm its answers.
        kind = [self.level, 1 + self.is_test] if self._kind else []
        return np.random.default_rng([self.seed, problem, attempt, *kind])


class Posed(NamedTuple):
    page: Page
    questions: Questions
    network: Sequence[Layer]


Accepted = dict[tuple[Paper, int], int]  # Which draw served for each problem, so that the key goes straight to it.


def pose(book: Book, paper: Paper, accepted: Accepted, sentence: str = "") -> list[Posed]:
    level, problems = TOPICS[paper.topic].at(paper.level), []
    answers: list[float] = []
    for number, share in enumerate(SHARES, 1):
        for attempt in count(accepted.get((paper, number), 0)):
            if level.preview and not _is_sound(level.preview(paper.random(number, attempt)), paper.level):
                continue
            title = f"{paper.title}: problem {number}"
            page = book.page(f"Problem {number}", title, sentence, level.columns, column_width=level.column_width)
            if not paper.is_test:
                page.skip_to(HINT_ROW)
            asked, network = level.pose(page, paper.random(number, attempt))
            if _is_sound(asked, paper.level):
                questions = Questions.of(page.sheet, asked, share)
                drawn = [blank.value for blank in questions.blanks]
                if _is_hard_to_guess(answers, drawn, questions.on_show(), paper.level):
                    problems.append(Posed(page, questions, network))
                    answers += drawn
                    accepted[paper, number] = attempt
                    break
            book.discard(page)
    return problems


def _is_sound(asked: Sequence[Array], level: int) -> bool:
    """No answer is near 0, as a flat gradient would be. Only at level 3, where a unit is off, may one be exactly 0."""
    sizes = np.abs(np.concatenate([value_of(symbol).ravel() for symbol in asked]))
    if level == 1:
        return bool(5 * _UNIT <= sizes.min() <= sizes.max() <= _LARGEST_IN_THE_HEAD)
    if level == 3:
        return bool(sizes[sizes > 0].min() >= 5 * _UNIT)
    return all(np.diff(np.sort(np.append(value_of(symbol), 0))).min() >= 5 * _UNIT for symbol in asked)


def _is_hard_to_guess(earlier: list[float], drawn: list[float], on_show: Array, level: int) -> bool:
    """Whether little is earned by one number typed everywhere, or by copying a number on show."""
    copies = [np.abs(on_show - answer).min() <= _UNIT for answer in drawn]
    if level == USUAL_LEVEL:
        return not any(copies) and bool((np.diff(np.sort(earlier + drawn)) > 1.01 * _UNIT).all())
    # Small whole numbers are too few for all to differ, and a ReLU gives 0 or passes its sum on.
    repeats = Counter(round(answer, DECIMALS) for answer in earlier + drawn if answer)
    most = 2 + len(earlier + drawn) // 15
    return 2 * sum(copies) <= len(drawn) and max(repeats.values(), default=0) <= most
