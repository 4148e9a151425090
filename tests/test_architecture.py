import ast
import subprocess
import sys
from collections import Counter
from importlib.util import find_spec

import pytest
from support import ROOT

SOURCE = ROOT / "src/cellgrad"
ALLOWED = {
    "engine": set(),
    "readers": set(),
    "maths": {"engine"},
    "layout": {"engine"},
    "importers": {"maths", "engine"},
    "xlsx": {"layout", "engine"},
    "verification": {"layout"},
    "views": {"maths", "layout", "engine", "readers"},
    "lessons": {"views", "maths", "layout", "engine"},
    "homework": {"layout", "engine"},
    "commands": {
        *("lessons", "views", "maths", "layout", "engine"),
        *("readers", "xlsx", "verification", "importers", "homework"),
    },
    "cli": set(),
}


def trees(package="."):
    return {path: ast.parse(path.read_text("utf-8")) for path in (SOURCE / package).rglob("*.py")}


def imports(package):
    for node in (node for tree in trees(package).values() for node in ast.walk(tree)):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0
            yield node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def reached(package, prefix):
    return {name.removeprefix(prefix).split(".")[0] for name in imports(package) if name.startswith(prefix)}


@pytest.mark.parametrize("package", sorted(path.parent.name for path in SOURCE.glob("*/__init__.py")))
def test_imports_point_one_way(package):
    assert reached(package, "cellgrad.") <= ALLOWED[package] | {package, "errors"}


@pytest.mark.parametrize("command", sorted(path.parent.name for path in SOURCE.glob("commands/*/__init__.py")))
def test_a_command_imports_no_other(command):
    assert reached(f"commands/{command}", "cellgrad.commands.") <= {command, "options", "results", "second_core"}


@pytest.mark.parametrize("package", ["maths", "engine"])
def test_the_core_needs_only_numpy(package):
    assert reached(package, "") - sys.stdlib_module_names == {"cellgrad", "numpy"}


def test_one_word_has_one_meaning():
    names = Counter(
        node.name
        for path, tree in trees().items()
        for node in tree.body
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.decorator_list and node.name[0] != "_"
    )
    assert {name for name, count in names.items() if count > 1} == {"draw", "work"}  # What each lesson has.


def test_published_numbers_reach_only_the_code_that_compares():
    readers = {
        path.relative_to(SOURCE).as_posix() for path in trees() if "readers.published" in path.read_text("utf-8")
    }
    assert readers == {"views/claims.py", "commands/check.py", "commands/mnist/experiment.py"}


@pytest.mark.skipif(not find_spec("mypy"), reason="mypy is not installed")
@pytest.mark.slow
def test_text_for_an_array_and_a_misspelt_field_fail_the_type_check(tmp_path):
    (tmp_path / "wrong.py").write_text(
        "import numpy as np\n"
        "from cellgrad.engine.symbols import Input\n"
        "from cellgrad.maths.losses import mean_squared_error\n"
        "from cellgrad.maths.network import forward\n"
        "mean_squared_error(Input([1]), np.ones(1))\n"
        "mean_squared_error('cat', np.ones(1))\n"
        "forward([], Input([1]))[0].summs\n"
        "Input([1]).valu\n"
    )
    command = [sys.executable, "-m", "mypy", "--no-error-summary", "--cache-dir", tmp_path, tmp_path / "wrong.py"]
    found = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False).stdout
    assert [line.split(":")[1] for line in found.splitlines() if ": error" in line] == ["6", "7", "8"]
