"""Attention's three levels. Each lays out a problem, and returns what may be left blank."""

import numpy as np

from cellgrad.engine.symbols import Array, Input
from cellgrad.layout.page import Page
from cellgrad.lessons.attention_steps import AttentionSteps, root_of
from cellgrad.maths.attention import attend, causal_mask


def _steps(page: Page) -> AttentionSteps:
    page.heading_points, page.matrix_points = 24, 20  # Or a laptop would hide the last step, where the blanks begin.
    return AttentionSteps(page, ("one", "two", "three"), ("x1", "x2"), ("1", "2"))


def _signed_tenths(random: np.random.Generator, largest: int, *shape: int) -> Array:
    """Mostly positive, and never 0."""
    return Input(random.integers(2, largest + 1, shape) * random.choice([-1, 1, 1, 1], shape) / 10)


def _projected(steps: AttentionSteps, embeddings: Array, kernels: list[Array]) -> list[Array]:
    """The last word's query, and every word's key and value."""
    projections = [embeddings[-1:] @ kernels[0], *(embeddings @ kernel for kernel in kernels[1:])]
    steps.embed(embeddings)
    steps.weigh(kernels)
    steps.project(projections, 3)
    return projections


def _whole_scores(page: Page, random: np.random.Generator) -> list[Array]:
    """It stops before the softmax, which cannot be done in the head."""
    steps, embeddings = _steps(page), Input(random.permutation([[1, 2], [2, 3], [3, 1], [3, 2], [1, 3], [2, 1]])[:3])
    query, keys = _projected(steps, embeddings, [Input(random.choice([-2, -1, 1, 2, 3], (2, 2))) for _ in "qk"])
    steps.score(scores := query @ keys.mT)
    return [query, keys, scores]


def _one_word(page: Page, random: np.random.Generator) -> list[Array]:
    steps, divisor = _steps(page), root_of(2)
    embeddings, kernels = _signed_tenths(random, 19, 3, 2), [_signed_tenths(random, 13, 2, 2) for _ in "qkv"]
    query, keys, values = _projected(steps, embeddings, kernels)
    attended = attend(query, keys, values, divisor, guarded=False)
    steps.score(attended.scores, divisor)
    steps.share(attended)
    steps.mix(attended.outputs)
    return [query, keys, values, *attended]


def _masked(page: Page, random: np.random.Generator) -> list[Array]:
    steps, temperature, visible = _steps(page), Input(random.choice([0.5, 2])), Input(1 * causal_mask(3))
    queries, keys, values = given = [_signed_tenths(random, largest, 3, 2) for largest in (12, 15, 29)]
    divisor = temperature * root_of(2)
    attended = attend(queries, keys, values, divisor, visible == 1, guarded=False)
    page.step("Start here", 2)
    page.matrix(temperature, "temperature T")
    steps.mask(visible)
    steps.project(given, None, "Take these as given")
    steps.score(attended.scores, divisor, "T·√d")
    steps.share(attended, is_masked=True)
    steps.mix(attended.outputs)
    return list(attended)


LEVELS = ((_whole_scores, 12), (_one_word, 17), (_masked, 20))  # Each with the columns that it needs.
