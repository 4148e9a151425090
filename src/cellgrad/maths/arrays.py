"""What the rest of the maths shares."""

from typing import Any, TypeAlias

import numpy as np

# A NumPy array, or a symbol that follows NumPy's dispatch protocols. No static type covers both.
Array: TypeAlias = Any
Named: TypeAlias = dict[str, Array]

EPSILON = 1e-7  # Keras's guard against dividing by zero and taking the logarithm of zero.
NOISE = 1e-12  # Less than this is what rounding leaves of an exact 0, and programs disagree on its sign.


def steady_sign(value: Array) -> Array:
    """The sign, with rounding noise counted as zero so that every program agrees on it."""
    return np.sign(value) * (np.abs(value) > NOISE)
