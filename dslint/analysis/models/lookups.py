"""Names that are computed as the program runs: `getattr` on a module, `eval`, `import_module`, registries.

Such a name may mean any of the datasets that the module or package offers. Trying them all is costly, so a
run only notes that it could, and is repeated with `is_searching` if a loader's dataset was then lost.
"""

from __future__ import annotations

import re

from dslint.analysis.core.choices import choose, either, possibilities
from dslint.analysis.core.values import (
    ALWAYS,
    FROM_UNSEEN,
    Class,
    Const,
    External,
    Function,
    Guard,
    Module,
    Unknown,
    Value,
    is_opaque,
    left_out,
)
from dslint.analysis.language.operators import pieces_of
from dslint.analysis.loading.part import Part
from dslint.diagnostic import Location
from dslint.index.importers import stem
from dslint.index.relevance import FAR

_MAX_CANDIDATES = 40
_DOTTED_NAME = re.compile(r"[^\W\d]\w*(?:\.\w+)*")


class Lookups(Part):
    def prepare(self) -> None:
        self.is_searching = False
        self.could_search = False

    def load_registered(self) -> None:
        """Run the modules that register datasets, which are often imported by a scan of their folder."""
        for path in self.vm.program.registering:
            if path != self.vm.path:
                self.vm.imports.load(path)

    def offered(self, module: Module) -> dict[str, Value]:
        """The dataset classes, loader classes and dataset factories among a module's names."""
        distances = self._relevant_names(module)
        self.could_search |= bool(distances)
        if not self.is_searching:
            return {}
        found: dict[str, Value] = {}
        for name in sorted(distances)[:_MAX_CANDIDATES]:
            for value in possibilities(self.vm.imports.attribute(module, name)):
                if self._gives_data(value) or (isinstance(value, Function) and distances[name] >= FAR):
                    found[name] = value
        if len(distances) > _MAX_CANDIDATES:
            found["..."] = left_out()
        bases = {base for value in found.values() if isinstance(value, Class) for base in value.lineage[1:]}
        # A base class that is imported is there to be extended.
        return {
            name: value
            for name, value in found.items()
            if not (isinstance(value, Class) and value in bases and value.module is not module)
        }

    def _relevant_names(self, module: Module) -> dict[str, int]:
        self.vm.program.consulted.update(filter(None, [module.path]))
        relevant = self.vm.program.relevance.files.get(module.path or "")
        return {name: far for name, far in relevant.names.items() if "." not in name} if relevant else {}

    def _gives_data(self, value: Value) -> bool:
        return isinstance(value, Class) and (
            self.vm.datasets.is_dataset(value)
            or any(
                isinstance(base, External) and self.tables.loaders.get(base.name) for base in value.lineage
            )
        )

    def members(self, module: Module, name: Value) -> list[tuple[Guard, Value]]:
        """What an unknown name may be in a module, each with the name that it would have to be."""
        equals = self.vm.conditions.equals
        return [
            (equals(name, Const(key)) if isinstance(name, Unknown) and is_opaque(name) else ALWAYS, value)
            for key, value in self.offered(module).items()
        ]

    def member(self, module: Module, name: Value) -> Value:
        found = self.members(module, name)
        return choose(found) if found else Unknown(FROM_UNSEEN)

    def evaluate(self, code: Value, span: Location) -> Value:
        """`eval` of a name, or of a name in a module. Other code is not followed."""
        known, *rest = pieces_of(self.vm.conditions.presumed(code) or code)
        if known is None:
            return Unknown(FROM_UNSEEN) if rest else self.member(self.vm.frame.module, code)
        is_prefix = rest == [None] and known.endswith(".")
        dotted = known.removesuffix(".")
        if (rest and not is_prefix) or not _DOTTED_NAME.fullmatch(dotted):
            return Unknown(FROM_UNSEEN)
        first, *attributes = dotted.split(".")
        if first in ("True", "False", "None"):
            return Unknown(FROM_UNSEEN)
        value = self.vm.names.lookup(first, span)
        for attribute in attributes:
            value = self.vm.attributes.get(value, attribute, span)
        if not is_prefix:
            return value
        return self.member(value, code) if isinstance(value, Module) else Unknown(FROM_UNSEEN)

    def modules(self, pieces: tuple[str | None, ...]) -> Value:
        """The modules with datasets that a name such as `f"data.{kind}_set"` may import."""
        vm = self.vm
        package, dot, start = (pieces[0] or "").rpartition(".")
        if not dot:
            return Unknown(FROM_UNSEEN)
        dotted = package.lstrip(".")
        level = len(pieces[0] or "") - len((pieces[0] or "").lstrip("."))
        importer = vm.frame.module
        pattern = re.compile(
            "".join(r"\w+" if piece is None else re.escape(piece) for piece in (start, *pieces[1:]))
        )
        found = []
        for path, relevant in sorted(vm.program.relevance.files.items()):
            name = f"{dotted}.{stem(path)}".lstrip(".")
            if relevant.names and pattern.fullmatch(stem(path)):
                place = vm.program.resolver.resolve(name, level, importer.path or vm.path, vm.path, None)
                if place and place.path == path:
                    found.append(name)
        self.could_search |= bool(found)
        if not (found and self.is_searching):
            return Unknown(FROM_UNSEEN)
        modules = [vm.imports.module_named(name, importer, level) for name in found[:_MAX_CANDIDATES]]
        return either([*modules, left_out()] if len(found) > _MAX_CANDIDATES else modules)
