"""Read the same batches again and again in one process, each time under the same seeds."""

from __future__ import annotations

import itertools
import math
import time
from typing import Any, NamedTuple

from . import channel, fields, frames, randomness, stand_in
from .epochs import Batch, is_iterable
from .overwrites import Role, roles
from .stand_in import Turn
from .stored import Change, Stored, digest

ROUNDS = 3
"""Two show a change, and the third whether it goes on."""
_OWN_BATCHES = 16


class Rounds(NamedTuple):
    indices: list[Any]
    readings: list[list[Batch]]
    error: str = ""
    """What ended a round after the first."""


class Overwrite(NamedTuple):
    """Stored data that a reading changed, and the fields that the next reading gets otherwise for it."""

    path: str
    is_shared: bool
    fields: set[str]


class Explanation(NamedTuple):
    backwards: list[Batch]
    """The process's first reading, which took a map-style dataset's batches in reverse."""
    overwrites: dict[Role, Overwrite]
    repeatable: set[str]
    """The fields that came out as before once all changes were undone."""
    in_any_order: set[str]
    """Those that also came out so when read in reverse."""
    is_blind: bool
    """No change was seen, and not all stored data was watched."""


class _Rereader:
    def __init__(self, loader: Any, turn: Turn) -> None:
        self._loader, self._reader = loader, stand_in.begin(loader, turn)
        self.indices = turn.laps[0].indices or list(itertools.islice(loader._index_sampler, _OWN_BATCHES))

    def read(self, *, seed: int = 0, backwards: bool = False, seconds: float = math.inf) -> list[Batch]:
        generators = [generator for _, generator in self._reader.named_generators()]
        is_stream, deadline = is_iterable(self._loader), time.monotonic() + seconds
        step = -1 if backwards and not is_stream else 1
        randomness.reseed(generators, seed)
        fetcher, batches = stand_in.fetcher_of(self._loader), []
        for at, indices in list(enumerate(self.indices))[::step]:
            if not is_stream:
                randomness.reseed(generators, randomness.seed_of((seed, at)))
            try:
                batches.append(fields.take_apart(fetcher.fetch(indices)))
            except StopIteration:
                if not is_stream:
                    raise
                break
            channel.progress()
            if time.monotonic() > deadline and len(batches) > 1:
                break
        return batches[::step]


def read_rounds(loader: Any, turn: Turn) -> Rounds:
    """Each round has the batches that the first had time for."""
    reader = _Rereader(loader, turn)
    readings = [reader.read(seconds=turn.seconds)]
    reader.indices = reader.indices[: len(readings[0])]
    try:
        readings += [reader.read() for _ in range(ROUNDS - 1)]
    except Exception as error:
        return Rounds(reader.indices, readings, frames.describe(error))
    return Rounds(reader.indices, readings)


def differing(one: list[Batch], other: list[Batch]) -> set[str]:
    return {
        path
        for first, second in zip(one, other)
        for path in {**first, **second}
        if path not in first or not first[path].equals(second.get(path))
    }


def explain(loader: Any, turn: Turn, *, warms_up: bool) -> Explanation:
    """Undo what a reading changed, all of it and then all but the samples, and see which fields come back.

    With `warms_up`, the data is copied only after a first reading, so that what that cached is watched too.
    """
    reader = _Rereader(loader, turn)
    backwards = reader.read(backwards=True) if warms_up else []
    stored = Stored(stand_in.sent_by(loader))
    first = reader.read()
    changes = stored.changes()
    is_blind = not changes and not stored.is_complete
    if not changes or (is_iterable(loader) and not any(roles(changes, set(), is_stream=True))):
        return Explanation(backwards, {}, set(), set(), is_blind)

    def read_after_undoing(kept: list[Change], **options: Any) -> list[Batch]:
        for change in stored.changes():
            change.put(change.old)
        for change in kept:
            change.put(change.new)
        return reader.read(**options)

    outcomes = _outcomes(changes)
    repeatable = {path for batch in first for path in batch} - differing(first, read_after_undoing([]))
    in_any_order = repeatable - differing(first, read_after_undoing([], backwards=True))
    read_after_undoing([], seed=1)
    random = {pattern for pattern, _, _ in outcomes ^ _outcomes(stored.changes())}
    found = roles(changes, random, is_stream=is_iterable(loader))
    overwrites = {}
    for role in sorted(set(found) - {Role.STATE}):
        kept = [change for change, own in zip(changes, found) if own >= role]
        affected = repeatable & differing(first, read_after_undoing(kept))
        named = next((change for change in kept if change.is_shared), kept[0])
        overwrites[role] = Overwrite(named.place.path, named.is_shared, affected)
    return Explanation(backwards, overwrites, repeatable, in_any_order, is_blind)


def _outcomes(changes: list[Change]) -> set[tuple[str, str, str]]:
    return {(change.place.pattern, change.place.path, repr(digest(change.new))) for change in changes}
