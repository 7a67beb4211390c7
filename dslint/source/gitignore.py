"""The `.gitignore` files in force in a folder."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from dslint.source.globs import lineage

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class _IgnoreFile(NamedTuple):
    prefix: str
    for_files: GitIgnoreSpec
    for_folders: GitIgnoreSpec

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """True if ignored, False if taken back with `!`, and None if no pattern matches."""
        spec = self.for_folders if is_folder else self.for_files
        return spec.check_file(path[len(self.prefix) :]).include


class Ignores(NamedTuple):
    """Ignore files, the innermost first."""

    files: tuple[_IgnoreFile, ...] = ()

    @classmethod
    def above(cls, start: str) -> Ignores:
        """What the repository around `start` ignores, less any file that would hide all of `start`."""
        folders = []
        for folder in lineage(start):
            folders.append(folder)
            if os.path.exists(os.path.join(folder, ".git")):
                break
        else:
            return cls()
        ignores = cls().extended(folders[-1], os.path.join(".git", "info", "exclude"))
        for folder in reversed(folders[1:]):
            ignores = ignores.extended(folder)
        own = os.path.join(start, "")
        return cls(tuple(f for f in ignores.files if f.prefix == own or not f.verdict(start, True)))

    def extended(self, folder: str, name: str = ".gitignore") -> Ignores:
        """These, and the patterns in the file `name` of `folder`."""
        path = os.path.join(folder, name)
        lines: list[str] = []
        if os.path.isfile(path):
            with suppress(OSError), open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
                lines = [line for line in file.read().split("\n") if line and not line.startswith("#")]
        if not lines:
            return self
        # pathspec judges only files as git does, so a folder is put to it as a file, and `name/` as `name`.
        for_folders = _compile([line.rstrip().removesuffix("/") for line in lines])
        return Ignores((_IgnoreFile(os.path.join(folder, ""), _compile(lines), for_folders), *self.files))

    def hides(self, path: str, is_folder: bool) -> bool:
        for file in self.files:
            if (verdict := file.verdict(path, is_folder)) is not None:
                return verdict
        return False


def _compile(lines: list[str]) -> GitIgnoreSpec:
    import re
    import warnings

    from pathspec import GitIgnoreSpec

    def is_valid(line: str) -> bool:
        try:
            GitIgnoreSpec.from_lines([line])
        except (ValueError, re.error):
            return False
        return True

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # `re` warns of patterns such as `[[a]`.
        try:
            return GitIgnoreSpec.from_lines(lines)
        except (ValueError, re.error):  # Git passes over a malformed pattern and keeps the rest.
            return GitIgnoreSpec.from_lines(filter(is_valid, lines))
