"""Python calls of a given size, to time: python benchmarks/calls.py NAME SIZE"""

import sys

import numpy as np

import cellgrad

draw = np.random.default_rng(0).standard_normal


def trace_rows(rows):
    def loss(x, y, W1, W2):
        return np.sum((np.tanh(x @ W1) @ W2 - y) ** 2)

    arrays = {"x": draw((rows, 8)), "y": draw((rows, 2)), "W1": draw((8, 8)), "W2": draw((8, 2))}
    return cellgrad.trace(lambda **arrays: cellgrad.grad(loss, ["W1", "W2"])(**arrays), **arrays)


def trace_steps(steps):
    def loss(x, W):
        return np.sum(cellgrad.scan(lambda state, row: (np.tanh(state @ W + row), None), np.zeros(4), x)[0])

    return cellgrad.trace(lambda x, W: cellgrad.grad(loss, "W")(x, W), x=draw((steps, 4)), W=draw((4, 4)) / 4)


def export_rows(rows):
    return cellgrad.export([(draw((8, 8)), draw(8), "relu"), (draw((8, 3)), draw(3), "softmax")], draw((rows, 8)))


def export_weights(weights):
    units = weights // 1000
    return cellgrad.export([(draw((990, units)), draw(units), "relu"), (draw((units, 10)), draw(10), "softmax")])


if __name__ == "__main__":
    calls = {call.__name__: call for call in (trace_rows, trace_steps, export_rows, export_weights)}
    calls[sys.argv[1]](int(sys.argv[2])).to_excel("call.xlsx")
