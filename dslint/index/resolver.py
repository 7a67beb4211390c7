"""Find the file that an import names."""

from __future__ import annotations

import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias

from dslint.index.sources import Sources

AddedFolders: TypeAlias = tuple[tuple[str, ...], tuple[str, ...]]
"""What a program put on `sys.path`, before the script's folder and after it."""
ANY_MODULE = "?"
"""What is wanted from a package by an import whose name is completed as the program runs."""
_folder_of = lru_cache(maxsize=4096)(os.path.dirname)


class Found(NamedTuple):
    """A module's file and, for a package, its folder. A folder without `__init__.py` has no file."""

    path: str | None
    folder: str | None


class Resolver:
    def __init__(self, sources: Sources, libraries: frozenset[str]) -> None:
        self._sources = sources
        self._installed = libraries | sys.stdlib_module_names
        self._answers: dict[tuple[object, ...], Found | None] = {}
        self._packages: dict[str, bool] = {}

    def submodule(self, folder: str, name: str) -> Found | None:
        base = os.path.join(folder, name)
        exists = self._sources.exists
        if exists(init := os.path.join(base, "__init__.py")):
            return Found(init, base)
        if exists(f"{base}.py"):
            return Found(f"{base}.py", None)
        return Found(None, base) if self._sources.is_folder(base) else None

    def resolve(
        self,
        name: str,
        level: int,
        importer: str,
        entry: str,
        wanted: str | None,
        added: AddedFolders = ((), ()),
    ) -> Found | None:
        """`wanted` is the name to be taken from the module, which tells a data folder from a package."""
        key = (name, level, _folder_of(importer), None if level else _folder_of(entry), wanted, added)
        if key not in self._answers:
            parts = [part for part in name.split(".") if part]
            if level:
                folder = importer
                for _ in range(level):
                    folder = os.path.dirname(folder)
                self._answers[key] = self._below(folder, parts)
            else:
                candidates = (self._below(root, parts) for root in self._roots(parts, importer, entry, added))
                self._answers[key] = next(
                    (found for found in candidates if found and self._offers(found, wanted)), None
                )
        return self._answers[key]

    def installed(self, place: str | None, name: str) -> Found | None:
        """A module of the package that lies at `place`, whose folder may have another name."""
        if place is None:
            return None
        folder, package = os.path.split(place)
        return self._below(folder, [package, *name.split(".")[1:]])

    def _below(self, folder: str, parts: list[str]) -> Found | None:
        init = os.path.join(folder, "__init__.py")
        found: Found | None = Found(init if self._sources.exists(init) else None, folder)
        for part in parts:
            found = self.submodule(found.folder, part) if found and found.folder else None
        return found

    def _offers(self, found: Found, wanted: str | None) -> bool:
        if found.path or found.folder is None:
            return True
        if wanted == ANY_MODULE:
            return any(name.endswith(".py") for name in self._sources.names_in(found.folder))
        return wanted is not None and self.submodule(found.folder, wanted) is not None

    def _is_package(self, folder: str) -> bool:
        if folder not in self._packages:
            self._packages[folder] = self._sources.exists(os.path.join(folder, "__init__.py"))
        return self._packages[folder]

    def _roots(self, parts: list[str], importer: str, entry: str, added: AddedFolders) -> Iterator[str]:
        """Where an absolute import may start, likeliest first."""
        if not parts:
            return
        root = self._sources.root
        is_installed = parts[0] in self._installed
        script_folder = os.path.dirname(entry)
        before, after = added
        if parts[0] != "torch" and parts[0] not in sys.stdlib_module_names:
            yield from before
        if not self._is_package(script_folder) and parts[0] not in ("torch", *sys.builtin_module_names):
            yield script_folder
        if after and not is_installed:
            yield from (script_folder, *after)
        loose = []
        for file in (entry, importer):
            folder = os.path.dirname(file)
            while True:
                if self._is_package(folder):
                    loose.append(folder)
                elif parts[0] not in sys.stdlib_module_names and (
                    not is_installed or self._is_package(os.path.join(folder, parts[0]))
                ):
                    yield folder
                parent = os.path.dirname(folder)
                if parent == folder or (len(folder) <= len(root) and not self._is_package(folder)):
                    break
                folder = parent
        if parts[0] in sys.stdlib_module_names or parts[0] == "torch":
            return
        yield os.path.join(root, "src")
        if is_installed:
            return
        # A script inside a package, an edited `sys.path` or an editable install: take the nearest.
        yield from loose
        elsewhere = [
            folder for folder in self._folders_holding.get(parts[0], ()) if not self._is_package(folder)
        ]
        yield from sorted(
            elsewhere, key=lambda folder: (-len(os.path.commonpath([folder, importer])), folder)
        )

    @cached_property
    def _folders_holding(self) -> dict[str, set[str]]:
        holders: dict[str, set[str]] = defaultdict(set)
        for path in (*self._sources.paths, *self._sources.folders):
            folder, name = os.path.split(path)
            holders[name.removesuffix(".py")].add(folder)
        return holders
