"""A file or cell that cannot be decoded or parsed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dslint.diagnostic import Diagnostic, Location
from dslint.rulebook import Rule
from dslint.source.document import Problem

RULE = Rule("DSL001", "unreadable-source", "A file or notebook cell cannot be decoded or parsed.")
CODE = RULE.code


def check(path: str, problems: Iterable[Problem | None]) -> Iterator[Diagnostic]:
    for message, cell, row, column in filter(None, problems):
        what = "file" if cell is None else "cell"
        yield Diagnostic(
            RULE.code,
            RULE.name,
            "error",
            f"this {what} was not checked: {message}",
            Location(path, cell, row, column, row, column + 1),
            help=f"correct the {what}, or add the file to `exclude`",
        )
