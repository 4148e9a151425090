"""A worksheet and its key: the same problem pages, emptied in one and answered in the other."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cellgrad.commands.exercise.marking import CORRECT, FOLLOWS, PLAIN, SLIP, TINY, Ledger
from cellgrad.commands.exercise.questions import Questions
from cellgrad.engine.functions import count_of
from cellgrad.engine.worked import WrittenOut, worked_step
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.page import LEFT, Page
from cellgrad.layout.sheet import Sheet
from cellgrad.layout.tables import Column, counter

DECIMALS = 3
# How much of each problem is blank. The blanks grow backward from the last cell, so the rest is a worked example.
SHARES = (0, 0.3, 0.6, 1)
_ASK = f"Fill in the yellow cells, to {DECIMALS} decimal places. Type a number or a formula."
_ANSWERED = "The yellow cells hold the answers; their working is listed below."
_FINDINGS = {
    CORRECT: "It is the answer. It counts.",
    FOLLOWS: "It is right for your own earlier answers. It counts.",
    PLAIN: (
        f"It follows, but might by luck: its size is under {TINY}, round, or a repeat. It counts unless the slips and "
        f"blanks above it outnumber the “{CORRECT}” and “{FOLLOWS}” answers above it by two or more."
    ),
    SLIP: "It is none of these. It does not count.",
}


class Posed(NamedTuple):
    page: Page
    questions: Questions


Poser = Callable[[Book, str], list[Posed]]  # Draws the problems, each under this sentence.


def problem_page(book: Book, title: str, sentence: str, number: int, columns: int, column_width: float) -> Page:
    return book.page(f"Problem {number}", f"{title}: problem {number}", sentence, columns, column_width=column_width)


def worksheet(title: str, seed: int, pose: Poser) -> Book:
    book = Book(title)
    sentence = (
        f"Worksheet {seed}. {_ASK} One slip costs one mark: "
        "a later step counts if it is right for your own earlier answers. "
        "After a second slip or blank, a zero, a round number or a copy counts that way only if enough of your "
        "earlier steps show work. The Marking sheet explains each mark."
    )
    front = book.page("Score", title, sentence, 9, column_width=11)
    problems = pose(book, _ASK)
    marking = _marking_page(book, len(problems))
    rights, wrongs = [], []
    for page, questions in problems:
        ledger = Ledger.of(len(questions.blanks))
        checks = questions.make_worksheet(ledger.marks)
        marking.step(page.sheet.name, 1 + len(ledger), numbered=False)
        cells = counter("cell", [blank.block.address(blank.position) for blank in questions.blanks])
        marking.table([cells, *map(Column, ("size", "found", "mark"), ledger)])
        ledger.fill(marking.sheet, checks, DECIMALS)
        right, wrong = count_of(ledger.marks, theme.RIGHT_MARK), count_of(ledger.marks, theme.WRONG_MARK)
        page.skip_to(page.bottom)
        page.matrix(right, "marks", theme.RESULT, f"out of {len(questions.blanks)}", 0)
        page.summary = f"{len(questions.blanks)} cell{'s' * (len(questions.blanks) > 1)} to fill in"
        rights.append(right)
        wrongs.append(wrong)
    blanks = [len(problem.questions.blanks) for problem in problems]
    every_right = np.stack(rights)
    front.step("Your score", numbered=False)
    front.table(
        [
            counter("problem", len(problems)),
            counter("out of", blanks),
            Column("right", every_right, theme.RESULT, decimals=0),
            Column("wrong", np.stack(wrongs), decimals=0),
        ]
    )
    score = np.sum(every_right)
    front.matrix(score, "score", theme.RESULT.but(size=18), f"out of {sum(blanks)}", 0)
    book.workbook.define("score", score)
    for sheet in book.workbook.sheets:
        _protect(sheet)
    return book


def _marking_page(book: Book, problems: int) -> Page:
    sentence = "Each problem's answers in working order, their sizes without a sign, and what each was found to be."
    # Each problem has its cells' addresses, its ledger and a gap.
    page = book.page("Marking", "Why each mark was given", sentence, (len(Ledger._fields) + 2) * problems - 1)
    for finding, meaning in _FINDINGS.items():
        page.caption(f"{finding}: {meaning}", theme.BODY)
    return page


def _protect(sheet: Sheet) -> None:
    sheet.protected = True
    # The legend's swatch looks like a blank, but is not one.
    sheet.texts = [
        text._replace(style=text.style.but(role="")) if text.style.role == "input" else text for text in sheet.texts
    ]


def answer_rows(problem: Posed) -> list[tuple[str, str, float]]:
    """Each blank's cell, working and value."""
    cells = WrittenOut(problem.page.sheet.holds)
    return [
        (
            blank.block.address(blank.position),
            worked_step(blank.block.symbol, blank.position, cells),
            blank.value,
        )
        for blank in problem.questions.blanks
    ]


def key(title: str, seed: int, pose: Poser) -> Book:
    book = Book(f"Key: {title}", f"The answers to worksheet {seed}, in the same cells, each as a formula.")
    for problem in pose(book, _ANSWERED):
        page = problem.page
        problem.questions.make_key()
        page.sheet.protected = True  # Its working is fixed text, which an edit would leave behind.
        page.right = page.sheet.extent().right
        page.skip_to(page.bottom)
        page.step("The working", numbered=False)
        rows = answer_rows(problem)
        labels = {block: names for told in page.story for names, block in told.blocks}
        for blank, (cell, working, _) in zip(problem.questions.blanks, rows, strict=True):
            label = labels[blank.block][blank.position % len(labels[blank.block])]
            page.new_line()
            row, _ = page.take(1, 1)
            page.sheet.write(row, LEFT, f"{cell}  ({label}):   {working}", theme.BODY, page.right - LEFT + 1)
        page.summary = f"{len(rows)} answer{'s' * (len(rows) > 1)}"
    return book
