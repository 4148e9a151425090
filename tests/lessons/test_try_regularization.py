"""The "Try this" of regularization.xlsx, typed in and recalculated."""

import numpy as np
import pytest
from support import recalculated, typed_into
from trying import tries

from cellgrad.lessons.regularization import HIGHEST_ERROR


@tries("regularization.xlsx", "Compare")
def test_no_penalty_over_fits_and_too_much_under_fits(lesson):
    seen = lesson.before, lesson.after(0, 0), lesson.after(0, 5)
    usual, none, heavy = (one.under("training") for one in seen)
    assert (usual[0, 0] < usual[1:, 0]).all()
    assert none == pytest.approx(np.tile(usual[0], (3, 1)))
    assert seen[1].numbers == [3.03] * 3
    assert (heavy[2] > usual[2]).all()
    assert (np.abs(seen[2].area("N10:O10")) < np.abs(seen[0].area("N10:O10"))).all()
    assert seen[2].area("B15:C105", "L2").max() < HIGHEST_ERROR


@tries("regularization.xlsx", "Compare")
@pytest.mark.slow
def test_the_errors_are_those_of_the_weights_beside_them(lesson):
    seen = lesson.before
    weights = seen.area("N8:V10")
    for place, address in enumerate(("B8:J17", "L8:T17")):
        rows = seen.area(address, "Data")
        misses = weights[:, :-1] @ rows[:, :-1].T + weights[:, -1:] - rows[:, -1]
        assert seen.under("training")[:, place] == pytest.approx(np.mean(misses**2, axis=1))


@pytest.mark.parametrize("rate", [0.3, 100])
@pytest.mark.slow
def test_a_run_that_blows_up_gets_words(built, tmp_path, rate):
    (result,) = recalculated(typed_into(built / "regularization.xlsx", {("Compare", 6, 4): rate}, tmp_path / "a.xlsx"))
    assert "blows up" in result.value("Compare", 3, 2)
