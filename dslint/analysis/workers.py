"""Run the program a second time, as a worker that holds a copy of what was sent."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import partial

from dslint.analysis.budget import CLASS_ALONE, WORKER
from dslint.analysis.choices import conflicts, options_of, possibilities
from dslint.analysis.frames import Worker
from dslint.analysis.language.classes import is_local
from dslint.analysis.part import Part
from dslint.analysis.records import Contents, Definition, GpuUse, GpuValue, Handle, Holder
from dslint.analysis.sent import Reached, walk
from dslint.analysis.values import (
    FROM_WORKER_ID,
    MISSING,
    NONE,
    Arguments,
    Class,
    External,
    Function,
    Hidden,
    Instance,
    Module,
    OnGpu,
    Resource,
    Sequence,
    Store,
    Value,
    number,
)
from dslint.diagnostic import Location

_MAX_RESETS = 4


class Workers(Part):
    def prepare(self) -> None:
        self.received: set[Location] = set()
        """The dataset classes that were sent to a loader, with their bases."""
        self._known: dict[object, Contents] = {}

    def read_batch(self, dataset: Value, collate: Value, span: Location) -> Value:
        vm = self.vm
        sample = self.state.each(dataset, lambda item: vm.datasets.fetch(item, span))
        samples = Sequence("list", [sample], exact=False)
        return self.state.each(
            collate, lambda item: samples if item is NONE else vm.calls.call(item, Arguments(samples), span)
        )

    def read_global(self, module: Module, name: str, value: Value, span: Location) -> None:
        """Worker code reads a module's variable."""
        if not isinstance(value, Class | Function | Module | External):
            self.vm.gpu.first_origin([value], span)

    def _run(self, sent: dict[str, Value], span: Location, forget: list[tuple[Store, Hashable]]) -> Worker:
        """Run a worker and undo what it did. It starts without the slots in `forget`."""
        vm = self.vm
        worker = Worker(sent["dataset"], vm.frame.depth + 1)

        def work() -> None:
            for store, key in forget:
                self.state.write(store, key, MISSING)
            for start in possibilities(sent["worker_init_fn"]):
                if start is not NONE:
                    vm.calls.call(start, Arguments(number(FROM_WORKER_ID)), span)
            worker.batch = self.read_batch(sent["dataset"], sent["collate_fn"], span)
            worker.returned = list(walk(vm, {"batch": worker.batch}, span, pickled=True).values())
            worker.refilled = [store.slots.get(key, MISSING) for store, key in forget]
            worker.refilled += walk(vm, {"": Sequence("list", worker.refilled)}, span, pickled=False)

        loops = vm.loops
        vm.worker, vm.loops = worker, []
        try:
            with vm.budget.afresh(CLASS_ALONE if vm.budget.allowance is CLASS_ALONE else WORKER):
                self.state.attempt(frozenset(), work)
        finally:
            vm.worker, vm.loops = None, loops
        return worker

    def observe(
        self, sent: dict[str, Value], span: Location, *, is_loader: bool = True
    ) -> tuple[tuple[str, ...], Contents]:
        """The names of the dataset's classes, and what the workers would hold and do."""
        vm = self.vm
        held = walk(vm, sent, span, pickled=False)
        datasets = [value for value in held if isinstance(value, Instance) and vm.datasets.is_dataset(value)]
        if is_loader:
            self.received |= {
                base.span for item in datasets for base in item.lineage if isinstance(base, Class)
            }
        own = [item for item in datasets if isinstance(item.cls, Class)] or datasets[-1:]
        names = tuple(dict.fromkeys(_type_name(item) for item in own or possibilities(sent["dataset"])))
        snapshot = (
            span,
            self.state.path,
            *((value, *getattr(value, "slots", {}).values()) for value in held),
        )
        if snapshot not in self._known:
            self._known[snapshot] = self._contents(sent, held, span)
        return tuple(filter(None, names)), self._known[snapshot]

    def _contents(self, sent: dict[str, Value], held: dict[Value, Reached], span: Location) -> Contents:
        pickled, _ = self.state.attempt(frozenset(), partial(walk, self.vm, sent, span, pickled=True))
        holders = {value: Holder(step.path, step.stored, pickled=False) for value, step in held.items()}
        holders |= {value: Holder(step.path, step.stored, pickled=True) for value, step in pickled.items()}
        reached = {**pickled, **held}
        worker = self._run(sent, span, [])
        gpu_values = dict(self._gpu_values(reached, holders, worker))
        inherited = [
            GpuUse("is a global CUDA value", (used,), origin.span)
            for origin, used in worker.touched.items()
            if origin not in gpu_values and not origin.by_default and used not in worker.gpu_uses
        ]
        definitions = [found for value in pickled if (found := _definition(value, holders[value]))]
        definitions += [found for step in worker.returned if (found := _definition(step.value, None))]
        return Contents(
            tuple(gpu_values.values()),
            (*worker.gpu_uses.values(), *inherited),
            tuple(self._handles(sent, reached, holders, worker, span)),
            tuple(definitions),
        )

    def _gpu_values(
        self, reached: dict[Value, Reached], holders: dict[Value, Holder], worker: Worker
    ) -> Iterator[tuple[OnGpu, GpuValue]]:
        seen: set[OnGpu] = set()
        for value, step in reached.items():
            placed = value.slots.get(Hidden.GPU, MISSING) if isinstance(value, Store) else MISSING
            for guard, origin in options_of(placed):
                if (
                    not isinstance(origin, OnGpu)
                    or origin in seen
                    or conflicts(guard | origin.guard, step.guard)
                ):
                    continue
                if origin.by_default and self.vm.gpu.default_is_gpu:
                    continue  # the default device is the fault, not each tensor that it placed
                seen.add(origin)
                noun = "module" if isinstance(value, Instance) else "tensor"
                yield (
                    origin,
                    GpuValue(noun, origin.span, origin.verb, holders[value], worker.touched.get(origin)),
                )

    def _handles(
        self,
        sent: dict[str, Value],
        reached: dict[Value, Reached],
        holders: dict[Value, Holder],
        worker: Worker,
        span: Location,
    ) -> Iterator[Handle]:
        resources = [value for value in (*reached, *worker.used) if isinstance(value, Resource)]
        reduced = {kind.name for kind in self.vm.pickling.reduced if isinstance(kind, External)}
        lazy: dict[Resource, bool] = {}
        for resource in dict.fromkeys(resources):
            kind, whole = resource.kind, resource.whole
            used = worker.used.get(resource) if resource.under_fork.fork else None
            holder = holders.get(resource)
            if holder and reduced.intersection(kind.calls):
                holder = holder._replace(pickled=False)
            if not used and not (holder and holder.pickled and kind.pickle):
                continue
            if whole not in lazy:
                places = reached[resource].places if resource in reached else ()
                lazy[whole] = not kind.state and self._is_lazy(whole, places, sent, worker, span)
            yield Handle(kind, resource.under_fork, whole.trail, holder, used, lazy[whole], whole.at_import)

    def _is_lazy(
        self,
        handle: Resource,
        places: tuple[tuple[Store, Hashable], ...],
        sent: dict[str, Value],
        first: Worker,
        span: Location,
    ) -> bool:
        """Whether a worker that found the handle missing would open one in its place."""
        reopened = {resource.trail[-1] for resource in first.opened}
        for forget in (
            handle.homes,
            *([place] for place in places[:_MAX_RESETS] if place not in handle.homes),
        ):
            worker = self._run(sent, span, forget) if forget else first
            for value in worker.refilled:
                if isinstance(value, Resource) and value.whole.in_worker:
                    # Opening it again regardless is not lazy, unless that very code opened it early.
                    where = value.whole.trail[-1]
                    if where not in reopened or where == handle.trail[-1]:
                        return True
        return False


def _type_name(value: Value) -> str:
    if isinstance(value, Instance):
        return value.cls.name if isinstance(value.cls, Class) else value.cls.name.rpartition(".")[2]
    return value.kind if isinstance(value, Sequence) else ""


def _definition(value: Value, holder: Holder | None) -> Definition | None:
    """The class or function that pickle needs for `value`, if another process cannot import it."""
    needed = value.cls if isinstance(value, Instance) else value
    needed = getattr(needed, "pickled_as", needed)
    if not isinstance(needed, Class | Function):
        return None
    name, span = needed.name, needed.span
    noun = "class" if isinstance(needed, Class) else "function"
    if name == "<lambda>":
        return Definition(name, noun, span, "lambda", holder)
    if is_local(needed):
        return Definition(name, noun, span, "local", holder)
    return Definition(name, noun, span, "notebook", holder) if needed.module.is_notebook else None
