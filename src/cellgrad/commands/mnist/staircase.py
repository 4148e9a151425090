"""Leaving the blank part of a batch of images out of its matrix products.

Put the most often inked pixels first, and the images that use the rarest pixels on top, and the ink forms a
staircase. For MNIST, more than a third of the multiplications lie beyond it. In any other order it is only slower.
"""

from functools import partial
from itertools import pairwise

import numpy as np

from cellgrad.engine.symbols import Array, Symbol
from cellgrad.maths.network import Network

_STEP_ENDS = np.array([0, 1 / 16, 1 / 4, 1 / 2, 1])  # As shares of the rows.
_FEWEST_ROWS = 256  # Smaller products lose more by being split than they save.


def commonest_first(network: Network, is_penalised: bool, *images: Array) -> tuple[Network, Array, Array]:
    """The same network on reordered pixels, those pixels, and where its weights belong.

    A pixel that is blank in every image is left out, unless there is a penalty: nothing else moves its weights.
    A convolution needs every pixel where it is.
    """
    if network.convolutions:
        return network, np.arange(images[0].shape[1]), np.arange(network.parameter_count)
    (inputs, units, *later), is_inked = network.sizes, np.any([part.max(axis=0) for part in images], axis=0)
    pixels = np.argsort(-np.count_nonzero(images[0][:4096], axis=0), kind="stable")
    pixels = pixels if is_penalised or not is_inked.any() else pixels[is_inked[pixels]]
    first, rest = np.split(np.arange(network.parameter_count), [inputs * units])
    places = np.concatenate([first.reshape(units, inputs)[:, pixels].ravel(), rest])
    return network._replace(sizes=(len(pixels), units, *later)), pixels, places


def reaches(pixels: Array) -> Array:
    """How many of each image's pixels come before its blank tail."""
    return pixels.shape[1] - np.argmax(pixels[:, ::-1] > 0, axis=1)


def stepped(order: Array, reach: Array, batch_size: int) -> Array:
    """The same batches, each with its furthest-reaching images on top."""
    return order[np.lexsort((-reach[order], np.arange(len(order)) // batch_size))]


def scaled(pixels: Array) -> Array:
    """From bytes to a network's inputs."""
    inputs = pixels / np.float32(255)
    if isinstance(inputs, Symbol) and len(inputs) >= _FEWEST_ROWS:
        inputs.product = partial(_product, inputs.shape)
    return inputs


def _product(shape: tuple[int, ...], left: Array, right: Array, out: Array) -> None:
    """One of the factors is a batch of this shape."""
    images = left if left.shape == shape else right
    steps, width = [], 0
    for top, bottom in reversed(list(pairwise((_STEP_ENDS * len(images)).astype(int)))):
        inked = np.flatnonzero(images[top:bottom, width:].any(axis=0))
        steps.append((top, bottom, width, width := width + int(inked.max(initial=-1)) + 1))
    for top, bottom, begin, end in steps:
        if images is left:
            np.matmul(left[top:bottom, :end], right[:end], out=out[top:bottom])
        else:
            np.matmul(left[:, :bottom], right[:bottom, begin:end], out=out[:, begin:end])
    if images is right:
        out[:, width:] = 0
