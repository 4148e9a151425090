"""Each "Try this" of recurrence.xlsx, typed in and recalculated; and its numbers against plain loops."""

import math

import numpy as np
import pytest
from support import close, recalculated, typed_into
from trying import tries


def along(seen, name, index=0):
    """The numbers in the row that has this name, without the one that a run starts from."""
    named = sorted(cell for cell, words in seen.values.items() if (cell[0], words) == (seen.sheet, name))
    _, row, left = named[index]
    first = min(cell[2] for cell, words in seen.values.items() if cell[0] == seen.sheet and words == "time t")
    start = first + (2 if seen.sheet == "Learned" else 3)
    cells = (seen.values.get((seen.sheet, row, column)) for column in range(max(start, left), 30))
    return [cell for cell in cells if isinstance(cell, int | float)]


def plain_states(weights, presses):
    """`weights` has W, U and b for each step."""
    states = [0]
    for (on_input, on_state, bias), press in zip(weights, presses, strict=True):
        states.append(math.tanh(on_input * press + on_state * states[-1] + bias))
    return np.array(states[1:])


def nudged_slopes(error, weights):
    nudges = 1e-6 * np.eye(weights.size).reshape(-1, *weights.shape)
    return np.reshape([(error(weights + one) - error(weights - one)) / 2e-6 for one in nudges], weights.shape)


@tries("recurrence.xlsx", "Unrolled")
def test_a_weak_loop_lets_a_press_fade_and_none_forgets_it_at_once(lesson):
    seen = lesson.before, lesson.after(0.5), lesson.after(0)
    assert along(lesson.before, "lamp y") == [1, 1, 1, 1, -1, -1, -1, 1, 1, 1]
    for one, loop in zip(seen, (2, 0.5, 0), strict=True):
        assert along(one, "state h") == close(list(plain_states([(4, loop, 0)] * 10, along(one, "press x"))))
    assert along(seen[1], "state h")[:4] == pytest.approx([1, 0.46, 0.23, 0.11], abs=0.005)
    assert along(seen[2], "state h")[1:4] == [0, 0, 0]
    assert [one.numbers[1] for one in seen] == [10, 3, 3]


@tries("recurrence.xlsx", "Through time")
def test_delta_vanishes_through_a_weak_loop_and_a_saturated_one_and_otherwise_explodes(lesson):
    seen = lesson.before, lesson.after(1), lesson.after(2), lesson.after(2, 0)
    deltas = [along(one, "δ = ∂E/∂z") for one in seen]
    assert [one[0] / one[-1] for one in deltas] == pytest.approx([0.0011, 0.09, 0.0009, 128], rel=0.05)
    assert seen[-1].numbers == [8, -2, 1, -256]
    for one, loop in zip(seen, (0.5, 1, 2, 2), strict=True):
        presses = along(one, "press x")
        shares = nudged_slopes(
            lambda weights, presses=presses: (plain_states(weights, presses)[-1] - 1) ** 2,
            np.tile([1.0, loop, 0], (8, 1)),
        )
        for name, share in zip("WUb", shares.T, strict=True):
            assert along(one, f"share for {name}") == pytest.approx([*share, share.sum()], rel=1e-6, abs=1e-8)


@tries("recurrence.xlsx", "Learned")
def test_it_learns_a_memory_only_from_presses_that_need_one(lesson):
    busy = lesson.after(-1, -1, 1)
    assert lesson.before.numbers == [0.733, 0.012, 1.54, 0.5, 12, 12]
    assert 0 not in along(busy, "press x")
    assert (busy.numbers[1], busy.numbers[-2]) == (0.002, 3)
    assert abs(busy.numbers[2]) < 0.1
    for seen in (lesson.before, busy):
        presses, lamp = along(seen, "press x"), along(seen, "lamp y")

        def error(weights, presses=presses, lamp=lamp):
            return np.mean((plain_states([weights] * 8, presses) - lamp) ** 2)

        weights = np.array([0.5, 0, 0])
        for _ in range(60):
            weights = weights - 0.5 * nudged_slopes(error, weights)
        assert seen.area("D12:D14").ravel() == pytest.approx(weights, abs=1e-6)
        assert along(seen, "h, trained") == pytest.approx(
            plain_states([weights] * 12, along(seen, "new press x")), abs=1e-6
        )


def plain_lstm(table, digits, marks):
    """Its answers, for one sequence or for a column of each."""
    state, memory, answers = 0, 0, []
    for digit, mark in zip(digits, marks, strict=True):
        sums = [
            on_digit * digit + on_mark * mark + bias + on_state * state for on_digit, on_mark, bias, on_state in table
        ]
        let_in, keep, _, let_out = (1 / (1 + np.exp(-one)) for one in sums)
        memory = keep * memory + let_in * np.tanh(sums[2])
        state = let_out * np.tanh(memory)
        answers.append(100 * state)
    return np.array(answers)


@tries("recurrence.xlsx", "LSTM")
def test_the_gates_swap_the_digit_at_a_mark_and_a_leaking_gate_loses_it(lesson):
    marked, leaking = lesson.after(1), lesson.after(1, 1)
    assert along(lesson.before, "RNN says")[:4] == pytest.approx([7] * 4, abs=0.05)
    assert [one.numbers for one in (lesson.before, marked, leaking)] == [[7, 6.9, -4], [3, 3, -4], [3, 0.6, -4]]
    assert along(marked, "input gate i") == pytest.approx(along(marked, "mark m"), abs=0.001)
    assert along(marked, "forget gate f") == pytest.approx(1 - np.array(along(marked, "mark m")), abs=0.001)
    assert along(leaking, "forget gate f")[-1] == pytest.approx(0.73, abs=0.005)
    for seen in (lesson.before, marked, leaking):
        expected = plain_lstm(seen.area("B12:E15"), along(seen, "digit x"), along(seen, "mark m"))
        assert along(seen, "LSTM says") == close(list(expected))


@pytest.mark.parametrize("lesson", [("recurrence.xlsx", "LSTM")], indirect=True)
def test_no_tuning_rescues_one_rnn_unit_but_two_units_hold_the_digit(lesson):
    random = np.random.default_rng(0)
    digits, marks = random.integers(-9, 10, (12, 200)), (random.random((12, 200)) < 0.15) * 1.0
    marks[0] = 1
    wanted = np.take_along_axis(digits, np.maximum.accumulate(marks.astype(int) * np.arange(12)[:, None]), 0)

    def one_unit(weights):
        """The mean miss of each row of weights."""
        (on_digit, on_mark, bias, on_state), state, misses = weights.T[..., None], 0, 0
        for digit, mark, target in zip(digits, marks, wanted, strict=True):
            state = np.tanh(on_digit * digit + on_mark * mark + bias + on_state * state)
            misses += np.abs(100 * state - target).mean(axis=1) / 12
        return misses

    best = lesson.before.area("B21:E21")[0].astype(float)
    for spread in np.geomspace(2, 0.002, 30):
        tried = np.vstack([best, best + spread * random.normal(size=(200, 4)) * [0.02, 0.1, 0.1, 1]])
        best = tried[one_unit(tried).argmin()]
    assert one_unit(best[None])[0] == pytest.approx(4.2, abs=0.1)
    assert np.abs(wanted).mean() == pytest.approx(4.8, abs=0.05)
    assert np.abs(plain_lstm(lesson.before.area("B12:E15"), digits, marks) - wanted).mean() < 0.03

    # A mark saturates one unit and frees the other, so their sum is the new digit or the old one.
    fresh, kept, answers = 1, 0, []
    for digit, mark in zip(digits, marks, strict=True):
        fresh, kept = np.tanh(0.01 * digit + 20 - 20 * mark), np.tanh(fresh + kept - 1 + 20 * mark)
        answers.append(100 * (fresh + kept - 1))
    assert np.abs(answers - wanted).mean() < 0.04


@pytest.mark.libreoffice
@pytest.mark.slow
def test_the_largest_numbers_allowed_give_no_error_cell(built, tmp_path):
    changes = {("LSTM", row, column): -50 for row in (12, 13, 15, 21) for column in range(2, 6)}
    changes |= {("LSTM", 7, 9): 9, ("Learned", 9, 4): 1e6, ("Through time", 7, 4): 50, ("Unrolled", 6, 4): -50}
    path = typed_into(built / "recurrence.xlsx", changes, tmp_path / "a.xlsx")
    (result,) = recalculated(path, engine="libreoffice")
    words = [value for sheet in result.values for value in sheet if isinstance(value, str)]
    assert not [one for one in words if one.startswith(("#", "Err", "✗"))]
    assert result.value("Learned", 3, 2).startswith("The first update sees")
