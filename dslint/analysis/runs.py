"""Interpret one entry point, and collect what was seen."""

from __future__ import annotations

from functools import partial
from itertools import chain
from typing import NamedTuple

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import possibilities
from dslint.analysis.core.frames import Frame
from dslint.analysis.core.values import (
    NONE,
    UNDER_MAIN_GUARD,
    Class,
    Const,
    Function,
    Instance,
    Module,
    Stream,
    Unknown,
    Value,
)
from dslint.analysis.domains.devices import CUDA, GPU
from dslint.analysis.domains.processes import START_METHOD
from dslint.analysis.interpreter import Interpreter
from dslint.analysis.loading.budget import CLASS_ALONE
from dslint.analysis.loading.distributed.faults import rank_faults
from dslint.analysis.loading.sent import walk
from dslint.analysis.models.stdlib.multiprocessing import suppose_macos
from dslint.analysis.records import Contents, LoaderRecord, Observations, Opening, Options, Workers
from dslint.diagnostic import Location, Place
from dslint.index.entry_points import EntryPoint
from dslint.index.program import Program

_MAX_OBJECTS_OF_ONE_CLASS = 3


class Run(NamedTuple):
    observations: Observations
    alone: dict[Place, Observations]
    """For each dataset class with objects that no loader received here, those objects."""
    entered: frozenset[Place]
    received: frozenset[Place]
    imported: frozenset[str]
    gave_up: Location | None
    has_partly_read_package: bool
    other_gpus: frozenset[str]
    """The GPUs besides CUDA's on which its workers might fare differently."""


class _Reading(NamedTuple):
    """What a run reads beyond what its code imports."""

    installed: frozenset[str] = frozenset()
    """The objects from installed packages whose source is followed."""
    configs: dict[Location, Unknown] | None = None
    """If it searches for a lost dataset, the settings to look for in configuration files."""


def run(program: Program, entry: EntryPoint) -> Run:
    """Run as on a machine with CUDA, and then as on one with each other GPU that could make a difference."""
    result, reading = _best_run(program, entry)
    for backend in sorted(result.other_gpus) if result.observations.loaders or result.alone else ():
        other = _run(_interpreter(program, entry, reading, backend), entry)
        result = result._replace(
            observations=_with_unshareable(result.observations, other.observations),
            alone={
                place: _with_unshareable(seen, other.alone.get(place)) for place, seen in result.alone.items()
            },
        )
    return result


def _with_unshareable(seen: Observations, other: Observations | None) -> Observations:
    """Only what the other GPU cannot share is taken from its run, so that no other rule's findings change."""
    added = (
        loader._replace(
            at_import=(), contents=Contents(unshareable=loader.contents.unshareable), options=Options()
        )
        for loader in (other.loaders if other else ())
        if any(loader.contents.unshareable)
    )
    return seen._replace(loaders=(*seen.loaders, *added))


def _interpreter(program: Program, entry: EntryPoint, reading: _Reading, backend: str = CUDA) -> Interpreter:
    vm = Interpreter(program, entry.path, as_script=entry.kind == "script")
    vm.installed.chosen = reading.installed
    vm.devices.available = backend
    if backend in program.libraries.members["macos-devices"]:
        suppose_macos(vm)
    if reading.configs is not None:
        vm.lookups.is_searching, vm.configs.asked = True, reading.configs
        vm.lookups.load_registered()
    return vm


def _best_run(program: Program, entry: EntryPoint) -> tuple[Run, _Reading]:
    """Run again with the source of the installed objects that were sent, and again if a dataset was lost."""
    reading = _Reading()
    first = _run(vm := _interpreter(program, entry, reading), entry)
    if vm.installed.wanted:
        reading = _Reading(frozenset(vm.installed.wanted))
        first = _run(vm := _interpreter(program, entry, reading), entry)
    has_registry = program.registering and (
        first.observations.loaders or entry.path in program.registry_users
    )
    unread = (
        vm.configs.unread
        if entry.kind == "script" and (first.observations.loaders or not first.alone)
        else {}
    )
    partly_traced = vm.loaders.partly_traced
    if (
        entry.kind == "datasets"
        or not (vm.lookups.could_search or has_registry or unread)
        or not (_lost(first) or (unread and partly_traced and vm.configs.has_candidates()))
    ):
        return first, reading
    searching = reading._replace(configs=unread)
    second = _run(vm := _interpreter(program, entry, searching), entry)
    is_better = _named(second) > _named(first) or (
        _named(second) == _named(first) and vm.loaders.partly_traced < partly_traced
    )
    # An object that only a guess made, and that no loader received, says nothing of its class.
    return (second._replace(alone=first.alone), searching) if is_better else (first, reading)


def _named(result: Run) -> set[Location]:
    return {loader.site for loader in result.observations.loaders if loader.classes}


def _lost(result: Run) -> bool:
    """A run that meets no loader may have lost the loader's own class."""
    sites = {loader.site for loader in result.observations.loaders}
    return not sites or bool(sites - _named(result))


def _run(vm: Interpreter, entry: EntryPoint) -> Run:
    module = vm.imports.run_entry()
    vm.frame = Frame(module, module)
    vm.state.path = frozenset({UNDER_MAIN_GUARD})
    if entry.kind == "datasets":
        if entry.start_method:
            vm.state.write(vm.state.process, START_METHOD, Const(entry.start_method))
        for path, name in entry.classes:
            _make_dataset(vm, vm.imports.load(path), name)
    elif entry.names:
        _call_definition(vm, module, *entry.names)
    if entry.kind != "datasets":
        _call_loader_methods(vm)
    vm.loaders.start_the_rest()
    openings = _openings(vm, vm.loaders.records)
    loaders = tuple(
        record._replace(doubt=record.doubt or vm.cut_offs.doubt_of_start(record.site))
        for record in vm.loaders.records
    )
    alone = _datasets_alone(vm)
    return Run(
        Observations(
            loaders,
            tuple(vm.pickling.patches.values()),
            tuple(vm.loaders.idle_options),
            tuple(vm.processes.raising.values()),
            tuple(vm.staleness.lost.values()),
            tuple(vm.staleness.stale.values()),
            openings,
            subset_transforms=tuple(dict.fromkeys(vm.subsets.faults())),
            ranks=rank_faults(vm),
            cycles=tuple(vm.iterators.cycles()),
            restarts=tuple(vm.iterators.restarts()),
            kept_batches=tuple(vm.kept.records()),
            start_method_choices=tuple(vm.processes.choices),
        ),
        alone,
        frozenset(span[:3] for span in vm.calls.entered),
        frozenset(span[:3] for span in vm.workers.received),
        frozenset(vm.imports.imported),
        vm.budget.gave_up,
        vm.installed.is_partly_read,
        vm.other_gpus.worth_a_run(chain(loaders, *(seen.loaders for seen in alone.values()))),
    )


def _call_openly(vm: Interpreter, callee: Value, span: Location, **given: Value) -> Value:
    arguments = Arguments(**given)
    arguments.more_named = True
    result = vm.calls.call(callee, arguments, span)
    if isinstance(result, Stream):
        vm.containers.iterate(result, span)
    return result


def _make_dataset(vm: Interpreter, module: Module, name: str) -> None:
    for cls in possibilities(vm.names.read(module, name)):
        if isinstance(cls, Class) and vm.datasets.is_dataset(cls):
            with vm.budget.afresh(CLASS_ALONE):
                _call_openly(vm, cls, cls.span, **_devices_wanted(vm, cls))


def _devices_wanted(vm: Interpreter, cls: Class) -> dict[str, Value]:
    """A dataset that must be told a device is meant for a GPU."""
    constructor = vm.attributes.in_lineage(cls.lineage, "__init__")
    parameters = constructor.node.parameters if isinstance(constructor, Function) else ()
    names = vm.program.libraries.members["device-arguments"]
    return {
        name: GPU
        for name, kind, default in parameters
        if name in names and default is None and "*" not in kind
    }


def _call_definition(vm: Interpreter, module: Module, name: str, *methods: str) -> None:
    for definition in possibilities(vm.names.read(module, name)):
        if isinstance(definition, (Function, Class)):
            made = _call_openly(vm, definition, definition.span)
            if isinstance(definition, Class) and isinstance(made, Instance):
                _call_methods(vm, made, list(methods))


def _call_methods(vm: Interpreter, instance: Instance, names: list[str]) -> None:
    """Call those of the methods that have not run, after the hooks that prepare for them."""
    for name in (*sorted(vm.program.libraries.members["setup-hooks"]), *names) if names else ():
        owner = next(
            (base for base in instance.lineage if isinstance(base, Class) and name in base.writes), None
        )
        if owner and (span := owner.writes[name].span) not in vm.calls.entered:
            _call_openly(vm, vm.attributes.get(instance, name, span), span)


def _call_loader_methods(vm: Interpreter) -> None:
    """A framework asks objects for their loaders, out of sight."""
    hooks = vm.program.libraries.members["loader-hooks"]
    for instance in list(vm.datasets.instances):
        classes = [base for base in instance.lineage if isinstance(base, Class)]
        names = [name for cls in classes for name in cls.writes if isinstance(name, str) and name in hooks]
        if not any(
            cls.writes[name].span in vm.calls.entered
            for cls in classes
            for name in names
            if name in cls.writes
        ):
            _call_methods(vm, instance, names)


def _datasets_alone(vm: Interpreter) -> dict[Place, Observations]:
    records: dict[Place, list[LoaderRecord]] = {}
    # A call that may make a model as well as a dataset has lost track of what it calls.
    unsure = {made.span for made in vm.datasets.instances if not vm.datasets.is_dataset(made)}
    for instance in [made for made in vm.datasets.instances if made.span not in unsure]:
        cls = instance.cls
        if isinstance(cls, Class) and cls.span not in vm.workers.received and vm.datasets.is_dataset(cls):
            found = records.setdefault(cls.span[:3], [])
            # A dataset that holds a loader is a stage after it, in the main process.
            held = walk(vm, {"dataset": instance}, cls.span, pickled=False)
            if len(found) < _MAX_OBJECTS_OF_ONE_CLASS and not any(map(vm.loaders.is_loader, held)):
                found.append(vm.state.attempt(instance.path, partial(_survey, vm, instance, cls))[0])
    if records:
        vm.file_history.workers_read()  # out of sight
    return {
        place: Observations(tuple(found), openings=_openings(vm, found)) for place, found in records.items()
    }


def _openings(vm: Interpreter, loaders: list[LoaderRecord]) -> tuple[Opening, ...]:
    spans = {handle.trail[-1] for loader in loaders for handle in loader.contents.handles}
    return tuple(dict.fromkeys(vm.file_history.openings(spans))) if spans else ()


def _survey(vm: Interpreter, dataset: Instance, cls: Class) -> LoaderRecord:
    span = cls.span
    if not vm.datasets.is_iterable(dataset):
        vm.datasets.measure(dataset, span)
    sent = {"dataset": dataset, "collate_fn": NONE, "worker_init_fn": NONE}
    with vm.budget.afresh(CLASS_ALONE):
        names, summary = vm.workers.observe(sent, span, is_loader=False)
    # A script that reads a sample, and has no loader, opens a lazy handle for itself alone.
    handles = [
        handle for handle in summary.contents.handles if not handle.is_lazy or dataset.span in handle.trail
    ]
    contents = summary.contents._replace(handles=tuple(handles))
    return LoaderRecord(span, False, names, Workers("possible"), vm.processes.methods(NONE), (), contents)
