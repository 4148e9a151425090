"""Each "Try this" of activations.xlsx, typed in and recalculated."""

import math
import re

import numpy as np
import pytest
from support import all_cells, recalculated, typed_into
from trying import tries


@tries("activations.xlsx", "Values and slopes")
def test_the_squashing_slopes_vanish_on_both_sides_and_the_relus_on_one(lesson):
    high, low = lesson.after(4), lesson.after(-4)
    assert (high.numbers, low.numbers) == ([1.8, 0.1, 100], [1.8, 0.1, 0])
    slopes = np.array([1, 0.25 / math.cosh(2) ** 2, 1 / math.cosh(4) ** 2, 1, (1 + math.tanh(2)) / 2])
    assert high.area("H7:I11") == pytest.approx(np.stack([slopes, slopes**5], axis=1))


@tries("activations.xlsx", "No activation")
def test_only_a_relu_that_turns_off_bends_the_line(lesson):
    reweighted, awake = lesson.after(-3), lesson.after(-3, 5)
    for seen in (lesson.before, reweighted):
        assert seen.numbers[0] == 0 < seen.numbers[1]
        assert not np.diff(seen.area("H11:L11"), 2).any()
        assert np.diff(seen.area("H19:L19"), 2).any()
    assert awake.numbers == [0, 0]


def test_a_curve_reads_only_the_sum_and_its_own_value(built):
    formulas = all_cells(built / "activations.xlsx")
    sheet, header, _ = next(cell for cell, words in formulas.items() if words == "sigmoid slope")
    for value, slope in ("EF", "GH", "IJ", "KL"):
        read = [set(re.findall(r"([A-Z])\$?\d", formulas[sheet, header + 2, ord(one) - 64])) for one in (value, slope)]
        assert read[0] == {"B"}
        assert read[1] <= {"B", value}


def test_a_sum_that_would_overflow_is_named(built, tmp_path):
    changes = {("Values and slopes", 5, 5): -1000}
    (result,) = recalculated(typed_into(built / "activations.xlsx", changes, tmp_path / "a.xlsx"))
    assert "must be from -50 to 50" in result.value("Values and slopes", 3, 2)
