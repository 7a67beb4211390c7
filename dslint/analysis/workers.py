"""Run the program a second time, as a worker that holds a copy of what was sent."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Literal

from dslint.analysis.arguments import Arguments
from dslint.analysis.budget import CLASS_ALONE, WORKER
from dslint.analysis.captures import with_captures
from dslint.analysis.choices import conflicts, options_of, possibilities
from dslint.analysis.frames import Worker
from dslint.analysis.part import Part
from dslint.analysis.pickled import definition, unpicklable
from dslint.analysis.records import Contents, Draw, GpuUse, GpuValue, Handle, Holder, Home, LargeObject
from dslint.analysis.sent import MAX_THINGS, Reached, walk
from dslint.analysis.values import (
    FROM_WORKER_ID,
    MISSING,
    NONE,
    Class,
    Const,
    External,
    Function,
    Hidden,
    Instance,
    Mapping,
    Module,
    Objects,
    OnGpu,
    Resource,
    Sequence,
    Store,
    Tensor,
    Value,
    number,
)
from dslint.diagnostic import Location

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter

_MAX_RESETS = 4


class Workers(Part):
    def prepare(self) -> None:
        self.received: set[Location] = set()
        """The dataset classes that were sent to a loader, with their bases."""
        self._known: dict[object, tuple[Contents, Worker]] = {}

    def read_batch(self, dataset: Value, collate: Value, span: Location) -> Value:
        vm = self.vm
        sample = self.state.each(dataset, lambda item: vm.datasets.fetch(item, span))
        if vm.worker:
            vm.worker.sharding.yielded(sample)
        samples = Sequence("list", [sample], exact=False)
        return self.state.each(
            collate, lambda item: samples if item is NONE else vm.calls.call(item, Arguments(samples), span)
        )

    def read_global(self, module: Module, name: str, value: Value, span: Location) -> Value:
        if self.vm.worker and not isinstance(value, (Class, Function, Module, External)):
            self.vm.gpu.first_origin([value], span)
        return self.vm.effects.read(module, name, value, span)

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
            worker.is_starting = False
            worker.batch = self.read_batch(sent["dataset"], sent["collate_fn"], span)
            worker.returned = list(walk(vm, {"batch": worker.batch}, span, pickled=True).values())
            worker.is_cut_off |= len(worker.returned) >= MAX_THINGS
            worker.gpu_in_batch = _gpu_in_batch(vm, worker.returned)
            worker.refilled = [store.slots.get(key, MISSING) for store, key in forget]
            worker.refilled += walk(vm, {"": Sequence("list", worker.refilled)}, span, pickled=False)

        loops = vm.loops
        vm.worker, vm.loops = worker, []
        try:
            with (
                vm.budget.afresh(CLASS_ALONE if vm.budget.allowance is CLASS_ALONE else WORKER),
                vm.summaries.scope(),
            ):
                self.state.attempt(frozenset(), work)
        finally:
            vm.worker, vm.loops = None, loops
        return worker

    def observe(
        self, sent: dict[str, Value], span: Location, *, is_loader: bool = True
    ) -> tuple[tuple[str, ...], Contents, Worker, bool]:
        """The dataset's classes, what the workers would hold and do, and whether a limit hid some of it."""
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
        contents, worker = self._known[snapshot]
        is_cut_off = is_loader and vm.cut_offs.hides_contents(sent.values(), held, worker)
        return tuple(filter(None, names)), contents, worker, is_cut_off

    def _contents(
        self, sent: dict[str, Value], held: dict[Value, Reached], span: Location
    ) -> tuple[Contents, Worker]:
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
        definitions = [
            with_captures(self.vm, found, value, pickled, worker)
            for value in pickled
            if (found := definition(value, holders[value]))
        ]
        definitions += [found for step in worker.returned if (found := definition(step.value, None))]
        contents = Contents(
            tuple(gpu_values.values()),
            (*worker.gpu_uses.values(), *inherited),
            tuple(self._handles(sent, reached, holders, worker, span)),
            tuple(definitions),
            tuple(filter(None, (unpicklable(self.vm, value, holders[value]) for value in pickled))),
            tuple(self.vm.effects.missing_globals(worker, set(held))),
            tuple(worker.processes.values()),
            worker.sharding.fault(),
            tuple(self._draws(worker, holders)),
            tuple(write for write in worker.accumulated.values() if write.kind != "total"),
            tuple(
                LargeObject("dict" if isinstance(value, Mapping) else value.kind, holders[value], read)
                for value, read in worker.indexed.items()
                if value in holders
                and isinstance(value, (Sequence, Mapping, Objects))
                and _may_be_large(value)
            ),
            worker.gpu_in_batch,
        )
        return contents, worker

    def _draws(self, worker: Worker, holders: dict[Value, Holder]) -> Iterator[Draw]:
        sharding = worker.sharding
        for (generator, seeding), (drawn, only_shuffles) in worker.draws.items():
            is_split = sharding.stream is not None and sharding.uses_worker and seeding.kind != "worker-id"
            has_no_epochs = sharding.is_endless and seeding.kind == "worker-id"
            is_reseeded = not seeding.in_worker and generator.made in worker.reseeded
            if (only_shuffles and is_split) or has_no_epochs or is_reseeded:
                continue
            holder = holders.get(generator)
            if seeding.in_worker:
                yield Draw("worker", seeding.kind, seeding.span, drawn, None)
            else:
                origin: Literal["sent", "imported", "global"] = (
                    "sent" if holder else "imported" if generator.at_import else "global"
                )
                yield Draw(origin, seeding.kind, generator.made or seeding.span, drawn, holder)
        for value, holder in holders.items():
            role = self.vm.library.role_of(value)
            if (
                role == "draw-global"
                and holder.pickled
                and holder.stored
                and not getattr(value, "is_module", False)
            ):
                yield Draw("bound", "entropy", holder.stored[0], None, holder)
            elif isinstance(value, Instance) and self.vm.library.role_of(value.cls) == "seeds-itself":
                seed = value.slots.get("seed")
                if isinstance(seed, Const) and seed.value is not None:
                    yield Draw("sent", "constant", value.span, None, holder)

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
            places = reached[resource].places if resource in reached else ()
            if whole not in lazy:
                lazy[whole] = not kind.state and self._is_lazy(whole, places, sent, worker, span)
            found = Handle(kind, resource.under_fork, whole.trail, holder, used, lazy[whole], whole.at_import)
            yield found._replace(home=_home(places))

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


def _home(places: tuple[tuple[Store, Hashable], ...]) -> Home | None:
    for store, key in places:
        if not isinstance(store, (Sequence, Mapping)):
            is_own = isinstance(store, Instance) and isinstance(store.cls, Class) and key in store.writes
            return Home(str(key), store.writes[key].span) if is_own else None
    return None


def _type_name(value: Value) -> str:
    if isinstance(value, Instance):
        return value.cls.name if isinstance(value.cls, Class) else value.cls.name.rpartition(".")[2]
    return value.kind if isinstance(value, Sequence) else ""


def _may_be_large(container: Sequence | Mapping | Objects) -> bool:
    if isinstance(container, Objects):
        return True
    if isinstance(container, Sequence):
        return not container.exact and container.kind != "range"
    return not container.is_namespace and (
        not container.exact or any(isinstance(key, Value) for key in container.slots)
    )


def _gpu_in_batch(vm: Interpreter, batch: list[Reached]) -> Location | None:
    """Where a tensor went to the GPU that the loader would pin. It looks only inside plain containers."""
    for step in batch:
        if isinstance(step.value, Tensor) and all(
            isinstance(store, (Sequence, Mapping)) for store, _ in step.places
        ):
            for origin in possibilities(vm.gpu.origin(step.value)):
                if (
                    isinstance(origin, OnGpu)
                    and not origin.by_default
                    and not conflicts(origin.guard, step.guard)
                ):
                    return origin.span
    return None
