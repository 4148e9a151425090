"""A model from an .onnx file. Nothing in the file is run as code."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cellgrad.engine.symbols import Array
from cellgrad.errors import InputError
from cellgrad.importers.model import Gives, Label, Model, Weights, needed
from cellgrad.importers.onnx_fields import OnnxFields, blank_inputs
from cellgrad.importers.onnx_graph import OnnxCall, OnnxGraph, Rehearsal, leading_to, rehearse
from cellgrad.importers.onnx_names import labelled_calls, onnx_weight_names

_CLASS_LISTS = ("classlabels_strings", "classlabels_int64s", "classlabels_ints")
_RESHAPING = ("Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Transpose")


def read_onnx(path: Path, example: Array | None = None) -> Model:
    """`example` has a row per case, and serves only to fix the lengths that the file leaves open."""
    try:
        return onnx_model(path, example)
    except InputError as error:
        raise InputError(f"Cannot read {path.name}: {error}") from error.__cause__


def onnx_model(path: Path, example: Array | None, with_original: bool = True) -> Model:
    needed("onnx", "onnx", "Reading an ONNX model")
    from cellgrad.importers.onnx_format import load_onnx, onnx_runner, plain_graph

    proto = load_onnx(path)
    graph, classes = _without_label(plain_graph(proto))
    blanks = blank_inputs(graph.ports, example)
    rehearsal = rehearse(graph, {name: _widened(blank) for name, blank in blanks.items()})
    inputs = OnnxFields(graph, blanks, rehearsal)
    calls = labelled_calls(inputs.calls, rehearsal)
    names = onnx_weight_names(calls, rehearsal)
    calls, constants = _folded(calls, rehearsal, names, graph.outputs)
    if not any(rehearsal.values[output].size for output in graph.outputs):
        raise InputError("its outputs are empty.")

    def function(encoded: Array, weights: Weights) -> Array:
        values = constants | {own: weights[name] for own, name in names.items()} | dict(inputs.decoded(encoded))
        with np.errstate(all="ignore"):  # The branch that a Where does not take may overflow.
            for call in calls:
                values |= call.run(values)
        outputs = [values[output].astype(float) for output in graph.outputs]
        if len(outputs) > 1:
            return np.concatenate([output.reshape(-1) for output in outputs if output.size])
        return outputs[0][0] if outputs[0].ndim > 1 and len(outputs[0]) == 1 else outputs[0]

    runner = onnx_runner(proto, graph.outputs, inputs.fed(inputs.first_known())) if with_original else None

    def original(rows: Array) -> Array:
        assert runner
        try:
            with np.errstate(all="ignore"):
                return np.array([np.concatenate(list(map(np.ravel, runner(inputs.fed(row))))) for row in rows], float)
        except Exception as error:  # The runtimes' own exceptions share no other base.
            raise InputError(f"The model itself cannot run on these rows: {error}") from error

    weights = {name: rehearsal.values[own] for own, name in names.items()}
    return Model(
        function,
        weights,
        inputs.fields,
        parameters=sum(array.size for array in weights.values()),
        knows_names=inputs.knows_names,
        picture=_picture(list(blanks.values())),
        gives=_gives(calls, [rehearsal.values[output] for output in graph.outputs], bool(classes)),
        classes=classes,
        original=original if runner else None,
        caveat=_caveat([*blanks.values(), *(rehearsal.values[output] for output in graph.outputs)]),
    )


def _caveat(ends: Sequence[Array]) -> str:
    firsts = {end.shape[0] if end.ndim else 1 for end in ends}
    if len(firsts) > 1 or firsts == {1} or ends[0].ndim < 2:
        return ""
    return (
        f"Its input has the fixed shape {ends[0].shape}, so all of that is one case. "
        f"If {len(ends[0])} is a batch, save the model again with a batch of 1."
    )


def _widened(blank: Array) -> Array:
    return blank.astype(float) if blank.dtype.kind == "f" else blank


def _without_label(graph: OnnxGraph) -> tuple[OnnxGraph, list[Label]]:
    """A classifier gives a label and its scores. A sheet finds the label itself, from the scores and the classes."""
    if len(graph.outputs) != 2:
        return graph, []
    lists = [node.attributes[key] for node in graph.nodes for key in _CLASS_LISTS if key in node.attributes]
    makers = {result: node for node in graph.nodes for result in node.results}
    lists += [
        graph.stored[node.operands[0]].ravel().tolist()
        for node in leading_to(graph.outputs[:1], graph.nodes)
        if node.operator == "ArrayFeatureExtractor" and node.operands[0] in graph.stored
    ]
    if not lists or (last := makers.get(graph.outputs[1])) is None:
        return graph, []
    scores = last.operands[0] if last.operator == "ZipMap" else graph.outputs[1]
    return graph._replace(outputs=[scores]), [one if isinstance(one, str) else float(one) for one in lists[0]]


def _folded(
    calls: Sequence[OnnxCall], rehearsal: Rehearsal, weights: dict[str, str], outputs: Sequence[str]
) -> tuple[list[OnnxCall], dict[str, Array]]:
    """The calls that depend on a cell, and the constants that stand for all the others."""
    live, kept = {*rehearsal.varying, *weights}, []
    for call in calls:
        if not (live.isdisjoint(call.operands) and live.isdisjoint(call.results)):
            live.update(filter(None, call.results))
            kept.append(call)
    read = {*outputs, *(operand for call in kept for operand in call.operands)}
    return kept, {name: value for name, value in rehearsal.values.items() if name in read and name not in live}


def _picture(inputs: Sequence[Array]) -> tuple[int, int] | None:
    match [one.shape for one in inputs]:
        case [(1, 1, height, width)] | [(1, height, width, 1)] if min(height, width) > 1:
            return height, width
    return None


def _gives(calls: Sequence[OnnxCall], outputs: Sequence[Array], is_classifier: bool) -> Gives:
    output, *others = outputs
    if is_classifier:  # Converters spell a sigmoid in many ways, so its numbers are the surer sign.
        return "probabilities" if (output >= 0).all() and np.isclose(output.sum(), 1, 1e-9) else "scores"
    last = next((call.operator for call in reversed(calls) if call.operator not in _RESHAPING), "")
    # A softmax for each token or pixel adds up to more than 1, and names no one class.
    match last if not others else "", output.size:
        case "Sigmoid", 1:
            return "probabilities"
        case "Softmax", size if size > 1 and np.isclose(output.sum(), 1):
            return "probabilities"
        case "LogSoftmax", size if size > 1 and np.isclose(np.exp(output).sum(), 1):
            return "logits"
    return "numbers"
