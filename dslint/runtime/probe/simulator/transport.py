"""Keeps the tag on storage that is saved, loaded, collated or sent to another process."""

from __future__ import annotations

from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.multiprocessing import reductions

from . import state

_reductions: Any = reductions


def _upload(storage: Any) -> Any:
    state.start()
    return state.tag(storage)


def _location(storage: Any) -> str | None:
    return str(state.GPU) if state.is_on_gpu(storage) else None


def _restore(storage: Any, location: str) -> Any:
    return _upload(storage) if state.names_gpu(location) else None


def _send(storage: Any) -> Any:
    if not state.is_on_gpu(storage):
        return _reductions.reduce_storage(storage)
    state.touch()
    # Old torch has an object for each view's storage, and spawn refuses one descriptor twice.
    starting = get_spawning_popen()
    parcels = vars(starting).setdefault("_simulated_parcels", {}) if starting else {}
    return _upload, (parcels.setdefault(storage._cdata, _Parcel(storage)),)


class _Parcel:
    """Arrives as its storage, in shared memory."""

    def __init__(self, storage: Any) -> None:
        self._storage = storage

    def __reduce__(self) -> Any:
        return _reductions.reduce_storage(self._storage)


def install() -> None:
    storage: Any = torch.UntypedStorage
    new_shared = storage._new_shared

    def new_batch_storage(size: int, *, device: Any = "cpu") -> Any:
        return _upload(storage(size)) if state.names_gpu(device) else new_shared(size, device=device)

    storage._new_shared = staticmethod(new_batch_storage)
    storage.cuda = lambda self, *args, **kwargs: _upload(self.clone())
    # The lowest priority number is asked first; torch's own start at 10.
    torch.serialization.register_package(1, _location, _restore)
    ForkingPickler.register(storage, _send)
