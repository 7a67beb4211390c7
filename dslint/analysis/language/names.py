"""Read and bind variables."""

from __future__ import annotations

import builtins
from collections.abc import Callable

from dslint.analysis.core.choices import choose, may_be_missing, narrow, present
from dslint.analysis.core.values import (
    FROM_UNSEEN,
    MISSING,
    Choice,
    Class,
    Lazy,
    Module,
    Scope,
    Unknown,
    Value,
    tick,
)
from dslint.analysis.language.part import Part
from dslint.diagnostic import Location

_BUILTINS = frozenset(dir(builtins))


class Names(Part):
    def prepare(self) -> None:
        self._undefined = Unknown(FROM_UNSEEN)

    def force(self, value: Value) -> Value:
        if type(value) is Lazy:
            compute: Callable[[], Value] | None = value.compute
            if compute:
                value.compute = None  # a cycle of imports finds the name missing
                value.value = compute()
            return narrow(value.value, self.state.path)
        if type(value) is Choice and value.has_lazy:
            return choose([(guard, self.force(item)) for guard, item in value.options])
        return value

    def read(self, scope: Scope, name: str) -> Value:
        return self.force(self.state.read(scope, name))

    def lookup(self, name: str, span: Location) -> Value:
        frame = self.vm.frame
        scope: Scope | None = frame.scope
        if type(scope) is Scope and (value := scope.slots.get(name)) is not None:  # most reads end here
            if type(value) is Choice and not (value.has_gap or value.has_lazy):
                value = narrow(value, self.state.path)
                if value is not MISSING:
                    return value
            elif type(value) is not Choice and type(value) is not Lazy:
                return value
        while scope:
            value = scope.slots.get(name)
            if value is not None and (
                scope is frame.scope or frame.function is None or type(scope) is not Class
            ):
                if frame.as_of and scope.history:
                    value = next(
                        (old for when, old in scope.history.get(name, ()) if when > frame.as_of), value
                    )
                if type(value) is Choice or type(value) is Lazy:
                    value = present(self.force(narrow(value, self.state.path)))
                if value is not MISSING:
                    if type(scope) is Module:
                        return self.read_global(scope, name, value, span)
                    return value
            scope = scope.parent
        if name in _BUILTINS and not name.startswith("__"):
            return self.vm.externals.named(f"builtins.{name}")
        value = self.vm.imports.starred(frame.module, name)
        return self._undefined.answer((frame.module, name)) if value is MISSING else value

    def read_global(self, module: Module, name: str, value: Value, span: Location) -> Value:
        self.vm.events.on_global(module, value, span)
        return self.vm.load(module, name, value, span)

    def bind(self, name: str, value: Value, span: Location) -> None:
        scope = self._home(name)
        if type(scope) is Scope:
            self.state.write(scope, name, value)
            return
        if scope.history is not None:
            scope.history.setdefault(name, []).append((tick(), scope.slots.get(name, MISSING)))
        self.vm.store(scope, name, value, span)

    def _home(self, name: str) -> Scope:
        frame = self.vm.frame
        if frame.function:
            node = frame.function.node
            if name in node.global_names:
                return frame.module
            if name in node.nonlocal_names:
                scope = frame.scope.parent
                while scope and may_be_missing(scope.slots.get(name, MISSING)):
                    scope = scope.parent
                return scope or frame.scope
        return frame.scope
