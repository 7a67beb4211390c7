"""Turn a changed libcst module into an edit."""

from __future__ import annotations

import libcst as cst

from dslint.diagnostic import Edit
from dslint.fix.context import Tree


def edit_towards(tree: Tree, module: cst.Module) -> Edit | None:
    """One edit from the first changed row to the last, or None if that would rewrite a magic."""
    old, new = tree.module.code.split("\n"), module.code.split("\n")
    shared = min(len(old), len(new)) - 1
    head = next((i for i in range(shared) if old[i] != new[i]), shared)
    tail = next((i for i in range(shared - head) if old[-1 - i] != new[-1 - i]), shared - head)
    last = len(old) - tail
    if tree.lines[head:last] != old[head:last]:
        return None
    return tree.replace_rows(head + 1, last, "".join(f"{line}\n" for line in new[head : len(new) - tail]))
