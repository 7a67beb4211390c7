"""The user's modules that the search for files passed over, though the files that it found import them."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator

from dslint.source.discovery import is_installed, may_hold_modules
from dslint.source.files import read_bytes
from dslint.source.globs import Globs
from dslint.source.project import Project
from dslint.source.stamps import importable_names

_MEGABYTES = 100


def missing_imports(
    project: Project, lone: Collection[str], passed_over: Iterable[str], exclude: Globs
) -> list[str]:
    """`lone` files were named but not found by a search. `passed_over` has folders and files."""
    names = {os.path.basename(path).removesuffix(".py") for path in passed_over if may_hold_modules(path)}
    # This runs before the cache can answer, so most projects must get by without reading a file.
    scripts = sorted({*lone, *(_mentioning(names, project) if names else ())})
    if not scripts:
        return []

    from dslint.index.imported import imported_files
    from dslint.index.sources import SourceCache, Sources
    from dslint.syntax.cache import SyntaxCache

    root, listed = project.root, frozenset(project.files)
    sources = Sources(Project(root, [], None, project.buffers), SourceCache(SyntaxCache()))

    def is_wanted(path: str) -> bool:
        return path not in listed and not exclude.covers(path, root) and not is_installed(path, root)

    def search_path(script: str) -> tuple[str, ...]:
        # What a script adds is not known before it is interpreted, but it is most often the folder above.
        is_extended = script in lone and "sys.path" in sources[script].text
        return (os.path.dirname(script), os.path.dirname(os.path.dirname(script))) if is_extended else ()

    return imported_files(sources, scripts, is_wanted, search_path)


def beside_package(folder: str) -> Iterator[str]:
    """What lies beside a package, and beside each package that holds it."""
    while os.path.isfile(os.path.join(folder, "__init__.py")) and folder != os.path.dirname(folder):
        inner, folder = folder, os.path.dirname(folder)
        if not is_installed(folder, inner):
            paths = (os.path.join(folder, name.rstrip("/")) for name in importable_names(folder))
            yield from (path for path in paths if path != inner)


def _mentioning(names: Iterable[str], project: Project) -> Iterator[str]:
    words = [name.encode() for name in names]
    for path in project.files:
        try:
            data = read_bytes(path, _MEGABYTES)
        except OSError:  # The analysis reports it.
            continue
        if path in project.buffers or any(word in data for word in words):
            yield path
