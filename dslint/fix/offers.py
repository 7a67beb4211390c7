"""Keep the fixes on offer in the cache, so that an unchanged project needs no libcst."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from itertools import groupby
from typing import Any

from dslint.diagnostic import Diagnostic, Edit, Fix, Location
from dslint.fix import with_fixes
from dslint.source.document import Document
from dslint.storage import Storage, digest

_KEY = "fixes"


def offered(
    diagnostics: list[Diagnostic], read: Callable[[str], Document], cache_dir: str | None
) -> list[Diagnostic]:
    """The findings with their `fix` filled in."""
    storage, question = Storage(cache_dir) if cache_dir else None, digest(repr(diagnostics))
    asked, versions, fixes = (storage and storage.load(_KEY)) or ("", {}, [])
    if asked == question and all(digest(repr(read(path))) == known for path, known in versions.items()):
        return [found._replace(fix=_fix(stored)) for found, stored in zip(diagnostics, fixes, strict=True)]
    result, read_now = _work_out(diagnostics, read)
    if storage:
        storage.save(_KEY, (question, read_now, [found.fix for found in result]))
    return result


def _work_out(
    diagnostics: list[Diagnostic], read: Callable[[str], Document]
) -> tuple[list[Diagnostic], dict[str, str]]:
    """The findings with their fixes, a file at a time, and the version of each file that was read."""
    from dslint.engine.pool import Pool, process_count

    def for_one_file(findings: tuple[Diagnostic, ...]) -> tuple[list[Diagnostic], dict[str, str]]:
        versions: dict[str, str] = {}

        def read_and_note(path: str) -> Document:
            document = read(path)
            versions[path] = digest(repr(document))
            return document

        return with_fixes(findings, read_and_note), versions

    files = [tuple(findings) for _, findings in groupby(diagnostics, lambda found: found.location.path)]
    with closing(Pool(for_one_file, process_count())) as pool:
        results = pool.run(files)
    return [found for some, _ in results for found in some], {
        path: version for _, some in results for path, version in some.items()
    }


def _fix(stored: Any) -> Fix | None:
    if stored is None:
        return None
    message, is_safe, edits = stored
    return Fix(message, is_safe, tuple(Edit(Location(*place), *rest) for place, *rest in edits))
