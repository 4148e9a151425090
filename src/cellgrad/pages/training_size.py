"""How large a training workbook will be, known before anything is run."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cellgrad.maths.training import EARLY_STOPPING_START
from cellgrad.pages.layers import tabled
from cellgrad.pages.training_run import Plan
from cellgrad.pages.training_summary import MOST_CLASSES_SHOWN
from cellgrad.pages.training_tables import split_step
from cellgrad.sheets.addresses import LAST_COLUMN, LAST_ROW

if TYPE_CHECKING:
    from cellgrad.data.dataset import Column

MAX_FORMULAS = 500_000  # LibreOffice opens this many in a few seconds.
_HEADER_ROWS = 7
_PAGE_FORMULAS = 900  # Captions, checks, the diagram and the like: at most this many.


class Size(NamedTuple):
    """Formula counts are exact for the long tables, and an upper bound for the pages."""

    fixed_formulas: int
    formulas_per_epoch: int
    rows_per_epoch: int
    columns: int
    # Of the workbook that records the run, and has only its first step in formulas.
    recorded_formulas: int
    recorded_columns: int

    def formulas(self, epochs: int) -> int:
        return self.fixed_formulas + epochs * self.formulas_per_epoch


def _has_holes(column: "Column") -> bool:
    return bool(None in column.values.tolist() if column.labels else np.isnan(column.values).any())


def workbook_size(plan: Plan) -> Size:
    """Count the cells of a step on one row of zeros."""
    trainer, network = plan.trainer, plan.trainer.network
    count, sizes = network.parameter_count, network.sizes
    state = {"weights": np.zeros(count), **trainer.optimizer.start(count, plan.settings), **EARLY_STOPPING_START}
    row = {"inputs": np.zeros((1, sizes[0])), "targets": np.ones((1, sizes[-1]))}
    draws = {f"draws {number}": np.zeros((1, sizes[number])) for number in plan.dropout_layers}
    layers = network.layers(state["weights"])
    with np.errstate(all="ignore"):
        per_row, per_batch = split_step(trainer.step(state, row | draws, plan.settings))
        scored = trainer.evaluate(state["weights"], *row.values())
    training_row, scored_row, update = (
        sum(map(np.size, named.values())) for named in (tabled(per_row, layers), tabled(scored, layers), per_batch)
    )
    drawn = sum(map(np.size, draws.values()))

    training, held_out = len(plan.training), len(plan.held_out)
    columns = (*plan.dataset.features, plan.dataset.target)
    workings = sum((not column.labels) + _has_holes(column) * (2 + len(column.labels or ())) for column in columns)
    tables = (training + held_out) * (workings + sizes[0] + sizes[-1] + scored_row + 5)
    pages = (
        update
        + 6 * count
        + 4 * training_row
        + 12 * (sizes[0] + sizes[-1])
        + min(sizes[-1], MOST_CLASSES_SHOWN) ** 2
        + _PAGE_FORMULAS
    )
    per_epoch = training * (training_row - drawn) + plan.steps_per_epoch * update + held_out * scored_row + 12
    return Size(
        tables + pages,
        per_epoch,
        max(training + plan.steps_per_epoch, held_out),
        2 + max(training_row, update, sizes[0] + sizes[-1] + workings + 2),
        pages + plan.batch_size * training_row,
        1 + len(columns) + training_row,
    )


def epochs_that_fit(plan: Plan, max_formulas: int) -> int:
    """With every step in formulas."""
    size = workbook_size(plan)
    if size.columns > LAST_COLUMN:
        return 0
    by_formulas = (max_formulas - size.fixed_formulas) // size.formulas_per_epoch
    return max(0, min(by_formulas, (LAST_ROW - _HEADER_ROWS) // size.rows_per_epoch))
