"""The sentence that the attention sheets share."""

from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.lesson_page import is_undefined

SENTENCE = "“The cat drank milk, and it slept.”"
WORDS = ("cat", "drank", "milk", "it", "slept")
FEATURES = ("animal", "drink", "verb", "pronoun")
CHANNELS = FEATURES[:2]
CAT, DRANK, MILK, IT = range(4)


class Sentence(NamedTuple):
    embeddings: Array
    value_kernel: Array


def sentence() -> Sentence:
    """A noun counts double, so that no mix of other words can stand in for it."""
    embeddings = Input([[2, 0, 0, 0], [0, 1, 1, 0], [0, 2, 0, 0], [0, 0, 0, 1], [1, 0, 1, 0]])
    return Sentence(embeddings, Input([[1, 0], [0, 1], [0, 0], [0, 0]]))


def percent(share: Array) -> Array:
    return text(quote(100 * share, 0), "%")


def unless_overflowed(words: Array, outputs: Array) -> Array:
    cause = f"{theme.WRONG_MARK} A score is too far from 0 for a cell to hold its exponential. Type smaller numbers."
    return np.where(is_undefined(np.sum(outputs)), cause, words)
