"""The value that stands for an open file or connection."""

from __future__ import annotations

from collections.abc import Hashable

from dslint.analysis.core.values import Store
from dslint.diagnostic import Location
from dslint.libraries import HandleKind


class Resource(Store):
    """An open file or connection, a part of one, or another object of a kind in the handle tables."""

    def __init__(
        self, kind: HandleKind, trail: tuple[Location, ...], *, in_worker: bool, at_import: bool
    ) -> None:
        super().__init__()
        self.kind = kind
        self.trail = trail
        """The calls that led to it, ending with the one that made it."""
        self.in_worker = in_worker
        self.at_import = at_import
        self.whole = self
        self.under_fork = kind
        self.homes: list[tuple[Store, Hashable]] = []

    def signature(self) -> Hashable:
        return self.trail[-1], self.in_worker
