"""The answers of `exercise attention`, worked again from the numbers that the worksheet shows."""

import numpy as np
import pytest
from support import all_cells, close

import cellgrad


def given(cells, label, rows, columns=2):
    _, top, left = next(cell for cell, value in cells.items() if (cell[0], value) == ("Problem 4", label))
    top += 1 + (columns > 1)
    return np.array(
        [[cells["Problem 4", top + down, left + across] for across in range(columns)] for down in range(rows)]
    )


@pytest.mark.parametrize("level", [1, 2, 3])
def test_the_last_problem_is_all_of_attention(tmp_path, level):
    result = cellgrad.exercise("attention", level=level, no_marks=True, output=tmp_path)
    cells = all_cells(result.files[0], values=True)
    if level == 3:
        queries, keys, values = (given(cells, label, 3) for label in ("queries Q", "keys K", "values V"))
        scores = queries @ keys.T / (given(cells, "temperature T", 1, 1) * 2**0.5)
        raised = np.tril(np.exp(scores))
        steps = [scores]
    else:
        words = given(cells, "embeddings X", 3)
        query, keys = words[2:] @ given(cells, "Wq", 2), words @ given(cells, "Wk", 2)
        steps = [query, keys, query @ keys.T]
    if level == 2:
        values, scores = words @ given(cells, "Wv", 2), steps.pop() / 2**0.5
        raised = np.exp(scores)
        steps += [values, scores]
    if level > 1:
        weights = raised / raised.sum(axis=1, keepdims=True)
        steps += [raised, weights, weights @ values]
    answers = result.table.query("sheet == 'Problem 4'").answer
    assert answers.tolist() == close(np.concatenate(steps, axis=None).tolist())
