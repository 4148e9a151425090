"""Which of an ONNX graph's numbers are weights, and what they and its layers are called on a sheet."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from cellgrad.engine.symbols import Array
from cellgrad.importers.labels import unused_label
from cellgrad.importers.onnx_graph import OnnxCall, Rehearsal
from cellgrad.importers.onnx_layers import ONNX_LAYERS
from cellgrad.importers.onnx_operators import ONNX_ACTIVATIONS, ONNX_MOVERS

_KINDS = {
    **{
        operator: re.sub("(?<=[a-z])(?=[A-Z])|(?=Norm)", " ", operator).lower().replace("normalization", "norm")
        for operator in (*ONNX_LAYERS, *ONNX_ACTIVATIONS, "Scaler")
    },
    "Gemm": "dense",
    "MatMul": "product",
    "Normalizer": "normalised",
}
_MASKING = 1e9  # What a mask subtracts from a score, at the least.


def labelled_calls(calls: Sequence[OnnxCall], rehearsal: Rehearsal) -> list[OnnxCall]:
    """With a label on each layer. A MatMul by weights and the Add of its bias are one dense layer."""
    kinds = [_kind(call, rehearsal) for call in calls]
    readers = Counter(operand for call in calls for operand in call.operands)
    products = {
        call.results[0]: place
        for place, call in enumerate(calls)
        if kinds[place] == "dense" and call.operator == "MatMul"
    }
    for place, call in enumerate(calls):
        varying = [operand for operand in call.operands if operand in rehearsal.varying]
        if call.operator == "Add" and len(varying) == 1 and varying[0] in products and readers[varying[0]] == 1:
            kinds[products[varying[0]]], kinds[place] = "", "dense"
    counts: Counter[str] = Counter()
    labelled = []
    for call, kind in zip(calls, kinds, strict=True):
        counts[kind] += 1
        labelled.append(call._replace(label=kind and f"{kind} {counts[kind]}"))
    return labelled


def _kind(call: OnnxCall, rehearsal: Rehearsal) -> str:
    varies = [operand in rehearsal.varying for operand in call.operands]
    if varies == [False, True] and call.operator == "Gather":
        return "embedding"
    if varies == [True, False] and call.operator == "MatMul":
        return "dense"
    return _KINDS.get(call.operator, "") if any(varies) else ""


def _is_weight(array: Array, reader: OnnxCall) -> bool:
    if array.dtype != float or not array.ndim or not (np.abs(array) < _MASKING).all():
        return False
    if array.size <= 1:  # Only the bias of one unit, and its like; not an exponent or a bound.
        return array.size == 1 and bool(reader.label) and reader.operator != "Clip"
    return array.ndim == 1 or not np.isin(array, (0, 1)).all()  # Those are masks, and the states that layers start in.


def onnx_weight_names(calls: Sequence[OnnxCall], rehearsal: Rehearsal) -> dict[str, str]:
    """From the graph's name for each weight to the sheet's: its layer and its role there."""
    readers = {operand: call for call in reversed(calls) for operand in call.operands}
    names: dict[str, str] = {}
    taken = {call.label for call in calls}
    for operand in dict.fromkeys(operand for call in calls for operand in call.operands):
        if operand in rehearsal.stored and _is_weight(rehearsal.values[operand], readers[operand]):
            names[operand] = unused_label(_by_role(operand, readers, rehearsal), taken, "{} {}")
            taken.add(names[operand])
    return names


def _by_role(weight: str, readers: dict[str, OnnxCall], rehearsal: Rehearsal) -> str:
    operand, call = weight, readers[weight]
    while call.operator in ONNX_MOVERS and (moved := max(call.results)) in readers and moved not in rehearsal.varying:
        operand, call = moved, readers[moved]
    place = call.operands.index(operand)
    role = call.roles[place].replace("_", " ") if place < len(call.roles) else "bias"
    if call.operator == "MatMul" and not call.label and call.results[0] in rehearsal.varying:
        call = readers.get(call.results[0], call)
    if call.label:
        return f"{call.label} {role}"
    is_pytorch_name = re.fullmatch(r"[A-Za-z]\w*(\.\w+)*\.[a-z]\w*", weight)
    return weight if is_pytorch_name else {"Mul": "scale", "Add": "shift"}.get(call.operator, "weights")
