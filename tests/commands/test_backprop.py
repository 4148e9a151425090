"""`backprop`, against finite differences on a network written here in plain NumPy."""

import json
import re
import shutil
from itertools import pairwise

import numpy as np
import openpyxl
import pytest
from openpyxl.utils import range_boundaries
from screens import PROJECTOR, beyond, filled, off_screen
from support import ENGINES, ROOT, all_cells, assert_proved, close, named, recalculated, sweep, typed_into

import cellgrad
from cellgrad import InputError
from cellgrad.cli.main import run
from cellgrad.maths.losses import LOSSES

MAZUR = ROOT / "examples/mazur.toml"
SQUASH = {
    "linear": lambda z: z,
    "relu": lambda z: z * (z > 0),
    "tanh": np.tanh,
    "sigmoid": lambda z: (1 + np.tanh(z / 2)) / 2,
    "softplus": lambda z: np.logaddexp(0, z),
    "softmax": lambda z: np.exp(z) / np.exp(z).sum(axis=1, keepdims=True),
}
SCORE = {
    "mse": lambda y, p: np.mean((y - p) ** 2),
    "mae": lambda y, p: np.mean(abs(y - p)),
    "logcosh": lambda y, p: np.mean(np.log(np.cosh(y - p))),
    "cce": lambda y, p: -np.sum(y * np.log(p)) / len(y),
    "bce": lambda y, p: -np.mean(y * np.log(p) + (1 - y) * np.log1p(-p)),
}
NETWORKS = [  # Sizes, activations, loss, examples, which layers have biases, and whether those learn.
    ([4, 3, 4, 3], ["relu", "relu", "softmax"], "cce", 2, [1, 1, 1], True),
    ([1, 1], ["linear"], "mse", 1, [0], True),
    ([1, 1, 1], ["tanh", "sigmoid"], "bce", 3, [1, 0], True),
    ([2, 3, 2], ["softplus", "sigmoid"], "bce", 2, [1, 1], False),
    ([3, 3, 3, 3], ["softmax", "linear", "softmax"], "mse", 3, [0, 1, 1], True),
    ([2, 1, 5, 2], ["linear", "sigmoid", "tanh"], "mae", 4, [0, 0, 0], True),
    ([5, 2], ["relu"], "logcosh", 1, [1], True),
    ([5, 3], ["tanh"], "mse", 2, [1], True),
]


def drawn(seed, sizes, activations, loss, examples, biased, train_biases):
    random = np.random.default_rng(seed)
    targets = random.uniform(0.1, 1, (examples, sizes[-1]))
    layers = [
        {"weights": random.normal(size=shape), "activation": activation}
        | ({"bias": random.normal(size=shape[1])} if has_bias else {})
        for shape, activation, has_bias in zip(pairwise(sizes), activations, biased, strict=True)
    ]
    return {
        "inputs": random.normal(size=(examples, sizes[0])),
        "targets": targets / targets.sum(axis=1, keepdims=True) if loss == "cce" else targets,
        "loss": loss,
        "learning_rate": random.uniform(0.05, 0.2),
        "train_biases": train_biases,
        "layers": layers,
    }


def saved(network, path):
    def lines(table):
        return "".join(
            f"{key} = {json.dumps(np.asarray(value).tolist())}\n" for key, value in table.items() if key != "layers"
        )

    path.write_text(lines(network) + "".join("[[layers]]\n" + lines(layer) for layer in network["layers"]))
    return path


def oracle(network):
    """The loss, each layer's gradients and new numbers, and the new loss."""

    def loss(layers):
        values = network["inputs"]
        for layer in layers:
            values = SQUASH[layer["activation"]](values @ layer["weights"] + layer.get("bias", 0))
        return SCORE[network["loss"]](network["targets"], values)

    def slopes(array):
        found = np.zeros(array.shape)
        for index in np.ndindex(array.shape):
            kept = array[index]
            for sign in (1, -1):
                array[index] = kept + sign * 1e-6
                found[index] += sign * loss(network["layers"]) / 2e-6
            array[index] = kept
        return found

    rates = {"weights": network["learning_rate"], "bias": network["learning_rate"] * network["train_biases"]}
    gradients = [{key: slopes(layer[key]) for key in rates if key in layer} for layer in network["layers"]]
    new = [
        layer | {key: layer[key] - rates[key] * slope for key, slope in gradient.items()}
        for layer, gradient in zip(network["layers"], gradients, strict=True)
    ]
    return loss(network["layers"]), gradients, new, loss(new)


def near(expected):
    return pytest.approx(expected, rel=1e-6, abs=1e-8)


def under(cells, label, shape):
    """The cells of a block, in the order of the file's matrix: the sheet has each of its rows as a column."""
    sheet, top, left = next(cell for cell, value in cells.items() if value == label)
    lines, units = shape if len(shape) == 2 else (1, *shape)
    return [(sheet, top + 1 + unit, left + line) for line in range(lines) for unit in range(units)]


@pytest.mark.parametrize("kind", NETWORKS, ids=str)
def test_a_step_is_what_finite_differences_give(kind, tmp_path):
    network = drawn(0, *kind)
    summary = cellgrad.backprop(saved(network, tmp_path / "a.toml")).summary()
    loss, gradients, new, new_loss = oracle(network)
    assert (summary["loss"], summary["new_loss"]) == near((loss, new_loss))
    for ours, gradient, layer in zip(summary["layers"], gradients, new, strict=True):
        assert np.array(ours["gradient"]) == near(gradient["weights"])
        assert np.array(ours["weights"]) == near(layer["weights"])
        assert ours["bias"] == (near(layer["bias"]) if "bias" in layer else None)
        assert ours["bias_gradient"] == (near(gradient["bias"]) if "bias" in layer else None)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_sheet_typed_over_works_the_step_of_the_new_numbers(engine, tmp_path):
    paths, wanted = [], []
    for number, kind in enumerate(NETWORKS):
        path = cellgrad.backprop(saved(drawn(0, *kind), tmp_path / "a.toml")).to_excel(tmp_path / f"{number}.xlsx")
        cells, network = all_cells(path), drawn(1, *kind)
        loss, gradients, new, new_loss = oracle(network)
        given, found = {"inputs X": network["inputs"], "targets Y": network["targets"]}, {}
        for low, layer, gradient, moved in zip("₁₂₃", network["layers"], gradients, new, strict=False):
            for key, slope in gradient.items():
                name = {"weights": "W", "bias": "b"}[key] + low
                is_kept = key == "bias" and not network["train_biases"]
                given[name] = layer[key]
                found |= {f"∂L/∂{name}": slope, f"{'same' if is_kept else 'new'} {name}": moved[key]}
        typed, expected = (
            {
                cell: float(value)
                for label, array in arrays.items()
                for cell, value in zip(under(cells, label, array.shape), array.flat, strict=True)
            }
            for arrays in (given, found)
        )
        typed["learning_rate"] = network["learning_rate"]
        paths.append(typed_into(path, typed, tmp_path / f"typed {number}.xlsx"))
        wanted.append(expected | {named(path, "loss")[0]: loss, named(path, "new_loss")[0]: new_loss})
    for result, expected in zip(recalculated(*paths, engine=engine), wanted, strict=True):
        assert {cell: result.value(*cell) for cell in expected} == near(expected)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_every_loss_gives_a_proved_workbook_and_a_lower_loss(engine, tmp_path):
    results = [
        cellgrad.backprop(layers=[2, 3, 3], loss=loss, batch_size=2, output=tmp_path / f"{loss}.xlsx")
        for loss in LOSSES
    ]
    assert all(result.new_loss < result.loss for result in results)
    assert_proved(*tmp_path.iterdir(), engine=engine)


@pytest.mark.parametrize("label", [0, -1])
def test_a_hinge_takes_0_or_minus_1_for_the_other_class(label, tmp_path):
    network = {"inputs": [[2]], "targets": [[label]], "loss": "hinge", "layers": [{"weights": [[1]]}]}
    result = cellgrad.backprop(saved(network, tmp_path / "a.toml"))
    assert (result.loss, result.layers[0].gradient.tolist()) == (3, [[2]])


def test_mazurs_file_gives_his_numbers_and_the_lessons():
    result, found = cellgrad.backprop(MAZUR), {one.id: one for one in cellgrad.check().claims}
    weights = np.concatenate([layer.weights.T.ravel() for layer in result.layers])
    claims = [*(found[f"mazur.new_weights.{number}"] for number in range(1, 9)), found["mazur.errors.3"]]
    assert [*weights, result.loss] == pytest.approx([claim.published for claim in claims], abs=5e-9)
    assert result.new_loss == close(found["mazur.new_error"].computed)
    assert [layer.bias.tolist() for layer in result.layers] == [[0.35, 0.35], [0.6, 0.6]]
    assert list(result.table.iloc[0]) == close([1, "x1→h1", 0.15, 0.000438568, 0.149780716])


def test_mazurs_erratum_comes_from_the_updated_output_weights():
    squash, x, y = SQUASH["sigmoid"], np.array([0.05, 0.1]), np.array([0.01, 0.99])
    first, second = np.array([[0.15, 0.25], [0.2, 0.3]]), np.array([[0.4, 0.5], [0.45, 0.55]])
    h = squash(x @ first + 0.35)
    p = squash(h @ second + 0.6)
    delta = (p - y) * p * (1 - p)
    second = second - 0.5 * np.outer(h, delta)
    first = first - 0.5 * np.outer(x, second @ delta * h * (1 - h))
    published = next(one.published for one in cellgrad.check().claims if one.id == "mazur.new_error")
    assert round(SCORE["mse"](y, squash(squash(x @ first + 0.35) @ second + 0.6)), 9) == published


@pytest.mark.parametrize("loss", ["mse", "cce", "bce"])
def test_a_4_3_4_3_network_and_a_batch_of_two_fit_one_screen(loss, tmp_path):
    path = cellgrad.backprop(layers=[4, 3, 4, 3], loss=loss, batch_size=2).to_excel(tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(path).worksheets[0]
    links = next(cell.row for cell in filled(sheet) if cell.value == "Sheets")
    assert off_screen(sheet) == beyond(sheet, [cell for cell in filled(sheet) if cell.row < links], PROJECTOR) == {}
    assert max(len(cell.value) for cell in filled(sheet) if cell.row > 3 and cell.data_type == "f") < 120


@pytest.mark.parametrize("kind", NETWORKS, ids=str)
def test_no_two_things_share_a_cell(kind, tmp_path):
    sheet = cellgrad.backprop(saved(drawn(0, *kind), tmp_path / "a.toml"))._book().finish().sheets[0]
    cells = [cell for block in sheet.blocks for cell in zip(block.rows.tolist(), block.columns.tolist(), strict=True)]
    cells += [text[:2] for text in sheet.texts if text.text]
    for top, left, bottom, right in sheet.merges:
        cells += [(row, column) for row in range(top, bottom + 1) for column in range(left, right + 1)][1:]
    assert len(cells) == len(set(cells))


def test_each_product_reads_its_own_row_and_its_own_column(tmp_path):
    cells = all_cells(cellgrad.backprop(layers=[4, 3, 4, 3], batch_size=2).to_excel(tmp_path / "a.xlsx"))
    for label, shape in (("Z₂ = W₂·A₁ + b₂", (2, 4)), ("∂ℓ/∂A₁", (2, 3)), ("∂L/∂W₂", (3, 4)), ("∂L/∂W₁", (4, 3))):
        for cell in under(cells, label, shape):
            read = [range_boundaries(found)[1::-1] for found in re.findall(r"[A-Z]+\d+", cells[cell].replace("$", ""))]
            to_the_left = [place for place in read if place[0] == cell[1] and place[1] < cell[2]]
            above = [place for place in read if place[1] == cell[2] and place[0] < cell[1]]
            assert min(len(to_the_left), len(above)) >= 2
            assert len(to_the_left) + len(above) == len(read)


def test_a_relu_is_grey_where_its_output_is_0(tmp_path):
    path = cellgrad.backprop().to_excel(tmp_path / "a.xlsx")
    cells, sheet = all_cells(path), openpyxl.load_workbook(path).worksheets[0]

    def address(label):
        first, *_, last = (sheet.cell(*cell[1:]).coordinate for cell in under(cells, label, (3,)))
        return f"{first}:{last}"

    is_off = address("A₁ = ReLU(Z₁)").partition(":")[0] + "=0"
    greyed = {str(one.sqref) for one in sheet.conditional_formatting for rule in one.rules if rule.formula == [is_off]}
    assert greyed >= set(map(address, ("Z₁ = W₁·X + b₁", "A₁ = ReLU(Z₁)", "∂A₁/∂Z₁")))
    assert len(greyed) == 4


@sweep("seed", range(8), quick=slice(1))
@pytest.mark.parametrize(
    "options",
    [{}, {"layers": [4, 3, 4, 3], "batch_size": 2, "loss": "cce"}, {"layers": [1, 2, 2, 2, 1], "activation": "tanh"}],
    ids=str,
)
def test_made_up_numbers_are_small_integers_that_learn(options, seed):
    result = cellgrad.backprop(**options, seed=seed)
    assert set(result.table["before"]) <= {-2, -1, 0, 1, 2}
    assert result.new_loss < result.loss
    assert all(layer.gradient.any(axis=0).mean() > 0.6 for layer in result.layers)
    assert result.summary() == cellgrad.backprop(**options, seed=seed).summary()
    assert result.summary() != cellgrad.backprop(**options, seed=seed + 1).summary()


@pytest.mark.parametrize(
    ("activation", "expected"),
    [("tanh", "tanh tanh linear"), (["tanh", "relu"], "tanh relu linear"), (["relu"] * 2 + ["tanh"], "relu relu tanh")],
)
def test_activations_are_for_the_hidden_layers_and_one_more_is_the_outputs(activation, expected):
    assert [
        one.activation for one in cellgrad.backprop(layers=[2] * 4, activation=activation).layers
    ] == expected.split()


@pytest.mark.parametrize("engine", ENGINES)
def test_targets_that_stop_adding_up_and_an_overflow_get_words(engine, tmp_path):
    path = cellgrad.backprop(layers=[2, 2], loss="cce").to_excel(tmp_path / "a.xlsx")
    edits = [dict.fromkeys(under(all_cells(path), "targets Y", (2,)), 1), {"learning_rate": 1e6}]
    copies = [typed_into(path, edit, tmp_path / f"{number}.xlsx") for number, edit in enumerate(edits)]
    unsummed, overflown = recalculated(*copies, engine=engine)
    assert "must add up to 1" in unsummed.value("One step", 3, 2)
    assert unsummed.value(*named(path, "new_loss")[0]) == "out of range"
    assert "overflows" in overflown.value("One step", 3, 2)


def test_an_example_added_beside_the_inputs_gets_words(tmp_path):
    path = cellgrad.backprop().to_excel(tmp_path / "a.xlsx")
    added = {(sheet, row, column + 1): 1 for sheet, row, column in under(all_cells(path), "inputs X", (2,))}
    (result,) = recalculated(typed_into(path, added, tmp_path / "typed.xlsx"))
    assert "added beside the inputs" in result.value("One step", 3, 2)
    assert result.value(*named(path, "loss")[0]) == "column added"


def changed(tmp_path, *changes):
    words = MAZUR.read_text("utf-8")
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in words
        words = words.replace(old, new)
    (path := tmp_path / "a.toml").write_text(words, "utf-8")
    return path


def test_a_file_from_notepad_gives_the_same(tmp_path):
    (path := tmp_path / "a.toml").write_bytes(b"\xef\xbb\xbf" + MAZUR.read_bytes().replace(b"\n", b"\r\n"))
    assert cellgrad.backprop(path).summary() == cellgrad.backprop(MAZUR).summary()
    path.write_text(MAZUR.read_text("utf-8"), "utf-16")
    with pytest.raises(InputError, match="Save it as UTF-8"):
        cellgrad.backprop(path)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (("learning_rate", "learning-rate"), "unknown key, 'learning-rate'. Did you mean learning_rate"),
        (("bias = [0.6", "biases = [0.6"), "Layer 2 has an unknown key, 'biases'. Did you mean bias"),
        (("[[layers]]", "[[layer]]"), "Did you mean layers"),
        (("bias = [0.6", "loss = 1\nbias = [0.6"), "Move it above"),
        (("targets = [[0.01, 0.99]]", ""), "has no targets"),
        (("[0.20, 0.30]", "[0.20]"), "layer 1's weights differ in length: row 1 has 2 and row 2 has 1"),
        (("[[0.05, 0.10]]", "[[0.05, 0.10, 1]]"), "Layer 1's weights are 2 × 2, but each example has 3"),
        (("[[0.05, 0.10]]", "[0.05, 0.10]"), "inputs must be a list of rows"),
        (("[[0.05, 0.10]]", "[[]]"), "Row 1 of inputs must be a list of numbers"),
        (("[0.35, 0.35]", "[0.35]"), "Layer 1's bias has length 1"),
        (("[[0.01, 0.99]]", "[[0.01], [0.99]]"), "targets are 2 × 1, and must be 1 × 2"),
        (("0.45", '"0.45"'), "Row 2 of layer 2's weights: '0.45' is not a number"),
        (("0.45", "true"), "True is not a number"),
        (("0.45", "nan"), "nan is out of range"),
        (("0.45", "9" * 400), "out of range"),
        (("0.05", "0,05"), "not valid TOML.*line 2"),
        (("rate = 0.5", "rate = -1"), "learning_rate is -1"),
        (("= false", '= "false"'), "true or false"),
        (('"sigmoid"', '"sigmod"'), "no activation called 'sigmod'"),
        (('"mse"', '"cce"'), "last activation must be softmax, not sigmoid"),
        (('"mse"', '"cce"', '"sigmoid"', '"softmax"', "0.99", "0.5"), "Row 1 of the targets adds up to 0.51"),
        (('"mse"', '"bce"', "0.99", "2"), "targets hold 2.*from 0 to 1"),
        (('"mse"', '"bce"', "0.45", "99"), "Before the step, binary_crossentropy overflows"),
        (("0.05", "-9000"), "Before the step, layer 1 overflows"),
        (("rate = 0.5", "rate = 1e6", "0.05", "5"), "After the step, layer 1 overflows.*smaller learning_rate"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(changes, words, tmp_path):
    with pytest.raises(InputError, match=words):
        cellgrad.backprop(changed(tmp_path, *changes), output=tmp_path / "a.xlsx")
    assert not (tmp_path / "a.xlsx").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--layers", "3"], "two sizes or more"),
        (["--layers", "2,0,1"], "--layers is 0"),
        (["--layers", "2,33,1"], "from 1 to 32"),
        (["--layers", ",".join("2" * 12)], "11 layers, and the limit is 10"),
        (["--batch-size", "33"], "from 1 to 32"),
        (["--loss", "cce"], "two or more outputs"),
        (["--activation", "relu,relu,relu"], "3 values"),
        ([str(MAZUR), "--seed", "0"], "Give one or the other"),
        (["nowhere.toml"], "Cannot read nowhere.toml"),
    ],
)
def test_bad_options_are_refused(arguments, words, capsys):
    assert run(["backprop", *arguments]) == 2
    assert words in capsys.readouterr().err


def test_the_file_being_read_is_never_replaced(tmp_path):
    path = shutil.copy(MAZUR, tmp_path / "a.xlsx")
    with pytest.raises(InputError):
        cellgrad.backprop(path, output=path, force=True)
    assert path.read_bytes() == MAZUR.read_bytes()


@pytest.mark.parametrize("engine", ENGINES)
def test_a_rate_that_drives_a_probability_to_0_is_named(tmp_path, engine):
    cellgrad.backprop(layers=[4, 3, 4, 3], loss="cce", batch_size=2, output=tmp_path / "a.xlsx")
    (result,) = recalculated(typed_into(tmp_path / "a.xlsx", {"learning_rate": 1}, tmp_path / "b.xlsx"), engine=engine)
    assert "Try a smaller rate" in result.value("One step", 3, 2)
