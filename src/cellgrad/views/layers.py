"""Dense layers on a page, forward and backward; and the same results as the columns of a table."""

from collections.abc import Sequence

from cellgrad.engine.products import as_factor
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.page import Page
from cellgrad.layout.tables import Column
from cellgrad.maths.losses import Loss
from cellgrad.maths.network import Layer, Passed, Worked

Names = Sequence[Sequence[str]]  # Of each layer's nodes, the inputs first.


def layer_name(number: int, count: int) -> str:
    return "output" if number == count else "hidden" if count == 2 else f"hidden {number}"


def unit_names(sizes: Sequence[int], inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> list[list[str]]:
    """A name for each node of each layer, the inputs first."""
    hidden = [
        [f"h{unit}" if len(sizes) == 3 else f"h{number}.{unit}" for unit in range(1, size + 1)]
        for number, size in enumerate(sizes[1:-1], 1)
    ]
    default_outputs = ["out"] if sizes[-1] == 1 else [f"out{unit + 1}" for unit in range(sizes[-1])]
    return [list(inputs) or [f"x{unit + 1}" for unit in range(sizes[0])], *hidden, list(outputs) or default_outputs]


def layer_sizes(layers: Sequence[Layer]) -> list[int]:
    return [layers[0].kernel.shape[-2], *(layer.kernel.shape[-1] for layer in layers)]


def edge_names(before: Sequence[str], after: Sequence[str]) -> list[str]:
    """In the order of a kernel's elements."""
    return [f"{source}→{unit}" for source in before for unit in after]


def nodes(passes: Sequence[Passed]) -> list[Array]:
    """What enters each layer, and last what leaves the network."""
    return [passes[0].inputs, *(passed.outputs for passed in passes)]


def draws_column(draws: Array, where: str = "", units: Sequence[str] = ()) -> Column:
    return Column(f"{where} dropout draws".strip(), draws, theme.FIXED, "seeded, from 0 to 1", names=units)


def _pass_columns(
    passed: Passed, number: int, layers: Sequence[Layer], where: str, units: Sequence[str]
) -> list[Column]:
    """Up to the activations. A linear layer's are its sums."""
    layer, summed = layers[number - 1], f"{'x' if number == 1 else 'a'}·W"
    steps = [
        ("sums", passed.sums, "z", summed if layer.bias is None else f"{summed} + b"),
        *((label, values, "", equation) for label, equation, values in passed.workings),
    ]
    if passed.activations is not passed.sums:
        steps.append(("activations", passed.activations, "a", layer.activation.equation))
    columns = [
        Column(f"{where} {label}".strip(), values, equation=f"{letter} = " * bool(letter) + equation, names=units)
        for label, values, letter, equation in steps
    ]
    if number == len(layers):
        columns[-1] = Column(
            "prediction", passed.activations, theme.RESULT.but(bold=False), f"p = {steps[-1][3]}", names=units
        )
    return columns


def _kept_column(passed: Passed, where: str, units: Sequence[str]) -> Column:
    equation = "0 if draw < rate, else a / (1 − rate)"
    return Column(f"{where} after dropout".strip(), passed.outputs, equation=equation, names=units)


def forward_columns(passes: Sequence[Passed], layers: Sequence[Layer], names: Names) -> list[Column]:
    columns = []
    for number, passed in enumerate(passes, 1):
        where = layer_name(number, len(layers))
        columns += _pass_columns(passed, number, layers, where, names[number])
        columns += [] if passed.draws is None else [_kept_column(passed, where, names[number])]
    return columns


def _loss_columns(worked: Worked, loss: Loss, outputs: Sequence[str] = ()) -> list[Column]:
    columns = [Column(label, values, equation=equation, names=outputs) for label, equation, values in worked.workings]
    return [*columns, Column("loss", worked.losses, theme.RESULT, loss.equation, 4)]


def worked_columns(worked: Worked, layers: Sequence[Layer], names: Names, loss: Loss) -> list[Column]:
    """The slope at a layer's units gets cells only where its activation sums over them."""
    columns = forward_columns(worked.passes, layers, names) + _loss_columns(worked, loss, names[-1])
    for number, (arriving, deltas) in reversed(list(enumerate(worked.slopes, 1))):
        where, units = layer_name(number, len(layers)), names[number]
        if arriving is not None and layers[number - 1].activation.mixes_units:
            equation = "∂loss / ∂p" if number == len(layers) else "next δ · Wᵀ"
            columns.append(Column(f"slope at the {where} units", arriving, theme.GRADIENT, equation, 4, units))
        columns.append(Column(f"{where} δ", deltas, theme.GRADIENT, "δ = ∂loss / ∂z", 4, units))
    if worked.correct is not None:
        columns.append(Column("right?", worked.correct, equation="1 if the top class", decimals=0))
    return columns


def page_columns(layers: Sequence[Layer]) -> int:
    """A page wide enough for the widest layer's stack."""
    return max(22, max(layer_sizes(layers)[1:]) + 7)


def layer_title(number: int, layers: Sequence[Layer]) -> str:
    name = layer_name(number, len(layers))
    return f"Hidden layer {number}" if name[-1].isdigit() else f"{name.capitalize()} layer"


def weight_items(layer: Layer, sources: Sequence[str]) -> list[Column]:
    """For a stack: the kernel, with a row for each input, and the biases."""
    kernel = Column("weights", layer.kernel, theme.PARAMETER, "weights W", names=sources)
    return [kernel] if layer.bias is None else [kernel, Column("bias", layer.bias, theme.PARAMETER, "b")]


def draw_forward(page: Page, layers: Sequence[Layer], passes: Sequence[Passed], names: Names) -> list[Array]:
    """A step for each layer. Returns what is calculated."""
    calculated = []
    for number, (layer, passed) in enumerate(zip(layers, passes, strict=True), 1):
        items, flow, beside = _pass_columns(passed, number, layers, "", ()), passed.inputs, None
        if passed.draws is not None:
            items += [draws_column(passed.draws), _kept_column(passed, "", ())]
        if flow.size == flow.shape[-1]:  # One example.
            is_typed_here = isinstance(flow, Input) and not page.sheet.holds(flow)
            beside = Column("x" if number == 1 else "a", flow if is_typed_here else as_factor(flow))
        heading = f"{layer_title(number, layers)}: {layer.activation.name}"
        page.stack(heading, names[number], [*weight_items(layer, names[number - 1]), *items], beside)
        calculated += [item.symbol for item in items]
    return calculated


def draw_backward(
    page: Page,
    layers: Sequence[Layer],
    worked: Worked,
    gradients: Sequence[Layer],
    names: Names,
    loss: Loss,
    targets: Array,
) -> list[Array]:
    """From the loss back to the first layer, for one example. Returns what is calculated."""
    page.skip_to(page.bottom)
    *items, score = [Column("target", targets, equation="y"), *_loss_columns(worked, loss)]
    page.stack("Score it", names[-1], [*items, score] if len(names[-1]) == 1 else items)
    if len(names[-1]) > 1:
        page.new_line()
        page.matrix(score.symbol, score.header, score.style, score.equation, score.decimals)
    calculated = [worked.losses]
    for number in range(len(layers), 0, -1):
        (arriving, deltas), gradient = worked.slopes[number - 1], gradients[number - 1]
        equation = "p − y" if arriving is None else loss.derivative if number == len(layers) else "next δ · Wᵀ"
        if len(names[-1]) == 1:
            equation = equation.removesuffix(" / n")
        elif arriving is None and loss.name == "binary_crossentropy":
            equation = "(p − y) / n"
        items = []
        if arriving is not None and arriving is not deltas:
            items.append(Column("slope s", arriving, theme.GRADIENT, f"s = {equation}", 4))
            equation = layers[number - 1].activation.derivative
        items.append(Column("δ", deltas, theme.GRADIENT, f"δ = {equation}", 4))
        equation = f"gradient of W: {'x' if number == 1 else 'a'} × δ"
        items.append(Column("gradient of W", gradient.kernel, theme.GRADIENT, equation, 4, names[number - 1]))
        calculated += [item.symbol for item in items]
        if gradient.bias is not None:
            items.append(Column("bias", gradient.bias, theme.GRADIENT, "gradient of b: δ", 4))
        page.stack(f"Back: {layer_title(number, layers).lower()}", names[number], items)
    return calculated
