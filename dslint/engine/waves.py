"""Run a project's entry points, in waves, and gather what they found."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import TypeAlias

from dslint import libraries
from dslint.checks.source import unreadable_source
from dslint.diagnostic import Place
from dslint.engine.lost_datasets import with_start_method
from dslint.engine.memory import Memory
from dslint.engine.results import SUPPRESSION_MARK, Analysis, Outcome, merge
from dslint.engine.runner import Runner
from dslint.engine.unread import syntax_errors
from dslint.evidence import Finding
from dslint.index import entry_points
from dslint.index.entry_points import EntryPoint
from dslint.index.loader_calls import loader_calls
from dslint.index.program import Program
from dslint.index.sources import Sources
from dslint.settings.config import Settings
from dslint.source.project import Project

_Runs: TypeAlias = dict[EntryPoint, Outcome]


def analyse_project(project: Project, settings: Settings, memory: Memory, *, may_fork: bool) -> Analysis:
    program = Program(
        Sources(project, memory.source_cache), libraries.load(settings.libraries), settings.package_folders
    )
    program.assumed_options = dict(settings.assumed_options)
    memory.begin(program, settings)
    with closing(Runner(program, settings, memory, may_fork=may_fork)) as runner:
        outcomes, runs = _explore(program, runner, exhaustive=memory.exhaustive)
    analysis = _gather(program, outcomes, runs, settings, may_fork=may_fork)
    memory.save(program)
    reached = {site.location[:3] for site in analysis.loader_sites}
    return analysis._replace(
        unreached=tuple(call for call in loader_calls(program) if call[:3] not in reached)
    )


def _gather(
    program: Program, outcomes: list[Outcome], runs: _Runs, settings: Settings, *, may_fork: bool
) -> Analysis:
    sources = program.sources
    received = {place for outcome in outcomes for place in outcome.received}

    def alone(outcome: Outcome) -> list[Finding]:
        return [finding for place, some in outcome.alone if place not in received for finding in some]

    found = [finding for outcome in outcomes for finding in outcome.findings]
    found += [finding for outcome in outcomes for finding in alone(outcome)]
    if unreadable_source.CODE in settings.selected:
        parsed = {path for outcome in outcomes for path in outcome.parsed}
        found += map(Finding, syntax_errors(program, parsed, may_fork=may_fork))
    commented = (sources[path].document for path in sources.paths)
    sites = dict.fromkeys(site for outcome in outcomes for site in outcome.loader_sites)
    return Analysis(
        merge(found),
        list(dict.fromkeys(place for outcome in outcomes for place in outcome.unchecked)),
        frozenset(
            document.path
            for document in commented
            if any(SUPPRESSION_MARK in cell.text for cell in document.cells)
        ),
        tuple(sites),
        met=tuple(
            (entry.path, diagnostic.code, diagnostic.location)
            for entry, outcome in runs.items()
            if entry.kind != "datasets"
            for diagnostic, _ in (*outcome.findings, *alone(outcome))
        ),
        superseded_sites=tuple(
            site for run in runs.values() for site in run.loader_sites if site not in sites
        ),
    )


def _explore(program: Program, runner: Runner, *, exhaustive: bool) -> tuple[list[Outcome], _Runs]:
    """Run entry points in waves, so that code is run with unknown arguments only as a last resort.

    Returns the outcomes that count, and every run.
    """
    outcomes: list[Outcome] = []

    def definitions(distance: int) -> Iterator[EntryPoint]:
        entered = {place for outcome in outcomes for place in outcome.entered}
        return entry_points.definitions(program, distance, entered)

    def seen() -> set[Place]:
        return {place for outcome in outcomes for place in (*outcome.received, *dict(outcome.alone))}

    waves: list[Callable[[], Iterator[EntryPoint]]] = [
        partial(definitions, distance) for distance in range(entry_points.MAX_CALLER_DISTANCE, -1, -1)
    ]
    waves.append(lambda: with_start_method(entry_points.datasets(program, seen()), program, outcomes))
    if exhaustive:
        waves.append(lambda: entry_points.unselected(program, seen()))

    def still_to_come() -> list[EntryPoint]:
        return [entry for wave in waves for entry in wave()]

    scripts = list(entry_points.scripts(program))
    results = dict(zip(scripts, runner.run(scripts, still_to_come), strict=True))
    received = {place for result in results.values() for place in result.received}
    scripts = list(entry_points.dataset_scripts(program, received))
    results.update(zip(scripts, runner.run(scripts, still_to_come), strict=True))
    imported = {path for entry, result in results.items() for path in result.imported - {entry.path}}
    outcomes += [
        result
        for entry, result in results.items()
        if entry.path not in imported or program.sources[entry.path].has_guard
    ]
    while waves:
        wave = list(waves.pop(0)())
        answers = runner.run(wave, still_to_come)
        results.update(zip(wave, answers, strict=True))
        outcomes += answers
    return outcomes, results
