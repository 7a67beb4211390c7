"""The `.gitignore` files in force in a folder."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, NamedTuple

from dslint.source.files import read_bytes
from dslint.source.globs import lineage

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_MEGABYTES = 10
_MAX_WILDCARDS = 8  # A pattern with more could take hours to match, so its files are checked.
_STARS = re.compile(r"(\\.)|(\*)\*+")
# pathspec lets a pattern match all that lies under a match, which git does not. So that it cannot,
# each pattern and each path gains a last part that no file is named.
_END = "/\0"


class _IgnoreFile(NamedTuple):
    prefix: str
    for_files: GitIgnoreSpec
    for_folders: GitIgnoreSpec

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """True if ignored, False if taken back with `!`, and None if no pattern matches."""
        spec = self.for_folders if is_folder else self.for_files
        return spec.check_file(path[len(self.prefix) :] + _END).include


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
        try:
            text = read_bytes(os.path.join(folder, name), _MEGABYTES).decode("utf-8-sig", "surrogateescape")
        except OSError:
            return self
        rows = text.replace("\r\n", "\n").split("\n")
        lines = [_trimmed(row) for row in rows if row.strip(" !/") and not row.startswith("#")]
        lines = [line for line in lines if len(re.findall(r"\*+", line)) <= _MAX_WILDCARDS]
        if not lines:
            return self
        for_files = _compile([_exact(line) for line in lines if not line.endswith("/")])
        for_folders = _compile([_exact(line.removesuffix("/")) for line in lines])
        return Ignores((_IgnoreFile(os.path.join(folder, ""), for_files, for_folders), *self.files))

    def hides(self, path: str, is_folder: bool) -> bool:
        for file in self.files:
            if (verdict := file.verdict(path, is_folder)) is not None:
                return verdict
        return False


def _trimmed(row: str) -> str:
    line = row.rstrip(" ")
    return row[: len(line) + 1] if line.endswith("\\") else line


def _exact(line: str) -> str:
    """The pattern for pathspec, which takes exponential time over a row of stars."""
    negation, pattern = ("!", line[1:]) if line.startswith("!") else ("", line)
    names = (pattern.removeprefix("/") if "/" in pattern else f"**/{pattern}").split("/")
    parts = ["**" if len(name) > 1 and not name.strip("*") else _STARS.sub(r"\1\2", name) for name in names]
    if parts[-1] == "**":
        parts.append("*")
    return f"{negation}/{'/'.join(parts)}{_END}"


def _compile(lines: list[str]) -> GitIgnoreSpec:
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
