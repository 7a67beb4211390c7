"""Whether a sampler that shuffles by its epoch is told a new one before it is read again."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import conflicts, possibilities
from dslint.analysis.core.values import (
    FROM_LOOP,
    OF_RANKS,
    Bound,
    Const,
    Guard,
    Instance,
    Mapping,
    Member,
    Sequence,
    Store,
    Stream,
    Unknown,
    Value,
)
from dslint.analysis.loading.part import Part
from dslint.analysis.loading.passes import Loop, Pass
from dslint.analysis.records import EpochLoop
from dslint.diagnostic import Location
from dslint.syntax import ir

if TYPE_CHECKING:
    from collections.abc import Hashable

_Kind = Literal["changing", "constant", "before-loop"]
_MAX_WRAPPERS = 4
_WAYS_TO_A_SAMPLER = ((), ("sampler",), ("batch_sampler",), ("batch_sampler", "sampler"), ("dataset",))


class Setting(NamedTuple):
    """A call of `set_epoch`, or an assignment in its place."""

    span: Location
    path: Guard
    reached: frozenset[Value]
    """Its receiver, and all that this may pass the call on to."""
    kind: _Kind


class Epochs(Part):
    def prepare(self) -> None:
        self.settings: list[Setting] = []
        self.calls: set[Location] = set()
        self.has_unseen_receiver = False
        self._setters = self.tables.members["epoch-setters"]

    def on_call_site(self, node: ir.Call, callee: Value, arguments: Arguments) -> None:
        name = getattr(node.callee, "name", "")
        if not any(setter in name for setter in self._setters):
            if not (isinstance(callee, Member) and callee.name in self._setters):
                return
        else:
            self.calls.add(node.span)
        receivers = [
            receiver
            for item in possibilities(callee)
            for receiver in ([item.receiver] if isinstance(item, (Bound, Member)) else arguments.values())
        ]
        self.has_unseen_receiver |= any(
            isinstance(item, Member) and isinstance(item.receiver, Unknown) for item in possibilities(callee)
        )
        loops = self.vm.passes.loops
        is_constant = len(node.arguments) == 1 and self._is_constant(node.arguments[0].value, loops)
        kind: _Kind = "before-loop" if not loops else "constant" if is_constant else "changing"
        self.settings.append(Setting(node.span, self.state.path, self._reach(receivers), kind))

    def on_write(self, store: Store, key: Hashable, value: Value, span: Location) -> None:
        loops = self.vm.passes.loops
        if (
            loops
            and self.vm.ranks.may_be_several
            and type(store) is Instance
            and store.born < loops[-1].began
        ):
            is_sampler = self.vm.samplers.kind(store) or self.vm.datasets.defines(store, "__iter__")
            if is_sampler and getattr(self.vm.frame.function, "name", "") not in self._setters:
                self.settings.append(Setting(span, self.state.path, frozenset([store]), "changing"))

    def _is_constant(self, argument: ir.Expr, loops: list[Loop]) -> bool:
        frame = self.vm.frame
        if isinstance(argument, ir.Literal):
            return True
        return (
            isinstance(argument, ir.Name)
            and argument.name in frame.scope.slots
            and all(loop.frame is frame and not _binds(loop, argument.name) for loop in loops)
        )

    def _reach(self, receivers: list[Value]) -> frozenset[Value]:
        found: set[Value] = set()
        level = receivers
        for _ in range(_MAX_WRAPPERS):
            objects = {item for value in level for item in possibilities(value)} - found
            found |= objects
            level = [held for item in objects for held in self._inside(item)]
        return frozenset(found)

    def _inside(self, value: Value) -> list[Value]:
        if isinstance(value, Stream):
            return list(value.holds)
        is_torchs = isinstance(value, Instance) and self.vm.samplers.kind(value) and len(value.lineage) == 1
        return (
            list(value.slots.values())
            if isinstance(value, (Instance, Sequence, Mapping)) and not is_torchs
            else []
        )

    def restart(self, read: Pass) -> Location | None:
        """Where a handler of `StopIteration` around this pass makes a new iterator."""
        handlers = (handler for block in self.vm.statements.catching for handler in block.handlers)
        calls = (
            node
            for handler in (handlers if self.vm.passes.loops else ())
            if not handler.catches or {"StopIteration", "Exception"}.intersection(handler.catches)
            for node in ir.walk(handler.body)
            if isinstance(node, ir.Call) and getattr(node.callee, "name", "") == "iter"
        )
        return (
            next((call.span for call in calls), None)
            if "next" in self.vm.program.text_at(read.span)
            else None
        )

    def loop_to_mend(self, loop: Loop, shuffled: Instance) -> EpochLoop | None:
        """How the body of a loop over numbers can name a sampler."""
        node, scope = loop.node, loop.frame.scope
        if not isinstance(node, ir.For) or not isinstance(node.target, ir.Name):
            return None
        counter = scope.slots.get(node.target.name)
        if not (isinstance(counter, Unknown) and counter.is_number and counter.taint & FROM_LOOP):
            return None
        if counter.taint & OF_RANKS or any(_names(node.body, node.target.name)):
            return None
        roots = [
            (name, value)
            for name, value in scope.slots.items()
            if isinstance(name, str) and not _binds(loop, name)
        ]
        owner = loop.frame.receiver
        roots += [
            (f"{name}.{key}", held)
            for name, value in roots
            if value is owner and isinstance(owner, Instance)
            for key, held in owner.slots.items()
            if isinstance(key, str) and key in owner.writes and not key.startswith("__")
        ]
        for way in _WAYS_TO_A_SAMPLER:
            for name, value in roots:
                ends = self._follow(value, way)
                if shuffled in ends:
                    return EpochLoop(node.span, node.target.name, ".".join((name, *way)), len(ends) == 1)
        return None

    def _follow(self, value: Value, way: tuple[str, ...]) -> list[Value]:
        """What some attributes of a value may be. Nothing unless they surely exist."""
        found = [item for _, item in getattr(value, "options", [(None, value)])]
        for name in way:
            owners = [item for item in found if isinstance(item, Instance) and name in item.slots]
            if len(owners) < len(found):
                return []
            found = [item for owner in owners for item in possibilities(owner.slots[name])]
        return [] if any(not isinstance(item, (Instance, Const)) for item in found) else found

    def settings_of(self, shuffled: Instance, path: Guard) -> list[Setting]:
        return [one for one in self.settings if shuffled in one.reached and not conflicts(one.path, path)]


def runs_once(loop: Loop) -> bool:
    source = loop.node.source if isinstance(loop.node, ir.For) else None
    return isinstance(source, ir.Call) and [part.value for part in source.arguments] == [ir.Literal(1)]


def _names(root: object, name: str) -> Iterator[bool]:
    """For each target of an assignment in some code, whether it has this name."""
    for node in ir.walk(root):
        targets = getattr(node, "targets", None) or getattr(node, "target", None)
        for target in ir.walk(targets) if targets else ():
            yield isinstance(target, ir.Name) and target.name == name


def _binds(loop: Loop, name: str) -> bool:
    return loop.node is None or any(_names(loop.node, name))
