"""`attend`, against plain loops and central differences."""

import math

import numpy as np
import pytest
from support import assert_slopes, close

import cellgrad
from cellgrad.maths.attention import attend, causal_mask


def by_loops(queries, keys, values, divisor, is_causal):
    weights, outputs = [], []
    for row, query in enumerate(queries):
        seen = keys[: row + 1] if is_causal else keys
        raised = [math.exp(sum(q * k for q, k in zip(query, key, strict=True)) / divisor) for key in seen]
        weights.append([one / sum(raised) for one in raised] + [0] * (len(keys) - len(seen)))
        outputs.append([sum(w * v for w, v in zip(weights[-1], column, strict=True)) for column in values.T])
    return np.array(weights), np.array(outputs)


def drawn(*heads):
    random = np.random.default_rng(0)
    return {name: random.normal(size=(*heads, 4, size)) for name, size in (("queries", 3), ("keys", 3), ("values", 2))}


@pytest.mark.parametrize("guarded", [True, False])
@pytest.mark.parametrize("is_causal", [True, False])
@pytest.mark.parametrize("divisor", [None, 0.7])
def test_each_head_is_what_loops_give(divisor, is_causal, guarded):
    arrays = drawn(2)
    found = attend(**arrays, divisor=divisor, visible=causal_mask(4) if is_causal else None, guarded=guarded)
    for head in range(2):
        weights, outputs = by_loops(*(array[head] for array in arrays.values()), divisor or 1, is_causal)
        assert found.weights[head] == close(weights)
        assert found.outputs[head] == close(outputs)


@pytest.mark.parametrize("guarded", [True, False])
@pytest.mark.parametrize("is_causal", [True, False])
def test_its_gradient_is_the_slope_of_the_loops(is_causal, guarded):
    def loss(queries, keys, values):
        return np.sum(attend(queries, keys, values, 0.7, causal_mask(4) if is_causal else None, guarded).outputs ** 2)

    def looped(**arrays):
        return np.sum(by_loops(**arrays, divisor=0.7, is_causal=is_causal)[1] ** 2)

    arrays = drawn()
    assert_slopes(looped, arrays, cellgrad.grad(loss, list(arrays))(**arrays))


def test_a_huge_score_that_is_masked_leaves_the_visible_ones_alone():
    keys = np.array([[1.0], [2], [5000]])
    weights = attend(np.ones((3, 1)), keys, keys, visible=causal_mask(3)).weights
    assert weights == close(np.array([[1, 0, 0], [1 / (1 + math.e), 1 / (1 + 1 / math.e), 0], [0, 0, 1]]))
