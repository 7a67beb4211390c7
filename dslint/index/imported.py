"""Follow import statements, by their text alone, to the files that a list of files lacks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from dslint.index.import_text import ImportText
from dslint.index.resolver import Resolver
from dslint.index.sources import Sources


def imported_files(
    sources: Sources,
    scripts: Iterable[str],
    is_wanted: Callable[[str], bool],
    search_path: tuple[str, ...] = (),
) -> list[str]:
    """The wanted modules that `scripts` import, and so on. `search_path` is searched first."""
    resolver = Resolver(sources, frozenset())
    files: dict[str, None] = {}
    for script in scripts:
        pending = [script]
        for importer in pending:
            for statement in sources[importer].imports:
                for module in _modules(statement):
                    found = resolver.resolve(
                        module, statement.level, importer, script, None, (search_path, ())
                    )
                    file = found.path if found else None
                    if file and file != script and file not in files and is_wanted(file):
                        files[file] = None
                        pending.append(file)
    return list(files)


def _modules(statement: ImportText) -> Iterator[str]:
    """Each dotted name that may be a module which the statement runs."""
    for name, _ in statement.names:
        parts = [part for part in (*statement.module.split("."), *name.split(".")) if part]
        for length in range(0 if statement.level else 1, len(parts) + 1):
            yield ".".join(parts[:length])
