"""Train an MNIST recipe with another library, to time beside `cellgrad mnist` as a whole process.

    python benchmarks/mnist_peers.py PEER RECIPE DATA_DIR

Every peer reads the gzipped IDX files, trains one ReLU layer and a softmax with Adam in float32 on shuffled
batches, validates after each epoch, scores the test set and prints one line of JSON. Each imports only its
own library. `convolutional` puts two convolutions with ReLU and max pooling first, and is for Keras and PyTorch.
"""

import argparse
import gzip
import json
import os
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

CLASSES = 10
LEARNING_RATE = 0.001
EPSILON = 1e-7
SEED = 0
FILTER_SIDE = 5
CONVOLVED_AT_ONCE = 500  # When scoring. The maps of a whole set would not stay in the cache.


class Recipe(NamedTuple):
    units: int
    batch_size: int
    held_out: float  # With none held out, the test set is the validation set.
    epochs: int = 5
    filters: tuple[int, ...] = ()


RECIPES = {
    "book-5": Recipe(1000, 1024, 0),
    "blog-relu-128": Recipe(128, 32, 0.3),
    "convolutional": Recipe(64, 32, 0.1, 8, (6, 16)),
}


def load(folder, part):
    def read(name, header):
        return np.frombuffer(gzip.decompress((folder / f"{part}-{name}.gz").read_bytes()), np.uint8, offset=header)

    images = read("images-idx3-ubyte", 16).reshape(-1, 784) / np.float32(255)
    return images, read("labels-idx1-ubyte", 8).astype(np.int64)


def scored_at_once(recipe, labels):
    return CONVOLVED_AT_ONCE if recipe.filters else len(labels)


def with_keras(backend, recipe, train, validation, test):
    os.environ["KERAS_BACKEND"] = backend
    import keras

    keras.utils.set_random_seed(SEED)
    layers = [keras.Input((784,))]
    if recipe.filters:
        layers.append(keras.layers.Reshape((28, 28, 1)))
        for count in recipe.filters:
            layers += [keras.layers.Conv2D(count, FILTER_SIDE, activation="relu"), keras.layers.MaxPooling2D()]
        layers.append(keras.layers.Flatten())
    model = keras.Sequential(
        [*layers, keras.layers.Dense(recipe.units, "relu"), keras.layers.Dense(CLASSES, "softmax")]
    )
    optimizer = keras.optimizers.Adam(LEARNING_RATE, epsilon=EPSILON)
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    # The other peers score a whole set at once, so Keras is not held to the small training batch either.
    history = model.fit(
        *train,
        batch_size=recipe.batch_size,
        epochs=recipe.epochs,
        validation_data=validation,
        validation_batch_size=scored_at_once(recipe, validation[1]),
        verbose=0,
    )
    return history.history["val_accuracy"], model.evaluate(
        *test, batch_size=scored_at_once(recipe, test[1]), verbose=0
    )[1]


def with_pytorch(recipe, train, validation, test):
    import torch
    from torch import nn

    torch.manual_seed(SEED)
    layers, channels, side = [], 1, 28
    for count in recipe.filters:
        layers += [nn.Conv2d(channels, count, FILTER_SIDE), nn.ReLU(), nn.MaxPool2d(2)]
        channels, side = count, (side - FILTER_SIDE + 1) // 2
    if layers:
        layers = [nn.Unflatten(1, (1, 28, 28)), *layers, nn.Flatten()]
    model = nn.Sequential(
        *layers, nn.Linear(channels * side**2, recipe.units), nn.ReLU(), nn.Linear(recipe.units, CLASSES)
    )
    for layer in model:
        if isinstance(layer, nn.Linear | nn.Conv2d):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
    model.to(memory_format=torch.channels_last)  # Its convolutions and pooling are faster so on a CPU.
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, eps=EPSILON, fused=True)

    @torch.inference_mode()
    def accuracy(images, labels):
        batches = torch.from_numpy(images).split(scored_at_once(recipe, labels))
        return (torch.cat([model(batch).argmax(1) for batch in batches]).numpy() == labels).mean()

    images, labels = map(torch.from_numpy, train)
    history = []
    for _ in range(recipe.epochs):
        # Indexing is much faster than a DataLoader when the data is already in memory.
        for rows in torch.randperm(len(labels)).split(recipe.batch_size):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[rows]), labels[rows]).backward()
            optimizer.step()
        history.append(accuracy(*validation))
    return history, accuracy(*test)


def with_scikit_learn(recipe, train, validation, test):
    from sklearn.neural_network import MLPClassifier

    model = MLPClassifier(
        (recipe.units,),
        alpha=0,
        batch_size=recipe.batch_size,
        learning_rate_init=LEARNING_RATE,
        epsilon=EPSILON,
        # An integer seed would give every call of partial_fit the same shuffle.
        random_state=np.random.RandomState(SEED),
    )
    history = [model.partial_fit(*train, classes=range(CLASSES)).score(*validation) for _ in range(recipe.epochs)]
    return history, model.score(*test)


def with_numpy(recipe, train, validation, test):
    random = np.random.default_rng(SEED)
    weights = []
    for inputs, units in [(784, recipe.units), (recipe.units, CLASSES)]:
        limit = np.sqrt(6 / (inputs + units))
        weights += [random.uniform(-limit, limit, (inputs, units)).astype(np.float32), np.zeros(units, np.float32)]
    hidden_kernel, hidden_bias, output_kernel, output_bias = weights
    means, squares = ([np.zeros_like(weight) for weight in weights] for _ in range(2))

    def forward(images):
        hidden = np.maximum(images @ hidden_kernel + hidden_bias, 0)
        return hidden, hidden @ output_kernel + output_bias

    def accuracy(images, labels):
        return (forward(images)[1].argmax(1) == labels).mean()

    def gradients(images, labels):
        hidden, scores = forward(images)
        error = np.exp(scores - scores.max(1, keepdims=True))
        error /= error.sum(1, keepdims=True)
        error[np.arange(len(labels)), labels] -= 1
        error /= len(labels)
        hidden_error = (error @ output_kernel.T) * (hidden > 0)
        return images.T @ hidden_error, hidden_error.sum(0), hidden.T @ error, error.sum(0)

    images, labels = train
    history, step = [], 0
    for _ in range(recipe.epochs):
        order = random.permutation(len(labels))
        for rows in np.split(order, range(recipe.batch_size, len(order), recipe.batch_size)):
            step += 1
            rate = LEARNING_RATE * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
            slopes = gradients(images[rows], labels[rows])
            for weight, slope, mean, square in zip(weights, slopes, means, squares, strict=True):
                mean += 0.1 * (slope - mean)
                square += 0.001 * (slope * slope - square)
                weight -= rate * mean / (np.sqrt(square) + EPSILON)
        history.append(accuracy(*validation))
    return history, accuracy(*test)


PEERS = {
    "keras-tensorflow": partial(with_keras, "tensorflow"),
    "keras-jax": partial(with_keras, "jax"),
    "pytorch": with_pytorch,
    "scikit-learn": with_scikit_learn,
    "numpy": with_numpy,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("recipe", choices=RECIPES)
    parser.add_argument("data", type=Path, help="the folder of MNIST's four .gz files")
    arguments = parser.parse_args()
    recipe = RECIPES[arguments.recipe]
    if recipe.filters and arguments.peer in ("scikit-learn", "numpy"):
        parser.error(f"{arguments.peer} has no convolutions")
    (images, labels), test = load(arguments.data, "train"), load(arguments.data, "t10k")
    kept = round(len(labels) * (1 - recipe.held_out))
    validation = (images[kept:], labels[kept:]) if recipe.held_out else test
    history, test_accuracy = PEERS[arguments.peer](recipe, (images[:kept], labels[:kept]), validation, test)
    scores = {"validation_accuracy": round(float(history[-1]), 4), "test_accuracy": round(float(test_accuracy), 4)}
    print(json.dumps({"peer": arguments.peer, "recipe": arguments.recipe, **scores}))


if __name__ == "__main__":
    main()
