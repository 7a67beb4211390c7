"""Undo the layouts that would hide a name from a text search. Rows are not kept."""

from __future__ import annotations

import keyword
import re

GAP = r"(?:[\s\\]|#.*\n)*"
"""A pattern for what may stand between two tokens."""

# Each pattern starts with a fixed character, which keeps the search of ordinary code quick.
_CONTINUATION = re.compile(r"\\\n *")
_SPACED_DOT = re.compile(r"\.(?:\s|(?<=\s\.)[^\W\d])")
_DOT = re.compile(r"(?<![\w.])(?:\d[\w.]*|\.\.\.)|(?<=\S)(?<!\bfrom)\s*(\.)\s*(?=[^\W\d])(?!import\b)")
_BRACKETED_NAME = re.compile(r"\(\s*([^\W\d][\w.]*)\s*\)(?=[\s)]*[.(\[])")
_LAST_WORD = re.compile(r"(\w+|[)\]])[ ]*\Z")
_LONGEST_KEYWORD_AND_GAP = 24


def tidy(masked: str) -> str:
    """Masked code with `a.b` in one piece, and each statement after a `;` on an indented row."""
    text = masked.replace("\t", " ").replace(";", "\n ")
    if "\\" in text:
        text = _CONTINUATION.sub(" ", text)
    while True:
        if _SPACED_DOT.search(text):
            text = _DOT.sub(lambda found: found[1] or found[0], text)
        bare = _BRACKETED_NAME.sub(_unless_an_argument, text)
        if bare == text:
            return text
        text = bare


def _unless_an_argument(found: re.Match[str]) -> str:
    start = found.start()
    before = _LAST_WORD.search(found.string, max(start - _LONGEST_KEYWORD_AND_GAP, 0), start)
    if before is None:
        return found[1]
    return f" {found[1]}" if keyword.iskeyword(before[1]) else found[0]
