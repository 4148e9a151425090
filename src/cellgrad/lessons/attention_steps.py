"""Attention as the steps of a page, with a row for each word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.symbols import Applied, Array, Constant
from cellgrad.layout import theme
from cellgrad.layout.page import Page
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

    def _side_by_side(self, heading: str, blocks: int, *row_names: Sequence[str]) -> None:
        self.page.step(heading, sum(map(self.page.margin_for, row_names)) + blocks * (len(self.channels) + 1) - 1)

    def embed(self, embeddings: Array) -> None:
        self.page.step("Embed the words", self.page.margin_for(self.words) + len(self.features))
        self.page.matrix(embeddings, "embeddings X", row_names=self.words, column_names=self.features)

    def weigh(self, kernels: Sequence[Array]) -> None:
        """For queries, keys and perhaps values."""
        self._side_by_side("Weigh the features", len(kernels), self.features)
        for letter, kernel in zip("qkv", kernels, strict=False):
            names = self.features if letter == "q" else ()
            self.page.matrix(kernel, f"W{letter}", theme.PARAMETER, row_names=names, column_names=self.channels)

    def project(self, projections: Sequence[Array], decimals: int | None, heading: str = "") -> None:
        """Queries, keys and perhaps values. With a heading they are given, and not worked out here."""
        names = [self._lookers(projections[0]), self.words if len(projections[0]) < len(self.words) else (), ()]
        self._side_by_side(heading or "Multiply: queries seek, keys offer", len(projections), *names)
        for symbol, (label, equation), rows in zip(projections, _PROJECTIONS, names, strict=False):
            shown = "" if heading else equation
            self.page.matrix(
                symbol, label, equation=shown, decimals=decimals, row_names=rows, column_names=self.channels
            )

    def mask(self, visible: Array) -> None:
        self.page.step("Mask later words", self.page.margin_for(self.words) + len(self.words))
        equation = "1 if seen, 0 if masked"
        self.page.matrix(visible, "mask", equation=equation, decimals=0, row_names=self.words, column_names=self.words)

    def score(
        self, scores: Array, divisor: Array | None = None, label: str = "√d", heading: str = "Match queries with keys"
    ) -> None:
        columns = self.page.margin_for(self.words) + len(self.words) + 2 * (divisor is not None)
        self.page.step(heading, columns)
        divided = "" if divisor is None else f" / ({label})" if "·" in label else f" / {label}"
        self._block(scores, "scores", f"S = Q·Kᵀ{divided}", self._lookers(scores))
        if divisor is not None:
            self.page.matrix(divisor, label, equation=f"d = {len(self.channels)}", decimals=max(self.decimals, 3))

    def share(self, attended: Attended, is_masked: bool = False) -> None:
        """The softmax, whose result is the heat map."""
        page, weights = self.page, attended.weights
        page.step("Softmax: share out each row", page.margin_for(self.words) + 2 * len(self.words) + 1)
        self._block(attended.exponentials, "exponentials", "e = exp(S), or 0 if masked" if is_masked else "e = exp(S)")
        names, style = self._lookers(weights), theme.RESULT
        block = page.matrix(
            weights, "attention", style, "A = e / Σe", self.decimals, row_names=names, column_names=self.words
        )
        page.sheet.highlights.append((block.area(), "count"))

    def mix(self, outputs: Array) -> None:
        self.page.step("Mix the values", self.page.margin_for(self.words) + len(self.channels))
        rows = self._lookers(outputs)
        self.page.matrix(
            outputs, "outputs", theme.RESULT, "O = A·V", self.decimals, row_names=rows, column_names=self.channels
        )
