"""The whole result of the last analysis, which holds for as long as no file's size or time changes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from dslint.engine.results import Analysis, analysis_from_json
from dslint.source.stamps import importable_names, stamp
from dslint.storage import Storage, digest

if TYPE_CHECKING:
    from dslint.config import Settings
    from dslint.source.project import Project

_KEY = "analysis"


def _state(
    project: Project, settings: Settings, others: Iterable[str], folders: Iterable[str], began: int
) -> str | None:
    stamps = [stamp(path, began) for path in (*project.files, *others)]
    if None in stamps:
        return None
    listings = [sorted(importable_names(folder)) for folder in folders]
    chosen = (sorted(settings.selected), settings.start_methods, settings.libraries)
    return digest(repr((project.root, project.files, chosen, stamps, listings)))


def recall(project: Project, settings: Settings, began: int) -> Analysis | None:
    stored = Storage(settings.cache_dir).load(_KEY) if settings.cache_dir else None
    if not stored:
        return None
    state, others, folders, analysis = stored
    return (
        analysis_from_json(analysis) if state == _state(project, settings, others, folders, began) else None
    )


def keep(
    project: Project,
    settings: Settings,
    analysis: Analysis,
    began: int,
    others: Iterable[str],
    listings: Mapping[str, frozenset[str]],
) -> None:
    """`others` are the files outside the project's list that were read, and `listings` the folders seen."""
    others, folders = sorted(others), sorted(listings)
    if settings.cache_dir and all(importable_names(folder) == names for folder, names in listings.items()):
        state = _state(project, settings, others, folders, began)
        if state:
            Storage(settings.cache_dir).save(_KEY, (state, others, folders, analysis))
