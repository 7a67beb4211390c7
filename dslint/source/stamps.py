"""Tell without reading it that a file has not changed."""

from __future__ import annotations

import os
import time
from typing import TypeAlias

Stamp: TypeAlias = tuple[int, int, int, int]
_ABSENT = (-1, 0, 0, 0)
_CLOCK_TICK_NS = 2_000_000_000  # the coarsest in use, FAT's
_FINE_CLOCK_TICK_NS = 30_000_000


def stamp(path: str, read_after: int | None = None) -> Stamp | None:
    """None for a file written so near its reading that a later write might leave its times the same."""
    try:
        status = os.stat(path)
    except OSError:
        return _ABSENT
    changed = max(status.st_mtime_ns, status.st_ctime_ns)
    tick = _FINE_CLOCK_TICK_NS if status.st_mtime_ns % 10_000_000 else _CLOCK_TICK_NS
    now = time.time_ns()
    if (read_after or now) - tick < changed < now + tick:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def importable_names(folder: str) -> frozenset[str]:
    """A folder's modules, and its subfolders with a `/` after them."""
    try:
        with os.scandir(folder) as entries:
            names = [f"{entry.name}/" if entry.is_dir() else entry.name for entry in entries]
    except (OSError, ValueError):
        return frozenset()
    return frozenset(
        name for name in names if name.endswith((".py", "/")) and not name.startswith((".", "__pycache__"))
    )
