"""A trained recipe as a model for `export`."""

from collections.abc import Sequence

from cellgrad.engine.symbols import Array, name
from cellgrad.importers.arrays import from_arrays
from cellgrad.importers.model import Model, Weights, numbered
from cellgrad.maths.network import Convolution, Layer, predict


def digit_model(layers: Sequence[Layer], picture: tuple[int, int]) -> Model:
    """It takes a picture whose pixels run from 0 to 1."""
    if not isinstance(layers[0], Convolution):
        return from_arrays(layers)._replace(picture=picture)
    labels = [
        f"{'convolution' if isinstance(layer, Convolution) else 'dense'} {number}"
        for number, layer in enumerate(layers, 1)
    ]

    def function(case: Array, weights: Weights) -> Array:
        outputs = case.reshape(1, 1, *picture)
        for label, layer in zip(labels, layers, strict=True):
            typed = layer._replace(kernel=weights[f"{label} kernel"], bias=weights[f"{label} bias"])
            inputs = outputs if isinstance(layer, Convolution) else outputs.reshape(1, -1)
            outputs = name(predict([typed], inputs), label)
        return outputs

    weights = {
        f"{label} {part}": values.astype(float)
        for label, layer in zip(labels, layers, strict=True)
        for part, values in zip(("kernel", "bias"), layer.weights, strict=True)
    }
    count = sum(values.size for values in weights.values())
    return Model(function, weights, numbered(picture[0] * picture[1]), count, picture=picture, gives="probabilities")
