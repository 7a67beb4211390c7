"""Prove that a tensor gives the same data on the CPU as it did on the GPU."""

from __future__ import annotations

import re

import libcst as cst

from dslint.fix.context import Context
from dslint.fix.cst.arguments import callee_name, keyword
from dslint.fix.cst.names import parameter_names
from dslint.fix.cst.shapes import dotted
from dslint.fix.proofs.flow import Flow, Keys, Use, is_called
from dslint.fix.proofs.variables import (
    Spot,
    function_around,
    is_target,
    is_variable,
    qualified,
    text_value,
)
from dslint.fix.refusal import Refusal, require

_FETCHERS = ("__getitem__", "__getitems__", "__iter__", "__next__")
_OPERATIONS = ("tensor-operation", "converts-to-tensor")
_MOVES = ("to", "cuda", "type_as", "pin_memory")


class _Derived(Flow):
    """Follows a tensor, and what is computed from it on the same device."""

    def step(self, use: Use) -> list[Use] | None:
        spot, keys = use
        parent, members = spot.parent, self.context.libraries.members
        receiver = self.receiver(spot)
        if receiver and not draws(self.context, spot.at(receiver.call)):
            is_method = not receiver.name and callee_name(receiver.call) in members["tensor-operations"]
            if is_method or self.context.libraries.calls.get(receiver.name) in _OPERATIONS:
                return [Use(spot.at(receiver.call))]
        if keys or receiver:
            return super().step(use)
        match parent:
            case cst.BinaryOperation() | cst.UnaryOperation() | cst.Comparison() | cst.Subscript():
                return [] if is_target(spot.up) else [Use(spot.up)]
            case cst.ComparisonTarget():
                return [Use(spot.up.up)]
            case cst.Index():
                return None if is_target(spot.up.up.up) else [Use(spot.up.up.up)]
            case cst.AugAssign() | cst.For() | cst.CompFor():
                return self.stored(spot.at(parent.target), ())
            case cst.Attribute(attr=cst.Name(name)) if name not in members["draws"]:
                if name in members["tensor-views"] and not is_called(spot.up):
                    return [Use(spot.up)]
                if (name in members["tensor-operations"] or name in _MOVES) and is_called(spot.up):
                    return [Use(spot.up.up)]
                if name == "cpu" or name in members["tensor-facts"] | members["tensor-to-host"]:
                    return []
        return super().step(use)

    def stored(self, target: Spot, keys: Keys) -> list[Use] | None:
        is_unpacked = isinstance(target.node, cst.Tuple | cst.List) and not keys
        return super().stored(target, (None,) if is_unpacked else keys)


def draws(context: Context, spot: Spot) -> bool:
    """Whether it is a call that draws from the generator of some device."""
    call, tables = spot.node, context.libraries
    return isinstance(call, cst.Call) and (
        tables.has(qualified(context, spot.at(call.func)), "draws")
        or callee_name(call) in tables.members["draws"]
    )


def require_any_device(context: Context, call: Spot, loader_paths: list[str]) -> list[Spot]:
    """The result may only be computed with, apart from other GPU values, and handed out as samples.

    Gives the expressions through which other worker code may receive those samples.
    """
    flow = _Derived(context)
    ends = flow.ends(Use(call))
    paths = sorted({*loader_paths, *(use.spot.tree.path for use in flow.seen)})
    calls = [
        spot
        for path in paths
        for tree in context.trees(path)
        for spot in Spot(tree, tree.module).inside()
        if isinstance(spot.node, cst.Call)
    ]
    collators = {
        name
        for spot in calls
        if (given := keyword(cst.ensure_type(spot.node, cst.Call), "collate_fn"))
        for part in spot.at(given.value).inside()
        if (name := dotted(part.node))
    }
    for spot, _ in ends:
        require(_is_handed_out(flow, spot, collators), f"{spot.line} may need it on the GPU")
    for spot in calls:
        if _follows_device(context, spot) and _may_see_samples(spot, collators):
            raise Refusal(f"{spot.line} draws random numbers on a tensor's device, and the CPU's differ")
    own = {use.spot for use in flow.seen if not use.keys}
    for other in calls:
        if other != call and _may_place(other):
            theirs = _Derived(context)
            theirs.ends(Use(other))
            met = own & {use.spot for use in theirs.seen if not use.keys}
            # Moving this very tensor again, as a training loop does, is no meeting.
            is_again = other in own and call not in met
            require(is_again or not met, f"it meets a value that is put on the GPU at {other.line}")
    trees = [tree for path in paths for tree in context.trees(path)]
    return [
        spot
        for tree in trees
        for spot in Spot(tree, tree.module).inside()
        if _receives(spot, call, collators)
    ]


def _receives(spot: Spot, call: Spot, collators: set[str]) -> bool:
    """Whether it may be a sample: what a collator or transform is given, or an inner dataset's item."""
    node = spot.node
    if not isinstance(node, cst.Name | cst.Subscript | cst.Attribute) or not _is_worker_entry(
        spot, collators
    ):
        return False
    function = function_around(spot)
    if function is None or function is function_around(call):
        return False
    if isinstance(function, cst.FunctionDef) and function.name.value in _FETCHERS:
        return isinstance(node, cst.Subscript) or isinstance(spot.parent, cst.For | cst.CompFor)
    return is_variable(spot) and dotted(node) in parameter_names(function) - {"self"}


def _is_handed_out(flow: Flow, spot: Spot, collators: set[str]) -> bool:
    tables = flow.context.libraries
    if receiver := flow.receiver(spot):
        return bool(tables.datasets.get(receiver.name) or tables.loaders.get(receiver.name))
    is_result = isinstance(spot.parent, cst.Return | cst.Yield | cst.Lambda)
    return is_result and _is_worker_entry(spot, collators)


def _is_worker_entry(spot: Spot, collators: set[str]) -> bool:
    function = function_around(spot)
    if isinstance(function, cst.Lambda):
        given = spot.at(function).parent
        return (
            isinstance(given, cst.Arg) and given.keyword is not None and given.keyword.value == "collate_fn"
        )
    if function is None:
        return False
    name, owner = function.name.value, spot.tree.enclosing(function, cst.ClassDef)
    is_transform = name == "__call__" and owner is not None and not owner.bases
    return name in _FETCHERS or name in collators or is_transform


def _may_see_samples(spot: Spot, collators: set[str]) -> bool:
    """Whether it stands in a function that is neither a network's nor one that loops over a loader."""
    function = function_around(spot)
    if _is_worker_entry(spot, collators):
        return True
    if not isinstance(function, cst.FunctionDef):
        return False
    return function.name.value != "forward" and not re.search(r"[lL]oader", spot.tree.text_of(function))


def _follows_device(context: Context, spot: Spot) -> bool:
    call = cst.ensure_type(spot.node, cst.Call)
    if not draws(context, spot):
        return False
    role = context.libraries.calls.get(qualified(context, spot.at(call.func)))
    device = keyword(call, "device")
    return role != "new-tensor" or (device is not None and not text_value(device.value))


def _may_place(spot: Spot) -> bool:
    """Whether the call may put its result on the GPU."""
    call = cst.ensure_type(spot.node, cst.Call)
    name = callee_name(call)
    if name == "cuda" or (".cuda." in (dotted(call.func) or "") and name.endswith("Tensor")):
        return True
    given = keyword(call, "device") or keyword(call, "map_location")
    given = given or (call.args[0] if name == "to" and call.args else None)
    if given is None:
        return False
    text = dotted(given.value) or ""
    return text_value(given.value) != "cpu" and not (text.startswith("torch.") or text.endswith("dtype"))
