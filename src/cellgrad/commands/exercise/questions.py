"""Turning a finished sheet into questions: chosen cells are emptied, and the cell beside each one shows its mark."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.expressions import Call, Cell, Expression, Literal, Range, leaves
from cellgrad.engine.symbols import Array, Constant, Input, Symbol
from cellgrad.engine.worked import WrittenOut, element
from cellgrad.layout import theme
from cellgrad.layout.addresses import BOTTOM, LEFT, RIGHT, TOP, Area
from cellgrad.layout.sheet import Block, Formula, Sheet

Address = tuple[int, int]
MARK_WIDTH = 3
BLANK = theme.EDITABLE.but(edges=LEFT | RIGHT | TOP | BOTTOM, shrink=False)


class Entry(NamedTuple):
    block: Block
    position: int
    expression: Expression | None

    @property
    def value(self) -> Any:
        return self.block.symbol.value.item(self.position)

    @property
    def cell(self) -> Cell:
        return Cell(self.block.symbol, np.array([self.position]))


class Attempt(NamedTuple):
    """What can be asked about the number typed into a blank."""

    typed: Cell
    reads: list[Cell]  # The cells that its step reads.
    is_correct: Expression  # Whether it is the answer, worked from the numbers given.
    follows: Expression | None  # Whether it is right for the learner's earlier answers, if its step reads any.


def called(operation: operations.Operation, *operands: Any) -> Call:
    expressions = (Call, Cell, Range, Literal)
    return Call(
        operation, [one if isinstance(one, expressions) else Literal(Constant([one]).value) for one in operands]
    )


def _substituted(expression: Expression, replace: Callable[[Cell], Expression]) -> Expression:
    if isinstance(expression, Call):
        return Call(expression.operation, [_substituted(operand, replace) for operand in expression.operands])
    return replace(expression) if isinstance(expression, Cell) else expression


class Questions:
    """The last `share` of the asked cells, in an order in which they can be worked out; at least one."""

    def __init__(self, sheet: Sheet, asked: Sequence[Array], share: float, decimals: int) -> None:
        self.sheet, self.decimals = sheet, decimals
        self._entries: dict[Address, Entry] = {}
        for block in sheet.blocks:
            for position in range(block.symbol.size):
                if block.written is None or block.written[position]:
                    self._entries[_place(block, position)] = Entry(block, position, self._expression(block, position))
        wanted = [_place(sheet.nearest(symbol), position) for symbol in asked for position in range(symbol.size)]
        ordered = [address for address in self._in_working_order(wanted) if address in wanted]
        blanks = ordered[-max(1, round(share * len(ordered))) :]
        self.blanks = [self._entries[address] for address in blanks]
        # The blanks, and whatever depends on one.
        self._unknown = set(blanks)
        for address in self._in_working_order(self._entries):
            if self._unknown.intersection(map(self._address, self._references(address))):
                self._unknown.add(address)

    def _expression(self, block: Block, position: int) -> Expression | None:
        if self.sheet.nearest(block.symbol) is not block:
            return Cell(block.symbol, np.array([position]))
        return (
            None
            if isinstance(block.symbol, Input | Constant)
            else element(block.symbol, position, WrittenOut(self.sheet.holds))
        )

    def _address(self, cell: Cell) -> Address:
        return _place(self.sheet.nearest(cell.symbol), int(cell.positions[0]))

    def _references(self, address: Address) -> list[Cell]:
        expression = self._entries[address].expression
        cells = [leaf for leaf in leaves(expression) if isinstance(leaf, Cell)] if expression else []
        return list({self._address(cell): cell for cell in cells}.values())

    def _in_working_order(self, addresses: Iterable[Address]) -> list[Address]:
        order: dict[Address, None] = {}

        def visit(address: Address) -> None:
            if address not in order:
                for cell in self._references(address):
                    visit(self._address(cell))
                order[address] = None

        for address in addresses:
            visit(address)
        return list(order)

    def gives_away_an_answer(self) -> bool:
        """Whether a number that stays on show happens to be one of the answers."""
        shown = [entry.value for address, entry in self._entries.items() if address not in self._unknown]
        numbers = np.array([value for value in shown if isinstance(value, float)])
        return any(np.abs(numbers - blank.value).min() <= 10.0**-self.decimals for blank in self.blanks)

    def make_key(self) -> None:
        """Pick out the answers, at the addresses that the worksheet has for them."""
        self._restyle()
        answers = [(blank, blank.expression, blank.value) for blank in self.blanks]
        self._replace(answers, BLANK.but(bold=True, number_format="0." + "0" * self.decimals))
        self._make_room()

    def make_worksheet(self, marks: Symbol) -> list[Attempt]:
        """Empty the blanks, and repeat beside each its element of `marks`, which are to be worked from the checks."""
        self._restyle()
        checks = [self._check(blank) for blank in self.blanks]
        blanks = {_place(blank.block, blank.position) for blank in self.blanks}
        waiting = [
            (self._entries[address], self._when_answered(address), "") for address in sorted(self._unknown - blanks)
        ]
        self._replace(waiting)
        self._replace([(blank, None, None) for blank in self.blanks], BLANK)
        self._make_room()
        places = [_place(blank.block, blank.position) for blank in self.blanks]
        self.sheet.formulas += [
            Formula(row, column + 1, theme.TICK, Cell(marks, np.array([position])), "")
            for position, (row, column) in enumerate(places)
        ]
        rows, columns = zip(*places, strict=True)
        area = Area(min(rows), min(columns) + 1, max(rows), max(columns) + 1)
        self.sheet.highlights.append((area, "marks"))
        return checks

    def _all_numbers(self, address: Address) -> list[Expression]:
        """The condition, if one is needed, that every earlier answer which this cell reads is a number."""
        earlier = [cell for cell in self._references(address) if self._address(cell) in self._unknown]
        return [called(operations.EQUAL, called(operations.COUNT, *earlier), len(earlier))] if earlier else []

    def _when_answered(self, address: Address) -> Expression:
        """A cell that follows from a blank shows nothing until the blank is filled, and then follows the learner."""
        value = called(operations.IF, *self._all_numbers(address), self._entries[address].expression, "")
        return called(operations.IF_ERROR, value, "")

    def _check(self, blank: Entry) -> Attempt:
        """A step may read its cells in full, or rounded as they show."""
        address = _place(blank.block, blank.position)

        def from_the_start(cell: Cell) -> Expression:
            earlier = self._entries[self._address(cell)].expression
            return _substituted(earlier, from_the_start) if earlier and self._address(cell) in self._unknown else cell

        correct, as_shown = self._agrees(blank, from_the_start), self._agrees(blank, self._as_shown)
        if not (condition := self._all_numbers(address)):
            return Attempt(blank.cell, self._references(address), called(operations.EITHER, correct, as_shown), None)
        follows = called(operations.EITHER, self._agrees(blank, lambda cell: cell), as_shown)
        return Attempt(blank.cell, self._references(address), correct, called(operations.BOTH, *condition, follows))

    def _as_shown(self, cell: Cell) -> Expression:
        return called(operations.ROUND, cell, self.decimals) if self._entries[self._address(cell)].expression else cell

    def _agrees(self, blank: Entry, read: Callable[[Cell], Expression]) -> Expression:
        """Whether the number typed is what the blank's step gives, with its cells read this way."""
        assert blank.expression is not None
        gap = called(operations.ABSOLUTE, called(operations.SUBTRACT, blank.cell, _substituted(blank.expression, read)))
        return called(operations.AT_MOST, gap, round(0.501 * 10.0**-self.decimals, 12))

    def _restyle(self) -> None:
        """Only the blanks are for typing in, and what is calculated shows the precision that is asked for."""
        self.sheet.highlights.clear()
        for block in self.sheet.blocks:
            if block.style.role == "input":
                block.style = (
                    theme.PARAMETER
                    if block.style.frame == theme.PARAMETER.frame
                    else theme.FIXED.but(italic=False, colour=theme.INK)
                ).but(shrink=False)
            elif block.style.number_format != "General":
                block.style = block.style.but(number_format="0." + "0" * self.decimals)

    def _replace(
        self, changes: Iterable[tuple[Entry, Expression | None, Any]], style: theme.Style | None = None
    ) -> None:
        for (block, position, _), expression, value in changes:
            if block.written is None:
                block.written = np.ones(block.symbol.size, bool)
            block.written[position] = False
            row, column = _place(block, position)
            edges = block.area().edges(row, column) * block.framed
            self.sheet.formulas.append(Formula(row, column, style or block.style.but(edges=edges), expression, value))

    def _make_room(self) -> None:
        self.sheet.insert_columns({int(blank.block.columns[blank.position]) for blank in self.blanks}, MARK_WIDTH)


def _place(block: Block, position: int) -> Address:
    return int(block.rows[position]), int(block.columns[position])
