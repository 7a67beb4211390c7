"""Remove a small statement."""

from __future__ import annotations

import libcst as cst

from dslint.diagnostic import Edit
from dslint.fix.cst.tree import Tree


def removal(tree: Tree, statement: cst.CSTNode) -> Edit:
    """Its comment stays, and `pass` takes its place where Python needs a statement."""
    span = tree.location_of(statement)
    before = tree.lines[span.row - 1][: span.column - 1]
    after = tree.lines[span.end_row - 1][span.end_column - 1 :].strip()
    _, block, *_ = tree.ancestors(statement)
    is_alone = isinstance(block, cst.IndentedBlock) and len(block.body) == 1
    if before.strip() or after[:1] not in ("", "#") or is_alone:
        return tree.replace(statement, "pass")
    return tree.replace_rows(span.row, span.end_row, f"{before}{after}\n" if after else "")
