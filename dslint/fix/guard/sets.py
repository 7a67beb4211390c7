"""Find sets whose order can show. The order of strings in a set differs from one process to the next."""

from __future__ import annotations

import ast

from dslint.fix.guard.program import Program
from dslint.fix.guard.values import method_name

_ORDERLESS_METHODS = ("add", "update", "discard", "remove", "issubset", "issuperset", "isdisjoint")


def shows_set_order(node: ast.AST, program: Program) -> bool:
    is_set = isinstance(node, ast.Set | ast.SetComp) or program.is_call_of(node, "makes-set")
    if isinstance(node, ast.BinOp):
        is_set = any(method_name(side) in ("keys", "items") for side in (node.left, node.right))
    return is_set and not _is_orderless(node, program, set())


def _is_orderless(node: ast.AST, program: Program, seen: set[ast.AST]) -> bool:
    if node in seen:
        return True
    seen.add(node)
    match parent := program.parents[node]:
        case ast.Compare() | ast.If() | ast.AugAssign(op=ast.BitOr() | ast.BitAnd() | ast.Sub()):
            return True
        case ast.BinOp(op=ast.BitOr() | ast.BitAnd() | ast.Sub() | ast.BitXor()):
            return _is_orderless(parent, program, seen)
        case ast.Attribute():
            return parent.attr in _ORDERLESS_METHODS
        case ast.Call(keywords=[]) if program.is_in(parent.func, "ignores-order"):
            return True
        case ast.Call(args=[_]) if program.library(parent.func) == "builtins.list":
            return program.is_call_of(program.parents[parent], "ignores-order") and _is_orderless(
                parent, program, seen
            )
        case ast.Call() if program.is_in(parent.func, "makes-set"):
            return _is_orderless(parent, program, seen)
        case ast.Assign(targets=[ast.Name() as name]) | ast.AnnAssign(target=ast.Name() as name):
            variable = program.variable(name, name.id)
            uses = [*program.mentions[variable], *program.attributes[name.id]]
            return all(_is_orderless(use, program, seen) for use in uses)
        case ast.keyword(arg="choices"):
            return True
    return False
