"""Library objects that most likely do not pickle, though all that is read from them is plain data.

A method is known only by its name, and a match may be `None`, so these are doubts and no findings.
"""

from __future__ import annotations

from collections.abc import Iterable

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import possibilities
from dslint.analysis.core.values import (
    TRUE,
    External,
    Hidden,
    Instance,
    Member,
    Sequence,
    Stream,
    Unknown,
    Value,
)
from dslint.analysis.language.classes import is_local_function
from dslint.analysis.loading.part import Part
from dslint.analysis.loading.sent import walk
from dslint.diagnostic import Location, Related

_IS_NOTED = Hidden()


class Unpicklable(Part):
    def prepare(self) -> None:
        self._doubts: dict[Value, Related] = {}

    def on_library_call(self, callee: Value, arguments: Arguments, result: Value, span: Location) -> None:
        members = self.tables.members
        if type(callee) is External:
            is_listed = callee.name in members["gives-unpicklable"]
            if is_listed or (type(result) is Stream and any(map(self._has_own_iterator, result.holds))):
                self._note(result, span, f"what `{callee.name.removeprefix('builtins.')}` gives")
        elif type(callee) is Member:
            if callee.name in members["methods-give-unpicklable"] and isinstance(
                callee.receiver, (Unknown, Instance)
            ):
                self._note(result, span, f"what `{callee.name}` gives")
            elif callee.name in members["keeps-hook"] and any(
                map(is_local_function, possibilities(arguments.get(0, "hook")))
            ):
                network: Value = callee
                while isinstance(network, Member):
                    network = network.receiver
                self._note(network, span, "a network with a local function as its hook")

    def _has_own_iterator(self, source: Value) -> bool:
        """A loader's iterator holds processes, and a sampler's is often a generator."""
        return self.vm.loaders.is_loader(source) or self.vm.samplers.kind(source) is not None

    def _note(self, value: Value, span: Location, what: str) -> None:
        if isinstance(value, (Unknown, Stream, Sequence, Instance)) and type(value) is not External:
            self._doubts[value] = Related(span, f"workers get {what}, which may not pickle")
            if isinstance(value, Unknown):
                # One with no slots is merged with its like, and left out of what is sent.
                value.slots[_IS_NOTED] = TRUE

    def doubt(self, sent: dict[str, Value], held: Iterable[Value], span: Location) -> Related | None:
        """Why what is `sent` may not pickle. `held` is all that it holds in memory."""
        if self._doubts.keys().isdisjoint(held):
            return None
        pickled = walk(self.vm, sent, span, pickled=True)
        return next(filter(None, map(self._doubts.get, pickled)), None)
