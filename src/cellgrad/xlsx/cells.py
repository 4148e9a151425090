"""Streams a sheet's `<sheetData>`: every formula together with its value, and every double exactly.

openpyxl can do neither. Cells that share a formula are spelled together, as one NumPy record array
whose fields are the pieces of their XML, a window of rows at a time.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import orjson

from cellgrad.engine.expressions import Expression
from cellgrad.engine.lineage import Recorded
from cellgrad.engine.symbols import Positions
from cellgrad.errors import InputError
from cellgrad.layout.addresses import LAST_COLUMN, LAST_ROW, column_letters
from cellgrad.layout.formulas import Piece, block_expressions, column_texts, formula, joined, number_texts
from cellgrad.layout.sheet import Block, Sheet
from cellgrad.layout.theme import Style
from cellgrad.xlsx.markup import escape

LONGEST_TEXT = 32_767
_WINDOW_CELLS = 60_000
_SMALLEST_NORMAL = np.finfo(float).tiny
_ROW_STRIDE = LAST_COLUMN + 1  # A cell sorts by row × stride + column; column 0 stands for the row's own tag.

StyleNumber = Callable[[Style], int]


def sheet_data(sheet: Sheet, style_number: StyleNumber, written: Callable[[int], None]) -> Iterator[bytes]:
    extent = sheet.extent()
    if extent.bottom > LAST_ROW or extent.right > LAST_COLUMN:
        raise InputError(
            f"The sheet {sheet.name!r} needs {extent.bottom:,} rows and {extent.right:,} columns; "
            f"Excel has {LAST_ROW:,} and {LAST_COLUMN:,}."
        )
    cell_count = sum(block.symbol.size for block in sheet.blocks)
    window = max(2, extent.bottom * _WINDOW_CELLS // max(cell_count, 1))
    edges = np.arange(1, extent.bottom + window + 1, window)
    parts = [(block, _by_window(block, edges)) for block in sheet.blocks]
    singles: dict[int, list[tuple[int, bytes]]] = {}
    for row, column, xml in _single_cells(sheet, style_number):
        singles.setdefault((row - 1) // window, []).append((row * _ROW_STRIDE + column, xml))

    yield b"<sheetData>"
    for number in range(len(edges) - 1):
        keys = [np.array([key for key, _ in singles.get(number, [])], np.int64)]
        cells = [xml for _, xml in singles.get(number, [])]
        for block, windows in parts:
            for rows, columns, spelled in _block_cells(block, next(windows), style_number):
                keys.append(rows.astype(np.int64) * _ROW_STRIDE + columns)
                cells += spelled
        written(len(cells))
        yield _rows(sheet, np.arange(edges[number], min(edges[number + 1], extent.bottom + 1)), keys, cells)
    yield b"</sheetData>"


def _by_window(block: Block, edges: Any) -> Iterator[Positions]:
    if block.written is None and (len(edges) == 2 or (block.rows[1:] >= block.rows[:-1]).all()):
        bounds = np.searchsorted(block.rows, edges) if len(edges) > 2 else [0, len(block.rows)]
        return map(np.arange, bounds[:-1], bounds[1:])
    order = np.argsort(block.rows, kind="stable")
    if block.written is not None:
        order = order[block.written[order]]
    return iter(np.split(order, np.searchsorted(block.rows[order], edges[1:-1])))


def _rows(sheet: Sheet, numbers: Any, keys: list[Any], cells: list[bytes]) -> bytes:
    tags = _spell(['</row><row r="', number_texts(numbers), '">'], len(numbers))
    for row, height in sheet.heights.items():
        if numbers[0] <= row <= numbers[-1]:
            tags[row - numbers[0]] = f'</row><row r="{row}" ht="{height}" customHeight="1">'.encode()
    cells += tags
    every_key = np.concatenate([*keys, numbers * _ROW_STRIDE])
    order = np.argsort(every_key, kind="stable")
    if (twice := np.flatnonzero(np.diff(every_key[order]) == 0)).size:
        row, column = divmod(int(every_key[order[twice[0]]]), _ROW_STRIDE)
        raise InputError(f"Two things were put in {sheet.prefix}{column_letters(column)}{row}.")
    ordered = np.fromiter(cells, object, len(cells))[order].tolist()
    ordered[0] = ordered[0].removeprefix(b"</row>")
    ordered.append(b"</row>")
    return b"".join(ordered).translate(None, b"\0")  # NUL pads the fixed-width fields, and XML never holds it.


def _spell(pieces: list[Piece], count: int) -> list[bytes]:
    fields = [np.array(piece.encode()) if isinstance(piece, str) else piece for piece in joined(pieces)]
    if count == 1:
        return [b"".join(field.item() for field in fields)]
    records = np.empty(count, [(str(number), field.dtype) for number, field in enumerate(fields)])
    for number, field in enumerate(fields):
        records[str(number)] = field
    return records.view(f"V{records.itemsize}").tolist()


def _block_cells(
    block: Block, positions: Positions, style_number: StyleNumber
) -> Iterator[tuple[Any, Any, list[bytes]]]:
    if not len(positions):
        return
    home, banded = block.sheet.workbook.blocks[block.symbol][0], isinstance(block.symbol, Recorded)
    for chosen, expression in block_expressions(block, positions):
        elements = positions[chosen]
        rows, columns = block.rows[elements], block.columns[elements]
        style: Piece = str(style_number(block.style))
        if block.framed:
            edges = block.area().edges(rows, columns)
            numbers = {edge: style_number(block.style.but(edges=edge)) for edge in set(edges.tolist())}
            style = number_texts(np.array([numbers.get(edge, 0) for edge in range(16)])[edges])
        values = block.symbol.value.flat[elements]
        content = _content(block.sheet, rows, columns, values, expression, None if home is block else home, banded)
        start: list[Piece] = ['<c r="', column_texts(columns), number_texts(rows), '" s="', style]
        yield rows, columns, _spell(start + content, len(rows))


def _content(
    sheet: Sheet,
    rows: Any,
    columns: Any,
    values: Any,
    expression: Expression | None,
    home: Block | None,
    banded: bool = False,
) -> list[Piece]:
    """All that follows a cell's style number."""
    tag: list[Piece] = []
    if expression is not None:
        pieces = formula(expression, sheet, rows, columns, home, banded)
        tag = ["<f>", *(escape(piece) if isinstance(piece, str) else piece for piece in pieces), "</f>"]
    if values.dtype.kind == "O" and not all(isinstance(value, float) for value in values):
        if not tag:
            return [np.array([_constant(value).encode() for value in values])]
        kinds = np.array([b"str" if isinstance(value, str) else b"n" for value in values])
        texts = np.array(
            [(_text(value) if isinstance(value, str) else repr(float(value))).encode() for value in values]
        )
        return ['" t="', kinds, '">', *tag, "<v>", texts, "</v></c>"]
    if values.dtype.kind == "b":
        return ['" t="b">', *tag, "<v>", np.where(values, b"1", b"0"), "</v></c>"]
    values = values.astype(float, copy=False)
    if not np.isfinite(values).all():
        bad = int(np.argmin(np.isfinite(values)))
        raise InputError(
            f"{sheet.prefix}{column_letters(int(columns[bad]))}{rows[bad]} would be {values[bad]}, "
            "which no cell can hold."
        )
    values = np.where(np.abs(values) < _SMALLEST_NORMAL, 0.0, values)
    # orjson prints the shortest text that reads back as the same double, ten times faster than repr.
    texts = np.array(orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b","), "S24")
    return ['">', *tag, "<v>", texts, "</v></c>"]


def _text(text: str) -> str:
    if len(text.encode("utf-16-le", "surrogatepass")) > 2 * LONGEST_TEXT:
        raise InputError(f"The text that starts {text[:30]!r} is past the {LONGEST_TEXT:,} characters of a cell.")
    return escape(re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", text) if "_x" in text else text)


def _constant(value: Any) -> str:
    if value is None or value == "":
        return '"/>'
    if isinstance(value, str):
        return f'" t="inlineStr"><is><t xml:space="preserve">{_text(value)}</t></is></c>'
    return f'"><v>{float(value)!r}</v></c>'


def _single_cells(sheet: Sheet, style_number: StyleNumber) -> Iterator[tuple[int, int, bytes]]:
    for row, column, text, style in sheet.texts:
        yield (row, column, f'<c r="{column_letters(column)}{row}" s="{style_number(style)}{_constant(text)}'.encode())
    for row, column, style, expression, value in sheet.formulas:
        content = _content(sheet, [row], [column], np.array([value], object), expression, None)
        yield (row, column, _spell([f'<c r="{column_letters(column)}{row}" s="{style_number(style)}', *content], 1)[0])
