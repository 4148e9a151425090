"""The gradebook: a row for each learner, the steps missed most, and the files that got no marks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from cellgrad.commands.mark.returned import Student
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.page import Page
from cellgrad.layout.tables import INDEX, Column

TITLE = "Gradebook"
_WORDS = INDEX.but(colour=theme.INK, horizontal="left", shrink=False, wrap=True, indent=1)
_WIDEST = 60


class Missed(NamedTuple):
    worksheet: str
    step: str
    asked: int
    wrong: int
    blank: int


def steps_missed(students: Sequence[Student]) -> list[Missed]:
    """Every step that was asked, the most often missed first."""
    asked, wrong, blank = (Counter[tuple[str, str]]() for _ in range(3))
    for student in students:
        for step, is_right, is_blank in (answer for problem in student.answers for answer in problem):
            which = student.key.title, step
            asked[which] += 1
            blank[which] += is_blank
            wrong[which] += not (is_right or is_blank)
    steps = [Missed(*which, count, wrong[which], blank[which]) for which, count in asked.items()]
    return sorted(steps, key=lambda step: (-(step.wrong + step.blank) / step.asked, -step.wrong))


def gradebook(students: Sequence[Student], unmarked: Mapping[str, str]) -> Book:
    book = Book(TITLE)
    sentence = "A row for each returned worksheet. Type over a yellow mark to change it, and the scores follow."
    sentence = sentence if students else "No file could be marked."
    front = book.page(TITLE, TITLE, sentence, 11, column_width=10, printing="one page wide")
    if students:
        _draw_students(book, front, students, len(unmarked))
        _draw_steps(book, steps_missed(students))
    if unmarked:
        columns = [_words("file", list(unmarked)), _words("why", list(unmarked.values()))]
        book.long_table("Not marked", "Files that were not marked", "None of these is in the gradebook.", columns)
    for page in book.pages:
        _finish(page)
    return book


def _words(header: str, texts: Sequence[str]) -> Column:
    return Column(header, Input(np.array(texts, object)), _WORDS)


def _recorded(header: str, numbers: Sequence[int]) -> Column:
    return Column(header, Input(numbers), INDEX, decimals=None)


def _percent(header: str, part: Array, whole: Array) -> Column:
    return Column(header, 100 * part / whole, theme.RESULT, decimals=0)


def _finish(page: Page) -> None:
    """Results are gated, and columns of words are as wide as their longest, up to a point from which they wrap."""
    sheet = page.sheet
    sheet.printing = "one page wide"
    for block in sheet.blocks:
        if block.style.role == "result":
            page.gate(block)
        elif block.style.wrap:
            place, texts = int(block.columns[0]), block.symbol.value.tolist()
            widest = max(theme.text_width(text, _WORDS) for text in texts) / theme.PIXELS_PER_WIDTH + 1
            sheet.widths[place] = min(max(round(widest), sheet.column_width), _WIDEST)
            for row, text in zip(block.rows.tolist(), texts, strict=True):
                sheet.heighten(row, theme.text_height(text, _WORDS, sheet.pixels(place, 1)))


def _draw_students(book: Book, page: Page, students: Sequence[Student], unmarked: int) -> None:
    problems = zip_longest(*(student.scores for student in students), fillvalue=0)
    marks = [Column(f"problem {number}", Input(one), decimals=None) for number, one in enumerate(problems, 1)]
    scores = np.sum(np.stack([column.symbol for column in marks], axis=1), axis=1)
    out_of = _recorded("out of", [student.out_of for student in students])
    percent = _percent("%", scores, out_of.symbol)
    page.matrix(np.mean(percent.symbol, axis=0), "mean, %", theme.RESULT, decimals=0)
    page.fixed({"marked": len(students), "not marked": unmarked})
    page.skip_to(page.bottom)
    page.sheet.heights |= dict.fromkeys((page.bottom, page.bottom + 1), 6)
    page.table(
        [
            _words("name", [student.name or f"no name: {student.file}" for student in students]),
            *marks,
            Column("score", scores, theme.RESULT, decimals=None),
            out_of,
            percent,
            _words("notes", [" ".join(student.notes) for student in students]),
            _words("file", [student.file for student in students]),
            _words("worksheet", [student.key.worksheet for student in students]),
        ]
    )
    page.skip_to(page.bottom + 1)  # An empty row, in which the checks notice a learner who is added.
    book.workbook.define("scores", scores)


def _draw_steps(book: Book, steps: Sequence[Missed]) -> None:
    sentence = "Over all the returned worksheets, as they were marked. A step that follows from a slip is not missed."
    worksheets, names, *counts = zip(*steps, strict=True)
    asked, wrong, blank = map(_recorded, ("answers", "wrong", "blank"), counts)
    missed = _percent("missed, %", wrong.symbol + blank.symbol, asked.symbol)
    columns = [_words("step", names), asked, wrong, blank, missed, _words("worksheet", worksheets)]
    book.long_table("Steps missed", "The steps missed most", sentence, columns, 11)
