"""Carry a whole analysis over edits of comments and blank rows, reading only the edited files."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING

from dslint.engine.edits.comparison import compare
from dslint.engine.edits.moving import UnmovableError, moved
from dslint.engine.edits.raw_text import has_the_same, names_a_module, runs_see_the_same, seeds_are_the_same
from dslint.engine.results import SUPPRESSION_MARK, Analysis

if TYPE_CHECKING:
    from dslint.settings.config import Settings
    from dslint.source.project import Project


def carried_over(
    analysis: Analysis,
    edits: Mapping[str, tuple[str, str, Iterable[str]]],
    relevant: Collection[str],
    project: Project,
    settings: Settings,
) -> Analysis | None:
    """`edits` has each file's old text, its new text, and the words that runs looked for in it.

    The relevance index reads every file, so it is not rebuilt. `relevant` names the modules that are in it.
    """
    revisions = {}
    for path, (old, new, words) in edits.items():
        revision = compare(old, new)
        if not (
            revision
            and not revision.functions
            and has_the_same(words, revision)
            and runs_see_the_same(revision)
            and not names_a_module(revision, relevant)
            and seeds_are_the_same(revision, path, project.root, settings)
        ):
            return None
        revisions[path] = revision
    commented = {path for path in project.files if path in edits and SUPPRESSION_MARK in revisions[path].new}
    try:
        return moved(analysis, revisions)._replace(commented=analysis.commented.difference(edits) | commented)
    except UnmovableError:
        return None
