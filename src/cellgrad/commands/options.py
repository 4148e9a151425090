"""Checking the options that several commands share."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any

from cellgrad.engine.symbols import Value
from cellgrad.errors import InputError, choose
from cellgrad.maths.activations import ACTIVATIONS, Activation
from cellgrad.maths.losses import LOSSES, Loss
from cellgrad.maths.network import Network
from cellgrad.maths.optimizers import OPTIMIZERS, Optimizer


def number(option: str, value: float, low: float, high: float, *, above: bool = False, below: bool = False) -> float:
    """The value, if it lies in the range. `above` and `below` leave that end out."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high) or (above and value == low) or (below and value == high):
        lower, upper = "above" if above else "at least", "below" if below else "at most"
        raise InputError(f"--{option} is {value}. Give a number that is {lower} {low:g} and {upper} {high:g}.")
    return float(value)


def whole(option: str, value: int, low: int = 1, high: int = 10**9) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or not low <= int(value) <= high:
        raise InputError(f"--{option} is {value}. Give a whole number from {low} to {high:,}.")
    return int(value)


def checked_seed(seed: int) -> int:
    return whole("seed", seed, 0, 10**18)


def choose_optimizer(name: str, momentum: float = 0.0) -> Optimizer:
    optimizer = choose("optimizer", name, OPTIMIZERS)
    if not number("momentum", momentum, 0, 1, below=True):
        return optimizer
    if optimizer.name != "sgd":
        raise InputError(f"--momentum belongs to sgd, not to {optimizer.name}. Add --optimizer sgd, or leave it out.")
    return optimizer.with_momentum(momentum)


def choose_loss(name: str) -> Loss:
    short_names = {loss.short_name: loss.name for loss in LOSSES.values() if loss.short_name}
    loss = choose("loss", short_names.get(str(name).strip().lower(), name), LOSSES)
    # Labels become one-hot rows in the sheet, which is all that sets the sparse form apart.
    return LOSSES[loss.name.removeprefix("sparse_")]


def checked_rate(rate: float | None, default: float) -> float:
    return default if rate is None else number("learning-rate", rate, 0, 1e6, above=True)


def working_rate(start: float, works: Callable[[float], bool]) -> float | None:
    """The first rate that works, going down from about `start` by tenths."""
    power = 10.0 ** math.floor(math.log10(start))
    rates = (float(f"{math.floor(start / power + 1e-9) * power / 10**tenths:.0e}") for tenths in range(8))
    return next(filter(works, rates), None)


def blow_up_message(step: int, rate: float, suggested: float | None, tried: int | None) -> str:
    """`tried` counts the steps of the suggested rate's trial, if that was not the whole run."""
    so_far = f" for the {tried:,} steps that were tried" if tried else ""
    mend = (
        f"--learning-rate {suggested:g} works{so_far}."
        if suggested
        else "No smaller rate mends it: look for extreme values in the data."
    )
    return f"The run blew up at step {step:,}: a learning rate of {rate:g} overshoots. {mend}"


def hidden_sizes(hidden: int | Sequence[int]) -> tuple[int, ...]:
    sizes = tuple(hidden) if isinstance(hidden, Sequence) else (hidden,)
    if len(sizes) > 20:
        raise InputError(f"--hidden lists {len(sizes)} layers. Give at most 20.")
    return () if sizes == (0,) else tuple(whole("hidden", size, 1, 10_000) for size in sizes)


def per_layer(option: str, given: Any, layers: int) -> list[Any]:
    """One value for every hidden layer, or one for each."""
    values = [given] if isinstance(given, str) or not isinstance(given, Sequence) else list(given)
    if len(values) not in (1, layers):
        hidden = f"{layers} hidden layer{'s' * (layers != 1)}"
        raise InputError(f"--{option} has {len(values)} values for {hidden}. Give one, or one for each.")
    return values * layers if len(values) == 1 else values


def hidden_activations(activation: str | Sequence[str], layers: int) -> list[Activation]:
    return [choose("activation", name, ACTIVATIONS) for name in per_layer("activation", activation, max(layers, 1))][
        :layers
    ]


def dropout_rates(dropout: float | Sequence[float], layers: int) -> tuple[float | None, ...]:
    """For each hidden layer, its rate if it has one."""
    rates = [number("dropout", rate, 0, 1, below=True) for rate in per_layer("dropout", dropout, max(layers, 1))]
    if any(rates) and not layers:
        raise InputError("--dropout acts on hidden layers, and there are none. Add one with --hidden.")
    return tuple(rate or None for rate in rates[:layers])


def dropout_labels(rates: Sequence[Value | None]) -> dict[str, Value]:
    return {f"dropout {layer}": rate for layer, rate in enumerate(rates, 1) if rate is not None}


def check_weights(network: Network, limit: int) -> int:
    if (count := network.parameter_count) > limit:
        raise InputError(f"That network has {count:,} weights, and the limit is {limit:,}. Use a smaller --hidden.")
    return count
