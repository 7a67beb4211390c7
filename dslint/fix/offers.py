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
from dslint.fix.proposing import ROWS_TO_OFFER, answered, by_project, propose
from dslint.run import Checked
from dslint.source.project import Project, matching
from dslint.source.stamps import stamp
from dslint.storage import Storage, digest

_KEY = "fixes"


class _Answers(NamedTuple):
    """Each finding's fix or the reason for having none, and what was read to work them out."""

    fixes: list[Any]
    versions: dict[str, str]
    searches: dict[str, list[str]]


def offered(diagnostics: Sequence[Diagnostic], projects: Sequence[Checked]) -> list[Diagnostic]:
    """The findings, each with its fix or with the reason why it has none."""
    answers: dict[Diagnostic, Fix | str] = {}
    for checked, found in by_project(diagnostics, projects):
        answers.update(zip(found, map(_restored, _answers(found, checked).fixes), strict=True))
    return [answered(diagnostic, answers.get(diagnostic)) for diagnostic in diagnostics]


def _answers(diagnostics: list[Diagnostic], checked: Checked) -> _Answers:
    project, settings, analysis = checked
    if not settings.cache_dir:
        return _work_out(diagnostics, checked)
    storage, stamps = Storage(settings.cache_dir), _stamps(project)
    evidence = [_bare(some) for _, some in analysis.findings]
    # Reasons name files from the working directory.
    question = digest(repr((diagnostics, evidence, sorted(project.named), settings.libraries, os.getcwd())))
    asked, stamped, *stored = storage.load(_KEY) or ("", None, [], {}, {})
    answers = _Answers(*stored)
    if asked != question or not _still_hold(
        answers, project, is_untouched=bool(stamps) and stamps == stamped
    ):
        answers = _work_out(diagnostics, checked)
    elif stamps == stamped:
        return answers
    storage.save(_KEY, (question, stamps, *answers))
    return answers


def _bare(evidence: Any) -> Any:
    """Without field names, as it comes back from the cache."""
    return tuple(map(_bare, evidence)) if isinstance(evidence, tuple) else evidence


def _stamps(project: Project) -> str | None:
    now = time.time_ns()
    stamps = [stamp(path, now) for path in project.files]
    return None if project.buffers or None in stamps else digest(repr((project.files, stamps)))


def _still_hold(answers: _Answers, project: Project, *, is_untouched: bool) -> bool:
    read = cache(project.read)
    return all(digest(repr(read(path))) == known for path, known in answers.versions.items()) and (
        is_untouched
        or all(matching(pattern, project.files, read) == paths for pattern, paths in answers.searches.items())
    )


def _work_out(diagnostics: list[Diagnostic], checked: Checked) -> _Answers:
    """A file's findings at a time, shared between processes."""
    from dslint.engine.pool import Pool, process_count
    from dslint.fix.context import Context  # libcst is slow to import

    context = Context(checked, ROWS_TO_OFFER)
    version = cache(lambda path: digest(repr(context.read(path))))

    def for_one_file(findings: tuple[Diagnostic, ...]) -> _Answers:
        fixes = propose(findings, context)
        versions = {path: version(path) for path in context.files_read}
        return _Answers(fixes, versions, context.searches)

    files = [tuple(findings) for _, findings in groupby(diagnostics, lambda found: found.location.path)]
    total = _Answers([], {}, {})
    with closing(Pool(for_one_file, process_count())) as pool:
        for fixes, versions, searches in pool.run(files):
            total.fixes.extend(fixes)
            total.versions.update(versions)
            total.searches.update(searches)
    return total


def _restored(stored: Any) -> Fix | str:
    if isinstance(stored, str):
        return stored
    message, is_safe, edits = stored
    return Fix(message, is_safe, tuple(Edit(Location(*place), *rest) for place, *rest in edits))
