"""Copy the data that a dataset stores, to see what reading it overwrites and to put that back."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import math
import mmap
import operator
import sys
import time
import types
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch

from . import fields, state, walk

MISSING = object()
"""In a change, stands for an entry that a dictionary does not have."""
_MAX_BYTES = 256 << 20
_MAX_SECONDS = 1.5
_MAX_DEPTH = 16
_SCALARS = (str, bytes, int, float, complex, type(None))
_CODE = (type, types.ModuleType, types.BuiltinFunctionType, types.CodeType, types.FrameType)


class Place(NamedTuple):
    path: str
    pattern: str
    """The path without its indices, which like parts of all samples have in common."""

    def attribute(self, name: str) -> Place:
        return Place(f"{self.path}.{name}", f"{self.pattern}.{name}")

    def item(self, key: object) -> Place:
        shown = repr(key) if type(key) in (str, int) else "..."
        return Place(f"{self.path}[{shown}]", f"{self.pattern}[]")


class Change(NamedTuple):
    """`old` and `new` are copies, where an array or a list was changed in place."""

    place: Place
    old: Any
    new: Any
    put: Callable[[Any], object]
    is_shared: bool = False


class Stored:
    """Arrays are copied whole, and containers one level deep."""

    def __init__(self, sent: dict[str, Any]) -> None:
        self.is_complete = True
        self._watchers: list[Callable[[], Iterator[Change]]] = []
        self._room = _MAX_BYTES
        seen: dict[int, Any] = {}
        # Containers take turns, so that a long list neither hides the others nor is seen only at its top.
        pending = deque(iter([(Place(name, name), value, 0)]) for name, value in state.roots(sent))
        deadline = time.monotonic() + _MAX_SECONDS
        while pending and time.monotonic() < deadline:
            for place, value, depth in pending[0]:
                if type(value) not in _SCALARS and id(value) not in seen and depth < _MAX_DEPTH:
                    seen[id(value)] = value
                    with contextlib.suppress(Exception):  # the user's object may raise on anything
                        pending.append(_at_depth(self._watch(place, value), depth + 1))
                    pending.rotate(-1)
                    break
            else:
                pending.popleft()
        self.is_complete &= not pending

    def changes(self) -> list[Change]:
        return [change for watcher in self._watchers for change in watcher()]

    def _watch(self, place: Place, value: Any) -> Iterator[tuple[Place, Any]]:
        """Copy a value, and give what it holds."""
        if (array := as_array(value)) is not None:
            self._watch_array(place, array)
            return iter(())
        if walk.is_a(value, _CODE):
            return iter(())
        if walk.is_a(value, dict):
            return self._watch_entries(value, place.item)
        if walk.is_a(value, (list, deque)) or (_is_numpy(value) and value.ndim == 1):
            items = list(value)
            self._watchers.append(partial(_changed_items, place, value, items))
            return ((place.item(at), item) for at, item in enumerate(items))
        if walk.is_a(value, tuple) or _is_numpy(value):
            return ((place.item(at), item) for at, item in enumerate(value))
        if type(value) is types.FunctionType:
            return ((place, held) for held in (value.__closure__, value.__defaults__))
        with contextlib.suppress(AttributeError):
            if (names := object.__getattribute__(value, "__dict__")) and type(names) is dict:
                return self._watch_entries(names, place.attribute)
        return ((place, held) for held in gc.get_referents(value) if not _is_namespace(held))

    def _watch_entries(self, entries: Any, place_of: Callable[[Any], Place]) -> Iterator[tuple[Place, Any]]:
        before = dict(dict.items(entries))
        self._watchers.append(partial(_changed_entries, place_of, entries, before))
        return ((place_of(key), item) for key, item in before.items())

    def _watch_array(self, place: Place, array: Any) -> None:
        if _is_numpy(array) and not array.flags.writeable:
            return
        if _size(array) > self._room:
            self.is_complete = False
            return
        self._room -= _size(array)
        self._watchers.append(partial(_changed_array, place, array, _copy(array), digest(array)))


def _at_depth(held: Iterator[tuple[Place, Any]], depth: int) -> Iterator[tuple[Place, Any, int]]:
    return ((place, value, depth) for place, value in held)


def _is_namespace(value: object) -> bool:
    return type(value) is dict and "__builtins__" in value


def _changed_array(place: Place, array: Any, before: Any, old_digest: object) -> Iterator[Change]:
    if digest(array) != old_digest:
        yield Change(place, before, _copy(array), partial(operator.setitem, array, ...), is_shared(array))


def _changed_entries(
    place_of: Callable[[Any], Place], entries: Any, before: dict[Any, Any]
) -> Iterator[Change]:
    now = dict(dict.items(entries))
    for key in {**before, **now}:
        old, new = before.get(key, MISSING), now.get(key, MISSING)
        if not _is_same(old, new):
            yield Change(place_of(key), old, new, partial(_put_entry, entries, key))


def _changed_items(place: Place, items: Any, before: list[Any]) -> Iterator[Change]:
    now = list(items)
    if len(now) == len(before) and all(map(operator.is_, before, now)):
        return
    if len(now) != len(before) or sorted(map(id, now)) == sorted(map(id, before)):
        yield Change(place, before, now, partial(_put_items, items))
        return
    for at, (old, new) in enumerate(zip(before, now)):
        if not _is_same(old, new):
            yield Change(place.item(at), old, new, partial(operator.setitem, items, at))


def _is_same(old: Any, new: Any) -> bool:
    return old is new or (type(old) is type(new) and type(old) in _SCALARS and old == new)


def _put_entry(entries: Any, key: Any, value: Any) -> None:
    if value is MISSING:
        entries.pop(key, None)
    else:
        entries[key] = value


def _put_items(items: Any, values: list[Any]) -> None:
    if _is_numpy(items):
        for at, value in enumerate(values):
            items[at] = value
    else:
        items.clear()
        items.extend(values)


def _is_numpy(value: object) -> bool:
    return "numpy" in sys.modules and walk.is_a(value, sys.modules["numpy"].ndarray)


def as_array(value: Any) -> Any:
    """A tensor or a NumPy array over the value's own numbers, or None if it is no array of numbers."""
    if walk.is_a(value, torch.Tensor):
        return value.detach() if value.layout == torch.strided and not value.is_nested else None
    if walk.is_a(value, ctypes.Array) and "numpy" in sys.modules:
        value = sys.modules["numpy"].asarray(value)
    return value if _is_numpy(value) and value.dtype.kind in "biuf" else None


def is_shared(array: Any) -> bool:
    """Whether forked processes write to the same memory."""
    if walk.is_a(array, torch.Tensor):
        return bool(array.is_shared())
    owner = array
    while _is_numpy(owner) or type(owner) is memoryview:
        if getattr(owner, "mode", None) == "c":  # a memory map that is copied on writing
            return False
        owner = owner.obj if type(owner) is memoryview else owner.base
    if walk.is_a(owner, torch.Tensor):
        return is_shared(owner)
    is_mapped = walk.is_a(owner, mmap.mmap) or (walk.is_a(owner, ctypes.Array) and hasattr(owner, "_wrapper"))
    return is_mapped and bool(array.flags.writeable)


def shared_arrays(held: list[tuple[str, Any]]) -> dict[str, Any]:
    found = {}
    for path, value in held:
        with contextlib.suppress(Exception):
            if (array := as_array(value)) is not None and is_shared(array):
                found[path] = array
    return found


def shared_digests(sent: dict[str, Any]) -> dict[str, object]:
    """Of the arrays in shared memory that have more than one number. One of only zeros gets None."""
    found, room = {}, _MAX_BYTES
    for path, array in shared_arrays(walk.everything(sent)).items():
        if math.prod(array.shape) > 1 and _size(array) <= room:
            room -= _size(array)
            found[path] = digest(array) if array.any() else None
    return found


def digest(value: Any) -> object:
    return [field[:2] for field in fields.take_apart(value, in_rows=False, with_heads=False).values()]


def _size(array: Any) -> int:
    return int(array.nbytes if _is_numpy(array) else array.numel() * array.element_size())


def _copy(array: Any) -> Any:
    return array.copy() if _is_numpy(array) else array.clone()
