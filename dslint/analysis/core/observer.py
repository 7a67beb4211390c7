"""The events that the language announces, to whichever domains care."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.values import External, Function, Instance, Module, Sequence, Store, Value
from dslint.diagnostic import Location
from dslint.syntax import ir


class Observer:
    """A domain overrides the events that it needs. None of them may change what the program computes."""

    def on_call(self, function: Function) -> None:
        """A function of the program is entered."""

    def on_body(self, module: Module, body: ir.Block) -> None:
        """The statements of a module, a cell or a class are about to run."""

    def on_call_site(self, node: ir.Call, callee: Value, arguments: Arguments) -> None:
        """A call that the program spells out is about to be made, whatever it calls."""

    def on_skipped_call(self, function: Function | None, arguments: Arguments, span: Location) -> None:
        """A limit left out a call that is no repeat of an earlier one, or a change to a container."""

    def on_library_call(self, callee: Value, arguments: Arguments, result: Value, span: Location) -> None:
        """A library's callable has returned, or a function that a domain has marked is called."""

    def on_instance(self, instance: Instance, copy_of: Instance | None) -> None:
        """An object is complete: its constructor has run, or it is a copy."""

    def on_access(self, owner: Instance, name: str, span: Location) -> None:
        """An attribute is read or set, whatever provides it."""

    def on_read(self, store: Store, key: Hashable, value: Value, span: Location) -> None:
        """An attribute, a key or a global is read. Local variables are not announced."""

    def on_unknown_member(self, key: Hashable, value: Value) -> None:
        """`value` stands for an attribute or a key of which only the name is known."""

    def on_global(self, module: Module, value: Value, span: Location) -> None:
        """A module's variable is read."""

    def on_write(self, store: Store, key: Hashable, value: Value, span: Location) -> None:
        """An attribute, a key or a global is about to be set."""

    def on_accumulate(self, target: tuple[Store, Hashable] | Value, name: str, span: Location) -> None:
        """A counter or a collection is added to."""

    def on_subscript(self, container: Value, key: Value, span: Location) -> None:
        """An item is read by a key that has a taint."""

    def on_item(self, container: Value, key: Value | None, item: Value, span: Location) -> None:
        """An item has been read. Without a key, it comes from iterating an unknown container."""

    def on_arithmetic(self, operator: str, left: Value, right: Value, result: Value) -> None:
        """A binary operator has given its result."""

    def on_update(self, operator: str, old: Value, operand: Value, new: Value, span: Location) -> None:
        """`+=` or the like is about to assign `new`, or to extend a list."""

    def on_relation(self, operator: str, left: Value, right: Value) -> None:
        """Any comparison is made, `in` and `is` included."""

    def on_append(self, sequence: Sequence) -> None:
        """A method or a comprehension adds to a list or a set."""

    def on_set_item(self, container: Value, key: Value, value: Value, span: Location) -> None:
        """An item is about to be set."""

    def on_patch(self, target: External, value: Value, span: Location) -> None:
        """Something that a library defines is replaced."""

    def on_test(self) -> None:
        """The condition of a branch is about to be worked out."""

    def on_branch(self, condition: Value) -> None:
        """A value decides which code runs."""

    def on_iterate(self, source: Value) -> None:
        """Something is iterated. For a choice, each option then follows."""

    def on_yield(self, value: Value) -> None:
        """A generator yields."""

    def on_endless_loop(self) -> None:
        """A `while` has a constant as its condition."""

    def on_for(self) -> None:
        """A `for` or a comprehension is about to ask its source for items."""

    def on_for_body(self) -> None:
        """It has them, and its body is about to run."""

    def on_for_end(self) -> None:
        """Its body has run for all of them."""

    def on_rounds(self, node: ir.For | ir.While | None) -> None:
        """A loop's body is about to run once, to stand for all its rounds. Only a statement has a node."""

    def on_next_round(self) -> None:
        """That run is over, and the next round would begin with what it changed."""

    def on_rounds_end(self) -> None:
        """That loop is left."""

    def on_compare(self, left: Value, right: Value, span: Location) -> None:
        """Two values are compared, of which the left has a taint."""

    def on_seed(self, generator: Store, seed: Value | None, span: Location) -> None:
        """A random generator is seeded."""

    def on_draw(self, generator: Store, name: str, given: Arguments, result: Value, span: Location) -> None:
        """A random generator has been asked for `result`, by the method `name`."""

    def on_with(self, manager: Value, span: Location) -> None:
        """The body of a `with` is about to run."""

    def on_with_end(self, manager: Value) -> None:
        """It has run."""


_EVENTS = [name for name in vars(Observer) if name.startswith("on_")]


def broadcast(observers: Collection[Observer]) -> Observer:
    """An observer that passes each event to those that override it, in order."""
    hub = Observer()
    for event in _EVENTS:
        ignored = getattr(Observer, event)
        listeners = [getattr(each, event) for each in observers if getattr(type(each), event) is not ignored]
        if listeners:
            setattr(hub, event, listeners[0] if len(listeners) == 1 else _all_of(listeners))
    return hub


def _all_of(listeners: list[Callable[..., None]]) -> Callable[..., None]:
    def announce(*details: object) -> None:
        for listener in listeners:
            listener(*details)

    return announce
