"""DSL401: remove the patch, where it is a statement of its own."""

from __future__ import annotations

import libcst as cst

from dslint.diagnostic import Diagnostic, Fix
from dslint.fix.context import Context


def fix(diagnostic: Diagnostic, context: Context) -> Fix | None:
    tree = context.tree(diagnostic.location)
    node = tree.node_at(diagnostic.location)
    match statement := tree.enclosing(node, cst.BaseSmallStatement):  # type: ignore[type-abstract]
        case cst.Assign(targets=[cst.AssignTarget(target=cst.Attribute() | cst.Subscript())]):
            pass
        case cst.Expr(value=cst.Call() as call) if tree.location_of(call)[2:4] == diagnostic.location[2:4]:
            pass
        case _:
            return None
    place = tree.location_of(statement)
    before = tree.lines[place.row - 1][: place.column - 1]
    after = tree.lines[place.end_row - 1][place.end_column - 1 :].strip()
    _, block, *_ = tree.ancestors(statement)
    is_alone = isinstance(block, cst.IndentedBlock) and len(block.body) == 1
    if before.strip() or after[:1] not in ("", "#") or is_alone:
        edit = tree.replace(statement, "pass")
    else:
        edit = tree.replace_rows(place.row, place.end_row, f"{before}{after}\n" if after else "")
    return Fix("remove the patch", False, (edit,))
