"""Tests that need an outside program skip without it, unless CELLGRAD_REQUIRE_TOOLS is set, as in CI."""

import gc
import os
import shutil
from importlib.util import find_spec

import pytest
from PIL import ImageFont
from support import python_with_uno

import cellgrad
from cellgrad.verification import recalculation

PROGRAMS = {"libreoffice": "soffice", "gnumeric": "ssconvert", "validator": "ooxml-validator"}


def _go_without(cause):
    if os.environ.get("CELLGRAD_REQUIRE_TOOLS"):
        pytest.fail(cause)
    pytest.skip(cause)


def _go_without_ironcalc(*_):
    _go_without("IronCalc is not installed")


def pytest_configure(config):
    # The workers, which inherit this, take a core each, so NumPy's own threads would only fight them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Hundreds of tests start a Python, and each would compile the package anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # openpyxl makes objects by the million, and the collector would go through them again and again.
    gc.set_threshold(100_000)
    for marker, program in PROGRAMS.items():
        config.addinivalue_line("markers", f"{marker}: needs {program} on PATH")
    config.addinivalue_line("markers", "ironcalc: needs IronCalc in another process")
    config.addinivalue_line("markers", "uno: edits workbooks in a running LibreOffice")
    config.addinivalue_line("markers", "font: measures text in the font Carlito")
    if not find_spec("ironcalc"):
        # It is the default engine, so a test runs until it first asks for it, and needs no mark.
        recalculation.ENGINES["ironcalc"] = _go_without_ironcalc


def pytest_runtest_setup(item):
    for marker, program in PROGRAMS.items():
        if item.get_closest_marker(marker) and not shutil.which(program):
            _go_without(f"{program} is not on PATH")
    if item.get_closest_marker("font"):
        try:
            ImageFont.truetype("Carlito-Regular.ttf")
        except OSError:
            _go_without("The font Carlito is not installed")
    if item.get_closest_marker("uno") and not python_with_uno():
        _go_without("No Python has LibreOffice's uno module")
    if item.get_closest_marker("ironcalc") and not find_spec("ironcalc"):
        _go_without_ironcalc()


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A folder of freshly built lesson workbooks, for reading only."""
    folder = tmp_path_factory.mktemp("workbooks")
    cellgrad.build(folder)
    return folder
