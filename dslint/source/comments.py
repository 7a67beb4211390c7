"""Find a cell's comments, and the statement that each belongs to."""

from __future__ import annotations

import io
import re
import tokenize
import warnings
from contextlib import suppress
from typing import NamedTuple

from dslint.source.document import Cell

_LAYOUT = frozenset({tokenize.DEDENT, tokenize.ENDMARKER, tokenize.INDENT, tokenize.NL})
_LONG_GAP = re.compile(r"\s{200}")


class Comment(NamedTuple):
    """`rows` are those of the logical line that the comment is in, or directly above if `is_above`."""

    text: str
    row: int
    column: int
    rows: range
    is_above: bool


def find_comments(cell: Cell) -> list[Comment]:
    """The comments of a cell, up to where it can no longer be tokenized."""
    shifts = dict(cell.shifts)
    comments: list[Comment] = []
    above: list[tokenize.TokenInfo] = []
    inside: list[tokenize.TokenInfo] = []
    first: tokenize.TokenInfo | None = None

    def attach(tokens: list[tokenize.TokenInfo], rows: range, is_above: bool) -> None:
        for token in tokens:
            row, offset = token.start
            comments.append(Comment(token.string, row, offset + shifts.get(row, 0) + 1, rows, is_above))
        tokens.clear()

    for token in _tokens(cell.code):
        if token.type == tokenize.COMMENT:
            (inside if first else above).append(token)
        elif token.type == tokenize.NEWLINE and first:
            attach(inside, range(first.start[0], token.start[0] + 1), False)
            if first.string != "@":  # A comment above a decorator also reaches the definition.
                attach(above, range(above[0].start[0] if above else 0, token.start[0] + 1), True)
            first = None
        elif token.type == tokenize.NL and not first and token.line.isspace():
            attach(above, range(0), True)
        elif token.type not in _LAYOUT and token.type != tokenize.NEWLINE:
            first = first or token
    attach(above, range(0), True)
    if first:  # The statement never ends.
        attach(inside, range(first.start[0], cell.code.count("\n") + 2), False)
    return comments


def _tokens(code: str) -> list[tokenize.TokenInfo]:
    tokens: list[tokenize.TokenInfo] = []
    with suppress(tokenize.TokenError, SyntaxError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # From Python 3.12 the tokenizer warns of odd escapes.
        for token in tokenize.generate_tokens(io.StringIO(code).readline):
            # Up to Python 3.11, the spaces before a stray character take quadratic time.
            if token.type == tokenize.ERRORTOKEN and _LONG_GAP.match(token.line, token.start[1]):
                break
            tokens.append(token)
    return tokens
