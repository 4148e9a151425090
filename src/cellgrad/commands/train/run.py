"""A user's training run as symbols, from the table's own cells to the final predictions."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cellgrad.commands.options import dropout_labels
from cellgrad.commands.train.encoding import Encoder, Labels, Split, encoder
from cellgrad.engine.array_loop import Picked
from cellgrad.engine.symbols import Array, Input, Number, value_of
from cellgrad.engine.trees import mapped
from cellgrad.layout.page import inputs
from cellgrad.layout.rules import SETTING_LIMITS, limited
from cellgrad.maths.blowing_up import NETWORK_BOUNDS
from cellgrad.maths.losses import Loss
from cellgrad.maths.network import Layer, Network
from cellgrad.maths.optimizers import Optimizer
from cellgrad.maths.training import STEP_DECIMALS, Examples, Trainer, TrainingLoop, largest_weight
from cellgrad.views.layers import Names, unit_names
from cellgrad.views.training_tables import starting_state, starting_weights

if TYPE_CHECKING:
    from cellgrad.readers.dataset import Dataset


class TrainingPlan(NamedTuple):
    dataset: "Dataset"
    network: Network
    loss: Loss
    optimizer: Optimizer
    settings: dict[str, float]  # The ones that stay live in the workbook.
    dropout: tuple[float | None, ...]  # For each hidden layer.
    training: Array  # Row indices.
    held_out: Array
    batch_size: int
    epochs: int
    seed: int

    @property
    def steps_per_epoch(self) -> int:
        return -(-len(self.training) // self.batch_size)


class Predictor(NamedTuple):
    """A trained network, with the way from a row of the user's table to its inputs and from its outputs back."""

    features: Sequence[Encoder]
    target: Encoder
    layers: Sequence[Layer]
    names: Names


class TrainingRun:
    """With `record`, every intermediate is kept for a workbook. `steps` cuts the run short."""

    def __init__(
        self,
        plan: TrainingPlan,
        record: bool,
        steps: int | None = None,
        progress: Callable[[int], object] | None = None,
    ) -> None:
        self.plan, self.record, rows = plan, record, len(plan.training)
        self.training, self.held_out = slice(0, rows), slice(rows, None)
        self.split = Split(plan.dataset.row_numbers, plan.training, plan.held_out)
        self.features = [encoder(column, self.split) for column in plan.dataset.features]
        self.target = encoder(plan.dataset.target, self.split, plan.loss)
        *encoded, self.targets = (
            one.encoded if record else value_of(one.encoded) for one in (*self.features, self.target)
        )
        self.inputs = np.concatenate(encoded, axis=1)
        self.settings = inputs(**plan.settings)
        # A rate far above the usual makes long steps, whose tenth decimal is no longer safe from noise.
        is_rash = self.settings["learning_rate"] > 10 * plan.optimizer.brisk_rate
        self.settings["decimals"] = np.where(is_rash, STEP_DECIMALS - 3, STEP_DECIMALS)
        rates = mapped(lambda rate: limited(rate, SETTING_LIMITS["dropout"]), plan.dropout)
        self.trainer = trainer = Trainer(plan.network, plan.loss, plan.optimizer, self.settings, rates)
        self.first_layers = starting_weights(plan.network, np.random.default_rng([plan.seed, 1]))
        self.start = starting_state(trainer, self.first_layers)

        examples = Examples(self.inputs, self.targets)
        held_out = mapped(lambda part: part[self.held_out], examples) if len(plan.held_out) else None
        self.loop = TrainingLoop(trainer, self.start, plan.batch_size, held_out, record, progress=progress)
        self._run(examples, steps)
        self.weights = self.loop.scanner.state.weights
        # A copy, so that drawing these layers leaves the long tables reading the ranges of the last update.
        self.layers = plan.network.layers(self.weights[:])
        self.fitted = trainer.evaluate(self.weights, examples)
        with np.errstate(all="ignore"):
            self.training_loss = np.mean(self.fitted.losses[self.training], axis=0)
            self.final_loss = self.training_loss + trainer.penalty(self.weights)
        untrained = trainer.evaluate(value_of(self.start.weights), mapped(lambda part: value_of(part)[:rows], examples))
        self.loss_limit = Input(np.ceil(NETWORK_BOUNDS.loss_limit(np.mean(untrained.losses, axis=0))))

    def _run(self, examples: Examples, steps: int | None) -> None:
        plan, rows = self.plan, len(self.plan.training)
        # A generator for each use, so that more epochs or added dropout leave the rest of the run as it was.
        shuffling = np.random.default_rng([plan.seed, 2])
        epochs, left_over = divmod(steps, plan.steps_per_epoch) if steps else (plan.epochs, 0)

        dropping = [np.random.default_rng([plan.seed, 3 + layer]) for layer in range(len(plan.dropout))]

        def drawn(count: int) -> tuple[Array | None, ...]:
            return tuple(
                Input(np.floor(1000 * generator.random((count, units))) / 1000) if rate else None
                for generator, units, rate in zip(dropping, plan.network.sizes[1:], plan.dropout, strict=False)
            )

        # A workbook holds the whole run's draws. Without one, they are made an epoch at a time.
        self.draws = sources = drawn(epochs * rows + left_over * plan.batch_size if self.record else rows)
        for epoch in range(epochs + bool(left_over)):
            order, places = shuffling.permutation(rows), self.record * epoch * rows + np.arange(rows)
            if not epoch:
                self.first_batch = order[: plan.batch_size]
            elif not self.record:
                sources = drawn(rows)
            draws = [None if source is None else Picked(source, places) for source in sources]
            self.loop.run_epoch(examples, order, draws, None if epoch < epochs else left_over)
            if self.loop.scanner.is_over:
                break

    def typed_settings(self) -> dict[str, Number]:
        settings = {**self.settings, **dropout_labels(self.trainer.dropout)}
        return {name: settings[name] for name in sorted(settings, key=lambda name: name in ("patience", "decimals"))}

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
        return unit_names(self.plan.network.sizes, inputs, outputs)

    def model(self) -> Predictor:
        return Predictor(self.features, self.target, self.layers, self.names)

    def score(self, rows: slice) -> Array | None:
        """The accuracy on these rows; or for numbers R², the share of the variance explained.

        None if there are no rows, or no variance.
        """
        values = value_of(self.targets)[rows]
        if not len(values) or np.ptp(values) < 1e-9:
            return None
        if self.fitted.correct is not None:
            return np.mean(self.fitted.correct[rows], axis=0)
        targets = self.targets[rows, 0]
        variation = np.sum(np.square(targets)) - np.square(np.sum(targets)) / len(targets)
        return 1 - np.sum(np.square(self.misses[rows])) / np.maximum(variation, 1e-6)

    @property
    def prediction(self) -> Array:
        return self.fitted.passes[-1].outputs

    @property
    def misses(self) -> Array:
        return (self.prediction - self.targets)[:, 0]

    def is_blown_up(self) -> Array:
        return NETWORK_BOUNDS.is_blown_up(self.training_loss, self.loss_limit, largest_weight(self.weights))

    def first_absurd_step(self) -> int | None:
        return NETWORK_BOUNDS.blown_up_at(self.loop.largest_weights(), np.array(False))

    def blown_up_at(self) -> int | None:
        return NETWORK_BOUNDS.blown_up_at(self.loop.largest_weights(), value_of(self.is_blown_up()))
