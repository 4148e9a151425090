"""One checker, by central differences, for every derivative: the table's, the stated ones, and whole networks'."""

import numpy as np
import pytest
from support import FLOWERS, assert_proved, assert_slopes

import cellgrad
from cellgrad.engine import operations
from cellgrad.engine.operations import Operation
from cellgrad.engine.symbols import Input, Symbol, apply
from cellgrad.maths.activations import ACTIVATIONS
from cellgrad.maths.losses import LOSSES, Loss
from cellgrad.maths.network import Network, forward, score
from cellgrad.maths.optimizers import OPTIMIZERS
from cellgrad.maths.training import Examples, Stopping, Trainer

DERIVED = {name: one for name, one in vars(operations).items() if isinstance(one, Operation) and one.derivatives}


def check(function, **arrays):
    """The function's results count unequally, so that no wrong slope can cancel another."""

    def total(**arrays):
        results = function(**arrays)
        return np.sum(results * np.cos(1 + np.arange(results.size)).reshape(results.shape))

    assert_slopes(total, arrays, cellgrad.grad(total, list(arrays))(**arrays))


@pytest.mark.parametrize("name", DERIVED)
@pytest.mark.parametrize("shapes", [[(2, 3)] * 3, [(3,), (2, 3), (2, 1)], [(2, 1, 3), (4, 3), ()]], ids=str)
def test_every_derivative_in_the_table(name, shapes):
    operation, random = DERIVED[name], np.random.default_rng(len(name))
    fixed = {"IF": {0: np.array([True, False, True])}, "INDEX": {1: np.array(2)}}.get(name, {})
    places = range(2 if name == "INDEX" else len(operation.derivatives))
    low = 0.2 if name in ("RAISE", "SQUARE_ROOT", "LOGARITHM", "COMMON_LOGARITHM", "DIVIDE") else -2

    def function(**arrays):
        operands = [fixed.get(place, arrays.get(f"x{place}")) for place in places]
        is_traced = any(isinstance(operand, Symbol) for operand in operands)
        return apply(operation, *operands) if is_traced else np.asarray(operation.function(*operands))

    check(function, **{f"x{place}": random.uniform(low, 2, shapes[place]) for place in places if place not in fixed})


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_every_activations_stated_slope(name):
    check(lambda sums: ACTIVATIONS[name].function(sums), sums=np.random.default_rng(0).normal(size=(4, 3)))


@pytest.mark.parametrize(("left", "right"), [((3,), (3, 2)), ((2, 3), (3,)), ((4, 2, 3), (3, 5)), ((2, 3), (4, 3, 2))])
@pytest.mark.parametrize("order", "CF")
def test_a_matrix_products_stated_slopes(left, right, order):
    random = np.random.default_rng(0)
    check(lambda a, b: a @ b, a=random.normal(size=left), b=np.asarray(random.normal(size=right), order=order))


@pytest.mark.slow
def test_a_new_loss_is_its_forward_function_alone(tmp_path, monkeypatch):
    def huber(target, prediction):
        miss = np.abs(prediction - target)
        return np.mean(np.where(miss < 0.5, miss**2 / 2, (miss - 0.25) / 2), axis=-1)

    monkeypatch.setitem(LOSSES, "huber", Loss("huber", huber, "mean huber(p − y)", "numbers", "linear"))
    for target, measure in (("species", "train_accuracy"), ("height cm", "train_r2")):
        result = cellgrad.train(FLOWERS, target, loss="huber", epochs=12, output=tmp_path / f"{target}.xlsx")
        assert result.scores[measure] > 0.6
    assert_proved(*tmp_path.iterdir())


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize("activation", ACTIVATIONS.values(), ids=ACTIVATIONS)
def test_back_propagation_matches_central_differences(activation, loss):
    random = np.random.default_rng([len(activation.name), len(loss.name)])
    sizes = (*random.integers(2, 5, 3).tolist(), 3)
    network = Network(sizes, (activation, activation, ACTIVATIONS[loss.output_activation]))
    trainer = Trainer(network, loss, OPTIMIZERS["sgd"], {"l1": 0.01, "l2": 0.02}, (0.2, 0.3))
    classes = random.integers(3, size=5)
    targets = np.eye(3)[classes] if loss.compares == "classes" else random.uniform(0.5, 2, (5, 3))
    examples = Examples(
        random.normal(size=(5, sizes[0])),
        classes[:, None] if loss.name.startswith("sparse") else targets,
        (random.random((5, sizes[1])), random.random((5, sizes[2]))),
    )
    weights = random.normal(scale=0.7, size=network.parameter_count)

    def total(weights):
        layers = network.layers(weights)
        passes = forward(layers, examples.inputs, trainer.dropouts(examples))
        return score(layers, loss, examples.targets, passes).losses.mean() + trainer.penalty(weights)

    assert_slopes(total, {"weights": weights}, {"weights": trainer.gradient(Input(weights), examples)[1].value})


def test_early_stopping_waits_its_patience_and_stays_stopped():
    state, running = Stopping(), []
    for loss in (3, 2, 2.5, 1, 1, 1.5, 0.1):
        state = state.after(np.float64(loss), 2)
        running.append(state.running)
    assert running == [1, 1, 1, 1, 1, 0, 0]
