"""Arrays in tuples and dicts, which may be nested. None and text in them stay as they are."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Tree = TypeVar("Tree")


def mapped(function: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    """The same structure, with the function of each leaf and of its like in the others."""

    def visit(node: Any, *likes: Any) -> Any:
        if isinstance(node, Mapping):
            return {key: visit(value, *(like[key] for like in likes)) for key, value in node.items()}
        if isinstance(node, tuple):
            parts = [visit(*group) for group in zip(node, *likes, strict=True)]
            return node._make(parts) if hasattr(node, "_make") else tuple(parts)
        return node if node is None or isinstance(node, str) else function(node, *likes)

    return visit(tree, *others)


def leaves_of(tree: object) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, tree)
    return found


def refilled(tree: Tree, leaves: list[Any]) -> Tree:
    remaining = iter(leaves)
    return mapped(lambda _: next(remaining), tree)
