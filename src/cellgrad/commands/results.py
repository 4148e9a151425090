"""What every command returns: a result that prints, shows as a table and writes its workbooks."""

import io
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self, overload

from cellgrad.commands.arguments import checked
from cellgrad.errors import as_path
from cellgrad.layout.book import Book
from cellgrad.xlsx.files import (
    Destination,
    PathLike,
    SourceFile,
    check_destination,
    check_stream,
    make_folder,
    source_files,
)

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def progress_bar(label: str, total: float) -> Iterator[Callable[[float], object]]:
    """A bar on a terminal, once the work has taken a second. Anywhere else, nothing."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda _done: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, delay=1, leave=False, bar_format="{l_bar}{bar}| {remaining} left") as bar:
        yield lambda done: bar.update(min(done, total - bar.n))


@overload
def save_book(book: Book, path: PathLike, force: bool) -> Path: ...
@overload
def save_book(book: Book, path: BinaryIO, force: bool) -> BinaryIO: ...
def save_book(book: Book, path: Destination, force: bool) -> Path | BinaryIO:
    from cellgrad.xlsx import writer  # Commands that only print never pay for importing openpyxl.

    name = as_path(path).name if isinstance(path, str | os.PathLike) else "the workbook"
    with progress_bar(f"Writing {name}", 1) as progress:
        return writer.save(book.finish(), path, force, progress)


def packed(book: Book) -> bytes:
    """The file's bytes, for a workbook small enough to need no progress bar."""
    from cellgrad.xlsx import writer

    writer.save(book.finish(), buffer := io.BytesIO())
    return buffer.getvalue()


def check_folder(folder: PathLike, names: Iterable[str], force: bool) -> list[Path]:
    """Make the folder, and refuse before anything is written if any of these files must not be."""
    made = make_folder(folder)
    return [check_destination(made / name, force) for name in names]


def save_all(books: Mapping[str, Callable[[], Book]], folder: PathLike, force: bool) -> list[Path]:
    paths = check_folder(folder, books, force)
    return [save_book(draw(), path, force) for draw, path in zip(books.values(), paths, strict=True)]


def frame(data: Any, **options: Any) -> "pd.DataFrame":
    import pandas as pd  # It takes longer to import than most commands take to run.

    return pd.DataFrame(data, **options)


def aligned(rows: list[list[str]], left: int = 0) -> str:
    """A plain-text table. The first `left` columns are flush left and the rest flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = (
        [
            cell.ljust(width) if place < left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        for row in rows
    )
    return "\n".join("  ".join(row).rstrip() for row in cells)


class Result(ABC):
    """Prints as the command does, and shows as its table in a notebook."""

    passed = True  # False makes the command exit with status 1.

    def __init_subclass__(cls) -> None:
        if to_excel := vars(cls).get("to_excel"):
            cls.to_excel = checked(to_excel)  # type: ignore[attr-defined]

    @property
    @abstractmethod
    def table(self) -> "pd.DataFrame": ...

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""

    @abstractmethod
    def __str__(self) -> str: ...

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.table.to_html(max_rows=60, na_rep="", notebook=True)


class WorkbookResult(Result):
    """A result that makes one workbook, and never writes it over a file that it was made from."""

    _sources: tuple[SourceFile, ...] = ()

    @abstractmethod
    def _book(self) -> Book: ...

    @cached_property
    def files(self) -> list[Path]:
        """Those written so far."""
        return []

    def made_from(self, *sources: object) -> Self:
        """Remember whichever of the sources are files."""
        self._sources += source_files(*sources)
        return self

    @overload
    def to_excel(self, path: PathLike, *, force: bool = False) -> Path: ...
    @overload
    def to_excel(self, path: BinaryIO, *, force: bool = False) -> BinaryIO: ...
    def to_excel(self, path: Destination, *, force: bool = False) -> Path | BinaryIO:
        """Write the workbook to a file, or to a binary stream, which is left open."""
        return self._write(self._book, path, force)

    def _write(self, draw: Callable[[], Book], path: Destination, force: bool) -> Path | BinaryIO:
        if not isinstance(path, str | os.PathLike):
            check_stream(path, *self._sources)
            return save_book(draw(), path, force)
        check_destination(path, force, *self._sources)
        self.files.append(save_book(draw(), path, force))
        return self.files[-1]
