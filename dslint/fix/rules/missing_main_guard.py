"""DSL301: put the code that runs at import under a main guard."""

from __future__ import annotations

import ast

from dslint.checks.processes.missing_main_guard import Starters
from dslint.diagnostic import Diagnostic, Fix
from dslint.fix.context import Context
from dslint.fix.cst.diffing import edit_towards
from dslint.fix.guard.effects import Effects
from dslint.fix.guard.names import fits_in_main, require_no_importer
from dslint.fix.guard.program import Program
from dslint.fix.guard.staying import Staying, is_guard
from dslint.fix.guard.writing import with_guard
from dslint.fix.refusal import Refusal, require


def fix(diagnostic: Diagnostic, context: Context) -> Fix:
    tree = context.tree(diagnostic.location)
    require(tree.cell.number is None, "the script is a notebook's cell")
    program = Program(context, tree.path)
    effects, body = Effects(program), program.script.body
    _require_plain_guards(program)
    places = [place for piece in context.evidence(diagnostic, Starters) for place in piece.places]
    rows = [place.row for place in places if place.path == tree.path]
    # A generator's body is reported too, but it runs only where the generator is consumed.
    starters = [
        statement
        for statement in body
        if not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef)
        and any(statement.lineno <= row <= (statement.end_lineno or 0) for row in rows)
    ]
    require(starters, "no top-level statement was seen to start the workers")

    staying = Staying(effects, starters, fixed=[s for s in program.statements if not program.is_in_script(s)])
    staying.add_what_workers_need()
    staying.add_imports()
    staying.add_what_reads_better_there()
    guarded = [statement for statement in body if statement not in staying.statements]
    require_no_importer(effects, guarded, context)

    lines = {statement.lineno for statement in guarded}
    spans = enumerate(map(tree.rows_of, tree.module.body))
    indices = [index for index, (first, last) in spans if not lines.isdisjoint(range(first, last + 1))]
    edit = edit_towards(tree, with_guard(tree.module, indices, fits_in_main(effects, guarded)))
    if edit is None:
        raise Refusal("a line has a form feed before its code")
    # Unsafe, because a program outside the project that imports this script no longer gets the guarded names.
    return Fix("move the code that runs at import under a main guard", False, (edit,))


def _require_plain_guards(program: Program) -> None:
    for node in program.nodes:
        if not isinstance(node, ast.Name) or node.id != "__name__" or not program.is_in_script(node):
            continue
        if isinstance(test := program.parents[node], ast.Compare):
            guard = program.parents[test]
            is_plain = is_guard(guard) and guard in program.script.body and not getattr(guard, "orelse", ())
            require(is_plain, f"the test of `__name__` on {program.line(node)} cannot become the one guard")
