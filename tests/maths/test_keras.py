"""Against values recorded from real Keras, in float64."""

import numpy as np
import pytest
from support import KERAS, close

import cellgrad
from cellgrad.engine.symbols import Input
from cellgrad.maths.activations import ACTIVATIONS
from cellgrad.maths.losses import LOSSES
from cellgrad.maths.network import Layer, Network, flatten
from cellgrad.maths.optimizers import OPTIMIZERS
from cellgrad.maths.training import Examples, Trainer


def test_every_loss_and_optimizer_has_a_recording():
    assert set(KERAS["losses"]) == set(LOSSES)
    assert {run["name"] for run in KERAS["optimizers"]} == set(OPTIMIZERS)


@pytest.mark.parametrize("name", LOSSES)
def test_a_loss_and_its_gradient(name):
    for case in KERAS["losses"][name]:
        target, prediction, loss = np.array(case["target"], float), np.array(case["prediction"]), LOSSES[name].function
        assert loss(target, prediction) == close(np.array(case["per_row"]))
        slope = cellgrad.grad(lambda y, p, loss=loss: np.mean(loss(y, p)), "p")
        assert slope(target, prediction) == close(np.array(case["gradient"]))


@pytest.mark.parametrize("run", KERAS["optimizers"], ids=lambda run: f"{run['name']} {run['settings']}")
def test_fifty_steps_of_an_optimizer(run):
    optimizer = OPTIMIZERS[run["name"]]
    if "momentum" in run["settings"]:
        optimizer = optimizer.with_momentum(run["settings"]["momentum"])
    settings, weights = {**optimizer.settings, **run["settings"]}, np.array(run["start"])
    state = optimizer.start(3, settings)
    assert len(run["weights"]) == 50
    for expected in run["weights"]:
        step, state = optimizer.update(2 * np.array(run["curvature"]) * (weights - run["centre"]), state, settings)
        weights = weights - step
        assert weights == close(np.array(expected))


@pytest.mark.parametrize("case", KERAS["networks"], ids=lambda case: case["loss"])
def test_a_networks_loss_and_gradients(case):
    def flat(*names):
        return flatten(
            [Layer(*map(np.array, pair), None) for pair in zip(*(case[name] for name in names), strict=True)]
        )

    sizes = (len(case["kernels"][0]), *map(len, case["biases"]))
    network = Network(sizes, tuple(ACTIVATIONS[name] for name in case["activations"]))
    weights, settings = flat("kernels", "biases"), {"l1": case["l1"], "l2": case["l2"]}
    examples = Examples(*(np.array(case[name], float) for name in ("inputs", "targets")))
    trainer = Trainer(network, LOSSES[case["loss"]], OPTIMIZERS["sgd"], settings)
    worked, gradient = trainer.gradient(Input(weights), examples)
    assert worked.losses.value.mean() + trainer.penalty(weights) == close(case["value"])
    assert gradient.value == close(flat("kernel_gradients", "bias_gradients"))
