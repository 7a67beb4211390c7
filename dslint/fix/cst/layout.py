"""Each node's position, parent and children, from one lean run of libcst's code generation.

`PositionProvider` and a visitor together cost four parses. This uses libcst's private `CodegenState`
instead, so it lives in one file, and a test holds its answers equal to the provider's.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import libcst as cst
from libcst._nodes.internal import CodegenState


class _Recorder(CodegenState):
    """Numbers the nodes in source order, and notes their tokens. It is its own context manager, for speed."""

    def __init__(self, module: cst.Module) -> None:
        super().__init__(module.default_indent, module.default_newline)
        self.add_token = self.tokens.append  # type: ignore[method-assign, assignment]
        self.nodes: list[cst.CSTNode] = []
        self.family: dict[int, tuple[int, int, int]] = {}
        """By a node's id: its number, its parent's, and the first after all that are below it."""
        self.extents: dict[int, tuple[int, int]] = {}
        self._ancestors = [(-1, 0)]
        self._open: list[tuple[cst.CSTNode, int, cst.CSTNode | None, cst.CSTNode | None]] = []

    def before_codegen(self, node: cst.CSTNode) -> None:
        self._ancestors.append((len(self.nodes), len(self.tokens)))
        self.nodes.append(node)

    def after_codegen(self, node: cst.CSTNode) -> None:
        number, start = self._ancestors.pop()
        self.family[id(node)] = number, self._ancestors[-1][0], len(self.nodes)
        self.extents.setdefault(id(node), (start, len(self.tokens)))

    def record_syntactic_position(
        self, node: cst.CSTNode, *, start_node: cst.CSTNode | None = None, end_node: cst.CSTNode | None = None
    ) -> Any:
        self._open.append((node, len(self.tokens), start_node, end_node))
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            return
        node, start, first, last = self._open.pop()
        self.extents[id(node)] = (
            start if first is None else self.extents[id(first)][0],
            len(self.tokens) if last is None else self.extents[id(last)][1],
        )


class Layout:
    def __init__(self, module: cst.Module) -> None:
        recorder = _Recorder(module)
        module._codegen(recorder)
        self.code = "".join(recorder.tokens)
        self._nodes, self._family, self._extents = recorder.nodes, recorder.family, recorder.extents
        self._offsets = [0, *accumulate(map(len, recorder.tokens))]
        self._row_starts = [0, *accumulate(len(row) + 1 for row in self.code.split("\n"))]

    def range_of(self, node: cst.CSTNode) -> tuple[int, int, int, int]:
        """Rows from 1 and columns from 0, as libcst counts them."""
        # A module with no final line end drops its last token.
        start, end = (self._offsets[min(at, len(self._offsets) - 1)] for at in self._extents[id(node)])
        starts = self._row_starts
        row, end_row = bisect_right(starts, start), bisect_right(starts, end)
        return row, start - starts[row - 1], end_row, end - starts[end_row - 1]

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
