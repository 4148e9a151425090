"""`trace`: a user's NumPy function as a workbook."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cellgrad.commands.garbage import seldom_sweeping
from cellgrad.commands.results import WorkbookResult, aligned, frame
from cellgrad.engine.deriving import as_array, bind, check_agreement
from cellgrad.engine.lineage import in_order, parents
from cellgrad.engine.simplified import simplified, undefined, with_infinities
from cellgrad.engine.symbols import Applied, Input, Symbol, as_symbol
from cellgrad.errors import InputError
from cellgrad.layout.book import Book
from cellgrad.layout.formulas import column_texts, number_texts
from cellgrad.layout.planning import check_cell_count
from cellgrad.layout.sheet import Block
from cellgrad.layout.traced import TracedSheet

if TYPE_CHECKING:
    import pandas as pd

Arrays = dict[str, NDArray[Any]]


def _by_name(returned: Any) -> dict[str, Any]:
    if isinstance(returned, tuple | list):
        returned = {f"result {number}": part for number, part in enumerate(returned, 1)}
    if not isinstance(returned, Mapping):
        return {"result": returned}
    named: dict[str, Any] = {}
    for key, value in returned.items():  # A dict within, such as `grad` gives, lends its names.
        value = dict(enumerate(value, 1)) if isinstance(value, tuple) else value
        parts = _by_name(value) if isinstance(value, Mapping) else {"": value}
        for inner, part in parts.items():
            if (name := f"{key} {inner}".rstrip()) in named:
                raise InputError(f"Two results are called {name!r}. Rename one.")
            named[name] = part
    return named


def _check_finite(results: Mapping[str, Symbol]) -> None:
    """Only the branch that a `where` does not take may be infinite or undefined."""
    faults = undefined(in_order(results.values()))
    for name, symbol in results.items():
        if symbol in faults:
            while causes := [parent for parent in parents(symbol) if parent in faults]:
                symbol = causes[0]
            what = "a constant"
            if isinstance(symbol, Applied):
                opening, separator, closing, _ = symbol.operation.printed
                what = opening.rstrip("(") or separator.strip() or closing
            raise InputError(f"On the way to {name!r}, {what} gives inf or nan, which no cell can hold. Guard it.")


def _addresses(block: Block) -> NDArray[np.str_]:
    cells = np.char.add(column_texts(block.columns), number_texts(block.rows)).astype(str)
    return np.char.add(block.sheet.prefix, cells).reshape(block.symbol.shape)


class Trace(WorkbookResult):
    """`values` and `cells` have an array for each argument, named step and result. A name used again is stacked."""

    def __init__(
        self, title: str, arguments: Mapping[str, Symbol], results: Mapping[str, Symbol], values: Arrays
    ) -> None:
        self._sheet = sheet = TracedSheet(title, arguments, results)
        self._arguments, self._results = list(arguments), list(results)
        self._blocks: dict[str, list[Block]] = {name: [sheet.blocks[symbol]] for name, symbol in arguments.items()}
        named: dict[str, list[Block]] = defaultdict(list)
        for symbol, block in sorted(sheet.blocks.items(), key=lambda pair: pair[0].turn):
            if label := symbol.label:
                while label in self._blocks or (label in named and named[label][0].symbol.shape != symbol.shape):
                    label += "′"
                named[label].append(block)
        self._blocks |= named | {name: [block] for name, block in sheet.results.items()}
        self.values = self._gathered(lambda block: with_infinities(block.symbol.value)) | values

    def _gathered(self, of: Callable[[Block], NDArray[Any]]) -> Arrays:
        return {
            name: np.stack(list(map(of, blocks))) if blocks[1:] else of(blocks[0])
            for name, blocks in self._blocks.items()
        }

    @cached_property
    def cells(self) -> Arrays:
        """Addresses such as `'Steps'!B4`."""
        return self._gathered(_addresses)

    def _rows(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "role": "result" if name in self._results else "input" if name in self._arguments else "step",
                "shape": self.values[name].shape,
                "cells": ", ".join(block.area().address() for block in blocks[:3]) + ", …" * (len(blocks) > 3),
            }
            for name, blocks in self._blocks.items()
        ]

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each argument, named step and result."""
        return frame(self._rows())

    def summary(self) -> dict[str, Any]:
        results = {name: self.values[name].tolist() for name in self._results}
        return {"results": results, "blocks": self._rows(), "files": list(map(str, self.files))}

    def __str__(self) -> str:
        rows = self._rows()
        table = aligned([list(rows[0]), *(list(map(str, row.values())) for row in rows)], left=4)
        return "\n".join([table, *(f"Wrote {path}" for path in self.files)])

    def _book(self) -> Book:
        return self._sheet.book


def _run(function: Callable[..., Any], given: Arrays) -> tuple[Arrays, dict[str, Symbol], dict[str, Input]]:
    """Its results on plain arrays and on symbols, and the symbols that stood for the arguments."""
    plain = _by_name(function(**{name: array.copy() for name, array in given.items()}))
    values = {name: as_array(f"The result {name!r}", value) for name, value in plain.items()}
    check_cell_count([*given.values(), *values.values()])
    # A mask is typed as 1 and 0, which can be checked as any other numbers are.
    typed = {name: Input(array.astype(float)) for name, array in given.items()}
    for cells in typed.values():
        cells.is_argument = True
    symbols = {name: cells != 0 if given[name].dtype == bool else cells for name, cells in typed.items()}
    traced = _by_name(function(**symbols))
    if not values or traced.keys() != values.keys():
        raise InputError("The function must return an array, or a dict of them with the same names each time.")
    return values, {name: as_symbol(symbol) for name, symbol in traced.items()}, typed


def _check_nearby(function: Callable[..., Any], given: Arrays) -> None:
    """Special numbers, such as a bias of 0 added in place, can hide a difference that typing would bring out."""
    random = np.random.default_rng(0)
    nearby = {
        name: np.asarray(array + random.uniform(0, 1e-3, array.shape)) if array.dtype == float else array
        for name, array in given.items()
    }
    values, traced, _ = _run(function, nearby)
    for name, value in values.items():
        check_agreement(f"The result {name!r}", traced[name], value)


@seldom_sweeping()
def trace(function: Callable[..., Any], /, **arrays: Any) -> Trace:
    """Lay out `function(**arrays)` as a workbook, in which each argument is cells to type in.

    The function returns an array, or a dict of them. A NumPy call that has no spreadsheet form raises `InputError`.
    """
    if not callable(function):
        raise InputError(f"trace takes a function, not {type(function).__name__}. Give it without calling it.")
    bind(function, **arrays)
    given = {name: as_array(name, value) for name, value in arrays.items()}
    check_cell_count(given.values())
    if unfit := [name for name, array in given.items() if np.isnan(array).any()]:
        raise InputError(f"{unfit[0]} holds nan, which no cell can hold.")
    with np.errstate(all="ignore"):
        values, traced, typed = _run(function, given)
        twins = simplified([*traced.values(), *typed.values()])
        _check_finite({name: twins[symbol] for name, symbol in traced.items()})
        for name, value in values.items():
            check_agreement(f"The result {name!r}", with_infinities(twins[traced[name]].value), value)
        _check_nearby(function, given)
    # A gradient goes by its argument's name, which the argument's own cells keep.
    names = {name: f"{name} result" if name in given else name for name in values}
    title = str(getattr(getattr(function, "func", function), "__name__", "")).strip("<>_").replace("_", " ")
    return Trace(
        "A function, cell by cell" if title in ("", "lambda") else title,
        {name: twins[symbol] for name, symbol in typed.items()},
        {names[name]: twins[symbol] for name, symbol in traced.items()},
        given | {names[name]: value for name, value in values.items()},
    )
