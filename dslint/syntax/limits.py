"""Refuse code that would exhaust the stack or the memory in libcst's parser, where no handler could help."""

from __future__ import annotations

import re
from collections import Counter

from dslint.source.document import Problem
from dslint.syntax.masking import mask

MAX_NESTING = 200  # as in Python
MAX_CHAIN = 2_500
MAX_TOKENS = 750_000
_TOKEN = re.compile(r"\[\]|\w+|\S|\n")
# Names are passed over, since they are most of the tokens and cannot add to a depth.
_STRUCTURE = re.compile(
    r"\n[ \t]*(?:(?:el)?if\b)?|\[\]|[-+*/%@&|^~.<>,(\[{}\])]|\b(?:not|and|or|if|is|in|lambda|await)\b"
)


def past_limit(code: str) -> Problem | None:
    masked = mask(code)
    if len(masked) <= 2 * MAX_CHAIN and sum(map(masked.count, "([{")) <= MAX_NESTING:
        return None
    if len(masked) > MAX_TOKENS and _TOKEN.subn("", masked, MAX_TOKENS + 1)[1] > MAX_TOKENS:
        return Problem(f"it has more than {MAX_TOKENS:,} tokens")
    chains, branches, row = [0], Counter[int](), 0
    for token in _STRUCTURE.findall(masked):
        chained = 0
        if token[0] == "\n":
            row += 1
            if len(chains) == 1:
                chains[0] = 0
            if token.endswith("if"):
                indent = len(token) - len(token.lstrip())
                chained = branches[indent] = branches[indent] + 1 if token.endswith("elif") else 0
        elif token == ",":
            chains[-1] = 0
        elif token in "([{":
            chains.append(0)
            if len(chains) > MAX_NESTING + 1:
                return Problem(f"brackets are nested more than {MAX_NESTING} deep", None, row)
        elif token in ")]}":
            del chains[max(len(chains) - 1, 1) :]
        elif token != "[]":
            chained = chains[-1] = chains[-1] + 1
        if chained > MAX_CHAIN:
            return Problem(f"more than {MAX_CHAIN:,} operators, calls or branches are chained", None, row)
    return None
