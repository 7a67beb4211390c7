"""Which variables a lambda would lose at module level, and whether their values can be bound at once."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from dslint.checks.pickling.unpicklable_callable import SentCallable
from dslint.fix.context import Context
from dslint.fix.cst.guards import is_guard
from dslint.fix.cst.names import COMPREHENSIONS, binds, local_names, parameter_names, reads, targets, walk
from dslint.fix.cst.tree import Tree
from dslint.fix.proofs.effects import first_change
from dslint.fix.proofs.variables import Spot, is_target, same_variable
from dslint.fix.refusal import Refusal, require
from dslint.report.display import relative_path

_SCOPES = (cst.FunctionDef, cst.ClassDef, cst.Lambda)


def captured(tree: Tree, function: cst.Lambda) -> list[str]:
    """The variables to pass in. The lambda reads them late, so each must have its last value already."""
    wanted = reads(function)
    for name in sorted(wanted & _bound_indirectly(tree)):
        raise Refusal(f"`{name}` may be bound again after the lambda is made")
    found: set[str] = set()
    chain = [function, *tree.ancestors(function)]
    for scope in chain[1:]:
        parameters: set[str] = set()
        if isinstance(scope, COMPREHENSIONS):
            loops = [loop for loop in walk(scope.for_in) if isinstance(loop, cst.CompFor)]
            for name in sorted(name for loop in loops for name in wanted & reads(loop.target)):
                raise Refusal(f"`{name}` is bound again in each round of the comprehension")
            continue
        if isinstance(scope, cst.FunctionDef | cst.Lambda) and scope.body in chain:
            own = wanted & local_names(scope)
            parameters = parameter_names(scope)
            region: cst.CSTNode = scope.body
        elif isinstance(scope, cst.Module):
            # Workers never run the guard, so what it binds has to travel too.
            own = wanted & set[str]().union(*(binds(node) for node in scope.body if is_guard(scope, node)))
            region = scope
        else:
            continue
        for name in sorted(own):
            _require_settled(tree, name, region, chain, is_bound=name in parameters)
        found |= own
        wanted -= own
    return sorted(found)


def _bound_indirectly(tree: Tree) -> set[str]:
    """Names that `global`, `nonlocal` or a pattern binds."""
    kinds = cst.NameItem | cst.MatchAs | cst.MatchStar
    return {node.name.value for node in tree.walk() if isinstance(node, kinds) and node.name}


def _binders(node: cst.CSTNode, name: str) -> Iterator[cst.CSTNode]:
    if any(isinstance(target, cst.Name) and target.value == name for target in targets(node)):
        yield node
    if not isinstance(node, _SCOPES):
        for child in node.children:
            yield from _binders(child, name)


def _require_settled(
    tree: Tree, name: str, region: cst.CSTNode, chain: list[cst.CSTNode], *, is_bound: bool
) -> None:
    """The variable must have its last value by the time that the lambda, `chain[0]`, is made."""
    start = tree.location_of(chain[0])[2:4]
    loops = [node for node in chain if isinstance(node, cst.For | cst.While)]
    for binder in _binders(region, name):
        above = list(tree.ancestors(binder))
        whole = above[0] if isinstance(binder, cst.AssignTarget) else binder
        is_definition = isinstance(binder, cst.FunctionDef | cst.ClassDef | cst.ImportAlias)
        require(
            not is_definition and not isinstance(getattr(whole, "value", None), cst.Lambda),
            f"`{name}` is a function, class or import that workers could not import",
        )
        require(
            not isinstance(binder, cst.Del)
            and not isinstance(above[0], cst.ExceptHandler)
            and tree.location_of(whole)[4:] <= start
            and not any(loop in above and region in tree.ancestors(loop) for loop in loops),
            f"`{name}` may change at line {tree.location_of(whole).row}, after the lambda is made",
        )
        block = next(node for node in above if isinstance(node, cst.BaseSuite | cst.Module))
        always_binds = not isinstance(binder, cst.NamedExpr | cst.For) and getattr(whole, "value", True)
        is_bound = is_bound or bool(always_binds and block in chain)
    require(is_bound, f"`{name}` may have no value yet when the lambda is made")


def require_sendable(
    context: Context, function: Spot, variables: list[str], sent: list[SentCallable]
) -> None:
    """The values will be pickled, and a worker's copy must serve as the original did."""
    inside = {spot.node for spot in function.inside()}
    body = function.at(cst.ensure_type(function.node, cst.Lambda).body)
    for name in variables:
        seen = [next((found for found in piece.captures if found.name == name), None) for piece in sent]
        kinds = set()
        for capture in seen:
            if capture is None:
                raise Refusal(f"the value of `{name}` is not known")
            require(not capture.obstacle, f"workers would be sent `{name}`, and with it {capture.obstacle}")
            kinds.add(capture.kind)
        if kinds == {"constant"}:
            continue
        for path in context.mentioning("deepcopy"):
            raise Refusal(f"`deepcopy` in {relative_path(path)} would copy `{name}`, which the lambda shares")
        # A tensor that is sent moves to shared memory, where every process sees a change.
        uses = [spot for spot in same_variable(context, body, name) if not is_target(spot)]
        watched = uses if "tensor" in kinds else [spot for spot in uses if spot.node in inside]
        if change := first_change(context, watched):
            raise Refusal(f"{change.line} changes `{name}` in place, and workers may or may not share it")
