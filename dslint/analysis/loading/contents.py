"""Turn what each domain saw in a worker into the records that rules read."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Literal

from dslint.analysis.core.choices import conflicts, options_of, possibilities
from dslint.analysis.core.process import Notes
from dslint.analysis.core.values import (
    MISSING,
    Class,
    Const,
    External,
    Instance,
    Mapping,
    Objects,
    Sequence,
    Store,
    Tensor,
    Value,
)
from dslint.analysis.domains.devices import CUDA, PLACEMENT, GpuWork, OnGpu
from dslint.analysis.domains.domain import Worker
from dslint.analysis.domains.handles import READ, HandleUse
from dslint.analysis.domains.indexing import Indexed
from dslint.analysis.domains.library_threads import LibraryUses
from dslint.analysis.domains.processes import StartedProcesses
from dslint.analysis.domains.randomness import Draws
from dslint.analysis.domains.resources import Resource
from dslint.analysis.domains.samples.use import SampleUse
from dslint.analysis.domains.sharding import WorkSplit
from dslint.analysis.domains.writes import Accesses, Slot
from dslint.analysis.loading.batches import Batch
from dslint.analysis.loading.captures import with_captures
from dslint.analysis.loading.pickled import definition, unpicklable
from dslint.analysis.loading.reach import within_workers_reach
from dslint.analysis.loading.sent import Reached, walk
from dslint.analysis.records import (
    Contents,
    Definition,
    Draw,
    GpuUse,
    GpuValue,
    Handle,
    Holder,
    Home,
    LargeObject,
    Unshareable,
)
from dslint.diagnostic import Location

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter

_MAX_RESETS = 4


class Delivered(Notes):
    """What a worker's run left behind, looked at before the run is undone."""

    def __init__(self) -> None:
        self.returned: list[Reached] = []
        """All that the batch holds."""
        self.batch = Batch()
        self.gpu_in_batch: Location | None = None
        self.unshareable: tuple[GpuValue, ...] = ()
        self.refilled: list[Value] = []
        """What it put in the slots that it was started without."""


class Survey:
    """One start of a loader's workers. `run` runs a worker without the given slots."""

    def __init__(
        self,
        vm: Interpreter,
        sent: dict[str, Value],
        held: dict[Value, Reached],
        span: Location,
        run: Callable[[dict[str, Value], Location, tuple[Slot, ...]], Worker],
    ) -> None:
        self.vm = vm
        self._run = cache(partial(run, sent, span))
        self._sent, self._held, self._span = sent, held, span
        self._pickled, _ = vm.state.attempt(frozenset(), partial(walk, vm, sent, span, pickled=True))
        self._reached = {**self._pickled, **held}
        self._holders = {
            value: Holder(step.path, step.stored, pickled=steps is self._pickled)
            for steps in (held, self._pickled)
            for value, step in steps.items()
        }
        self._worker = self._run(())

    def result(self) -> tuple[Contents, Worker]:
        vm, worker, holders = self.vm, self._worker, self._holders
        gpu, accesses = worker.of(GpuWork), worker.of(Accesses)
        gpu_values = dict(self._gpu_values())
        gpu_uses = list(gpu.uses.values())
        gpu_uses += [
            GpuUse(
                f"is a global {origin.backend.upper()} value",
                (used,),
                origin.span,
                origin.is_guess,
                origin.backend,
            )
            for origin, used in gpu.touched.items()
            if origin not in gpu_values and not origin.by_default and (used, origin.backend) not in gpu.uses
        ]
        contents = Contents(
            gpu_values=tuple(value for value in gpu_values.values() if value.backend == CUDA),
            gpu_uses=tuple(use for use in gpu_uses if use.backend == CUDA),
            unshareable=self._unshareable(list(gpu_values.values()), gpu_uses),
            definitions=tuple(self._definitions()),
            handles=tuple(self._handles()),
            unpicklables=tuple(
                filter(None, (unpicklable(vm, item, holders[item]) for item in self._pickled))
            ),
            missing_globals=tuple(vm.writes.missing_globals(accesses, set(self._held))),
            processes=tuple(worker.of(StartedProcesses).trails.values()),
            lost_threads=tuple(vm.threads.lost(worker)),
            library_uses=tuple(worker.of(LibraryUses).faults.values()),
            unsharded=worker.of(WorkSplit).fault(),
            draws=tuple(self._draws()),
            writes=tuple(write for write in accesses.accumulated.values() if write.kind != "total"),
            large_objects=tuple(self._large_objects()),
            sample_changes=tuple(worker.of(SampleUse).growing()),
            gpu_in_batch=worker.of(Delivered).gpu_in_batch,
        )
        return contents, worker

    def _unshareable(self, values: list[GpuValue], uses: list[GpuUse]) -> Unshareable:
        found = Unshareable(
            tuple(value for value in values if value.backend != CUDA),
            tuple(use for use in uses if use.backend != CUDA),
            self._worker.of(Delivered).unshareable,
        )
        if found.uses and not found.returned:
            self._worker.lose_track(
                found.uses[0].trail[-1], "worker code uses a GPU whose tensors a batch must not hold"
            )
        return found

    def _definitions(self) -> Iterator[Definition]:
        for value in self._pickled:
            if found := definition(value, self._holders[value]):
                yield with_captures(self.vm, found, value, self._pickled, self._worker)
        yield from filter(
            None, (definition(step.value, None) for step in self._worker.of(Delivered).returned)
        )

    def _large_objects(self) -> Iterator[LargeObject]:
        for value, read in self._worker.of(Indexed).containers.items():
            if (
                value in self._holders
                and isinstance(value, (Sequence, Mapping, Objects))
                and _may_be_large(value)
            ):
                yield LargeObject(
                    "dict" if isinstance(value, Mapping) else value.kind, self._holders[value], read
                )

    def _draws(self) -> Iterator[Draw]:
        holders, sharding, draws = self._holders, self._worker.of(WorkSplit), self._worker.of(Draws)
        for (generator, seeding), (drawn, only_shuffles) in draws.first.items():
            is_split = sharding.stream is not None and sharding.uses_worker and seeding.kind != "worker-id"
            has_no_epochs = sharding.is_endless and seeding.kind == "worker-id"
            is_reseeded = not seeding.in_worker and generator.made in draws.reseeded
            if (only_shuffles and is_split) or has_no_epochs or is_reseeded:
                continue
            holder = holders.get(generator)
            library = self.vm.program.libraries.generators.get(generator.name)
            if seeding.in_worker:
                yield Draw("worker", seeding.kind, seeding.span, drawn, None)
            else:
                origin: Literal["sent", "imported", "global"] = (
                    "sent" if holder else "imported" if generator.at_import else "global"
                )
                yield Draw(
                    origin,
                    seeding.kind,
                    generator.made or seeding.span,
                    drawn,
                    holder,
                    library.remedy if library else "",
                )
        for generator, drawn in draws.seeded_by_name.items():
            library = self.vm.program.libraries.generators.get(generator.name)
            if library and generator.made and (holder := holders.get(generator)) and holder.pickled:
                yield Draw("bound", "entropy", generator.made, drawn, holder, library.remedy)
        for value, holder in holders.items():
            role = self.vm.externals.role_of(value)
            if (
                role == "draw-global"
                and holder.pickled
                and holder.stored
                and not getattr(value, "is_module", False)
            ):
                yield Draw("bound", "entropy", holder.stored[0], None, holder)
            elif isinstance(value, Instance) and self.vm.externals.role_of(value.cls) == "seeds-itself":
                seed = value.slots.get("seed")
                if isinstance(seed, Const) and seed.value is not None:
                    yield Draw("sent", "constant", value.span, None, holder)

    def _gpu_values(self) -> Iterator[tuple[OnGpu, GpuValue]]:
        touched = self._worker.of(GpuWork).touched
        seen: set[OnGpu] = set()
        for value, step in self._reached.items():
            placed = value.slots.get(PLACEMENT, MISSING) if isinstance(value, Store) else MISSING
            for guard, origin in options_of(placed):
                if (
                    not isinstance(origin, OnGpu)
                    or origin in seen
                    or conflicts(guard | origin.guard, step.guard)
                ):
                    continue
                if origin.by_default and self.vm.devices.default_is_gpu:
                    continue  # the default device is the fault, not each tensor that it placed
                seen.add(origin)
                noun = "module" if isinstance(value, Instance) or origin.is_guess else "tensor"
                yield (
                    origin,
                    GpuValue(
                        noun,
                        origin.span,
                        origin.verb,
                        self._holders[value],
                        touched.get(origin),
                        origin.is_guess,
                        origin.backend,
                        origin not in touched and origin not in self._origins_within_reach,
                    ),
                )

    @cached_property
    def _origins_within_reach(self) -> set[Value]:
        reached = within_workers_reach(self.vm, self._sent.values(), self._held, self._worker, self._span)
        return {
            origin
            for value in reached or self._reached
            if isinstance(value, Store)
            for origin in possibilities(value.slots.get(PLACEMENT))
        }

    def _handles(self) -> Iterator[Handle]:
        reached, holders, uses = self._reached, self._holders, self._worker.of(HandleUse).used
        resources = [value for value in (*reached, *uses) if isinstance(value, Resource)]
        reduced = {kind.name for kind in self.vm.pickling.reduced if isinstance(kind, External)}
        lazy: dict[Resource, bool] = {}
        for resource in dict.fromkeys(resources):
            kind, whole = resource.kind, resource.whole
            used = uses.get(resource) if resource.under_fork.fork else None
            holder = holders.get(resource)
            if holder and reduced.intersection(kind.calls):
                holder = holder._replace(pickled=False)
            if not used and not (holder and holder.pickled and kind.pickle):
                continue
            places = reached[resource].places if resource in reached else ()
            if whole not in lazy:
                lazy[whole] = not kind.state and self._is_lazy(whole, places)
            found = Handle(kind, resource.under_fork, whole.trail, holder, used, lazy[whole], whole.at_import)
            yield found._replace(home=_home(places), was_read=READ in whole.slots)

    def _is_lazy(self, handle: Resource, places: tuple[Slot, ...]) -> bool:
        """Whether a worker that found the handle missing would open one in its place."""
        reopened = {resource.trail[-1] for resource in self._worker.of(HandleUse).opened}
        for forget in (
            tuple(dict.fromkeys(handle.homes)),
            *((place,) for place in places[:_MAX_RESETS] if place not in handle.homes),
        ):
            for value in self._run(forget).of(Delivered).refilled:
                if isinstance(value, Resource) and value.whole.in_worker:
                    # Opening it again regardless is not lazy, unless that very code opened it early.
                    where = value.whole.trail[-1]
                    if where not in reopened or where == handle.trail[-1]:
                        return True
        return False


def _home(places: tuple[Slot, ...]) -> Home | None:
    for store, key in places:
        if not isinstance(store, (Sequence, Mapping)):
            is_own = isinstance(store, Instance) and isinstance(store.cls, Class) and key in store.writes
            return Home(str(key), store.writes[key].span) if is_own else None
    return None


def _may_be_large(container: Sequence | Mapping | Objects) -> bool:
    if isinstance(container, Objects):
        return True
    if isinstance(container, Sequence):
        return not container.exact and container.kind != "range"
    return not container.is_namespace and (
        not container.exact or any(isinstance(key, Value) for key in container.slots)
    )


def unshareable_in_batch(vm: Interpreter, batch: list[Reached]) -> Iterator[GpuValue]:
    for step in batch:
        for origin in possibilities(vm.devices.origin(step.value)):
            if (
                isinstance(origin, OnGpu)
                and origin.backend != CUDA
                and not conflicts(origin.guard, step.guard)
            ):
                holder = Holder(step.path, (), pickled=True)
                yield GpuValue(
                    "tensor", origin.span, origin.verb, holder, None, origin.is_guess, origin.backend
                )


def gpu_in_batch(vm: Interpreter, batch: list[Reached]) -> Location | None:
    """Where a tensor went to the GPU that the loader would pin. It looks only inside plain containers."""
    for step in batch:
        if isinstance(step.value, Tensor) and all(
            isinstance(store, (Sequence, Mapping)) for store, _ in step.places
        ):
            for origin in possibilities(vm.devices.origin(step.value)):
                if (
                    isinstance(origin, OnGpu)
                    and origin.backend == CUDA
                    and not origin.by_default
                    and not conflicts(origin.guard, step.guard)
                ):
                    return origin.span
    return None
