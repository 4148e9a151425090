"""A hint for each ✗. The usual slips are found by making them: each is a small change to the step's own expression."""

from collections.abc import Callable, Iterator

from cellgrad.engine import operations
from cellgrad.engine.expressions import Call, Cell, Expression, Literal, leaves
from cellgrad.engine.worked import number_text
from cellgrad.homework.marking import PLAIN, Ledger
from cellgrad.homework.questions import Questions, called, cell_of, is_within, with_cells
from cellgrad.homework.wording import DECIMALS
from cellgrad.layout import theme

Slip = tuple[str, Expression]  # The hint, and what a learner who needs it has calculated.
Label = Callable[[Cell], str]

_NEAR = 2 * 10.0**-DECIMALS  # A slip is recognised even if it was worked from rounded numbers.
_MOST_LEAVES = 200  # In all the slips of one step, which keeps the formula within Excel's length.
_SIGN = "Check the sign."
_INNER_SIGN = "Check each plus and minus in the step."
_SLOPE = "Multiply by the activation's slope too."
_ROUNDING = f"Nearly. Keep {DECIMALS} decimal places, here and on the way."
_FORGOTTEN = {
    operations.POWER_OF_TWO: "Remember to square.",
    operations.SQUARE: "Remember to square.",
    operations.SQUARE_ROOT: "Take the square root.",
    operations.EXPONENTIAL: "Take the exponential.",
    operations.LOGARITHM: "Take the logarithm.",
    operations.TANH: "Apply the activation.",
    operations.NEGATE: _INNER_SIGN,
}


def hint(questions: Questions, ledger: Ledger, row: int, label: Label) -> Expression:
    """Words for this row of the ledger while its mark is ✗, and otherwise empty text."""
    number, step = cell_of(ledger.numbers, row), questions.blanks[row].expression
    assert step is not None
    value = with_cells(step, questions.as_read)
    tests: dict[str, list[Expression]] = {
        _ROUNDING: [is_within(_NEAR, number, value)],
        f"Give {DECIMALS} decimal places.": [
            is_within(1e-9, number, called(operations.ROUND, value, places)) for places in range(1, DECIMALS)
        ],
        _SIGN: [is_within(_NEAR, number, called(operations.NEGATE, value))],
    }
    room = _MOST_LEAVES
    for words, slip in _slips(step, label):
        if (room := room - len(list(leaves(slip)))) > 0:
            tests.setdefault(words, []).append(is_within(_NEAR, number, with_cells(slip, questions.as_read)))
    tests["Your program took the decimal mark for a thousands mark. Use the other one."] = [
        is_within(1, number, called(operations.MULTIPLY, value, 1000))
    ]
    found: Expression | str = "Work it again from the equation."
    for words, either in reversed(tests.items()):
        # A step fails to calculate while an earlier answer is missing.
        made = called(operations.IF_ERROR, called(operations.EITHER, *either), False)
        found = called(operations.IF, made, words, found)
    follows = called(operations.EQUAL, cell_of(ledger.findings, row), PLAIN)
    found = called(operations.IF, follows, "Mend the earlier steps first.", found)
    found = called(operations.IF, called(operations.IS_NUMBER, number), found, "Give a number.")
    return called(operations.IF, called(operations.EQUAL, cell_of(ledger.marks, row), theme.WRONG_MARK), found, "")


def _slips(step: Expression, label: Label) -> Iterator[Slip]:
    """The step with one slip in it; those in its outermost operation first."""
    if not isinstance(step, Call):
        return
    operation = step.operation
    operands = _flattened(step) if operation in (operations.ADD, operations.MULTIPLY) else step.operands
    if operation is operations.ADD:
        yield from _in_a_sum(operands, label)
    elif operation is operations.MULTIPLY:
        yield from _in_a_product(operands, label)
    elif operation is operations.SUBTRACT:
        yield _INNER_SIGN, Call(operations.ADD, operands)
        if isinstance(operands[1], Cell):
            yield f"Subtract “{label(operands[1])}”.", operands[0]
    elif operation is operations.DIVIDE and not isinstance(operands[0], Literal):
        yield f"Divide by {_named(operands[1], label) or 'the total'}.", operands[0]
    elif operation is operations.DIVIDE and len(read := _cells(step)) == 1:
        yield "Apply the activation.", read[0]
    elif operation is operations.LARGER and isinstance(operands[0], Cell) and isinstance(operands[1], Literal):
        yield "A ReLU turns a sum below 0 into 0.", operands[0]
    elif operation in _FORGOTTEN:
        yield _FORGOTTEN[operation], operands[0]
    if operation is operations.LOGARITHM:
        yield "Use the natural logarithm, LN.", Call(operations.COMMON_LOGARITHM, operands)
    for place, operand in enumerate(operands):
        for words, slip in _slips(operand, label):
            yield words, Call(operation, [*operands[:place], slip, *operands[place + 1 :]])


def _in_a_sum(terms: list[Expression], label: Label) -> Iterator[Slip]:
    # A lone cell among products is a bias or an intercept, and the likeliest term to be missed.
    for term in sorted(terms, key=lambda term: not isinstance(term, Cell)):
        rest = [other for other in terms if other is not term]
        is_odd_one = isinstance(term, Cell) and not any(isinstance(other, Cell) for other in rest)
        yield f"Add {_named(term, label)} too." if is_odd_one else "A term is missing.", _joined(operations.ADD, rest)
    for term in terms:
        rest = [other for other in terms if other is not term]
        yield _INNER_SIGN, called(operations.SUBTRACT, _joined(operations.ADD, rest), term)


def _in_a_product(factors: list[Expression], label: Label) -> Iterator[Slip]:
    for factor in sorted(factors, key=lambda factor: not _is_slope(factor)):
        rest = [other for other in factors if other is not factor]
        if _is_slope(factor):
            # The a of a(1 − a) is a factor too.
            partners = [_identity(cell) for cell in _cells(factor)]
            without = [other for other in rest if not (isinstance(other, Cell) and _identity(other) in partners)]
            yield _SLOPE, _joined(operations.MULTIPLY, without or rest)
            if without and len(without) < len(rest):
                yield "The slope has two factors, a and 1 − a.", _joined(operations.MULTIPLY, rest)
        elif name := _named(factor, label):
            yield f"Multiply by {name}.", _joined(operations.MULTIPLY, rest)


def _is_slope(factor: Expression) -> bool:
    """1 − a, 1 − a², or a test such as z > 0."""
    if not isinstance(factor, Call):
        return False
    is_complement = factor.operation is operations.SUBTRACT and isinstance(factor.operands[0], Literal)
    return is_complement or factor.operation in (operations.GREATER, operations.IF)


def _flattened(call: Call) -> list[Expression]:
    return [
        part
        for operand in call.operands
        for part in (
            _flattened(operand) if isinstance(operand, Call) and operand.operation is call.operation else [operand]
        )
    ]


def _joined(operation: operations.Operation, parts: list[Expression]) -> Expression:
    return Call(operation, parts) if len(parts) > 1 else parts[0]


def _cells(expression: Expression) -> list[Cell]:
    return [leaf for leaf in leaves(expression) if isinstance(leaf, Cell)]


def _identity(cell: Cell) -> tuple[int, int]:
    return id(cell.symbol), int(cell.positions[0])


def _named(part: Expression, label: Label) -> str:
    if isinstance(part, Literal):
        return number_text(part.values[0])
    return f"“{label(part)}”" if isinstance(part, Cell) else ""
