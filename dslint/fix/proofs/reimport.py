"""Prove that the globals which some code reads are the same in a worker that imports the modules again."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dslint.fix.context import Context
from dslint.fix.cst.arguments import callee_name
from dslint.fix.cst.shapes import dotted
from dslint.fix.proofs.effects import Parts, changes
from dslint.fix.proofs.flow import Flow, Use, member
from dslint.fix.proofs.variables import (
    Spot,
    assigned_value,
    attributes,
    bindings,
    definitions,
    function_around,
    importers,
    is_library,
    is_target,
    is_under_guard,
    is_variable,
    occurrences,
    qualified,
    scope_of,
    trees_of,
    variable_reads,
)
from dslint.fix.refusal import Refusal, require

_MAX_CALL_DEPTH = 3
_LITERALS = (cst.BaseNumber, cst.SimpleString)
_STATEMENTS = (cst.BaseSmallStatement, cst.For, cst.WithItem, cst.BaseCompoundStatement)


def require_same_globals(context: Context, code: Spot, captured: list[str]) -> None:
    """Those that the project's functions read, where `code` names the functions, count too."""
    if writers := occurrences(code.tree, "globals"):
        for spot in _globals(code):
            is_fixed = is_library(context, spot)
            require(is_fixed, f"`globals` at {writers[0].line} may change `{dotted(spot.node)}`")
    pending = [spot for spot in _globals(code) if dotted(spot.node) not in captured]
    seen: set[Spot] = set()
    for spot in pending:
        for target in bindings(context, spot, dotted(spot.node) or ""):
            if is_library(context, spot) and not is_under_guard(target):
                continue
            if target.tree.enclosing(target.node, cst.ImportAlias) and not is_under_guard(target):
                pending += [other for other in _origins(context, target, spot) if other not in pending]
            elif target not in seen:
                seen.add(target)
                pending += _sources(context, target)


def _globals(code: Spot) -> Iterator[Spot]:
    for spot in code.inside():
        name = spot.node.value if isinstance(spot.node, cst.Name) else ""
        if name and is_variable(spot) and not is_target(spot) and scope_of(spot, name) is spot.tree.module:
            yield spot


def _origins(context: Context, target: Spot, read: Spot) -> Iterator[Spot]:
    """The globals of the project's other files that an imported name, or its attribute, may mean."""
    alias = target.tree.enclosing(target.node, cst.ImportAlias)
    names = [alias.evaluated_name.rpartition(".")[2]] if alias else []
    while name := member(read):
        names.append(name)
        read = read.up
    for name in names:
        paths = context.search(rf"(?m)^\s*(def |class |global .*)?\b{re.escape(name)}\b\s*([=:(,]|$)")
        paths = [path for path in paths if path != target.tree.path and importers(context, path)]
        for tree in trees_of(context, paths, f"`{name}`"):
            for spot in occurrences(tree, name):
                if is_variable(spot) and is_target(spot) and scope_of(spot, name) is tree.module:
                    yield spot


def _sources(context: Context, target: Spot) -> list[Spot]:
    """Check one binding of a global, and give the globals that its value comes from."""
    name = cst.ensure_type(target.node, cst.Name).value
    require(_runs_at_import(target), f"`{name}` is set at {target.line}, which a spawned worker does not run")
    if isinstance(target.parent, cst.FunctionDef):
        return list(_globals(target.up))
    for spot in attributes(context, name):
        is_module = qualified(context, spot) and not is_library(context, spot)
        require(
            not (is_module and is_target(spot)), f"`{name}` is set at {spot.line}, from outside its module"
        )
    if isinstance(target.parent, cst.ClassDef):
        made = [spot for spot in target.up.inside() if not function_around(spot)]
        _require_repeatable(context, name, made)
        _require_unchanged(context, name, variable_reads(context, target, name))
        return list(_globals(target.up))
    statement = next(n for n in target.tree.ancestors(target.node) if isinstance(n, _STATEMENTS))
    source = target.at(statement.iter if isinstance(statement, cst.For) else statement)
    tests = [target.at(n.test) for n in target.tree.ancestors(statement) if isinstance(n, cst.If | cst.While)]
    parts = [source, *tests]
    if not isinstance(assigned_value(target), _LITERALS):
        parts += _require_unchanged(context, name, variable_reads(context, target, name))
    for part in parts:
        _require_repeatable(context, name, [spot for spot in part.inside() if not function_around(spot)])
    return [spot for part in parts for spot in _globals(part)]


def _runs_at_import(spot: Spot) -> bool:
    return not is_under_guard(spot) and not function_around(spot)


def _require_unchanged(context: Context, name: str, reads: list[Spot]) -> list[Spot]:
    """Only an import may change it in place. Gives the statements that do."""
    flow, statements = Parts(context), []
    for spot, keys in flow.ends(*map(Use, reads)):
        if not keys and changes(flow, spot):
            require(
                _runs_at_import(spot), f"{spot.line} changes `{name}`, and a spawned worker would not see it"
            )
            statements.append(
                spot.at(next(n for n in spot.tree.ancestors(spot.node) if isinstance(n, _STATEMENTS)))
            )
    return statements


def _require_repeatable(context: Context, name: str, spots: list[Spot]) -> None:
    for spot in spots:
        node = spot.node
        if isinstance(node, cst.Set | cst.SetComp) and not _is_sorted(spot):
            is_tested = isinstance(spot.parent, cst.ComparisonTarget) or _is_only_tested(context, spot)
            require(is_tested, f"`{name}` may follow the order of the set at {spot.line}, which varies")
        if isinstance(node, cst.Call) and not _is_repeatable(context, spot, node, _MAX_CALL_DEPTH):
            text = dotted(node.func) or callee_name(node)
            raise Refusal(
                f"a spawned worker works out `{name}` again, and `{text}` at {spot.line} may then differ"
            )


def _is_only_tested(context: Context, items: Spot) -> bool:
    return all(isinstance(use.spot.parent, cst.ComparisonTarget) for use in Flow(context).ends(Use(items)))


def _is_repeatable(context: Context, spot: Spot, call: cst.Call, depth: int) -> bool:
    tables, callee = context.libraries, spot.at(call.func)
    if is_library(context, callee):
        name = qualified(context, callee)
        return tables.has(name, "repeatable") or (name == "builtins.set" and _is_sorted(spot))
    if own := definitions(context, callee):
        return depth > 0 and all(
            _is_repeatable(context, inner, inner.node, depth - 1)
            for definition in own
            for inner in definition.inside()
            if isinstance(inner.node, cst.Call)
        )
    # Whatever a method is called on is checked too.
    methods = tables.members["repeatable"] | (tables.members["changes"] - tables.members["shuffles"])
    return isinstance(call.func, cst.Attribute) and callee_name(call) in methods


def _is_sorted(spot: Spot) -> bool:
    call = spot.up.parent
    return isinstance(call, cst.Call) and dotted(call.func) == "sorted"
