"""What is open in the editor, as documents that the engine can read."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace import TextDocument, Workspace

from dslint.engine.deep_stack import run_with_deep_stack
from dslint.source.decoding import text_from_json
from dslint.source.document import Cell, Document, script_cell
from dslint.source.magics import make_cell
from dslint.syntax.outline import Outline
from dslint.syntax.unit import Unit


class Buffer(NamedTuple):
    """An open script, whose `number` is None, or one code cell of an open notebook."""

    path: str
    number: int | None
    uri: str
    version: int | None
    source: str

    def cell(self) -> Cell:
        text = text_from_json(self.source.removeprefix("\ufeff"))
        return script_cell(text) if self.number is None else make_cell(self.number, text)


def path_of(uri: str) -> str | None:
    path = to_fs_path(uri) if uri.startswith("file:") else None
    return os.path.abspath(path) if path and "\0" not in path else None


def snapshot(workspace: Workspace) -> dict[str, list[Buffer]]:
    """The open files by path. Unlike the workspace, this does not change while it is analysed."""
    files: dict[str, list[Buffer]] = {}
    for notebook in workspace.notebook_documents.values():
        if path := path_of(notebook.uri):
            files[path] = list(_code_cells(path, notebook, workspace))
    for text in workspace.text_documents.values():
        path = path_of(text.uri)
        if path is None or workspace.get_notebook_document(cell_uri=text.uri):
            continue
        if path.endswith(".ipynb"):
            # Some editors send a notebook's code as one text, and others its raw JSON.
            if not text.source.lstrip().startswith("{"):
                files.setdefault(path, [Buffer(path, 1, text.uri, text.version, text.source)])
        elif path.endswith(".py") or _is_python(text):
            files[path] = [Buffer(path, None, text.uri, text.version, text.source)]
    return files


def _code_cells(path: str, notebook: types.NotebookDocument, workspace: Workspace) -> Iterator[Buffer]:
    for number, cell in enumerate(notebook.cells, 1):
        text = workspace.text_documents.get(unquote(cell.document))
        if text and cell.kind == types.NotebookCellKind.Code and _is_python(text):
            yield Buffer(path, number, text.uri, text.version, text.source)


def _is_python(text: TextDocument) -> bool:
    return "python" in (text.language_id or "").lower()


class Drafts:
    """Each buffer's last text that parsed, which stands in for it while it is half typed."""

    def __init__(self) -> None:
        self._good: dict[str, Buffer] = {}

    def documents(self, files: dict[str, list[Buffer]]) -> dict[str, Document]:
        earlier, self._good = self._good, {}
        return {
            path: Document(path, tuple(self._choose(new, earlier.get(new.uri)) for new in buffers))
            for path, buffers in files.items()
        }

    def _choose(self, buffer: Buffer, good: Buffer | None) -> Cell:
        if (good and good.source == buffer.source) or _parses(buffer):
            good = buffer
        if good is None:
            return buffer.cell()
        self._good[buffer.uri] = good
        return buffer._replace(source=good.source).cell()


def _parses(buffer: Buffer) -> bool:
    cell = buffer.cell()
    return run_with_deep_stack(lambda: Unit(buffer.path, cell, Outline(cell.code), None).problem) is None
