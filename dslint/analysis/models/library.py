"""Look up library names in the tables, and hand each call to what models it."""

from __future__ import annotations

from dslint.analysis.arguments import Arguments
from dslint.analysis.choices import possibilities
from dslint.analysis.models import (
    builtins,
    commands,
    config_files,
    file_history,
    frameworks,
    functions,
    gpu_calls,
    hydra,
    iterators,
    options,
    paths,
    pickling,
    processes,
    randomness,
)
from dslint.analysis.models.roles import Call, Role
from dslint.analysis.part import Part
from dslint.analysis.values import (
    FROM_UNSEEN,
    FROM_WORKER_ID,
    MISSING,
    Const,
    External,
    Instance,
    Mapping,
    Objects,
    Random,
    Resource,
    Sequence,
    Stream,
    Tensor,
    Text,
    Unknown,
    Value,
    taint_of,
    text_of,
)
from dslint.diagnostic import Location


def _data_frame(call: Call) -> Value:
    result = builtins.ROLES["plain"](call)
    given = call.arguments.named.get("dtype")
    dtype = given.name.removeprefix("builtins.") if isinstance(given, External) else text_of(given)
    return Objects("DataFrame", result.taint) if dtype in ("object", "str") else result


ROLES: dict[str, Role] = {
    "data-frame": _data_frame,
    **builtins.ROLES,
    **commands.ROLES,
    **config_files.ROLES,
    **file_history.ROLES,
    **frameworks.ROLES,
    **functions.ROLES,
    **gpu_calls.ROLES,
    **hydra.ROLES,
    **iterators.ROLES,
    **options.ROLES,
    **paths.ROLES,
    **pickling.ROLES,
    **processes.ROLES,
    **randomness.ROLES,
}


class Library(Part):
    def prepare(self) -> None:
        self._externals: dict[str, External] = {}

    def external(self, name: str) -> External:
        known = self._externals.get(name)
        if known is None:
            parent, _, last = name.rpartition(".")
            canonical = f"{self.external(parent).name}.{last}" if parent else name
            canonical = self.tables.aliases.get(canonical, canonical)
            known = self._externals[name] = self._externals.setdefault(canonical, External(canonical))
        return known

    def attribute(self, owner: External, name: str) -> External:
        return self.external(f"{owner.name}.{name}")

    def role_of(self, value: Value) -> str | None:
        return self.tables.calls.get(value.name) if isinstance(value, External) else None

    def is_class(self, value: External) -> bool:
        return value.name.rpartition(".")[2][:1].isupper()

    def knows(self, value: Value) -> bool:
        if not isinstance(value, External):
            return False
        tables = self.tables
        return any(
            table.get(value.name) is not None
            for table in (tables.loaders, tables.datasets, tables.wrappers, tables.calls)
        )

    def exported(self, module: External, name: str) -> Value:
        """What `from module import *` may be trusted to bind: only names that the tables spell out."""
        value = self.attribute(module, name)
        return value if value.name in self.vm.program.library_names else MISSING

    def call(self, name: str, arguments: Arguments, span: Location) -> Value:
        vm = self.vm
        owner, _, method = name.rpartition(".")
        receiver = arguments.get(0)
        if isinstance(receiver, Instance) and self._externals.get(owner) in receiver.lineage:
            if method == "__init__":
                vm.datasets.initialise(receiver, self._externals[owner], arguments.shifted(drop=1), span)
                return Unknown()
            if method.startswith("__"):
                return self.call_member(receiver, method, arguments.shifted(drop=1), span)
        made = vm.datasets.create(self.external(name), arguments, span) or vm.handles.open(
            name, arguments, span
        )
        if made:
            return made
        role = ROLES.get(self.tables.calls.get(name) or "")
        if role is None and vm.worker and any(word in name.lower() for word in ("worker", "shard")):
            return self.unknown_call(arguments, span, FROM_WORKER_ID)  # it may well ask which worker this is
        if role:
            return role(Call(vm, name, arguments, span))
        result = self.unknown_call(arguments, span)
        if method[:1].isupper() and isinstance(result, Unknown):
            result.made_by = method
        return result

    def call_member(self, receiver: Value, name: str, arguments: Arguments, span: Location) -> Value:
        """Call a method that the program does not define."""
        vm = self.vm
        if isinstance(receiver, Sequence):
            return vm.containers.method(receiver, name, arguments, span)
        if isinstance(receiver, Mapping):
            return vm.mappings.method(receiver, name, arguments, span)
        if isinstance(receiver, (Const, Text)):
            return vm.operators.string_method(receiver, name, arguments, span)
        if isinstance(receiver, Random):
            return vm.randomness.method(receiver, name, arguments, span)
        if isinstance(receiver, Resource):
            return vm.handles.method(receiver, name, arguments, span)
        if name in self.tables.members["cleans-up"]:
            vm.file_history.cleans_up(receiver, span)
        if isinstance(receiver, Stream) and name in ("next", "__next__"):
            return vm.containers.any_element(receiver, span)
        if isinstance(receiver, Instance):
            for base in receiver.lineage:
                if isinstance(base, External) and f"{base.name}.{name}" in vm.program.library_names:
                    return self.call(f"{base.name}.{name}", arguments.shifted([receiver]), span)
            if result := vm.datasets.method(receiver, name, arguments, span):
                return result
        if isinstance(receiver, (Instance, Unknown)) and (
            result := vm.gpu.method(receiver, name, arguments, span)
        ):
            return result
        if isinstance(receiver, Unknown) and not isinstance(receiver, Tensor) and not arguments.positional:
            if name in self.tables.members["same-text"]:
                return receiver
            if name in ("items", "keys", "values"):
                return Unknown(receiver.taint)
        return self.unknown_call(arguments, span, receiver.taint, is_seen=isinstance(receiver, Unknown))

    def consume(self, values: list[Value], span: Location) -> int:
        """Hand values to code that is not followed, which is taken to read them. Returns their taint."""
        taint = taint_of(values)
        for value in values:
            for item in possibilities(value):
                if isinstance(item, Stream):
                    taint |= taint_of(self.vm.containers.iterate(item, span).items)
                elif isinstance(item, Resource):
                    self.vm.handles.use(item, span)
                elif isinstance(item, Random):
                    taint |= self.vm.randomness.draw(item, "", Arguments(), span).taint
        if self.vm.worker:
            self.vm.worker.sharding.steered(taint & FROM_WORKER_ID)
        return taint

    def unknown_call(
        self, arguments: Arguments, span: Location, taint: int = 0, *, is_seen: bool = False
    ) -> Value:
        return Unknown(self.consume(arguments.values(), span) | taint | (0 if is_seen else FROM_UNSEEN))
