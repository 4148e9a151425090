import copy
import json
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

from cellgrad.errors import InputError
from cellgrad.importers import keras_file, keras_graph
from cellgrad.importers.keras_file import read_keras

GOLDEN = Path(__file__).parents[2] / "golden"
MODEL = GOLDEN / "model.keras"
INPUT, FLATTEN, WIDE, DROPOUT, NO_BIAS, TANH, ANSWER = range(7)
KERNEL = "layers/dense/vars/0"


class EditableModel:
    """The golden model taken apart, to be changed and zipped again."""

    def __init__(self, folder):
        self.folder = folder
        with zipfile.ZipFile(MODEL) as archive:
            archive.extractall(folder)
        self.config = json.loads((folder / "config.json").read_text())
        self.layers = self.config["config"]["layers"]
        self.weights = h5py.File(folder / "model.weights.h5", "r+")

    def save(self, compression=zipfile.ZIP_STORED, **members):
        self.weights.close()
        contents = {
            "metadata.json": members.get("metadata", (self.folder / "metadata.json").read_bytes()),
            "config.json": members.get("config", json.dumps(self.config)),
            "model.weights.h5": members.get("weights", (self.folder / "model.weights.h5").read_bytes()),
        }
        path = self.folder / "edited.keras"
        with zipfile.ZipFile(path, "w", compression) as archive:
            for name, content in contents.items():
                if content is not None:
                    archive.writestr(name, content)
        return path


@pytest.fixture
def model(tmp_path):
    return EditableModel(tmp_path)


def refusal(path):
    with pytest.raises(InputError) as caught:
        read_keras(path)
    assert len(str(caught.value).splitlines()) <= 2
    # A test's folder is named after the test, and must not satisfy its assertion.
    return str(caught.value).replace(str(path), "FILE")


def test_predictions_match_keras():
    recorded = json.loads((GOLDEN / "keras.json").read_text())["model"]
    functions = {
        "relu": lambda sums: np.maximum(sums, 0),
        "tanh": np.tanh,
        "softmax": lambda sums: np.exp(sums) / np.exp(sums).sum(axis=1, keepdims=True),
    }
    read = read_keras(MODEL)
    values = np.reshape(recorded["inputs"], (-1, 6))
    for layer in read.layers:
        assert layer.kernel.dtype == layer.bias.dtype == np.float64
        values = functions[layer.activation.name](values @ layer.kernel + layer.bias)
    assert read.parameters == 70
    assert [layer.kernel.shape for layer in read.layers] == [(6, 5), (5, 4), (4, 3)]
    assert read.layers[1].bias.tolist() == [0, 0, 0, 0]
    np.testing.assert_allclose(values, recorded["predictions"], atol=1e-6)


@pytest.mark.parametrize(("position", "index", "width"), [(INPUT, 0, 6), (WIDE, 1, 5), (TANH, 2, 4)])
def test_an_activation_that_cannot_be_folded_gets_an_identity_kernel(model, position, index, width):
    model.layers.insert(position + 1, copy.deepcopy(model.layers[TANH]))
    model.layers[position + 1]["config"]["activation"] = "softplus"
    layers = list(read_keras(model.save()).layers)
    added = layers.pop(index)
    assert added.activation.name == "softplus"
    assert np.array_equal(added.kernel, np.eye(width))
    assert np.array_equal(added.bias, np.zeros(width))
    assert [layer.activation.name for layer in layers] == ["relu", "tanh", "softmax"]


def test_more_than_ten_dense_layers_keep_their_own_weights(model):
    for number in range(3, 13):
        model.layers.append(copy.deepcopy(model.layers[ANSWER]))
        model.weights[f"layers/dense_{number}/vars/0"] = np.full((3, 3), float(number))
        model.weights[f"layers/dense_{number}/vars/1"] = np.full(3, -float(number))
    layers = read_keras(model.save()).layers[3:]
    assert [(layer.kernel[0, 0], layer.bias[0]) for layer in layers] == [(n, -n) for n in range(3, 13)]


@pytest.mark.parametrize(
    ("position", "setting", "value", "named"),
    [
        (WIDE, "activation", "sparsemax", "'wide' has the activation 'sparsemax'"),
        (TANH, "activation", {"class_name": "function", "config": "relu"}, "custom relu"),
        (WIDE, "activation", {"class_name": "PReLU", "config": {}}, "PReLU"),
        (WIDE, "lora_rank", 2, "lora_rank"),
        (WIDE, "quantization_config", {"class_name": "Int8QuantizationConfig"}, "quantization_config"),
        (WIDE, "dtype", {"class_name": "QuantizedDTypePolicy", "config": {"mode": "int8"}}, "Quantized"),
        (TANH, "dtype", {"class_name": "DTypePolicy", "config": {"name": "mixed_float16"}}, "mixed_float16"),
        (WIDE, "dtype", "bfloat16", "bfloat16"),
        (INPUT, "dtype", "string", "string"),
        (DROPOUT, "always_on", True, "always_on"),
        (INPUT, "batch_shape", [None, 10**5, 10**5], "its input has 10,000,000,000 values"),
        (INPUT, "batch_shape", [None, None, 3], "not fixed"),
        (WIDE, "units", 7, "shape (6, 7)"),
        (WIDE, "units", 10**9, "shape (6, 1000000000)"),
        (WIDE, "use_bias", False, "do not match"),
        (NO_BIAS, "use_bias", True, "do not match"),
    ],
)
def test_a_setting_that_changes_the_result_is_refused_by_name(model, position, setting, value, named):
    model.layers[position]["config"][setting] = value
    assert named in refusal(model.save())


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"class_name": "Lambda"}, "'wide' is of class 'Lambda'"),
        ({"module": "my_layers"}, "custom class named Dense"),
        ({"registered_name": "Custom>Dense"}, "custom class named Dense"),
    ],
)
def test_another_layer_class_is_refused_by_name(model, change, named):
    model.layers[WIDE].update(change)
    assert named in refusal(model.save())


@pytest.mark.parametrize(
    ("change", "named"),
    [({"class_name": "Encoder"}, "'Encoder'"), ({"module": None}, "custom class named Sequential")],
)
def test_another_model_class_is_refused_by_name(model, change, named):
    model.config.update(change)
    assert named in refusal(model.save())


@pytest.mark.parametrize(
    ("removed", "named"),
    [(FLATTEN, "shape (3, 5)"), (INPUT, "before it had weights"), (slice(WIDE, None), "nothing to calculate")],
)
def test_a_model_that_lacks_a_layer_is_refused(model, removed, named):
    del model.layers[removed]
    assert named in refusal(model.save())


def test_the_gap_that_a_reused_layer_leaves_is_refused(model):
    model.weights.move("layers/dense_2", "layers/dense_3")
    assert "'answer', there are no weights" in refusal(model.save())


def test_a_softmax_for_each_row_of_the_input_is_no_dense_layer(model):
    model.layers[TANH]["config"]["activation"] = "softmax"
    model.layers.insert(FLATTEN, model.layers.pop(TANH))
    assert not read_keras(model.save()).layers


def test_too_many_weights_are_refused_before_any_is_read(model):
    del model.weights[KERNEL]
    model.weights.create_dataset(KERNEL, (10**5, 10**5), "f4")
    assert "10,000,000,040 weights" in refusal(model.save())


def test_a_nested_model_that_is_called_too_often_is_refused(monkeypatch):
    monkeypatch.setattr(keras_graph, "MOST_CALLS", 10)
    assert len(read_keras(MODEL).layers) == 3
    assert "calls over 10 layers" in refusal(GOLDEN / "models/keras/nested.keras")


@pytest.mark.parametrize(
    ("dataset", "named"),
    [
        ({"data": np.full((6, 5), np.nan)}, "'wide', there are NaN or infinite"),
        ({"data": np.full((6, 5), np.inf)}, "'wide', there are NaN or infinite"),
        ({"data": np.ones((6, 5), np.int8)}, "not floats"),
        ({"data": np.ones((6, 5)), "compression": "gzip"}, "compressed"),
        ({"shape": (6, 5), "dtype": "f4", "external": [("elsewhere.bin", 0, 120)]}, "outside the file"),
    ],
)
def test_unusable_weights_are_refused(model, dataset, named):
    del model.weights[KERNEL]
    model.weights.create_dataset(KERNEL, **dataset)
    assert named in refusal(model.save())


def test_virtual_weights_are_refused(model, tmp_path):
    layout = h5py.VirtualLayout((6, 5), "f4")
    layout[:] = h5py.VirtualSource(tmp_path / "model.weights.h5", KERNEL, (6, 5))
    del model.weights[KERNEL]
    model.weights.create_virtual_dataset(KERNEL, layout)
    assert "outside the file" in refusal(model.save())


@pytest.mark.parametrize("name", ["layers", "layers/dense", KERNEL])
@pytest.mark.parametrize("soft", [False, True])
def test_a_link_is_not_followed(model, tmp_path, name, soft):
    model.weights.move(name, "moved")
    external = h5py.ExternalLink(tmp_path / "model.weights.h5", "moved")
    model.weights[name] = h5py.SoftLink("/moved") if soft else external
    assert "not followed" in refusal(model.save())


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"weights": None}, "no model.weights.h5"),
        ({"weights": b"not HDF5"}, "damaged"),
        ({"config": "{"}, "damaged"),
        ({"config": "[]"}, "damaged"),
        ({"config": "[" * 100_000}, "damaged"),
        ({"config": " " * (keras_file.MAX_CONFIG_BYTES + 1)}, "limit of 4 MiB"),
        ({"metadata": '{"keras_version": "2.15.0"}'}, "Keras 2"),
        ({"compression": zipfile.ZIP_BZIP2}, "compressed in a way"),
    ],
)
def test_a_bad_archive_is_refused(model, options, named):
    assert named in refusal(model.save(**options))


@pytest.mark.parametrize(
    ("content", "named"),
    [(b"", "empty"), (b"%PDF-1.7\n", "not a .keras file"), (MODEL.read_bytes()[:9000], "cut short")],
    ids=["empty", "pdf", "truncated"],
)
def test_another_kind_of_file_is_refused(tmp_path, content, named):
    path = tmp_path / "model.keras"
    path.write_bytes(content)
    assert named in refusal(path)


def test_legacy_files_folders_and_missing_files_are_told_apart(model, tmp_path):
    model.save()
    assert "legacy .h5" in refusal(tmp_path / "model.weights.h5")
    assert "folder" in refusal(tmp_path)
    assert "no such file" in refusal(tmp_path / "absent.keras")


def test_the_size_limit_holds_packed_and_unpacked(model, monkeypatch):
    packed = model.save(zipfile.ZIP_DEFLATED)
    assert len(read_keras(packed).layers) == 3
    monkeypatch.setattr(keras_file, "MAX_FILE_BYTES", packed.stat().st_size)
    assert "unpacks to over the limit" in refusal(packed)
    assert "it is over the limit" in refusal(MODEL)


def test_without_h5py_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert 'needs h5py. Install the extra "keras"' in refusal(MODEL)
