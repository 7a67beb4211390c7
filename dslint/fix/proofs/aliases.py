"""Prove that a tensor may share its memory with the one that it was a copy of."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from dslint.fix.context import Context
from dslint.fix.cst.arguments import callee_name
from dslint.fix.proofs.effects import first_change
from dslint.fix.proofs.flow import is_called
from dslint.fix.proofs.variables import (
    Spot,
    attributes,
    bindings,
    class_of,
    definitions,
    function_around,
    is_library,
    is_target,
    qualified,
    variable_reads,
)
from dslint.fix.refusal import Refusal

_ASSIGNMENTS = (cst.Assign, cst.AnnAssign, cst.NamedExpr, cst.For, cst.CompFor)


def require_copy_unneeded(context: Context, call: Spot, source: Spot, samples: list[Spot]) -> None:
    """A move copies. Without it the result is the source, so neither may be changed in place.

    `samples` may give the result again, after a dataset has handed it out.
    """
    origins, holders = [source], []
    for spot in origins:
        holders += _other_reads(context, spot)
        origins += [origin for origin in _origins(context, spot) if origin not in origins]
    if holders and (change := first_change(context, [call, *holders, *samples])):
        raise Refusal(f"the move also copies, and {change.line} changes the tensor or its source in place")


def _other_reads(context: Context, spot: Spot) -> list[Spot]:
    if is_library(context, spot):
        return []
    if isinstance(spot.node, cst.Name):
        return variable_reads(context, spot, spot.node.value)
    if isinstance(spot.node, cst.Attribute):
        found = attributes(context, spot.node.attr.value)
        return [other for other in found if not is_target(other) or isinstance(other.parent, cst.AugAssign)]
    return []


def _origins(context: Context, spot: Spot) -> Iterator[Spot]:
    """The expressions whose memory this one may give. A new tensor has none."""
    members = context.libraries.members
    match node := spot.node:
        case cst.Name():
            for target in bindings(context, spot, node.value):
                yield from _given(context, target)
        case cst.Attribute() if not is_library(context, spot):
            if node.attr.value in members["tensor-views"] and spot.tree.text_of(node.value) != "self":
                yield spot.at(node.value)
            for target in filter(is_target, attributes(context, node.attr.value)):
                yield from _given(context, target)
        case cst.Subscript():
            yield spot.at(node.value)
        case cst.IfExp():
            yield from map(spot.at, (node.body, node.orelse))
        case cst.BooleanOperation():
            yield from map(spot.at, (node.left, node.right))
        case cst.Tuple() | cst.List() | cst.Dict():
            yield from (spot.at(element.value) for element in node.elements)
        case cst.ListComp():
            yield spot.at(node.elt)
        case cst.Call() if is_library(context, spot.at(node.func)):
            name = qualified(context, spot.at(node.func))
            if context.libraries.has(name, "shares") or name.startswith("builtins."):
                yield from (spot.at(arg.value) for arg in node.args)
        case cst.Call(cst.Attribute(owner, cst.Name(name))) if name in members["shares"] or name[-1] == "_":
            yield spot.at(owner)
        case cst.Call() if callee_name(node) not in members["tensor-operations"]:
            yield from (spot.at(arg.value) for arg in node.args)
            for definition in definitions(context, spot.at(node.func)):
                for inner in definition.inside():
                    if isinstance(inner.node, cst.Return) and inner.node.value:
                        yield inner.at(inner.node.value)


def _given(context: Context, target: Spot) -> Iterator[Spot]:
    """Where the value of a variable or an attribute comes from."""
    if not isinstance(target.parent, cst.Param):
        statement = next((n for n in target.tree.ancestors(target.node) if isinstance(n, _ASSIGNMENTS)), None)
        value = getattr(statement, "iter", None) or getattr(statement, "value", None)
        if value and function_around(target.at(value)) is function_around(target):
            yield target.at(value)
    elif isinstance((function := target.up.up.up).node, cst.FunctionDef):
        owner = class_of(function)
        name = owner.name if owner and function.node.name.value == "__init__" else function.node.name
        for caller in filter(is_called, variable_reads(context, target.at(name), name.value)):
            yield from (caller.at(arg.value) for arg in cst.ensure_type(caller.parent, cst.Call).args)
