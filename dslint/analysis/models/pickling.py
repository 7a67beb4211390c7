"""Changes that a program makes to how things are pickled."""

from __future__ import annotations

from functools import cached_property

from dslint.analysis.import_text import ImportText
from dslint.analysis.models.roles import Call, Role
from dslint.analysis.part import Part
from dslint.analysis.records import Patch
from dslint.analysis.values import NONE, Class, Const, External, Unknown, Value, text_of
from dslint.diagnostic import Location


class Pickling(Part):
    def prepare(self) -> None:
        self.patches: dict[Location, Patch] = {}
        self.reduced: set[Value] = set()
        """Classes for which the program has registered a reducer."""

    def replaced(self, target: External, value: Value, span: Location) -> None:
        role = self.vm.library.role_of(target)
        if role in ("pickling-code", "pickling-data") and value is not target:
            replaces_code = role == "pickling-code" and not isinstance(value, Const)
            self._record(Patch(target.name, span, replaces_code))

    def changed(self, table: External, span: Location) -> None:
        if self.vm.library.role_of(table) == "pickling-data":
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


def _mock(call: Call) -> Value:
    vm = call.vm
    if call.name.endswith(".object"):
        owner, name = call.argument(0, "target"), text_of(call.argument(1, "attribute"))
        target = f"{owner.name}.{name}" if isinstance(owner, External) else None
    else:
        target = text_of(call.argument(0, "target"))
    if target:
        vm.pickling.replaced(vm.library.external(target), Unknown(), call.span)
    return Unknown()


def _register_reducer(call: Call) -> Value:
    kind = call.argument(0)
    if isinstance(kind, (Class, External)):
        call.vm.pickling.reduced.add(kind)
    return NONE


def _change_table(call: Call) -> Value:
    call.vm.pickling.changed(call.vm.library.external(call.name.rpartition(".")[0]), call.span)
    return Unknown()


ROLES: dict[str, Role] = {
    "mock": _mock,
    "register-reducer": _register_reducer,
    "change-reducers": _change_table,
}
