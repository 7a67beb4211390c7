"""Find definitions with a cheap scan, so that libcst is given only those that are needed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import accumulate
from typing import NamedTuple

from dslint.syntax.masking import mask

_LEADING_FORM_FEED = re.compile(r"^[ \t]*\f+", re.MULTILINE)
_GAP = r"(?:[ \t\f]|\\\n)+"
_START = re.compile(rf"\n([ \t]*)(@|(?:async{_GAP})?def{_GAP}|class{_GAP})")
_HEADER = re.compile(rf"\n([ \t]*)((?:async{_GAP})?def|class){_GAP}([^\s(:\[\\]+)")


class Outlined(NamedTuple):
    """A definition. Offsets are into the masked text, and point at the newline before a row."""

    name: str
    is_class: bool
    indent: str
    start: int
    header: int
    end: int
    first_row: int
    header_row: int
    last_row: int
    name_end: tuple[int, int]
    """The row and column after its name."""


def open_brackets(masked: str, start: int, end: int) -> int:
    text = masked[start:end]
    count = text.count
    return count("(") + count("[") + count("{") - count(")") - count("]") - count("}")


@cache
def _row_indented_at_most(width: int) -> re.Pattern[str]:
    return re.compile(rf"\n(?<!\\\n)[ \t]{{0,{width}}}[^ \t\n]")


def block_end(masked: str, header: int, width: int, limit: int) -> int:
    """Where the statement that starts at `header`, indented by `width`, ends with all its block."""
    depth, counted = 0, header
    for found in _row_indented_at_most(width).finditer(masked, header + 1, limit):
        depth += open_brackets(masked, counted, found.start())
        counted = found.start()
        if depth <= 0:
            return counted
    return limit


def definitions(masked: str, start: int = 0, end: int | None = None, row: int = 1) -> Iterator[Outlined]:
    """The outermost definitions between two offsets. `row` is the row that begins at `start`."""
    limit = len(masked) if end is None else end
    position = counted = start
    depth = 0
    while found := _START.search(masked, position, limit):
        first = found.start()
        depth += open_brackets(masked, counted, first)
        row += masked.count("\n", counted, first)
        counted, position = first, found.end()
        if depth > 0 or masked[first - 1 : first] == "\\":
            continue  # an `@` that multiplies matrices
        header = _HEADER.search(masked, first, limit)
        if header is None:
            return
        indent = header[1]
        position = block_end(masked, header.start(), len(indent), limit)
        header_row = row + masked.count("\n", first, header.start())
        last_row = header_row + masked.count("\n", header.start(), position) - 1
        yield Outlined(
            header[3],
            header[2] == "class",
            indent,
            first,
            header.start(),
            position,
            row,
            header_row,
            last_row,
            (header_row + header[0].count("\n") - 1, len(header[0]) - header[0].rfind("\n")),
        )
        counted, row = position, last_row + 1


class Outline:
    """One cell's code, scanned once for both the search and the parser."""

    def __init__(self, code: str) -> None:
        self.code = _LEADING_FORM_FEED.sub("", code) if "\f" in code else code

    @cached_property
    def masked(self) -> str:
        return mask(self.code)

    @cached_property
    def outermost(self) -> list[Outlined]:
        return list(definitions(self.masked))

    @cached_property
    def _newlines(self) -> list[int]:
        """The offset in the masked text of the newline before each row, and of its end."""
        return [0, *accumulate(len(row) + 1 for row in self.masked[1:].split("\n"))]

    def inside(self, header_row: int, last_row: int) -> Iterator[Outlined]:
        """The definitions directly inside another."""
        return definitions(
            self.masked, self._newlines[header_row - 1] + 1, self._newlines[last_row], header_row + 1
        )

    def definition(self, header_row: int, width: int) -> str:
        """The masked text of a definition that is indented by `width`."""
        start = self._newlines[header_row - 1]
        return self.masked[start : block_end(self.masked, start, width, len(self.masked))]
