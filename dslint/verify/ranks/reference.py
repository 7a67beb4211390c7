"""Further runs of the program, made only when a question needs one: what would a single rank read?"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from dslint.verify.ranks.identity import Reading, dealing_of
from dslint.verify.ranks.records import Record


class References:
    """`run` takes whether to ask for a single rank. The program may start several all the same."""

    def __init__(self, run: Callable[[bool], dict[str, Record]]) -> None:
        self._run = cache(run)

    def alone(self, record: Record, others: list[Record]) -> list[Reading]:
        """The epochs of the same loader in a run with one rank."""
        found = _counterpart(record, others, self._run(True))
        if not found or len(found.shares) > 1:
            return []
        return [reading for epoch in dealing_of(found).epochs for reading in epoch.values()]

    def is_made_anew(self, record: Record, others: list[Record]) -> bool:
        """Whether another run holds none of these samples, as when a script makes up random data."""
        if not _digests(record):
            return False
        found = _counterpart(record, others, self._run(True)) or _counterpart(
            record, others, self._run(False)
        )
        return bool(found and _digests(found).isdisjoint(_digests(record)))


def _digests(record: Record) -> set[int]:
    return {digest for share in record.shares.values() for _, digest in share.get("digests", ())}


def _counterpart(record: Record, others: list[Record], there: dict[str, Record]) -> Record | None:
    """With one rank a program may build its loaders at other lines, but in the same order."""
    found = there.get(record.name)
    if not found and len(there) == len(others):
        found = list(there.values())[others.index(record)]
    is_usable = found and not any(share.get("error") for share in found.shares.values())
    return found if is_usable else None
