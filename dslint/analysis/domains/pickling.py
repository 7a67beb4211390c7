"""Changes that a program makes to how things are pickled."""

from __future__ import annotations

from functools import cached_property

from dslint.analysis.core.values import Const, External, Value
from dslint.analysis.domains.domain import Domain
from dslint.analysis.language.machine import Machine
from dslint.analysis.records import Patch
from dslint.diagnostic import Location
from dslint.index.import_text import ImportText


class Pickling(Domain):
    def __init__(self, vm: Machine) -> None:
        super().__init__(vm)
        self.patches: dict[Location, Patch] = {}
        self.reduced: set[Value] = set()
        """Classes for which the program has registered a reducer."""

    def on_patch(self, target: External, value: Value, span: Location) -> None:
        role = self.vm.externals.role_of(target)
        if role in ("pickling-code", "pickling-data") and value is not target:
            replaces_code = role == "pickling-code" and not isinstance(value, Const)
            self._record(Patch(target.name, span, replaces_code))

    def on_set_item(self, container: Value, key: Value, value: Value, span: Location) -> None:
        if isinstance(container, External):
            self.changed(container, span)

    def changed(self, table: External, span: Location) -> None:
        if self.vm.externals.role_of(table) == "pickling-data":
            self._record(Patch(table.name, span, replaces_code=False))

    def _record(self, patch: Patch) -> None:
        if patch.span not in self.patches and self._uses_torch:
            self.patches[patch.span] = patch

    @cached_property
    def _uses_torch(self) -> bool:
        """Whether the entry point, or a file that imports it, leads to torch or a library built on it."""
        program = self.vm.program
        libraries = {name.partition(".")[0] for name in self.tables.loaders.names()}
        seen = set(program.importers.closure([self.vm.path]))
        pending = sorted(seen)
        for path in pending:  # grows as imports are found
            program.consulted.add(path)
            for statement in program.sources[path].imports:
                for name in _modules_named(statement):
                    top = name.partition(".")[0]
                    if not statement.level and ("torch" in top or top in libraries):
                        return True
                    found = program.resolver.resolve(name, statement.level, path, self.vm.path, None)
                    if found and found.path and found.path not in seen:
                        seen.add(found.path)
                        pending.append(found.path)
        return False


def _modules_named(statement: ImportText) -> list[str]:
    names = [f"{statement.module}.{old}".lstrip(".") for old, _ in statement.names if old != "*"]
    return [statement.module, *names] if statement.module or statement.level else names
