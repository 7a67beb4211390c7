"""Which names a piece of libcst syntax reads and binds."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

import libcst as cst

COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)
_TARGET_FIELDS: dict[type, str] = {
    **dict.fromkeys(
        (cst.AssignTarget, cst.AnnAssign, cst.AugAssign, cst.For, cst.NamedExpr, cst.Del), "target"
    ),
    **dict.fromkeys((cst.AsName, cst.FunctionDef, cst.ClassDef), "name"),
}
_SPACING = (cst.BaseParenthesizableWhitespace, cst.TrailingWhitespace, cst.EmptyLine)


def walk(*nodes: cst.CSTNode, stop_at: tuple[type, ...] = ()) -> Iterator[cst.CSTNode]:
    """These nodes and all below them, less white space and comments. They need not be in a `Tree`."""
    pending: list[Any] = list(reversed(nodes))
    while pending:
        held = pending.pop()
        kind: type = type(held)
        if kind is tuple or kind is list:
            pending += reversed(held)
        elif (fields := _fields(kind)) is not None:
            yield held
            if kind not in stop_at:
                pending += [getattr(held, field) for field in fields]


@cache
def _fields(kind: type) -> tuple[str, ...] | None:
    """A node class's fields, last first. This is much faster than libcst's `children` and `isinstance`."""
    if not issubclass(kind, cst.CSTNode) or issubclass(kind, _SPACING):
        return None
    return tuple(name for name in reversed(kind.__dataclass_fields__) if not name.startswith("_"))


def targets(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """What this very node assigns to or deletes, with tuples taken apart."""
    pending: list[cst.CSTNode] = []
    if field := _TARGET_FIELDS.get(type(node)):
        pending.append(getattr(node, field))
    elif type(node) is cst.ImportAlias and node.asname is None:
        pending.append(node.name.value if isinstance(node.name, cst.Attribute) else node.name)
    while pending:
        target = pending.pop()
        if isinstance(target, cst.Tuple | cst.List):
            pending += [element.value for element in target.elements]
        else:
            yield target


def binds(node: cst.CSTNode) -> set[str]:
    """The names that the node binds in the scope where it stands."""
    inside = walk(node, stop_at=(cst.FunctionDef, cst.ClassDef, cst.Lambda))
    return {target.value for part in inside for target in targets(part) if isinstance(target, cst.Name)}


def parameter_names(function: cst.FunctionDef | cst.Lambda) -> set[str]:
    return {node.name.value for node in function.params.children if isinstance(node, cst.Param)}


def local_names(function: cst.FunctionDef | cst.Lambda) -> set[str]:
    shared = {item.name.value for n in walk(function.body) if isinstance(n, cst.Global) for item in n.names}
    return (parameter_names(function) | binds(function.body)) - shared


def reads(node: cst.CSTNode, *, bodies: bool = True) -> set[str]:
    """The names that the node mentions of the scopes around it, in function bodies too if `bodies`."""
    children = list(node.children)
    match node:
        case cst.Name():
            return {node.value}
        case cst.Import() | cst.ImportFrom():
            return set()
        case cst.Attribute() | cst.Arg():
            children = [node.value]
        case cst.AssignTarget(target=cst.Name()):
            return set()
        case cst.Param() | cst.ClassDef():
            children.remove(node.name)
        case cst.FunctionDef() | cst.Lambda():
            header = [c for c in children if c is not node.body and not isinstance(c, cst.Name)]
            inner = reads(node.body) - local_names(node) if bodies else set()
            return inner.union(*map(reads, header))
    if not isinstance(node, COMPREHENSIONS):
        return set[str]().union(*(reads(child, bodies=bodies) for child in children))
    first = node.for_in  # its source is read in the scope around it
    parts = [child for child in (*children, *first.children) if child not in (first, first.iter)]
    found = set[str]().union(*(reads(child, bodies=bodies) for child in parts))
    own = [reads(loop.target) for loop in walk(first) if isinstance(loop, cst.CompFor)]
    return found.difference(*own) | reads(first.iter)


def root(node: cst.CSTNode) -> str | None:
    """The `a` of `a.b[0].c()`."""
    while isinstance(node, cst.Attribute | cst.Subscript | cst.Call):
        node = node.func if isinstance(node, cst.Call) else node.value
    return node.value if isinstance(node, cst.Name) else None
