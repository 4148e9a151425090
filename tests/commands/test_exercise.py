"""As a learner: type into the worksheet, recalculate, and read the score."""

import re
import zipfile
from itertools import cycle

import ironcalc
import numpy as np
import openpyxl
import pytest
from openpyxl.cell import MergedCell
from openpyxl.utils import coordinate_to_tuple
from support import ENGINES, all_cells, assert_proved, close, named, recalculated, result_after, sweep, typed_into

import cellgrad
from cellgrad.commands.exercise.drawing import Paper, pose
from cellgrad.commands.exercise.topics import TOPICS
from cellgrad.layout.book import Book


def answers_of(result):
    return {(row.sheet, *coordinate_to_tuple(row.cell)): row.answer for row in result.table.itertuples()}


class Learner:
    """A worksheet held open in IronCalc, to try many fillings quickly. Its answers are in working order."""

    def __init__(self, topic, seed, folder, level=2):
        result = cellgrad.exercise(topic, seed=seed, level=level, output=folder)
        (self.worksheet, key), self.answers = result.files, answers_of(result)
        self.formulas = {cell: formula for cell, formula in all_cells(key).items() if cell in self.answers}
        self.shown = {
            cell: round(value, 3)
            for cell, value in all_cells(self.worksheet, values=True).items()
            if not isinstance(value, str)
        }
        self.problems = [[cell for cell in self.answers if cell[0] == f"Problem {number}"] for number in (1, 2, 3, 4)]
        self._model = ironcalc.load_from_xlsx(str(self.worksheet), "en", "UTC")
        self._sheets = openpyxl.load_workbook(self.worksheet, read_only=True).sheetnames

    def wrong(self, typed):
        """The cells typed in that get no tick."""
        for sheet, row, column in self.answers:
            self._model.clear_cell_contents(self._sheets.index(sheet), row, column)
        for (sheet, row, column), value in typed.items():
            self._model.set_user_input(self._sheets.index(sheet), row, column, str(value))
        self._model.evaluate()
        return {
            (sheet, row, column)
            for sheet, row, column in typed
            if self._model.get_cell_value(self._sheets.index(sheet), row, column + 1) != "✓"
        }

    def undefined(self):
        """The cells in which what was last typed gives #NUM!."""
        return {
            (sheet, row, column)
            for sheet, row, column in self.answers
            if self._model.get_cell_value(self._sheets.index(sheet), row, column) == "#NUM!"
        }


def effortless(learner, random):
    """Ways to fill a worksheet with no arithmetic, by name."""
    cells, fillings = list(learner.answers), {}
    for constant in (0, 1, 2, 0.5, -1, 0.001, 0.123, 1000, 1e9, 1e300):
        fillings[f"constant: {constant}"] = dict.fromkeys(cells, constant)
    for cell in random.permutation(len(cells))[:3]:
        fillings[f"one answer everywhere: {cell}"] = dict.fromkeys(cells, round(learner.answers[cells[cell]], 3))
    for order, ordered in {"working": cells, "reading": sorted(cells)}.items():
        for step in (1, 0.1, 0.01, 0.001):
            fillings[f"counting: by {step} in {order} order"] = {
                cell: step * count
                for problem in learner.problems
                for count, cell in enumerate((cell for cell in ordered if cell in problem), 1)
            }
        for pair in ((0, 1), (0, 0.5), (0.5, 0)):
            fillings[f"alternating: {pair} in {order} order"] = dict(zip(ordered, cycle(pair), strict=False))
    for scale in (0.0004, 0.002, 0.01, 0.05, 1):
        fillings[f"random: below {scale}"] = {cell: round(random.uniform(0, scale), 4) for cell in cells}
    for top in (2, 10):
        fillings[f"random whole: below {top}"] = {cell: int(random.integers(top)) for cell in cells}
    for place in range(len(learner.problems[-1])):
        chosen = [problem[place % len(problem)] for problem in learner.problems]
        other = dict.fromkeys(chosen, float(random.choice([0.5, 1, -1, 0.123])))
        fillings[f"zeros and one other: {place}"] = dict.fromkeys(cells, 0) | other
        fillings[f"zeros after blanks: {place}"] = {
            cell: 0 for problem in learner.problems for cell in problem[place % len(problem) :]
        }
    for name, (down, across) in {"left": (50, 1), "above": (1, 50), "nearest": (1, 1)}.items():
        for copies_answers in (False, True):
            typed = {}
            for cell in sorted(cells):
                numbers = learner.shown | typed if copies_answers else learner.shown
                distances = {
                    place: down * abs(place[1] - cell[1]) + across * abs(place[2] - cell[2])
                    for place in numbers
                    if place[0] == cell[0]
                }
                typed[cell] = numbers[min(distances, key=distances.get)]
            fillings[f"copying: {name}, {copies_answers}"] = typed
    fillings["copying: at random"] = {
        cell: random.choice([value for place, value in learner.shown.items() if place[0] == cell[0]]) for cell in cells
    }
    return fillings


def hints_on(learner):
    """By cell, as the Marking sheet has them for what was last typed."""
    sheet, found, problem = learner._sheets.index("Marking"), {}, ""
    for row in range(1, 150):
        first, hint = (learner._model.get_cell_value(sheet, row, column) for column in (2, 8))
        if str(first).startswith("Problem"):
            problem = first
        elif problem and hint not in (None, "", "hint"):
            found[problem, *coordinate_to_tuple(first)] = hint
    return found


SLIPS = {
    "a digit": lambda answer: round(answer + 0.1, 3),
    "the sign": lambda answer: round(-answer, 3),
    "zero": lambda _: 0,
    "one": lambda answer: 1 if abs(answer - 1) > 0.01 else 2,
}


@sweep("seed", range(3), quick=[0])
@sweep("topic", TOPICS, quick=["forward"])
def test_effortless_fillings_earn_little(tmp_path, topic, seed):
    learner = Learner(topic, seed, tmp_path)
    fillings = effortless(learner, np.random.default_rng(seed))
    shares = {name: (len(typed) - len(learner.wrong(typed))) / len(learner.answers) for name, typed in fillings.items()}
    assert {name: share for name, share in shares.items() if share > 0.15} == {}


@sweep("seed", range(3), quick=[0])
@sweep("topic", TOPICS, quick=["backpropagation"])
def test_a_slip_carried_through_costs_one_mark_wherever_it_stands(tmp_path, topic, seed):
    learner = Learner(topic, seed, tmp_path)
    rounded = {cell: f"=ROUND({formula[1:]},3)" for cell, formula in learner.formulas.items()}
    for place in range(len(learner.problems[-1])):
        chosen = [problem[place] for problem in learner.problems if place < len(problem)]
        for name, slip in SLIPS.items():
            slips = {cell: slip(learner.answers[cell]) for cell in chosen}
            for working in (learner.formulas, rounded):
                # A probability below 0 has no logarithm, so that slip cannot be carried through.
                assert learner.wrong(working | slips) - learner.undefined() == set(slips), name


@pytest.mark.parametrize("topic", ["forward", "backpropagation"])
def test_each_forgotten_activation_costs_one_mark(tmp_path, topic):
    learner = Learner(topic, 0, tmp_path)
    sums = {
        cell: "=" + formula.removeprefix("=1/(1+EXP(-").removesuffix("))")
        for cell, formula in learner.formulas.items()
        if "EXP" in formula
    }
    assert sums
    for slips in (sums, *({cell: formula} for cell, formula in sums.items())):
        assert learner.wrong(learner.formulas | slips) == set(slips)


@sweep("topic", TOPICS, quick=["descent"])
def test_three_wrong_digits_cost_three_marks(tmp_path, topic):
    learner, random = Learner(topic, 1, tmp_path), np.random.default_rng(0)
    last = learner.problems[-1]
    for _ in range(10):
        chosen = [last[place] for place in random.choice(len(last), 3, replace=False)]
        # Equal errors could cancel, and leave a right answer.
        slips = {
            cell: f"{learner.formulas[cell]}+{error}" for cell, error in zip(chosen, (0.1, 0.03, 0.007), strict=True)
        }
        assert learner.wrong(learner.formulas | slips) == set(slips)


@sweep("topic", TOPICS, quick=["batch"])
def test_later_answers_never_change_a_mark(tmp_path, topic):
    learner = Learner(topic, 2, tmp_path)
    last = learner.problems[-1]
    for count in range(1, len(last) + 1):
        assert learner.wrong({cell: learner.formulas[cell] for cell in last[:count]} | {last[0]: 0}) == {last[0]}


@pytest.mark.parametrize("engine", ENGINES)
def test_a_sum_across_answers_and_their_marks_is_not_circular(tmp_path, engine):
    learner = Learner("softmax", 0, tmp_path)
    ranged = {
        cell: re.sub(r"/\((\w+)\+\w+\+(\w+)\)", r"/SUM(\1:\2)", formula) for cell, formula in learner.formulas.items()
    }
    assert ranged != learner.formulas
    assert result_after(learner.worksheet, ranged, "score", engine) == [len(ranged)]


@pytest.mark.libreoffice
@pytest.mark.parametrize(("seed", "topic"), list(enumerate(TOPICS, 10)))
@pytest.mark.slow
def test_effortless_fillings_earn_little_in_libreoffice(tmp_path, topic, seed):
    learner = Learner(topic, seed, tmp_path)
    fillings = effortless(learner, np.random.default_rng(seed))
    names = ["constant: 0", "constant: 1", "constant: 1e+300", "random: below 0.002", "copying: left, True"]
    paths = [typed_into(learner.worksheet, fillings[name], tmp_path / f"{names.index(name)}.xlsx") for name in names]
    (score,) = named(learner.worksheet, "score")
    for name, marked in zip(names, recalculated(*paths, engine="libreoffice"), strict=True):
        assert marked.value(*score) <= 0.15 * len(learner.answers), name
        assert {marked.value(sheet, row, column + 1) for sheet, row, column in learner.answers} <= {"✓", "✗"}, name


@sweep("topic", TOPICS, quick=["nudge"])
def test_only_the_answer_cells_can_be_typed_in(tmp_path, topic):
    result = cellgrad.exercise(topic, output=tmp_path)
    worksheet, key = map(openpyxl.load_workbook, result.files)
    assert {(sheet.protection.sheet, sheet.protection.password) for sheet in worksheet} == {(True, None)}
    unlocked = {
        (sheet.title, cell.row, cell.column)
        for sheet in worksheet
        for row in sheet.iter_rows()
        for cell in row
        if not cell.protection.locked and not isinstance(cell, MergedCell)
    }
    assert unlocked == {*answers_of(result), *named(result.files[0], "name")}
    assert worksheet["Problem 1"]["B2"].value.startswith("Fill in")
    assert key["Problem 1"]["B2"].value.startswith("The yellow cells hold the answers")


@pytest.mark.parametrize("engine", ENGINES)
@sweep("topic", TOPICS, quick=["forward"])
def test_marking(tmp_path, topic, engine):
    result = cellgrad.exercise(topic, seed=3, output=tmp_path)
    (worksheet, key), answers = result.files, answers_of(result)
    formulas = {cell: formula for cell, formula in all_cells(key).items() if cell in answers}
    first = next(cell for cell in answers if cell[0] == "Problem 4")
    rounded = {cell: round(value, 3) for cell, value in answers.items()}
    slip = {first: rounded[first] + 0.1}
    attempts = {
        "empty": ({}, 0, 0),
        "rounded": (rounded, len(answers), 0),
        "formulas": (formulas, len(answers), 0),
        "formulas, each rounded": (
            {cell: f"=ROUND({formula[1:]},3)" for cell, formula in formulas.items()},
            len(answers),
            0,
        ),
        "a slip carried through": (formulas | slip, len(answers) - 1, 1),
        "a zero carried through": (formulas | {first: 0}, len(answers) - 1, 1),
        "a slip put right": (rounded | slip, len(answers) - 1, 1),
        "a digit out": (rounded | {first: rounded[first] + 0.002}, len(answers) - 1, 1),
        "one left blank": (rounded | {first: None}, len(answers) - 1, 0),
        "words": (rounded | {first: "no idea"}, len(answers) - 1, 1),
        "all words": (dict.fromkeys(answers, "?"), 0, len(answers)),
    }
    paths = [typed_into(worksheet, typed, tmp_path / f"{name}.xlsx") for name, (typed, _, _) in attempts.items()]
    (score,), scores = named(worksheet, "score"), {}
    for name, marked in zip(attempts, recalculated(*paths, engine=engine), strict=True):
        marks = [marked.value(sheet, row, column + 1) for sheet, row, column in answers]
        assert marked.value(*score) == marks.count("✓")
        assert not [value for sheet in marked.values for value in sheet if str(value).startswith("#")], name
        scores[name] = (marks.count("✓"), marks.count("✗"))
    assert scores == {name: (right, wrong) for name, (_, right, wrong) in attempts.items()}
    assert_proved(worksheet, key)


@pytest.mark.parametrize("topic", TOPICS)
def test_the_worksheet_rises_from_one_blank_and_holds_no_answer(tmp_path, topic):
    result = cellgrad.exercise(topic, seed=5, output=tmp_path)
    (worksheet, key), answers = result.files, answers_of(result)
    counts = list(result.table.groupby("sheet").size())
    assert counts == sorted(set(counts))
    assert counts[0] == 1
    shown, worked = all_cells(worksheet, values=True), all_cells(key, values=True)
    for cell, answer in answers.items():
        assert cell not in shown
        assert worked[cell] == answer
        assert (
            min(
                abs(value - answer)
                for place, value in shown.items()
                if place[0] == cell[0] and not isinstance(value, str)
            )
            > 0.001
        )
    for book in map(openpyxl.load_workbook, result.files):
        assert {(sheet.sheet_state, sheet.page_setup.fitToWidth, sheet.page_setup.fitToHeight) for sheet in book} == {
            ("visible", 1, 1)
        }
    assert not [name for name in zipfile.ZipFile(worksheet).namelist() if "chart" in name or "comment" in name]


@sweep("topic", TOPICS, quick=["forward"])
def test_no_problem_is_degenerate(topic):
    worksheets = set()
    for seed in range(200):
        problems = pose(Book(""), Paper(topic, seed), {})
        values = np.array([blank.value for problem in problems for blank in problem.questions.blanks])
        assert np.abs(values).min() >= 0.005
        assert np.diff(np.sort(values)).min() > 0.001
        assert np.abs(values).max() < 10_000
        worksheets.add(tuple(values))
    assert len(worksheets) == 200


def test_count_writes_different_pairs_that_their_seeds_repeat(tmp_path):
    files = cellgrad.exercise("softmax", seed=7, count=3, output=tmp_path / "class").files
    assert len({path.read_bytes() for path in files}) == 6
    assert cellgrad.exercise("softmax", seed=9).to_excel(tmp_path)[0].read_bytes() == files[4].read_bytes()


OTHER_LEVELS = [(topic, level) for topic in TOPICS for level in (1, 3)]


def test_the_usual_level_keeps_its_problems():
    assert cellgrad.exercise("forward").table.answer.round(3).tolist()[:3] == [5.115, 0.454, 0.298]


@sweep(("topic", "level"), OTHER_LEVELS, quick=slice(2))
def test_the_other_levels_mark_themselves(tmp_path, topic, level):
    learner = Learner(topic, 0, tmp_path, level)
    assert learner.wrong({cell: round(answer, 3) for cell, answer in learner.answers.items()}) == set()
    for cell in learner.problems[-1]:
        assert learner.wrong(learner.formulas | {cell: learner.answers[cell] + 0.3}) == {cell}
    fillings = effortless(learner, np.random.default_rng(0))
    shares = {name: (len(typed) - len(learner.wrong(typed))) / len(learner.answers) for name, typed in fillings.items()}
    assert {name: share for name, share in shares.items() if share > 0.3} == {}
    assert_proved(*tmp_path.iterdir())


@sweep("topic", TOPICS, quick=["forward"])
def test_the_first_level_can_be_done_in_the_head(topic):
    table = cellgrad.exercise(topic, level=1, count=10).table
    assert table.answer.abs().between(0.005, 50).all()
    if topic != "softmax":  # Its exponentials need a calculator at any level.
        assert table.answer.tolist() == close(table.answer.round(1).tolist())


@sweep("topic", ["forward", "nudge", "backpropagation", "softmax"], quick=["forward"])
def test_the_third_level_has_a_unit_that_is_off_and_a_diagram_without_answers(tmp_path, topic):
    result = cellgrad.exercise(topic, level=3, output=tmp_path)
    assert 0 in result.table.answer.tolist()
    book = openpyxl.load_workbook(result.files[0])
    assert [len(book[f"Problem {number}"]._charts) for number in (1, 2, 3, 4)] == [1] * 4
    labels = [formula for cell, formula in all_cells(result.files[0]).items() if cell[0] == "Diagrams"]
    read = re.findall(r"'(Problem \d)'!\$?([A-Z]+)\$?(\d+)", " ".join(map(str, labels)))
    assert {book[sheet][column + row].data_type for sheet, column, row in read} == {"n"}
    assert None not in {book[sheet][column + row].value for sheet, column, row in read}


@pytest.mark.parametrize("level", [1, 2, 3])
@sweep("topic", TOPICS, quick=["softmax"])
def test_a_test_has_nothing_to_read_an_answer_from(tmp_path, topic, level):
    result = cellgrad.exercise(topic, level=level, no_marks=True, output=tmp_path)
    answers, worksheet = answers_of(result), result.files[0]
    cells, values = all_cells(worksheet), all_cells(worksheet, values=True)
    assert not cells.keys() & answers.keys()
    assert not [value for value in cells.values() if re.search("[✓✗]|ABS", str(value))]
    # The only formulas beside the questions wait for the learner's own answers.
    assert not [cell for cell in values if cell[0].startswith("Problem") and str(cells[cell]).startswith("=")]
    assert answers.items() <= all_cells(result.files[1], values=True).items()
    assert list(answers.values()) != cellgrad.exercise(topic, level=level).table.answer.tolist()


def test_keys_go_to_their_own_folder_and_no_kind_replaces_another(tmp_path):
    for level in (1, 2, 3):
        for no_marks in (False, True):
            cellgrad.exercise(
                "forward", level=level, no_marks=no_marks, output=tmp_path / "out", keys=tmp_path / "keys"
            )
    for folder, ending in (("out", "worksheet"), ("keys", "key")):
        assert [path.stem.split()[-1] for path in (tmp_path / folder).iterdir()] == [ending] * 6


def test_a_key_that_may_not_be_replaced_stops_the_worksheet_too(tmp_path):
    (tmp_path / "forward 0 key.xlsx").write_text("mine")
    with pytest.raises(cellgrad.InputError, match="left alone"):
        cellgrad.exercise("forward", output=tmp_path / "out", keys=tmp_path)
    assert not list((tmp_path / "out").iterdir())


@sweep(
    ("topic", "level", "step", "slip", "hint"),
    [
        ("forward", 2, r"^=(1/\(1\+EXP.*)", r"=-\1", "Check the sign."),
        ("forward", 2, r"^=1/\(1\+EXP\(-(\w+)\)\)", r"=\1", "Apply the activation."),
        ("forward", 2, r"EXP\(-", "EXP(", "each plus and minus"),
        ("forward", 2, r"^=(1/\(1\+EXP.*)", r"=ROUND(\1,1)", "decimal places"),
        ("forward", 2, r"^=(1/\(1\+EXP.*)", r"=ROUND(\1,3)*1000", "thousands mark"),
        ("forward", 2, r"^=(1/\(1\+EXP.*)", "no idea", "Give a number."),
        ("forward", 2, r"^=(1/\(1\+EXP.*)", "77", "Work it again"),
        ("forward", 2, r"\^2$", "", "square"),
        ("forward", 3, r"(\*[$\w]+)\+[$\w]+$", r"\1", "Add “bias” too."),
        ("forward", 3, r"^=MAX\((\w+),0\)", r"=\1", "ReLU"),
        ("backpropagation", 2, r"\*(\w+)\*\(1-\1\)", "", "activation's slope"),
        ("backpropagation", 2, r"^=2\*", "=", "Multiply by 2."),
        ("backpropagation", 3, r"\*\(\w+>0\)", "", "activation's slope"),
        ("descent", 2, r"^=(\(\w+-\w+\))/[$\w]+$", r"=\1", "Divide by “nudge”."),
        ("softmax", 2, r"LN\(", "LOG10(", "natural logarithm"),
    ],
    quick=slice(0, None, 4),
)
def test_a_usual_slip_gets_its_hint(tmp_path, topic, level, step, slip, hint):
    learner, hints = Learner(topic, 0, tmp_path, level), []
    for cell in learner.problems[-1]:
        typed = learner.formulas | {cell: re.sub(step, slip, learner.formulas[cell])}
        wrong = learner.wrong(typed)
        assert hints_on(learner).keys() == wrong
        for _ in wrong:
            hints.append(hints_on(learner)[cell])
            assert hints[-1] in learner._model.get_cell_value(learner._sheets.index(cell[0]), 4, 2)
    assert hints
    assert [found for found in hints if hint not in found] == []


@pytest.mark.parametrize("engine", ENGINES)
def test_a_number_kept_as_text_is_read_and_carried_on(tmp_path, engine):
    result = cellgrad.exercise("nudge", output=tmp_path)
    typed = {cell: f" {answer:.3f}".replace(".", ",").replace("-", "−") for cell, answer in answers_of(result).items()}
    assert result_after(result.files[0], typed, "score", engine) == [len(typed)]


@sweep("seed", range(4), quick=slice(1))
def test_at_level_1_the_same_slip_in_both_sums_costs_two_marks(tmp_path, seed):
    learner = Learner("backpropagation", seed, tmp_path, 1)
    slips = {cell: -learner.answers[cell] for cell in learner.problems[-1][:2]}
    assert learner.wrong(learner.formulas | slips) == set(slips)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_test_carries_a_decimal_comma_on(tmp_path, engine):
    result = cellgrad.exercise("descent", no_marks=True, output=tmp_path)
    answers = answers_of(result)
    commas = {cell: f"{answer:.3f}".replace(".", ",") for cell, answer in answers.items()}
    points = {cell: round(answer, 3) for cell, answer in answers.items()}
    paths = [typed_into(result.files[0], typed, tmp_path / f"{at}.xlsx") for at, typed in enumerate((commas, points))]
    with_commas, with_points = recalculated(*paths, engine=engine)
    assert with_commas.values[4] == close(list(with_points.values[4]))
    assert {type(value) for value in with_commas.values[4]} == {float}
