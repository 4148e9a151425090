"""Over-fitting: the same small problem with no penalty, with L1 and with L2."""

from typing import NamedTuple

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.scanning import scan
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series, counting
from cellgrad.layout.page import inputs
from cellgrad.layout.tables import Column, counter
from cellgrad.maths.activations import ACTIVATIONS
from cellgrad.maths.arrays import Settings
from cellgrad.maths.losses import LOSSES
from cellgrad.maths.network import Network, Worked
from cellgrad.maths.optimizers import OPTIMIZERS
from cellgrad.maths.training import STEP_DECIMALS, Examples, Stepped, Trainer, TrainingState

ROWS, FEATURES, UPDATES, SEED = 10, 8, 100, 3  # The seed is one whose rows show the effect clearly.
NETWORK = Network((FEATURES, 1), (ACTIVATIONS["linear"],))


class Run(NamedTuple):
    trained: Stepped
    held_out: Worked
    held_out_loss: Array


def _run(settings: Settings, start: Array, training: Examples, held_out: Examples) -> Run:
    trainer = Trainer(NETWORK, LOSSES["mean_squared_error"], OPTIMIZERS["sgd"], {**settings, "decimals": STEP_DECIMALS})

    def one_update(state: TrainingState, _: Array) -> tuple[TrainingState, Run]:
        (following, stepped), held = trainer.step(state, training), trainer.evaluate(state.weights, held_out)
        return following, Run(stepped, held, np.mean(held.losses, axis=0))

    return scan(one_update, trainer.start(start), np.arange(UPDATES))[1]


def _made_up_rows(random: np.random.Generator) -> tuple[Input, Input]:
    x = random.normal(size=(ROWS, FEATURES)).round(1)
    return Input(x), Input((2 * x[:, :1] - x[:, 1:2] + random.normal(size=(ROWS, 1))).round(1))


def draw(book: Book) -> None:
    random = np.random.default_rng(SEED)
    (x, y), (held_x, held_y) = _made_up_rows(random), _made_up_rows(random)
    settings, start = inputs(learning_rate=0.15, l1=0.3, l2=0.2), Input(np.zeros(FEATURES + 1))
    penalties = {"No penalty": {}, "L1": {"l1": settings["l1"]}, "L2": {"l2": settings["l2"]}}
    runs = {
        name: _run(
            {"learning_rate": settings["learning_rate"], **penalty}, start, Examples(x, y), Examples(held_x, held_y)
        )
        for name, penalty in penalties.items()
    }
    curves = {name: (run.trained.figures.loss, run.held_out_loss) for name, run in runs.items()}
    features = [f"x{number}" for number in range(1, FEATURES + 1)]
    names, updates = [*features, "bias"], counter("update", UPDATES)

    sentence = (
        "The rule is y = 2·x1 − x2 + noise, and six more inputs mean nothing. "
        "With only ten rows, a free model uses them to memorise the noise."
    )
    page = book.page("Compare", "Over-fitting, and two penalties that stop it", sentence, 21)
    page.step("Add a penalty to the loss: λ Σ|w| for L1, or λ Σw² for L2")
    page.settings(settings)
    page.matrix(start, "starting weights, and bias", theme.PARAMETER)
    for place, title in enumerate(("Error on the training rows", "Error on rows it never saw")):
        page.step(title, 10)
        series = [Series(name, updates.symbol, pair[place]) for name, pair in curves.items()]
        page.chart(
            Chart("", series, counting("update", UPDATES), Axis("mean squared error", 0, None if place else 2)),
            rows=10,
        )
    page.step("Compare where they end")
    page.matrix(
        np.stack([run.trained.weights[-1] for run in runs.values()]),
        "weights",
        theme.PARAMETER,
        "L1 pins weights near 0; L2 shrinks them all",
        decimals=2,
        row_names=list(runs),
        column_names=names,
    )
    errors = np.stack([np.stack([curve[-1] for curve in pair]) for pair in curves.values()])
    page.matrix(
        errors,
        "last errors",
        theme.RESULT,
        "without the penalty",
        2,
        row_names=list(runs),
        column_names=["training", "held out"],
    )
    free, first, second = (quote(errors[row, 1], 2) for row in range(3))
    page.run_caption(
        text(
            "On rows it never saw, the error is ",
            free,
            " with no penalty, ",
            first,
            " with L1 and ",
            second,
            " with L2.",
        ),
        np.sum(errors),
        theme.CAPTION.but(bold=True),
    )
    page.try_this(
        "set both λ to 0, and the three runs become one. How large must λ be before the held-out error stops climbing?"
    )

    data = book.page(
        "Data",
        "The made-up rows",
        "Seeded random numbers, rounded to one decimal. The model trains on the first table only.",
        19,
    )
    for title, rows, targets in (("Training rows", x, y), ("Held-out rows", held_x, held_y)):
        data.step(title, 9, numbered=False)
        data.table([Column("inputs", rows, names=features), Column("y", targets)])
    data.story.clear()
    row_names = [f"row {number}" for number in range(1, ROWS + 1)]
    for (name, run), term in zip(runs.items(), ("", " + λ sign(w)", " + 2 λ w"), strict=True):
        columns = [
            counter("update", UPDATES),
            Column("training error", run.trained.figures.loss, theme.RESULT, "mean (p − y)²"),
            Column("held-out error", run.held_out_loss, theme.RESULT, "mean (p − y)²"),
            Column(
                "new weights",
                run.trained.weights,
                theme.PARAMETER,
                "w − g × rate, the step rounded to 10 decimals",
                names=names,
            ),
            Column("gradient", run.trained.gradient, theme.GRADIENT, f"g = mean of x × δ{term}", names=names),
            Column("δ", run.trained.worked.slopes[0].sums, theme.GRADIENT, "2(p − y)", names=row_names),
        ]
        for kind, worked in (("training", run.trained.worked), ("held-out", run.held_out)):
            columns += [
                Column(f"{kind} predictions", worked.passes[0].outputs, equation="p = x·w + b", names=row_names),
                Column(f"{kind} squared errors", worked.losses, equation="(p − y)²", names=row_names),
            ]
        book.long_table(
            name,
            f"{name}: every update",
            "A row per update. Results come first, and their workings lie to the right.",
            columns,
        )
