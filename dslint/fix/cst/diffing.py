"""Turn a changed libcst module or statement into an edit."""

from __future__ import annotations

import libcst as cst

from dslint.diagnostic import Edit
from dslint.fix.cst.tree import Tree


def edit_towards(tree: Tree, module: cst.Module) -> Edit | None:
    """One edit from the first changed row to the last, or None if that would rewrite a magic."""
    return _edit_between(tree, tree.module.code.split("\n"), module.code.split("\n"))


def edit_replacing(tree: Tree, old: cst.BaseCompoundStatement, new: cst.BaseCompoundStatement) -> Edit | None:
    """The same for one changed statement. Only the top-level statement that holds it is printed."""
    *_, top, _ = old, *tree.ancestors(old)
    changed = cst.ensure_type(top.deep_replace(old, new), type(top))
    before, after = (tree.module.code_for_node(node).split("\n")[:-1] for node in (top, changed))
    start = tree.rows_of(top)[0] - 1 - len(getattr(top, "leading_lines", ()))
    rows = tree.cell.code.split("\n")
    return _edit_between(tree, rows, [*rows[:start], *after, *rows[start + len(before) :]])


def _edit_between(tree: Tree, old: list[str], new: list[str]) -> Edit | None:
    shared = min(len(old), len(new)) - 1
    head = next((i for i in range(shared) if old[i] != new[i]), shared)
    tail = next((i for i in range(shared - head) if old[-1 - i] != new[-1 - i]), shared - head)
    last = len(old) - tail
    if tree.lines[head:last] != old[head:last]:
        return None
    return tree.replace_rows(head + 1, last, "".join(f"{line}\n" for line in new[head : len(new) - tail]))
