"""Measure a worker's descriptors and memory as its batches go by. This needs Linux's /proc."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import mmap
import os
from typing import NamedTuple

_DESCRIPTORS = "/proc/self/fd"
CAN_MEASURE = os.path.isdir(_DESCRIPTORS)
_SPACING = 1.2
_WORTH_TIDYING = 8 << 20


class Gauge(NamedTuple):
    epoch: int
    batches: int
    descriptors: int
    memory: int


class Gauges:
    def __init__(self) -> None:
        self.readings: list[Gauge] = []

    def note(self, epoch: int, batches: int, own_memory: int) -> None:
        """Readings grow sparser, since each takes as long as there are descriptors."""
        last = self.readings[-1] if self.readings else None
        if CAN_MEASURE and (not last or last.epoch != epoch or batches >= last.batches * _SPACING):
            with contextlib.suppress(OSError):  # it may have no descriptor left
                memory = _memory() - own_memory
                if self.readings and memory - self.readings[0].memory > _WORTH_TIDYING:
                    _release_garbage()
                    memory = _memory() - own_memory
                self.readings.append(Gauge(epoch, batches, len(_targets()), memory))

    def distinct_files(self) -> int:
        return len(set(_targets())) if CAN_MEASURE else 0


def _memory() -> int:
    """Without mapped files, whose pages the system takes back."""
    with open("/proc/self/statm") as file:
        _, resident, shared = map(int, file.read().split()[:3])
    return (resident - shared) * mmap.PAGESIZE


def _release_garbage() -> None:
    """What the collector or the allocator has yet to free grows for a while too, and is no leak."""
    gc.collect()
    with contextlib.suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)


def _targets() -> list[str]:
    """Without the shared memory of batches on their way, which comes and goes."""
    found = []
    for name in os.listdir(_DESCRIPTORS):
        with contextlib.suppress(OSError):
            found.append(os.readlink(f"{_DESCRIPTORS}/{name}"))
    return [target for target in found if not target.startswith("/dev/shm/torch_")]
