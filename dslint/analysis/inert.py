"""Tell from its text that a function changes nothing that the analysis follows.

Datasets spend most of their code downloading, checking and converting files. When the result of such
a call is thrown away, it need not even be parsed.
"""

from __future__ import annotations

import re
from functools import lru_cache

_HEADER = re.compile(r"def\s+\w+[^(]*\(((?:[^()]|\([^()]*\))*)\)")
_PARAMETER = re.compile(r"(?:^|,)\s*\**(\w+)")
_ALWAYS_ACTS = re.compile(r"\b(?:global|nonlocal|yield|setattr|delattr|super|__dict__)\b")
_LOCAL = re.compile(r"\n[ \t]*(?:for |with .* as )?([\w, ()]+?)[ \t]*(?::[^=\n]*)?(?:=(?!=)| in |:\n)")
_ALIAS = re.compile(r"\n[ \t]*(?:(\w+)[ \t]*= *|for ([\w, ()]+) in (?:\w+\()?)self\b")
_STORE = re.compile(
    r"(?:\n[ \t]*|[,:] |= )(\w+)[.\[](?=[^\n=]*(?<![<>!=])=(?!=))(?![^\n=\[]*\()|\b(?:del|as|for) (\w+)[.\[]"
)
_METHOD_STATEMENT = re.compile(r"(?:\n[ \t]*|: )(\w+)\.([\w.\[\]]+)\(")
_OWN_CALL = re.compile(r"\bself\.(\w+)\(")
_PASSES_ITSELF = re.compile(r"[(,=]\s*self\s*[,)]")
_CHANGES_IN_PLACE = re.compile(
    r"(?:append|extend|insert|update|add|pop|clear|setdefault|to|cuda|cpu|close|release|load)$"
)


@lru_cache(maxsize=4096)
def own_calls_if_inert(masked: str) -> frozenset[str] | None:
    """The methods of `self` that a function calls, or None if it may itself change something."""
    header = _HEADER.search(masked)
    if header is None:
        return None
    body = masked[header.end() :] + "\n"
    if _ALWAYS_ACTS.search(body) or _PASSES_ITSELF.search(body):
        return None
    parameters = set(_PARAMETER.findall(header[1]))
    local = {name for names in _LOCAL.findall(body) for name in re.findall(r"\w+", names)} - parameters
    changed = {stored or deleted for stored, deleted in _STORE.findall(body)}
    for owner, method in _METHOD_STATEMENT.findall(body):
        if _CHANGES_IN_PLACE.search(method) or (owner == "self" and not method.isidentifier()):
            changed.add(owner)
    aliases = {name for names in _ALIAS.findall(body) for name in re.findall(r"\w+", " ".join(names))}
    if changed - local or changed & aliases:
        return None
    return frozenset(_OWN_CALL.findall(body))
