"""Each "Try this" of XOR.xlsx, typed in and recalculated."""

import numpy as np
import pytest
from support import recalculated, typed_into
from trying import tries


def outputs(seen, label):
    """The four cells to the left of their explanation."""
    _, row, column = next(cell for cell, words in seen.values.items() if cell[0] == seen.sheet and words == label)
    return [seen.values[seen.sheet, row, place] for place in range(column - 4, column)]


@tries("XOR.xlsx", "By hand")
def test_the_output_weights_turn_xor_into_or_and_into_and(lesson):
    seen = lesson.before, lesson.after(-1), lesson.after(1, 0)
    assert [outputs(one, "output:  p = W₂·a + b₂") for one in seen] == [[0, 1, 1, 0], [0, 1, 1, 1], [0, 0, 0, 1]]
    assert [one.numbers[0] for one in seen] == [4, 3, 1]


@tries("XOR.xlsx", "Learned")
@pytest.mark.slow
def test_units_that_start_alike_stay_alike_and_fail_until_one_is_set_apart(lesson):
    label, alike, parted = "output:  p = sigmoid(z)", lesson.after(0.5, 0.5), lesson.after(0.5, 0.5, 0)
    assert len(np.unique(alike.area("O9:Q12"), axis=0)) == 1
    assert outputs(alike, label)[1:] == pytest.approx([2 / 3] * 3, abs=0.02)
    assert (alike.numbers[2], alike.numbers[-1]) == (1, 0)
    for seen in (lesson.before, parted):
        assert outputs(seen, label) == pytest.approx([0, 1, 1, 0], abs=0.05)
        assert seen.numbers[2] == 4
        assert seen.numbers[-1] > 1


def test_a_rate_that_saturates_the_output_gets_words(built, tmp_path):
    (result,) = recalculated(typed_into(built / "XOR.xlsx", {("Learned", 8, 10): 50}, tmp_path / "a.xlsx"))
    assert "Try a smaller learning rate" in result.value("Learned", 3, 2)
