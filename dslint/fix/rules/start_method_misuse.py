"""DSL304: set the start method under the main guard."""

from __future__ import annotations

import libcst as cst

from dslint.diagnostic import Diagnostic, Fix
from dslint.fix.context import Context
from dslint.fix.cst.arguments import callee_name
from dslint.fix.cst.diffing import edit_towards
from dslint.fix.cst.guards import is_guard
from dslint.fix.cst.names import binds, reads
from dslint.fix.cst.tree import Tree

_MESSAGE = "set the start method under the main guard"


def fix(diagnostic: Diagnostic, context: Context) -> Fix | None:
    if "settled" in diagnostic.message:  # The call would raise under the guard too.
        return None
    tree = context.tree(diagnostic.location)
    module, call = tree.module, tree.node_at(diagnostic.location)
    body = list(module.body)
    match list(tree.ancestors(call)):
        case [cst.Expr(), cst.SimpleStatementLine(body=[_]) as line, cst.Module()]:
            at = body.index(line)
        case _:
            return None
    guards = [index for index, node in enumerate(body) if is_guard(module, node)]
    # Without a guard the file may be a library, whose call would then never run.
    if tree.cell.number is not None or not guards or guards[0] < at or _has_rival(tree, call):
        return None
    guard, between = cst.ensure_type(body[guards[0]], cst.If), body[at + 1 : guards[0]]
    blank = next((i for i, above in enumerate(line.leading_lines) if above.comment), len(line.leading_lines))
    moved = line.with_changes(leading_lines=line.leading_lines[blank:])
    is_free = all(_is_inert(node) and not binds(node) & reads(call) for node in between)
    if is_free and isinstance(guard.body, cst.IndentedBlock):
        body[guards[0]] = guard.with_deep_changes(guard.body, body=[moved, *guard.body.body])
        del body[at]
        if not body[at].leading_lines:
            body[at] = body[at].with_changes(leading_lines=line.leading_lines[:blank])
    else:
        body[at] = cst.If(guard.test, cst.IndentedBlock([moved]), leading_lines=line.leading_lines[:blank])
    edit = edit_towards(tree, module.with_changes(body=body))
    # Unsafe, because a program that imports this script no longer gets the method.
    return Fix(_MESSAGE, False, (edit,)) if edit else None


def _has_rival(tree: Tree, call: cst.CSTNode) -> bool:
    """Whether the file sets the method elsewhere too, which a guard would not cure."""
    calls = (node for node in tree.walk() if isinstance(node, cst.Call) and node is not call)
    return any(callee_name(node) == "set_start_method" for node in calls)


def _is_inert(node: cst.CSTNode) -> bool:
    """Whether it calls and imports nothing, and so cannot use the start method."""
    if isinstance(node, cst.Call | cst.Import | cst.ImportFrom | cst.Decorator):
        return False
    later = node.body if isinstance(node, cst.FunctionDef | cst.Lambda) else None
    return all(_is_inert(child) for child in node.children if child is not later)
