"""Node positions from one lean run of libcst's code generation.

`PositionProvider` costs more than three parses. This uses libcst's private `CodegenState`
instead, so it lives in one file, and a test holds its answers equal to the provider's.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from itertools import accumulate
from typing import Any

import libcst as cst
from libcst._nodes.internal import CodegenState


class _Recorder(CodegenState):
    """Notes the first and last token of each node; it is its own context manager, for speed."""

    def __init__(self, module: cst.Module) -> None:
        super().__init__(module.default_indent, module.default_newline)
        self.add_token = self.tokens.append  # type: ignore[method-assign, assignment]
        self.open: list[tuple[int, int]] = []
        self.extents: dict[int, tuple[int, int]] = {}

    def record_syntactic_position(self, node: cst.CSTNode, **_: Any) -> Any:
        self.open.append((id(node), len(self.tokens)))
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        node, start = self.open.pop()
        self.extents[node] = (start, len(self.tokens))


class Positions:
    """Where the nodes of one module are: rows from 1, columns from 0, as libcst counts them."""

    def __init__(self, module: cst.Module) -> None:
        recorder = _Recorder(module)
        module._codegen(recorder)
        self._extents = recorder.extents
        self._offsets = [0, *accumulate(map(len, recorder.tokens))]
        self._row_starts = [0, *(found.end() for found in re.finditer("\n", "".join(recorder.tokens)))]

    def of(self, node: cst.CSTNode) -> tuple[int, int, int, int]:
        first, last = self._extents[id(node)]
        start, end = self._offsets[first], self._offsets[min(last, len(self._offsets) - 1)]
        starts = self._row_starts
        row, end_row = bisect_right(starts, start), bisect_right(starts, end)
        return row, start - starts[row - 1], end_row, end - starts[end_row - 1]
