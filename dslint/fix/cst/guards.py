"""Recognise the `__main__` guard."""

from __future__ import annotations

import re

import libcst as cst

_TEST = re.compile(r"""__name__ *== *["']__main__["']|["']__main__["'] *== *__name__""")


def is_guard(module: cst.Module, statement: cst.CSTNode) -> bool:
    if not isinstance(statement, cst.If) or not isinstance(statement.test, cst.Comparison):
        return False
    return bool(_TEST.fullmatch(module.code_for_node(statement.test.with_changes(lpar=(), rpar=()))))
