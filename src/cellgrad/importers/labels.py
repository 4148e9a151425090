"""Labels for a model's steps and weights, which a sheet must be able to tell apart."""

from collections.abc import Container
from itertools import count


def unused_label(wanted: str, taken: Container[object]) -> str:
    candidates = (f"{wanted} ({number})" if number > 1 else wanted for number in count(1))
    return next(label for label in candidates if label not in taken)
