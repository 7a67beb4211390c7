"""A process that the main one starts, and what each domain saw in it."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, TypeVar

from dslint.analysis.core.values import tick


class Notes:
    """What one domain saw in one child process."""

    @property
    def phase(self) -> Hashable:
        """What has happened so far that changes the meaning of later events. False while nothing has."""
        return None


N = TypeVar("N", bound=Notes)


class ChildProcess:
    def __init__(self, depth: int) -> None:
        self.depth = depth
        """How many calls of the main process lie below its first one."""
        self.began = tick()
        self._notes: dict[type[Notes], Any] = {}

    def of(self, kind: type[N]) -> N:
        notes: N | None = self._notes.get(kind)
        if notes is None:
            notes = self._notes[kind] = kind()
        return notes

    @property
    def phase(self) -> Hashable:
        return frozenset((kind, phase) for kind, notes in self._notes.items() if (phase := notes.phase))
