"""Training a network: an update from one batch, the end of an epoch, and the loop that runs them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from cellgrad.engine.array_loop import Picked
from cellgrad.engine.functions import rounded
from cellgrad.engine.gradients import gradients
from cellgrad.engine.scanning import Part, Scanner, Steps, in_batches
from cellgrad.engine.symbols import Array, Number, Symbol, value_of
from cellgrad.engine.trees import mapped
from cellgrad.maths.activations import linear
from cellgrad.maths.arrays import Settings, magnitude
from cellgrad.maths.blowing_up import NETWORK_BOUNDS
from cellgrad.maths.losses import Loss
from cellgrad.maths.network import Dropout, Network, Passed, Worked, backpropagate, flatten, forward, score
from cellgrad.maths.optimizers import Optimizer, Variables

STEP_DECIMALS = 10
_SCORED_AT_ONCE = 2048  # Rows. It bounds the memory of an evaluation on plain arrays.
_CONVOLVED_AT_ONCE = 32  # Each pixel is copied into every window that holds it.


class Examples(NamedTuple):
    inputs: Array
    targets: Array
    draws: tuple[Array | None, ...] = ()  # For each hidden layer, if it has dropout.


class Stopping(NamedTuple):
    """Stop for good once `patience` epochs in a row have not beaten the best loss."""

    best: Array = np.array(1e99)  # There is none before the first epoch, and a cell cannot hold infinity.
    waited: Array = np.array(0.0)
    running: Array = np.array(1.0)

    def after(self, loss: Array, patience: Number) -> "Stopping":
        waited = np.where(loss < self.best, 0.0, self.waited + 1)
        return Stopping(np.minimum(loss, self.best), waited, np.where(waited >= patience, 0.0, self.running))


class TrainingState(NamedTuple):
    weights: Array
    memory: Variables  # The optimizer's.
    stopping: Stopping | None


class Figures(NamedTuple):
    loss: Array
    accuracy: Array | None


class Stepped(NamedTuple):
    """One update. `examples` and `worked` have a value per row; the rest belongs to the batch."""

    examples: Examples
    worked: Worked
    figures: Figures
    gradient: Array
    variables: Variables
    weights: Array


class EpochEnd(NamedTuple):
    penalty: Array
    held: Worked | None
    figures: Figures | None  # Of the held-out rows. Its loss includes the penalty.
    stopping: Stopping | None


def largest_weight(weights: Array) -> Array:
    return np.maximum(np.max(weights), -np.min(weights))


def _figures(worked: Worked) -> Figures:
    return Figures(np.mean(worked.losses, axis=0), None if worked.correct is None else np.mean(worked.correct, axis=0))


def _brief(sums: Array, outputs: Array) -> Passed:
    return Passed(sums[:0], sums, (), outputs[:0], None, outputs)


class Trainer(NamedTuple):
    """With `decimals` among its settings, each step is rounded, since some runs magnify the last bit of a sum.

    Rounding the step, and not the weight, leaves the weights the same to the last bit in every program.
    """

    network: Network
    loss: Loss
    optimizer: Optimizer
    settings: Settings
    dropout: Sequence[Number | None] = ()  # The rate for each dense hidden layer that has one.
    read: Callable[[Array], Array] = linear  # From a batch of inputs as they are stored, such as in bytes.

    def start(self, weights: Array) -> TrainingState:
        stopping = Stopping() if "patience" in self.settings else None
        return TrainingState(weights, self.optimizer.start(weights.size, self.settings), stopping)

    def dropouts(self, examples: Examples) -> list[Dropout | None]:
        pairs = zip(examples.draws, self.dropout, strict=False)
        dense = [None if draws is None or rate is None else Dropout(draws, rate) for draws, rate in pairs]
        return [*[None] * len(self.network.convolutions), *dense]

    def _penalties(self, kernels: Array) -> list[Array]:
        absolute = magnitude if self.loss.guarded else np.abs
        sizes: dict[str, Callable[[Array], Array]] = {"l1": absolute, "l2": np.square}
        return [self.settings[name] * np.sum(size(kernels)) for name, size in sizes.items() if name in self.settings]

    def penalty(self, weights: Array) -> Array:
        """λ₁ Σ|w| + λ₂ Σw² over the kernels, for whichever of `l1` and `l2` the settings hold."""
        first, *others = self._penalties(weights[: self.network.kernel_count]) or [np.array(0.0)]
        return sum(others, first)

    def gradient(self, weights: Array, examples: Examples) -> tuple[Worked, Array]:
        """On symbols: of the batch's mean loss, plus the penalty."""
        layers = self.network.layers(weights)
        passes = forward(layers, self.read(examples.inputs), self.dropouts(examples))
        worked, slopes = backpropagate(layers, self.loss, examples.targets, passes)
        for index, layer in enumerate(layers):
            for penalty in self._penalties(units := layer.turned(layer.kernel)):
                slopes[index] = slopes[index]._replace(
                    kernel=slopes[index].kernel + layer.turned(gradients(penalty, [units])[units])
                )
        return worked, flatten(slopes)

    def update(self, state: TrainingState, gradient: Array) -> tuple[Array, Variables]:
        step, variables = self.optimizer.update(gradient, state.memory, self.settings)
        weights = state.weights - (rounded(step, self.settings["decimals"]) if "decimals" in self.settings else step)
        if state.stopping:
            weights = np.where(state.stopping.running == 1, weights, state.weights)
        return weights, variables

    def step(self, state: TrainingState, examples: Examples) -> tuple[TrainingState, Stepped]:
        worked, gradient = self.gradient(state.weights, examples)
        weights, variables = self.update(state, gradient)
        following = TrainingState(weights, self.optimizer.remembered(variables), state.stopping)
        return following, Stepped(examples, worked, _figures(worked), gradient, variables, weights)

    def evaluate(self, weights: Array, examples: Examples) -> Worked:
        """With no dropout. Plain arrays go a stretch at a time, and keep only the last layer's sums and outputs."""
        layers = self.network.layers(weights)
        if isinstance(weights, Symbol):
            return score(layers, self.loss, examples.targets, forward(layers, self.read(examples.inputs)))
        if self.network.convolutions:
            return score(layers, self.loss, examples.targets, (self._compiled_ending(weights, examples.inputs),))
        ends = []
        with np.errstate(all="ignore"):
            for begin in range(0, len(examples.inputs), _SCORED_AT_ONCE):
                rows = slice(begin, begin + _SCORED_AT_ONCE)
                last = forward(layers, self.read(examples.inputs[rows]))[-1]
                brief = _brief(last.sums, last.outputs)
                ends.append(score(layers, self.loss, examples.targets[rows], (brief,)))
        return mapped(lambda *parts: np.concatenate(parts), *ends)

    def _compiled_ending(self, weights: Array, inputs: Array) -> Passed:
        """On windows, the engine is several times faster than NumPy's own einsum and max."""

        def step(weights: Array, batch: Array) -> tuple[Array, tuple[Array, Array]]:
            last = forward(self.network.layers(weights), self.read(batch))[-1]
            return weights, (last.sums, last.outputs)

        scanner = Scanner(weights, False, self.read(inputs[:1]).dtype)
        scanner.run(step, *in_batches(Picked(inputs, np.arange(len(inputs))), _CONVOLVED_AT_ONCE))
        parts = (part.outputs for part in scanner.steps(step).parts)
        return _brief(*mapped(lambda *batches: np.concatenate([np.vstack(some) for some in batches]), *parts))

    def end_epoch(self, state: TrainingState, held_out: Examples | None) -> tuple[TrainingState, EpochEnd]:
        """Score any held-out rows, and decide whether to go on."""
        penalty = self.penalty(state.weights)
        if held_out is None:
            return state, EpochEnd(penalty, None, None, None)
        held = self.evaluate(state.weights, held_out)
        figures = (figures := _figures(held))._replace(loss=figures.loss + penalty)
        stopping = state.stopping and state.stopping.after(figures.loss, self.settings["patience"])
        return state._replace(stopping=stopping), EpochEnd(penalty, held, figures, stopping)


class _Watched(NamedTuple):
    stepped: Stepped | None
    figures: Figures
    largest: Array


class TrainingLoop:
    """With `record` it keeps every intermediate, as symbols. Without, it keeps the figures, and may stop early."""

    def __init__(
        self,
        trainer: Trainer,
        start: TrainingState,
        batch_size: int,
        held_out: Examples | None = None,
        record: bool = True,
        precision: DTypeLike = float,
        progress: Callable[[int], object] | None = None,
    ) -> None:
        if not record:
            plain = {name: value_of(value).item() for name, value in trainer.settings.items()}
            trainer, held_out = trainer._replace(settings=plain), mapped(value_of, held_out)

        def step(state: TrainingState, examples: Examples) -> tuple[TrainingState, _Watched]:
            state, stepped = trainer.step(state, examples)
            return state, _Watched(stepped if record else None, stepped.figures, largest_weight(state.weights))

        def is_over(state: TrainingState) -> bool:
            has_stopped = not record and state.stopping is not None and not state.stopping.running
            return has_stopped or bool(NETWORK_BOUNDS.is_absurd(largest_weight(state.weights)))

        def end(state: TrainingState, _: None) -> tuple[TrainingState, EpochEnd]:
            return trainer.end_epoch(state, held_out)

        self._step, self._end = step, end
        self._record, self._batch_size, self._rows, self.epochs = record, batch_size, 0, 0
        self._ends: list[EpochEnd] = []
        self.scanner = Scanner(start, record, precision, is_over, progress)

    def run_epoch(
        self, examples: Examples, order: Array, draws: Sequence[Picked | None] = (), steps: int | None = None
    ) -> None:
        """Over these of the examples' rows. With `steps`, only that many of its updates, and it does not end."""
        rows = Examples._make([Picked(examples.inputs, order), Picked(examples.targets, order), tuple(draws)])
        self.scanner.run(self._step, *in_batches(rows, self._batch_size, steps))
        if steps is not None or self.scanner.is_over:
            return
        self._rows, self.epochs = len(order), self.epochs + 1
        if self._record:
            self.scanner.run(self._end)
        else:  # Traced, the held-out rows would be kept with all their workings.
            with np.errstate(all="ignore"):
                state, end = self._end(self.scanner.values, None)
            self.scanner.carry_on_from(state)
            self._ends.append(end._replace(held=None))

    @property
    def steps(self) -> Steps[Stepped]:
        """Of a recorded run."""
        parts = self.scanner.steps(self._step).parts
        return Steps([Part(outputs.stepped, times) for outputs, times in parts if outputs.stepped])

    @property
    def ends(self) -> EpochEnd:
        """Of a run that has finished an epoch, with a first axis that counts them."""
        if self._record:
            return self.scanner.steps(self._end).parts[0].outputs
        return mapped(lambda *parts: np.stack(parts), *self._ends)

    def largest_weights(self) -> Array:
        """After each step."""
        return value_of(self.scanner.steps(self._step).every(lambda watched: watched.largest))

    def history(self) -> dict[str, Array]:
        """A value per finished epoch, by Keras's names. Training figures are running means over its batches."""
        if not self.epochs:
            return {}
        size = min(self._batch_size, self._rows)
        batches, left_over = divmod(self._rows, size)

        def mean(full: Array, short: Array | None = None) -> Array:
            by_epoch = full[: self.epochs * batches].reshape(self.epochs, batches)
            if short is None:
                return np.mean(by_epoch, axis=1)
            return (np.sum(by_epoch, axis=1) * size + short[: self.epochs] * left_over) / self._rows

        ends, parts = self.ends, self.scanner.steps(self._step).parts
        loss, accuracy = mapped(mean, *(part.outputs.figures for part in parts))
        named = {"loss": loss + ends.penalty, "accuracy": accuracy}
        if ends.figures:
            named |= {"validation_loss": ends.figures.loss, "validation_accuracy": ends.figures.accuracy}
        return {name: values for name, values in named.items() if values is not None}
