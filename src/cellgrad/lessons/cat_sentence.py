"""The sentence that the attention sheets share."""

from typing import NamedTuple

from cellgrad.engine.functions import quote, text
from cellgrad.engine.symbols import Array, Input

SENTENCE = "“The cat drank milk, and it slept.”"
WORDS = ("cat", "drank", "milk", "it", "slept")
FEATURES = ("animal", "drink", "verb", "pronoun")
CHANNELS = FEATURES[:2]


class Sentence(NamedTuple):
    embeddings: Array
    value_kernel: Array


def sentence() -> Sentence:
    """A verb has half as much of its subject matter as the noun has, so only the noun's value is the whole of it."""
    embeddings = Input([[2, 0, 0, 0], [0, 1, 1, 0], [0, 2, 0, 0], [0, 0, 0, 1], [1, 0, 1, 0]])
    return Sentence(embeddings, Input([[1, 0], [0, 1], [0, 0], [0, 0]]))


def percent(share: Array) -> Array:
    return text(quote(100 * share, 0), "%")
