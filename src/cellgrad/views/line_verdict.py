"""How a fitted line compares with the best one. The sheet's verdict and the command's are these same symbols."""

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.functions import decimals_for, quote, rounded, text
from cellgrad.engine.symbols import Array, apply, value_of
from cellgrad.layout import theme
from cellgrad.layout.book import Book
from cellgrad.layout.tables import Column
from cellgrad.maths.blowing_up import LINE_BOUNDS, Bounds
from cellgrad.maths.line import stray
from cellgrad.views.line_table import LineFit

CLOSE_ENOUGH = 0.01  # Of y's standard deviation, at every x in the data.
_WILD_STRIDE = 5  # A stride of 1 lands on the row's y. The book's calm runs reach 2 and 3.7.
WORSE_THAN_FLAT = f"{theme.WRONG_MARK} This line is worse than a flat one, so it is no fit."


def steady(value: Array, size: float) -> Array:
    """Round away what programs disagree on, in a small difference between terms of this size."""
    if size * 1e-13 < 1e-9 * max(abs(float(value_of(value))), 1):
        return value
    return rounded(value, decimals_for(size, 11))


def best_line(x: Array, y: Array) -> tuple[Array, Array]:
    """a and b by least squares. Where x does not vary, every slope fits alike, and the flat line stands for them."""
    varies = np.max(x) > np.min(x)
    largest_x, largest_y = (float(np.max(np.abs(value_of(column)))) for column in (x, y))
    steepest = largest_y / (float(np.std(value_of(x))) or np.inf)
    a = np.where(varies, apply(operations.INTERCEPT, y, x), np.mean(y))
    b = np.where(varies, apply(operations.SLOPE, y, x), 0)
    return steady(a, largest_y + steepest * largest_x), steady(b, steepest)


def _deviation(column: Array) -> Array:
    return np.where(np.max(column) > np.min(column), apply(operations.DEVIATION, column), 0)


class Verdict:
    """Of a run that went from `start` to `line`. Errors are mean squares, as multiples of y's variance."""

    def __init__(self, fit: LineFit, line: Array, start: Array, x: Array, y: Array) -> None:
        self.best = best_a, best_b = best_line(x, y)
        x_spread, y_spread = _deviation(x), _deviation(y)
        unit = np.where(y_spread > 0, y_spread, 1)
        flat = np.sign(y_spread)
        least = flat - np.square(best_b * x_spread / unit)

        def apart(pair: Array, at: Array) -> Array:
            return (pair[0] - best_a + (pair[1] - best_b) * at) / unit

        def error(pair: Array) -> Array:
            return least + np.square(apart(pair, np.mean(x, axis=0))) + np.square((pair[1] - best_b) * x_spread / unit)

        self.gap: Array = np.maximum(np.abs(apart(line, np.min(x))), np.abs(apart(line, np.max(x))))
        self._first, self._last = error(start), error(line)
        self.converged: Array = self.gap <= CLOSE_ENOUGH
        self.worse_than_flat: Array = np.logical_and(self._last > flat + 1e-9, self.gap > CLOSE_ENOUGH)
        self.error: Array = self._last * np.square(unit)  # In the data's own units.
        self._workings = {
            "best a": best_a,
            "best b": best_b,
            "spread of x": x_spread,
            "spread of y": y_spread,
            "unit of error": unit,
            "best line's error": least,
            "first line's error": self._first,
            "last line's error": self._last,
            "widest gap to the best line": self.gap,
        }
        self._cause: Array | str = "at this learning rate each step overshoots. Try a smaller one."
        if "nudge" in fit.settings:
            # A nudge in one direction pulls a and b aside by half of itself, whatever the rate.
            pull = stray(np.stack([fit.settings["nudge"] / 2] * 2), fit.start, fit.x, fit.y)
            self._workings["the nudge's pull"] = pull
            coarse = "the nudge is too coarse for these numbers. Try a smaller one."
            self._cause = np.where(pull > 1, coarse, self._cause)

    def blown_up(self, bounds: Bounds = LINE_BOUNDS) -> Array:
        return bounds.is_blown_up(self._last, bounds.loss_limit(self._first))

    def words(self, otherwise: Array) -> Array:
        """The bad news if there is any."""
        sound = np.where(self.worse_than_flat, WORSE_THAN_FLAT, otherwise)
        return np.where(self.blown_up(), text(f"{theme.ALARM}: ", self._cause), sound)

    def lay_out(self, book: Book, name: str) -> None:
        columns = [Column(header, symbol, decimals=4) for header, symbol in self._workings.items()]
        book.chart_tables.append((f"{name}: how good is the line?", columns))


def updates(fit: LineFit) -> str:
    return f"{len(fit.lines):,} update{'s' * (len(fit.lines) > 1)}"


def outcome(book: Book, fit: LineFit) -> Array:
    """A live sentence on how the run of the page drawn last ended."""
    sheet, x, y = book.pages[-1].sheet, fit.x, fit.y
    if not sheet.locate(x):  # SLOPE needs the data side by side, and a table of batches parts them.
        x, y = x[:], y[:]
        book.chart_tables.append((f"{sheet.name}: the data", [Column("x", x), Column("y", y)]))
    verdict = Verdict(fit, fit.lines[-1], fit.start, x, y)
    verdict.lay_out(book, sheet.name)
    # A wild run may happen to end well. Its stride depends on the rate and the data alone, so all sheets agree on it.
    sizes = np.sum((1 + x**2).reshape(-1, fit.first.x.shape[1]), axis=1)
    stride = 2 * fit.settings["learning_rate"] * np.max(sizes)
    columns = [Column("Σ (1 + x²) in each update", sizes), Column("longest stride", stride)]
    book.chart_tables.append((f"{sheet.name}: how far a step goes, in multiples of its miss", columns))
    wild = text(
        f"{theme.WRONG_MARK} The rate is too high. On the largest x, a step overshoots: it goes ", quote(stride, 1)
    )
    a, b = (quote(fit.lines[-1][part], 3) for part in range(2))
    said = text(
        f"After {updates(fit)}, a = ",
        a,
        " and b = ",
        b,
        ". The mean squared error is ",
        quote(verdict.error, 2 if value_of(verdict.error) > 1 else 4),
        ".",
    )
    return np.where(stride > _WILD_STRIDE, text(wild, " times as far as it should."), verdict.words(said))
