"""DSL201: open the handle lazily, once per process, and drop it when pickled."""

from __future__ import annotations

import re
from functools import cache

import libcst as cst

from dslint import libraries
from dslint.diagnostic import Diagnostic, Edit, Fix, Location
from dslint.fix.context import Context
from dslint.fix.cst.building import Unfixable
from dslint.fix.cst.diffing import edit_replacing
from dslint.fix.cst.names import binds, reads, walk
from dslint.fix.cst.shapes import calls, is_preamble, mentions, sole
from dslint.fix.cst.tree import Tree
from dslint.fix.rules.lazy_property import rewritten
from dslint.fix.rules.opening import Site

_HOLDER = re.compile(r"`(.*)` holds (.*) when workers start")
# Opening these again would truncate or lock the file, or give an empty database.
_NOT_REPEATABLE = re.compile(r"""["']([wax][bt+-]*([:|]\w*)?|r[bt]?\+[bt]?|:memory:)["']""")
_TEMPORARY = re.compile(r"\w*TemporaryFile")


def fix(diagnostic: Diagnostic, context: Context) -> Fix | None:
    holder = _HOLDER.fullmatch(diagnostic.message)
    attributes = re.findall(r"\.([^\s.()]+)", re.sub(r"\[.*?\]", "", holder[1])) if holder else []
    if not holder or not attributes or not _is_repeatable(diagnostic.location, context):
        return None
    stores = [step.location for step in diagnostic.related if step.message == "stored here"]
    for place in (diagnostic.location, *stores):
        tree = context.tree(place)
        site = _site(context, place, diagnostic.location, attributes[-1], holder[2])
        if site is None:
            continue
        try:
            owner = rewritten(site, tree.module)
            imports = _import_os(tree) if "os" in reads(owner) else ()
        except Unfixable:
            return None
        edit = edit_replacing(tree, site.owner, owner)
        # Unsafe, because the file is opened later, when it or the working directory may have changed.
        message = f"keep `{site.attribute}` out of what workers receive"
        return Fix(message, False, (*imports, edit)) if edit else None
    return None


@cache
def _kinds_named(name: str) -> list[libraries.HandleKind]:
    return [kind for kind in libraries.load({}).handles.values() if kind.name == name]


def _is_repeatable(opened: Location, context: Context) -> bool:
    tree = context.tree(opened)
    return not any(
        _rules_out_reopening(node)
        for call in calls(tree.node_at(opened))
        # A mode is an argument of the opening call, never a part of its path.
        for node in (*walk(call.func), *(argument.value for argument in call.args))
    )


def _rules_out_reopening(node: cst.CSTNode) -> bool:
    match node:
        case cst.SimpleString(text):
            return bool(_NOT_REPEATABLE.fullmatch(text))
        case cst.Name(name):
            return bool(_TEMPORARY.fullmatch(name))
    return False


def _site(context: Context, place: Location, opened: Location, attribute: str, kind: str) -> Site | None:
    """The method's statements that open the handle and store it, if `place` lies in the second."""
    tree = context.tree(place)
    chain = list(tree.ancestors(tree.node_at(place)))
    method = next((node for node in chain if isinstance(node, cst.FunctionDef)), None)
    if method is None or method.decorators or not isinstance(method.body, cst.IndentedBlock):
        return None
    owner = chain[chain.index(method) + 2 :][:1]
    if not owner or not isinstance(owner[0], cst.ClassDef) or _inherits_pickling(tree, owner[0]):
        return None
    body = method.body.body
    store = next((i for i, node in enumerate(body) if node in (*chain, tree.node_at(place))), None)
    if store is None or not mentions(body[store], f"self.{attribute}"):
        return None
    origin = context.tree(opened)
    call = origin.node_at(opened)
    helper = origin.enclosing(call, cst.FunctionDef)
    for index, statement in enumerate(body[: store + 1]):
        if call in walk(statement) or (
            helper and helper is not method and mentions(statement, helper.name.value)
        ):
            kinds = _kinds_named(kind)
            exclusive, fragile = any(k.exclusive for k in kinds), any(k.fragile for k in kinds)
            return Site(owner[0], method, attribute, index, store, exclusive, fragile)
    return None


def _inherits_pickling(tree: Tree, owner: cst.ClassDef) -> bool:
    """Whether a base in this file has a `__getstate__` that a new one would hide."""
    if "__getstate__" in binds(owner.body):
        return False
    names = set[str]().union(*map(reads, owner.bases))
    before = [node for node in tree.module.body if tree.rows_of(node) < tree.rows_of(owner)]
    bases = [node for node in before if isinstance(node, cst.ClassDef) and node.name.value in names]
    return any("__getstate__" in binds(base.body) or _inherits_pickling(tree, base) for base in bases)


def _import_os(tree: Tree) -> tuple[Edit, ...]:
    body = tree.module.body
    binders = [statement for statement in body if "os" in binds(statement)]
    if not all(isinstance(sole(statement), cst.Import) for statement in binders):
        raise Unfixable
    if binders:
        return ()
    first = next(statement for statement in body if not is_preamble(statement))
    row = tree.rows_of(first)[0]
    if tree.lines[row - 1].startswith("%%"):
        row += 1
    gap = "" if isinstance(sole(first), cst.Import) else "\n"
    # Two fixes that both want the import make the same edit, so it is added once.
    return (tree.replace_rows(row, row, f"import os\n{gap}{tree.lines[row - 1]}\n"),)
