"""DSL201: leave the main process its handle, and have each worker open the same one for itself."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from dslint.analysis.records import Home, Opening
from dslint.checks.handles.shared_handle import HeldHandle
from dslint.diagnostic import Diagnostic, Edit, Fix
from dslint.fix.context import Context
from dslint.fix.cst.names import binds, local_names
from dslint.fix.cst.shapes import dotted, is_preamble, sole
from dslint.fix.cst.tree import Tree
from dslint.fix.edits import splice
from dslint.fix.handles import attributes, pickling, same_file
from dslint.fix.handles.family import Family, Relative
from dslint.fix.handles.mentions import Mention, mentions
from dslint.fix.handles.recipe import Recipe
from dslint.fix.handles.reopening import Reopener, append_lines, indent_of
from dslint.fix.refusal import Refusal, require

_SHALLOW_COPY = r"\bcopy\.copy\(|from copy import .*\bcopy\b"


def fix(diagnostic: Diagnostic, context: Context) -> Fix:
    evidence = context.evidence(diagnostic, HeldHandle)
    openings = list(dict.fromkeys(opening for held in evidence for opening in held.openings))
    homes = [held.home for held in evidence if held.home]
    require(len(homes) == len(evidence), "the handle is not kept in an attribute of one of your classes")
    require(openings, "the analysis did not see the handle being opened")
    tree, owner, call = _site(context, homes, openings)
    kind = context.libraries.handles[openings[0].kind]
    recipe = Recipe(context, tree, call, openings[0].call, kind, {home.attribute for home in homes})
    family = Family(context, Relative(tree, owner))
    accesses = [span for opening in openings for name, span in opening.accesses if name in recipe.attributes]
    found = list(mentions(context, family, recipe.attributes, accesses))
    names = " and ".join(f"`{name}`" for name in recipe.attributes)
    if edit := _forget_once_closed(recipe, found):
        return Fix(f"let go of {names} once it is closed", False, (edit,))

    same_file.require_no_obstacle(openings)
    opener = context.tree(diagnostic.location)
    opening = cst.ensure_type(opener.node_at(diagnostic.location), cst.Call)
    if opening is not call:
        same_file.require_plain_helper(context, opener, opening)
    same_file.require_known_mode(context, family, opening, openings)
    files = family.files.union(span.path for each in openings for span in (*each.trail, *accesses))
    same_file.require_file_stays(
        context, files, "".join(opener.text_of(a.value) for a in opening.args[:1]), openings
    )
    family.require_room_for(recipe.attributes)
    for name in recipe.attributes:
        require(not name.startswith("__"), f"`{name}` is a private name")
    edits = _rewritten(context, family, recipe, attributes.settable_attributes(context, recipe, found))
    message = f"open {names} again in each worker; the file must stay in place while the program runs"
    return Fix(message, False, (*_import_os(tree, recipe), _as_one(tree, owner, edits)))


def _site(
    context: Context, homes: Sequence[Home], openings: Sequence[Opening]
) -> tuple[Tree, cst.ClassDef, cst.Call]:
    """The class whose method stores the handle, and that method's call which gives it."""
    tree = context.tree(homes[0].stored)
    stores = [context.tree(home.stored).node_at(home.stored) for home in homes]
    method = tree.enclosing(stores[0], cst.FunctionDef)
    owner = tree.parent(tree.parent(method) or method) if method else None
    if method is None or not isinstance(owner, cst.ClassDef):
        raise Refusal("the handle is stored from outside its class")
    is_plain = not method.decorators and [each.name.value for each in method.params.params[:1]] == ["self"]
    require(is_plain, f"`{method.name.value}` is no plain method")
    require(all(method in tree.ancestors(store) for store in stores), "several methods store the handle")
    first, last = tree.rows_of(method)
    calls = {
        span
        for opening in openings
        for span in opening.trail[-2:]
        if span[:2] == homes[0].stored[:2] and first <= span.row <= last
    }
    require(len(calls) == 1, f"the handle is opened outside `{method.name.value}`, which only stores it")
    (span,) = calls
    call = tree.node_at(span)
    if not isinstance(call, cst.Call):
        raise Refusal("the handle is not opened by a call of this method")
    return tree, owner, call


def _forget_once_closed(recipe: Recipe, found: Sequence[Mention]) -> Edit | None:
    """A handle that one method opens, reads and closes, and that nothing else mentions, is only let go."""
    tree, (name, *others) = recipe.tree, recipe.attributes
    block = cst.ensure_type(tree.parent(recipe.steps[0].line), cst.IndentedBlock)
    for at, line in enumerate(block.body):
        match sole(line):
            case cst.Expr(cst.Call(closing, [])) if dotted(closing) in (
                f"self.{name}.close",
                f"self.{name}.release",
            ):
                while_open = {id(node) for earlier in block.body[: at + 1] for node in tree.walk(earlier)}
                is_spent = not others and all(id(mention.node) in while_open for mention in found)
                require(is_spent, f"`{name}` is used after it is closed, or keeps a part of itself elsewhere")
                return append_lines(tree, line, [f"{indent_of(tree, line)}self.{name} = None"])
    return None


def _rewritten(context: Context, family: Family, recipe: Recipe, settable: set[str]) -> list[Edit]:
    tree, owner = family.owner
    reopener = Reopener(recipe, attributes.names_in_use(context, family))
    is_copied = not family.files.isdisjoint(context.search(_SHALLOW_COPY))
    require(
        not (is_copied and reopener.is_exclusive),
        "a copy of the object would open it a second time, which its library refuses",
    )
    edits = [*reopener.edits, *attributes.without_declarations(context, family, set(recipe.attributes))]
    members = reopener.accessors(settable)
    if getstate := pickling.method_named(owner, "__getstate__"):
        edits += pickling.extend_getstate(tree, getstate, reopener)
    else:
        members.append(pickling.new_getstate(tree, reopener))
        has_own_way = any(
            binds(relative.node.body) & {"__copy__", "__setstate__"} for relative in family.members
        )
        members += [pickling.new_copy(tree)] * (is_copied and not has_own_way)
    if setstate := pickling.method_named(owner, "__setstate__"):
        pickling.require_restoring(tree, setstate, reopener)
    indent = indent_of(tree, recipe.method)
    lines = [line and indent + line for member in members for line in ("", *member)]
    return [*edits, append_lines(tree, recipe.method, lines)]


def _as_one(tree: Tree, owner: cst.ClassDef, edits: list[Edit]) -> Edit:
    """One edit of the whole class, so that two fixes of it overlap and are made in turn."""
    first, last = tree.rows_of(owner)
    rows = splice(tree.cell.text, edits).split("\n")
    changed = rows[first - 1 : last + len(rows) - len(tree.lines)]
    return Edit(tree.span(first, 1, last, len(tree.lines[last - 1]) + 1), "\n".join(changed))


def _import_os(tree: Tree, recipe: Recipe) -> tuple[Edit, ...]:
    body = tree.module.body
    binders = [statement for statement in body if "os" in binds(statement)]
    is_module = all(isinstance(sole(statement), cst.Import) for statement in binders)
    require(is_module and "os" not in local_names(recipe.method), "`os` may not be the module here")
    if binders and tree.rows_of(binders[0]) < tree.rows_of(recipe.method):
        return ()
    first = next(statement for statement in body if not is_preamble(statement))
    row = tree.rows_of(first)[0]
    row += tree.lines[row - 1].startswith("%%")
    gap = "" if isinstance(sole(first), cst.Import) else "\n"
    # Two fixes that both want the import make the same edit, so it is added once.
    return (Edit(tree.span(row, 1, row, 1), f"import os\n{gap}"),)
