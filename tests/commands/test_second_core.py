"""A second Python only ever saves time: results, their order and errors are those of one."""

import importlib
import os
import subprocess
import sys

import pytest

import cellgrad
from cellgrad.commands.second_core import on_two_cores

JOBS = """
import os, pathlib, time

def work(job):
    number, first, folder, trouble = job
    began = pathlib.Path(folder, "began")
    if os.getpid() != first:
        pathlib.Path(folder, "pid").write_text(str(os.getpid()))
        began.touch()
        print("noise")
        if trouble == "dies":
            os._exit(1)
        if trouble == "is slow":
            time.sleep(60)
    while trouble != "is absent" and not began.exists():
        time.sleep(0.01)
    if trouble == "raises" and number == 3:
        raise ValueError("job 3")
    return number, os.getpid()
"""


@pytest.fixture
def shared(tmp_path, monkeypatch):
    """Four jobs, of which the first waits until the second Python has taken one."""
    (tmp_path / "waiting_jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    work = importlib.import_module("waiting_jobs").work
    return lambda trouble: on_two_cores(work, [(number, os.getpid(), tmp_path, trouble) for number in range(4)])


def test_both_work_and_the_results_are_in_order(shared):
    with shared("") as results:
        numbers, workers = zip(*results, strict=True)
    assert numbers == (0, 1, 2, 3)
    assert workers[0] == os.getpid() != workers[3]


def test_the_jobs_of_one_that_dies_are_done_here(shared):
    with shared("dies") as results:
        assert list(results) == [(number, os.getpid()) for number in range(4)]


def test_an_error_is_raised_here_in_its_turn(shared):
    with shared("raises") as results:
        assert [next(results)[0] for _ in range(3)] == [0, 1, 2]
        with pytest.raises(ValueError, match="job 3"):
            next(results)


@pytest.mark.skipif(os.name == "nt", reason="Signal 0 asks whether a process lives only on POSIX.")
def test_an_interruption_leaves_no_process(shared, tmp_path):
    def interrupted():
        with shared("is slow") as results:
            next(results)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


@pytest.mark.parametrize("executable", [None, "", "missing/python3"])
def test_with_no_python_to_start_the_jobs_are_done_here(shared, monkeypatch, executable):
    monkeypatch.setattr(sys, "executable", executable)
    with shared("is absent") as results:
        assert list(results) == [(number, os.getpid()) for number in range(4)]


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [(os, "sched_getaffinity", lambda _: {0}), (sys, "frozen", True), (sys, "executable", "blender")],
)
def test_none_is_started_on_one_core_or_inside_another_program(shared, monkeypatch, owner, name, value):
    monkeypatch.setattr(owner, name, value, raising=False)
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("A process was started."))
    with shared("is absent") as results:
        assert len(list(results)) == 4


def test_a_script_with_no_main_guard_runs_once_and_writes_what_one_core_does(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import cellgrad\nwith open('runs', 'a') as runs: runs.write('x')\n"
        "cellgrad.exercise('forward', count=8, output='all')"
    )
    ran = subprocess.run([sys.executable, "-W", "error", script], cwd=tmp_path, capture_output=True, check=True)
    assert ((tmp_path / "runs").read_text(), ran.stderr) == ("x", b"")
    for path in cellgrad.exercise("forward", seed=7, output=tmp_path / "last").files:
        assert path.read_bytes() == (tmp_path / "all" / path.name).read_bytes()
