"""MNIST, or any other set of labelled images in its IDX format, from a folder or the user's cache."""

import gzip
import hashlib
import io
import math
import os
import re
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from cellgrad.errors import InputError, as_path

MAX_FILE_BYTES = 2**30  # unpacked; the largest file of EMNIST is half of this
BLOCK_BYTES = 2**20
MAX_SILENT_SECONDS = 30  # Then the next mirror is tried. Some releases of pooch would wait for ever.

MIRRORS = ("https://ossci-datasets.s3.amazonaws.com/mnist/", "https://storage.googleapis.com/cvdf-datasets/mnist/")
# MD5 of the unpacked bytes, which stays the same however a copy was compressed. In the order of ImageSet.
CHECKSUMS = {
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
}
GZIP_SIGNATURE = b"\x1f\x8b"


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Images of shape (count, height, width) and their labels. `is_mnist` holds for an exact copy only."""

    train_images: NDArray[np.uint8]
    train_labels: NDArray[np.uint8]
    test_images: NDArray[np.uint8]
    test_labels: NDArray[np.uint8]
    is_mnist: bool


def load_images(directory: Path | None = None) -> ImageSet:
    """Read the four IDX files in a folder or, given none, MNIST, which is downloaded the first time."""
    if directory is not None:
        return _read_set(_find_files(Path(directory)))
    folder = _cache_folder()
    paths = [folder / name for name in CHECKSUMS]
    # A file that is missing from the cache, or has been damaged there, is fetched again.
    with suppress(InputError):
        if (images := _read_set(paths)).is_mnist:
            return images
    for path in paths:
        _download(path)
    return _read_set(paths)


def _find_files(directory: Path) -> list[Path]:
    try:
        # An unpacked file goes after its .gz twin, so that the faster one replaces it below.
        files = sorted(filter(Path.is_file, directory.iterdir()), key=lambda path: (path.suffix != ".gz", path))
    except OSError as error:
        raise InputError(
            f"Cannot open the folder {directory}: {error.strerror}. Give the folder of four IDX files."
        ) from None
    paths: list[Path] = []
    prefixes: set[str] = set()
    for name in CHECKSUMS:
        spelling = name.replace("t10k", "(t10k|test)").replace("-idx", "[-.]idx")
        pattern = re.compile(rf"(?!\.)(.*){spelling}(?:\.gz)?", re.IGNORECASE)
        found = {match.groups(): path for path in files if (match := pattern.fullmatch(path.name))}
        if not found:
            raise InputError(f"{directory} has no {name} or {name}.gz. Put all four IDX files in that folder.")
        paths += found.values()
        prefixes |= {groups[0] for groups in found}
        if len(found) > 1 or len(prefixes) > 1:
            raise InputError(
                f"{directory} holds more than one data set: {', '.join(path.name for path in paths)}. "
                "Give each set a folder of its own."
            )
    return paths


def _read_set(paths: list[Path]) -> ImageSet:
    with ThreadPoolExecutor(len(paths)) as pool:
        arrays, checksums = zip(*pool.map(_read_file, paths, (3, 1, 3, 1)), strict=True)
    train_images, train_labels, test_images, test_labels = arrays
    mend = "Use four files from the same data set."
    for images, labels in ((0, 1), (2, 3)):
        if len(arrays[images]) != len(arrays[labels]):
            raise InputError(
                f"{paths[images]} has {len(arrays[images]):,} images, but {paths[labels].name} has "
                f"{len(arrays[labels]):,} labels. {mend}"
            )
    if train_images.shape[1:] != test_images.shape[1:]:
        raise InputError(
            f"{paths[0]} has images of shape {train_images.shape[1:]}, but those in {paths[2].name} are "
            f"{test_images.shape[1:]}. {mend}"
        )
    return ImageSet(train_images, train_labels, test_images, test_labels, checksums == (*CHECKSUMS.values(),))


def _read_file(path: Path, axes: int) -> tuple[NDArray[np.uint8], str]:
    try:
        with path.open("rb") as file:
            # Browsers unpack a download and keep its name, so the name does not say what is gzipped.
            is_gzipped = file.peek().startswith(GZIP_SIGNATURE)
            return _read_idx(gzip.GzipFile(fileobj=file) if is_gzipped else file, axes)
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"Cannot read {path}: it is damaged or cut short. Download it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the file's permissions.") from None


def _read_idx(stream: io.BufferedIOBase, axes: int) -> tuple[NDArray[np.uint8], str]:
    """An IDX array of bytes and its file's MD5. The header is 0, 0, 8, the number of axes, then each size."""
    header = stream.read(4 + 4 * axes)
    if len(header) < 4 + 4 * axes or header[:4] != bytes([0, 0, 8, axes]):
        content = "labels" if axes == 1 else "images"
        raise InputError(f"it is not an IDX file of {content} in unsigned bytes. Download it again.")
    shape = np.frombuffer(header, ">u4", offset=4).tolist()
    size = math.prod(shape)
    if not size:
        raise InputError("it holds no data. Use a set with both training and test images.")
    if size > MAX_FILE_BYTES:
        raise InputError(f"it unpacks to over the limit of {MAX_FILE_BYTES / 2**30:g} GiB. Use a smaller set.")
    array = np.empty(size, np.uint8)
    checksum = hashlib.md5(header, usedforsecurity=False)
    # One file is nearly all of the work, so a second thread hashes each block while the next is unpacked.
    with ThreadPoolExecutor(1) as hasher:
        for start in range(0, size, BLOCK_BYTES):
            block = array.data[start : start + BLOCK_BYTES]
            if stream.readinto(block) < len(block):
                raise InputError("it is cut short. Download it again.")
            hasher.submit(checksum.update, block)
    # Reading past the end also makes gzip test its own checksum.
    if stream.read(1):
        raise InputError("it is longer than its header says. Download it again.")
    return array.reshape(shape), checksum.hexdigest()


def _cache_folder() -> Path:
    if chosen := os.environ.get("CELLGRAD_CACHE"):
        return as_path(chosen) / "mnist"
    return user_cache_path("cellgrad") / "mnist"


def _download(path: Path) -> None:
    """Put one file in the cache from the first mirror with a true copy, unless a true copy is there."""
    import pooch

    def download_and_unpack(url: str, temporary: str, _: object) -> None:
        # Unpacked here, pooch checks the published MD5 before keeping the file, and later loads are faster.
        packed = io.BytesIO()
        on_a_terminal = bool(sys.stderr and sys.stderr.isatty())
        download = pooch.HTTPDownloader(progressbar=on_a_terminal, chunk_size=2**16, timeout=MAX_SILENT_SECONDS)
        try:
            download(url, packed, None)
        except OSError as error:  # Nothing here touches the disk, so the network is at fault.
            raise ConnectionError(url) from error
        packed.seek(0)
        Path(temporary).write_bytes(gzip.GzipFile(fileobj=packed).read(MAX_FILE_BYTES))

    # pooch announces each download on standard error, whether or not that is a terminal.
    pooch.get_logger().setLevel("WARNING")
    checksum = f"md5:{CHECKSUMS[path.name]}"
    for mirror in MIRRORS:
        url = f"{mirror}{path.name}.gz"
        try:
            pooch.retrieve(url, checksum, path.name, path.parent, downloader=download_and_unpack)
        except ConnectionError:
            cause = "no mirror could deliver it"
        except (ValueError, EOFError, zlib.error, gzip.BadGzipFile):
            cause = "the copy that arrived was damaged"
        except (OSError, RuntimeError) as error:  # Before Python 3.13, a loop of links is the second.
            raise InputError(
                f"Cannot write to the cache {path.parent}. Set CELLGRAD_CACHE to a folder that you can "
                "write to, or give a folder of MNIST files with --data DIR."
            ) from error
        else:
            return
    path.unlink(missing_ok=True)
    names = ", ".join(f"{name}.gz" for name in CHECKSUMS)
    raise InputError(
        f"Cannot download MNIST's {path.name}.gz: {cause}.\n"
        f"Put {names} from {MIRRORS[0]} in a folder and pass --data DIR."
    )
