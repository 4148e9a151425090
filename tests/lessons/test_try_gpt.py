"""Each "Try this" of GPT.xlsx, typed in and recalculated, and other things that people will type."""

import random

import numpy as np
import pytest
from support import ENGINES, all_cells, named, recalculated, stored, typed_into
from trying import tries

ANSWER, HEAD_1_AT_STEP_1 = "O5:T5", "C9:H9"


@pytest.fixture
def after(built, tmp_path):
    """For each prompt, the answer's cells and the sentence above them."""
    path = built / "GPT.xlsx"
    cells, answer = named(path, "prompt"), named(path, "answer")

    def typing(*prompts, others=(), engine="ironcalc"):
        copies = [
            typed_into(path, dict(zip(cells, prompt, strict=True)) | dict(others), tmp_path / f"{number}.xlsx")
            for number, prompt in enumerate(prompts)
        ]
        results = recalculated(*copies, engine=engine)
        return [([result.value(*cell) for cell in answer], result.value("Sort", 3, 2)) for result in results]

    return typing


@tries("GPT.xlsx", "Sort")
def test_with_no_a_the_first_head_turns_to_the_bs(lesson):
    before, seen = lesson.before, lesson.after("C")
    assert before.area(HEAD_1_AT_STEP_1)[0, 2] == pytest.approx(0.74, abs=0.005)
    assert seen.area(HEAD_1_AT_STEP_1)[0, [1, 3, 4]].sum() == pytest.approx(0.91, abs=0.005)
    assert ["".join(one.area(ANSWER)[0]) for one in (before, seen)] == ["ABBBCC", "BBBCCC"]
    assert seen.outcome.startswith("✓ It writes BBBCCC, which is the prompt in order.")


@tries("GPT.xlsx", "Weights")
def test_without_attention_every_prompt_gets_one_answer(lesson, after):
    assert lesson.after(0).outcome.startswith("✗")
    (address,) = lesson.addresses
    assert address == "S12:V15"
    zeros = {("Weights", row, column): 0 for row in range(12, 16) for column in range(19, 23)}
    found = ["".join(letters) for letters, _ in after("CBABBC", "AAAAAC", "AAAAAB", "CCCCCA", others=zeros)]
    assert found == ["AAABBC"] * 4


@pytest.mark.parametrize("engine", ENGINES)
def test_typed_prompts_are_sorted_in_either_case(after, engine):
    seeded = random.Random(engine)
    prompts = ["AAAAAA", "CCCCCA", "cAbbaB", *("".join(seeded.choices("ABC", k=6)) for _ in range(7))]
    for prompt, (letters, outcome) in zip(prompts, after(*prompts, engine=engine), strict=True):
        assert letters == sorted(prompt.upper())
        assert outcome.startswith("✓")


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_anything_else_gets_words(after, engine):
    slips = [None, "D", "*", "?", "AB", "A ", "Á", 0, "=1/0"]
    for letters, outcome in after(*([*"AB", slip, *"CCC"] for slip in slips), engine=engine):
        assert letters == ["bad letter"] * 6
        assert outcome.endswith("Type one letter in each: A, B or C.")


def test_a_seventh_letter_gets_words(after):
    ((letters, outcome),) = after("CBABBC", others={("Sort", 5, 9): "A"})
    assert letters == ["too long"] * 6
    assert "only six letters" in outcome


@pytest.mark.parametrize("engine", ENGINES)
def test_a_weight_that_overflows_gets_words(after, engine):
    ((letters, outcome),) = after("CBABBC", others={("Weights", 12, 29): -1e6, ("Weights", 12, 30): 1e6}, engine=engine)
    assert letters == ["error"] * 6
    assert "too large" in outcome


def test_the_file_is_small_and_its_maps_are_causal(built):
    path = built / "GPT.xlsx"
    assert path.stat().st_size < 1e6
    assert stored(path, "answer") == sorted(stored(path, "prompt"))
    values = all_cells(path, values=True)
    for left in (3, 15):
        shares = np.array(
            [[values.get(("Sort", 9 + step, left + place)) or 0 for place in range(11)] for step in range(6)]
        )
        assert shares.sum(axis=1) == pytest.approx(1)
        assert ((shares > 0) == np.tri(6, 11, 5)).all()
