"""Keep one call's result on the CPU: the edit that the CUDA rules share."""

from __future__ import annotations

import libcst as cst

from dslint.diagnostic import Diagnostic, Edit, Fix
from dslint.fix.cst.arguments import callee_name, drop, keyword
from dslint.fix.cst.tree import Tree
from dslint.report.text import place

_TRANSFER_OPTIONS = ("device", "non_blocking")


def keep_on_cpu(diagnostic: Diagnostic, tree: Tree) -> Fix | None:
    call = tree.node_at(diagnostic.location)
    # A note's program works, and would stop working. A call made as a statement moves a module in place.
    if (
        diagnostic.severity == "note"
        or not isinstance(call, cst.Call)
        or isinstance(tree.parent(call), cst.Expr)
    ):
        return None
    edit = _edit(tree, call)
    if edit is None:
        return None
    loader = next((step.location for step in diagnostic.related if step.message.startswith("sent to")), None)
    where = f"the loop over the loader at {place(loader)}" if loader else "the training loop"
    return Fix(f"keep this on the CPU; you must then move each batch to the GPU in {where}", False, (edit,))


def _edit(tree: Tree, call: cst.Call) -> Edit | None:
    name, function = callee_name(call), call.func
    if any(arg.star for arg in call.args):
        return None
    if isinstance(function, cst.Attribute):
        is_transfer = name == "to" and all(
            arg.keyword.value in _TRANSFER_OPTIONS if arg.keyword else arg is call.args[0]
            for arg in call.args
        )
        if is_transfer or name in ("cuda", "pin_memory"):
            start = tree.outer_location_of(function.value)[4:]
            suffix = tree.span(*start, *tree.location_of(call)[4:])
            if "#" in tree.text_at(suffix):
                suffix = tree.span(*tree.location_of(function.dot)[2:4], *suffix[4:])
            return Edit(suffix, "")
        if name == "to":
            return drop(tree, call, keyword(call, "device") or call.args[0])
        if name.endswith("Tensor") and tree.text_of(function.value) == "torch.cuda":
            return None if keyword(call, "device") else tree.replace(function.value, "torch")
    if target := keyword(call, "device") or keyword(call, "map_location"):
        return tree.replace(target.value, '"cpu"')
    if pinned := keyword(call, "pin_memory"):
        return drop(tree, call, pinned)
    if tree.text_of(function) == "torch.load" and call.args:
        if len(call.args) > 1 and not call.args[1].keyword:
            return tree.replace(call.args[1].value, '"cpu"')
        end = tree.outer_location_of(call.args[-1].value)[4:]
        return Edit(tree.span(*end, *end), ', map_location="cpu"')
    return None
