"""`grad` and `scan`, alone, nested and under `trace`."""

import numpy as np
import pytest
from networks import draw, read, retyped
from openpyxl.utils import coordinate_to_tuple
from support import ENGINES, all_cells, assert_proved, assert_slopes, close, recalculated

import cellgrad
from cellgrad import InputError


def cubes(x, y, scale=1.0):
    return scale * np.sum(x**3 * y)


def test_grad_gives_plain_arrays_and_a_dict_for_a_list():
    x, y = np.array([1, 2]), np.array([3.0, -1.0])
    slope, slopes = cellgrad.grad(cubes, "x")(x, y), cellgrad.grad(cubes, ["y", "scale"])(x, y=y)
    assert (type(slope), slope.tolist()) == (np.ndarray, [9, -12])
    assert {name: (type(one), one.tolist()) for name, one in slopes.items()} == {
        "y": (np.ndarray, [1, 8]),
        "scale": (np.ndarray, -5),
    }


def test_grad_of_grad_keeps_the_two_variables_apart():
    assert cellgrad.grad(cellgrad.grad(cellgrad.grad(cubes, "x"), "x"), "x")(2.0, 5.0) == 30
    assert cellgrad.grad(cellgrad.grad(cubes, "x"), "y")(2.0, 5.0) == 12
    assert cellgrad.grad(lambda x: x * cellgrad.grad(lambda y: x + y, "y")(x), "x")(3.0) == 1
    assert cellgrad.grad(lambda x: cellgrad.grad(lambda y: x * y * y, "y")(2.0), "x")(3.0) == 4


def test_one_array_given_twice_has_two_gradients():
    result = cellgrad.trace(lambda x: cellgrad.grad(cubes, "x")(x, x), x=[2.0])
    assert result.values["result"].tolist() == [24]


def recurrent(x, gains, W):
    def step(state, row):
        h = cellgrad.name(np.tanh(row["x"] + row["gain"] * state["h"] @ W), "h")
        total, count = state["sums"]
        return {"h": h, "sums": (total + h, count + 1)}, (h.max(), None)

    last, (largest, _) = cellgrad.scan(step, {"h": np.zeros(len(W)), "sums": (0.0, 0)}, {"x": x, "gain": gains})
    return np.sum(last["sums"][0] / last["sums"][1]) + np.mean(largest**2)


def by_hand(x, gains, W):
    states = [np.zeros(len(W))]
    for row, gain in zip(x, gains, strict=True):
        states.append(np.tanh(row + gain * states[-1] @ W))
    return np.mean(states[1:], axis=0).sum() + np.mean(np.max(states[1:], axis=1) ** 2)


def rows_of(addresses):
    return [{coordinate_to_tuple(address.split("!")[1])[0] for address in step} for step in addresses]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_a_long_scan_and_its_gradient_have_a_row_per_step_and_follow_new_inputs(engine, tmp_path):
    first, second = (draw(seed, x=(160, 3), gains=(160,), W=(3, 3)) for seed in (0, 1))
    slope = cellgrad.grad(recurrent, ["x", "W"])
    result = cellgrad.trace(lambda **arrays: {"loss": recurrent(**arrays), "slope": slope(**arrays)}, **first)
    result.to_excel(path := tmp_path / "a.xlsx")
    for name in ("h", "∂/∂h"):
        rows = rows_of(result.cells[name])
        assert {len(row) for row in rows} == {1}
        assert [min(row) for row in rows] == sorted(set().union(*rows))
        assert len(rows) == 160
    (sheets,) = recalculated(retyped(result, path, **second), engine=engine)
    assert read(sheets, result, "loss") == close(by_hand(**second))
    assert_slopes(by_hand, second, {name: read(sheets, result, f"slope {name}") for name in ("x", "W")}, most=20)


def test_scan_and_its_gradient_on_plain_arrays():
    arrays = draw(0, x=(7, 3), gains=(7,), W=(3, 3))
    assert recurrent(**arrays) == close(by_hand(**arrays))
    assert_slopes(by_hand, arrays, cellgrad.grad(recurrent, list(arrays))(**arrays))


@pytest.mark.parametrize("shape", [(9, 2), (9, 3, 2)])
def test_a_loops_weights_get_one_sum_over_time(shape, tmp_path):
    def loss(x, W):
        return np.sum(cellgrad.scan(lambda h, row: (np.tanh((h + row) @ W), None), np.zeros(shape[1:]), x)[0])

    arrays = draw(0, x=shape, W=(2, 2))
    result = cellgrad.trace(cellgrad.grad(loss, "W"), **arrays)
    result.to_excel(path := tmp_path / "a.xlsx")
    assert_proved(path)
    assert_slopes(loss, arrays, {"W": result.values["result"]})
    assert sum("SUMPRODUCT" in str(cell) for cell in all_cells(path).values()) == arrays["W"].size


def test_scans_nest(tmp_path):
    def nested(x, decay):
        def outer(total, row):
            last, _ = cellgrad.scan(lambda state, cell: (np.sin(decay * state + cell), None), total, row)
            return last, last

        return cellgrad.scan(outer, 0.0, x)[1].sum()

    def looped(x, decay):
        states = [0.0]
        for cell in x.flat:
            states.append(np.sin(decay * states[-1] + cell))
        return sum(states[4::4])

    arrays = draw(0, x=(3, 4), decay=())
    slope = cellgrad.grad(nested, list(arrays))
    result = cellgrad.trace(lambda **arrays: {"total": nested(**arrays), "slope": slope(**arrays)}, **arrays)
    result.to_excel(tmp_path / "a.xlsx")
    assert_proved(tmp_path / "a.xlsx")
    assert result.values["total"] == close(looped(**arrays))
    assert_slopes(looped, arrays, {name: result.values[f"slope {name}"] for name in arrays})


def test_steps_of_gradient_descent_in_a_scan(tmp_path):
    def descend(w, targets):
        slope = cellgrad.grad(lambda w, target: np.sum((w - target) ** 2), "w")
        return cellgrad.scan(lambda w, target: (w - 0.25 * slope(w, target), w), w, targets)

    result = cellgrad.trace(descend, w=[8.0, 0.0], targets=[0, 2, 4])
    result.to_excel(tmp_path / "a.xlsx")
    assert_proved(tmp_path / "a.xlsx")
    assert result.values["result 1"].tolist() == [3.5, 2.5]
    assert result.values["result 2"].tolist() == [[8, 0], [4, 0], [3, 1]]


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda: cellgrad.grad(3.0, "x"), "grad takes a function"),
        (lambda: cellgrad.grad(cubes, "z"), "no argument 'z'. Choose from: x, y, scale"),
        (lambda: cellgrad.grad(cubes, 0), "no argument 0"),
        (lambda: cellgrad.grad(cubes, "x")(1.0), "missing a required argument: 'y'"),
        (lambda: cellgrad.grad(cubes, "x")("cat", 1.0), "x must be one or more real numbers"),
        (lambda: cellgrad.grad(lambda x: x, "x")([1, 2]), "returns one number"),
        (lambda: cellgrad.grad(lambda x: None, "x")(1), "returns one number"),
        (lambda: cellgrad.scan(None, 0, [1]), "scan takes a function"),
        (lambda: cellgrad.scan(lambda *both: both, 0, ([1], [1, 2])), r"same number in each array.*\[1, 2\]"),
        (lambda: cellgrad.scan(lambda *both: both, 0, []), "scan needs rows"),
        (lambda: cellgrad.scan(lambda state, row: state, 0, [1]), "must return two things"),
        (lambda: cellgrad.name("sums", np.ones(2)), "Give the array first"),
    ],
)
def test_a_misuse_is_explained(misuse, words):
    with pytest.raises(InputError, match=words):
        misuse()


@pytest.mark.parametrize(
    ("curve", "slopes"),
    [
        (lambda x: 1 / (1 + np.exp(-x)), [0, 0.25, 0]),
        (lambda x: (1 + np.exp(-x)) ** -1, [0, 0.25, 0]),
        (lambda x: x / (1 + np.exp(-x)), [0, 0.5, 1]),
        (lambda x: np.exp(-np.exp(-x)), [0, np.exp(-1), 0]),
    ],
)
def test_a_curve_that_has_levelled_off_has_its_slope_though_an_exponential_overflows(curve, slopes):
    found = cellgrad.grad(lambda x: np.sum(curve(x)), "x")(np.array([-800.0, 0, 800]))
    assert found == pytest.approx(slopes)


def test_a_result_that_overflows_is_not_given_a_slope_of_0():
    assert np.isnan(cellgrad.grad(lambda x: np.log(1 + np.exp(x)), "x")(800.0))
