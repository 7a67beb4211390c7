"""Number and place a tree's nodes in one lean run of libcst's code generation.

`PositionProvider` and a visitor together cost four parses. This uses libcst's private `CodegenState`
instead, so `layout.py` tries it out before relying on it.
"""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate
from typing import Any

import libcst as cst
from libcst._nodes.internal import CodegenState

from dslint.fix.cst.numbering import Numbering, Range


class _Recorder(CodegenState):
    """Numbers the nodes in source order, and notes their tokens. It is its own context manager, for speed."""

    def __init__(self, module: cst.Module) -> None:
        super().__init__(module.default_indent, module.default_newline)
        self.add_token = self.tokens.append  # type: ignore[method-assign, assignment]
        self.nodes: list[cst.CSTNode] = []
        self.family: dict[int, tuple[int, int, int]] = {}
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


def number(module: cst.Module) -> Numbering:
    recorder = _Recorder(module)
    module._codegen(recorder)
    code, extents = "".join(recorder.tokens), recorder.extents
    offsets = [0, *accumulate(map(len, recorder.tokens))]
    starts = [0, *accumulate(len(row) + 1 for row in code.split("\n"))]

    def range_of(node: cst.CSTNode) -> Range:
        # A module with no final line end drops its last token.
        start, end = (offsets[min(at, len(offsets) - 1)] for at in extents[id(node)])
        row, end_row = bisect_right(starts, start), bisect_right(starts, end)
        return row, start - starts[row - 1], end_row, end - starts[end_row - 1]

    return Numbering(code, recorder.nodes, recorder.family, range_of)
