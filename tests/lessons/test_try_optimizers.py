"""Each "Try this" of optimizers.xlsx, typed in and recalculated, and the fairness of its comparison."""

import math
from typing import NamedTuple

import numpy as np
import openpyxl
import pytest
from support import all_cells, close, recalculated, typed_into
from trying import tries

from cellgrad.lessons.optimizer_notes import entrants

X = np.arange(1.0, 11)
RATES = [float(f"{digit}e{power}") for power in range(-3, 3) for digit in (1, 2, 5)]


class Ending(NamedTuple):
    a: float
    b: float
    loss: float
    first_step: float
    last_step: float


def ending(seen):
    return Ending(*seen.numbers)


def losses(seen, sheet=None):
    return seen.under("update t", sheet)[:, 3]


def rises(seen, sheet=None):
    return np.sum(np.diff(losses(seen, sheet)) > 0)


def descended(optimizer, rate):
    """The loss after each update, with the gradient worked by hand."""
    settings, weights, found = {**optimizer.settings, "learning_rate": rate}, np.array([2.0, 3]), []
    memory = optimizer.start(2, settings)
    with np.errstate(all="ignore"):
        for _ in range(80):
            misses = weights[0] - 6 + (weights[1] - 5) * X
            step, memory = optimizer.update(2 * np.array([misses.mean(), (misses * X).mean()]), memory, settings)
            weights = weights - step
            found.append(np.mean((weights[0] - 6 + (weights[1] - 5) * X) ** 2))
        return found, np.mean(found[40:])


def test_each_runs_the_same_problem_at_the_rate_that_the_same_search_finds(built):
    cells = all_cells(built / "optimizers.xlsx", values=True)
    for row, entrant in enumerate(entrants(), 11):
        runs = [descended(entrant.optimizer, rate) for rate in RATES]
        best = np.nanargmin([late for _, late in runs])
        assert [cells["Compare", row, column] for column in (3, 6)] == close([RATES[best], runs[best][0][-1]])


def test_no_path_can_leave_its_chart_and_no_name_is_code(built):
    charts = [chart for sheet in openpyxl.load_workbook(built / "optimizers.xlsx") for chart in sheet._charts]
    limited = [axis for chart in charts for axis in (chart.x_axis, chart.y_axis) if axis.scaling.max is not None]
    assert {(axis.scaling.min, axis.scaling.max) for axis in limited} == {(0, 80)}  # Only the count of updates.
    assert not [value for value in all_cells(built / "optimizers.xlsx", values=True).values() if "_" in str(value)]


@pytest.mark.slow
def test_a_run_that_overflows_gets_words(built, tmp_path):
    (result,) = recalculated(typed_into(built / "optimizers.xlsx", {("SGD", 6, 2): 500}, tmp_path / "a.xlsx"))
    assert "blows up" in result.value("SGD", 3, 2)
    assert [result.value("Compare", 11, column) for column in range(4, 8)] == ["–", "–", "–", "blew up"]
    assert result.value("Compare", 3, 2).startswith("5 of")


@tries("optimizers.xlsx", "Compare")
@pytest.mark.slow
def test_steps_that_grow_with_the_gradient_cover_a_long_way(lesson):
    assert lesson.before.numbers[:2] == [5, 8]
    assert lesson.before.area("G11:G12").ravel().tolist() == ["no", "yes"]
    momentum, rmsprop = lesson.after(-50).area("D12:D13").ravel()
    assert momentum == pytest.approx(5.11, abs=0.005)
    assert rmsprop == pytest.approx(-50 + 80 * 0.1, abs=0.1)


@tries("optimizers.xlsx", "SGD")
def test_the_steep_direction_caps_the_rate(lesson):
    assert lesson.before.under("update t")[0, 4:6].tolist() == [-30, -198]  # The true gradient: both must rise.
    zigzag = lesson.after(0.025)
    assert ending(zigzag).a == 4.42
    assert np.all(np.diff(np.sign(zigzag.under("update t")[:, 5])) != 0)
    assert "blows up" in lesson.after(0.026).outcome


@tries("optimizers.xlsx", "SGD with momentum")
@pytest.mark.slow
def test_momentum_gains_over_plain_sgd_and_too_much_overshoots(lesson):
    plain, heavy = lesson.after(0), lesson.after(0.95)
    assert losses(plain) == close(losses(plain, "SGD"))
    assert (ending(plain).a, ending(lesson.before).a) == (4.15, 5.94)
    assert ending(lesson.before).loss < ending(plain).loss / 500
    assert heavy.under("update t")[:, 1].max() > 6.5
    assert losses(heavy)[-10:].max() > 1


@tries("optimizers.xlsx", "RMSprop")
@pytest.mark.slow
def test_rmsprop_never_settles_at_a_high_rate(lesson):
    after = lesson.after(1)
    assert losses(after)[:10].min() < 1 < ending(after).loss
    assert ending(after).last_step == pytest.approx(1, abs=0.05)


@tries("optimizers.xlsx", "Adagrad")
@pytest.mark.slow
def test_adagrads_brake_stalls_a_low_rate_and_saves_a_high_one(lesson):
    low, high = ending(lesson.after(0.1)), ending(lesson.after(100))
    assert (low.first_step, round(low.last_step, 3)) == (0.1, 0.007)
    assert low.loss > 10
    assert high.loss < 0.01


@tries("optimizers.xlsx", "Adadelta")
@pytest.mark.slow
def test_epsilon_sets_adadeltas_first_step(lesson):
    slow, brisk = ending(lesson.after(1)), ending(lesson.after(1, 0.01))
    assert [slow.first_step, brisk.first_step] == [round(math.sqrt(epsilon / 0.05), 4) for epsilon in (1e-7, 0.01)]
    assert slow.loss > 200
    assert brisk.loss < 0.1


@tries("optimizers.xlsx", "Adam")
@pytest.mark.slow
def test_adams_first_step_is_its_rate_whatever_its_momentum(lesson):
    light, heavy = lesson.after(0.5), lesson.after(0.99)
    assert [ending(seen).first_step for seen in (lesson.before, light, heavy)] == [1, 1, 1]
    assert losses(light)[-20:].max() < 0.001
    assert losses(heavy)[-20:].max() > 1


@tries("optimizers.xlsx", "Adamax")
@pytest.mark.slow
def test_a_peak_that_fades_keeps_the_steps_long(lesson):
    after = lesson.after(0.9)
    assert after.under("update t")[-1, 10] < lesson.before.under("update t")[-1, 10] / 10
    assert ending(after).last_step > 50 * ending(lesson.before).last_step
    assert ending(after).loss > 10 * ending(lesson.before).loss


@tries("optimizers.xlsx", "Nadam")
@pytest.mark.slow
def test_looking_ahead_calms_adams_swings(lesson):
    after = lesson.after(1, 0)
    assert rises(after) < rises(after, "Adam") * 2 / 3
    assert losses(after)[-1] < losses(after, "Adam")[-1] / 10
