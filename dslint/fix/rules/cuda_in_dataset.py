"""DSL101: leave the dataset's tensor on the CPU."""

from __future__ import annotations

import libcst as cst

from dslint.diagnostic import Diagnostic, Fix
from dslint.fix.context import Context
from dslint.fix.cst.tree import Tree
from dslint.fix.rules.cpu import keep_on_cpu


def fix(diagnostic: Diagnostic, context: Context) -> Fix | None:
    tree = context.tree(diagnostic.location)
    # A module on the GPU is usually the one being trained.
    if "CUDA tensor" not in diagnostic.message or _is_read_after_loader(diagnostic, tree):
        return None
    return keep_on_cpu(diagnostic, tree)


def _is_read_after_loader(diagnostic: Diagnostic, tree: Tree) -> bool:
    """Whether the training code also uses the tensor's variable, and so expects it on the GPU."""
    assignment = tree.enclosing(tree.node_at(diagnostic.location), cst.Assign)
    if assignment is None:
        return False
    scope = tree.enclosing(assignment, cst.FunctionDef)
    targets = {tree.text_of(target.target) for target in assignment.targets}
    first, last = tree.rows_of(scope) if scope else (1, len(tree.lines))
    loader_rows = [
        step.location.end_row
        for step in diagnostic.related
        if step.message.startswith(("sent to", "used in a worker"))
        and step.location[:2] == diagnostic.location[:2]
        and first <= step.location.row <= last
    ]
    return any(
        isinstance(node, cst.Name) and node.value in targets and tree.location_of(node).row > row
        for row in loader_rows
        for node in tree.walk(scope)
    )
