"""Neural-network arithmetic as spreadsheets that really calculate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cellgrad.errors import InputError

if TYPE_CHECKING:
    from cellgrad.commands.backprop.command import backprop
    from cellgrad.commands.build import build
    from cellgrad.commands.check import check
    from cellgrad.commands.descent.command import descent
    from cellgrad.commands.exercise.command import exercise
    from cellgrad.commands.export.command import export
    from cellgrad.commands.mark.command import mark
    from cellgrad.commands.mnist.command import mnist
    from cellgrad.commands.show import show
    from cellgrad.commands.trace import trace
    from cellgrad.commands.train.command import train
    from cellgrad.commands.verify import verify
    from cellgrad.engine.deriving import grad
    from cellgrad.engine.scanning import scan
    from cellgrad.engine.symbols import name

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "backprop",
    "build",
    "check",
    "descent",
    "exercise",
    "export",
    "grad",
    "mark",
    "mnist",
    "name",
    "scan",
    "show",
    "trace",
    "train",
    "verify",
]
_FOLDERS = ("backprop", "descent", "exercise", "export", "mark", "mnist", "train")
_TRANSFORMATIONS = {"grad": "deriving", "name": "symbols", "scan": "scanning"}


def __getattr__(name: str) -> Any:
    """Import a function when it is first used, so that `--help` never waits for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'cellgrad' has no attribute {name!r}")
    from cellgrad.commands.garbage import seldom_sweeping

    with seldom_sweeping():
        if name in _TRANSFORMATIONS:
            return getattr(import_module(f"cellgrad.engine.{_TRANSFORMATIONS[name]}"), name)
        from cellgrad.commands.arguments import checked

        function = getattr(import_module(f"cellgrad.commands.{name}" + ".command" * (name in _FOLDERS)), name)
    if name == "trace":  # It takes a function and arrays, which it checks itself.
        return function
    command = globals()[name] = checked(function)
    command.__module__ = __name__  # Where pickle, and so multiprocessing, will look for it.
    return command


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
