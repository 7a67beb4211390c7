"""Remember what the main process skipped, and say which loaders that leaves in doubt."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import possibilities
from dslint.analysis.core.frames import Frame
from dslint.analysis.core.values import (
    FROM_CUT_OFF,
    MISSING,
    Class,
    External,
    Function,
    Instance,
    Mapping,
    Module,
    Sequence,
    Store,
    Value,
    is_opaque,
)
from dslint.analysis.domains.writes import Accesses
from dslint.analysis.loading.part import Part
from dslint.analysis.loading.sent import MAX_THINGS
from dslint.diagnostic import Location


class CutOffs(Part):
    def prepare(self) -> None:
        self._handed: set[Value] = set()
        """The objects that a skipped call could have changed."""
        self._skipped: set[Location] = set()
        """The functions of which a call was skipped."""
        self._builders: dict[Location, set[Location]] = {}
        """For each loader call, the functions that led to it."""
        self._sites: set[Location] = set()

    def on_skipped_call(self, function: Function | None, arguments: Arguments) -> None:
        if self.vm.worker:
            self.vm.worker.is_cut_off = True
            return
        if function:
            self._skipped.add(function.span)
        for value in arguments.values():
            self._handed.update(
                item for item in possibilities(value) if isinstance(item, (Instance, Sequence, Mapping))
            )

    def loader_built(self, site: Location) -> None:
        builders = self._builders.setdefault(site, set())
        frame: Frame | None = self.vm.frame
        while frame:
            if frame.function:
                builders.add(frame.function.span)
            frame = frame.caller

    def start_skipped(self, site: Location) -> None:
        self._sites.add(site)

    def hides_a_start(self, site: Location) -> bool:
        """Whether this loader call may also run with something that was never looked at."""
        return site in self._sites or not self._skipped.isdisjoint(self._builders.get(site, ()))

    def hides_contents(self, roots: Iterable[Value], held: Iterable[Value], worker: Accesses) -> bool:
        """Whether skipped code could have changed what is sent, or what the worker read."""
        objects = list(held)
        if len(objects) >= MAX_THINGS or not self._handed.isdisjoint(objects):
            return True
        if self._skipped and any(self._may_be_set_unseen(*place) for place in worker.reads):
            return True
        if any(
            isinstance(item, Instance) and item.is_unread and isinstance(item.cls, Class) for item in objects
        ):
            return True
        values = [*roots, *(store.slots.get(key, MISSING) for store, key in worker.reads)]
        values += [value for item in objects if isinstance(item, Store) for value in item.slots.values()]
        return any(
            item.taint & FROM_CUT_OFF and is_opaque(item) and not item.is_number
            for value in values
            if value.taint & FROM_CUT_OFF
            for item in possibilities(value)
        )

    def _may_be_set_unseen(self, store: Store, key: Hashable) -> bool:
        """Whether it is a global that a function changes, and none was seen to."""
        if not isinstance(store, Module) or not store.path or not isinstance(key, str):
            return False
        value, write = store.slots.get(key), store.writes.get(key)
        if value is None or (write and write.function):
            return False
        if isinstance(self.vm.names.force(value), (Function, Class, Module, External)):
            return False
        entered = {span[:3] for span in self.vm.calls.entered}
        return not entered.issuperset(self.vm.program.changers(store.path, key))
