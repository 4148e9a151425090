"""`show`: a lesson's steps, with the numbers filled in."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, overload

from cellgrad.commands.results import Result, WorkbookResult, aligned, frame
from cellgrad.engine.worked import WrittenOut, worked_step
from cellgrad.errors import choose
from cellgrad.layout.book import Book
from cellgrad.layout.page import Page, Told
from cellgrad.layout.sheet import Block
from cellgrad.lessons.catalogue import LESSONS, VOLUMES, Volume

if TYPE_CHECKING:
    import pandas as pd

_ROWS_IN_FULL = 6  # Of a longer table, only the first row or two are worked.


class Line(NamedTuple):
    sheet: str
    step: str
    what: str
    cell: str
    working: str
    value: Any


def _lines(page: Page, told: Told, step: str) -> Iterator[Line]:
    def line(labels: Sequence[str], block: Block, position: int) -> Line:
        cell = block.address(position)
        working = worked_step(block.symbol, position, WrittenOut(page.sheet.holds))
        return Line(
            page.sheet.name, step, labels[position % len(labels)], cell, working, block.symbol.value.item(position)
        )

    rows = max(told.rows, 1)
    is_wide = sum(block.symbol.size for _, block in told.blocks) > 20 * rows
    for row in range(rows if rows <= _ROWS_IN_FULL else 2 - is_wide):
        for labels, block in told.blocks:
            width = block.symbol.size // rows
            yield from (line(labels, block, position) for position in range(row * width, (row + 1) * width))


def _printed(lines: list[Line]) -> Iterator[str]:
    """A line for each calculation; plain values of one block share a line."""
    previous: Line | None = None
    for line in lines:
        follows = previous is not None and previous.what == line.what
        if follows and previous and "=" not in previous.working + line.working:
            yield f", {line.working}"
        else:
            yield f"\n  {'' if follows else line.what:<26} {line.cell:>5}  {line.working}"
        previous = line


class Lesson(WorkbookResult):
    def __init__(self, name: str, volume: Volume) -> None:
        self.name, self._volume = name, volume
        self.lines: list[Line] = []
        self._text = ""
        for page in next(pages for lesson, pages in volume.draw(volume.new_book()) if lesson == name):
            step = ""
            if page.story:
                self._text += (
                    f"\n\n{page.summary}  [{volume.file_name}, sheet {page.sheet.name!r}]\n{'=' * len(page.summary)}"
                )
            for told in page.story:
                step = told.heading or step
                lines = list(_lines(page, told, step))
                self.lines += lines
                self._text += f"\n\n{told.heading}" * bool(told.heading) + "".join(_printed(lines))
                if told.rows > _ROWS_IN_FULL:
                    self._text += f"\n  … and so on, {told.rows} times in all."
                if told.caption:
                    self._text += "\n" + textwrap.fill(told.caption, 100)

    @property
    def table(self) -> "pd.DataFrame":
        return frame(self.lines)

    def summary(self) -> dict[str, Any]:
        return {
            "lesson": self.name,
            "workbook": self._volume.file_name,
            "steps": [line._asdict() for line in self.lines],
        }

    def __str__(self) -> str:
        return self._text.strip()

    def _book(self) -> Book:
        """The workbook that holds this lesson."""
        return self._volume.whole()


class Lessons(Result):
    def __init__(self) -> None:
        self._rows = [[name, about, volume.file_name] for volume in VOLUMES for name, about in volume.lessons.items()]

    @property
    def table(self) -> "pd.DataFrame":
        return frame(self.summary()["lessons"])

    def summary(self) -> dict[str, Any]:
        return {"lessons": [dict(zip(("lesson", "about", "workbook"), row, strict=True)) for row in self._rows]}

    def __str__(self) -> str:
        return aligned(self._rows, left=3) + "\n\nPrint one with, for example: cellgrad show forward"


@overload
def show(lesson: None = None) -> Lessons: ...
@overload
def show(lesson: str) -> Lesson: ...
def show(lesson: str | None = None) -> Lesson | Lessons:
    """A lesson's worked steps; with no name, the list of lessons."""
    if lesson is None:
        return Lessons()
    return Lesson(*choose("lesson", lesson, {name: (name, volume) for name, volume in LESSONS.items()}))
