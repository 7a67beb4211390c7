"""Keep the fixes on offer in the cache, so that an unchanged project needs no libcst."""

from __future__ import annotations

from collections.abc import Callable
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
    if cache_dir is None:
        return with_fixes(diagnostics, read)
    storage, question = Storage(cache_dir), digest(repr(diagnostics))
    versions: dict[str, str]
    asked, versions, fixes = storage.load(_KEY) or ("", {}, [])
    if asked == question and all(digest(repr(read(path))) == known for path, known in versions.items()):
        return [found._replace(fix=_fix(stored)) for found, stored in zip(diagnostics, fixes, strict=True)]
    versions = {}

    def read_and_note(path: str) -> Document:
        document = read(path)
        versions[path] = digest(repr(document))
        return document

    result = with_fixes(diagnostics, read_and_note)
    storage.save(_KEY, (question, versions, [found.fix for found in result]))
    return result


def _fix(stored: Any) -> Fix | None:
    if stored is None:
        return None
    message, is_safe, edits = stored
    return Fix(message, is_safe, tuple(Edit(Location(*place), *rest) for place, *rest in edits))
