"""The GPT's workings and weights. A position is a column, so each pass reads down from a token to the next."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.engine.symbols import Array
from cellgrad.layout import theme
from cellgrad.layout.addresses import Area
from cellgrad.layout.book import Book
from cellgrad.layout.lesson_page import LessonPage
from cellgrad.layout.page import LEFT
from cellgrad.layout.tables import Column
from cellgrad.lessons.columnwise import grey_zeros
from cellgrad.lessons.gpt_weights import LENGTH, LETTERS
from cellgrad.maths.activations import exponentials
from cellgrad.maths.gpt import HEADS, GptPass, GptWeights

POSITIONS = 2 * LENGTH - 1
_MARGIN, _EXPLAINED = 2, 7
_FIRST = LEFT + _MARGIN  # The column of position 1.
_EXPLANATION = theme.EQUATION.but(wrap=True, indent=1)


class _Band(NamedTuple):
    """Rows of the sheet that hold one step of every pass."""

    label: str
    equation: str
    of: Callable[[GptPass], Array]  # A row per position, as the maths has it.
    style: theme.Style = theme.CALCULATED
    decimals: int = 3


def _norm(label: str, given: str, before: Callable[[GptPass], Array], after: Callable[[GptPass], Array]) -> list[_Band]:
    """Equal expressions are one symbol, so these are the very steps that `layer_norm` takes."""
    return [
        _Band("mean", f"of {given}, down its column", lambda one: np.mean(before(one), axis=-1)),
        _Band("gaps", f"{given} − mean", lambda one: before(one) - np.mean(before(one), axis=-1, keepdims=True)),
        _Band("variance", "the mean of gaps²", lambda one: np.var(before(one), axis=-1)),
        _Band(label, "gaps / √(variance + 0.00001): the layer norm, which brings each column to one size", after),
    ]


class _Workings:
    def __init__(self, page: LessonPage, passes: Sequence[GptPass]) -> None:
        self.page, self.passes = page, passes

    def _room(self, label: str, equation: str, height: int, skipped: int = 0) -> int:
        self.page.new_line()
        top, _ = self.page.take(1, height + 1)
        self.page.sheet.write(top, LEFT, label, theme.NAME.but(bold=True), _MARGIN + skipped, height)
        self.page.sheet.write(top, _FIRST + POSITIONS, equation, _EXPLANATION, _EXPLAINED, height)
        self.page.sheet.heights[top + height] = 6
        return top

    def _place(self, number: int, item: Column, rows: Array, columns: Array) -> None:
        self.page.place(item, rows, columns)
        if number != len(self.passes) - 1:  # The passes are alike, so the terminal gets only the last.
            self.page.story.pop()

    def bands(self, *bands: _Band) -> None:
        for band in bands:
            symbols = list(map(band.of, self.passes))
            height, skipped = symbols[-1].size, LENGTH - len(symbols[0])
            top = self._room(band.label, band.equation, height, skipped)
            for number, symbol in enumerate(symbols):
                across, down = np.indices((len(symbol), height)).reshape(2, *symbol.shape)
                item = Column(band.label, symbol, band.style, decimals=band.decimals)
                self._place(number, item, top + down, _FIRST + LENGTH + number - len(symbol) + across)

    def cache(self, whole: Callable[[GptPass], Array]) -> None:
        """Lets each pass read the band just placed as one range, as far as its own column."""
        top = int(self.page.sheet.nearest(whole(self.passes[0])).rows[0])
        for symbol in map(whole, self.passes[1:]):
            across, down = np.indices(symbol.shape)
            self.page.sheet.put(symbol, top + down, _FIRST + across, theme.BODY, written=np.zeros(symbol.size, bool))

    def triangles(self, label: str, equation: str, of: Callable[[GptPass], Array], tinted: bool = False) -> None:
        """For each head, a row for each position that looks, under the columns of those that it sees."""
        tops = np.array([self._room(f"{label}, head {head + 1}", equation, LENGTH) for head in range(HEADS)])
        for top in tops.tolist():
            grey_out_the_future(self.page, top, _FIRST)
            if tinted:
                self.page.sheet.highlights.append((Area(top, _FIRST, top + LENGTH - 1, _FIRST + POSITIONS - 1), "tint"))
        for number, symbol in enumerate(map(of, self.passes)):
            across = np.arange(symbol.shape[-1])
            self._place(number, Column(label, symbol), tops[:, None, None] + number, _FIRST + across)
            self.page.sheet.blocks[-1].framed = False


def grey_out_the_future(page: LessonPage, top: int, left: int) -> None:
    """The cells of a head's map that the causal mask rules out."""
    for step in range(LENGTH):
        for position in range(LENGTH + step, POSITIONS):
            page.sheet.write(top + step, left + position, "", theme.FIXED)


def draw_workings(book: Book, passes: Sequence[GptPass], read: Array, written: Sequence[Array]) -> None:
    """`read` has the letter at each position."""
    sentence = (
        "Read down a column, from a letter to the next one, which then heads the next column. No position sees a later "
        "one, so each is calculated once. Nothing is written after positions 1 to 5, so they stop at keys and values."
    )
    title, columns = "Every step, a column for each position", _MARGIN + POSITIONS + _EXPLAINED
    page = book.lesson("Workings", title, sentence, columns, zoom=100, column_width=7.8, printing="one page wide")
    sheet, workings, places = page.sheet, _Workings(page, passes), _FIRST + np.arange(POSITIONS)
    sheet.write(3, LEFT, "position", theme.NAME.but(bold=True), _MARGIN)
    sheet.write(4, LEFT, "letter", theme.NAME.but(bold=True), _MARGIN)
    for position, column in enumerate(places.tolist(), 1):
        sheet.write(3, column, str(position), theme.SUBHEADER)
    sheet.put(read, 4, places, theme.HEADER)
    sheet.frozen = (4, 0)
    page.skip_to(4)

    page.step("Turn each letter into numbers")
    workings.bands(
        _Band(
            "token",
            "A is 0, B is 1, C is 2. From position 7, the letter just chosen.",
            lambda one: one.tokens,
            decimals=0,
        ),
        _Band("embedding", "the token's row of E", lambda one: one.embedded),
        _Band("x", "embedding + the position's row of P", lambda one: one.placed),
    )
    page.step("Make keys, values and queries")
    workings.bands(*_norm("n₁", "x", lambda one: one.placed, lambda one: one.for_attention))
    halves = "Head 1 has the first two rows, and head 2 the others."
    workings.bands(_Band("keys k", f"n₁·K: what a position offers to match. {halves}", lambda one: one.keys))
    workings.cache(lambda one: one.all_keys)
    workings.bands(_Band("values v", "n₁·V: what it hands to those that look at it", lambda one: one.values))
    workings.cache(lambda one: one.all_values)
    workings.bands(_Band("queries q", "n₁·Q: what a position looks for", lambda one: one.queries))
    page.step("Attend")
    rows = "The six rows are the queries of positions 6 to 11. Grey is the causal mask: those letters are yet to come."
    workings.triangles("scores", f"q·k / √2. {rows}", lambda one: one.heads.scores)
    workings.triangles("exponentials", "e = exp(score)", lambda one: one.heads.exponentials)
    workings.triangles("attention", "e / Σe, along the row", lambda one: one.heads.weights, tinted=True)
    workings.bands(
        _Band("heads' outputs o", f"Σ attention × v, over the positions so far. {halves}", lambda one: one.joined),
        _Band("y", "x + o·M: what the heads found is added to what was there", lambda one: one.attended),
    )
    page.step("Pass through a dense layer")
    workings.bands(
        *_norm("n₂", "y", lambda one: one.attended, lambda one: one.for_hidden),
        _Band("hidden h", "max(n₂·W₁ + b, 0)", lambda one: one.hidden),
        _Band("z", "y + h·W₂", lambda one: one.fed),
    )
    for one in passes:
        grey_zeros(sheet.nearest(one.hidden))
    page.step("Choose the next letter")
    chosen = dict(zip(map(id, passes), written, strict=True))
    workings.bands(
        *_norm("n₃", "z", lambda one: one.fed, lambda one: one.for_readout),
        _Band("logits", "n₃·U: a row each for A, B and C", lambda one: one.logits),
        _Band("exponentials", "e = exp(logit)", lambda one: exponentials(one.logits, guarded=False), decimals=2),
        _Band("probabilities", "e / Σe", lambda one: one.probabilities, theme.RESULT, 4),
        _Band("next token", "the likeliest, which heads the next column", lambda one: chosen[id(one)], theme.RESULT, 0),
    )


def draw_weights(book: Book, weights: GptWeights, outcome: Array) -> None:
    sentence = (
        f"All that it knows is in these {sum(array.size for array in weights)} numbers. They began at random, "
        "and gradient descent on prompts and their answers did the rest. A matrix has a row for each input."
    )
    page = book.lesson("Weights", "The trained weights", sentence, 31, column_width=5.9)
    page.step("Embeddings", 11)
    page.matrix(weights.tokens, "E, for letters", theme.PARAMETER, row_names=LETTERS)
    positions = [str(position + 1) for position in range(POSITIONS)]
    page.matrix(weights.positions, "P, for positions", theme.PARAMETER, row_names=positions)
    page.step("Attention", 9)
    page.matrix(weights.query, "Q, for queries", theme.PARAMETER)
    page.matrix(weights.key, "K, for keys", theme.PARAMETER)
    page.matrix(weights.value, "V, for values", theme.PARAMETER)
    page.matrix(weights.mix, "M, to mix the heads", theme.PARAMETER)
    page.step("Dense layer and readout", 9)
    page.matrix(weights.up, "W₁, into the hidden units", theme.PARAMETER)
    page.matrix(weights.down, "W₂, out of them", theme.PARAMETER)
    page.matrix(weights.bias, "b, their biases", theme.PARAMETER)
    page.matrix(weights.readout, "U, for A, B and C", theme.PARAMETER)
    page.conclude(
        outcome,
        f"cut off the attention: type 0 in all of {page.cells(weights.mix)}. "
        "Then type other prompts on Sort. Why does the answer no longer follow them?",
    )
