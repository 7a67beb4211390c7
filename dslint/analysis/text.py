"""What a cheap reading of a file's text shows: its imports, and the names that each part uses."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from dslint.syntax import outline

_IMPORT = re.compile(
    r"([ \t]*)(?:from[ \t]+(\.*)([.\w]*)[ \t]+)?import\b[ \t]*(\([^)]*\)|(?:[^\n\\#;]+|\\\n)*)"
)
_IMPORTED = re.compile(r"#.*|([\w.]+|\*)(?:[ \t]+as[ \t]+(\w+))?")
_IMPORT_ROW = re.compile(
    r"\n[ \t]*(?:from[ \t]+[.\w]+[ \t]+)?import\b[ \t]*(?:\([^)]*\)|(?:[^\n\\;]+|\\\n)*)"
)
_MAIN_GUARD = re.compile(r"\nif[ \t(]+(?:__name__\s*(?:==|in\b)|\[\]\s*==\s*__name__)")
_ONLY_NAMES_A_TYPE = re.compile(
    r"->[^\n:]*|: (?<=\w: )[\w.]+(?:\[[^=\n]*\])?(?: \| [\w.\[\]]+)*(?=\s*[,)=\n])"
    r"|is(?:instance|subclass)\([^,]*,[^)]*"
)
_ACTION = re.compile(r"[\w\]]\(|\b(?:for|del) |\.\w+[\w., ]*=|\]\s*=(?!=)")
_DOTTED = re.compile(r"[^\W\d][\w.]*")
_BASES = re.compile(r"\s*class[ \t]+\w+[^(:\n]*\(([^)]*)")
_BINDS = re.compile(r"\n[ \t]*(\w[\w, ]*)(?::[^=\n]*)?=(?!=)")


class ImportText(NamedTuple):
    """`names` pairs what is imported with the name that it gets. A plain `import` has no module."""

    module: str
    level: int
    names: tuple[tuple[str, str], ...]
    is_indented: bool

    @property
    def is_star(self) -> bool:
        return self.names == (("*", "*"),)


def imports(text: str) -> Iterator[ImportText]:
    at = text.find("import")
    while at >= 0:
        found = _IMPORT.match(text, text.rfind("\n", 0, at) + 1)
        if found:
            names = tuple((old, new or old) for old, new in _IMPORTED.findall(found[4]) if old)
            yield ImportText(found[3] or "", len(found[2] or ""), names, bool(found[1]))
        end = found.end() if found else text.find("\n", at)
        at = text.find("import", max(end, at + 1)) if end >= 0 else -1


class Excerpt:
    """A definition or a top-level statement, with its strings and comments masked."""

    def __init__(self, text: str, cell: int | None = None, found: outline.Outlined | None = None) -> None:
        self.text = text
        self.cell = cell
        self.found = found
        self.is_definition = found is not None

    @cached_property
    def _dotted(self) -> set[str]:
        return set(_DOTTED.findall(_ONLY_NAMES_A_TYPE.sub("", self.text)))

    @cached_property
    def names(self) -> set[str]:
        """The variables that it uses, and each `module.name`."""
        found = set()
        for dotted in self._dotted:
            parts = dotted.split(".")
            found.add(parts[0])
            if len(parts) > 1 and parts[0] != "self":
                found.update(map(".".join, itertools.pairwise(parts)))
        return found

    @cached_property
    def last_words(self) -> set[str]:
        return {dotted.removesuffix(".__init__").rpartition(".")[2] for dotted in self._dotted}

    @property
    def binds(self) -> list[str]:
        if self.found:
            return [self.found.name]
        if self.is_guarded:
            return []
        return [name.strip() for names in _BINDS.findall(self.text) for name in names.split(",")]

    @property
    def bases(self) -> str:
        header = self.found and _BASES.match(self.text, self.found.header - self.found.start)
        return header[1] if header else ""

    @property
    def acts(self) -> bool:
        """Whether it may do more than name things."""
        return bool(_ACTION.search(self.text))

    @property
    def is_guarded(self) -> bool:
        return bool(_MAIN_GUARD.match(self.text))

    def methods(self) -> Iterator[Excerpt]:
        if self.found and self.found.is_class:
            after_header = self.found.header - self.found.start + 1
            for method in outline.definitions(self.text, after_header, row=self.found.header_row + 1):
                yield Excerpt(self.text[method.start : method.end], self.cell, method)


def excerpts(scanned: outline.Outline, cell: int | None) -> Iterator[Excerpt]:
    """A cell's outermost definitions, then its other top-level statements without their imports."""
    masked, taken, rest = scanned.masked, 0, []
    for found in scanned.outermost:
        yield Excerpt(masked[found.start : found.end], cell, found)
        rest.append(masked[taken : found.start])
        taken = found.end
    text = _IMPORT_ROW.sub("", "".join(rest) + masked[taken:])
    start = 0
    while start < len(text):
        end = outline.block_end(text, start, 0, len(text))
        if not text[start:end].isspace():
            yield Excerpt(text[start:end])
        start = end
