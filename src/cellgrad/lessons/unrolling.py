"""What the sheets on recurrence share: an RNN of one unit, and its task."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.gradients import gradients
from cellgrad.engine.scanning import scan
from cellgrad.engine.symbols import Array, Constant, copy_of
from cellgrad.layout.rules import Limits, limited
from cellgrad.maths.layers import Recurrence, RnnStep, rnn_step

WEIGHT_NAMES = ("W", "U", "b")
WEIGHT_LIMITS = Limits(-50, 50)  # With inputs of one digit, no sum can then overflow a sigmoid's EXP.
BLANK_STATE: Array = Constant(np.zeros(1))
PRESS_EQUATION, LAMP_EQUATION = "1 on, −1 off, 0 no press", "the target: the latest press"
SHARE_EQUATIONS = ("δₜ·xₜ", "δₜ·hₜ₋₁", "δₜ")
_NEAR = 0.5


def one_unit(from_input: float, from_state: float) -> tuple[Array, ...]:
    """W, U and b, to type over."""
    return tuple(limited(value, WEIGHT_LIMITS) for value in (from_input, from_state, 0))


def unit_layer(weights: Sequence[Array]) -> Recurrence:
    from_input, from_state, bias = weights
    return Recurrence(from_input.reshape(1, 1), from_state.reshape(1, 1), bias)


def button_presses(*values: int) -> Array:
    return limited(np.reshape(values, (-1, 1)), Limits(-1, 1))


def latest_marked(values: Array, marks: Array) -> Array:
    """At each step, the latest value whose mark is not 0."""

    def step(held: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        held = np.where(row[1] != 0, row[0], held)
        return held, held

    return scan(step, BLANK_STATE, (values, marks))[1]


class Unrolled:
    """Unlike a scan's, these steps are symbols apart, each with its own copy of W, U and b, and so its own gradient."""

    def __init__(self, weights: Sequence[Array], rows: Array, start: Array = BLANK_STATE) -> None:
        self._copies = [[copy_of(weight) for weight in weights] for _ in rows]
        self.steps: list[RnnStep] = []
        state = start
        for own, row in zip(self._copies, rows, strict=True):
            self.steps.append(rnn_step(unit_layer(own), state, row))
            state = self.steps[-1].state
        self.states = np.stack([step.state for step in self.steps])

    def back_from(self, error: Array) -> tuple[list[RnnStep], list[Array]]:
        """The gradient at each step's sum and state; and for each weight, every step's share of its gradient."""
        copies, passed = list(chain(*self._copies)), list(chain(*self.steps))
        found = gradients(error, copies, passed)
        slopes = [RnnStep(found[step.sums], found[step.state]) for step in self.steps]
        return slopes, [np.stack([found[own] for own in like]) for like in zip(*self._copies, strict=True)]


def steps_right(states: Array, lamp: Array) -> Array:
    count = np.sum(np.where(np.abs(states - lamp) < _NEAR, 1, 0))
    return text(f"within {_NEAR} of the lamp at ", quote(count, 0), f" of {len(lamp)} steps")
