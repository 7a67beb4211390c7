"""Follow imports, by their text alone, to the files that a list of files lacks."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator

from dslint.index.resolver import ANY_MODULE, Found, Resolver
from dslint.index.sources import Source, Sources

_IMPORT_CALL = r"(?:import_module|__import__)\("
# A string that is a dotted name or starts one. A bare word or dot counts only as the call's own argument.
_NAME_IN_STRING = re.compile(rf"""(?:{_IMPORT_CALL}\s*f?["']|["'](?=\w+\.))([\w.]+)["'{{%]""")


def imported_files(
    sources: Sources,
    scripts: Iterable[str],
    is_wanted: Callable[[str], bool],
    search_path: tuple[str, ...] = (),
    last_resort: tuple[str, ...] = (),
) -> list[str]:
    """The wanted modules that `scripts` import, and so on.

    `search_path` is searched first, and `last_resort` only for a module that is found nowhere else.
    """
    resolver = Resolver(sources, frozenset())

    def find(name: str, importer: str, script: str) -> Found | None:
        level = len(name) - len(name.lstrip("."))
        wanted = ANY_MODULE if name.endswith(".") else None
        found = resolver.resolve(name, level, importer, script, wanted, (search_path, ()))
        if found is None and last_resort:
            return resolver.resolve(name, level, importer, script, wanted, ((), last_resort))
        return found

    def imported_by(importer: str, script: str) -> Iterator[str]:
        names = dict.fromkeys(_imported_names(sources[importer]))
        for module in dict.fromkeys(outer for name in names for outer in _with_packages(name)):
            if (found := find(module, importer, script)) and found.path:
                yield found.path
        for prefix in (name for name in names if name.endswith(".")):
            yield from _modules_in(sources, find(prefix, importer, script))

    files: dict[str, None] = {}
    for script in scripts:
        pending = [script]
        for importer in pending:
            for file in imported_by(importer, script):
                if file != script and file not in files and is_wanted(file):
                    files[file] = None
                    pending.append(file)
    return list(files)


def _imported_names(source: Source) -> Iterator[str]:
    """Dotted names that may be modules. One that ends in a dot is completed as the program runs."""
    for statement in source.imports:
        for name, _ in statement.names:
            yield "." * statement.level + ".".join(filter(None, (statement.module, name)))
    if re.search(_IMPORT_CALL, source.text):
        yield from _NAME_IN_STRING.findall(source.text)


def _with_packages(name: str) -> Iterator[str]:
    """The packages that an import of `name` runs first, and the name itself."""
    dots = name.removesuffix(name.lstrip("."))
    parts = [part for part in name.split(".") if part]
    for length in range(0 if dots else 1, len(parts) + 1):
        yield dots + ".".join(parts[:length])


def _modules_in(sources: Sources, package: Found | None) -> list[str]:
    if package is None or package.folder is None:
        return []
    names = sorted(sources.names_in(package.folder))
    return [os.path.join(package.folder, name) for name in names if name.endswith(".py")]
