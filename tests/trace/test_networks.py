"""Whole networks, forward and backward: short formulas, proved values and true gradients."""

import json
import re
import subprocess
import zipfile

import networks
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from openpyxl import load_workbook
from support import assert_proved, assert_slopes, sweep

import cellgrad

NETWORKS = [networks.dense, networks.cnn, networks.lstm, networks.scanned_lstm, networks.transformer]


def formulas_in(path):
    with zipfile.ZipFile(path) as archive:
        found = re.findall("<f>(.*?)</f>", archive.read("xl/worksheets/sheet1.xml").decode())
    return [formula.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&") for formula in found]


def formulas_of(name, tmp_path, function, **arrays):
    result = cellgrad.trace(function, **arrays)
    result.to_excel(tmp_path / "a.xlsx")
    sheet = load_workbook(tmp_path / "a.xlsx")["Steps"]
    return [sheet[address.split("!")[1]].value for address in result.cells[name].flat]


@sweep("network", NETWORKS, quick=[networks.dense, networks.scanned_lstm])
def test_a_network_has_short_proved_formulas_and_true_gradients(network, tmp_path):
    forward, arrays = network()
    loss, backward = networks.with_gradients(forward, arrays)
    cellgrad.trace(forward, **arrays).to_excel(tmp_path / "forward.xlsx")
    (result := cellgrad.trace(backward, **arrays)).to_excel(tmp_path / "backward.xlsx")
    for path in tmp_path.iterdir():
        formulas = formulas_in(path)
        assert max(map(len, formulas)) < 200
        assert [formula for formula in formulas if re.search(r"[(+,]0[*+]|[*+]0[)+,]|^0[*+]|[*+]0$", formula)] == []
    assert_proved(*tmp_path.iterdir())
    slopes = {name: result.values[f"slope {name}"] for name in arrays if name != "tokens"}
    assert_slopes(loss, arrays, slopes, most=10)


@pytest.mark.libreoffice
@pytest.mark.validator
@pytest.mark.slow
def test_libreoffice_and_the_open_xml_sdk_accept_them(tmp_path):
    for number, network in enumerate([networks.cnn(), networks.transformer(12, 1)]):
        path = tmp_path / f"{number}.xlsx"
        cellgrad.trace(networks.with_gradients(*network)[1], **network[1]).to_excel(path)
        report = json.loads(subprocess.run(["ooxml-validator", path], capture_output=True, check=False).stdout)
        assert (report["ok"], report["errors"]) == (True, [])
    assert_proved(*tmp_path.iterdir(), engine="libreoffice")


@pytest.mark.parametrize("padding", [0, 1])
@pytest.mark.parametrize(
    "convolve",
    [
        lambda windows, kernel: (windows * kernel).sum(axis=(2, 3)),
        lambda windows, kernel: np.einsum("ijab,ab->ij", windows, kernel),
        lambda windows, kernel: np.tensordot(windows, kernel),
    ],
)
def test_a_convolution_is_a_sumproduct_over_its_window(convolve, padding, tmp_path):
    def layer(image, kernel):
        return cellgrad.name(convolve(sliding_window_view(np.pad(image, padding), (3, 3)), kernel), "map")

    formulas = formulas_of("map", tmp_path, layer, **networks.draw(0, image=(5, 5), kernel=(3, 3)))
    assert len(formulas) == (3 + 2 * padding) ** 2
    assert all(re.fullmatch(r"=SUMPRODUCT\([A-Z]\d+:[A-Z]\d+,\$H\$6:\$J\$8\)", formula) for formula in formulas)


def test_a_short_sum_leaves_out_its_padding(tmp_path):
    def smooth(x, kernel):
        return cellgrad.name(np.correlate(x, kernel, "full"), "smooth")

    formulas = formulas_of("smooth", tmp_path, smooth, x=[1, 2], kernel=[3, 4])
    assert [formula.replace("$", "") for formula in formulas] == ["=B6*F6", "=B6*E6+C6*F6", "=C6*E6"]


def test_a_product_with_784_inputs_is_one_sumproduct(tmp_path):
    forward, arrays = networks.dense()
    formulas = formulas_of("hidden", tmp_path, forward, **arrays)
    assert all(re.fullmatch(r"=MAX\(SUMPRODUCT\([$\w:]+,[$\w:]+\)\+[$\w]+,0\)", formula) for formula in formulas)
