"""A shallow picture of what a process holds, to see what it changed."""

from __future__ import annotations

import sys
from collections import deque
from typing import Any, NamedTuple

from . import frames, walk

Snapshot = dict[str, str]
_MAX_OBJECTS = 4_000
_MAX_ITEMS = 20
_SCALARS = (bool, int, float, str, type(None))
_CONTAINERS: tuple[Any, ...] = (dict, list, set, deque)


class Change(NamedTuple):
    path: str
    before: str
    after: str


def roots(sent: dict[str, Any]) -> list[tuple[str, Any]]:
    """What is sent, and what the user's own modules and classes hold, by name."""
    found = list(sent.items())
    for module in list(sys.modules.values()):
        names = dict(walk.attributes(module))
        if isinstance(file := names.get("__file__"), str) and frames.is_users(file):
            for name, value in names.items():
                is_class = walk.is_a(value, type) and value.__module__ == names.get("__name__")
                members = [(f"{name}.{key}", item) for key, item in vars(value).items()] if is_class else []
                found.extend(pair for pair in [(name, value), *members] if not pair[0].endswith("__"))
    return found


def snapshot(sent: dict[str, Any]) -> Snapshot:
    """Plain values and containers' sizes, in all that the roots lead to."""
    pending = deque(roots(sent))
    found: Snapshot = {}
    seen: set[int] = set()
    while pending and len(found) + len(seen) < _MAX_OBJECTS:
        path, value = pending.popleft()
        if type(value) in _SCALARS:
            found[path] = repr(value)[:60]
        elif id(value) not in seen:
            seen.add(id(value))
            kind = next((kind for kind in _CONTAINERS if walk.is_a(value, kind)), None)
            found[path] = f"{kind.__len__(value):,} items" if kind else f"a {type(value).__name__}"
            pending.extend(walk.children(path, value, _MAX_ITEMS))
    return found


def changes(before: Snapshot, after: Snapshot) -> list[Change]:
    return [Change(path, old, after[path]) for path, old in before.items() if after.get(path, old) != old]
