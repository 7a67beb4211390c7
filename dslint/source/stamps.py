"""Tell without reading it that a file has not changed."""

from __future__ import annotations

import os
import time
from typing import TypeAlias

Stamp: TypeAlias = tuple[int, int, int, int]
_CLOCK_TICK_NS = 2_000_000_000  # the coarsest in use, FAT's
_FINE_CLOCK_TICK_NS = 30_000_000


def stamp(path: str) -> Stamp | None:
    """None for a file written so lately that another write might leave its times the same."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    changed = max(status.st_mtime_ns, status.st_ctime_ns)
    tick = _FINE_CLOCK_TICK_NS if status.st_mtime_ns % 10_000_000 else _CLOCK_TICK_NS
    if abs(time.time_ns() - changed) < tick:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
