"""Whether what an iterable dataset yields depends on which worker runs it."""

from __future__ import annotations

from dslint.analysis.records import Unsharded
from dslint.analysis.values import (
    FROM_FOREIGN_STREAM,
    FROM_FRESH_SEED,
    FROM_WORKER_ID,
    Const,
    Sequence,
    Stream,
    Value,
)
from dslint.diagnostic import Location

_PER_WORKER = FROM_WORKER_ID | FROM_FRESH_SEED


class Sharding:
    """What one run of worker code did with its identity."""

    def __init__(self) -> None:
        self.stream: tuple[str, Location] | None = None
        """The outermost iterable dataset: its name and its `__iter__`."""
        self.is_endless = False
        self.has_unseen_source = False
        self._taint = 0
        self._walks_data = False
        self._counts = False
        self._shuffled: dict[Value, Location] = {}
        self._walked_shuffle: Location | None = None
        self._split_shuffle: Location | None = None

    @property
    def uses_worker(self) -> bool:
        return bool(self._taint & FROM_WORKER_ID)

    @property
    def progress(self) -> tuple[bool, int, bool]:
        """What has happened so far that changes the meaning of later events."""
        return self.uses_worker, len(self._shuffled), self._walked_shuffle is None

    def steered(self, by: int) -> None:
        """A branch, or code that is not followed, depends on values with this taint."""
        self._taint |= by & _PER_WORKER
        if by & FROM_WORKER_ID:
            self._split_shuffle = self._split_shuffle or self._walked_shuffle

    def yielded(self, value: Value) -> None:
        self._taint |= value.taint

    def iterated(self, source: Value) -> None:
        self._taint |= source.taint & _PER_WORKER
        if isinstance(source, Stream):
            for held in source.holds:
                self.picked(held, source)
        elif isinstance(source, Sequence) and source.kind == "range":
            self._counts = True
        elif isinstance(source, Const):
            self.has_unseen_source = True  # a `None` that stands in for a required argument
        else:
            self._walks_data = True
            self._walked_shuffle = self._walked_shuffle or self._shuffled.get(source)

    def picked(self, source: Value, key: Value) -> None:
        self._taint |= key.taint & _PER_WORKER
        if key.taint & FROM_WORKER_ID:
            self._split_shuffle = self._split_shuffle or self._shuffled.get(source)

    def shuffled(self, value: Value, span: Location) -> None:
        """Each worker puts `value` in an order of its own."""
        if not value.taint & FROM_WORKER_ID and not self.uses_worker:
            self._shuffled[value] = span

    def fault(self) -> Unsharded | None:
        if self.stream is None or self.has_unseen_source:
            return None
        if self.uses_worker:
            return (
                Unsharded(*self.stream, self._split_shuffle)
                if self._split_shuffle and not self.is_endless
                else None
            )
        is_random = self._taint & FROM_FRESH_SEED or self._shuffled
        is_drawn = is_random and (self.is_endless or not self._walks_data)
        if is_drawn or self._taint & FROM_FOREIGN_STREAM or not (self._walks_data or self._counts):
            return None
        return Unsharded(*self.stream, None)
