"""Each "Try this" of chain rule.xlsx, typed in and recalculated."""

import numpy as np
import pytest
from trying import tries


def block(seen, label, rows, columns=1, index=0):
    """Blocks stand side by side here, so their sizes have to be given."""
    return seen.under(label, index=index)[:rows, :columns].astype(float)


@tries("chain rule.xlsx", "The chain rule")
def test_a_weight_whose_input_is_0_does_not_learn(lesson):
    before, after = lesson.before, lesson.after([0, -1])
    factors = [block(before, label, 2).ravel().tolist() for label in ("∂E/∂p", "∂p/∂h", "∂h/∂z", "∂z/∂w", "∂E/∂w")]
    assert factors == [[6, 6], [8, 8], [0.25, 0.25], [2, 3], [24, 36]]
    assert before.numbers == [9, 0.1474]
    by_factors, by_delta = (block(after, "∂E/∂w", 2, index=index).ravel() for index in (0, 1))
    assert by_factors == pytest.approx(by_delta)
    assert by_factors[0] == 0 != by_factors[1]
    assert block(after, "new w", 1) == 3


@tries("chain rule.xlsx", "Book network")
def test_a_gradient_is_in_proportion_to_its_input(lesson):
    for seen, ratio in ((lesson.before, 1), (lesson.after(3), 3)):
        first, second = block(seen, "∂E/∂W₁", 3, 2).T
        assert second / first == pytest.approx([ratio] * 3)
        assert "falls" in seen.outcome


@tries("chain rule.xlsx", "Two ReLU layers")
def test_a_relu_learns_only_while_it_is_on(lesson):
    after = lesson.after(1)
    assert [block(seen, "∂E/∂W₁", 3, 2)[1].tolist() for seen in (lesson.before, after)] == [[0, 0], [60, 120]]
    assert "falls" in after.outcome


@tries("chain rule.xlsx", "Mazur example")
def test_the_rate_changes_the_step_and_not_the_gradients(lesson):
    before, after = lesson.before, lesson.after(5)
    for label in ("∂E/∂W₁", "∂E/∂W₂"):
        assert block(after, label, 2, 2) == pytest.approx(block(before, label, 2, 2))
    assert np.round([before.numbers, after.numbers], 3).tolist() == [[0.298, 0.291], [0.298, 0.223]]


@tries("chain rule.xlsx", "Check by nudging")
def test_a_larger_nudge_drifts_from_the_exact_gradients(lesson):
    before, after = lesson.before, lesson.after(0.01)
    assert (before.numbers, after.numbers) == ([49, 49], [29, 49])
    assert block(after, "exact gradient", 9) == pytest.approx(block(before, "exact gradient", 9))
