"""Each "Try this" of depth.xlsx, typed in and recalculated, against plain loops and complex-step slopes."""

import numpy as np
import pytest
from support import recalculated, typed_into
from trying import tries

TINY = 1e-30
DAYS, MELTS = np.array([-2, -1, 1, 2]), np.array([0, 0, 1, 1])


def squash(z):
    return 1 / (1 + np.exp(-z))


LAYERS = (lambda a, z: squash(z), lambda a, z: z * (z.real > 0), lambda a, z: a + squash(z))


def slopes_by_layer(layer, w):
    def last_output(nudged):
        a = 1 + 0j
        for number in range(9):
            a = (layer(a, w * a) if number else a) + TINY * 1j * (number == nudged)
        return a

    return [last_output(nudged).imag / TINY for nudged in range(9)]


def trained(layer, w, b, rate):
    """The last chances, and how far each weight has moved."""

    def chances(weights):
        a = DAYS
        for number in range(7):
            a = layer(a, weights[number] * a + weights[8 + number])
        return squash(weights[7] * a + weights[15])

    def loss(weights):
        return -np.mean(np.log(np.where(MELTS, chances(weights), 1 - chances(weights))))

    weights = np.repeat([w, b], 8)
    for _ in range(20):
        weights = weights - rate * np.array([loss(weights + nudge).imag / TINY for nudge in TINY * 1j * np.eye(16)])
    return chances(weights), np.abs(weights[:8] - w)


@tries("depth.xlsx", "Vanishing")
@pytest.mark.slow
def test_no_weight_tried_saves_the_sigmoids_and_relu_needs_one_near_one(lesson):
    seen = {1: lesson.before} | {w: lesson.after(w) for w in (0.5, 2, -1)}
    for w, one in seen.items():
        for layer, row in zip(LAYERS, (11, 16, 22), strict=True):
            assert one.area(f"D{row}:L{row}")[0] == pytest.approx(slopes_by_layer(layer, w), rel=1e-9)
    sigmoids, relus, skips = np.array([one.numbers[1:] for one in seen.values()]).T
    assert sigmoids.argmax() == 2
    assert sigmoids.max() < 2e-5
    assert relus.tolist() == [1, 0.0039, 256, 0]
    assert 0.3 < skips.min() < skips.max() < 2


@tries("depth.xlsx", "Learning")
def test_a_larger_rate_does_not_save_the_sigmoids_but_factors_near_one_do(lesson):
    seen, faster, steeper = lesson.before, lesson.after(2), lesson.after(2, 4, -2)
    runs = [(seen, kind, (1, 0, 0.4)) for kind in range(3)] + [(faster, 0, (1, 0, 2)), (steeper, 0, (4, -2, 2))]
    for one, kind, start in runs:
        chances, moves = trained(LAYERS[kind], *start)
        assert one.area("H8:K10")[kind] == pytest.approx(chances, rel=1e-7)
        assert one.area("D15:K17")[kind] == pytest.approx(moves, rel=1e-6)
    assert seen.numbers[:3] == [0.693, 0.125, 0.165]
    assert (faster.numbers[0], steeper.numbers[0]) == (0.693, 0.118)
    assert seen.area("D15").item() < seen.area("K15").item() / 1000


def test_a_chain_that_takes_ln_0_gets_words_and_leaves_the_others_their_numbers(built, tmp_path):
    (result,) = recalculated(typed_into(built / "depth.xlsx", {("Learning", 9, 4): 9}, tmp_path / "a.xlsx"))
    assert "0.693 with sigmoids, undefined with ReLUs and 0.165 with skips. A chance" in result.value("Learning", 3, 2)


@tries("depth.xlsx", "Vanishing")
def test_a_faint_gradient_does_not_read_as_a_dead_one(lesson):
    assert lesson.after(0.3, said=False).numbers[2] == pytest.approx(0.3**8, rel=0.05)
