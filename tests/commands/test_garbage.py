import gc
from contextlib import suppress

import pytest

import cellgrad


@pytest.fixture(autouse=True)
def _usual_thresholds():
    before = gc.get_threshold()
    yield
    gc.set_threshold(*before)


@pytest.mark.parametrize("thresholds", [(700, 9, 8), (0, 9, 8), (10**6, 9, 8)])
@pytest.mark.parametrize("rate", [0.001, -1.0])
def test_a_call_leaves_the_garbage_collector_as_it_was(tmp_path, thresholds, rate):
    gc.set_threshold(*thresholds)
    before = gc.get_threshold(), gc.isenabled(), gc.get_freeze_count()
    with suppress(cellgrad.InputError):
        cellgrad.descent(learning_rate=rate).to_excel(tmp_path / "a.xlsx")
    assert (tmp_path / "a.xlsx").exists() == (rate > 0)
    assert (gc.get_threshold(), gc.isenabled(), gc.get_freeze_count()) == before


def test_a_threshold_that_a_traced_function_sets_is_kept():
    def double(x):
        gc.set_threshold(1234)
        return 2 * x

    cellgrad.trace(double, x=[1.0])
    assert gc.get_threshold()[0] == 1234
