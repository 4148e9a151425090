import gzip
import hashlib
import os
import socket
import struct
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

from cellgrad.errors import InputError
from cellgrad.readers import mnist
from cellgrad.readers.mnist import load_images

NAMES = TRAIN_IMAGES, TRAIN_LABELS, TEST_IMAGES, TEST_LABELS = list(mnist.CHECKSUMS)
ARRAYS = [np.arange(60).reshape(5, 3, 4), np.arange(5), np.arange(200, 224).reshape(2, 3, 4), np.array([9, 0])]


def idx(array):
    return struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape) + array.astype("u1").tobytes()


FILES = dict(zip(NAMES, map(idx, ARRAYS), strict=True))
IMAGES = FILES[TRAIN_IMAGES]
PACKED = gzip.compress(IMAGES)


def write_set(folder, rename=str, pack=bytes):
    for name, content in FILES.items():
        (folder / rename(name)).write_bytes(pack(content))


def assert_is_the_set(images):
    loaded = [images.train_images, images.train_labels, images.test_images, images.test_labels]
    for array, expected in zip(loaded, ARRAYS, strict=True):
        np.testing.assert_array_equal(array, expected.astype(np.uint8), strict=True)


def refusal(folder=None):
    with pytest.raises(InputError) as caught:
        load_images(folder)
    assert len(str(caught.value).splitlines()) <= 2
    # A test's folder is named after the test, and must not satisfy its assertion.
    return str(caught.value).replace(str(folder), "DIR")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """No test can reach the real mirrors, a proxy or the user's own cache."""
    monkeypatch.setattr(mnist, "MIRRORS", ())
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("CELLGRAD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "mnist"


class Mirror(BaseHTTPRequestHandler):
    """The first part of the path says how to behave."""

    def do_GET(self):
        self.server.requests.append(self.path)
        _, behaviour, name = self.path.split("/")
        if behaviour == "absent":
            self.send_error(404)
            return
        content = FILES[name.removesuffix(".gz")]
        packed = gzip.compress(content)
        body = {
            "good": packed,
            "truncated": packed[:-12],
            "dropped": packed[:-12],
            "corrupt": gzip.compress(content[:-1] + b"\xff"),
            "portal": b"<html>Sign in to use this network</html>",
        }[behaviour]
        self.send_response(200)
        self.send_header("Content-Length", str(len(packed if behaviour == "dropped" else body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    """Call with one behaviour per mirror. It returns the list that collects the requests."""
    checksums = {name: hashlib.md5(content).hexdigest() for name, content in FILES.items()}
    monkeypatch.setattr(mnist, "CHECKSUMS", checksums)
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.requests = []

        def use(*behaviours):
            mirrors = [f"http://127.0.0.1:{server.server_port}/{behaviour}/" for behaviour in behaviours]
            monkeypatch.setattr(mnist, "MIRRORS", mirrors)
            return server.requests

        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield use
        server.shutdown()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "rename",
    [
        str,
        lambda name: f"{name}.gz",
        lambda name: name.replace("-idx", ".idx"),
        lambda name: f"emnist-digits-{name.replace('t10k', 'test')}.gz",
    ],
)
def test_a_folder_is_read_under_the_usual_names(tmp_path, monkeypatch, rename, pack):
    monkeypatch.setattr(mnist, "BLOCK_BYTES", 7)
    write_set(tmp_path, rename, pack)
    images = load_images(tmp_path)
    assert_is_the_set(images)
    assert not images.is_mnist


def test_unpacked_twins_hidden_files_and_folders_are_not_a_second_set(tmp_path):
    write_set(tmp_path, lambda name: name.replace("-idx", ".idx"))
    write_set(tmp_path, lambda name: f"{name}.gz", lambda _: b"not read")
    write_set(tmp_path, lambda name: f"._{name}")
    (tmp_path / TRAIN_IMAGES).mkdir()
    assert_is_the_set(load_images(tmp_path))


@pytest.mark.parametrize("name", NAMES)
def test_one_changed_byte_means_it_is_not_mnist(tmp_path, serve, monkeypatch, name):
    monkeypatch.setattr(mnist, "BLOCK_BYTES", 7)
    write_set(tmp_path, pack=gzip.compress)
    assert load_images(tmp_path).is_mnist
    (tmp_path / name).write_bytes(FILES[name][:-1] + b"\x01")
    assert not load_images(tmp_path).is_mnist


BAD_FILES = {
    "empty": (TRAIN_IMAGES, b"", "not an IDX file of images"),
    "pdf": (TRAIN_IMAGES, b"%PDF-1.7" * 9, "not an IDX file of images"),
    "swapped": (TEST_LABELS, IMAGES, "not an IDX file of labels"),
    "floats": (TRAIN_IMAGES, b"\0\0\x0d" + IMAGES[3:], "unsigned bytes"),
    "short": (TRAIN_IMAGES, IMAGES[:-1], "cut short"),
    "long": (TRAIN_IMAGES, IMAGES + b"\0", "longer than its header"),
    "short gzip": (TRAIN_IMAGES, PACKED[:-12], "cut short"),
    "corrupt gzip": (TRAIN_IMAGES, PACKED[:10] + b"\xff" * 40, "damaged"),
    "wrong gzip checksum": (TRAIN_IMAGES, PACKED[:-8] + bytes(4) + PACKED[-4:], "damaged"),
    "no images": (TEST_IMAGES, idx(np.zeros((0, 3, 4))), "no data"),
    "huge": (TRAIN_IMAGES, gzip.compress(IMAGES[:4] + b"\xff" * 12), "limit of 1 GiB"),
    "few training labels": (TRAIN_LABELS, idx(np.zeros(4)), "has 4 labels"),
    "many test labels": (TEST_LABELS, idx(np.zeros(3)), "has 3 labels"),
    "another shape": (TEST_IMAGES, idx(np.zeros((2, 4, 3))), "(4, 3)"),
    "two sets": (f"fashion-{TRAIN_IMAGES}", IMAGES, "more than one data set"),
}


@pytest.mark.parametrize(("name", "content", "cause"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_named(tmp_path, name, content, cause):
    write_set(tmp_path)
    (tmp_path / name).write_bytes(content)
    message = refusal(tmp_path)
    assert name in message
    assert cause in message


def test_a_missing_file_or_folder_is_named(tmp_path):
    write_set(tmp_path)
    (tmp_path / TEST_LABELS).unlink()
    assert f"has no {TEST_LABELS}" in refusal(tmp_path)
    assert "Cannot open the folder" in refusal(tmp_path / "absent")
    assert "Cannot open the folder" in refusal(tmp_path / TRAIN_IMAGES)


def test_files_from_different_sets_are_not_combined(tmp_path):
    write_set(tmp_path, lambda name: f"letters-{name}" if "labels" in name else f"digits-{name}")
    assert "more than one data set" in refusal(tmp_path)


def test_the_download_happens_once_and_quietly(serve, cache, capfd):
    requests = serve("good")
    for _ in range(2):
        images = load_images()
        assert_is_the_set(images)
        assert images.is_mnist
    assert requests == [f"/good/{name}.gz" for name in NAMES]
    assert sorted(path.name for path in cache.iterdir()) == sorted(NAMES)
    assert capfd.readouterr() == ("", "")


def test_a_terminal_sees_progress(serve, capsys, monkeypatch):
    serve("good")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    load_images()
    output, errors = capsys.readouterr()
    assert "100%" in errors
    assert not output


@pytest.mark.parametrize("behaviour", ["truncated", "dropped", "corrupt", "portal", "absent"])
def test_a_bad_mirror_leaves_nothing_and_the_next_is_tried(serve, cache, behaviour):
    serve(behaviour)
    assert "--data DIR" in refusal()
    assert list(cache.iterdir()) == []
    serve(behaviour, "good")
    assert_is_the_set(load_images())


@pytest.mark.parametrize("damaged", [IMAGES[:-1], IMAGES[:-1] + b"\xff"], ids=["short", "changed"])
def test_a_file_damaged_in_the_cache_is_fetched_again(serve, cache, damaged):
    requests = serve("good")
    load_images()
    (cache / TRAIN_IMAGES).write_bytes(damaged)
    assert_is_the_set(load_images())
    assert requests[4:] == [f"/good/{TRAIN_IMAGES}.gz"]
    (cache / TRAIN_IMAGES).write_bytes(damaged)
    serve("absent")
    assert "Cannot download" in refusal()
    assert not (cache / TRAIN_IMAGES).exists()


def test_offline_the_error_says_how_to_supply_the_files(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Held, but not listening, so that nothing else can answer on it.
        monkeypatch.setattr(mnist, "MIRRORS", [f"http://127.0.0.1:{closed.getsockname()[1]}/"])
        message = refusal()
    assert "--data DIR" in message
    assert all(f"{name}.gz" in message for name in NAMES)


def test_a_silent_mirror_is_given_up_for_the_next(serve, monkeypatch):
    serve("good")
    monkeypatch.setattr(mnist, "MAX_SILENT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:  # It takes the connection, and never answers.
        monkeypatch.setattr(mnist, "MIRRORS", [f"http://127.0.0.1:{silent.getsockname()[1]}/", *mnist.MIRRORS])
        start = time.monotonic()
        assert_is_the_set(load_images())
    assert time.monotonic() - start < 20


def test_the_download_needs_no_standard_error(serve, monkeypatch):
    serve("good")
    monkeypatch.setattr(sys, "stderr", None)
    assert_is_the_set(load_images())


def test_a_cache_that_is_a_loop_of_links_is_named(serve, cache):
    serve("good")
    cache.parent.symlink_to(cache.parent)
    assert "Set CELLGRAD_CACHE" in refusal()


def test_a_cache_that_cannot_be_written_is_not_blamed_on_the_network(serve, cache):
    serve("good")
    cache.parent.write_text("a file where the folder should be")
    assert "Set CELLGRAD_CACHE" in refusal()


def test_reading_a_folder_does_not_import_pooch(tmp_path):
    write_set(tmp_path)
    script = "import sys, cellgrad.readers.mnist as m; m.load_images(sys.argv[1]); print('pooch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "False"


@pytest.mark.skipif(not os.environ.get("CELLGRAD_MNIST"), reason="CELLGRAD_MNIST does not name a folder")
@pytest.mark.slow
def test_the_real_data_is_recognised():
    images = load_images(Path(os.environ["CELLGRAD_MNIST"]))
    assert images.is_mnist
    assert (images.train_images.shape, images.test_images.shape) == ((60_000, 28, 28), (10_000, 28, 28))
    assert images.train_labels[:4].tolist() == [5, 0, 4, 1]
