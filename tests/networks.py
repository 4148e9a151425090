"""Networks as a user would write them, each as (forward function, arguments); and typing into their traces."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from openpyxl.utils import coordinate_to_tuple
from support import typed_into

import cellgrad


def draw(seed, **shapes):
    random = np.random.default_rng(seed)
    return {
        name: random.normal(size=shape) / np.sqrt(np.prod(shape[:-1]) if len(shape) > 1 else 2)
        for name, shape in shapes.items()
    }


def softmax(scores):
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def dense():
    def forward(x, W1, b1, W2):
        return softmax(cellgrad.name(np.maximum(x @ W1 + b1, 0), "hidden") @ W2)

    return forward, draw(0, x=(3, 784), W1=(784, 16), b1=(16,), W2=(16, 10))


def cnn():
    def pool(maps):
        channels, height, width = maps.shape
        return maps.reshape(channels, height // 2, 2, width // 2, 2).max(axis=(2, 4))

    def forward(image, K1, K2, W):
        windows = sliding_window_view(np.pad(image, 2), (5, 5))
        first = pool(np.tanh((windows * K1[:, None, None]).sum(axis=(-2, -1))))
        windows = sliding_window_view(first, (3, 3), axis=(1, 2))
        second = pool(np.maximum(np.einsum("cijab,fcab->fij", windows, K2), 0))
        return softmax(second.ravel() @ W)

    return forward, draw(1, image=(12, 12), K1=(4, 5, 5), K2=(6, 4, 3, 3), W=(24, 10))


def _lstm_step(W, U, b):
    def step(state, row):
        h, c = state
        i, f, o, g = np.split(row @ W + h @ U + b, 4)
        i, f, o = (1 / (1 + np.exp(-gate)) for gate in (i, f, o))
        c = f * c + i * np.tanh(g)
        h = cellgrad.name(o * np.tanh(c), "h")
        return (h, c), h

    return step


def lstm():
    def forward(x, W, U, b):
        state, outputs = (np.zeros(8), np.zeros(8)), []
        for row in x:
            state, output = _lstm_step(W, U, b)(state, row)
            outputs.append(output)
        return np.stack(outputs)

    return forward, draw(2, x=(20, 6), W=(6, 32), U=(8, 32), b=(32,))


def scanned_lstm():
    def forward(x, W, U, b):
        return cellgrad.scan(_lstm_step(W, U, b), (np.zeros(8), np.zeros(8)), x)[1]

    return forward, lstm()[1]


def transformer(width=48, blocks=3, heads=3, length=11):
    def norm(x):
        return (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)

    def forward(tokens, embedding, places, QKV, mix, up, down, out):
        x = embedding[tokens] + places
        for block in range(blocks):
            q, k, v = (
                part.reshape(length, heads, -1).transpose(1, 0, 2)
                for part in np.split(norm(x) @ QKV[block], 3, axis=-1)
            )
            scores = q @ k.transpose(0, 2, 1) / (width // heads) ** 0.5 + np.triu(np.full((length, length), -np.inf), 1)
            x += (softmax(scores) @ v).transpose(1, 0, 2).reshape(length, width) @ mix[block]
            z = norm(x) @ up[block]
            x += 0.5 * z * (1 + np.tanh(0.7978845608 * (z + 0.044715 * z**3))) @ down[block]
        return softmax(norm(x) @ out)

    shapes = {"QKV": (width, 3 * width), "mix": (width, width), "up": (width, 4 * width), "down": (4 * width, width)}
    arrays = draw(
        3,
        embedding=(3, width),
        places=(length, width),
        out=(width, 3),
        **{name: (blocks, *shape) for name, shape in shapes.items()},
    )
    return forward, {"tokens": np.arange(length) * 2 % 3, **arrays}


def with_gradients(forward, arrays):
    """A function that gives a loss on the network's outputs, and its gradient for every array of weights."""

    def loss(**arrays):
        outputs = forward(**arrays)
        return np.sum(outputs * np.cos(np.arange(outputs.size)).reshape(outputs.shape)) + np.mean(outputs**2)

    names = [name for name, array in arrays.items() if array.dtype == float]
    return loss, lambda **arrays: {"loss": loss(**arrays), "slope": cellgrad.grad(loss, names)(**arrays)}


def _place(address):
    sheet, cell = address.split("!")
    return sheet.strip("'"), *coordinate_to_tuple(cell)


def retyped(result, path, **arrays):
    """A copy of a trace's workbook, with these typed into its arguments' cells. True is typed as 1."""
    changes = {
        _place(address): int(value) if isinstance(value, bool) else value
        for name, array in arrays.items()
        for address, value in zip(result.cells[name].flat, np.ravel(array).tolist(), strict=True)
    }
    return typed_into(path, changes, path.with_stem(f"{path.stem} {len(list(path.parent.iterdir()))}"))


def read(sheets, result, name):
    """What a recalculated workbook holds under one of a trace's names, as nested lists."""
    addresses = result.cells[name]
    found = [sheets.value(*_place(address)) for address in addresses.flat]
    # A number that no input can change has no formula, and so is not among the recalculated cells.
    values = [fixed if value is None else value for value, fixed in zip(found, result.values[name].flat, strict=True)]
    return np.array(values, object).reshape(addresses.shape).tolist()
