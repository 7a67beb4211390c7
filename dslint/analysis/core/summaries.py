"""Reuse the result of a call that repeats an earlier one, while a sample is being fetched.

A call repeats another if its arguments have the same signature, so does all that was written to shared
objects, and the earlier call changed neither. What the earlier call did is already on record.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import choose, narrow
from dslint.analysis.core.signatures import Signer
from dslint.analysis.core.state import State
from dslint.analysis.core.values import (
    MISSING,
    Choice,
    Const,
    Guard,
    Instance,
    Mapping,
    Sequence,
    Store,
    Unknown,
    Value,
    tick,
)

EXACT_PATHS = 2
"""After this many runs under different conditions, a call is run under those that they have in common."""


class Summary(NamedTuple):
    path: Guard
    began: int
    inputs: list[Store]
    result: Value


class Summaries:
    def __init__(self, state: State, phase: Callable[[], Hashable]) -> None:
        """`phase` tells whatever else a call's meaning depends on."""
        self.state = state
        self._phase = phase
        self._known: dict[Hashable, list[Summary]] = {}
        self._running: set[Hashable] = set()

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Summaries made inside are valid only there. Objects that exist already are the shared ones."""
        state = self.state
        outer = self._known, self._running, state.watched, state.watched_since
        self._known, self._running, state.watched, state.watched_since = {}, set(), {}, tick()
        try:
            yield
        finally:
            self._known, self._running, state.watched, state.watched_since = outer

    def is_shared(self, store: Store) -> bool:
        return self.state.predates(store, self.state.watched_since)

    def _key(self, callee: Value, arguments: Arguments) -> tuple[tuple[Hashable, ...], list[Store]]:
        signer = Signer(self.is_shared, self.state.path)
        call = signer.sign(callee), signer.arguments(arguments)
        written = tuple(
            (store, slot, signer.sign(now))
            for (store, slot), first in (self.state.watched or {}).items()
            if (now := store.slots.get(slot, MISSING)) is not first
        )
        return (call, written, self._phase()), list(signer.objects)

    def call(
        self,
        callee: Value,
        arguments: Arguments,
        run: Callable[[], Value | None],
        *,
        despite_writes: bool = False,
    ) -> Value | None:
        """The result of `run`, or of the call that it repeats. None if there is none to be had.

        `despite_writes` is for a pass over a stream, which only moves that stream's own buffers on.
        """
        state = self.state
        if state.watched is None:
            return run()
        key, inputs = ((callee, self._phase()), []) if despite_writes else self._key(callee, arguments)
        if key in self._running:
            return None  # a recursion that brings nothing new
        earlier, path = self._known.setdefault(key, []), state.path
        for summary in earlier:
            if summary.path <= path:
                twins: dict[Value, Value] = dict(zip(summary.inputs, inputs, strict=True))
                return narrow(_renewed(summary.result, summary.began, twins), path)
        if len(earlier) >= EXACT_PATHS:
            state.path = path & earlier[-1].path
        began, widened = tick(), state.path
        self._running.add(key)
        oldest, state.oldest_written = state.oldest_written, began
        try:
            result = run()
        finally:
            self._running.discard(key)
            state.path = path
            has_written, state.oldest_written = (
                state.oldest_written < began,
                min(oldest, state.oldest_written),
            )
        if result is None:
            return None
        is_settled = (despite_writes or not has_written) and self._phase() == key[-1]
        if is_settled or self._key(callee, arguments)[0] == key:
            # The caller may go on to change the result, so the summary keeps a copy.
            kept = _renewed(result, began, {item: item for item in inputs})
            earlier.append(Summary(widened, began, inputs, kept))
        return result


def _renewed(value: Value, began: int, twins: dict[Value, Value]) -> Value:
    """`value` with new objects and conditions in place of those that were made since `began`."""
    if type(value) is Const:
        return value
    if value in twins:
        return twins[value]
    if type(value) is Choice:
        return choose(
            (frozenset(atom for atom in guard if abs(atom) < began), _renewed(item, began, twins))
            for guard, item in value.options
        )
    if not isinstance(value, (Unknown, Sequence, Mapping, Instance)) or value.born < began:
        return value
    twin = twins[value] = object.__new__(type(value))  # `copy` takes five times as long
    vars(twin).update(vars(value))
    twin.born, twin.writes = tick(), dict(value.writes)
    twin.slots = {key: _renewed(held, began, twins) for key, held in value.slots.items()}
    if isinstance(twin, Unknown):
        twin.atom, twin.answers = twin.born, {}
    elif isinstance(twin, Mapping) and isinstance(home := _renewed(twin.home, began, twins), Store):
        twin.home = home
    return twin
