"""Every spelling that `trace` takes gives NumPy's values, whatever is typed in, and the right gradient."""

import inspect
import math

import numpy as np
import pytest
from networks import read, retyped
from numpy.lib.stride_tricks import sliding_window_view
from support import ENGINES, assert_proved, assert_slopes, recalculated

import cellgrad
from cellgrad.engine.symbols import FUNCTIONS, Input

# a, b, p (positive), mask and whole are m × n; v and u are vectors of n and m; w is n × k; t is k × m × n;
# s has no axes; one is 1 × 1; z is a vector with zeros in it; tokens count up to m, and labels up to n.
SPELLINGS = """
a + b; a - v; 2 - a; a * u[:, None]; a / p; 1 / p; -a; +a; s * a; one + a; s + one; a + [1.5] * len(v); a - (b - v)
np.reciprocal(p); np.square(a); np.sqrt(p); np.exp(a); np.log(p); np.log10(p); np.log2(p); np.log1p(p); np.expm1(a)
np.exp2(a); np.tanh(a); np.sin(a); np.cos(a); np.tan(a / 4); np.arctan(a); np.sinh(a); np.cosh(a); np.hypot(a, b)
abs(a); np.sign(a); np.floor(3 * a); np.ceil(3 * a); np.trunc(3 * a); (3 * a).astype(int); whole.astype(bool)
np.logaddexp(a, b); np.logaddexp(0, z); np.logaddexp(a, -np.inf); erf(a); np.maximum(a, b); np.minimum(0.1, a)
np.clip(a, -0.5, 0.5); a.clip(min=0); np.clip(a, None, v); a * np.float32(0.5); a.astype(float); a**2; -a**2; (-a)**2
a**3; (-p)**-3; p**0.5; p**-1.5; p**(1 / 3); a**1; z**0; 2**a; (2**s)**2; p**b; (-2.0)**whole
z[:, None] ** np.arange(4); z[:, None] ** whole[0]; whole**whole; (0 * p) ** (p + 1); p ** np.array(2.0)
p[..., None] ** [0.2, 1]; a > b; a >= 0; a < v; whole <= 1; whole == 1; whole != 1; (a > 0) + (a > 1); (a > 0) * (b > 0)
(a > 0) * 1.0; (a > 0) + 1; (a > 0) + 0.0; (a > 0) == mask; mask > 0.5; mask / 2; mask - a; mask**2; np.maximum(mask, a)
~mask; mask & (a > 0); mask | (a > 0); mask ^ (a > 0); np.logical_and(whole, mask); np.logical_or(whole, a > 0)
np.logical_not(whole); np.logical_xor(whole, mask); mask.sum(); mask.sum(0); (a > 0).mean(1); mask.var(0)
mask.cumsum(1); mask.astype(int) + mask; mask @ mask.T; mask @ w; np.dot(mask, w > 0)
np.einsum("ij,ij->i", mask, a > 0); np.diff(mask); mask.max(0) + mask.max(); ~mask.min(1); abs(mask) + abs(mask)
np.minimum(mask, a > 0); np.where(mask, a > 0, b > 0) * 1.0; mask.all(0) * 1.0; np.concatenate([mask, a]).sum(0)
np.pad(mask, 1).sum(1); np.pad(mask, 1) * 1.0; mask.argmax(1); np.where(a > 0, a, b); np.where(mask, s, 0)
np.where(whole, a, 2); np.where(np.tri(*a.shape), a, b); np.where(s > 0, a, v); np.where(a > 0, np.log(a), 0)
np.where(a < 0, a, np.sqrt(a) * s); np.where(whole != 0, a / whole, 0)
np.where(a > 0, np.where(np.log(a) > 0, np.sqrt(np.log(a)), a**1.5), 1); np.where(a > 0, np.sqrt(a) * np.sqrt(a), 0)
np.where(b > 0, np.sqrt(b), 0) + np.where(b > 1, np.sqrt(b), 1)
np.where(np.arange(len(v)) > 0, np.sqrt(np.append(-1, p[0, 1:])), v); softmax(a + np.triu(np.full(a.shape, -np.inf), 1))
softmax(np.where(mask | (np.arange(len(v)) == 0), a, -np.inf))
np.pad(a, ((0, 0), (1, 1)), constant_values=-np.inf).max(1); np.maximum(a, -np.inf); np.clip(a, -np.inf, np.inf)
a.sum(); np.sum(a, keepdims=True); a.sum(0); a.sum(-1, keepdims=True); t.sum((0, -1)); t.sum(-2); s.sum(); one.sum(0)
a.sum(()); a[:0].sum(0) + v; (a * b).sum(0); (a * v).sum(1); (t**2).sum((1, 2)); abs(a).sum(1); sum(a)
a[::-1, ::2].sum(1); a.mean(); t.mean((0, 1), keepdims=True); one.mean(1); whole.mean(0); a.max(); np.amax(t, 1)
a.min(0); np.amin(t, (0, 2)); s.max(); p.prod(0); mask.all(); whole.all(1); mask.any(0); np.any(whole, keepdims=True)
a.var(); t.var(-1, ddof=1); a.std(0); a.argmax(); a.argmax(0); t.argmin(-2, keepdims=True); whole.argmax(1)
one.argmin(0); np.linalg.norm(a); np.linalg.norm(a, axis=0, keepdims=True); np.linalg.norm(v, 2)
np.linalg.norm(a, 1, 1); np.linalg.norm(a, "fro"); a.cumsum(); np.cumsum(t, -2); p.cumprod(1); s.cumsum(); np.diff(a)
np.diff(a, 1, 0); np.diff(v, 2); a.trace(); np.trace(t, 1); a @ w; a @ v; u @ a; v @ v; t @ w; a.T @ b; a @ a.T
t @ t.mT; u @ t; t @ v; one @ one; u[:, None] @ v[None]; whole @ w; np.ones((2, len(u))) @ a; a @ np.eye(len(v))
a @ np.arange(len(v)); a.dot(w); np.dot(s, a); np.dot(a, t.mT); np.vecdot(t, a); np.tensordot(t, a)
np.tensordot(t, w, (0, -1)); np.tensordot(u, v, 0); np.inner(a, b); np.inner(s, v); np.outer(u, a[:2])
np.einsum("ij,jk", a, w); np.einsum("...j,jk->...k", t, w); np.einsum("ii", a @ b.T); np.einsum("i,ij,j->", u, a, v)
np.einsum("kij->jk", t); np.einsum("ij,ij->ij", a, one); np.einsum("ij,kl->", a, w); np.einsum(",i", s, v)
np.convolve(v > -9, u > -9) * 1.0; np.correlate(v > -9, u > -9, "full") * 1.0
np.convolve(v, u); np.convolve(u, v, "same"); np.convolve(v, z, "valid"); np.correlate(v, u, "same")
np.correlate(z, a.ravel()); np.correlate(u, v, "same"); np.correlate(z, v, "full"); np.convolve(v, [1, -1]); a.T; t.mT
t.transpose(2, 0, 1); np.transpose(t, (1, 0, 2)); np.matrix_transpose(t); t.swapaxes(0, -1); np.moveaxis(t, 0, -1)
a.reshape(-1); t.reshape(len(t), -1); np.reshape(a, (1, -1, 1)); a.T.reshape(a.shape, order="F"); one.reshape(())
a.T.ravel(); a.flatten("F"); a.copy(); one.squeeze(); np.expand_dims(a, -2); np.atleast_1d(s); np.atleast_2d(v)
np.broadcast_to(v, t.shape); a.diagonal(); np.diag(v); np.diag(a, 1); np.tril(a); np.triu(t, 1); np.flip(t, 1)
np.fliplr(a); np.flipud(a); np.rot90(a); np.roll(a, -1, 1); a.repeat(2, 0); np.tile(v, (2, 2)); np.delete(a, 0, 1)
sliding_window_view(a, (2, 2)).max((2, 3)); np.concatenate([a, b], -1); np.concatenate([a[:0], b])
np.stack([s, 1.0, v[0]]); np.hstack([v, s]); np.vstack([a, v]); np.column_stack([u, a]); np.append(a, s)
np.append(a, b, 0); np.split(a, [1], 1)[1]; np.array_split(v, 2)[0]; np.hsplit(a, [1])[0]; np.vsplit(a, [1])[1]
np.pad(a, 1); np.pad(v, (2, 1), "reflect"); np.pad(a, 1, "edge"); np.pad(v, 3, "wrap"); a[0]; a[-1, -1]; a[::-1, 1:]
t[..., None, 0]; a[[0, 0, 1]]; v[np.arange(len(v)) != 1]; a.take([1, 0], 1); np.take(a, 2); a[tokens]; u[tokens]
a[tokens[0]]; t[:, tokens]; t[..., labels]; t[0, tokens, ::-1]; a[np.arange(len(a)), labels]; a[tokens[:, None]]
v[whole.clip(0, 1)]; np.exp(a)[tokens]; np.take(a, labels, -1); np.take_along_axis(a, labels[:, None], 1)
np.take_along_axis(a, a.argmax(0, keepdims=True), 0); v[v.argmin()]; one[0 * tokens]
(labels[:, None] == np.arange(len(v))) @ w; np.zeros_like(a) + b; np.ones_like(v) * s; np.full_like(a, 2.5) * b
np.full_like(a, s); np.zeros_like(mask) | mask; a / np.size(a, 0) * np.ndim(a) + np.shape(a)[1]; np.ones_like(v)
"""
CASES = [case.strip() for case in SPELLINGS.strip().replace("\n", ";").split(";")]
PACKS = [CASES[start : start + 30] for start in range(0, len(CASES), 30)]
FRACTIONS = ["a", "b", "p", "v", "u", "w", "t", "s", "one", "z"]
# Short sums are written out, and long ones become ranges.
SIZES = {"short": (3, 5), "long": (10, 13)}


def softmax(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def erf(x):
    """Stands in for SciPy's ufunc, which NumPy hands on by its name."""
    return np.vectorize(math.erf)(x) if isinstance(x, np.ndarray) else FUNCTIONS["erf"](x)


def arguments(size, seed):
    (m, n), k = np.random.default_rng(1).choice(range(*SIZES[size]), 2, replace=False), 2
    random = np.random.default_rng(seed)
    shapes = {"a": (m, n), "b": (m, n), "v": n, "u": m, "w": (n, k), "t": (k, m, n), "s": (), "one": (1, 1)}
    return {name: random.normal(size=shape) for name, shape in shapes.items()} | {
        "p": random.uniform(0.5, 1.5, (m, n)),
        "z": random.permutation([0, 0, -1.5, 2]),
        "mask": random.random((m, n)) < 0.4,
        "whole": random.integers(0, 3, (m, n)),
        "tokens": random.integers(0, m, 4),
        "labels": random.integers(0, n, m),
    }


def results_of(cases):
    compiled = {case: compile(case, case, "eval") for case in cases}
    names = {"np": np, "softmax": softmax, "erf": erf, "sliding_window_view": sliding_window_view}

    def results(**arrays):
        with np.errstate(all="ignore"):
            return {case: eval(code, names | arrays) for case, code in compiled.items()}

    return results


def loss_of(cases):
    """Every element has a weight of its own, so that a gradient in the wrong place shows."""
    results = results_of(cases)

    def loss(**arrays):
        parts = results(**arrays).values()
        return sum(np.mean(part * np.cos(np.arange(np.size(part))).reshape(np.shape(part))) for part in parts)

    return loss


@pytest.fixture(scope="module", params=["short", pytest.param("long", marks=pytest.mark.slow)])
def workbooks(request, tmp_path_factory):
    """For each pack: its trace, its file, and a copy with other numbers typed in. The gradients are in them too."""
    folder, made = tmp_path_factory.mktemp("spellings"), []
    first, second = arguments(request.param, 2), arguments(request.param, 3)
    for number, cases in enumerate(PACKS):

        def both(cases=cases, **arrays):
            return results_of(cases)(**arrays) | {"slope": cellgrad.grad(loss_of(cases), FRACTIONS)(**arrays)}

        result, path = cellgrad.trace(both, **first), folder / f"{number}.xlsx"
        result.to_excel(path)
        made.append((result, path, retyped(result, path, **second)))
    return second, *zip(*made, strict=True)


def test_the_stored_values_are_what_the_formulas_give(workbooks):
    assert_proved(*workbooks[2])


@pytest.mark.parametrize("engine", ENGINES)
def test_new_inputs_give_numpys_values_and_slopes(workbooks, engine):
    arrays, results, _, copies = workbooks
    for cases, result, sheets in zip(PACKS, results, recalculated(*copies, engine=engine), strict=True):
        for case, expected in results_of(cases)(**arrays).items():
            found = np.array(read(sheets, result, case))
            assert (found.shape, found.dtype == bool) == (np.shape(expected), expected.dtype == bool), case
            assert 1.0 * found == pytest.approx(1.0 * expected, rel=1e-9, abs=1e-9), case
        slopes = {name: read(sheets, result, f"slope {name}") for name in FRACTIONS}
        assert_slopes(loss_of(cases), arrays, slopes, most=8)


@pytest.mark.parametrize("case", CASES)
def test_the_gradient_on_plain_arrays(case):
    arrays, loss = arguments("short", 4), loss_of([case])
    names = [name for name in FRACTIONS if name in compile(case, case, "eval").co_names] or ["s"]
    assert_slopes(loss, arrays, cellgrad.grad(loss, names)(**arrays), most=12)


def test_every_function_and_method_has_a_case(monkeypatch):
    called, depth = set(), []

    def watched(name, function):
        def call(*arguments, **options):
            called.update([] if depth else [name])  # One that another calls on the way has not been tested.
            depth.append(name)
            try:
                return function(*arguments, **options)
            finally:
                depth.pop()

        return call

    for name, function in FUNCTIONS.items():
        monkeypatch.setitem(FUNCTIONS, name, watched(name, function))
    results_of(CASES)(**{name: Input(array) for name, array in arguments("short", 0).items()})
    assert called == set(FUNCTIONS)
    own = {name for name, _ in inspect.getmembers(Input) if name[0] != "_"}
    methods = (own | set(FUNCTIONS)) & set(dir(np.ndarray)) - {"shape", "ndim", "size"}
    assert [name for name in methods if not any(f".{name}" in case.replace("np.", "") for case in CASES)] == []
