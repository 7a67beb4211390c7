"""Run the program a second time, as a worker that holds a copy of what was sent."""

from __future__ import annotations

import re

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import possibilities
from dslint.analysis.core.values import (
    FROM_WORKER_ID,
    MISSING,
    NONE,
    Class,
    Instance,
    Sequence,
    Value,
    number,
)
from dslint.analysis.domains.domain import Worker
from dslint.analysis.domains.library_threads import LibraryUses
from dslint.analysis.domains.randomness import Draws
from dslint.analysis.domains.sharding import WorkSplit
from dslint.analysis.domains.shares import RankUse
from dslint.analysis.domains.threads import ThreadUse
from dslint.analysis.domains.writes import Accesses, Slot
from dslint.analysis.loading import batches, doubts
from dslint.analysis.loading.budget import CLASS_ALONE, WORKER
from dslint.analysis.loading.contents import Delivered, Survey, gpu_in_batch, unshareable_in_batch
from dslint.analysis.loading.gradients import gradient_origin
from dslint.analysis.loading.part import Part
from dslint.analysis.loading.repeats import Repeats, WorkerSummary
from dslint.analysis.loading.sent import MAX_THINGS, walk
from dslint.analysis.loading.tracing import plug_ins
from dslint.diagnostic import Location


class WorkerRuns(Part):
    def prepare(self) -> None:
        self.received: set[Location] = set()
        """The dataset classes that were sent to a loader, with their bases."""
        self._repeats = Repeats(self.state)

    def read_batch(self, dataset: Value, collate: Value, span: Location) -> Value:
        vm = self.vm
        sample = self.state.each(dataset, lambda item: vm.datasets.fetch(item, span))
        vm.events.on_yield(sample)
        samples = Sequence("list", [sample], exact=False)
        return self.state.each(
            collate, lambda item: samples if item is NONE else vm.calls.call(item, Arguments(samples), span)
        )

    def _run(self, sent: dict[str, Value], span: Location, forget: tuple[Slot, ...]) -> Worker:
        """Run a worker and undo what it did. It starts without the slots in `forget`."""
        vm = self.vm
        worker = Worker(sent["dataset"], vm.frame.depth + 1, self.state.path)

        def work() -> None:
            for store, key in forget:
                self.state.write(store, key, MISSING)
            for start in possibilities(sent["worker_init_fn"]):
                if start is not NONE:
                    vm.calls.call(start, Arguments(number(FROM_WORKER_ID)), span)
            worker.is_starting = False
            batch = self.read_batch(sent["dataset"], sent["collate_fn"], span)
            vm.randomness.draw_for_next_batch(worker.of(Draws))
            delivered = worker.of(Delivered)
            delivered.returned = list(walk(vm, {"batch": batch}, span, pickled=True).values())
            if len(delivered.returned) >= MAX_THINGS:
                worker.lose_track(span, "a batch holds too many objects to follow")
            parts = doubts.within_reach([batch], [step.value for step in delivered.returned], Accesses())
            if origin := next(filter(None, map(gradient_origin, parts)), None):
                worker.lose_track(*doubts.describe(origin))
            delivered.batch = batches.describe(vm, batch, is_collated=sent["collate_fn"] is not NONE)
            delivered.gpu_in_batch = gpu_in_batch(vm, delivered.returned)
            delivered.unshareable = tuple(unshareable_in_batch(vm, delivered.returned))
            refilled = [store.slots.get(key, MISSING) for store, key in forget]
            delivered.refilled = [*refilled, *walk(vm, {"": Sequence("list", refilled)}, span, pickled=False)]

        loops = vm.loops
        vm.child, vm.loops = worker, []
        try:
            with (
                vm.budget.afresh(CLASS_ALONE if vm.budget.allowance is CLASS_ALONE else WORKER),
                vm.summaries.scope(),
            ):
                worker.has_written = bool(self.state.attempt(frozenset(), work)[1])
        finally:
            vm.child, vm.loops = None, loops
        return worker

    def observe(
        self, sent: dict[str, Value], span: Location, *, is_loader: bool = True, has_workers: bool = True
    ) -> tuple[tuple[str, ...], WorkerSummary]:
        """The dataset's classes, and what the workers would hold and do."""
        vm = self.vm
        held = walk(vm, sent, span, pickled=False)
        datasets = [value for value in held if isinstance(value, Instance) and vm.datasets.is_dataset(value)]
        classes = {
            base.span for item in datasets if is_loader for base in item.lineage if isinstance(base, Class)
        }
        # A trial without workers says nothing of how a library's users will load its datasets.
        is_trial = not has_workers and self.is_demo(span.path)
        self.received |= {place for place in classes if not is_trial or self.is_demo(place.path)}
        own = [item for item in datasets if isinstance(item.cls, Class)] or datasets[-1:]
        names = tuple(dict.fromkeys(_type_name(item) for item in own or possibilities(sent["dataset"])))
        key, objects = self._repeats.describe(list(sent.values()))
        summary = self._repeats.find((span, key), objects)
        if summary is None:
            contents, worker = Survey(vm, sent, held, span, self._run).result()
            has_effects = worker.has_written or bool(contents.gpu_uses or contents.processes)
            has_effects |= worker.of(ThreadUse).starts_thread or worker.of(LibraryUses).starts_threads
            totals = [write for write in worker.of(Accesses).accumulated.values() if write.kind != "cache"]
            moves_on = bool(totals) or worker.of(batches.Progress).is_made
            varies = has_effects or worker.doubt or worker.of(Draws).has_drawn or contents.handles
            batch = worker.of(Delivered).batch._replace(
                is_repeatable=not (varies or moves_on), moves_on=moves_on
            )
            summary = WorkerSummary(
                contents,
                worker.of(Accesses),
                worker.doubt,
                has_effects,
                worker.of(RankUse),
                worker.of(WorkSplit),
                batch,
            )
            self._repeats.keep((span, key), objects, summary, worker.began)
        reach = list(doubts.within_reach(sent.values(), held, summary.accesses))
        unknown = list(doubts.unknown_objects(vm, reach, span))
        replacements = plug_ins(sent["dataset"])
        unknown = [origin for origin in unknown if origin not in replacements]
        for origin in unknown:
            vm.installed.want(origin.name)
        if is_loader and summary.doubt is None:
            doubt = (
                doubts.describe(unknown[0])
                if unknown
                else vm.cut_offs.doubt(span, held, reach, summary.accesses)
                or vm.unpicklable.doubt(sent, held, span)
            )
            summary = summary._replace(doubt=doubt)
        return tuple(filter(None, names)), summary

    def is_demo(self, path: str) -> bool:
        inside = path.removeprefix(self.vm.program.sources.root)
        return self.tables.is_spelled_as("demo", "/" + re.sub(r"[\W_]+", "/", inside.lower()))


def _type_name(value: Value) -> str:
    if isinstance(value, Instance):
        return value.cls.name if isinstance(value.cls, Class) else value.cls.name.rpartition(".")[2]
    return value.kind if isinstance(value, Sequence) else ""
