"""Whether a statement is sure to seed a library's shared generator before it draws from it."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from dslint.fix.guard.acts import Act
from dslint.fix.guard.effects import Effects
from dslint.fix.guard.reach import executed


def uses(act: Act, generator: str) -> bool:
    return act.kind in ("seeds", "draws") and act.subject == generator


def seeds_first(statement: ast.stmt, generator: str, effects: Effects) -> bool:
    return next(_steps([statement], generator, effects, ()), False)


def _steps(
    block: list[ast.stmt], generator: str, effects: Effects, calling: tuple[ast.AST, ...]
) -> Iterator[bool]:
    """In order: True for a seed that is always set, and False for what may draw or leave the block."""
    for statement in block:
        call = statement.value if isinstance(statement, ast.Expr | ast.Assign) else None
        for node in executed(statement):
            is_own_call = (
                isinstance(node, ast.Call) and node is not call and effects.program.variables(node.func)
            )
            draws = any(act.kind == "draws" and uses(act, generator) for act in effects.acts.of(node))
            if draws or is_own_call or isinstance(node, ast.Return | ast.Yield):
                yield False
        if not isinstance(call, ast.Call):
            continue
        if any(uses(act, generator) for act in effects.acts.of(call)):
            yield True
        match effects.program.definitions(call.func):
            case [ast.FunctionDef(decorator_list=[]) as function] if function not in calling:
                yield from _steps(function.body, generator, effects, (*calling, function))
            case [_, *_]:
                yield False
