"""Pieces that the formats for code hosts share. Hosts know files and lines, but not notebook cells."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from dslint.diagnostic import START_METHODS, Diagnostic, Location
from dslint.project.baseline import entries_for
from dslint.report.display import place, visible
from dslint.source.document import Document
from dslint.storage import digest


def repository_path(path: str, root: str) -> str:
    try:
        return os.path.relpath(path, root).replace(os.sep, "/")
    except ValueError:  # On another drive.
        return path


def in_file(location: Location) -> Location:
    """A place in a notebook becomes the start of its file, and `cell_prefix` says the rest."""
    return location if location.cell is None else Location(location.path, None, 1, 1, 1, 1)


def cell_prefix(location: Location) -> str:
    return "" if location.cell is None else f"cell {location.cell}, line {location.row}: "


def summary(diagnostic: Diagnostic) -> str:
    methods = diagnostic.start_methods
    scope = f" (under {', '.join(methods)})" if 0 < len(methods) < len(START_METHODS) else ""
    return f"{cell_prefix(diagnostic.location)}{visible(diagnostic.message)}{scope}"


def story(diagnostic: Diagnostic, *, with_trace: bool) -> str:
    """The summary, and then a line for each step, the detail and the help."""
    steps = diagnostic.related if with_trace else ()
    lines = [
        *(f"{place(step.location)}: {step.message}" for step in steps),
        diagnostic.detail,
        diagnostic.help and f"help: {diagnostic.help}",
    ]
    return "\n".join([summary(diagnostic), *(visible(line) for line in lines if line)])


def fingerprints(
    diagnostics: Sequence[Diagnostic], read: Callable[[str], Document], root: str
) -> Iterator[str]:
    """A distinct name for each finding, which stays the same when its line moves."""
    seen: Counter[tuple[str, ...]] = Counter()
    for entry in entries_for(diagnostics, read, root):
        line = entry[:3]
        seen[line] += 1
        yield digest("\0".join([*line, str(seen[line])]))
