"""Read and edit the arguments of a call."""

from __future__ import annotations

import libcst as cst

from dslint.diagnostic import Edit
from dslint.fix.cst.tree import Tree


def keyword(call: cst.Call, name: str) -> cst.Arg | None:
    return next((arg for arg in call.args if arg.keyword and arg.keyword.value == name), None)


def callee_name(call: cst.Call) -> str:
    """The last part of the called name."""
    name = call.func.attr if isinstance(call.func, cst.Attribute) else call.func
    return name.value if isinstance(name, cst.Name) else ""


def drop(tree: Tree, call: cst.Call, arg: cst.Arg) -> Edit:
    """Remove an argument and one comma. Comments stay."""
    row, column = tree.location_of(arg)[2:4]
    end_row, end_column = tree.outer_location_of(arg.value)[4:]
    before, after = tree.lines[row - 1][: column - 1], tree.lines[end_row - 1][end_column - 1 :]
    if not before.strip() and after.strip() in ("", ","):
        return tree.replace_rows(row, end_row, "")
    if after.lstrip().startswith(",") and after.lstrip(" \t,"):
        end_column += len(after) - len(after.lstrip(" \t,"))
    elif before.rstrip().endswith(",") and arg is not call.args[0]:
        column = len(before.rstrip())
    elif after.lstrip().startswith(","):
        end_column += len(after)
    return Edit(tree.span(row, column, end_row, end_column), "")
