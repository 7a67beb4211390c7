"""Refuse code that would exhaust the stack or the memory in libcst's parser, where no handler could help."""

from __future__ import annotations

import re
from collections import Counter

from dslint.source.document import Problem
from dslint.syntax.masking import mask

MAX_NESTING = 200  # as in Python
MAX_CHAIN = 2_500
MAX_TOKENS = 750_000
ALWAYS_SAFE_CHARACTERS = 100_000
"""Shorter code that Python accepts cannot harm the parser."""
TOO_LONG_A_CHAIN = f"more than {MAX_CHAIN:,} operators, calls or branches are chained"
_TOKEN = re.compile(r"\n[ \t]*(?:(?:el)?if\b)?|\[\]|\w+|\S")
_LINKS = frozenset([*"-+*/%@&|^~.<>", "not", "and", "or", "if", "is", "in", "lambda", "await"])


def past_limit(code: str) -> Problem | None:
    chains, branches, row = [0], Counter[int](), 0
    for count, found in enumerate(_TOKEN.finditer(mask(code))):
        token, chained = found[0], 0
        if token[0] == "\n":
            row += 1
            if len(chains) == 1:
                chains[0] = 0
            if token.endswith("if"):
                indent = len(token) - len(token.lstrip())
                chained = branches[indent] = branches[indent] + 1 if token.endswith("elif") else 0
        elif token == ",":
            chains[-1] = 0
        elif token in _LINKS:
            chained = chains[-1] = chains[-1] + 1
        elif token in "([{":
            chains.append(0)
        elif token in ")]}" and len(chains) > 1:
            chains.pop()
        if chained > MAX_CHAIN:
            return Problem(TOO_LONG_A_CHAIN, None, row)
        if len(chains) > MAX_NESTING + 1:
            return Problem(f"brackets are nested more than {MAX_NESTING} deep", None, row)
        if count > MAX_TOKENS:
            return Problem(f"it has more than {MAX_TOKENS:,} tokens")
    return None
