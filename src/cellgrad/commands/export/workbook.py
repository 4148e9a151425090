"""The workbook of `export`: the prediction sheet, then whatever it reads."""

import numpy as np

from cellgrad.commands.export.drawing import SIDES, draw_drawing, feature_maps, open_drawing
from cellgrad.commands.export.workings import TracedCase, Workings
from cellgrad.engine import operations
from cellgrad.engine.symbols import Array, Input, apply, value_of
from cellgrad.errors import InputError
from cellgrad.importers.model import Model
from cellgrad.layout import theme
from cellgrad.layout.addresses import LAST_COLUMN
from cellgrad.layout.book import Book
from cellgrad.layout.rules import Fillable
from cellgrad.layout.tables import Column, counter
from cellgrad.maths.network import forward
from cellgrad.views.cases import Cases, Question, as_labels, spelled
from cellgrad.views.layers import forward_columns, layer_sizes, unit_names
from cellgrad.views.predictions import Decision, Outcome, decide, draw_predictions, unchecked
from cellgrad.views.size_limits import check_cases, check_size
from cellgrad.views.weights import draw_weight_sheets, live_layers

_WIDEST = LAST_COLUMN - 10


def questions_of(model: Model) -> list[Question]:
    questions = []
    for name, labels, fill in model.fields:
        listed = None if labels is None else as_labels(labels)
        if fill is not None and listed is not None and listed.dtype == object:
            fill = spelled(np.array([fill], object))[0]
        questions.append(Question(name, listed, None if fill is None else Input(fill)))
    return questions


def decision_of(model: Model, outputs: Array, classes: Array | None) -> Decision | None:
    """Outputs that are only numbers to the model, but have been given classes, are a network's logits."""
    if model.gives == "numbers":
        return None if classes is None else decide(outputs, "logits", classes)
    return decide(outputs, model.gives, classes)


def output_names(model: Model, count: int) -> list[str]:
    if model.classes:
        return spelled(np.array(model.classes, object))[-count:]
    if model.gives == "numbers":
        return unit_names((0, count), outputs=model.output_names)[-1]
    return [f"class {number}" for number in range(max(count, 2))][-count:]


def check_fit(model: Model, rows: Array) -> None:
    """Before any slow work, which could only find that it takes more."""
    if model.layers:
        check_size(layer_sizes(model.layers), len(rows))
        return
    if (width := len(model.fields)) < _WIDEST:
        case = TracedCase(model, value_of(Cases(questions_of(model), rows[:1]).encoded)[0])
        check_cases(len(rows), case.cells, case.products)
        width += case.inputs.size * any(field.labels for field in model.fields) + 3 * case.outputs.size
    if width >= _WIDEST:
        raise InputError(f"A case takes {width:,} columns or more, and Excel has {LAST_COLUMN:,}. Use a smaller model.")


class PredictionWorkbook:
    """Of a model and rows that have passed `check_fit`."""

    def __init__(self, model: Model, rows: Array, outputs: int, source: str) -> None:
        self._model, self._cases, self._names = model, Cases(questions_of(model), rows), output_names(model, outputs)
        self._classes = as_labels(model.classes) if model.classes else None
        scale = "scaled as the model expects them" if model.layers else "as the model expects them"
        self.book = Book(
            "A trained model, live", f"{source} in plain formulas. Type inputs on the Predict sheet, {scale}."
        )
        self._drawn: Array | None = None
        if model.picture and all(side in SIDES for side in model.picture):
            first = rows[0].astype(float).reshape(model.picture)
            self._drawn, self._page = Fillable(np.where(first == 0, np.array(None), first)), open_drawing(self.book)
            self._ink = apply(operations.AS_NUMBER, self._drawn).reshape(1, -1)
        if model.layers:
            self._draw_dense()
        else:
            self._draw_planned()
        self._draw_labels()

    def _predict(self, outcome: Outcome, fills_down: bool = True) -> None:
        more = "fill a whole row down; its workings lie to the right" if fills_down else "export more rows with --data"
        sentence = f"A row per case. For more, {more}."
        outcome = outcome._replace(decision=decision_of(self._model, outcome.outputs, self._classes))
        draw_predictions(self.book, "Type inputs, read outputs", sentence, self._cases, outcome)

    def _draw_grid(self, drawn: Array, outputs: Array, maps: dict[str, Array]) -> None:
        decision = decision_of(self._model, outputs, self._classes)
        if decision and decision.workings:
            self.book.chart_tables.append(("Draw: the softmax", decision.workings))
        draw_drawing(self.book, self._page, drawn, outputs, self._names, decision, maps)

    def _draw_dense(self) -> None:
        sizes = layer_sizes(self._model.layers)
        layers, names = live_layers(self._model.layers), unit_names(sizes, self._cases.names, self._names)
        passes = forward(layers, self._cases.encoded)
        self._predict(Outcome(passes[-1].outputs, self._names, unchecked(forward_columns(passes, layers, names))))
        if self._drawn is not None:
            passes = forward(layers, self._ink)
            columns = [
                counter("image", 1),
                *forward_columns(passes, layers, names)[::-1],
                Column("pixels", self._ink, names=names[0]),
            ]
            self.book.long_table(
                "Draw, worked", "The drawing's forward pass", "From the outputs back to the pixels.", columns
            )
            self._draw_grid(self._drawn, passes[-1].outputs, {})
        draw_weight_sheets(self.book, layers, names)

    def _draw_planned(self) -> None:
        cases, drawn = self._cases, self._drawn
        encoded = cases.encoded if drawn is None else np.concatenate([cases.encoded, self._ink])
        workings = Workings(self._model, encoded, drawn is not None)
        if workings.in_rows:
            self._predict(workings.in_the_rows(self._names))
        else:
            outcome, columns = workings.looked_up(cases.columns[0].symbol.reshape(cases.count, -1)[:, 0], self._names)
            self._predict(outcome, fills_down=False)
            self.book.long_table(
                "Outputs",
                "The outputs of each case",
                "From Workings. Each row of Predict finds its own here.",
                columns,
                14,
            )
            headings = [f"Case {number}" for number in range(1, cases.count + 1)]
            workings.draw_tiles(self.book, headings + ["The drawing"] * (drawn is not None))
        if drawn is not None:
            named = {step.label: values[-1] for step, values in workings.recorded.items() if step.label}
            self._draw_grid(drawn, workings.outputs[-1:], feature_maps(named, (drawn.shape[0], drawn.shape[1])))
        workings.draw_weights(self.book)

    def _draw_labels(self) -> None:
        questions = self._cases.questions
        lists = [("classes", self._classes), *((question.name, question.labels) for question in questions)]
        columns = [Column(header, labels, theme.FIXED, decimals=None) for header, labels in lists if labels is not None]
        fills = [(question.name, question.fill) for question in questions if question.fill is not None]
        if not columns and not fills:
            return
        page = self.book.page(
            "Labels",
            "Labels, and what fills an empty cell",
            "As the model learned them.",
            max(8, len(columns)),
            column_width=16,
        )
        if fills:
            page.step("What an empty cell stands for", numbered=False)
        for name, fill in fills:
            page.matrix(fill, name, theme.FIXED, decimals=None)
        if columns:
            page.step("Labels", numbered=False)
        for column in columns:
            page.table([column], gap=0)
