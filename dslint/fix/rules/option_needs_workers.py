"""DSL306: make an option follow the worker count."""

from __future__ import annotations

import libcst as cst

from dslint.diagnostic import Diagnostic, Edit, Fix
from dslint.fix.context import Context
from dslint.fix.cst.arguments import callee_name, drop, keyword
from dslint.fix.cst.tree import Tree

_NEUTRAL = {
    "persistent_workers": "False",
    "prefetch_factor": "None",
    "multiprocessing_context": "None",
    "timeout": "0",
}
_COUNT_POSITION = 5
_NO_WORKERS = "0"
_PURE_CALLS = ("cpu_count", "get", "getattr", "getenv", "int", "len", "max", "min")


def fix(diagnostic: Diagnostic, context: Context) -> Fix | None:
    name = diagnostic.message.split("`")[1]
    site = next((s.location for s in diagnostic.related if "loader" in s.message), diagnostic.location)
    tree = context.tree(site)
    call = tree.node_at(site)
    if not isinstance(call, cst.Call) or (count := _count(tree, call)) is None:
        return None
    # Another class may have its own default count, or its own order of arguments.
    is_safe = callee_name(call) == "DataLoader" or keyword(call, "num_workers") is not None
    spread = [arg for arg in call.args if arg.star == "**"]
    if option := keyword(call, name):
        if count == _NO_WORKERS:
            is_safe = is_safe and not any(isinstance(node, cst.Call) for node in tree.walk(option))
            return Fix(f"remove `{name}`", is_safe, (drop(tree, call, option),))
        edit = Edit(tree.outer_location_of(option.value), _following(tree, name, option.value, count))
    elif len(spread) == 1 and _is_plain(spread[0].value):
        # Other loaders may share the dictionary, so only this call changes.
        names = [key for key in _keys_beside(diagnostic, context) if not keyword(call, key)] or [name]
        options = tree.text_of(spread[0].value)
        neutral = ", ".join([f"**{options}", *(f'"{key}": {_NEUTRAL[key]}' for key in names)])
        text = f"{{{neutral}}}" if count == _NO_WORKERS else f"({options} if {count} > 0 else {{{neutral}}})"
        edit = Edit(tree.outer_location_of(spread[0].value), text)
    else:
        return None
    return Fix(f"set `{name}` only when there are workers", is_safe, (edit,))


def _count(tree: Tree, call: cst.Call) -> str | None:
    """An expression for the worker count that may be evaluated again."""
    if any(arg.star == "*" for arg in call.args) and not keyword(call, "num_workers"):
        return None
    positional = [arg for arg in call.args if not arg.keyword and not arg.star]
    if given := keyword(call, "num_workers") or next(iter(positional[_COUNT_POSITION:]), None):
        return _operand(tree, given.value) if _is_repeatable(tree, given.value) else None
    match [arg.value for arg in call.args if arg.star]:
        case []:
            return _NO_WORKERS
        case [options] if _is_plain(options):
            return f'{tree.text_of(options)}.get("num_workers", 0)'
    return None


def _following(tree: Tree, name: str, value: cst.BaseExpression, count: str) -> str:
    text = _operand(tree, value)
    if name == "persistent_workers":
        return f"{count} > 0" if text == "True" else f"{text} and {count} > 0"
    return f"{text} if {count} > 0 else {_NEUTRAL[name]}"


def _keys_beside(diagnostic: Diagnostic, context: Context) -> list[str]:
    """The options that need workers in the dictionary of the finding, since one edit covers them all."""
    tree = context.tree(diagnostic.location)
    node = tree.node_at(diagnostic.location)
    for holder in (node, *tree.ancestors(node)):
        if isinstance(holder, cst.Dict):
            keys = [tree.text_of(e.key)[1:-1] for e in holder.elements if isinstance(e, cst.DictElement)]
            return [key for key in keys if key in _NEUTRAL]
        if isinstance(holder, cst.Call):
            return [key for key in _NEUTRAL if keyword(holder, key)]
    return []


def _operand(tree: Tree, value: cst.BaseExpression) -> str:
    is_loose = isinstance(value, cst.IfExp | cst.BooleanOperation | cst.Comparison | cst.UnaryOperation)
    return f"({tree.text_of(value)})" if is_loose and not value.lpar else tree.text_of(value)


def _is_plain(value: cst.BaseExpression) -> bool:
    return isinstance(value, cst.Name) or (isinstance(value, cst.Attribute) and _is_plain(value.value))


def _is_repeatable(tree: Tree, value: cst.BaseExpression) -> bool:
    return not any(
        isinstance(node, cst.NamedExpr | cst.Await | cst.Yield)
        or (isinstance(node, cst.Call) and callee_name(node) not in _PURE_CALLS)
        for node in tree.walk(value)
    )
