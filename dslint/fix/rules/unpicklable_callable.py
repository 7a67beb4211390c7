"""DSL402: turn a lambda into a module-level function, with `partial` for what it captures."""

from __future__ import annotations

import re
from itertools import count, islice

import libcst as cst

from dslint.checks.pickling.unpicklable_callable import SentCallable
from dslint.diagnostic import Diagnostic, Edit, Fix
from dslint.fix.context import Context
from dslint.fix.cst.names import binds, reads
from dslint.fix.cst.shapes import is_preamble
from dslint.fix.cst.tree import Tree
from dslint.fix.proofs.callers import require_only_called
from dslint.fix.proofs.captures import captured, require_sendable
from dslint.fix.proofs.reimport import require_same_globals
from dslint.fix.proofs.variables import Spot
from dslint.fix.refusal import Refusal, require

# These mean something else outside the class or function where they stand.
_PLACE_BOUND = re.compile(r"super|__class__|__name__|locals|vars|globals|eval|exec|__\w*(?<!__)")


def fix(diagnostic: Diagnostic, context: Context) -> Fix:
    tree = context.tree(diagnostic.location)
    function = tree.node_at(diagnostic.location)
    if not isinstance(function, cst.Lambda):
        raise Refusal("only a lambda can be moved")
    require(tree.cell.number is None, "workers cannot import a notebook's functions either")
    spot = Spot(tree, function)
    _require_movable(tree, function)
    variables = captured(tree, function)
    require_sendable(context, spot, variables, context.evidence(diagnostic, SentCallable))
    require_same_globals(context, spot, variables)
    require_only_called(context, spot, stays_function=not variables)
    *_, top, _ = tree.ancestors(function)
    if not variables and (own := _own_name(tree, top, function)):
        edit = Edit(tree.location_of(top), _definition(tree, function, own, []))
        return Fix(f"define `{own}` with `def`", False, (edit,))
    name = _fresh_name(tree, function)
    edits = [_above(tree, top, _definition(tree, function, name, variables))]
    if not variables:
        return Fix(f"move the lambda to a function, `{name}`", False, (*edits, tree.replace(function, name)))
    partial, imports = _partial(tree, top)
    edits.append(tree.replace(function, f"{partial}({', '.join([name, *variables])})"))
    return Fix(f"move the lambda to a function, `{name}`, bound with `partial`", False, (*imports, *edits))


def _require_movable(tree: Tree, function: cst.Lambda) -> None:
    kept = {*tree.walk(function.body)}
    for node in function.params.children:
        if isinstance(node, cst.Param) and node.default:
            name = node.name.value
            require(_is_literal(node.default), f"the default of `{name}` would be evaluated somewhere else")
    for node in tree.walk(function):
        if isinstance(node, cst.Name) and not _is_plain_attribute(tree, node):
            require(not _PLACE_BOUND.fullmatch(node.value), f"`{node.value}` would mean something else there")
        require(node in kept or not isinstance(node, cst.Comment), "a comment in the lambda would be lost")


def _is_literal(value: cst.BaseExpression) -> bool:
    """With or without a sign."""
    match value.expression if isinstance(value, cst.UnaryOperation) else value:
        case cst.Integer() | cst.Float() | cst.SimpleString() | cst.Name("True" | "False" | "None"):
            return True
    return False


def _is_plain_attribute(tree: Tree, node: cst.CSTNode) -> bool:
    """The `eval` of `model.eval()` is not the built-in."""
    parent = tree.parent(node)
    return (
        isinstance(parent, cst.Attribute) and parent.attr is node and not parent.attr.value.startswith("__")
    )


def _own_name(tree: Tree, top: cst.CSTNode, function: cst.Lambda) -> str | None:
    """The `f` of a module-level `f = lambda ...`, if nothing else there binds it."""
    match top:
        case cst.SimpleStatementLine(body=[cst.Assign([cst.AssignTarget(cst.Name(name))], value)]):
            if value is function and sum(name in binds(node) for node in tree.module.body) == 1:
                return name
    return None


def _role(tree: Tree, function: cst.Lambda) -> str:
    """A name for the lambda, from the nearest keyword or variable that receives it."""
    for node in tree.ancestors(function):
        match node:
            case cst.Arg(keyword=cst.Name(word)) | cst.Assign(
                [cst.AssignTarget(cst.Name(word) | cst.Attribute(attr=cst.Name(word)))]
            ):
                return "_" + (word.lower().lstrip("_").rstrip("_0123456789") or "function")
    return "_function"


def _fresh_name(tree: Tree, function: cst.Lambda) -> str:
    """Differs for each lambda of the file, because their fixes may be applied together."""
    role = _role(tree, function)
    peers = [node for node in tree.walk() if isinstance(node, cst.Lambda) and _role(tree, node) == role]
    taken = {node.value for node in tree.walk() if isinstance(node, cst.Name)}
    names = (role if number == 1 else f"{role}_{number}" for number in count(1))
    return next(islice((name for name in names if name not in taken), peers.index(function), None))


def _definition(tree: Tree, function: cst.Lambda, name: str, variables: list[str]) -> str:
    parameters = tree.module.code_for_node(function.params).strip()
    body = tree.text_of(function.body)
    if "\n" in body and not function.body.lpar:
        body = f"({body})"
    # A keyword that `**` would have taken must not clash with a new parameter.
    needs_slash = variables and function.params.star_kwarg and not function.params.posonly_params
    signature = ", ".join(filter(None, [*variables, "/" if needs_slash else "", parameters]))
    return f"def {name}({signature}):\n{tree.module.default_indent}return {body}"


def _above(tree: Tree, top: cst.CSTNode, definition: str) -> Edit:
    """Above the statement and the comments that stand directly on it."""
    row = tree.rows_of(top)[0]
    for line in reversed(getattr(top, "leading_lines", ())):
        if not line.comment:
            break
        row -= 1
    return Edit(tree.span(row, 1, row, 1), f"{definition}\n\n\n")


def _partial(tree: Tree, top: cst.CSTNode) -> tuple[str, tuple[Edit, ...]]:
    """How this file spells `functools.partial`, and the import that it lacks."""
    body = list(tree.module.body)
    earlier = [tree.text_of(node) for node in body if tree.rows_of(node) < tree.rows_of(top)]
    binders = [
        node
        for node in tree.walk()
        if isinstance(node, cst.Param | cst.FunctionDef | cst.ClassDef | cst.AssignTarget | cst.ImportAlias)
        and "partial" in ({node.name.value} if isinstance(node, cst.Param) else binds(node))
    ]
    if len(binders) == 1 and any(re.match(r"from functools import .*\bpartial\b(?! as)", t) for t in earlier):
        return "partial", ()
    if "import functools" in earlier:
        return "functools.partial", ()
    require(
        not binders and "partial" not in reads(tree.module), "`partial` means something else in this file"
    )
    first = next(node for node in body if not is_preamble(node))
    return "partial", (tree.insert_before(first, "from functools import partial\n"),)
