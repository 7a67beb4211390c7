"""Tell from its code that a running stream will never end."""

from __future__ import annotations

import ast
import itertools
import linecache
import types
from typing import Any

_MAX_DEPTH = 16
_ENDLESS_CALLS = ("cycle", "count")


def is_endless(stream: Any, depth: int = _MAX_DEPTH) -> bool:
    """False where that is not known."""
    if type(stream) in (itertools.cycle, itertools.count):
        return True
    if type(stream) is not types.GeneratorType or not stream.gi_frame or not depth:
        return False
    frame = stream.gi_frame
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    except (SyntaxError, ValueError):
        return False
    around = [
        node
        for node in ast.walk(tree)
        if isinstance(node, (ast.While, ast.For, ast.Try))
        and frame.f_code.co_firstlineno <= node.lineno <= frame.f_lineno <= (node.end_lineno or 0)
    ]
    for node in around:  # outermost first
        if isinstance(node, ast.Try):
            if node.handlers:
                return False  # An error may be its way to end, as `EOFError` is for a file of pickles.
        elif _never_ends(node):
            return True
    return is_endless(stream.gi_yieldfrom, depth - 1)


def _never_ends(loop: ast.While | ast.For) -> bool:
    if any(isinstance(node, (ast.Break, ast.Return)) for node in ast.walk(loop)):
        return False
    if isinstance(loop, ast.While):
        return isinstance(loop.test, ast.Constant)
    callee = loop.iter.func if isinstance(loop.iter, ast.Call) else None
    return getattr(callee, "attr", getattr(callee, "id", None)) in _ENDLESS_CALLS
