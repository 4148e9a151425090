"""How well cellgrad learns, as Markdown tables.

Usage: python benchmarks/accuracy.py tables [FILE.csv:TARGET]...
       python benchmarks/accuracy.py mnist DIR
       python benchmarks/accuracy.py centring DIR

`tables` needs scikit-learn; with no files it takes four of that library's own. The seeds were fixed before
any run: 0 to 4 for the tables; 0 to 2 for MNIST, and 0 alone for its two 100-epoch recipes and for `centring`.
"""

import sys
import warnings
from pathlib import Path

import numpy as np

import cellgrad
from cellgrad.maths.centring import centre, find_frame
from cellgrad.maths.network import predict
from cellgrad.readers.mnist import load_images


def peer(table, is_classes, seed):
    """scikit-learn's 8-unit MLP, with the same filling, scaling and one-hot encoding."""
    from sklearn.compose import TransformedTargetRegressor, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = list(table.select_dtypes("number"))
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    prepare = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (
            make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot),
            [name for name in table if name not in numbers],
        ),
    )
    network = (MLPClassifier if is_classes else MLPRegressor)(hidden_layer_sizes=(8,), max_iter=2000, random_state=seed)
    return make_pipeline(
        prepare, network if is_classes else TransformedTargetRegressor(network, transformer=StandardScaler())
    )


def tables(*given):
    import pandas as pd
    from sklearn import datasets

    warnings.simplefilter("ignore")
    sources = [(Path(path).stem, path, target) for path, _, target in (one.rpartition(":") for one in given)] or [
        (name, getattr(datasets, f"load_{name}")(as_frame=True).frame, "target")
        for name in ("iris", "wine", "breast_cancer", "diabetes")
    ]
    print("| Table | Rows | Measure | cellgrad | scikit-learn | All in formulas |\n|---|---|---|---|---|---|")
    for name, source, target in sources:
        table = pd.read_csv(source) if given else source
        table = table.dropna(subset=target).astype(dict.fromkeys(table.select_dtypes(bool), str))
        ours, theirs, live = [], [], []
        for seed in range(5):
            result = cellgrad.train(source, target, seed=seed)
            held, x, y = result.predictions["held_out"].to_numpy(), table[result.features], table[target]
            measure = "accuracy" if result.task == "classification" else "r2"
            ours.append(result.scores[f"validation_{measure}"])
            theirs.append(peer(x, measure == "accuracy", seed).fit(x[~held], y[~held]).score(x[held], y[held]))
            live.append(result.summary()["live"])
        cells = (
            name,
            f"{len(table):,}",
            measure,
            f"{np.mean(ours):.3f}",
            f"{np.mean(theirs):.3f}",
            f"{sum(live)} of 5",
        )
        print("|", " | ".join(cells), "|", flush=True)


def mnist(folder):
    print("| Recipe | Figure | Published | Ours, by seed | Largest gap, in points |\n|---|---|---|---|---|")
    spreads = []
    for recipe in cellgrad.mnist().summary()["recipes"]:
        name, seeds = recipe["recipe"], range(1 if recipe["epochs"] == 100 else 3)
        runs = [cellgrad.mnist(name, data=folder, seed=seed, quiet=True).summary() for seed in seeds]
        if not runs[0]["published"]:
            for figure in ("validation", "test"):
                cells = ", ".join(f"{run[f'{figure}_accuracy']:.4f}" for run in runs)
                print(f"| `{name}` | {figure} | none | {cells} | |", flush=True)
        for figure, published in (runs[0]["published"] or {}).items():
            if figure.endswith("accuracy"):
                ours = [run[figure] for run in runs]
                gap = 100 * max((value - published for value in ours), key=abs)
                cells = [f"`{name}`", figure.removesuffix("_accuracy"), f"{published:.4f}"]
                print("|", " | ".join([*cells, ", ".join(map("{:.4f}".format, ours)), f"{gap:+.2f}"]), "|", flush=True)
        if name.startswith("book"):
            spreads.append((f"`{name}`", runs[0]["output_weights"]))
    with_l1 = cellgrad.mnist("book-l2", l2=0, l1=0.0001, data=folder, quiet=True).summary()
    spreads.append(("`book-l2 --l2 0 --l1 0.0001`", with_l1["output_weights"]))
    print("\n| Run | Standard deviation | Median size |\n|---|---|---|")
    for name, spread in spreads:
        print(f"| {name} | {spread['standard_deviation']:.3f} | {spread['median_size']:.2g} |")


def redrawn(picture, size):
    """The digit's 20-cell box at this size, in the top left corner. A new cell is the mean of what it covers."""
    top, left = (np.flatnonzero(picture.any(axis))[0] for axis in (1, 0))
    box = np.pad(picture, (0, 20))[top : top + 20, left : left + 20]
    shares = np.repeat(np.eye(20), size, axis=0).reshape(size, 20, 20).mean(axis=1)
    return np.pad(shares @ box @ shares.T, (0, 28 - size))


def centring(folder):
    layers = cellgrad.mnist("blog-relu-128", data=folder, quiet=True).layers
    images = load_images(Path(folder))
    frame = find_frame(images.train_images)
    changes = {
        "As they are": lambda picture: picture,
        "Moved 3 cells to the right": lambda picture: np.pad(picture, ((0, 0), (3, 0)))[:, :28],
        "Shrunk to 10 cells, in a corner": lambda picture: redrawn(picture, 10),
        "Enlarged to 28 cells": lambda picture: redrawn(picture, 28),
    }
    print("| Test images | Without centring | With centring |\n|---|---|---|")
    for name, change in changes.items():
        drawn = [change(image / 255) for image in images.test_images]
        cells = [name]
        for pictures in (drawn, [centre(picture, frame).picture for picture in drawn]):
            answers = predict(layers, np.reshape(pictures, (len(pictures), -1))).argmax(axis=1)
            cells.append(f"{np.mean(answers == images.test_labels):.1%}")
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    {"tables": tables, "mnist": mnist, "centring": centring}[sys.argv[1]](*sys.argv[2:])
