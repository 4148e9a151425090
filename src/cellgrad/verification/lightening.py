"""Spell a sheet so that IronCalc loads it sooner, and calculates just the same.

Loading costs it several times as much as calculating. It parses a filled-down formula anew in every row unless the
file marks it as shared, and it works through every cell that a conditional format reads, only to start again.
"""

import re
from collections.abc import Iterator
from itertools import count

# XML cannot hold these, so they can stand for the number of a cell's own row and of the row above.
_HERE, _ABOVE = b"\1", b"\2"
# Far beyond the numbers of a file's own shared formulas, which count from 0.
_FIRST_SHARED = 1 << 30
_MOST_REMEMBERED = 100_000

_CONDITIONAL_FORMAT = re.compile(rb"<conditionalFormatting .*?</conditionalFormatting>", re.DOTALL)
_FORMULA_CELL = re.compile(rb'<c r="([A-Z]++\x01"[^<>]*+><f(?: aca="false")?>[^<]++)</f><v(?:>[^<]*+</v>| ?/>)')
_COLUMN = rb"\$?(?:[A-W][A-Z]{2}|[A-Z]{1,2})"
_ENTITY = rb"&(?:lt|gt|amp);"
# Only what surely means the same when filled down. A range with one end fixed may turn over, so it is left out.
_FILLS_DOWN = re.compile(
    rb"""(?:
        [-+*/^=%%,() ] | %(entity)s
        | (?:
            %(column)s[\x01\x02] (?::%(column)s\x01)?
            | %(column)s\$\d+ (?::%(column)s\$\d+)?
            | \d+(?:\.\d+)?(?:E[-+]\d+)?
            | [A-Za-z_][A-Za-z_.]*+
        ) (?=[-+*/^=%%,)&]|\Z)
        | [A-Za-z_][\w.]*+[(!]
        | (?:'(?:[^'&\x01\x02]|%(entity)s)*+')++!
        | "(?:[^"&\x01\x02]|%(entity)s)*+"
    )++"""
    % {b"column": _COLUMN, b"entity": _ENTITY},
    re.VERBOSE,
)


class _Spellings(dict[bytes, bytes]):
    """From a formula cell, with marks for its row numbers, to the XML to write for it."""

    def __init__(self) -> None:
        self._met: set[bytes] = set()
        self._numbers = count(_FIRST_SHARED)

    def __missing__(self, cell: bytes) -> bytes:
        plain = b'<c r="%s</f><v/>' % cell
        if cell not in self._met:  # Many formulas never come again, and are not worth a closer look.
            if len(self._met) == _MOST_REMEMBERED:
                self._met.clear()
                self.clear()
            self._met.add(cell)
            return plain
        tag, _, formula = cell.split(b">", 2)
        if not _FILLS_DOWN.fullmatch(formula):
            self[cell] = plain
            return plain
        start = b'<c r="%s><f t="shared" si="%d"' % (tag, next(self._numbers))
        self[cell] = start + b"/><v/>"
        # IronCalc tells the first cell by its having a `ref`, and does not read how far that reaches.
        return b'%s ref="%s">%s</f><v/>' % (start, tag.partition(b'"')[0], formula)


def lightened(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """A sheet's XML without conditional formats, and with filled-down formulas shared. No piece may cut a cell."""
    spellings = _Spellings()
    for piece in pieces:
        if b"<!" in piece or _HERE in piece or _ABOVE in piece:
            # In a comment, what looks like a cell is none.
            yield piece
            yield from pieces
            return
        first, *rows = _CONDITIONAL_FORMAT.sub(b"", piece).split(b'<row r="')
        yield b'<row r="'.join([first, *(_shared(row, spellings) for row in rows)])


def _shared(row: bytes, spellings: _Spellings) -> bytes:
    here = row[: row.find(b'"')]
    if b"</f>" not in row or not here.isdigit() or here.startswith(b"0"):
        return row
    above = b"%d" % (int(here) - 1)
    # These digits may also be marked where they are no row. Such a formula is not shared, and gets them back.
    parts = _FORMULA_CELL.split(row.replace(here, _HERE).replace(above, _ABOVE))
    parts[1::2] = map(spellings.__getitem__, parts[1::2])
    return b"".join(parts).replace(_HERE, here).replace(_ABOVE, above)
