"""One training step on one screen: forward on the left, backward and the update on the right, then the new loss.

A unit is a row and an example is a column, so each product stands where the rows of the block to its left meet the
columns of the block above it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import decimals_for, quote, rounded, text
from cellgrad.engine.products import as_factor
from cellgrad.engine.symbols import Array, Constant, value_of
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.lesson_page import ZOOM, LessonPage, is_undefined
from cellgrad.layout.page import LEFT, Told
from cellgrad.layout.rules import column_rule
from cellgrad.layout.sheet import Block, Condition
from cellgrad.layout.tables import Column
from cellgrad.layout.theme import Style
from cellgrad.maths.network import Worked
from cellgrad.maths.one_step import OneStep, batch_loss
from cellgrad.views.layers import layer_sizes, unit_names

_TOP = 4  # Under the head.
_ROW_POINTS = 17
_PROJECTOR_WIDTH = 226  # In column widths, at a zoom of 100.
_LAPTOP_ROWS = 16  # Under the head, at a zoom of 100.
_WIDEST_COLUMN = 9.5
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_LABEL = theme.LABEL.but(shrink=True)
_NAME = theme.NAME.but(wrap=False, shrink=True, indent=0)
_SIGN = theme.ARROW.but(size=10)
_NOTE = theme.EQUATION.but(wrap=True, vertical="bottom", colour=theme.SLATE)
_OUTPUT = theme.RESULT.but(bold=False)
_SLOPES = {
    "linear": "1",
    "sigmoid": "{a} (1 − {a})",
    "tanh": "1 − {a}²",
    "relu": "1 if {z} > 0, else 0",
    "softplus": "sigmoid({z})",
}


class _Cells(NamedTuple):
    """A block to be placed. As the maths has it, its last axis runs over units; those go down unless it is `flat`."""

    symbol: Array
    label: str
    style: Style = theme.CALCULATED
    flat: bool = False

    @property
    def places(self) -> tuple[Array, Array]:
        """How far down and across each element lies."""
        shape = self.symbol.shape
        line, unit = np.divmod(np.arange(self.symbol.size).reshape(shape), shape[-1] if shape else 1)
        return (line, unit) if self.flat else (unit, line)

    @property
    def height(self) -> int:
        return int(self.places[0].max()) + 1

    @property
    def width(self) -> int:
        return int(self.places[1].max()) + 1


def _low(number: int) -> str:
    return str(number).translate(_SUBSCRIPTS)


def step_outcome(step: OneStep) -> Array:
    before, after = batch_loss(step.before), batch_loss(step.after)
    way = np.where(after < before, "falls from ", np.where(after > before, "rises from ", "does not move: from "))
    decimals = min(max(decimals_for(abs(float(value_of(after - before))), 2), 4), 9)  # Enough to tell them apart.
    # Friendly numbers often end on an exact half, which rounding noise would tip either way.
    old, new = (quote(rounded(loss, decimals + 4), decimals) for loss in (before, after))
    too_far = text(
        f"{theme.WRONG_MARK} The loss was ",
        old,
        ". At this learning rate the step goes so far that the new one overflows or takes ln 0. Try a smaller rate.",
    )
    return np.where(is_undefined(after), too_far, text("In one step the loss ", way, old, " to ", new, "."))


class StepPage:
    """`letter` stands for the loss. The page's head is left for `conclude`."""

    def __init__(self, book: Book, step: OneStep, name: str, title: str, sentence: str, letter: str = "L") -> None:
        self._step, self._sizes, self._batch = step, layer_sizes(step.layers), len(step.inputs)
        self._names, self._last = unit_names(self._sizes), len(step.layers)
        self._letter, self._each = letter, letter if self._batch == 1 else "ℓ"
        self._stride = self._batch + 1  # A block with a column for each example, and the sign after it.
        self._biases = int(any(layer.bias is not None for layer in step.layers))
        self._plan_columns()
        columns = self._right - LEFT + 1
        input_rows = max(self._sizes[0], self._sizes[-1]) + sum(self._sizes[1:]) + self._last + 2
        narrowest = 6.0 if self._batch > 1 else 7.4
        zoom = 100 if input_rows <= _LAPTOP_ROWS and columns * 8 <= _PROJECTOR_WIDTH else ZOOM
        width = min(max(_PROJECTOR_WIDTH * 100 / zoom / columns, narrowest), _WIDEST_COLUMN)
        is_fine = any(0 < np.abs(value_of(layer.kernel)).max() < 0.01 for layer in step.gradients)
        self._decimals = 3 if width < 8 else 6 if is_fine else 4
        self.page: LessonPage = book.lesson(
            name, title, sentence, columns, zoom=zoom, column_width=round(width, 2), row_height=_ROW_POINTS
        )
        self._sheet = self.page.sheet
        row = self._draw_score(self._draw_forward())
        self.free_row = self._draw_backward()  # The first one under the backward pass.
        self._draw_update()
        self.page.skip_to(max(self._draw_again(row), self.free_row) - 1)
        self._grey_dead_units()
        examples = [self._sheet.nearest(step.inputs), self._sheet.nearest(step.targets)]
        book.checks.rules.append(column_rule(examples, self.backward_left))

    def _plan_columns(self) -> None:
        """Each layer's sums stand under the outputs of the layer before, so the forward pass is a staircase."""
        self._sums_left, column = [], 0
        for passed in self._step.before.passes:
            self._sums_left.append(column)
            column += self._stride * (1 + len(passed.workings))
        fitted = zip(self._sizes, self._sums_left, strict=False)
        shift = LEFT + 1 + self._biases + max(2, *(inputs - left for inputs, left in fitted))
        self._sums_left = [left + shift for left in self._sums_left]
        self._outputs_left = column + shift
        self.backward_left = self._outputs_left + max(self._batch, 2)
        self._arriving_left = self.backward_left + 1 + max(self._sizes[2:], default=0)
        self._gradient_left = self._arriving_left + 2 * self._stride + self._batch
        weights = max(self._sizes[:-1]) + self._biases
        self._update_left = self._gradient_left + weights + 1
        self._right = self._update_left + max(weights, 3) - 1

    def _output_name(self, number: int) -> str:
        return "X" if number == 0 else "P" if number == self._last else f"A{_low(number)}"

    def _put(self, cells: _Cells, top: int, left: int, room: int = 0) -> Block:
        """Under a label, which is centred unless it is given this many columns of room."""
        symbol, label, style, _ = cells
        self._sheet.write(
            top - 1, left, label, _LABEL if room else _LABEL.but(horizontal="center"), room or cells.width
        )
        values, (down, across) = value_of(symbol), cells.places
        decimals = None if (values == np.round(values, 2)).all() else self._decimals
        style = theme.FIXED if isinstance(symbol, Constant) else style
        item = Column(label.partition(" = ")[0], symbol, style, decimals=decimals)
        return self.page.place(item, top + down, left + across)

    def _sign(self, sign: str, top: int, column: int, rows: int) -> None:
        self._sheet.write(top, column, sign, _SIGN, 1, rows)

    def _name_rows(self, number: int, top: int, column: int) -> None:
        for row, name in enumerate(self._names[number], top):
            self._sheet.write(row, column, f"{name} ", _NAME)

    def _heading(self, row: int, left: int, right: int, words: str) -> None:
        self.page.heading(row, left, right - left + 1, words)

    def _note(self, words: str, top: int, left: int, right: int) -> int:
        """Returns the row below it."""
        span = right - left + 1
        rows = round(theme.text_height(words, _NOTE, self._sheet.pixels(left, span)) / 14)
        self._sheet.write(top, left, words, _NOTE, span, rows)
        self.page.story.append(Told(caption=words))
        return top + rows

    def _layer_cells(self, worked: Worked, number: int) -> list[_Cells]:
        """From a layer's sums to its outputs."""
        layer, passed, low = self._step.layers[number - 1], worked.passes[number - 1], _low(number)
        sums = f"Z{low} = W{low}·{self._output_name(number - 1)}" + f" + b{low}" * (layer.bias is not None)
        function = layer.activation.name.replace("relu", "ReLU")
        outputs = f"{self._output_name(number)} = " + (f"Z{low}" if function == "linear" else f"{function}(Z{low})")
        return [
            _Cells(passed.sums, sums),
            *(_Cells(working.values, f"exp(Z{low})") for working in passed.workings),
            _Cells(passed.outputs, outputs, _OUTPUT if number == self._last else theme.CALCULATED),
        ]

    def _draw_forward(self) -> int:
        step, top = self._step, _TOP + 2
        self._heading(_TOP, LEFT, self.backward_left - 1, "Forward: a row of W meets a column from above")
        self._put(_Cells(step.rate, "learning rate η"), top, LEFT, 2)
        for number, cells, left in (
            (0, _Cells(step.inputs, "inputs X"), self._sums_left[0]),
            (self._last, _Cells(step.targets, "targets Y"), self._outputs_left),
        ):
            self._put(cells, top, left)
            self._name_rows(number, top, left - 1)
        top += max(self._sizes[0], self._sizes[-1]) + 1
        for number, (layer, left) in enumerate(zip(step.layers, self._sums_left, strict=True), 1):
            weights_left = left - (layer.bias is not None) - self._sizes[number - 1]
            self._name_rows(number, top, weights_left - 1)
            self._put(_Cells(layer.kernel, f"W{_low(number)}", theme.PARAMETER), top, weights_left)
            if layer.bias is not None:
                self._put(_Cells(layer.bias, f"b{_low(number)}", theme.PARAMETER), top, left - 1)
            for place, cells in enumerate(self._layer_cells(step.before, number)):
                column = left + place * self._stride
                self._put(cells, top, column, min(self._stride, self.backward_left - column))
                if place:
                    self._sign("→", top, column - 1, cells.height)
            top += self._sizes[number] + 1
        return top - 1

    def _loss_cells(self, worked: Worked) -> list[_Cells]:
        terms = self._step.loss.equation.partition("mean ")[2] or "terms"
        cells = [
            _Cells(values, terms if label == "terms" else equation or label)
            for label, equation, values in worked.workings
        ]
        if self._batch > 1:
            cells.append(_Cells(worked.losses, "each loss ℓ", flat=True))
        return [*cells, _Cells(batch_loss(worked), f"loss {self._letter}", theme.RESULT)]

    def _flow(self, blocks: Sequence[_Cells], row: int) -> int:
        """Left to right under a heading in this row, and on to further lines. The last block is a result."""
        top, column, bottom = row + 2, LEFT + 1, row
        for place, cells in enumerate(blocks):
            if column + cells.width > self.backward_left:
                top, column = bottom + 2, LEFT + 1
            if place:
                self._sign("→", top, column - 1, 1)
            block = self._put(cells, top, column, min(cells.width + 1, self.backward_left - column))
            column, bottom = column + cells.width + 1, max(bottom, top + cells.height - 1)
        self.page.gate(block)
        return bottom + 1

    def _draw_score(self, row: int) -> int:
        equation = self._step.loss.equation
        words = f"Score it: {self._each} = {equation.removeprefix('mean ') if self._sizes[-1] == 1 else equation}"
        self._heading(row, LEFT, self.backward_left - 1, words + f";  {self._letter} = mean ℓ" * (self._batch > 1))
        return self._flow(self._loss_cells(self._step.before), row)

    def _draw_again(self, row: int) -> int:
        after = self._step.after
        self._heading(row, LEFT, self.backward_left - 1, "Forward again, with the new weights")
        blocks = [cells for number in range(1, self._last + 1) for cells in self._layer_cells(after, number)]
        blocks += self._loss_cells(after)
        return self._flow([cells._replace(label=f"new {cells.label.partition(' = ')[0]}") for cells in blocks], row)

    def _draw_backward(self) -> int:
        words = f"Backward, by the chain rule: δ = ∂{self._each}/∂Z"
        self._heading(_TOP, self.backward_left + 1, self._update_left - 2, words)
        row = _TOP + 1
        self._gradient_tops: dict[int, int] = {}
        for number in range(self._last, 0, -1):
            top = row + 2 + max([self._batch, *self._sizes[number + 1 : number + 2]])
            self._gradient_tops[number] = top
            self._draw_delta(number, top)
            self._draw_gradient(number, top)
            row = self._note(self._chain(number), top + self._sizes[number], self.backward_left + 1, self._right)
        return row

    def _draw_delta(self, number: int, top: int) -> None:
        """What arrives from the next layer, times the activation's slope."""
        step, low, left, units = self._step, _low(number), self._arriving_left, self._sizes[number]
        (arriving, deltas), slope = step.before.slopes[number - 1], step.activation_slopes[number - 1]
        outputs, deltas_left = self._output_name(number), left + 2 * self._stride
        first = deltas_left if arriving is None else left
        if number < self._last:
            # The engine's backward product reads its factors through these very views, and so reads these cells.
            weights, onward = step.layers[number].kernel.mT.mT, as_factor(step.before.slopes[number].sums)
            first, later = left - self._sizes[number + 1], _low(number + 1)
            self._put(_Cells(weights, f"W{later}ᵀ", theme.PARAMETER, flat=True), top, first)
            self._put(_Cells(onward, f"δ{later}", theme.GRADIENT), top - 1 - self._sizes[number + 1], left)
        self._name_rows(number, top, first - 1)
        if arriving is not None:
            self._put(_Cells(arriving, f"∂{self._each}/∂{outputs}", theme.GRADIENT), top, left)
            self._sign("→" if slope is None else "=", top, deltas_left - 1, units)
            if slope is not None:
                self._sign("×", top, left + self._batch, units)
                self._put(_Cells(slope, f"∂{outputs}/∂Z{low}"), top, left + self._stride)
        self._put(_Cells(deltas, f"δ{low}", theme.GRADIENT), top, deltas_left)

    def _draw_gradient(self, number: int, top: int) -> None:
        gradient, low, left = self._step.gradients[number - 1], _low(number), self._gradient_left
        entering = self._step.before.passes[number - 1].inputs.mT
        self._put(_Cells(entering, f"{self._output_name(number - 1)}ᵀ"), top - 1 - self._batch, left)
        style = theme.GRADIENT.but(bold=True)
        self._put(_Cells(gradient.kernel, f"∂{self._letter}/∂W{low}", style), top, left)
        if gradient.bias is not None:
            self._put(_Cells(gradient.bias, f"∂{self._letter}/∂b{low}", style), top, left + self._sizes[number - 1])

    def _chain(self, number: int) -> str:
        """The equations of a layer's blocks, from left to right."""
        step, low, outputs, count = self._step, _low(number), self._output_name(number), self._sizes[-1]
        activation, arriving = step.layers[number - 1].activation, f"∂{self._each}/∂{outputs}"
        source = f"W{_low(number + 1)}ᵀ·δ{_low(number + 1)}"
        if number == self._last:
            source = step.loss.derivative
            source = source.removesuffix(" / n") if count == 1 else source
            source = " ".join(str(count) if word == "n" else word for word in source.split(" "))
            source = source.replace("(n ", f"({count} ")
        if step.before.slopes[number - 1].activations is None:
            shared = count > 1 and not activation.mixes_units
            difference = f"(P − Y) / {count}" if shared else "P − Y"
            parts = [f"δ{low} = {difference}, as {activation.name} and cross-entropy cancel"]
        elif activation.mixes_units:
            parts = [f"s = {arriving} = {source}", f"δ{low} = {outputs} (s − Σ s {outputs})"]
        else:
            slope = _SLOPES[activation.name].format(a=outputs, z=f"Z{low}")
            parts = [f"{arriving} = {source}", f"∂{outputs}/∂Z{low} = {slope}"]
        is_batch = self._batch > 1
        parts.append(
            f"∂{self._letter}/∂W{low} = δ{low}·{self._output_name(number - 1)}ᵀ" + f" / {self._batch}" * is_batch
        )
        if step.layers[number - 1].bias is not None:
            parts.append(f"∂{self._letter}/∂b{low} = {'mean ' * is_batch}δ{low}")
        return ";    ".join(parts)

    def _draw_update(self) -> None:
        left = self._update_left
        self._heading(_TOP, left, self._right, "Update")
        for number, top in self._gradient_tops.items():
            old, new, low = self._step.layers[number - 1], self._step.updated[number - 1], _low(number)
            self._sign("→", top, left - 1, self._sizes[number])
            equation = f"W{low} − η ∂{self._letter}/∂W{low}"
            self._sheet.write(top - 2, left, equation, _NOTE, self._right - left + 1)
            self._put(_Cells(new.kernel, f"new W{low}", theme.PARAMETER), top, left)
            if new.bias is not None:
                label = f"{'same' if new.bias is old.bias else 'new'} b{low}"
                self._put(_Cells(new.bias, label, theme.PARAMETER), top, left + self._sizes[number - 1])

    def _grey_dead_units(self) -> None:
        """Wherever a ReLU gives 0, live: its sum, its output, its slope and its δ."""
        step = self._step
        for index, layer in enumerate(step.layers):
            if layer.activation.name == "relu":
                before, after = step.before.passes[index], step.after.passes[index]
                backward = [step.activation_slopes[index], step.before.slopes[index].sums]
                for passed, more in ((before, backward), (after, [])):
                    is_off = f"{self._sheet.nearest(passed.outputs).address(0)}=0"
                    self._sheet.conditions += [
                        Condition([self._sheet.nearest(symbol).area()], is_off, "dead")
                        for symbol in (passed.sums, passed.outputs, *more)
                        if symbol is not None
                    ]
