"""The sorting GPT against plain loops, and the script that trains it."""

import itertools
import math
import runpy

import numpy as np
import pytest
from support import ROOT, assert_slopes, close

import cellgrad
from cellgrad.lessons.gpt_weights import STORED, stored_weights
from cellgrad.maths.gpt import generate, gpt

PROMPTS = np.array(list(itertools.product(range(3), repeat=6)))
WEIGHTS = stored_weights()
SCRIPT = runpy.run_path(ROOT / "scripts/train_gpt.py")


def times(row, matrix):
    return [sum(a * b for a, b in zip(row, column, strict=True)) for column in zip(*matrix, strict=True)]


def plus(first, second):
    return [a + b for a, b in zip(first, second, strict=True)]


def normed(row):
    gaps = [value - sum(row) / len(row) for value in row]
    return [gap / math.sqrt(sum(gap**2 for gap in gaps) / len(row) + 1e-5) for gap in gaps]


def shares(row):
    return [math.exp(value) / sum(map(math.exp, row)) for value in row]


def next_by_loops(tokens):
    """From the whole text each time, with no mask and nothing kept."""
    rows = [plus(WEIGHTS.tokens[token], WEIGHTS.positions[place]) for place, token in enumerate(tokens)]
    query, found = times(normed(rows[-1]), WEIGHTS.query), []
    keys, values = ([times(normed(row), matrix) for row in rows] for matrix in (WEIGHTS.key, WEIGHTS.value))
    for first in (0, 2):
        scores = [(query[first] * key[first] + query[first + 1] * key[first + 1]) / math.sqrt(2) for key in keys]
        found += times(shares(scores), [value[first : first + 2] for value in values])
    row = plus(rows[-1], times(found, WEIGHTS.mix))
    hidden = [max(value, 0) for value in plus(times(normed(row), WEIGHTS.up), WEIGHTS.bias)]
    return shares(times(normed(plus(row, times(hidden, WEIGHTS.down))), WEIGHTS.readout))


def test_it_sorts_all_729_prompts_with_a_margin():
    passes, written = generate(WEIGHTS, PROMPTS, 6)
    assert np.hstack(written).tolist() == [sorted(prompt) for prompt in PROMPTS.tolist()]
    assert min(one.probabilities.max(axis=-1).min() for one in passes) > 0.998


@pytest.mark.parametrize("prompt", PROMPTS[::91].tolist(), ids=str)
def test_six_passes_and_one_masked_pass_both_agree_with_plain_loops(prompt):
    whole = prompt + sorted(prompt)[:5]
    expected = close([next_by_loops(whole[:end]) for end in range(6, 12)])
    assert [one.probabilities[0].tolist() for one in generate(WEIGHTS, np.array(prompt), 6)[0]] == expected
    assert gpt(WEIGHTS, np.array(whole), predicting=6).probabilities.tolist() == expected


def test_at_the_first_step_the_first_head_looks_hardest_at_the_lowest_letter():
    looked_at = gpt(WEIGHTS, PROMPTS).heads.weights[:, 0, 0].argmax(axis=-1)
    assert (PROMPTS[np.arange(729), looked_at] == PROMPTS.min(axis=1)).all()


def test_the_gradient_that_trains_it_matches_central_differences():
    weights, prompts = SCRIPT["untrained"](np.random.default_rng(0)), PROMPTS[::100]
    arrays = {"prompts": prompts, "answers": np.sort(prompts), **weights}
    assert_slopes(SCRIPT["loss"], arrays, cellgrad.grad(SCRIPT["loss"], list(weights))(**arrays))


def test_the_script_learns_and_writes_the_stored_form():
    weights = SCRIPT["trained"](seed=1, steps=300)
    assert SCRIPT["loss"](PROMPTS, np.sort(PROMPTS), **weights._asdict()) < math.log(3) / 4
    assert SCRIPT["as_toml"](WEIGHTS) == STORED.read_text("utf-8")
