"""Find where nodes are, by moving through the text in step with the walk over its tree.

libcst's nodes carry no positions, and `PositionProvider` costs more than three parses. The walk instead
takes each word, string, bracket and operator in source order. It may pass over separators and comments.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from dslint.diagnostic import Location
from dslint.syntax.masking import STRING_OR_COMMENT

_SEPARATORS = re.compile(r"(?:[\s\\,:;=]+|#.*)*")
_TOKEN = re.compile(rf"{STRING_OR_COMMENT.pattern}|\w+|\S", re.DOTALL)


class Origin(NamedTuple):
    """Where parsed text came from: `rows` gives the real row of each of its rows."""

    path: str
    cell: int | None
    rows: Sequence[int]
    shifts: Mapping[int, int]


class Cursor:
    def __init__(self, text: str, origin: Origin) -> None:
        self.at = 0
        self._text = text
        self._path, self._cell, self._rows, shifts = origin
        self._starts = [0, *accumulate(len(row) + 1 for row in text.split("\n"))]
        self._margins = [
            start - 1 - shifts.get(row, 0) for start, row in zip(self._starts, self._rows, strict=False)
        ]

    def next_start(self) -> int:
        """Move to the next token."""
        found = _SEPARATORS.match(self._text, self.at)
        assert found
        self.at = start = found.end()
        return start

    def take(self, token: str) -> None:
        """Move past a token. No string may lie before it, so that a `#` on the way starts a comment."""
        text = self._text
        start = text.index(token, self.at)
        while start > self.at and (comment := text.find("#", self.at, start)) >= 0:
            self.at = text.index("\n", comment)
            start = text.index(token, self.at)
        self.at = start + len(token)

    def skip_to(self, *stops: str) -> None:
        """Move to the first of these tokens that is outside brackets."""
        depth = 0
        for token in _TOKEN.finditer(self._text, self.at):
            if not depth and token[0] in stops:
                self.at = token.start()
                return
            depth += (token[0] in "([{") - (token[0] in ")]}")

    def span(self, start: int, end: int | None = None) -> Location:
        """From one offset to another, or to here."""
        end = self.at if end is None else end
        starts, rows, margins = self._starts, self._rows, self._margins
        first = bisect_right(starts, start) - 1
        last = first if end < starts[first + 1] else bisect_right(starts, end) - 1
        return tuple.__new__(
            Location,
            (self._path, self._cell, rows[first], start - margins[first], rows[last], end - margins[last]),
        )
