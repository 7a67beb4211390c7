"""The path patterns of `exclude` and `per-file-ignores`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import translate
from itertools import product

_MAX_DOUBLE_STARS = 6


class Globs:
    """Patterns that match a file's or folder's name, or its path from `base`. `*` crosses folders.

    Raises ValueError for a pattern that would take too long to spell out.
    """

    def __init__(self, patterns: Iterable[str] = (), base: str = "") -> None:
        names: list[str] = []
        paths: list[str] = []
        for pattern in patterns:
            for variant in _without_double_stars(pattern):
                folder, tail = base, os.path.normpath(variant)
                if os.sep not in tail and not variant.startswith(("./", os.curdir + os.sep)):
                    names.append(translate(_comparable(tail)))
                while tail.startswith(os.pardir + os.sep):
                    folder, tail = os.path.dirname(folder), tail[3:]
                prefix = "" if os.path.isabs(tail) else os.path.join(folder, "")
                paths.append(re.escape(_comparable(prefix)) + translate(_comparable(tail)))
        self._name = re.compile("|".join(names)) if names else None
        self._path = re.compile("|".join(paths)) if paths else None

    def matches(self, path: str) -> bool:
        """Whether a pattern matches this absolute path itself."""
        if self._path is None:
            return False
        path = _comparable(path)
        return bool(self._path.match(path) or (self._name and self._name.match(os.path.basename(path))))

    def covers(self, path: str, root: str) -> bool:
        """Whether a pattern matches this path, or a folder between it and `root`."""
        return any(self.matches(step) for step in lineage(path) if not is_within(root, step))


def lineage(path: str) -> Iterator[str]:
    """An absolute path, then each folder above it."""
    yield path
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies under it. On Windows, editors spell the drive in either case."""
    path, folder = os.path.normcase(path), os.path.normcase(folder)
    return path == folder or path.startswith(os.path.join(folder, ""))


def _comparable(path: str) -> str:
    """Windows ignores case, and macOS may store an accent apart from its letter."""
    if not path.isascii():
        from unicodedata import normalize

        path = normalize("NFC", path)
    return os.path.normcase(path)


def _without_double_stars(pattern: str) -> Iterator[str]:
    """Spell out that each `**/` stands for no folder, or for some."""
    first, *rest = pattern.replace(os.sep, "/").split("**/")
    if len(rest) > _MAX_DOUBLE_STARS:
        raise ValueError(f"`{pattern}` has `**/` more than {_MAX_DOUBLE_STARS} times")
    for gaps in product(("", "*/"), repeat=len(rest)):
        yield first + "".join(gap + part for gap, part in zip(gaps, rest, strict=True))
