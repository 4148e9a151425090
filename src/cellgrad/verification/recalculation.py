"""Recalculate workbooks with an independent engine."""

import marshal
import os
import re
import shutil
import signal
import subprocess
import sys
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from cellgrad.errors import InputError, choose
from cellgrad.layout.addresses import AREA, QUOTED, column_letters, position
from cellgrad.verification.doubts import (
    Place,
    Shortcomings,
    add_failures,
    code_of,
    functions_in,
    unreliable,
    with_dependents,
)
from cellgrad.verification.lightening import lightened
from cellgrad.verification.stored import (
    ErrorValue,
    Name,
    StoredWorkbook,
    Value,
    open_package,
    read_workbook,
    serial_date,
    sheet_parts,
    whole_cells,
)

MAX_SECONDS_PER_FILE = 900


@dataclass
class Recalculated:
    """What an engine made of each formula cell; `values` runs parallel to the workbook's stored values."""

    workbook: StoredWorkbook
    values: list[list[Value]]
    # Why a cell's result proves nothing: causes first, then the cells that depend on them.
    doubts: dict[Place, str]

    def value(self, sheet: str, row: int, column: int) -> Value:
        """A formula cell's value, counting from 1. An error is its text; other cells give None."""
        if sheet not in self._by_position:
            raise InputError(f"There is no sheet {sheet!r}. Choose from: {', '.join(self._by_position)}.")
        return self._by_position[sheet].get((row, column))

    @cached_property
    def _by_position(self) -> dict[str, dict[tuple[int, int], Value]]:
        return {
            sheet.name: dict(zip(zip(sheet.rows, sheet.columns, strict=True), values, strict=True))
            for sheet, values in zip(self.workbook.sheets, self.values, strict=True)
        }


def recalculate_all(paths: Sequence[Path], engine: str = "ironcalc") -> Iterator[Recalculated]:
    """Calculate every formula afresh. The files are only read."""
    run = choose("engine", engine, ENGINES)
    for path in paths:
        with open_package(path):
            pass  # A bad last file is refused before any time goes on the first.
    with TemporaryDirectory(prefix="cellgrad-", ignore_cleanup_errors=True) as folder:
        yield from run(paths, Path(folder))


@contextmanager
def _running(*command: str | Path, stderr: int, **environment: str) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a program, and leave neither it nor its children behind."""
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=stderr,
        env=os.environ | environment,
        start_new_session=True,
    ) as process:
        try:
            yield process
        except subprocess.TimeoutExpired as error:
            raise InputError(f"Recalculation did not end in {error.timeout:.0f} s. Try the other engine.") from None
        finally:
            if process.poll() is None:
                if sys.platform == "win32":
                    process.kill()
                else:
                    with suppress(OSError):
                        os.killpg(process.pid, signal.SIGKILL)


def _copy(path: Path, target: Path, edit: Callable[[Iterator[bytes]], Iterator[bytes]]) -> None:
    """Copy a workbook, passing each sheet's XML through `edit`. Packing it would cost more than the edit."""
    with open_package(path) as package, ZipFile(target, "w") as copy:
        parts = sheet_parts(package)
        for name in dict.fromkeys(package.namelist()):
            with package.open(name) as source, copy.open(name, "w") as part:
                if name in parts:
                    part.writelines(edit(whole_cells(source)))
                else:
                    shutil.copyfileobj(source, part)


# IronCalc

_DATE_FUNCTIONS = re.findall(
    r"\w+",
    """DATE DATEDIF DATEVALUE DAY DAYS360 EDATE EOMONTH INTL ISOWEEKNUM MONTH NETWORKDAYS TEXT WEEKDAY WEEKNUM
    WORKDAY YEAR YEARFRAC""",
)


def _ironcalc(paths: Sequence[Path], folder: Path) -> Iterator[Recalculated]:
    """IronCalc gets a process of its own: it may abort, it prints, and meanwhile we read the file."""
    try:
        import ironcalc  # noqa: F401
    except ImportError:
        raise InputError(
            "IronCalc is not installed; it has no build for some systems.\n"
            "Install LibreOffice and use --engine libreoffice."
        ) from None
    request, reply, copy = folder / "cells", folder / "values", folder / "copy.xlsx"
    program = f"from {__name__} import _serve_ironcalc; _serve_ironcalc()"
    start = partial(
        _running, sys.executable, "-P", "-c", program, stderr=subprocess.PIPE, PYTHONPATH=os.pathsep.join(sys.path)
    )
    for path in paths:
        with ExitStack() as stack:
            process = stack.enter_context(start(path, request, reply))
            workbook = read_workbook(path)
            if any(sheet.unusual for sheet in workbook.sheets):
                stack.close()
                _copy(path, copy, partial(map, _respeller(workbook)))
                process = stack.enter_context(start(copy, request, reply))
            doubts = unreliable(workbook, _ironcalc_limits(workbook))
            cells = [(sheet.name, bytes(sheet.rows), bytes(sheet.columns)) for sheet in workbook.sheets]
            # Not through standard input: on Windows, no time limit covers writing to a process that is not reading.
            request.write_bytes(marshal.dumps(cells))
            _, complaint = process.communicate(timeout=MAX_SECONDS_PER_FILE)
        if process.returncode:
            cause = (complaint.decode(errors="replace").strip().splitlines() or ["it crashed"])[-1]
            raise InputError(f"IronCalc cannot recalculate {path}: {cause[:150]}.\nTry --engine libreoffice.")
        results = []
        for number, (values, errors) in enumerate(marshal.loads(reply.read_bytes())):
            for index in errors:
                values[index] = ErrorValue(values[index])
            results.append(values)
            add_failures(doubts, number, values, "IronCalc")
        yield Recalculated(workbook, results, with_dependents(workbook, doubts))


def _serve_ironcalc() -> None:
    """The other process: calculate the workbook, then write the values of the cells asked for."""
    import ironcalc

    path, request, reply = sys.argv[1:]
    try:
        light = Path(reply).with_name("light.xlsx")
        try:
            _copy(Path(path), light, lightened)
            path = str(light)
        except InputError:  # As on a full disk. The copy only saves time.
            light.unlink(missing_ok=True)
        model = ironcalc.load_from_xlsx(path)
        model.evaluate()
        names = [sheet["name"] for sheet in model.get_worksheets_properties()]
        results = []
        sys.stdin.buffer.read()  # The caller closes it once the request is written.
        for name, *places in marshal.loads(Path(request).read_bytes()):
            sheet, (rows, columns) = names.index(name), (array("i", place) for place in places)
            values = list(map(model.get_cell_value, repeat(sheet), rows, columns))
            errors = [
                index
                for index, value in enumerate(values)
                if type(value) is str
                and model.get_cell_type(sheet, rows[index], columns[index]) == ironcalc.CellType.ErrorValue
            ]
            results.append((values, errors))
    except BaseException as error:  # A Rust panic is not an Exception.
        sys.exit(" ".join(str(error).split()) or type(error).__name__)
    Path(reply).write_bytes(marshal.dumps(results, 2))
    os._exit(0)  # Freeing a large model cell by cell would only keep the caller waiting.


def _respeller(workbook: StoredWorkbook) -> Callable[[bytes], bytes]:
    """An edit that gives every cell an address, turns ISO dates into numbers and drops what IronCalc misreads."""
    row = column = 0

    def addressed(tag: re.Match[bytes]) -> bytes:
        nonlocal row, column
        given = re.search(rb"""\sr\s*=\s*["'](\w+)""", tag[3])
        if tag[2] == b"sheetData":
            row = 0
            return tag[0]
        if tag[2] == b"row":
            row, column = int(given[1]) if given else row + 1, 0
            address = str(row)
        else:
            row, column = position(given[1].decode()) if given else (row, column + 1)
            address = f"{column_letters(column)}{row}"
        return tag[0] if given else b'%s r="%s"%s' % (tag[1], address.encode(), tag[3])

    def numbered(date: re.Match[bytes]) -> bytes:
        return b"%s%r" % (date[1], serial_date(date[2].decode(), workbook.epoch))

    def edit(xml: bytes) -> bytes:
        xml = re.sub(rb"(<(?:\w+:)?(sheetData|row|c))(?=[\s/>])([^>]*)", addressed, xml)
        xml = re.sub(rb"""\st=["']d["']([^>]*>\s*<(?:\w+:)?v>)([^<]+)""", numbered, xml)
        # IronCalc reads an empty cell as 0 if it is typed as a number.
        return re.sub(rb"""\st=["'](?:dataTable|n)["']""", b"", xml)

    return edit


def _ironcalc_limits(workbook: StoredWorkbook) -> Shortcomings:
    import ironcalc

    model = ironcalc.create("probe")

    @cache
    def lacks(function: str) -> bool:
        if workbook.epoch.year == 1904 and function.rpartition(".")[2].upper() in _DATE_FUNCTIONS:
            return True
        model.update_cell_with_formula(0, 1, 1, f"={function}(1)")
        # It spells a function that it knows in capitals.
        return not (model.get_cell_formula(0, 1, 1) or "").isupper()

    def misreads(name: Name) -> bool:
        # It takes a name only for one area, and leaves chart sheets out when it counts to a name's sheet.
        is_area = re.fullmatch(rf"(?:{QUOTED}|[\w.]+)!{AREA}", name.formula)
        return not is_area or (name.local and workbook.has_chart_sheets)

    return Shortcomings("IronCalc", lacks, misreads, intersects=False)


# LibreOffice

# Left alone, LibreOffice trusts stored values.
_SETTINGS = """<?xml version="1.0" encoding="UTF-8"?>
<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Calc/Formula/Load">
<prop oor:name="OOXMLRecalcMode" oor:op="fuse"><value>0</value></prop></item>
<item oor:path="/org.openoffice.Office.Common/Security/Scripting">
<prop oor:name="DisableMacrosExecution" oor:op="fuse"><value>true</value></prop></item>
</oor:items>"""
_STORED_VALUE = re.compile(rb"(</(?:\w+:)?f>|<(?:\w+:)?f\s[^>]*/>)\s*<(?:\w+:)?v>[^<]*</(?:\w+:)?v>")
_SOFFICE_PLACES = (
    "soffice",
    "libreoffice",
    "/Applications/LibreOffice.app/Contents/MacOS/soffice",
    "~/Applications/LibreOffice.app/Contents/MacOS/soffice",
    r"%ProgramFiles%\LibreOffice\program\soffice.exe",
    r"%ProgramFiles(x86)%\LibreOffice\program\soffice.exe",
)


def _find_soffice() -> str:
    for place in _SOFFICE_PLACES:
        if found := shutil.which(os.path.expandvars(os.path.expanduser(place))):  # noqa: PTH111
            return found
    raise InputError("LibreOffice was not found. Install it and put soffice on PATH, or use --engine ironcalc.")


def _libreoffice(paths: Sequence[Path], folder: Path) -> Iterator[Recalculated]:
    """One start converts every file. Its profile is new, so that a running LibreOffice is left alone."""
    soffice = _find_soffice()
    profile, output = folder / "profile", folder / "output"
    (profile / "user").mkdir(parents=True)
    (profile / "user" / "registrymodifications.xcu").write_text(_SETTINGS, encoding="utf-8")
    workbooks = [read_workbook(path) for path in paths]
    copies = [folder / f"{number}.xlsx" for number in range(len(paths))]
    for path, copy in zip(paths, copies, strict=True):
        # A copy without stored values leaves none to echo, whatever a version makes of the settings.
        _copy(path, copy, partial(map, partial(_STORED_VALUE.sub, rb"\1")))
    options = (f"-env:UserInstallation={profile.as_uri()}", "--headless", "--norestore")
    conversion: tuple[str | Path, ...] = ("--convert-to", "xlsx", "--outdir", output, *copies)
    # No pipe: on Windows, closing one would wait for soffice's own child, however long past the time limit.
    with _running(soffice, *options, *conversion, stderr=subprocess.DEVNULL) as process:
        process.communicate(timeout=MAX_SECONDS_PER_FILE * len(paths))
    for path, workbook, copy in zip(paths, workbooks, copies, strict=True):
        if not (output / copy.name).exists():
            raise InputError(
                f"LibreOffice cannot recalculate {path}.\n"
                "Check that LibreOffice Calc is installed and opens it, or use --engine ironcalc."
            )
        yield _libreoffice_result(workbook, read_workbook(output / copy.name, limited=False))


def _libreoffice_result(workbook: StoredWorkbook, saved: StoredWorkbook) -> Recalculated:
    # It writes a function that it does not know in lower case.
    texts = [text for sheet in saved.sheets for text in sheet.texts] + [name.formula for name in saved.names]
    unknown = {function for text in texts for function in functions_in(code_of(text)) if function.islower()}
    limits = Shortcomings("LibreOffice", lambda function: function.lower() in unknown, lambda _: False, True)
    doubts = unreliable(workbook, limits)
    saved_sheets = {sheet.name: sheet for sheet in saved.sheets}
    results = []
    for number, sheet in enumerate(workbook.sheets):
        twin = saved_sheets.get(sheet.name)
        values: list[Value]
        if twin is None:
            values = [None] * len(sheet.values)
        elif (twin.rows, twin.columns) == (sheet.rows, sheet.columns):
            values = twin.values
        else:
            found = dict(zip(zip(twin.rows, twin.columns, strict=True), twin.values, strict=True))
            values = [found.get(place) for place in zip(sheet.rows, sheet.columns, strict=True)]
        for index, stored in enumerate(sheet.values):
            value = values[index]
            if bool in (type(stored), type(value)) and stored == value:
                # It has no booleans: only a cell's number format tells TRUE from 1.
                values[index] = stored
            elif type(stored) is type(value) is ErrorValue and stored != value:
                doubts.setdefault((number, index), f"LibreOffice gives an error too, but calls it {value}")
        results.append(values)
        add_failures(doubts, number, values, "LibreOffice")
    return Recalculated(workbook, results, with_dependents(workbook, doubts))


ENGINES = {"ironcalc": _ironcalc, "libreoffice": _libreoffice}
