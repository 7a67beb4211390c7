"""The classes that share objects with the one that keeps a handle, and whether a property can live there."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

import libcst as cst

from dslint.fix.context import Context
from dslint.fix.cst.names import binds
from dslint.fix.cst.shapes import dotted
from dslint.fix.cst.tree import Tree
from dslint.fix.refusal import require

_IN_THE_WAY = {"__slots__", "__reduce__", "__reduce_ex__", "__setattr__", "__getattribute__"}
_PICKLING = {"__getstate__", "__setstate__"}
_DATACLASS_LIMITS = ("slots", "frozen")


class Relative(NamedTuple):
    tree: Tree
    node: cst.ClassDef

    @property
    def name(self) -> str:
        return self.node.name.value


class Family:
    """A class, its subclasses, and the bases of all those. Names are matched loosely, to miss none."""

    def __init__(self, context: Context, owner: Relative) -> None:
        self._context = context
        self.owner = owner
        self.descendants = [owner]
        for relative in self.descendants:  # It grows meanwhile, as does `members`.
            self.descendants += [found for found in self._children(relative) if found not in self.descendants]
        self.members = list(self.descendants)
        self._unknown_bases: list[str] = []
        for relative in self.members:
            self.members += [found for found in self._parents(relative) if found not in self.members]

    @property
    def files(self) -> set[str]:
        """The files that define these classes or may make one of the owner's objects."""
        names = (relative.name for relative in self.descendants)
        return {*self._context.mentioning(*names), *(relative.tree.path for relative in self.members)}

    def holds(self, node: cst.ClassDef | None) -> bool:
        return any(relative.node is node for relative in self.members)

    def _classes(self, word: str) -> Iterator[Relative]:
        for path in self._context.mentioning(word):
            for tree in self._context.trees(path):
                yield from (Relative(tree, node) for node in tree.walk() if type(node) is cst.ClassDef)

    def _bases(self, relative: Relative) -> Iterator[str]:
        for base in relative.node.bases:
            value = base.value.value if isinstance(base.value, cst.Subscript) else base.value
            imports = self._context.imports(relative.tree.path)
            yield imports.qualified(value) or dotted(value) or relative.tree.text_of(value)

    def _children(self, parent: Relative) -> Iterator[Relative]:
        for other in self._classes(parent.name):
            if any(base.rpartition(".")[2] == parent.name for base in self._own_bases(other)):
                yield other

    def _own_bases(self, relative: Relative) -> list[str]:
        plain = self._context.libraries.members["plain-bases"]
        return [base for base in self._bases(relative) if base not in plain]

    def _parents(self, child: Relative) -> Iterator[Relative]:
        for base in self._own_bases(child):
            name = base.rpartition(".")[2]
            found = [
                other for other in self._classes(f"class {name}") if other.name == name and other != child
            ]
            if not found:
                self._unknown_bases.append(base)
            yield from [other for other in found if other.tree.path == child.tree.path] or found

    def require_room_for(self, attributes: Collection[str]) -> None:
        """Properties with these names, and a `__getstate__`, must decide for every object of the class."""
        for base in self._unknown_bases:
            require(False, f"it is not known how the base class `{base}` keeps its attributes")
        for relative in self.members:
            own = _IN_THE_WAY if relative == self.owner else {*_IN_THE_WAY, *_PICKLING, *attributes}
            for name in sorted(binds(relative.node.body) & own):
                require(False, f"`{relative.name}` defines `{name}`")
            imports = self._context.imports(relative.tree.path)
            for option in relative.node.keywords:
                is_abstract = imports.qualified(option.value) == "abc.ABCMeta"
                require(is_abstract, f"`{relative.name}` has a metaclass or options")
            for decorator in relative.node.decorators:
                self._require_plain(relative, decorator.decorator)

    def _require_plain(self, relative: Relative, decorator: cst.BaseExpression) -> None:
        callee = decorator.func if isinstance(decorator, cst.Call) else decorator
        name = self._context.imports(relative.tree.path).qualified(callee)
        if name == "dataclasses.dataclass":
            for option in decorator.args if isinstance(decorator, cst.Call) else ():
                word = option.keyword.value if option.keyword else ""
                is_off = word not in ("", *_DATACLASS_LIMITS) or dotted(option.value) == "False"
                require(is_off, f"the dataclass `{relative.name}` takes no new attributes")
        else:
            last = (dotted(callee) or "").rpartition(".")[2]
            is_registry = last in self._context.libraries.members["registers-class"]
            require(is_registry, f"a decorator may change how `{relative.name}` keeps its attributes")
