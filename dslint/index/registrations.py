"""Find by text search the modules that put datasets in a registry."""

from __future__ import annotations

import re

from dslint.index.relevance import FAR, RelevantNames
from dslint.index.sources import Source
from dslint.libraries import Libraries


def registers_data(source: Source, relevant: RelevantNames, libraries: Libraries) -> bool:
    """Whether importing a module registers one of its dataset classes or factories."""
    names = {name for name, distance in relevant.names.items() if distance >= FAR} | relevant.datasets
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
