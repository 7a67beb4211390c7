"""A tree's nodes, numbered and placed through libcst's public interface."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

Range: TypeAlias = tuple[int, int, int, int]
"""A start and an end, with rows from 1 and columns from 0, as libcst counts them."""


class Numbering(NamedTuple):
    code: str
    nodes: list[cst.CSTNode]
    """In source order."""
    family: dict[int, tuple[int, int, int]]
    """By a node's id: its number, its parent's, and the first after all that are below it."""
    range_of: Callable[[cst.CSTNode], Range]


def number(module: cst.Module) -> Numbering:
    positions = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
    nodes: list[cst.CSTNode] = []
    family: dict[int, tuple[int, int, int]] = {}

    def visit(node: cst.CSTNode, parent: int) -> None:
        own = len(nodes)
        nodes.append(node)
        # Some whitespace is never printed, and some nodes list their children out of order.
        for child in sorted((child for child in node.children if child in positions), key=range_of):
            visit(child, own)
        family[id(node)] = own, parent, len(nodes)

    def range_of(node: cst.CSTNode) -> Range:
        at = positions[node]
        return at.start.line, at.start.column, at.end.line, at.end.column

    visit(module, -1)
    return Numbering(module.code, nodes, family, range_of)
