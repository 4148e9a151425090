"""What the rest of the maths shares."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.lineage import between, viewed
from cellgrad.engine.symbols import Applied, Array, Number, Symbol, with_slope

Settings: TypeAlias = Mapping[str, Number]  # By the names that Keras gives them.

EPSILON = 1e-7  # Keras's guard against dividing by zero and taking the logarithm of zero.
NOISE = 1e-12  # Less than this is what rounding leaves of an exact 0, and programs disagree on its sign.


def magnitude(value: Array) -> Array:
    """The absolute value, whose slope counts rounding noise as zero so that every program agrees on it."""
    size = np.abs(value)
    return with_slope(size, value, lambda gradient: gradient * np.where(size > NOISE, np.sign(value), 0))


class Working(NamedTuple):
    """An intermediate that needs cells of its own."""

    label: str
    equation: str
    values: Array


def workings(given: Array, *results: Array, also_given: Array | None = None) -> tuple[Working, ...]:
    """On the way from what is given to the results: whatever is named, or is summed over. Plain arrays have none."""
    if not isinstance(given, Symbol):
        return ()
    leaves = [symbol for symbol in (given, also_given) if isinstance(symbol, Symbol)]
    steps = between(leaves, [result for result in results if isinstance(result, Symbol)])
    found = {step for step in steps if step.label}
    for step in (step for step in steps if isinstance(step, Applied)):
        for terms in (viewed(step.operands[place])[0] for place in step.operation.ranges):
            if isinstance(terms, Applied) and terms.shape == given.shape and terms.shape[-1] > 1:
                is_product = step.operation is operations.SUM and terms.operation in _SUMMED_AS_RANGES
                if not (is_product and found.union(leaves).issuperset(terms.operands)):
                    found.add(terms)
    return tuple(Working(step.label or "terms", step.equation, step) for step in steps if step in found)


_SUMMED_AS_RANGES = (operations.MULTIPLY, operations.SQUARE)
