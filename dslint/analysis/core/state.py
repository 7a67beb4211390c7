"""The heap and the path condition. Branches run one after another, are undone, and are merged."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeAlias, TypeVar

from dslint.analysis.core.choices import choose, conflicts, narrow
from dslint.analysis.core.values import (
    ALWAYS,
    MISSING,
    UNDER_MAIN_GUARD,
    Choice,
    Guard,
    Store,
    Unknown,
    Value,
    tick,
)

T = TypeVar("T")
Changes: TypeAlias = dict[tuple[Store, Hashable], Value]


class State:
    def __init__(self) -> None:
        self.path: Guard = ALWAYS
        self.process = Store()
        """Settings of the whole process, such as its start method."""
        self._overwritten: Changes = {}
        self._branch_began = 0
        self._outside_branches: list[int] = []
        """Starts and ends of the periods in which code ran outside all branches."""
        self.watched: Changes | None = None
        """What each slot first held, of those written in objects older than `watched_since`."""
        self.watched_since = 0
        self.oldest_written = 0
        """While writes are watched, this falls to the birth of each object that is written."""

    @property
    def main_only(self) -> bool:
        """Whether a process that merely imports the script would skip the code being run."""
        return UNDER_MAIN_GUARD in self.path

    def read(self, store: Store, key: Hashable) -> Value:
        value = store.slots.get(key, MISSING)
        return narrow(value, self.path) if type(value) is Choice else value

    def write(self, store: Store, key: Hashable, value: Value) -> None:
        born, periods = store.born, self._outside_branches
        if periods and born < periods[-1] and bisect_right(periods, born) % 2:
            born = 0
        if born < self._branch_began and (store, key) not in self._overwritten:
            self._overwritten[store, key] = store.slots.get(key, MISSING)
        if self.watched is not None:
            if born < self.oldest_written:
                self.oldest_written = born
            if born < self.watched_since:
                self.watched.setdefault((store, key), store.slots.get(key, MISSING))
        if value is MISSING:
            store.slots.pop(key, None)
        else:
            store.slots[key] = value

    def predates(self, store: Store, moment: int) -> bool:
        return store.born < moment or bool(bisect_right(self._outside_branches, store.born) % 2)

    def attempt(self, guard: Guard, action: Callable[[], T]) -> tuple[T, Changes]:
        """Run `action` where `guard` holds, then take back what it wrote and return that too."""
        outer = self.path, self._overwritten, self._branch_began
        changes: Changes = {}
        self.path, self._overwritten, self._branch_began = self.path | guard, changes, tick()
        try:
            return action(), changes
        finally:
            for place, old in changes.items():
                store, key = place
                changes[place] = store.slots.get(key, MISSING)
                if old is MISSING:
                    store.slots.pop(key, None)
                else:
                    store.slots[key] = old
            self.path, self._overwritten, self._branch_began = outer

    def merge(self, arms: Sequence[tuple[Guard, Changes]]) -> None:
        """Apply the changes of branches of which exactly one ran."""
        if len(arms) == 1:
            for (store, key), value in arms[0][1].items():
                self.write(store, key, value)
            return
        places: Changes = {}
        for _, changes in arms:
            places |= changes
        for place in places:
            store, key = place
            old = store.slots.get(key, MISSING)
            self.write(store, key, choose([(guard, changes.get(place, old)) for guard, changes in arms]))

    def split(self, arms: Sequence[tuple[Guard, Callable[[], Value]]]) -> Value:
        """Run the alternatives that this path allows, and merge their effects and results."""
        path = self.path
        live = [arm for arm in arms if not conflicts(arm[0], path)]
        if len(live) == 1:
            guard, action = live[0]
            outer, self.path = self.path, self.path | guard
            try:
                result = action()
            finally:
                self.path = outer
            return result if len(arms) > 1 or guard <= outer else choose([(guard, result)])
        results, effects, has_effects = [], [], False
        for guard, action in live:
            result, changes = self.attempt(guard, action)
            results.append((guard, result))
            effects.append((guard, changes))
            has_effects = has_effects or bool(changes)
        if has_effects:
            self.merge(effects)
        return choose(results)

    def each(self, value: Value, action: Callable[[Value], Value]) -> Value:
        """Apply `action` to each thing that `value` may be."""
        if type(value) is not Choice:
            return action(value)
        result = self.split(
            [(guard, partial(action, item)) for guard, item in value.options if item is not MISSING]
        )
        return Unknown(value.taint) if result is MISSING else result

    @contextmanager
    def outside_branches(self, *, main_only: bool) -> Iterator[None]:
        """Run code that really ran earlier, such as an import: no branch around it can undo it."""
        outer = self.path, self._overwritten, self._branch_began
        self.path = frozenset({UNDER_MAIN_GUARD}) if main_only else ALWAYS
        self._overwritten, self._branch_began = {}, 0
        watched, self.watched = self.watched, None
        began = tick()
        try:
            yield
        finally:
            self.path, self._overwritten, self._branch_began = outer
            self.watched = watched
            self._outside_branches[bisect_right(self._outside_branches, began) :] = began, tick()
