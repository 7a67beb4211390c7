"""Blank out strings and comments, so that a scan of the text sees only code. Rows stay where they are."""

from __future__ import annotations

import re
from collections.abc import Iterator

STRING_OR_COMMENT = re.compile(
    r"""#[^\n]*"""
    r'''|"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""'''
    r"""|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''"""
    r'''|"[^"\\\n]*(?:\\.[^"\\\n]*)*"'''
    r"""|'[^'\\\n]*(?:\\.[^'\\\n]*)*'"""
    r"""|"|'""",
    re.DOTALL,
)
_FORMAT_PREFIX = re.compile(r"(?<!\w)(?:[ft]r?|r[ft])\Z", re.IGNORECASE)
_IN_TEXT = re.compile(r"""\\N\{[-\w ]*\}|\\[^{}]|\{\{|[{}"']""")
_IN_FIELD = re.compile(rf"{STRING_OR_COMMENT.pattern}|[:(\[{{}}\])]", re.DOTALL)
_FIELD, _BRACKET, _SPECIFICATION = "field", "bracket", "specification"


def mask(code: str) -> str:
    """`code` after one newline, without comments, and with each string an empty bracket pair."""
    pieces, taken, follows_fields = ["\n"], 0, True
    while found := STRING_OR_COMMENT.search(code, taken):
        start, end = found.span()
        pieces.append(code[taken:start])
        text = found[0]
        if text[0] != "#":
            if follows_fields and _may_stop_inside_a_field(text) and _is_formatted(code, start):
                true_end = _end_of_formatted(code, start)
                end, follows_fields = true_end or end, true_end is not None  # broken code is scanned once
            pieces.append("[" + "\n" * code.count("\n", start, end) + "]")
        taken = end
    return "".join(pieces) + code[taken:]


def _may_stop_inside_a_field(text: str) -> bool:
    """From Python 3.12, an f-string's fields may hold its own quotes, comments and line breaks."""
    return len(text) == 1 or (
        "{" in text and (text.count("{") != text.count("}") or text.rfind("{") > text.rfind("}"))
    )


def _is_formatted(code: str, quote_at: int) -> bool:
    return bool(_FORMAT_PREFIX.search(code, max(quote_at - 2, 0), quote_at))


def _quote(code: str, at: int) -> str:
    return code[at] * 3 if code.startswith(code[at] * 3, at) else code[at]


def _end_of_formatted(code: str, at: int) -> int | None:
    inside = [_quote(code, at)]
    at += len(inside[0])
    while inside:
        within = inside[-1]
        is_code = within in (_FIELD, _BRACKET)
        found = (_IN_FIELD if is_code else _IN_TEXT).search(code, at)
        if found is None:
            return None
        token, (start, at) = found[0], found.span()
        if is_code:
            if token in "([{":
                inside.append(_BRACKET)
            elif token in ")]}":
                inside.pop()
            elif token == ":" and within == _FIELD:
                inside[-1] = _SPECIFICATION
            elif token[0] in "\"'" and _is_formatted(code, start):
                inside.append(_quote(code, start))
                at = start + len(inside[-1])
        elif token == "{" or (token == "{{" and within == _SPECIFICATION):
            inside.append(_FIELD)
            at = start + 1
        elif token == "}" and within == _SPECIFICATION:
            inside.pop()
        elif within != _SPECIFICATION and code.startswith(within, start):
            at = start + len(inside.pop())
    return at


def strings_and_comments(code: str) -> Iterator[tuple[int, int]]:
    """Where each starts and ends, in valid code."""
    end = 0
    while found := STRING_OR_COMMENT.search(code, end):
        start, end = found.span()
        if code[start] != "#" and _may_stop_inside_a_field(found[0]) and _is_formatted(code, start):
            end = _end_of_formatted(code, start) or len(code)
        yield start, end
