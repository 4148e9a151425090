"""Labels for a model's steps and weights, which a sheet must be able to tell apart."""

from collections.abc import Container
from itertools import count


def unused_label(wanted: str, taken: Container[object], form: str = "{} ({})") -> str:
    """`form` puts a number to a label that is taken."""
    candidates = (form.format(wanted, number) if number > 1 else wanted for number in count(1))
    return next(label for label in candidates if label not in taken)
