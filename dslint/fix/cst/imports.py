"""What a name means according to a file's imports."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Mapping

import libcst as cst

from dslint.fix.cst.names import targets
from dslint.fix.cst.shapes import dotted
from dslint.fix.cst.tree import Tree


class Imports:
    """Scopes are not told apart, so a name that the file binds in two ways has no meaning here."""

    def __init__(self, trees: Iterable[Tree], aliases: Mapping[str, str]) -> None:
        self._aliases = aliases
        self._meanings: dict[str, set[str | None]] = {}
        for tree in trees:
            for node in tree.walk():
                if type(node) is cst.Import or type(node) is cst.ImportFrom:
                    self._note_import(node)
                elif type(node) is cst.Param:
                    self._note(node.name.value, None)
                elif not _is_import_or_method(tree, node):
                    for target in targets(node):
                        if isinstance(target, cst.Name):
                            self._note(target.value, None)

    def _note(self, name: str, meaning: str | None) -> None:
        self._meanings.setdefault(name, set()).add(meaning)

    def _note_import(self, node: cst.Import | cst.ImportFrom) -> None:
        origin = ""
        if isinstance(node, cst.ImportFrom):
            origin = "." * len(node.relative) + (f"{dotted(node.module)}." if node.module else "")
        for alias in () if isinstance(node.names, cst.ImportStar) else node.names:
            name = alias.evaluated_name if alias.asname else alias.evaluated_name.partition(".")[0]
            self._note(alias.evaluated_alias or name, origin + name)

    def qualified(self, node: cst.CSTNode) -> str | None:
        """`numpy.random.seed` for `np.random.seed`, and `builtins.len` for `len`, as in the tables."""
        first, *rest = (dotted(node) or "").split(".")
        meanings = self._meanings.get(first, {f"builtins.{first}"} if hasattr(builtins, first) else set())
        if len(meanings) != 1 or (meaning := next(iter(meanings))) is None:
            return None
        name, *parts = (*meaning.split("."), *rest)
        name = self._aliases.get(name, name)
        for part in parts:
            name = self._aliases.get(f"{name}.{part}", f"{name}.{part}")
        return name


def _is_import_or_method(tree: Tree, node: cst.CSTNode) -> bool:
    if type(node) is cst.AsName:
        return type(tree.parent(node)) is cst.ImportAlias
    if type(node) is cst.FunctionDef:
        return type(tree.parent(tree.parent(node) or node)) is cst.ClassDef
    return type(node) is cst.ImportAlias
