"""A user's training run as symbols, from the table's own cells to the final predictions."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cellgrad.engine.runs import Named, Phase, batched, first_steps, run
from cellgrad.engine.symbols import Input, Traced
from cellgrad.maths.network import Layer, penalty
from cellgrad.maths.training import LARGEST_WEIGHT, Trainer
from cellgrad.pages.encoding import Encoder, Labels, Split, encoder
from cellgrad.pages.layers import unit_names
from cellgrad.pages.page import inputs
from cellgrad.pages.training_tables import STEP_DECIMALS, starting_state, starting_weights

if TYPE_CHECKING:
    from cellgrad.data.dataset import Dataset

_SUMMARY_ONLY = ("loss", "accuracy", "largest", "penalty", "validation_loss", "validation_accuracy", "running")
_EVALUATED_AT_ONCE = 4096


class Plan(NamedTuple):
    dataset: "Dataset"
    trainer: Trainer
    settings: dict[str, float]  # The ones that stay live in the workbook.
    training: Any  # Row indices.
    held_out: Any
    batch_size: int
    epochs: int
    seed: int

    @property
    def dropout_layers(self) -> list[int]:
        return [number for number in range(1, len(self.trainer.network.sizes)) if f"dropout_{number}" in self.settings]

    @property
    def steps_per_epoch(self) -> int:
        return -(-len(self.training) // self.batch_size)


class Model(NamedTuple):
    """A trained network, with the way from a row of the user's table to its inputs and from its outputs back."""

    features: Sequence[Encoder]
    target: Encoder
    layers: Sequence[Layer]
    names: Sequence[Sequence[str]]  # Of each layer's nodes, the inputs first.


class TrainingRun:
    """With `record`, every intermediate is kept for a workbook. `steps` cuts the run short."""

    def __init__(
        self, plan: Plan, record: bool, steps: int | None = None, progress: Callable[[int], object] | None = None
    ) -> None:
        self.plan, self.record, trainer = plan, record, plan.trainer
        self.split = Split(plan.dataset.row_numbers, plan.training, plan.held_out)
        self.features = [encoder(column, self.split) for column in plan.dataset.features]
        self.target = encoder(plan.dataset.target, self.split, trainer.loss)
        encoded = [feature.encoded if record else feature.encoded.value for feature in self.features]
        self.inputs: Traced = np.concatenate(encoded, axis=1) if record else Input(np.concatenate(encoded, axis=1))
        self.targets = self.target.encoded
        self.settings = inputs(**plan.settings)
        # A rate far above the usual makes long steps, whose tenth decimal is no longer safe from noise.
        is_rash = self.settings["learning_rate"] > 10 * trainer.optimizer.brisk_rate
        self.settings["decimals"] = np.where(is_rash, STEP_DECIMALS - 3, STEP_DECIMALS)
        self.first_layers, weights = starting_weights(trainer.network, np.random.default_rng([plan.seed, 1]))
        self.start = starting_state(trainer, weights, self.settings)
        rows = len(plan.training)
        self.training, self.held_out = slice(0, rows), slice(rows, None)

        self.run = run(self.start, self._schedule(steps), self._step_settings(), None if record else _is_over, progress)
        # A copy, so that drawing these layers leaves the long tables reading the ranges of the last update.
        self.layers = trainer.network.layers(self.run.last("weights")[:])
        if record:
            self.fitted = trainer.evaluate(self.run.last("weights"), self.inputs, self.targets)
        else:
            self.fitted = {name: Input(values) for name, values in self._evaluated(self.run.state["weights"]).items()}
        self.training_loss = np.mean(self.fitted["losses"][self.training])
        self.final_loss = self.training_loss + penalty(
            self.run.last("weights")[: trainer.network.kernel_count], self.settings
        )
        untrained = self._evaluated(weights.value)["losses"][:rows]
        self.loss_limit = Input(np.ceil(3 * max(float(np.mean(untrained)), 1)))

    def _evaluated(self, weights: Any) -> Named:
        """On plain arrays and a stretch of rows at a time, since symbols keep every intermediate."""
        last, parts = len(self.first_layers), []
        wanted = {
            f"sums {last}",
            "losses",
            "correct",
            *[f"activations {last}"] * (not self.is_classification),
        }
        for begin in range(0, len(self.inputs), _EVALUATED_AT_ONCE):
            rows = slice(begin, begin + _EVALUATED_AT_ONCE)
            with np.errstate(all="ignore"):
                named = self.plan.trainer.evaluate(weights, self.inputs.value[rows], self.targets.value[rows])
            parts.append({name: values for name, values in named.items() if name in wanted})
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _step_settings(self) -> Named:
        held = {
            name: part[self.held_out] if self.record else Input(part.value[self.held_out])
            for name, part in (("held_inputs", self.inputs), ("held_targets", self.targets))
        }
        return self.settings | (held if len(self.plan.held_out) else {})

    def _schedule(self, steps: int | None) -> list[tuple[Phase, int]]:
        plan, rows = self.plan, len(self.plan.training)
        # A generator for each use, so that more epochs or added dropout leave the rest of the run as it was.
        order = np.random.default_rng([plan.seed, 2]).permuted(np.tile(np.arange(rows), (plan.epochs, 1)), axis=1)
        self.first_batch = order[0, : plan.batch_size]
        feeds = {"inputs": (self.inputs, order), "targets": (self.targets, order)}
        epochs, left_over = divmod(steps, plan.steps_per_epoch) if steps else (plan.epochs, 0)
        self.draws = {}
        for number in plan.dropout_layers:
            shape = (epochs * rows + left_over * plan.batch_size, plan.trainer.network.sizes[number])
            self.draws[f"draws {number}"] = Input(
                np.floor(1000 * np.random.default_rng([plan.seed, 2 + number]).random(shape)) / 1000
            )
        feeds |= {name: (draws, np.arange(order.size).reshape(order.shape)) for name, draws in self.draws.items()}

        def step(state: Named, data: Named, settings: Named) -> Named:
            named = plan.trainer.step(state, data, settings)
            return {**named, "largest": np.max(np.abs(named["weights"]))}

        keep = None if self.record else _SUMMARY_ONLY
        one_epoch = list(batched(step, feeds, plan.batch_size, keep))
        self.end_of_epoch = Phase(plan.trainer.end_epoch, keep=keep)
        return [*one_epoch, (self.end_of_epoch, 1)] * epochs + first_steps(one_epoch, left_over)

    @property
    def is_classification(self) -> bool:
        return isinstance(self.target, Labels)

    @property
    def measure(self) -> str:
        return "accuracy" if self.is_classification else "R²"

    @property
    def names(self) -> list[list[str]]:
        inputs = [name for feature in self.features for name in feature.names]
        outputs = self.target.spelled if isinstance(self.target, Labels) else self.target.names
        return unit_names(self.plan.trainer.network.sizes, inputs, outputs)

    def model(self) -> Model:
        return Model(self.features, self.target, self.layers, self.names)

    def history(self) -> Named:
        """A value per finished epoch. As in Keras, training figures are running means over its batches."""
        ends = self.run.results.get(self.end_of_epoch, {})
        if not len(ends.get("penalty", ())):
            return {}
        epochs, rows = len(ends["penalty"]), len(self.plan.training)
        history = {}
        for name in ("loss", "accuracy")[: 1 + self.is_classification]:
            full, *short = (named[name] for named, _ in self.run.having(name))
            batches = rows // self.plan.batch_size
            by_epoch = full[: epochs * batches].reshape(epochs, batches)
            history[name] = np.mean(by_epoch, axis=1)
            if short:
                history[name] = (
                    np.sum(by_epoch, axis=1) * self.plan.batch_size + short[0][:epochs] * (rows % self.plan.batch_size)
                ) / rows
        history["loss"] = history["loss"] + ends["penalty"]
        return history | {name: symbol for name, symbol in ends.items() if name.startswith("validation")}

    def score(self, rows: slice) -> Any:
        """The accuracy on these rows; or for numbers R², the share of the variance explained.

        None if there are no rows, or no variance.
        """
        values = self.targets.value[rows]
        if not len(values) or np.ptp(values) < 1e-9:
            return None
        if self.is_classification:
            return np.mean(self.fitted["correct"][rows])
        targets = self.targets[rows, 0]
        variation = np.sum(np.square(targets)) - np.square(np.sum(targets)) / len(targets)
        return 1 - np.sum(np.square(self.misses[rows])) / np.maximum(variation, 1e-6)

    @property
    def prediction(self) -> Traced:
        return self.fitted[f"activations {len(self.layers)}"]

    @property
    def misses(self) -> Any:
        return (self.prediction - self.targets)[:, 0]

    def first_absurd_step(self) -> int | None:
        beyond = np.flatnonzero(~(self.run.every("largest").value <= LARGEST_WEIGHT))
        return int(beyond[0]) + 1 if beyond.size else None

    def blown_up_at(self) -> int | None:
        """The first step with an absurd weight; or the last, if the run ends far worse than it began."""
        is_sound = self.training_loss.value <= self.loss_limit.value
        return self.first_absurd_step() or (None if is_sound else len(self.run.every("largest")))


def _is_over(state: Named) -> bool:
    return state.get("running") == 0 or not np.max(np.abs(state["weights"])) <= LARGEST_WEIGHT
