"""What the language must ask of others: how libraries behave, and which calls are worth following."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.values import Choice, External, Function, Guard, Instance, Module, Store, Value
from dslint.diagnostic import Location


class Foreign(Protocol):
    """The behaviour of objects whose code is not read. None means that nothing special is known."""

    def call(self, callee: Value, arguments: Arguments, span: Location) -> Value:
        """Call something that the program does not define, or an object whose `__call__` it does not."""

    def consume(self, values: list[Value], span: Location) -> int:
        """Hand values to code that is not followed, which is taken to read them. Returns their taint."""

    def attribute(self, owner: Value, name: str, span: Location) -> Value | None: ...

    def get_item(self, container: Value, key: Value, span: Location) -> Value | None: ...

    def element(self, source: Value, span: Location) -> Value | None:
        """One of the things that iterating an object gives."""

    def measure(self, instance: Instance, span: Location) -> None:
        """Take an object's length, for its effects."""

    def binary(self, operator: str, left: Value, right: Value, span: Location) -> Value | None: ...

    def is_instance(self, value: Value, kind: Value) -> bool | None: ...

    def construct(self, instance: Instance, initialise: Callable[[], object]) -> None:
        """Make an object of one of the program's classes. A library's base may have a say in that."""

    def initialise(self, instance: Instance, base: External, arguments: Arguments, span: Location) -> bool:
        """Run a library class's constructor. False if the class has none that is known."""

    def wrap_any(self, methods: Choice, arguments: Arguments, span: Location) -> Value | None:
        """One result for a method that does the same whichever of several objects it is called on."""

    def base(self, base: Value, heir: str, span: Location) -> Value:
        """A base class of the class named `heir`, from its source if that is worth reading."""

    def may_vary(self, store: Store, key: str) -> bool:
        """Whether code that was not seen is likely to set a whole number that a child process reads."""

    def offered(self, module: Module) -> dict[str, Value]:
        """The members of a module that are worth trying for a name that is computed."""

    def members(self, module: Module, name: Value) -> list[tuple[Guard, Value]]:
        """What an unknown name may be in a module, each with the name that it would have to be."""


class CallPolicy(Protocol):
    was_cut_off: bool
    """The call that was last refused might have shown something new."""

    @property
    def is_past_soft_limit(self) -> bool: ...

    def enter(self, function: Function, arguments: Arguments, span: Location) -> bool:
        """Whether to follow a call. If so, `leave` must be called after it."""

    def leave(self, function: Function) -> None: ...
