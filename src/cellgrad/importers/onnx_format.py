"""An ONNX file as plain Python, and ONNX's own ways to run one. Only this module imports the onnx package."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import AttributeProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, numpy_helper

from cellgrad.engine.symbols import Array
from cellgrad.errors import InputError
from cellgrad.importers.model import check_weight_count
from cellgrad.importers.onnx_graph import OnnxGraph, OnnxNode, Port

Runner = Callable[[Mapping[str, Array]], Sequence[Any]]

OLDEST_OPSET = 7
_FLOATS = ("FLOAT", "DOUBLE")
_TYPES = (*_FLOATS, "BOOL", "STRING", *(f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)))
_DAMAGED = "it is not an ONNX model, or is damaged or cut short. Export it again."


def load_onnx(path: Path) -> ModelProto:
    try:
        proto = onnx.load(path, "protobuf", load_external_data=False)
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the file's name and access.") from None
    except DecodeError:
        raise InputError(_DAMAGED) from None
    if not (proto.graph.output and proto.opset_import):
        raise InputError(_DAMAGED if path.stat().st_size else "it is empty. Export the model again.")
    tensors = [*proto.graph.initializer, *(one.t for node in proto.graph.node for one in node.attribute)]
    check_weight_count(sum(math.prod(one.dims) for one in tensors if _type_name(one.data_type) in _FLOATS))
    places = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
    if missing := sorted(place for place in places if not (path.parent / place).exists()):
        raise InputError(f"its weights are in {missing[0]}, which is missing. Put that file in the same folder.")
    try:
        onnx.load_external_data_for_model(proto, str(path.parent))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise InputError(f"its weights in {', '.join(sorted(places))} cannot be read. {error}") from None
    return onnx.inliner.inline_local_functions(proto) if proto.functions else proto


def plain_graph(proto: ModelProto) -> OnnxGraph:
    opsets = _opsets(proto)
    if opsets.get("", OLDEST_OPSET) < OLDEST_OPSET and any(node.domain != "ai.onnx.ml" for node in proto.graph.node):
        raise InputError(f"it has opset {opsets['']}. Export it with opset {OLDEST_OPSET} or later.")
    if proto.graph.sparse_initializer:
        raise InputError("it has sparse weights. Export it with dense ones.")
    try:
        stored = {tensor.name: _array(tensor) for tensor in proto.graph.initializer}
        return OnnxGraph(
            [_node(node, opsets) for node in proto.graph.node],
            stored,
            [_port(value) for value in proto.graph.input if value.name not in stored],
            [value.name for value in proto.graph.output],
            proto.producer_name,
        )
    except InputError:
        raise
    except (ValueError, TypeError, LookupError):
        raise InputError(_DAMAGED) from None


def _opsets(proto: ModelProto) -> dict[str, int]:
    return {_domain(entry.domain): entry.version for entry in proto.opset_import}


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _type_name(code: int) -> str:
    return TensorProto.DataType.Name(code) if code in TensorProto.DataType.values() else "UNDEFINED"


def _dtype(code: int) -> np.dtype[Any]:
    if (name := _type_name(code)) not in _TYPES:
        raise InputError(f"it has numbers of type {name.lower()}, whose rounding no sheet has. Export it in float32.")
    return onnx.helper.tensor_dtype_to_np_dtype(code)


def _as_typed(number: float) -> float:
    """The shortest decimal for this float32, so that a formula says 0.00001 and not 0.00000999999974737875."""
    return float(str(np.float32(number)))


def _array(tensor: TensorProto) -> Array:
    dtype, array = _dtype(tensor.data_type), numpy_helper.to_array(tensor)
    if dtype == np.float32 and array.size == 1:
        return np.full(array.shape, _as_typed(array.item()))
    return array.astype(float) if dtype.kind == "f" else array


def _port(value: ValueInfoProto) -> Port:
    if (kind := value.type.WhichOneof("value") or "unknown") != "tensor_type":
        raise InputError(f"its input {value.name} is of {kind.replace('_', ' ')}, and a sheet takes only tensors.")
    tensor = value.type.tensor_type
    shape = [axis.dim_value if axis.dim_value > 0 else axis.dim_param for axis in tensor.shape.dim]
    if any(axis.HasField("dim_value") and not axis.dim_value for axis in tensor.shape.dim):
        raise InputError(f"its input {value.name} is empty: one of its axes has length 0.")
    return Port(value.name, _dtype(tensor.elem_type), shape if tensor.HasField("shape") else None)


def _setting(attribute: AttributeProto) -> Any:
    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(plain, value))
        if isinstance(value, TensorProto):
            return _array(value)
        if isinstance(value, float):
            return _as_typed(value)
        return value.decode() if isinstance(value, bytes) else value

    return plain(onnx.helper.get_attribute_value(attribute))


def _node(node: NodeProto, opsets: Mapping[str, int]) -> OnnxNode:
    domain = _domain(node.domain)
    version = opsets.get(domain, 0)
    if domain not in ("", "ai.onnx.ml") or not onnx.defs.has(node.op_type, version, domain):
        operator = f"{domain}.{node.op_type}" if domain else f"{node.op_type} in opset {version}"
        return OnnxNode(operator, version, list(node.input), list(node.output), [], {})
    schema = onnx.defs.get_schema(node.op_type, version, domain)
    defaults = {name: _setting(one.default_value) for name, one in schema.attributes.items() if one.default_value.type}
    given = {attribute.name: _setting(attribute) for attribute in node.attribute}
    attributes = {name: value for name, value in given.items() if name not in defaults or value != defaults[name]}
    if node.op_type == "Cast":
        attributes["to"] = _dtype(attributes["to"])
    # Older opsets say these two only by how many outputs there are.
    if node.op_type == "Split":
        attributes["num_outputs"] = len(node.output)
    if node.op_type == "BatchNormalization" and any(node.output[1:]):
        attributes["training_mode"] = 1
    roles = [formal.name for formal in schema.inputs]
    return OnnxNode(node.op_type, version, list(node.input), list(node.output), roles, attributes)


def onnx_runner(proto: ModelProto, outputs: Sequence[str], sample: Mapping[str, Array]) -> Runner | None:
    """From named inputs to these outputs, by the first runtime that can run the sample."""
    for node in [node for node in proto.graph.node if node.op_type == "ZipMap"]:  # It only makes dicts of rows.
        proto.graph.node.remove(node)
    declared = {value.name: value for value in proto.graph.output}
    del proto.graph.output[:]
    proto.graph.output.extend(declared.get(name, ValueInfoProto(name=name)) for name in outputs)
    starts = [_onnxruntime] if find_spec("onnxruntime") else []
    for start in starts if any(map(_is_misread_by_reference, proto.graph.node)) else [*starts, _reference]:
        # Each has exceptions of its own for the operators and versions that it lacks.
        with suppress(Exception), np.errstate(all="ignore"):
            (runner := start(proto))(sample)
            return runner
    return None


def _is_misread_by_reference(node: NodeProto) -> bool:
    """Where ReferenceEvaluator differs from the standard and from onnxruntime, and so would fail a right sheet."""
    settings = {attribute.name: _setting(attribute) for attribute in node.attribute}
    match node.op_type:
        case "MaxPool":
            return any(settings.get("pads", ())) or settings.get("auto_pad", "").startswith("SAME")
        case "AveragePool":
            return bool(settings.get("ceil_mode") and settings.get("count_include_pad"))
        case "LSTM" | "GRU":
            return "activations" in settings
        case "LabelEncoder":
            return "values_strings" in settings  # The Where that reads them cuts longer text to their length.
    return False


def _onnxruntime(proto: ModelProto) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options, ["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)


def _reference(proto: ModelProto) -> Runner:
    from onnx.reference import ReferenceEvaluator

    # Before opset 14, it misreads Softmax's axis and runs batch normalisation as in training.
    operators = {node.op_type for node in proto.graph.node}
    if operators & {"Softmax", "LogSoftmax", "BatchNormalization"} and _opsets(proto)[""] < 14:
        proto = onnx.version_converter.convert_version(proto, 15)
    evaluator = ReferenceEvaluator(proto)
    return lambda inputs: list(evaluator.run(None, dict(inputs)))
