"""Loaders: their construction, and the moments at which their workers start."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from dslint.analysis.choices import conflicts, options_of, or_else, possibilities, present
from dslint.analysis.models.processes import Context
from dslint.analysis.part import Part
from dslint.analysis.records import IdleOption, LoaderRecord, Workers
from dslint.analysis.values import (
    FROM_FOREIGN_STREAM,
    FROM_LOOP,
    FROM_UNSEEN,
    MISSING,
    NONE,
    Arguments,
    Const,
    Guard,
    Instance,
    Unknown,
    Value,
)
from dslint.diagnostic import Location
from dslint.libraries import LoaderKind

TORCH_LOADER = "torch.utils.data.DataLoader"
_MAX_STARTS_OF_ONE_LOADER = 3
_MAX_STARTS_FROM_ONE_PLACE = 24
_NEEDS_WORKERS = {
    "persistent_workers": False,
    "prefetch_factor": None,
    "multiprocessing_context": None,
    "timeout": False,
}
"""Each option, with the value that asks for nothing."""
NO_WORKERS = Workers("none", 0)


class Built(NamedTuple):
    site: Location
    path: Guard


class Loaders(Part):
    def prepare(self) -> None:
        self.built: dict[Instance, Built] = {}
        self.records: list[LoaderRecord] = []
        self.idle_options: list[IdleOption] = []
        self.started: list[tuple[Instance, Location]] = []
        self._starts: Counter[Instance | Location] = Counter()
        self._feeding: list[Instance] = []

    def is_loader(self, value: Value) -> bool:
        return value in self.built

    @property
    def is_feeding(self) -> bool:
        """Whether the code being run is inside a loop over a loader's batches."""
        return bool(self._feeding)

    def initialise(self, loader: Instance, kind: LoaderKind, arguments: Arguments, span: Location) -> None:
        torch_kind = self.tables.loaders.get(TORCH_LOADER) or kind
        options = dict(zip(kind.parameters or torch_kind.parameters, arguments.positional, strict=False))
        options.update(arguments.named)
        is_open = arguments.more_named or arguments.more_positional
        count = Unknown(FROM_UNSEEN) if is_open else Const(0)
        options["num_workers"] = or_else(options.get("num_workers", MISSING), count)
        options.setdefault("dataset", Unknown(FROM_UNSEEN))
        for name, value in options.items():
            self.vm.store(loader, name, or_else(value, NONE), arguments.spans.get(name, span))
        self.built[loader] = Built(loader.span, self.state.path)
        for guard, item in options_of(self.option(loader, "num_workers")):
            _, without_workers = self.vm.conditions.test(item)
            default = self.vm.conditions.presumed(item)
            if without_workers is not None and default and default.value == 0:
                is_certain = not (isinstance(item, Unknown) and item.is_guess)
                check = partial(self._note_idle_options, loader, arguments.spans, span, is_certain=is_certain)
                self.state.attempt(guard | without_workers, check)

    def _note_idle_options(
        self, loader: Instance, spans: dict[int | str, Location], site: Location, *, is_certain: bool
    ) -> None:
        for name, neutral in _NEEDS_WORKERS.items():
            given = possibilities(self.option(loader, name))
            if all(self._is_set(value, neutral) for value in given):
                self.idle_options.append(
                    IdleOption(name, spans.get(name, site), site, spans.get("num_workers"), is_certain)
                )

    def _is_set(self, value: Value, neutral: bool | None) -> bool:
        known = self.vm.conditions.presumed(value)
        if known is None:
            return isinstance(value, Context)
        return (
            known.value is not None
            if neutral is None
            else bool(known.value) and self.vm.conditions.test(value).yes is not None
        )

    def copied(self, original: Instance, copy: Instance) -> None:
        if original in self.built:
            self.built[copy] = self.built[original]

    def option(self, loader: Instance, name: str) -> Value:
        return or_else(present(self.state.read(loader, name)), NONE)

    def start_if_loader(self, value: Value, span: Location) -> None:
        for item in possibilities(value):
            if isinstance(item, Instance) and item in self.built and self._starts[item] == 0:
                self.start(item, span)

    def start(self, loader: Instance, span: Location | None) -> Value:
        """Iterate a loader and return a batch. Without a span, it was never seen to be iterated."""
        vm = self.vm
        batch = Unknown(FROM_UNSEEN | FROM_LOOP | FROM_FOREIGN_STREAM)
        built = self.built[loader]
        if vm.worker or conflicts(built.path, self.state.path):
            return batch
        if span:
            self.started.append((loader, span))
        at_import = vm.frame.trail(span) if span and self._is_importing() else ()
        self._starts.update([loader, built.site])
        is_spent = self._starts[loader] > _MAX_STARTS_OF_ONE_LOADER
        if is_spent or self._starts[built.site] > _MAX_STARTS_FROM_ONE_PLACE:
            return batch
        dataset = self.option(loader, "dataset")
        for item in possibilities(dataset):
            if isinstance(item, Instance) and not vm.datasets.is_iterable(item):
                vm.datasets.measure(item, built.site)
        counts = list(self._counts(self.option(loader, "num_workers")))
        for guard, workers in counts:
            if not conflicts(guard, self.state.path | built.path):
                self.state.attempt(guard | built.path, partial(self._survey, loader, workers, at_import))
        if span and all(workers is NO_WORKERS for _, workers in counts):
            vm.workers.read_batch(dataset, self.option(loader, "collate_fn"), span)
        return batch

    def _is_importing(self) -> bool:
        """Whether a spawned worker, which imports the script again, would run this code too."""
        is_imported_again = self.vm.as_script and not self.vm.path.endswith((".ipynb", "__main__.py"))
        return is_imported_again and not self.state.main_only

    def _counts(self, count: Value) -> Iterator[tuple[Guard, Workers]]:
        for guard, item in options_of(count):
            if isinstance(item, Const):
                yield guard, Workers("some", int(item.value or 0)) if _is_positive(item) else NO_WORKERS
                continue
            has_workers, _ = self.vm.conditions.test(item)
            default = self.vm.conditions.presumed(item)
            is_exact = isinstance(item, Unknown) and not item.is_guess
            if has_workers is None:
                yield guard, NO_WORKERS
            elif default and _is_positive(default):
                yield guard | has_workers, Workers("some", int(default.value or 0) if is_exact else None)
            else:
                is_positive = isinstance(item, Unknown) and item.is_positive
                yield guard | has_workers, Workers("some" if is_positive else "possible")

    def _survey(self, loader: Instance, workers: Workers, at_import: tuple[Location, ...]) -> None:
        vm = self.vm
        site = self.built[loader].site
        sent = {name: self.option(loader, name) for name in ("dataset", "collate_fn", "worker_init_fn")}
        datasets, contents = vm.workers.observe(sent, site)
        methods = vm.processes.methods(self.option(loader, "multiprocessing_context"))
        self.records.append(LoaderRecord(site, True, datasets, workers, methods, at_import, contents))

    def start_again(self, since: int) -> None:
        """A loop's next round starts its loaders again, with whatever this round changed."""
        for loader, span in dict(self.started[since:]).items():
            self.start(loader, span)

    @contextmanager
    def feeding(self, since: int) -> Iterator[None]:
        """Run the body of a loop over the loaders that were started since then."""
        before = len(self._feeding)
        self._feeding += [loader for loader, _ in self.started[since:]]
        try:
            yield
        finally:
            del self._feeding[before:]

    def start_the_rest(self) -> None:
        """A loader that was handed to unseen code is iterated there."""
        for loader in list(self.built):
            if not self._starts[loader]:
                outer, self.state.path = self.state.path, self.built[loader].path
                self.start(loader, None)
                self.state.path = outer


def _is_positive(count: Const) -> bool:
    return isinstance(count.value, int | float) and count.value >= 1
