"""The settings of `train` when nobody gives them, chosen so that a table of any size is learned well."""

import numpy as np

from cellgrad.commands.train.run import TrainingPlan, TrainingRun
from cellgrad.commands.train.size import MAX_FORMULAS, epochs_that_fit
from cellgrad.maths.network import Network
from cellgrad.maths.optimizers import Optimizer

_FEW_ROWS = 400
MANY_ROWS = 1600  # From here on a longer, calmer run pays, and a small network can hardly over-fit.
_BRIEF_STEPS, _FEWEST_STEPS, _THOROUGH_STEPS = 200, 100, 6000
_FEWEST_EPOCHS = 10
_NEGLIGIBLE = 0.02  # Of accuracy, or of R².


def default_batch_size(rows: int, network: Network) -> int:
    """About a hundred steps an epoch at most, and few enough cells to show one batch in formulas."""
    return (
        16
        if rows < _FEW_ROWS
        else max(32, min(rows // 100, 512, 100_000 // (network.sizes[0] + 3 * sum(network.sizes[1:]))))
    )


def default_rate(optimizer: Optimizer, rows: int) -> float:
    return optimizer.brisk_rate / (2 if rows >= MANY_ROWS else 1)


def default_l2(rows: int) -> float:
    """A few dozen rows are otherwise learned by heart."""
    return float(f"{0.6 / rows:.2g}") if rows < _FEW_ROWS else 0.0


def default_epochs(plan: TrainingPlan) -> int:
    """The shortest of a few lengths that learns the training rows about as well as a thorough run does.

    The held-out rows have no say, or their score would flatter.
    """
    steps, rows = plan.steps_per_epoch, len(plan.training)
    brief = max(-(-_BRIEF_STEPS // steps), _FEWEST_EPOCHS)
    thorough = max(brief, min(-(-_THOROUGH_STEPS // steps), 100 if rows < MANY_ROWS else 60))
    fitting = epochs_that_fit(plan, MAX_FORMULAS)
    # Weights can explain about this share of any error by memorising, which a new row gains nothing from.
    memorised = min(plan.network.parameter_count / rows / 2, 0.5)
    lengths = {min(brief, fitting), min(thorough, fitting)}
    if rows < MANY_ROWS:
        lengths |= {brief, max(brief, 40), *[-(-brief * 3 // 5)] * (memorised > 0.25 and brief < 40)}
    shorter = sorted(epochs for epochs in lengths if epochs < thorough and epochs * steps >= _FEWEST_STEPS)
    if not shorter:
        return thorough
    settings = {name: value for name, value in plan.settings.items() if name != "patience"}
    trial = TrainingRun(plan._replace(epochs=thorough, settings=settings), record=False)
    if trial.blown_up_at():
        return shorter[0]
    history = trial.loop.history()
    # On a scaled target the mean squared error is 1 − R². A loss in larger units is taken as a share of its start.
    errors = 1 - history["accuracy"] if trial.is_classification else history["loss"] / max(history["loss"][0], 1)
    enough = np.mean(errors[-3:]) + _NEGLIGIBLE
    return next((epochs for epochs in shorter if errors[epochs - 1] * (1 - memorised) <= enough), thorough)
