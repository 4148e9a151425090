"""Whether a training workbook has a result at all, and the words for it if not."""

from typing import NamedTuple

import numpy as np

from cellgrad.commands.train.run import TrainingRun
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.views.cut_short import cut_short


class Ending(NamedTuple):
    stopped: Array
    word: Array | str  # For the result cells.
    sentence: Array


def ending_of(trained: TrainingRun, blow_up: str) -> Ending:
    """`blow_up` is the command's account of why the run ended early, if it did."""
    plan, losses = trained.plan, trained.loop.steps.every(lambda stepped: stepped.figures.loss)
    if len(losses) < (steps := plan.epochs * plan.steps_per_epoch):
        return Ending(Input(True), *cut_short(np.sum(np.square(trained.weights)), blow_up, len(losses), steps))
    is_penalised = trained.settings["l1"] + trained.settings["l2"] > 0
    overshoots = np.where(
        is_penalised,
        f"{theme.ALARM} at this learning rate and λ, so nothing here is a result. Make one of them smaller.",
        f"{theme.ALARM} at this learning rate, so nothing here is a result. Try a smaller one.",
    )
    from_the_start = (
        f"{theme.WRONG_MARK} The loss is past its limit from the very first batch, so nothing here is a result. "
        "Use smaller starting weights, or raise the limit."
    )
    sentence = np.where(losses[0] > trained.loss_limit, from_the_start, overshoots)
    return Ending(trained.is_blown_up(), theme.BLEW_UP, sentence)
