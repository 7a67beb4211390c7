"""Decide quickly whether code is Python, and say where and why it is not."""

from __future__ import annotations

import _symtable  # type: ignore[import-not-found]
import re
import warnings
from typing import NamedTuple

from dslint.syntax.outline import mask

MAX_NESTING = 100
MAX_CHAIN = 2500
_BRACKET_OR_ROW = re.compile(r"[(\[{]|[)\]}]|\n")
_CHAIN_LINK = re.compile(r"[-+*/%@&|^~.(\[]|\b(?:not|and|or|if|lambda|await)\b|,|\n")


class Flaw(NamedTuple):
    message: str
    row: int
    column: int
    is_limit: bool = False


def first_flaw(code: str) -> Flaw | None:
    """What the running Python objects to. Newer syntax is a flaw here, so libcst has the last word."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # The symbol table is the cheapest full parse: it builds no Python tree, and runs nothing.
            _symtable.symtable(code, "<source>", "exec")
    except SyntaxError as error:
        return _past_limit(code) or Flaw(_explain(error, code), error.lineno or 1, max(error.offset or 1, 1))
    except (RecursionError, MemoryError):
        return _past_limit(code) or Flaw("an expression or a chain of branches is too long", 1, 1, True)
    except ValueError as error:
        return Flaw(str(error), 1, 1, True)
    return None


def _explain(error: SyntaxError, code: str) -> str:
    rows = code.split("\n")
    row = rows[error.lineno - 1] if error.lineno and error.lineno <= len(rows) else ""
    if row.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return "a merge conflict marker is left in the file"
    return str(error.msg)


def _past_limit(code: str) -> Flaw | None:
    """Nesting that would overflow the stack of libcst's parser, which no handler could catch."""
    masked = mask(code)
    depth = row = 0
    for token in _BRACKET_OR_ROW.findall(masked):
        if token == "\n":
            row += 1
        elif token not in "([{":
            depth = max(depth - 1, 0)
        elif (depth := depth + 1) > MAX_NESTING:
            return Flaw(f"brackets are nested more than {MAX_NESTING} deep", row, 1, True)
    links = row = 0
    for token in _CHAIN_LINK.findall(masked):
        row += token == "\n"
        links = 0 if token in ",\n" else links + 1
        if links > MAX_CHAIN:
            return Flaw(f"an expression has more than {MAX_CHAIN} operators", row, 1, True)
    return None
