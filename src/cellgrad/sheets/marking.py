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
from cellgrad.sheets import theme
from cellgrad.sheets.layout import Formula, Sheet
from cellgrad.sheets.questions import Check, call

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

    def fill(self, sheet: Sheet, checks: Sequence[Check], decimals: int) -> None:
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

    def _finding(self, row: int, check: Check, decimals: int) -> Expression:
        finding: Expression | str = SLIP
        if check.follows:
            carried = call(operations.IF, self._is_plain(row, check, decimals), PLAIN, FOLLOWS)
            # A wild earlier answer can overflow the step that reads it.
            finding = call(operations.IF_ERROR, call(operations.IF, check.follows, carried, SLIP), SLIP)
        finding = call(operations.IF, check.is_correct, CORRECT, finding)
        finding = call(operations.IF, call(operations.IS_NUMBER, check.typed), finding, SLIP)
        return call(operations.IF, call(operations.IS_BLANK, check.typed), UNANSWERED, finding)

    def _is_plain(self, row: int, check: Check, decimals: int) -> Expression:
        """Tiny, round, or but for its sign a copy of an earlier answer or of a number that its step reads."""
        size = _at(self.sizes, row)
        round_decimals = call(operations.IF, call(operations.LESS, size, 10), 1, 0)
        return call(
            operations.EITHER,
            call(operations.LESS, size, TINY),
            call(operations.EQUAL, size, call(operations.ROUND, size, round_decimals)),
            call(operations.GREATER, call(operations.COUNT_IF, _down_to(self.sizes, row), size), 1),
            *(call(operations.EQUAL, size, _unsigned(cell, decimals)) for cell in check.reads),
        )

    def _mark(self, row: int) -> Expression:
        def found(finding: str) -> Expression:
            return call(operations.EQUAL, _at(self.findings, row), finding)

        def so_far(*findings: str) -> list[Expression]:
            return [call(operations.COUNT_IF, _down_to(self.findings, row), finding) for finding in findings]

        # One fault is always excused, and one more for each answer that shows work. A blank is a fault too,
        # or skipping to a cell that the rest depend on would turn a single 0 into most of the marks.
        excused = call(
            operations.AT_MOST,
            call(operations.ADD, *so_far(SLIP, UNANSWERED)),
            call(operations.ADD, 1, *so_far(CORRECT, FOLLOWS)),
        )
        counts = call(operations.EITHER, found(CORRECT), found(FOLLOWS), call(operations.BOTH, found(PLAIN), excused))
        verdict = call(operations.IF, counts, theme.RIGHT_MARK, theme.WRONG_MARK)
        return call(operations.IF, found(UNANSWERED), "", verdict)


def _at(column: Symbol, row: int) -> Cell:
    return Cell(column, np.array([row]))


def _down_to(column: Symbol, row: int) -> Range:
    return Range(_at(column, 0), _at(column, row))


def _unsigned(cell: Cell, decimals: int) -> Expression:
    return call(operations.ROUND, call(operations.ABSOLUTE, cell), decimals)


def _size(typed: Cell, decimals: int) -> Expression:
    return call(operations.IF, call(operations.IS_NUMBER, typed), _unsigned(typed, decimals), "")
