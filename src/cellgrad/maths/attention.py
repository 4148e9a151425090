"""Attention. Each token is a row, and any axes before those count examples or heads."""

from typing import NamedTuple

import numpy as np

from cellgrad.engine.symbols import Array, Number, name
from cellgrad.maths.activations import exponentials, softmax


class Attended(NamedTuple):
    scores: Array  # A row for each token that looks, and a column for each that is looked at.
    exponentials: Array
    weights: Array
    outputs: Array


def causal_mask(tokens: int) -> Array:
    """A token sees itself and those before it."""
    return np.tri(tokens, dtype=bool)


def attend(
    queries: Array,
    keys: Array,
    values: Array,
    divisor: Number | None = None,
    visible: Array | None = None,
    guarded: bool = True,
) -> Attended:
    """softmax(Q·Kᵀ / divisor)·V, over the tokens that are `visible`."""
    scores = queries @ keys.mT if divisor is None else queries @ keys.mT / divisor
    if visible is None:
        weights = softmax(scores, guarded)  # Its gradient has the textbook form.
        return Attended(scores, exponentials(scores, guarded), weights, weights @ values)
    if guarded:  # The largest score, which the guard takes off, has to be a visible one.
        raised = exponentials(np.where(visible, scores, -np.inf))
    else:
        raised = name(np.where(visible, np.exp(scores), 0), "exponentials", "e = exp(score), or 0 if it is masked")
    weights = raised / np.sum(raised, axis=-1, keepdims=True)
    return Attended(scores, raised, weights, weights @ values)
