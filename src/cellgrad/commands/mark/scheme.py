"""From a key's formulas to the very formulas with which a worksheet marks itself."""

import ast
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cellgrad.commands.mark.reading import Formulas
from cellgrad.engine import operations
from cellgrad.engine.expressions import Call, Cell, Expression, Literal
from cellgrad.engine.symbols import Input
from cellgrad.homework.marking import Ledger
from cellgrad.homework.questions import Address, Entry, Questions, called, cell_of
from cellgrad.layout import theme
from cellgrad.layout.addresses import bounds
from cellgrad.layout.formulas import formula
from cellgrad.layout.sheet import Workbook

_FUNCTIONS = {
    one.formula.opening[:-1]: one
    for one in vars(operations).values()
    if isinstance(one, operations.Operation) and one.formula.opening.endswith("(")
}
_SIGNS: dict[type, operations.Operation] = {
    ast.Add: operations.ADD,
    ast.Sub: operations.SUBTRACT,
    ast.Mult: operations.MULTIPLY,
    ast.Div: operations.DIVIDE,
    ast.Pow: operations.RAISE,
    ast.Gt: operations.GREATER,
    ast.GtE: operations.AT_LEAST,
    ast.Lt: operations.LESS,
    ast.LtE: operations.AT_MOST,
    ast.Eq: operations.EQUAL,
    ast.NotEq: operations.UNEQUAL,
}
# cellgrad brackets whatever a spreadsheet and Python would read differently, so only the spelling has to change.
_AS_PYTHON = {r"\$": "", r"\^": "**", "(?<![<>])=": "==", "<>": "!=", ":": "_"}


class Scheme(NamedTuple):
    """With the given numbers and a learner's answers in their cells, these formulas make one sheet that marks them."""

    formulas: Formulas
    findings: list[Address]
    marks: list[Address]


@lru_cache(maxsize=256)  # The worksheets of one topic and level differ only in their numbers.
def scheme_for(
    blanks: tuple[Address, ...], givens: tuple[Address, ...], worked: tuple[tuple[Address, str], ...]
) -> Scheme:
    formulas = dict(worked)
    if not blanks or not formulas.keys() >= set(blanks):
        raise ValueError("an answer has no formula")
    places = {address: place for place, address in enumerate([*givens, *formulas])}
    sheet, symbol = Workbook("").add_sheet("Marks"), Input(np.zeros(len(places)))
    rows, columns = np.array(list(places)).T
    block = sheet.put(symbol, rows, columns, theme.BODY)

    def cell(address: Address) -> Cell:
        return cell_of(symbol, places[address])

    entries = {
        at: Entry(block, place, _parsed(formulas[at], cell) if at in formulas else None) for at, place in places.items()
    }
    questions, ledger = Questions(sheet, entries, blanks), Ledger.of(len(blanks))
    down = np.arange(1, len(blanks) + 1)
    for column, part in enumerate(ledger, columns.max() + 1):
        sheet.put(part, down, column, theme.BODY)
    ledger.fill(sheet, questions)
    questions.hide_answers()
    for row, column, _, expression, _ in sheet.formulas:
        if expression is None:
            del formulas[row, column]
        else:
            formulas[row, column] = "".join(map(str, formula(expression, sheet, np.array([row]), np.array([column]))))
    findings, marks = (
        [(row, int(sheet.nearest(part).columns[0])) for row in down.tolist()]
        for part in (ledger.findings, ledger.marks)
    )
    return Scheme(formulas, findings, marks)


def _parsed(text: str, cell: Callable[[Address], Cell]) -> Expression:
    """With every range written out, as the steps of a worksheet are."""
    for old, new in _AS_PYTHON.items():
        text = re.sub(old, new, text)

    def spread(node: ast.expr) -> list[Expression]:
        if not isinstance(node, ast.Name):
            return [one(node)]
        top, left, bottom, right = bounds(node.id.replace("_", ":"))
        return [cell((row, column)) for row in range(top, bottom + 1) for column in range(left, right + 1)]

    def one(node: ast.expr) -> Expression:
        match node:
            case ast.Name():
                (only,) = spread(node)
                return only
            case ast.Constant(float() | int() as number):
                return Literal(np.array([float(number)]))
            case ast.UnaryOp(ast.USub(), operand):
                return called(operations.NEGATE, one(operand))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return called(_SIGNS[type(sign)], one(left), one(right))
            case ast.Call(ast.Name(name), arguments):
                return _function(_FUNCTIONS[name.upper()], list(map(spread, arguments)))
        raise ValueError(f"cannot read {text}")

    try:
        return one(ast.parse(text, mode="eval").body)
    except SyntaxError:
        raise ValueError(f"cannot read {text}") from None


def _function(operation: operations.Operation, arguments: Sequence[list[Expression]]) -> Expression:
    if operation is operations.DOT:
        return Call(operations.SUM, [called(operations.MULTIPLY, *pair) for pair in zip(*arguments, strict=True)])
    return Call(operation, [part for argument in arguments for part in argument])
