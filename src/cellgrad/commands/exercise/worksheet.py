"""A worksheet and its key: the same problem pages, emptied in one and answered in the other."""

import hashlib
from collections.abc import Sequence

import numpy as np

from cellgrad.commands.exercise.drawing import HINT_ROW, Accepted, Paper, Posed, pose
from cellgrad.commands.exercise.hints import hint
from cellgrad.commands.exercise.layouts import draw_diagram, sheet_points
from cellgrad.engine import operations
from cellgrad.engine.expressions import Cell, Expression
from cellgrad.engine.functions import count_of
from cellgrad.engine.symbols import Input, Symbol
from cellgrad.engine.worked import WrittenOut, worked_step
from cellgrad.homework import wording
from cellgrad.homework.marking import CORRECT, FOLLOWS, PLAIN, SLIP, TINY, Ledger, down_to, fill_column
from cellgrad.homework.questions import BLANK, called, cell_of
from cellgrad.layout import theme
from cellgrad.layout.addresses import Area
from cellgrad.layout.book import Book
from cellgrad.layout.lesson_page import ZOOM
from cellgrad.layout.page import LEFT, Page
from cellgrad.layout.sheet import Formula, Sheet
from cellgrad.layout.tables import INDEX, Column, counter

_ASK = f"Fill in the yellow cells, to {wording.DECIMALS} decimal places. Type a number or a formula."
_FOLLOW_THROUGH = (
    "One slip costs one mark: a later step counts if it is right for your own earlier answers. "
    "After a second slip or blank, a zero, a small round number or a copy counts that way only if enough of your "
    "earlier steps show work."
)
_FINDINGS = {
    CORRECT: "It is the answer. It counts.",
    FOLLOWS: "It is right for your own earlier answers. It counts.",
    PLAIN: (
        f"It follows, but might by luck: its size is under {TINY}, small and round, or a repeat. It counts unless "
        f"the slips and blanks above it outnumber the “{CORRECT}” and “{FOLLOWS}” answers above it, other than 0, "
        "by two or more."
    ),
    SLIP: "It is none of these. It does not count.",
}
_NO_HINT = f"A hint appears here for each {theme.WRONG_MARK}."
_HINTS_AT_ONCE = 4
_LAPTOP_PIXELS, _LAPTOP_POINTS = 1100, 390  # What a small one shows at full size.


def worksheet(paper: Paper, accepted: Accepted) -> Book:
    book = Book(paper.title)
    sentence = f"Worksheet {paper.seed}. {_ASK} {_FOLLOW_THROUGH}"
    if not paper.is_test:
        sentence += " The Marking sheet explains each mark."
    front = book.page("Start" if paper.is_test else "Score", paper.title, sentence, 9, column_width=11)
    _ask_for_a_name(book, front)
    problems = pose(book, paper, accepted, _ASK)
    code = _code_line(paper, problems)
    for page, questions, _ in problems:
        questions.restyle(paper.level == 1)
        page.summary = f"{len(questions.blanks)} cell{'s' * (len(questions.blanks) > 1)} to fill in"
    if paper.is_test:
        for problem in problems:
            problem.questions.hide_answers()
            problem.questions.hide_method()
    else:
        marking = _marking_page(book)
        _draw_score(book, front, [_self_marking(problem, marking) for problem in problems])
    front.caption(code, theme.EQUATION)
    _draw_diagrams(book, problems)
    _fit_to_screen(problems)
    for sheet in book.workbook.sheets:
        _protect(sheet)
    return book


def _ask_for_a_name(book: Book, front: Page) -> None:
    row, name = front.bottom + 2, Input("")
    front.sheet.heights[row - 1] = 10
    front.sheet.write(row, LEFT, wording.NAME_LABEL, theme.LABEL.but(size=12, vertical="center"))
    front.sheet.write(row, LEFT + 1, name, BLANK.but(number_format="@", horizontal="left", size=12, indent=1), 4)
    front.sheet.heighten(row, 28)
    front.skip_to(row)
    book.workbook.define("name", name)


def _code_line(paper: Paper, problems: Sequence[Posed]) -> str:
    shown = [f"{number + 0:.3f}" for problem in problems for number in problem.questions.on_show().round(6)]
    return wording.code_line(hashlib.sha256(repr((paper.stem, shown)).encode()).hexdigest()[:8].upper())


def _marking_page(book: Book) -> Page:
    sentence = "Each problem's answers in working order, their sizes without a sign, and what each was found to be."
    page = book.page("Marking", "Why each mark was given", sentence, 8, column_width=11)
    page.sheet.widths[LEFT + 6] = 66
    for finding, meaning in _FINDINGS.items():
        page.caption(f"{finding}: {meaning}", theme.BODY)
    return page


def _self_marking(problem: Posed, marking: Page) -> Symbol:
    """Empty the blanks, and give each a mark and a hint. Returns the marks."""
    page, questions, _ = problem
    rows = range(len(questions.blanks))
    ledger, cells, hints = Ledger.of(len(rows)), Input([""] * len(rows)), Input([""] * len(rows))
    crosses = Input(np.zeros(len(rows)))
    marking.step(page.sheet.name, numbered=False)
    headers = ("read as", "size", "found", "mark", f"{theme.WRONG_MARK} so far", "hint")
    marking.table([Column("cell", cells, INDEX), *map(Column, headers, (*ledger, crosses, hints))])
    sheet, style = marking.sheet, theme.CALCULATED.but(shrink=False)
    ledger.fill(sheet, questions)
    counts = [called(operations.COUNT_IF, down_to(ledger.marks, row), theme.WRONG_MARK) for row in rows]
    fill_column(sheet, crosses, counts, style)
    words = [hint(questions, ledger, row, lambda cell: _label(page, cell)) for row in rows]
    fill_column(sheet, hints, words, style.but(horizontal="left", indent=1))
    questions.hide_answers()
    _draw_hints(page, cells, crosses, hints)
    questions.make_room()
    questions.show_marks(ledger.marks)
    cells.value[:] = [blank.block.address(blank.position) for blank in questions.blanks]  # Only now are they final.
    page.skip_to(page.bottom)
    page.matrix(count_of(ledger.marks, theme.RIGHT_MARK), "marks", theme.RESULT, f"out of {len(rows)}", 0)
    return ledger.marks


def _draw_hints(page: Page, cells: Symbol, crosses: Symbol, hints: Symbol) -> None:
    """A bar that stays in sight, with the latest hints first."""
    sheet, last = page.sheet, hints.size - 1
    total = cell_of(crosses, last)
    parts: list[Expression] = []
    for back in range(min(_HINTS_AT_ONCE, hints.size)):
        row = called(operations.MATCH, called(operations.SUBTRACT, total, back), down_to(crosses, last), 0)
        cell, words = (called(operations.INDEX, down_to(column, last), row) for column in (cells, hints))
        told = called(operations.JOIN, f"{theme.WRONG_MARK} ", cell, ": ", words, "    ")
        parts.append(called(operations.IF, called(operations.GREATER, total, back), told, "" if back else _NO_HINT))
    parts.append(called(operations.IF, called(operations.GREATER, total, _HINTS_AT_ONCE), "More on Marking.", ""))
    style = theme.BODY.but(colour=theme.MUTED, indent=1)
    sheet.formulas.append(Formula(HINT_ROW, LEFT, style, called(operations.JOIN, *parts), _NO_HINT))
    right = max(column for column in range(LEFT, page.right + 1) if sheet.pixels(1, column) < _LAPTOP_PIXELS)
    sheet.merges.append(Area(HINT_ROW, LEFT, HINT_ROW, right))
    sheet.highlights.append((Area(HINT_ROW, LEFT, HINT_ROW, LEFT), "alarm"))
    sheet.heighten(HINT_ROW, 32)
    sheet.frozen = (HINT_ROW, 0)


def _draw_score(book: Book, front: Page, marks: Sequence[Symbol]) -> None:
    rights, wrongs = (np.stack([count_of(one, mark) for one in marks]) for mark in (theme.RIGHT_MARK, theme.WRONG_MARK))
    blanks = [one.size for one in marks]
    front.step("Your score", numbered=False)
    front.table(
        [
            counter("problem", len(marks)),
            counter("out of", blanks),
            Column("right", rights, theme.RESULT, decimals=0),
            Column("wrong", wrongs, decimals=0),
        ]
    )
    score = np.sum(rights)
    front.matrix(score, "score", theme.RESULT.but(size=18), f"out of {sum(blanks)}", 0)
    book.workbook.define("score", score)


def _draw_diagrams(book: Book, problems: Sequence[Posed]) -> None:
    drawn = [(page, draw_diagram(page, network, HINT_ROW + 1)) for page, _, network in problems if network]
    if drawn:
        data = book.page("Diagrams", "What the diagrams read", "There is nothing to fill in here.", 20)
        data.sheet.protected = True
        for page, (*places, labels) in drawn:
            data.step(page.sheet.name, 4, numbered=False)
            data.table(places, gap=0)
            data.table([labels])


def _fit_to_screen(problems: Sequence[Posed]) -> None:
    sheets = [problem.page.sheet for problem in problems]
    width = max(sheet.pixels(1, sheet.extent().right) for sheet in sheets)
    height = max(sheet_points(sheet, 1, sheet.extent().bottom) for sheet in sheets)
    for sheet in sheets if width > _LAPTOP_PIXELS or height > _LAPTOP_POINTS else ():
        sheet.zoom = ZOOM


def _protect(sheet: Sheet) -> None:
    sheet.protected = True
    # The legend's swatch looks like a blank, but is not one.
    sheet.texts = [
        text._replace(style=text.style.but(role="")) if text.style.role == "input" else text for text in sheet.texts
    ]


def _label(page: Page, cell: Cell) -> str:
    block = page.sheet.nearest(cell.symbol)
    names = next((names for told in page.story for names, one in told.blocks if one is block), [block.label])
    return names[int(cell.positions[0]) % len(names)]


def answered(book: Book, paper: Paper, accepted: Accepted) -> list[Posed]:
    """The problems with their answers picked out, at the addresses that the worksheet has for them."""
    problems = pose(book, paper, accepted, wording.ANSWERED)
    for problem in problems:
        problem.questions.restyle(paper.level == 1)
        problem.questions.show_answers()
        if not paper.is_test:
            problem.questions.make_room()
    return problems


def answer_rows(problem: Posed) -> list[tuple[str, str, float]]:
    """Each blank's cell, working and value."""
    cells = WrittenOut(problem.page.sheet.holds)
    return [
        (blank.block.address(blank.position), worked_step(blank.block.symbol, blank.position, cells), blank.value)
        for blank in problem.questions.blanks
    ]


def key(paper: Paper, accepted: Accepted) -> Book:
    sentence = f"The answers to worksheet {paper.seed}, in the same cells, each as a formula."
    book = Book(wording.KEY_TITLE + paper.title, sentence)
    problems = answered(book, paper, accepted)
    book.pages[0].caption(_code_line(paper, problems), theme.EQUATION)
    for problem in problems:
        page = problem.page
        page.sheet.protected = True  # Its working is fixed text, which an edit would leave behind.
        page.right = page.sheet.extent().right
        page.skip_to(page.bottom)
        page.step(wording.WORKING, numbered=False)
        rows = answer_rows(problem)
        for blank, (cell, working, _) in zip(problem.questions.blanks, rows, strict=True):
            page.new_line()
            row, _ = page.take(1, 1)
            line = wording.working_line(cell, _label(page, blank.cell), working)
            page.sheet.write(row, LEFT, line, theme.BODY, page.right - LEFT + 1)
        page.summary = f"{len(rows)} answer{'s' * (len(rows) > 1)}"
    _draw_diagrams(book, problems)
    _fit_to_screen(problems)
    return book
