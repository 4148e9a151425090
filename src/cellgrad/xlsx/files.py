"""Putting a workbook on disk without losing anything that is there."""

import errno
import hashlib
import io
import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias

from cellgrad.errors import InputError, as_path

PathLike: TypeAlias = str | os.PathLike[str]
Destination: TypeAlias = PathLike | BinaryIO
PROPERTIES = "docProps/core.xml"


class _Identity(NamedTuple):
    """The same under every name of a file. Its number alone may be reused, and on some drives is always 0."""

    device: int
    number: int
    size: int
    changed: int


def _identity(file: str | Path | int) -> _Identity | None:
    try:
        status = os.stat(file)  # noqa: PTH116  # It may be a descriptor.
    except OSError:
        return None
    return _Identity(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns)


class SourceFile(NamedTuple):
    """A file that was read. Its place still finds it if it is saved again, and its identity if it is moved."""

    place: str
    identity: _Identity


def source_files(*sources: object) -> tuple[SourceFile, ...]:
    """Those of the sources that are files, as they stand now. A DataFrame or an array is passed over."""
    files = [source for source in sources if isinstance(source, SourceFile)]
    for path in (as_path(source) for source in sources if isinstance(source, str | os.PathLike)):
        if identity := _identity(path):
            files.append(SourceFile(os.path.realpath(path), identity))
    return tuple(files)


def _refuse_a_source(name: object, file: Path | int, sources: tuple[object, ...]) -> None:
    if (identity := _identity(file)) and any(
        identity in (source.identity, _identity(source.place)) for source in source_files(*sources)
    ):
        raise InputError(
            f"{name} is the file that the data come from, or the model. Write the workbook under another name."
        )


def seal(archive: zipfile.ZipFile) -> str:
    """A digest of every other part, kept in the properties. Saving from any program breaks it."""
    parts = [(part.filename, part.CRC, part.file_size) for part in archive.infolist() if part.filename != PROPERTIES]
    return "cellgrad:" + hashlib.sha256(repr(parts).encode()).hexdigest()


def _is_untouched(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(PROPERTIES) as properties:
            return seal(archive).encode() in properties.read(65536)
    except Exception:  # Whatever cannot be read as one of ours is someone else's.
        return False


def check_destination(destination: PathLike, force: bool = False, *sources: object) -> Path:
    """Refuse, before any work is done, a path that cannot or must not be written. No `force` replaces a source."""
    path = as_path(destination)
    with _plain_errors(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give a file name that ends in .xlsx.")
        if path.suffix.lower() != ".xlsx":
            raise InputError(f"{path} does not end in .xlsx, so Excel would not open it. Give a name that does.")
        if not path.parent.is_dir():
            raise InputError(f"The folder {path.parent} does not exist. Make it, or write somewhere else.")
        with suppress(FileNotFoundError):
            path.stat()  # A loop of links raises here; `exists` would take it for a free name.
        _refuse_a_source(path, path, sources)
        if path.exists() and not force:
            if any(path.with_name(lock).exists() for lock in (f"~${path.name}", f".~lock.{path.name}#")):
                raise InputError(f"{path} is open in Excel or LibreOffice. Close it, or choose another name.")
            if not (path.is_file() and _is_untouched(path)):
                raise InputError(
                    f"{path} has been changed since cellgrad wrote it, or is not cellgrad's, so it was left alone.\n"
                    "Choose another name, or replace it with --force."
                )
    return path


def check_stream(stream: BinaryIO, *sources: object) -> None:
    try:
        stream.write(b"")
    except (TypeError, ValueError, OSError) as error:
        raise InputError(
            "path is a stream that is closed, read-only or for text. Give io.BytesIO(), or a file opened with 'wb'."
        ) from error
    with suppress(AttributeError, OSError):  # Only a stream with a descriptor can be a file.
        _refuse_a_source("The stream", stream.fileno(), sources)


def make_folder(destination: PathLike) -> Path:
    path = as_path(destination)
    with _plain_errors(path):
        with suppress(FileNotFoundError):
            path.stat()
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Give a folder to write the workbooks in.")
        path.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def replacing(destination: Destination, force: bool = False) -> Iterator[BinaryIO]:
    """A temporary file that takes the destination's place, or is copied to the stream, only once it is complete."""
    if not isinstance(destination, str | os.PathLike):
        yield (buffer := io.BytesIO())
        with _plain_errors("to the stream"):
            destination.write(buffer.getvalue())
        return
    path = check_destination(destination, force)
    with _plain_errors(path):
        real = Path(os.path.realpath(path))
        temporary = real.with_name(f".cellgrad-{os.urandom(6).hex()}.tmp")
        try:
            with temporary.open("xb") as stream:
                yield stream
            check_destination(path, force)  # Someone may have saved it during a long write.
            if real.exists():
                shutil.copymode(real, temporary)
            temporary.replace(real)
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def _plain_errors(path: Path | str) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise InputError(
            f"Cannot write {path}: it is open in Excel, or its folder is read-only. Close it, or write somewhere else."
        ) from error
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise InputError(
                f"Cannot write {path}: the disk is full. Free some space, or write somewhere else."
            ) from error
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
