"""Guess from a file's text which folders it puts on `sys.path`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from dslint.index.sources import Source
from dslint.source.discovery import holds_python
from dslint.source.globs import is_within, lineage

_STRING = re.compile(r"""(["'])([^"'\n]+)\1""")
_FOLDER_NAME = re.compile(r"\w[\w. -]*")
_EDITS_PATH = re.compile(r"sys\.path|path\.(?:insert|append|extend)\(|addsitedir\(")


def added_folders(source: Source, root: str) -> Iterator[str]:
    """The folders with Python code that its strings spell, from its own folder or one above, up to `root`."""
    if not _EDITS_PATH.search(source.text):
        return
    names = sorted({name for _, text in _STRING.findall(source.text) for name in _FOLDER_NAME.findall(text)})
    starts = [folder for folder in lineage(os.path.dirname(source.path)) if is_within(folder, root)]
    for start in starts:
        for folder in (os.path.join(start, name) for name in names):
            if folder not in starts and os.path.isdir(folder):
                # A link may lead back to a folder above it.
                starts += [folder] * (not os.path.islink(folder))
                if holds_python(folder):
                    yield folder
