"""Neural-network arithmetic as spreadsheets that really calculate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cellgrad.errors import InputError

if TYPE_CHECKING:
    from cellgrad.engine.transformations import grad, name, scan
    from cellgrad.tasks.build import build
    from cellgrad.tasks.check import check
    from cellgrad.tasks.descent import descent
    from cellgrad.tasks.exercise import exercise
    from cellgrad.tasks.export import export
    from cellgrad.tasks.mnist import mnist
    from cellgrad.tasks.show import show
    from cellgrad.tasks.trace import trace
    from cellgrad.tasks.train import train
    from cellgrad.tasks.verify import verify

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "build",
    "check",
    "descent",
    "exercise",
    "export",
    "grad",
    "mnist",
    "name",
    "scan",
    "show",
    "trace",
    "train",
    "verify",
]
# These take functions and arrays, which they check themselves, and have no command.
_FOR_FUNCTIONS = {"trace": "tasks.trace", **dict.fromkeys(("grad", "name", "scan"), "engine.transformations")}


def __getattr__(name: str) -> Any:
    """Import a command when it is first used, so that `--help` never waits for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'cellgrad' has no attribute {name!r}")
    if name in _FOR_FUNCTIONS:
        return getattr(import_module(f"cellgrad.{_FOR_FUNCTIONS[name]}"), name)
    from cellgrad.tasks.arguments import checked

    command = globals()[name] = checked(getattr(import_module(f"cellgrad.tasks.{name}"), name))
    command.__module__ = __name__  # Where pickle, and so multiprocessing, will look for it.
    return command


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
