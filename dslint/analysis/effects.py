"""State that one process changes and another reads. Each process has a copy of its own."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cache, partial
from typing import NamedTuple

from dslint.analysis.choices import possibilities
from dslint.analysis.frames import Worker
from dslint.analysis.language.classes import is_local
from dslint.analysis.part import Part
from dslint.analysis.records import LoaderRecord, LostWrite, MissingGlobal, StaleWrite
from dslint.analysis.values import (
    FROM_LOOP,
    MISSING,
    Class,
    Const,
    Guard,
    Instance,
    Lazy,
    Mapping,
    Module,
    Resource,
    Sequence,
    Store,
    Unknown,
    Value,
    Write,
    number,
    tick,
)
from dslint.diagnostic import Location

Place = tuple[Store, Hashable]


class Change(NamedTuple):
    """The main process sets an attribute."""

    when: int
    span: Location
    value: Value
    path: Guard


class Copy(NamedTuple):
    """What a loader's workers read, as it was when they first started."""

    record: LoaderRecord
    reads: dict[Place, Location]
    values: dict[Place, Value]
    since: int
    path: Guard


class Effects(Part):
    def prepare(self) -> None:
        self.is_importing = False
        """The code being run would run in a spawned worker too, when it imports the same module."""
        self.is_updating_in_place = False
        self.lost: dict[Location, tuple[LoaderRecord, LostWrite]] = {}
        self.stale: dict[Location, StaleWrite] = {}
        self._watched: dict[Place | Value, tuple[LoaderRecord, LostWrite, Worker]] = {}
        self._changes: dict[Place, list[Change]] = {}
        self._shuffles: dict[Value, list[Change]] = {}
        self._copies: dict[Instance, Copy] = {}
        self._during_batches: list[tuple[Instance, Place, Location]] = []

    def write(self, store: Store, key: Hashable, value: Value, span: Location) -> None:
        """Called before the program's write takes effect."""
        vm = self.vm
        if vm.worker:
            vm.worker.written.add((store, key))
            return
        old = store.slots.get(key, MISSING)
        is_same = _is_same(old, value) or (type(old) is Lazy and type(value) is Lazy)
        earlier = store.writes.get(key)
        if not (is_same and earlier and not earlier.main_only):
            function = vm.frame.function
            is_lost = vm.as_script and self.state.main_only and not self.is_importing
            had_default = earlier is not None and (not earlier.main_only or earlier.had_default)
            store.writes[key] = Write(span, is_lost, had_default, function.span if function else None)
        if self._watched:
            self._watched.pop((store, key), None)
        if _is_setting(store, key) and old is not MISSING and not is_same and not self.is_updating_in_place:
            self._changes.setdefault((store, key), []).append(Change(tick(), span, value, self.state.path))
            for loader in vm.loaders.being_fed:
                if loader in self._copies and (store, key) in self._copies[loader].reads:
                    self._during_batches.append((loader, (store, key), span))

    def shuffle(self, items: Value, span: Location) -> None:
        """The main process puts a container in a new order."""
        self._shuffles.setdefault(items, []).append(Change(tick(), span, Unknown(), self.state.path))

    def read(self, store: Store, key: Hashable, value: Value, span: Location) -> Value:
        worker = self.vm.worker
        if worker is None:
            if self._watched:
                self._read_in_main((store, key), value, span)
            return value
        place = (store, key)
        if place not in worker.written:
            worker.reads.setdefault(place, span)
            if isinstance(store, (Module, Class)) or store in worker.globals:
                worker.globals.update(item for item in possibilities(value) if isinstance(item, Store))
        if isinstance(key, str) and "epoch" in key and isinstance(value, Const) and type(value.value) is int:
            return number(FROM_LOOP)  # whoever trains sets it, seen or not
        return value

    def _read_in_main(self, place: Place, value: Value, span: Location) -> None:
        watched = self._watched.get(place) or self._watched.get(value)
        function = self.vm.frame.function
        if watched and not (function and (function.span in watched[2].entered or function.name == "__len__")):
            record, write, _ = watched
            self.lost.setdefault(write.span, (record, write._replace(read=span)))

    def accumulate(self, target: Place | Value, name: str, span: Location) -> None:
        """A worker adds to a counter or a collection."""
        worker = self.vm.worker
        store = target[0] if isinstance(target, tuple) else target
        if worker and isinstance(store, Store) and self.state.predates(store, worker.began):
            function = self.vm.frame.function
            is_per_pass = function is not None and function.name == "__iter__" and not self.vm.loops
            kind = "pass-counter" if is_per_pass and isinstance(store, Instance) else "total"
            worker.accumulated.setdefault(target, LostWrite(kind, name, span))

    def cache(self, container: Sequence | Mapping, key: Value, value: Value, span: Location) -> None:
        """A worker stores an item, which is a cache of samples if the key is the sample's index."""
        worker = self.vm.worker
        is_by_index = isinstance(key, Unknown) and key.is_index and not isinstance(value, Resource)
        if worker and is_by_index and self.state.predates(container, worker.began):
            worker.accumulated.setdefault(container, LostWrite("cache", "", span))

    def missing_globals(self, worker: Worker, sent: set[Value]) -> Iterator[MissingGlobal]:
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

    def _imported(self, worker: Worker) -> set[Value]:
        """The objects that the worker reached through variables that an import sets."""
        found: set[Value] = set()
        for store, key in worker.reads:
            write = store.writes.get(key)
            is_root = isinstance(store, Module) and not store.is_notebook
            if (is_root or store in found) and not (write and write.main_only):
                found.update(possibilities(self.vm.names.force(store.slots.get(key, MISSING))))
        return found

    def started(self, loader: Instance, record: LoaderRecord, worker: Worker, *, is_next_round: bool) -> None:
        """Workers have started: watch for what they wrote being read, and what they read being changed."""
        for target, write in worker.accumulated.items():
            if write.kind == "total":
                self._watched[target] = record, write, worker
        reads = {place: span for place, span in worker.reads.items() if _is_setting(*place)}
        # Changing a dataset for another loader, in the middle of an epoch, is meant for that loader.
        self._during_batches = [
            entry for entry in self._during_batches if entry[0] is loader or entry[1] not in reads
        ]
        copy = self._copies.get(loader)
        if copy is None:
            since = next((began for began in self.vm.loops if began > loader.born), tick())
            values = {place: self.state.read(*place) for place in reads}
            self._copies[loader] = Copy(record, reads, values, since, self.state.path)
        elif record.options.persistent and not (is_next_round and loader.born > self.vm.loops[-1]):
            self._check_copy(copy, is_next_round=is_next_round)

    def _check_copy(self, copy: Copy, *, is_next_round: bool) -> None:
        for place, read in copy.reads.items():
            for change in (*self._changes.get(place, ()), *self._shuffles.get(copy.values[place], ())):
                # A constant that is set before every epoch is the same each time.
                varies = not isinstance(change.value, Const) or not change.path <= copy.path
                differs = not is_next_round and not _is_same(copy.values[place], self.state.read(*place))
                if change.when > copy.since and (varies or differs):
                    found = StaleWrite(str(place[1]), change.span, read, copy.record, during_epoch=False)
                    self.stale.setdefault(change.span, found)

    def finished_feeding(self, loaders: list[Instance]) -> None:
        for loader, place, span in [entry for entry in self._during_batches if entry[0] in loaders]:
            copy = self._copies[loader]
            if not _is_same(copy.values[place], self.state.read(*place)):
                self.stale.setdefault(
                    span, StaleWrite(str(place[1]), span, copy.reads[place], copy.record, during_epoch=True)
                )
        self._during_batches = [entry for entry in self._during_batches if entry[0] not in loaders]


def _is_setting(store: Store, key: Hashable) -> bool:
    return isinstance(store, Instance) or (isinstance(store, Mapping) and isinstance(key, str))


def _is_same(one: Value, other: Value) -> bool:
    if one is other:
        return True
    return isinstance(one, Const) and isinstance(other, Const) and one.value == other.value
