"""The record of MNIST runs: their history, weights, mistakes and sample images."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.page import LEFT
from cellgrad.layout.pictures import draw_picture, pixel_page
from cellgrad.layout.tables import Column, counter
from cellgrad.views.confusion import draw_confusion, scores
from cellgrad.views.history import history_charts

_BINS = 41


class Record(NamedTuple):
    name: str
    setup: dict[str, Any]
    history: dict[str, list[float]]
    output_weights: Array
    confusion: Array
    published: dict[str, Any]


def weight_spread(weights: Array) -> dict[str, float]:
    return {"standard_deviation": float(np.std(weights)), "median_size": float(np.median(np.abs(weights)))}


def _histograms(book: Book, records: Sequence[Record]) -> list[Chart]:
    """On shared bins and one scale, so that they can be compared. The end bins take in the tails."""
    reach = max(float(np.quantile(np.abs(record.output_weights), 0.998)) for record in records)
    width = float(f"{max(2 * reach / (_BINS - 1), 1e-6):.1g}")
    middles = Input(np.round((np.arange(_BINS) - _BINS // 2) * width, 9))
    bins = [
        np.clip(np.round(record.output_weights.ravel() / width).astype(int) + _BINS // 2, 0, _BINS - 1)
        for record in records
    ]
    counts = [Input(np.bincount(chosen, minlength=_BINS)) for chosen in bins]
    columns = [
        Column(record.name, count, theme.FIXED, decimals=None) for record, count in zip(records, counts, strict=True)
    ]
    book.chart_tables.append(
        ("The output weights, counted in bins", [Column("middle", middles, theme.FIXED, decimals=None), *columns])
    )
    top = max(count.value.max() for count in counts) * 1.05
    high = float(np.ceil(top / 10 ** np.floor(np.log10(top)) * 2) / 2 * 10 ** np.floor(np.log10(top)))
    return [
        Chart(record.name, [Series("weights", middles, count)], Axis("output weight"), Axis("count", 0, high), "bars")
        for record, count in zip(records, counts, strict=True)
    ]


def report_workbook(record: Record, pictures: Sequence[tuple[str, Sequence[tuple[str, Array]]]], credit: str) -> Book:
    """`pictures` holds rows of captioned images, each row under its heading."""
    book = Book(f"The experiment {record.name}", credit=credit)
    classes = len(record.confusion)
    sentence = "The grey numbers were recorded from the run. Accuracy, precision and recall are formulas on the counts."
    page = book.page("Report", book.workbook.title, sentence, max(24, classes + 14), printing="one page")
    page.step("The setup")
    page.fixed(record.setup)
    history = {name: Input(values) for name, values in record.history.items()}
    epochs = counter("epoch", len(record.history["loss"]))
    page.step("Training")
    for chart in history_charts(history, "validation"):
        page.chart(chart, 8)
    page.chart(_histograms(book, [record])[0]._replace(title="The output weights"), 8)
    page.step("The test images: what was taken for what", classes + 4)
    scored = draw_confusion(
        page, Input(record.confusion), [str(label) for label in range(classes)], theme.FIXED.but(italic=False)
    )
    page.caption(
        text("It gets ", quote(100 * scored.accuracy, 2), "% of the test images right."), theme.CAPTION.but(bold=True)
    )
    ours = {
        "train_accuracy": history["accuracy"][-1],
        "validation_accuracy": history["validation_accuracy"][-1],
        "test_accuracy": scored.accuracy,
    }
    if compared := [name for name in ours if name in record.published]:
        page.step("Beside the published run", 9, numbered=False)
        theirs = Input([record.published[name] for name in compared])
        mine = np.stack([ours[name] for name in compared])
        gaps = 100 * (mine - theirs)
        marks = np.where(np.abs(gaps) <= record.published["band"], theme.RIGHT_MARK, theme.WRONG_MARK)
        *_, ticks = page.table(
            [
                counter("accuracy", [name.removesuffix("_accuracy") for name in compared]),
                Column("theirs", theirs, theme.FIXED, decimals=4),
                Column("ours", mine, theme.RESULT, decimals=4),
                Column("gap, in points", gaps, decimals=2),
                Column(f"within {record.published['band']:g}?", marks, theme.TICK.but(grid=True)),
            ]
        )
        page.sheet.highlights.append((ticks.area(), "marks"))
        if "precision" in record.published:
            page.new_line()
            columns = [counter("class", np.arange(classes))]
            for name, symbol in (("precision", scored.precision), ("recall", scored.recall)):
                columns += [
                    Column(f"their {name}", Input(record.published[name]), theme.FIXED, decimals=4),
                    Column("ours", symbol, decimals=4),
                ]
            page.table(columns)
    page.try_this("find the largest count off the diagonal. Which two classes look most alike?")

    columns = [Column(name.replace("_", " "), symbol, theme.FIXED, decimals=4) for name, symbol in history.items()]
    book.long_table(
        "Epochs",
        "Each epoch",
        "As recorded. Training figures are running means over the epoch, with any dropout on.",
        [epochs, *columns],
        14,
    )
    height, width = pictures[0][1][0][1].shape
    page = pixel_page(
        book,
        "Images",
        "Some of the images",
        "Each cell is a pixel, from 0 for paper to 1 for ink.",
        4 * (width + 1) - 1,
        11,
    )
    for heading, row in pictures:
        page.skip_to(max(page.bottom, 2))
        page.step(heading, numbered=False)
        top, _ = page.take(1, height + 2)
        for place, (caption, image) in enumerate(row):
            page.sheet.write(top, LEFT + place * (width + 1), caption, theme.CAPTION.but(wrap=False))
            draw_picture(page.sheet, Input(np.round(image / 255, 3)), top + 1, LEFT + place * (width + 1))
    return book


def comparison_workbook(records: Sequence[Record], credit: str) -> Book:
    book = Book("The runs, side by side", credit=credit)
    sentence = (
        "Longer training spreads the output weights out; a penalty draws most of them toward 0. "
        "The grey numbers were recorded."
    )
    page = book.page("Compare", book.workbook.title, sentence, 15, column_width=14)
    page.step("How the output weights are spread")
    for chart in _histograms(book, records):
        page.chart(chart, 5, 14)
    page.step("In numbers")
    spreads = [weight_spread(record.output_weights) for record in records]
    training = Input([record.history["accuracy"][-1] for record in records])
    test = Input([scores(record.confusion).accuracy for record in records])
    page.table(
        [
            counter("run", [record.name for record in records]),
            Column("training accuracy", training, theme.FIXED, decimals=4),
            Column("test accuracy", test, theme.FIXED, decimals=4),
            Column("gap, in points", 100 * (training - test), theme.RESULT, decimals=2),
            *(
                Column(name.replace("_", " "), Input([spread[name] for spread in spreads]), theme.FIXED, decimals=4)
                for name in spreads[0]
            ),
        ]
    )
    return book
