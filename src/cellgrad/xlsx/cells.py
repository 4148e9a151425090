"""Streams a sheet's `<sheetData>`: every formula together with its value, and every double exactly.

openpyxl can do neither. Cells that share a formula are spelled together, as a NumPy array of records of one width,
a window of rows at a time. NUL pads what is short, until `unpadded` drops it: XML never holds it.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from cellgrad.engine.expressions import Expression
from cellgrad.engine.lineage import Recorded
from cellgrad.engine.symbols import Positions
from cellgrad.errors import InputError
from cellgrad.layout.addresses import LAST_COLUMN, LAST_ROW, Area, column_letters
from cellgrad.layout.formulas import Piece, block_expressions, column_texts, formula, number_texts
from cellgrad.layout.sheet import Block, Sheet
from cellgrad.layout.theme import Style
from cellgrad.xlsx.markup import escape

LONGEST_TEXT = 32_767
_WINDOW_CELLS = 60_000
_SMALLEST_NORMAL = np.finfo(float).tiny
_ROW_STRIDE = LAST_COLUMN + 1  # A cell sorts by row × stride + column; column 0 stands for the row's own tag.
_LONGEST_NUMBER = 24
_FEW_NUMBERS = 200
# For each length, the mask that keeps that many characters of a number.
_KEPT = np.tri(_LONGEST_NUMBER + 1, _LONGEST_NUMBER, -1, np.uint8) * np.uint8(255)

Chunk = bytes | bytearray | memoryview
StyleNumber = Callable[[Style], int]


class _Spelled(NamedTuple):
    keys: NDArray[np.int64]
    records: NDArray[np.void]


def sheet_data(
    sheet: Sheet, extent: Area, style_number: StyleNumber, written: Callable[[int], None]
) -> Iterator[Chunk]:
    if extent.bottom > LAST_ROW or extent.right > LAST_COLUMN:
        raise InputError(
            f"The sheet {sheet.name!r} needs {extent.bottom:,} rows and {extent.right:,} columns; "
            f"Excel has {LAST_ROW:,} and {LAST_COLUMN:,}."
        )
    cell_count = sum(block.symbol.size for block in sheet.blocks)
    window = max(2, extent.bottom * _WINDOW_CELLS // max(cell_count, 1))
    edges = np.arange(1, extent.bottom + window + 1, window)
    parts = [(block, _by_window(block, edges)) for block in sheet.blocks]
    singles: list[list[tuple[int, bytes]]] = [[] for _ in edges[1:]]
    for row, column, xml in _single_cells(sheet, style_number):
        singles[(row - 1) // window].append((row * _ROW_STRIDE + column, xml))

    yield b"<sheetData>"
    for top, lone in zip(edges.tolist(), singles, strict=False):
        groups = [group for block, windows in parts for group in _block_cells(block, next(windows), style_number)]
        written(len(lone) + sum(len(group.keys) for group in groups))
        rows = np.arange(top, min(top + window, extent.bottom + 1))
        yield _in_order(sheet, [*groups, _row_tags(sheet, rows)], lone)
    yield b"</row></sheetData>"


def _by_window(block: Block, edges: Any) -> Iterator[Positions]:
    if block.written is None and len(edges) == 2:
        return iter([np.arange(len(block.rows))])
    if block.written is None and (block.rows[1:] >= block.rows[:-1]).all():
        bounds = np.searchsorted(block.rows, edges)
        return map(np.arange, bounds[:-1], bounds[1:])
    order = np.argsort(block.rows, kind="stable")
    if block.written is not None:
        order = order[block.written[order]]
    return iter(np.split(order, np.searchsorted(block.rows[order], edges[1:-1])))


def _row_tags(sheet: Sheet, rows: Any) -> _Spelled:
    """Each closes the row before it."""
    closing: Piece = np.where(rows > 1, b"</row>", b"") if rows[0] == 1 else "</row>"
    height: Piece = ""
    if tall := {row: points for row, points in sheet.heights.items() if rows[0] <= row <= rows[-1]}:
        texts = np.array([f' ht="{points}" customHeight="1"' for points in tall.values()], np.bytes_)
        height = np.zeros(len(rows), texts.dtype)
        height[np.array(list(tall)) - rows[0]] = texts
    return _Spelled(rows * _ROW_STRIDE, _spell([closing, '<row r="', number_texts(rows), '"', height, ">"], len(rows)))


def _in_order(sheet: Sheet, groups: list[_Spelled], singles: list[tuple[int, bytes]]) -> bytearray:
    keys = np.concatenate([np.array([key for key, _ in singles], np.int64), *(group.keys for group in groups)])
    order = np.argsort(keys, kind="stable")
    if (twice := np.flatnonzero(np.diff(keys[order]) == 0)).size:
        row, column = divmod(int(keys[order[twice[0]]]), _ROW_STRIDE)
        raise InputError(f"Two things were put in {sheet.prefix}{column_letters(column)}{row}.")
    widths = np.repeat(
        [len(xml) for _, xml in singles] + [group.records.itemsize for group in groups],
        [1] * len(singles) + [len(group.keys) for group in groups],
    )
    starts = np.empty_like(widths)
    starts[order] = np.cumsum(widths[order])
    starts -= widths
    text, done = bytearray(int(widths.sum())), len(singles)
    for start, (_, xml) in zip(starts[:done].tolist(), singles, strict=True):
        text[start : start + len(xml)] = xml
    for _, records in groups:
        _at_every_byte(text, records.itemsize)[starts[done : done + len(records)]] = records
        done += len(records)
    return text


def unpadded(chunk: Chunk) -> Chunk:
    """NumPy lets other threads run meanwhile, as `bytes.translate` would not."""
    codes = np.frombuffer(chunk, np.uint8)
    return codes[codes != 0].data


def _at_every_byte(text: bytes | bytearray, width: int) -> NDArray[np.void]:
    """A view whose item n is the `width` bytes that start at byte n."""
    return np.ndarray(len(text) - width + 1, f"V{width}", text, 0, (1,))


def _spell(pieces: list[Piece], count: int) -> NDArray[np.void]:
    shared, fields = bytearray(), []
    for piece in pieces:
        if isinstance(piece, str):
            shared += piece.encode()
        else:
            fields.append((len(shared), piece))
            shared += bytes(piece.itemsize)
    records = shared * count
    for start, field in fields:
        np.ndarray(count, field.dtype, records, start, (len(shared),))[:] = field
    return np.frombuffer(records, f"V{len(shared)}")


def _block_cells(block: Block, positions: Positions, style_number: StyleNumber) -> Iterator[_Spelled]:
    if not len(positions):
        return
    home, banded = block.sheet.workbook.blocks[block.symbol][0], isinstance(block.symbol, Recorded)
    plain, frame = str(style_number(block.style)), block.area() if block.framed else None
    for chosen, expression in block_expressions(block, positions):
        elements = positions[chosen]
        rows, columns = block.rows[elements], block.columns[elements]
        style = _framed_styles(block.style, frame, rows, columns, style_number) if frame else plain
        values = block.symbol.value.flat[elements]
        content = _content(block.sheet, rows, columns, values, expression, None if home is block else home, banded)
        start: list[Piece] = ['<c r="', column_texts(columns), number_texts(rows), '" s="', style]
        yield _Spelled(rows.astype(np.int64) * _ROW_STRIDE + columns, _spell(start + content, len(rows)))


def _framed_styles(style: Style, frame: Area, rows: Any, columns: Any, style_number: StyleNumber) -> Piece:
    if len(rows) == 1:
        return str(style_number(_with_edges(style, frame.edges(rows.item(), columns.item()))))
    edges = frame.edges(rows, columns)
    numbers = {edge: style_number(_with_edges(style, edge)) for edge in set(edges.tolist())}
    return number_texts(np.array([numbers.get(edge, 0) for edge in range(16)]))[edges]


@cache
def _with_edges(style: Style, edges: int) -> Style:
    return style.but(edges=edges)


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
    sizes = np.abs(values)
    if not sizes[sizes.argmax()] < np.inf:  # The largest is nan if any is.
        bad = int(np.argmin(np.isfinite(values)))
        raise InputError(
            f"{sheet.prefix}{column_letters(int(columns[bad]))}{rows[bad]} would be {values[bad]}, "
            "which no cell can hold."
        )
    return ['">', *tag, "<v>", _decimals(np.where(sizes < _SMALLEST_NORMAL, 0.0, values)), "</v></c>"]


def _decimals(values: NDArray[np.float64]) -> NDArray[np.bytes_]:
    # orjson prints the shortest text that reads back as the same double, ten times faster than repr.
    listed = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
    if len(values) <= _FEW_NUMBERS:
        return np.array(listed.split(b","))
    listed = b"".join([b",", listed, b",", bytes(_LONGEST_NUMBER)])
    commas = np.flatnonzero(np.frombuffer(listed, np.uint8) == ord(","))
    lengths = np.diff(commas) - 1
    width = int(lengths.max())
    texts = _at_every_byte(listed, width)[commas[:-1] + 1].view(np.uint8)
    texts &= _KEPT[:, :width].take(lengths, axis=0).ravel()
    return texts.view(f"S{width}")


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
        start = f'<c r="{column_letters(column)}{row}" s="{style_number(style)}'
        yield row, column, _spell([start, *content], 1).tobytes()
