"""Find by text search the modules that put datasets in a registry."""

from __future__ import annotations

import re

from dslint.analysis.leads import FAR, Leads
from dslint.analysis.sources import Source

_DECORATOR = re.compile(r"@[\s(]*[\w.]*regist", re.IGNORECASE)
_CALL = re.compile(r"regist[\w.]*\s*[(\[]", re.IGNORECASE)


def registers_data(source: Source, leads: Leads) -> bool:
    """Whether importing a module registers one of its dataset classes or factories."""
    names = {name for name, distance in leads.names.items() if distance >= FAR} | leads.datasets
    if not names or "regist" not in source.text.lower():
        return False
    return any(
        code.found and code.binds[0] in names and _DECORATOR.search(code.decorators)
        for code in source.definitions
    ) or any(
        not code.is_guarded and _CALL.search(code.text) and not names.isdisjoint(code.names)
        for code in source.statements
    )
