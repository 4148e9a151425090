"""Record small ONNX models, and what the libraries that made them predict, in golden/models/onnx.

Run by hand, with torch, onnxscript, scikit-learn, skl2onnx, keras, tensorflow and tf2onnx installed.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import torch
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import LinearSVC
from torch import nn

FOLDER = Path(__file__).parent / "models/onnx"
CASES = 3
random = np.random.default_rng(0)
recorded = {}


def numbers(*shape):
    return random.normal(size=(CASES, *shape)).round(2).astype(np.float32)


def tokens(length, count):
    return random.integers(count, size=(CASES, length))


def forget_origins(message):
    """Exporters note the source file and stack of every node."""
    for field, value in message.ListFields():
        if field.name in ("doc_string", "metadata_props", "value_info"):
            message.ClearField(field.name)
        elif field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                forget_origins(part)


def keep(name, proto, inputs, outputs, **facts):
    forget_origins(proto)
    onnx.save(proto, FOLDER / f"{name}.onnx")
    inputs = np.round(inputs.astype(float), 2) if inputs.dtype.kind == "f" else inputs
    recorded[name] = {"inputs": inputs.tolist(), "outputs": np.reshape(outputs, (len(inputs), -1)).tolist(), **facts}


class Recurrent(nn.Module):
    def __init__(self, layer, width, embedding=None):
        super().__init__()
        self.embedding, self.layer, self.head = embedding or nn.Identity(), layer, nn.Linear(width, 1)

    def forward(self, rows):
        return torch.sigmoid(self.head(self.layer(self.embedding(rows))[0][:, -1]))


class GPT(nn.Module):
    def __init__(self, fused, width=8, length=5):
        super().__init__()
        self.fused = fused
        self.tokens, self.places = nn.Embedding(7, width), nn.Embedding(length, width)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attend, self.mix, self.head = nn.Linear(width, 3 * width), nn.Linear(width, width), nn.Linear(width, 7)
        self.feed = nn.Sequential(nn.Linear(width, 16), nn.GELU(), nn.Linear(16, width))

    def forward(self, tokens):
        batch, length = tokens.shape
        stream = self.tokens(tokens) + self.places(torch.arange(length))
        parts = self.attend(self.first_norm(stream)).chunk(3, -1)
        query, key, value = (part.view(batch, length, 2, -1).transpose(1, 2) for part in parts)
        if self.fused:
            heads = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        else:
            scores = query @ key.transpose(-2, -1) / query.size(-1) ** 0.5
            heads = scores.masked_fill(torch.ones(length, length).tril() == 0, -torch.inf).softmax(-1) @ value
        stream = stream + self.mix(heads.transpose(1, 2).reshape(stream.shape))
        return self.head(stream + self.feed(self.second_norm(stream)))


def torch_models():
    lenet = nn.Sequential(
        *(nn.Conv2d(1, 3, 3, padding="same"), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(16, 8), nn.ReLU(), nn.Linear(8, 4), nn.Softmax(-1)),
    )
    batch_norm = nn.Sequential(
        *(nn.BatchNorm1d(2), nn.Conv1d(2, 4, 3, stride=2, padding=1, groups=2), nn.LeakyReLU(0.1), nn.BatchNorm1d(4)),
        *(nn.AvgPool1d(2, ceil_mode=True), nn.Hardswish(), nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Dropout()),
        *(nn.Linear(4, 3), nn.LogSoftmax(-1)),
    )
    return {
        "lenet": (lenet, numbers(1, 12, 12)),
        "batch_norm": (batch_norm, numbers(2, 9)),
        "lstm": (Recurrent(nn.LSTM(3, 4, 2, batch_first=True), 4, nn.Embedding(9, 3)), tokens(5, 9)),
        "gru": (Recurrent(nn.GRU(2, 3, batch_first=True, bidirectional=True), 6), numbers(4, 2)),
        "rnn": (Recurrent(nn.RNN(2, 3, nonlinearity="relu", batch_first=True), 3), numbers(4, 2)),
        "gpt": (GPT(fused=False), tokens(5, 7)),
        "fused_gpt": (GPT(fused=True), tokens(5, 7)),
        "encoder": (nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), numbers(3, 4)),
    }


def record_torch():
    torch.manual_seed(0)
    for name, (module, inputs) in torch_models().items():
        for key, tensor in module.eval().state_dict().items():  # So that no weight or statistic has its default.
            if tensor.is_floating_point():
                tensor.uniform_(0.5, 2) if key.endswith("running_var") else tensor.add_(0.3 * torch.randn(tensor.shape))
        outputs, case = module(torch.tensor(inputs)).detach().numpy(), (torch.tensor(inputs[:1]),)
        old = {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
        exports = {"dynamo": {"dynamo": True, "external_data": name == "lenet"}, "script": old}
        if name == "encoder":  # The older exporter fails on it.
            del exports["script"]
        if name in ("lenet", "batch_norm"):
            exports["opset9"] = old | {"opset_version": 9}
        for exporter, options in exports.items():
            torch.onnx.export(module, case, path := FOLDER / f"{exporter}_{name}.onnx", verbose=False, **options)
            keep(path.stem, onnx.load(path, load_external_data=False), inputs, outputs)


def record_scikit_learn():
    count = 60
    table = pd.DataFrame(
        {
            "length": random.normal(5, 2, count).round(1).astype(np.float32),
            "colour": random.choice(["red", "green", "blue"], count).astype(object),
            "weight": random.normal(50, 9, count).round(1).astype(np.float32),
            "legs": random.choice([2, 4, 6], count),
            "keeper": random.choice(["Ann", "Bo"], count).astype(object),
        }
    )
    plain, amount = table[["length", "weight", "legs"]].to_numpy(np.float32), table.length + (table.colour == "red")
    kinds = np.array(["ant", "bee", "cat"])[np.digitize(amount, [4.5, 6.5])]
    table.loc[1::7, "length"] = table.loc[2::9, "weight"] = np.nan

    def columns():
        return make_column_transformer(
            (make_pipeline(SimpleImputer(), StandardScaler()), ["length", "weight"]),
            (OneHotEncoder(sparse_output=False), ["colour", "legs"]),
        )

    gappy = table.assign(colour=table.colour.mask(table.index % 5 == 2, "").astype(object))
    words = make_column_transformer(
        (SimpleImputer(), ["length", "weight"]),
        (
            make_pipeline(SimpleImputer(missing_values="", strategy="most_frequent"), OneHotEncoder(drop="first")),
            ["colour"],
        ),
        (OrdinalEncoder(), ["legs"]),
    )
    mlp = {"hidden_layer_sizes": 5, "random_state": 0, "max_iter": 300}
    models = {
        "mixed_mlp": (make_pipeline(columns(), MLPClassifier(**mlp)), table, kinds),
        "mixed_logistic": (make_pipeline(columns(), LogisticRegression()), table, kinds),
        "mixed_ridge": (make_pipeline(columns(), Ridge()), table, amount),
        "mixed_gaps": (make_pipeline(words, Ridge()), gappy, amount),
        "binary_mlp": (make_pipeline(MinMaxScaler(), MLPClassifier(**mlp)), plain, 3 + 4 * (amount > 5)),
        "binary_logistic": (make_pipeline(StandardScaler(), LogisticRegression()), plain, 1 * (amount > 5)),
        "svc": (LinearSVC(), plain, kinds),
        "regressor": (make_pipeline(Normalizer(), MLPRegressor(activation="tanh", **mlp)), plain, amount),
    }
    for name, (model, data, target) in models.items():
        model.fit(data, target)
        predict = next(
            getattr(model, way) for way in ("predict_proba", "decision_function", "predict") if hasattr(model, way)
        )
        options = {"zipmap": False} if name == "binary_mlp" else None
        inputs = data[:CASES]
        if data is not plain:  # An empty cell is null.
            cells = inputs.drop(columns="keeper").replace("", None).to_json(orient="values", double_precision=2)
            inputs = np.array(json.loads(cells), object)
        classes = getattr(model, "classes_", np.array([])).tolist()
        keep(
            f"sklearn_{name}", to_onnx(model, data[:1], options=options), inputs, predict(data[:CASES]), classes=classes
        )


def record_keras():
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    convolutional = [
        *(layers.Rescaling(0.5, 0.1), layers.Conv2D(3, 3, padding="same", activation="relu")),
        *(layers.BatchNormalization(), layers.MaxPooling2D(), layers.Flatten(), layers.Dense(3, "softmax")),
    ]
    words = [
        layers.Embedding(9, 4),
        layers.LayerNormalization(),
        layers.GlobalAveragePooling1D(),
        layers.Dense(2, "silu"),
    ]
    for name, stack, inputs in (("cnn", convolutional, numbers(6, 6, 1)), ("words", words, tokens(5, 9))):
        model = keras.Sequential([keras.Input(inputs.shape[1:]), *stack])
        model.set_weights([weights + random.uniform(-0.4, 0.4, weights.shape) for weights in model.get_weights()])
        outputs = model.predict(inputs, verbose=0)
        model.export(path := FOLDER / f"keras_{name}.onnx", format="onnx", verbose=False)
        keep(path.stem, onnx.load(path), inputs, outputs)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    FOLDER.mkdir(parents=True, exist_ok=True)
    record_torch()
    record_scikit_learn()
    record_keras()
    lines = (f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in recorded.items())
    (FOLDER / "recorded.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
