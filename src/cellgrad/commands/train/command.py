"""`train`: a dense network that learns a user's table, in formulas."""

import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, overload

import numpy as np

from cellgrad.commands.options import (
    blow_up_message,
    check_weights,
    checked_rate,
    checked_seed,
    choose_loss,
    choose_optimizer,
    dropout_rates,
    hidden_activations,
    hidden_sizes,
    number,
    whole,
    working_rate,
)
from cellgrad.commands.results import WorkbookResult, aligned, frame, progress_bar
from cellgrad.commands.train import plan as planning
from cellgrad.commands.train.data_sheets import answers
from cellgrad.commands.train.defaults import default_batch_size, default_epochs, default_l2, default_rate
from cellgrad.commands.train.encoding import Labels
from cellgrad.commands.train.giveaways import giveaways
from cellgrad.commands.train.predicting import FAR_OUT, Answers, answers_to, as_model
from cellgrad.commands.train.recorded_workbook import recorded_workbook
from cellgrad.commands.train.run import TrainingPlan, TrainingRun
from cellgrad.commands.train.size import MAX_FORMULAS, cases_that_fit, epochs_that_fit
from cellgrad.commands.train.workbook import training_workbook
from cellgrad.engine.symbols import Array, value_of
from cellgrad.errors import InputError
from cellgrad.importers.model import Model
from cellgrad.layout.book import Book
from cellgrad.layout.charts import sample
from cellgrad.maths.activations import ACTIVATIONS
from cellgrad.maths.network import Network
from cellgrad.views.history import network_facts
from cellgrad.views.training_tables import weight_names
from cellgrad.xlsx.files import Destination, PathLike, check_destination

if TYPE_CHECKING:
    import pandas as pd

    from cellgrad.readers.cases import Rows
    from cellgrad.readers.dataset import Dataset, Reading, Source

_PRINTED_EPOCHS, _PRINTED_ANSWERS = 10, 20
_TRIAL_STEPS, _FEWEST_TRIAL_STEPS, _TRIAL_PRODUCTS = 2000, 20, 10**9


def _run(plan: TrainingPlan, record: bool, steps: int | None = None) -> TrainingRun:
    with progress_bar("Training", plan.epochs * (plan.steps_per_epoch + 1)) as progress:
        return TrainingRun(plan, record, steps, progress)


def _trial_steps(plan: TrainingPlan, blown_up_at: int) -> int | None:
    """How far another rate is tried, if not to the end. The news of a blow-up does not wait for a long run."""
    affordable = min(_TRIAL_PRODUCTS // (plan.network.parameter_count * plan.batch_size), _TRIAL_STEPS)
    steps = max(affordable, _FEWEST_TRIAL_STEPS, 2 * blown_up_at)
    return steps if steps < plan.epochs * plan.steps_per_epoch else None


def _read_new(source: "Source", dataset: "Dataset", reading: "Reading") -> "Rows":
    from cellgrad.readers.cases import read_cases

    wanted = [(column.name, column.labels, "any hole is filled") for column in dataset.features]
    try:
        return read_cases(source, wanted, reading, by_name=True)
    except InputError as error:  # There are two tables, and a row's number does not say which.
        raise InputError(f"In the rows to predict: {error}") from None


def _checked_limit(max_formulas: int) -> int:
    return whole("max-formulas", max_formulas, 1, 10**12)


def _plain(score: Array | None) -> float | None:
    return None if score is None else float(value_of(score))


class Training(WorkbookResult):
    """A trained network. If the run `diverged`, its scores are None and it has no tables."""

    def __init__(self, plan: TrainingPlan, record: bool, max_formulas: int, new: "Rows | None") -> None:
        self._plan, self._max_formulas = plan, max_formulas
        self._trained = trained = _run(plan, record)
        self.task = "classification" if trained.is_classification else "regression"
        self.rows, self.features = plan.dataset.rows_read, [column.name for column in plan.dataset.features]
        self.giveaways = giveaways(plan.dataset)
        self.diverged_at = trained.blown_up_at()
        self.diverged, self.passed = self.diverged_at is not None, self.diverged_at is None
        self.suggested_rate: float | None = None
        measure = "accuracy" if trained.is_classification else "r2"
        self.scores: dict[str, float | None] = dict.fromkeys(
            ("final_loss", "validation_loss", f"train_{measure}", f"validation_{measure}")
        )
        self._history: dict[str, Any] = {}
        if self.diverged_at:
            steps = _trial_steps(plan, self.diverged_at)

            def works(rate: float) -> bool:
                trial = plan._replace(settings={**plan.settings, "learning_rate": rate})
                return not _run(trial, False, steps).blown_up_at()

            self.suggested_rate = working_rate(
                min(plan.settings["learning_rate"] / 2, plan.optimizer.brisk_rate), works
            )
        else:
            stopping = trained.loop.ends.stopping
            epochs = int(value_of(stopping.running).sum()) + 1 if stopping else plan.epochs
            self._history = {name: value_of(symbol)[:epochs] for name, symbol in trained.loop.history().items()}
            self.scores |= {
                "final_loss": _plain(trained.final_loss),
                f"train_{measure}": _plain(trained.score(trained.training)),
            }
            if len(plan.held_out):
                self.scores["validation_loss"] = float(self._history["validation_loss"][-1])
                self.scores[f"validation_{measure}"] = _plain(trained.score(trained.held_out))
        self.final_loss = self.scores["final_loss"]
        self._new = new
        self.epochs = len(self._history.get("loss", ()))

    def _result(self) -> TrainingRun:
        if self.diverged:
            raise InputError(self._ending())
        return self._trained

    @property
    def table(self) -> "pd.DataFrame":
        """A row per epoch."""
        return frame({"epoch": np.arange(1, self.epochs + 1), **self._history})

    @property
    def weights(self) -> "pd.DataFrame":
        """The trained weights, which act on scaled inputs."""
        trained = self._result()
        return frame({"weight": weight_names(trained.names), "value": value_of(trained.weights)})

    @property
    def predictions(self) -> "pd.DataFrame":
        """Each row's actual and predicted value, in the data's own units and labels."""
        trained = self._result()
        values = [value_of(symbol) for symbol in answers(trained)]
        if isinstance(trained.target, Labels):
            values = [frame(trained.target.classes)[0].to_numpy()[classes.astype(int) - 1] for classes in values]
        back = np.argsort(trained.split.order)
        return frame(
            {
                "row": self._plan.dataset.row_numbers,
                "held_out": trained.split.flags.value == 0,
                "actual": values[0][back],
                "predicted": values[1][back],
            }
        )

    def predict(
        self,
        rows: "Source",
        *,
        sheet: str | int | None = None,
        decimal: Literal[".", ","] | None = None,
        encoding: str | None = None,
    ) -> "pd.Series[Any]":
        """The answer for each row of a table file or a DataFrame, whose columns are matched by name."""
        from cellgrad.readers.tables import Reading

        new = _read_new(rows, self._plan.dataset, Reading(sheet, decimal, encoding))
        found = frame(
            {self._plan.dataset.target.name: answers_to(self._result().model(), new.values).predicted},
            index=new.numbers,
        ).iloc[:, 0]
        return found if isinstance(rows, str | os.PathLike) else found.set_axis(rows.index[new.numbers - 1])

    def as_model(self) -> Model:
        """For `export`."""
        return as_model(self._result().model())

    @cached_property
    def _answers(self) -> tuple[Answers, Answers]:
        """To the rows that have no target, and to the new ones."""
        none = self._plan.dataset.unanswered[:0]
        rows = (
            (none, none) if self.diverged else (self._plan.dataset.unanswered, self._new.values if self._new else none)
        )
        return answers_to(self._trained.model(), rows[0]), answers_to(self._trained.model(), rows[1])

    def _cases(self) -> Array:
        """Those that Predict opens on."""
        rows = [self._new.values.astype(object)] if self._new else []
        return np.concatenate([*rows, self._plan.dataset.unanswered])[: cases_that_fit(self._plan)]

    def _printed_answers(self) -> Iterator[str]:
        dataset, shown = self._plan.dataset, 0
        titles = (f"Rows with no {dataset.target.name!r}", "New rows")
        for title, numbers, given in zip(
            titles, (dataset.unanswered_rows, self._new.numbers if self._new else ()), self._answers, strict=True
        ):
            if count := len(given.predicted):
                shown += count
                rows = [
                    [
                        str(row),
                        "unknown label" if answer is None else answer if isinstance(answer, str) else f"{answer:.6g}",
                        "" if sure is None else f"{sure:.3f}",
                        FAR_OUT * is_far_out,
                    ]
                    for row, answer, sure, is_far_out in islice(zip(numbers, *given, strict=True), _PRINTED_ANSWERS)
                ]
                header = ["row", "predicted", "probability" * any(given.probabilities), ""]
                yield f"\n{title}:\n{aligned([header, *rows])}"
                yield from [f"… and {count - len(rows):,} more, which --json lists."] * (count > len(rows))
        if self.files and shown > (fitting := cases_that_fit(self._plan)):
            yield f"Predict holds the first {fitting:,} of those rows."

    def summary(self) -> dict[str, Any]:
        unanswered, new = self._answers
        plan, dataset = self._plan, self._plan.dataset
        data = {
            "target": dataset.target.name,
            "classes": dataset.target.labels,
            "left_out": dataset.left_out,
            "dropped": dataset.dropped,
            "filled": dataset.filled,
            "giveaways": self.giveaways,
            "notes": self._notes(),
        }
        network = {
            "layers": plan.network.sizes,
            "parameters": plan.network.parameter_count,
            "loss": plan.loss.name,
            "optimizer": plan.optimizer.name,
        }
        run = {
            name: getattr(self, name)
            for name in ("task", "rows", "features", "epochs", "diverged", "diverged_at", "suggested_rate")
        }
        return {
            **self.scores,
            **run,
            **data,
            **network,
            "learning_rate": plan.settings["learning_rate"],
            "batch_size": plan.batch_size,
            "l2": plan.settings["l2"],
            "predictions": new.predicted if self._new else None,
            "probabilities": new.probabilities if self._new else None,
            "unanswered": [
                {"row": row, "predicted": answer}
                for row, answer in zip(dataset.unanswered_rows.tolist(), unanswered.predicted, strict=False)
            ],
            "live": self._fits(self._max_formulas),
            "files": list(map(str, self.files)),
        }

    def _ending(self) -> str:
        if not (step := self.diverged_at):
            return ""
        rate = self._plan.settings["learning_rate"]
        return blow_up_message(step, rate, self.suggested_rate, _trial_steps(self._plan, step))

    def _opening(self) -> str:
        plan, target = self._plan, self._plan.dataset.target
        task = (
            f"Classification of {target.name} into {len(target.labels)} classes"
            if target.labels
            else f"Regression on {target.name}"
        )
        return (
            f"{task}: {self.rows:,} rows read, {len(plan.training):,} to train on and {len(plan.held_out):,} held out."
        )

    def _notes(self) -> list[str]:
        """What was done to the data, and what to beware of."""
        dataset = self._plan.dataset
        notes = list(dataset.notes)
        for reason in dict.fromkeys(dataset.left_out.values()):
            names = [repr(name) for name, its_reason in dataset.left_out.items() if its_reason == reason]
            notes.append(f"Left out {', '.join(names)}: {reason}.")
        return notes + [
            f"The column {name!r} gives {dataset.target.name!r} away all by itself. "
            "If it would not be known when predicting, leave it out with --exclude."
            for name in self.giveaways
        ]

    def _fits(self, max_formulas: int) -> bool:
        """Whether every step fits in formulas, as far as the run goes before any blow-up."""
        plan, last_step = self._plan, self._trained.first_absurd_step()
        epochs = -(-last_step // plan.steps_per_epoch) if last_step else plan.epochs
        return epochs <= epochs_that_fit(plan, max_formulas)

    def __str__(self) -> str:
        plan = self._plan
        lines = [self._opening(), f"Features: {', '.join(self.features)}", *self._notes()]
        facts, penalty = network_facts(plan.network), f", L2 of {plan.settings['l2']:g}" * bool(plan.settings["l2"])
        lines.append(
            f"Network: {facts['layers']} ({facts['activations']}), {plan.loss.name}, "
            f"{plan.optimizer.name} at {plan.settings['learning_rate']:g}, batches of {plan.batch_size}{penalty}\n"
        )
        if self.diverged:
            lines.append(self._ending())
        else:
            rows = [
                [str(epoch + 1), *(f"{values[epoch]:.4f}" for values in self._history.values())]
                for epoch in sample(self.epochs, _PRINTED_EPOCHS)
            ]
            lines.append(aligned([["epoch", *self._history], *rows]) + "\n")
            if self.epochs < plan.epochs:
                lines.append(f"Stopped early, after epoch {self.epochs} of {plan.epochs}.")
            lines.append(
                aligned([[name, f"{value:.4f}"] for name, value in self.scores.items() if value is not None], left=1)
            )
        lines += self._printed_answers()
        if not self._fits(self._max_formulas):
            recorded = "so the workbook records it, and has Predict and the first step live."
            ending = "and there is no result to record, so it has no workbook." if self.diverged else recorded
            lines += [f"The run is too large for formulas, {ending}"] * (self.diverged or bool(self.files))
        return "\n".join([*lines, *(f"Wrote {path}" for path in self.files)])

    @overload
    def to_excel(self, path: PathLike, *, force: bool = False, max_formulas: int | None = None) -> Path: ...
    @overload
    def to_excel(self, path: BinaryIO, *, force: bool = False, max_formulas: int | None = None) -> BinaryIO: ...
    def to_excel(self, path: Destination, *, force: bool = False, max_formulas: int | None = None) -> Path | BinaryIO:
        """Write the workbook to a file, or to a binary stream, which is left open."""
        return self._write(lambda: self._book(max_formulas), path, force)

    def _book(self, max_formulas: int | None = None) -> Book:
        limit = self._max_formulas if max_formulas is None else _checked_limit(max_formulas)
        if not self._fits(limit):
            planning.check_record(self._plan, limit)
            return recorded_workbook(self._result(), self.epochs, self._opening(), self._notes(), self._cases())
        trained = self._trained
        if step := trained.first_absurd_step():
            # That step is left out where it can be, since programs stop agreeing there.
            trained = _run(self._plan, True, max(step - 1, 1))
        elif not trained.record:
            trained = _run(self._plan, True)
        return training_workbook(trained, self._opening(), self._notes(), self._cases(), self._ending())


def train(
    data: "Source",
    target: Hashable,
    *,
    features: str | Iterable[Hashable] | None = None,
    exclude: str | Iterable[Hashable] | None = None,
    labels: str | Iterable[Hashable] | None = None,
    hidden: int | Sequence[int] = 8,
    activation: str | Sequence[str] = "relu",
    loss: str | None = None,
    optimizer: str = "adam",
    momentum: float = 0.0,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    epochs: int | None = None,
    l1: float = 0.0,
    l2: float | None = None,
    dropout: float | Sequence[float] = 0.0,
    validation_split: float | None = None,
    patience: int | None = None,
    seed: int = 0,
    task: Literal["regression", "classification"] | None = None,
    sheet: str | int | None = None,
    missing: Literal["refuse", "drop", "fill"] = "fill",
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    no_header: bool = False,
    predict: "Source | None" = None,
    max_formulas: int = MAX_FORMULAS,
    output: PathLike | None = None,
    force: bool = False,
) -> Training:
    """Train a dense network to predict the `target` column of a table file or a DataFrame.

    Whatever is None is chosen from the data, and alike with and without `output`. The workbook has every step in
    formulas if they number at most `max_formulas`; otherwise it records the run. `predict` is a table of new
    rows to score.
    """
    rule, sizes = choose_optimizer(optimizer, momentum), hidden_sizes(hidden)
    activations = hidden_activations(activation, len(sizes))
    chosen_loss = None if loss is None else choose_loss(loss)
    settings = {**rule.settings, "learning_rate": checked_rate(learning_rate, rule.brisk_rate)}
    settings |= {"l1": number("l1", l1, 0, 1000), "l2": number("l2", l2 or 0.0, 0, 1000)}
    rates = dropout_rates(dropout, len(sizes))
    if patience is not None:
        settings["patience"] = whole("patience", patience)
    share = None if validation_split is None else number("validation-split", validation_split, 0, 1, below=True)
    batch_size, epochs = (
        None if value is None else whole(option, value)
        for option, value in (("batch-size", batch_size), ("epochs", epochs))
    )
    seed, max_formulas = checked_seed(seed), _checked_limit(max_formulas)
    if output is not None:
        check_destination(output, force, data, predict)

    from cellgrad.readers.dataset import Reading, read_dataset  # Bad options are refused without importing pandas.

    task = task or ("regression" if chosen_loss and chosen_loss.compares == "amounts" else None)
    reading = Reading(sheet, decimal, encoding, header=not no_header)
    dataset = read_dataset(
        data, target, reading, features=features, exclude=exclude, labels=labels, missing=missing, task=task
    )
    new = None if predict is None else _read_new(predict, dataset, reading._replace(sheet=None))
    classes = dataset.target.labels
    chosen_loss = chosen_loss or choose_loss("categorical_crossentropy" if classes else "mean_squared_error")
    planning.check_target(dataset, chosen_loss)
    planning.check_spreads(dataset)
    last = "softmax" if classes and chosen_loss.compares == "numbers" else chosen_loss.output_activation
    width = sum(len(column.labels or (0,)) for column in dataset.features)
    network = Network((width, *sizes, len(classes or (0,))), (*activations, ACTIVATIONS[last]))
    check_weights(network, planning.MOST_WEIGHTS)
    training, held_out = planning.split_rows(dataset, share, seed)
    if patience and not len(held_out):
        raise InputError("--patience watches the held-out rows, and there are none. Add --validation-split 0.2.")

    batch_size = min(batch_size or default_batch_size(len(training), network), len(training))
    usual_rate = default_rate(rule, len(training))
    settings["learning_rate"] = settings["learning_rate"] if learning_rate else usual_rate
    if l2 is None and len(held_out) and not (epochs or l1 or np.any(dropout)):
        settings["l2"] = default_l2(len(training))
    plan = TrainingPlan(dataset, network, chosen_loss, rule, settings, rates, training, held_out, batch_size, 1, seed)
    plan = plan._replace(
        epochs=epochs or default_epochs(plan._replace(settings=settings | {"learning_rate": usual_rate}))
    )
    planning.check_work(plan)
    is_live = output is not None and plan.epochs <= epochs_that_fit(plan, max_formulas)
    if output is not None and not is_live:
        planning.check_record(plan, max_formulas)
    result = Training(plan, is_live, max_formulas, new).made_from(data, predict)
    if output is not None and (result.passed or result._fits(max_formulas)):
        result.to_excel(output, force=force)
    return result
