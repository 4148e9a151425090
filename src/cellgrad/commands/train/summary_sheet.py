"""The first sheet of a training workbook: settings, scores, curves, the diagram and the weights."""

from collections.abc import Mapping, Sequence

import numpy as np

from cellgrad.commands.train.data_sheets import answers
from cellgrad.commands.train.ending import Ending
from cellgrad.commands.train.predicting import Shown
from cellgrad.commands.train.run import Predictor, TrainingPlan, TrainingRun
from cellgrad.engine import operations
from cellgrad.engine.functions import count_of, quote, text, unless
from cellgrad.engine.symbols import Array, Input, apply
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series, sample
from cellgrad.layout.page import Page
from cellgrad.views.confusion import confusion_columns, draw_confusion
from cellgrad.views.diagram import network_diagram
from cellgrad.views.history import history_charts, network_facts
from cellgrad.views.layers import layer_name, layer_title, page_columns, weight_items

HALF = 11  # Of the page, in columns.
MOST_CLASSES_SHOWN = 50  # In a confusion matrix.


def open_summary(model: Predictor, sentence: str) -> tuple[Book, Page]:
    book = Book(f"Learning {model.target.name}")
    columns = max(page_columns(model.layers), min(len(model.target.names), MOST_CLASSES_SHOWN) + 6)
    return book, book.page("Summary", book.workbook.title, sentence, columns, printing="one page wide")


def draw_summary(
    book: Book, page: Page, trained: TrainingRun, shown: Shown, ending: Ending, notes: Sequence[str]
) -> None:
    page.step("Settings")
    page.settings({**trained.typed_settings(), "blown up past a loss of": trained.loss_limit})
    page.new_line()
    draw_shape(page, trained.plan)
    book.workbook.define("learning_rate", trained.settings["learning_rate"])
    _draw_result(book, page, trained, ending)
    page.notes(notes)
    draw_learning(page, trained, trained.loop.history(), *answers(trained), ending)
    draw_network(book, page, trained.model(), shown)
    page.try_this("change the learning rate, or set λ for L2 to 0.01, and watch the curves.")


def draw_shape(page: Page, plan: TrainingPlan) -> None:
    page.fixed({**network_facts(plan.network), "loss": plan.loss.name, "optimizer": plan.optimizer.name})
    page.fixed({"batch size": plan.batch_size, "epochs": plan.epochs, "seed": plan.seed})


def scored_rows(trained: TrainingRun) -> dict[str, slice]:
    return {"training": trained.training, **({"held-out": trained.held_out} if len(trained.plan.held_out) else {})}


def draw_network(book: Book, page: Page, model: Predictor, shown: Shown) -> None:
    names = model.names
    columns = max(12, 3 * len(names) + 3)
    page.step("The network, on the first row of Predict", columns)
    titles = ["scaled inputs", *(layer_name(number, len(names) - 1) for number in range(1, len(names)))]
    pixels = page.sheet.pixels(2, columns)
    page.chart(
        network_diagram(book, pixels, shown.nodes, titles, (), names[0], names[-1], is_shown=shown.is_sound), rows=14
    )
    page.skip_to(page.bottom)
    for number, layer in enumerate(model.layers, 1):
        page.stack(
            f"{layer_title(number, model.layers)}, trained", names[number], weight_items(layer, names[number - 1])
        )


def _draw_result(book: Book, page: Page, trained: TrainingRun, ending: Ending) -> None:
    page.step("Result")
    final_loss = unless(ending.stopped, ending.word, trained.final_loss)
    page.result(final_loss, "final loss", 4)
    book.workbook.define("final_loss", final_loss)
    measure = trained.measure
    said: list[Array | str] = []
    for label, rows in scored_rows(trained).items():
        if (score := trained.score(rows)) is not None:
            quoted: Array = quote(score, 3)
            if not trained.is_classification:  # An edit may leave the target with no variance to explain.
                is_constant = np.max(trained.targets[rows]) == np.min(trained.targets[rows])
                score, quoted = (unless(is_constant, "undefined", shown) for shown in (score, quoted))
            page.result(unless(ending.stopped, ending.word, score), f"{label} {measure}")
            said += [f"The {measure} is ", quoted, f" on the {len(trained.split.order[rows]):,} {label} rows. "]
    if trained.loop.epochs and (stopping := trained.loop.ends.stopping):
        running = stopping.running
        said += ["It ran for ", quote(np.minimum(count_of(running, 1) + 1, len(running)), 0), " epochs."]
    verdict = np.where(ending.stopped, ending.sentence, text(*said or ["The target is constant."]))
    top, left = page.take(HALF + 3, 2)
    page.verdict(verdict, top + 1, left, HALF + 3, 1)


def draw_learning(
    page: Page,
    trained: TrainingRun,
    history: Mapping[str, Array],
    actual: Array,
    predicted: Array,
    ending: Ending | None = None,
) -> None:
    """The curves, then the mistakes. With no `ending`, `actual` and `predicted` are plain recorded arrays."""
    page.step("How it learned")
    for chart in history_charts(history, "held out"):
        page.chart(chart, HALF, 14)
    name, rows = scored_rows(trained).popitem()
    actual, predicted, labels = actual[rows], predicted[rows], trained.names[-1]
    if not trained.is_classification:
        shown, extremes = sample(len(actual)), np.stack([np.min(actual), np.max(actual)])
        x, y, ends = (part if ending else Input(part) for part in (actual[shown], predicted[shown], extremes))
        series = [Series(f"{name} rows", x, y, line=0, marker=5), Series("perfect", ends, ends, theme.MUTED, 1, True)]
        page.chart(Chart("Predicted against actual", series, Axis("actual"), Axis("predicted")), HALF, 14)
    elif len(labels) <= MOST_CLASSES_SHOWN:
        page.step(f"Which classes it mixes up, on the {name} rows", max(confusion_columns(page, labels), 8))
        classes = np.arange(1, len(labels) + 1)
        counts = apply(operations.COUNT_PAIRS, actual, classes[:, None], predicted, classes)
        if ending:
            draw_confusion(page, counts, labels, shown=lambda score: unless(ending.stopped, ending.word, score))
        else:
            draw_confusion(page, Input(counts.value), labels, theme.FIXED.but(italic=False))
