"""What happens to files between a handle's opening and the last workers, who might open it again."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import is_simple, possibilities
from dslint.analysis.core.frames import Frame
from dslint.analysis.core.values import (
    FROM_LOOP,
    Const,
    External,
    Instance,
    Member,
    Value,
    tick,
)
from dslint.analysis.domains.domain import Domain
from dslint.analysis.domains.resources import Resource
from dslint.analysis.language.machine import Machine
from dslint.analysis.language.operators import pieces_of
from dslint.analysis.records import Obstacle, ObstacleKind, Opening
from dslint.diagnostic import Location


class _Opened(NamedTuple):
    call: str
    handle: Resource
    path: Value
    when: int
    loops: frozenset[int]
    owners: tuple[Instance, ...]
    obstacle: ObstacleKind | None


class _Change(NamedTuple):
    kind: ObstacleKind
    path: Value | None
    """None where it may affect any file."""
    span: Location
    when: int
    loops: frozenset[int]


class _Temporary(NamedTuple):
    """A file, a folder or a working directory that lasts as long as an object or its `with` block."""

    kind: ObstacleKind
    span: Location
    frame: Frame
    when: int


class FileHistory(Domain):
    def __init__(self, vm: Machine) -> None:
        super().__init__(vm)
        self._accesses: dict[Value, set[tuple[str, Location]]] = {}
        """For each object whose methods led to an opening, where its attributes were read or set."""
        self.has_links = False
        self._opened: list[_Opened] = []
        self._changes: list[_Change] = []
        self._temporaries: dict[Value, _Temporary] = {}
        self._entered: set[Value] = set()
        self._last_read = 0

    def opened(self, call: str, handle: Resource, path: Value, arguments: Arguments) -> None:
        obstacle = self._obstacle(handle, path, arguments)
        if obstacle == "may-write":
            self.changed("overwritten", path, handle.trail[-1])
        if self.worker:
            return
        if self.tables.calls.get(call) == "temporary-path" and not _is_false(arguments.named.get("delete")):
            self.make_temporary("temporary", handle, handle.trail[-1])
        owners = tuple(frame.receiver for frame in self._stack() if isinstance(frame.receiver, Instance))
        for owner in owners:
            self._accesses.setdefault(owner, set())
        self._opened.append(_Opened(call, handle, path, tick(), frozenset(self.vm.loops), owners, obstacle))

    def _obstacle(self, handle: Resource, path: Value, arguments: Arguments) -> ObstacleKind | None:
        reopening = self.tables.reopening.get(handle.kind.id)
        if reopening is None:
            return "may-write" if handle.kind.when and handle.kind.when.argument == "mode" else "kind"
        if mode := reopening.mode:
            given = arguments.get(mode.position, mode.argument)
            reads = [isinstance(item, Const) and item.value in mode.values for item in possibilities(given)]
            if not all(reads) or (mode.required and not reads):
                return "may-write"
        values = [item for value in arguments.values() for item in possibilities(value)]
        if not all(is_simple(item) or isinstance(item, External) or _is_name(item) for item in values):
            return "argument"
        is_private = any(pieces_of(item)[0] in ("", ":memory:") for item in possibilities(path))
        return "in-memory" if is_private else None

    def changed(self, kind: ObstacleKind, path: Value | None, span: Location) -> None:
        self._changes.append(_Change(kind, path, span, tick(), frozenset(self.vm.loops)))

    def make_temporary(self, kind: ObstacleKind, folder: Value, span: Location) -> None:
        self._temporaries[folder] = _Temporary(kind, span, self.vm.frame, tick())

    def on_access(self, owner: Instance, name: str, span: Location) -> None:
        if owner in self._accesses:
            self._accesses[owner].add((name, span))

    def on_with(self, manager: Value, span: Location) -> None:
        self._entered.add(manager)

    def on_with_end(self, manager: Value) -> None:
        self._entered.discard(manager)
        if manager in self._temporaries:
            self._expire(manager)

    def _expire(self, folder: Value) -> None:
        made = self._temporaries.pop(folder)
        # Only what was opened since it was made can lie in it.
        if any(opened.when > made.when for opened in self._opened):
            self.changed(made.kind, None, made.span)

    def cleans_up(self, folder: Value, span: Location) -> None:
        if folder in self._temporaries:
            self._temporaries[folder] = self._temporaries[folder]._replace(span=span)
            self._expire(folder)

    def workers_read(self) -> None:
        """Workers start, or are still running."""
        stack = list(self._stack())
        for folder, made in list(self._temporaries.items()):
            scope = made.frame.scope
            is_running = scope is made.frame.module or any(frame.scope is scope for frame in stack)
            is_named = any(folder in possibilities(value) for value in scope.slots.values())
            if folder not in self._entered and not (is_running and is_named):
                self._expire(folder)  # Python removes it with its last reference.
        self._last_read = tick()

    def _stack(self) -> Iterator[Frame]:
        frame: Frame | None = self.vm.frame
        while frame:
            yield frame
            frame = frame.caller

    def openings(self, spans: set[Location]) -> Iterator[Opening]:
        """A record of each time that the calls at these places ran."""
        seen = tuple(dict.fromkeys(change.span for change in self._changes))
        for opened in self._opened:
            trail = opened.handle.trail
            if trail[-1] in spans:
                own = [Obstacle(opened.obstacle, trail[-1])] if opened.obstacle else []
                later = (Obstacle(c.kind, c.span) for c in self._changes if self._affects(c, opened))
                accesses = tuple(
                    sorted({each for o in opened.owners for each in self._accesses[o]}, key=repr)
                )
                obstacle = next(iter(own), None) or next(later, None)
                yield Opening(opened.call, opened.handle.kind.id, trail, obstacle, accesses, seen)

    def _affects(self, change: _Change, opened: _Opened) -> bool:
        # A loop is run once for all its rounds, so its next round follows the opening.
        is_next_round = change.loops & opened.loops and not opened.path.taint & FROM_LOOP
        if change.when > self._last_read or (change.when < opened.when and not is_next_round):
            return False
        if change.path is None:
            return True
        pairs = [(one, other) for one in possibilities(change.path) for other in possibilities(opened.path)]
        if change.kind == "overwritten":
            return any(_look_alike(*pair) for pair in pairs)
        if change.kind == "command":
            return any(_names(*pair) for pair in pairs)
        return self.has_links or not all(_are_apart(*pair) for pair in pairs)


def _is_false(value: Value | None) -> bool:
    return isinstance(value, Const) and value.value is False


def _is_name(value: Value) -> bool:
    """Whether it is another handle's path, or some such plain attribute."""
    whole = value.receiver if isinstance(value, Member) else None
    return isinstance(value, Member) and isinstance(whole, Resource) and value.name in whole.kind.plain


def _file_name(path: Value) -> tuple[str, bool]:
    """The known end of the path's last part, and whether that is all of the part."""
    *before, last = pieces_of(path)
    end = (last or "").replace("\\", "/").rstrip("/")
    return end.rpartition("/")[2], bool(end) and ("/" in end or not before)


def _look_alike(one: Value, other: Value) -> bool:
    return one is other or (pieces_of(one) == pieces_of(other) and _file_name(one)[1])


def _names(command: Value, path: Value) -> bool:
    """Whether a shell command may mention the file."""
    words = [command] if is_simple(command) else list(getattr(command, "slots", {}).values())
    pieces, name = [piece for word in words for piece in pieces_of(word)], _file_name(path)[0]
    return any(piece is None or not name or name in piece for piece in pieces)


def _are_apart(changed: Value, opened: Value) -> bool:
    """Whether `changed` is neither the opened file nor a folder above it."""
    (name, is_whole), (own, is_own_whole) = _file_name(changed), _file_name(opened)
    known = "".join(piece or "\0" for piece in pieces_of(opened)).replace("\\", "/")
    if not name.strip(".") or not own or f"{name}/" in known:
        return False
    may_be_unknown_folder = "\0" in known and not os.path.splitext(f"x{name}")[1]
    may_be_same = (name.endswith(own) and not is_own_whole) or (own.endswith(name) and not is_whole)
    return not (may_be_unknown_folder or may_be_same or name == own)
