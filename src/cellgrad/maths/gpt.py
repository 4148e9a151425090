"""A GPT of one block. Each position is a row, and any axes before those count examples."""

from typing import NamedTuple

import numpy as np

from cellgrad.engine.symbols import Array, name
from cellgrad.maths.activations import relu, softmax
from cellgrad.maths.attention import Attended, attend, causal_mask
from cellgrad.maths.layers import embed, layer_norm

HEADS = 2
VARIANCE_FLOOR = 1e-5  # The ε of a layer norm.


class GptWeights(NamedTuple):
    """Each matrix has a row per input. The norms have no scale or shift, since a matrix follows each."""

    tokens: Array
    positions: Array
    query: Array
    key: Array
    value: Array
    mix: Array
    up: Array
    bias: Array
    down: Array
    readout: Array


class GptPass(NamedTuple):
    tokens: Array
    embedded: Array
    placed: Array
    for_attention: Array
    keys: Array
    values: Array
    all_keys: Array  # With those of earlier passes.
    all_values: Array
    # The rest have a row only for each position that predicts.
    queries: Array
    heads: Attended
    joined: Array
    attended: Array
    for_hidden: Array
    hidden: Array
    fed: Array
    for_readout: Array
    logits: Array
    probabilities: Array


def _by_head(rows: Array) -> Array:
    return rows.reshape(*rows.shape[:-1], HEADS, -1).swapaxes(-2, -3)


def gpt(weights: GptWeights, tokens: Array, predicting: int = 1, earlier: GptPass | None = None) -> GptPass:
    """The probabilities of the token after each of the last `predicting` of these, which follow those of `earlier`."""
    start = earlier.all_keys.shape[-2] if earlier else 0
    end = start + tokens.shape[-1]
    tokens = name(tokens, "tokens")
    embedded = embed(weights.tokens, tokens)
    placed = embedded + weights.positions[start:end]

    for_attention = layer_norm(placed, (-1,), VARIANCE_FLOOR)
    keys, values = for_attention @ weights.key, for_attention @ weights.value
    # No position sees a later one, so a new token changes no earlier key or value.
    all_keys = np.concatenate([earlier.all_keys, keys], -2) if earlier else keys
    all_values = np.concatenate([earlier.all_values, values], -2) if earlier else values
    queries = for_attention[..., -predicting:, :] @ weights.query
    divisor, visible = np.sqrt(queries.shape[-1] / HEADS), causal_mask(end)[-predicting:]
    heads = attend(_by_head(queries), _by_head(all_keys), _by_head(all_values), divisor, visible, guarded=False)
    joined = heads.outputs.swapaxes(-2, -3).reshape(queries.shape)
    attended = placed[..., -predicting:, :] + joined @ weights.mix

    for_hidden = layer_norm(attended, (-1,), VARIANCE_FLOOR)
    hidden = relu(for_hidden @ weights.up + weights.bias, guarded=False)
    fed = attended + hidden @ weights.down

    for_readout = layer_norm(fed, (-1,), VARIANCE_FLOOR)
    logits = for_readout @ weights.readout
    return GptPass(
        *(tokens, embedded, placed, for_attention, keys, values, all_keys, all_values, queries, heads, joined),
        *(attended, for_hidden, hidden, fed, for_readout, logits, softmax(logits, guarded=False)),
    )


def generate(weights: GptWeights, prompt: Array, count: int) -> tuple[list[GptPass], list[Array]]:
    """A pass for each token written, and those tokens. Each is the likeliest, and is the next pass's only input."""
    passes: list[GptPass] = []
    written: list[Array] = []
    for _ in range(count):
        passes.append(gpt(weights, written[-1], earlier=passes[-1]) if passes else gpt(weights, prompt))
        written.append(np.argmax(passes[-1].probabilities, axis=-1))
    return passes, written
