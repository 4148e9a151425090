"""From `train`'s options and a table to a plan: the task, the network, and defaults that learn."""

from typing import TYPE_CHECKING

import numpy as np

from cellgrad.commands.train.run import TrainingPlan
from cellgrad.commands.train.size import workbook_size
from cellgrad.engine.symbols import Array
from cellgrad.errors import InputError
from cellgrad.layout.addresses import LAST_COLUMN
from cellgrad.maths.losses import Loss

if TYPE_CHECKING:
    from cellgrad.readers.dataset import Dataset

MOST_WEIGHTS = 1_000_000
MOST_ROW_VISITS = 50_000_000  # Rows × epochs.
MOST_DRAWS = 50_000_000  # Rows × units with dropout, since an epoch's draws are made at once.


def check_target(dataset: "Dataset", loss: Loss) -> None:
    target = dataset.target
    if loss.compares == "classes" and not target.labels:
        raise InputError(
            f"{loss.name} compares classes, and {target.name!r} is being read as numbers. Choose another --loss."
        )
    if loss.compares == "amounts":
        if target.labels:
            raise InputError(
                f"{loss.name} compares amounts, and {target.name!r} is being read as classes. Choose another --loss."
            )
        allows_zero = loss.output_activation == "softplus"
        bad = np.flatnonzero(target.values < 0 if allows_zero else target.values == 0)
        if bad.size or not target.values.any():
            place = int(bad[0]) if bad.size else 0
            raise InputError(
                f"Row {dataset.row_numbers[place]}, column {target.name!r}: {loss.name} cannot score a target of "
                f"{target.values[place]:g}. Choose another --loss."
            )


def check_spreads(dataset: "Dataset") -> None:
    for column in (*dataset.features, dataset.target):
        if not column.labels and 0 < np.nanmax(column.values) - np.nanmin(column.values) < 1e-100:
            raise InputError(
                f"Column {column.name!r} varies by less than 1e-100, too little to scale. Use smaller units."
            )


def split_rows(dataset: "Dataset", share: float | None, seed: int) -> tuple[Array, Array]:
    """Training rows and held-out rows, drawn at random within each class, since files often come sorted."""
    rows = len(dataset.row_numbers)
    share = (0.2 if rows >= 20 else 0) if share is None else share
    training = int(rows * (1 - share) + 1e-9)
    if training < 2:
        raise InputError(
            f"{rows} row{'s' * (rows > 1)} leave{'s' * (rows == 1)} {training} to train on, "
            f"and it takes at least 2. Add rows{', or lower --validation-split' * bool(share)}."
        )
    order = np.random.default_rng([seed, 0]).permutation(rows)
    if dataset.target.labels:
        classes = np.unique(dataset.target.values, return_inverse=True)[1][order]
        rank = np.empty(rows)
        for members in (classes == label for label in range(len(dataset.target.labels))):
            rank[members] = np.arange(members.sum()) / members.sum()
        order = order[np.argsort(rank, kind="stable")]
    return np.sort(order[:training]), np.sort(order[training:])


def check_work(plan: TrainingPlan) -> None:
    units = sum(size for size, rate in zip(plan.network.sizes[1:], plan.dropout, strict=False) if rate)
    if len(plan.training) * units > MOST_DRAWS:
        raise InputError(
            f"Dropout on {units:,} units for {len(plan.training):,} rows is more than train keeps in memory. "
            "Use a smaller --hidden, or leave out --dropout."
        )
    if plan.epochs > (most := min(MOST_ROW_VISITS // len(plan.training), 100_000)):
        raise InputError(
            f"{plan.epochs:,} epochs of {len(plan.training):,} rows is more than train keeps in memory. "
            f"Use --epochs {most} or fewer."
        )


def check_record(plan: TrainingPlan, max_formulas: int) -> None:
    """For a workbook with only the network and its first step in formulas."""
    size = workbook_size(plan)
    if size.recorded_columns > LAST_COLUMN:
        raise InputError(
            f"A row through this network takes {size.recorded_columns:,} columns, and Excel has {LAST_COLUMN:,}. "
            "Use fewer features or a smaller --hidden, or leave out -o."
        )
    if size.recorded_formulas > max_formulas:
        raise InputError(
            f"Even one step of this network takes about {size.recorded_formulas:,} formulas, past the limit of "
            f"{max_formulas:,}.\nUse a smaller --hidden or --batch-size, or raise --max-formulas."
        )
