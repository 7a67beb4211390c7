"""The project's files as the analysis reads them: as text, as an outline, and as IR."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from dslint.source.document import Cell, Document
from dslint.source.project import Project
from dslint.syntax import outline
from dslint.syntax.cache import SyntaxCache
from dslint.syntax.unit import Unit

_IMPORT = re.compile(r"[ \t]*(?:from[ \t]+([.\w]+)[ \t]+)?import[ \t]*(\([^)]*\)|(?:[^\n\\#;]|\\\n)*)")
_IMPORT_ROW = re.compile(r"\n[ \t]*(?:from[ \t]+[.\w]+[ \t]+)?import\b[ \t]*(?:\([^)]*\)|(?:[^\n\\;]|\\\n)*)")
_MAIN_GUARD = re.compile(r"\n([ \t]*)if[ \t(]+(?:__name__\s*==|\[\]\s*==\s*__name__)")
WORD = re.compile(r"[^\W\d]\w*")


class ImportText(NamedTuple):
    module: str
    names: str


class Part(NamedTuple):
    """A top-level definition, with strings and comments masked."""

    name: str
    is_class: bool
    cell: int | None
    row: int
    header_row: int
    text: str


class Source:
    """One module. `path` is what imports name, which for a `%%writefile` cell is not on disk."""

    def __init__(self, path: str, document: Document, cells: tuple[Cell, ...], cache: SyntaxCache) -> None:
        self.path = path
        self.document = document
        self.cells = cells
        self.text = cells[0].code if len(cells) == 1 else "\n".join(cell.code for cell in cells)
        self._cache = cache

    @cached_property
    def units(self) -> list[Unit]:
        return [self._cache.unit(self.document.path, cell) for cell in self.cells]

    @cached_property
    def imports(self) -> list[ImportText]:
        text, found = self.text, []
        at = text.find("import")
        while at >= 0:
            statement = _IMPORT.match(text, text.rfind("\n", 0, at) + 1)
            if statement:
                found.append(ImportText(statement[1] or "", statement[2]))
            at = text.find("import", max(statement.end() if statement else text.find("\n", at), at + 1))
        return found

    @cached_property
    def _outline(self) -> tuple[list[Part], str]:
        parts, rest = [], []
        for cell in self.cells:
            masked, taken = outline.mask(cell.code), 0
            for found in outline.definitions(masked):
                text = masked[found.start : found.end]
                parts.append(
                    Part(found.name, found.is_class, cell.number, found.first_row, found.header_row, text)
                )
                rest.append(masked[taken : found.start])
                taken = found.end
            rest.append(masked[taken:])
        return parts, _IMPORT_ROW.sub("", "".join(rest))

    @property
    def parts(self) -> list[Part]:
        return self._outline[0]

    @property
    def top_level(self) -> str:
        """The masked code outside definitions and imports."""
        return self._outline[1]

    @cached_property
    def unguarded(self) -> str:
        """The top-level code that an import runs."""
        text = self.top_level
        while guard := _MAIN_GUARD.search(text):
            text = (
                text[: guard.start()]
                + text[outline.block_end(text, guard.start(), len(guard[1]), len(text)) :]
            )
        return text

    @property
    def has_guard(self) -> bool:
        return len(self.unguarded) < len(self.top_level)


class Sources:
    def __init__(self, project: Project, cache: SyntaxCache) -> None:
        self.root = project.root
        self._project = project
        self._cache = cache
        self._read: dict[str, Source] = {}
        for path in project.files:
            self._read[path] = self._load(path)
        for source in list(self._read.values()):
            for written in self._written_by(source):
                self._read.setdefault(written.path, written)
        self.paths = tuple(self._read)

    def _load(self, path: str) -> Source:
        document = self._project.read(path)
        return Source(path, document, tuple(cell for cell in document.cells if not cell.writes), self._cache)

    def _written_by(self, notebook: Source) -> Iterator[Source]:
        for cell in reversed(notebook.document.cells):
            if cell.writes:
                path = os.path.normpath(os.path.join(os.path.dirname(notebook.path), cell.writes))
                yield Source(path, notebook.document, (cell,), self._cache)

    def __getitem__(self, path: str) -> Source:
        if path not in self._read:
            self._read[path] = self._load(path)
        return self._read[path]

    def exists(self, path: str) -> bool:
        return path in self._read or self._project.exists(path)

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
        return path in self.folders or os.path.isdir(path)
