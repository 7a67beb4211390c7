"""Find where a variable, an attribute or a definition is used, by scope within a file and by name beyond."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import libcst as cst

from dslint.fix.context import Context
from dslint.fix.cst.guards import is_guard
from dslint.fix.cst.names import COMPREHENSIONS, binds, local_names, reads, walk
from dslint.fix.cst.tree import Tree
from dslint.fix.refusal import require
from dslint.report.display import relative_path

_MAX_FILES = 60
_BINDERS = (cst.AssignTarget, cst.AnnAssign, cst.AugAssign, cst.For, cst.CompFor, cst.NamedExpr, cst.Del)
_NAMERS = (cst.Param, cst.FunctionDef, cst.ClassDef, cst.AsName, cst.ImportAlias, cst.MatchAs, cst.MatchStar)


class Spot(NamedTuple):
    """A node, with the tree that holds it."""

    tree: Tree
    node: cst.CSTNode

    @property
    def parent(self) -> cst.CSTNode:
        return self.tree.parent(self.node) or self.node

    @property
    def up(self) -> Spot:
        return self.at(self.parent)

    @property
    def line(self) -> str:
        """Its place, as a reason names it."""
        cell = "" if self.tree.cell.number is None else f":cell {self.tree.cell.number}"
        return f"{relative_path(self.tree.path)}{cell}:{self.tree.location_of(self.node).row}"

    def at(self, node: cst.CSTNode) -> Spot:
        return Spot(self.tree, node)

    def inside(self) -> Iterator[Spot]:
        return map(self.at, self.tree.walk(self.node))


def trees_of(context: Context, paths: list[str], what: str) -> list[Tree]:
    require(len(paths) <= _MAX_FILES, f"{what} is in more than {_MAX_FILES} files, too many to check")
    return [tree for path in paths for tree in context.trees(path)]


def qualified(context: Context, spot: Spot) -> str:
    return context.imports(spot.tree.path).qualified(spot.node) or ""


def text_value(node: cst.CSTNode) -> str | None:
    value = node.evaluated_value if isinstance(node, cst.SimpleString) else None
    return value if isinstance(value, str) else None


def is_under_guard(spot: Spot) -> bool:
    chain = [spot.node, *spot.tree.ancestors(spot.node)]
    return any(
        isinstance(node, cst.If) and node.body in chain and is_guard(spot.tree.module, node) for node in chain
    )


def function_around(spot: Spot) -> cst.FunctionDef | cst.Lambda | None:
    """The function whose body runs it."""
    chain = [spot.node, *spot.tree.ancestors(spot.node)]
    return next((n for n in chain if isinstance(n, cst.FunctionDef | cst.Lambda) and n.body in chain), None)


def class_of(method: Spot) -> cst.ClassDef | None:
    """The class in whose body a definition stands."""
    above = (n for n in method.tree.ancestors(method.node) if isinstance(n, cst.FunctionDef | cst.ClassDef))
    return owner if isinstance(owner := next(above, None), cst.ClassDef) else None


@lru_cache(maxsize=256)
def _by_word(tree: Tree) -> dict[str, list[cst.CSTNode]]:
    """The names, and the strings that spell or end in one."""
    found: dict[str, list[cst.CSTNode]] = {}
    for node in tree.walk():
        if type(node) is cst.Name:
            found.setdefault(node.value, []).append(node)
        elif type(node) is cst.SimpleString and re.fullmatch(r"[\w.:]+", node.raw_value):
            found.setdefault(re.split("[.:]", node.raw_value)[-1], []).append(node)
    return found


def occurrences(tree: Tree, word: str) -> list[Spot]:
    return [Spot(tree, node) for node in _by_word(tree).get(word, ())]


@lru_cache(maxsize=4096)
def _own_names(scope: cst.CSTNode) -> set[str]:
    if isinstance(scope, cst.ClassDef):
        return binds(scope.body)
    if isinstance(scope, cst.FunctionDef | cst.Lambda):
        inside = walk(scope.body, stop_at=(cst.FunctionDef,))
        outer = {item.name.value for n in inside if isinstance(n, cst.Nonlocal) for item in n.names}
        return local_names(scope) - outer
    return {name for loop in walk(scope) if isinstance(loop, cst.CompFor) for name in reads(loop.target)}


def scope_of(spot: Spot, name: str) -> cst.CSTNode:
    """The function, class, comprehension or module whose variable `name` means here."""
    chain = [spot.node, *spot.tree.ancestors(spot.node)]
    is_parameter = isinstance(spot.parent, cst.Param) and spot.parent.name is spot.node
    sees_class = True
    for scope in chain[1:]:
        if isinstance(scope, cst.FunctionDef | cst.Lambda) and (is_parameter or scope.body in chain):
            sees_class = False
        elif isinstance(scope, COMPREHENSIONS):
            if scope.for_in.iter in chain:
                continue
        elif not (isinstance(scope, cst.ClassDef) and sees_class and scope.body in chain):
            continue
        if name in _own_names(scope):
            return scope
    return spot.tree.module


def is_target(spot: Spot) -> bool:
    """Whether it is bound or deleted here."""
    while isinstance(spot.parent, cst.Element | cst.StarredElement | cst.Tuple | cst.List):
        spot = spot.up
    parent = spot.parent
    if isinstance(parent, _BINDERS):
        return parent.target is spot.node
    return isinstance(parent, _NAMERS) and parent.name is spot.node


def is_variable(spot: Spot) -> bool:
    """A name that is no attribute, no keyword, and not the source of an import."""
    match spot.parent:
        case cst.Attribute(attr=name) | cst.Arg(keyword=name) if name is spot.node:
            return False
        case cst.ImportAlias(asname=cst.AsName()) | cst.NameItem():
            return False
        case cst.ImportFrom():
            return False
    return isinstance(spot.node, cst.Name)


def same_variable(context: Context, spot: Spot, name: str) -> list[Spot]:
    """Each mention, in its own file, of the variable that `name` means here."""
    scope = scope_of(spot, name)
    is_global = scope is spot.tree.module
    return [
        other
        for tree in (context.trees(spot.tree.path) if is_global else [spot.tree])
        for other in occurrences(tree, name)
        if is_variable(other) and scope_of(other, name) is (tree.module if is_global else scope)
    ]


def bindings(context: Context, spot: Spot, name: str) -> list[Spot]:
    return [other for other in same_variable(context, spot, name) if is_target(other)]


def assigned_value(target: Spot) -> cst.BaseExpression | None:
    """The `b` of a plain `a = b`."""
    statement = target.up.parent if isinstance(target.parent, cst.AssignTarget) else target.parent
    return statement.value if isinstance(statement, cst.Assign | cst.AnnAssign | cst.NamedExpr) else None


def _is_read(spot: Spot) -> bool:
    is_import = spot.tree.enclosing(spot.node, cst.ImportAlias) is not None
    return not is_import and (not is_target(spot) or isinstance(spot.parent, cst.AugAssign))


def attributes(context: Context, name: str) -> Iterator[Spot]:
    """Each `.name` in the project, and each `getattr` that spells it."""
    for tree in trees_of(context, context.search(rf"""[.'"]{re.escape(name)}\b"""), f"`.{name}`"):
        for spot in occurrences(tree, name):
            if isinstance(spot.parent, cst.Attribute) and spot.parent.attr is spot.node:
                yield spot.up
            elif _is_looked_up(context, spot):
                yield spot.up.up


def _is_looked_up(context: Context, spot: Spot) -> bool:
    """Whether it is the string in a `getattr`."""
    call = spot.up.parent
    is_argument = isinstance(spot.node, cst.SimpleString) and isinstance(spot.parent, cst.Arg)
    return (
        is_argument
        and isinstance(call, cst.Call)
        and qualified(context, spot.at(call.func)) == "builtins.getattr"
    )


def attribute_reads(context: Context, name: str) -> list[Spot]:
    """Of any object, except of a library's module."""
    return [s for s in attributes(context, name) if _is_read(s) and not is_library(context, s)]


def is_library(context: Context, spot: Spot) -> bool:
    """Whether the name comes from outside the project."""
    name = qualified(context, spot)
    return bool(name) and not name.startswith(".") and name.partition(".")[0] not in _modules(context)


@lru_cache(maxsize=4)
def _modules(context: Context) -> set[str]:
    """Whatever the project's own imports may start with."""
    inner = (path.removeprefix(context.project.root) for path in context.project.files)
    parts = {part.partition(".")[0] for path in inner for part in re.split(r"[\\/]", path)}
    known = {name.partition(".")[0] for name in context.libraries.calls.names()}
    return (parts | {re.split(r"[\\/]", context.project.root)[-1]}) - (known - {"datasets"})


def variable_reads(context: Context, spot: Spot, name: str) -> list[Spot]:
    """Each read of the variable that `name` means here, from other files too."""
    found = [other for other in same_variable(context, spot, name) if _is_read(other)]
    scope = scope_of(spot, name)
    if isinstance(scope, cst.ClassDef):
        return found + attribute_reads(context, name)
    return (
        found + list(_imported_reads(context, spot.tree.path, name)) if scope is spot.tree.module else found
    )


def _imported_reads(context: Context, home: str, name: str) -> Iterator[Spot]:
    if not importers(context, home):
        return
    word = re.escape(name)
    pattern = rf"""[.'"]{word}\b|import\b(.|\\\n)*\b{word}\b|import\s*\([^)]*\b{word}\b|import\s*\*"""
    paths = sorted({*context.search(pattern)} & {*context.mentioning(name)} - {home})
    for tree in trees_of(context, paths, f"`{name}`"):
        for spot in occurrences(tree, name):
            parent = spot.parent
            if isinstance(parent, cst.ImportAlias):
                local = parent.evaluated_alias or name
                yield from filter(_is_read, same_variable(context, spot, local))
            elif _is_looked_up(context, spot):
                yield spot.up.up
            elif is_variable(spot) and _is_read(spot) and not bindings(context, spot, name):
                yield spot
            elif isinstance(parent, cst.Attribute) and parent.attr is spot.node:
                is_own = isinstance(parent.value, cst.Name) and parent.value.value == "self"
                if _is_read(spot.up) and not is_own and not is_library(context, spot.up):
                    yield spot.up


def module_name(path: str) -> str:
    *_, folder, file = re.split(r"[\\/]", path)
    return folder if file == "__init__.py" else file.partition(".")[0]


def importers(context: Context, path: str) -> list[str]:
    """The other files that may import this one."""
    word = re.escape(module_name(path))
    pattern = rf"(import|from|run_module|run_path).*\b{word}\b|import\s*\([^)]*\b{word}\b"
    pattern += r"|from\s+\.+\s+import" if path.endswith("__init__.py") else ""
    return [other for other in context.search(pattern) if other != path]


def definitions(context: Context, callee: Spot) -> list[Spot]:
    """The project's functions and classes that a called name may mean. Empty if it may mean anything else."""
    node = callee.node
    if is_library(context, callee):
        return []
    if isinstance(node, cst.Attribute):
        return definitions_named(context, node.attr.value)
    if not isinstance(node, cst.Name):
        return []
    found = []
    for target in bindings(context, callee, node.value):
        alias = target.tree.enclosing(target.node, cst.ImportAlias)
        if isinstance(target.parent, cst.FunctionDef | cst.ClassDef):
            found.append(target.up)
        elif alias and (imported := definitions_named(context, alias.evaluated_name)):
            found += [spot for spot in imported if not class_of(spot)]
        else:
            return []
    return found


def definitions_named(context: Context, name: str) -> list[Spot]:
    paths = context.search(rf"\b(def|class)\s+{re.escape(name)}\b")
    return [
        spot.up
        for tree in trees_of(context, paths, f"a definition of `{name}`")
        for spot in occurrences(tree, name)
        if isinstance(spot.parent, cst.FunctionDef | cst.ClassDef) and spot.parent.name is spot.node
    ]
