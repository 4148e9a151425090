"""A trained network on new rows: as answers, as the prediction sheet, and as a model for `export`."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from cellgrad.commands.train.encoding import Encoder, Labels, Numbers
from cellgrad.commands.train.ending import Ending
from cellgrad.commands.train.run import Predictor
from cellgrad.engine.symbols import Array, Input, name, value_of
from cellgrad.importers.model import Field, Label, Model, Weights
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.tables import Column
from cellgrad.maths.network import Layer, forward
from cellgrad.views.cases import Cases
from cellgrad.views.layers import forward_columns, layer_name, nodes
from cellgrad.views.predictions import Outcome, decide, draw_predictions, unchecked

FAR_OUT = "far outside the training range"
_AT_ONCE = 4096  # Rows.


def fields_of(features: Sequence[Encoder]) -> list[Field]:
    """Any of them may be empty, and is then filled from the training rows."""
    return [Field(one.name, tuple(one.classes) if isinstance(one, Labels) else None, one.usual) for one in features]


def _gives(layers: Sequence[Layer]) -> Literal["probabilities", "scores"]:
    return "scores" if layers[-1].activation.name == "linear" else "probabilities"


def _cases(features: Sequence[Encoder], rows: Array) -> Cases:
    """A column may have holes if it had some in training, or has some in these rows."""
    questions = [feature.question() for feature in features]
    for place, (feature, column) in enumerate(zip(features, rows.T, strict=True)):
        if feature.fill is None and None in column.tolist():
            questions[place] = questions[place]._replace(fill=Input(feature.usual))
    return Cases(questions, rows)


class Answers(NamedTuple):
    """None for a row with a label that the network never saw."""

    predicted: list[Label | None]
    probabilities: list[float | None]
    far_out: list[bool]


def answers_to(predictor: Predictor, rows: Array) -> Answers:
    features, target, layers, _ = predictor
    layers = [Layer(value_of(kernel), value_of(bias), activation) for kernel, bias, activation in layers]
    answers = Answers([], [], [])
    for begin in range(0, len(rows), _AT_ONCE):
        cases = _cases(features, rows[begin : begin + _AT_ONCE])
        last, sure = forward(layers, value_of(cases.encoded))[-1], None
        if isinstance(target, Labels):
            places, sure, _ = decide(Input(last.outputs), _gives(layers), None, Input(last.sums))
            found = [target.classes[place] for place in value_of(places).astype(int).tolist()]
        else:
            found = value_of(target.decode(last.outputs[:, 0])).tolist()
        far = _far_out(features, cases)
        answers.far_out.extend(
            np.any([value_of(one) for one in far.values()] or [np.zeros(cases.count)], axis=0).tolist()
        )
        for row, check in enumerate(value_of(cases.check(theme.RIGHT_MARK)).tolist()):
            is_sound = check == theme.RIGHT_MARK
            answers.predicted.append(found[row] if is_sound else None)
            answers.probabilities.append(float(value_of(sure)[row]) if is_sound and sure is not None else None)
    return answers


class Shown(NamedTuple):
    """The first row of Predict, for the diagram."""

    nodes: Sequence[Array]
    is_sound: Array


def draw_prediction(book: Book, predictor: Predictor, rows: Array, ending: Ending | None = None) -> Shown:
    """With no rows, it opens on a training row. Without an `ending`, the weights are a record of a sound run."""
    features, target, layers, names = predictor
    if not len(rows):
        rows = np.array([[value_of(feature.given)[0] for feature in features]], object)
    cases = _cases(features, rows)
    for feature, question in zip(features, cases.questions, strict=True):
        if feature.fill is None and question.fill is not None:
            fill = Column(feature.name, question.fill, theme.FIXED, decimals=None)
            book.chart_tables.append(("Predict: what an empty cell stands for", [fill]))
    passes = forward(layers, cases.encoded)
    workings, last = unchecked(forward_columns(passes, layers, names)), passes[-1]
    stops = [(ending.stopped, ending.word)] if ending else []
    if isinstance(target, Labels):
        outcome = Outcome(
            last.outputs, names[-1], workings, decide(last.outputs, _gives(layers), target.labels, last.sums), stops
        )
    else:
        decoded = Column("in the data's units", target.decode(last.outputs), equation="p × spread + mean")
        outcome = Outcome(decoded.symbol, names[-1], [*workings, decoded], None, stops)
    sentence = "A row per case, in the data's own units and labels. For more, fill a whole row down."
    predictions = draw_predictions(
        book, f"Predict {target.name}", sentence, cases, _with_warning(outcome, features, cases)
    )
    book.workbook.define("prediction", predictions.answers[:1])
    return Shown([layer[0] for layer in nodes(passes)], predictions.is_sound[0])


def _far_out(features: Sequence[Encoder], cases: Cases) -> dict[str, Array]:
    """A network only guesses, far from the numbers that it was trained on."""
    pairs = zip(features, cases.given, strict=True)
    return {one.name: np.where(one.is_far_out(given), 1, 0) for one, given in pairs if isinstance(one, Numbers)}


def _with_warning(outcome: Outcome, features: Sequence[Encoder], cases: Cases) -> Outcome:
    if not (columns := _far_out(features, cases)):
        return outcome
    far = np.stack(list(columns.values()), axis=1)
    column = Column("far out?", far, equation="1 if so", decimals=0, names=list(columns))
    return outcome._replace(workings=[column, *outcome.workings], note=np.where(np.max(far, axis=1) > 0, FAR_OUT, ""))


def as_model(predictor: Predictor) -> Model:
    features, target, layers, _ = predictor

    def scaling(encoder: Encoder) -> Array:
        if isinstance(encoder, Labels):
            return np.tile([0.0, 1.0], (len(encoder.classes), 1))
        return np.array([[0 if encoder.mean is None else value_of(encoder.mean), value_of(encoder.spread)]], float)

    weights = dict(zip(("means", "spreads"), np.concatenate(list(map(scaling, features))).T, strict=True))
    titles = [layer_name(number, len(layers)) for number in range(1, len(layers) + 1)]
    for title, layer in zip(titles, layers, strict=True):
        weights |= {f"{title} weights": value_of(layer.kernel), f"{title} biases": value_of(layer.bias)}
    if isinstance(target, Numbers):
        weights["the target's mean and spread"] = scaling(target)[0]

    def function(case: Array, weights: Weights) -> Array:
        values = name((case - weights["means"]) / weights["spreads"], "scaled")
        for title, layer in zip(titles, layers, strict=True):
            sums = name(values @ weights[f"{title} weights"] + weights[f"{title} biases"], f"{title} sums")
            values = name(layer.activation.function(sums), title)
        if isinstance(target, Labels):
            return values
        mean, spread = weights["the target's mean and spread"]
        return values * spread + mean

    parameters = sum(part.size for layer in layers for part in layer.weights)
    model = Model(function, weights, fields_of(features), parameters, knows_names=True)
    return (
        model._replace(gives=_gives(layers), classes=target.classes)
        if isinstance(target, Labels)
        else model._replace(output_names=[target.name])
    )
