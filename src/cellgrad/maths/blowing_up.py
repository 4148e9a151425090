"""The one rule for a run that blows up, for its sheets and for its command alike."""

from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import overflows
from cellgrad.engine.symbols import Array, Number


class Bounds(NamedTuple):
    largest: float  # The size past which a run is beyond saving. Up to there, programs still agree on it.
    worsening: float  # A sound run ends with no more than this many times the loss it began with, or than this.

    def loss_limit(self, first_loss: Number) -> Array:
        return self.worsening * np.maximum(first_loss, 1)

    def is_absurd(self, size: Number) -> Array:
        return np.logical_not(size <= self.largest)

    def is_blown_up(self, loss: Number, limit: Number, size: Array | None = None) -> Array:
        is_unsound = loss > limit if size is None else np.logical_or(loss > limit, size > self.largest)
        return np.where(overflows(loss if size is None else loss + size), True, is_unsound)

    def blown_up_at(self, sizes: Array, is_blown_up: Array) -> int | None:
        """Given the size after each step: the first that is absurd; or the last, if the run ends blown up."""
        beyond = np.flatnonzero(self.is_absurd(sizes))
        return int(beyond[0]) + 1 if beyond.size else len(sizes) if is_blown_up else None


NETWORK_BOUNDS = Bounds(1000, 3)  # On a weight. The inputs are scaled, so no sound run comes near.
LINE_BOUNDS = Bounds(100, 2)  # On how far a line strays, in multiples of the data's size.
