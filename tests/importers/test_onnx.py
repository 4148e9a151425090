"""Real ONNX exports against what their own libraries predicted, and small graphs for what those do not show."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import ROOT, all_cells, named, recalculated, result_after, sweep

import cellgrad
from cellgrad.errors import InputError
from cellgrad.importers.model import Field
from cellgrad.importers.onnx_file import read_onnx

onnx = pytest.importorskip("onnx")
node = onnx.helper.make_node

FOLDER = ROOT / "golden/models/onnx"
RECORDED = json.loads((FOLDER / "recorded.json").read_text())
IN_LIBREOFFICE = ["dynamo_lenet", "script_batch_norm", "script_lstm", "dynamo_gpt", "sklearn_mixed_mlp"]


def golden(name):
    return FOLDER / f"{name}.onnx"


def outputs_of(*paths, engine="ironcalc"):
    sheets = recalculated(*paths, engine=engine)
    return [[sheet.value(*cell) for cell in named(path, "outputs")] for path, sheet in zip(paths, sheets, strict=True)]


def check_recorded(names, folder, engine):
    paths = [folder / f"{name}.xlsx" for name in names]
    for name, path in zip(names, paths, strict=True):
        cellgrad.export(golden(name), RECORDED[name]["inputs"], output=path)
    for name, found in zip(names, outputs_of(*paths, engine=engine), strict=True):
        assert found == pytest.approx(np.ravel(RECORDED[name]["outputs"]), rel=0, abs=1e-5), name


@sweep("name", RECORDED, quick=slice(0, None, 5))
def test_the_sheet_gives_what_the_library_did(name, tmp_path):
    check_recorded([name], tmp_path, "ironcalc")


@pytest.mark.libreoffice
@pytest.mark.slow
def test_libreoffice_agrees(tmp_path):
    check_recorded(IN_LIBREOFFICE, tmp_path, "libreoffice")


@pytest.mark.parametrize(
    ("name", "gives", "picture"),
    [
        ("dynamo_lenet", "probabilities", (12, 12)),
        ("keras_cnn", "probabilities", (6, 6)),
        ("script_batch_norm", "logits", None),
        ("script_lstm", "probabilities", None),
        ("script_gpt", "numbers", None),
        ("sklearn_binary_mlp", "probabilities", None),
        ("sklearn_mixed_logistic", "probabilities", None),
        ("sklearn_svc", "scores", None),
        ("sklearn_mixed_ridge", "numbers", None),
    ],
)
def test_it_knows_what_a_model_gives(name, gives, picture):
    model = read_onnx(golden(name))
    assert (model.gives, model.picture, model.classes) == (gives, picture, RECORDED[name].get("classes", []))


def test_a_pipeline_names_its_columns_labels_and_fills():
    model = read_onnx(golden("sklearn_mixed_mlp"))
    assert model.knows_names
    assert [(field.name, field.labels, field.fill is not None) for field in model.fields] == [
        ("length", None, True),
        ("colour", ("blue", "green", "red"), False),
        ("weight", None, True),
        ("legs", (2, 4, 6), False),
    ]
    assert read_onnx(golden("sklearn_mixed_gaps")).fields[1].fill in ("blue", "green", "red")


def test_a_table_is_matched_by_name():
    recorded = RECORDED["sklearn_mixed_logistic"]
    table = pd.DataFrame(recorded["inputs"], columns=["length", "colour", "weight", "legs"]).iloc[:, ::-1]
    result = cellgrad.export(golden("sklearn_mixed_logistic"), table)
    assert result.outputs == pytest.approx(np.array(recorded["outputs"]), abs=1e-5)
    assert result.answers == [recorded["classes"][place] for place in np.argmax(recorded["outputs"], axis=1)]
    assert result.difference < 1e-5


def test_layers_and_weights_have_readable_names(tmp_path):
    model = read_onnx(golden("script_lenet"))
    assert list(model.weights)[:2] + list(model.weights)[-2:] == [
        "conv 1 kernel",
        "conv 1 bias",
        "dense 2 weights",
        "dense 2 bias",
    ]
    assert model.parameters == (3 * 9 + 3) + (4 * 27 + 4) + (16 * 8 + 8) + (8 * 4 + 4)
    cellgrad.export(golden("script_lenet"), output=tmp_path / "lenet.xlsx")
    texts = " ".join(text for text in all_cells(tmp_path / "lenet.xlsx").values() if isinstance(text, str))
    assert [label for label in ("conv 2", "relu 3", "max pool 1", "dense 1") if label not in texts] == []


def test_a_causal_mask_is_no_weight():
    assert [array.shape for array in read_onnx(golden("dynamo_gpt")).weights.values()].count((5, 5)) == 0


def test_a_token_past_the_table_gives_no_number(tmp_path):
    cellgrad.export(golden("script_lstm"), [[1, 2, 3, 4, 5]], output=(path := tmp_path / "words.xlsx"))
    assert [type(result_after(path, {"inputs": token}, "outputs")[0]) for token in (8, 9, -1, 1.5)] == [
        float,
        str,
        str,
        str,
    ]
    with pytest.raises(InputError, match="looks 9 up in a table, whose tokens are whole numbers from 0 to 8"):
        cellgrad.export(golden("script_lstm"), [[1, 2, 3, 4, 9]])


@pytest.fixture
def graph(tmp_path):
    """Saves these nodes as a file whose inputs are given as name=(shape, type), and whose output is y."""

    def save(*nodes, opset=17, stored=None, outputs=("y",), **inputs):
        ports = [
            onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind)), shape)
            for name, (shape, kind) in (inputs or {"x": (["batch", 4], "f4")}).items()
        ]
        tensors = [onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in (stored or {}).items()]
        body = onnx.helper.make_graph(nodes, "test", ports, [onnx.ValueInfoProto(name=one) for one in outputs], tensors)
        opsets = [onnx.helper.make_opsetid(*pair) for pair in (("", opset), ("ai.onnx.ml", 2))]
        onnx.save(onnx.helper.make_model(body, opset_imports=opsets, ir_version=8), tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return save


def on_a_sheet(path, rows):
    cellgrad.export(path, rows, output=path.with_suffix(".xlsx"), force=True)
    return outputs_of(path.with_suffix(".xlsx"))[0]


def test_opset_7_has_its_settings_as_attributes(graph):
    path = graph(
        node("Slice", ["x"], ["a"], starts=[1], ends=[4], axes=[1]),
        node("Pad", ["a"], ["b"], pads=[0, 0, 0, 1], value=9.0),
        node("Clip", ["b"], ["c"], max=5.0),
        node("Unsqueeze", ["c"], ["d"], axes=[1]),
        node("Split", ["d"], ["e", "f"], axis=2, split=[1, 3]),
        node("ReduceSum", ["f"], ["g"], axes=[2]),
        node("Dropout", ["g"], ["y"], ratio=0.3),
        opset=7,
        outputs=["y", "e"],
    )
    assert on_a_sheet(path, [[1, 2, -3, 8]]) == [-3 + 5 + 5, 2]


@pytest.mark.parametrize(("opset", "expected"), [(11, [0.1, 0.3, 0.2, 0.4]), (13, [1 / 4, 3 / 4, 1 / 3, 2 / 3])])
def test_an_old_softmax_spans_every_axis_but_the_first(graph, opset, expected):
    path = graph(node("Softmax", ["x"], ["y"]), opset=opset, x=([1, 2, 2], "f4"))
    assert on_a_sheet(path, np.log([[1, 3, 2, 4]])) == pytest.approx(expected)
    assert read_onnx(path).gives == ("probabilities" if opset == 11 else "numbers")


def test_integers_divide_towards_zero(graph):
    path = graph(node("Div", ["x", "two"], ["y"]), stored={"two": 2}, x=([1, 3], "i8"))
    assert on_a_sheet(path, [[7, -7, 4]]) == [3, -3, 2]


def test_bytes_may_be_cast_to_floats(graph):
    nodes = node("Cast", ["x"], ["a"], to=1), node("Div", ["a", "most"], ["y"])
    assert on_a_sheet(graph(*nodes, stored={"most": np.float32(255)}, x=([1, 2], "u1")), [[255, 51]]) == [1, 0.2]


def test_the_data_fix_open_lengths(graph):
    path = graph(node("ReduceMax", ["x"], ["y"], axes=[1]), x=(["batch", "time", 2], "f4"))
    rows = np.arange(12.0).reshape(2, 3, 2)
    assert on_a_sheet(path, rows) == on_a_sheet(path, rows.reshape(2, 6)) == [4, 5, 10, 11]
    with pytest.raises(InputError, match=r"leaves the shape of its input open, as \(1, time, 2\)"):
        read_onnx(path)


def test_several_inputs_are_joined_in_order(graph):
    path = graph(node("Sub", ["a", "b"], ["y"]), a=(["batch", "time"], "f4"), b=(["batch", "time"], "f4"))
    assert on_a_sheet(path, [[5, 7, 1, 2]]) == [4, 5]
    assert read_onnx(path, np.zeros((1, 4))).fields == list(map(Field, ["a 1", "a 2", "b 1", "b 2"]))


def ml(operator, *names, **attributes):
    return node(operator, names[:-1], names[-1:], domain="ai.onnx.ml", **attributes)


def test_an_imputer_of_a_number_is_a_formula(graph):
    path = graph(ml("Imputer", "x", "y", imputed_value_floats=[1.0, 2.0, 3.0, 4.0], replaced_value_float=-1.0))
    assert on_a_sheet(path, [[-1, 0, 7, -1]]) == [1, 0, 7, 4]


def test_labels_may_be_encoded_as_numbers(graph):
    encoder = ml("LabelEncoder", "x", "y", keys_strings=["low", "high"], values_int64s=[3, 8])
    assert on_a_sheet(graph(encoder, x=(["batch", 2], object)), [["high", "low"]]) == [8, 3]


@pytest.mark.parametrize(
    ("nodes", "options", "message"),
    [
        (
            [node("Det", ["x"], ["a"]), node("NonZero", ["a"], ["b"]), node("Fused", ["b"], ["y"], domain="com.acme")],
            {},
            "no formulas for: Det, NonZero, com.acme.Fused",
        ),
        ([node("Relu", ["x"], ["y"])], {"opset": 6}, "it has opset 6"),
        ([node("Relu", ["x"], ["y"])], {"x": ([1, 4], "f2")}, "type float16"),
        ([node("Add", ["x", "x"], ["y"])], {"x": ([1, 4], "u1")}, "Add on uint8 wraps around"),
        ([node("Identity", ["x"], ["y"])], {"x": ([1, 1], object)}, "it works on text"),
        ([node("LSTM", ["x", "x", "x"], ["y"], clip=1.5)], {}, "LSTM with clip = 1.5 is not supported"),
        (
            [node("Reshape", ["x", "s"], ["y"])],
            {"x": ([1, 4], "f4"), "s": ([2], "i8")},
            "the shape of Reshape depends on the data",
        ),
        ([node("MaxPool", ["x"], ["a", "y"], kernel_shape=[2])], {"x": ([1, 1, 4], "f4")}, "output 2 of MaxPool"),
        ([node("Abs", ["x"], ["a"]), ml("OneHotEncoder", "a", "y", cats_int64s=[1])], {}, "only on the model's own"),
        ([node("MatMul", ["x", "w"], ["y"])], {"stored": {"w": np.ones((3, 2), "f4")}}, "MatMul does not fit"),
        ([node("Relu", ["lost"], ["y"])], {}, "damaged: nothing in it gives lost"),
    ],
)
def test_what_is_unsupported_is_refused_by_name(graph, nodes, options, message):
    with pytest.raises(InputError, match=f"Cannot read model.onnx: .*{message}"):
        read_onnx(graph(*nodes, **options))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"length,colour\n1,red\n", "not an ONNX model"),
        (golden("script_lenet").read_bytes()[:1000], "damaged or cut short"),
        (None, "No such file"),
    ],
    ids=["empty", "table", "cut short", "missing"],
)
def test_a_wrong_file_is_named(tmp_path, content, message):
    if content is not None:
        (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(InputError, match=f"Cannot read model.onnx: .*{message}"):
        read_onnx(tmp_path / "model.onnx")


def test_external_weights_must_be_there_and_whole(tmp_path):
    shutil.copy(golden("dynamo_lenet"), path := tmp_path / "model.onnx")
    with pytest.raises(InputError, match=r"dynamo_lenet\.onnx\.data, which is missing"):
        read_onnx(path)
    (tmp_path / "dynamo_lenet.onnx.data").write_bytes(bytes(100))
    with pytest.raises(InputError, match=r"dynamo_lenet\.onnx\.data cannot be read|damaged"):
        read_onnx(path)


def test_weights_are_counted_before_they_are_loaded(tmp_path):
    proto = onnx.load(golden("dynamo_lenet"), load_external_data=False)
    next(tensor for tensor in proto.graph.initializer if tensor.external_data).dims[:] = [2000, 2000]
    (tmp_path / "large.onnx").write_bytes(proto.SerializeToString())
    with pytest.raises(InputError, match=r"4,000,\d+ weights"):
        read_onnx(tmp_path / "large.onnx")


def test_the_libraries_are_imported_only_when_needed():
    code = "import sys, cellgrad.importers.torch_module; print({'onnx', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


def test_without_onnx_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match='Install the extra "onnx"'):
        read_onnx(golden("script_lenet"))
