"""Changes that one process makes after the workers start, and that the other looks for in its own copy."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from dslint.analysis.core.choices import is_same, possibilities
from dslint.analysis.core.values import (
    MISSING,
    NONE,
    Const,
    Guard,
    Instance,
    Mapping,
    Store,
    Unknown,
    Value,
    tick,
)
from dslint.analysis.domains.writes import Accesses, Slot
from dslint.analysis.loading.part import Part
from dslint.analysis.records import LoaderRecord, LostWrite, StaleWrite
from dslint.diagnostic import Location


class Change(NamedTuple):
    """The main process sets an attribute."""

    when: int
    span: Location
    value: Value
    path: Guard


class Copy(NamedTuple):
    """What a loader's workers read, as it was when they first started."""

    record: LoaderRecord
    reads: dict[Slot, Location]
    values: dict[Slot, Value]
    since: int
    path: Guard


class Staleness(Part):
    def prepare(self) -> None:
        self.lost: dict[Location, tuple[LoaderRecord, LostWrite]] = {}
        self.stale: dict[Location, StaleWrite] = {}
        self._watched: dict[Slot | Value, tuple[LoaderRecord, LostWrite, Accesses]] = {}
        self._changes: dict[Slot, list[Change]] = {}
        self._shuffles: dict[Value, list[Change]] = {}
        self._copies: dict[Instance, Copy] = {}
        self._during_batches: list[tuple[Instance, Slot, Location]] = []

    def on_write(self, store: Store, key: Hashable, value: Value, span: Location) -> None:
        vm = self.vm
        if vm.child:
            return
        if self._watched:
            self._watched.pop((store, key), None)
        old = store.slots.get(key, MISSING)
        if old is MISSING and isinstance(store, Instance) and isinstance(key, str):
            old = vm.attributes.in_lineage(store.lineage, key)
        if old is MISSING or not _is_setting(store, key) or vm.statements.is_updating_in_place:
            return
        if not is_same(old, value):
            self._changes.setdefault((store, key), []).append(Change(tick(), span, value, self.state.path))
            for loader in vm.loaders.being_fed:
                if loader in self._copies and (store, key) in self._copies[loader].reads:
                    self._during_batches.append((loader, (store, key), span))

    def shuffle(self, items: Value, span: Location) -> None:
        """The main process puts a container in a new order."""
        self._shuffles.setdefault(items, []).append(Change(tick(), span, Unknown(), self.state.path))

    def on_read(self, store: Store, key: Hashable, value: Value, span: Location) -> None:
        if not self._watched or self.vm.child:
            return
        watched = self._watched.get((store, key)) or self._watched.get(value)
        function = self.vm.frame.function
        if watched and not (function and (function.span in watched[2].entered or function.name == "__len__")):
            record, write, _ = watched
            self.lost.setdefault(write.span, (record, write._replace(read=span)))

    def started(
        self, loader: Instance, record: LoaderRecord, worker: Accesses, *, is_next_round: bool
    ) -> None:
        """Workers have started: watch for what they wrote being read, and what they read being changed."""
        for target, write in worker.accumulated.items():
            if write.kind == "total":
                self._watched[target] = record, write, worker
        reads = {place: span for place, span in worker.reads.items() if _is_setting(*place)}
        # What a worker sets up for itself, if it finds `None`, it does not need from the main process.
        for place in worker.written.intersection(reads):
            if NONE in possibilities(self.state.read(*place)):
                del reads[place]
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
                differs = not is_next_round and not is_same(copy.values[place], self.state.read(*place))
                if change.when > copy.since and (varies or differs):
                    found = StaleWrite(str(place[1]), change.span, read, copy.record, during_epoch=False)
                    self.stale.setdefault(change.span, found)

    def finished_feeding(self, loaders: list[Instance]) -> None:
        for loader, place, span in [entry for entry in self._during_batches if entry[0] in loaders]:
            copy = self._copies[loader]
            if not is_same(copy.values[place], self.state.read(*place)):
                self.stale.setdefault(
                    span, StaleWrite(str(place[1]), span, copy.reads[place], copy.record, during_epoch=True)
                )
        self._during_batches = [entry for entry in self._during_batches if entry[0] not in loaders]


def _is_setting(store: Store, key: Hashable) -> bool:
    return isinstance(store, Instance) or (isinstance(store, Mapping) and isinstance(key, str))
