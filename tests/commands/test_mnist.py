import os

import numpy as np
import pytest
from support import ENGINES, ROOT, all_cells, assert_proved, close, named, result_after, stored, write_idx

import cellgrad
from cellgrad.commands.mnist.recipes import RECIPES
from cellgrad.commands.mnist.staircase import reaches, scaled, stepped
from cellgrad.engine.symbols import Input
from cellgrad.maths.network import Network, predict
from cellgrad.readers.published import mnist_figures

REAL = os.environ.get("CELLGRAD_MNIST")


@pytest.fixture(scope="module")
def bars(tmp_path_factory):
    """Noisy 6×5 images of three classes, each with a bright row of its own; the last row is always blank."""
    random = np.random.default_rng(0)
    labels, pixels = random.integers(3, size=1500), random.integers(120, size=(1500, 6, 5))
    pixels[np.arange(1500), labels], pixels[:, 5] = 255, 0
    return write_idx(tmp_path_factory.mktemp("bars"), pixels, labels, 100), pixels[-100:], labels[-100:]


@pytest.mark.parametrize("name", ["book-5", "book-100", "book-l2", "blog-two-layers"])
def test_the_published_parameter_counts(name):
    assert Network((784, *RECIPES[name].hidden, 10), ()).parameter_count == mnist_figures(name)["parameters"]


@pytest.mark.parametrize("name", [name for name, recipe in RECIPES.items() if not recipe.filters])
def test_every_recipe_learns_any_idx_set_and_shows_no_published_figure_for_it(bars, name):
    folder, pixels, labels = bars
    result = cellgrad.mnist(name, data=folder, epochs=6, quiet=True)
    assert result.test_accuracy > 0.9
    assert "published" not in str(result)
    predicted = predict(result.layers, pixels.reshape(100, -1) / 255)
    assert predicted.dtype == float and result.layers[0].kernel.dtype == np.float32
    assert result.test_accuracy == np.mean(predicted.argmax(axis=1) == labels)


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("is_sorted", [True, False])
def test_a_staircase_multiplies_as_numpy_does(side, is_sorted):
    random = np.random.default_rng(0)
    pixels = random.integers(256, size=(300, 40)) * (np.arange(40) < random.integers(0, 35, (300, 1)))
    pixels = pixels[stepped(np.arange(300), reaches(pixels), 300)] if is_sorted else pixels
    factors = (pixels / 255, random.random((40, 7))) if side else (random.random((7, 300)), pixels / 255)
    out = np.full((len(factors[0]), factors[1].shape[1]), np.nan)
    scaled(Input(pixels)).product(*factors, out=out)
    assert out == close(factors[0] @ factors[1])


def test_options_override_a_recipe_and_a_seed_repeats_it(bars):
    def run(**options):
        return cellgrad.mnist("blog-dropout", data=bars[0], hidden=7, optimizer="sgd", epochs=2, quiet=True, **options)

    assert run().parameters == 31 * 7 + 8 * 3
    assert run().history == run().history != run(seed=1).history
    sizes = [np.abs(run(**penalty).layers[0].kernel).mean() for penalty in ({}, {"l1": 0.05}, {"l2": 0.5})]
    assert sizes[0] > 1.1 * max(sizes[1:])
    assert run(learning_rate=1e6).summary()["test_accuracy"] is None


@pytest.mark.parametrize("engine", ENGINES)
def test_the_digit_workbook_agrees_with_the_engine(bars, tmp_path, engine):
    folder, pixels, labels = bars
    result = cellgrad.mnist("blog-best", "book-l2", data=folder, hidden=(6, 5), epochs=3, quiet=True, output=tmp_path)
    assert len(list(tmp_path.iterdir())) == 5
    assert_proved(*tmp_path.iterdir(), engine=engine)
    experiment = result.experiments[0]
    report, digit = experiment.files

    def expected(image):
        return pytest.approx(list(predict(experiment.layers, image.reshape(-1))), abs=1e-6)

    assert stored(digit, "outputs") == expected(pixels[0] / 255)
    assert result_after(digit, {"image": f"image 5 (a {labels[4]})"}, "outputs", engine) == expected(pixels[4] / 255)
    drawing = np.zeros((6, 5))
    drawing[2] = 1
    strokes = dict.fromkeys(named(digit, "drawing")[10:15], 1)
    assert result_after(digit, {"image": "blank page", **strokes}, "outputs", engine) == expected(drawing)
    assert close(experiment.test_accuracy) in all_cells(report, values=True).values()
    assert "Centring" not in {sheet for sheet, _, _ in all_cells(digit)}
    assert result_after(digit, {"image": "blank page"}, "outputs", engine) == ["no ink"] * 3


def test_a_set_whose_first_test_image_is_blank_opens_on_words(bars, tmp_path):
    _, pixels, labels = bars
    pixels = pixels.copy()
    pixels[-10] = 0
    result = cellgrad.mnist("book-5", data=write_idx(tmp_path, pixels, labels, 10), hidden=4, epochs=1, quiet=True)
    _, digit = result.to_excel(tmp_path / "out")
    assert_proved(digit)
    assert stored(digit, "answer") == ["no ink"]


def test_the_committed_digit_workbook_is_small_and_reads_its_digit():
    path = ROOT / "examples/blog-relu-128 digit.xlsx"
    assert path.stat().st_size < 1_500_000
    assert stored(path, "image") == [f"image 1 (a {stored(path, 'answer')[0]:.0f})"]


@pytest.mark.skipif(not REAL, reason="CELLGRAD_MNIST does not name a folder of MNIST files")
@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, recipe in RECIPES.items() if recipe.epochs == 5])
def test_a_five_epoch_recipe_lands_on_its_published_accuracy(name):
    summary, published = cellgrad.mnist(name, data=REAL, quiet=True).summary(), mnist_figures(name)
    figures = {figure: value for figure, value in published.items() if figure.endswith("accuracy")}
    assert {figure: summary[figure] for figure in figures} == pytest.approx(figures, abs=published["band"] / 100)
    assert summary["published"] == published


def test_a_network_too_wide_for_its_workbook_is_refused_before_it_is_trained(bars, tmp_path, capsys):
    with pytest.raises(cellgrad.InputError, match="columns; the limits are"):
        cellgrad.mnist("blog-relu-128", data=bars[0], hidden=6000, epochs=1, output=tmp_path / "out")
    assert not capsys.readouterr().err
    assert not (tmp_path / "out").exists()
