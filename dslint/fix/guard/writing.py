"""Write a script again with one main guard."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from dslint.fix.cst.guards import is_guard

Statement = cst.SimpleStatementLine | cst.BaseCompoundStatement
_BLANK = cst.EmptyLine(indent=False)
_GUARD = '__name__ == "__main__"'


def with_guard(module: cst.Module, guarded: Sequence[int], in_main: bool) -> cst.Module:
    """The statements at `guarded` keep their order, and take the place of the last of them."""
    body = module.body
    above = [node for index, node in enumerate(body[: guarded[-1]]) if index not in guarded]
    inner: list[Statement] = []
    footer: Sequence[cst.EmptyLine] = ()
    for statement in (body[index] for index in guarded):
        first, *rest = _unguarded(module, statement)
        inner += [first.with_changes(leading_lines=[*footer, *first.leading_lines]), *rest]
        footer = getattr(statement.body, "footer", ()) if is_guard(module, statement) else ()
    lines = inner[0].leading_lines
    blank = next((index for index, line in enumerate(lines) if line.comment), len(lines))
    inner[0] = inner[0].with_changes(leading_lines=lines[blank:])
    block = cst.IndentedBlock([_indented(statement) for statement in inner], footer=footer)
    gap = [_BLANK] * 2 if above else []
    if in_main:
        call = cst.IndentedBlock([cst.parse_statement("main()")])
        function = cst.FunctionDef(cst.Name("main"), cst.Parameters(), block, leading_lines=gap)
        new: list[Statement] = [
            function,
            cst.If(cst.parse_expression(_GUARD), call, leading_lines=[_BLANK] * 2),
        ]
    else:
        follows_block = above and isinstance(above[-1], cst.BaseCompoundStatement)
        new = [cst.If(cst.parse_expression(_GUARD), block, leading_lines=gap if follows_block else gap[:1])]
    return module.with_changes(body=[*above, *new, *body[guarded[-1] + 1 :]])


def _unguarded(module: cst.Module, statement: Statement) -> list[Statement]:
    """An existing guard's statements, with the comments on and above its first line."""
    if not isinstance(statement, cst.If) or not is_guard(module, statement):
        return [statement]
    block = statement.body
    if isinstance(block, cst.SimpleStatementSuite):
        return [cst.SimpleStatementLine(block.body, statement.leading_lines, block.trailing_whitespace)]
    assert isinstance(block, cst.IndentedBlock)
    first, *rest = (node for node in block.body if isinstance(node, Statement))
    header = [cst.EmptyLine(comment=block.header.comment)] if block.header.comment else []
    return [
        first.with_changes(leading_lines=[*statement.leading_lines, *header, *first.leading_lines]),
        *rest,
    ]


def _indented(statement: Statement) -> Statement:
    lines = [line.with_changes(indent=bool(line.comment)) for line in statement.leading_lines]
    return statement.with_changes(leading_lines=lines)
