"""Which variables a lambda would lose at module level, and whether their values can be bound at once."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from dslint.fix.cst.guards import is_guard
from dslint.fix.cst.names import COMPREHENSIONS, binds, local_names, parameter_names, reads, targets, walk
from dslint.fix.cst.tree import Tree

_SCOPES = (cst.FunctionDef, cst.ClassDef, cst.Lambda)


def captured(tree: Tree, function: cst.Lambda) -> list[str] | None:
    """The variables to pass in, or None if one may change later, be unbound, or not pickle."""
    wanted = reads(function)
    if wanted & _bound_indirectly(tree):
        return None
    found: set[str] = set()
    chain = [function, *tree.ancestors(function)]
    for scope in chain[1:]:
        parameters: set[str] = set()
        if isinstance(scope, COMPREHENSIONS):
            loops = [loop for loop in walk(scope.for_in) if isinstance(loop, cst.CompFor)]
            if any(wanted & reads(loop.target) for loop in loops):
                return None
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
        if not all(_is_settled(tree, name, region, chain, name in parameters) for name in own):
            return None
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


def _is_settled(tree: Tree, name: str, region: cst.CSTNode, chain: list[cst.CSTNode], is_bound: bool) -> bool:
    """Whether the variable has its last value by the time that the lambda, `chain[0]`, is made."""
    start = tree.location_of(chain[0])[2:4]
    loops = [node for node in chain if isinstance(node, cst.For | cst.While)]
    for binder in _binders(region, name):
        above = list(tree.ancestors(binder))
        whole = above[0] if isinstance(binder, cst.AssignTarget) else binder
        if (
            isinstance(binder, cst.FunctionDef | cst.ClassDef | cst.ImportAlias | cst.Del)
            or isinstance(getattr(whole, "value", None), cst.Lambda)
            or tree.location_of(whole)[4:] > start
            or any(loop in above and region in tree.ancestors(loop) for loop in loops)
        ):
            return False
        block = next(node for node in above if isinstance(node, cst.BaseSuite | cst.Module))
        is_bound = is_bound or block in chain
    return is_bound
