"""Whether a training workbook has a result at all, and the words for it if not."""

from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import overflows
from cellgrad.engine.symbols import Input, Traced
from cellgrad.maths.training import LARGEST_WEIGHT
from cellgrad.pages.cut_short import cut_short
from cellgrad.pages.training_run import TrainingRun
from cellgrad.sheets import theme


class Ending(NamedTuple):
    stopped: Traced
    word: Traced  # For the result cells.
    sentence: Traced


def ending_of(trained: TrainingRun, blow_up: str) -> Ending:
    """`blow_up` is the command's account of why the run ended early, if it did."""
    plan, losses = trained.plan, trained.run.every("loss")
    weights: Traced = trained.run.last("weights")
    if len(losses) < (steps := plan.epochs * plan.steps_per_epoch):
        return Ending(Input(True), *cut_short(np.sum(np.square(weights)), blow_up, len(losses), steps))
    too_large = np.maximum(np.max(weights), -np.min(weights)) > LARGEST_WEIGHT
    unsound = np.logical_or(too_large, trained.training_loss > trained.loss_limit)
    blown_up = np.where(overflows(np.sum(weights) + trained.training_loss), True, unsound)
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
    return Ending(blown_up, theme.BLEW_UP, sentence)
