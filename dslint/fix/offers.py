"""Keep the fixes on offer in the cache, so that an unchanged project needs no libcst."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

from dslint.diagnostic import Diagnostic, Edit, Fix, Location
from dslint.engine.edits.texts import script_text
from dslint.fix.proposing import ROWS_TO_OFFER, answered, by_project, propose
from dslint.project.run import Checked
from dslint.source.document import Document
from dslint.source.project import Project, matching
from dslint.source.stamps import stamp
from dslint.storage import Storage, digest

_KEY = "fixes"


class _Answers(NamedTuple):
    """Each finding's fix or the reason for having none, and what was read to work them out."""

    fixes: list[Fix | str]
    versions: dict[str, str]
    searches: dict[str, list[str]]
    texts: dict[str, str]
    """The scripts that were read or that the findings point into, to compare with after an edit."""


def offered(diagnostics: Sequence[Diagnostic], projects: Sequence[Checked]) -> list[Diagnostic]:
    """The findings, each with its fix or with the reason why it has none."""
    answers: dict[Diagnostic, Fix | str] = {}
    for checked, found in by_project(diagnostics, projects):
        answers.update(zip(found, _answers(found, checked).fixes, strict=True))
    return [answered(diagnostic, answers.get(diagnostic)) for diagnostic in diagnostics]


def _answers(diagnostics: list[Diagnostic], checked: Checked) -> _Answers:
    project, settings, analysis = checked
    if not settings.cache_dir:
        return _work_out(diagnostics, checked)
    storage, stamps = Storage(settings.cache_dir), _stamps(project)
    facts = diagnostics, [_bare(some) for _, some in analysis.findings]
    # Reasons name files from the working directory.
    setting = digest(repr((project.files, sorted(project.named), settings.libraries, os.getcwd())))
    was_set, asked, stamped, fixes, *read = storage.load(_KEY) or ("", "", [], [], {}, {}, {})
    earlier, answers = _Answers(list(map(_restored, fixes)), *read), None
    if was_set == setting:
        touched = [
            path
            for path, now, then in zip(project.files, stamps, stamped, strict=True)
            if not now or now != then
        ]
        answers = _reused(earlier, asked, facts, project, touched)
        if answers is earlier and not touched:
            return earlier
    answers = answers or _work_out(diagnostics, checked)
    storage.save(_KEY, (setting, digest(repr(facts)), stamps, *answers))
    return answers


def _bare(evidence: Any) -> Any:
    """Without field names, as it comes back from the cache."""
    return tuple(map(_bare, evidence)) if isinstance(evidence, tuple) else evidence


def _stamps(project: Project) -> list[list[int]]:
    """Empty for a file that cannot be known by its times."""
    now = time.time_ns()
    return [[] if path in project.buffers else list(stamp(path, now) or ()) for path in project.files]


def _version(document: Document) -> str:
    return digest(repr(document))


def _reused(
    earlier: _Answers, asked: str, facts: object, project: Project, touched: list[str]
) -> _Answers | None:
    """The earlier answers if they still hold, moved if comments were edited. `asked` digests their facts."""
    read = cache(project.read)
    for pattern, paths in earlier.searches.items() if touched else ():
        if set(matching(pattern, touched, read)) != set(paths).intersection(touched):
            return None
    versions = {path: _version(read(path)) for path in earlier.versions}
    edited = [path for path, version in versions.items() if version != earlier.versions[path]]
    if not edited:
        return earlier if asked == digest(repr(facts)) else None
    if not earlier.texts.keys() >= set(edited):
        return None

    from dslint.engine.edits.moving import UnmovableError, moved
    from dslint.fix.moving import comment_revision, moved_answers

    try:
        revisions = {path: comment_revision(earlier.texts[path], script_text(read(path))) for path in edited}
        if asked != digest(repr(moved(facts, {path: found.undone() for path, found in revisions.items()}))):
            return None
        fixes = moved_answers(earlier.fixes, revisions)
    except (UnmovableError, RecursionError):
        return None
    texts = {path: revision.new for path, revision in revisions.items()}
    return _Answers(fixes, versions, earlier.searches, earlier.texts | texts)


def _work_out(diagnostics: list[Diagnostic], checked: Checked) -> _Answers:
    """A file's findings at a time, shared between processes."""
    from dslint.engine.pool import Pool, process_count
    from dslint.fix.context import Context  # libcst is slow to import

    context = Context(checked, ROWS_TO_OFFER, is_offer=True)
    version = cache(lambda path: _version(context.read(path)))

    def for_one_file(findings: tuple[Diagnostic, ...]) -> _Answers:
        fixes = propose(findings, context)
        if not checked.settings.cache_dir:
            return _Answers(fixes, {}, {}, {})
        paths = context.files_read | {step.location.path for found in findings for step in found.related}
        paths.add(findings[0].location.path)
        texts = {path: text for path in paths if (text := script_text(context.read(path))) is not None}
        return _Answers(fixes, {path: version(path) for path in paths}, context.searches, texts)

    files = [tuple(findings) for _, findings in groupby(diagnostics, lambda found: found.location.path)]
    total = _Answers([], {}, {}, {})
    with closing(Pool(for_one_file, process_count())) as pool:
        for fixes, versions, searches, texts in pool.run(files):
            total.fixes.extend(fixes)
            total.versions.update(versions)
            total.searches.update(searches)
            total.texts.update(texts)
    return total


def _restored(stored: Any) -> Fix | str:
    if isinstance(stored, str):
        return stored
    message, is_safe, edits = stored
    return Fix(message, is_safe, tuple(Edit(Location(*place), *rest) for place, *rest in edits))
