"""Products that can be seen: a column for each case, weights to the left, and the product where they meet."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cellgrad.layout import theme
from cellgrad.layout.lesson_page import LessonPage
from cellgrad.layout.sheet import Block, Condition
from cellgrad.layout.tables import Column
from cellgrad.maths.network import Layer


def put_turned(page: LessonPage, item: Column, top: int, left: int) -> Block:
    """With its last axis down the sheet, and any first one across it."""
    symbol = item.symbol
    across, down = np.divmod(np.arange(symbol.size).reshape(symbol.shape), symbol.shape[-1])
    block = page.place(item, top + down, left + across)
    page.bottom = max(page.bottom, block.area().bottom)
    return block


def grey_zeros(block: Block) -> None:
    """For what a ReLU gives."""
    block.sheet.conditions.append(Condition([block.area()], "{cell}=0", "dead"))


class Columnwise(NamedTuple):
    page: LessonPage
    left: int  # The first case's column.

    def cases(self, top: int, item: Column, arrow: bool = True) -> Block:
        """Its rows are named on the left, and it is explained on the right. The arrow leads in from above."""
        sheet, right = self.page.sheet, self.left + len(item.symbol)
        for offset, name in enumerate(item.names):
            sheet.write(top + offset, self.left - 1, name, theme.NAME)
        for column in range(self.left, right) if arrow else ():
            self.page.arrow(top - 1, column, "↓")
        sheet.write(top, right, f"{item.header}:  {item.equation}", theme.EQUATION.but(colour=theme.SLATE, indent=1))
        return put_turned(self.page, item, top, self.left)

    def weights(
        self, top: int, layer: Layer, mark: str, sources: Sequence[str], units: Sequence[str], decimals: int | None
    ) -> None:
        """Beside the sums that start on this row, with a row for each unit. `mark` is the subscript of W and b."""
        sheet, (kernel, bias) = self.page.sheet, layer.weights
        first = self.left - 2 - len(sources)
        sheet.write(top - 1, first - 1, f"W{mark}", theme.NAME.but(bold=True))
        for offset, name in enumerate([*sources, f"b{mark}"]):
            sheet.write(top - 1, first + offset, name, theme.SUBHEADER)
        for offset, name in enumerate(units):
            sheet.write(top + offset, first - 1, name, theme.NAME)
            self.page.arrow(top + offset, self.left - 1)
        put_turned(self.page, Column(f"weights W{mark}", kernel, theme.PARAMETER, decimals=decimals), top, first)
        put_turned(self.page, Column(f"bias b{mark}", bias, theme.PARAMETER, decimals=decimals), top, self.left - 2)
