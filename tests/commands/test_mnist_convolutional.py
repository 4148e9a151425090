import itertools
import os

import numpy as np
import openpyxl
import pytest
from screens import LAPTOP, PROJECTOR, beyond, filled, try_this
from support import (
    ENGINES,
    all_cells,
    assert_proved,
    assert_slopes,
    edited_in_libreoffice,
    named,
    recalculated,
    stored,
    typed_into,
    write_idx,
)

import cellgrad
from cellgrad.commands.mnist.convolutions import as_pictures
from cellgrad.engine.symbols import Input
from cellgrad.maths.activations import ACTIVATIONS
from cellgrad.maths.losses import LOSSES
from cellgrad.maths.network import Network
from cellgrad.maths.optimizers import OPTIMIZERS
from cellgrad.maths.training import Examples, Trainer

REAL = os.environ.get("CELLGRAD_MNIST")


def strokes(folder, shape, count=400):
    """Noisy images with a stroke anywhere: across in class 0, and down in class 1."""
    random = np.random.default_rng(0)
    labels, pixels = np.arange(count) % 2, random.integers(60, size=(count, *shape))
    for image, label in zip(pixels, labels, strict=True):
        (image.T if label else image)[random.integers(3, min(shape) - 3), 2:-2] = 255
    return write_idx(folder, pixels, labels, 50), pixels[-50:], labels[-50:]


def by_hand(layers, picture):
    """Each convolution's pooled maps, and the probabilities, a window at a time."""
    maps = [picture[None]]
    for kernel, bias, _ in layers[:2]:
        pooled = np.zeros((len(kernel), *((side - 4) // 2 for side in maps[-1].shape[1:])))
        for which, row, column in np.ndindex(pooled.shape):
            for top, left in itertools.product((2 * row, 2 * row + 1), (2 * column, 2 * column + 1)):
                total = (maps[-1][:, top : top + 5, left : left + 5] * kernel[which]).sum() + bias[which]
                pooled[which, row, column] = max(pooled[which, row, column], total)
        maps.append(pooled)
    units = maps[-1].ravel()
    for kernel, bias, _ in layers[2:]:
        units = np.maximum(sums := units @ kernel + bias, 0)
    return maps[1:], np.exp(sums) / np.exp(sums).sum()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, pixels, labels = strokes(tmp_path_factory.mktemp("strokes"), (19, 21))
    result = cellgrad.mnist("convolutional", data=folder, hidden=8, quiet=True, output=folder / "out")
    return result, folder, pixels, labels


def test_it_learns_strokes_wherever_they_are(trained):
    result, _, pixels, labels = trained
    answers = [by_hand(result.layers, image / 255)[1].argmax() for image in pixels]
    assert result.test_accuracy == np.mean(answers == labels) > 0.9
    assert result.parameters == 6 * 26 + 16 * 151 + 33 * 8 + 9 * 2


def test_the_trainers_gradient_is_that_of_the_loss_and_its_penalty():
    random = np.random.default_rng(0)
    network = Network((8, 3), (ACTIVATIONS["softmax"],), ((3, 1, 5, 5), (4, 3, 5, 5)))
    pixels, labels = random.random((6, 17 * 20)) * 255, np.arange(6) % 3
    settings, weights = {"l2": 0.1}, random.normal(size=network.parameter_count) / 5
    trainer = Trainer(network, LOSSES["categorical_crossentropy"], OPTIMIZERS["sgd"], settings)
    examples = Examples(Input(as_pictures((1, 17, 20), pixels)), Input(np.eye(3)[labels]))

    def loss(weights):
        layers = network.layers(weights)
        right = [
            by_hand(layers, row.reshape(17, 20) / 255)[1][label] for row, label in zip(pixels, labels, strict=True)
        ]
        return 0.1 * np.sum(weights[:-10] ** 2) - np.mean(np.log(right))

    assert_slopes(loss, {"weights": weights}, {"weights": trainer.gradient(Input(weights), examples)[1].value}, 25)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_maps_on_the_first_sheet_and_the_answer_follow_the_drawing(trained, tmp_path, engine):
    result, _, pixels, _ = trained
    digit, drawing = result.files[1], np.zeros((19, 21))
    assert_proved(*result.files, engine=engine)
    assert stored(digit, "outputs") == pytest.approx(by_hand(result.layers, pixels[0] / 255)[1], abs=1e-6)
    drawing[3:16, 8] = 1
    ink = {cell: 1 for cell, value in zip(named(digit, "drawing"), drawing.flat, strict=True) if value}
    (after,) = recalculated(typed_into(digit, {"image": "blank page", **ink}, tmp_path / "a.xlsx"), engine=engine)
    maps, probabilities = by_hand(result.layers, drawing)
    assert [after.value(*cell) for cell in named(digit, "outputs")] == pytest.approx(probabilities, abs=1e-6)
    assert [after.value(*cell) for cell in named(digit, "inputs")] == list(drawing.flat)
    assert after.value(*named(digit, "answer")[0]) == 1
    formulas = {cell: str(value) for cell, value in all_cells(digit).items()}
    shown = [cell for cell, formula in formulas.items() if cell[0] == "Draw" and "='Convolution 1'!" in formula]
    assert sorted(after.value(*cell) for cell in shown) == pytest.approx(sorted(maps[0].flat), abs=1e-6)
    sums = {(cell[0], formula.count("SUMPRODUCT(")) for cell, formula in formulas.items() if "Convolution" in cell[0]}
    assert sums == {("Convolution 1", 0), ("Convolution 1", 1), ("Convolution 2", 0), ("Convolution 2", 6)}


@pytest.mark.slow
def test_the_first_screen_has_the_maps(tmp_path):
    folder, *_ = strokes(tmp_path, (28, 28), 60)
    digit = cellgrad.mnist("convolutional", data=folder, epochs=1, quiet=True).to_excel(tmp_path / "out")[1]
    book = openpyxl.load_workbook(digit)
    sheet = book.worksheets[0]
    first, second = ([cell for cell in filled(sheet) if f"='Convolution {n}'!" in str(cell.value)] for n in (1, 2))
    assert (len(first), len(second)) == (6 * 12 * 12, 16 * (8 * 8 + 4 * 4))
    answer = sheet.cell(*named(digit, "answer")[0][1:])
    assert beyond(sheet, [first[-1]], LAPTOP) == beyond(sheet, [answer, *try_this(sheet), second[-1]], PROJECTOR) == {}
    assert digit.stat().st_size < 700_000


@pytest.mark.uno
@pytest.mark.slow
def test_a_slip_on_a_convolutions_sheet_gives_words(trained):
    digit, sheet = trained[0].files[1], "Convolution 1"
    cells = {cell: value for cell, value in all_cells(digit).items() if cell[0] == sheet}
    weight = max(cell for cell, value in cells.items() if isinstance(value, float))
    edits = [("put", *weight, "many")], [("put", *weight, None)], [("delete", sheet, max(cells)[1] - 1)]
    outcomes = edited_in_libreoffice(*((digit, steps) for steps in edits))
    assert [after["names"]["answer"] for after in outcomes] == [["not a number"], ["not a number"], ["rows changed"]]


def test_it_claims_no_published_figure_and_does_not_credit_the_book(trained):
    result = trained[0]
    words = " ".join(str(value) for path in result.files for value in all_cells(path).values())
    assert "LeNet-5" in words
    assert "published" not in words + str(result)
    assert "Pro Machine Learning" not in words


@pytest.mark.slow
def test_options_act_on_the_dense_layers_and_penalties_on_the_filters_too(trained, tmp_path):
    def run(**options):
        return cellgrad.mnist("convolutional", data=trained[1], epochs=2, quiet=True, **options)

    plain = run()
    assert plain.history == run().history != run(dropout=0.5).history
    assert np.abs(run(l1=0.1).layers[0].kernel).mean() < 0.9 * np.abs(plain.layers[0].kernel).mean()
    deep = run(hidden=(5, 4), activation="tanh", dropout=(0, 0.2), optimizer="rmsprop")
    assert [layer.activation.name for layer in deep.layers] == ["relu", "relu", "tanh", "tanh", "softmax"]
    assert_proved(*run(hidden=0).to_excel(tmp_path))
    assert run(learning_rate=1e6).diverged


def test_export_takes_the_result(trained, tmp_path):
    result, folder, pixels, _ = trained
    exported = cellgrad.export(result, pixels[:2] / 255, output=tmp_path / "model.xlsx")
    expected = np.array([by_hand(result.layers, image / 255)[1] for image in pixels[:2]])
    assert stored(tmp_path / "model.xlsx", "outputs") == pytest.approx(expected.ravel(), abs=1e-6)
    assert exported.parameters == result.parameters
    assert_proved(tmp_path / "model.xlsx")
    with pytest.raises(cellgrad.InputError, match="Give the model itself, or the result of mnist"):
        cellgrad.export(result.layers)
    dense = cellgrad.mnist("blog-sigmoid-16", data=folder, epochs=1, quiet=True)
    answers = cellgrad.export(dense, pixels / 255).answers
    assert np.bincount(answers, minlength=2).tolist() == dense.confusion.sum(axis=0).tolist()


@pytest.mark.parametrize("shape", [(15, 28), (2, 2), (28, 65)])
def test_images_of_an_unfit_size_are_refused_before_anything_is_trained(shape, tmp_path, capsys):
    write_idx(tmp_path, np.zeros((20, *shape)), np.arange(20) % 2, 5)
    with pytest.raises(cellgrad.InputError, match=f"sides of 16 to 64 pixels, and these are {shape[0]}×{shape[1]}"):
        cellgrad.mnist("book-5", "convolutional", data=tmp_path)
    assert "epoch" not in capsys.readouterr().err


@pytest.mark.skipif(not REAL, reason="CELLGRAD_MNIST does not name a folder of MNIST files")
@pytest.mark.slow
def test_it_reads_mnist():
    result = cellgrad.mnist("convolutional", data=REAL, quiet=True)
    assert result.test_accuracy >= 0.985
    assert result.summary()["published"] is None
