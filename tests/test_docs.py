"""The manual's examples run, its links lead somewhere, and the committed examples are current."""

import re
import shlex
import shutil

import numpy as np
import pytest
from support import ROOT, all_cells, close, write_idx

from cellgrad.cli.commands import commands
from cellgrad.cli.main import run
from cellgrad.commands.mnist import command as mnist
from cellgrad.lessons.catalogue import LESSONS
from cellgrad.readers.mnist import load_images

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "examples/README.md"]
EXAMPLES = [code for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)]


@pytest.fixture
def in_a_copy(tmp_path, monkeypatch):
    (tmp_path / "examples").mkdir()
    for name in ("flowers.csv", "mazur.toml"):
        shutil.copy(ROOT / "examples" / name, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("in_a_copy")
@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("code", EXAMPLES, ids=lambda code: code.splitlines()[-1][:40])
def test_a_python_example_runs_and_shows_a_table(code, tmp_path, monkeypatch):
    if "import torch" in code:
        pytest.importorskip("torch")
    write_idx(tmp_path, np.arange(80 * 4).reshape(80, 2, 2) % 256, np.arange(80) % 2, 10)
    monkeypatch.setattr(mnist, "load_images", lambda _: load_images(tmp_path))
    names = {}
    exec(code, names)
    assert "<table" in names["result"]._repr_html_()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)<?([^)#>]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_manual_has_every_option_and_lesson():
    manual = (ROOT / "docs/commands.md").read_text("utf-8")
    options = {name for command in commands.commands.values() for each in command.params for name in each.opts}
    assert [name for name in options if name.startswith("--") and name not in manual] == []
    assert [name for name in LESSONS if f"`{name}`" not in (ROOT / "docs/lessons.md").read_text("utf-8")] == []


@pytest.mark.usefixtures("in_a_copy")
@pytest.mark.slow
def test_the_committed_examples_are_what_their_commands_write(tmp_path):
    for line in re.findall(
        r"`cellgrad ((?:train|backprop|exercise) .*?)`", (ROOT / "examples/README.md").read_text("utf-8")
    ):
        assert run(shlex.split(line)) == 0
    written = list((tmp_path / "examples").glob("*.xlsx"))
    assert len(written) == 4
    for path in written:
        assert all_cells(ROOT / "examples" / path.name) == all_cells(path)
        assert all_cells(ROOT / "examples" / path.name, values=True) == close(all_cells(path, values=True))
