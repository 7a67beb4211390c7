"""What a fix works with: the evidence for its finding, and the project's files as text and as trees."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, cached_property
from typing import TypeVar

from dslint import libraries
from dslint.diagnostic import Diagnostic, Location
from dslint.evidence import IN_PACKAGE, typed
from dslint.fix.cst.imports import Imports
from dslint.fix.cst.tree import Tree
from dslint.fix.refusal import Refusal, require
from dslint.project.run import Checked
from dslint.report.display import relative_path
from dslint.source.document import Document
from dslint.source.project import matching

T = TypeVar("T")


class Context:
    """One project. Documents and trees are kept, so that findings share them."""

    def __init__(self, checked: Checked, max_rows: int, *, is_offer: bool = False) -> None:
        self.project = checked.project
        self._settings = checked.settings
        self._evidence = {(found.code, found.location): some for found, some in checked.analysis.findings}
        self._max_rows = max_rows
        self._load: Callable[[str], Document] = cache(checked.project.read)
        self._trees: dict[tuple[str, int | None], Tree] = {}
        self._imports: dict[str, Imports] = {}
        self._is_offer = is_offer
        self.rows_needed: dict[tuple[str, int | None], int] = {}
        """The length of each tree that the fix being worked out has asked for."""
        self.files_read: set[str] = set()
        self.searches: dict[str, list[str]] = {}

    def evidence(self, diagnostic: Diagnostic, kind: type[T]) -> list[T]:
        """One piece for each loader and entry point that led to the finding. A fix must suit them all."""
        pieces = self._evidence.get((diagnostic.code, diagnostic.location), ())
        require(pieces, "the code has changed since it was analysed")
        return [typed(kind, piece) for piece in pieces]

    def is_in_package(self, diagnostic: Diagnostic) -> bool:
        return IN_PACKAGE in self._evidence.get((diagnostic.code, diagnostic.location), ())

    @cached_property
    def libraries(self) -> libraries.Libraries:
        return libraries.load(self._settings.libraries)

    def read(self, path: str) -> Document:
        self.files_read.add(path)
        return self._load(path)

    def search(self, pattern: str) -> list[str]:
        """The project's files whose text matches a regular expression."""
        if pattern not in self.searches:
            self.searches[pattern] = matching(pattern, self.project.files, self._load)
        return self.searches[pattern]

    def mentioning(self, *words: str) -> list[str]:
        """The project's files that hold any of these names."""
        # A pattern that starts with plain text is searched for many times faster than a choice of several.
        return sorted({path for word in sorted(words) for path in self.search(rf"{re.escape(word)}\b")})

    def tree(self, location: Location) -> Tree:
        """The tree of the file or cell that holds `location`."""
        return self._tree(location.path, location.cell)

    def trees(self, path: str) -> list[Tree]:
        """The tree of a script, or of each cell of a notebook."""
        document = self.read(path)
        require(not document.problem, f"{relative_path(path)} cannot be read")
        return [self._tree(path, cell.number) for cell in document.cells]

    def imports(self, path: str) -> Imports:
        trees = self.trees(path)
        if path not in self._imports:
            self._imports[path] = Imports(trees, self.libraries.aliases)
        return self._imports[path]

    def _tree(self, path: str, number: int | None) -> Tree:
        if (path, number) not in self.rows_needed:
            cell = next((cell for cell in self.read(path).cells if cell.number == number), None)
            if cell is None:
                raise Refusal(f"{relative_path(path)} cannot be read")
            rows, most = cell.text.count("\n"), self._max_rows
            require(rows <= most, f"{relative_path(path)} has more than {most:,} lines")
            is_quick = rows + sum(self.rows_needed.values()) <= most or not self._is_offer
            require(
                is_quick, f"proving one means reading over {most:,} lines, which only --fix and --diff do"
            )
            self.rows_needed[path, number] = rows
            if (path, number) not in self._trees:
                self._trees[path, number] = Tree(path, cell)
        return self._trees[path, number]
