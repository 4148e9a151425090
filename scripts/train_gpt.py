"""Trains the GPT of GPT.xlsx to sort, and stores its weights in the package.

Usage: python scripts/train_gpt.py [FILE]

The task is the sorting demo of Andrej Karpathy's minGPT. Only weights that sort every prompt are stored.
"""

import itertools
import sys
from pathlib import Path

import numpy as np

import cellgrad
from cellgrad.engine.symbols import Input, value_of
from cellgrad.lessons.gpt_weights import LENGTH, LETTERS, STORED
from cellgrad.maths.gpt import GptWeights, generate, gpt
from cellgrad.maths.losses import cross_entropy, one_hot
from cellgrad.maths.optimizers import OPTIMIZERS

WIDTH, HIDDEN = 4, 4
SEEDS = range(1, 6)  # So small a model often sticks short of the margin, and then starts afresh.
STEPS, BATCH, RATE, DECAY = 8000, 64, 0.02, 0.02
DECIMALS, MARGIN = 2, 0.99  # Every right letter must get this probability.

ADAM = OPTIMIZERS["adam"]
PROMPTS = np.array(list(itertools.product(range(len(LETTERS)), repeat=LENGTH)))
ANSWERS = np.sort(PROMPTS)


def loss(prompts, answers, **weights):
    """In training the right letters are fed back, so one masked pass predicts all six."""
    passed = gpt(GptWeights(**weights), np.hstack([prompts, answers[:, :-1]]), predicting=LENGTH)
    return np.mean(cross_entropy(one_hot(answers[..., None], len(LETTERS)), passed.probabilities, guarded=False))


def untrained(random):
    shapes = GptWeights(
        *((len(LETTERS), WIDTH), (2 * LENGTH - 1, WIDTH), *[(WIDTH, WIDTH)] * 4),
        *((WIDTH, HIDDEN), (HIDDEN,), (HIDDEN, WIDTH), (WIDTH, len(LETTERS))),
    )
    return {name: random.normal(0, 0.3, shape) for name, shape in shapes._asdict().items()}


def update(state, batch):
    """One step of Adam, with weight decay."""
    (weights, memories), (prompts, answers, rate) = state, batch
    new_weights, new_memories = {}, {}
    for name, slope in cellgrad.grad(loss, list(weights))(prompts, answers, **weights).items():
        move, variables = ADAM.update(slope.ravel(), memories[name], {**ADAM.settings, "learning_rate": rate})
        new_weights[name] = weights[name] * (1 - rate * DECAY) - move.reshape(slope.shape)
        new_memories[name] = ADAM.remembered(variables)
    return (new_weights, new_memories), rate


def trained(seed, steps=STEPS):
    random = np.random.default_rng(seed)
    weights = untrained(random)
    memories = {name: ADAM.start(array.size, ADAM.settings) for name, array in weights.items()}
    # Few prompts are nearly all one letter, so each answer is drawn equally often, and not each prompt.
    _, kinds, counts = np.unique(ANSWERS, axis=0, return_inverse=True, return_counts=True)
    chosen = random.choice(len(PROMPTS), (steps, BATCH), p=1 / counts[kinds.ravel()] / len(counts))
    batches = PROMPTS[chosen], ANSWERS[chosen], np.linspace(RATE, 0, steps)
    # On symbols, `scan` derives the step once and compiles it.
    (weights, _), _ = cellgrad.scan(update, (weights, memories), tuple(map(Input, batches)))
    return GptWeights(**{name: np.round(value_of(array), DECIMALS) + 0.0 for name, array in weights.items()})


def least_probability(weights):
    """Of a right letter, as the model writes its own answer to every prompt."""
    probabilities = np.hstack([one.probabilities for one in generate(weights, PROMPTS, LENGTH)[0]])
    return np.take_along_axis(probabilities, ANSWERS[..., None], -1).min()


def as_toml(weights):
    lines = ["# Written by scripts/train_gpt.py. A matrix has a row per input."]
    for name, array in weights._asdict().items():
        rows = "".join(f"    {row},\n" for row in array.tolist())
        lines.append(f"{name} = [\n{rows}]" if array.ndim > 1 else f"{name} = {array.tolist()}")
    return "\n".join(lines) + "\n"


def main(path=STORED):
    for seed in SEEDS:
        weights = trained(seed)
        least = least_probability(weights)
        print(f"Seed {seed}: the least probability of a right letter is {least:.4f}.", flush=True)
        if least >= MARGIN:
            Path(path).write_text(as_toml(weights), "utf-8")
            return
    raise SystemExit(f"No seed reached {MARGIN}, so nothing was stored. Try more SEEDS.")


if __name__ == "__main__":
    main(*sys.argv[1:])
