"""Prove that a function is only ever called, so that another callable may stand in for it."""

from __future__ import annotations

import libcst as cst

from dslint.fix.context import Context
from dslint.fix.cst.arguments import callee_name
from dslint.fix.cst.shapes import dotted
from dslint.fix.proofs.catching import instances
from dslint.fix.proofs.flow import Flow, Receiver, Use, is_called, member
from dslint.fix.proofs.variables import (
    Spot,
    assigned_value,
    bindings,
    definitions,
    function_around,
    is_library,
    qualified,
    scope_of,
    text_value,
)
from dslint.fix.refusal import Refusal, require

_TORCH_LOADER = "torch.utils.data.DataLoader"
_SAME_FOR_FUNCTIONS = (
    "builtins.isinstance",
    "inspect.isfunction",
    "inspect.signature",
    "inspect.getfullargspec",
)
_PICKLING_METHODS = ("__getstate__", "__setstate__", "__reduce__", "__reduce_ex__")


def require_only_called(context: Context, function: Spot, *, stays_function: bool) -> None:
    """With `stays_function` only its name changes. Otherwise it becomes a `partial`."""
    flow = _Calls(context)
    for spot, keys in flow.ends(Use(function)):
        receiver = flow.receiver(spot)
        is_blind = stays_function and receiver and receiver.name in _SAME_FOR_FUNCTIONS
        if keys or not (is_called(spot) or is_blind):
            what = f"reads `{member(spot)}` of" if member(spot) and not keys else "may do more than call"
            raise Refusal(f"{spot.line} {what} the lambda, and would see the difference")
    for target, keys in flow.stores:
        if not stays_function and not keys:
            require(not _may_bind(context, target), f"{target.line} may make a method of the lambda")
        owner = target.tree.enclosing(target.node, cst.ClassDef)
        if owner and (dotted(target.node) or "").startswith("self."):
            _require_no_reflection(flow, target.at(owner))


class _Calls(Flow):
    """The libraries' loaders, datasets and transforms call what they are given, and keep it by its name."""

    def step(self, use: Use) -> list[Use] | None:
        spot, keys = use
        tables, receiver = self.context.libraries, self.receiver(spot)
        if receiver is None:
            return super().step(use)
        role = tables.calls.get(receiver.name)
        if role in ("partial", "map") and receiver.parameter == 0 and not keys:
            return [Use(spot.at(receiver.call))] if role == "partial" else []
        if role == "field" and receiver.parameter == "default":
            return [Use(spot.at(receiver.call), keys)]
        following = super().step(use)
        parameters = self._parameters(spot, receiver) if following is None else None
        if parameters is None:
            return following
        name = receiver.parameter
        if getattr(spot.parent, "star", "") == "**" and keys:
            name, keys = keys[0], keys[1:]
        names = (
            [name] if isinstance(name, str) else parameters if name is None else parameters[name : name + 1]
        )
        return [found for each in names for found in self.kept_as(each, keys)]

    def _parameters(self, spot: Spot, receiver: Receiver) -> tuple[str, ...] | None:
        """The callee's positional parameters, or None if it is not known to only call them."""
        tables, names = self.context.libraries, [receiver.name]
        if not receiver.name:
            method = callee_name(receiver.call)
            kinds = filter(None, map(tables.datasets.get, tables.datasets.names()))
            is_own = definitions(self.context, spot.at(receiver.call.func)) and method != "__init__"
            if not is_own and any(method in (*kind.adds, *kind.replaces, *kind.sets) for kind in kinds):
                return ()
            names = self._library_bases(spot, receiver.call)
        for name in names:
            if loader := tables.loaders.get(name):
                torch = tables.loaders.get(_TORCH_LOADER) or loader
                return loader.parameters or torch.parameters
            if kind := tables.datasets.get(name) or tables.wrappers.get(name):
                return kind.parameters
        return None

    def _library_bases(self, spot: Spot, call: cst.Call) -> list[str]:
        """Those that take the arguments of `super().__init__`, or of a class that has no constructor."""
        if spot.tree.text_of(call.func) == "super().__init__":
            owners = [spot.at(spot.tree.enclosing(call, cst.ClassDef) or call)]
        else:
            owners = definitions(self.context, spot.at(call.func))
        bases = (owner.at(base.value) for owner in owners for base in getattr(owner.node, "bases", ()))
        return [qualified(self.context, base) for base in bases if is_library(self.context, base)]


def _may_bind(context: Context, target: Spot) -> bool:
    """On a class a function binds `self`, which a `partial` does not."""
    node = target.node
    if isinstance(node, cst.Name):
        return isinstance(scope_of(target, node.value), cst.ClassDef)
    if not isinstance(node, cst.Attribute) or dotted(node.value) == "self":
        return False
    root, *rest = (dotted(node.value) or "").split(".")
    if root == "self":
        return "__class__" in rest
    values = [assigned_value(spot) for spot in bindings(context, target, root)]
    are_objects = all(isinstance(value, cst.Call) and callee_name(value) != "type" for value in values)
    return not values or not are_objects or "__class__" in rest


def _require_no_reflection(flow: Flow, owner: Spot) -> None:
    """Nothing may reach the attributes of the lambda's holder without naming them."""
    selves = (
        spot for spot in owner.inside() if isinstance(spot.node, cst.Name) and spot.node.value == "self"
    )
    for spot in (*selves, *instances(flow.context, owner)):
        receiver = flow.receiver(spot)
        name = receiver.name if receiver and receiver.parameter == 0 else ""
        is_unnamed = receiver and name == "builtins.getattr" and not text_value(receiver.call.args[1].value)
        if is_unnamed or member(spot) == "__dict__" or name in ("builtins.vars", "inspect.getmembers"):
            method = function_around(spot)
            is_pickling = isinstance(method, cst.FunctionDef) and method.name.value in _PICKLING_METHODS
            require(is_pickling, f"{spot.line} may look at the lambda among its holder's attributes")
