"""DSL302: move a definition, with what it needs, into a `%%writefile` cell, and import it."""

from __future__ import annotations

import builtins
import os
import re
import symtable
import sys
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import libcst as cst

from dslint.diagnostic import Diagnostic, Edit, Fix
from dslint.fix.context import Context
from dslint.fix.cst.tree import Tree
from dslint.fix.refusal import Refusal
from dslint.source.document import Document

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


class _Statement(NamedTuple):
    """A top-level statement, and the globals that it binds and reads."""

    tree: Tree
    node: cst.CSTNode
    binds: frozenset[str]
    reads: frozenset[str]

    @property
    def is_definition(self) -> bool:
        return isinstance(self.node, cst.ClassDef | cst.FunctionDef)

    @property
    def text(self) -> str:
        first, last = self.tree.rows_of(self.node)
        return "\n".join(self.tree.lines[first - 1 : last]) + "\n"


def fix(diagnostic: Diagnostic, context: Context) -> Fix | None:
    tree = context.tree(diagnostic.location)
    node = tree.node_at(diagnostic.location)
    top = [node, *tree.ancestors(node)][-2:][0]
    document = context.read(tree.path)
    try:
        statements = list(_statements(document, context))
    except SyntaxError:  # Newer than the running Python, or `await` at the top level.
        return None
    target = next((statement for statement in statements if statement.node is top), None)
    if target is None or not isinstance(top, cst.ClassDef | cst.FunctionDef):
        return None
    needs = _needs(target, statements)
    if needs is None:
        return None

    header = [line for _, line in sorted(set(needs.imports))]
    body = [statement for statement in statements if statement in needs.statements]
    moved = [statement for statement in body if statement.is_definition]
    # Other magics would not be valid in a module, nor is a cell's own indentation.
    if any(s.tree.cell.shifts or s.text not in s.tree.cell.code + "\n" for s in body):
        return None
    module = _module_name(top.name.value, document)
    parts = ["".join(header), "".join(s.text for s in body if not s.is_definition), *(s.text for s in moved)]
    source = "\n\n".join(part for part in parts if part).rstrip("\n")
    edits = [Edit(moved[0].tree.span(1, 1, 1, 1), f"%%writefile {module}.py\n{source}", new_cell=True)]
    for statement in moved:
        assert isinstance(statement.node, cst.ClassDef | cst.FunctionDef)
        line = f"from {module} import {statement.node.name.value}\n"
        edits.append(statement.tree.replace_rows(*statement.tree.rows_of(statement.node), line))
    return Fix(f"move `{top.name.value}` to a `%%writefile {module}.py` cell", False, tuple(edits))


class _Needs(NamedTuple):
    imports: list[tuple[int, str]]
    statements: list[_Statement]


def _needs(target: _Statement, statements: list[_Statement]) -> _Needs | None:
    """None if a definition reads anything but imports, other definitions and constants."""
    needs = _Needs([], [target])
    for statement in needs.statements:  # It grows meanwhile.
        if statement.is_definition and any(
            isinstance(n, cst.Global) for n in statement.tree.walk(statement.node)
        ):
            return None
        for name in sorted(statement.reads | statement.binds):
            binders = [other for other in statements if name in other.binds]
            imports = [(statements.index(other), _import_of(name, other)) for other in binders]
            if not binders:
                if not hasattr(builtins, name):
                    return None
            elif all(line for _, line in imports):
                lines = {line for _, line in needs.imports}
                needs.imports.extend({new: (at, new) for at, new in imports if new not in lines}.values())
            elif len(binders) > 1 or not (binders[0].is_definition or _is_constant(binders[0])):
                return None
            elif binders[0] not in needs.statements:
                needs.statements.append(binders[0])
    needs.imports.extend((-1, s.text) for s in statements if s.text.startswith("from __future__ "))
    return needs


def _statements(document: Document, context: Context) -> Iterator[_Statement]:
    for tree in context.trees(document.path):
        if tree.cell.writes is None:
            for node in tree.module.body:
                table = _symbols(tree.module.code_for_node(node))
                binds = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
                yield _Statement(tree, node, frozenset(binds), frozenset(_globals_read(table)))


def _symbols(code: str) -> symtable.SymbolTable:
    # Newer Pythons refuse a notebook's top-level `await` here. Without it, the code has the same names.
    plain = re.sub(r"\basync\s+", "", re.sub(r"\bawait\b", "+", code))
    try:
        return symtable.symtable(plain, "<cell>", "exec")
    except SyntaxError:  # syntax that is newer than the running Python
        raise Refusal("the notebook has syntax that is newer than this Python") from None


def _globals_read(table: symtable.SymbolTable, is_top: bool = True) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_referenced() and (is_top or symbol.is_global()):
            yield symbol.get_name()
    for child in table.get_children():
        yield from _globals_read(child, is_top=False)


def _import_of(name: str, statement: _Statement) -> str:
    """The part of an import statement that binds `name`, or nothing."""
    tree, lines = statement.tree, ""
    for small in statement.node.body if isinstance(statement.node, cst.SimpleStatementLine) else ():
        if isinstance(small, cst.Import | cst.ImportFrom) and not isinstance(small.names, cst.ImportStar):
            origin = ""
            if isinstance(small, cst.ImportFrom):
                origin = (
                    f"from {'.' * len(small.relative)}{tree.text_of(small.module) if small.module else ''} "
                )
            for alias in small.names:
                if (alias.evaluated_alias or alias.evaluated_name.partition(".")[0]) == name:
                    renamed = f" as {name}" if alias.asname else ""
                    lines += f"{origin}import {alias.evaluated_name}{renamed}\n"
    return lines


def _is_constant(statement: _Statement) -> bool:
    """A literal that cannot change, so that the module may have a copy."""
    mutable = cst.Call | cst.List | cst.Dict | cst.Set | cst.BaseComp | cst.Lambda
    match statement.node:
        case cst.SimpleStatementLine(body=[cst.Assign(targets=[cst.AssignTarget(cst.Name())], value=value)]):
            return not any(isinstance(node, mutable) for node in statement.tree.walk(value))
    return False


def _module_name(definition: str, document: Document) -> str:
    """A name that no file, cell or import uses. The notebook's own keeps it apart from its neighbours'."""
    folder, filename = os.path.split(document.path)
    words = f"{os.path.splitext(filename)[0]}_{_WORD_START.sub('_', definition)}"
    stem = re.sub(r"^[\d_]+", "", re.sub(r"[\W_]+", "_", words.lower(), flags=re.ASCII)) or "definitions"
    text = "\n".join(cell.text for cell in document.cells)
    return next(
        name
        for name in (stem if number == 1 else f"{stem}_{number}" for number in count(1))
        if name not in sys.stdlib_module_names
        and not re.search(rf"\b{name}\b", text)
        and not any(os.path.lexists(os.path.join(folder, name + suffix)) for suffix in ("", ".py"))
    )
