"""Decide quickly whether code is Python, and say where and why it is not."""

from __future__ import annotations

import _symtable  # type: ignore[import-not-found]
import warnings
from typing import NamedTuple

from dslint.syntax.limits import MAX_TOKENS, past_limit

_MERGE_MARKERS = ("<<<<<<<", "=======", ">>>>>>>")


class Flaw(NamedTuple):
    message: str
    row: int
    column: int
    is_limit: bool = False


def first_flaw(code: str) -> Flaw | None:
    """What the running Python objects to. Newer syntax is a flaw here, so libcst has the last word."""
    is_long = len(code) > MAX_TOKENS  # Python itself would be slow to say
    limit = past_limit(code) if is_long else None
    flaw = None if limit else _objection(code)
    if flaw and not is_long:
        limit = past_limit(code)
    return Flaw(limit.message, limit.row, limit.column, is_limit=True) if limit else flaw


def _objection(code: str) -> Flaw | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # The symbol table is the cheapest full parse: it builds no Python tree, and runs nothing.
            _symtable.symtable(code, "<source>", "exec")
    except SyntaxError as error:
        return Flaw(_explain(error, code), error.lineno or 1, max(error.offset or 1, 1))
    except (RecursionError, MemoryError):
        return Flaw("an expression is too deep for Python's own parser", 1, 1, is_limit=True)
    except ValueError as error:
        return Flaw(str(error), 1, 1, is_limit=True)
    return None


def _explain(error: SyntaxError, code: str) -> str:
    rows = code.split("\n")
    row = rows[error.lineno - 1] if error.lineno and error.lineno <= len(rows) else ""
    return "a merge conflict marker is left in the file" if row.startswith(_MERGE_MARKERS) else str(error.msg)
