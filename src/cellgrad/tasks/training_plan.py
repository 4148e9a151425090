"""From `train`'s options and a table to a plan: the task, the network, and defaults that learn."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cellgrad.errors import InputError, choose
from cellgrad.maths.activations import ACTIVATIONS
from cellgrad.maths.losses import LOSSES, Loss
from cellgrad.maths.network import Network
from cellgrad.pages.training_run import Plan
from cellgrad.pages.training_size import workbook_size
from cellgrad.sheets.addresses import LAST_COLUMN
from cellgrad.tasks.common import number, whole

if TYPE_CHECKING:
    from cellgrad.data.dataset import Dataset

MOST_WEIGHTS = 1_000_000
MOST_ROW_VISITS = 50_000_000  # Rows × epochs; and × units too with dropout, whose draws are all kept.


def choose_loss(name: str) -> Loss:
    short_names = {loss.short_name: loss.name for loss in LOSSES.values() if loss.short_name}
    loss = choose("loss", short_names.get(str(name).strip().lower(), name), LOSSES)
    # Labels become one-hot rows in the sheet, which is all that sets the sparse form apart.
    return LOSSES[loss.name.removeprefix("sparse_")]


def hidden_sizes(hidden: int | Sequence[int]) -> tuple[int, ...]:
    sizes = tuple(hidden) if isinstance(hidden, Sequence) else (hidden,)
    if len(sizes) > 20:
        raise InputError(f"--hidden lists {len(sizes)} layers. Give at most 20.")
    return () if sizes == (0,) else tuple(whole("hidden", size, 1, 10_000) for size in sizes)


def per_layer(option: str, given: Any, layers: int) -> list[Any]:
    """One value for every hidden layer, or one for each."""
    values = [given] if isinstance(given, str) or not isinstance(given, Sequence) else list(given)
    if len(values) not in (1, layers):
        raise InputError(f"--{option} has {len(values)} values for {layers} hidden layers. Give one, or one for each.")
    return values * layers if len(values) == 1 else values


def hidden_activations(activation: str | Sequence[str], layers: int) -> list[Any]:
    return [choose("activation", name, ACTIVATIONS) for name in per_layer("activation", activation, max(layers, 1))][
        :layers
    ]


def dropout_settings(dropout: float | Sequence[float], layers: int) -> dict[str, float]:
    rates = [number("dropout", rate, 0, 1, below=True) for rate in per_layer("dropout", dropout, max(layers, 1))]
    if any(rates) and not layers:
        raise InputError("--dropout acts on hidden layers, and there are none. Add one with --hidden.")
    return {f"dropout_{layer}": rate for layer, rate in enumerate(rates, 1) if rate}


def check_weights(network: Network, limit: int) -> int:
    if (count := network.parameter_count) > limit:
        raise InputError(f"That network has {count:,} weights, and the limit is {limit:,}. Use a smaller --hidden.")
    return count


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
        if (
            bad := np.flatnonzero(target.values < 0 if allows_zero else target.values == 0)
        ).size or not target.values.any():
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


def split_rows(dataset: "Dataset", share: float | None, seed: int) -> tuple[Any, Any]:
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


def check_work(plan: Plan) -> None:
    units = sum(plan.trainer.network.sizes[layer] for layer in plan.dropout_layers)
    if plan.epochs > (most := min(MOST_ROW_VISITS // (len(plan.training) * max(units, 1)), 100_000)):
        raise InputError(
            f"{plan.epochs:,} epochs of {len(plan.training):,} rows is more than train keeps in memory. "
            f"Use --epochs {most} or fewer."
        )


def check_record(plan: Plan, max_formulas: int) -> None:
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
