"""A project as the interpreter sees it: modules, their IR, and what is known about libraries."""

from __future__ import annotations

from functools import cached_property

from dslint.analysis.resolver import Found, Resolver
from dslint.analysis.selection import Selection, stem
from dslint.analysis.sources import Sources
from dslint.libraries import Libraries
from dslint.syntax import ir
from dslint.syntax.unit import Unit


class Program:
    def __init__(self, sources: Sources, libraries: Libraries, selection: Selection) -> None:
        self.sources = sources
        self.libraries = libraries
        self.selection = selection
        tables = (
            libraries.loaders,
            libraries.datasets,
            libraries.wrappers,
            libraries.calls,
            libraries.openers,
        )
        self._resolver = Resolver(
            sources, frozenset(name.partition(".")[0] for t in tables for name in t.names())
        )
        self._units: dict[tuple[str, int | None], Unit] = {}
        self.consulted: set[str] = set()
        """The files that the current run depends on."""

    def units(self, path: str) -> list[Unit]:
        self.consulted.add(path)
        units = self.sources[path].units
        self._units.update({(unit.path, unit.cell.number): unit for unit in units})
        return units

    def definition(self, deferred: ir.Deferred) -> ir.FunctionDef | ir.ClassDef:
        return self._units[deferred.span.path, deferred.span.cell].definition(deferred)

    def registers_itself(self, node: ir.Definition) -> bool:
        """Whether a decorator puts it in a registry, where it may be found without its name being read."""
        if not (node.is_decorated if isinstance(node, ir.Deferred) else node.decorators):
            return False
        return "regist" in self._units[node.span.path, node.span.cell].decorators_above(node.span.row).lower()

    def may_define(self, path: str, name: str) -> bool:
        self.consulted.add(path)
        source = self.sources[path]
        return name in source.text or any(names.strip() == "*" for _, names in source.imports)

    def resolve(self, name: str, level: int, importer: str, entry: str, wanted: str | None) -> Found | None:
        return self._resolver.resolve(name, level, importer, entry, wanted)

    def submodule(self, folder: str, name: str) -> Found | None:
        return self._resolver.submodule(folder, name)

    def has_effects(self, path: str) -> bool:
        return path in self.selection.with_effects

    @cached_property
    def _stems_with_effects(self) -> frozenset[str | None]:
        return frozenset(map(stem, self.selection.with_effects))

    def has_effects_on_import(self, node: ir.Import) -> bool:
        return not self._stems_with_effects.isdisjoint((*node.module.split("."), node.name))
