"""Seeded changes to a project that leave its behaviour, and so its findings, as they were."""

import random

from . import layout, renaming, restructuring
from .fixing import faults_of_fixing
from .programs import Program, differences

__all__ = ["CHANGES", "Program", "differences", "faults_of_fixing", "mixture", "transformed"]

_OF_TREES = {
    "extract-expression": restructuring.extract_expression,
    "extract-statements": restructuring.extract_statements,
    "move-class": restructuring.move_class,
    "reorder": restructuring.reorder,
    "qualify-imports": renaming.qualify_imports,
    "rename-modules": renaming.rename_modules,
    "rename": renaming.rename,
    "docstrings": layout.docstrings,
}
_OF_TEXT = {
    "unparse": lambda text, _: text,
    "ruff-narrow": layout.ruff_narrow,
    "ruff-wide": layout.ruff_wide,
    "parentheses": layout.parentheses,
    "semicolons": layout.semicolons,
    "one-line-suites": layout.one_line_suites,
    "indentation": layout.indentation,
    "no-spaces": layout.no_spaces,
    "odd-spaces": layout.odd_spaces,
    "line-breaks": layout.line_breaks,
    "backslashes": layout.backslashes,
    "comments": layout.comments,
}
CHANGES = (*_OF_TREES, *_OF_TEXT)


def mixture(seed, among=CHANGES):
    """A few changes to make together."""
    return random.Random(seed).sample(among, min(4, len(among)))


def transformed(program, changes, seed):
    """A changed copy. Each change draws its own numbers, so leaving one out does not reseed the rest."""
    program = program.copy()
    for name, change in _OF_TREES.items():
        if name in changes:
            change(program, random.Random(f"{seed} {name}"))
    program.unparse()
    for name, change in _OF_TEXT.items():
        if name in changes:
            rng = random.Random(f"{seed} {name}")
            for piece in program.pieces:
                piece.text = change(piece.text, rng)
    return program
