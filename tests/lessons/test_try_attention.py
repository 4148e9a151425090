"""Each "Try this" of attention.xlsx, typed in and recalculated; and its learning, against central differences."""

import math

import numpy as np
import pytest
from openpyxl.utils import coordinate_to_tuple
from support import ENGINES, close, recalculated, typed_into
from trying import tries

CAT, MILK, IT = 0, 2, 3
MASKED = "Mask and temperature"


@tries("attention.xlsx", "Attention")
def test_a_pronoun_that_seeks_a_drink_finds_the_milk_and_no_other_word_changes(lesson):
    after = lesson.after([0, 2])
    old, new = (seen.under("attention") for seen in (lesson.before, after))
    assert old.argmax(axis=1).tolist() == [CAT, MILK, MILK, CAT, CAT]
    assert old[IT, CAT] == close(1 / (1 + (3 + math.exp(-2 / 2**0.5)) / math.exp(4 / 2**0.5)))
    assert np.flatnonzero(np.abs(new - old).max(axis=1) > 1e-9).tolist() == [IT]
    assert (lesson.before.numbers, after.numbers) == ([84, 5, 1.73, 0.11], [5, 84, 0.11, 1.73])


@pytest.mark.parametrize("engine", ENGINES)
@tries("attention.xlsx", "Mask and temperature")
def test_the_mask_hides_later_words_at_every_temperature(lesson, engine):
    masked = [lesson.after("on", temperature, engine=engine) for temperature in (None, 0.5, 10)]
    assert lesson.before.numbers == [5, 5, 84, 84]
    assert [seen.numbers for seen in masked] == [[2, 5, 0, 88], [2, 5, 0, 99], [2, 5, 0, 32]]
    for weights in (seen.under("attention") for seen in masked):
        assert (weights > 0).tolist() == np.tri(5, dtype=bool).tolist()
        assert weights.sum(axis=1) == close(np.ones(5))


@tries("attention.xlsx", "Learn")
def test_the_target_chooses_the_word_and_zero_weights_learn_nothing(lesson):
    drink, zeros = lesson.after([0, 2]), lesson.after([0, 2], 0, 0)
    assert lesson.before.numbers == [16, 88, 25, 1, 1.41, 0.01]
    assert drink.numbers[:4] == [16, 0, 25, 89]
    assert zeros.numbers[:4] == [20] * 4
    for label in ("∂E/∂Wq", "∂E/∂Wk"):
        assert not zeros.under(label, "First update").any()


@tries("attention.xlsx", "Learn")
def test_every_update_follows_the_slope_of_the_loss(lesson):
    seen = lesson.before
    words, values, (target,) = (seen.under(label) for label in ("embeddings X", "values V", "target y"))

    def attention(kernels):
        raised = np.array([math.exp(words[IT] @ kernels[0] @ (word @ kernels[1]) / 2**0.5) for word in words])
        return raised / raised.sum()

    def loss(kernels):
        return np.mean((attention(kernels) @ values - target) ** 2)

    kernels, nudges = np.stack([seen.under("starting Wq"), seen.under("starting Wk")]), 1e-6 * np.eye(16)
    rows = seen.under("attention, before updating")
    assert len(rows) == 15
    for row in rows:
        assert row == pytest.approx([*attention(kernels), loss(kernels)], abs=1e-7)
        slopes = [(loss(kernels + nudge) - loss(kernels - nudge)) / 2e-6 for nudge in nudges.reshape(-1, 2, 4, 2)]
        kernels = kernels - 0.5 * np.reshape(slopes, kernels.shape)


@tries("attention.xlsx", "Raschka, plain")
def test_a_long_embedding_draws_every_token(lesson):
    old, new = (seen.under("attention").argmax(axis=1) for seen in (lesson.before, lesson.after(2)))
    assert 4 not in old
    assert new.tolist() == [4] * 6


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_what_cannot_be_followed_gets_its_own_words(built, tmp_path, engine):
    edits = [
        ("Attention", "J7", 500, "too far from 0"),
        (MASKED, "B6", "yes", "unknown label"),
        (MASKED, "B6", None, "is empty"),
        (MASKED, "B9", 0, "must be from 0.05"),
        ("Learn", "G13", 5000, "at this learning rate"),
        ("Learn", "G7", 5000, "too far from 0"),
    ]
    paths = [
        typed_into(built / "attention.xlsx", {(sheet, *coordinate_to_tuple(cell)): value}, tmp_path / f"{number}.xlsx")
        for number, (sheet, cell, value, _) in enumerate(edits)
    ]
    for (sheet, *_, words), result in zip(edits, recalculated(*paths, engine=engine), strict=True):
        assert words in result.value(sheet, 3, 2)
