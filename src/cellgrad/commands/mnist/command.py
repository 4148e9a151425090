"""`mnist`: the published experiments and a convolutional one, run with the same maths that fills the sheets."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from cellgrad.commands.mnist.experiment import (
    Experiment,
    check_digit_size,
    checked_network,
    checked_setup,
    credit,
    file_names,
)
from cellgrad.commands.mnist.recipes import RECIPES, Recipe
from cellgrad.commands.mnist.report import comparison_workbook
from cellgrad.commands.options import checked_seed, hidden_sizes
from cellgrad.commands.results import Result, aligned, check_folder, frame, save_all
from cellgrad.errors import as_path, choose
from cellgrad.readers.mnist import load_images
from cellgrad.xlsx.files import PathLike

if TYPE_CHECKING:
    import pandas as pd

_COMPARISON = "comparison.xlsx"


class Comparison(Result):
    """Several recipes, run one after another."""

    def __init__(self, experiments: list[Experiment]) -> None:
        self.experiments, self.passed = experiments, all(experiment.passed for experiment in experiments)
        self.files: list[Path] = []

    @property
    def table(self) -> "pd.DataFrame":
        return frame(
            self.summary()["runs"],
            columns=["recipe", "parameters", "epochs", "train_accuracy", "validation_accuracy", "test_accuracy"],
        )

    def summary(self) -> dict[str, Any]:
        return {"runs": [experiment.summary() for experiment in self.experiments], "files": list(map(str, self.files))}

    def __str__(self) -> str:
        return "\n\n".join([*map(str, self.experiments), *(f"Wrote {path}" for path in self.files)])

    def to_excel(self, path: PathLike, *, force: bool = False) -> list[Path]:
        """Write each run's two workbooks, and one with their histograms side by side, into the folder `path`."""
        written = [file for experiment in self.experiments for file in experiment.to_excel(path, force=force)]
        records = [experiment.record() for experiment in self.experiments]
        self.files = save_all(
            {_COMPARISON: lambda: comparison_workbook(records, credit(self.experiments))}, path, force
        )
        return written + self.files


class Recipes(Result):
    def summary(self) -> dict[str, Any]:
        return {"recipes": [{"recipe": name, **recipe._asdict()} for name, recipe in RECIPES.items()]}

    @property
    def table(self) -> "pd.DataFrame":
        return frame(self.summary()["recipes"])

    def __str__(self) -> str:
        rows = [["recipe", "hidden layers", "optimizer", "epochs", "also"]]
        for name, recipe in RECIPES.items():
            extras = {
                "L2": recipe.l2,
                "dropout": any(recipe.dropout) and " and ".join(map(str, recipe.dropout)),
                "patience": recipe.patience,
            }
            dense = map("{} {}".format, recipe.hidden, recipe.activations)
            layers = ", ".join([*(f"{count} filters" for count in recipe.filters), *dense])
            rows.append(
                [
                    name,
                    layers,
                    recipe.optimizer,
                    str(recipe.epochs),
                    ", ".join(f"{label} {value}" for label, value in extras.items() if value),
                ]
            )
        return aligned(rows, left=5) + "\n\nRun one with, for example: cellgrad mnist blog-relu-128"


def _changed(recipe: Recipe, hidden: Any, activation: Any, **changes: Any) -> Recipe:
    if hidden is not None and len(sizes := hidden_sizes(hidden)) != len(recipe.hidden):
        recipe = recipe._replace(activations=recipe.activations[:1], dropout=recipe.dropout[:1] if sizes else (0.0,))
    changes |= {"hidden": None if hidden is None else hidden_sizes(hidden), "activations": activation}
    given: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in changes.items() if value is not None
    }
    return recipe._replace(**given)


def _log(line: str) -> None:
    if sys.stderr:  # A program without a console has none.
        print("\r\x1b[K" * sys.stderr.isatty() + line, file=sys.stderr)  # On a terminal, clear the progress bar first.


@overload
def mnist() -> Recipes: ...
@overload
def mnist(recipe: str, /, **options: Any) -> Experiment: ...
@overload
def mnist(first: str, second: str, /, *more: str, **options: Any) -> Comparison: ...
def mnist(  # type: ignore[misc]  # The overloads leave the options to this one signature.
    *recipes: str,
    data: PathLike | None = None,
    hidden: int | Sequence[int] | None = None,
    activation: str | Sequence[str] | None = None,
    optimizer: str | None = None,
    learning_rate: float | None = None,
    epochs: int | None = None,
    l1: float | None = None,
    l2: float | None = None,
    dropout: float | Sequence[float] | None = None,
    seed: int = 0,
    quiet: bool = False,
    output: PathLike | None = None,
    force: bool = False,
) -> Experiment | Comparison | Recipes:
    """Run one recipe (an `Experiment`) or several (a `Comparison`); with none, list them.

    Whatever is not None overrides the recipe. `data` is a folder of IDX files; without it, MNIST is
    downloaded once. The layers and each epoch go to standard error, unless `quiet`.
    """
    if not recipes:
        return Recipes()
    names = dict.fromkeys(choose("recipe", recipe, {name: name for name in RECIPES}) for recipe in recipes)
    changes = {
        "optimizer": optimizer,
        "learning_rate": learning_rate,
        "epochs": epochs,
        "l1": l1,
        "l2": l2,
        "dropout": dropout,
    }
    chosen = {name: _changed(RECIPES[name], hidden, activation, **changes) for name in names}
    seed = checked_seed(seed)
    for recipe in chosen.values():
        checked_setup(recipe)
    images = load_images(None if data is None else as_path(data))
    for recipe in chosen.values():  # Before the first is trained.
        network, convolutions = checked_network(recipe, images)
        if output is not None:
            check_digit_size(network, convolutions)
    if output is not None:
        check_folder(
            output, [*(file for name in names for file in file_names(name)), *[_COMPARISON] * (len(names) > 1)], force
        )
    experiments = [
        Experiment(name, recipe, images, seed, (lambda _line: None) if quiet else _log)
        for name, recipe in chosen.items()
    ]
    result = experiments[0] if len(experiments) == 1 else Comparison(experiments)
    if output is not None and result.passed:
        result.to_excel(output, force=force)
    return result
