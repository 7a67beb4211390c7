"""The ways in which a worker's code could get at the objects that it inherits."""

from __future__ import annotations

from dslint.analysis.core.arguments import Arguments, Partial
from dslint.analysis.core.choices import is_simple, possibilities
from dslint.analysis.core.process import Notes
from dslint.analysis.core.values import Bound, Function, Instance, Unknown, Value
from dslint.analysis.domains.domain import Domain
from dslint.analysis.language.machine import Machine
from dslint.diagnostic import Location


class Exposed(Notes):
    def __init__(self) -> None:
        self.entered: set[Function] = set()
        self.accessed: dict[Value, set[str]] = {}
        """The attributes of each object that were read or set."""
        self.handed: set[Value] = set()
        """What was given to code that was not followed, which may use any part of it."""


class Exposure(Domain):
    def __init__(self, vm: Machine) -> None:
        super().__init__(vm)
        self.kept: dict[Value, list[Value]] = {}
        """For each object that a library made in the main process, what it may have kept of its arguments."""

    def on_call(self, function: Function) -> None:
        if child := self.vm.child:
            child.of(Exposed).entered.add(function)

    def on_access(self, owner: Instance, name: str, span: Location) -> None:
        if child := self.vm.child:
            child.of(Exposed).accessed.setdefault(owner, set()).add(name)

    def on_skipped_call(self, function: Function | None, arguments: Arguments, span: Location) -> None:
        if child := self.vm.child:
            child.of(Exposed).handed.update(filter(None, (function, *arguments.values())))

    def on_library_call(self, callee: Value, arguments: Arguments, result: Value, span: Location) -> None:
        given = [value for value in arguments.values() if not is_simple(value)]
        if given and (child := self.vm.child):
            child.of(Exposed).handed.update(given)
        elif given:
            # What a described class does with a dataset is followed, but it may call a callback anywhere.
            is_described = not isinstance(result, Unknown)
            self.kept[result] = [
                item
                for value in given
                for item in possibilities(value)
                if not is_described or isinstance(item, (Bound, Function, Partial))
            ]
