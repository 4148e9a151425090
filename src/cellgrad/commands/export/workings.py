"""A model's workings for every case, planned from its function alone."""

from collections.abc import Sequence

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.array_loop import Picked
from cellgrad.engine.functions import if_error, look_up
from cellgrad.engine.lineage import between, parents, viewed
from cellgrad.engine.scanning import Scanner
from cellgrad.engine.simplified import simplified
from cellgrad.engine.symbols import (
    Applied,
    Array,
    Constant,
    Input,
    Rearranged,
    Symbol,
    apply,
    as_symbol,
    name,
    value_of,
)
from cellgrad.errors import InputError
from cellgrad.importers.model import Model
from cellgrad.layout import theme
from cellgrad.layout.addresses import LAST_COLUMN, LAST_ROW, Area
from cellgrad.layout.book import Book
from cellgrad.layout.equations import Equations
from cellgrad.layout.planning import Plan
from cellgrad.layout.tables import Column, counter
from cellgrad.layout.tiled import make_room, put_tiles
from cellgrad.views.predictions import FIRST_ROW, Outcome, unchecked
from cellgrad.views.size_limits import check_cases

NO_WORKINGS = "no workings"
_COLUMNS = 64


def _long_axes(symbol: Symbol) -> int:
    return sum(length > 1 for length in symbol.shape)


class TracedCase:
    """The model's function on one case, and the least that each case will take."""

    def __init__(self, model: Model, first: Array) -> None:
        self.inputs, self.weights = Input(first), {Input(array): label for label, array in model.weights.items()}
        self.inputs.is_argument = True
        with np.errstate(all="ignore"):
            outputs = model.function(self.inputs, {label: symbol for symbol, label in self.weights.items()})
        self.outputs = as_symbol(as_symbol(outputs).reshape(-1))
        self.steps = between([self.inputs], [self.outputs])
        sums = [step for step in self.steps if isinstance(step, Applied) and step.operation.ranges]
        self.cells = first.size + sum(step.size for step in sums)
        self.products = sum(step.size * step.operands[0].shape[-1] for step in sums if step.operation is operations.DOT)


class Workings:
    """The function is traced on one case, and that trace is run down them all.

    If a case's workings fit in its own row, `in_rows`, that row can be filled down. Otherwise they lie in tiles.
    """

    def __init__(self, model: Model, encoded: Array, is_drawn_on: bool) -> None:
        self._case = TracedCase(model, value_of(encoded)[0])
        self.in_rows = not is_drawn_on and self._case.cells < LAST_COLUMN / 2
        if not self._run(encoded):
            self.in_rows = False
            self._run(encoded)

    def _run(self, encoded: Array) -> bool:
        """False if the workings turn out too wide for a row."""
        for step in () if self.in_rows else self._case.steps:
            # An image is typed along a row. A convolution needs it as a rectangle.
            is_shaped = isinstance(step, Rearranged) and _long_axes(step) > 1 and _long_axes(parents(step)[0]) < 2
            if (
                is_shaped
                and not step.label
                and step.size <= self._case.inputs.size
                and viewed(step)[0] is self._case.inputs
            ):
                step.label = "input"

        def plan(_: None, case: Array) -> tuple[None, tuple[Symbol, ...]]:
            self._plan_case(as_symbol(case))
            return None, () if self._is_too_wide(encoded) else self._steps

        scanner = Scanner(None)
        scanner.run(plan, Picked(encoded, np.arange(len(encoded))))
        self.recorded = dict(zip(self._steps, scanner.steps(plan).parts[0].outputs, strict=False))
        return bool(self.recorded)

    def _is_too_wide(self, encoded: Array) -> bool:
        cells = 2 * encoded.shape[1] + sum(step.size for step in self._steps) + self._case.outputs.size + 10
        if self.in_rows and cells > LAST_COLUMN:
            return True
        check_cases(len(encoded), cells, self._case.products)
        return False

    def _plan_case(self, case: Symbol) -> None:
        twins = simplified([self._case.outputs, *self._case.weights], {self._case.inputs: case})
        result = name(twins[self._case.outputs], "outputs")
        varying = {case, result, *between([case], [result])}
        self._plan = Plan([case, result], varying if self.in_rows else [case])
        varying |= set(between([case], [result]))  # The plan may have added some.
        own = varying - {case, result}
        self._steps = (*(one for one in self._plan.tilings if one in own), result)
        self._shared = [symbol for symbol in self._plan.tilings if symbol not in varying]
        self.labels = {case: "inputs"} | {twins[symbol]: label for symbol, label in self._case.weights.items()}
        unnamed = (symbol for symbol in self._plan.tilings if not symbol.label and symbol not in self.labels)
        self.labels |= {symbol: f"t{number}" for number, symbol in enumerate(unnamed, 1)}
        self.labels |= {symbol: symbol.label for symbol in self._plan.tilings if symbol.label}
        self._equations = Equations(self.labels, self._plan.copies)

    @property
    def outputs(self) -> Array:
        return self.recorded[self._steps[-1]]

    def in_the_rows(self, names: Sequence[str]) -> Outcome:
        columns = [
            Column(self.labels[step], values, equation=self._equations.of(step), decimals=4)
            for step, values in self.recorded.items()
        ]
        return Outcome(self.outputs, names, unchecked(columns))

    def looked_up(self, typed: Array, names: Sequence[str]) -> tuple[Outcome, list[Column]]:
        """For a table of outputs, in which each row of Predict finds its own, wherever it has been moved to.

        `typed` is a column of Predict. Returns that table's columns too.
        """
        count = len(typed)
        here = apply(operations.ROW, typed, value=FIRST_ROW + np.arange(count))
        there, table = name(here, "row"), self.outputs[:count]
        places = if_error(apply(operations.MATCH, here, there, 0), NO_WORKINGS)
        outputs = look_up(table.T, places[:, None])
        workings = [
            Column("its workings", places, equation="on Outputs", decimals=0),
            Column("outputs, unchecked", outputs, equation="from Outputs", decimals=4),
        ]
        columns = [
            counter("case", count),
            Column("its row on Predict", there, decimals=0),
            Column("outputs", table, decimals=4, names=names),
        ]
        return Outcome(outputs, names, workings, stops=[(places == NO_WORKINGS, NO_WORKINGS)]), columns

    def draw_tiles(self, book: Book, headings: Sequence[str]) -> None:
        """A band for each case."""
        page = book.page(
            "Workings",
            "Every step of each case",
            "Each block reads those before it, and the weights.",
            _COLUMNS,
            printing="full size",
        )
        sheet, top, texts = page.sheet, page.bottom + 1, len(page.sheet.texts)
        page.skip_to(top)
        tilings = self._plan.tilings
        corners = [
            make_room(page, tilings[step], self.labels[step], self._equations.of(step), step in self._plan.copies)
            for step in self._steps
        ]
        height, labels = page.bottom + 2 - top, sheet.texts[texts:]
        if len(headings) > (fitting := (LAST_ROW - 3000) // height):
            raise InputError(
                f"The workings of {len(headings):,} cases would pass Excel's last row. "
                f"Give --data at most {fitting - 1:,}."
            )
        shifts = height * np.arange(len(headings))
        heights = {row: points for row, points in sheet.heights.items() if row > top}
        for shift, heading in zip(shifts.tolist(), headings, strict=True):
            page.heading(top + shift, 2, _COLUMNS, heading, numbered=False)
            sheet.texts += [text._replace(row=text.row + shift) for text in labels] if shift else []
            sheet.heights |= {row + shift: points for row, points in heights.items()}
        for step, (row, column) in zip(self._steps, corners, strict=True):
            put_tiles(
                sheet, self.recorded[step], tilings[step], row + shifts, column, self.labels[step], theme.CALCULATED
            )
            if min(tilings[step].height, tilings[step].width) > 1:  # Colour shows a picture that the digits hide.
                down, across = (int(part.max()) for part in tilings[step].cells)
                sheet.highlights += [
                    (Area(first, column, first + down, column + across), "tint") for first in (row + shifts).tolist()
                ]

    def draw_weights(self, book: Book) -> None:
        if not self._shared:
            return
        sentence = "As trained, and whatever follows from them alone. Change one, and every case follows."
        page = book.page("Weights", "The model's weights", sentence, _COLUMNS // 3, printing="full size")
        for symbol in self._shared:
            tiling, label = self._plan.tilings[symbol], self.labels[symbol]
            style = (
                theme.FIXED
                if isinstance(symbol, Constant)
                else theme.PARAMETER
                if isinstance(symbol, Input)
                else theme.CALCULATED
            )
            corner = make_room(page, tiling, label, self._equations.of(symbol), symbol in self._plan.copies)
            put_tiles(page.sheet, symbol, tiling, *corner, label, style)
