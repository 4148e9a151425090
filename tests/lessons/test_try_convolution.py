"""convolution.xlsx against plain loops, and each "Try this" typed in and recalculated."""

import numpy as np
import pytest
from support import ENGINES, all_cells, recalculated, typed_into
from trying import tries

import cellgrad

FILE = "convolution.xlsx"


def slid(picture, kernel, stride=1):
    (height, width), size = picture.shape, len(kernel)
    return np.array(
        [
            [
                sum(
                    picture[top + down, left + across] * kernel[down, across] for down, across in np.ndindex(size, size)
                )
                for left in range(0, width - size + 1, stride)
            ]
            for top in range(0, height - size + 1, stride)
        ]
    )


def nudged(error, kernel):
    """Central differences, which are exact for a squared error."""
    nudges = 1e-3 * np.eye(kernel.size).reshape(-1, *kernel.shape)
    return np.reshape([(error(kernel + nudge) - error(kernel - nudge)) / 2e-3 for nudge in nudges], kernel.shape)


def kernel_gradient(picture, kernel, target):
    return nudged(lambda weights: ((slid(picture, weights) - target) ** 2).sum(), kernel)


@tries("convolution.xlsx", "Filter")
def test_the_turned_kernel_finds_the_top_and_bottom_in_place_of_the_sides(lesson):
    before, after = lesson.before, lesson.after(-1, 0, 1)
    for seen in (before, after):
        features = seen.under("feature map Z")
        assert features.tolist() == slid(seen.under("picture X"), seen.under("kernel K")).tolist()
        assert [seen.under("sum", index=index).item() for index in (0, 1)] == [features[2, 0], features[2, 2]]
    assert before.under("feature map Z")[2].tolist() == [3, 3, 0, 0, -3, -3]
    assert after.under("feature map Z").tolist() == before.under("feature map Z").T.tolist()


@tries("convolution.xlsx", "Padding and stride")
def test_padding_invents_edges_and_a_stride_steps_over_one(lesson):
    flat = lesson.after(1)
    for seen in (lesson.before, flat):
        picture, kernel = seen.under("picture X"), seen.under("K, from Filter")
        assert seen.under("plain map").tolist() == slid(picture, kernel).tolist()
        assert seen.under("padded map").tolist() == slid(np.pad(picture, 1), kernel).tolist()
        assert seen.under("strided map").tolist() == slid(np.pad(picture, 1), kernel, 2).tolist()
    assert not flat.under("plain map").any()
    assert flat.under("padded map")[2].tolist() == [3, 0, 0, 0, 0, -3]
    assert flat.under("strided map")[1].tolist() == [3, 0, 0]


@tries("convolution.xlsx", "Pooling")
def test_pooling_forgets_the_place_and_the_maximum_ignores_the_rest(lesson):
    seen = lesson.before, lesson.after(6, 1), lesson.after(6, 1, 0)
    assert [one.numbers for one in seen] == [[6, 3.25], [6, 3.25], [6, 2]]
    features = lesson.before.under("feature map Z", "Filter")
    expected = [[max(0, *features[top : top + 2, left : left + 2].flat) for left in (0, 2, 4)] for top in (0, 2, 4)]
    assert lesson.before.under("A, max pooled").tolist() == expected


@tries("convolution.xlsx", "Gradient")
def test_a_weight_that_touches_only_zeros_stops_learning(lesson):
    blank = lesson.after(0)
    for seen in (lesson.before, blank):
        picture, kernel, target = map(seen.under, ("picture X", "kernel K", "target Y"))
        assert seen.under("∂E/∂K") == pytest.approx(gradient := kernel_gradient(picture, kernel, target), abs=1e-9)
        assert seen.under("new E").item() == pytest.approx(
            ((slid(picture, kernel - 0.01 * gradient) - target) ** 2).sum()
        )
        assert seen.under("new E") < seen.under("error E")
    assert (blank.under("∂E/∂K") == 0).tolist() == [[True, False], [False, False]]


def test_the_kernels_gradient_is_one_sumproduct_of_the_deltas_and_a_window(built):
    cells = all_cells(built / FILE)
    assert [cells["Gradient", row, column] for row in (13, 14) for column in (6, 7)] == [
        f"=SUMPRODUCT($B$13:$D$15,{window})" for window in ("B6:D8", "C6:E8", "B7:D9", "C7:E9")
    ]


@tries("convolution.xlsx", "Learning")
def test_the_hidden_filter_is_found_unless_the_picture_cannot_tell_its_rows_apart(lesson):
    line = lesson.after(0, 1)
    for seen in (lesson.before, line):
        picture, kernel = seen.under("picture X"), np.zeros((3, 3))
        target = slid(picture, seen.under("hidden filter"))
        for _ in range(20):
            kernel -= 0.01 * kernel_gradient(picture, kernel, target)
        assert seen.under("learned K") == pytest.approx(kernel, abs=1e-9)
        assert seen.under("its map Z") == pytest.approx(target, abs=0.06)
        assert seen.numbers[1] <= 0.01
    assert lesson.before.numbers[2] < 0.03
    assert line.under("learned K").round(2).tolist() == [[-1.33, 0, 1.33]] * 3


@pytest.mark.parametrize("engine", ENGINES)
def test_a_rate_that_is_too_large_gets_words(built, tmp_path, engine):
    paths = [
        typed_into(built / FILE, {("Learning", 11, 22): rate}, tmp_path / f"{rate}.xlsx") for rate in (0.05, 10**6)
    ]
    for result in recalculated(*paths, engine=engine):
        assert "blows up" in result.value("Learning", 3, 2)


@pytest.mark.parametrize("seed", range(2))
def test_the_exercises_gradients_with_padding_stride_and_relu(tmp_path, seed):
    key = cellgrad.exercise("convolution", level=3, seed=seed, output=tmp_path).files[1]
    cells = {cell[1:]: value for cell, value in all_cells(key, values=True).items() if cell[0] == "Problem 4"}

    def under(label, size):
        """Each answer has a column for its mark beside it."""
        top, left = next(cell for cell, value in cells.items() if value == label)
        rows = [
            [value for cell, value in cells.items() if cell[0] == top + down and cell[1] >= left]
            for down in range(1, size + 1)
        ]
        return np.array([row[:size] for row in rows])

    picture, kernel, target = under("picture X", 5), under("kernel K", 3), under("target Y", 2)
    bias = under("bias b", 1)

    def error(weights, shift):
        return ((np.maximum(slid(picture, weights, 2) + shift, 0) - target) ** 2).sum()

    assert under("∂E/∂K", 3) == pytest.approx(nudged(lambda weights: error(weights, bias), kernel), abs=1e-9)
    assert under("∂E/∂b", 1) == pytest.approx(nudged(lambda shift: error(kernel, shift), bias), abs=1e-9)
