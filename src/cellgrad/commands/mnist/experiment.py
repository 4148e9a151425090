"""One MNIST experiment: running it, and its two workbooks."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from cellgrad.commands.mnist.convolutions import FILTER_SIDE, Stage, as_pictures, by, stages
from cellgrad.commands.mnist.digit import digit_workbook
from cellgrad.commands.mnist.model import digit_model
from cellgrad.commands.mnist.recipes import RECIPES, Recipe
from cellgrad.commands.mnist.report import Record, report_workbook, weight_spread
from cellgrad.commands.mnist.staircase import commonest_first, reaches, scaled, stepped
from cellgrad.commands.options import (
    check_weights,
    checked_rate,
    choose_optimizer,
    dropout_labels,
    dropout_rates,
    hidden_activations,
    number,
    whole,
)
from cellgrad.commands.results import Result, aligned, frame, progress_bar, save_all
from cellgrad.engine.array_loop import Picked
from cellgrad.engine.symbols import Array, value_of
from cellgrad.errors import InputError
from cellgrad.importers.model import Model
from cellgrad.layout.book import Book
from cellgrad.maths.activations import ACTIVATIONS, Activation
from cellgrad.maths.blowing_up import NETWORK_BOUNDS
from cellgrad.maths.centring import find_frame
from cellgrad.maths.losses import LOSSES
from cellgrad.maths.network import POOLED, Layer, Network
from cellgrad.maths.optimizers import Optimizer
from cellgrad.maths.training import Examples, Trainer, TrainingLoop, largest_weight
from cellgrad.readers.mnist import ImageSet
from cellgrad.readers.published import mnist_figures
from cellgrad.views.confusion import scores
from cellgrad.views.history import network_facts
from cellgrad.views.size_limits import check_size
from cellgrad.views.weights import shortened
from cellgrad.xlsx.files import PathLike

if TYPE_CHECKING:
    import pandas as pd

MOST_WEIGHTS = 20_000_000
_WORTH_THREADS = 10_000_000  # Multiplications in a batch. With fewer, cores mostly wait for one another's caches.
IMAGES_ON_OFFER = 20
_DATA_CREDIT = "MNIST is by Yann LeCun, Corinna Cortes and Christopher Burges."
_DENSE_CREDIT = "The recipe is from Pro Machine Learning Algorithms, chapter 7, or its companion blog post."
_CONVOLUTIONAL_CREDIT = "The convolutional recipe is cellgrad's own, in the manner of LeNet-5 by Yann LeCun and others."


def checked_setup(recipe: Recipe) -> tuple[list[Activation], Optimizer, dict[str, float], tuple[float | None, ...]]:
    """The hidden activations, the optimizer, the settings and the dropout rates, all checked."""
    optimizer, layers = choose_optimizer(recipe.optimizer), len(recipe.hidden)
    settings = {
        **optimizer.settings,
        "learning_rate": checked_rate(recipe.learning_rate, optimizer.settings["learning_rate"]),
    }
    settings |= {name: value for name in ("l1", "l2") if (value := number(name, getattr(recipe, name), 0, 1000))}
    settings |= {"patience": recipe.patience} if recipe.patience else {}
    whole("epochs", recipe.epochs, 1, 10_000)
    return hidden_activations(recipe.activations, layers), optimizer, settings, dropout_rates(recipe.dropout, layers)


def checked_network(recipe: Recipe, images: ImageSet) -> tuple[Network, list[Stage]]:
    """The recipe's network for these images, and the shapes of its convolutions."""
    image = images.train_images.shape[1:]
    convolutions = stages(recipe.filters, image)
    classes = int(max(images.train_labels.max(), images.test_labels.max())) + 1
    network = Network(
        (math.prod(convolutions[-1].outputs if convolutions else image), *recipe.hidden, classes),
        (*hidden_activations(recipe.activations, len(recipe.hidden)), ACTIVATIONS["softmax"]),
        tuple(stage.kernel for stage in convolutions),
    )
    check_weights(network, MOST_WEIGHTS)
    return network, convolutions


def check_digit_size(network: Network, convolutions: Sequence[Stage]) -> None:
    check_size(network.sizes, 1, math.prod(convolutions[0].inputs) if convolutions else 0)


def _examples(pixels: Array, labels: Array, classes: int) -> Examples:
    return Examples(pixels, np.eye(classes, dtype=np.float32)[labels])


class Experiment(Result):
    """One trained recipe. If it `diverged`, its accuracies are None."""

    def __init__(self, name: str, recipe: Recipe, images: ImageSet, seed: int, log: Callable[[str], object]) -> None:
        self.name, self.recipe, self.seed, self._images = name, recipe, seed, images
        _, optimizer, self._settings, self._dropout = checked_setup(recipe)
        pixels, labels = images.train_images.reshape(len(images.train_images), -1), images.train_labels
        test = (images.test_images.reshape(len(images.test_images), -1), images.test_labels)
        self._network, self._stages = checked_network(recipe, images)
        self.parameters, classes = self._network.parameter_count, self._network.sizes[-1]
        cut = int(len(labels) * (1 - recipe.held_out) + 1e-9)
        if classes < 2 or cut < 1:
            raise InputError("The images have too few rows or classes to learn from. Give --data a larger set.")
        read = partial(as_pictures, self._stages[0].inputs) if self._stages else scaled
        trainer = Trainer(
            self._network, LOSSES["categorical_crossentropy"], optimizer, self._settings, self._dropout, read
        )
        training, tested = _examples(pixels[:cut], labels[:cut], classes), _examples(*test, classes)
        validation = _examples(pixels[cut:], labels[cut:], classes) if recipe.held_out else tested

        log(f"{name}\n{self._layer_summary()}\n")
        self.history: dict[str, list[float]] = {}
        self.diverged_at = self._train(trainer, training, validation, log)
        self.diverged, self.passed = self.diverged_at is not None, self.diverged_at is None
        # The published figures belong to MNIST and to the recipe as it was published.
        self.published = (
            mnist_figures(name) if images.is_mnist and recipe == RECIPES[name] and not recipe.filters else {}
        )
        self.files: list[Path] = []
        self.train_accuracy = self.validation_accuracy = self.test_accuracy = None
        if not self.diverged:
            self._predicted = trainer.evaluate(self._weights, tested).passes[-1].sums.argmax(axis=1)
            pairs = test[1].astype(int) * classes + self._predicted
            self.confusion = np.bincount(pairs, minlength=classes**2).reshape(classes, classes)
            self.train_accuracy = self.history["accuracy"][-1]
            self.validation_accuracy = self.history["validation_accuracy"][-1]
            self.test_accuracy = float(scores(self.confusion).accuracy)

    def _train(
        self, trainer: Trainer, training: Examples, held_out: Examples, log: Callable[[str], object]
    ) -> int | None:
        """Returns the epoch in which the run blew up, if it did."""
        size, epochs = self.recipe.batch_size, self.recipe.epochs
        rows, sizes = len(training.inputs), self._network.sizes
        random = np.random.default_rng(self.seed)
        self._weights = self._network.initial_weights(random).astype(np.float32)
        is_penalised = bool(self.recipe.l1 or self.recipe.l2)
        network, pixels, places = commonest_first(self._network, is_penalised, training.inputs, held_out.inputs)
        training, held_out = (part._replace(inputs=part.inputs.take(pixels, axis=1)) for part in (training, held_out))
        trainer, reach = trainer._replace(network=network), reaches(training.inputs)
        start, limit = trainer.start(self._weights[places]), NETWORK_BOUNDS.loss_limit(np.log(sizes[-1]))
        threads = 1 if size * self.parameters < _WORTH_THREADS else None
        with progress_bar(self.name, epochs * -(-rows // size)) as progress, threadpool_limits(threads):
            loop = TrainingLoop(trainer, start, size, held_out, False, np.float32, progress)
            for epoch in range(1, epochs + 1):
                order = stepped(random.permutation(rows), reach, size)
                draws = [
                    Picked(random.random((rows, units), np.float32), np.arange(rows)) if rate else None
                    for units, rate in zip(sizes[1:], self._dropout, strict=False)
                ]
                loop.run_epoch(training, order, draws)
                self._weights[places], history = loop.scanner.state.weights, loop.history()
                loss = history["loss"][-1] - loop.ends.penalty[-1] if loop.epochs == epoch else np.inf
                if value_of(NETWORK_BOUNDS.is_blown_up(loss, limit, largest_weight(self._weights))):
                    return epoch
                # An accuracy is a count over the rows, which float32 has only to seven digits.
                for name, count in (("accuracy", rows), ("validation_accuracy", len(held_out.inputs))):
                    history[name] = np.round(history[name].astype(float) * count) / count
                self.history = {name: values.tolist() for name, values in history.items()}
                log(
                    f"epoch {epoch}/{epochs}"
                    + "".join(f"  {name} {values[-1]:.4f}" for name, values in history.items())
                )
                if loop.scanner.is_over:
                    break
        return None

    @property
    def layers(self) -> list[Layer]:
        """The trained kernels, biases and activations."""
        return self._network.layers(self._weights)

    def as_model(self) -> Model:
        """For `export`."""
        if self.diverged:
            raise InputError(str(self))
        _, height, width = self._images.train_images.shape
        return digit_model(shortened(self.layers), (height, width))

    def _layer_summary(self) -> str:
        convolution = f"{by((FILTER_SIDE,) * 2)} convolution, relu, {by((POOLED,) * 2)} max pool"
        layers = [
            (convolution, f"{by(inputs)} → {by(outputs)}", math.prod(kernel) + kernel[0])
            for inputs, kernel, outputs in self._stages
        ] + [
            (activation.name, f"{inputs} → {units}", (inputs + 1) * units)
            for (inputs, units), activation in zip(
                pairwise(self._network.sizes), self._network.activations, strict=True
            )
        ]
        rows = [[f"{number}  {kind}", shape, f"{count:,}"] for number, (kind, shape, count) in enumerate(layers, 1)]
        return aligned([["layer", "shape", "parameters"], *rows, ["total", "", f"{self.parameters:,}"]], left=1)

    @property
    def table(self) -> "pd.DataFrame":
        """A row per epoch."""
        return frame({"epoch": np.arange(1, len(self.history.get("loss", ())) + 1), **self.history})

    def summary(self) -> dict[str, Any]:
        names = ("train_accuracy", "validation_accuracy", "test_accuracy", "parameters", "seed", "diverged", "history")
        spread = None if self.diverged else weight_spread(self.layers[-1].kernel)
        return {
            "recipe": self.name,
            **{name: getattr(self, name) for name in names},
            "epochs": len(self.history.get("loss", ())),
            "output_weights": spread,
            "published": self.published or None,
            "files": list(map(str, self.files)),
        }

    def __str__(self) -> str:
        if self.diverged:
            usual = choose_optimizer(self.recipe.optimizer).settings["learning_rate"]
            return (
                f"The run blew up in epoch {self.diverged_at}. Use a smaller penalty or --learning-rate; "
                f"Keras's default is {usual:g}."
            )
        rows = [[self.name, "ours", *(["published", "gap, in points"] * bool(self.published))]]
        for name in ("train_accuracy", "validation_accuracy", "test_accuracy"):
            ours, theirs = getattr(self, name), self.published.get(name)
            beside = [f"{theirs:.4f}", f"{100 * (ours - theirs):+.2f}"] if theirs else ["", ""]
            rows.append([name, f"{ours:.4f}", *beside][: len(rows[0])])
        spread = "Output weights: standard deviation {standard_deviation:.3f}, median size {median_size:.3f}".format(
            **weight_spread(self.layers[-1].kernel)
        )
        return "\n".join(
            [
                aligned(rows, left=1),
                f"{self.parameters:,} parameters. {spread}",
                *(f"Wrote {path}" for path in self.files),
            ]
        )

    def record(self) -> Record:
        network, recipe = self._network, self.recipe
        filters = f"{' and '.join(map(str, recipe.filters))} filters of {by((FILTER_SIDE,) * 2)}, relu, pooled"
        setup = {
            **({"convolutions": filters} if recipe.filters else {}),
            **network_facts(network),
            "parameters": f"{self.parameters:,}",
            "optimizer": recipe.optimizer,
            "batch size": recipe.batch_size,
            "seed": self.seed,
        }
        shown = [name for name in ("learning_rate", "l1", "l2", "patience") if name in self._settings]
        setup |= {name.replace("_", " "): self._settings[name] for name in shown} | dropout_labels(self._dropout)
        return Record(self.name, setup, self.history, self.layers[-1].kernel, self.confusion, self.published)

    def _report(self) -> Book:
        images, wrong = self._images, np.flatnonzero(self._predicted != self._images.test_labels)[:4]
        first = [
            (f"labelled {label}", image)
            for image, label in zip(images.train_images[:4], images.train_labels, strict=False)
        ]
        mistaken = [
            (f"labelled {images.test_labels[row]}, taken for {self._predicted[row]}", images.test_images[row])
            for row in wrong
        ]
        pictures = [("The first training images", first)]
        if mistaken:
            pictures.append(("Its first mistakes on the test images", mistaken))
        return report_workbook(self.record(), pictures, credit([self]))

    def _digit(self) -> Book:
        kind = "convolutional" if self._stages else "–".join(map(str, self._network.sizes))
        about = f"A {kind} network that gets {100 * (self.test_accuracy or 0):.1f}% of the test images right."
        return digit_workbook(
            shortened(self.layers),
            self._images.test_images[:IMAGES_ON_OFFER],
            self._images.test_labels[:IMAGES_ON_OFFER],
            find_frame(self._images.train_images),
            about,
            credit([self]),
        )

    def to_excel(self, path: PathLike, *, force: bool = False) -> list[Path]:
        """Write the report and the digit workbook into the folder `path`."""
        if self.diverged:
            raise InputError(str(self))
        check_digit_size(self._network, self._stages)
        written = save_all(dict(zip(file_names(self.name), (self._report, self._digit), strict=True)), path, force)
        self.files += written
        return written


def credit(experiments: Sequence[Experiment]) -> str:
    """For runs on the same images."""
    recipes = [_CONVOLUTIONAL_CREDIT if one.recipe.filters else _DENSE_CREDIT for one in experiments]
    if len(set(recipes)) > 1:
        recipes = [_DENSE_CREDIT.replace("The recipe", "Each dense recipe"), _CONVOLUTIONAL_CREDIT]
    return " ".join([*[_DATA_CREDIT] * experiments[0]._images.is_mnist, *dict.fromkeys(recipes)])


def file_names(name: str) -> list[str]:
    return [f"{name} report.xlsx", f"{name} digit.xlsx"]
