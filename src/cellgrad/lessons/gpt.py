"""A trained GPT that sorts six letters. The task is the demo of Andrej Karpathy's minGPT."""

from collections.abc import Sequence

import numpy as np

from cellgrad.engine import operations
from cellgrad.engine.functions import if_error, quote, text
from cellgrad.engine.symbols import Array, Input, apply, copy_of
from cellgrad.layout import theme
from cellgrad.layout.addresses import Area
from cellgrad.layout.book import Book
from cellgrad.layout.lesson_page import LessonPage
from cellgrad.layout.page import LEFT, Told
from cellgrad.layout.rules import Rank, Rule, shade_unknown
from cellgrad.layout.sheet import Block, Condition
from cellgrad.layout.tables import Column
from cellgrad.lessons.gpt_weights import LENGTH, LETTERS, stored_weights
from cellgrad.lessons.gpt_workings import POSITIONS, draw_weights, draw_workings, grey_out_the_future
from cellgrad.maths.gpt import HEADS, GptPass, GptWeights, generate

PROMPT = "CBABBC"
_MAPS = [LEFT + 1 + head * (POSITIONS + 1) for head in range(HEADS)]  # The first column of each head's map.
_CHOICE = _MAPS[-1] + POSITIONS + 1
_TYPING, _FIRST_STEP = 5, 9  # Rows.


def _letters(tokens: Array) -> Array:
    return np.where(tokens == 0, "A", np.where(tokens == 1, "B", "C"))


def _outcome(tokens: Array, written: Array, answer: Array, probabilities: Array) -> Array:
    # The number of As and the total fix how many there are of each letter.
    has_the_letters = (np.sum(tokens == 0) == np.sum(written == 0)) & (np.sum(tokens) == np.sum(written))
    is_sorted = has_the_letters & np.all(written[:-1] <= written[1:])
    return text(
        np.where(is_sorted, theme.RIGHT_MARK, theme.WRONG_MARK),
        " It writes ",
        *answer,
        np.where(is_sorted, ", which is", ", which is not"),
        " the prompt in order. The least sure of those letters has a probability of ",
        quote(np.min(np.max(probabilities, axis=-1)), 4),
        ".",
    )


def _draw_prompt(book: Book, page: LessonPage, prompt: Array, answer: Array) -> None:
    sheet, row, across = page.sheet, np.full(LENGTH, _TYPING), np.arange(LENGTH)
    page.heading(_TYPING - 1, LEFT, POSITIONS + 1, "Type six letters, each A, B or C")
    typed = page.place(Column("prompt", prompt), row, _MAPS[0] + across)
    typed.style = typed.style.but(size=20, bold=True)
    page.heading(_TYPING - 1, _MAPS[1], page.right - _MAPS[1] + 1, "It writes them in order, one at a time")
    shown = page.place(Column("answer", answer, theme.ANSWER), row, _MAPS[1] + across)
    shown.instead = "cause"
    sheet.conditions.append(Condition([shown.area()], "LEN({cell})>1", "alarm"))
    sheet.heights |= {_TYPING - 1: 26, _TYPING: 38, _TYPING + 1: 30}
    _watch(book, typed)
    book.workbook.define("prompt", prompt)
    book.workbook.define("answer", answer)


def _watch(book: Book, typed: Block) -> None:
    prompt, sheet = typed.symbol, typed.sheet
    # Unlike MATCH and COUNTIF, = takes neither * nor ? for a letter. It ignores case.
    is_known = np.any(np.stack([np.stack([cell == letter for letter in LETTERS]) for cell in prompt]), axis=-1)
    message = "A cell of the prompt is empty or holds an unknown label. Type one letter in each: A, B or C."
    book.checks.rules.append(Rule([prompt], np.all(is_known, axis=0), Rank.VALUE, "bad letter", message))
    shade_unknown(typed, LETTERS)
    around = sheet.region(typed.area()._replace(left=LEFT, right=_MAPS[1] - 1))
    filled = apply(operations.COUNT_FILLED, around, value=np.array(LENGTH))
    message = "Something was added beside the prompt, and this GPT reads only six letters. Undo that."
    book.checks.rules.append(Rule([prompt], filled <= LENGTH, Rank.SHAPE, "too long", message))


def _tell_by_step(page: LessonPage, steps: Array) -> None:
    """In the terminal, the block just placed gets a line for each step."""
    (((label,), block),) = page.story.pop().blocks
    page.story.append(Told(blocks=[([f"{label}, step {step + 1}" for step in steps], block)]))


def _draw_steps(page: LessonPage, passes: Sequence[GptPass], read: Array, probabilities: Array, answer: Array) -> None:
    """A row for each letter written: where each head looked, and what came of it."""
    sheet, top, bottom = page.sheet, _FIRST_STEP, _FIRST_STEP + LENGTH - 1
    sheet.write(top - 1, LEFT, "step", theme.SUBHEADER)
    for step in range(LENGTH):
        sheet.write(top + step, LEFT, str(step + 1), theme.SUBHEADER)
        sheet.heights[top + step] = 26
    steps, positions = np.nonzero(np.tri(LENGTH, POSITIONS, LENGTH - 1))
    for head, left in enumerate(_MAPS):
        page.heading(top - 3, left, POSITIONS, f"Where head {head + 1} looks", numbered=False)
        sheet.write(top - 2, left, "the prompt", theme.SUBHEADER, LENGTH)
        sheet.write(top - 2, left + LENGTH, "its own letters, fed back", theme.SUBHEADER, POSITIONS - LENGTH)
        sheet.put(read, top - 1, left + np.arange(POSITIONS), theme.HEADER.but(size=12))
        attention = np.concatenate([one.heads.weights[head, 0] for one in passes])
        page.place(Column("attention", attention, decimals=2), top + steps, left + positions).framed = False
        _tell_by_step(page, steps)
        grey_out_the_future(page, top, left)
        sheet.highlights.append((Area(top, left, bottom, left + POSITIONS - 1), "tint"))
    page.heading(top - 3, _CHOICE, len(LETTERS) + 1, "What comes next", numbered=False)
    sheet.write(top - 2, _CHOICE, "probability of", theme.SUBHEADER, len(LETTERS))
    sheet.write(top - 2, page.right, "so it writes", theme.SUBHEADER, rows=2)
    for offset, letter in enumerate(LETTERS):
        sheet.write(top - 1, _CHOICE + offset, letter, theme.HEADER.but(size=12))
    chances = page.framed(Column("probabilities", probabilities, decimals=2), top, _CHOICE, len(LETTERS))
    _tell_by_step(page, np.repeat(np.arange(LENGTH), len(LETTERS)))
    sheet.highlights.append((chances.area(), "count"))
    page.framed(Column("it writes", copy_of(answer), theme.RESULT.but(size=14)), top, page.right, 1)
    page.skip_to(bottom + 1)
    sheet.heights[bottom + 1] = 8
    page.notes(
        [
            "A row of a map adds up to 1: it is how a head shares its attention among the letters so far. "
            "Grey is the causal mask, since those letters are not yet written. Workings has every formula."
        ]
    )


def draw(book: Book) -> None:
    prompt, weights = Input(list(PROMPT)), GptWeights(*map(Input, stored_weights()))
    tokens = np.where(prompt == "A", 0, np.where(prompt == "B", 1, 2))
    passes, choices = generate(weights, tokens, LENGTH)
    written, probabilities = np.concatenate(choices), np.concatenate([one.probabilities for one in passes])
    answer = if_error(_letters(written), "error")  # A weight that is typed over can make an exponential overflow.
    read = np.concatenate([prompt, answer[:-1]])

    sentence = (
        "No formula here sorts. A small transformer gives the probability of each next letter, "
        "and the likeliest is written and fed back in, much as in a chatbot."
    )
    page = book.lesson("Sort", "A GPT that sorts", sentence, _CHOICE + len(LETTERS) + 1 - LEFT, zoom=90, column_width=6)
    draw_workings(book, passes, read, choices)
    _draw_prompt(book, page, prompt, answer)
    _draw_steps(page, passes, read, probabilities, answer)
    outcome = _outcome(passes[0].tokens, written, answer, probabilities)
    page.conclude(
        outcome,
        f"at step 1, head 1 picks out the A. Take it away: type C in {page.cells(prompt[PROMPT.index('A')])}. "
        "Where does that head look now, and what is written first?",
    )
    draw_weights(book, weights, copy_of(outcome))
