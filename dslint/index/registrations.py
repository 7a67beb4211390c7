"""Find by text search the modules that put datasets in a registry."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from dslint.index.excerpts import Excerpt
from dslint.index.relevance import FAR, RelevantNames
from dslint.index.sources import Source, Sources
from dslint.libraries import Libraries

if TYPE_CHECKING:
    from dslint.index.program import Program

_SIGNS_OF_A_HOOK = ("__init_subclass__", "(type):", "ABCMeta):")
_METACLASS = re.compile(r"(?<![\w=])(?:type|(?:abc\.)?ABCMeta)\b")
_WORD = re.compile(r"\w+")
_STORES = re.compile(
    r"\] *= *(?:\w*(?:cls|[ck]lass)\w*|self)\s*$|(?:append|add|regist\w*)\(.*cls\)", re.MULTILINE
)


def registers_data(source: Source, relevant: RelevantNames, libraries: Libraries) -> bool:
    """Whether importing a module registers one of its dataset classes or factories, or code with a loader."""
    names = relevant.names.keys() | relevant.datasets
    if not names or not libraries.is_spelled_as("registry", source.text.lower()):
        return False
    word = libraries.spellings["registry"].pattern
    decorator = re.compile(rf"@[\s(]*[\w.]*(?:{word})", re.IGNORECASE)
    call = re.compile(rf"(?:{word})[\w.]*\s*[(\[]", re.IGNORECASE)
    return any(
        code.found and code.binds[0] in names and decorator.search(code.decorators)
        for code in source.definitions
    ) or any(
        not code.is_guarded and call.search(code.text) and not names.isdisjoint(code.names)
        for code in source.statements
    )


def registry_users(program: Program) -> Iterator[str]:
    """The guarded scripts that import from the module whose registry holds code with a loader."""
    for path in program.registering:
        if min(program.relevance.files[path].names.values(), default=FAR) >= FAR:
            continue
        for statement in program.sources[path].imports:
            if any(program.libraries.is_spelled_as("registry", name.lower()) for name, _ in statement.names):
                home = program.resolver.resolve(statement.module, statement.level, path, path, None)
                importers = program.importers.of(home.path) if home and home.path else ()
                yield from (user for user, _, _ in importers if program.sources[user].has_guard)


def self_registering(sources: Sources, relevant: Collection[str]) -> dict[str, list[str]]:
    """By file, the classes whose metaclass, or whose base's `__init_subclass__`, stores something."""
    homes = [path for path in sources.paths if sources[path].passes(_may_have_hook)]
    family = {code.binds[0] for path in homes for code in sources[path].definitions if _files_classes(code)}
    found: dict[str, list[str]] = {}
    unsought = set(family)
    while unsought:
        sought, unsought = unsought, set()
        for path in sorted({*homes, *relevant}):
            for code in sources[path].definitions:
                if not sought.isdisjoint(_WORD.findall(code.bases)):
                    found.setdefault(path, []).append(code.binds[0])
                    unsought |= {code.binds[0]} - family
        family |= unsought
    return found


def _may_have_hook(text: str) -> bool:
    return any(sign in text for sign in _SIGNS_OF_A_HOOK)


def _files_classes(code: Excerpt) -> bool:
    hooks = ("__new__", "__init__") if _METACLASS.search(code.bases) else ("__init_subclass__",)
    return any(method.binds[0] in hooks and _STORES.search(method.text) for method in code.methods())
