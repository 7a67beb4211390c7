"""Find what has to move into a module with a notebook's definition, and prove that it does the same there."""

from __future__ import annotations

import ast

from dslint.fix.guard.effects import Effects
from dslint.fix.guard.program import Definition, Variable
from dslint.fix.guard.staying import Staying
from dslint.fix.refusal import Refusal, require


def moved_with(target: Definition, effects: Effects) -> tuple[list[ast.alias], list[ast.stmt]]:
    """The imports, and the definitions and constants, each in the notebook's order."""
    program = effects.program
    body = program.script.body
    for star in program.stars[program.script]:
        raise Refusal(f"the star import on {program.line(star)} may bind any name")
    statements: list[ast.stmt] = [target]
    imports = [a for s in body if isinstance(s, ast.ImportFrom) and s.module == "__future__" for a in s.names]
    for statement in statements:  # It grows meanwhile.
        _require_repeatable(statement, effects)
        variables = effects.reach.globals_read(ast.walk(statement)) | effects.of(statement).binds
        for variable in sorted(variables, key=lambda variable: variable.name):
            if variable.scope is not program.script:
                continue
            if effects.is_import(variable):
                imports += [
                    b for b in program.binders[variable] if isinstance(b, ast.alias) and b not in imports
                ]
            elif (source := _source(variable, effects)) not in statements:
                statements.append(source)
    statements.sort(key=body.index)
    imports.sort(key=lambda alias: program.nodes.index(alias))
    _require_same_surroundings(statements, imports, effects)
    return imports, statements


def _source(variable: Variable, effects: Effects) -> ast.stmt:
    """The one statement that gives a name its value, which nothing changes afterwards."""
    program, name = effects.program, variable.name
    binders = program.binders[variable]
    require(binders, f"`{name}` would not be defined in a module")
    require(len(binders) == 1, f"`{name}` is bound again on {program.line(binders[-1])}")
    statement = binders[0] if isinstance(binders[0], Definition) else program.top(binders[0])
    if statement not in program.script.body or not isinstance(
        statement, Definition | ast.Assign | ast.AnnAssign
    ):
        raise Refusal(f"`{name}` is set inside another statement, on {program.line(binders[0])}")
    for place in sorted(effects.changes(variable), key=lambda node: getattr(node, "lineno", 0)):
        raise Refusal(f"{program.line(place)} may change `{name}`, and workers would not see that")
    return statement


def _require_repeatable(statement: ast.stmt, effects: Effects) -> None:
    program, effect = effects.program, effects.of(statement)
    if objection := effects.objection(statement):
        raise Refusal(f"each worker would run {program.line(statement)} again, but {objection}")
    for act in effect.acts:
        require(act.kind in ("computes", "exits"), f"each worker would repeat {effects.name(act)}")
    for node in ast.walk(statement):
        if isinstance(node, ast.Global) or any(act.kind == "dynamic" for act in effects.acts.of(node)):
            raise Refusal(f"{program.line(node)} uses the notebook's own globals")
    # The notebook keeps its constants, and a second class of the same name would be another class.
    is_class = any(program.is_call_of(node, "gives-class") for node in effect.nodes)
    require(not is_class, f"{program.line(statement)} makes a class, which would then exist twice")


def _require_same_surroundings(
    statements: list[ast.stmt], imports: list[ast.alias], effects: Effects
) -> None:
    program = effects.program
    body = program.script.body
    first = min(body.index(statement) for statement in statements if isinstance(statement, Definition))
    for alias in imports:
        require(program.parents[alias] in body, f"the import on {program.line(alias)} may not run")
        origin = program.origin(alias)
        # The module runs whole where its first definition stood.
        if (at := body.index(program.parents[alias])) > first:  # type: ignore[arg-type]
            is_free = not any(
                effects.of(s).doing("inherits", "runs") or isinstance(s, ast.Pass) for s in body[first:at]
            )
            is_quiet = isinstance(origin, str) and program.is_quiet(origin)
            require(is_free and is_quiet, f"the import on {program.line(alias)} would have to run earlier")
    named = {program.library(node) for statement in statements for node in ast.walk(statement)}
    packages = {name.partition(".")[0] for name in named if name}
    for statement in body:
        for act in effects.of(statement).doing("sets-up", "may-set-up", "moves", "dynamic"):
            package = act.subject.partition(".")[0]
            if act.kind == "dynamic":
                raise Refusal(f"{effects.name(act)} may bind any name")
            if act.kind == "moves":
                raise Refusal(f"{effects.name(act)} changes the folder that the module is imported from")
            if act.kind == "sets-up" or package in packages or program.has("loads-data", package):
                is_harmless = package in ("multiprocessing", "pickle")
                require(is_harmless, f"workers would not repeat {effects.name(act)}")
    # Workers import the project's modules afresh, without what the notebook did to them.
    _, read = effects.reach.in_workers(is_dynamic=False)
    foreign = [statement for statement in program.statements if statement not in body]
    needs = Staying(effects, (), foreign)
    for variable in sorted((v for v in read if v.scope is not program.script), key=lambda v: v.name):
        for statement in body:
            effect = effects.of(statement)
            is_changed = variable in effect.binds or effects.changes(variable) & effect.nodes
            require(
                not is_changed,
                f"{program.line(statement)} may change `{variable.name}`, and workers would not see that",
            )
        needs.add_variable(variable)
