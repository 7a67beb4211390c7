"""Keep one call's result on the CPU: the edit that the CUDA rules share."""

from __future__ import annotations

import re

import libcst as cst

from dslint.checks.cuda.gpu_work import GpuWork
from dslint.diagnostic import Diagnostic, Edit, Fix, Location
from dslint.fix.context import Context
from dslint.fix.cst.arguments import callee_name, drop, keyword
from dslint.fix.cst.removing import removal
from dslint.fix.cst.shapes import dotted
from dslint.fix.proofs.aliases import require_copy_unneeded
from dslint.fix.proofs.effects import has_no_effect
from dslint.fix.proofs.tensors import draws, require_any_device
from dslint.fix.proofs.variables import Spot, assigned_value, bindings, is_library, qualified
from dslint.fix.refusal import Refusal, require
from dslint.report.display import place

_TRANSFER_OPTIONS = ("device", "non_blocking")
_MAKERS = ("new-tensor", "converts-to-tensor", "tensor-operation", "load")
_DEVICE_NAME = re.compile(r"(\w+_)?(device|rank|gpu)(_id)?|dev", re.IGNORECASE)
_MAX_ALIASES = 3


def keep_on_cpu(diagnostic: Diagnostic, context: Context) -> Fix:
    work = context.evidence(diagnostic, GpuWork)
    require(
        any(each.has_workers for each in work), "the loader has no workers, so the program works as it is"
    )
    for module in (span for each in work for span in each.modules):
        raise Refusal(f"the module that is put on the GPU at {place(module)} needs its inputs there")
    loaders = [each.loader for each in work]
    edit = _proved_edit(context, diagnostic.location, loaders)
    for other in sorted({span for each in work for span in each.tensors} - {diagnostic.location}):
        try:
            _proved_edit(context, other, loaders)
        except Refusal:
            raise Refusal(f"the same workers also use the GPU at {place(other)}, which has no fix") from None
    where = f"the loop over the loader at {place(loaders[0])}"
    return Fix(f"keep this on the CPU; you must then move each batch to the GPU in {where}", False, (edit,))


def _proved_edit(context: Context, location: Location, loaders: list[Location]) -> Edit:
    tree = context.tree(location)
    spot = Spot(tree, tree.node_at(location))
    call = spot.node
    if not isinstance(call, cst.Call) or any(arg.star for arg in call.args):
        raise Refusal("no single call puts this on the GPU")
    require(not isinstance(spot.parent, cst.Expr), "the call is made for its effect, and not for a tensor")
    require(not draws(context, spot), "random numbers that are drawn on the CPU differ from the GPU's")
    edit, source = _edit(context, spot, call)
    samples = require_any_device(context, spot, [loader.path for loader in loaders])
    if source:
        require_copy_unneeded(context, spot, spot.at(source), samples)
    return edit


def _edit(context: Context, spot: Spot, call: cst.Call) -> tuple[Edit, cst.BaseExpression | None]:
    """The edit, and what the call used to copy."""
    tree, function = spot.tree, call.func
    is_method = isinstance(function, cst.Attribute) and not is_library(context, spot.at(function))
    if (
        isinstance(function, cst.Attribute)
        and is_method
        and callee_name(call) in ("to", "cuda", "pin_memory")
    ):
        return _without_move(context, spot, call, function), function.value
    role = context.libraries.calls.get(qualified(context, spot.at(function)))
    first = call.args[0].value if call.args else None
    if (
        role == "gpu-tensor"
        and isinstance(function, cst.Attribute)
        and dotted(function.value) == "torch.cuda"
    ):
        require(not keyword(call, "device"), "the call names its device twice")
        return tree.replace(function.value, "torch"), first
    is_maker = role in _MAKERS or (is_method and callee_name(call).startswith("new_"))
    require(is_maker, f"`{callee_name(call)}` is not known to do the same on the CPU")
    source = first if context.libraries.has(qualified(context, spot.at(function)), "shares") else None
    positional = call.args[1] if role == "load" and len(call.args) > 1 and not call.args[1].keyword else None
    if target := keyword(call, "device") or keyword(call, "map_location") or positional:
        _require_droppable(context, spot, target)
        return tree.replace(target.value, '"cpu"'), source
    if pinned := keyword(call, "pin_memory"):
        _require_droppable(context, spot, pinned)
        return drop(tree, call, pinned), source
    require(dotted(function) == "torch.load" and call.args, "the call does not name its device")
    end = tree.outer_location_of(call.args[-1].value)[4:]
    return Edit(tree.span(*end, *end), ', map_location="cpu"'), None


def _without_move(context: Context, spot: Spot, call: cst.Call, method: cst.Attribute) -> Edit:
    tree = spot.tree
    others = [
        arg
        for arg in call.args
        if (arg.keyword.value not in _TRANSFER_OPTIONS if arg.keyword else arg is not call.args[0])
    ]
    if method.attr.value == "to":
        device = keyword(call, "device") or call.args[0]
        require(
            device.keyword or _is_device(context, spot.at(device.value)),
            f"`{tree.text_of(device.value)}` may be a tensor, which gives its dtype too",
        )
        if others:
            _require_droppable(context, spot, device)
            return drop(tree, call, device)
    require(not any(arg.keyword for arg in others), "the call does more than move the tensor")
    for arg in call.args:
        _require_droppable(context, spot, arg)
    match spot.parent:
        case cst.Assign([cst.AssignTarget(cst.Name(name))]) if name == dotted(method.value):
            return removal(tree, spot.parent)
    suffix = tree.span(*tree.outer_location_of(method.value)[4:], *tree.location_of(call)[4:])
    if "#" in tree.text_at(suffix):
        suffix = tree.span(*tree.location_of(method.dot)[2:4], *suffix[4:])
    return Edit(suffix, "")


def _require_droppable(context: Context, spot: Spot, argument: cst.Arg) -> None:
    text = " ".join(spot.tree.text_of(argument.value).split())
    require(
        has_no_effect(context, spot.at(argument.value)), f"`{text}` may have an effect, and would be dropped"
    )


def _is_device(context: Context, spot: Spot, depth: int = 0) -> bool:
    match node := spot.node:
        case cst.BaseString() | cst.Integer():
            return True
        case cst.IfExp():
            return all(_is_device(context, spot.at(part), depth) for part in (node.body, node.orelse))
        case cst.Call():
            return qualified(context, spot.at(node.func)) in ("torch.device", "builtins.int")
        case cst.Attribute():
            return bool(_DEVICE_NAME.fullmatch(node.attr.value))
        case cst.Name() if depth < _MAX_ALIASES:
            values = [assigned_value(target) for target in bindings(context, spot, node.value)]
            if _DEVICE_NAME.fullmatch(node.value):
                return not any(value and _makes_tensor(context, spot.at(value)) for value in values)
            return bool(values) and all(v and _is_device(context, spot.at(v), depth + 1) for v in values)
    return False


def _makes_tensor(context: Context, spot: Spot) -> bool:
    if not isinstance(call := spot.node, cst.Call):
        return False
    role = context.libraries.calls.get(qualified(context, spot.at(call.func)))
    methods = {"to", "cuda", *context.libraries.members["tensor-operations"]}
    return role in _MAKERS or (isinstance(call.func, cst.Attribute) and callee_name(call) in methods)
