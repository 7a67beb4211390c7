"""Each node's position, parent and children, by the fastest way that this libcst allows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache

import libcst as cst

from dslint.fix.cst import numbering
from dslint.fix.cst.numbering import Numbering

# Decorators, blocks, parentheses and comments are where a node's position differs from its text's.
_SAMPLE = "@a\nclass B:\n    def c(d=1):  # e\n        return (\n            f.g[0])\n"


class Layout:
    def __init__(self, module: cst.Module) -> None:
        self.code, self._nodes, self._family, self.range_of = _number(module)

    def parent(self, node: cst.CSTNode) -> cst.CSTNode | None:
        _, parent, _ = self._family.get(id(node), (0, -1, 0))
        return self._nodes[parent] if parent >= 0 else None

    def below(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        """A node and all that it holds, in source order."""
        number, _, end = self._family[id(node)]
        return self._nodes[number:end]

    def children(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        number, _, end = self._family[id(node)]
        number += 1
        while number < end:
            yield (child := self._nodes[number])
            number = self._family[id(child)][2]


def _number(module: cst.Module) -> Numbering:
    if fast := _fast_way():
        with suppress(Exception):  # A private interface may fail in any way.
            return fast(module)
    return numbering.number(module)


@cache
def _fast_way() -> Callable[[cst.Module], Numbering] | None:
    """None unless libcst's private interface is there, and agrees with the public one on a sample."""
    sample = cst.parse_module(_SAMPLE)
    with suppress(Exception):
        from dslint.fix.cst.codegen import number

        if _answers(number(sample)) == _answers(numbering.number(sample)):
            return number
    return None


def _answers(found: Numbering) -> tuple[object, ...]:
    return found.code, found.nodes, found.family, [found.range_of(node) for node in found.nodes]
