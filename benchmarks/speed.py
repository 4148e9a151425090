"""Whole-process timings of cellgrad beside the alternatives, as Markdown tables.

Usage: python benchmarks/speed.py [start] [write] [scale] [verify] [export] [mark] [others] [mnist] [--runs N]

Contenders take turns, and each figure is a median. `write` needs XlsxWriter, LibreOffice, h5py and onnx, `verify`
LibreOffice, and `export` LibreOffice and onnx. `mnist` needs --mnist DIR, and --peers PYTHON with Keras, TensorFlow,
JAX, PyTorch and scikit-learn; --recipes A,B picks among its three.
Peak memory is read with wait4, so this runs on Linux.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PYTHON = sys.executable
CELLGRAD = str(Path(PYTHON).with_name("cellgrad"))
RECALCULATE = (
    '<oor:items xmlns:oor="http://openoffice.org/2001/registry">'
    '<item oor:path="/org.openoffice.Office.Calc/Formula/Load">'
    '<prop oor:name="OOXMLRecalcMode" oor:op="fuse"><value>0</value></prop></item></oor:items>'
)
TRACED = """
import numpy as np

import cellgrad


def loss(first, second, x, y):
    return np.mean((np.tanh(x @ first) @ second - y) ** 2)


shapes = dict(first=(16, 32), second=(32, 4), x=({rows}, 16), y=({rows}, 4))
random = np.random.default_rng(0)
arrays = {{name: random.normal(size=shape) for name, shape in shapes.items()}}
cellgrad.trace(cellgrad.grad(loss, ["first", "second"]), **arrays).to_excel("traced.xlsx")
"""


def timed(command, exit_status=0):
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if os.waitstatus_to_exitcode(status) != exit_status:
        raise SystemExit(f"Failed: {command}")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def race(title, commands, exit_status=0):
    samples = {name: [] for name in commands}
    for _ in range(OPTIONS.runs):
        for name, command in commands.items():
            samples[name].append(timed(command, exit_status))
    seconds = {name: statistics.median(taken for taken, _ in runs) for name, runs in samples.items()}
    print(f"\n| {title} | Seconds | Times the first | Peak MB |\n|---|---|---|---|")
    for name, taken in seconds.items():
        ratio, peak = taken / next(iter(seconds.values())), max(peak for _, peak in samples[name])
        print(f"| {name} | {taken:.2f} | {ratio:.2f} | {peak:.0f} |", flush=True)
    return seconds


def api(call):
    return [PYTHON, "-c", f"import cellgrad; cellgrad.{call}"]


def descent(rows):
    noise = random.Random(rows)
    points = ((x := noise.uniform(0, 10), 6 + 5 * x + noise.gauss(0, 2)) for _ in range(rows))
    Path(f"line{rows}.csv").write_text("x,y\n" + "".join(f"{x:.3f},{y:.3f}\n" for x, y in points))
    return [CELLGRAD, "descent", f"line{rows}.csv", "--learning-rate", 0.001, "-o", f"line{rows}.xlsx"]


def train(epochs):
    noise, lines = random.Random(0), [",".join([*(f"f{column}" for column in range(9)), "kind"])]
    for _ in range(1000):
        values = [noise.gauss(0, 1) for _ in range(9)]
        kind = "abc"[(values[0] * values[1] > 0) + (values[2] > 0)]
        lines.append(",".join([*(f"{value:.3f}" for value in values), kind]))
    Path("table.csv").write_text("\n".join(lines))
    options = ["--target", "kind", "--epochs", epochs, "--max-formulas", 10**7]
    return [CELLGRAD, "train", "table.csv", *options, "-o", f"train{epochs}.xlsx"]


def formulas(path):
    return json.loads(subprocess.check_output([CELLGRAD, "verify", path, "--json"]))["formulas"]


def written_formulas(path):
    with zipfile.ZipFile(path) as archive:
        return sum(archive.read(name).count(b"</f>") for name in archive.namelist() if "/worksheets/" in name)


def start():
    commands = {"`import pandas`": [PYTHON, "-c", "import pandas"]}
    lessons = [one["lesson"] for one in json.loads(subprocess.check_output([CELLGRAD, "show", "--json"]))["lessons"]]
    # With --force, every run writes the files. The plain `build` after it finds them up to date.
    for words in ("--help", "check", *(f"show {name}" for name in lessons), "descent", "build --force", "build"):
        commands[f"`cellgrad {words}`"] = [CELLGRAD, *words.split()]
    for sizes, examples in (("4,3,4,3", 2), (",".join(["32"] * 11), 32)):
        options = ["--layers", sizes, "--batch-size", examples, "--loss", "bce", "-o", "step.xlsx"]
        commands[f"`cellgrad backprop`, a batch of {examples}"] = [CELLGRAD, "backprop", *options]
    calls = ("check()", "descent()", "build(force=True)")
    race("Small work", commands | {f"`cellgrad.{call}`": api(call) for call in calls})


def traced(rows):
    """A two-layer network's loss and its gradients."""
    Path("traced.py").write_text(TRACED.format(rows=rows))
    return [PYTHON, "traced.py"]


def exported(model, inputs, rows):
    noise = random.Random(rows)
    lines = [",".join(f"{noise.gauss(0, 1):.3f}" for _ in range(inputs)) for _ in range(rows)]
    Path(f"{Path(model).stem}.csv").write_text("\n".join([",".join(f"f{column}" for column in range(inputs)), *lines]))
    return [CELLGRAD, "export", model, "--data", f"{Path(model).stem}.csv", "-o", f"{Path(model).stem}.xlsx"]


def write():
    timed([PYTHON, HERE / "models.py", "."])
    peer, keras = [PYTHON, HERE / "workbook_peers.py"], str(HERE.parent / "golden/model.keras")
    commands = {
        "XlsxWriter": [*peer, "xlsxwriter", "line50000.csv", 0.001, "peer.xlsx"],
        "openpyxl, then LibreOffice": [*peer, "openpyxl", "line50000.csv", 0.001, Path("other.xlsx").resolve()],
        "`cellgrad descent`": descent(50_000),
        "`cellgrad.descent(...).to_excel(...)`": api(
            "descent('line50000.csv', learning_rate=0.001).to_excel('a.xlsx')"
        ),
        "`cellgrad train`": train(7),
        "`cellgrad.train(...).to_excel(...)`": api("train('table.csv', 'kind', epochs=7).to_excel('b.xlsx')"),
        "`cellgrad.trace(...).to_excel(...)`": traced(7_350),
        "`cellgrad export`, Keras": exported(keras, 6, 15_000),
        "`cellgrad.export(...).to_excel(...)`": api(f"export({keras!r}, 'model.csv').to_excel('c.xlsx')"),
        "`cellgrad export`, LeNet from ONNX": exported("lenet.onnx", 784, 21),
    }
    files = ["peer", "other", "line50000", "a", "train7", "b", "traced", "model", "c", "lenet"]
    seconds = race("Writing a workbook", commands)
    counts = {name: written_formulas(f"{file}.xlsx") for name, file in zip(commands, files, strict=True)}
    print("\n| Writer | Formulas | XlsxWriter's time per formula, over this one's |\n|---|---|---|")
    for name, count in counts.items():
        print(f"| {name} | {count:,} | {seconds['XlsxWriter'] / counts['XlsxWriter'] * count / seconds[name]:.1f} |")


def scale():
    race("Rows of `descent`", {f"{rows:,}": descent(rows) for rows in (50_000, 500_000)})
    race("Epochs of `train`", {str(epochs): train(epochs) for epochs in (7, 70)})
    blowing_up = {
        "`descent`": [CELLGRAD, "descent", "--learning-rate", 5, "--epochs", 500_000],
        "`train`": [*train(62_500), "--optimizer", "sgd", "--learning-rate", 1000],
    }
    race("A blow-up at the start of the longest run", blowing_up, exit_status=1)
    race("Hidden units of `train`", {str(units): [*train(1), "--hidden", units] for units in (8, 80)})
    for title, name, size in (
        ("Rows of `trace`", "trace_rows", 2000),
        ("Steps of a `scan` under `trace`", "trace_steps", 200),
        ("Rows of `export`", "export_rows", 5000),
        ("Weights of `export`", "export_weights", 100_000),
    ):
        race(title, {f"{count:,}": [PYTHON, HERE / "calls.py", name, count] for count in (size, 10 * size)})
    step = [CELLGRAD, "backprop", "--batch-size", 32, "-o", "step.xlsx", "--layers"]
    race("Layers of `backprop`", {str(count): [*step, ",".join(["32"] * (count + 1))] for count in (1, 10)})
    race("Pairs of `exercise`", {str(count): [CELLGRAD, "exercise", "nudge", "--count", count] for count in (20, 200)})
    race("Files of `mark`", {str(count): marking(count) for count in (20, 200)})


def recalculating(kind):
    Path("profile/user").mkdir(parents=True, exist_ok=True)
    Path("profile/user/registrymodifications.xcu").write_text(RECALCULATE)
    office = ["soffice", f"-env:UserInstallation={Path('profile').resolve().as_uri()}", "--headless"]
    return [*office, "--convert-to", kind, "--outdir", "converted"]


def verify():
    office = recalculating("xlsx")
    examples = HERE.parent / "examples"
    traced = (
        "import numpy as np, cellgrad; draw = np.random.default_rng(0).normal\n"
        "def loss(x, y, W1, W2): return np.sum((np.tanh(x @ W1) @ W2 - y) ** 2)\n"
        "def step(**arrays): return cellgrad.grad(loss, ['W1', 'W2'])(**arrays)\n"
        "shapes = {'x': (3000, 16), 'y': (3000, 4), 'W1': (16, 32), 'W2': (32, 4)}\n"
        "cellgrad.trace(step, **{name: draw(size=shape) for name, shape in shapes.items()}).to_excel('trace.xlsx')"
    )
    layers = ["--layers", ",".join(["32"] * 11), "--batch-size", 32, "--loss", "bce"]
    makers = (
        [CELLGRAD, "build"],
        descent(50_000),
        train(7),
        [PYTHON, HERE / "models.py", "."],
        *([CELLGRAD, "export", f"{name}.onnx", "-o", f"{name}.xlsx"] for name in ("lenet", "million")),
        [PYTHON, "-c", traced],
        [CELLGRAD, "backprop", *layers, "-o", "step.xlsx"],
        [CELLGRAD, "exercise", "nudge", "--count", 30, "-o", "sheets", "--keys", "answers"],
        [CELLGRAD, "mark", "sheets", "--keys", "answers", "-o", "gradebook.xlsx"],
        [*office, "workbooks/NN.xlsx"],
    )
    for command in makers:
        timed(command)
    made = ("workbooks/NN", "workbooks/regularization", "line50000", "train7", "lenet", "million", "trace", "step")
    paths = [f"{name}.xlsx" for name in (*made, "gradebook")]
    paths += [min(Path("sheets").iterdir()), examples / "blog-relu-128 digit.xlsx"]
    if OPTIONS.mnist:
        timed([CELLGRAD, "mnist", "convolutional", "--epochs", 1, "--data", OPTIONS.mnist, "-o", "digits"])
        paths.append("digits/convolutional digit.xlsx")
    for path in paths:
        title = f"Recalculating {formulas(path):,} formulas ({Path(path).name})"
        race(title, {"`cellgrad verify`": [CELLGRAD, "verify", path], "LibreOffice": [*office, path]})
    digit = examples / "blog-relu-128 digit.xlsx"
    race("The digit workbook", {"LibreOffice: open, recalculate, save a sheet as CSV": [*recalculating("csv"), digit]})
    race(
        "GPT.xlsx",
        {"LibreOffice: open, recalculate, save a sheet as CSV": [*recalculating("csv"), "workbooks/GPT.xlsx"]},
    )


def export():
    timed([PYTHON, HERE / "models.py", "."])
    commands = {name: [CELLGRAD, "export", f"{name}.onnx", "-o", f"{name}.xlsx"] for name in ("lenet", "million")}
    race("`cellgrad export`", commands)
    timed([*recalculating("csv"), "lenet.xlsx"])
    race("LibreOffice: open and recalculate", {name: [*recalculating("csv"), f"{name}.xlsx"] for name in commands})
    for name in commands:
        print(f"\n{name}: {formulas(f'{name}.xlsx'):,} formulas, {Path(f'{name}.xlsx').stat().st_size / 1e6:.2f} MB")


def marking(count):
    """Different worksheets of the largest kind. Every answer is a formula, and none has a stored value."""
    import openpyxl

    out, keys, returned = (Path(f"{name}{count}") for name in ("out", "keys", "returned"))
    timed([CELLGRAD, "exercise", "nudge", "--count", count, "-o", out, "--keys", keys])
    returned.mkdir(exist_ok=True)
    for path in out.iterdir():
        book, key = map(openpyxl.load_workbook, (path, keys / path.name.replace("worksheet", "key")))
        for cell in (cell for sheet in book.worksheets[1:5] for row in sheet for cell in row):
            if not cell.protection.locked:
                cell.value = key[cell.parent.title][cell.coordinate].value
        book.save(returned / path.name)
    return [CELLGRAD, "mark", returned, "--keys", keys, "-o", "marks.xlsx"]


def mark():
    race("Marking 200 files", {"`cellgrad mark`": marking(200)})


def others():
    commands = {
        "`cellgrad exercise nudge`": [CELLGRAD, "exercise", "nudge"],
        "`cellgrad exercise nudge --count 30`": [CELLGRAD, "exercise", "nudge", "--count", 30],
        "`cellgrad export`, a small model": [CELLGRAD, "export", HERE.parent / "golden/model.keras", "-o", "m.xlsx"],
        "`cellgrad train`, 1,000 rows, no workbook": train(7)[:5],
    }
    race("Other commands", commands)


def mnist():
    for recipe in OPTIONS.recipes.split(","):
        commands = {"cellgrad": [CELLGRAD, "mnist", recipe, "--data", OPTIONS.mnist]}
        dense_only = () if recipe == "convolutional" else ("scikit-learn", "numpy")
        for peer in ("keras-tensorflow", "keras-jax", "pytorch", *dense_only):
            commands[peer] = [OPTIONS.peers, HERE / "mnist_peers.py", peer, recipe, OPTIONS.mnist]
        race(f"`{recipe}`", commands)


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (start, write, scale, verify, export, mark, others, mnist)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--recipes", default="book-5,blog-relu-128,convolutional")
    parser.add_argument("--mnist", type=lambda text: Path(text).resolve())
    parser.add_argument("--peers", type=lambda text: Path(text).absolute(), default=PYTHON)
    OPTIONS = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for chosen in OPTIONS.parts:
            PARTS[chosen]()
