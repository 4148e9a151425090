import ast
import sys

import pytest
from support import ROOT

SOURCE = ROOT / "src/cellgrad"
LAYERS = ["cli", "tasks", "lessons", "pages", "sheets", "engine"]
ALLOWED = {
    **{layer: {*LAYERS[place:], "maths", "data", "errors"} for place, layer in enumerate(LAYERS)},
    "cli": {"cli", "errors"},
    "sheets": {"sheets", "engine", "errors"},
    "engine": {"engine", "errors"},
    "maths": {"maths"},
    "data": {"data", "errors"},
}


def imports(package):
    for path in (SOURCE / package).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield node.module
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("package", sorted(path.parent.name for path in SOURCE.glob("*/__init__.py")))
def test_imports_point_one_way(package):
    assert {name.split(".")[1] for name in imports(package) if name.startswith("cellgrad.")} <= ALLOWED[package]


@pytest.mark.parametrize("package", ["maths", "engine"])
def test_the_core_needs_only_numpy(package):
    assert {name.split(".")[0] for name in imports(package)} - sys.stdlib_module_names == {"cellgrad", "numpy"}


def test_published_numbers_reach_only_the_code_that_compares():
    readers = {
        path.relative_to(SOURCE).as_posix()
        for path in SOURCE.rglob("*.py")
        if "data.published" in path.read_text("utf-8")
    }
    assert readers == {"pages/claims.py", "tasks/check.py", "tasks/experiment.py"}
