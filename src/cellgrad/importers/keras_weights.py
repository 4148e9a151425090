"""The arrays in a Keras weights file, read so that nothing outside it is opened or run."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from cellgrad.engine.symbols import Array
from cellgrad.errors import InputError

SAVE_AGAIN = 'Save the model from Keras 3 with model.save("model.keras").'


def filed_as(kind: str, earlier: int) -> str:
    """Weights are filed by class and position, whatever the user called the layer."""
    words = re.sub("(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", kind).lower()
    return f"{words}_{earlier}" if earlier else words


def datasets_at(store: Any, path: Sequence[str]) -> list[Any] | None:
    """A layer's arrays, still unread; or None if the file has no place for them."""
    group = _child(store, *path, "vars")
    return None if group is None else [_child(group, str(number)) for number in range(len(group))]


def _child(group: Any, *names: str) -> Any:
    """Walk down a step at a time, because h5py would follow a link into another file unasked."""
    import h5py

    for name in names:
        if (link := group.get(name, getlink=True)) is None:
            return None
        if isinstance(link, h5py.ExternalLink | h5py.SoftLink):
            raise InputError(f"its weights hold a link at {name!r}, which is not followed. {SAVE_AGAIN}")
        group = group[name]
    return group


def read_weight(dataset: Any, shape: tuple[int, ...]) -> Array:
    if dataset.is_virtual or dataset.external:
        raise InputError(f"its weights are stored outside the file. {SAVE_AGAIN}")
    # Only chunked data can name a filter, which HDF5 would load as a plug-in and unpack without a limit.
    if dataset.chunks:
        raise InputError(f"its weights are chunked or compressed. {SAVE_AGAIN}")
    if dataset.shape != shape or dataset.dtype not in (np.float32, np.float64):
        raise InputError(f"its weights are not floats of shape {shape}. {SAVE_AGAIN}")
    return np.asarray(dataset[()], dtype=np.float64)
