"""Attention as the steps of a page, with a row for each word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.symbols import Applied, Array, Constant
from cellgrad.layout import theme
from cellgrad.layout.page import Page
from cellgrad.lessons.columnwise import grey_zeros
from cellgrad.maths.attention import Attended

_PROJECTIONS = (("queries Q", "Q = X·Wq"), ("keys K", "K = X·Wk"), ("values V", "V = X·Wv"))


def root_of(size: int) -> Array:
    """√d as a formula. np.sqrt would leave only its digits."""
    return Applied(np.sqrt(size), operations.SQUARE_ROOT, [Constant(size)])


class AttentionSteps(NamedTuple):
    page: Page
    words: Sequence[str]
    features: Sequence[str]  # Of an embedding.
    channels: Sequence[str]  # Of a query, a key or a value.
    decimals: int = 3

    def _lookers(self, rows: Array) -> Sequence[str]:
        """Where only some words look, they are the last."""
        return self.words[-len(rows) :]

    def _block(self, symbol: Array, label: str, equation: str, rows: Sequence[str] = ()) -> None:
        self.page.matrix(
            symbol, label, equation=equation, decimals=self.decimals, row_names=rows, column_names=self.words
        )

    def _side_by_side(self, heading: str, blocks: int, names: Sequence[str]) -> None:
        self.page.step(heading, self.page.margin_for(names) + blocks * (len(self.channels) + 1) - 1)

    def embed(self, embeddings: Array) -> None:
        self.page.step("Embed each word", self.page.margin_for(self.words) + len(self.features))
        self.page.matrix(embeddings, "embeddings X", row_names=self.words, column_names=self.features)

    def weigh(self, kernels: Sequence[Array]) -> None:
        """For queries, keys and perhaps values."""
        self._side_by_side("Choose the weights", len(kernels), self.features)
        for letter, kernel in zip("qkv", kernels, strict=False):
            names = self.features if letter == "q" else ()
            self.page.matrix(kernel, f"W{letter}", theme.PARAMETER, row_names=names, column_names=self.channels)

    def project(self, projections: Sequence[Array], decimals: int | None, heading: str = "") -> None:
        """Queries, keys and perhaps values. With a heading they are given, and not worked out here."""
        is_partial = len(projections[0]) < len(self.words)
        self._side_by_side(heading or "Multiply: what each word seeks, offers and holds", len(projections), self.words)
        for place, (symbol, (label, equation)) in enumerate(zip(projections, _PROJECTIONS, strict=False)):
            names = self._lookers(symbol) if place == 0 else self.words if place == 1 and is_partial else ()
            self.page.matrix(
                symbol,
                label,
                equation="" if heading else equation,
                decimals=decimals,
                row_names=names,
                column_names=self.channels,
                at=None if place != 1 or not is_partial else self._in_the_gap(len(symbol)),
            )

    def _in_the_gap(self, rows: int) -> tuple[int, int]:
        """A place for a block whose row names go in the gap that the last block left."""
        top, left = self.page.take(len(self.channels), rows + 3)
        return top + 2, left

    def mask(self, visible: Array) -> None:
        self.page.step("Say which words may be seen", self.page.margin_for(self.words) + len(self.words))
        equation = "1 if the word is seen, 0 if masked"
        block = self.page.matrix(
            visible, "mask", equation=equation, decimals=0, row_names=self.words, column_names=self.words
        )
        grey_zeros(block)

    def score(self, scores: Array, divisor: Array | None = None, divisor_label: str = "√d") -> None:
        columns = self.page.margin_for(self.words) + len(self.words) + 2 * (divisor is not None)
        self.page.step("Match queries with keys", columns)
        divided = "" if divisor is None else f" / {divisor_label if len(divisor_label) < 3 else f'({divisor_label})'}"
        self._block(scores, "scores", f"S = Q·Kᵀ{divided}", self._lookers(scores))
        if divisor is not None:
            self.page.matrix(
                divisor, divisor_label, equation=f"d = {len(self.channels)}", decimals=max(self.decimals, 3)
            )

    def share(self, attended: Attended, is_masked: bool = False) -> None:
        """The softmax, whose result is the heat map."""
        page, weights = self.page, attended.weights
        page.step("Softmax: share out each row's attention", page.margin_for(self.words) + 2 * len(self.words) + 1)
        self._block(attended.exponentials, "exponentials", "e = exp(S), or 0 if masked" if is_masked else "e = exp(S)")
        names, style = self._lookers(weights), theme.RESULT
        block = page.matrix(
            weights, "attention", style, "A = e / Σe", self.decimals, row_names=names, column_names=self.words
        )
        page.sheet.highlights.append((block.area(), "count"))
        if is_masked:
            grey_zeros(page.sheet.nearest(attended.exponentials))
            grey_zeros(block)

    def mix(self, outputs: Array, names: Sequence[str] = (), equation: str = "O = A·V") -> None:
        names = names or self.channels
        self.page.step("Mix the values", self.page.margin_for(self.words) + len(names))
        rows = self._lookers(outputs)
        self.page.matrix(outputs, "outputs", theme.RESULT, equation, self.decimals, row_names=rows, column_names=names)
