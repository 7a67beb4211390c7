"""Find the folders of installed packages by looking at files. No interpreter is run."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping

_OWN_FOLDERS = (".venv", "venv")
_PACKAGE_FOLDERS = ("site-packages", "dist-packages")


def package_folders(
    python: str | None, root: str, variables: Mapping[str, str] = os.environ
) -> tuple[str, ...]:
    """Those of the named environment, else the project's own, else the active one."""
    if python:
        return _folders_of(_prefix(python))
    prefixes = (os.path.join(root, name) for name in _OWN_FOLDERS)
    return next(filter(None, map(_folders_of, prefixes)), ()) or next(
        filter(None, map(_folders_of, _active(variables))), ()
    )


def _prefix(python: str) -> str:
    """An interpreter's link is not followed, since its place is what selects an environment."""
    folder = python if os.path.isdir(python) else os.path.dirname(python)
    return os.path.dirname(folder) if os.path.basename(folder) in ("bin", "Scripts") else folder


def _active(variables: Mapping[str, str]) -> Iterator[str]:
    # pre-commit activates the hook's own environment, on top of the user's.
    hook = os.path.realpath(sys.prefix) if variables.get("PRE_COMMIT") else None
    named = [variables.get("VIRTUAL_ENV")]
    if variables.get("CONDA_DEFAULT_ENV") != "base":
        named.append(variables.get("CONDA_PREFIX"))
    on_path = (
        _prefix(folder)
        for folder in variables.get("PATH", "").split(os.pathsep)
        if os.path.isabs(folder)
        and any(os.path.isfile(os.path.join(folder, name)) for name in ("python", "python3", "python.exe"))
    )
    for prefixes in (filter(None, named), on_path):
        yield from (prefix for prefix in prefixes if os.path.realpath(prefix) != hook)


def _folders_of(prefix: str) -> tuple[str, ...]:
    lib = os.path.join(prefix, "lib")
    try:
        versions = sorted((name for name in os.listdir(lib) if name.startswith("py")), reverse=True)
    except (OSError, ValueError):
        versions = []
    parents = [os.path.join(lib, name) for name in versions if not os.path.islink(os.path.join(lib, name))]
    found = [
        os.path.join(parent, name)
        for parent in (*parents, os.path.join(prefix, "Lib"))
        for name in _PACKAGE_FOLDERS
    ]
    own = tuple(os.path.abspath(folder) for folder in found if os.path.isdir(folder))
    base = _base_prefix(prefix) if own else None
    return own + (_folders_of(base) if base and not _base_prefix(base) else ())


def _base_prefix(prefix: str) -> str | None:
    """The installation whose packages a virtual environment also sees, if it does."""
    try:
        with open(os.path.join(prefix, "pyvenv.cfg"), encoding="utf-8", errors="replace") as file:
            values = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in file)}
    except OSError:
        return None
    is_shared = values.get("include-system-site-packages", "").lower() == "true"
    return _prefix(values["home"]) if is_shared and "home" in values else None
