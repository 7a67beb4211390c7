"""The cache folder. It is disposable: whatever cannot be read or written is simply worked out again."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
import time
from _blake2 import blake2b  # what hashlib gives, without its import of OpenSSL
from collections.abc import Callable, Iterable, Set
from functools import cache
from typing import Any

from dslint import __version__, rulebook

_COUNT = "count"
"""How many entries were left by the first run or the last pruning."""
_SPARE_ENTRIES = 32
_UNUSED_SECONDS = 7 * 24 * 3600
_INSTALLATION = "[0-9a-f]{12}"
_PRUNABLE = r"[0-9a-f]{32}|[-\w]+\.[0-9a-f]{8}"
"""The entries that are named by a digest, and what an interrupted write left."""
_ENTRY = rf"{_PRUNABLE}|analysis|outcomes|fixes|{_COUNT}"


def digest(text: str) -> str:
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).hexdigest()


@cache
def _installation() -> str:
    """Changes with dslint's version, code and tables, and with the Python that judges syntax."""
    stamps = [__version__, sys.version]
    for top in (os.path.dirname(__file__), os.path.join(rulebook.folder(), "libraries")):
        for folder, subfolders, names in os.walk(top):
            subfolders[:] = sorted(name for name in subfolders if name != "__pycache__")
            for name in sorted(names):
                status = os.stat(os.path.join(folder, name))
                stamps.append(f"{name} {status.st_size} {status.st_mtime_ns}")
    return digest("\n".join(stamps))[:12]


class Storage:
    """JSON files with a checksum, never pickles: a cloned repository can bring a cache along."""

    def __init__(self, folder: str) -> None:
        self._top = folder
        self._folder = os.path.join(folder, _installation())
        self._is_ready = False

    def load(self, key: str) -> Any:
        try:
            with open(os.path.join(self._folder, key), encoding="ascii") as file:
                checksum, _, text = file.read().partition("\n")
            return json.loads(text) if checksum == digest(key + text) else None
        except (OSError, ValueError, RecursionError):
            return None

    def save(self, key: str, value: Any) -> None:
        text = json.dumps(value, separators=(",", ":"), default=list)
        target = os.path.join(self._folder, key)
        partial = f"{target}.{os.urandom(4).hex()}"
        try:
            self._prepare()
            with open(partial, "x", encoding="ascii") as file:
                file.write(f"{digest(key + text)}\n{text}")
            os.replace(partial, target)
        except OSError:
            with contextlib.suppress(OSError):
                os.remove(partial)

    def has(self, key: str) -> bool:
        return os.path.exists(os.path.join(self._folder, key))

    def remove(self, key: str) -> None:
        if re.fullmatch(_ENTRY, key) and not self._is_linked:
            _remove(self._folder, [key])

    def mark_used(self) -> None:
        """Keep other installations from pruning a folder that is only read."""
        if not self._is_linked:
            with contextlib.suppress(OSError):
                os.utime(self._folder)

    def prune(self, wanted: Callable[[], Set[str]]) -> None:
        """Remove what is no longer needed. `wanted` is slow, so it is asked only when entries pile up."""
        if self._is_linked:
            return
        names, count = _names(self._folder, _PRUNABLE), self.load(_COUNT)
        if not isinstance(count, int):
            if names:
                self.save(_COUNT, len(names))
        elif len(names) > count + count // 4 + _SPARE_ENTRIES:
            unwanted = set(names) - wanted()
            _remove(self._folder, unwanted)
            self.save(_COUNT, len(names) - len(unwanted))
        for name in _names(self._top, _INSTALLATION):
            folder = os.path.join(self._top, name)
            with contextlib.suppress(OSError):
                is_unused = time.time() - os.lstat(folder).st_mtime > _UNUSED_SECONDS
                if is_unused and folder != self._folder and not _is_link(folder):
                    _remove(folder, _names(folder, _ENTRY))
                    os.rmdir(folder)

    @property
    def _is_linked(self) -> bool:
        """A link may lead to a folder of someone else's, so nothing is removed through one."""
        return _is_link(self._top) or _is_link(self._folder)

    def _prepare(self) -> None:
        if not self._is_ready:
            os.makedirs(self._folder, exist_ok=True)
            if not os.path.islink(self._top):  # a link may lead to a folder that git should see
                ignore = os.path.join(self._top, ".gitignore")
                with contextlib.suppress(FileExistsError), open(ignore, "x") as file:
                    file.write("*\n")
            self._is_ready = True


def _is_link(path: str) -> bool:
    """Also true of a junction on Windows, which `islink` passes over."""
    parent, name = os.path.split(path)
    return os.path.realpath(path) != os.path.join(os.path.realpath(parent), name)


def _names(folder: str, pattern: str) -> list[str]:
    try:
        return list(filter(re.compile(pattern).fullmatch, os.listdir(folder)))
    except OSError:
        return []


def _remove(folder: str, names: Iterable[str]) -> None:
    for name in names:
        with contextlib.suppress(OSError):
            os.remove(os.path.join(folder, name))
