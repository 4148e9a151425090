"""Each "Try this" of losses.xlsx, typed in and recalculated, and the printed equations that it shows."""

import math

import numpy as np
import pytest
from support import all_cells, assert_proved, assert_slopes, close, recalculated, typed_into
from trying import tries

import cellgrad
from cellgrad.engine.gradients import gradients
from cellgrad.engine.symbols import Input
from cellgrad.maths.losses import LOSSES, TEXTBOOK_LOSSES, Loss


def losses_in(seen):
    places = [cell for cell, value in seen.values.items() if (cell[0], value) == (seen.sheet, "loss E")]
    return [seen.values[sheet, row, column + 2] for sheet, row, column in places]


def to_three_decimals(*numbers):
    return pytest.approx(numbers, abs=0.0005)


@tries("losses.xlsx", "Numbers")
def test_an_outlier_takes_over_the_squared_error_alone(lesson):
    assert lesson.before.numbers == to_three_decimals(4 / 3, 1 / 3, math.tanh(2) / 3)
    assert lesson.after(23).numbers == to_three_decimals(40 / 3, 1 / 3, 1 / 3)


@tries("losses.xlsx", "Amounts")
def test_the_same_miss_counts_for_less_on_a_large_amount(lesson):
    after = lesson.after(100, 101)
    assert all(0 <= 50 * now <= before for now, before in zip(after.numbers, lesson.before.numbers, strict=True))
    assert after.numbers == to_three_decimals(1 / 3, 2 * math.log(102 / 101) / 306, 1 / 303)
    assert losses_in(after)[2] < 0


@tries("losses.xlsx", "Scores")
def test_the_hinges_leave_a_clear_win_alone(lesson):
    after = lesson.after(2)
    assert max(lesson.before.numbers) < 0
    assert after.numbers[:3] == [0, 0, 0]
    assert after.numbers[3] < 0
    assert losses_in(after) == close([1.5 / 3, 1.5**2 / 3, 0, -2 / math.hypot(0.5, 1.5, 2)])


@tries("losses.xlsx", "Probabilities")
def test_the_cross_entropys_gradient_is_minus_y_over_p(lesson):
    for seen, p in ((lesson.before, 0.5), (lesson.after([0.79, 0.2, 0.01]), 0.01)):
        assert seen.numbers == to_three_decimals(-1 / p, -1 / p, -1 / (3 * p), -1 / p)
        assert [losses_in(seen)[place] for place in (0, 1, 3)] == close([-math.log(p)] * 3)
    assert "should each add up to 1" in lesson.after([0.2, 0.2, 0.01]).outcome


@pytest.mark.parametrize("name", LOSSES)
def test_a_printed_equation_is_kerass_loss_and_has_its_own_slope(name):
    target = np.array([[2.0], [0]] if name.startswith("sparse") else [[0, 0, 1.0], [1, 0, 0]])
    target += LOSSES[name].compares == "amounts"
    prediction, loss = Input([[0.3, 0.2, 0.5], [0.1, 0.65, 0.25]]), TEXTBOOK_LOSSES[name].function
    losses = loss(Input(target), prediction)
    assert losses.value == pytest.approx(LOSSES[name].function(target, prediction.value), abs=1e-5)
    slope = gradients(losses, [prediction])[prediction].value
    assert_slopes(lambda p: loss(Input(target), Input(p)).value.sum(), {"p": prediction.value.copy()}, {"p": slope})


def test_no_loss_reads_another_or_has_a_guard(built):
    cells = all_cells(built / "losses.xlsx")
    formulas = {cells["Numbers", 9, 16], cells["Probabilities", 12, 6]}
    assert formulas == {"=LN(COSH(J6-D6))", "=-(F6/L6)"}
    assert not [cell for cell, value in cells.items() if "1E-07" in str(value) or "1E-12" in str(value)]


@pytest.mark.parametrize(
    ("sheet", "typed", "cause"),
    [
        ("Probabilities", {12: 0}, "and not 0"),
        ("Probabilities", {10: 1}, "but not at, 1"),
        ("Amounts", {4: 0}, "and not 0"),
        ("Numbers", {12: 1000}, "to 350"),
        ("Scores", {10: 0, 11: 0, 12: 0}, "no direction"),
    ],
)
def test_an_input_outside_an_equations_domain_gets_words(built, tmp_path, sheet, typed, cause):
    changes = {(sheet, 6, column): value for column, value in typed.items()}
    (result,) = recalculated(typed_into(built / "losses.xlsx", changes, tmp_path / "a.xlsx"))
    assert cause in result.value(sheet, 3, 2)


def test_a_new_loss_appears_in_the_workbook(tmp_path, monkeypatch):
    assert list(TEXTBOOK_LOSSES) == list(LOSSES)
    cubed = Loss("cubed", lambda y, p: np.mean(np.abs(p - y) ** 3, axis=-1), "mean |p − y|³", "classes", "linear")
    monkeypatch.setitem(TEXTBOOK_LOSSES, "cubed", cubed)
    shown = cellgrad.show("losses")
    found = [line.value for line in shown.lines if line.step.endswith("Cubed") and line.what == "loss E"]
    assert found == close([(0.5**3 + 1.5**3 + 0.8**3) / 3])
    shown.to_excel(tmp_path / "a.xlsx")
    assert_proved(tmp_path / "a.xlsx")
