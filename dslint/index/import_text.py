"""Find a file's import statements without parsing it, or masking more of it than is needed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from dslint.syntax.masking import STRING_OR_COMMENT

_BEFORE = re.compile(r"(?:^|[;:])[\s\\]*(?:from\b([.\w\s\\]*))?(?<!\w)\Z")
_AFTER = re.compile(r"import\b(?:[ \t]|\\\n)*(\([^)#]*(?:#.*\n[^)#]*)*\)|(?:[^\n\\#;]+|\\\n)*)")
_IMPORTED = re.compile(r"([\w.]+|\*)(?:\s+as\s+(\w+))?")
_NOT_CODE = re.compile(r"#.*|\\")
_IN_A_BLOCK = re.compile(r"[ \t]|(?:if|elif|else|try|except|finally|with|for|while|def|class)\b")
_MAY_HIDE = re.compile(r"""[#'"]""")
_LOOK_BACK = 500
_REMEMBERED = 2048
"""A project repeats most of its imports."""


class ImportText(NamedTuple):
    """`names` pairs what is imported with the name that it gets. A plain `import` has no module."""

    module: str
    level: int
    names: tuple[tuple[str, str], ...]
    is_indented: bool

    @property
    def is_star(self) -> bool:
        return self.names == (("*", "*"),)


class _Start(NamedTuple):
    module: str
    level: int
    is_indented: bool
    may_be_prose: bool


def imports(text: str) -> Iterator[ImportText]:
    prose = _Prose(text)
    at = text.find("import")
    while at >= 0:
        start = _start(text[_row_start(text, at) : at])
        after = _AFTER.match(text, at) if start and not prose.holds(at, start.may_be_prose) else None
        if start and after:
            yield ImportText(start.module, start.level, _names(after[1]), start.is_indented)
        at = text.find("import", after.end() if after else at + 1)


@lru_cache(maxsize=_REMEMBERED)
def _start(row: str) -> _Start | None:
    """What the text before the word `import` says, if a statement may start so."""
    before = _BEFORE.search(row)
    if before is None:
        return None
    source = "".join((before[1] or "").replace("\\", "").split())
    module = source.lstrip(".")
    return _Start(
        module, len(source) - len(module), bool(_IN_A_BLOCK.match(row)), bool(_MAY_HIDE.search(row))
    )


@lru_cache(maxsize=_REMEMBERED)
def _names(listed: str) -> tuple[tuple[str, str], ...]:
    if "#" in listed or "\\" in listed:
        listed = _NOT_CODE.sub("", listed)
    if "." in listed:
        listed = ".".join(map(str.strip, listed.split(".")))
    return tuple((old, new or old) for old, new in _IMPORTED.findall(listed))


def _row_start(text: str, at: int) -> int:
    """Rows that backslashes join count as one."""
    floor = max(at - _LOOK_BACK, 0)
    start = text.rfind("\n", floor, at) + 1 or floor
    while start > floor + 1 and text[start - 2] == "\\":
        earlier = text.rfind("\n", floor, start - 1) + 1 or floor
        if "#" in text[earlier:start]:
            break
        start = earlier
    return start


class _Prose:
    """Says which places, asked in rising order, lie in a string or a comment."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._found = STRING_OR_COMMENT.finditer(text)
        self._span = (0, 0)
        self._counted = self._double = self._single = 0

    def holds(self, at: int, is_likely: bool) -> bool:
        # Counting is far quicker than scanning, and an even count of triple quotes nearly always means code.
        self._double += self._text.count('"""', self._counted, at)
        self._single += self._text.count("'''", self._counted, at)
        self._counted = at
        if not (is_likely or self._double % 2 or self._single % 2):
            return False
        while self._span[1] <= at:
            found = next(self._found, None)
            self._span = found.span() if found else (len(self._text), len(self._text))
        return self._span[0] <= at
