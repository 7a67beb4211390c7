"""Fit reports to the terminal: prose breaks at words, and a table that is too wide is stacked."""

from __future__ import annotations

import re
import shutil
import unicodedata
from collections.abc import Iterator, Sequence

from dslint.report.display import paint

Cell = tuple[str, str]
"""A text and its style, which may be empty."""

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_MARGIN = re.compile(r" *(?:(?:=|\||:::|-->|help:|note:|\[\*\]) )?")
# A line that began with `::` would be a command to a CI runner, so none is broken there.
_WORD = re.compile(r" *[^ ]+(?: +::[^ ]*)*")
_JOINT_IN_CODE = re.compile(r"(?<=[(,])(?=\w)|(?<=[\w)\]])(?=\.[^\W\d])")
_PATH = re.compile(r"[/\\]|\.(?:py|ipynb)\b")


def columns() -> int:
    """The terminal's width, or `COLUMNS`. It is 0 for a pipe or a file, whose lines are left whole."""
    return shutil.get_terminal_size((0, 0)).columns


def width_of(text: str) -> int:
    """The columns that printable text takes in a terminal."""
    return sum(
        0 if unicodedata.combining(char) else 2 if unicodedata.east_asian_width(char) in ("W", "F") else 1
        for char in _COLOUR.sub("", text)
    )


def fits(line: str, width: int) -> bool:
    return not width or width_of(line) <= width


def wrapped(text: str, width: int) -> str:
    """Unlike `textwrap`, this counts colours as nothing and wide characters as two. No path is broken."""
    return "\n".join(part for line in text.split("\n") for part in _broken(line, width))


def _broken(line: str, width: int) -> Iterator[str]:
    if fits(line, width):
        yield line
        return
    found = _MARGIN.match(_COLOUR.sub("", line))
    indent = " " * max(found.end() if found else 0, 2)
    room = width - len(indent)
    current, *words = [piece for word in _WORD.findall(line) for piece in _pieces(word, room)] or [""]
    for word in words:
        if fits(current + word, width) or width_of(current) < len(indent):
            current += word
        else:
            yield current
            current = indent + word.lstrip(" ")
    yield current


def _pieces(word: str, room: int) -> list[str]:
    """Code can be longer than a line with no space in it."""
    is_whole = width_of(word.lstrip(" ")) <= room or _PATH.search(word)
    return [word] if is_whole else _JOINT_IN_CODE.split(word)


def table(headings: Sequence[str], rows: Sequence[Sequence[Cell]], colour: bool, width: int) -> list[str]:
    """The text of the headings, and then of each row. When stacked, the rows hold the headings instead."""

    def painted(cell: Cell) -> str:
        return paint(*cell, colour and bool(cell[1]))

    grid = [[(heading, "bold") for heading in headings], *rows]
    sizes = [max(width_of(text) for text, _ in column) for column in zip(*grid, strict=True)]
    lines = [
        "  ".join(
            painted(cell) + " " * (size - width_of(cell[0])) for cell, size in zip(row, sizes, strict=True)
        ).rstrip()
        for row in grid
    ]
    if all(fits(line, width) for line in lines):
        return lines
    labels = [heading.ljust(max(map(len, headings[1:]))) for heading in headings[1:]]
    stacked = (
        [painted(first), *(f"  {label}  {painted(cell)}" for label, cell in zip(labels, rest, strict=True))]
        for first, *rest in rows
    )
    return ["", *map("\n".join, stacked)]
