"""The commands and their options. Each passes what was typed to the function of the same name."""

import json
from collections.abc import Callable
from typing import Any

import click

import cellgrad

Decorator = Callable[[Any], Any]


class Listed(click.ParamType):  # type: ignore[type-arg]
    """Values with commas between them."""

    name = "list"

    def __init__(self, each: Any) -> None:
        self.each = each

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        return [self.each.convert(part.strip(), param, ctx) for part in value.split(",")]


def option(name: str, kind: Any, metavar: str, words: str, **more: Any) -> Decorator:
    return click.option(*name.split(), type=kind, metavar=metavar, help=words, **more)


def writes(metavar: str, words: str, **more: Any) -> list[Decorator]:
    force = click.option("--force", is_flag=True, help="Replace a file even if someone has changed it.")
    return [option("-o --output", str, metavar, words, **more), force]


@click.group(
    invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(cellgrad.__version__, message="cellgrad %(version)s")
@click.pass_context
def commands(context: click.Context) -> None:
    """Neural-network arithmetic as spreadsheets that really calculate.

    \b
    Examples:
      cellgrad build
      cellgrad show forward
      cellgrad train flowers.csv --target species -o flowers.xlsx

    Exit status: 0 done, 1 a check failed or a run blew up, 2 bad input.
    """
    if not context.invoked_subcommand:
        click.echo(context.get_help())


def command(name: str, about: str, examples: list[str], *parameters: Decorator) -> None:
    def call(as_json: bool, names: tuple[str, ...] = (), **typed: Any) -> int:
        # What was not typed is left to the function, so each default is stated once.
        given = {key: value for key, value in typed.items() if value is not None}
        result = getattr(cellgrad, name)(*names, **given)
        click.echo(json.dumps(result.summary(), allow_nan=False) if as_json else str(result))
        return 0 if result.passed else 1

    for parameter in reversed(
        [*parameters, click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")]
    ):
        call = parameter(call)
    shown = "\n".join(f"  cellgrad {name} {example}".rstrip() for example in examples)
    commands.command(name, help=about, epilog=f"\b\nExamples:\n{shown}")(call)


OPTIMIZER_NAMES = "sgd, rmsprop, adagrad, adadelta, adam, adamax or nadam"
SEED = option("--seed", int, "N", "For everything random. Default: 0.")
MOMENTUM = option("--momentum", float, "X", "For sgd. Default: 0.")
PENALTIES = [
    option(f"--{name}", float, "X", f"λ of the {name.upper()} penalty on the weights.") for name in ("l1", "l2")
]
DROPOUT = option(
    "--dropout", Listed(click.FLOAT), "X[,X]", "The share of units dropped: for every hidden layer, or for each."
)
READING = [
    option("--sheet", str, "NAME", "Which sheet of a workbook."),
    option("--decimal", str, "MARK", "The decimal mark, . or , if the file leaves it open."),
    option("--encoding", str, "NAME", "Of a text file, such as cp1252. Default: detected."),
    click.option("--no-header", is_flag=True, help="The first row is data. Columns are then named by number, from 1."),
]
EXCLUDE = option("--exclude", str, "A,B", "Columns to leave out.")

# fmt: off
command(
    "build", "Write every lesson workbook.", ["", "-o lessons"],
    *writes("DIR", "The folder. Default: workbooks."),
)
command("check", "Compare every published number with the computed one.", ["", "--json"])
command(
    "show", "Print a lesson's steps with the numbers filled in, or list the lessons.", ["", "forward"],
    click.argument("lesson", required=False),
)
command(
    "verify", "Recalculate workbooks, and compare every formula's stored value.",
    ["workbooks/NN.xlsx", "flowers.xlsx --engine libreoffice"],
    click.argument("names", nargs=-1, required=True, metavar="FILE..."),
    option("--engine", str, "NAME", "ironcalc (built in, the default) or libreoffice."),
)
command(
    "descent", "Fit a line as the book does: on its data, or on two columns of yours.\n\n"
    "Your data are scaled, and what you leave unset is chosen to reach the best line. With no data, --start or "
    "--learning-rate, it is the book's unscaled arithmetic, with the defaults below.",
    ["", "--batch-size 2 --epochs 3 -o line.xlsx", "sales.csv --x price --y sold -o sales.xlsx"],
    click.argument("data", required=False),
    option("--x", str, "COLUMN", "The input. Default: x, or the first of two columns."),
    option("--y", str, "COLUMN", "What to predict. Default: y, or the second of two columns."),
    option("--start", float, "A B", "The first a and b. Default: 2 3.", nargs=2),
    option("--learning-rate", float, "X", "Default: 0.01 for sgd, 0.001 for the others."),
    option("--nudge", float, "X", "Default: 0.01."),
    option("--batch-size", int, "N", "Rows whose errors are summed for an update. Default: 1."),
    option("--epochs", int, "N", "Passes over the data. Default: 1."),
    option("--optimizer", str, "NAME", f"{OPTIMIZER_NAMES}. Default: sgd."), MOMENTUM,
    option("--gradient", str, "nudge|exact", "Default: nudge."),
    option("--missing", str, "drop|fill|refuse", "What to do with a row that lacks x or y. Default: drop."),
    *READING, *writes("FILE", "Write the workbook."),
)
command(
    "backprop", "Work one training step of your own network: forward, backward, the update and the new loss.\n\n"
    "Describe it in a TOML file; or give its sizes, and type over the small integers in the workbook.",
    ["mazur.toml -o mazur.xlsx", "--layers 4,3,4,3 --loss cce --batch-size 2 -o step.xlsx"],
    click.argument("file", required=False, metavar="[FILE.toml]"),
    option("--layers", Listed(click.INT), "N,N[,N]", "The inputs, then each layer's units. Default: 2,3,1."),
    option("--activation", Listed(click.STRING), "NAME",
           "For every hidden layer, or for each; one more names the output's. Default: relu."),
    option("--loss", str, "NAME", "Such as mse, bce or cce. It picks the output's activation. Default: mse."),
    option("--batch-size", int, "N", "Examples. Default: 1."),
    SEED, *writes("FILE", "Write the workbook."),
)
command(
    "train", "Train a dense network on your table, in formulas.",
    ["flowers.csv --target species -o flowers.xlsx", "houses.xlsx --target price --hidden 6,4 --l2 0.01 --patience 5"],
    click.argument("data"),
    option("--target", str, "COLUMN", "What to predict.", required=True),
    option("--features", str, "A,B", "What to predict it from. Default: all but identifiers."), EXCLUDE,
    option("--labels", str, "A,B", "Columns whose numbers are labels, not amounts."),
    option("--task", str, "NAME", "regression or classification. Default: judged from the target."),
    option("--hidden", Listed(click.INT), "N[,N]", "Units in each hidden layer; 0 for none. Default: 8."),
    option("--activation", Listed(click.STRING), "NAME",
           "linear, sigmoid, tanh, relu, softplus or softmax. Default: relu."),
    option("--loss", str, "NAME", "Default: mean_squared_error or categorical_crossentropy."),
    option("--optimizer", str, "NAME", f"{OPTIMIZER_NAMES}. Default: adam."), MOMENTUM,
    option("--learning-rate", float, "X", "Default: one that suits the optimizer."),
    option("--batch-size", int, "N", "Default: from 16 to 512, by the number of rows."),
    option("--epochs", int, "N", "Default: enough to learn the training rows."),
    *PENALTIES, DROPOUT,
    option("--validation-split", float, "X", "The share of rows held out. Default: 0.2, or 0 under 20 rows."),
    option("--patience", int, "N", "Stop after this many epochs with no better held-out loss."),
    SEED, *READING,
    option("--missing", str, "fill|drop|refuse", "What to do about a missing input. Default: fill."),
    option("--predict", str, "FILE", "New rows to predict, with the same column names."),
    option("--max-formulas", int, "N", "A larger run is recorded, not all live. Default: 500000."),
    *writes("FILE", "Write the workbook."),
)
command(
    "mnist", "Run an MNIST experiment, or list them.",
    ["", "blog-relu-128 -o digits", "book-l2 --l2 0 --l1 0.0001 --epochs 20", "book-5 book-100 book-l2 -o digits"],
    click.argument("names", nargs=-1, metavar="[RECIPE]..."),
    option("--data", str, "DIR", "A folder of IDX files. Default: MNIST, downloaded once."),
    option("--hidden", Listed(click.INT), "N[,N]", "Units in each dense hidden layer."),
    option("--activation", Listed(click.STRING), "NAME", "For every such layer, or for each."),
    option("--optimizer", str, "NAME", f"{OPTIMIZER_NAMES}."),
    option("--learning-rate", float, "X", "Default: Keras's."),
    option("--epochs", int, "N", "Default, as for the rest: the recipe's."),
    *PENALTIES, DROPOUT, SEED, *writes("DIR", "Write the report and the digit workbook."),
)
command(
    "export", "Turn a trained .keras or .onnx model into a live prediction sheet.",
    ["model.keras -o model.xlsx", "model.onnx --data rows.csv --classes cat,dog -o model.xlsx"],
    click.argument("model", metavar="MODEL"),
    option("--data", str, "FILE", "Rows to put through it, as the model expects them."),
    option("--classes", str, "A,B", "Names for its classes, in the order of its outputs."),
    option("--features", str, "A,B", "The input columns, in the model's order."), EXCLUDE,
    *READING, *writes("FILE", "The workbook.", required=True),
)
command(
    "exercise", "Write self-marking worksheets and their keys, or list the topics.",
    ["", "forward --seed 7", "backpropagation --count 30 -o class --keys keys", "forward --level 1 --no-marks"],
    click.argument("topic", required=False), SEED,
    option("--count", int, "N", "Different pairs to write, from the seed upward. Default: 1."),
    option("--level", int, "1|2|3", "1 has small whole numbers; 3 has biases, ReLU and a diagram. Default: 2."),
    click.option("--no-marks", is_flag=True, help="For a test: no marks, hints or worked formulas on the worksheet."),
    option("--keys", str, "DIR", "A folder for the keys. Default: with the worksheets."),
    *writes("DIR", "The folder. Default: exercises.", default="exercises"),
)
command(
    "mark", "Mark the returned worksheets in a folder and its subfolders.",
    ["returned --keys keys", "returned --keys keys -o gradebook.xlsx"],
    click.argument("folder", metavar="DIR"),
    option("--keys", str, "DIR", "The folder of the keys.", required=True),
    *writes("FILE", "Write the gradebook."),
)
# fmt: on
