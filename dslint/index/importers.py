"""Which files import a given file."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache

from dslint.index.import_text import ImportText
from dslint.index.resolver import Resolver
from dslint.index.sources import Sources


class Importers:
    def __init__(self, sources: Sources, resolver: Resolver) -> None:
        self._sources = sources
        self._resolver = resolver
        self._importers: dict[str, list[tuple[str, ImportText, str | None]]] = {}

    @cached_property
    def _naming(self) -> dict[str, list[tuple[str, ImportText]]]:
        """The import statements that may name a module, by the last part of its name."""
        index: dict[str, list[tuple[str, ImportText]]] = defaultdict(list)
        for path in self._sources.paths:
            for statement in self._sources[path].imports:
                words = _last_parts(statement)
                if statement.level and not statement.module:
                    words |= {
                        os.path.basename(os.path.normpath(os.path.join(path, *[os.pardir] * statement.level)))
                    }
                place = path, statement
                for word in words:
                    index[word].append(place)
        return index

    def of(self, path: str) -> list[tuple[str, ImportText, str | None]]:
        """Each statement that imports a file, with the name that it gives the module, if it gives one."""
        if path not in self._importers:
            self._importers[path] = list(self._find_importers(path))
        return self._importers[path]

    def _find_importers(self, path: str) -> Iterator[tuple[str, ImportText, str | None]]:
        name = stem(path)
        for importer, statement in self._naming.get(name, ()):

            def is_it(module: str) -> bool:
                found = self._resolver.resolve(module, statement.level, importer, importer, None)  # noqa: B023
                return found is not None and found.path == path != importer  # noqa: B023

            if (statement.module or statement.level) and is_it(statement.module):
                yield importer, statement, None
            for old, new in statement.names:
                if old.rpartition(".")[2] == name and is_it(f"{statement.module}.{old}"):
                    yield importer, statement, new

    def closure(self, paths: list[str]) -> frozenset[str]:
        """These files, and those whose own import imports them."""
        found, pending = set(paths), list(paths)
        while pending:
            for importer, statement, _ in self.of(pending.pop()):
                if importer not in found and not statement.is_indented:
                    found.add(importer)
                    pending.append(importer)
        return frozenset(found)


@lru_cache(maxsize=2048)  # a project repeats most of its imports
def _last_parts(statement: ImportText) -> frozenset[str]:
    return frozenset(
        name.rpartition(".")[2] for name in (statement.module, *(old for old, _ in statement.names))
    )


def stem(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.basename(folder) if name == "__init__.py" else name.removesuffix(".py")
