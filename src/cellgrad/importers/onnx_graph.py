"""An ONNX graph as a list of NumPy calls. One rehearsal on zeros finds every shape, and all that is constant."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cellgrad.engine.symbols import Array, name
from cellgrad.errors import InputError
from cellgrad.importers.onnx_operators import BEFORE_OPSET_13, ONNX_OPERATORS

# Attributes that cannot change a prediction.
_IGNORED = ("momentum", "seed", "stash_type", "saturate", "round_mode", "storage_order", "hidden_size", "multi_class")
_TRUNCATING = ("Div", "Pow", "ReduceMean", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "Gemm", "Erf")
_WRAPPING = (*_TRUNCATING, "Add", "Sub", "Mul", "Neg", "Abs", "MatMul", "Einsum", "CumSum", "Cast", "CastLike")


class Port(NamedTuple):
    """An input of the graph. An axis that is left open has a name, perhaps empty, in place of its length."""

    name: str
    dtype: np.dtype[Any]
    shape: Sequence[int | str] | None


class OnnxNode(NamedTuple):
    operator: str
    opset: int
    operands: Sequence[str]  # The names of values. One that is left out is "".
    results: Sequence[str]
    roles: Sequence[str]  # What the standard calls each operand.
    attributes: Mapping[str, Any]  # Those that differ from their defaults.


class OnnxGraph(NamedTuple):
    nodes: Sequence[OnnxNode]
    stored: Mapping[str, Array]
    ports: Sequence[Port]
    outputs: Sequence[str]
    producer: str


class OnnxCall(NamedTuple):
    operator: str
    function: Callable[..., Any]  # Of the operands alone.
    operands: Sequence[str]
    results: Sequence[str]
    settings: Mapping[str, Any]
    roles: Sequence[str] = ()  # What the function calls each operand.
    label: str = ""

    def run(self, values: Mapping[str, Array]) -> dict[str, Array]:
        with _blaming(self.operator):
            found = self.function(*(values[operand] if operand else None for operand in self.operands))
        parts = found if isinstance(found, tuple | list) else [found]
        results = {
            result: part if hasattr(part, "__array_function__") else np.asarray(part)
            for result, part in zip(self.results, parts, strict=False)
            if result and part is not None
        }
        if self.label:
            first = next(iter(results))
            results[first] = name(results[first], self.label)
        return results


class Rehearsal(NamedTuple):
    calls: Sequence[OnnxCall]
    values: Mapping[str, Array]  # Of everything, with integers and text in their own types.
    stored: Collection[str]  # The values that the file spells out.
    varying: Collection[str]  # Those that depend on the inputs.


Link = TypeVar("Link", OnnxNode, OnnxCall)


def leading_to(outputs: Sequence[str], links: Sequence[Link]) -> list[Link]:
    """Only the links, and of those only the results, that these outputs depend on."""
    wanted, kept = set(outputs), []
    for link in reversed(links):
        if not wanted.isdisjoint(link.results):
            kept.append(link._replace(results=[result if result in wanted else "" for result in link.results]))
            wanted.update(filter(None, link.operands))
    return kept[::-1]


@contextmanager
def _blaming(operator: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{operator}: {error}") from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, MemoryError) as error:
        raise InputError(f"{operator} does not fit what it is given ({error}). Check the data's shape.") from error


def rehearse(graph: OnnxGraph, inputs: Mapping[str, Array]) -> Rehearsal:
    nodes = leading_to(graph.outputs, graph.nodes)
    if unknown := sorted({node.operator for node in nodes} - ONNX_OPERATORS.keys()):
        raise InputError(f"it uses operators that cellgrad has no formulas for: {', '.join(unknown)}.")
    values, stored, varying, calls = {**graph.stored, **inputs}, set(graph.stored), set(inputs), []
    for node in nodes:
        _check_defined(node.operands, values)
        call, lifted = _bound(node, values, varying)
        values |= lifted
        stored.update(lifted, node.results if node.operator == "Constant" else ())
        is_varying = not varying.isdisjoint(call.operands)
        with np.errstate(all="ignore"):
            call = _in_its_type(call, values, is_varying)
            values |= call.run(values)
        if unmade := [number for number, result in enumerate(node.results, 1) if result and result not in values]:
            raise InputError(f"output {unmade[0]} of {node.operator} is not supported.")
        if node.operator not in ("Constant", "Shape", "Size"):
            calls.append(call)
            varying.update(filter(None, call.results) if is_varying else ())
    _check_defined(graph.outputs, values)
    return Rehearsal(calls, values, stored, varying)


def _check_defined(names: Sequence[str], values: Mapping[str, Array]) -> None:
    if missing := [name for name in names if name and name not in values]:
        raise InputError(f"it is damaged: nothing in it gives {missing[0]}. Export it again.")


def _bound(node: OnnxNode, values: Mapping[str, Array], varying: Collection[str]) -> tuple[OnnxCall, dict[str, Array]]:
    """The call, and the attributes that became its operands so that they can be weights."""
    function = (BEFORE_OPSET_13 if node.opset < 13 else {}).get(node.operator, ONNX_OPERATORS[node.operator])
    parameters = {} if isinstance(function, np.ufunc) else inspect.signature(function).parameters
    roles = [name for name, parameter in parameters.items() if parameter.kind == parameter.POSITIONAL_OR_KEYWORD]
    settings = {name: value for name, value in node.attributes.items() if name not in _IGNORED}
    if unknown := [f"{name} = {value}" for name, value in settings.items() if name not in parameters]:
        raise InputError(f"{node.operator} with {' and '.join(unknown)} is not supported.")
    operands, lifted = [], {}
    for place, operand in enumerate(node.operands):
        role = node.roles[place] if place < len(node.roles) else ""
        if role not in parameters or parameters[role].kind != inspect.Parameter.KEYWORD_ONLY:
            operands.append(operand)
        elif operand in varying:
            raise InputError(f"the {role} of {node.operator} depends on the data, and a sheet's shape is fixed.")
        elif operand:
            settings[role] = values[operand].tolist()
    if any(isinstance(settings.get(role), list) for role in roles):
        rest = {f"{max(node.results)}/{role}": settings.pop(role, None) for role in roles[len(operands) :]}
        lifted = {operand: np.array(numbers, float) for operand, numbers in rest.items() if numbers}
        operands += [operand if operand in lifted else "" for operand in rest]
    return OnnxCall(node.operator, partial(function, **settings), operands, node.results, settings, roles), lifted


def _in_its_type(call: OnnxCall, values: Mapping[str, Array], is_varying: bool) -> OnnxCall:
    """A cell has no integer type, so what that type would do is settled here."""
    if call.operator not in _WRAPPING:
        return call
    given = dtype = values[call.operands[0]].dtype
    if is_cast := call.operator.startswith("Cast"):
        dtype = call.settings.get("to", values[call.operands[-1]].dtype)
    if is_varying and (dtype.kind == "u" or dtype in (np.int8, np.int16)):
        raise InputError(f"{call.operator} on {dtype} wraps around, which a sheet does not. Export it in float32.")
    if is_cast and given.kind == dtype.kind:
        return call._replace(operator="Identity", function=ONNX_OPERATORS["Identity"], operands=call.operands[:1])
    if is_cast:
        return call._replace(function=partial(ONNX_OPERATORS["Cast"], to=dtype), operands=call.operands[:1])
    if dtype.kind in "iu" and call.operator in _TRUNCATING:
        return call._replace(function=lambda *operands: call.function(*operands).astype(np.int64))
    return call
