"""Learn which files the runs wrote, and remove the temporary ones that a stopped program leaves."""

from __future__ import annotations

import glob
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from dslint.source.globs import is_within

_MAX_SCANNED = 20_000
_NOT_SCANNED = ("__pycache__", "node_modules", "site-packages")


class WrittenFile(NamedTuple):
    path: str
    existed: bool
    """It was there before the first run."""


class Writes:
    """What the probe reported, and what changed in the working directory, where C code may write."""

    def __init__(self) -> None:
        self._folder = os.getcwd()
        self._before = _scan(self._folder)
        self._existed: dict[str, bool] = {}

    def note(self, events: Iterable[Mapping[str, Any]]) -> None:
        for event in events:
            if event["event"] == "writes":
                self._existed.setdefault(event["path"], event["existed"])
        is_whole = len(self._before) < _MAX_SCANNED
        for path, stamp in _scan(self._folder).items():
            if self._before.get(path, None if is_whole else stamp) != stamp:
                self._existed.setdefault(path, path in self._before)

    def files(self) -> list[WrittenFile]:
        """Those that are still there, with the folders that were made."""
        return [WrittenFile(*each) for each in sorted(self._existed.items()) if os.path.lexists(each[0])]

    def made(self) -> list[str]:
        return [file.path for file in self.files() if not file.existed]


def _scan(top: str) -> dict[str, tuple[int, int]]:
    def entries() -> Iterable[tuple[str, tuple[int, int]]]:
        folders = [top]
        for folder in folders:  # Nearest first. It grows meanwhile.
            with suppress(OSError), os.scandir(folder) as found:
                for entry in found:
                    if not entry.is_dir(follow_symlinks=False):
                        status = entry.stat(follow_symlinks=False)
                        yield entry.path, (status.st_mtime_ns, status.st_size)
                    elif not entry.name.startswith((".", "dslint-")) and entry.name not in _NOT_SCANNED:
                        folders.append(entry.path)
                        yield entry.path, (0, 0)

    return dict(islice(entries(), _MAX_SCANNED))


def remove_temporaries(events: Iterable[Mapping[str, Any]], pids: Iterable[int]) -> None:
    """Only what `tempfile` or torch made for these very processes, and empty folders that they made."""
    top = tempfile.gettempdir()
    for event in events:
        path = event.get("path") or ""
        if event["event"] == "temporary" and is_within(path, top) and not _is_in_project(path, top):
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                os.remove(path)
        elif event["event"] == "writes" and not event["existed"] and os.path.dirname(path) == top:
            with suppress(OSError):
                os.rmdir(path)
    for pid in pids:
        for path in glob.glob(f"/dev/shm/torch_{pid}_*"):
            with suppress(OSError):
                os.remove(path)


def _is_in_project(path: str, top: str) -> bool:
    """A project may itself lie in the temporary folder, and keep results in a `mkdtemp` of its own."""
    return os.getcwd() != top and is_within(path, os.getcwd()) and os.path.dirname(path) != top
