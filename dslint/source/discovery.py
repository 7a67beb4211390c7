"""Find the scripts and notebooks under a folder."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from dslint.source.gitignore import Ignores
from dslint.source.globs import Globs, is_within, lineage

_SUFFIXES = (".py", ".ipynb")
_SKIPPED_FOLDERS = frozenset(
    {
        ".direnv",
        ".dslint_cache",
        ".eggs",
        ".git",
        ".hg",
        ".ipynb_checkpoints",
        ".mypy_cache",
        ".nox",
        ".pixi",
        ".pytest_cache",
        ".ruff_cache",
        ".svn",
        ".tox",
        ".venv",
        "__MACOSX",
        "__pycache__",
        "__pypackages__",
        "node_modules",
        "site-packages",
        "venv",
    }
)
# An environment can have any name, but holds one of these.
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_PACKAGE_FOLDERS = ("site-packages", "dist-packages")
_MAX_ENTRIES_GLANCED_AT = 2_000  # An ignored folder may hold a million images.


class Listing(NamedTuple):
    """What a walk found: source files, the folders entered, other projects, and (folder, error) pairs.

    `ignored` has the folders and source files that only git's patterns hid.
    """

    files: list[str]
    folders: set[str]
    projects: list[str]
    unreadable: list[tuple[str, str]]
    ignored: list[str]


def discover(start: str, exclude: Globs, is_project: Callable[[str, Collection[str]], bool]) -> Listing:
    """Walk `start`, even if it is ignored itself. Links to folders are not followed.

    The walk stops at a folder for which `is_project(folder, names in it)` holds.
    """
    listing = Listing([], set(), [], [], [])
    pending = [(start, Ignores.above(start))]
    while pending:
        folder, ignores = pending.pop()
        try:
            with os.scandir(folder) as scan:
                entries = {entry.name: entry for entry in scan}
        except OSError as error:
            listing.unreadable.append((folder, error.strerror or "unknown error"))
            continue
        if folder != start:
            if any(mark in entries for mark in _ENVIRONMENT_MARKS):
                continue
            if is_project(folder, entries):
                listing.projects.append(folder)
                continue
        listing.folders.add(folder)
        if ".gitignore" in entries:
            ignores = ignores.extended(folder)
        for name, entry in entries.items():
            is_folder = entry.is_dir(follow_symlinks=False)
            wanted = (
                name not in _SKIPPED_FOLDERS and not _is_junction(entry) if is_folder else _is_source(entry)
            )
            if not wanted or exclude.matches(entry.path):
                continue
            if ignores.hides(entry.path, is_folder):
                listing.ignored.append(entry.path)
            elif is_folder:
                pending.append((entry.path, ignores))
            else:
                listing.files.append(entry.path)
    return listing


def may_hold_modules(path: str) -> bool:
    """Whether it is a module, or a folder with Python files near its top."""
    name = os.path.basename(path)
    if name.endswith(".py"):
        return name.removesuffix(".py").isidentifier()
    return not name.startswith(".") and holds_python(path)


def holds_python(folder: str) -> bool:
    """Whether it has Python files near its top, and is no environment."""
    if any(os.path.exists(os.path.join(folder, mark)) for mark in _ENVIRONMENT_MARKS):
        return False
    return os.path.exists(os.path.join(folder, "__init__.py")) or any(
        name.endswith(".py") for name in islice(_names_in_two_levels(folder), _MAX_ENTRIES_GLANCED_AT)
    )


def is_installed(path: str, root: str) -> bool:
    """Whether it lies among an environment's packages, and outside the project."""
    return not is_within(path, root) and any(
        os.path.basename(folder) in _PACKAGE_FOLDERS for folder in lineage(path)
    )


def _names_in_two_levels(top: str) -> Iterator[str]:
    folders = [top]
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                yield entry.name
                if folder == top and not entry.name.startswith(".") and entry.is_dir():
                    folders.append(entry.path)


def _is_source(entry: os.DirEntry[str]) -> bool:
    # On other disks and in archives, macOS keeps a file's attributes in `._name`.
    if not entry.name.endswith(_SUFFIXES) or entry.name.startswith("._"):
        return False
    try:
        return entry.is_file()
    except OSError:  # A loop of links.
        return False


def _is_junction(entry: os.DirEntry[str]) -> bool:
    """A link to a folder that Windows passes off as a folder."""
    if sys.platform == "win32":
        return entry.stat(follow_symlinks=False).st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
    return False
