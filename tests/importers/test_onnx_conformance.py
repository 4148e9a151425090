"""The onnx package's own cases for every supported operator, each through a workbook and a recalculation."""

import re
import warnings

import numpy as np
import pytest
from support import named

import cellgrad
from cellgrad.errors import InputError
from cellgrad.importers.onnx_operators import ONNX_OPERATORS

onnx = pytest.importorskip("onnx")
ironcalc = pytest.importorskip("ironcalc")

# Inputs that say what shape a result has, or how an operator behaves. A real model stores them.
SETTINGS = {
    *("shape", "axes", "axis", "starts", "ends", "steps", "split", "pads", "constant_value", "repeats", "k"),
    *("depth", "values", "ratio", "training_mode", "sequence_lens"),
}
CAUSES = re.compile(
    "|".join(
        (
            *(r"numbers of type \w+", r"on u?int\d+ wraps around", "takes only tensors", "works on text"),
            *("has opset", "is empty", "are empty", "takes 0 numbers", "depends on the data", "is random"),
            *(r"[A-Z]\w+\b.* not supported", r"Gather: .* looks -\d+ up"),
            *("finite", "is not a label", "Excel has 16,384"),
        )
    )
)


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def is_floating_point(case):
    """Its first input is float32 or float64, and so is every other input and output, or else an index or a flag."""
    types = [value.type.tensor_type.elem_type for value in (*case.model.graph.input, *case.model.graph.output)]
    names = list(map(onnx.TensorProto.DataType.Name, types))
    return names[0] in ("FLOAT", "DOUBLE") and set(names) <= {"FLOAT", "DOUBLE", "INT32", "INT64", "BOOL"}


def exported(case, folder):
    model, (node,) = case.model, case.model.graph.node
    schema = onnx.defs.get_schema(node.op_type, model.opset_import[0].version, node.domain)
    roles, typed = dict(zip(node.input, (formal.name for formal in schema.inputs), strict=False)), []
    for port, value in zip(model.graph.input, map(as_array, case.data_sets[0][0]), strict=True):
        if roles.get(port.name) in SETTINGS:
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), port.name))
        elif isinstance(value, np.ndarray | np.generic):
            typed += value.ravel().tolist()
    onnx.save(model, path := folder / "case.onnx")
    cellgrad.export(path, [typed] if typed else None, output=(workbook := folder / f"{case.name}.xlsx"))
    return workbook


def recalculated_outputs(path):
    """In this process, since starting one for each of so many small workbooks would take minutes."""
    book = ironcalc.load_from_xlsx(str(path))
    book.evaluate()
    sheets = [sheet["name"] for sheet in book.get_worksheets_properties()]
    return [book.get_cell_value(sheets.index(sheet), row, column) for sheet, row, column in named(path, "outputs")]


def agrees(case, found):
    """To the case's own tolerances, once a float32 output has been rounded to float32."""
    expected = [np.ravel(as_array(output)) for output in case.data_sets[0][1]]
    if len(found) != sum(map(len, expected)) or not all(type(value) in (int, float) for value in found):
        return False
    parts = np.split(np.array(found), np.cumsum(list(map(len, expected)))[:-1])
    return all(
        np.allclose(part.astype(np.float32) if output.dtype == np.float32 else part, output, case.rtol, case.atol)
        for part, output in zip(parts, expected, strict=True)
    )


@pytest.fixture(scope="module")
def cases():
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings(action="ignore"):
        every = load_model_tests(kind="node")
    operators = [[node.op_type for node in case.model.graph.node] if case.model else [] for case in every]
    return [case for case, used in zip(every, operators, strict=True) if len(used) == 1 and used[0] in ONNX_OPERATORS]


@pytest.mark.slow
def test_each_case_passes_or_is_refused_by_name(cases, tmp_path):
    written, refused = [], {}
    for case in cases:
        try:
            written.append((case, exported(case, tmp_path)))
        except InputError as error:
            refused[case.name] = str(error)
    wrong = [case.name for case, path in written if not agrees(case, recalculated_outputs(path))]
    floating = [case.name for case in cases if is_floating_point(case)]
    passed = [name for name in floating if name not in refused]
    print(f"Passed: {len(written)} of {len(cases)} cases, and {len(passed)} of {len(floating)} in floating point.")
    assert wrong == []
    assert {name: message for name, message in refused.items() if not CAUSES.search(message)} == {}
    assert len(floating) > 300
    assert len(passed) >= 0.9 * len(floating)
