"""The rule for marks, as the formulas of a ledger with a row for each blank.

A true answer counts. So does one that follows from the learner's own numbers, if it shows work. Zeros follow from
zeros, so a plain answer, which might follow by luck, counts only on the strength of the work before it.

A row reads only its own answer and earlier ones. So later answers never change a mark, and a learner's `SUM` across
earlier answers, which takes in the marks between them, is not a circular reference.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.expressions import Cell, Expression, Range
from cellgrad.engine.symbols import Input, Symbol
from cellgrad.homework.questions import Attempt, Questions, called, cell_of, typed_number
from cellgrad.homework.wording import DECIMALS
from cellgrad.layout import theme
from cellgrad.layout.sheet import Formula, Sheet

UNANSWERED, SLIP, CORRECT, FOLLOWS, PLAIN = "blank", "slip", "correct", "follows", "plain"
# Below this, so few numbers can be written to three decimals that a guess often follows.
TINY = 0.02
# Larger round numbers seldom follow by luck, and at level 1 they are all the work that there is to show.
LARGEST_ROUND = 3


class Ledger(NamedTuple):
    """One problem's columns, holding what they show before anything is typed."""

    numbers: Symbol
    sizes: Symbol
    findings: Symbol
    marks: Symbol

    @classmethod
    def of(cls, blanks: int) -> "Ledger":
        return cls(*(Input(np.full(blanks, shown)) for shown in ("", "", UNANSWERED, "")))

    def fill(self, sheet: Sheet, questions: Questions) -> None:
        """Put the formulas in the cells that the columns have been given on this sheet."""
        questions.read_from(self.numbers)
        rows = [
            (typed_number(check.typed), self._size(row), self._finding(row, check), self._mark(row))
            for row, check in enumerate(map(questions.attempt, questions.blanks))
        ]
        for symbol, formulas in zip(self, zip(*rows, strict=True), strict=True):
            style = theme.TICK.but(grid=True) if symbol is self.marks else theme.CALCULATED.but(shrink=False)
            fill_column(sheet, symbol, formulas, style)
        sheet.highlights.append((sheet.nearest(self.marks).area(), "marks"))

    def _size(self, row: int) -> Expression:
        number = cell_of(self.numbers, row)
        return called(operations.IF, called(operations.IS_NUMBER, number), _unsigned(number), "")

    def _finding(self, row: int, check: Attempt) -> Expression:
        finding: Expression | str = SLIP
        if check.follows:
            carried = called(operations.IF, self._is_plain(row, check), PLAIN, FOLLOWS)
            # A wild earlier answer can overflow the step that reads it.
            finding = called(operations.IF_ERROR, called(operations.IF, check.follows, carried, SLIP), SLIP)
        finding = called(operations.IF, check.is_correct, CORRECT, finding)
        finding = called(operations.IF, called(operations.IS_NUMBER, cell_of(self.numbers, row)), finding, SLIP)
        return called(operations.IF, called(operations.IS_BLANK, check.typed), UNANSWERED, finding)

    def _is_plain(self, row: int, check: Attempt) -> Expression:
        """Tiny, round, or but for its sign a copy of an earlier answer or of a number that its step reads."""
        size = cell_of(self.sizes, row)
        is_tenths = called(operations.EQUAL, size, called(operations.ROUND, size, 1))
        return called(
            operations.EITHER,
            called(operations.LESS, size, TINY),
            called(operations.BOTH, is_tenths, called(operations.AT_MOST, size, LARGEST_ROUND)),
            called(operations.GREATER, called(operations.COUNT_IF, down_to(self.sizes, row), size), 1),
            *(called(operations.EQUAL, size, _unsigned(cell)) for cell in check.reads),
        )

    def _mark(self, row: int) -> Expression:
        def found(finding: str) -> Expression:
            return called(operations.EQUAL, cell_of(self.findings, row), finding)

        def so_far(*findings: str) -> list[Expression]:
            return [called(operations.COUNT_IF, down_to(self.findings, row), finding) for finding in findings]

        # One fault is always excused, and one more for each answer that shows work. A blank is a fault too,
        # or skipping to a cell that the rest depend on would turn a single 0 into most of the marks.
        # A true 0, as at a unit that is off, shows no work.
        worked = called(operations.COUNT_PAIRS, down_to(self.findings, row), CORRECT, down_to(self.sizes, row), ">0")
        excused = called(
            operations.AT_MOST,
            called(operations.ADD, *so_far(SLIP, UNANSWERED)),
            called(operations.ADD, 1, worked, *so_far(FOLLOWS)),
        )
        counts = called(
            operations.EITHER, found(CORRECT), found(FOLLOWS), called(operations.BOTH, found(PLAIN), excused)
        )
        verdict = called(operations.IF, counts, theme.RIGHT_MARK, theme.WRONG_MARK)
        return called(operations.IF, found(UNANSWERED), "", verdict)


def fill_column(sheet: Sheet, column: Symbol, formulas: Sequence[Expression], style: theme.Style) -> None:
    """Give the column's cells these formulas. Its own values are what they show for an empty worksheet."""
    block = sheet.nearest(column)
    block.written = np.zeros(column.size, bool)
    sheet.formulas += [
        Formula(int(row), int(across), style, formula, value)
        for row, across, formula, value in zip(block.rows, block.columns, formulas, column.value, strict=True)
    ]


def down_to(column: Symbol, row: int) -> Range:
    return Range(cell_of(column, 0), cell_of(column, row))


def _unsigned(cell: Cell) -> Expression:
    return called(operations.ROUND, called(operations.ABSOLUTE, cell), DECIMALS)
