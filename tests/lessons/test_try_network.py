"""Each "Try this" of NN.xlsx, typed in and recalculated."""

import numpy as np
import pytest
from trying import tries


@tries("NN.xlsx", "Forward pass")
def test_one_weight_can_cancel_the_error(lesson):
    (output, _, error, _), (new_output, _, new_error, _) = lesson.before.numbers, lesson.after(-0.9).numbers
    assert (output, error, new_output, new_error) == (1.233, 1.52, -0.009, 0)


@tries("NN.xlsx", "Back propagation")
def test_one_rate_lands_on_the_target_and_a_higher_one_overshoots(lesson):
    assert lesson.before.numbers == [1.52, 1.07, 1.05]
    landed = lesson.after(0.3)
    assert (landed.numbers[1], landed.outcome[0]) == (0, "T")
    for seen in (lesson.after(1), lesson.after(1.5, said=False)):
        assert seen.outcome.startswith("✗ The output weights overshoot.")
        assert seen.numbers[1] > 5 * seen.numbers[0]


@tries("NN.xlsx", "Repeat")
def test_a_higher_rate_needs_fewer_rounds(lesson):
    assert [seen.numbers[3] for seen in (lesson.after(0.2), lesson.before, lesson.after(0.01))] == [3, 15, 20]


@tries("NN.xlsx", "Softmax")
def test_the_loss_follows_the_right_class(lesson):
    assert lesson.before.numbers == [0.65, 0.424]
    assert lesson.after("second").numbers == [0.35, 1.063]
    helped = lesson.after("second", 3)
    assert helped.numbers == [0.8, 0.22]
    assert helped.under("probabilities", index=1) == pytest.approx(helped.under("probabilities"))


@tries("NN.xlsx", "Softmax")
def test_an_unknown_class_gets_words(lesson):
    assert lesson.after("Second", said=False).numbers == [0.35, 1.063]
    assert "unknown label" in lesson.after("third", said=False).outcome


@tries("NN.xlsx", "Softmax descent")
def test_the_cross_entropy_falls_but_never_reaches_zero(lesson):
    faster = lesson.after(3)
    assert 0 < faster.numbers[1] < lesson.before.numbers[1] / 5
    losses = faster.under("loss")[:, 0]
    assert len(losses) == 20
    assert (np.diff(losses) < 0).all()


@tries("NN.xlsx", "Scaling")
def test_scaling_keeps_every_weight_learning_whatever_the_pixel(lesson):
    alive = [
        seen.numbers[1:] for seen in (lesson.before, lesson.after(25), lesson.after(5), lesson.after(1, said=False))
    ]
    assert alive == [[0, 10], [3, 10], [7, 10], [10, 10]]
