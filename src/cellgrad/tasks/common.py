"""What the commands share: checking options, showing progress, and being a result."""

import math
import numbers
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self, overload

from cellgrad.errors import InputError, as_path, choose
from cellgrad.maths.optimizers import OPTIMIZERS, Optimizer
from cellgrad.pages.book import Book
from cellgrad.sheets.files import (
    Destination,
    PathLike,
    SourceFile,
    check_destination,
    check_stream,
    make_folder,
    source_files,
)
from cellgrad.tasks.arguments import checked

if TYPE_CHECKING:
    import pandas as pd


def number(option: str, value: Any, low: float, high: float, *, above: bool = False, below: bool = False) -> float:
    """The value, if it lies in the range. `above` and `below` leave that end out."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high) or (above and value == low) or (below and value == high):
        lower, upper = "above" if above else "at least", "below" if below else "at most"
        raise InputError(f"--{option} is {value}. Give a number that is {lower} {low:g} and {upper} {high:g}.")
    return float(value)


def whole(option: str, value: Any, low: int = 1, high: int = 10**9) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or not low <= int(value) <= high:
        raise InputError(f"--{option} is {value}. Give a whole number from {low} to {high:,}.")
    return int(value)


def checked_seed(seed: int) -> int:
    return whole("seed", seed, 0, 10**18)


def choose_optimizer(name: str, momentum: float = 0.0) -> Optimizer:
    optimizer = choose("optimizer", name, OPTIMIZERS)
    if not number("momentum", momentum, 0, 1, below=True):
        return optimizer
    if optimizer.name != "sgd":
        raise InputError(f"--momentum belongs to sgd, not to {optimizer.name}. Add --optimizer sgd, or leave it out.")
    return optimizer.with_momentum(momentum)


def checked_rate(rate: float | None, default: float) -> float:
    return default if rate is None else number("learning-rate", rate, 0, 1e6, above=True)


def working_rate(start: float, works: Callable[[float], bool]) -> float | None:
    """The first rate that works, going down from about `start` by tenths."""
    power = 10.0 ** math.floor(math.log10(start))
    rates = (float(f"{math.floor(start / power + 1e-9) * power / 10**tenths:.0e}") for tenths in range(8))
    return next(filter(works, rates), None)


def blow_up_message(step: int, rate: float, suggested: float | None) -> str:
    mend = (
        f"--learning-rate {suggested:g} works."
        if suggested
        else "No smaller rate mends it: look for extreme values in the data."
    )
    return f"The run blew up at step {step:,}: a learning rate of {rate:g} overshoots. {mend}"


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
def save(book: Book, path: PathLike, force: bool) -> Path: ...
@overload
def save(book: Book, path: BinaryIO, force: bool) -> BinaryIO: ...
def save(book: Book, path: Destination, force: bool) -> Path | BinaryIO:
    from cellgrad.sheets import writer  # Commands that only print never pay for importing openpyxl.

    name = as_path(path).name if isinstance(path, str | os.PathLike) else "the workbook"
    with progress_bar(f"Writing {name}", 1) as progress:
        return writer.save(book.finish(), path, force, progress)


def check_folder(folder: PathLike, names: Any, force: bool) -> list[Path]:
    """Make the folder, and refuse before anything is written if any of these files must not be."""
    made = make_folder(folder)
    return [check_destination(made / name, force) for name in names]


def save_all(books: Mapping[str, Callable[[], Book]], folder: PathLike, force: bool) -> list[Path]:
    paths = check_folder(folder, books, force)
    return [save(draw(), path, force) for draw, path in zip(books.values(), paths, strict=True)]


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
            return save(draw(), path, force)
        check_destination(path, force, *self._sources)
        self.files.append(save(draw(), path, force))
        return self.files[-1]


class Files(Result):
    """The workbooks that a command wrote."""

    def __init__(self, files: list[Path]) -> None:
        self.files = files

    @property
    def table(self) -> "pd.DataFrame":
        return frame({"file": self.summary()["files"]})

    def summary(self) -> dict[str, Any]:
        return {"files": list(map(str, self.files))}

    def __str__(self) -> str:
        return "\n".join(f"Wrote {path}" for path in self.files)
