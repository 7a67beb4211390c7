"""The one result type, shaped after the Language Server Protocol's diagnostic."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

Severity = Literal["error", "warning", "note"]
StartMethod = Literal["fork", "forkserver", "spawn"]

START_METHODS: tuple[StartMethod, ...] = ("fork", "forkserver", "spawn")
PLATFORMS: dict[StartMethod, str] = {
    "fork": "Linux up to Python 3.13",
    "forkserver": "Linux from Python 3.14",
    "spawn": "Windows, macOS",
}
Place: TypeAlias = tuple[str, int | None, int]
"""A definition's file, cell and row."""


class Location(NamedTuple):
    """A range of source text.

    Rows, columns and cells count from 1, columns in characters, and the end is exclusive.
    `path` is absolute. In a notebook, rows count within the cell; elsewhere `cell` is None.
    """

    path: str
    cell: int | None
    row: int
    column: int
    end_row: int
    end_column: int


class Related(NamedTuple):
    """One step in the story of a finding."""

    location: Location
    message: str


class Edit(NamedTuple):
    """Replace a range of a cell's text, which has `\\n` line ends.

    With `new_cell`, `text` becomes a code cell before the location's cell instead.
    """

    location: Location
    text: str
    new_cell: bool = False


class Fix(NamedTuple):
    """Edits that are made together. A safe fix cannot change what a working program does."""

    message: str
    is_safe: bool
    edits: tuple[Edit, ...]


class Diagnostic(NamedTuple):
    """One finding. `label` captions its location, and `detail` says how it fails and where."""

    code: str
    name: str
    severity: Severity
    message: str
    location: Location
    help: str
    label: str = ""
    detail: str = ""
    start_methods: tuple[StartMethod, ...] = START_METHODS
    related: tuple[Related, ...] = ()
    fix: Fix | None = None
