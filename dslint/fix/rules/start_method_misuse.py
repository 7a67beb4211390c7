"""DSL304: set the start method under the main guard."""

from __future__ import annotations

import ast

import libcst as cst

from dslint.checks.processes.start_method_misuse import Setting
from dslint.diagnostic import Diagnostic, Edit, Fix
from dslint.fix.context import Context
from dslint.fix.cst.diffing import edit_towards
from dslint.fix.cst.guards import is_guard
from dslint.fix.cst.tree import Tree
from dslint.fix.guard import staying
from dslint.fix.guard.effects import Effects
from dslint.fix.guard.names import require_no_importer
from dslint.fix.guard.program import Program
from dslint.fix.refusal import Refusal, require

_SETTER = "multiprocessing.set_start_method"


def fix(diagnostic: Diagnostic, context: Context) -> Fix:
    is_settled = any(piece.is_settled for piece in context.evidence(diagnostic, Setting))
    require(not is_settled, "the call would raise under the guard too")
    tree = context.tree(diagnostic.location)
    require(tree.cell.number is None, "the call is in a notebook")
    program = Program(context, tree.path)
    effects, body = Effects(program), program.script.body
    guards = [statement for statement in body if staying.is_guard(statement)]
    # Without a guard the file may be a library, whose call would then never run.
    require(guards, "the file has no `__main__` guard")
    calls = [n for n in program.nodes if isinstance(n, ast.Call) and program.library(n.func) == _SETTER]
    own = [call for call in calls if program.is_in_script(call) and call.lineno == diagnostic.location.row]
    require(own, "the call is not plainly `set_start_method`")
    for rival in calls:
        require(rival is own[0], f"{program.line(rival)} sets the start method too")
    statement = program.parents[own[0]]
    is_bare = isinstance(statement, ast.Expr) and statement in body
    require(is_bare, "the call is part of a function or a larger statement")
    assert isinstance(statement, ast.Expr)
    require(statement.lineno < guards[0].lineno, "the call comes after the `__main__` guard")
    _require_importable(effects, statement, guards)

    order = program.statements
    between = order[order.index(statement) + 1 : order.index(guards[0])]
    call = cst.ensure_type(tree.node_at(diagnostic.location), cst.Call)
    if not any(_may_depend(effects, statement, other) for other in between) and (edit := _moved(tree, call)):
        require_no_importer(effects, [statement], context)
        # Unsafe, because a program that imports this script no longer gets the method.
        return Fix("set the start method under the main guard", False, (edit,))
    require(
        len(call.args) == 1 and not call.args[0].star,
        "code between the call and the guard may use the method",
    )
    end = tree.outer_location_of(call.args[0].value)[4:]
    # Unsafe, because it overrides the choice of a program that imports this script.
    return Fix("pass `force=True`", False, (Edit(tree.span(*end, *end), ", force=True"),))


def _require_importable(effects: Effects, setter: ast.stmt, guards: list[ast.stmt]) -> None:
    """The error hides the rest of a worker's import, which must do no harm and give the same values."""
    fixed = [s for s in effects.program.statements if s is not setter and s not in guards]
    staying.Staying(effects, (), fixed).add_what_workers_need()
    for statement in filter(effects.program.is_in_script, fixed):
        for act in effects.of(statement).doing("writes", "runs", "moves"):
            raise Refusal(f"each worker would then repeat {effects.name(act)}")


def _may_depend(effects: Effects, setter: ast.stmt, later: ast.stmt) -> bool:
    effect = effects.of(later)
    imports = (act.subject for act in effect.doing("imports"))
    is_known = not effect.doing("unknown", "dynamic") and all(map(effects.program.is_quiet, imports))
    reads = [variable for variable in effects.of(setter).reads if not effects.is_import(variable)]
    return not is_known or any(v in effect.binds or effects.changes(v) & effect.nodes for v in reads)


def _moved(tree: Tree, call: cst.Call) -> Edit | None:
    module, body = tree.module, list(tree.module.body)
    line = tree.enclosing(call, cst.SimpleStatementLine)
    target = next((index for index, node in enumerate(body) if is_guard(module, node)), None)
    if not line or len(line.body) > 1 or target is None:
        return None
    guard, at = body[target], body.index(line)
    if not isinstance(guard.body, cst.IndentedBlock):
        return None
    blank = next((i for i, above in enumerate(line.leading_lines) if above.comment), len(line.leading_lines))
    moved = line.with_changes(leading_lines=line.leading_lines[blank:])
    body[target] = guard.with_deep_changes(guard.body, body=[moved, *guard.body.body])
    del body[at]
    if not body[at].leading_lines:
        body[at] = body[at].with_changes(leading_lines=line.leading_lines[:blank])
    return edit_towards(tree, module.with_changes(body=body))
