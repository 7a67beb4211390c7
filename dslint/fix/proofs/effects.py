"""Tell from syntax whether an expression has an effect, and whether a use changes its object."""

from __future__ import annotations

import libcst as cst

from dslint.fix.context import Context
from dslint.fix.cst.arguments import callee_name
from dslint.fix.cst.shapes import sole
from dslint.fix.proofs.flow import Flow, Keys, Use, is_called, member
from dslint.fix.proofs.variables import Spot, definitions_named, is_library, is_target, qualified, text_value

_ACTIVE = (cst.NamedExpr, cst.Await, cst.Yield, cst.CompFor, cst.StarredElement)
_MAX_PROPERTIES = 3


def has_no_effect(context: Context, expression: Spot, depth: int = 0) -> bool:
    """Whether it may be evaluated twice, or not at all."""
    for spot in expression.inside():
        node = spot.node
        if isinstance(node, _ACTIVE) or (isinstance(node, cst.Call) and not _only_reads(context, spot, node)):
            return False
        if isinstance(node, cst.Attribute) and not is_called(spot) and not is_library(context, spot):
            for definition in definitions_named(context, node.attr.value):
                if getattr(definition.node, "decorators", ()) and not _is_getter(context, definition, depth):
                    return False
    return True


def _only_reads(context: Context, spot: Spot, call: cst.Call) -> bool:
    if any(arg.star == "*" for arg in call.args):
        return False
    name = qualified(context, spot.at(call.func))
    if name in ("builtins.min", "builtins.max"):  # one argument may be an iterator
        return len(call.args) > 1 and not any(arg.keyword for arg in call.args)
    is_lookup = callee_name(call) == "get" and call.args and text_value(call.args[0].value)
    if is_lookup and not name.startswith("requests."):
        return not definitions_named(context, "get")
    return context.libraries.has(name, "only-reads")


def _is_getter(context: Context, definition: Spot, depth: int) -> bool:
    """A property that returns an expression without effect."""
    body = getattr(definition.node, "body").body  # noqa: B009
    result = sole(body[-1])
    return (
        depth < _MAX_PROPERTIES
        and isinstance(result, cst.Return)
        and all(isinstance(s := sole(line), cst.Expr) and text_value(s.value) for line in body[:-1])
        and has_no_effect(context, definition.at(result), depth + 1)
    )


class Parts(Flow):
    """Follows an object's items, attributes and views too, since changing one changes the object."""

    def step(self, use: Use) -> list[Use] | None:
        spot, keys = use
        if not keys and changes(self, spot):
            return None
        parent = spot.parent
        if not keys and isinstance(parent, cst.Subscript | cst.Attribute) and parent.value is spot.node:
            if not is_called(spot.up):
                return [Use(spot.up)]
            return [Use(spot.up.up)] if member(spot) in self.context.libraries.members["shares"] else None
        if not keys and isinstance(parent, cst.For | cst.CompFor) and parent.iter is spot.node:
            return self.stored(spot.at(parent.target), ())
        receiver = self.receiver(spot)
        if receiver and self.context.libraries.has(receiver.name, "shares"):
            return [Use(spot.at(receiver.call), keys)]
        return super().step(use)

    def stored(self, target: Spot, keys: Keys) -> list[Use] | None:
        is_unpacked = isinstance(target.node, cst.Tuple | cst.List) and not keys
        return super().stored(target, (None,) if is_unpacked else keys)


def changes(flow: Flow, spot: Spot) -> bool:
    """Whether this use changes the object in place."""
    parent, tables = spot.parent, flow.context.libraries
    if isinstance(parent, cst.AugAssign):
        return parent.target is spot.node
    if isinstance(parent, cst.Subscript | cst.Attribute) and parent.value is spot.node and is_target(spot.up):
        return True
    if (name := member(spot)) and is_called(spot.up):
        return name in tables.members["changes"] or (name.endswith("_") and not name.endswith("__"))
    if receiver := flow.receiver(spot):
        keywords = {arg.keyword.value for arg in receiver.call.args if arg.keyword}
        is_first = receiver.parameter == 0 and (
            "inplace" in keywords
            or callee_name(receiver.call).endswith(("_", "shuffle"))
            or tables.has(receiver.name, "changes")
        )
        return receiver.parameter == "out" or (is_first and callee_name(receiver.call) != "__init__")
    return False


def first_change(context: Context, spots: list[Spot]) -> Spot | None:
    """A place that changes what these expressions give, or a part of it."""
    flow = Parts(context)
    return next(
        (use.spot for use in flow.ends(*map(Use, spots)) if not use.keys and changes(flow, use.spot)), None
    )
