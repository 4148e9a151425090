"""Framing a drawing, on arrays and in a recalculated workbook, against an oracle in exact fractions."""

import math
import os
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from support import ENGINES, all_cells, assert_proved, close, named, recalculated, typed_into, write_idx

import cellgrad
from cellgrad.maths.centring import Frame, Ruler, centre, find_frame
from cellgrad.readers.mnist import load_images

REAL = os.environ.get("CELLGRAD_MNIST")
MNIST_FRAME = Frame(20, Ruler(np.arange(1, 29), 15), Ruler(np.arange(1, 29), 15))
HALF = Fraction(1, 2)


def oracle(picture, box=20, middle=(15, 15)):
    """Paint a square for each inked cell. Here a cell spans from its index to the next, counting from 0."""
    inked = {cell: Fraction(float(ink)).limit_denominator(10_000) for cell, ink in np.ndenumerate(picture) if ink}
    painted = np.zeros(picture.shape)
    if not inked:
        return painted
    starts = [min(cell[axis] for cell in inked) for axis in (0, 1)]
    size = max(cell[axis] + 1 - starts[axis] for cell in inked for axis in (0, 1))
    scale = Fraction(1) if size == box - 1 else min(Fraction(box, size), Fraction(4))
    spots = [([(cell[axis] - starts[axis] + HALF) * scale for axis in (0, 1)], ink) for cell, ink in inked.items()]
    masses = [sum(spot[axis] * ink for spot, ink in spots) / sum(inked.values()) for axis in (0, 1)]
    margins = [math.ceil(middle[axis] - 1 - masses[axis]) for axis in (0, 1)]
    radius = max(scale, 1) * HALF

    def covered(spot, axis):
        low, high = spot[axis] + margins[axis] - radius, spot[axis] + margins[axis] + radius
        lines = range(max(math.floor(low), 0), min(math.ceil(high), picture.shape[axis]))
        return [(line, min(high, line + 1) - max(low, line)) for line in lines]

    for spot, ink in spots:
        for row, tall in covered(spot, 0):
            for column, wide in covered(spot, 1):
                painted[row, column] += ink * tall * wide
    return painted.clip(0, 1)


def drawn(*strokes, ink=1.0):
    picture = np.zeros((28, 28))
    for stroke in strokes:
        picture[stroke] = ink
    return picture


DRAWINGS = {
    "a small 7 in a corner": drawn(np.s_[0, :5], np.s_[:8, 4]),
    "a small 4 in the far corner": drawn(np.s_[21:25, 23], np.s_[24, 23:], np.s_[21:, 26]),
    "a thin 7 that fills the grid": drawn(np.s_[0, :], (np.arange(28), 27 - np.arange(28))),
    "ink on every edge": drawn(np.s_[[0, 27], :], np.s_[:, [0, 27]]),
    "a dot": drawn(np.s_[3, 25]),
    "a 1 that is one cell wide": drawn(np.s_[2:14, 0]),
    "a 1 that is one cell short": drawn(np.s_[:19, 5:7]),
    "a block in grey, on a tie": drawn(np.s_[4:11, 9:16], ink=0.1),
    "a larger block in grey, on a tie": drawn(np.s_[1:24, 2:25], ink=0.7),
    "a blot with a speck that falls off": drawn(np.s_[:6, :6], np.s_[27, 27]),
    "all ink": drawn(np.s_[:]),
}


def scribbles(count, shape=(28, 28), seed=0):
    """Random ink in a random rectangle. Every other one is symmetric, and so may land on a tie."""
    random = np.random.default_rng(seed)
    for number in range(count):
        height, width = (random.integers(1, side + 1) for side in shape)
        patch = random.choice([0, 0, 0, 3, 7, 10], (height, width)) / 10
        patch = np.maximum(patch, patch[::-1, ::-1]) if number % 2 else patch
        top, left = random.integers(shape[0] - height + 1), random.integers(shape[1] - width + 1)
        yield np.pad(patch, ((top, shape[0] - height - top), (left, shape[1] - width - left)))


def framed_images(count, shape=(28, 28), box=20):
    """Bytes of noise, tall or wide by their label, placed as MNIST's digits are."""
    random = np.random.default_rng(0)
    labels, images = np.arange(count) % 2, np.zeros((count, *shape), np.uint8)
    for image, label in zip(images, labels, strict=True):
        patch = random.integers(1, 256, (box, 3) if label else (3, box))
        masses = [np.average(lines, weights=patch) for lines in np.indices(patch.shape)]
        top, left = (math.ceil(side // 2 - mass - 0.5) for side, mass in zip(shape, masses, strict=True))
        image[top : top + len(patch), left : left + patch.shape[1]] = patch
    return images, labels


def framed(picture):
    return centre(picture, MNIST_FRAME).picture


def test_arrays_agree_with_the_oracle():
    for picture in (drawn(), *DRAWINGS.values(), *scribbles(60)):
        assert framed(picture) == close(oracle(picture))


def test_where_a_drawing_lies_makes_no_difference():
    for picture in scribbles(40, (12, 12)):
        results = [framed(np.pad(picture, (before, 16 - before))) for before in (0, 5, 16)]
        assert results[1:] == close([results[0]] * 2)


@pytest.mark.parametrize("length", range(21, 29))
def test_a_thin_stroke_keeps_its_width_as_it_shrinks(length):
    for column in range(2, 12):
        seen = framed(drawn(np.s_[0, :length], np.s_[:length, column]))
        assert seen[15:23].sum(axis=1).min() >= 1 - 1e-9


def test_a_dot_stays_a_dot_and_a_one_stays_narrow():
    assert framed(DRAWINGS["a dot"]).tolist() == drawn(np.s_[12:16, 12:16]).tolist()
    assert framed(drawn(np.s_[:10, 27])).tolist() == drawn(np.s_[4:24, 13:15]).tolist()


def test_only_images_that_share_a_frame_are_given_one():
    images, _ = framed_images(60)
    for subset in (images, images[:1], np.concatenate([images, np.zeros_like(images)])):
        frame = find_frame(subset)
        assert (frame.box, frame.rows.middle, frame.columns.middle) == (20, 15, 15)
    random = np.random.default_rng(0)
    moved = np.array([np.roll(image, random.integers(-2, 3), axis=1) for image in images])
    edge_to_edge = random.integers(1, 256, images.shape)
    any_size = np.array(list(scribbles(60))) * 255
    assert [find_frame(each) for each in (moved, edge_to_edge, any_size, np.zeros_like(images))] == [None] * 4


@pytest.mark.skipif(not REAL, reason="CELLGRAD_MNIST does not name a folder of MNIST files")
@pytest.mark.slow
def test_every_mnist_test_image_passes_through_unchanged():
    images = load_images(Path(REAL))
    for subset in (images.train_images[:10], images.train_images[images.train_labels == 1], images.train_images):
        frame = find_frame(subset)
        assert (frame.box, frame.rows.middle, frame.columns.middle) == (20, 15, 15)
    assert all(np.array_equal(centre(picture, frame).picture, picture) for picture in images.test_images / 255)


def trained(folder, *frame):
    images, labels = framed_images(200, *frame)
    result = cellgrad.mnist("blog-relu-128", data=write_idx(folder, images, labels, 20), hidden=3, quiet=True)
    return result.to_excel(folder / "out")[1], result.layers, images[-20:] / 255


@pytest.fixture(scope="module")
def workbook(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("framed"))


def after_drawing(path, pictures, engine, image="blank page"):
    """For each picture, the recalculated values under each defined name."""
    cells = {name: named(path, name) for name in ("drawing", "inputs", "outputs", "answer")}
    copies = []
    for number, picture in enumerate(pictures):
        strokes = {cell: ink for cell, ink in zip(cells["drawing"], picture.ravel().tolist(), strict=True) if ink}
        copies.append(typed_into(path, {"image": image, **strokes}, path.with_name(f"drawn {number}.xlsx")))
    results = recalculated(*copies, engine=engine)
    return [{name: [result.value(*cell) for cell in cells[name]] for name in cells} for result in results]


@pytest.mark.parametrize("engine", ENGINES)
def test_the_workbook_reads_the_framed_drawing(workbook, engine):
    path, (hidden, output), _ = workbook
    pictures = [*DRAWINGS.values(), *scribbles(2)]
    for picture, found in zip(pictures, after_drawing(path, pictures, engine), strict=True):
        seen = oracle(picture).ravel()
        sums = np.maximum(seen @ hidden.kernel + hidden.bias, 0) @ output.kernel + output.bias
        assert found["inputs"] == close(seen.tolist())
        assert found["outputs"] == pytest.approx(list(np.exp(sums) / np.exp(sums).sum()), abs=1e-6)
        assert found["answer"] == [sums.argmax()]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_picked_image_is_unchanged_until_it_is_drawn_on(workbook, engine):
    path, _, images = workbook
    assert_proved(path, engine=engine)
    values = all_cells(path, values=True)
    assert [values[cell] for cell in named(path, "inputs")] == images[0].ravel().tolist()
    stroke = drawn(np.s_[0, :9])
    untouched, touched = after_drawing(path, [drawn(), stroke], engine, "image 2 (a 1)")
    assert untouched["inputs"] == close(images[1].ravel().tolist())
    assert touched["inputs"] == close(oracle(images[1] + stroke).ravel().tolist())


@pytest.mark.parametrize("engine", ENGINES)
def test_a_page_with_no_ink_gives_words_and_no_error(workbook, engine):
    path = workbook[0]
    rubbed_out = {"image": "image 1 (a 0)", **dict.fromkeys(named(path, "drawing"), 0)}
    copies = [
        typed_into(path, changes, path.with_name(f"blank {number}.xlsx"))
        for number, changes in enumerate(({"image": "blank page"}, rubbed_out))
    ]
    formulas = [cell for cell, content in all_cells(path).items() if str(content).startswith("=")]
    for result in recalculated(*copies, engine=engine):
        assert {result.value(*cell) for name in ("answer", "outputs") for cell in named(path, name)} == {"no ink"}
        values = [result.value(*cell) for cell in formulas]
        words = {value for value in values if not isinstance(value, int | float)}
        assert [each for each in words if not isinstance(each, str) or "#" in each or "probability" in each] == []
        assert "Draw a digit, or pick an image." in words


@pytest.mark.parametrize("shape", [(12, 9), (9, 34)])
def test_a_frame_of_another_shape_is_found_and_used(tmp_path, shape):
    path, _, _ = trained(tmp_path, shape, 6)
    assert_proved(path)
    pictures = list(scribbles(4, shape))
    for picture, found in zip(pictures, after_drawing(path, pictures, "ironcalc"), strict=True):
        assert found["inputs"] == close(oracle(picture, 6, [side // 2 + 1 for side in shape]).ravel().tolist())


def test_the_workings_are_short_formulas(workbook):
    contents = [str(content) for (sheet, _, _), content in all_cells(workbook[0]).items() if sheet == "Centring"]
    assert max(len(content) for content in contents if content.startswith("=") and '"' not in content) <= 120
