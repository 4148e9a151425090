"""Turning a finished sheet into questions: chosen cells are emptied, and the cell beside each one shows its mark."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.expressions import Call, Cell, Expression, Literal, Range, leaves
from cellgrad.engine.symbols import Array, Constant, Input, Symbol
from cellgrad.engine.worked import WrittenOut, element
from cellgrad.homework.wording import DECIMALS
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
        return cell_of(self.block.symbol, self.position)


class Attempt(NamedTuple):
    """What can be asked about what is typed into a blank."""

    typed: Cell
    reads: list[Cell]  # The cells that its step reads.
    is_correct: Expression  # Whether it is the answer, worked from the numbers given.
    follows: Expression | None  # Whether it is right for the learner's earlier answers, if its step reads any.


def called(operation: operations.Operation, *operands: Any) -> Call:
    expressions = (Call, Cell, Range, Literal)
    return Call(
        operation, [one if isinstance(one, expressions) else Literal(Constant([one]).value) for one in operands]
    )


def cell_of(column: Symbol, row: int) -> Cell:
    return Cell(column, np.array([row]))


def is_within(gap: float, first: Expression, second: Expression) -> Expression:
    return called(operations.AT_MOST, called(operations.ABSOLUTE, called(operations.SUBTRACT, first, second)), gap)


def typed_number(typed: Cell) -> Expression:
    """A program keeps a number as text if it has the other decimal mark, or a printer's minus sign."""
    own_mark = called(operations.PART_OF_TEXT, called(operations.DIVIDE, 1, 2), 2, 1)
    text: Expression = typed
    for old, new in ((" ", ""), ("−", "-"), (",", "."), (".", own_mark)):
        text = called(operations.SUBSTITUTE, text, old, new)
    read = called(operations.IF_ERROR, called(operations.FROM_TEXT, text), "")
    read = called(operations.IF, called(operations.IS_BLANK, typed), "", read)
    return called(operations.IF, called(operations.IS_NUMBER, typed), typed, read)


def with_cells(expression: Expression, replace: Callable[[Cell], Expression]) -> Expression:
    if isinstance(expression, Call):
        return Call(expression.operation, [with_cells(operand, replace) for operand in expression.operands])
    return replace(expression) if isinstance(expression, Cell) else expression


class Questions:
    """A sheet's entries, of which some are blanks. Those are in an order in which they can be worked out."""

    def __init__(self, sheet: Sheet, entries: Mapping[Address, Entry], blanks: Sequence[Address]) -> None:
        self.sheet, self._entries = sheet, entries
        # What a step reads in place of each blank, once there is a ledger.
        self._numbers: dict[Address, Cell] = {}
        self._reads: dict[Address, dict[Address, Cell]] = {}
        self._leave_blank(blanks)

    def _leave_blank(self, blanks: Sequence[Address]) -> None:
        self.blanks = [self._entries[address] for address in blanks]
        # The blanks, and whatever depends on one.
        self._unknown = set(blanks)
        for address in self._in_working_order(self._entries) if blanks else ():
            if not self._unknown.isdisjoint(self._read_by(address)):
                self._unknown.add(address)

    @classmethod
    def of(cls, sheet: Sheet, asked: Sequence[Array], share: float) -> Self:
        """The last `share` of the asked cells; at least one."""
        entries = {
            _place(block, position): Entry(block, position, _expression(block, position))
            for block in sheet.blocks
            for position in range(block.symbol.size)
            if block.written is None or block.written[position]
        }
        wanted = [_place(sheet.nearest(symbol), position) for symbol in asked for position in range(symbol.size)]
        questions = cls(sheet, entries, [])
        ordered = [address for address in questions._in_working_order(wanted) if address in wanted]
        questions._leave_blank(ordered[-max(1, round(share * len(ordered))) :])
        return questions

    def _address(self, cell: Cell) -> Address:
        return _place(self.sheet.nearest(cell.symbol), cell.positions.item(0))

    def _read_by(self, address: Address) -> dict[Address, Cell]:
        if address not in self._reads:
            expression = self._entries[address].expression
            cells = [leaf for leaf in leaves(expression) if isinstance(leaf, Cell)] if expression else []
            self._reads[address] = {self._address(cell): cell for cell in cells}
        return self._reads[address]

    def _in_working_order(self, addresses: Iterable[Address]) -> list[Address]:
        order: dict[Address, None] = {}

        def visit(address: Address) -> None:
            if address not in order:
                for earlier in self._read_by(address):
                    visit(earlier)
                order[address] = None

        for address in addresses:
            visit(address)
        return list(order)

    def on_show(self) -> Array:
        """The numbers that a learner sees before typing anything."""
        shown = [entry.value for address, entry in self._entries.items() if address not in self._unknown]
        return np.array([value for value in shown if isinstance(value, float)])

    def read_from(self, numbers: Symbol) -> None:
        """From now on, steps read each blank's element of `numbers`, and not what is typed in it."""
        self._numbers = {self._address(blank.cell): cell_of(numbers, row) for row, blank in enumerate(self.blanks)}

    def as_read(self, cell: Cell) -> Cell:
        return self._numbers.get(self._address(cell), cell)

    def _carried(self, cell: Cell) -> Expression:
        """A test has no ledger, so its steps have to read what is typed for themselves."""
        if self._numbers or all(self._address(cell) != self._address(blank.cell) for blank in self.blanks):
            return self.as_read(cell)
        return typed_number(cell)

    def restyle(self, is_exact: bool) -> None:
        """Only the blanks are for typing in. What is calculated shows the precision that is asked for.

        Where the numbers are exact, it shows no more decimals than they have.
        """
        self.sheet.highlights.clear()
        for block in self.sheet.blocks:
            if block.style.role == "input":
                block.style = (
                    theme.PARAMETER
                    if block.style.frame == theme.PARAMETER.frame
                    else theme.FIXED.but(italic=False, colour=theme.INK)
                ).but(shrink=False)
            elif block.style.number_format != "General":
                values = block.symbol.value
                is_short = is_exact and values.dtype == float and np.allclose(values, values.round(DECIMALS), 0, 1e-9)
                block.style = block.style.but(number_format="General" if is_short else "0." + "0" * DECIMALS)

    def show_answers(self) -> None:
        for blank in self.blanks:
            style = BLANK.but(bold=True, number_format=blank.block.style.number_format)
            self._replace([(blank, blank.expression, blank.value)], style)

    def hide_answers(self) -> None:
        waiting = sorted(self._unknown - {self._address(blank.cell) for blank in self.blanks})
        self._replace([(self._entries[address], self._when_answered(address), "") for address in waiting])
        self._replace([(blank, None, None) for blank in self.blanks], BLANK)

    def hide_method(self) -> None:
        """What is worked already becomes a given number, since its formula could be copied into a blank."""
        worked = [entry for at, entry in self._entries.items() if entry.expression and at not in self._unknown]
        for block in {entry.block for entry in worked}:
            block.style = block.style.but(fill=theme.FIXED.fill, colour=theme.INK)
        self._replace([(entry, None, entry.value) for entry in worked])

    def make_room(self) -> None:
        """A narrow column to the right of each blank. This moves the cells, so it comes after all the above."""
        self.sheet.insert_columns({int(blank.block.columns[blank.position]) for blank in self.blanks}, MARK_WIDTH)

    def show_marks(self, marks: Symbol) -> None:
        places = [_place(blank.block, blank.position) for blank in self.blanks]
        self.sheet.formulas += [
            Formula(row, column + 1, theme.TICK, cell_of(marks, position), "")
            for position, (row, column) in enumerate(places)
        ]
        rows, columns = zip(*places, strict=True)
        area = Area(min(rows), min(columns) + 1, max(rows), max(columns) + 1)
        self.sheet.highlights.append((area, "marks"))

    def _all_numbers(self, address: Address) -> list[Expression]:
        """The condition, if one is needed, that every earlier answer which this cell reads is a number."""
        earlier = [self._carried(cell) for at, cell in self._read_by(address).items() if at in self._unknown]
        return [called(operations.EQUAL, called(operations.COUNT, *earlier), len(earlier))] if earlier else []

    def _when_answered(self, address: Address) -> Expression:
        """A cell that follows from a blank shows nothing until the blank is filled, and then follows the learner."""
        expression = self._entries[address].expression
        assert expression is not None
        value = called(operations.IF, *self._all_numbers(address), with_cells(expression, self._carried), "")
        return called(operations.IF_ERROR, value, "")

    def attempt(self, blank: Entry) -> Attempt:
        """A step may read its cells in full, or rounded as they show."""
        address = self._address(blank.cell)
        reads = list(map(self.as_read, self._read_by(address).values()))

        def from_the_start(cell: Cell) -> Expression:
            earlier = self._entries[self._address(cell)].expression
            return with_cells(earlier, from_the_start) if earlier and self._address(cell) in self._unknown else cell

        correct, as_shown = self._agrees(blank, from_the_start), self._agrees(blank, self._as_shown)
        if not (condition := self._all_numbers(address)):
            return Attempt(blank.cell, reads, called(operations.EITHER, correct, as_shown), None)
        follows = called(operations.EITHER, self._agrees(blank, self.as_read), as_shown)
        return Attempt(blank.cell, reads, correct, called(operations.BOTH, *condition, follows))

    def _as_shown(self, cell: Cell) -> Expression:
        is_calculated = self._entries[self._address(cell)].expression
        return called(operations.ROUND, self.as_read(cell), DECIMALS) if is_calculated else cell

    def _agrees(self, blank: Entry, read: Callable[[Cell], Expression]) -> Expression:
        """Whether the number typed is what the blank's step gives, with its cells read this way."""
        assert blank.expression is not None
        gap = round(0.501 * 10.0**-DECIMALS, 12)
        return is_within(gap, self.as_read(blank.cell), with_cells(blank.expression, read))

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


def _expression(block: Block, position: int) -> Expression | None:
    if block.sheet.nearest(block.symbol) is not block:
        return cell_of(block.symbol, position)
    if isinstance(block.symbol, Input | Constant):
        return None
    return element(block.symbol, position, WrittenOut(block.sheet.holds))


def _place(block: Block, position: int) -> Address:
    return block.rows.item(position), block.columns.item(position)
