"""Attention on a sentence in which a pronoun finds its noun; then the causal mask and the temperature."""

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.symbols import Array, Input, copy_of
from cellgrad.layout.book import Book
from cellgrad.layout.charts import Axis, Chart, Series
from cellgrad.layout.rules import Limits, limited
from cellgrad.lessons import attention_learning
from cellgrad.lessons.attention_steps import AttentionSteps, root_of
from cellgrad.lessons.cat_sentence import (
    CAT,
    CHANNELS,
    DRANK,
    FEATURES,
    IT,
    MILK,
    SENTENCE,
    WORDS,
    Sentence,
    percent,
    sentence,
    unless_overflowed,
)
from cellgrad.lessons.columnwise import grey_zeros
from cellgrad.maths.attention import attend, causal_mask

COLUMNS, COLUMN_WIDTH = 26, 7


def draw(book: Book) -> None:
    given = sentence()
    _draw_masked(book, _draw_by_hand(book, given))
    attention_learning.draw(book, given)


def _draw_by_hand(book: Book, given: Sentence) -> list[Array]:
    """Returns the queries, keys and values."""
    kernels = [Input([[2, 0], [0, 2], [0, 0], [2, 0]]), Input([[1, 0], [0, 1], [-1, -1], [0, 0]]), given.value_kernel]
    queries, keys, values = projections = [given.embeddings @ kernel for kernel in kernels]
    divisor = root_of(len(CHANNELS))
    attended = attend(queries, keys, values, divisor, guarded=False)
    words = (
        f"{SENTENCE} What slept? A query says what a word seeks, and a key what it offers. "
        "The better they match, the more of that word's value it takes."
    )
    page = book.lesson("Attention", "Attention: a word finds its noun", words, COLUMNS, column_width=COLUMN_WIDTH)
    steps = AttentionSteps(page, WORDS, FEATURES, CHANNELS, 2)
    steps.embed(given.embeddings)
    steps.weigh(kernels)
    steps.project(projections, None)
    steps.score(attended.scores, divisor)
    steps.share(attended)
    steps.mix(attended.outputs)
    page.skip_to(page.bottom)
    page.notes(
        [
            "Read the heat map by rows: the word on the left looks at the words along the top. A key has d "
            "numbers. These embeddings and weights are set by hand, so that they can be read; a real model learns them."
        ]
    )
    weights, output = attended.weights[IT], attended.outputs[IT]
    outcome = text(
        *("“it” gives “cat” ", percent(weights[CAT]), " of its attention and “milk” ", percent(weights[MILK])),
        *(". Its output is ", quote(output[0], 2), " animal and ", quote(output[1], 2), " drink."),
    )
    page.conclude(
        unless_overflowed(outcome, attended.outputs),
        f"make a pronoun seek a drink: type 0 and 2 in {page.cells(kernels[0][-1])}. "
        "Which rows of the heat map change, and what does “it” now mean?",
    )
    return projections


def _draw_masked(book: Book, projections: list[Array]) -> None:
    queries, keys, values = copies = [copy_of(one) for one in projections]
    words = (
        "A model that writes must not see the words to come, so a causal mask hides them. "
        "The temperature T divides every score: a low one sharpens attention, and a high one spreads it."
    )
    name = "Mask and temperature"
    page = book.lesson(name, "The causal mask, and temperature", words, COLUMNS, column_width=COLUMN_WIDTH)
    steps = AttentionSteps(page, WORDS, FEATURES, CHANNELS, 2)
    page.step("Set these", 2)
    switch, temperature = Input("off"), limited(1, Limits(0.05, 1000))
    book.offer(page.matrix(switch, "causal mask", equation="off or on"), ["off", "on"])
    page.new_line()
    page.matrix(temperature, "temperature T")
    visible = np.where(causal_mask(len(WORDS)), 1, np.where(switch == "on", 0, 1))
    divisor = temperature * root_of(len(CHANNELS))
    attended = attend(queries, keys, values, divisor, visible == 1, guarded=False)
    steps.mask(visible)
    steps.project(copies, None, "Take these from the Attention sheet")
    page.step("Where two words look", 6, numbered=False)
    page.story.pop()
    labels = Input(WORDS)
    series = [Series(f"“{WORDS[row]}”", labels, attended.weights[row]) for row in (DRANK, IT)]
    page.chart_at(Chart("", series, y=Axis(low=0, high=1), kind="bars"), *page.take(6, 8), 6, 8)
    steps.score(attended.scores, divisor, "T·√d")
    steps.share(attended, is_masked=True)
    steps.mix(attended.outputs)
    for symbol in (visible, attended.exponentials, attended.weights):
        grey_zeros(page.sheet.nearest(symbol))
    outcome = text(
        *("“drank” sees ", quote(np.sum(visible[DRANK]), 0), f" of the {len(WORDS)} words, and gives “milk” "),
        *(percent(attended.weights[DRANK, MILK]), " of its attention. “it” gives “cat” "),
        *(percent(attended.weights[IT, CAT]), "."),
    )
    page.conclude(
        unless_overflowed(outcome, attended.outputs),
        f"type “on” in {page.cells(switch)}. Which word loses what it sought? "
        f"Then type 0.5 in {page.cells(temperature)}, and then 10. Can any temperature bring a masked word back?",
    )
