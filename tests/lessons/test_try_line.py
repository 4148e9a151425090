"""Each "Try this" of the book's line, typed in and recalculated."""

import pytest
from trying import Lesson, tries


@tries("gradient descent batch size.xlsx", "batch size 1")
@pytest.mark.slow
def test_a_rate_can_be_too_slow_or_too_fast(lesson):
    errors = [seen.numbers[-1] for seen in (lesson.after(0.001), lesson.before, lesson.after(0.015))]
    assert errors == pytest.approx([13.01, 3.05, 2.71], abs=0.005)
    assert "overshoots" in lesson.after(0.03).outcome


@tries("gradient descent batch size.xlsx", "batch size 2")
def test_a_summed_batch_wants_half_the_rate(lesson):
    assert (lesson.before.numbers[-1], lesson.after(0.005).numbers[-1]) == (35.35, 5.36)


@tries("gradient descent batch size.xlsx", "learning rate")
@pytest.mark.slow
def test_the_highest_calm_rate(lesson):
    seen = [lesson.before, *map(lesson.after, (0.04, 0.03, 0.02))]
    assert ["overshoots" in one.outcome for one in seen] == [True, True, True, False]


@tries("gradient descent batch size.xlsx", "learning rate")
@pytest.mark.slow
def test_the_sheets_agree_on_a_rate(lesson, tmp_path):
    first = Lesson(lesson.path, "batch size 1", tmp_path)
    for rate in (0.024, 0.026, 0.029, 0.03):
        here, there = (one.after(rate, said=False).outcome for one in (lesson, first))
        assert here.startswith("✗") == there.startswith("✗") == (rate > 0.024)


@tries("gradient descent batch size.xlsx", "many passes")
@pytest.mark.slow
def test_the_bias_shrinks_with_the_nudge(lesson):
    before, after = (seen.under("the gap")[0] for seen in (lesson.before, lesson.after(0.001)))
    assert after == pytest.approx(before / 10, rel=0.1)
