"""Recognise small shapes of libcst syntax. `libcst.matchers` is too slow to import."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from dslint.fix.cst.names import targets, walk


def dotted(node: cst.CSTNode) -> str | None:
    """The text of `a.b.c`, if the node is nothing but names and dots."""
    match node:
        case cst.Name():
            return node.value
        case cst.Attribute() if base := dotted(node.value):
            return f"{base}.{node.attr.value}"
    return None


def on_self(node: cst.CSTNode, name: str) -> bool:
    return dotted(node) == f"self.{name}"


def is_attribute(node: cst.CSTNode, name: str) -> bool:
    """Whether it is `.<name>` of anything."""
    return isinstance(node, cst.Attribute) and node.attr.value == name


def mentions(node: cst.CSTNode, path: str) -> bool:
    """Whether a dotted name stands anywhere in the node."""
    return any(dotted(child) == path for child in walk(node))


def calls(node: cst.CSTNode) -> Iterator[cst.Call]:
    return (child for child in walk(node) if isinstance(child, cst.Call))


def assigns(node: cst.CSTNode, name: str) -> int:
    """How often `self.<name>` is a target in the node."""
    return sum(on_self(target, name) for child in walk(node) for target in targets(child))


def sole(line: cst.CSTNode) -> cst.BaseSmallStatement | None:
    """The small statement that has the line to itself."""
    return line.body[0] if isinstance(line, cst.SimpleStatementLine) and len(line.body) == 1 else None


def is_preamble(line: cst.CSTNode) -> bool:
    """A docstring or a `__future__` import, which a new import has to follow."""
    match sole(line):
        case cst.Expr(cst.SimpleString()) | cst.ImportFrom(cst.Name("__future__")):
            return True
    return False
