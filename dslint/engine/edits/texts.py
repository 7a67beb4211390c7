"""Keep the text of the scripts that results came from, to compare with after an edit."""

from __future__ import annotations

from dslint.source.document import Document
from dslint.storage import Storage, digest


def script_text(document: Document) -> str | None:
    """None for a notebook, an unreadable file, or one whose form feeds shift its columns."""
    if document.is_notebook or document.problem or "\f" in document.cells[0].text:
        return None
    return document.cells[0].text


def save(storage: Storage, version: str, text: str) -> None:
    """`version` is the text's digest."""
    if not storage.has(version):
        storage.save(version, text)


def save_latest(storage: Storage, path: str, text: str) -> None:
    """One entry for each file, so that edits which never reach the pruning do not pile up."""
    storage.save(digest(path), text)


def load(storage: Storage, path: str, version: str) -> str | None:
    for key in (version, digest(path)):
        text = storage.load(key)
        if isinstance(text, str) and digest(text) == version:
            return text
    storage.remove(version)  # a damaged entry would never be written again
    return None
