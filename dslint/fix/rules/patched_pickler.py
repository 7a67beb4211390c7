"""DSL401: remove the patch, where nothing relies on it."""

from __future__ import annotations

import libcst as cst

from dslint.checks.pickling.patched_pickler import Patched
from dslint.diagnostic import Diagnostic, Fix
from dslint.fix.context import Context
from dslint.fix.cst.removing import removal
from dslint.fix.cst.shapes import dotted
from dslint.fix.proofs.callers import require_only_called
from dslint.fix.proofs.flow import is_called, member
from dslint.fix.proofs.variables import Spot, function_around, is_variable, qualified, trees_of
from dslint.fix.refusal import Refusal, require
from dslint.report.display import place

_NEEDS_IT = "what is made at {} may need the patch to be pickled"
_QUEUES = ("multiprocessing.reduction.ForkingPickler.dumps", "multiprocessing.reduction.ForkingPickler.loads")
"""What batches pass through. A dataset does not."""


def fix(diagnostic: Diagnostic, context: Context) -> Fix:
    tree = context.tree(diagnostic.location)
    node = tree.node_at(diagnostic.location)
    statement = Spot(tree, tree.enclosing(node, cst.BaseSmallStatement) or node)  # type: ignore[type-abstract]
    patch = _new_value(context, statement)
    if patch is None:
        raise Refusal("the patch is not a plain assignment")
    match patch:
        case cst.Call(cst.Name("staticmethod"), [cst.Arg(inner)]):
            patch = inner
    value, evidence = statement.at(patch), context.evidence(diagnostic, Patched)
    is_protocol = all(piece.target.endswith("_PROTOCOL") for piece in evidence)
    is_constant = isinstance(patch, cst.Integer) or qualified(context, value).endswith("_PROTOCOL")
    require(
        is_constant if is_protocol else context.libraries.has(qualified(context, value), "extends-pickle"),
        "the program may rely on what the new value does",
    )
    _require_no_other_pickling(context)
    if not is_protocol:
        # A spawned worker is sent its dataset by `multiprocessing.reduction`, but not by the queues' methods.
        sends = any(p.target.startswith("multiprocessing.") and p.target not in _QUEUES for p in evidence)
        for span in (s for p in evidence for s in (*p.in_batches, *(p.in_datasets if sends else ()))):
            raise Refusal(_NEEDS_IT.format(place(span)))
        _require_nothing_needs_it(context, may_be_sent=not sends)
    return Fix("remove the patch", False, (removal(tree, statement.node),))


def _new_value(context: Context, statement: Spot) -> cst.BaseExpression | None:
    """The new value, if the statement only sets one attribute of something that is named."""
    match statement.node:
        case cst.Assign([cst.AssignTarget(cst.Attribute() as target)], value) if dotted(target):
            return value
        case cst.Expr(cst.Call(callee, [owner, cst.Arg(cst.SimpleString()), value])) if dotted(owner.value):
            return value.value if qualified(context, statement.at(callee)) == "builtins.setattr" else None
    return None


def _require_no_other_pickling(context: Context) -> None:
    tables = context.libraries
    words = {name.partition(".")[0] for name in tables.traits["pickles"].names()} - {"torch", "numpy"}
    pattern = "|".join([*sorted(words | tables.members["pickles"]), r"\bsave|_object|\brpc\b"])
    for tree in trees_of(context, context.search(pattern), "code that may pickle"):
        for spot in Spot(tree, tree.module).inside():
            node = spot.node
            if not (isinstance(node, cst.Attribute) or is_variable(spot)) or member(spot):
                continue
            is_method = isinstance(node, cst.Attribute) and node.attr.value in tables.members["pickles"]
            if is_method or tables.has(qualified(context, spot), "pickles"):
                statement = spot.at(tree.enclosing(node, cst.BaseSmallStatement) or node)  # type: ignore[type-abstract]
                value = _new_value(context, statement)
                is_patched = value is not None and node not in tree.walk(value) and not is_called(spot)
                is_import = isinstance(statement.node, cst.Import | cst.ImportFrom)
                require(is_patched or is_import, f"`{dotted(node)}` at {spot.line} may rely on the patch")


def _require_nothing_needs_it(context: Context, *, may_be_sent: bool) -> None:
    """No lambda, local function or local class may end up in a batch, or in a library's pickle."""
    paths = context.search(r"(?m)\blambda\b|^[ \t]+(def|class) |namedtuple")
    for tree in trees_of(context, paths, "code that may need the patch"):
        for spot in Spot(tree, tree.module).inside():
            node = spot.node

            if isinstance(node, cst.Lambda):
                try:
                    require(may_be_sent, "")
                    require_only_called(context, spot, stays_function=True)
                except Refusal:
                    raise Refusal(_NEEDS_IT.format(spot.line)) from None
            elif isinstance(node, cst.FunctionDef | cst.ClassDef) or dotted(node) == "namedtuple":
                require(not function_around(spot), _NEEDS_IT.format(spot.line))
