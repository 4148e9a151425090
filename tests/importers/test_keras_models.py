"""Workbooks against what real Keras gave, as golden/record_keras_models.py recorded it."""

import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from support import ROOT, assert_proved, named, result_after, rewritten, sweep

import cellgrad
from cellgrad.errors import InputError
from cellgrad.importers.keras_file import read_keras
from cellgrad.importers.keras_layers import FUNCTIONS, LAYERS, OPERATORS

FOLDER = ROOT / "golden/models/keras"
RECORDED = json.loads((FOLDER / "recorded.json").read_text())["models"]
IN_LIBREOFFICE = [
    pytest.param(name, "libreoffice", marks=pytest.mark.libreoffice) for name in ("activations", "images", "text")
]


def read(name):
    return read_keras(FOLDER / f"{name}.keras")


def edited(name, folder, change):
    """A copy, with `change` made to its config."""

    def rewrite(text):
        change(config := json.loads(text))
        return json.dumps(config)

    return rewritten(FOLDER / f"{name}.keras", folder / "edited.keras", "config.json", rewrite)


def layer_of(config, kind):
    return next(entry for entry in config["config"]["layers"] if entry["class_name"] == kind)


@sweep(("name", "engine"), [*((name, "ironcalc") for name in RECORDED), *IN_LIBREOFFICE], quick=["images", "text"])
def test_the_sheet_gives_what_keras_gave(name, engine, tmp_path):
    inputs, outputs = (np.array(RECORDED[name][key]) for key in ("inputs", "outputs"))
    result = cellgrad.export(FOLDER / f"{name}.keras", inputs, output=(path := tmp_path / "model.xlsx"))
    assert result.parameters == RECORDED[name]["parameters"]
    assert result.outputs == pytest.approx(outputs, abs=1e-5)
    typed = dict(zip(named(path, "inputs"), inputs[::-1].ravel().tolist(), strict=True))
    assert result_after(path, typed, "outputs", engine) == pytest.approx(outputs[::-1].ravel(), abs=1e-5)
    assert_proved(path, engine=engine)


def test_every_layer_and_activation_is_in_a_recorded_model():
    configs = "".join(
        zipfile.Path(FOLDER / f"{name}.keras", "config.json").read_text(encoding="utf-8") for name in RECORDED
    )
    wanted = [*(f'"class_name": "{kind}"' for kind in [*LAYERS, *OPERATORS]), *(f'"{name}"' for name in FUNCTIONS)]
    assert [text for text in wanted if text not in configs] == []


@pytest.mark.parametrize(
    ("name", "gives", "picture", "dense_layers"),
    [
        ("tabular", "probabilities", None, 0),
        ("lenet", "probabilities", (10, 10), 0),
        ("channels_first", "probabilities", (5, 4), 0),
        ("text", "probabilities", None, 0),
        ("masked_text", "probabilities", None, 0),
        ("logits", "logits", (3, 4), 2),
        ("images", "numbers", None, 0),
        ("recurrent", "numbers", None, 0),
        ("named_inputs", "numbers", None, 0),
    ],
)
def test_what_a_model_takes_and_gives(name, gives, picture, dense_layers):
    model = read(name)
    assert (model.gives, model.picture, len(model.layers)) == (gives, picture, dense_layers)


def test_inputs_that_are_named_numbers_are_matched_by_name():
    recorded = RECORDED["named_inputs"]
    table = pd.DataFrame(recorded["inputs"], columns=["age", "height", "width"])[["width", "age", "height"]]
    assert cellgrad.export(FOLDER / "named_inputs.keras", table).outputs == pytest.approx(
        np.array(recorded["outputs"]), abs=1e-5
    )


def test_several_inputs_are_joined_in_order():
    model = read("merges")
    assert not model.knows_names
    assert [field.name for field in model.fields][2:] == ["left 3", *(f"right {n}" for n in range(1, 7)), "token"]


def test_a_shared_layer_has_one_set_of_weights_and_namesakes_have_their_own():
    kernels = [label for label in read("nested").weights if label.endswith("kernel")]
    assert sorted(kernels) == ["common kernel", "dense (2) kernel", "dense kernel"]


def test_each_layer_is_a_named_step_and_feature_maps_are_tiles():
    model = read("lenet")
    values = cellgrad.trace(lambda x: model.function(x, model.weights), x=RECORDED["lenet"]["inputs"][0]).values
    assert [values[label].shape for label in ("conv2d", "max_pooling2d")] == [(1, 2, 10, 10), (1, 2, 5, 5)]


def test_a_token_beyond_the_table_is_refused():
    with pytest.raises(InputError, match=r"'embedding'.* looks 7 up .* from 0 to 6"):
        cellgrad.export(FOLDER / "text.keras", [[1, 2, 7, 0]])


@pytest.mark.parametrize(
    ("name", "kind", "settings", "message"),
    [
        ("merges", "Embedding", {"lora_rank": 2}, "'embedding' sets 'lora_rank'"),
        ("masked_text", "Bidirectional", {"merge_mode": None}, "mask_zero may reach layer 'bidirectional'"),
        ("text", "Embedding", {"mask_zero": True}, "mask_zero may reach layer 'gru'"),
        ("text", "GRU", {"stateful": True}, "'gru' sets 'stateful'"),
        ("text", "GRU", {"recurrent_activation": "glu"}, "'gru' has the activation 'glu'"),
        ("tabular", "BatchNormalization", {"renorm": True}, "sets 'renorm'"),
        ("tabular", "BatchNormalization", {"center": False}, "do not match"),
        ("tabular", "LayerNormalization", {"rms_scaling": True}, "sets 'rms_scaling'"),
        ("tabular", "Softmax", {"axis": 0}, "'softmax', it works along the batch axis"),
        ("lenet", "Conv2D", {"lora_rank": 2}, "sets 'lora_rank'"),
        ("lenet", "Conv2D", {"strides": [0, 0]}, "damaged"),
    ],
)
def test_an_unsupported_setting_is_refused_by_name(name, kind, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_keras(edited(name, tmp_path, lambda config: layer_of(config, kind)["config"].update(settings)))


@pytest.mark.parametrize("option", ["training", "mask"])
def test_a_call_that_changes_what_a_layer_does_is_refused(option, tmp_path):
    def change(config):
        layer_of(config, "LSTM")["inbound_nodes"][0]["kwargs"][option] = True

    with pytest.raises(InputError, match=f"'lstm' is called with '{option}'"):
        read_keras(edited("recurrent", tmp_path, change))


def test_a_loop_in_the_graph_is_refused(tmp_path):
    def change(config):
        entry = layer_of(config, "Dense")
        entry["inbound_nodes"][0]["args"][0]["config"]["keras_history"] = [entry["name"], 0, 0]

    with pytest.raises(InputError, match="damaged"):
        read_keras(edited("logits", tmp_path, change))


def test_a_file_is_read_without_keras_or_scikit_learn():
    script = "import sys, cellgrad; cellgrad.export(sys.argv[1]); print({'keras', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script, FOLDER / "text.keras"], text=True).strip() == "set()"


@pytest.mark.parametrize("name", ["tabular", "signals", "text", "merges", "masked_branches", "named_inputs"])
def test_a_live_model_is_compared_with_itself(name):
    keras = pytest.importorskip("keras")
    model = keras.saving.load_model(FOLDER / f"{name}.keras")
    result = cellgrad.export(model, RECORDED[name]["inputs"])
    assert result.difference < 1e-5
    assert result.parameters == model.count_params()


def test_a_live_model_that_cannot_be_read_is_refused():
    keras = pytest.importorskip("keras")

    class Doubling(keras.Model):
        def call(self, inputs):
            return 2 * inputs

    (subclassed := Doubling())(np.ones((1, 2)))
    twice, inputs = keras.layers.Dense(2), keras.Input((2,))
    models = {
        "no weights yet": keras.Sequential([keras.layers.Dense(2)]),
        "uses a layer twice": keras.Sequential([keras.Input((2,)), twice, twice]),
        "class 'Doubling'": subclassed,
        "class 'Lambda'": keras.Model(inputs, keras.layers.Lambda(lambda values: values + 1)(twice(inputs))),
        "function 'Negative'": keras.Model(inputs, -twice(inputs)),
        "called with 'training'": keras.Model(inputs, keras.layers.Dropout(0.5)(twice(inputs), training=True)),
    }
    for message, model in models.items():
        with pytest.raises(InputError, match=message):
            cellgrad.export(model)
