"""Writes a laid-out workbook as an xlsx file."""

import os
import re
import zipfile
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO, BinaryIO

from cellgrad.errors import as_path
from cellgrad.layout.sheet import Workbook
from cellgrad.xlsx.cells import Chunk, sheet_data, unpadded
from cellgrad.xlsx.charts import chart_xml
from cellgrad.xlsx.files import PROPERTIES, Destination, replacing, seal
from cellgrad.xlsx.markup import escape
from cellgrad.xlsx.package import Package

_QUICK_ABOVE_CELLS = 250_000  # Larger workbooks trade a quarter more bytes for much quicker packing.
_LARGE_CHUNK = 200_000  # In bytes. A smaller one is packed sooner than it is handed to another thread.
# Excel recalculates, and then asks to save, a workbook from an older engine than its own. This is Microsoft 365's.
_CALCULATION_ID = b'calcId="191029"'
_SHEET_DATA = re.compile(rb"<sheetData\s*/>|<sheetData>.*</sheetData>", re.DOTALL)
# What the schema puts after <ignoredErrors>.
_AFTER_IGNORED_ERRORS = re.compile(rb"<(?:drawing|legacyDrawing|tableParts|extLst)\b|</worksheet>")
# Excel would put green triangles on what is meant, and offer to "fix" it: a nudged formula unlike its neighbours,
# a range that stops short of the next number, a label of digits, a formula typed into an input cell.
_MEANT = 'formula="1" formulaRange="1" numberStoredAsText="1" twoDigitTextYear="1" unlockedFormula="1"'


class _NeedsZip64(Exception):
    """The named part has passed 2 GB, which a zip file must be told before the part begins."""


def save(
    workbook: Workbook, destination: Destination, force: bool = False, progress: Callable[[float], object] | None = None
) -> Path | BinaryIO:
    """`progress` is told the share of the cells that each chunk holds."""
    # Excel may offer to repair a part that has ZIP64 without need, and only writing a part tells its size.
    huge_parts: set[str] = set()
    while True:
        try:
            with replacing(destination, force) as stream:
                _pack(workbook, stream, huge_parts, progress)
        except _NeedsZip64 as part:
            huge_parts.add(str(part))
        else:
            return as_path(destination) if isinstance(destination, str | os.PathLike) else destination


def _pack(
    workbook: Workbook, stream: BinaryIO, huge_parts: set[str], progress: Callable[[float], object] | None
) -> None:
    package = Package(workbook)
    shells = package.parts()
    cell_count = sum(block.symbol.size for sheet in workbook.sheets for block in sheet.blocks)
    is_large = cell_count > _QUICK_ABOVE_CELLS

    def written(cells: int) -> None:
        if progress:
            progress(cells / max(cell_count, 1))

    with (
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1 if is_large else 5) as archive,
        ThreadPoolExecutor(1) as packer,
    ):

        def add(name: str, chunks: Iterable[Chunk], is_padded: bool = False) -> None:
            size = 0

            def pack(chunk: Chunk) -> None:
                nonlocal size
                size += len(chunk := unpadded(chunk) if is_padded else chunk)
                if size > zipfile.ZIP64_LIMIT and name not in huge_parts:
                    raise _NeedsZip64(name)
                part.write(chunk)

            # Opened by name, a part gets a fixed date, so the same inputs give the same bytes.
            with archive.open(name, "w", force_zip64=name in huge_parts) as part:
                if is_large:
                    _pack_quickly(part)
                _overlapped(pack, chunks, packer)

        # Programs that sniff a file's type expect this part first.
        add("[Content_Types].xml", [shells["[Content_Types].xml"]])
        for number, sheet in enumerate(workbook.sheets, 1):
            name = f"xl/worksheets/sheet{number}.xml"
            head, tail = _SHEET_DATA.split(shells[name])
            extent = sheet.extent()
            head = re.sub(rb'<dimension ref="[^"]*"', f'<dimension ref="{extent.address()}"'.encode(), head)
            ignored = f'<ignoredErrors><ignoredError sqref="{extent.address()}" {_MEANT}/></ignoredErrors>'
            tail = _AFTER_IGNORED_ERRORS.sub(ignored.encode() + rb"\g<0>", tail, count=1)
            add(name, chain([head], sheet_data(sheet, extent, package.style_number, written), [tail]), is_padded=True)
        charts = [(sheet, chart) for sheet in workbook.sheets for _, chart in sheet.charts]
        for number, (sheet, chart) in enumerate(charts, 1):
            add(f"xl/charts/chart{number}.xml", [chart_xml(chart, sheet.reference)])
        shells["xl/styles.xml"] = package.styles()
        shells["xl/workbook.xml"] = re.sub(rb'(?<=<calcPr )calcId="\d+"', _CALCULATION_ID, shells["xl/workbook.xml"])
        for name in sorted(shells.keys() - {*archive.namelist(), PROPERTIES}):
            add(name, [shells[name]])
        add(PROPERTIES, [_properties(workbook.title, seal(archive))])


def _overlapped(pack: Callable[[Chunk], None], chunks: Iterable[Chunk], packer: ThreadPoolExecutor) -> None:
    """Pack the chunks in order, each large one while the next is being spelled."""
    packing: Future[None] | None = None
    try:
        for chunk in chunks:
            if packing:
                packing.result()
            if len(chunk) > _LARGE_CHUNK:
                packing = packer.submit(pack, chunk)
            else:
                pack(chunk)
    finally:
        if packing:
            packing.result()


def _pack_quickly(part: IO[bytes]) -> None:
    """ISA-L is three times as fast as zlib's quickest level, and as tight. Some platforms have no wheel of it."""
    with suppress(ImportError):
        from isal import isal_zlib

        # zipfile has no public way to choose a compressor. Were this one ignored, zlib would do the work.
        vars(part)["_compressor"] = isal_zlib.compressobj(1, wbits=-15)


def _properties(title: str, identifier: str) -> bytes:
    return (
        '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n<cp:coreProperties '
        'xmlns:cp="http://schemas.openxmlformats.org/package/2006/metadata/core-properties" '
        f'xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:identifier>{identifier}</dc:identifier>'
        f"<dc:title>{escape(title)}</dc:title><dc:creator>cellgrad</dc:creator></cp:coreProperties>"
    ).encode()
