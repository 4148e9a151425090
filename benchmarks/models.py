"""Seeded ONNX models to time `export` on: python benchmarks/models.py DIR"""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

POOL = ("MaxPool", (), {"kernel_shape": [2, 2], "strides": [2, 2]})
RELU, FLATTEN, SOFTMAX = (("Relu", (), {}), ("Flatten", (), {}), ("Softmax", (), {}))


def conv(channels, filters):
    return "Conv", ((filters, channels, 5, 5), (filters,)), {}


def dense(inputs, units):
    return "Gemm", ((inputs, units), (units,)), {}


# fmt: off
MODELS = {
    "lenet": ((1, 28, 28), 10, [conv(1, 6), RELU, POOL, conv(6, 16), RELU, POOL, FLATTEN,
                                dense(256, 120), RELU, dense(120, 84), RELU, dense(84, 10), SOFTMAX]),
    "million": ((784,), 10, [dense(784, 800), RELU, dense(800, 460), RELU, dense(460, 10), SOFTMAX]),
}
# fmt: on


def write(path, shape, outputs, layers):
    random, nodes, weights = np.random.default_rng(0), [], []
    for number, (operator, shapes, options) in enumerate(layers):
        names = [f"{operator} {number} {part}" for part in ("weights", "bias")[: len(shapes)]]
        for name, size in zip(names, shapes, strict=True):
            weights.append(numpy_helper.from_array(random.normal(0, 0.08, size).astype(np.float32), name))
        nodes.append(helper.make_node(operator, [f"v{number}", *names], [f"v{number + 1}"], **options))
    first = helper.make_tensor_value_info("v0", onnx.TensorProto.FLOAT, ["rows", *shape])
    last = helper.make_tensor_value_info(f"v{len(layers)}", onnx.TensorProto.FLOAT, ["rows", outputs])
    graph = helper.make_graph(nodes, path.stem, [first], [last], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


if __name__ == "__main__":
    for name, model in MODELS.items():
        write(Path(sys.argv[1]) / f"{name}.onnx", *model)
