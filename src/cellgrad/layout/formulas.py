"""From expressions to formula text, for many cells at once."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from cellgrad.engine import operations
from cellgrad.engine.expressions import Call, Cell, Expression, Leaf, Literal, Range, expressions, spell
from cellgrad.engine.symbols import Array, Constant, Input, Positions, as_symbol
from cellgrad.errors import InputError
from cellgrad.layout.addresses import column_letters
from cellgrad.layout.sheet import Block, Gate, Region, Sheet

LONGEST_FORMULA, DEEPEST_NESTING, MOST_ARGUMENTS, LONGEST_QUOTE = 8192, 64, 255, 255
_BAND_ROWS = 64
_DIGITS = np.array(list("0123456789"), np.bytes_)

# Text that all the cells share, or an array of ASCII text with one entry per cell.
Piece = str | NDArray[np.bytes_]


def block_expressions(block: Block, positions: Positions) -> Iterator[tuple[Positions, Expression | None]]:
    """Groups of these elements, as indices into `positions`, with their expression; None for plain values."""
    for chosen, expression in _ungated(block, positions):
        yield chosen, _gated(expression, block.gate, len(chosen)) if block.gate and expression else expression


def _gated(expression: Expression, gate: Gate, count: int) -> Expression:
    def leaf(content: Array | str) -> Expression:
        if isinstance(content, str):
            return Literal(np.array([content], object))
        return Cell(as_symbol(content), np.zeros(count, np.intp))

    words = Call(operations.JOIN, [leaf(gate.opening), leaf(gate.words)]) if gate.opening else leaf(gate.words)
    if gate.on_error:
        expression = Call(operations.IF_ERROR, [expression, leaf(gate.on_error)])
    return Call(operations.IF, [Call(operations.EQUAL, [leaf(gate.cause), leaf("")]), expression, words])


def _ungated(block: Block, positions: Positions) -> Iterator[tuple[Positions, Expression | None]]:
    symbol, everything = block.symbol, np.arange(len(positions))
    if block.sheet.workbook.blocks[symbol][0] is not block:
        yield everything, Cell(symbol, positions)
    elif isinstance(symbol, Input | Constant):
        yield everything, None
    else:
        for chosen, expression in expressions(symbol, positions, block.sheet):
            yield chosen, None if isinstance(expression, Literal) else expression


def formula(
    expression: Expression, sheet: Sheet, rows: Array, columns: Array, home: Block | None = None, banded: bool = False
) -> list[Piece]:
    """The formula, without its `=`, of the cells at these rows and columns.

    `home` overrides the block referred to. `banded` is for a column whose later rows depend on its earlier
    ones. LibreOffice shares 100 or more like formulas among threads, and in such a column now and then reads
    a cell too early. So in every other band of rows one column anchor differs, which changes no value.
    """
    _check_calls(expression, 0)
    # The cells that the first one would be filled into, if any.
    below = beside = 0
    if len(rows) > 1:
        same_row = rows == rows[0]
        below = int(((columns == columns[0]) & ~same_row).argmax())
        beside = int((same_row & (columns == columns[0] + 1)).argmax())

    def address(cell: Cell, block: Block) -> list[Piece]:
        nonlocal banded
        down, across = block.rows[cell.positions], block.columns[cell.positions]
        row, column = down.item(0), across.item(0)
        one_row, one_column = _is_constant(down), _is_constant(across)
        # A person anchors a setting, and whatever has to stay put when the formula is filled down or across.
        fixed = one_row and one_column and (len(rows) > 1 or (isinstance(cell.symbol, Input) and not cell.symbol.ndim))
        # A lone row may be filled down later, and must keep reading the same cells on other sheets.
        keeps_row = row == down.item(below) if below else block.sheet is not sheet
        keeps_column = fixed or bool(beside and column == across.item(beside))
        column_anchor: Piece = "$" * keeps_column
        if banded and not fixed:
            column_anchor, banded = np.where(rows // _BAND_ROWS % 2 != keeps_column, b"$", b""), False
        return [
            column_anchor,
            column_letters(column) if one_column else column_texts(across),
            "$" if (fixed or keeps_row) and not (sheet.fills_down and block.sheet is sheet) else "",
            str(row) if one_row else number_texts(down),
        ]

    def leaf(node: Leaf) -> tuple[list[Piece], bool]:
        if isinstance(node, Literal):
            return _literal(node.values)
        ends = list(node) if isinstance(node, Range) else [node]
        block = home if home and home.symbol is ends[0].symbol else sheet.nearest(ends[0].symbol)
        if isinstance(block.symbol, Region) and block.address(0) == block.address(3):
            ends = ends[:1]
        pieces: list[Piece] = ["" if block.sheet is sheet else block.sheet.prefix, *address(ends[0], block)]
        return [*pieces, ":", *address(ends[1], block)] if len(ends) > 1 else pieces, False

    pieces = _joined(spell(expression, lambda operation: operation.formula, leaf)[0])
    if sum(len(piece) if isinstance(piece, str) else piece.itemsize for piece in pieces) >= LONGEST_FORMULA:
        raise InputError(
            f"A formula on {sheet.name!r} is past Excel's {LONGEST_FORMULA:,} characters. Use narrower layers."
        )
    return pieces


def _joined(pieces: list[Piece]) -> list[Piece]:
    result: list[Piece] = [""]
    for piece in pieces:
        if isinstance(piece, str) and isinstance(result[-1], str):
            result[-1] += piece
        else:
            result.append(piece)
    return result


def _is_constant(values: Array) -> bool:
    if len(values) == 1:
        return True
    return bool(values.item(0) == values.item(-1)) and not np.count_nonzero(values != values[0])


def _check_calls(expression: Expression, depth: int) -> None:
    if isinstance(expression, Call):
        is_function = expression.operation.formula.separator == ","
        if is_function and (depth == DEEPEST_NESTING or len(expression.operands) > MOST_ARGUMENTS):
            raise InputError(f"Excel allows {DEEPEST_NESTING} nested functions with {MOST_ARGUMENTS} arguments each.")
        for operand in expression.operands:
            _check_calls(operand, depth + is_function)


def _literal(values: Array) -> tuple[list[Piece], bool]:
    if _is_constant(values):
        return [_literal_text(values[0])], values.dtype.kind == "f" and values.item(0) < 0
    negative = values.dtype.kind == "f" and bool((values < 0).any())
    return [np.array([_literal_text(float(value)) for value in values], np.bytes_)], negative


def _literal_text(value: str | float | np.bool_) -> str:
    if isinstance(value, str):
        if len(value) > LONGEST_QUOTE:
            raise InputError(f"Excel allows {LONGEST_QUOTE} characters of text inside a formula.")
        return '"' + value.replace('"', '""') + '"'
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if not math.isfinite(value):
        raise InputError(f"A formula cannot hold {value}.")
    return repr(float(value)).removesuffix(".0").upper()


@cache
def _column_table(size: int) -> NDArray[np.bytes_]:
    return np.array([column_letters(column) for column in range(size)], np.bytes_)


@cache
def _number_table(size: int) -> NDArray[np.bytes_]:
    """The numbers below `size`, which is one digit and then zeros."""
    if size <= 10:
        return _DIGITS[:size]
    return np.concatenate([_DIGITS, np.strings.add(_number_table(size // 10)[1:, None], _DIGITS).ravel()])


def _largest(numbers: Array) -> int:
    return int(numbers.item(numbers.argmax()))  # On a short array, `max` takes five times as long.


def column_texts(columns: Array) -> NDArray[np.bytes_]:
    return _column_table(1 << _largest(columns).bit_length()).take(columns)


def number_texts(numbers: Array) -> NDArray[np.bytes_]:
    largest = str(_largest(numbers))
    return _number_table((int(largest[0]) + 1) * 10 ** (len(largest) - 1)).take(numbers)
