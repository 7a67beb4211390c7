"""DSL302: move a definition, with what it needs, into a `%%writefile` cell, and import it."""

from __future__ import annotations

import ast
import os
import re
import sys
from itertools import count

from dslint.diagnostic import Diagnostic, Edit, Fix
from dslint.fix.context import Context
from dslint.fix.guard.effects import Effects
from dslint.fix.guard.moving import moved_with
from dslint.fix.guard.program import Definition, Program
from dslint.fix.refusal import Refusal, require
from dslint.source.document import Document

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
# These bind names out of sight, change the folder that the module is written to, or drop a cell's names.
_BLINDING_MAGIC = re.compile(r"(?m)^\s*(%(?:run|store|cd|pushd|pylab|reset\w*|xdel)\b|cd(?= +[\w./~]))")


def fix(diagnostic: Diagnostic, context: Context) -> Fix:
    place = diagnostic.location
    document = context.read(place.path)
    for cell in document.cells:
        if cell.code.strip() and (magic := _BLINDING_MAGIC.search(cell.text)):
            raise Refusal(f"dslint cannot follow `{magic[1]}` in cell {cell.number}")
    program = Program(context, place.path)
    here = (s for s in program.script.body if program.places[s][1].number == place.cell)
    target = next((s for s in here if place.row in _rows(s)), None)
    if not isinstance(target, Definition) or place.row > target.lineno:
        raise Refusal("the definition is not at the top level of its cell")
    imports, statements = moved_with(target, Effects(program))

    moved = [statement for statement in statements if isinstance(statement, Definition)]
    module = _module_name(target.name, document)
    source = "".join(dict.fromkeys(_import_line(program, alias) for alias in imports))
    for previous, statement in zip([None, *statements], statements, strict=False):
        is_apart = previous is None or isinstance(previous, Definition) or isinstance(statement, Definition)
        source += ("\n\n" if source and is_apart else "") + _text(program, statement)
    trees = {tree.cell.number: tree for tree in context.trees(place.path)}
    start = trees[program.places[moved[0]][1].number].span(1, 1, 1, 1)
    edits = [Edit(start, f"%%writefile {module}.py\n{source[:-1]}", new_cell=True)]
    for definition in moved:
        tree, rows = trees[program.places[definition][1].number], _rows(definition)
        edits.append(tree.replace_rows(rows[0], rows[-1], f"from {module} import {definition.name}\n"))
    return Fix(f"move `{target.name}` to a `%%writefile {module}.py` cell", False, tuple(edits))


def _rows(statement: ast.stmt) -> range:
    first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
    return range(first, (statement.end_lineno or first) + 1)


def _text(program: Program, statement: ast.stmt) -> str:
    cell, rows = program.places[statement][1], _rows(statement)
    text, code = (whole.split("\n")[rows[0] - 1 : rows[-1]] for whole in (cell.text, cell.code))
    # A magic would not be valid in a module, nor is a cell's own indentation.
    is_plain = text == code and not re.search(r"(?m)^%%timeit", cell.text)
    require(is_plain, f"the code from {program.line(statement)} has a magic, or is indented")
    others = (s for s in program.script.body if s is not statement and program.places[s][1] is cell)
    is_alone = not any(set(_rows(other)) & set(rows) for other in others)
    return "\n".join(text) + "\n" if is_alone else ast.unparse(statement) + "\n"


def _import_line(program: Program, alias: ast.alias) -> str:
    statement = program.parents[alias]
    if isinstance(statement, ast.ImportFrom):
        return ast.unparse(ast.ImportFrom(statement.module, [alias], statement.level)) + "\n"
    return ast.unparse(ast.Import([alias])) + "\n"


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
