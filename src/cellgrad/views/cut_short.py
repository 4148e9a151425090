"""What a workbook says when its run was ended early because it blew up."""

import numpy as np

from cellgrad.engine.functions import if_error, text
from cellgrad.engine.symbols import Array, value_of
from cellgrad.layout import theme

CUT_SHORT = "cut short"


def cut_short(witness: Array, ending: str, kept: int, steps: int) -> tuple[Array, Array]:
    """A word for the result cells, and a verdict.

    The sheets hold `kept` of the run's `steps`, so no edit can give a result. Nor may they go on saying that it
    blows up once the run is another one, which `witness`, a number that every input moves, gives away.
    """
    recorded = float(f"{float(value_of(witness)):.9g}")
    is_unchanged = if_error(np.abs(witness - recorded) <= 1e-7 * abs(recorded), False)
    changed = (
        f"{theme.WRONG_MARK} This workbook is {CUT_SHORT}: it holds only {kept:,} of the run's {steps:,} steps, "
        "so it has no result for what you typed. Run the command again with the new settings."
    )
    unchanged = text(f"{theme.WRONG_MARK} {ending} The sheets end there.")
    return np.where(is_unchanged, theme.BLEW_UP, CUT_SHORT), np.where(is_unchanged, unchanged, changed)
