"""What is running: one call's frame, and a worker process's observations."""

from __future__ import annotations

from collections.abc import Hashable

from dslint.analysis.records import GpuUse, LostWrite
from dslint.analysis.sent import Reached
from dslint.analysis.sharding import Sharding
from dslint.analysis.values import (
    ALWAYS,
    Function,
    Guard,
    Module,
    OnGpu,
    Random,
    Resource,
    Scope,
    Seeding,
    Store,
    Value,
    tick,
)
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


class Worker:
    """One run of worker code, and what it was seen to do."""

    def __init__(self, dataset: Value, depth: int) -> None:
        self.dataset = dataset
        self.depth = depth
        self.gpu_uses: dict[Location, GpuUse] = {}
        self.touched: dict[OnGpu, Location] = {}
        """Values that were on the GPU before the worker started, and where it used them."""
        self.used: dict[Resource, Location] = {}
        self.opened: list[Resource] = []
        self.locks_held = 0
        self.is_cut_off = False
        """A limit kept some of its code from being followed."""
        self.began = tick()
        self.entered: set[Location] = set()
        self.reads: dict[tuple[Store, Hashable], Location] = {}
        """The attributes, keys and globals that it read before it wrote them."""
        self.written: set[tuple[Store, Hashable]] = set()
        self.globals: set[Value] = set()
        self.accumulated: dict[tuple[Store, Hashable] | Value, LostWrite] = {}
        self.is_starting = True
        """It is still in `worker_init_fn`."""
        self.indexed: dict[Value, Location] = {}
        self.draws: dict[tuple[Random, Seeding], tuple[Location, bool]] = {}
        """Where it first drew from each generator, and whether it only ever shuffled with it."""
        self.reseeded: set[Location | None] = set()
        """Where the generators were made that it seeded again, on any path."""
        self.processes: dict[Location, tuple[Location, ...]] = {}
        self.sharding = Sharding()
        self.batch: Value | None = None
        self.returned: list[Reached] = []
        """All that the batch holds."""
        self.gpu_in_batch: Location | None = None
        self.refilled: list[Value] = []
        """What it put in the slots that it was started without."""
