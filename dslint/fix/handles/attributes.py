"""Prove that the attributes which hold a handle can become properties."""

from __future__ import annotations

import re
from collections.abc import Sequence

import libcst as cst

from dslint.diagnostic import Edit
from dslint.fix.context import Context
from dslint.fix.cst.arguments import keyword
from dslint.fix.cst.names import binds
from dslint.fix.cst.shapes import dotted, sole
from dslint.fix.handles.family import Family
from dslint.fix.handles.mentions import Mention
from dslint.fix.handles.recipe import Recipe
from dslint.fix.handles.uses import Uses
from dslint.fix.refusal import require
from dslint.report.display import place

_LISTS_FIELDS = (
    r"\b(?:asdict|astuple|dataclasses\.(?:fields|replace))\(|dataclasses import .*(?:fields|replace)"
)


def settable_attributes(context: Context, recipe: Recipe, found: Sequence[Mention]) -> set[str]:
    """Check every mention. Returns the attributes that other statements set, and that so need a setter."""
    steps = [*recipe.empties, *recipe.steps]
    repeated = [step.line for step in steps]
    trees = dict.fromkeys([recipe.tree, *(mention.tree for mention in found)])
    uses = {tree: Uses(context, tree, repeated, recipe.method) for tree in trees}
    own = uses[recipe.tree]
    own.follow(recipe.call, recipe.opened)
    for variable, holding in recipe.variables.items():
        own.follow_variable(variable, recipe.method, holding)
    settable = set()
    for mention in found:
        name = mention.node.attr.value
        if mention.setter is None:
            uses[mention.tree].is_certain = mention.is_certain
            uses[mention.tree].follow(mention.node, recipe.attributes[name])
        elif mention.tree.enclosing(mention.node, cst.SimpleStatementLine) not in repeated:
            require(_is_harmless(mention, recipe), f"{mention.place} also sets `{name}`")
            settable.add(name)
    for tree, seen in uses.items():
        closers = {tree.enclosing(node, cst.FunctionDef) for node in seen.closings}
        require(recipe.method not in closers, "the method that opens the handle may close it too")
        for test in seen.tests:
            where = place(tree.location_of(test))
            is_main_only = tree.enclosing(test, cst.FunctionDef) in {*closers, recipe.method, None}
            require(is_main_only, f"{where} asks whether the handle is open")
    return settable


def _is_harmless(mention: Mention, recipe: Recipe) -> bool:
    """Whether it clears the attribute, or is `__setstate__` making the very same opening."""
    statement = mention.setter
    if not isinstance(statement, cst.Assign | cst.AnnAssign) or statement.value is None:
        return False
    if dotted(statement.value) == "None":
        return mention.is_certain
    (first, *others), function = recipe.steps, mention.function
    texts = {
        tree.text_of(node).replace("self.", "")
        for tree, node in [(mention.tree, statement), (recipe.tree, first.line)]
    }
    return function is not None and function.name.value == "__setstate__" and not others and len(texts) == 1


def without_declarations(context: Context, family: Family, names: set[str]) -> list[Edit]:
    """Remove `name = None` and its like from the class, where no constructor argument depends on it."""
    tree, owner = family.owner
    edits = []
    for member in owner.body.body:
        for name in sorted(binds(member) & names):
            match sole(member):
                case cst.AnnAssign(value=cst.Call() as field) if owner.decorators:
                    is_listed = not family.files.isdisjoint(context.search(_LISTS_FIELDS))
                    option = keyword(field, "init")
                    is_plain = option is not None and dotted(option.value) == "False" and not is_listed
                case cst.AnnAssign(value=value) | cst.Assign([cst.AssignTarget(cst.Name())], value):
                    is_plain = not owner.decorators and (value is None or dotted(value) == "None")
                case _:
                    is_plain = False
            require(is_plain, f"`{name}` is also a field or member of `{family.owner.name}`")
            edits.append(tree.replace_rows(*tree.rows_of(member), ""))
    return edits


def names_in_use(context: Context, family: Family) -> set[str]:
    """Every word of the files that know the class, which a new attribute then cannot clash with."""
    texts = (cell.text for path in family.files for cell in context.read(path).cells)
    return {word for text in texts for word in re.findall(r"\w+", text)}
