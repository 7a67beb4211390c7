"""Find each place in the project that reads or sets the attributes which hold a handle."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

import libcst as cst

from dslint.diagnostic import Location
from dslint.fix.context import Context
from dslint.fix.cst.arguments import callee_name
from dslint.fix.cst.names import binds, targets
from dslint.fix.cst.shapes import dotted
from dslint.fix.cst.tree import Tree
from dslint.fix.handles.family import Family
from dslint.fix.refusal import require
from dslint.report.display import place

_BY_NAME = ("getattr", "setattr", "delattr", "hasattr", "attrgetter", "object", "patch", "__setattr__")
_PICKLING = ("__getstate__", "__setstate__", "__copy__")


class Mention(NamedTuple):
    tree: Tree
    node: cst.Attribute
    is_certain: bool
    """False if it may be another object's attribute of the same name."""

    @property
    def place(self) -> str:
        return place(self.tree.location_of(self.node))

    @property
    def function(self) -> cst.FunctionDef | None:
        return self.tree.enclosing(self.node, cst.FunctionDef)

    @property
    def setter(self) -> cst.CSTNode | None:
        """The statement that assigns or deletes it."""
        for above in self.tree.ancestors(self.node):
            if any(target is self.node for target in targets(above)):
                return self.tree.parent(above) if isinstance(above, cst.AssignTarget) else above
        return None


def mentions(
    context: Context, family: Family, names: Collection[str], seen: Collection[Location]
) -> Iterator[Mention]:
    """`seen` are the places where the analysis met one of the attributes."""
    rows = {location[:3] for location in seen}
    for path in sorted(family.files.union(location.path for location in seen)):
        imports = context.imports(path)
        for tree in context.trees(path):
            for node in tree.walk():
                if type(node) is cst.Attribute and node.attr.value in names and not imports.qualified(node):
                    is_own = dotted(node.value) == "self"
                    is_seen = tree.location_of(node)[:3] in rows
                    if (
                        family.holds(tree.enclosing(node, cst.ClassDef))
                        if is_own
                        else not _is_import(tree, node)
                    ):
                        yield Mention(tree, node, is_own or is_seen)
                elif type(node) is cst.Call or type(node) is cst.Attribute:
                    where = place(tree.location_of(node)) if _is_indirect(tree, node, family, names) else ""
                    require(not where, f"{where} reaches the object's attributes by name")


def _is_import(tree: Tree, node: cst.CSTNode) -> bool:
    return any(isinstance(above, cst.Import | cst.ImportFrom) for above in tree.ancestors(node))


def _is_indirect(tree: Tree, node: cst.Call | cst.Attribute, family: Family, names: Collection[str]) -> bool:
    """Whether it may get at the attribute past a property, or use it out of sight."""
    if isinstance(node, cst.Call) and callee_name(node) in _BY_NAME:
        strings = [a.value.evaluated_value for a in node.args if isinstance(a.value, cst.SimpleString)]
        is_probe = callee_name(node) == "hasattr" and _method_name(tree, node) in ("__del__", "close")
        return any(text in names for text in strings) and not is_probe
    if isinstance(node, cst.Call):
        owner = node.args[0].value if dotted(node.func) == "vars" and node.args else None
    else:
        owner = node.value if node.attr.value == "__dict__" else None
    if owner is None:
        return False
    if dotted(owner) == "self":
        return family.holds(tree.enclosing(node, cst.ClassDef)) and _method_name(tree, node) not in _PICKLING
    # Another object's attributes, such as those of parsed options, are of no concern.
    statement = tree.enclosing(node, cst.BaseSmallStatement) or tree.parent(node)  # type: ignore[type-abstract]
    keys = [n.evaluated_value for n in tree.walk(statement) if isinstance(n, cst.SimpleString)]
    scope = tree.enclosing(node, cst.FunctionDef)
    made = [n.value for n in tree.walk(scope) if isinstance(n, cst.Assign) and dotted(owner) in binds(n)]
    classes = {relative.name for relative in family.descendants}
    is_ours = any(isinstance(value, cst.Call) and callee_name(value) in classes for value in made)
    return is_ours or any(key in names for key in keys)


def _method_name(tree: Tree, node: cst.CSTNode) -> str | None:
    function = tree.enclosing(node, cst.FunctionDef)
    return function.name.value if function else None
