"""The containers that a worker reads by the sample's index, and so a little of at a time."""

from __future__ import annotations

from dslint.analysis.core.process import Notes
from dslint.analysis.core.values import FROM_INDEX, Member, Value
from dslint.analysis.domains.domain import Domain
from dslint.diagnostic import Location


class Indexed(Notes):
    def __init__(self) -> None:
        self.containers: dict[Value, Location] = {}


class Indexing(Domain):
    def on_subscript(self, container: Value, key: Value, span: Location) -> None:
        if key.taint & FROM_INDEX and (child := self.vm.child):
            if isinstance(container, Member) and container.name in self.tables.members["indexers"]:
                container = container.receiver
            child.of(Indexed).containers.setdefault(container, span)
