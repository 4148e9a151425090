"""Optimizers as Keras 3 defines them.

Each takes the gradient, its state and its settings. It returns the step to subtract from the weights, and the
variables of its equations, among which is its next state. Powers such as β₁ᵗ are running products, because
LibreOffice makes an error of 0.9^6724.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from cellgrad.engine.symbols import Array, Number
from cellgrad.maths.arrays import EPSILON, Settings

Variables = Mapping[str, Array]  # By the names in `STATE_LABELS`.
Update = tuple[Array, Variables]


def _average(old: Array, new: Array, keep: Number) -> Array:
    return keep * old + (1 - keep) * new


def sgd(gradient: Array, state: Variables, settings: Settings) -> Update:
    step = gradient * settings["learning_rate"]
    if "momentum" not in settings:
        return step, {}
    velocity = settings["momentum"] * state["velocity"] + step
    return velocity, {"velocity": velocity}


def downhill(weights: Array, gradient: Array, rate: Number) -> Array:
    """One step of plain SGD."""
    return weights - sgd(gradient, {}, {"learning_rate": rate})[0]


def rmsprop(gradient: Array, state: Variables, settings: Settings) -> Update:
    v = _average(state["v"], np.square(gradient), settings["rho"])
    return settings["learning_rate"] * gradient / np.sqrt(v + settings["epsilon"]), {"v": v}


def adagrad(gradient: Array, state: Variables, settings: Settings) -> Update:
    total = state["total"] + np.square(gradient)
    return settings["learning_rate"] * gradient / np.sqrt(total + settings["epsilon"]), {"total": total}


def adadelta(gradient: Array, state: Variables, settings: Settings) -> Update:
    v = _average(state["v"], np.square(gradient), settings["rho"])
    move = gradient * np.sqrt(state["u"] + settings["epsilon"]) / np.sqrt(v + settings["epsilon"])
    u = _average(state["u"], np.square(move), settings["rho"])
    return settings["learning_rate"] * move, {"v": v, "move": move, "u": u}


def _moments(gradient: Array, state: Variables, settings: Settings) -> tuple[Array, Array]:
    m = _average(state["m"], gradient, settings["beta_1"])
    return m, _average(state["v"], np.square(gradient), settings["beta_2"])


def adam(gradient: Array, state: Variables, settings: Settings) -> Update:
    power_1, power_2 = state["power_1"] * settings["beta_1"], state["power_2"] * settings["beta_2"]
    rate = settings["learning_rate"] * np.sqrt(1 - power_2) / (1 - power_1)
    m, v = _moments(gradient, state, settings)
    step = rate * m / (np.sqrt(v) + settings["epsilon"])
    return step, {"power_1": power_1, "power_2": power_2, "rate": rate, "m": m, "v": v}


def adamax(gradient: Array, state: Variables, settings: Settings) -> Update:
    power_1 = state["power_1"] * settings["beta_1"]
    m = _average(state["m"], gradient, settings["beta_1"])
    peak = np.maximum(settings["beta_2"] * state["peak"], np.abs(gradient))
    step = settings["learning_rate"] * m / ((1 - power_1) * (peak + settings["epsilon"]))
    return step, {"power_1": power_1, "m": m, "peak": peak}


def nadam(gradient: Array, state: Variables, settings: Settings) -> Update:
    fade, power_2 = state["fade"] * settings["decay"], state["power_2"] * settings["beta_2"]
    now, then = (settings["beta_1"] * (1 - 0.5 * power) for power in (fade, fade * settings["decay"]))
    product = state["product"] * now
    m, v = _moments(gradient, state, settings)
    ahead = then * m / (1 - product * then) + (1 - now) * gradient / (1 - product)
    step = settings["learning_rate"] * ahead / (np.sqrt(v / (1 - power_2)) + settings["epsilon"])
    schedule = {"fade": fade, "power_2": power_2, "mu": now, "next_mu": then, "product": product}
    return step, {**schedule, "m": m, "v": v, "ahead": ahead}


class Optimizer(NamedTuple):
    name: str
    update: Callable[[Array, Variables, Settings], Update]
    equation: str  # Of the step; g is the gradient.
    settings: Mapping[str, float]  # Keras's defaults.
    brisk_rate: float  # A rate that trains a small scaled table in a few hundred steps.
    slots: tuple[str, ...] = ()  # State with a value per weight. It starts at 0, or at a setting `initial_<slot>`.
    products: tuple[str, ...] = ()  # State that all weights share. It starts at 1.

    def start(self, count: int, settings: Settings) -> Variables:
        """The state before the first step, for this many weights."""
        slots = {slot: np.broadcast_to(settings.get(f"initial_{slot}", 0.0), (count,)) for slot in self.slots}
        return {**{product: np.array(1.0) for product in self.products}, **slots}

    def remembered(self, variables: Variables) -> Variables:
        return {name: variables[name] for name in (*self.products, *self.slots)}

    def equation_of(self, variable: str) -> str:
        """Optimizers differ in which setting says how much of v they keep."""
        keep = "ρ" if "rho" in self.settings else "β₂"
        return f"{keep} v + (1 − {keep}) g²" if variable == "v" else STATE_EQUATIONS[variable]

    def with_momentum(self, momentum: float) -> "Optimizer":
        """For SGD."""
        settings = {**self.settings, "momentum": momentum}
        brisk_rate = float(f"{self.brisk_rate * min(1, 3 * (1 - momentum)):.1g}")
        return self._replace(equation="velocity", settings=settings, brisk_rate=brisk_rate, slots=("velocity",))


_ADAPTIVE = {"learning_rate": 0.001, "epsilon": EPSILON}
_BETAS = {**_ADAPTIVE, "beta_1": 0.9, "beta_2": 0.999}

# fmt: off
OPTIMIZERS = {optimizer.name: optimizer for optimizer in (
    Optimizer("sgd", sgd, "g × rate", {"learning_rate": 0.01}, 0.1),
    Optimizer("rmsprop", rmsprop, "rate × g / √(v + ε)", {**_ADAPTIVE, "rho": 0.9}, 0.01, ("v",)),
    Optimizer("adagrad", adagrad, "rate × g / √(total + ε)", {**_ADAPTIVE, "initial_total": 0.1}, 0.2, ("total",)),
    Optimizer("adadelta", adadelta, "rate × move", {**_ADAPTIVE, "rho": 0.95}, 10.0, ("v", "u")),
    Optimizer("adam", adam, "rateₜ × m / (√v + ε)", _BETAS, 0.02, ("m", "v"), ("power_1", "power_2")),
    Optimizer("adamax", adamax, "rate × m / ((1 − β₁ᵗ)(peak + ε))", _BETAS, 0.05, ("m", "peak"), ("power_1",)),
    Optimizer("nadam", nadam, "rate × ahead / (√(v / (1 − β₂ᵗ)) + ε)", {**_BETAS, "decay": 0.96}, 0.02, ("m", "v"),
              ("fade", "power_2", "product")),
)}

STATE_LABELS = {
    "velocity": "velocity", "m": "m", "v": "v", "total": "total", "move": "move", "u": "u", "peak": "peak",
    "power_1": "β₁ᵗ", "power_2": "β₂ᵗ", "rate": "rateₜ", "fade": "decayᵗ", "mu": "μₜ", "next_mu": "μₜ₊₁",
    "product": "Πμ", "ahead": "ahead",
}
STATE_EQUATIONS = {  # That of v is in `equation_of`.
    "velocity": "momentum × velocity + g × rate", "m": "β₁ m + (1 − β₁) g",
    "total": "total + g²", "move": "g √(u + ε) / √(v + ε)", "u": "ρ u + (1 − ρ) move²", "peak": "max(β₂ peak, |g|)",
    "power_1": "the last × β₁", "power_2": "the last × β₂", "rate": "rate √(1 − β₂ᵗ) / (1 − β₁ᵗ)",
    "fade": "the last × decay", "mu": "β₁ (1 − decayᵗ / 2)", "next_mu": "μₜ, a step on", "product": "Πμ × μₜ",
    "ahead": "μₜ₊₁ m / (1 − μₜ₊₁ Πμ) + (1 − μₜ) g / (1 − Πμ)",
}
# fmt: on
