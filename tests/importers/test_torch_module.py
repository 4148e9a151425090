"""PyTorch modules, against the modules themselves."""

import numpy as np
import pytest
from support import named, recalculated

import cellgrad
from cellgrad.errors import InputError
from cellgrad.importers.torch_module import from_torch

torch = pytest.importorskip("torch")
pytest.importorskip("onnxscript")
nn = torch.nn


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def on_a_sheet(module, data, folder):
    cellgrad.export(module, data, output=(path := folder / "module.xlsx"))
    (sheet,) = recalculated(path)
    return [sheet.value(*cell) for cell in named(path, "outputs")]


def test_a_module_in_training_is_exported_quietly_and_left_alone(tmp_path, capfd):
    module = nn.Sequential(
        nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.Flatten(), nn.Dropout(), nn.Linear(18, 3)
    )
    module(3 * (images := torch.rand(4, 1, 5, 5)))
    module[2].eval()
    state = {key: tensor.clone() for key, tensor in module.state_dict().items()}
    found = on_a_sheet(module, images, tmp_path)
    assert capfd.readouterr() == ("", "")
    assert [layer.training for layer in module.modules()] == [True, True, True, False, True, True, True]
    assert all(torch.equal(tensor, state[key]) for key, tensor in module.state_dict().items())
    assert found == pytest.approx(module.eval()(images).flatten().tolist(), abs=1e-5)


def test_a_leading_linear_layer_needs_no_data():
    module = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 2), nn.Softmax(1))
    model = from_torch(module)
    assert (len(model.fields), model.parameters, model.gives) == (3, 16 + 8 + 10, "probabilities")
    assert model.original(np.ones((2, 3))) == pytest.approx(module.eval()(torch.ones(2, 3)).detach().numpy())


class Words(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.lstm, self.head = nn.Embedding(6, 3), nn.LSTM(3, 2, batch_first=True), nn.Linear(2, 1)

    def forward(self, tokens):
        _, (state, memory) = self.lstm(self.embedding(tokens))
        return self.head(state[0]), memory[0]


def test_tokens_and_several_outputs(tmp_path):
    module, tokens = Words(), torch.randint(6, (3, 4))
    expected = torch.cat(module(tokens), 1).flatten().tolist()
    assert on_a_sheet(module, tokens.numpy().astype(float), tmp_path) == pytest.approx(expected, abs=1e-5)


def test_float64_keeps_its_digits(tmp_path):
    module, rows = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1)).double(), [[1, 2], [3, -1]]
    for parameter in module.parameters():
        nn.init.normal_(parameter)
    expected = module(torch.tensor(rows).double()).flatten().tolist()
    assert on_a_sheet(module, rows, tmp_path) == pytest.approx(expected, rel=1e-12)


class Branching(nn.Module):
    def forward(self, rows):
        return rows if rows.sum() > 0 else -rows


@pytest.mark.parametrize(
    ("module", "shape", "message"),
    [
        (nn.Conv1d(1, 1, 2), None, "Give data"),
        (nn.Linear(3, 1), (2, 4), r"cannot run on a batch of shape \(1, 4\)"),
        (nn.Linear(3, 1).half(), (2, 3), "float16"),
        (nn.Linear(2000, 2000, device="meta"), None, "4,002,000 weights"),
        (Branching(), (2, 3), "PyTorch cannot export"),
        (nn.ConvTranspose1d(1, 1, 2), (2, 1, 3), "no formulas for: ConvTranspose"),
    ],
)
def test_refusals(module, shape, message):
    with pytest.raises(InputError, match=message):
        from_torch(module, shape and np.ones(shape))
