"""The variables and results of one call that is running."""

from __future__ import annotations

from dslint.analysis.core.values import ALWAYS, Function, Guard, Module, Scope, Value
from dslint.diagnostic import Location


class Frame:
    def __init__(
        self,
        scope: Scope,
        module: Module,
        caller: Frame | None = None,
        call: Location | None = None,
        function: Function | None = None,
    ) -> None:
        self.scope = scope
        self.module = module
        self.caller = caller
        self.call = call
        self.function = function
        self.depth: int = caller.depth + 1 if caller else 0
        self.receiver: Value | None = None
        self.entered: Guard = ALWAYS
        self.returns: list[tuple[Guard, Value]] = []
        self.yields: list[Value] = []
        self.as_of: int | None = None
        """Set while a definition is worked out late: names are read as they were then."""

    def nested(self) -> Frame:
        """A frame for a comprehension, whose variables are its own."""
        inner = Frame(Scope(self.scope), self.module, self.caller, self.call, self.function)
        inner.receiver, inner.as_of = self.receiver, self.as_of
        return inner

    def trail(self, last: Location, since: int = 0) -> tuple[Location, ...]:
        """The calls that lead here from depth `since`, outermost first, and then `last`."""
        calls = [last]
        frame: Frame | None = self
        while frame and frame.depth > since:
            if frame.call and frame.call != calls[-1]:
                calls.append(frame.call)
            frame = frame.caller
        return tuple(reversed(calls))
