"""Where runs start: scripts and notebooks first, then whatever none of them reached."""

from __future__ import annotations

from collections.abc import Iterator, Set
from typing import Literal, NamedTuple, TypeAlias

from dslint.analysis.program import Program
from dslint.analysis.selection import FAR, stem
from dslint.analysis.sources import Part, Source
from dslint.syntax import outline

Place: TypeAlias = tuple[str, int | None, int]
"""A definition's file, cell and row."""
MAX_CALLER_DISTANCE = 2


class Entry(NamedTuple):
    """A script to run, a function or class to call with unknown arguments, or datasets to check alone."""

    path: str
    kind: Literal["script", "definition", "datasets"]
    names: tuple[str, ...] = ()
    """The definition and the methods to call, or the dataset classes."""


def scripts(program: Program) -> Iterator[Entry]:
    selection = program.selection
    launchers = {
        importer
        for path in selection.with_own_effects
        for importer in selection.importers.get(stem(path), ())
        if "__main__" in program.sources[importer].text and program.sources[importer].has_guard
    }
    for path in sorted({*selection.leads, *launchers}):
        source = program.sources[path]
        is_launched = source.has_guard or path.endswith((".ipynb", "__main__.py"))
        if path in launchers:
            yield Entry(path, "script")
        elif path.endswith("__init__.py") and not is_launched:
            if selection.runs(source, source.top_level, 0):
                yield Entry(path, "definition")
        elif selection.runs(
            source, source.top_level, FAR if is_launched or not _is_imported(program, path) else FAR - 1
        ):
            yield Entry(path, "script")


def _is_imported(program: Program, path: str) -> bool:
    return any(importer != path for importer in program.selection.importers.get(stem(path), ()))


def _place(source: Source, part: Part, row: int | None = None) -> Place:
    return source.document.path, part.cell, row or part.header_row


def definitions(program: Program, distance: int, entered: Set[Place]) -> Iterator[Entry]:
    """The definitions this far from a loader that no earlier run went into."""
    selection = program.selection
    for path, (names, _) in sorted(selection.leads.items()):
        source = program.sources[path]
        for part in source.parts:
            if part.name not in names or selection.distance(part.text, source, names, part.name) != distance:
                continue
            is_new = _place(source, part) not in entered
            methods = [
                method.name
                for method in _methods(part)
                if _place(source, part, method.header_row) not in entered
                and (
                    found := selection.distance(
                        part.text[method.start : method.end], source, names, part.name
                    )
                )
                is not None
                and found <= distance
            ]
            if is_new or methods:
                yield Entry(path, "definition", (part.name, *methods))


def _methods(part: Part) -> Iterator[outline.Outlined]:
    if part.is_class and (itself := next(outline.definitions(part.text, row=part.row), None)):
        yield from outline.definitions(part.text, itself.header + 1, row=part.header_row + 1)


def datasets(program: Program, seen: Set[Place]) -> Iterator[Entry]:
    """The dataset classes that no run sent to a loader or made an object of."""
    selection = program.selection
    for path, leads in sorted(selection.leads.items()):
        source = program.sources[path]
        parts = [part for part in source.parts if _place(source, part) not in seen]
        classes = [
            part.name for part in parts if selection.is_dataset_class(part, leads.datasets, nested=False)
        ]
        if classes:
            yield Entry(path, "datasets", tuple(dict.fromkeys(classes)))
