"""An object that lasts as long as a storage does, to carry its tag."""

from __future__ import annotations

from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

_sample = torch.empty(0)
# Early releases of torch 2 make a new Python object each time that a tensor is asked for its storage.
_OBJECTS_LAST = _sample.untyped_storage() is _sample.untyped_storage()


class _StandIn(StorageWeakRef):
    """While this exists, no other storage gets the same address. Unlike its base, it takes attributes."""


_stand_ins: dict[int, Any] = {}
_sweep_at = 0


def lasting(storage: Any) -> Any:
    global _sweep_at
    if _OBJECTS_LAST or not isinstance(storage, torch.UntypedStorage):
        return storage
    if len(_stand_ins) > _sweep_at:
        for address, stand_in in _stand_ins.copy().items():
            if stand_in.expired():
                _stand_ins.pop(address, None)
        _sweep_at = 2 * len(_stand_ins) + 1000
    return _stand_ins.setdefault(storage._cdata, _StandIn(storage))  # type: ignore[no-untyped-call]
