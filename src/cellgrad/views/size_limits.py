"""The largest network, and the most cases, that a prediction workbook may hold."""

from collections.abc import Sequence
from itertools import pairwise

from cellgrad.errors import InputError
from cellgrad.layout.addresses import LAST_COLUMN
from cellgrad.layout.planning import MOST_CELLS

MOST_PRODUCTS = 1_000_000_000  # Weights × examples: the multiplications of one recalculation.


def check_cases(count: int, cells: int, products: int) -> None:
    """Refuse what no spreadsheet program would open in reasonable time, given what each case takes."""
    fitting = min(MOST_CELLS // cells, MOST_PRODUCTS // max(products, 1))
    if not fitting:
        raise InputError(
            f"One case takes {cells:,} cells or more and {products:,} multiplications; "
            f"the limits are {MOST_CELLS:,} and {MOST_PRODUCTS:,}. Use a smaller model."
        )
    if count > fitting:
        raise InputError(
            f"{count:,} rows through this network would take too long to recalculate. Give --data at most {fitting:,}."
        )


def check_size(sizes: Sequence[int], rows: int, other_columns: int = 0) -> None:
    weights = sum(inputs * units for inputs, units in pairwise(sizes))
    columns = 5 + other_columns + sizes[0] + 3 * sum(sizes[1:]) + 2 * sizes[-1]
    if weights > MOST_CELLS or columns > LAST_COLUMN:
        raise InputError(
            f"That network needs {weights:,} weight cells and up to {columns:,} columns; "
            f"the limits are {MOST_CELLS:,} and {LAST_COLUMN:,}. Use a smaller one."
        )
    check_cases(rows, columns, weights)
