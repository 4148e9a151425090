"""The sorting GPT's task, and the weights that scripts/train_gpt.py found for it."""

import tomllib
from pathlib import Path

import numpy as np

from cellgrad.maths.gpt import GptWeights

LETTERS, LENGTH = "ABC", 6
STORED = Path(__file__).with_suffix(".toml")


def stored_weights() -> GptWeights:
    return GptWeights(**{name: np.array(rows) for name, rows in tomllib.loads(STORED.read_text("utf-8")).items()})
