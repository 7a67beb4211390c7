"""Where each installed package's source lies, editable installs included."""

from __future__ import annotations

import contextlib
import os
import re
from functools import cached_property

from dslint.index.sources import Sources

_MAPPING = re.compile(r"^MAPPING\b.*", re.MULTILINE)
_PAIR = re.compile(r"'([\w.]+)': '([^']+)'")
_MAX_BYTES = 100_000


class Packages:
    def __init__(self, sources: Sources, folders: tuple[str, ...]) -> None:
        self._sources = sources
        self._folders = folders
        self._places: dict[str, str | None] = {}

    def place(self, package: str) -> str | None:
        """The package's folder, or the module's path without `.py`."""
        if package not in self._places:
            roots, mapped = self._editable
            bases = [os.path.join(root, package) for root in (*self._folders, *roots)]
            self._places[package] = next(filter(self._holds_source, (*bases, *mapped.get(package, ()))), None)
        return self._places[package]

    def _holds_source(self, base: str) -> bool:
        return self._sources.exists(f"{base}.py") or self._sources.is_folder(base)

    def release(self, distribution: str) -> str | None:
        """The numbers of the version that is installed."""
        record = re.compile(
            rf"{re.escape(distribution.replace('-', '_'))}-(\d+(?:\.\d+)*).*\.dist-info/", re.IGNORECASE
        )
        names = (name for folder in self._folders for name in sorted(self._sources.names_in(folder)))
        return next((found[1] for name in names if (found := record.fullmatch(name))), None)

    def owner(self, path: str) -> str | None:
        """The installed package that a file belongs to, among those that were looked for."""
        if self._sources.is_listed(path):
            return None
        for package, base in self._places.items():
            if base and (path.startswith(base + os.sep) or path == f"{base}.py"):
                return package
        return None

    @cached_property
    def _editable(self) -> tuple[list[str], dict[str, list[str]]]:
        """The folders that `.pth` files add, and the packages that setuptools's finders map."""
        roots: list[str] = []
        mapped: dict[str, list[str]] = {}
        for folder in self._folders:
            for name in _names_in(folder):
                if name.endswith(".pth"):
                    lines = map(str.strip, _text(os.path.join(folder, name)).splitlines())
                    paths = (
                        line for line in lines if line and not line.startswith(("#", "import ", "import\t"))
                    )
                    roots += (os.path.normpath(os.path.join(folder, path)) for path in paths)
                elif name.startswith("__editable__") and name.endswith("_finder.py"):
                    for package, path in _PAIR.findall(
                        "".join(_MAPPING.findall(_text(os.path.join(folder, name))))
                    ):
                        mapped.setdefault(package, []).append(os.path.normpath(path))
        return roots, mapped


def _names_in(folder: str) -> list[str]:
    with contextlib.suppress(OSError):
        return sorted(os.listdir(folder))
    return []


def _text(path: str) -> str:
    with contextlib.suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
        return file.read(_MAX_BYTES)
    return ""
