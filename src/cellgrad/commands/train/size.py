"""How large a training workbook will be, known before anything is run."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cellgrad.commands.train.run import TrainingPlan
from cellgrad.commands.train.summary_sheet import MOST_CLASSES_SHOWN
from cellgrad.engine.symbols import Input
from cellgrad.engine.trees import leaves_of
from cellgrad.layout.addresses import LAST_COLUMN, LAST_ROW
from cellgrad.layout.tables import table_width
from cellgrad.maths.training import Examples, Trainer
from cellgrad.views.layers import worked_columns
from cellgrad.views.training_tables import example_columns

if TYPE_CHECKING:
    from cellgrad.readers.dataset import Variable

MAX_FORMULAS = 500_000  # LibreOffice opens this many in a few seconds.
_CASE_FORMULAS = 250_000  # For the rows to predict, on top of those.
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


def _has_holes(column: "Variable") -> bool:
    return bool(None in column.values.tolist() if column.labels else np.isnan(column.values).any())


def workbook_size(plan: TrainingPlan) -> Size:
    """Count the cells of a step on one row of zeros."""
    network, rates = plan.network, [None if rate is None else Input(rate) for rate in plan.dropout]
    trainer = Trainer(network, plan.loss, plan.optimizer, plan.settings, rates)
    count, sizes = network.parameter_count, network.sizes
    draws = tuple(Input(np.zeros((1, sizes[layer]))) if rate else None for layer, rate in enumerate(plan.dropout, 1))
    row = Examples(Input(np.zeros((1, sizes[0]))), Input(np.ones((1, sizes[-1]))), draws)
    start = trainer.start(Input(np.zeros(count)))
    _, stepped = trainer.step(start, row)
    layers, names = network.layers(start.weights), [()] * len(sizes)
    scored = worked_columns(trainer.evaluate(start.weights, row), layers, names, plan.loss)
    drawn, scored_row = sum(part.size for part in leaves_of(draws)), table_width(scored, 1)
    training_row = table_width(example_columns(stepped, trainer, layers, names), 1) + drawn
    update = sum(
        part.size for part in leaves_of((stepped.figures, stepped.gradient, stepped.variables, stepped.weights))
    )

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


def cases_that_fit(plan: TrainingPlan) -> int:
    """On Predict."""
    sizes = plan.network.sizes
    return max(
        1,
        min(
            _CASE_FORMULAS // (8 + 2 * sizes[0] + 4 * sum(sizes[1:])),
            100 * _CASE_FORMULAS // plan.network.parameter_count,
        ),
    )


def epochs_that_fit(plan: TrainingPlan, max_formulas: int) -> int:
    """With every step in formulas."""
    size = workbook_size(plan)
    if size.columns > LAST_COLUMN:
        return 0
    by_formulas = (max_formulas - size.fixed_formulas) // size.formulas_per_epoch
    return max(0, min(by_formulas, (LAST_ROW - _HEADER_ROWS) // size.rows_per_epoch))
