"""Decide which statements of a script go under the main guard, and put them there."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby

import libcst as cst
from libcst.helpers import get_full_name_for_node

from dslint.fix.cst.names import binds, local_names, reads, root, targets, walk

_TEST = '__name__ == "__main__"'
_GUARD = re.compile(r"""__name__ *== *["']__main__["']|["']__main__["'] *== *__name__""")
# Calls that set up a library, which each worker has to repeat.
_SETTING = re.compile(r"^sys\.path\.|\benviron\.|(^|\.)(set(?!_start_method)|register|use$|\w*filter)")
_DEFINITIONS = (cst.FunctionDef, cst.ClassDef)
_IMPORTS = (cst.Import, cst.ImportFrom)
Statement = cst.SimpleStatementLine | cst.BaseCompoundStatement


def guarded(module: cst.Module, starters: set[int]) -> cst.Module | None:
    """The script with the statements at `starters` guarded, along with all that workers can do without.

    Nothing changes its order, and every name stays a global, so the main process runs as before.
    """
    body = module.body
    staying = _staying(module, starters)
    if staying is None:
        return None
    result: list[Statement] = []
    pairs = groupby(enumerate(body), lambda pair: pair[0] in staying and not _is_plain_guard(module, pair[1]))
    for stays, group in pairs:
        run = [statement for _, statement in group]
        unchanged = stays or all(_is_plain_guard(module, statement) for statement in run)
        result += run if unchanged else [_guard(module, run)]
    return module.with_changes(body=result)


def is_guard(module: cst.Module, statement: Statement) -> bool:
    return isinstance(statement, cst.If) and bool(_GUARD.fullmatch(module.code_for_node(statement.test)))


def _is_plain_guard(module: cst.Module, statement: Statement) -> bool:
    """A guard that can be merged with its neighbours and lose nothing."""
    match statement:
        case cst.If(orelse=None, body=cst.IndentedBlock(header=header, footer=footer)):
            return is_guard(module, statement) and not header.comment and not footer
    return False


def _guard(module: cst.Module, run: Sequence[Statement]) -> cst.If:
    inner: list[Statement] = []
    for statement in run:
        if isinstance(statement, cst.If) and _is_plain_guard(module, statement):
            first, *rest = (node for node in statement.body.body if isinstance(node, Statement))
            lines = [*statement.leading_lines, *first.leading_lines]
            inner += [first.with_changes(leading_lines=lines), *rest]
        else:
            inner.append(statement)
    lines = list(inner[0].leading_lines)
    blank = next((i for i, line in enumerate(lines) if line.comment), len(lines))
    inner[0] = inner[0].with_changes(leading_lines=lines[blank:])
    for index, statement in enumerate(inner):
        lines = [line.with_changes(indent=bool(line.comment)) for line in statement.leading_lines]
        inner[index] = statement.with_changes(leading_lines=lines)
    above = [cst.EmptyLine(indent=False)] * blank
    return cst.If(cst.parse_expression(_TEST), cst.IndentedBlock(inner), leading_lines=above)


def _staying(module: cst.Module, starters: set[int]) -> set[int] | None:
    """The statements that stay at module level, or None if workers need one that starts workers."""
    body = module.body
    functions = {node.name.value: node for node in body if isinstance(node, cst.FunctionDef)}
    imports = [i for i, node in enumerate(body) if _is_definition(node) and _imported(node)]
    imported = set[str]().union(*(_imported(body[index]) for index in imports))
    guards = {index for index, node in enumerate(body) if is_guard(module, node)}
    changed = [_changes(node, functions) - imported for node in body]
    first = min(starters)
    staying = {
        index
        for index, node in enumerate(body)
        if _is_definition(node) or (index < first and (_is_constant(node) or _sets_up(node, imported)))
    } - guards
    # A function that is only ever called by guarded code never runs in a worker.
    needed = _passed_around(module) & functions.keys()
    while True:
        before = len(staying), len(needed)
        for index in staying:
            node = body[index]
            in_workers = not isinstance(node, cst.FunctionDef) or node.name.value in needed
            needed |= reads(node, bodies=in_workers or bool(getattr(node, "decorators", ())))
        staying |= {i for i, names in enumerate(changed) if names & needed and i not in guards}
        if before == (len(staying), len(needed)):
            return None if starters & (staying | guards) else staying | guards


def _is_definition(node: cst.CSTNode) -> bool:
    """An import, a function or a class, also where `if` or `try` chooses between several."""
    if isinstance(node, cst.If | cst.Try):
        inner = list(walk(node))
        defines = any(isinstance(child, _DEFINITIONS + _IMPORTS) for child in inner)
        nested = {id(n) for child in inner if isinstance(child, _DEFINITIONS) for n in walk(child)}
        return defines and not any(isinstance(n, cst.For | cst.While) and id(n) not in nested for n in inner)
    if isinstance(node, cst.SimpleStatementLine):
        return any(isinstance(child, _IMPORTS) for child in node.body)
    return isinstance(node, _DEFINITIONS)


def _imported(node: cst.CSTNode) -> set[str]:
    if isinstance(node, _DEFINITIONS):
        return set()
    return set[str]().union(*(binds(child) for child in walk(node) if isinstance(child, _IMPORTS)))


def _is_constant(node: Statement) -> bool:
    """A docstring, or an assignment of plain data to a name in capitals or a dunder."""
    match node:
        case cst.SimpleStatementLine(body=[cst.Expr(value=cst.SimpleString())]):
            return True
        case cst.SimpleStatementLine(body=[cst.Assign() | cst.AnnAssign()]):
            named = any(name.isupper() or name.startswith("__") for name in binds(node))
            return named and not reads(node) - binds(node) - {"True", "False", "None"}
    return False


def _sets_up(statement: Statement, imported: set[str]) -> bool:
    """Whether it changes an imported module, as `sys.path.append(...)` and `os.environ[...] = ...` do."""
    for node in walk(statement):
        if any(root(target) in imported for target in targets(node)):
            return True
        if isinstance(node, cst.Expr) and isinstance(node.value, cst.Call) and root(node.value) in imported:
            name = get_full_name_for_node(node.value) or ""
            if _SETTING.search(name):
                return True
    return False


def _changes(statement: cst.CSTNode, functions: dict[str, cst.FunctionDef]) -> set[str]:
    """The globals that running the statement binds or may change in place."""
    found = binds(statement)
    if isinstance(statement, _DEFINITIONS):
        return found
    for node in walk(statement):
        roots = [root(target) for target in targets(node)]
        match node:
            case cst.Expr(value=cst.Call(func=cst.Attribute() as method)):
                roots.append(root(method))
            case cst.Call(func=cst.Name(value=name), args=arguments) if name in functions:
                others = {other: function for other, function in functions.items() if other != name}
                inner = _changes(functions[name].body, others)
                found |= inner - local_names(functions[name])
                for parameter, argument in zip(functions[name].params.params, arguments, strict=False):
                    if parameter.name.value in inner and isinstance(argument.value, cst.Name):
                        roots.append(argument.value.value)
        found.update(filter(None, roots))
    return found


def _passed_around(module: cst.Module) -> set[str]:
    """The names that are used other than by calling or defining them."""
    nodes = list(walk(module))
    spent = {id(node.func) for node in nodes if isinstance(node, cst.Call)}
    spent |= {id(node.name) for node in nodes if isinstance(node, cst.FunctionDef)}
    spent |= {id(node.attr) for node in nodes if isinstance(node, cst.Attribute)}
    spent |= {id(node.keyword) for node in nodes if isinstance(node, cst.Arg)}
    return {node.value for node in nodes if isinstance(node, cst.Name) and id(node) not in spent}
