"""A compiled step gives what calling it on plain arrays gives."""

import numpy as np
import pytest

import cellgrad
from cellgrad.engine import scanning
from cellgrad.engine.float_loop import FloatLoop
from cellgrad.engine.lineage import Recorded
from cellgrad.engine.symbols import Input
from cellgrad.layout.page import inputs
from cellgrad.maths.line import LineStep
from cellgrad.maths.optimizers import OPTIMIZERS
from cellgrad.views.line_table import fit_line


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("batch_size", [1, 3])
def test_the_loop_over_floats_equals_the_numpy_loop_to_the_bit(name, batch_size, monkeypatch):
    optimizer, random = OPTIMIZERS[name], np.random.default_rng(0)
    x, y, compiled = Input(random.normal(size=1000)), Input(random.normal(size=1000)), []
    monkeypatch.setattr(scanning, "FloatLoop", lambda body: compiled.append(body) or FloatLoop(body))

    def lines(from_step):
        monkeypatch.setattr(scanning, "steps_to_repay", lambda _: from_step)
        settings = inputs(**optimizer.settings, nudge=0.01)
        return fit_line(LineStep(optimizer, batch_size > 1), x, y, Input([2, 3]), settings, batch_size, 3).lines.value

    plain = lines(np.inf)
    assert not compiled
    assert np.array_equal(lines(500), plain)
    assert compiled


MATRIX = np.random.default_rng(1).normal(size=(4, 4)) / 3
STEPS = {
    "a swap": lambda a, b, row: (b, a, a + row),
    "one value for both": lambda a, b, row: (*[a * 0.5 + row] * 2, b),
    "a view of the old state": lambda a, b, row: (b[::-1], a * 0.5 + row, a[1:]),
    "the old state read late": lambda a, b, row: (a * 0.5 + row, (a * 0.5 + row) * np.tanh(a), a),
    "a product into its own operand": lambda a, b, row: (np.tanh(a @ MATRIX) @ MATRIX + row, b, a @ MATRIX),
    "joined parts": lambda a, b, row: (np.concatenate([np.sin(b[:2]), np.cos(row[2:])]), a - row, np.sin(b[:2]) * 2),
    "a part joined twice": lambda a, b, row: (np.concatenate([a[:2] + row[:2]] * 2), b, np.concatenate([a, b * 2])),
    "joined across": lambda a, b, row: (np.concatenate([(a[:2, None] * row[:2]).T.ravel(), b])[:4], np.sin(a), b),
    "a comparison": lambda a, b, row: (np.where(a > row, row, a + 1), b * (a > 0), a > b),
}


@pytest.mark.parametrize("name", STEPS)
def test_reusing_buffers_changes_no_value(name):
    def step(state, row):
        a, b, output = STEPS[name](*state, row)
        return (a, b), output

    a, b, *rows = np.random.default_rng(0).normal(size=(9, 4))
    state, outputs = (a, b), []
    for row in rows:
        state, output = step(state, row)
        outputs.append(output)
    last, recorded = cellgrad.scan(step, (Input(a), Input(b)), Input(rows))
    assert isinstance(recorded, Recorded)
    assert np.array_equal(recorded.value, outputs)
    assert np.array_equal([part.value for part in last], state)
