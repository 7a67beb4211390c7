"""DSL301: put the code that runs at import under a main guard."""

from __future__ import annotations

import libcst as cst

from dslint.diagnostic import Diagnostic, Fix
from dslint.fix.context import Context
from dslint.fix.cst.diffing import edit_towards
from dslint.fix.rules.guarding import guarded


def fix(diagnostic: Diagnostic, context: Context) -> Fix | None:
    tree = context.tree(diagnostic.location)
    others = [step.location for step in diagnostic.related if step.message == "this starts workers too"]
    # A generator's body is reported too, but it runs only where the generator is consumed.
    places = [place for place in (diagnostic.location, *others) if place.path == tree.path]
    rows = [place.row for place in places if not tree.enclosing(tree.node_at(place), cst.FunctionDef)]
    spans = map(tree.rows_of, tree.module.body)
    starters = {index for index, (first, last) in enumerate(spans) if any(first <= r <= last for r in rows)}
    module = guarded(tree.module, starters) if starters else None
    edit = edit_towards(tree, module) if module else None
    # Unsafe, because a module that imports this script no longer gets the guarded names.
    return Fix("move the code that runs at import under a main guard", False, (edit,)) if edit else None
