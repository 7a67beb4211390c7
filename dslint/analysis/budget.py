"""Decide which calls to follow, so that recursion and huge programs end quickly.

Most of a training program has nothing to do with its data. A call that is not on the way to a loader
or a dataset, and is handed neither, is a detour: it is followed only a short way.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from dslint.analysis.choices import is_simple, possibilities
from dslint.analysis.part import Part
from dslint.analysis.values import (
    FROM_WORKER_ID,
    Arguments,
    Device,
    Function,
    Hidden,
    Instance,
    Mapping,
    Sequence,
    Store,
    Stream,
    Tensor,
    Value,
    text_of,
    tick,
)
from dslint.diagnostic import Location

# A step is a statement or a call. Past half of its steps, a process follows only shallow calls.
_SCRIPT_STEPS = 120_000
_PART_STEPS = 30_000  # for a worker, and for a definition that is run without its program
_MAX_DEPTH = 400
_HURRIED_DEPTH = 8
_DETOUR_DEPTH = 5
_DETOUR_STEPS = 1_500
_DETOUR_SHARE = 15
_SHORT_DETOUR_STEPS = 30
_MAX_RECURSION = 3
_MAX_ALIKE_IN_WORKER = 3
_MAX_DETOURS_INTO_ONE_FUNCTION = 12
_MAX_SEARCHED = 60
_MAX_CALLS_WITH_SIMPLE_ARGUMENTS = 8
_MAX_CALLS_FROM_ONE_PLACE = 48


class Budget(Part):
    def prepare(self) -> None:
        self.gave_up: Location | None = None
        """The first call that mattered and was not followed."""
        self._began = tick()
        self._active: dict[Location, list[Value | None]] = {}
        self._calls: Counter[object] = Counter()
        self._detours: list[tuple[int, int] | None] = [None]
        """For each call being run, the depth and step at which its detour began."""
        self._detour_steps = 0

    @property
    def _limit(self) -> int:
        return _SCRIPT_STEPS if self.vm.as_script and not self.vm.worker else _PART_STEPS

    @property
    def is_hurried(self) -> bool:
        return self.vm.steps > self._limit // 2

    @contextmanager
    def afresh(self) -> Iterator[None]:
        """Give a worker, or a dataset checked alone, a budget of its own."""
        vm = self.vm
        outer = vm.steps, vm.budget
        vm.steps, vm.budget = 0, Budget(vm)
        try:
            yield
        finally:
            self.gave_up = self.gave_up or vm.budget.gave_up
            vm.steps, vm.budget = outer

    def enter(self, function: Function, arguments: Arguments, span: Location) -> bool:
        """Whether to follow a call. If so, `leave` must be called after it."""
        vm = self.vm
        active = self._active.setdefault(function.node.span, [])
        receiver = arguments.get(0)
        if active:
            is_new_object = (
                isinstance(receiver, Instance | Sequence | Mapping | Tensor) and receiver not in active
            )
            if len(active) >= _MAX_RECURSION or not is_new_object:
                return False
        depth = len(self._detours)
        detour = None
        if vm.worker or self._matters(function, arguments):
            if vm.steps > self._limit or depth > (_HURRIED_DEPTH if self.is_hurried else _MAX_DEPTH):
                self.gave_up = self.gave_up or span
                return False
        else:
            detour = self._detours[-1] or (depth, vm.steps)
            is_short = self._detour_steps > self._limit // _DETOUR_SHARE or vm.loaders.is_feeding
            allowed = _SHORT_DETOUR_STEPS if is_short else _DETOUR_STEPS
            if depth - detour[0] >= _DETOUR_DEPTH or vm.steps - detour[1] > allowed or self.is_hurried:
                return False
        if self._is_repeated(function, arguments, span, is_detour=detour is not None):
            return False
        active.append(receiver)
        self._detours.append(detour)
        return True

    def leave(self, function: Function) -> None:
        self._active[function.node.span].pop()
        detour = self._detours.pop()
        if detour and self._detours[-1] is None:
            self._detour_steps += self.vm.steps - detour[1]

    def _is_repeated(
        self, function: Function, arguments: Arguments, span: Location, *, is_detour: bool
    ) -> bool:
        """Whether calls like this one were followed often enough for another to show nothing new."""
        calls, definition = self._calls, function.node.span
        if self.vm.worker:
            items = (item for value in arguments.values() for item in possibilities(value))
            alike: object = (definition, frozenset(filter(None, map(self._distinction, items))))
            calls[alike] += 1
            return calls[alike] > _MAX_ALIKE_IN_WORKER
        is_plain = all(map(is_simple, arguments.values()))
        calls.update([definition, (definition, span)])
        if is_detour and calls[definition] > _MAX_DETOURS_INTO_ONE_FUNCTION * (1 if is_plain else 3):
            return True
        return calls[definition, span] > (
            _MAX_CALLS_WITH_SIMPLE_ARGUMENTS if is_plain else _MAX_CALLS_FROM_ONE_PLACE
        )

    def _distinction(self, value: Value) -> object:
        """What makes a worker's call worth following again: an inherited object, a GPU, its own id."""
        if isinstance(value, Device):
            return value.gpu is not None
        if is_simple(value):
            return (text_of(self.vm.conditions.presumed(value)) or "").startswith(
                "cuda"
            ) or value.taint & FROM_WORKER_ID
        return isinstance(value, Store) and (value if value.born < self._began else Hidden.GPU in value.slots)

    def _matters(self, function: Function, arguments: Arguments) -> bool:
        if self.vm.program.leads_somewhere(function.module.path, function.top_name):
            return True
        return any(self._carries_data(value, depth=1) for value in arguments.values())

    def _carries_data(self, value: Value, depth: int) -> bool:
        vm = self.vm
        for item in () if is_simple(value) else possibilities(value):
            if vm.loaders.is_loader(item) or vm.datasets.is_dataset(item):
                return True
            if depth and isinstance(item, Stream | Instance | Sequence | Mapping):
                inner = item.holds if isinstance(item, Stream) else item.slots.values()
                if len(inner) <= _MAX_SEARCHED and any(self._carries_data(held, depth - 1) for held in inner):
                    return True
        return False
