"""Move the places in a result to where an edit put their rows."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from dslint.diagnostic import Diagnostic
from dslint.engine.edits.comparison import Revision

T = TypeVar("T")
QUOTED_ROW = re.compile(r"\blines? \d|\.py:\d")
_WHOLE_FILE = (None, 1, 1, 1, 1)
_UNREADABLE = "DSL001"
_ROWS_COMPARED = {"DSL502": 3}
"""The rules that treat places this many rows apart as one."""


class UnmovableError(Exception):
    """The result cannot be carried over, and must be worked out again."""


def moved(result: T, revisions: Mapping[str, Revision]) -> T:
    """A copy with each location and each (path, cell, row) moved. Raises UnmovableError.

    They are known by their shape, since evidence comes back from the cache without its types.
    """

    def move(value: Any) -> Any:
        if isinstance(value, str):
            if QUOTED_ROW.search(value):
                raise UnmovableError
            return value
        if isinstance(value, (list, frozenset)):
            return type(value)(map(move, value))
        if not isinstance(value, tuple):
            if value is None or isinstance(value, (int, float)):
                return value
            raise UnmovableError
        if isinstance(value, Diagnostic) and value.location.path in revisions:
            _check_neighbours(value, revisions[value.location.path])
        is_place = len(value) > 2 and isinstance(value[0], str) and isinstance(value[2], int)
        items = _place(value, revisions[value[0]]) if is_place and value[0] in revisions else map(move, value)
        return tuple(items) if type(value) is tuple else type(value)(*items)

    return move(result)  # type: ignore[no-any-return]


def _place(place: tuple[Any, ...], revision: Revision) -> list[Any]:
    items = list(place)
    if len(place) not in (3, 6):
        raise UnmovableError
    if place[1:] != _WHOLE_FILE:
        for at in range(2, len(place), 2):
            if place[at] not in revision.rows:
                raise UnmovableError
            items[at] = revision.rows[place[at]]
    return items


def _check_neighbours(found: Diagnostic, revision: Revision) -> None:
    if found.code == _UNREADABLE:  # the parser's limits count characters
        raise UnmovableError
    if reach := _ROWS_COMPARED.get(found.code):
        row = found.location.row
        now = revision.rows.get(row, row)
        if any((abs(old - row) <= reach) != (abs(new - now) <= reach) for old, new in revision.rows.items()):
            raise UnmovableError
