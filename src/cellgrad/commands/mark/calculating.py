"""Calculating many small workbooks in IronCalc.

It gets a process of its own, since a formula that someone typed may make it abort or run for hours.
"""

import marshal
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

_SECONDS = 10  # A workbook gets at least this long.


class Job(NamedTuple):
    """Values and formulas by sheet, then by row and column. A formula replaces the value in its cell."""

    values: dict[str, dict[tuple[int, int], float | str]]
    formulas: dict[str, dict[tuple[int, int], str]]
    wanted: list[tuple[str, int, int]]


def calculate_all(jobs: Sequence[Job]) -> list[list[Any] | None]:
    """Each job's wanted values, with an error as its text; or None for a job that could not be finished."""
    results: list[list[Any] | None] = []
    program = f"from {__name__} import _serve; _serve()"
    with TemporaryDirectory(prefix="cellgrad-", ignore_cleanup_errors=True) as folder:
        request, reply = Path(folder, "jobs"), Path(folder, "results")
        while (done := len(results)) < len(jobs):
            request.write_bytes(marshal.dumps([tuple(job) for job in jobs[done:]]))
            reply.write_bytes(b"")
            with suppress(subprocess.TimeoutExpired):
                subprocess.run(
                    [sys.executable, "-P", "-c", program, request, reply],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                    timeout=_SECONDS,
                    check=False,
                )
            with reply.open("rb") as file, suppress(EOFError):
                while True:
                    results.append(marshal.load(file))
            if len(results) == done:  # Otherwise the time may have gone on the jobs before it.
                results.append(None)
    return results


def _serve() -> None:
    """The other process."""
    request, reply = map(Path, sys.argv[1:])
    with reply.open("wb", buffering=0) as file:
        for job in marshal.loads(request.read_bytes()):
            file.write(marshal.dumps(_calculated(Job(*job))))


def _calculated(job: Job) -> list[Any]:
    import ironcalc

    model, names = ironcalc.create("marking"), list(job.values)
    model.rename_sheet(0, names[0])
    for name in names[1:]:
        model.add_sheet(name)
    for sheet, name in enumerate(names):
        for (row, column), value in job.values[name].items():
            if isinstance(value, str):
                model.update_cell_with_text(sheet, row, column, value)
            else:
                model.update_cell_with_number(sheet, row, column, value)
        for (row, column), formula in job.formulas[name].items():
            model.update_cell_with_formula(sheet, row, column, f"={formula}")
    model.evaluate()
    return [model.get_cell_value(names.index(name), row, column) for name, row, column in job.wanted]
