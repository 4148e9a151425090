"""The `cellgrad` program: it runs a command and turns the outcome into an exit status."""

import gc
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from cellgrad.cli.commands import commands
from cellgrad.cli.streams import sturdy
from cellgrad.errors import InputError


def run(arguments: Sequence[str] | None = None) -> int:
    try:
        return int(commands.main(arguments, "cellgrad", standalone_mode=False) or 0)
    except click.UsageError as error:
        message = f"{error.format_message()}\nSee {error.ctx.command_path if error.ctx else 'cellgrad'} --help."
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}."
    except MemoryError:
        message = "There is not enough memory for this. Use fewer rows, epochs or units."
    except click.Abort:
        click.echo("Interrupted. No half-written file was left.", err=True)
        return 130
    click.echo(f"Error: {message}", err=True)
    return 2


def main() -> NoReturn:
    # Being told to stop unwinds as Ctrl-C does, which removes the temporary file.
    for name in {"SIGTERM", "SIGHUP"} & set(vars(signal)):
        if signal.getsignal(getattr(signal, name)) is signal.SIG_DFL:  # Under nohup it is ignored, and stays so.
            signal.signal(getattr(signal, name), signal.default_int_handler)
    sys.stdout, sys.stderr = sturdy(sys.stdout, holds_the_result=True), sturdy(sys.stderr, holds_the_result=False)
    # Importing NumPy and pandas makes many objects and no garbage; sweeping them often only costs time.
    gc.set_threshold(200_000)
    status = run()
    gc.freeze()  # Likewise on the way out.
    sys.exit(status)
