"""The files that are analysed together."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping

from dslint.source.decoding import read_document
from dslint.source.document import Document


class Project:
    """`files` are analysed, and findings that touch `named` are shown. All paths are absolute.

    `buffers` holds text that stands in for a file on disk, or for one that is not saved yet.
    """

    def __init__(
        self,
        root: str,
        files: Iterable[str],
        named: Iterable[str] | None = None,
        buffers: Mapping[str, Document] | None = None,
    ) -> None:
        self.root = root
        self.files: tuple[str, ...] = tuple(sorted(set(files)))
        self.named: frozenset[str] = frozenset(self.files if named is None else named)
        self.buffers: dict[str, Document] = dict(buffers or {})

    def read(self, path: str) -> Document:
        """The document at any path, in `files` or not. Nothing is kept in memory."""
        return self.buffers[path] if path in self.buffers else read_document(path)

    def exists(self, path: str) -> bool:
        return path in self.buffers or os.path.isfile(path)


def matching(pattern: str, paths: Iterable[str], read: Callable[[str], Document]) -> list[str]:
    """The files whose code matches a regular expression."""
    search = re.compile(pattern).search
    return [path for path in paths if any(search(cell.text) for cell in read(path).cells)]
