"""Decide which calls to follow, so that recursion and huge programs end quickly.

Most of a training program has nothing to do with its data. A call that is not on the way to a loader
or a dataset, and is handed neither, is a detour: it is followed only a short way.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from dslint.analysis.arguments import Arguments
from dslint.analysis.choices import is_simple, possibilities
from dslint.analysis.inert import uses_if_inert
from dslint.analysis.values import (
    FROM_WORKER_ID,
    MISSING,
    NONE,
    Descriptor,
    Device,
    Function,
    Hidden,
    Instance,
    Mapping,
    Resource,
    Sequence,
    Store,
    Stream,
    Tensor,
    Value,
    text_of,
    tick,
)
from dslint.diagnostic import Location

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter


class Allowance(NamedTuple):
    """Counted in steps: a step is a statement or a call."""

    detours: int
    """Past this many steps on detours, each further one is cut very short."""
    repeats: int
    """Past this, a function that has been followed a few times is not followed again."""
    total: int
    """Past this, no call is followed, and the user is told."""
    entries: int
    """Not steps: how often one function is entered on detours."""


SCRIPT = Allowance(8_000, 60_000, 300_000, 36)
DEFINITION = Allowance(1_000, 4_000, 60_000, 6)
WORKER = Allowance(2_000, 3_000, 60_000, 12)
CLASS_ALONE = Allowance(300, 250, 60_000, 2)

_MAX_DEPTH = 1_000
_DETOUR_DEPTH = 12
_DETOUR_STEPS = 1_500
_SHORT_DETOUR_STEPS = 30
_MAX_RECURSION = 3
_MAX_ENTRIES_WHEN_HURRIED = 2
_MAX_ALIKE_IN_WORKER = 3
_MAX_PLAIN_DETOURS = 12
_MAX_CALLS_WITH_SIMPLE_ARGUMENTS = 8
_MAX_CALLS_FROM_ONE_PLACE = 48
_MAX_SEARCHED = 60
_STORING = ("register_buffer", "add_module", "to", "cuda", "__setattr__")


class Budget:
    def __init__(self, vm: Interpreter, allowance: Allowance) -> None:
        self.vm = vm
        self.allowance = allowance
        self.gave_up: Location | None = None
        """The first call that mattered and was not followed."""
        self._began = tick()
        self._active: dict[Location, list[Value | None]] = {}
        self._calls: Counter[object] = Counter()
        self._entries: Counter[Location] = Counter()
        self._detours: list[tuple[int, int] | None] = [None]
        """For each call being run, the depth and step at which its detour began."""
        self._detour_steps = 0

    @property
    def is_hurried(self) -> bool:
        return self.vm.steps > self.allowance.repeats

    @contextmanager
    def afresh(self, allowance: Allowance) -> Iterator[None]:
        """Give a worker, or a dataset checked alone, a budget of its own."""
        vm = self.vm
        steps, vm.steps, vm.budget = vm.steps, 0, Budget(vm, allowance)
        if allowance is CLASS_ALONE:
            vm.budget._entries = self._entries  # sibling classes share most of their code
        try:
            yield
        finally:
            self.gave_up = self.gave_up or vm.budget.gave_up
            vm.steps, vm.budget = steps, self

    def enter(self, function: Function, arguments: Arguments, span: Location) -> bool:
        """Whether to follow a call. If so, `leave` must be called after it."""
        vm, definition = self.vm, function.span
        active = self._active.setdefault(definition, [])
        receiver = arguments.get(0)
        if active:
            is_new = isinstance(receiver, (Instance, Sequence, Mapping, Tensor)) and receiver not in active
            if len(active) >= _MAX_RECURSION or not is_new:
                return False
        if vm.expressions.discarded is span and not vm.worker and self._is_idle(function, arguments):
            return False
        if self.is_hurried and self._entries[definition] >= _MAX_ENTRIES_WHEN_HURRIED:
            return False
        matters, is_repeated = (self._weigh_in_worker if vm.worker else self._weigh)(
            function, arguments, span
        )
        depth = len(self._detours)
        detour = None if matters else self._detours[-1] or (depth, vm.steps)
        if detour and self._entries[definition] >= self.allowance.entries:
            return False
        if is_repeated or (detour and self._is_too_long(detour)):
            return False
        if vm.steps > self.allowance.total or depth > _MAX_DEPTH:
            self.gave_up = self.gave_up or span
            return False
        active.append(receiver)
        self._entries[definition] += 1
        self._detours.append(detour)
        return True

    def leave(self, function: Function) -> None:
        self._active[function.span].pop()
        detour = self._detours.pop()
        if detour and self._detours[-1] is None:
            self._detour_steps += self.vm.steps - detour[1]

    def _is_idle(self, function: Function, arguments: Arguments) -> bool:
        """Whether a dataset's method, called for its effects, has none that matter."""
        dataset, *others = arguments.values() or [MISSING]
        if (
            not isinstance(dataset, Instance)
            or not self.vm.datasets.is_dataset(dataset)
            or not all(map(is_simple, others))
        ):
            return False
        pending, seen = [function], {function}
        for method in pending:
            if method.name == "<lambda>" or self.vm.program.leads_somewhere(
                method.module.path, method.top_name
            ):
                return False
            uses = uses_if_inert(self.vm.program.text_of(method.span))
            if uses is None or not all(is_simple(dataset.slots.get(name, NONE)) for name in uses.handed):
                return False
            for name in sorted(uses.called):
                found = self.vm.attributes.in_lineage(dataset.lineage, name)
                if not isinstance(found, (Function, Descriptor)) and (
                    found is not MISSING or name in _STORING
                ):
                    return False
                if isinstance(found, Function) and found not in seen:
                    seen.add(found)
                    pending.append(found)
        return True

    def _is_too_long(self, detour: tuple[int, int]) -> bool:
        vm, (depth, began) = self.vm, detour
        is_short = self._detour_steps > self.allowance.detours or (vm.loaders.is_feeding and not vm.worker)
        allowed = _SHORT_DETOUR_STEPS if is_short else min(_DETOUR_STEPS, self.allowance.detours)
        return len(self._detours) - depth >= _DETOUR_DEPTH or vm.steps - began > allowed

    def _weigh(self, function: Function, arguments: Arguments, span: Location) -> tuple[bool, bool]:
        """Whether a call matters, and whether its like was followed too often to show anything new."""
        values, definition = arguments.values(), function.span
        matters = self.vm.program.leads_somewhere(function.module.path, function.top_name) or any(
            self._carries_data(value, depth=1) for value in values
        )
        is_plain = all(map(is_simple, values))
        self._calls[definition, span] += 1
        if not matters and is_plain and self._entries[definition] >= _MAX_PLAIN_DETOURS:
            return matters, True
        limit = _MAX_CALLS_WITH_SIMPLE_ARGUMENTS if is_plain else _MAX_CALLS_FROM_ONE_PLACE
        return matters, self._calls[definition, span] > limit

    def _weigh_in_worker(self, function: Function, arguments: Arguments, _: Location) -> tuple[bool, bool]:
        items = (item for value in arguments.values() for item in possibilities(value))
        distinctions = frozenset(filter(None, map(self._distinction, items)))
        self._calls[function.span, distinctions] += 1
        return bool(distinctions), self._calls[function.span, distinctions] > _MAX_ALIKE_IN_WORKER

    def _distinction(self, value: Value) -> object:
        """What makes a worker's call worth following: an inherited object, a GPU, or its own id."""
        if isinstance(value, Device):
            return value.gpu is not None
        if is_simple(value):
            name = text_of(self.vm.conditions.presumed(value)) or ""
            return name.startswith("cuda") or value.taint & FROM_WORKER_ID
        if isinstance(value, Store) and Hidden.GPU in value.slots:
            return value if value.born < self._began else True
        if isinstance(value, (Sequence, Mapping)) and all(map(is_simple, value.slots.values())):
            return None
        if isinstance(value, (Instance, Resource, Sequence, Mapping, Function)) and value.born < self._began:
            return value
        return None

    def _carries_data(self, value: Value, depth: int) -> bool:
        vm = self.vm
        for item in () if is_simple(value) else possibilities(value):
            if vm.loaders.is_loader(item) or vm.datasets.is_dataset(item):
                return True
            if depth and isinstance(item, (Stream, Instance, Sequence, Mapping)):
                inner = item.holds if isinstance(item, Stream) else item.slots.values()
                if len(inner) <= _MAX_SEARCHED and any(self._carries_data(held, depth - 1) for held in inner):
                    return True
        return False
