"""Sort the paths that the user named into projects, each with its files and settings."""

from __future__ import annotations

import os
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from dslint.diagnostic import Location, Related
from dslint.errors import DslintError
from dslint.project.imported import beside_package, missing_imports, root_and_imports
from dslint.settings.config import SETTINGS_FILES, Overrides, Settings, load_settings, settings_file
from dslint.source.discovery import Listing, discover
from dslint.source.document import Document
from dslint.source.globs import is_within, lineage
from dslint.source.project import Project


class Job(NamedTuple):
    """A project to check, and the named folders in it that could not be listed."""

    project: Project
    settings: Settings
    unlisted: list[Related]


def plan(paths: Sequence[str], overrides: Overrides, buffers: Mapping[str, Document]) -> list[Job]:
    """One job for each project, starting with the first path's. `buffers` is keyed by absolute path."""
    folder_of = dict(_locate(path, buffers) for path in paths)
    is_root = cache(_is_root)
    root_of = {path: next(filter(is_root, lineage(folder)), None) for path, folder in folder_of.items()}
    loose = {folder_of[path] for path, root in root_of.items() if root is None}

    groups: dict[str, list[str]] = {}
    for path, root in root_of.items():
        # Paths outside any project are analysed together when one's folder holds the other.
        root = root or [folder for folder in lineage(folder_of[path]) if folder in loose][-1]
        groups.setdefault(root, []).append(path)

    jobs: dict[str, Job] = {}
    # Outer projects go first, since their walks find the inner ones.
    pending = dict(groups)
    while pending:
        root = min(pending)
        jobs[root], inner = _job(root, is_root(root), pending.pop(root), overrides, buffers)
        for folder in inner:
            pending.setdefault(folder, []).append(folder)
    return [jobs[root] for root in dict.fromkeys([*groups, *jobs])]


def _locate(path: str, buffers: Mapping[str, Document]) -> tuple[str, str]:
    """A named path made absolute, and the folder where the search for its project starts."""
    absolute = os.path.abspath(path)
    if absolute not in buffers:
        try:
            mode = os.stat(path).st_mode
        except OSError as error:
            if os.path.islink(path):  # As `*.py` may name a dangling one, the rest is still checked.
                return absolute, os.path.dirname(absolute)
            raise DslintError(f"{path}: {error.strerror}") from None
        if stat.S_ISDIR(mode):
            return absolute, absolute
    return absolute, os.path.dirname(absolute)


def _is_root(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git")) or settings_file(folder) is not None


def _job(
    root: str, is_marked: bool, paths: list[str], overrides: Overrides, buffers: Mapping[str, Document]
) -> tuple[Job, list[str]]:
    """The job for `paths`, and the roots of other projects inside the folders among them."""
    settings = load_settings(root, overrides)
    if settings.force_exclude:
        paths = [path for path in paths if not settings.exclude.covers(path, root)]
    folders = {path for path in paths if os.path.isdir(path)}

    def is_named(path: str) -> bool:
        return any(is_within(path, folder) for folder in folders)

    named = set(paths) - folders
    files = set(named)
    unwalked = set(named)
    inner: list[str] = []
    ignored: list[str] = []
    passed_over = [] if is_marked or not folders else list(beside_package(root))
    unlisted: list[Related] = []
    starts = folders | {root} if is_marked and paths else folders
    for listing in _walk(starts, is_marked, settings):
        files.update(listing.files)
        unwalked.difference_update(listing.files)
        ignored += listing.ignored
        passed_over += (*listing.ignored, *listing.projects)
        named.update(listing.files if root in folders else filter(is_named, listing.files))
        inner += filter(is_named, listing.projects)
        unlisted += [
            Related(Location(folder, None, 1, 1, 1, 1), f"cannot list the folder: {cause}")
            for folder, cause in listing.unreadable
            if is_named(folder)
        ]
    found = Project(root, files, named, buffers)
    if is_marked or folders:
        imported = missing_imports(found, unwalked, passed_over, settings.exclude)
    else:
        root, imported = root_and_imports(found, settings.exclude)
    files.update(imported)
    # A pattern such as `data/`, meant for the data, often covers the code that loads it.
    named.update(path for path in filter(is_named, imported) if any(is_within(path, at) for at in ignored))
    return Job(Project(root, files, named, buffers), settings, unlisted), inner


def _walk(starts: set[str], is_marked: bool, settings: Settings) -> Iterator[Listing]:
    """Walk each start that an outer one's walk passed over, as it does an ignored folder."""

    def is_project(folder: str, names: Collection[str]) -> bool:
        # A submodule belongs to the project around it, but a folder of clones is not one project.
        if ".git" in names and not is_marked:
            return True
        return any(name in names for name in SETTINGS_FILES) and settings_file(folder) is not None

    entered: set[str] = set()
    for start in sorted(starts):
        if start not in entered:
            listing = discover(start, settings.exclude, is_project)
            entered |= listing.folders
            yield listing
