"""From a network as given to its step, refusing what has no sound answer."""

from collections.abc import Sequence

import numpy as np

from cellgrad.commands.options import choose_loss
from cellgrad.engine.lineage import in_order
from cellgrad.engine.symbols import Array, Input, as_symbol, value_of
from cellgrad.errors import InputError, choose
from cellgrad.layout.rules import OUT_OF_RANGE, SETTING_LIMITS, Limits, Rank, Rule, limited
from cellgrad.maths.activations import ACTIVATIONS, TEXTBOOK_ACTIVATIONS, Activation
from cellgrad.maths.arrays import NOISE
from cellgrad.maths.losses import TEXTBOOK_LOSSES, Loss
from cellgrad.maths.network import Layer, Worked
from cellgrad.maths.one_step import OneStep, take_step
from cellgrad.readers.network_file import LARGEST_NUMBER, GivenNetwork

MOST_LAYERS, MOST_UNITS, MOST_EXAMPLES = 10, 32, 32
_SHARE, _AMOUNT = Limits(0, 1), Limits(0, LARGEST_NUMBER)
_TARGET_LIMITS = {
    **dict.fromkeys(("categorical_crossentropy", "binary_crossentropy", "kl_divergence", "categorical_hinge"), _SHARE),
    **dict.fromkeys(("hinge", "squared_hinge"), Limits(-1, 1)),
    **dict.fromkeys(("poisson", "mean_squared_logarithmic_error"), _AMOUNT),
    "mean_absolute_percentage_error": Limits(-LARGEST_NUMBER, LARGEST_NUMBER, not_zero=True),
}
_OF_DISTRIBUTIONS = ("categorical_crossentropy", "kl_divergence")
_OF_SEVERAL = (*_OF_DISTRIBUTIONS, "categorical_hinge", "cosine_similarity")
_ROUNDING = 1e-9  # How far a row of targets may be from adding up to 1.
_LARGEST_RESULT = 1e100


def textbook_loss(name: str) -> Loss:
    """The rarer losses keep Keras's guards, which settle ties alike in every program and take labels of ±1."""
    loss = choose_loss(name)
    return TEXTBOOK_LOSSES[loss.name] if loss.short_name in ("mse", "cce", "bce") else loss


def textbook_activation(name: str) -> Activation:
    """ReLU keeps its guard: programs disagree on the sign of 0.1 + 0.2 − 0.3, and so would on its slope."""
    return choose("activation", name, TEXTBOOK_ACTIVATIONS | {"relu": ACTIVATIONS["relu"]})


def check_dimensions(sizes: Sequence[int], examples: int) -> None:
    for count, limit, what in (
        (len(sizes) - 1, MOST_LAYERS, "layers"),
        (max(sizes), MOST_UNITS, "inputs or units in one layer"),
        (examples, MOST_EXAMPLES, "examples"),
    ):
        if count > limit:
            raise InputError(f"That is {count:,} {what}, and the limit is {limit}. For more, use cellgrad train.")


def check_output(loss: Loss, activation: str, outputs: int) -> None:
    if outputs == 1 and (activation == "softmax" or loss.name in _OF_SEVERAL):
        what = "softmax" if activation == "softmax" else loss.name
        raise InputError(f"{what} needs two or more outputs. For one, use a sigmoid and binary_crossentropy.")
    if loss.output_activation in ("sigmoid", "softmax") and activation != loss.output_activation:
        raise InputError(
            f"{loss.name} scores probabilities, so the last activation must be {loss.output_activation}, "
            f"not {activation}."
        )


def _add_up(targets: Array) -> Array:
    return np.abs(np.sum(targets, axis=-1) - 1) <= _ROUNDING


def _targets(values: Array, loss: Loss) -> Array:
    if not (limits := _TARGET_LIMITS.get(loss.name)):
        return Input(values)
    if (wrong := values[(values < limits.low) | (values > limits.high) | (limits.not_zero & (values == 0))]).size:
        raise InputError(f"The targets hold {wrong[0]:g}, but for {loss.name} each must be {limits}.")
    if loss.name in _OF_DISTRIBUTIONS and not _add_up(values).all():
        row = int(np.argmin(_add_up(values)))
        raise InputError(
            f"Row {row + 1} of the targets adds up to {values[row].sum():.10g}, but for {loss.name} it must add up "
            "to 1. Write 1 for the right class, and 0 for the others."
        )
    return limited(values, limits)


def target_rules(step: OneStep) -> list[Rule]:
    """δ = p − y is the gradient only while each example's targets add up to 1."""
    if step.loss.name not in _OF_DISTRIBUTIONS:
        return []
    message = "Each example's targets must add up to 1. Type 1 for the right class, and 0 for the others."
    return [Rule([step.targets], as_symbol(np.all(_add_up(step.targets))), Rank.VALUE, OUT_OF_RANGE, message)]


def _is_calculable(*results: Array) -> bool:
    """Inside a formula too: NumPy takes 1 / (1 + inf) for 0, and a spreadsheet for an error."""
    symbols = [symbol for symbol in in_order(map(as_symbol, results)) if symbol.dtype == float]
    return all(np.isfinite(symbol.value).all() for symbol in symbols) and all(
        np.abs(value_of(result)).max() < _LARGEST_RESULT for result in results
    )


def _fault(worked: Worked, loss: Loss) -> str:
    for number, passed in enumerate(worked.passes, 1):
        if not _is_calculable(passed.outputs):
            return f"layer {number} overflows, with sums as large as {np.abs(value_of(passed.sums)).max():.3g}"
    outputs = value_of(worked.passes[-1].outputs)
    # A spreadsheet takes 1 − p for 0 a little sooner than NumPy does.
    is_saturated = loss.name == "binary_crossentropy" and outputs.max() > 1 - NOISE
    if is_saturated or not _is_calculable(worked.losses):
        return f"{loss.name} overflows or is undefined, with outputs from {outputs.min():.3g} to {outputs.max():.3g}"
    return ""


def pose_step(network: GivenNetwork) -> OneStep:
    check_dimensions(
        [network.inputs.shape[1], *(layer.weights.shape[1] for layer in network.layers)], len(network.inputs)
    )
    loss, limits = textbook_loss(network.loss), SETTING_LIMITS["learning_rate"]
    layers = [
        Layer(Input(weights), None if bias is None else Input(bias), textbook_activation(activation))
        for weights, bias, activation in network.layers
    ]
    check_output(loss, layers[-1].activation.name, network.targets.shape[1])
    if not limits.low <= network.learning_rate <= limits.high:
        raise InputError(f"learning_rate is {network.learning_rate:g}. Give a number {limits}.")
    targets, rate = _targets(network.targets, loss), limited(network.learning_rate, limits)
    step = take_step(layers, loss, Input(network.inputs), targets, rate, network.train_biases)
    if fault := _fault(step.before, loss):
        raise InputError(f"Before the step, {fault}. Use smaller inputs or weights, or an activation that suits it.")
    if not _is_calculable(*(part for layer in step.gradients for part in layer.weights)):
        raise InputError("The gradients overflow or are undefined. Use smaller inputs or weights.")
    if fault := _fault(step.after, loss):
        raise InputError(f"After the step, {fault}. Use a smaller learning_rate.")
    return step
