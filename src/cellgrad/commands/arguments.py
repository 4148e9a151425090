"""Holds the arguments of every public function to its annotations, so that no option needs a type check of its own."""

import inspect
import numbers
import os
import reprlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set, Sized
from functools import wraps
from types import NoneType, UnionType
from typing import Any, BinaryIO, Literal, NamedTuple, ParamSpec, TypeVar, Union, get_args, get_origin, get_type_hints

from cellgrad.commands.garbage import seldom_sweeping
from cellgrad.errors import InputError

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


class _DataFrame:
    """Stands in for pandas' class, which takes longer to import than most commands take to run."""


# The names that annotations use, but that their modules import only for the type checker.
_DEFERRED = {"Source": str | os.PathLike[str] | _DataFrame}


class _Kind(NamedTuple):
    words: str
    admits: Callable[[Any], bool]


def _is_flag(value: Any) -> bool:
    """Not just anything with a truth value: force="no" would replace the file."""
    is_numpy_flag = getattr(value, "dtype", None) == "bool" and value.shape == ()
    return value is None or is_numpy_flag or (isinstance(value, numbers.Integral) and value in (0, 1))


_KINDS: dict[object, _Kind] = {
    Any: _Kind("anything", lambda _: True),
    NoneType: _Kind("None", lambda value: value is None),
    bool: _Kind("True or False", _is_flag),
    int: _Kind("a whole number", lambda value: isinstance(value, numbers.Integral) and not isinstance(value, bool)),
    float: _Kind("a number", lambda value: isinstance(value, numbers.Real) and not isinstance(value, bool)),
    str: _Kind("text", lambda value: isinstance(value, str)),
    Hashable: _Kind("a column's name", lambda value: value is not None and isinstance(value, Hashable)),
    os.PathLike: _Kind("a path", lambda value: isinstance(value, os.PathLike)),
    BinaryIO: _Kind("a binary stream", lambda value: hasattr(value, "write")),
    _DataFrame: _Kind("a pandas DataFrame", lambda value: hasattr(value, "columns")),
}
_REFUSED = object()


def _conformed(value: Any, annotation: Any) -> Any:
    """The value, with an array, an Index or any other collection as a list; or `_REFUSED`."""
    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Union, UnionType):
        return next((found for part in parts if (found := _conformed(value, part)) is not _REFUSED), _REFUSED)
    if origin is Literal:  # Only the type: whoever looks the choice up forgives its spelling, or lists the others.
        return _conformed(value, type(parts[0]))
    if origin not in (Sequence, Iterable):
        return value if _KINDS[origin].admits(value) else _REFUSED
    axes: int = getattr(value, "ndim", 1)
    is_collection = isinstance(value, Iterable) and not isinstance(value, str | bytes) and axes > 0
    is_ordered = isinstance(value, Sized) and not isinstance(value, Set | Mapping) and axes == 1
    if not is_collection or (origin is Sequence and not is_ordered):
        return _REFUSED
    items = [_conformed(item, parts[0]) for item in value]
    return _REFUSED if any(item is _REFUSED for item in items) else items


def _described(annotation: Any) -> str:
    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Union, UnionType):
        unsaid = (NoneType, str) if os.PathLike[str] in parts else (NoneType,)
        return ", or ".join(_described(part) for part in parts if part not in unsaid)
    if origin is Literal:
        return " or ".join(map(repr, parts))
    if origin in (Sequence, Iterable):
        return "a list" if parts[0] is Any else f"a list with {_described(parts[0])} in each place"
    return _KINDS[origin].words


def _argument(name: str, value: Any, annotation: Any) -> Any:
    if (conformed := _conformed(value, annotation)) is _REFUSED:
        is_plain = isinstance(value, str | bytes | numbers.Number | list | tuple | None)
        shown = " ".join(reprlib.repr(value).split()) if is_plain else f"of type {type(value).__name__}"
        raise InputError(f"{name} is {'the text ' * isinstance(value, str)}{shown}. Give {_described(annotation)}.")
    return conformed


def checked(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """The same function, but an argument of the wrong type is an `InputError` that names it."""

    @wraps(function)
    def checking(*arguments: Parameters.args, **options: Parameters.kwargs) -> Returned:
        call = inspect.signature(function).bind(*arguments, **options)
        annotations = get_type_hints(function, localns=_DEFERRED)
        for name, value in call.arguments.items():
            annotation = annotations.get(name, Any)
            if call.signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL:
                call.arguments[name] = tuple(_argument(f"One of the {name}", each, annotation) for each in value)
            else:
                call.arguments[name] = _argument(name, value, annotation)
        with seldom_sweeping():
            return function(*call.args, **call.kwargs)

    return checking
