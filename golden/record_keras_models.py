"""Save small Keras models in models/keras, and record in recorded.json what Keras makes of some inputs.

Run `python golden/record_keras_models.py` where Keras 3 is installed. Nothing else needs it.
"""

import json
import os
import zipfile
from pathlib import Path

os.environ.setdefault("KERAS_BACKEND", "jax")

import keras
import numpy as np
from keras import Input, Model, Sequential, layers

FOLDER = Path(__file__).parent / "models/keras"
CASES = 3
TOKENS = 7
RANDOM = np.random.default_rng(0)


def tabular():
    normalization = layers.Normalization()
    normalization.adapt(RANDOM.normal([0, 1, -1, 0.5], [1, 2, 0.5, 3], (20, 4)))
    return Sequential(
        [
            *(Input((4,)), normalization, layers.GaussianNoise(0.1), layers.Dense(5, use_bias=False)),
            *(layers.BatchNormalization(), layers.ReLU(), layers.Dropout(0.5), layers.Dense(4, name="hidden")),
            *(layers.LayerNormalization(), layers.PReLU(), layers.AlphaDropout(0.1), layers.GaussianDropout(0.1)),
            *(layers.ActivityRegularization(l2=0.1), layers.Identity(), layers.Dense(3), layers.Softmax()),
        ]
    )


def activations():
    names = "elu exponential gelu hard_sigmoid hard_silu hard_tanh leaky_relu linear log_sigmoid log_softmax mish relu"
    names += " relu6 selu sigmoid silu softmax softplus softsign swish tanh"
    inputs = Input((3,))
    sums = layers.Rescaling([1.0, 2.0, 4.0], offset=0.25)(inputs)
    results = [layers.Activation(name)(sums / 4 if name == "exponential" else sums) for name in names.split()]
    others = [
        *(layers.ReLU(2.0, 0.1, 0.5), layers.ReLU(6.0), layers.ReLU(negative_slope=0.3), layers.LeakyReLU(0.05)),
        *(layers.ELU(0.7), layers.Dense(2, activation=layers.LeakyReLU(0.4))),
    ]
    return Model(inputs, layers.Concatenate()([*results, *(layer(sums) for layer in others)]))


def lenet():
    return Sequential(
        [
            *(Input((10, 10, 1)), layers.RandomFlip(), layers.RandomRotation(0.1), layers.RandomZoom(0.1)),
            *(layers.RandomTranslation(0.1, 0.1), layers.RandomContrast(0.1), layers.RandomBrightness(0.1)),
            *(layers.Rescaling(0.5), layers.Conv2D(2, 3, padding="same", activation="relu")),
            *(layers.MaxPooling2D(), layers.Conv2D(3, 2), layers.BatchNormalization(), layers.Activation("tanh")),
            *(layers.SpatialDropout2D(0.2), layers.AveragePooling2D(2), layers.Flatten()),
            layers.Dense(4, activation="softmax"),
        ]
    )


def images():
    inputs = Input((5, 6, 2))
    strided = layers.Conv2D(4, (2, 3), strides=2, padding="same", groups=2)(inputs)
    dilated = layers.Conv2D(2, 2, dilation_rate=(2, 1), use_bias=False, activation="softmax")(
        layers.ZeroPadding2D(((1, 0), (0, 2)))(inputs)
    )
    cropped = layers.Cropping2D(((1, 0), (2, 1)))(inputs)
    outputs = [
        layers.MaxPooling2D(2, padding="same")(strided),
        layers.AveragePooling2D(3, strides=2, padding="same")(layers.PReLU(shared_axes=[1, 2])(strided)),
        layers.GlobalAveragePooling2D()(dilated),
        layers.GlobalMaxPooling2D(keepdims=True)(dilated),
        layers.DepthwiseConv2D(3, depth_multiplier=2)(cropped),
        layers.SeparableConv2D(3, 2, strides=2, depth_multiplier=2, activation="elu")(cropped),
    ]
    return Model(inputs, outputs)


def channels_first():
    first = {"data_format": "channels_first"}
    return Sequential(
        [
            *(Input((1, 5, 4)), layers.ZeroPadding2D(1, **first), layers.Conv2D(2, 3, **first)),
            *(layers.BatchNormalization(axis=1, scale=False), layers.MaxPooling2D(**first), layers.Flatten(**first)),
            layers.Dense(1, activation="sigmoid"),
        ]
    )


def signals():
    inputs = Input((7, 2))
    causal = layers.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="tanh")(inputs)
    strided = layers.Conv1D(2, 4, strides=2, padding="same", groups=2)(layers.SpatialDropout1D(0.1)(causal))
    outputs = {
        "widest": layers.GlobalMaxPooling1D()(layers.AveragePooling1D(3, 2, "same")(causal)),
        "average": layers.GlobalAveragePooling1D()(layers.MaxPooling1D(2)(layers.ZeroPadding1D((1, 2))(strided))),
        "depthwise": layers.DepthwiseConv1D(3, strides=2, depth_multiplier=2)(layers.Cropping1D((0, 2))(inputs)),
        "separable": layers.SeparableConv1D(2, 3, dilation_rate=2)(inputs),
    }
    return Model(inputs, outputs)


def axes():
    inputs = Input((2, 3))
    given = layers.Normalization(mean=[0.5, -1, 0], variance=[4, 0.25, 1])(inputs)
    whole = layers.Normalization(axis=None, mean=0.5, variance=2.0, invert=True)(inputs)
    turned = layers.Permute((2, 1))(layers.Dense(4, activation="softmax")(given))
    outputs = [
        layers.LayerNormalization(axis=[1, 2], epsilon=0.01)(turned),
        layers.LayerNormalization(axis=1, center=False)(layers.Reshape((-1, 2))(whole)),
        layers.Softmax(axis=1)(whole),
        layers.Softmax(axis=[1, 2])(whole),
        layers.TimeDistributed(layers.Dense(2, activation="gelu"))(layers.RepeatVector(2)(given[:, -1, 1:])),
        layers.Flatten()(layers.SpatialDropout3D(0.1)(layers.Reshape((1, 2, 3, 1))(whole))),
    ]
    return Model(inputs, outputs)


def text():
    return Sequential(
        [
            *(Input((4,), dtype="int32"), layers.Embedding(TOKENS, 3)),
            *(layers.Bidirectional(layers.LSTM(2, return_sequences=True)), layers.GRU(3, dropout=0.1)),
            layers.Dense(1, activation="sigmoid"),
        ]
    )


def masked_text():
    return Sequential(
        [
            *(Input((4,), dtype="int32"), layers.Embedding(TOKENS, 2, mask_zero=True), layers.SpatialDropout1D(0.1)),
            *(layers.Dense(2), layers.Bidirectional(layers.GRU(1, return_sequences=True))),
            *(layers.TimeDistributed(layers.Dense(2)), layers.Flatten()),
            layers.Dense(3, activation="softmax"),
        ]
    )


def masked_branches():
    tokens = Input((4,), name="token")
    words = layers.LayerNormalization()(layers.Embedding(TOKENS, 3, mask_zero=True)(tokens))
    outputs = [
        layers.GlobalAveragePooling1D()(words),
        layers.GlobalAveragePooling1D()(layers.Conv1D(1, 2)(words)),
        layers.GlobalMaxPooling1D()(words),
        layers.SimpleRNN(1, return_sequences=True)(words, mask=keras.ops.not_equal(tokens, 0)),
        *layers.LSTM(1, go_backwards=True, return_state=True)(words),
        layers.Flatten()(layers.Bidirectional(layers.SimpleRNN(1, return_sequences=True))(words)),
        Sequential([layers.Dense(2), layers.GRU(1)])(words),
    ]
    return Model(tokens, outputs)


def recurrent():
    inputs = Input((3, 2))
    _, *states = layers.LSTM(2, return_state=True, recurrent_activation="hard_sigmoid")(inputs)
    last, state = layers.GRU(2, reset_after=False, go_backwards=True, return_state=True)(inputs)
    outputs = [
        layers.LSTM(2, return_sequences=True, use_bias=False)(inputs, initial_state=states),
        layers.SimpleRNN(2, activation="relu", return_sequences=True, go_backwards=True)(inputs, initial_state=state),
        last,
        layers.Bidirectional(layers.SimpleRNN(2, unroll=True), merge_mode="sum")(inputs),
        layers.Bidirectional(layers.GRU(1, use_bias=False, return_sequences=True), merge_mode="mul")(inputs),
        *layers.Bidirectional(layers.SimpleRNN(1, return_state=True), merge_mode="ave")(inputs),
    ]
    return Model(inputs, outputs)


def merges():
    left, right, token = Input((3,), name="left"), Input((2, 3), name="right"), Input((1,), name="token")
    shared = layers.Dense(3, activation="tanh", name="shared")
    once = shared(left)
    twice = shared(once + layers.Flatten()(layers.Embedding(TOKENS, 3)(token)))
    kinds = (layers.Add, layers.Subtract, layers.Multiply, layers.Average, layers.Maximum, layers.Minimum)
    outputs = [
        *(kind()([once, twice]) for kind in kinds),
        layers.Add()([shared(right), once, twice]),
        layers.Concatenate(axis=1)([right, 1 - right * 2]),
        layers.Dot(1, normalize=True)([once, twice]),
        layers.Dot((2, 1))([right, once]),
        layers.Dot(1)([right, right]),
    ]
    return Model([left, right, token], outputs)


def nested():
    common = layers.Dense(3, activation="tanh", name="common")
    inner = Input((3,))
    block = Model(inner, [layers.Dense(3, name="dense")(common(inner)), layers.BatchNormalization()(inner)])
    tower = Sequential([layers.Dense(3, name="dense"), Sequential([common, layers.LayerNormalization()])])
    inputs = Input((3,))
    first, second = block(inputs, training=False)
    return Model(inputs, [*block(tower(first)), tower(second)])


def named_inputs():
    inputs = {name: Input((1,), name=name) for name in ("width", "age", "height")}
    hidden = layers.Dense(4, activation="relu")(layers.Concatenate()(list(inputs.values())))
    return Model(inputs, layers.Dense(1)(hidden))


def logits():
    inputs = Input((3, 4))
    model = Model(inputs, layers.Dense(3)(layers.Dense(4, activation="relu")(layers.Flatten()(inputs))))
    model.compile(loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


MODELS = (
    *(tabular, activations, lenet, images, channels_first, signals, axes),
    *(text, masked_text, masked_branches, recurrent, merges, nested, named_inputs, logits),
)


def unsettle(model):
    """Defaults, such as a bias of 0 or a variance of 1, would hide a weight that is misread."""
    for weight in model.weights:
        if weight.name in ("gamma", "moving_variance"):
            weight.assign(RANDOM.uniform(0.5, 2, weight.shape))
        elif weight.name not in ("mean", "variance", "count"):
            weight.assign(RANDOM.normal(0, 0.6, weight.shape))


def draw(tensor):
    shape = (CASES, *tensor.shape[1:])
    if tensor.dtype == "int32" or tensor.name == "token":
        # Padding comes first, last and in the middle.
        return RANDOM.integers(1, TOKENS, shape) * np.array([[0, 0, 1, 1], [1, 1, 1, 0], [1, 0, 1, 1]])[:, : shape[1]]
    return RANDOM.normal(0, 1.5, shape).round(2)


def joined(arrays):
    return np.hstack([np.reshape(array, (CASES, -1)) for array in keras.tree.flatten(arrays)]).tolist()


def deflate(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def record(make):
    keras.utils.clear_session()
    model = make()
    unsettle(model)
    model.save(path := FOLDER / f"{make.__name__}.keras")
    deflate(path)
    inputs = keras.tree.map_structure(draw, model.inputs[0] if isinstance(model, Sequential) else model.input)
    outputs = model.predict(inputs, verbose=0)
    return {"parameters": model.count_params(), "inputs": joined(inputs), "outputs": joined(outputs)}


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    recorded = {make.__name__: record(make) for make in MODELS}
    (FOLDER / "recorded.json").write_text(json.dumps({"keras": keras.__version__, "models": recorded}) + "\n")
