"""The rule for marks, as the formulas of a ledger with a row for each blank.

A true answer counts. So does one that follows from the learner's own numbers, if it shows work. Zeros follow from
zeros, so a plain answer, which might follow by luck, counts only on the strength of the work before it.

A row reads only its own answer and earlier ones. So later answers never change a mark, and a learner's `SUM` across
earlier answers, which takes in the marks between them, is not a circular reference.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.commands.exercise.questions import Attempt, called
from cellgrad.engine import operations
from cellgrad.engine.expressions import Cell, Expression, Range
from cellgrad.engine.symbols import Input, Symbol
from cellgrad.layout import theme
from cellgrad.layout.sheet import Formula, Sheet

UNANSWERED, SLIP, CORRECT, FOLLOWS, PLAIN = "blank", "slip", "correct", "follows", "plain"
# Below this, so few numbers can be written to three decimals that a guess often follows.
TINY = 0.02


class Ledger(NamedTuple):
    """One problem's columns, holding what they show before anything is typed."""

    sizes: Symbol
    findings: Symbol
    marks: Symbol

    @classmethod
    def of(cls, blanks: int) -> "Ledger":
        return cls(*(Input(np.full(blanks, shown)) for shown in ("", UNANSWERED, "")))

    def fill(self, sheet: Sheet, checks: Sequence[Attempt], decimals: int) -> None:
        """Put the formulas in the cells that the columns have been given on this sheet."""
        rows = [
            (_size(check.typed, decimals), self._finding(row, check, decimals), self._mark(row))
            for row, check in enumerate(checks)
        ]
        for symbol, formulas in zip(self, zip(*rows, strict=True), strict=True):
            block = sheet.nearest(symbol)
            block.written = np.zeros(symbol.size, bool)
            style = theme.TICK if symbol is self.marks else theme.CALCULATED.but(shrink=False)
            sheet.formulas += [
                Formula(int(row), int(column), style, formula, value)
                for row, column, formula, value in zip(block.rows, block.columns, formulas, symbol.value, strict=True)
            ]
        sheet.highlights.append((sheet.nearest(self.marks).area(), "marks"))

    def _finding(self, row: int, check: Attempt, decimals: int) -> Expression:
        finding: Expression | str = SLIP
        if check.follows:
            carried = called(operations.IF, self._is_plain(row, check, decimals), PLAIN, FOLLOWS)
            # A wild earlier answer can overflow the step that reads it.
            finding = called(operations.IF_ERROR, called(operations.IF, check.follows, carried, SLIP), SLIP)
        finding = called(operations.IF, check.is_correct, CORRECT, finding)
        finding = called(operations.IF, called(operations.IS_NUMBER, check.typed), finding, SLIP)
        return called(operations.IF, called(operations.IS_BLANK, check.typed), UNANSWERED, finding)

    def _is_plain(self, row: int, check: Attempt, decimals: int) -> Expression:
        """Tiny, round, or but for its sign a copy of an earlier answer or of a number that its step reads."""
        size = _at(self.sizes, row)
        round_decimals = called(operations.IF, called(operations.LESS, size, 10), 1, 0)
        return called(
            operations.EITHER,
            called(operations.LESS, size, TINY),
            called(operations.EQUAL, size, called(operations.ROUND, size, round_decimals)),
            called(operations.GREATER, called(operations.COUNT_IF, _down_to(self.sizes, row), size), 1),
            *(called(operations.EQUAL, size, _unsigned(cell, decimals)) for cell in check.reads),
        )

    def _mark(self, row: int) -> Expression:
        def found(finding: str) -> Expression:
            return called(operations.EQUAL, _at(self.findings, row), finding)

        def so_far(*findings: str) -> list[Expression]:
            return [called(operations.COUNT_IF, _down_to(self.findings, row), finding) for finding in findings]

        # One fault is always excused, and one more for each answer that shows work. A blank is a fault too,
        # or skipping to a cell that the rest depend on would turn a single 0 into most of the marks.
        excused = called(
            operations.AT_MOST,
            called(operations.ADD, *so_far(SLIP, UNANSWERED)),
            called(operations.ADD, 1, *so_far(CORRECT, FOLLOWS)),
        )
        counts = called(
            operations.EITHER, found(CORRECT), found(FOLLOWS), called(operations.BOTH, found(PLAIN), excused)
        )
        verdict = called(operations.IF, counts, theme.RIGHT_MARK, theme.WRONG_MARK)
        return called(operations.IF, found(UNANSWERED), "", verdict)


def _at(column: Symbol, row: int) -> Cell:
    return Cell(column, np.array([row]))


def _down_to(column: Symbol, row: int) -> Range:
    return Range(_at(column, 0), _at(column, row))


def _unsigned(cell: Cell, decimals: int) -> Expression:
    return called(operations.ROUND, called(operations.ABSOLUTE, cell), decimals)


def _size(typed: Cell, decimals: int) -> Expression:
    return called(operations.IF, called(operations.IS_NUMBER, typed), _unsigned(typed, decimals), "")
