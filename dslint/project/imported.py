"""The user's modules that the search for files passed over, though the files that it found import them."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from dslint.source.discovery import is_installed, may_hold_modules
from dslint.source.files import read_bytes
from dslint.source.globs import Globs, lineage
from dslint.source.project import Project
from dslint.source.stamps import importable_names

_MEGABYTES = 100
_MAX_DEPTH_OF_A_SCRIPT = 4
_TOP_FILES = (".gitignore", "pyproject.toml", "setup.py", "requirements.txt", "environment.yml")


def missing_imports(
    project: Project, unwalked: Collection[str], passed_over: Iterable[str], exclude: Globs
) -> list[str]:
    """`unwalked` files were named but not found by a search. `passed_over` has folders and files."""
    names = {os.path.basename(path).removesuffix(".py") for path in passed_over if may_hold_modules(path)}
    # This runs before the cache can answer, so most projects must get by without reading a file.
    scripts = {*unwalked, *(_mentioning(names, project) if names else ())}
    return _imported_by(scripts, [project.root], project, exclude)[project.root] if scripts else []


def root_and_imports(lone: Project, exclude: Globs) -> tuple[str, list[str]]:
    """For files in no project: the nearest folder from which most of their imports are found, and those.

    A script in a subfolder is run from the top of its download, or puts the folder above on `sys.path`.
    """
    above = list(islice(lineage(lone.root), 1, _MAX_DEPTH_OF_A_SCRIPT + 1))
    roots = [
        lone.root,
        *(above[:1] if any(_mentioning(["sys.path"], lone)) else ()),
        *(top for top in above if any(os.path.isfile(os.path.join(top, name)) for name in _TOP_FILES)),
    ]
    return max(_imported_by(lone.files, roots, lone, exclude).items(), key=lambda each: len(each[1]))


def beside_package(folder: str) -> Iterator[str]:
    """What lies beside a package, and beside each package that holds it."""
    while os.path.isfile(os.path.join(folder, "__init__.py")) and folder != os.path.dirname(folder):
        inner, folder = folder, os.path.dirname(folder)
        if not is_installed(folder, inner):
            paths = (os.path.join(folder, name.rstrip("/")) for name in importable_names(folder))
            yield from (path for path in paths if path != inner)


def _imported_by(
    scripts: Collection[str], roots: Iterable[str], project: Project, exclude: Globs
) -> dict[str, list[str]]:
    """For each of `roots`, the unlisted modules that are found if the project starts there."""
    from dslint.index.imported import imported_files
    from dslint.index.search_path import added_folders
    from dslint.index.sources import SourceCache, Sources
    from dslint.syntax.cache import SyntaxCache

    listed, source_cache = frozenset(project.files), SourceCache(SyntaxCache())
    walked = set(map(os.path.dirname, listed))

    def under(root: str) -> list[str]:
        def is_wanted(path: str) -> bool:
            return not (path in listed or exclude.covers(path, root) or is_installed(path, project.root))

        sources = Sources(Project(root, [], None, project.buffers), source_cache)
        users, folders = set(scripts), dict[str, None]()
        while True:
            files = imported_files(sources, sorted(users), is_wanted, last_resort=tuple(folders))
            added = (at for path in (*sorted(scripts), *files) for at in added_folders(sources[path], root))
            new = dict.fromkeys(at for at in added if at not in walked and at not in folders)
            if not new:
                return files
            folders |= new
            # The path is often set by one module, such as `_init_paths`, for the scripts that import it.
            names = {name.rstrip("/").removesuffix(".py") for at in new for name in sources.names_in(at)}
            users.update(_mentioning(names, project))

    return {root: under(root) for root in dict.fromkeys(roots)}


def _mentioning(words: Iterable[str], project: Project) -> Iterator[str]:
    sought = [word.encode() for word in words]
    for path in project.files:
        try:
            if path in project.buffers:
                data = "".join(cell.text for cell in project.buffers[path].cells).encode(errors="replace")
            else:
                data = read_bytes(path, _MEGABYTES)
        except OSError:  # The analysis reports it.
            continue
        if any(word in data for word in sought):
            yield path
