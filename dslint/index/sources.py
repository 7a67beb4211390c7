"""The project's files as the analysis reads them: as text, as an outline, and as IR."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from dslint.index.excerpts import Excerpt, excerpts
from dslint.index.import_text import ImportText, imports
from dslint.source.document import Cell, Document
from dslint.source.project import Project
from dslint.source.stamps import Stamp, importable_names, stamp
from dslint.storage import digest
from dslint.syntax.cache import SyntaxCache
from dslint.syntax.limits import MAX_TOKENS, past_limit
from dslint.syntax.outline import Outline
from dslint.syntax.unit import Unit


class Source:
    """One module. `path` is what imports name, which for a `%%writefile` cell is not on disk."""

    def __init__(self, path: str, document: Document, cells: tuple[Cell, ...], cache: SyntaxCache) -> None:
        self.path = path
        self.document = document
        self.cells = cells
        self.text = cells[0].code if len(cells) == 1 else "\n".join(cell.code for cell in cells)
        self._cache = cache
        self.seed: tuple[object, Any] | None = None
        """What the relevance index found here, and what it was searching for."""
        self._answers: dict[Callable[[str], bool], bool] = {}

    def passes(self, test: Callable[[str], bool]) -> bool:
        """A test of the whole text, remembered so that an edit does not repeat it on every other file."""
        if test not in self._answers:
            self._answers[test] = test(self.text)
        return self._answers[test]

    @cached_property
    def digest(self) -> str:
        return digest(
            repr([(cell.number, cell.shifts) for cell in self.cells])
            + "\0".join(cell.code for cell in self.cells)
        )

    @cached_property
    def _outlines(self) -> list[tuple[Cell, Outline]]:
        return [(cell, Outline(cell.code)) for cell in self.cells]

    @cached_property
    def units(self) -> list[Unit]:
        return [self._cache.unit(self.document.path, cell, outline) for cell, outline in self._outlines]

    @cached_property
    def imports(self) -> list[ImportText]:
        return list(imports(self.text))

    @cached_property
    def _excerpts(self) -> list[Excerpt]:
        return [
            code
            for cell, outline in self._outlines
            if len(cell.code) <= MAX_TOKENS or not past_limit(cell.code)  # a refusal should be quick
            for code in excerpts(outline, cell.number)
        ]

    @cached_property
    def definitions(self) -> list[Excerpt]:
        return [code for code in self._excerpts if code.is_definition]

    @cached_property
    def statements(self) -> list[Excerpt]:
        return [code for code in self._excerpts if not code.is_definition]

    @property
    def has_guard(self) -> bool:
        return "__main__" in self.text and any(code.is_guarded for code in self.statements)


class SourceCache:
    """Files as they were last read. One that has not changed keeps all that was worked out from it."""

    def __init__(self, syntax: SyntaxCache) -> None:
        self.syntax = syntax
        self._kept: dict[str, tuple[Stamp | None, Source]] = {}

    def get(self, project: Project, path: str) -> Source:
        current = None if path in project.buffers else stamp(path)
        earlier, source = self._kept.get(path, (None, None))
        if source is None or current is None or current != earlier:
            document = project.read(path)
            if source is None or source.document != document:
                cells = tuple(cell for cell in document.cells if not cell.writes)
                source = Source(path, document, cells, self.syntax)
            self._kept[path] = current, source
        return source


class Sources:
    def __init__(self, project: Project, source_cache: SourceCache) -> None:
        self.root = project.root
        self._project = project
        self._source_cache = source_cache
        self._read: dict[str, Source] = {}
        for path in project.files:
            self._read[path] = self._source_cache.get(self._project, path)
        for source in list(self._read.values()):
            for written in self._written_by(source):
                self._read.setdefault(written.path, written)
        self.paths = tuple(self._read)
        self._listed = frozenset(self.paths)
        self.listings: dict[str, frozenset[str]] = {}
        """The folders in which imports were looked for, beyond the project's own list of files."""

    def _written_by(self, notebook: Source) -> Iterator[Source]:
        for cell in reversed(notebook.document.cells):
            if cell.writes:
                path = os.path.normpath(os.path.join(os.path.dirname(notebook.path), cell.writes))
                yield Source(path, notebook.document, (cell,), self._source_cache.syntax)

    def __getitem__(self, path: str) -> Source:
        if path not in self._read:
            self._read[path] = self._source_cache.get(self._project, path)
        return self._read[path]

    def is_listed(self, path: str) -> bool:
        """Whether it is one of the project's own files."""
        return path in self._listed

    def exists(self, path: str) -> bool:
        return path in self._listed or path in self._project.buffers or self._has(path, "")

    def _has(self, path: str, suffix: str) -> bool:
        folder, name = os.path.split(path)
        return name + suffix in self.names_in(folder)

    def names_in(self, folder: str) -> frozenset[str]:
        if folder not in self.listings:
            self.listings[folder] = importable_names(folder)
        return self.listings[folder]

    @cached_property
    def folders(self) -> frozenset[str]:
        found: set[str] = set()
        for path in self.paths:
            folder = os.path.dirname(path)
            while folder not in found and len(folder) > len(self.root):
                found.add(folder)
                folder = os.path.dirname(folder)
        return frozenset(found)

    def is_folder(self, path: str) -> bool:
        return path in self.folders or self._has(path, "/")
