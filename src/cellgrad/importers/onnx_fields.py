"""The inputs of an ONNX graph as the fields of one case."""

import math
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from cellgrad.engine.symbols import Array
from cellgrad.errors import InputError
from cellgrad.importers.model import MOST_NUMBERS, Field, Label, numbered
from cellgrad.importers.onnx_graph import OnnxCall, OnnxGraph, Port, Rehearsal, leading_to
from cellgrad.importers.onnx_operators import ONNX_MOVERS

_ENCODED = "\0encoded"  # A name that no value in a file has.
_LABEL_LISTS = ("cats_strings", "cats_int64s", "keys_strings", "keys_int64s")


def _one_case(port: Port, example: Array | None) -> list[int | str]:
    if port.shape is None:
        return [1, ""] if example is None else [1, *example.shape[1:]]
    return [1 if not axis and isinstance(length, str) else length for axis, length in enumerate(port.shape)]


def _shapes(ports: Sequence[Port], example: Array | None) -> list[list[int]]:
    stated = [_one_case(port, example) for port in ports]

    def filled(length: int) -> list[list[int]]:
        return [[length if isinstance(one, str) else one for one in shape] for shape in stated]

    open_axes = [one or object() for shape in stated for one in shape if isinstance(one, str)]
    if not open_axes:
        return filled(0)
    if example is not None and len(ports) == 1 and 0 <= (spare := example.ndim - len(stated[0])) <= 1:
        given = example.shape[1:] if spare else (1, *example.shape[1:])
        return [[found if isinstance(one, str) else one for one, found in zip(stated[0], given, strict=True)]]
    if example is not None and len(set(open_axes)) == 1:
        width = math.prod(example.shape[1:])
        for length in range(1, width + 1):
            if sum(map(math.prod, filled(length))) == width:
                return filled(length)
    wanted = " and ".join(f"({', '.join(str(one or '?') for one in shape)})" for shape in stated)
    raise InputError(
        f"it leaves the shape of its input open, as {wanted}. "
        "Export it with fixed lengths, or from Python give data as an array with a row per example."
    )


def blank_inputs(ports: Sequence[Port], example: Array | None) -> dict[str, Array]:
    """One case of zeros and empty text, in the graph's own types."""
    shapes = _shapes(ports, example)
    if not 0 < (count := sum(map(math.prod, shapes))) <= MOST_NUMBERS:
        raise InputError(f"it takes {count:,} numbers for one case, and a workbook holds 1 to {MOST_NUMBERS:,}.")
    return {
        port.name: np.full(shape, "" if port.dtype == object else 0, port.dtype)
        for port, shape in zip(ports, shapes, strict=True)
    }


def _marks_with_one(settings: Mapping[str, Any]) -> bool:
    """Whether a LabelEncoder gives 1 for its only key, and 0 for anything else."""
    return settings.get("values_int64s") == [1] and settings.get("default_int64") == 0


class OnnxFields:
    """The fields, and the graph's calls, with its own encoding of labels and filling of gaps left to the fields."""

    def __init__(self, graph: OnnxGraph, blanks: Mapping[str, Array], rehearsal: Rehearsal) -> None:
        self._blanks = blanks
        self.knows_names = graph.producer == "skl2onnx" and 1 < len(blanks) == sum(map(np.size, blanks.values()))
        self._all: list[Field] = []
        self._places: dict[str, Array] = {}  # Of each input's elements, among all the fields.
        for name, blank in blanks.items():
            self._places[name] = len(self._all) + np.arange(blank.size).reshape(blank.shape)
            is_named = blank.size == 1 and len(blanks) > 1
            self._all += [Field(name)] if is_named else numbered(blank.size, "x" if len(blanks) == 1 else f"{name} ")
        self._gap_marks: dict[int, str] = {}  # The text that stands for an empty cell in the graph.
        self._encoded_places: dict[str, Array] = {}  # For the result of each encoder, the fields that it reads.
        self._follow(rehearsal)
        rewired = [
            call._replace(operands=[_ENCODED]) if call.results[0] in self._encoded_places else call
            for call in rehearsal.calls
        ]
        calls = leading_to(graph.outputs, rewired)
        self._read = {*graph.outputs, *(operand for call in calls for operand in call.operands)}
        if any(rehearsal.values[name].dtype.kind in "OU" for name in self._read - {"", _ENCODED}):
            raise InputError("it works on text, which is supported only as an input that is encoded straight away.")
        # A column that a pipeline drops needs no cell.
        self._kept = [
            place
            for name, blank in blanks.items()
            for place in self._places[name].flat
            if self._all[place].labels or name in self._read or not (self.knows_names or blank.dtype == object)
        ]
        self.fields = [self._all[place] for place in self._kept]
        widths = np.zeros(len(self._all), int)
        widths[self._kept] = [len(field.labels or [0]) for field in self.fields]
        self._starts = np.cumsum(widths) - widths
        self.calls = [self._encoder(call) if _ENCODED in call.operands else call for call in calls]

    def _follow(self, rehearsal: Rehearsal) -> None:
        """Through the calls that only move fields about, to the imputers and encoders that read them."""
        origins = dict(self._places)
        gap_tests: dict[str, str] = {}  # For each value that says where some text is missing, the mark it looks for.
        for call in rehearsal.calls:
            operator, operands, settings, result = call.operator, call.operands, call.settings, call.results[0]
            moved = operands if operator == "Concat" else operands[:1]
            varying = [operand for operand in operands if operand in rehearsal.varying]
            if operator == "Cast" and operands[0] in gap_tests:
                gap_tests[result] = gap_tests[operands[0]]
            elif (
                operator == "Where"
                and operands[0] in gap_tests
                and varying[1:] == [operands[2]]
                and operands[2] in origins
            ):
                origins[result] = places = origins[operands[2]]
                self._mark(places, None, rehearsal.values[operands[1]])
                self._gap_marks |= dict.fromkeys(places.flat, gap_tests[operands[0]])
            elif not varying or varying != list(moved) or not origins.keys() >= set(moved):
                if operator == "OneHotEncoder":
                    raise InputError("a OneHotEncoder is supported only on the model's own inputs.")
            elif operator in ONNX_MOVERS:
                origins |= call.run({**rehearsal.values, **origins})
            elif operator == "IsNaN":
                raise InputError("IsNaN on an input is not supported. Fill the gaps with an imputer alone.")
            elif operator == "Cast" or math.isnan(settings.get("replaced_value_float", 0)):
                origins[result] = origins[operands[0]]
                self._mark(origins[result], None, settings.get("imputed_value_floats"))
            elif "keys_strings" in settings and _marks_with_one(settings):
                (gap_tests[result],) = settings["keys_strings"]
            elif labels := next((settings[key] for key in _LABEL_LISTS if key in settings), None):
                self._encoded_places[result] = places = origins[operands[0]]
                self._mark(places, tuple(one if isinstance(one, str) else float(one) for one in labels), None)

    def _mark(self, places: Array, labels: tuple[Label, ...] | None, fills: Any) -> None:
        for place, fill in zip(places.flat, np.broadcast_to(np.array(fills, object), places.shape).flat, strict=True):
            field = self._all[place]
            if any(None not in pair and pair[0] != pair[1] for pair in ((labels, field.labels), (fill, field.fill))):
                raise InputError(f"it encodes or fills {field.name} in two ways, and a sheet has one cell for it.")
            self._all[place] = Field(field.name, labels or field.labels, field.fill if fill is None else fill)

    def _encoder(self, call: OnnxCall) -> OnnxCall:
        places = self._encoded_places[call.results[0]]
        labels = self._all[places.flat[0]].labels or ()
        one_hot = self._starts[places][..., None] + np.arange(len(labels))
        if call.operator == "OneHotEncoder":
            return call._replace(function=itemgetter(one_hot))
        entries = call.function(np.array(labels)).astype(float)
        return call._replace(function=lambda encoded: encoded[one_hot] @ entries)

    def decoded(self, encoded: Array) -> Iterator[tuple[str, Array]]:
        """What the calls read, from the encoded fields."""
        yield _ENCODED, encoded
        for name in filter(self._read.__contains__, self._places):
            places = self._places[name]
            if any(self._all[place].labels for place in places.flat):
                numbers = np.stack([self._number(encoded, place) for place in places.flat]).reshape(places.shape)
            else:
                numbers = encoded[(start := self._starts[places.flat[0]]) : start + places.size].reshape(places.shape)
            yield name, numbers != 0 if self._blanks[name].dtype == bool else numbers

    def _number(self, encoded: Array, place: int) -> Array:
        start, labels = self._starts[place], self._all[place].labels
        return encoded[start : start + len(labels)] @ np.array(labels) if labels else encoded[start]

    def fed(self, row: Array) -> dict[str, Array]:
        """The graph's own inputs, from a cell for each field."""
        cells = np.concatenate([blank.ravel().astype(object) for blank in self._blanks.values()])
        for place, cell in zip(self._kept, row, strict=True):
            cells[place] = self._gap_marks.get(place, np.nan) if cell is None else cell
        return {name: np.asarray(cells[self._places[name]], blank.dtype) for name, blank in self._blanks.items()}

    def first_known(self) -> Array:
        """A case that the graph accepts."""
        return np.array([field.labels[0] if field.labels else 0.0 for field in self.fields], object)
