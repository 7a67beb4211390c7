"""DSL104: turn pinning off."""

from __future__ import annotations

import libcst as cst

from dslint.diagnostic import Diagnostic, Edit, Fix
from dslint.fix.arguments import callee_name, keyword
from dslint.fix.context import Context, Tree
from dslint.fix.names import binds, reads

_OPTION = "pin_memory"
_TRAINER_OPTIONS, _TRAINER_OPTION = "TrainingArguments", "dataloader_pin_memory"


def fix(diagnostic: Diagnostic, context: Context) -> Fix | None:
    tree = context.tree(diagnostic.location)
    node = tree.node_at(diagnostic.location)
    argument = node if isinstance(node, cst.Arg) else tree.parent(node)
    if isinstance(argument, cst.Arg) and _is_option(argument):
        edit = _switched_off(tree, argument)
    elif isinstance(argument, cst.Arg) and argument.keyword and argument.keyword.value == "args":
        trainer = tree.enclosing(argument, cst.Call)
        edit = _at_call(tree, trainer) if trainer else None
    else:
        edit = _at_call(tree, node) if isinstance(node, cst.Call) else None
    # Unsafe, because CPU tensors that pass through the same call are no longer pinned.
    return Fix("turn pinning off", False, (edit,)) if edit else None


def _is_option(argument: cst.Arg) -> bool:
    return argument.keyword is not None and argument.keyword.value in (_OPTION, _TRAINER_OPTION)


def _switched_off(tree: Tree, argument: cst.Arg) -> Edit | None:
    return None if binds(argument.value) else tree.replace(argument.value, "False")


def _at_call(tree: Tree, call: cst.Call) -> Edit | None:
    if argument := next(filter(_is_option, call.args), None):
        return _switched_off(tree, argument)
    if any(argument.star for argument in call.args):
        return None
    if not callee_name(call).endswith(_TRAINER_OPTIONS):
        options = _trainer_options(tree, call)
        return _at_call(tree, options) if options else None
    if not call.args:
        row, column = tree.location_of(call)[4:]
        return Edit(tree.span(row, column - 1, row, column - 1), f"{_TRAINER_OPTION}=False")
    end = tree.outer_location_of(call.args[-1].value)[4:]
    return Edit(tree.span(*end, *end), f", {_TRAINER_OPTION}=False")


def _trainer_options(tree: Tree, call: cst.Call) -> cst.Call | None:
    """The call that makes a trainer's `args`, in place or as the only value of a variable."""
    argument = keyword(call, "args")
    value = argument.value if argument else None
    if isinstance(value, cst.Name):
        scope = tree.enclosing(call, cst.FunctionDef)
        values = [
            node.value
            for node in tree.walk(scope)
            if isinstance(node, cst.Assign) and binds(node) & reads(value)
        ]
        value = values[0] if len(values) == 1 else None
    return value if isinstance(value, cst.Call) and callee_name(value).endswith(_TRAINER_OPTIONS) else None
