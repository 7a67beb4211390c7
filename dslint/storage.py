"""The cache folder. It is disposable: whatever cannot be read or written is simply worked out again."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from _blake2 import blake2b  # what hashlib gives, without its import of OpenSSL
from functools import cache
from typing import Any

from dslint import __version__, rulebook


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

    def _prepare(self) -> None:
        if not self._is_ready:
            os.makedirs(self._folder, exist_ok=True)
            if not os.path.islink(self._top):  # a link may lead to a folder that git should see
                ignore = os.path.join(self._top, ".gitignore")
                with contextlib.suppress(FileExistsError), open(ignore, "x") as file:
                    file.write("*\n")
            self._is_ready = True
