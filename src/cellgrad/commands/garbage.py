"""Keeps Python's garbage collector from slowing a command."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS_BETWEEN_SWEEPS = 200_000


@contextmanager
def seldom_sweeping() -> Iterator[None]:
    """Importing NumPy and pandas, and tracing, make many objects and little garbage, so sweeping often only costs time.

    Only the call that raised the threshold lowers it again, so calls may nest, or overlap in threads.
    """
    usual = gc.get_threshold()[0]
    if not 0 < usual < _NEW_OBJECTS_BETWEEN_SWEEPS:
        yield
        return
    gc.set_threshold(_NEW_OBJECTS_BETWEEN_SWEEPS)
    try:
        yield
    finally:
        if gc.get_threshold()[0] == _NEW_OBJECTS_BETWEEN_SWEEPS:  # Else the caller's own code has set it meanwhile.
            gc.set_threshold(usual)
