"""The editor's text, divided into lines as the protocol divides it."""

from __future__ import annotations

import re

from lsprotocol import types
from pygls.workspace import TextDocument, Workspace

from dslint.report.lsp import CODECS

_LINE_END = re.compile(r"\r\n?|\n")


class _ExactDocument(TextDocument):
    """pygls also ends a line at a form feed or U+2028, which would misplace every later edit."""

    def apply_change(self, change: types.TextDocumentContentChangeEvent) -> None:
        if isinstance(change, types.TextDocumentContentChangePartial):
            start, end = sorted(map(self._offset, (change.range.start, change.range.end)))
            self._source = self.source[:start] + change.text + self.source[end:]
        else:
            self._source = change.text

    def _offset(self, position: types.Position) -> int:
        """A position past the end of its line, or of the text, means that end."""
        start, end = 0, len(self.source)
        for line, found in enumerate(_LINE_END.finditer(self.source)):
            if line == position.line:
                end = found.start()
                break
            start = found.end()
        else:
            if position.line > len(_LINE_END.findall(self.source)):
                return end
        codec, width = CODECS[encoding_name(self.position_codec.encoding)]
        remaining = position.character * width
        while start < end and remaining > 0:
            remaining -= len(self.source[start].encode(codec, "surrogatepass"))
            start += 1
        return start


def encoding_name(encoding: types.PositionEncodingKind | str | None) -> str:
    return types.PositionEncodingKind(encoding or "utf-16").value


def adopt_new_documents(workspace: Workspace) -> None:
    """Take over the editing of the documents that pygls has just opened."""
    for key, opened in workspace.text_documents.items():
        if not isinstance(opened, _ExactDocument):
            workspace.text_documents[key] = _ExactDocument(
                opened.uri,
                opened.source,
                opened.version,
                opened.language_id,
                position_codec=opened.position_codec,
            )
