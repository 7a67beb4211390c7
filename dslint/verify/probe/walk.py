"""Walk what is sent to the workers, to name what cannot be pickled or lives on the GPU."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import pickle
import stat
import types
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from . import device, frames

_MAX_OBJECTS = 20_000
_MAX_ITEMS = 200
_MAX_DEPTH = 12
_LEAVES = (str, bytes, int, float, type, types.ModuleType, types.FunctionType, torch.Tensor, type(None))


def children(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, _LEAVES):
        return
    if isinstance(value, dict):
        yield from ((f"{path}[{key!r}]", item) for key, item in list(value.items())[:_MAX_ITEMS])
        yield f"{path}.default_factory", getattr(value, "default_factory", None)
    elif isinstance(value, (list, tuple, set, frozenset, deque)):
        yield from ((f"{path}[{at}]", item) for at, item in enumerate(list(value)[:_MAX_ITEMS]))
    elif isinstance(value, functools.partial):
        yield from ((f"{path}.{name}", getattr(value, name)) for name in ("func", "args", "keywords"))
    elif isinstance(value, types.MethodType):
        yield f"{path}.__self__", value.__self__
    elif isinstance(value, types.GeneratorType) and value.gi_frame:
        yield from ((f"{path}.<local {name}>", item) for name, item in value.gi_frame.f_locals.items())
    with contextlib.suppress(Exception):
        attributes = object.__getattribute__(value, "__dict__")
        yield from ((f"{path}.{name}", item) for name, item in list(attributes.items()))
    for name in (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())):
        with contextlib.suppress(Exception):
            yield f"{path}.{name}", getattr(value, name)


def everything(sent: Mapping[str, Any]) -> list[tuple[str, Any]]:
    found: dict[int, tuple[str, Any]] = {}
    pending = deque(sent.items())
    while pending and len(found) < _MAX_OBJECTS:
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
        if isinstance(value, torch.Tensor):
            self.tensors.add(id(value))
            return 0
        module = type(value).__module__ or ""
        is_shared = module.startswith(("multiprocessing.", "torch.multiprocessing")) and "pool" not in module
        return 0 if is_shared or (module == "numpy" and getattr(value, "dtype", object) != object) else None  # noqa: E721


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
    tensors = [
        (path, value) for path, value in held if isinstance(value, torch.Tensor) and device.is_on_gpu(value)
    ]
    if tensors:
        trial = _Trial()
        with contextlib.suppress(Exception):
            trial.dump(dict(sent))
            tensors = [(path, value) for path, value in tensors if id(value) in trial.tensors]
    return [path for path, _ in tensors]


def _descriptor(value: Any) -> int | None:
    is_file = isinstance(value, io.IOBase) or type(value).__module__ in ("socket", "ssl")
    with contextlib.suppress(Exception):
        return int(value.fileno()) if is_file else None
    return None


def pipe_or_socket(held: list[tuple[str, Any]]) -> str | None:
    """Reading one in a forked copy would take its data from the script."""
    for path, value in held:
        descriptor = _descriptor(value)
        if descriptor is not None and descriptor > 2:
            mode = os.fstat(descriptor).st_mode
            if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
                return path
    return None


def holder_of(file: str, held: list[tuple[str, Any]]) -> str | None:
    for path, value in held:
        descriptor = _descriptor(value)
        with contextlib.suppress(OSError):
            if descriptor is not None and os.readlink(f"/proc/self/fd/{descriptor}") == file:
                return path
    return None


def has_process_lock(held: list[tuple[str, Any]]) -> bool:
    return any(type(value).__module__ == "multiprocessing.synchronize" for _, value in held)
