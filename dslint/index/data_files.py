"""Read the YAML and JSON files that a program names: small ones, inside the project only."""

from __future__ import annotations

import json
import os
from itertools import islice
from typing import Any

from dslint.source.globs import is_within
from dslint.storage import digest

MARK = "data:"
"""Sets these files apart from modules among the files that a run depends on."""
SUFFIXES = (".yaml", ".yml", ".json")
_REQUIREMENTS = ("requirements.txt", "pyproject.toml")
MAX_VALUES = 5_000
MAX_DEPTH = 20
_MAX_ENTRIES = 500
_MAX_BYTES = 64_000


class DataFiles:
    def __init__(self, root: str) -> None:
        self._root = root
        self._texts: dict[str, str] = {}
        self._tables: dict[str, dict[Any, Any] | None] = {}

    def text(self, path: str) -> str:
        """Empty for a file that is missing or that may not be read."""
        if path not in self._texts:
            try:
                self._texts[path] = self._read(path)
            except (OSError, ValueError):
                self._texts[path] = ""
        return self._texts[path]

    def _read(self, path: str) -> str:
        if not (path.endswith(SUFFIXES + _REQUIREMENTS) and is_within(path, self._root)):
            return ""
        real = os.path.realpath(path)
        if not is_within(real, os.path.realpath(self._root)) or not os.path.isfile(real):
            return ""
        with open(real, "rb") as file:
            content = file.read(_MAX_BYTES + 1)
        return content.decode("utf-8-sig") if len(content) <= _MAX_BYTES else ""

    def version(self, path: str) -> str:
        return digest(repr(self.listing(path)) if os.path.isdir(path) else self.text(path))

    def listing(self, folder: str) -> tuple[list[str], list[str]]:
        """A folder's data files, and its subfolders. One that holds data or an environment has none."""
        try:
            with os.scandir(folder) as scan:
                entries = [
                    entry for entry in islice(scan, _MAX_ENTRIES) if not entry.name.startswith((".", "__"))
                ]
                is_too_full = next(scan, None) is not None
        except (OSError, ValueError):
            return [], []
        if (
            is_too_full
            or not is_within(folder, self._root)
            or any(entry.name == "pyvenv.cfg" for entry in entries)
        ):
            return [], []
        files = sorted(entry.name for entry in entries if entry.name.endswith(SUFFIXES))
        return files, sorted(entry.name for entry in entries if entry.is_dir(follow_symlinks=False))

    def table(self, path: str) -> dict[Any, Any] | None:
        """The file's top-level mapping, which is shared and must not be changed."""
        if path not in self._tables:
            text = self.text(path)
            try:
                data = (json.loads if path.endswith(".json") else _parse_yaml)(text) if text else None
            except Exception:  # a malformed scalar raises whatever its constructor does
                data = None
            self._tables[path] = data if isinstance(data, dict) and _is_small(data) else None
        return self._tables[path]


def _parse_yaml(text: str) -> object:
    import yaml

    # The loader in C overflows the stack on deep nesting, where this one raises.
    loader = yaml.SafeLoader(text)
    node = loader.get_single_node()
    if node is None:
        return {}
    # Aliases can multiply without bound, so they are counted before anything is built from them.
    pending = [node]
    for item in pending:
        if isinstance(item, yaml.MappingNode):
            pending += [part for pair in item.value for part in pair]
        elif isinstance(item, yaml.SequenceNode):
            pending += item.value
        if len(pending) > 2 * MAX_VALUES:
            return None
    return loader.construct_document(node)


def _is_small(data: object) -> bool:
    pending = [(data, 0)]
    for item, depth in pending:
        if isinstance(item, (dict, list)):
            pending += [(part, depth + 1) for part in (item.values() if isinstance(item, dict) else item)]
        if len(pending) > MAX_VALUES or depth > MAX_DEPTH:
            return False
    return True
