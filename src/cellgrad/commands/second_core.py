"""Sharing a list of jobs with a second Python, which takes them from the end while this one starts at the front.

The second one only calculates, and is never needed: whatever it fails to deliver is done here, so every error is
raised here. It is started afresh, since forking is unsafe beside threads and `multiprocessing` runs the user's
script again.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar

from cellgrad.commands.garbage import seldom_sweeping

Job = TypeVar("Job")
Done = TypeVar("Done")

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_READY = os.fsencode(__file__) + b"\n"  # It also shows that both run the same copy of cellgrad.


@contextmanager
def on_two_cores(work: Callable[[Job], Done], jobs: Sequence[Job]) -> Iterator[Iterator[Done]]:
    """As `map(work, jobs)`, for a function that can be imported and has no effects."""
    process = _second_python() if len(jobs) > 1 else None
    if process is None:
        yield map(work, jobs)
        return
    waiting = deque(enumerate(jobs))
    delivered: dict[int, Done] = {}
    dealer = Thread(target=_deal, args=(process, work, waiting, delivered), daemon=True)

    def in_order() -> Iterator[Done]:
        for number, job in enumerate(jobs):
            try:
                waiting.popleft()
            except IndexError:
                while dealer.is_alive():
                    dealer.join(0.1)  # On Windows, a wait with no limit is deaf to Ctrl-C.
            yield delivered.pop(number) if number in delivered else work(job)

    try:
        with suppress(RuntimeError):  # The system has no thread to spare.
            dealer.start()
        yield in_order()
    finally:
        process.kill()
        process.wait()
        if dealer.ident is None:
            process.communicate()  # The dealer would have closed the pipes.
        else:
            dealer.join(1)


def _second_python() -> "subprocess.Popen[bytes] | None":
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # In a frozen program, or one that embeds Python, the executable is that program.
    is_python = Path(sys.executable or "").name.lower().startswith("python") and not hasattr(sys, "frozen")
    if cores < 2 or not is_python:
        return None
    command = [sys.executable, "-c", _START, *map(str, sys.path)]
    try:
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    except OSError:
        return None


def _deal(
    process: "subprocess.Popen[bytes]",
    work: Callable[[Job], Done],
    waiting: deque[tuple[int, Job]],
    delivered: dict[int, Done],
) -> None:
    """Hand over a job whenever the second Python is ready for one, and take all its results at the end."""
    assert process.stdin and process.stdout
    with suppress(Exception), process.stdin as requests, process.stdout as replies:
        while replies.readline() == _READY:
            try:
                request = work, *waiting.pop()
            except IndexError:
                requests.close()
                delivered.update(pickle.load(replies))
                return
            pickle.dump(request, requests)
            requests.flush()


@seldom_sweeping()
def serve() -> None:
    """The second Python. It keeps its results until the end, since the first is slow to read while it is busy."""
    requests, replies = sys.stdin.buffer, open(sys.stdout.fileno(), "wb", closefd=False)  # noqa: SIM115
    sys.stdout = sys.stderr
    done: dict[int, Any] = {}
    while True:
        replies.write(_READY)
        replies.flush()
        try:
            work, number, job = pickle.load(requests)
        except EOFError:
            break
        done[number] = work(job)
    pickle.dump(done, replies)
    replies.flush()
