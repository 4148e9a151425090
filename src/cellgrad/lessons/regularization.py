"""Over-fitting: the same small problem with no penalty, with L1 and with L2."""

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.runs import Named, repeat
from cellgrad.engine.symbols import Input
from cellgrad.maths.activations import ACTIVATIONS
from cellgrad.maths.losses import LOSSES
from cellgrad.maths.network import Network
from cellgrad.maths.optimizers import OPTIMIZERS
from cellgrad.maths.training import Trainer
from cellgrad.pages.book import Book
from cellgrad.pages.page import inputs
from cellgrad.pages.tables import Column, counter
from cellgrad.pages.training_tables import settle
from cellgrad.sheets import theme
from cellgrad.sheets.charts import Axis, Chart, Series, counting

ROWS, FEATURES, UPDATES, SEED = 10, 8, 100, 3  # The seed is one whose rows show the effect clearly.
TRAINER = Trainer(
    Network((FEATURES, 1), (ACTIVATIONS["linear"],)), LOSSES["mean_squared_error"], OPTIMIZERS["sgd"], settle
)


def one_update(state: Named, settings: Named) -> Named:
    named = TRAINER.step(state, {name: settings[name] for name in ("inputs", "targets")}, settings)
    held = TRAINER.evaluate(state["weights"], settings["held_inputs"], settings["held_targets"])
    return {
        **named,
        "held predictions": held["activations 1"],
        "held losses": held["losses"],
        "held loss": np.mean(held["losses"]),
    }


def _made_up_rows(random: np.random.Generator) -> tuple[Input, Input]:
    x = random.normal(size=(ROWS, FEATURES)).round(1)
    return Input(x), Input((2 * x[:, :1] - x[:, 1:2] + random.normal(size=(ROWS, 1))).round(1))


def draw(book: Book) -> None:
    random = np.random.default_rng(SEED)
    (x, y), (held_x, held_y) = _made_up_rows(random), _made_up_rows(random)
    settings, start = inputs(learning_rate=0.15, l1=0.3, l2=0.2), Input(np.zeros(FEATURES + 1))
    shared = {
        "inputs": x,
        "targets": y,
        "held_inputs": held_x,
        "held_targets": held_y,
        "learning_rate": settings["learning_rate"],
    }
    penalties = {"No penalty": {}, "L1": {"l1": settings["l1"]}, "L2": {"l2": settings["l2"]}}
    runs = {
        name: repeat(one_update, {"weights": start}, {**shared, **penalty}, UPDATES)
        for name, penalty in penalties.items()
    }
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
    for key, title in (("loss", "Error on the training rows"), ("held loss", "Error on rows it never saw")):
        page.step(title, 10)
        series = [Series(name, updates.symbol, run[key]) for name, run in runs.items()]
        page.chart(
            Chart("", series, counting("update", UPDATES), Axis("mean squared error", 0, 2 if key == "loss" else None)),
            rows=10,
        )
    page.step("Compare where they end")
    page.matrix(
        np.stack([run["weights"][-1] for run in runs.values()]),
        "weights",
        theme.PARAMETER,
        "L1 pins weights near 0; L2 shrinks them all",
        decimals=2,
        row_names=list(runs),
        column_names=names,
    )
    errors = np.stack([np.stack([run["loss"][-1], run["held loss"][-1]]) for run in runs.values()])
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
            Column("training error", run["loss"], theme.RESULT, "mean (p − y)²"),
            Column("held-out error", run["held loss"], theme.RESULT, "mean (p − y)²"),
            Column(
                "new weights",
                run["weights"],
                theme.PARAMETER,
                "w − g × rate, the step rounded to 10 decimals",
                names=names,
            ),
            Column("gradient", run["gradient"], theme.GRADIENT, f"g = mean of x × δ{term}", names=names),
            Column("δ", run["deltas 1"], theme.GRADIENT, "2(p − y)", names=row_names),
        ]
        for kind, predictions, losses in (
            ("training", "activations 1", "losses"),
            ("held-out", "held predictions", "held losses"),
        ):
            columns += [
                Column(f"{kind} predictions", run[predictions], equation="p = x·w + b", names=row_names),
                Column(f"{kind} squared errors", run[losses], equation="(p − y)²", names=row_names),
            ]
        book.long_table(
            name,
            f"{name}: every update",
            "A row per update. Results come first, and their workings lie to the right.",
            columns,
        )
