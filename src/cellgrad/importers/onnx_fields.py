"""The inputs of an ONNX graph as the fields of one case."""

import math
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter

import numpy as np

from cellgrad.engine.symbols import Array
from cellgrad.errors import InputError
from cellgrad.importers.model import MOST_WEIGHTS, Field
from cellgrad.importers.onnx_graph import OnnxCall, OnnxGraph, Port, Rehearsal, leading_to
from cellgrad.importers.onnx_operators import ONNX_MOVERS

_ENCODED = "\0encoded"  # A name that no value in a file has.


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
    raise InputError(f"it leaves the shape of its input open, as {wanted}. Give data with a row of that shape for each example.")


def blank_inputs(ports: Sequence[Port], example: Array | None) -> dict[str, Array]:
    """One case of zeros and empty text, in the graph's own types."""
    shapes = _shapes(ports, example)
    if not 0 < (count := sum(map(math.prod, shapes))) <= MOST_WEIGHTS:
        raise InputError(f"it takes {count:,} numbers for one case, and a workbook holds 1 to {MOST_WEIGHTS:,}.")
    return {
        port.name: np.full(shape, "" if port.dtype == object else 0, port.dtype)
        for port, shape in zip(ports, shapes, strict=True)
    }


class OnnxFields:
    """The fields, and the graph's calls with its own one-hot encoding left to them."""

    def __init__(self, graph: OnnxGraph, blanks: Mapping[str, Array], rehearsal: Rehearsal) -> None:
        self._blanks, self._places = blanks, {}
        self.knows_names = graph.producer == "skl2onnx" and len(blanks) > 1 and all(one.size == 1 for one in blanks.values())
        self._all: list[Field] = []
        for name, blank in blanks.items():
            self._places[name] = len(self._all) + np.arange(blank.size).reshape(blank.shape)
            prefix = "x" if len(blanks) == 1 else f"{name} "
            is_alone = blank.size == 1 and len(blanks) > 1
            self._all += [Field(name if is_alone else f"{prefix}{number + 1}") for number in range(blank.size)]
        origins = self._follow(rehearsal)
        encoders = [call for call in rehearsal.calls if call.operator == "OneHotEncoder"]
        rewired = [call._replace(operands=[_ENCODED]) if call in encoders else call for call in rehearsal.calls]
        calls = leading_to(graph.outputs, rewired)
        self._read = {*graph.outputs, *(operand for call in calls for operand in call.operands)}
        if any(rehearsal.values[name].dtype.kind in "OU" for name in self._read - {"", _ENCODED}):
            raise InputError("it works on text, which is supported only as the input of a OneHotEncoder.")
        # A column that a pipeline drops needs no cell.
        self._kept = [
            place
            for name, blank in blanks.items()
            for place in self._places[name].ravel().tolist()
            if self._all[place].labels or name in self._read or not (self.knows_names or blank.dtype == object)
        ]
        self.fields = [self._all[place] for place in self._kept]
        widths = np.zeros(len(self._all), int)
        widths[self._kept] = [len(field.labels or [0]) for field in self.fields]
        self._starts = np.cumsum(widths) - widths
        self.calls = [self._encoder(call, origins) if call.operator == "OneHotEncoder" else call for call in calls]

    def _follow(self, rehearsal: Rehearsal) -> dict[str, Array]:
        """For each value that only moves fields about, which they are. Encoders and imputers on the way mark them."""
        origins: dict[str, Array] = dict(self._places)
        for call in rehearsal.calls:
            moved = call.operands if call.operator == "Concat" else call.operands[:1]
            is_raw = origins.keys() >= set(moved) and not any(one in rehearsal.varying for one in call.operands[len(moved) :])
            if not is_raw or not moved:
                if call.operator == "OneHotEncoder":
                    raise InputError("a OneHotEncoder is supported only on the model's own inputs.")
            elif call.operator in ONNX_MOVERS:
                origins |= call.run({**rehearsal.values, **origins})
            elif call.operator == "IsNaN":
                raise InputError("IsNaN on an input is not supported. Fill the gaps with an imputer alone.")
            elif call.operator in ("Cast", "OneHotEncoder") or math.isnan(call.settings.get("replaced_value_float", 0)):
                origins[call.results[0]] = places = origins[moved[0]]
                self._mark(call, places)
        return origins

    def _mark(self, call: OnnxCall, places: Array) -> None:
        labels = tuple(call.settings.get("cats_strings") or map(float, call.settings.get("cats_int64s", ()))) or None
        fills = np.broadcast_to(np.array(call.settings.get("imputed_value_floats"), object), places.shape)
        for place, fill in zip(places.flat, fills.flat, strict=True):
            field = self._all[place]
            if any(None not in pair and pair[0] != pair[1] for pair in ((labels, field.labels), (fill, field.fill))):
                raise InputError(f"{call.operator} treats {field.name} in two ways, and a sheet has one cell for it.")
            self._all[place] = Field(field.name, labels or field.labels, field.fill if fill is None else fill)

    def _encoder(self, call: OnnxCall, origins: Mapping[str, Array]) -> OnnxCall:
        places = origins[call.results[0]]
        count = len(self._all[places.flat[0]].labels or ())
        return call._replace(function=itemgetter(self._starts[places][..., None] + np.arange(count)))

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
        cells[self._kept] = [np.nan if cell is None else cell for cell in row]
        return {name: np.asarray(cells[self._places[name]], blank.dtype) for name, blank in self._blanks.items()}

    def first_known(self) -> Array:
        """A case that the graph accepts."""
        return np.array([field.labels[0] if field.labels else 0.0 for field in self.fields], object)
