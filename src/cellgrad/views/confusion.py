"""A confusion matrix, with the scores that follow from it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.engine.symbols import Array
from cellgrad.layout import theme
from cellgrad.layout.page import Page
from cellgrad.layout.tables import Column


class Scores(NamedTuple):
    accuracy: Array
    precision: Array
    recall: Array


def scores(counts: Array) -> Scores:
    """Of counts with a row for each actual class and a column for each predicted one."""
    right = counts[np.arange(len(counts)), np.arange(len(counts))]
    precision, recall = (right / np.maximum(np.sum(counts, axis=axis), 1) for axis in (0, 1))
    return Scores(np.sum(right) / np.sum(counts), precision, recall)


def confusion_columns(page: Page, labels: Sequence[str]) -> int:
    return page.margin_for([*labels, "precision"]) + len(labels) + 2


def draw_confusion(
    page: Page,
    counts: Array,
    labels: Sequence[str],
    style: theme.Style = theme.CALCULATED,
    shown: Callable[[Array], Array] = lambda score: score,
) -> Scores:
    """`shown` gives each score as its cell shows it, and may put words in its place."""
    result, size = scores(counts), len(labels)
    margin = page.margin_for([*labels, "precision"])
    top, left = page.take(margin + size + 1, size + 4)
    at = (top + 2, left + margin)
    block = page.matrix(counts, "actual ↓   predicted →", style, decimals=0, column_names=labels, at=at)
    page.sheet.highlights.append((block.area(), "count"))
    for offset, label in enumerate([*labels, "precision"]):
        page.sheet.write(at[0] + offset, left, label, theme.NAME, margin)
    page.sheet.write(top + 1, at[1] + size, "recall", theme.SUBHEADER)
    plain = theme.RESULT.but(bold=False)
    page.gate(page.framed(Column("recall", shown(result.recall), plain), at[0], at[1] + size, 1))
    page.gate(page.framed(Column("precision", shown(result.precision), plain), at[0] + size, at[1], size))
    page.gate(page.framed(Column("accuracy", shown(result.accuracy), theme.RESULT), at[0] + size, at[1] + size, 1))
    page.sheet.write(at[0] + size + 1, at[1] + size, "accuracy", theme.EQUATION.but(horizontal="center", shrink=True))
    return result
