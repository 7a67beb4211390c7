"""Build the statements of a rewritten class, or give the rewrite up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import libcst as cst

_Node = TypeVar("_Node", bound=cst.CSTNode)


class Unfixable(Exception):  # noqa: N818
    """No rewrite of this class is known to be right."""


def require(condition: object) -> None:
    if not condition:
        raise Unfixable


def parse_line(code: str) -> cst.BaseStatement:
    return cst.parse_statement(code)


def with_body(node: _Node, statements: Sequence[cst.CSTNode]) -> _Node:
    block = next(child for child in node.children if isinstance(child, cst.IndentedBlock))
    return node.with_changes(body=block.with_changes(body=statements))


def spaced(node: _Node) -> _Node:
    return node.with_changes(leading_lines=[cst.EmptyLine(indent=False)])


def with_self_attribute(node: _Node, name: str, instead_of: Callable[[cst.CSTNode], bool]) -> _Node:
    """The node with `self.<name>` in place of each part that `instead_of` accepts."""

    class Replace(cst.CSTTransformer):
        def on_leave(self, original_node: cst.CSTNode, updated_node: Any) -> Any:
            if instead_of(original_node):
                return cst.Attribute(cst.Name("self"), cst.Name(name))
            return updated_node

    return cst.ensure_type(node.visit(Replace()), type(node))
