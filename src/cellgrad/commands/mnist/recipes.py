"""The eleven MNIST experiments that the book and the blog publish, with figures in `golden/`; and one of our own."""

from typing import NamedTuple


class Recipe(NamedTuple):
    hidden: tuple[int, ...]
    activations: tuple[str, ...]
    optimizer: str
    epochs: int
    dropout: tuple[float, ...] = (0.0,)
    patience: int | None = None
    l1: float = 0.0
    l2: float = 0.0
    batch_size: int = 32
    held_out: float = 0.3  # The last share of the training set. With none, the test set validates.
    learning_rate: float | None = None  # Keras's default.
    filters: tuple[int, ...] = ()  # In each convolution, before the dense layers.


_BOOK = Recipe((1000,), ("relu",), "adam", 5, batch_size=1024, held_out=0)

RECIPES = {
    "book-5": _BOOK,
    "book-100": _BOOK._replace(epochs=100),
    "book-l2": _BOOK._replace(epochs=100, l2=0.001),
    "blog-sigmoid-16": Recipe((16,), ("sigmoid",), "adam", 5),
    "blog-sigmoid-128": Recipe((128,), ("sigmoid",), "adam", 5),
    "blog-relu-128": Recipe((128,), ("relu",), "adam", 5),
    "blog-rmsprop": Recipe((128,), ("relu",), "rmsprop", 5),
    "blog-early-stopping": Recipe((128,), ("relu",), "rmsprop", 10, patience=3),
    "blog-two-layers": Recipe((128, 128), ("relu", "relu"), "rmsprop", 10),
    "blog-dropout": Recipe((128, 128), ("relu", "relu"), "rmsprop", 10, dropout=(0.2, 0.5)),
    "blog-best": Recipe((128, 128), ("sigmoid", "softmax"), "adam", 50, dropout=(0.3, 0.3), patience=3),
    "convolutional": Recipe((64,), ("relu",), "adam", 8, held_out=0.1, filters=(6, 16)),
}
