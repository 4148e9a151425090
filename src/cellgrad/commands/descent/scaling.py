"""A user's x and y on one scale, and a line's way there and back."""

from typing import NamedTuple

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.functions import rounded
from cellgrad.engine.symbols import Array, apply, value_of

# A mean of short decimals often lies exactly on a rounding tie, which programs would break in different ways.
_OFF_THE_TIE = 0.00123


def _power_of_ten_near(size: Array) -> Array:
    return apply(operations.POWER_OF_TEN, rounded(apply(operations.COMMON_LOGARITHM, size), 0))


def _to_a_multiple(value: Array, step: Array) -> Array:
    return rounded(value / step + _OFF_THE_TIE, 0) * step


class Scale:
    """One column, brought to mean 0 and spread 1.

    The mean and the spread are rounded to about six digits of the range. Any centre and any spread lead to the
    same line, whereas a nudge would magnify the last bit, on which programs differ.
    """

    def __init__(self, raw: Array) -> None:
        self.raw = raw
        self.range: Array = np.max(raw) - np.min(raw)
        width, size = np.where(self.range > 0, self.range, 1), np.maximum(np.max(raw), -np.min(raw))
        # Far from 0, a sum has fewer good digits left for the range.
        self.mean_step = _power_of_ten_near(np.clip(size * 1e-11, width * 1e-6, width * 1e-2))
        self.spread_step = _power_of_ten_near(width * 1e-6)
        self.mean: Array = np.where(self.range > 0, _to_a_multiple(np.mean(raw, axis=0), self.mean_step), np.min(raw))
        self.centred = raw - self.mean
        spread = np.sqrt(np.sum(np.square(self.centred)) / len(raw))
        self.spread: Array = np.where(self.range > 0, _to_a_multiple(spread, self.spread_step), 1)
        self.scaled = self.centred / self.spread


class Scales(NamedTuple):
    x: Scale
    y: Scale

    def in_data_units(self, line: Array | tuple[Array, Array]) -> tuple[Array, Array]:
        """a and b, from those of a line through the scaled columns."""
        x, y = self
        b = np.where(y.range > 0, line[1] * y.spread / x.spread, 0)
        return np.where(y.range > 0, y.mean + line[0] * y.spread - b * x.mean, y.mean), b

    def in_scaled_units(self, line: Array) -> Array:
        x, y = self
        return np.stack([(line[0] + line[1] * x.mean - y.mean) / y.spread, line[1] * x.spread / y.spread])


def is_far_from_zero(column: Array) -> bool:
    """Such as years. Some programs' SLOPE and STDEVP lose their digits on these."""
    return bool(abs(np.mean(value_of(column))) > 30 * np.std(value_of(column)))
