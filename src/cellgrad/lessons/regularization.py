"""Over-fitting: the same small problem with no penalty, with L1 and with L2."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.scanning import scan
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series, counting
from cellgrad.layout.lesson_page import LessonPage
from cellgrad.layout.page import inputs, setting_label
from cellgrad.layout.tables import INDEX, Column, counter
from cellgrad.maths.activations import TEXTBOOK_ACTIVATIONS
from cellgrad.maths.arrays import Settings
from cellgrad.maths.blowing_up import NETWORK_BOUNDS
from cellgrad.maths.losses import TEXTBOOK_LOSSES
from cellgrad.maths.network import Network, Worked
from cellgrad.maths.optimizers import OPTIMIZERS
from cellgrad.maths.training import Examples, Stepped, Trainer, TrainingState

ROWS, FEATURES, UPDATES, SEED = 10, 8, 100, 3  # The seed is one whose rows show the effect clearly.
NETWORK = Network((FEATURES, 1), (TEXTBOOK_ACTIVATIONS["linear"],))
FEATURE_NAMES = [f"x{number}" for number in range(1, FEATURES + 1)]
WEIGHT_NAMES = [*FEATURE_NAMES, "bias"]
RULE = np.array([2, -1, *[0] * (FEATURES - 2)])  # The weights that made the targets.
HIGHEST_ERROR = 6  # On both charts, so that they can be compared.


class Run(NamedTuple):
    trained: Stepped
    held_out: Worked
    held_out_loss: Array


def _run(settings: Settings, start: Array, training: Examples, held_out: Examples) -> Run:
    trainer = Trainer(NETWORK, TEXTBOOK_LOSSES["mean_squared_error"], OPTIMIZERS["sgd"], settings)

    def one_update(state: TrainingState, _: Array) -> tuple[TrainingState, Run]:
        (following, stepped), held = trainer.step(state, training), trainer.evaluate(state.weights, held_out)
        return following, Run(stepped, held, np.mean(held.losses, axis=0))

    return scan(one_update, trainer.start(start), np.arange(UPDATES))[1]


def _made_up_rows(random: np.random.Generator) -> Examples:
    x = random.normal(size=(ROWS, FEATURES)).round(1)
    return Examples(Input(x), Input((x @ RULE[:, None] + random.normal(size=(ROWS, 1))).round(1)))


def draw(book: Book) -> None:
    random = np.random.default_rng(SEED)
    training, held_out = _made_up_rows(random), _made_up_rows(random)
    turned = training.inputs.T  # The gradient reads it, and with cells of its own that is one SUMPRODUCT.
    settings, start = inputs(learning_rate=0.1, l1=0.3, l2=0.2), Input(np.zeros(FEATURES + 1))
    penalties = {"No penalty": {}, "L1": {"l1": settings["l1"]}, "L2": {"l2": settings["l2"]}}
    runs = {
        name: _run({"learning_rate": settings["learning_rate"], **penalty}, start, training, held_out)
        for name, penalty in penalties.items()
    }
    _draw_comparison(book, settings, start, runs)
    _draw_data(book, training, held_out, turned)
    for (name, run), term in zip(runs.items(), ("", " + λ sign(w)", " + 2 λ w"), strict=True):
        _draw_updates(book, name, run, term)


def _draw_comparison(book: Book, settings: Mapping[str, Array], start: Array, runs: Mapping[str, Run]) -> None:
    sentence = (
        "The rule is y = 2·x1 − x2 + noise, and six more inputs mean nothing. "
        "With only ten rows, a free model uses them to memorise the noise."
    )
    page = book.lesson("Compare", "Over-fitting, and two penalties that stop it", sentence, 24)
    page.heading(4, 2, 8, "Add a penalty on large weights to the loss E")
    equations = ("w ← w − rate × ∂E/∂w", "E = mean (p − y)² + λ Σ|w|", "E = mean (p − y)² + λ Σw²")
    for row, (name, symbol), equation in zip((6, 8, 10), settings.items(), equations, strict=True):
        page.sheet.write(row, 2, setting_label(name), theme.NAME, 2)
        page.framed(Column(setting_label(name), symbol), row, 4, 1)
        page.sheet.write(row, 5, equation, theme.EQUATION.but(indent=1))
    errors = _draw_ends(page, start, runs)

    updates = counter("update", UPDATES).symbol
    for left, width, title, curves in (
        (2, 11, "Error on the training rows", [run.trained.figures.loss for run in runs.values()]),
        (14, 12, "Error on rows that it never saw", [run.held_out_loss for run in runs.values()]),
    ):
        series = [Series(name, updates, curve) for name, curve in zip(runs, curves, strict=True)]
        chart = Chart(title, series, counting("update", UPDATES), Axis("mean (p − y)²", 0, HIGHEST_ERROR))
        page.chart_at(chart, 12, left, width, 14)

    free, first, second = (quote(error, 2) for error in errors[:, 1])
    limit = NETWORK_BOUNDS.loss_limit(runs["No penalty"].trained.figures.loss[0])
    page.conclude(
        np.where(
            NETWORK_BOUNDS.is_blown_up(np.max(errors[:, 0]), limit),
            f"{theme.ALARM}. Try a smaller learning rate, or a smaller λ.",
            text(
                "On rows it never saw, the error is ",
                free,
                " with no penalty, ",
                first,
                " with L1 and ",
                second,
                " with L2.",
            ),
        ),
        f"type 0 in {page.cells(settings['l1'])} and {page.cells(settings['l2'])}. What sets the runs apart now? "
        "Then type 5 as the λ for L2. Is more penalty always better?",
    )


def _draw_ends(page: LessonPage, start: Array, runs: Mapping[str, Run]) -> Array:
    """Returns the errors: a row for each run, on the training rows and on the held-out ones."""
    sheet, left = page.sheet, 14
    page.heading(4, 11, 15, f"Compare the weights at update {UPDATES}, and the errors that they give")
    for column, name in [*enumerate(WEIGHT_NAMES, left), *enumerate(("training", "held out"), 24)]:
        sheet.write(7 if column >= 24 else 5, column, name, theme.SUBHEADER)
    sheet.write(6, 24, "mean (p − y)²", theme.HEADER, 2)
    for row, name in enumerate(["start", "the true rule", *runs], 6):
        sheet.write(row, 11, name, theme.NAME, 3)
    page.framed(Column("starting weights", start, theme.PARAMETER), 6, left, len(start))
    page.framed(Column("the true rule", Input([*RULE, 0]), INDEX, decimals=None), 7, left, len(start))
    # An update's errors are those of the weights that the update before it left.
    weights = np.stack([run.trained.weights[-2] for run in runs.values()])
    errors = np.stack([np.stack([run.trained.figures.loss[-1], run.held_out_loss[-1]]) for run in runs.values()])
    page.framed(Column("weights", weights, theme.PARAMETER, decimals=2), 8, left, len(start))
    page.framed(Column("errors", errors, theme.RESULT, decimals=2), 8, 24, 2)
    return errors


def _draw_data(book: Book, training: Examples, held_out: Examples, turned: Array) -> None:
    sentence = "Seeded random numbers, rounded to one decimal. The model trains on the first table only."
    page = book.lesson("Data", "The made-up rows", sentence, 21, zoom=100)
    for title, rows in (("Training rows", training), ("Held-out rows", held_out)):
        page.step(title, 9, numbered=False)
        page.table([Column("inputs", rows.inputs, names=FEATURE_NAMES), Column("y", rows.targets)])
    page.skip_to(page.bottom + 1)
    page.step("The training inputs on their side, as the gradient reads them", ROWS + 1, numbered=False)
    page.matrix(turned, "a column for each row", decimals=None, row_names=FEATURE_NAMES)
    page.story.clear()


def _draw_updates(book: Book, name: str, run: Run, penalty_slope: str) -> None:
    rows, gradient = [f"row {number}" for number in range(1, ROWS + 1)], f"∂E/∂w = mean of x × δ{penalty_slope}"
    columns = [
        counter("update", UPDATES),
        Column("training error", run.trained.figures.loss, theme.RESULT, "mean (p − y)²"),
        Column("held-out error", run.held_out_loss, theme.RESULT, "mean (p − y)²"),
        Column("new weights", run.trained.weights, theme.PARAMETER, "w − rate × ∂E/∂w", names=WEIGHT_NAMES),
        Column(
            "gradient", run.trained.gradient, theme.GRADIENT, f"{gradient}; for the bias, mean δ", names=WEIGHT_NAMES
        ),
        Column("δ", run.trained.worked.slopes[0].sums, theme.GRADIENT, "2(p − y)", names=rows),
    ]
    for kind, worked in (("training", run.trained.worked), ("held-out", run.held_out)):
        columns += [
            Column(f"{kind} predictions", worked.passes[0].outputs, equation="p = x·w + b", names=rows),
            Column(f"{kind} squared errors", worked.losses, equation="(p − y)²", names=rows),
        ]
    sentence = "A row per update. Results come first, and their workings lie to the right."
    book.long_table(name, f"{name}: every update", sentence, columns)
