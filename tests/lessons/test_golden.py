"""The published numbers, against the engine and against the recalculated workbooks."""

import numpy as np
import openpyxl
import pytest
from support import ENGINES, all_cells, recalculated

import cellgrad
from cellgrad.commands.check import judge
from cellgrad.engine.expressions import find_cells
from cellgrad.lessons.catalogue import VOLUMES
from cellgrad.readers.published import Claim, claims

LINE = "gradient descent batch size.xlsx"


def test_every_published_number_matches_but_the_recorded_errata():
    result = cellgrad.check()
    odd = {finding.id: finding.status for finding in result.claims if finding.status != "matches"}
    errata = ["nudge.printed_sum", "descent.ideal.1", "descent.ideal.2", "descent.settles.1", "descent.settles.2"]
    errata += ["mazur.second_share", "mazur.new_error"]
    assert odd == dict.fromkeys(errata, "erratum") | dict.fromkeys(
        ["softmax.second_exponential", "softmax.probability"], "inferred"
    )
    assert result.passed
    assert all(finding.note for finding in result.claims if finding.id in odd)


@pytest.mark.parametrize(
    ("claim", "value", "status"),
    [
        (Claim("", "", ["1.52"]), 1.5249, "matches"),
        (Claim("", "", ["1.52"]), 1.5251, "differs"),
        (Claim("", "", ["0.785"], "cut off"), 0.7858, "matches"),
        (Claim("", "", ["0.785"], "cut off"), 0.7849, "differs"),
        (Claim("", "", ["36"], "exact"), 36.001, "differs"),
        (Claim("", "", ["0.21"], corrected=["0.20"]), 0.2, "erratum"),
        (Claim("", "", ["0.21"], corrected=["0.20"]), 0.3, "differs"),
        (Claim("", "", ["1.81"], inferred=True), 1.9, "differs"),
    ],
)
def test_a_claim_is_judged_at_its_printed_precision(claim, value, status):
    assert judge("id", claim, [value])[0].status == status


@pytest.mark.parametrize("engine", ENGINES)
def test_the_recalculated_workbooks_give_every_published_number(built, engine):
    volumes, statuses = [volume for volume in VOLUMES if volume.quoting], {}
    results = recalculated(*(built / volume.file_name for volume in volumes), engine=engine)
    for volume, result in zip(volumes, results, strict=True):
        book, typed = volume.whole(), all_cells(built / volume.file_name)
        sheet = book.finish().sheets[0]
        for name, symbol in book.claims.items():
            values = []
            for index in range(symbol.size):
                element = symbol.reshape(-1)[index]
                cell = find_cells(element[None], sheet) or find_cells(symbol[index][None], sheet)
                block, position = sheet.nearest(cell.symbol), cell.positions[0]
                place = (block.sheet.name, int(block.rows[position]), int(block.columns[position]))
                values.append(result.value(*place) if isinstance(typed[place], str) else typed[place])
            statuses |= {finding.id: finding.status for finding in judge(name, claims()[name], values)}
    assert statuses == {finding.id: finding.status for finding in cellgrad.check().claims}


def test_the_authors_addresses_hold_the_authors_formulas(built):
    sheet = openpyxl.load_workbook(built / "NN.xlsx")["Forward pass"]
    assert [sheet[cell].value for cell in ("C16", "C17", "E19", "G20", "M19", "M21")] == [1, 1, 0.8, 0.5, 0.3, 0.9]
    assert [sheet[cell].value for cell in ("E16", "K16", "M16", "P16")] == [
        "=$C$16*E19+$C$17*E20",
        "=1/(1+EXP(-G16))",
        "=I16*M19+J16*M20+K16*M21",
        "=(M16-O16)^2",
    ]
    book = openpyxl.load_workbook(built / LINE)
    rows, batches = book["batch size 1"], book["batch size 2"]
    headers = (
        "x,y,a_estimate,b_estimate,y_estimate,squared "
        "error,error_change_a,delta_error_a,new_a,error_change_b,delta_error_b,new_b"
    )
    for cells in (rows["F3:Q3"], batches["F3:Q3"], batches["F10:Q10"], batches["F31:Q31"]):
        assert ",".join(cell.value for cell in cells[0]) == headers
    assert rows["J1"].value == 0.01
    assert [cell.value for cell in rows["F5:N5"][0]] == [
        *(2, 16, "=N4", "=Q4", "=H5+I5*F5", "=(G5-J5)^2", "=(G5-(H5+$L$1+I5*F5))^2", "=(K5-L5)/$L$1", "=H5+M5*$J$1")
    ]
    assert [batches[cell].value for cell in ("J6", "J13", "N4", "N5", "K6", "H12")] == [
        "Overall",
        "Overall",
        None,
        None,
        "=SUM(K4:K5)",
        "=N$6",
    ]


def test_what_the_book_says_in_words(built):
    numbers = all_cells(built / "NN.xlsx", values=True)

    def column(sheet, header):
        row, place = next(cell[1:] for cell, value in numbers.items() if cell[0] == sheet and value == header)
        below = (value for cell, value in numbers.items() if cell[0] == sheet and cell[1] > row and cell[2] == place)
        return np.array([value for value in below if not isinstance(value, str)])

    assert np.ptp(column("Scaling", "sigmoid, as it is")) < 1e-5 < 0.3 < np.ptp(column("Scaling", "sigmoid, scaled"))
    for falling in (column("Repeat", "error"), column("Softmax descent", "loss")):
        assert (np.diff(falling) < 0).all()
        assert falling[-1] < 0.1 * falling[0]
    wild = cellgrad.descent(learning_rate=0.05)
    assert (round(wild.final_a, 4), round(wild.final_b, 3)) == (-31.2099, -345.007)
    settled = cellgrad.descent(epochs=1000)
    assert (round(settled.final_a, 5), round(settled.final_b, 5)) == (6.12751, 4.98302)
