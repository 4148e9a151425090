"""The sheet on which a drawing is measured, scaled and moved to the middle."""

from collections.abc import Sequence

import numpy as np

from cellgrad.engine.functions import quote, text
from cellgrad.engine.symbols import Array, Input, value_of
from cellgrad.layout import theme
from cellgrad.layout.addresses import Area
from cellgrad.layout.book import Book
from cellgrad.layout.page import LEFT, Page
from cellgrad.layout.pictures import draw_picture, pixel_page
from cellgrad.layout.sheet import Text
from cellgrad.layout.tables import INDEX
from cellgrad.layout.theme import Style
from cellgrad.maths.centring import MOST_ENLARGEMENT, Centred, Frame, Ruler

_PANEL, _FIGURES = 29, 25  # The columns that the two tables need, and those that the figures need.
_TOP = 6  # The first row of the upper pictures and tables.
_LINE_NAMES = ("row", "column")
_EDGE = Style(theme.SLATE, size=8, horizontal="center", shrink=True, number_format="0")
_NOTE = theme.EQUATION.but(wrap=True)
_WHOLE, _DECIMAL = (theme.CALCULATED.but(number_format=form) for form in ("0", "0.00"))


def live_frame(frame: Frame) -> Frame:
    """The frame as symbols, to be given cells."""
    rows, columns = (Ruler(Input(ruler.numbers), Input(ruler.middle)) for ruler in (frame.rows, frame.columns))
    return Frame(Input(frame.box), rows, columns)


def what_was_done(centred: Centred, frame: Frame) -> Array:
    """A live sentence on how the picture differs from the drawing."""
    rows, columns = centred.placed
    in_place = np.logical_and(rows.landings[0] == 1, columns.landings[0] == 1)
    return np.where(
        centred.scale == 1,
        np.where(in_place, "The right size and centred already.", "The right size already; moved to the middle."),
        text("Scaled × ", quote(centred.scale, 2), " for the ", frame.box, "-cell box, and centred by its mass."),
    )


def draw_centring(book: Book, drawing: Array, frame: Frame, centred: Centred) -> None:
    """Give cells to the drawing and to every working. The framed picture is repeated from where it has cells."""
    height, width = drawing.shape
    longer = max(height, width)
    panel = max(longer + 1, _PANEL)
    lefts = [LEFT + place * (panel + 1) for place in range(3)]
    page = pixel_page(
        book,
        "Centring",
        "Scaling and centring the drawing",
        "Every training image was scaled to fit a box and centred by its mass. "
        "The network knows no other kind, so the drawing gets the same treatment.",
        2 * panel + 2 + _FIGURES,
    )
    sheet = page.sheet
    sheet.heights.update({4: 6, 5: 30})

    page.heading(3, lefts[0], panel, "The drawing, over the image that it starts from")
    # Labels of their own, so that the weights' formulas read the numbers along their own edges.
    down, across = Input(value_of(frame.rows.numbers)[:, None]), Input(value_of(frame.columns.numbers)[None, :])
    _draw_with_edges(page, drawing, down, across, _TOP, lefts[0])
    page.heading(3, lefts[1], panel, "Add up the ink in each row and column")
    _draw_lines(page, frame, centred, lefts[1])
    page.heading(3, lefts[2], _FIGURES, "Find the scale and the margins")
    bottom = max(_draw_figures(page, frame, centred, lefts[2]), _TOP + longer - 1)

    def step(row: int, left: int, heading: str, note: str) -> None:
        page.heading(row, left, panel, heading)
        sheet.write(row + 1, left, note, _NOTE, panel, 2)

    rows, columns = centred.placed
    row = bottom + 2
    step(
        row,
        lefts[0],
        "Weights for the columns",
        "Along the top, where each old column lands; down the side, the new columns. "
        "A weight is reach − distance between the two, kept between 0 and 1.",
    )
    _draw_with_edges(
        page, centred.column_weights, frame.columns.numbers[:, None], columns.landings[None, :], row + 4, lefts[0]
    )
    step(row, lefts[1], "Move the columns", "Each cell is a row of step 1 times a row of step 4.")
    draw_picture(sheet, centred.columns_moved, row + 4, lefts[1] + 1)

    row += longer + 5
    step(
        row,
        lefts[0],
        "Weights for the rows",
        "Down the side, where each old row lands; along the top, the new rows. The rule is the same.",
    )
    _draw_with_edges(page, centred.row_weights, rows.landings[:, None], frame.rows.numbers[None, :], row + 4, lefts[0])
    step(
        row,
        lefts[1],
        "Move the rows: what the network sees",
        "Each cell is a column of step 6 times a column of step 5, and 1 at most.",
    )
    draw_picture(sheet, centred.picture, row + 4, lefts[1] + 1)


def _draw_with_edges(page: Page, picture: Array, side: Array, above: Array, top: int, left: int) -> None:
    """A picture with a number beside each row and above each column."""
    height, width = picture.shape
    page.sheet.put(side, top + np.arange(height)[:, None], left, _EDGE)
    page.sheet.put(above, top - 1, left + 1 + np.arange(width), _EDGE.but(vertical="bottom"))
    draw_picture(page.sheet, picture, top, left + 1)


def _draw_lines(page: Page, frame: Frame, centred: Centred, left: int) -> None:
    """Two tables side by side: one with a line for each row of the drawing, and one for each column."""
    sheet = page.sheet
    for name, ruler, measured, placed in zip(
        _LINE_NAMES, (frame.rows, frame.columns), centred.measured, centred.placed, strict=True
    ):
        count = len(ruler.numbers)
        for header, symbol, style, span in (
            (f"{name[:3]} n", ruler.numbers, INDEX, 2),
            ("ink", measured.ink, _DECIMAL.but(number_format="0.00;;0"), 3),
            (f"n if ink, else {count}", measured.for_first, _WHOLE, 3),
            ("n if ink, else 0", measured.for_last, _WHOLE, 3),
            ("lands at (step 3)", placed.landings, _DECIMAL, 3),
        ):
            sheet.write(_TOP - 1, left, header, theme.HEADER.but(size=9), span)
            for row in range(_TOP, _TOP + count):
                sheet.merges.append(Area(row, left, row, left + span - 1))
                # A merged cell's border is drawn by the cells that it covers.
                sheet.texts += [Text(row, column, "", style) for column in range(left + 1, left + span)]
            sheet.put(symbol, _TOP + np.arange(count), left, style.but(size=9))
            left += span
        left += 1


def _draw_figures(page: Page, frame: Frame, centred: Centred, left: int) -> int:
    """A line for each figure: its name, its value for the rows and for the columns, its rule. Returns the last row."""
    sheet, (down, across), (rows, columns) = page.sheet, centred.measured, centred.placed
    names, values, result = 6, 6, theme.RESULT
    figures: Sequence[tuple[str, Sequence[Array], Style, str]] = (
        ("total ink", (down.total, across.total), _DECIMAL, "Σ ink"),
        ("centre of mass", (down.centre, across.centre), _DECIMAL, "Σ n × ink / total ink"),
        ("first", (down.first, across.first), _WHOLE, "the smallest n with ink"),
        ("last", (down.last, across.last), _WHOLE, "the largest n with ink"),
        ("length", (down.length, across.length), _WHOLE, "last − first + 1"),
        ("size", (centred.size,), _WHOLE, "the longer of the two"),
        ("box", (frame.box,), theme.FIXED, "the size of the training images’ ink"),
        (
            "scale",
            (centred.scale,),
            result.but(number_format="0.00"),
            f"box / size, {MOST_ENLARGEMENT} at most; 1 if one cell short",
        ),
        (
            "scaled centre",
            (rows.centre_in_box, columns.centre_in_box),
            _DECIMAL,
            "(centre of mass − first + ½) × scale + ½",
        ),
        ("middle", (frame.rows.middle, frame.columns.middle), theme.FIXED, "the training images’ centre of mass"),
        ("margin", (rows.margin, columns.margin), result.but(number_format="0"), "middle − scaled centre, rounded"),
        ("reach", (centred.reach,), _DECIMAL, "(scale + 1) / 2, but 1 at least"),
    )
    for place, name in enumerate(_LINE_NAMES):
        sheet.write(_TOP - 1, left + names + place * values // 2, f"{name}s", theme.HEADER.but(size=9), values // 2)
    row = _TOP
    for name, symbols, style, rule in figures:
        sheet.write(row, left, name, theme.NAME.but(size=11), names, 2)
        span = values // len(symbols)
        for place, symbol in enumerate(symbols):
            sheet.write(row, left + names + place * span, symbol, style, span, 2)
        sheet.write(row, left + names + values, rule, _NOTE.but(indent=1), _FIGURES - names - values, 2)
        row += 2
    ending = np.where(
        down.total > 0,
        "Row or column n lands at (n − first + ½) × scale + ½ + margin, and inks whatever is within reach. "
        "A reach of at least 1 keeps thin strokes from fading.",
        "There is no ink, so these figures mean nothing yet.",
    )
    sheet.write(row, left, ending, theme.BODY, _FIGURES, 4)
    return row + 3
