"""The `backprop` command: its options and its result."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from cellgrad.commands.backprop.inventing import invent_network
from cellgrad.commands.backprop.posing import (
    MOST_EXAMPLES,
    MOST_UNITS,
    check_dimensions,
    check_output,
    pose_step,
    target_rules,
    textbook_activation,
    textbook_loss,
)
from cellgrad.commands.options import checked_seed, per_layer, whole
from cellgrad.commands.results import WorkbookResult, aligned, frame
from cellgrad.engine.symbols import Array, value_of
from cellgrad.engine.worked import number_text
from cellgrad.errors import InputError, as_path
from cellgrad.layout.book import Book
from cellgrad.maths.one_step import OneStep, batch_loss
from cellgrad.readers.network_file import GivenNetwork, read_network
from cellgrad.views.layers import edge_names, layer_sizes, unit_names
from cellgrad.views.step_page import StepPage, step_outcome
from cellgrad.xlsx.files import PathLike

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ("layer", "weight", "before", "gradient", "after")
_MOST_PRINTED = 60


class SteppedLayer(NamedTuple):
    """As in the file, a matrix has a row per input. `weights` and `bias` are the new ones."""

    activation: str
    gradient: Array
    weights: Array
    bias_gradient: Array | None
    bias: Array | None


def _plain(symbol: Array) -> Array:
    return value_of(symbol) + 0.0  # A copy, with no −0.


class Backprop(WorkbookResult):
    def __init__(self, step: OneStep) -> None:
        self._step, self._sizes = step, layer_sizes(step.layers)
        self.loss, self.new_loss = (float(value_of(batch_loss(worked))) for worked in (step.before, step.after))
        self.learning_rate = float(value_of(step.rate))
        self.layers = [
            SteppedLayer(
                new.activation.name,
                _plain(slope.kernel),
                _plain(new.kernel),
                *(None if bias is None else _plain(bias) for bias in (slope.bias, new.bias)),
            )
            for slope, new in zip(step.gradients, step.updated, strict=True)
        ]

    @property
    def _title(self) -> str:
        return f"One training step of a {'-'.join(map(str, self._sizes))} network"

    def _rows(self) -> list[tuple[Any, ...]]:
        step, names, rows = self._step, unit_names(self._sizes), list[tuple[Any, ...]]()
        for number, versions in enumerate(zip(step.layers, step.gradients, step.updated, strict=True), 1):
            labels = edge_names(names[number - 1], names[number])
            labels += [f"bias {unit}" for unit in names[number] if versions[0].bias is not None]
            columns = ([value for part in layer.weights for value in _plain(part).flat] for layer in versions)
            rows += [(number, *row) for row in zip(labels, *columns, strict=True)]
        return rows

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each weight and bias."""
        return frame(self._rows(), columns=_COLUMNS)

    def summary(self) -> dict[str, Any]:
        def listed(value: Any) -> Any:
            return value.tolist() if hasattr(value, "tolist") else value

        return {
            "loss": self.loss,
            "new_loss": self.new_loss,
            "learning_rate": self.learning_rate,
            "layers": [{key: listed(value) for key, value in layer._asdict().items()} for layer in self.layers],
            "files": list(map(str, self.files)),
        }

    def __str__(self) -> str:
        rows = [[str(number), label, *map(number_text, values)] for number, label, *values in self._rows()]
        lines = [
            f"{self._title}: {self._step.loss.name}, a batch of {len(self._step.inputs)}, "
            f"learning rate {self.learning_rate:g}.",
            "",
            aligned([list(_COLUMNS), *rows[:_MOST_PRINTED]], left=2),
            *[f"… and {len(rows) - _MOST_PRINTED:,} more, which --json gives."] * (len(rows) > _MOST_PRINTED),
            "",
            f"Loss: {self.loss:.9g} before the step, {self.new_loss:.9g} after.",
            *["The step overshoots. Try a smaller learning_rate."] * (self.new_loss > self.loss),
        ]
        return "\n".join([*lines, *(f"Wrote {path}" for path in self.files)])

    def _book(self) -> Book:
        book, step = Book(self._title), self._step
        sentence = "A row is a unit and a column is an example. δ is the slope of the loss at a unit's sum."
        sentence += " A grey ReLU is switched off." * any(layer.activation == "relu" for layer in self.layers)
        view = StepPage(book, step, "One step", self._title, sentence)
        view.page.conclude(
            step_outcome(step),
            f"type a larger learning rate in {view.page.cells(step.rate)}. Does the loss still fall?",
        )
        book.checks.rules += target_rules(step)
        named = {"learning_rate": step.rate, "loss": batch_loss(step.before), "new_loss": batch_loss(step.after)}
        for name, symbol in named.items():
            book.workbook.define(name, symbol)
        return book


def _invented(
    layers: Sequence[int] = (2, 3, 1),
    activation: str | Sequence[str] | None = None,
    loss: str = "mse",
    batch_size: int = 1,
    seed: int = 0,
) -> GivenNetwork:
    sizes = [whole("layers", size, 1, MOST_UNITS) for size in layers]
    examples = whole("batch-size", batch_size, 1, MOST_EXAMPLES)
    if len(sizes) < 2:
        raise InputError("--layers needs two sizes or more, from the inputs to the outputs, as in 2,3,1.")
    check_dimensions(sizes, examples)
    scoring, hidden = textbook_loss(loss), len(sizes) - 2
    names = [activation] if isinstance(activation, str) else ["relu"] * hidden if activation is None else activation
    if len(names) != hidden + 1:
        names = [*per_layer("activation", names, hidden), scoring.output_activation]
    activations = list(map(textbook_activation, names))
    check_output(scoring, activations[-1].name, sizes[-1])
    return invent_network(sizes, activations, scoring, examples, checked_seed(seed))


def backprop(
    file: PathLike | None = None,
    *,
    layers: Sequence[int] | None = None,
    activation: str | Sequence[str] | None = None,
    loss: str | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
    output: PathLike | None = None,
    force: bool = False,
) -> Backprop:
    """Work one training step of a dense network: forward, backward, the update and the new loss.

    The network is that of a TOML `file`; or else it has these `layers` (sizes, the inputs first) and seeded small
    integers. With `output`, the workbook is written too.
    """
    options = {"layers": layers, "activation": activation, "loss": loss, "batch_size": batch_size, "seed": seed}
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if file is not None and given:
        option = next(iter(given)).replace("_", "-")
        raise InputError(f"--{option} is for a made-up network, and the file describes its own. Give one or the other.")
    result = Backprop(pose_step(_invented(**given) if file is None else read_network(as_path(file))))
    result.made_from(file)
    if output is not None:
        result.to_excel(output, force=force)
    return result
