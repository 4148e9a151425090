"""Large arrays take quick ways to their values, which must be those of their formulas."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support import assert_proved, assert_slopes, close

import cellgrad
from cellgrad.engine import array_loop, strided
from cellgrad.engine.gradients import gradients
from cellgrad.engine.lineage import Recorded
from cellgrad.engine.symbols import Input
from cellgrad.maths.layers import Window, average_pool, convolve, max_pool


def window(size, stride=1, dilation=1, padding=0):
    return Window((size, size), (stride, stride), (dilation, dilation), ((padding, padding),) * 2)


def shared(x):
    windows = sliding_window_view(x, 3, axis=-1)
    return windows[:, :, ::2, ::2].sum(axis=(-1, -2)).sum() * windows


FUNCTIONS = {
    "a convolution": lambda x, k: convolve(x, k, k[:, 0, 0, 0], window(3)),
    "strides": lambda x, k: convolve(x, k, None, window(3, 2)),
    "dilation and padding": lambda x, k: convolve(x, k, None, window(3, 1, 2, 1)),
    "groups": lambda x, k: convolve(x, k[:, :1], None, window(3), 2),
    "pooling that leaves an edge": lambda x, k: max_pool(np.maximum(convolve(x, k, None, window(3)), 0), window(2, 2)),
    "pools that overlap": lambda x, k: max_pool(np.tanh(x), window(3, 2)) + k.sum(),
    "average pooling": lambda x, k: average_pool(x * k[0, 0, 0, 0], window(2, 3)),
    "reversed windows": lambda x, k: sliding_window_view(x, (3, 3), (2, 3))[::-1, :, ::-2, 1:, ::-1] * k[0, 0],
    "windows read twice": lambda x, k: shared(x * k[0, 0, 0, 0]) / 50,
    "a repeat": lambda x, k: np.broadcast_to(x[:, :1], (4, *x.shape))[1:] * k[:3, 0, 0, :1, None, None, None],
    "a stack of products": lambda x, k: np.einsum("ncij,nckj->ncik", x, x * k[0, 0, 0, 0]),
}


@pytest.fixture
def arrays(monkeypatch):
    for module in (strided, array_loop):
        monkeypatch.setattr(module, "WORTHWHILE", 16)
    random = np.random.default_rng(0)
    return {"x": random.normal(size=(2, 2, 7, 8)), "k": random.normal(size=(4, 2, 3, 3)) / 4}


def loss_of(name):
    def loss(x, k):
        results = FUNCTIONS[name](x, k)
        return np.mean(np.sin(results + np.arange(results.size).reshape(results.shape)))

    return loss


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_gradient_is_right_on_arrays_and_compiled(name, order, arrays):
    loss = loss_of(name)
    laid_out = {key: np.copy(value, order) for key, value in arrays.items()}
    assert_slopes(loss, arrays, cellgrad.grad(loss, ["x", "k"])(**laid_out), 20)

    def step(state, _):
        found = gradients(loss(*state), state)
        return tuple(np.copy(part - found[part], order) for part in state), found[state[0]]

    last, recorded = cellgrad.scan(step, tuple(map(Input, laid_out.values())), Input(np.zeros(3)))
    assert isinstance(recorded, Recorded)
    for _ in range(3):
        slopes = cellgrad.grad(loss, ["x", "k"])(**arrays)
        arrays = {key: value - slopes[key] for key, value in arrays.items()}
    assert last[0].value == close(arrays["x"])
    assert last[1].value == close(arrays["k"])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_gradients_formulas_give_its_values(name, arrays, tmp_path):
    cellgrad.trace(cellgrad.grad(loss_of(name), ["x", "k"]), **arrays).to_excel(tmp_path / "a.xlsx")
    assert_proved(tmp_path / "a.xlsx")


def test_a_gradient_through_windows_can_be_derived_again(arrays):
    def size(x, k):
        return np.sum(cellgrad.grad(loss_of("strides"), "x")(x, k) ** 2)

    assert_slopes(size, arrays, cellgrad.grad(size, ["x", "k"])(**arrays), 10)


def test_a_long_chain_of_views_is_not_too_deep():
    def loss(x):
        for _ in range(1200):
            x = x[1:]
        return x.sum()

    assert np.array_equal(cellgrad.grad(loss, "x")(np.ones(3300)), np.arange(3300) >= 1200)


def test_a_compiled_where_drops_what_is_undefined():
    rows = np.random.default_rng(0).normal(size=(2, 5000))
    _, roots = cellgrad.scan(lambda state, row: (state, np.where(row > 0, np.sqrt(row), 0)), Input(0), Input(rows))
    assert np.array_equal(roots.value, np.sqrt(np.maximum(rows, 0)))
