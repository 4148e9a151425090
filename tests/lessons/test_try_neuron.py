"""Each "Try this" of neuron.xlsx, typed in and recalculated, against plain loops."""

import math

import numpy as np
import openpyxl
import pytest
from support import close, recalculated, typed_into
from trying import tries

STUDENTS = list(zip(range(6), [0, 0, 1, 0, 1, 1], strict=True))


def loss(w, b):
    return sum(math.log1p(math.exp((w * x + b) * (1 - 2 * y))) for x, y in STUDENTS) / 6


def slopes(function, *point, nudge=1e-6):
    nudges = nudge * np.eye(len(point))
    return np.array([(function(*(point + each)) - function(*(point - each))) / (2 * nudge) for each in nudges])


def path(seen):
    return seen.area("C27:D87")


@tries("neuron.xlsx", "One neuron")
def test_the_steeper_curve_pays_for_its_confident_mistakes(lesson):
    gentle, steep = lesson.after(1, -2.5), lesson.after(4, -10)
    for seen, point in ((lesson.before, (1, -1)), (gentle, (1, -2.5)), (steep, (4, -10))):
        assert seen.area("C14").item() == pytest.approx(loss(*point))
        assert seen.area("B17:C17")[0] == pytest.approx(slopes(loss, *point), abs=1e-7)
    assert (gentle.numbers, steep.numbers) == ([0.418, 2.5], [0.71, 2.5])
    assert (steep.area("E14:J14") > gentle.area("E14:J14")).tolist() == [[False, False, True, True, False, False]]
    assert "Hours make no difference" in lesson.after(0, said=False).outcome


@tries("neuron.xlsx", "Loss surface")
def test_a_small_rate_crawls_along_the_valley_and_a_large_one_bounces_across_it(lesson):
    seen, slow, fast = lesson.before, lesson.after(0.1), lesson.after(2.5)
    weights, biases = seen.area("C5:Q5")[0], seen.area("B6:B20")[:, 0]
    assert seen.area("C6:Q20") == close(np.array([[loss(w, b) for w in weights] for b in biases]))
    for one, rate in ((seen, 1), (slow, 0.1), (fast, 2.5)):
        expected = [here - rate * slopes(loss, *here) for here in path(one)[:-1]]
        assert path(one)[1:] == pytest.approx(np.array(expected), abs=1e-7)
        assert one.numbers[2] == round(loss(*path(one)[-1]), 3)
    assert [one.numbers[2] for one in (seen, slow, fast)] == [0.417, 0.747, 0.48]
    assert (np.diff(path(slow)[:, 0]) > 0).all()
    swings = np.diff(path(fast)[-20:, 0])
    assert (swings[1:] * swings[:-1] < -0.25).all()


def test_the_marks_follow_the_nearest_squares_and_a_path_off_the_map_is_counted(built, tmp_path):
    sheet = openpyxl.load_workbook(built / "neuron.xlsx")["Loss surface"]
    marks = [rule.formula for each in sheet.conditional_formatting for rule in each.rules if "IFS" in str(rule.formula)]
    assert marks == [["COUNTIFS($Z$87,C$5,$AA$87,$B6)>0"], ["COUNTIFS($Z$27:$Z$87,C$5,$AA$27:$AA$87,$B6)>0"]]
    (result,) = recalculated(typed_into(built / "neuron.xlsx", {("Loss surface", 6, 21): 5}, tmp_path / "a.xlsx"))
    points, squares = (
        np.array([[result.value("Loss surface", row, column) for column in pair] for row in range(27, 88)])
        for pair in ((3, 4), (26, 27))
    )
    assert (np.abs(points - squares) <= [0.125, 0.25]).all()
    off = sum(not (-1 <= w <= 2.5 and -4.5 <= b <= 2.5) for w, b in squares)
    assert off > 0
    assert result.value("Loss surface", 3, 2).endswith(f"Points off the map: {off}.")


def test_a_chance_of_exactly_one_gets_words(built, tmp_path):
    changes = {("One neuron", 8, 2): 20, ("Loss surface", 6, 23): 100}
    (result,) = recalculated(typed_into(built / "neuron.xlsx", changes, tmp_path / "a.xlsx"))
    assert all("the loss takes ln 0" in result.value(sheet, 3, 2) for sheet in ("One neuron", "Loss surface"))


@tries("neuron.xlsx", "Circuit")
def test_a_zero_input_stops_its_weight_and_a_saturated_sigmoid_stops_everything(lesson):
    def neuron(w0, x0, w1, x1, w2):
        return 1 / (1 + math.exp(-(w0 * x0 + w1 * x1 + w2)))

    def gradients(seen):
        given, found = (np.array([seen.area(f"B{row}").item() for row in range(top, 20, 3)]) for top in (6, 7))
        assert found == pytest.approx(slopes(neuron, *given), abs=1e-8)
        return found

    assert (gradients(lesson.after(0)) == 0).tolist() == [True, False, False, False, False]
    assert np.abs(gradients(lesson.after(0, 4))).max() < 0.0002


def test_each_gate_reads_only_its_own_wires(built):
    sheet = openpyxl.load_workbook(built / "neuron.xlsx")["Circuit"]
    formulas = [sheet[cell].value for cell in ("J14", "H14", "F11", "D8", "B7")]
    assert formulas == ["=L14*L13", "=-J14", "=H14", "=F11", "=D8*$B$9"]


@tries("neuron.xlsx", "One neuron")
def test_a_student_who_is_predicted_with_certainty_costs_nothing(lesson):
    assert lesson.after(16, -40, said=False).numbers[0] == pytest.approx(16 / 6, abs=1e-3)
