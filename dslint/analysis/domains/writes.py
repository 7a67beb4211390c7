"""What a worker reads and writes of the state that it shares with the main process, or only seems to."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cache, partial
from typing import TypeAlias

from dslint.analysis.core.choices import possibilities
from dslint.analysis.core.process import Notes
from dslint.analysis.core.values import (
    MISSING,
    Class,
    Function,
    Instance,
    Mapping,
    Module,
    Sequence,
    Store,
    Unknown,
    Value,
)
from dslint.analysis.domains.domain import Domain
from dslint.analysis.domains.resources import Resource
from dslint.analysis.language.classes import is_local
from dslint.analysis.records import LostWrite, MissingGlobal
from dslint.diagnostic import Location

Slot: TypeAlias = tuple[Store, Hashable]


class Accesses(Notes):
    def __init__(self) -> None:
        self.entered: set[Location] = set()
        self.reads: dict[Slot, Location] = {}
        """The attributes, keys and globals that the worker read before it wrote them."""
        self.written: set[Slot] = set()
        self.globals: set[Value] = set()
        self.accumulated: dict[Slot | Value, LostWrite] = {}


class Writes(Domain):
    def on_call(self, function: Function) -> None:
        if child := self.vm.child:
            child.of(Accesses).entered.add(function.node.span)

    def on_write(self, store: Store, key: Hashable, value: Value, span: Location) -> None:
        if child := self.vm.child:
            seen = child.of(Accesses)
            seen.written.add((store, key))
            # A new value that is worked out from the old one is meant to last, unlike a lazy one.
            is_data = isinstance(value, (Sequence, Mapping)) or (type(value) is Unknown and not value.origin)
            if is_data and isinstance(store, Instance) and (store, key) in seen.reads:
                old = possibilities(store.slots.get(key))
                if old and all(isinstance(item, (Sequence, Mapping)) and item.slots for item in old):
                    self._accumulate((store, key), LostWrite("total", str(key), span))

    def _accumulate(self, place: Slot, write: LostWrite) -> None:
        if self.worker and self.state.predates(place[0], self.worker.began):
            self.worker.of(Accesses).accumulated.setdefault(place, write)

    def on_read(self, store: Store, key: Hashable, value: Value, span: Location) -> None:
        if (child := self.vm.child) and (store, key) not in (seen := child.of(Accesses)).written:
            seen.reads.setdefault((store, key), span)
            if isinstance(store, (Module, Class)) or store in seen.globals:
                seen.globals.update(item for item in possibilities(value) if isinstance(item, Store))

    def on_accumulate(self, target: Slot | Value, name: str, span: Location) -> None:
        worker = self.worker
        store = target[0] if isinstance(target, tuple) else target
        if worker and isinstance(store, Store) and self.state.predates(store, worker.began):
            function = self.vm.frame.function
            is_per_pass = function is not None and function.name == "__iter__" and not self.vm.loops
            kind = "pass-counter" if is_per_pass and isinstance(store, Instance) else "total"
            worker.of(Accesses).accumulated.setdefault(target, LostWrite(kind, name, span))

    def on_set_item(self, container: Value, key: Value, value: Value, span: Location) -> None:
        """What a worker stores under the sample's index is a cache of samples."""
        worker = self.worker
        is_by_index = (
            isinstance(key, Unknown)
            and (key.is_index or key.names_sample)
            and not isinstance(value, Resource)
        )
        if (
            worker
            and is_by_index
            and isinstance(container, (Sequence, Mapping))
            and self.state.predates(container, worker.began)
        ):
            worker.of(Accesses).accumulated.setdefault(container, LostWrite("cache", "", span))

    def missing_globals(self, worker: Accesses, sent: set[Value]) -> Iterator[MissingGlobal]:
        """What the worker read that a spawned one, which imports the modules afresh, would not find."""
        rewritten = {store for store, _ in worker.written if not isinstance(store, Module)}
        imported = cache(partial(self._imported, worker))
        for (store, key), span in worker.reads.items():
            write = store.writes.get(key)
            if (
                not write
                or not write.main_only
                or write.function in worker.entered
                or not isinstance(key, str)
            ):
                continue
            home = store.module if isinstance(store, Class) else store
            if isinstance(home, Module) and home.is_notebook:
                continue
            if isinstance(store, Module):
                is_cache = write.had_default and (store, key) in worker.written
                if not is_cache:
                    yield MissingGlobal(key, span, write.span, write.had_default)
            elif isinstance(store, Class):
                if not store.main_only and not is_local(store):
                    yield MissingGlobal(f"{store.name}.{key}", span, write.span, write.had_default)
            elif (
                store in worker.globals
                and store not in sent
                and store not in rewritten
                and store in imported()
            ):
                yield MissingGlobal(key, span, write.span, has_default=True)

    def _imported(self, worker: Accesses) -> set[Value]:
        """The objects that the worker reached through variables that an import sets."""
        found: set[Value] = set()
        for store, key in worker.reads:
            write = store.writes.get(key)
            is_root = isinstance(store, Module) and not store.is_notebook
            if (is_root or store in found) and not (write and write.main_only):
                found.update(possibilities(self.vm.names.force(store.slots.get(key, MISSING))))
        return found
