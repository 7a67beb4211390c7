"""Open files and connections, by the kinds in the handle tables."""

from __future__ import annotations

from collections.abc import Hashable

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import possibilities
from dslint.analysis.core.process import Notes
from dslint.analysis.core.values import (
    FROM_FOREIGN_STREAM,
    FROM_UNSEEN,
    NONE,
    TRUE,
    Choice,
    Class,
    External,
    Hidden,
    Instance,
    Member,
    Objects,
    Store,
    Tensor,
    Text,
    Unknown,
    Value,
    taint_of,
    text_of,
)
from dslint.analysis.domains.domain import Domain
from dslint.analysis.domains.file_history import FileHistory
from dslint.analysis.domains.processes import Processes
from dslint.analysis.domains.resources import Resource
from dslint.analysis.language.machine import Machine
from dslint.analysis.language.operators import pieces_of
from dslint.diagnostic import Location
from dslint.libraries import HandleKind, When

_DATA_TYPES = ("builtins.str", "builtins.bytes", "builtins.list", "builtins.tuple", "builtins.dict")
_CLOSED = Hidden()
_LOADED = Hidden()
READ = Hidden()
"""Set on a handle that the main process has used."""


class HandleUse(Notes):
    def __init__(self) -> None:
        self.used: dict[Resource, Location] = {}
        """The open handles that the worker inherited and used."""
        self.opened: list[Resource] = []
        self.locks_held = 0

    @property
    def phase(self) -> Hashable:
        return self.locks_held


class Handles(Domain):
    def __init__(self, vm: Machine, processes: Processes, files: FileHistory) -> None:
        super().__init__(vm)
        self._processes = processes
        self._files = files

    def open(self, name: str, arguments: Arguments, span: Location) -> Value | None:
        kinds = self.tables.openers.get(name)
        if not kinds:
            return None
        path = arguments.get(0, "file")
        if name.startswith("pathlib.Path."):  # the tables count a method's arguments without `self`
            arguments = arguments.shifted(drop=1)
        kind = next((kind for kind in kinds if kind.when is None or self._holds(kind.when, arguments)), None)
        if kind is None:
            return None
        if self.tables.calls.get(name) == "starts-process":
            self._processes.start_process(span)
        resource = self._make(kind, span)
        resource.read_from = path
        resource.taint = taint_of(arguments.values()) & ~(FROM_UNSEEN | FROM_FOREIGN_STREAM)
        source = next(iter(arguments.values()), None)
        if kind.wraps and isinstance(source, Resource):
            self.use(source, span)
            resource.under_fork = source.under_fork
        elif kind.wraps and source and all(self._is_in_memory(item, kind) for item in possibilities(source)):
            resource.under_fork = self.tables.handles["memory-buffer"]
        self._files.opened(name, resource, path or source or Unknown(), arguments)
        return resource

    def _is_in_memory(self, source: Value, reader: HandleKind) -> bool:
        if isinstance(source, Resource):
            return source.under_fork.id == "memory-buffer"
        return reader.takes_contents and (
            (isinstance(source, Tensor) and not source.may_be_module)
            or (isinstance(source, Unknown) and source.is_contents)
            or (isinstance(source, Member) and source.name in self.tables.members["gives-contents"])
        )

    def result_of(self, callee: External | Member, result: Value) -> Value:
        """Mark what a library's function or method gave, if that is the data of a file."""
        if type(result) is Unknown and callee.name in self.tables.members["gives-contents"]:
            # A file with an encoding gives text, which may well be a path.
            file = callee.receiver if isinstance(callee, Member) else None
            result.is_contents = not (isinstance(file, Resource) and "encoding" in file.kind.plain)
        return result

    def is_instance(self, resource: Resource, cls: Value) -> bool | None:
        """A library made the handle, so it is neither plain data nor of a class that was read."""
        if isinstance(cls, Class):
            # A protocol, or a class with such a hook, may claim any object.
            is_open = any(
                "__subclasshook__" in base.slots
                or isinstance(base.metaclass, Class)
                or any(getattr(written, "name", "") == "Protocol" for written in base.node.bases)
                for base in cls.lineage
                if isinstance(base, Class)
            )
            return None if is_open else False
        is_data = isinstance(cls, External) and cls.name in _DATA_TYPES
        return False if is_data and not resource.kind.state else None

    def _make(self, kind: HandleKind, span: Location) -> Resource:
        vm = self.vm
        resource = Resource(
            kind, vm.frame.trail(span), in_worker=bool(self.worker), at_import=not self.state.main_only
        )
        if worker := self.worker:
            worker.of(HandleUse).opened.append(resource)
        return resource

    def _holds(self, when: When, arguments: Arguments) -> bool:
        given = possibilities(arguments.get(when.position, when.argument))
        return bool(given) and all(self._matches(when, value) for value in given)

    def _matches(self, when: When, value: Value) -> bool:
        known = self.vm.conditions.presumed(value)
        if when.is_set is not None:
            is_number = isinstance(value, Unknown) and value.is_number
            return (known.value is not None) == when.is_set if known else is_number and when.is_set
        if when.suffix is not None:
            return (pieces_of(known or value)[-1] or "").endswith(when.suffix)
        if when.contains_any is not None:
            return any(letter in (text_of(known) or "") for letter in when.contains_any)
        return known is not None and known.value == when.equals

    def use(self, resource: Resource, span: Location) -> None:
        worker = self.worker
        if worker is None:
            self.state.write(resource.whole, READ, TRUE)
        if worker is None or resource.in_worker or worker.of(HandleUse).locks_held:
            return
        if all(self.state.read(resource.whole, flag) is not TRUE for flag in (_CLOSED, _LOADED)):
            worker.of(HandleUse).used.setdefault(resource, span)

    def part(self, resource: Resource, member: str, span: Location) -> Value | None:
        """Use a handle, and return the part of it that `member` gives, if it gives one."""
        kind = resource.kind.parts.get(member)
        if self.worker or kind is None:
            self.use(resource, span)
        if kind is None:
            return None
        part = self._make(self.tables.handles[kind], span)
        part.taint = resource.taint
        if part.kind.state or (
            resource.kind.fork is None and resource.kind.pickle is None and not resource.kind.wraps
        ):
            return part  # what only carries a path gives a handle of its own
        part.whole = resource.whole
        if part.kind.wraps:
            part.under_fork = resource.under_fork
        return part

    def attribute(self, resource: Resource, name: str, span: Location) -> Value:
        kind = resource.kind
        if name not in kind.plain and f"{name}()" not in kind.parts:
            for member in (name, "*"):
                if member in kind.parts and (part := self.part(resource, member, span)):
                    return part
        return Member(resource, name)

    def method(self, resource: Resource, name: str, arguments: Arguments, span: Location) -> Value:
        kind = resource.kind
        taint = self.vm.foreign.consume(arguments.values(), span) | resource.taint
        if name == "__enter__":
            return resource
        if name in self.tables.members["closes"]:
            self.state.write(resource, _CLOSED, TRUE)
            self._files.cleans_up(resource, span)
            return NONE
        if name in kind.plain:
            return Unknown(taint)
        part = self.part(resource, f"{name}()", span)
        if name in kind.loads:
            self.state.write(resource.whole, _LOADED, TRUE)
        result = part or (Objects("list", taint) if name == "readlines" else Unknown(taint))
        if name == "read":
            result.read_from = resource.read_from
        return result

    def get_item(self, resource: Resource, key: Value, span: Location) -> Value:
        options = key.options if isinstance(key, Choice) else ()
        keys = [
            self.vm.conditions.presumed(item) or item for item in ([item for _, item in options] or [key])
        ]
        is_name = all(isinstance(item, Text) or text_of(item) is not None for item in keys)
        member = "[str]" if is_name and "[str]" in resource.kind.parts else "[]"
        return self.part(resource, member, span) or Unknown(resource.taint | key.taint)

    def on_write(self, store: Store, key: Hashable, value: Value, span: Location) -> None:
        if isinstance(value, Resource):
            value.whole.homes.append((store, key))

    def on_with(self, manager: Value, span: Location) -> None:
        self._count_lock(manager, 1)

    def on_with_end(self, manager: Value) -> None:
        self._count_lock(manager, -1)
        if isinstance(manager, Resource):
            self.state.write(manager, _CLOSED, TRUE)

    def _count_lock(self, manager: Value, change: int) -> None:
        """A process-wide lock makes a shared offset safe."""
        child = self.vm.child
        if (
            child
            and isinstance(manager, Instance)
            and self.vm.externals.role_of(manager.cls) == "process-lock"
        ):
            child.of(HandleUse).locks_held += change
