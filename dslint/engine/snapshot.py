"""The whole result of the last analysis, which holds for as long as no file changes but in its comments."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from dslint.engine.results import ALWAYS_READ_BELOW, Analysis, analysis_from_json
from dslint.source.stamps import importable_names, stamp
from dslint.storage import Storage, digest

if TYPE_CHECKING:
    from dslint.settings.config import Settings
    from dslint.source.project import Project

_KEY = "analysis"


class Script(NamedTuple):
    """A file whose text is in the cache: its digest, and the words that runs looked for in it."""

    version: str
    words: Collection[str]


class Inputs(NamedTuple):
    """What an analysis read."""

    others: Collection[str]
    """The files outside the project's list."""
    scripts: Mapping[str, Script]
    size: int
    """The characters in the project's files."""
    leading: Collection[str]
    """The last part of the name of each module that has relevant names."""


def _state(
    project: Project, settings: Settings, inputs: Inputs, folders: Iterable[str], began: int
) -> str | None:
    """A digest of everything but the scripts, which are compared one by one."""
    stamps = [stamp(path, began) for path in (*project.files, *inputs.others) if path not in inputs.scripts]
    if None in stamps:
        return None
    listings = [sorted(importable_names(folder)) for folder in folders]
    return digest(repr((project.root, project.files, settings.analysis_key, stamps, listings)))


def _stamps(paths: Iterable[str], began: int) -> list[list[int]]:
    """Empty for a file that is too new to be known by its times."""
    return [list(stamp(path, began) or ()) for path in paths]


def recall(project: Project, settings: Settings, began: int) -> Analysis | None:
    storage = Storage(settings.cache_dir) if settings.cache_dir else None
    stored = storage.load(_KEY) if storage else None
    if not (storage and stored):
        return None
    storage.mark_used()
    state, folders, (others, scripts, *rest), stamped, found = stored
    inputs = Inputs(others, {path: Script(*script) for path, script in scripts.items()}, *rest)
    if state != _state(project, settings, inputs, folders, began):
        return None
    stamps, analysis = _stamps(scripts, began), analysis_from_json(found)
    touched = [
        path for path, now, then in zip(scripts, stamps, stamped, strict=True) if now != then or not now
    ]
    if not touched:
        return analysis
    if carried := _after_edits(analysis, inputs, touched, project, settings, storage):
        analysis, inputs = carried
        storage.save(_KEY, (state, folders, inputs, stamps, analysis))
        return analysis
    return None


def _after_edits(
    analysis: Analysis,
    inputs: Inputs,
    touched: list[str],
    project: Project,
    settings: Settings,
    storage: Storage,
) -> tuple[Analysis, Inputs] | None:
    from dslint.engine.edits import texts

    edits, scripts, size = {}, dict(inputs.scripts), inputs.size
    for path in touched:
        known, new = scripts[path], texts.script_text(project.read(path))
        if new is None:
            return None
        if (version := digest(new)) != known.version:
            old = texts.load(storage, path, known.version)
            if old is None:
                return None
            edits[path], scripts[path] = (old, new, known.words), Script(version, known.words)
            size += 0 if path in inputs.others else len(new) - len(old)
    if not edits:
        return analysis, inputs
    if (size < ALWAYS_READ_BELOW) != (inputs.size < ALWAYS_READ_BELOW):
        return None

    from dslint.engine.deep_stack import run_with_deep_stack
    from dslint.engine.edits.comments import carried_over

    carried = run_with_deep_stack(lambda: carried_over(analysis, edits, inputs.leading, project, settings))
    if carried is None:
        return None
    for path, (_, new, _) in edits.items():
        texts.save_latest(storage, path, new)
    return carried, inputs._replace(scripts=scripts, size=size)


def keep(
    project: Project,
    settings: Settings,
    analysis: Analysis,
    began: int,
    inputs: Inputs,
    listings: Mapping[str, frozenset[str]],
) -> None:
    """`listings` are the folders in which imports were looked for."""
    folders = sorted(listings)
    if settings.cache_dir and all(importable_names(folder) == names for folder, names in listings.items()):
        state = _state(project, settings, inputs, folders, began)
        if state:
            stamps = _stamps(inputs.scripts, began)
            Storage(settings.cache_dir).save(_KEY, (state, folders, inputs, stamps, analysis))
