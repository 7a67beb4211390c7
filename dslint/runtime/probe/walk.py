"""Walk what is sent to the workers, to name what cannot be pickled or lives on the GPU."""

from __future__ import annotations

import contextlib
import functools
import io
import itertools
import os
import pickle
import stat
import types
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from . import device, frames

_MAX_OBJECTS = 20_000
_MAX_ITEMS = 200
_MAX_DEPTH = 12
_LEAVES = (str, bytes, int, float, type, types.ModuleType, types.FunctionType, torch.Tensor, type(None))
_SEQUENCES: tuple[Any, ...] = (list, tuple, set, frozenset, deque)


def is_a(value: object, kinds: Any) -> bool:
    """`isinstance` would ask the object for its `__class__`, and the user's objects may raise on anything."""
    return issubclass(type(value), kinds)


def attributes(value: Any) -> Iterator[tuple[str, Any]]:
    """Its own attributes, read without running its `__getattribute__`."""
    with contextlib.suppress(Exception):
        yield from list(object.__getattribute__(value, "__dict__").items())
    for kind in type(value).__mro__:
        for name, slot in list(vars(kind).items()) if "__slots__" in vars(kind) else ():
            if type(slot) is types.MemberDescriptorType:
                with contextlib.suppress(AttributeError):
                    yield name, slot.__get__(value)


def children(path: str, value: Any, limit: int = _MAX_ITEMS) -> Iterator[tuple[str, Any]]:
    if is_a(value, _LEAVES):
        return
    if is_a(value, dict):
        for key, item in list(itertools.islice(dict.items(value), limit)):
            yield f"{path}[{repr(key) if type(key) in (str, int) else '...'}]", item
        if is_a(value, defaultdict):
            yield f"{path}.default_factory", object.__getattribute__(value, "default_factory")
    elif kind := next((kind for kind in _SEQUENCES if is_a(value, kind)), None):
        items = list(itertools.islice(kind.__iter__(value), limit))
        yield from ((f"{path}[{at}]", item) for at, item in enumerate(items))
    elif type(value) is functools.partial:
        yield from ((f"{path}.{name}", getattr(value, name)) for name in ("func", "args", "keywords"))
    elif type(value) is types.MethodType:
        yield f"{path}.__self__", value.__self__
    elif type(value) is types.GeneratorType and value.gi_frame:
        yield from ((f"{path}.<local {name}>", item) for name, item in value.gi_frame.f_locals.items())
    yield from ((f"{path}.{name}", item) for name, item in attributes(value))


def everything(sent: Mapping[str, Any], limit: int = _MAX_OBJECTS) -> list[tuple[str, Any]]:
    found: dict[int, tuple[str, Any]] = {}
    pending = deque(sent.items())
    while pending and len(found) < limit:
        path, value = pending.popleft()
        if id(value) not in found:
            found[id(value)] = path, value
            pending.extend(children(path, value))
    return list(found.values())


class _Trial(pickle.Pickler):
    """Leaves out what only multiprocessing can pickle, and notes the tensors that would be sent."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO(), 4)
        self.tensors: set[int] = set()

    def persistent_id(self, value: Any) -> int | None:
        if is_a(value, torch.Tensor):
            self.tensors.add(id(value))
            return 0
        module = type(value).__module__ or ""
        is_shared = module.startswith(("multiprocessing.", "torch.multiprocessing")) and "pool" not in module
        is_array = module == "numpy" and type(value).__name__ == "ndarray" and not value.dtype.hasobject
        return 0 if is_shared or is_array else None


def _refusal(value: Any) -> str | None:
    try:
        _Trial().dump(value)
    except Exception as error:
        return frames.describe(error)
    return None


def unpicklable(sent: Mapping[str, Any]) -> str | None:
    """The path of the first thing that pickle refuses. A child is blamed only if it fails in the same way."""
    for path, value in sent.items():
        if refusal := _refusal(value):
            seen = {id(value)}
            for _ in range(_MAX_DEPTH):
                inner = (child for child in children(path, value) if id(child[1]) not in seen)
                culprit = next((child for child in inner if _refusal(child[1]) == refusal), None)
                if culprit is None:
                    break
                path, value = culprit
                seen.add(id(value))
            return path
    return None


def on_gpu(held: list[tuple[str, Any]], sent: Mapping[str, Any]) -> list[str]:
    """The paths of the CUDA tensors that pickling would send."""
    tensors = [(path, value) for path, value in held if is_a(value, torch.Tensor) and device.is_on_gpu(value)]
    if tensors:
        trial = _Trial()
        with contextlib.suppress(Exception):
            trial.dump(dict(sent))
            tensors = [(path, value) for path, value in tensors if id(value) in trial.tensors]
    return [path for path, _ in tensors]


def _descriptor(value: Any) -> int | None:
    is_file = is_a(value, io.IOBase) or type(value).__module__ in ("socket", "ssl")
    with contextlib.suppress(Exception):
        return int(value.fileno()) if is_file else None
    return None


def pipes_and_sockets(held: list[tuple[str, Any]]) -> dict[int, str]:
    """Their paths by descriptor. Reading one in a forked copy would take its data from the script."""
    found: dict[int, str] = {}
    for path, value in held:
        descriptor = _descriptor(value)
        with contextlib.suppress(OSError):
            if descriptor is not None and descriptor > 2:
                mode = os.fstat(descriptor).st_mode
                if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
                    found.setdefault(descriptor, path)
    return found


def holder_of(file: str, held: list[tuple[str, Any]]) -> str | None:
    for path, value in held:
        descriptor = _descriptor(value)
        with contextlib.suppress(OSError):
            if descriptor is not None and os.readlink(f"/proc/self/fd/{descriptor}") == file:
                return path
    return None


def has_process_lock(held: list[tuple[str, Any]]) -> bool:
    return any(type(value).__module__ == "multiprocessing.synchronize" for _, value in held)


def may_change_with_the_epoch(held: list[tuple[str, Any]]) -> bool:
    """A guess from spelling: whether the training loop, which is not run, has a way to vary the seeds."""
    for _, value in held:
        if type(value) is types.FunctionType:
            names = [*value.__code__.co_names, *value.__code__.co_freevars]
        elif type(value) is functools.partial:
            names = list(value.keywords)
        elif is_a(value, _LEAVES):
            continue
        else:
            names = [
                *(name for name, _ in attributes(value)),
                *(n for k in type(value).__mro__ for n in vars(k)),
            ]
        if any(word in str(name).lower() for name in names for word in ("epoch", "reseed")):
            return True
    return False
